"""Each cause of slow calls is planted, and must be named."""

import csv
import io
import os
import time

import pytest

from frameworks import python_driver
from harness import (
    IS_GUEST,
    SUBJECT,
    SUBJECT_DRIVER,
    Child,
    json_lines,
    ort_command,
    probes,
    run,
    trace_command,
    wait_until,
)

CPU = max(os.sched_getaffinity(0))
# Whatever else runs on the machine gives way to these.
PINNED = ["nice", "-n", -20, "taskset", "--cpu-list", CPU]
LARGE = "large.onnx"


@pytest.fixture
def server(start, onnx_models):
    """It has a CPU to itself, as far as the test can see to that, and is warm."""
    everywhere = os.sched_getaffinity(0)
    driver = start(*PINNED, *ort_command("c-1.20.1"))
    driver.ask("load m file", onnx_models / LARGE)
    driver.ask("run m plain 5 2000 256 1")
    os.sched_setaffinity(0, everywhere - {CPU} or everywhere)
    yield driver
    os.sched_setaffinity(0, everywhere)


@pytest.fixture
def start_hog(own):
    return lambda: own(Child([*PINNED, "sh", "-c", "while :; do :; done"]))


def assert_cause(row, cause):
    assert row["tail"]["cause"] == cause, (row["tail"], row["latency_ns"], row["slowest"][:3])
    assert sum(row["time_ns"].values()) == row["latency_ns"]["sum"]


def test_a_hog_on_the_same_core(server, trace, start_hog):
    tracer = trace("-p", server.pid)
    start_hog()
    server.ask("run m plain 1000 32 256 1")
    row = tracer.stop().model(LARGE)
    assert_cause(row, "cpu_contention")
    assert (
        row["time_ns"]["run_queue"] > row["latency_ns"]["sum"] / 4,
        row["scheduling"]["throttled_ns"],
    ) == (True, 0)


def test_a_cgroups_quota_in_every_output(server, trace, cgroup, tmp_path):
    group = cgroup("limited/below", "cpu")
    if (group.parent / "cpu.cfs_quota_us").exists():
        (group.parent / "cpu.cfs_quota_us").write_text("10000")
    else:
        for folder in (group.parents[2], group.parents[1]):
            (folder / "cgroup.subtree_control").write_text("+cpu")
        (group.parent / "cpu.max").write_text("10000 100000")
    (group / "cgroup.procs").write_text(str(server.pid))
    tracer = trace("-p", server.pid, "-w", tmp_path / "run.itrace")
    server.ask("run m plain 300 64 256 1")
    summary = tracer.stop()
    row = summary.model(LARGE)
    assert_cause(row, "cgroup_throttling")
    assert "of it waiting for a CPU; the cgroup was throttled" in row["tail"]["text"]
    durations = [call["duration_ns"] for call in row["slowest"]]
    assert (len(durations), durations[0], durations) == (
        10,
        row["latency_ns"]["max"],
        sorted(durations, reverse=True),
    )

    def report(form):
        return run("report", "-f", form, tmp_path / "run.itrace").stdout

    assert json_lines(report("json"))[-1] == summary
    assert all(row["tail"]["text"] in report(form) for form in ("table", "html"))
    (line,) = csv.DictReader(io.StringIO(report("csv")))
    assert (line["tail_cause"], int(line["run_queue_ns"])) == (
        "cgroup_throttling",
        row["time_ns"]["run_queue"],
    )


def test_occasional_big_batches(server, trace):
    tracer = trace("-p", server.pid)
    for _ in range(5):
        server.ask("run m plain 80 8 256 1")
        server.ask("run m plain 1 2000 256 1")
    row = tracer.stop().model(LARGE)
    assert_cause(row, "larger_input")
    assert row["slowest"][0]["batch"] == 2000


