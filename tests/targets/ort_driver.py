"""Uses ONNX Runtime from Python, with the commands of ort_driver.cpp and the protocol of driver.h.

The runtime is imported by the first command that needs it.
"""

import json
import threading
from collections import Counter
from pathlib import Path

import numpy as np

from driver import measure, on_threads, repeat, serve

sessions = {}


def load(name, how, *words):
    import onnxruntime

    path = " ".join(words)
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2 if how == "pooled" else 1
    if how == "parallel":
        options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    if how == "profiled":
        options.enable_profiling = True
    if how in ("convert", "bytes"):
        options.optimized_model_filepath = str(
            Path(path).with_suffix(".ort" if how == "convert" else ".opt.onnx")
        )
    source = Path(path).read_bytes() if how == "bytes" else path
    tally = Counter()
    sessions[name] = measure(
        tally, 0, onnxruntime.InferenceSession, source, options, ["CPUExecutionProvider"]
    )
    return tally


def run_async(session, feeds):
    done = threading.Event()
    results = []

    def finished(outputs, _data, error):
        results.extend([] if error else outputs)
        done.set()

    session.run_async(["y"], feeds, finished, None)
    done.wait()
    return [results[0]]


def run_many(session, how, count, data):
    tally = Counter()
    for _ in range(count):
        if how == "binding":
            binding = session.io_binding()
            binding.bind_cpu_input("x", data)
            binding.bind_output("y")
            outputs = measure(tally, len(data), session.run_with_iobinding, binding)
        elif how == "async":
            outputs = measure(tally, len(data), run_async, session, {"x": data})
        else:
            outputs = measure(tally, len(data), session.run, ["y"], {"x": data})
        if outputs:
            tally.update(checksum=int(outputs[0].view(np.int32)[0, 0]))
    return tally


def run(name, how, count, batch, width, threads):
    data = np.full((int(batch), int(width)), 0.5, np.float32)
    return on_threads([lambda: run_many(sessions[name], how, int(count), data)] * int(threads))


def feed(name, *inputs):
    """Runs once with inputs such as `image=3,16`."""
    shapes = dict(each.split("=") for each in inputs)
    feeds = {
        key: np.ones([int(size) for size in shape.split(",") if size], np.float32)
        for key, shape in shapes.items()
    }
    tally = Counter()
    measure(tally, 0, sessions[name].run, None, feeds)
    return tally


def embed(name, count, batch, length):
    """Runs a text model."""
    feeds = {each.name: np.ones((int(batch), int(length)), np.int64) for each in sessions[name].get_inputs()}
    return repeat(count, batch, sessions[name].run, None, feeds)


def profile(name):
    """What the runtime's own profiler has seen of each operator and node."""
    calls, microseconds, nodes = Counter(), Counter(), Counter()
    for event in json.loads(Path(sessions[name].end_profiling()).read_text()):
        if event["name"].endswith("_kernel_time"):
            calls[event["args"]["op_name"]] += 1
            microseconds[event["args"]["op_name"]] += event["dur"]
            nodes[event["name"].removesuffix("_kernel_time")] += 1
    return {"operators": calls, "microseconds": microseconds, "nodes": nodes}


def release(name):
    del sessions[name]


serve(load, run, feed, embed, profile, release)
