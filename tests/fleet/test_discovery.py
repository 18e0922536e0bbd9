"""-a and --cgroup find the processes that have a runtime, and leave the others alone."""

import os
import shutil
from pathlib import Path

import pytest

from frameworks import FRAMEWORKS, python_driver
from harness import TARGETS, assert_counts_match, in_cgroup, json_lines, ort_library, run, wait_until

RUN = "run m plain 20 4 16 1"


def run_briefly(sandbox, library, models, times):
    """Each process loads a model, runs it three times and ends."""
    script = f"load m file {models / 'small.onnx'}\\nrun m plain 3 2 16 1\\n"
    sandbox.shell(f"for _ in $(seq {times}); do printf '{script}' | {TARGETS / 'ort_driver'} {library}; done")


def descriptors(tracer):
    return len(os.listdir(f"/proc/{tracer.outer_pid}/fd"))


@pytest.mark.parametrize("method", ["multi", "perf"])
def test_processes_from_before_and_after_the_start_are_counted_exactly(sandbox, start_ort, method):
    earlier = start_ort()
    tracer = sandbox.trace("-a", "--host", "node-1", prefix=["env", f"INFERTRACE_ATTACH={method}"])
    later = start_ort()
    own = {each.inner_pid: each.ask(RUN) for each in (earlier, later)}
    summary = tracer.stop()
    assert {row["pid"] for row in summary["models"]} == set(own)
    for row in summary["models"]:
        assert_counts_match(row, own[row["pid"]])
        assert (row["model"], row["labels"]["host"], row["loads"]) == (
            "small.onnx",
            "node-1",
            int(row["pid"] == later.inner_pid),
        )
    assert (summary["gaps"]["count"], summary["lost"]["events"]) == (0, 0)


def test_a_new_library_is_found_with_a_gap_and_then_every_process_is_seen_from_its_first_call(
    sandbox, start_ort, private_ort, onnx_models
):
    tracer = sandbox.trace("-a", "--by", "model")
    first = start_ort()
    tracer.await_gaps(1)
    first.end()
    before = sum(row["loads"] for row in tracer.summary()["models"])
    run_briefly(sandbox, private_ort, onnx_models, 10)
    summary = tracer.stop()
    row = summary.model("small.onnx")
    assert (row["inferences"], row["loads"] - before, summary["gaps"]["count"]) == (30, 10, 1)


def test_a_process_that_is_gone_before_the_tracer_looks_keeps_its_name_and_counts(
    sandbox, start_ort, private_ort, onnx_models
):
    start_ort()
    tracer = sandbox.trace("-a")
    with tracer.paused():
        run_briefly(sandbox, private_ort, onnx_models, 2)
    rows = tracer.stop()["models"]
    assert [(row["process"], row["model"], row["inferences"]) for row in rows] == [
        ("ort_driver", "small.onnx", 3)
    ] * 2


def test_ended_processes_are_released_and_pooled_and_the_recording_says_the_same(
    sandbox, start_ort, private_ort, onnx_models, tmp_path
):
    start_ort()
    tracer = sandbox.trace("-a", "--listen", ":9863", "-w", tmp_path / "run.itrace")
    before = descriptors(tracer)
    run_briefly(sandbox, private_ort, onnx_models, 110)
    sandbox.await_metric("inferences_total", 330)
    sandbox.await_metric("traced_processes", 1)
    wait_until(lambda: descriptors(tracer) <= before)
    summary = tracer.stop()
    assert sorted(row["inferences"] for row in summary["models"]) == [3] * 100 + [30]
    assert [row["inferences"] for row in summary["models"] if row["pid"] is None] == [30]
    assert json_lines(run("report", "-f", "json", tmp_path / "run.itrace").stdout)[-1] == summary


