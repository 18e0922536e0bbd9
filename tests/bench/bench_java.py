"""The JVM figures of docs/performance.md."""

import statistics
import time

from bench_tracing import RUNS, compare, report


def mean_ns(driver, method):
    reply = driver.ask("call", method, "200000 0 1")
    return reply["sum_ns"] / reply["calls"]


def warm_means_ns(driver):
    """Of the method and of its twin, in turns. After a change of bytecode they have to be compiled again."""
    rounds = [(mean_ns(driver, "small"), mean_ns(driver, "twin")) for _ in range(200)]
    return [statistics.median(means) for means in zip(*rounds[100:], strict=True)]


def test_cost_of_a_wrapped_call(start_jvm, trace, jdk):
    """The baseline is a twin that is never wrapped, since the loop itself compiles differently each time."""
    driver = start_jvm()
    before, _ = warm_means_ns(driver)
    traced, after, twins, attaches = [], [], [], []
    for _ in range(RUNS):
        began = time.monotonic()
        tracer = trace("-p", driver.pid, "--probe", "java:demo.Subject.small")
        attaches.append((time.monotonic() - began) * 1e3)
        mean_ns(driver, "small")
        traced.append(mean_ns(driver, "small"))
        summary = tracer.stop()
        assert (summary["functions"][0]["calls"], summary["lost"]["events"]) == (400_000, 0)
        time.sleep(0.2)
        small, twin = warm_means_ns(driver)
        after.append(small)
        twins.append(twin)
    print(f"\n{jdk}: first attach {attaches[0]:.0f} ms, and before it a call took {before:.1f} ns")
    report("start to ready with the agent resident", attaches[1:], "ms")
    report("wrapped call", traced, "ns")
    report("call after the detach", after, "ns")
    report("its twin", twins, "ns")
    assert statistics.median(traced) - before <= 3000
    assert statistics.median(after) <= statistics.median(twins) + 2


def test_cost_for_onnxruntime_in_java(start_jvm, trace, onnx_models, jdk):
    driver = start_jvm()
    driver.ask("load a onnxruntime", onnx_models / "small.onnx")
    driver.ask("run a 50000 1 16 1")
    for options in ([], ["--stacks"], ["--java"]):
        compare(f"{jdk}: OrtSession.run {' '.join(options)}", driver, trace, "run a 10000 1 16 1", *options)
