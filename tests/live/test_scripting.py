"""What scripts use: rules, warm-up, windows, filters, CSV and `summary`."""

import csv
import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import INFERTRACE, Summary, ort_command, probes, run, trace_command, wait_until
from recordings import compress, make_frames, report, write_recording

NOBODY = 65534
# 200 calls of 1 to 200 ms, and 2 errors, in one second.
CALLS = [[(index * 10**6, 1, False) for index in range(1, 201)] + [(5, 1, True)] * 2]


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("p99>190ms", 3), ("p99 > 0.2s", 0), ("max>=200ms", 3), ("max>200ms", 0), ("min<1ms", 0),
        ("mean>100ms", 3), ("errors>0", 3), ("errors>2", 0), ("error_rate>0.5%", 3), ("error_rate>1%", 0),
        ("inferences<203", 3), ("inferences<202", 0), ("throughput<200", 0), ("load_errors>0", 0),
        ("p99>20", 2), ("p95>1ms", 2), ("p99", 2), ("p99>+10%", 2), ("errors>many", 2), ("error_rate>1", 2),
    ],
)  # fmt: skip
def test_a_rule_decides_the_status(tmp_path, rule, status):
    result = run("report", write_recording(tmp_path / "a.itrace", CALLS), "--fail-if", rule)
    assert result.returncode == status
    assert ("--fail-if" in result.stderr, "net.onnx" in result.stdout) == (status != 0, status != 2)


def test_a_rule_without_data_enough_calls_or_all_events_fails(tmp_path):
    frames = list(make_frames(CALLS))
    frames[0].losses.add(count=1)
    (tmp_path / "lossy.itrace").write_bytes(compress(frames[0]))
    few = write_recording(tmp_path / "few.itrace", [CALLS[0][:99]])
    for arguments, reason in (
        ([tmp_path / "lossy.itrace"], "events were lost"),
        ([few], "needs 100"),
        ([few, "--model", "net*", "--model", "typo"], "--model typo chooses none"),
        ([few, "--model", "other"], "matched no model"),
    ):
        result = run("report", *arguments, "--fail-if", "p99>1h")
        assert (result.returncode, reason in result.stderr) == (3, True)


@pytest.mark.parametrize(("last_command", "status"), [("true", 3), ("exit 9", 9)])
def test_a_live_rule_exits_3_unless_the_command_failed(onnx_models, last_command, status):
    script = f"load a path {onnx_models}/small.onnx\nrun a plain 2 1 5 1\n"
    command = ["sh", "-c", f'"$@"; {last_command}', "sh", *ort_command("c-1.31.1")]
    result = run("--fail-if", "errors>0", "--", *command, input=script, stdin=None)
    assert (result.returncode, "holds for small.onnx: errors is 2" in result.stderr) == (status, True)


def test_warmup_and_filters_apply_to_a_live_count(onnx_models, tmp_path):
    script = [
        f"load a path {onnx_models}/small.onnx",
        f"load b path {onnx_models}/other.onnx",
        "run b plain 50 1 8 1",
        "run a plain 10 9 16 1",
        "run a plain 50 2 16 1",
    ]
    options = ["--warmup", "10", "-n", "20", "--model", "small*", "--runtime", "onnxruntime", "--ops"]
    summary, _ = trace_command(ort_command("c-1.31.1"), script, *options, folder=tmp_path)
    (row,) = summary["models"]
    assert (row["inferences"], row["warmup"], row["items"], row["operators"][0]["calls"]) == (20, 10, 40, 40)
    assert "warmup_excluded" in summary.warning_codes
    assert run("--runtime", "onnx", "--", "true").returncode == 2


def test_live_csv_has_one_heading_and_keeps_the_commands_output_out(onnx_models):
    script = f"load a path {onnx_models}/small.onnx\nrun a plain 7 2 16 1\n"
    (row,) = csv.DictReader(
        io.StringIO(run("-f", "csv", "--", *ort_command("c-1.31.1"), input=script, stdin=None).stdout)
    )
    assert [row[key] for key in ("final", "model", "calls", "items")] == ["true", "small.onnx", "7", "14"]


