"""Children, later libraries, namespaces, and commands traced from their start."""

import os
import shutil
import signal
import sys

import pytest

from harness import (
    INFERTRACE,
    SUBJECT,
    SUBJECT_DRIVER,
    Child,
    Summary,
    assert_counts_match,
    children_of,
    json_lines,
    ort_command,
    probes,
    run,
    trace_command,
    wait_until,
)

PYTHON_SERVER = ort_command("wheel-1.20.1")


def test_a_command_loses_nothing_to_forks_or_imports(onnx_models, tmp_path):
    script = [
        f"fork 2 0 load b path {onnx_models}/other.onnx",
        f"load a path {onnx_models}/small.onnx",
        "fork 4 0 run a plain 25 2 16 1",
    ]
    summary, replies = trace_command(PYTHON_SERVER, script, "--by", "model", folder=tmp_path)
    row = summary.model("small.onnx")
    assert_counts_match(row, replies[2])
    assert (row["loads"], row["processes"], row["pid"], row["model_source"]) == (1, 5, None, "load")
    assert summary.model("other.onnx")["loads"] == 2
    assert (summary["warnings"], summary["gaps"]["count"]) == ([], 0)


@pytest.mark.parametrize(
    "wrapper",
    [
        ["sh", "-c", '"$0"; true'],
        [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1])"],
        ["unshare", "--pid", "--fork"],
    ],
)
def test_a_grandchilds_first_call_is_seen(tmp_path, wrapper):
    script = [f"open {SUBJECT}", "call plain 5 1 0"]
    summary, _ = trace_command([*wrapper, SUBJECT_DRIVER], script, *probes("plain"), folder=tmp_path)
    assert (summary.function("plain")["calls"], summary["warnings"]) == (5, [])


def test_a_commands_own_tail_calls_are_followed_into_its_libraries(tmp_path):
    probe = probes("tail_to_libc", library="subject_driver")
    summary, _ = trace_command([SUBJECT_DRIVER], ["call tail_to_libc 3 2000 0"], *probe, folder=tmp_path)
    row = summary.function("tail_to_libc")
    assert (row["calls"], row["timing"], row["latency_ns"]["min"] >= 2e6) == (3, "complete", True)


def test_without_holds_a_command_gets_gaps(trace):
    script = f"(sleep 1; echo open {SUBJECT}; sleep 1) | {SUBJECT_DRIVER}"
    assert "probe_gap" in trace("--no-hold", *probes("plain"), "--", "sh", "-c", script).final().warning_codes


@pytest.mark.parametrize(("how", "name"), [("path", "small.onnx"), ("bytes", "session-1")])
def test_workers_that_exit_before_their_calls_are_read_share_their_parents_row(
    start, trace, onnx_models, tmp_path, how, name
):
    server = start(*PYTHON_SERVER)
    server.ask("load a", how, shutil.copy(onnx_models / "small.onnx", tmp_path))
    tracer = trace("-p", server.pid, "--by", "model")
    server.tell("fork 3 2 run a plain 10 2 16 1")
    tracer.await_gaps(3)
    with tracer.paused():
        own = server.next_line()
    assert_counts_match(tracer.stop().model(name), own)


def test_a_parent_that_relays_stops_is_never_shown_one():
    """runuser stops itself when its child stops, so that child gets a gap in place of a hold."""
    result = run("-f", "json", "--", "runuser", "-u", "root", "--", "sh", "-c", "echo done")
    assert (result.returncode, result.stderr) == (0, "done\n")


def test_a_process_group_of_its_own_gets_a_gap_in_place_of_a_hold(trace):
    """Were it stopped when its parent exits, the kernel would hang it up."""
    script = f"(sleep 1; echo open {SUBJECT}; sleep 1) | timeout 60 {SUBJECT_DRIVER}"
    tracer = trace(*probes("plain"), "--", "sh", "-c", script)
    assert "probe_gap" in tracer.final().warning_codes


def test_workers_forked_after_the_attach_are_traced_and_the_gap_is_reported(start, trace, onnx_models):
    server = start(*PYTHON_SERVER)
    server.ask("load a path", onnx_models / "small.onnx")
    tracer = trace("-p", server.pid)
    own = server.ask("fork 3 2 run a plain 10 2 16 1")
    summary = tracer.stop()
    assert [(row["model"], row["inferences"]) for row in summary["models"]] == [
        ("small.onnx", own["calls"] / 3)
    ] * 3
    gaps = summary["gaps"]["latest"]
    assert {(gap["pid"], gap["reason"]) for gap in gaps} == {
        (row["pid"], "fork") for row in summary["models"]
    }


def test_a_runtime_imported_after_the_attach_is_traced(start, trace, onnx_models):
    server = start(*PYTHON_SERVER)
    tracer = trace("-p", server.pid)
    assert "no_runtime" in tracer.summary().warning_codes
    server.ask("load a path", onnx_models / "small.onnx")
    tracer.await_gaps(1)
    own = server.ask("run a plain 10 2 16 1")
    summary = tracer.stop()
    assert_counts_match(summary.model("small.onnx"), own)
    assert "no_runtime" not in summary.warning_codes