def test_a_reused_pid_is_a_new_process(sandbox, start_ort, private_ort, onnx_models):
    first = start_ort()
    tracer = sandbox.trace("-a")
    first.ask(RUN)
    first.end()
    script = (
        f"echo {first.inner_pid - 1} > /proc/sys/kernel/ns_last_pid; {TARGETS / 'ort_driver'} "
        f"{private_ort}; true"
    )
    sandbox.shell(script, input=f"load m file {onnx_models / 'other.onnx'}\nrun m plain 7 1 8 1\n")
    rows = tracer.stop()["models"]
    assert {(row["pid"], row["model"], row["inferences"]) for row in rows} == {
        (first.inner_pid, "small.onnx", 20),
        (first.inner_pid, "other.onnx", 7),
    }


def test_a_process_that_opts_out_or_is_outside_the_namespace_is_not_counted(
    sandbox, start, start_ort, private_ort, onnx_models
):
    traced = start_ort()
    tracer = sandbox.trace("-a")
    outside = start(TARGETS / "ort_driver", private_ort)
    outside.ask("load m file", onnx_models / "small.onnx")
    for driver in (traced, outside, start_ort("env", "INFERTRACE_DISABLE=1")):
        driver.ask(RUN)
    summary = tracer.stop()
    assert [(row["pid"], row["inferences"]) for row in summary["models"]] == [(traced.inner_pid, 20)]
    assert "opted_out" in summary.warning_codes


def test_a_library_that_is_overwritten_in_place_runs_unharmed_and_is_traced_anew(
    sandbox, start_ort, private_ort, onnx_models
):
    replacement = ort_library("c-1.14.0")
    reference = start_ort(library=replacement)
    expected = reference.ask(RUN)["checksum"]
    reference.end()
    first = start_ort()
    tracer = sandbox.trace("-a")
    first.end()
    with tracer.paused(), pytest.raises(BlockingIOError):
        os.open(private_ort, os.O_WRONLY | os.O_NONBLOCK)
    shutil.copyfile(replacement, private_ort)
    second = start_ort()
    tracer.await_gaps(1)
    assert second.ask(RUN)["checksum"] == expected
    assert sum(row["inferences"] for row in tracer.stop()["models"]) == 20


def test_a_library_that_is_open_for_writing_is_probed_for_each_process_once(sandbox, start_ort, private_ort):
    first = start_ort()
    tracer = sandbox.trace("-a", "--by", "model", "--listen", ":9863")
    first.ask(RUN)
    with private_ort.open("r+b"):
        tracer.await_gaps(1)
        sandbox.await_metric("probed_files", 0)
    second = start_ort()
    tracer.await_gaps(2)
    first.ask(RUN)
    second.ask(RUN)
    assert sum(row["inferences"] for row in tracer.stop()["models"]) == 60


def test_a_library_that_cannot_be_parsed_is_counted_and_tracing_goes_on(sandbox, start_ort, tmp_path):
    driver = start_ort()
    tracer = sandbox.serve()
    (tmp_path / "broken.so").write_bytes(b"\x7fELF" + bytes(8000))
    script = (
        f"import mmap; f = open('{tmp_path}/broken.so'); m = mmap.mmap(f.fileno(), 0, mmap.MAP_PRIVATE, "
        "mmap.PROT_READ | mmap.PROT_EXEC); print(0, flush=True); input()"
    )
    sandbox.start("/usr/bin/python3", "-c", script)
    sandbox.await_metric("faults_total", 1, kind="file_unreadable")
    driver.ask(RUN)
    summary = tracer.stop()
    assert summary.model("small.onnx")["inferences"] == 20
    assert "broken.so" in summary.warning("file_unreadable")


def test_a_process_that_vanishes_before_it_is_probed_is_counted(sandbox, private_ort, onnx_models):
    tracer = sandbox.serve()
    with tracer.paused():
        run_briefly(sandbox, private_ort, onnx_models, 1)
    wait_until(lambda: sandbox.metrics().total("faults_total", kind="process_vanished") > 0)
    assert tracer.stop()["models"] == []