def has_probes(pid):
    """Whether the code in memory differs from the file's."""
    mappings = Path(f"/proc/{pid}/smaps").read_text().split("\n")
    code = next(index for index, line in enumerate(mappings) if " r-xp " in line and "libonnxruntime" in line)
    start, end = (int(each, 16) for each in mappings[code].split()[0].split("-"))
    offset, path = int(mappings[code].split()[2], 16), mappings[code].split()[-1]
    with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
        return os.pread(memory.fileno(), end - start, start) != os.pread(file.fileno(), end - start, offset)


@pytest.mark.parametrize(("how", "first_name"), [("path", "small.onnx"), ("bytes", "session-1")])
def test_between_windows_no_probe_is_attached_and_rates_use_the_observed_time(
    how, first_name, onnx_models, start, trace, tmp_path
):
    driver = start(*ort_command("c-1.31.1"))
    driver.ask("load a", how, onnx_models / "small.onnx")
    tracer = trace("-p", driver.pid, "--window", "1s", "--every", "3s", "-w", tmp_path / "run.itrace")
    driver.ask("run a plain 10 2 16 1")
    wait_until(lambda: not has_probes(driver.pid))
    driver.ask("run a plain 1000 2 16 1")
    driver.ask("release a")
    driver.ask("load a path", onnx_models / "other.onnx")
    wait_until(lambda: has_probes(driver.pid))
    tracer.summary()
    driver.ask("run a plain 5 2 8 1")
    summary = tracer.stop()
    assert {row["model"]: row["inferences"] for row in summary["models"]} == {
        first_name: 10,
        "other.onnx": 5,
    }
    assert summary["observed_ns"] < summary["elapsed_ns"] - 1.5e9
    assert summary.model(first_name)["items_per_second"] == pytest.approx(20e9 / summary["observed_ns"])
    assert (summary.warning_codes - {"model_unnamed", "models_merged"}, report(tmp_path / "run.itrace")) == (
        {"windowed"},
        summary,
    )


@pytest.mark.parametrize(("sleep_ms", "calls", "lost"), [(700, 1, {}), (2500, 0, {"window_ended": 1})])
def test_a_call_that_outlasts_its_window_is_waited_for_or_reported(subject, trace, sleep_ms, calls, lost):
    tracer = trace("-p", subject.pid, *probes("sleeps"), "--window", "500ms", "--every", "1m")
    subject.ask(f"call sleeps 1 {sleep_ms * 1000} 0")
    summary = tracer.stop()
    assert (sum(row["calls"] for row in summary["functions"]), summary["lost"]["by_cause"]) == (calls, lost)


def test_summary_asks_the_session_without_disturbing_it(subject, trace):
    assert "no session is running" in run("summary").stderr
    tracer = trace("-p", subject.pid, *probes("quick"), "--reset")
    subject.ask("call quick 12 1 0")
    assert Summary(json.loads(run("summary", "-f", "json").stdout)).function("quick")["calls"] == 12
    assert "quick" in run("summary").stdout
    assert next(csv.DictReader(io.StringIO(run("summary", "-f", "csv").stdout)))["calls"] == "12"
    assert tracer.stop().function("quick")["calls"] == 12
    assert run("summary").returncode == 1


def test_only_root_can_ask_and_a_killed_sessions_socket_is_replaced(subject, trace, tmp_path):
    trace("-p", subject.pid).kill_group()
    trace("-p", subject.pid)
    assert run("summary").returncode == 0
    tmp_path.chmod(0o755)
    shutil.copy(INFERTRACE, tmp_path)
    result = subprocess.run(
        ["./infertrace", "summary"], cwd=tmp_path, user=NOBODY, capture_output=True, text=True, check=False
    )
    assert (result.returncode, (tmp_path / "lock.sock").stat().st_mode & 0o777) == (77, 0o600)