@pytest.mark.parametrize(("flags", "expected"), [([], [5]), (["--no-children"], [])])
def test_children_that_are_already_running_are_included_unless_excluded(start, trace, flags, expected):
    shell = start("sh", "-c", '"$0"; true', SUBJECT_DRIVER)
    shell.ask("open", SUBJECT)
    tracer = trace("-p", shell.pid, *flags, *probes("plain"))
    shell.ask("call plain 5 1 0")
    assert [row["calls"] for row in tracer.stop()["functions"]] == expected


def test_threads_from_before_and_after_the_attach_are_all_counted(subject, trace):
    tracer = trace("-p", subject.pid, "--events", *probes("quick"))
    subject.ask("call quick 100 1 0")
    subject.ask("call quick 100 1 8")
    assert tracer.stop().function("quick")["calls"] == 900
    assert len({call["tid"] for call in tracer.calls}) == 9


def test_a_process_whose_main_thread_has_exited_is_traced(subject, trace):
    subject.ask("end_main_thread")
    tracer = trace("-p", subject.pid, *probes("quick"))
    subject.ask("call quick 5 1 2")
    assert tracer.stop().function("quick")["calls"] == 10


def test_probes_move_on_when_the_thread_they_depend_on_exits(subject, trace):
    tracer = trace("-p", subject.pid, *probes("quick"))
    for exits in (1, 2):
        subject.ask("end_main_thread")
        tracer.await_gaps(exits)
        subject.ask("call quick 5 1 2")
    summary = tracer.stop()
    assert (summary.function("quick")["calls"], summary["lost"]["events"]) == (20, 0)


def test_an_exec_from_another_thread_is_followed(subject, trace):
    tracer = trace("-p", subject.pid, "--by", "model", *probes("quick"))
    subject.ask("call quick 5 1 0")
    subject.ask("exec_from_thread")
    subject.ask("open", SUBJECT)
    tracer.await_gaps(1)
    subject.ask("call quick 7 1 0")
    summary = tracer.stop()
    assert (summary.function("quick")["calls"], summary["lost"]["events"]) == (12, 0)


def test_pids_are_those_of_the_tracers_namespace(own, tmp_path):
    """The tracer is pid 1 of a namespace, and the target is pid 1 of one within it."""
    namespace = ["unshare", "--pid", "--fork", "--mount-proc"]
    output = tmp_path / "trace.json"
    trace = [INFERTRACE, "-f", "json", "-o", output, "--events", *probes("plain")]
    session = own(Child([*namespace, *trace, "--", *namespace, SUBJECT_DRIVER]))
    session.next_line()
    session.ask("open", SUBJECT)
    session.ask("call plain 1 1 0")
    (tracer,) = children_of(session.pid)
    (driver,) = children_of(children_of(tracer)[-1])
    with open(f"/proc/{driver}/status") as status:
        pids = next(line for line in status if line.startswith("NSpid")).split()
    assert session.end() == 0
    call = json_lines(output.read_text())[1]
    assert (call["pid"], call["tid"], pids[-1]) == (int(pids[-2]), int(pids[-2]), "1")


def test_times_are_those_of_the_tracers_time_namespace(subject, trace):
    tracer = trace(
        "-p", subject.pid, "--events", *probes("plain"), prefix=["unshare", "--time", "--monotonic=9999"]
    )
    subject.ask("call plain 1 1 0")
    summary = tracer.stop()
    assert 0 < tracer.calls[0]["start_ns"] - summary["start_ns"] < summary["elapsed_ns"]


def test_the_trace_ends_with_the_target(subject, trace):
    tracer = trace("-p", subject.pid, *probes("plain"))
    subject.ask("call plain 5 1 0")
    subject.end()
    assert tracer.final().function("plain")["calls"] == 5


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -SEGV $$", 139)])
def test_a_commands_exit_status_is_passed_on(script, status):
    result = run("-f", "json", "--", "sh", "-c", f"echo out; {script}")
    assert (result.returncode, result.stderr) == (status, "out\n")
    lines = json_lines(result.stdout)
    assert [line["type"] for line in lines] == ["ready", "summary"]
    assert Summary(lines[-1]).warning_codes == {"no_runtime"}


def test_a_command_outlives_the_trace_unless_it_is_to_be_killed(trace):
    tracer = trace("-d", "200ms", "--", "sh", "-c", "read line; exit 7")
    assert tracer.next_summary()["final"]
    wait_until(lambda: "waiting for the command" in tracer.stderr)
    assert run("-d", "100ms", "--kill", "--", "sleep", "1000").returncode == 0
    assert tracer.end() == 7


def test_sigterm_ends_the_trace_and_is_passed_to_the_command(trace):
    tracer = trace("--", "sleep", "1000")
    command = children_of(tracer.pid)[-1]
    tracer.process.send_signal(signal.SIGTERM)
    assert tracer.final()["final"]
    assert not os.path.exists(f"/proc/{command}")


def test_a_command_inherits_no_descriptor_or_signal_mask_from_the_tracer():
    script = "ls /proc/$$/fd; grep -E 'SigBlk|SigIgn' /proc/$$/status; ulimit -n"
    traced = run("-o", "/dev/null", "--", "bash", "-c", script)
    untraced = run(prefix=["bash", "-c", script])
    assert traced.stdout == untraced.stdout
