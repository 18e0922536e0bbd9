"""The figures of docs/performance.md for Python and --ops."""

import statistics
import time

import pytest

from bench_tracing import RUNS, compare, report
from frameworks import python_driver
from harness import CACHE, TARGETS, json_lines, ort_command, run


@pytest.mark.parametrize("options", [[], ["--ops"]], ids=["plain", "ops"])
@pytest.mark.parametrize(("framework", "work"), [("torch", "run net"), ("tensorflow", "run keras")])
def test_start_and_exit_on_a_busy_framework(start, trace, framework, work, options):
    driver = start(*python_driver(framework))
    driver.tell(work, "2000000000 64 16")
    files = json_lines(run("list", "-f", "json", "-p", driver.pid, *options).stdout)
    functions = sum(len(file["functions"]) for file in files)
    starts, exits = [], []
    for _ in range(RUNS):
        began = time.monotonic()
        tracer = trace("-p", driver.pid, *options)
        starts.append((time.monotonic() - began) * 1e3)
        time.sleep(0.5)
        began = time.monotonic()
        summary = tracer.stop()
        exits.append((time.monotonic() - began) * 1e3)
        assert (len(summary["models"]), summary["lost"]["events"]) == (1, 0)
    report(f"{framework} {options}, {functions} functions: start to ready", starts, "ms")
    report(f"{framework} {options}: Ctrl-C to exit", exits, "ms")
    assert functions > 3000 or (framework, options) != ("torch", ["--ops"])
    assert max(starts) < 3000
    assert framework != "tensorflow" or statistics.median(starts) <= 1000
    assert max(exits) < 1000


@pytest.mark.parametrize("options", [[], ["--ops"]], ids=["plain", "ops"])
def test_cost(start, trace, tensorflow, gguf_models, options):
    compare(
        f"PyTorch, 8 modules {options}", start(*python_driver("torch")), trace, "run net 500 1 16", *options
    )
    compare(f"tf.function {options}", tensorflow, trace, "run score 500 1 16", *options)
    driver = start(*ort_command("wheel-1.32.0"))
    driver.ask("load a path", CACHE / "all-MiniLM-L6-v2" / "onnx" / "model.onnx")
    compare(f"MiniLM {options}", driver, trace, "embed a 20 1 128", *options)
    driver = start(TARGETS / "llama_driver")
    driver.ask("load a path", gguf_models / "tiny.gguf")
    compare(f"llama_decode {options}", driver, trace, "decode a 300 1 1", *options)
