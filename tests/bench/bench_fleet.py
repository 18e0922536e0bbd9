"""What the agent takes of a host: idle, with many processes at once, and with many that come and go."""

import os
import time
from pathlib import Path

from harness import TARGETS, memory_mb


def resident_mb(tracer):
    return memory_mb(tracer.outer_pid)


def cpu_s(tracer):
    return (
        sum(
            int(each.read_text().split()[0])
            for each in Path(f"/proc/{tracer.outer_pid}/task").glob("*/schedstat")
        )
        / 1e9
    )


def test_idle(sandbox, start_ort):
    start_ort().ask("run m plain 1 1 16 1")
    tracer = sandbox.serve()
    time.sleep(6)
    before = cpu_s(tracer)
    for _ in range(2):
        sandbox.metrics()
        time.sleep(15)
    share = (cpu_s(tracer) - before) / 30
    print(f"\nidle: {share:.2%} of a core, {resident_mb(tracer):.1f} MB")
    assert (share < 0.005, resident_mb(tracer) < 50) == (True, True)


def test_two_hundred_processes_at_once(sandbox, start_ort, onnx_models):
    drivers = [start_ort() for _ in range(100)]
    began = time.monotonic()
    tracer = sandbox.serve()
    ready_s = time.monotonic() - began
    drivers += [start_ort() for _ in range(100)]
    for driver in drivers:
        driver.ask("load m file", onnx_models / "large.onnx")
    began = time.monotonic()
    for driver in drivers:
        driver.tell("run m plain 200 64 256 1")
    own = {driver.inner_pid: driver.next_line()["calls"] for driver in drivers}
    print(
        f"\n200 processes: ready in {ready_s:.2f} s with 100; {sum(own.values())} calls in "
        f"{time.monotonic() - began:.1f} s; {resident_mb(tracer):.1f} MB"
    )
    summary = tracer.stop()
    assert (
        {row["pid"]: row["inferences"] for row in summary["models"] if row["inferences"]},
        summary["lost"]["events"],
    ) == (
        own,
        0,
    )


def test_two_thousand_short_lived_processes(sandbox, start_ort, private_ort, onnx_models):
    start_ort()
    tracer = sandbox.serve()
    script = f"load m file {onnx_models / 'small.onnx'}\\nrun m plain 3 2 16 1\\n"
    rounds = []
    for done in range(500, 2001, 500):
        sandbox.shell(
            f"for _ in $(seq 500); do printf '{script}' | {TARGETS / 'ort_driver'} {private_ort}; done"
        )
        sandbox.await_metric("inferences_total", 3 * done)
        time.sleep(6)
        rounds.append((round(resident_mb(tracer), 1), len(os.listdir(f"/proc/{tracer.outer_pid}/fd"))))
    print("\nMB and descriptors after each 500 processes:", *rounds)
    assert (rounds[-1][0] <= rounds[0][0] + 1, rounds[-1][1]) == (True, rounds[0][1])
