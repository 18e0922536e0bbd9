"""Uses ONNX Runtime from Python, with the commands of ort_driver.cpp and the protocol of driver.h.

The runtime is imported by the first command that needs it. `fork WORKERS DELAY COMMAND...` runs a command in
each of several children.
"""

import json
import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np

sessions = {}


def measure(tally, batch, function, *arguments):
    start = time.perf_counter_ns()
    try:
        result = function(*arguments)
    except Exception:
        tally.update(calls=1, errors=1)
        return None
    elapsed = time.perf_counter_ns() - start
    tally.update(calls=1, items=batch, sum_ns=elapsed)
    return result


def load(name, how, *words):
    import onnxruntime

    path = " ".join(words)
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2 if how == "pooled" else 1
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


def run_many(session, how, count, data, tally):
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


def run(name, how, count, batch, width, threads):
    data = np.full((int(batch), int(width)), 0.5, np.float32)
    tallies = [Counter() for _ in range(int(threads))]
    workers = [
        threading.Thread(target=run_many, args=(sessions[name], how, int(count), data, tally))
        for tally in tallies
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return total(tallies)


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


def total(tallies):
    result = Counter()
    for tally in tallies:
        result.update(tally)
    return result


def release(name):
    del sessions[name]


def fork(workers, delay, *command):
    pipes = {}
    for _ in range(int(workers)):
        read_end, write_end = os.pipe()
        pid = os.fork()
        if pid == 0:
            time.sleep(float(delay))
            os.write(write_end, json.dumps(execute(command)).encode())
            time.sleep(float(delay))
            os._exit(0)
        os.close(write_end)
        pipes[pid] = read_end
    tallies = [json.loads(os.read(pipe, 4096)) for pipe in pipes.values()]
    for pid in pipes:
        os.waitpid(pid, 0)
    return total(tallies)


def execute(words):
    tally = {"load": load, "run": run, "release": release, "fork": fork, "feed": feed, "cd": os.chdir}[
        words[0]
    ](*words[1:])
    return dict.fromkeys(["calls", "errors", "items", "sum_ns", "checksum"], 0) | dict(tally or {})


print("{}", flush=True)
for line in sys.stdin:
    print(json.dumps(execute(line.split())), flush=True)
