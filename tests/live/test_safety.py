"""Whatever happens to the tracer, the target computes the same and keeps running."""

import os
import random
import signal
import sys
import time

import pytest

from harness import (
    INFERTRACE,
    SUBJECT,
    SUBJECT_DRIVER,
    Child,
    Summary,
    Tracer,
    children_of,
    code_of,
    json_lines,
    open_files,
    ort_command,
    probes,
    process_state,
    run,
    wait_until,
)

AWKWARD = ["catches", "recurse", "migrates", "tail_to_probed", "calls_jumps_out", "starts_unprobeable"]
EVERYTHING = ["--probe", "libsubject.so:[a-z]*"]


def results(driver, script):
    for line in script:
        driver.tell(line)
    return lambda: [driver.next_line() | {"sum_ns": 0} for _ in script]


@pytest.mark.parametrize("seed", range(6))
def test_sigkill_at_a_random_moment_changes_no_result_and_leaves_no_probe(subject, own, seed):
    script = [f"call {name} 10 20 0" for name in AWKWARD] * 8
    expected = results(subject, script)()
    original = code_of(subject.pid, SUBJECT)
    tracer = own(Tracer("-p", subject.pid, *EVERYTHING))
    collect = results(subject, script)
    time.sleep(random.Random(seed).uniform(0, 0.4))
    tracer.process.kill()
    assert collect() == expected
    wait_until(lambda: code_of(subject.pid, SUBJECT) == original)


@pytest.mark.parametrize("seed", range(6))
def test_sigkill_at_a_random_moment_changes_nothing_for_a_command(start, own, onnx_models, seed):
    command = ort_command("wheel-1.20.1")
    script = [f"load a path {onnx_models}/small.onnx", *["fork 3 0 run a plain 50 2 16 1"] * 10]
    expected = results(start(*command), script)()
    session = own(Child([INFERTRACE, "-o", "/dev/null", "--", *command]))
    collect = results(session, script)
    wait_until(lambda: len(children_of(session.pid)) == 2)
    time.sleep(random.Random(seed).uniform(0, 0.8))
    session.process.kill()
    session.next_line()
    assert collect() == expected


@pytest.mark.parametrize("depth", ["command", "grandchild"])
def test_sigkill_during_a_hold_lets_the_process_go_on(own, depth):
    wrapper = ["sh", "-c", '"$0"; true'] if depth == "grandchild" else []
    session = own(Child([INFERTRACE, "-o", "/dev/null", *probes("plain"), "--", *wrapper, SUBJECT_DRIVER]))
    session.next_line()
    driver = children_of(session.pid)[-1]
    driver = children_of(driver)[0] if wrapper else driver
    # A stopped tracer cannot end the hold, so the kill is sure to fall within it.
    session.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: process_state(session.pid) == "T")
    collect = results(session, [f"open {SUBJECT}", "call plain 3 1 0"])
    wait_until(lambda: process_state(driver) == "T")
    session.process.kill()
    assert collect()[1]["checksum"] == 12


def test_a_parent_that_waits_in_its_sigchld_handler_is_not_misled():
    script = """if True:
        import os, signal, time
        signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD", os.wait()[1], flush=True))
        if os.fork() == 0:
            time.sleep(0.6)
            os._exit(0)
        time.sleep(0.2)
        print("parent goes on", flush=True)
        time.sleep(1.5)
    """
    assert run("-o", "/dev/null", "--", sys.executable, "-c", script).stdout == "parent goes on\nSIGCHLD 0\n"


def test_a_process_that_stopped_itself_stays_stopped_after_the_trace(trace):
    tracer = trace("-d", "1s", "--", "sh", "-c", "kill -STOP $$")
    guardian, command = children_of(tracer.pid)
    wait_until(lambda: process_state(guardian) in (None, "Z"))
    assert process_state(command) == "T"


def test_a_target_with_a_seccomp_allow_list_survives(subject, trace):
    names = ("plain", "catches", "tail_to_library")
    script = [f"call {name} 5 20 0" for name in names]
    expected = results(subject, script)()
    assert subject.ask("sandbox")["errors"] == 0
    tracer = trace("-p", subject.pid, *probes(*names))
    assert results(subject, script)() == expected
    assert tracer.stop().function("catches")["calls"] == 5
    assert subject.end() == 0


