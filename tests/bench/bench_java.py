"""The JVM figures of docs/performance.md."""

import statistics
import time

from bench_tracing import RUNS, compare, report

COMMAND = "call small 200000 0 1"


def mean_ns(driver):
    reply = driver.ask(COMMAND)
    return reply["sum_ns"] / reply["calls"]


def warm_mean_ns(driver):
    """After a change of bytecode the method has to be compiled again."""
    return statistics.median([mean_ns(driver) for _ in range(400)][200:])


def test_cost_of_a_wrapped_call(start_jvm, trace, jdk):
    driver = start_jvm()
    before = warm_mean_ns(driver)
    traced, after, attaches = [], [], []
    for _ in range(RUNS):
        began = time.monotonic()
        tracer = trace("-p", driver.pid, "--probe", "java:demo.Subject.small")
        attaches.append((time.monotonic() - began) * 1e3)
        mean_ns(driver)
        traced.append(mean_ns(driver))
        summary = tracer.stop()
        assert (summary["functions"][0]["calls"], summary["lost"]["events"]) == (400_000, 0)
        time.sleep(0.2)
        after.append(warm_mean_ns(driver))
    print(f"\n{jdk}: first attach {attaches[0]:.0f} ms, and before it a call took {before:.1f} ns")
    report("start to ready with the agent resident", attaches[1:], "ms")
    report("wrapped call", traced, "ns")
    report("call after the detach", after, "ns")
    assert statistics.median(traced) - before <= 3000
    assert statistics.median(after) <= before + 2


def test_cost_for_onnxruntime_in_java(start_jvm, trace, onnx_models, jdk):
    driver = start_jvm()
    driver.ask("load a onnxruntime", onnx_models / "small.onnx")
    driver.ask("run a 50000 1 16 1")
    for options in ([], ["--stacks"], ["--java"]):
        compare(f"{jdk}: OrtSession.run {' '.join(options)}", driver, trace, "run a 10000 1 16 1", *options)
