"""The checks that need an NVIDIA GPU. Run with `tools/dev test-gpu`."""

import os
import signal
import statistics
import time
from pathlib import Path

import pytest

from harness import ROOT
from scripts import AGENT

pytestmark = pytest.mark.skipif(not os.environ.get("TORCH_PYTHON"), reason="this needs an NVIDIA GPU")


@pytest.fixture
def server(start):
    def start_server(agent=AGENT):
        variables = [
            f"PYTHONPATH={ROOT / 'tests' / 'targets'}",
            *([f"CUDA_INJECTION64_PATH={agent}"] if agent else []),
        ]
        return start(
            "env", *variables, os.environ["TORCH_PYTHON"], Path(__file__).with_name("torch_server.py")
        )

    return start_server


def trace_run(trace, driver, command, option="--gpu"):
    tracer = trace(option, "-p", driver.pid)
    driver.ask(command)
    summary = tracer.stop()
    assert summary["lost"]["events"] == 0
    return summary


def test_kernel_counts_and_times_are_the_profilers(server, trace):
    own = server(agent=None).ask("profile 200")
    summary = trace_run(trace, server(), "run 200")
    gpu = summary.model("Sequential")["gpu"]
    assert (gpu["kernels"], summary["devices"][0]["unattributed"]["kernels"]) == (own["items"], 0)
    assert sum(each["total_ns"] for each in gpu["top_kernels"]) == pytest.approx(own["sum_ns"], rel=0.1)


def test_the_drivers_probes_count_the_launches_that_cupti_does(server, trace):
    kernels = trace_run(trace, server(), "run 50").model("Sequential")["gpu"]["kernels"]
    summary = trace_run(trace, server(agent=None), "run 50", "--gpu=launches")
    assert summary.model("Sequential")["gpu"]["launches"] == kernels


def test_a_graph_from_before_the_trace_is_seen_in_each_of_several(server, trace):
    driver = server()
    driver.ask("capture")
    counts = [trace_run(trace, driver, "replay 10")["devices"][0]["kernels"] for _ in range(3)]
    assert counts[0] >= 40
    assert counts == counts[:1] * 3


def test_stopping_and_killing_under_load_harm_nothing(server, trace):
    driver = server()
    driver.tell("run 30000")
    for number in (signal.SIGINT, signal.SIGKILL) * 3:
        tracer = trace("--gpu", "-p", driver.pid)
        time.sleep(0.5)
        tracer.process.send_signal(number)
        tracer.wait()
    assert (driver.next_line()["errors"], driver.end()) == (0, 0)


def test_overhead_dormant_on_and_after_the_stop(server, trace):
    def mean_us(driver):
        return statistics.median(driver.ask("run 500")["sum_ns"] / 500e3 for _ in range(9))

    driver = server()
    times = {"without the agent": mean_us(server(agent=None)), "dormant": mean_us(driver)}
    tracer = trace("--gpu", "-p", driver.pid)
    times["on"] = mean_us(driver)
    tracer.stop()
    times["after the stop"] = mean_us(driver)
    print("\n" + "\n".join(f"{title}: {value:.1f} us a call" for title, value in times.items()))
    assert times["dormant"] < 1.05 * times["without the agent"]
