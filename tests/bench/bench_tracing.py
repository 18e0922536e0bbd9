"""The figures of docs/performance.md. Run with `tools/dev bench`; a limit that is missed fails."""

import signal
import statistics
import time

import pytest

from harness import ort_command, probes

RUNS = 10
RUNTIMES = ["wheel-1.16.3", "wheel-1.32.0", "c-1.31.1"]


def report(title, values, unit):
    print(f"\n{title}: median {statistics.median(values):.1f} {unit}, {min(values):.1f} to {max(values):.1f}")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_time_to_ready(start, trace, onnx_models, runtime):
    server = start(*ort_command(runtime))
    server.ask("load a path", onnx_models / "large.onnx")
    server.tell("run a plain 2000000000 64 256 1")
    times = []
    for _ in range(RUNS):
        began = time.monotonic()
        tracer = trace("-p", server.pid)
        times.append((time.monotonic() - began) * 1e3)
        tracer.stop()
    report(f"start to ready, busy {runtime}", times, "ms")
    assert (statistics.median(times) <= 300, max(times) < 1000) == (True, True)


@pytest.mark.parametrize("runtime", RUNTIMES[:2])
def test_gap_after_an_import_and_a_fork(start, trace, onnx_models, runtime):
    gaps = {"new_code": [], "fork": []}
    for _ in range(RUNS):
        server = start(*ort_command(runtime))
        tracer = trace("-p", server.pid)
        server.ask("load a path", onnx_models / "small.onnx")
        tracer.await_gaps(1)
        server.ask("fork 4 0.1 run a plain 1 1 16 1")
        for gap in tracer.stop()["gaps"]["latest"]:
            gaps[gap["reason"]].append(gap["duration_ns"] / 1e6)
    for reason, times in gaps.items():
        report(f"gap after {reason}, {runtime}", times, "ms")
        assert max(times) < 250


def test_exit_with_thousands_of_probes(subject, trace):
    summaries, exits = [], []
    for _ in range(RUNS):
        tracer = trace("-p", subject.pid, *probes("engine::numbered<*>"))
        subject.ask("call calls_thousands 1 1 0")
        began = time.monotonic()
        tracer.process.send_signal(signal.SIGINT)
        tracer.next_summary()
        summaries.append((time.monotonic() - began) * 1e3)
        tracer.wait()
        exits.append((time.monotonic() - began) * 1e3)
    report("Ctrl-C to summary, 4,000 probes", summaries, "ms")
    report("Ctrl-C to exit, 4,000 probes", exits, "ms")
    assert max(exits) < 1000


def mean_us(reply):
    return reply["sum_ns"] / reply["calls"] / 1e3


def compare(title, driver, trace, command, *options):
    """Alternates untraced and traced runs."""
    added, shortfalls = [], []
    for _ in range(RUNS):
        untraced = mean_us(driver.ask(command))
        tracer = trace("-p", driver.pid, *options)
        traced = mean_us(driver.ask(command))
        summary = tracer.stop()
        (row,) = summary["models"] + summary["functions"]
        added.append(traced - untraced)
        shortfalls.append(traced - row["latency_ns"]["mean"] / 1e3)
    report(f"{title} of {untraced:.0f} us, added", added, "us")
    report(f"{title} of {untraced:.0f} us, program's mean minus infertrace's", shortfalls, "us")


@pytest.mark.parametrize("runtime", RUNTIMES[1:])
@pytest.mark.parametrize(("model", "shape"), [("small", "5000 1 16"), ("large", "300 352 256")])
def test_cost_for_onnxruntime(start, trace, onnx_models, runtime, model, shape):
    server = start(*ort_command(runtime))
    server.ask("load a path", onnx_models / f"{model}.onnx")
    compare(f"{runtime} run", server, trace, f"run a plain {shape} 1")
