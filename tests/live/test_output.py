"""Limits, summaries, grouping and the table."""

import fcntl
import os
import pty
import shutil
import signal
import struct
import termios
import time

import pytest

from harness import INFERTRACE, Child, json_lines, ort_command, probes, run, trace_command

HOSTILE_NAME = 'a\x1b[31m"\\b.onnx'


@pytest.fixture
def server(start, onnx_models):
    server = start(*ort_command("c-1.20.1"))
    server.ask("load a path", onnx_models / "small.onnx")
    return server


@pytest.fixture
def busy_server(server):
    server.tell("run a plain 2000000000 4 16 2")
    return server


def test_ready_ties_the_two_clocks_together(subject, trace):
    before = time.monotonic_ns()
    ready = trace("-p", subject.pid).ready
    assert before < ready["monotonic_ns"] < time.monotonic_ns()
    assert ready["unix_ns"] - ready["monotonic_ns"] == pytest.approx(
        time.time_ns() - time.monotonic_ns(), abs=1e9
    )
    assert (ready["schema"], ready["host"]) == (1, os.uname().nodename)
    assert run("--version").stdout.splitlines()[0] == f"infertrace {ready['version']}"


def test_a_count_stops_after_exactly_that_many(busy_server, trace):
    tracer = trace("-p", busy_server.pid, "-n", 1234, "--events")
    row = tracer.final().model("small.onnx")
    assert (row["inferences"], len(tracer.calls)) == (1234, 1234)


def test_the_summary_agrees_with_the_calls(busy_server, trace):
    tracer = trace("-p", busy_server.pid, "-n", 1000, "--events")
    summary = tracer.final()
    row = summary.model("small.onnx")
    times = sorted(call["duration_ns"] for call in tracer.calls)
    exact = {
        "min": times[0],
        "max": times[-1],
        "sum": sum(times),
        "mean": pytest.approx(sum(times) / 1000, abs=1),
    }
    near = {f"p{rank}": pytest.approx(times[rank * 10 - 1], rel=0.015) for rank in (50, 90, 99)}
    assert row["latency_ns"] == exact | near
    assert row["items_per_second"] == pytest.approx(4000 / summary["elapsed_ns"] * 1e9)


def test_summaries_come_at_each_interval_on_request_and_at_the_end(subject, trace):
    tracer = trace("-p", subject.pid, "-i", "100ms")
    first, second = tracer.next_summary(), tracer.next_summary()
    assert 100e6 <= first["elapsed_ns"] < second["elapsed_ns"]
    assert (first["final"], tracer.stop()["final"]) == (False, True)
    assert not trace("-p", subject.pid, "-i", "0").summary()["final"]


def test_a_duration_ends_the_trace_and_a_file_takes_the_results(subject, tmp_path):
    output = tmp_path / "out.json"
    output.write_text("old\n" * 10000)
    result = run("-p", subject.pid, "-d", "0.2", "-f", "json", "-o", output, *probes("plain"))
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    ready, summary = json_lines(output.read_text())
    assert (ready["type"], summary["elapsed_ns"] >= 200e6) == ("ready", True)
    assert [warning["code"] for warning in summary["warnings"]] == ["no_calls"]


@pytest.mark.parametrize(
    ("by", "rows"),
    [
        ("process", [(3, {}), (3, {})]),
        ("model", [(6, {})]),
        ("host", [(6, {"host": os.uname().nodename})]),
    ],
)
def test_rows_are_grouped_as_asked(server, start, trace, onnx_models, by, rows):
    second = start(*ort_command("c-1.20.1"))
    second.ask("load a path", onnx_models / "small.onnx")
    tracer = trace("-p", server.pid, "-p", second.pid, "--by", by)
    for each in (server, second):
        each.ask("run a plain 3 1 16 1")
    seen = tracer.stop()["models"]
    for row in seen:
        row["labels"].pop("container", None)  # the tests themselves may run in one
    assert [(row["inferences"], row["labels"]) for row in seen] == rows


def table_on_terminal(own, pid, columns, **variables):
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = os.environ | {"TERM": "xterm"} | variables
    tracer = own(Child([INFERTRACE, "-p", pid, "-n", 100], stdout=terminal, env=environment))
    assert tracer.wait() == 0
    text = os.read(controller, 1 << 16).decode()
    os.close(controller)
    os.close(terminal)
    return text


@pytest.mark.parametrize("columns", [30, 60, 80, 200])
def test_the_table_fits_the_terminal_and_keeps_every_figure(busy_server, own, columns):
    text = table_on_terminal(own, busy_server.pid, columns, NO_COLOR="1")
    assert max(len(line) for line in text.splitlines()) <= columns
    for word in (
        "small.onnx",
        "INFER",
        "ERR",
        "MIN",
        "MEAN",
        "P50",
        "P90",
        "P99",
        "MAX",
        "BATCH",
        "ITEMS/S",
        "LOAD",
    ):
        assert word in text
    assert "\x1b" not in text


def test_colour_is_for_terminals_only(busy_server, own):
    assert "\x1b[1m" in table_on_terminal(own, busy_server.pid, 200)
    assert "\x1b" not in run("-p", busy_server.pid, "-n", 10).stdout


def test_a_models_name_stays_text(onnx_models, tmp_path):
    command = ort_command("c-1.20.1")
    script = [f"load a path {shutil.copy(onnx_models / 'small.onnx', tmp_path / HOSTILE_NAME)}"]
    table = run("--events", "--", *command, input=script[0], stdin=None).stdout
    assert "\x1b" not in table
    assert table.count(HOSTILE_NAME.replace("\x1b", "\\x1b")) == 2
    assert trace_command(command, script, folder=tmp_path)[0].model(HOSTILE_NAME)["loads"] == 1


def test_a_reader_that_goes_away_ends_the_trace(busy_server, own):
    read_end, write_end = os.pipe()
    tracer = own(Child([INFERTRACE, "-p", busy_server.pid, "--events"], stdout=write_end))
    os.close(write_end)
    os.read(read_end, 1)
    os.close(read_end)
    assert tracer.wait() == 1
    assert tracer.stderr.count("stdout is closed") == 1


def test_ctrl_c_ends_a_trace_whose_reader_is_stuck(busy_server, own):
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, 4096)
    tracer = own(Child([INFERTRACE, "-p", busy_server.pid, "-n", 1000, "--events"], stdout=write_end))
    os.read(read_end, 1)
    time.sleep(1)
    tracer.process.send_signal(signal.SIGINT)
    assert tracer.wait() == 1
    assert "nothing is reading" in tracer.stderr
    os.close(read_end)
    os.close(write_end)
