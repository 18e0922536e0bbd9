"""The rate of GPU records that the agent, BPF and the analysis carry. The CUPTI double makes them."""

import re
from pathlib import Path

import pytest

from scripts import AGENT, PLAYER, gpu_command


def resident_mb(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@pytest.mark.usefixtures("libcuda")
def test_half_a_million_records_a_second(start, trace, tmp_path):
    driver = start(*gpu_command(agent=AGENT))
    driver.ask("init")
    tracer = trace("--gpu", *PLAYER, "-p", driver.pid, "-i", "0", "-w", tmp_path / "run.itrace")
    rounds = []
    for _ in range(12):
        own = driver.ask("flood 505000 5050")
        rounds.append((2e9 * own["items"] / own["sum_ns"], resident_mb(tracer.pid), resident_mb(driver.pid)))
    summary = tracer.stop()
    rates, tracers, targets = zip(*rounds, strict=True)
    print(f"\nrecords a second: at least {min(rates):.0f}; lost: {summary['lost']['events']}")
    print("each 10 s, the tracer's MB:", *map(round, tracers), "and the target's:", *map(round, targets))
    print(f"{(tmp_path / 'run.itrace').stat().st_size / (12 * 5050e3):.1f} bytes a record in the recording")
    assert (summary["lost"]["events"], summary.model("flood")["gpu"]["kernels"]) == (0, 12 * 5050 * 500)
    assert min(rates) >= 500_000
    # The history of inferences takes 30 s to fill.
    assert tracers[-1] <= 1.05 * tracers[4]