def test_a_cold_first_call(tmp_path):
    """A tf.function is traced and optimised in its first call."""
    summary, _ = trace_command(python_driver("tensorflow"), ["run score 300 4 16"], folder=tmp_path)
    assert_cause(summary.model("score"), "warmup")


def test_overlapping_calls(server, trace):
    tracer = trace("-p", server.pid)
    server.ask("run m plain 200 1000 256 1")
    server.ask("run m plain 5 1000 256 6")
    row = tracer.stop().model(LARGE)
    assert_cause(row, "overlap")
    assert 2 < row["slowest"][0]["other_inferences"] <= 5


def test_a_steady_workload_gets_no_cause(server, trace):
    """In most of several rounds, since the machine may hold up a call in earnest."""
    os.sched_setscheduler(server.pid, os.SCHED_FIFO, os.sched_param(1))
    tracer = trace("-p", server.pid, "--reset")
    causes = []
    for _ in range(5):
        server.ask("run m plain 200 100 256 1")
        causes.append(tracer.summary().model(LARGE)["tail"]["cause"])
    assert causes.count(None) >= 3, causes


@pytest.mark.parametrize(
    ("function", "usual", "rare", "cause"),
    [("sleeps", 100, 50_000, "blocking"), ("touches_pages", 10, 30_000, "page_faults")],
)
def test_a_function_that_now_and_then_waits_or_faults(subject, trace, function, usual, rare, cause):
    os.setpriority(os.PRIO_PROCESS, subject.pid, -20)
    tracer = trace("-p", subject.pid, *probes(function))
    subject.ask("call", function, 297, usual, 0)
    subject.ask("call", function, 3, rare, 0)
    assert_cause(tracer.stop().function(function), cause)


@pytest.mark.parametrize("jdk", [17], indirect=True)
def test_a_jvms_pauses(start_jvm, trace):
    driver = start_jvm()
    tracer = trace("-p", driver.pid, "--probe", "java:demo.Subject.collects")
    driver.ask("call collects 300 0 1")
    row = tracer.stop().function("demo.Subject.collects(long)")
    assert (row["tail"]["cause"], row["slowest"][0]["jvm_pause_ns"] > 0) == ("jvm_pause", True), row["tail"]


@pytest.mark.parametrize("situation", ["alone", "hog", "real time", "changes_priority"])
def test_time_on_a_cpu_agrees_with_the_threads_own_clock(start, trace, start_hog, situation):
    driver = start(*PINNED, SUBJECT_DRIVER)
    driver.ask("open", SUBJECT)
    tracer = trace("-p", driver.pid, *probes("spins_and_naps"))
    if situation == "hog":
        start_hog()
    elif situation == "real time":
        os.sched_setscheduler(driver.pid, os.SCHED_FIFO, os.sched_param(1))
    own = driver.ask("call", situation if situation == "changes_priority" else "spins_and_naps", "50 6000 0")
    row = tracer.stop().function("spins_and_naps")
    # The function's own clock leaves out the traps, which an emulator makes slow.
    assert row["time_ns"]["on_cpu"] == pytest.approx(own["checksum"], rel=0.2 if IS_GUEST else 0.05)
    assert (row["time_ns"]["blocked"] >= 50 * 2.7e6, row["scheduling"]["context_switches"] >= 50) == (
        True,
        True,
    )


def test_a_hung_call_is_shown_with_its_age(subject, trace):
    tracer = trace("-p", subject.pid, *probes("sleeps"))
    began = time.monotonic_ns()
    subject.tell("call sleeps 1 100000000 0")
    (first,) = wait_until(lambda: [call for row in tracer.summary()["functions"] for call in row["running"]])
    time.sleep(0.2)
    assert "(1 running, for " in run("summary").stdout
    (later,) = tracer.stop().function("sleeps")["running"]
    assert (later["id"], later["tid"]) == (first["id"], subject.pid)
    assert first["age_ns"] + 0.2e9 <= later["age_ns"] < time.monotonic_ns() - began