def test_thousands_of_probes_are_counted_and_removed(subject, trace):
    original = code_of(subject.pid, SUBJECT)
    tracer = trace("-p", subject.pid, *probes("engine::numbered<*>"))
    subject.ask("call calls_thousands 2 1 0")
    assert code_of(subject.pid, SUBJECT) != original
    assert [row["calls"] for row in tracer.stop()["functions"]] == [2] * 2000
    assert code_of(subject.pid, SUBJECT) == original


def test_calls_that_overflow_the_ring_are_counted_as_lost(subject, trace):
    tracer = trace("-p", subject.pid, *probes("quick"))
    with tracer.paused():
        own = subject.ask("call quick 125000 1 2")
    summary = tracer.stop()
    lost = summary["lost"]["by_cause"]["ring_full"]
    assert lost > 0
    assert summary.function("quick")["calls"] + lost == own["calls"]
    assert str(lost) in summary.warning("lost_events")


def test_a_stalled_reader_costs_lines_but_not_counts(subject, own):
    read_end, write_end = os.pipe()
    tracer = own(Tracer("-p", subject.pid, "--events", *probes("quick"), stdout=write_end))
    os.close(write_end)
    with open(read_end) as output:
        output.readline()
        subject.ask("call quick 100000 1 0")
        subject.end()
        wait_until(lambda: "bpf" not in " ".join(open_files(tracer.pid)))
        *calls, summary = json_lines(output.read())
    assert Summary(summary).function("quick")["calls"] == 100_000
    assert 0 < summary["lost"]["by_cause"]["slow_output"] == 100_000 - len(calls)


def test_ctrl_c_under_full_load_gives_a_summary(subject, trace):
    tracer = trace("-p", subject.pid, *probes("quick"))
    subject.tell("call quick 2000000000 1 4")
    wait_until(lambda: tracer.summary()["functions"])
    assert tracer.stop().function("quick")["calls"] > 0
    assert subject.process.poll() is None


@pytest.mark.parametrize("delay", [0, 0.02, 0.1])
def test_ctrl_c_during_the_attach_is_a_clean_exit(subject, own, delay):
    tracer = own(Tracer("-p", subject.pid, *probes("*")))
    wait_until(lambda: any("signalfd" in name for name in open_files(tracer.pid)))
    time.sleep(delay)
    tracer.process.send_signal(signal.SIGINT)
    assert tracer.await_ready().final()["final"]
    assert subject.ask("call quick 1 1 0")["checksum"] == 4


@pytest.mark.parametrize("lifetime", [0.01, 0.05, 0.1, 0.15, 0.2])
def test_a_target_that_exits_during_the_attach_gets_a_message_or_a_summary(own, lifetime):
    target = own(Child(["sleep", lifetime]))
    result = run("-p", target.pid)
    assert (result.returncode, "exited" in result.stderr, "Final summary" in result.stdout) in [
        (1, True, False),
        (0, False, True),
    ]


def test_the_fallback_to_perf_links_counts_the_same(start, trace, onnx_models, monkeypatch):
    monkeypatch.setenv("INFERTRACE_ATTACH", "perf")
    server = start(*ort_command("c-1.20.1"))
    tracer = trace("-p", server.pid)
    server.ask("load a path", onnx_models / "small.onnx")
    server.ask("run a plain 50 2 16 8")
    row = tracer.stop().model("small.onnx")
    assert (row["inferences"], row["items"], row["loads"]) == (400, 800, 1)


def test_the_fallback_caps_its_probes_and_says_so(subject, trace, monkeypatch):
    monkeypatch.setenv("INFERTRACE_ATTACH", "perf")
    tracer = trace("-p", subject.pid, *probes("engine::numbered<*>"))
    subject.ask("call calls_thousands 1 1 0")
    summary = tracer.stop()
    assert f"{2000 - len(summary['functions'])} functions" in summary.warning("too_many_probes")
