"""The figures of docs/performance.md for recordings."""

import json
import statistics
import subprocess
import time

import pytest

from bench_tracing import RUNS, report
from frameworks import python_driver
from harness import INFERTRACE, ort_command, probes, run


def record(driver, trace, path, commands, *options):
    """Returns how many calls the recording holds."""
    tracer = trace("-p", driver.pid, "-w", path, "-i", "0", *options)
    for command in commands:
        driver.ask(command)
    summary = tracer.stop()
    assert summary["lost"]["events"] == 0
    inner = [each for row in summary["models"] for each in row["operators"] + row.get("modules", [])]
    return sum(
        row.get("inferences", row.get("calls")) for row in summary["models"] + summary["functions"] + inner
    )


def test_bytes_per_call(start, trace, onnx_models, tmp_path):
    server = start(*ort_command("c-1.31.1"))
    server.ask("load a path", onnx_models / "small.onnx")
    workloads = {
        "ORT, 4 threads, 50 batch sizes": (
            server,
            [f"run a plain 500 {batch} 16 4" for batch in range(1, 51)],
            [],
        ),
        "PyTorch with --ops": (start(*python_driver("torch")), ["run net 3000 4 16"], ["--ops"]),
    }
    for title, (driver, commands, options) in workloads.items():
        calls = record(driver, trace, tmp_path / "run.itrace", commands, *options)
        size = (tmp_path / "run.itrace").stat().st_size
        print(f"\n{title}: {size / calls:.1f} bytes for each of {calls} calls")
        assert size / calls <= 16


def measure_report(*arguments):
    """Its seconds, and its peak memory in MB. A child of this large process would inherit its peak."""
    began = time.monotonic()
    command = ["/usr/bin/time", "-f", "%M", INFERTRACE, "report", *arguments]
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    return time.monotonic() - began, int(result.stderr.split()[-1]) / 1024


def test_speed_and_memory_of_a_report(subject, trace, tmp_path):
    peaks = []
    for calls in (500_000, 5_000_000):
        assert (
            record(
                subject,
                trace,
                tmp_path / "run.itrace",
                ["call quick 500000 1 0"] * (calls // 500_000),
                *probes("quick"),
            )
            == calls
        )
        seconds, megabytes = zip(*(measure_report(tmp_path / "run.itrace") for _ in range(RUNS)), strict=True)
        report(f"summary of {calls} calls", [calls / each / 1e6 for each in seconds], "M calls a second")
        report("its peak memory", megabytes, "MB")
        peaks.append(statistics.median(megabytes))
    for form in ("html", "perfetto"):
        print(
            form,
            "of 5 M calls: {:.1f} s, {:.1f} MB".format(*measure_report(tmp_path / "run.itrace", "-f", form)),
        )
    assert calls / statistics.median(seconds) >= 2e6
    assert peaks[1] <= 1.05 * peaks[0]


@pytest.mark.timeout(900)
def test_false_alarms_on_real_runs(start, trace, onnx_models, tmp_path):
    """Each run is a process of its own, and the sides take turns."""
    alarms = {"five runs a side": 0, "one run a side": 0}
    for pair in range(20):
        for number in range(10):
            (tmp_path / f"{pair}-{number % 2}").mkdir(exist_ok=True)
            server = start(*ort_command("c-1.31.1"))
            server.ask("load a path", onnx_models / "large.onnx")
            record(
                server,
                trace,
                tmp_path / f"{pair}-{number % 2}" / f"{number // 2}.itrace",
                ["run a plain 1500 32 256 1"],
            )
            server.end()
        for title, name in zip(alarms, ("", "0.itrace"), strict=True):
            (model,) = json.loads(
                run("diff", "-f", "json", *(tmp_path / f"{pair}-{side}" / name for side in (0, 1))).stdout
            )["models"]
            alarms[title] += any(
                model[key]["verdict"] != "no_clear_change" for key in ("p50", "p99", "throughput", "errors")
            )
    print(f"\nfalse alarms in 20 pairs: {alarms}")
