"""What a traced call costs, side by side with empty probes and with bpftrace."""

import contextlib
import signal
import statistics
import time
from pathlib import Path

import pytest

from bench_fleet import cpu_s, resident_mb
from frameworks import python_driver
from harness import (
    INFERTRACE,
    TARGETS,
    Child,
    json_lines,
    ort_command,
    probes,
    run,
    size_for_a_millisecond,
    wait_until,
)
from rivals import bpftrace, empty_probes

ROUNDS = 7
ORT_RUNS = ["Run", "InferenceSession::Run"]


def spread(values, digits=2):
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def best_us(driver, command):
    """The mean call of the fastest of many short runs, since the machine's speed wanders."""
    return min(reply["sum_ns"] / reply["calls"] / 1e3 for reply in (driver.ask(command) for _ in range(40)))


def listed_functions(driver, names, options=()):
    files = json_lines(run("list", "-f", "json", "-p", driver.pid, *options).stdout)
    return [(file["path"], each) for file in files for each in file["functions"] if each["name"] in names]


@contextlib.contextmanager
def floor(driver, functions):
    with contextlib.ExitStack() as stack:
        for path, each in functions:
            stack.enter_context(empty_probes(driver.pid, path, each["offsets"]))
        yield


def side_by_side(title, driver, command, function, trace, folder, options=()):
    """Returns the median of the microseconds that each way adds, and of infertrace's own estimate."""
    listed = listed_functions(driver, function, options)
    estimates = []

    @contextlib.contextmanager
    def infertrace(*more):
        tracer = trace("-p", driver.pid, *options, *more)
        yield
        summary = tracer.stop()
        calls = sum(
            row.get("inferences", row.get("calls")) for row in summary["models"] + summary["functions"]
        )
        assert summary["lost"]["events"] == 0 or more
        estimates.extend([] if more else [summary["overhead"]["estimated_ns"] / calls / 1e3])

    @contextlib.contextmanager
    def with_lines():
        output = folder / "calls.json"
        output.unlink(missing_ok=True)
        tracer = Child([INFERTRACE, "-p", driver.pid, *options, "-f", "json", "--events", "-o", output])
        wait_until(lambda: output.exists() and output.stat().st_size)
        yield
        tracer.send_signal(signal.SIGINT)
        tracer.wait()
        tracer.kill_group()

    path, first = min(listed, key=lambda each: function.index(each[1]["name"]))
    # In an executable at a fixed address, bpftrace needs the file offset.
    address = first["offsets"][0] if "python" in Path(path).name else first["address"]
    ways = {
        "floor": lambda: floor(driver, listed),
        "infertrace": infertrace,
        "-w": lambda: infertrace("-w", folder / f"{time.monotonic_ns()}.itrace"),
        "--events": with_lines,
        "bpftrace histogram": lambda: bpftrace(driver.pid, path, address, "histogram"),
        "bpftrace lines": lambda: bpftrace(driver.pid, path, address, "lines"),
    }
    driver.ask(command)
    untraced, added = [], {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, way in ways.items():
            untraced.append(best_us(driver, command))
            with way():
                added[name].append(best_us(driver, command) - untraced[-1])
    print(f"\n{title}, us: untraced {spread(untraced)}; estimated {spread(estimates)}")
    print(*(f"  {name} adds {spread(values)}" for name, values in added.items()), sep="\n")
    return {name: statistics.median(values) for name, values in (added | {"estimate": estimates}).items()}


def test_a_tiny_function(subject, trace, tmp_path):
    added = side_by_side(
        "a tiny function", subject, "call guarded 2000 1 0", ["guarded"], trace, tmp_path, probes("guarded")
    )
    limits = {
        "infertrace / floor": 1.3,
        "infertrace / bpftrace histogram": 0.85,
        "-w / bpftrace lines": 0.45,
        "--events / bpftrace lines": 0.45,
        "estimate / infertrace": 1.3,
        "infertrace / estimate": 1 / 0.7,
    }
    ratios = {name: round(added[name.split(" / ")[0]] / added[name.split(" / ")[1]], 2) for name in limits}
    print(ratios)
    assert {name: ratio for name, ratio in ratios.items() if ratio > limits[name]} == {}


def test_onnxruntime(start, trace, onnx_models, tmp_path):
    server = start(*ort_command("c-1.31.1"))
    server.ask("load a path", onnx_models / "small.onnx")
    side_by_side("ONNX Runtime", server, "run a plain 400 1 16 1", ORT_RUNS, trace, tmp_path)


def test_llama(gguf_models, start, trace, tmp_path):
    driver = start(TARGETS / "llama_driver")
    driver.ask("load a path", gguf_models / "tiny.gguf")
    side_by_side("llama.cpp", driver, "decode a 60 1 1", ["llama_decode"], trace, tmp_path)


def test_pytorch(start, trace, tmp_path):
    side_by_side(
        "PyTorch", start(*python_driver("torch")), "run net 50 2 16", ["slot_tp_call"], trace, tmp_path
    )


@pytest.mark.parametrize("jdk", [17], indirect=True)
def test_the_jvm(start_jvm, trace, onnx_models, tmp_path):
    driver = start_jvm()
    driver.ask("load a onnxruntime", onnx_models / "small.onnx")
    driver.ask("run a 50000 1 16 1")
    side_by_side("ONNX Runtime for Java", driver, "run a 300 1 16 1", ORT_RUNS, trace, tmp_path)


@pytest.mark.parametrize("ms", [1, 5])
@pytest.mark.parametrize(("options", "limit"), [([], 0.5), (["--ops", "--budget", "1"], 1.5)])
def test_throughput_of_a_model(start, trace, onnx_models, options, limit, ms):
    """Two like servers take short turns on one CPU, and swap roles, since the machine's speed wanders."""
    servers = [start("taskset", "--cpu-list", 0, *ort_command("c-1.31.1")) for _ in range(2)]
    for server in servers:
        server.ask("load a path", onnx_models / "large.onnx")
    batch = ms * size_for_a_millisecond(lambda size: servers[0].ask(f"run a plain 20 {size} 256 1"))
    functions = listed_functions(servers[0], ORT_RUNS)
    calls_ms, estimates, detailed = [], [], []
    calls = 10 // ms

    @contextlib.contextmanager
    def infertrace(server):
        tracer = trace("-p", server.pid, *options, prefix=["taskset", "--cpu-list", 1])
        yield
        summary = tracer.stop()
        estimates.append(100 * summary["overhead"]["fraction"])
        detailed.append(100 * (summary["models"][0].get("detail_fraction") or 0))

    def percent_lost(way):
        ratios = []
        for pair in (servers, servers[::-1]):
            with way(pair[0]):
                turns = [
                    [each.ask(f"run a plain {calls} {batch} 256 1")["sum_ns"] for each in pair]
                    for _ in range(150)
                ]
            ratios.append(sum(traced for traced, _ in turns) / sum(untraced for _, untraced in turns))
            calls_ms.append(statistics.median(untraced for _, untraced in turns) / calls / 1e6)
        return 100 * (statistics.geometric_mean(ratios) - 1)

    lost, floors = [], []
    for _ in range(4):
        lost.append(percent_lost(infertrace))
        floors.append(percent_lost(lambda server: floor(server, functions)))
    print(
        f"\n{statistics.median(calls_ms):.1f} ms with {options}: {spread(lost)}% lost; "
        f"estimated {spread(estimates)}%; the floor {spread(floors)}%; with operators {spread(detailed)}%"
    )
    error = statistics.median(estimates) / statistics.median(lost) - 1
    assert (statistics.median(lost) <= limit, abs(error) <= 0.3) == (True, True)


def test_two_threads_flat_out_for_a_minute(subject, trace):
    tracer = trace("-p", subject.pid, *probes("guarded"), "-i", "0")
    tracer.outer_pid = tracer.pid
    began, cpu_before, calls, sizes = time.monotonic(), cpu_s(tracer), 0, []
    while time.monotonic() - began < 60:
        calls += subject.ask("call guarded 500000 1 2")["calls"]
        sizes.append(resident_mb(tracer))
    share = (cpu_s(tracer) - cpu_before) / (time.monotonic() - began)
    summary = tracer.stop()
    print(
        f"\n{calls / 60:.0f} calls a second; lost {summary['lost']['events']}; {share:.0%} of a "
        f"core; {sizes[1]:.1f} to {sizes[-1]:.1f} MB"
    )
    assert (summary.function("guarded")["calls"], sizes[-1] < min(60, 1.1 * sizes[1]), share < 0.1) == (
        calls,
        True,
        True,
    )