@pytest.mark.parametrize(
    ("runtime", "library", "model", "command"),
    [
        ("torch", "torch/lib/libtorch_cpu.so", "TinyNet", "run net 10 2 16"),
        ("tensorflow", "tensorflow/libtensorflow_cc.so.2", "Classifier", "run keras 10 2 16"),
    ],
)
def test_python_without_a_model_stops_paying_and_its_first_model_is_found(
    sandbox, tmp_path, runtime, library, model, command
):
    (original,) = FRAMEWORKS.glob(f"lib/python3*/site-packages/{library}")
    sandbox.shell(
        f"cp {original} {tmp_path}/copy; mount --bind {tmp_path}/copy {original}; rm {tmp_path}/copy"
    )
    driver = sandbox.start(*python_driver(runtime))
    tracer = sandbox.serve()

    def hits_of_plain_calls():
        tracer.summary()
        before = sandbox.metrics().total("probe_hits_total")
        driver.ask("call_scaler 2000")
        tracer.summary()
        return sandbox.metrics().total("probe_hits_total") - before

    assert hits_of_plain_calls() > 0
    wait_until(lambda: hits_of_plain_calls() == 0)
    wait_until(lambda: driver.ask(command) and tracer.summary()["models"])
    driver.ask("call_scaler 3000")
    before = tracer.summary().model(model)["inferences"]
    driver.ask(command)
    summary = tracer.stop()
    assert (summary.model(model)["inferences"] - before, summary["gaps"]["count"]) == (10, 1)


def test_python_without_a_runtime_gets_no_probe(sandbox):
    sandbox.start("/usr/bin/python3", "-c", "print(0, flush=True); input()")
    sandbox.serve()
    metrics = sandbox.metrics()
    assert (metrics.total("probes"), metrics.total("traced_processes")) == (0, 0)


@pytest.mark.parametrize("controller", [None, "cpu"])
def test_a_cgroup_takes_in_those_below_it_and_those_that_move_in(
    sandbox, start_ort, cgroup, private_ort, controller
):
    top, below, beside = (cgroup(path, controller) for path in ("app", "app/worker", "app2"))
    inside, other = start_ort(*in_cgroup(below)), start_ort(*in_cgroup(beside))
    tracer = sandbox.trace("--cgroup", top, "--listen", ":9863")
    later = start_ort(*in_cgroup(top))
    tracer.await_gaps(1)
    for driver in (inside, later, other):
        driver.ask(RUN)
    status = Path(f"/proc/{other.outer_pid}/maps").read_text()
    assert "[uprobes" not in status
    (top / "cgroup.procs").write_text(str(other.outer_pid))
    tracer.await_gaps(2)
    (beside / "cgroup.procs").write_text(str(inside.outer_pid))
    sandbox.await_metric("traced_processes", 2)
    for driver in (inside, other):
        driver.ask("run m plain 5 4 16 1")
    counts = {row["pid"]: row["inferences"] for row in tracer.stop()["models"]}
    assert counts == {inside.inner_pid: 20, later.inner_pid: 20, other.inner_pid: 5}


def test_list_and_doctor_look_at_every_process(sandbox, start_ort):
    driver = start_ort()
    assert f"pid {driver.inner_pid}" in sandbox.run("list", "-a").stdout
    assert sandbox.run("doctor", "-a").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--cgroup", "/no/such.slice"], 1, "there is no cgroup /no/such.slice"),
        (["--cgroup", "/tmp"], 1, "there is no cgroup /tmp"),
        (["-a", "-p", "1"], 2, "more than one kind of target"),
        (["-a", "--java"], 2, "--java cannot be used with -a"),
        (["serve", "--listen", "9863"], 2, "--listen cannot be '9863'"),
        (["serve", "--listen", "192.0.2.1:9863"], 1, "cannot listen on 192.0.2.1:9863"),
        (["serve", "--otlp", "localhost:4318"], 2, "--otlp cannot be 'localhost:4318'"),
        (["serve", "--max-series", "0"], 2, "--max-series cannot be '0'"),
    ],
)
def test_bad_input_is_named(sandbox, arguments, status, message):
    result = sandbox.run(*arguments)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr
