"""Uses OpenVINO, with the protocol of driver.py."""

from collections import Counter

import numpy as np
import openvino

from driver import measure, repeat, serve

core = openvino.Core()
models = {}


def load(name, how, path):
    tally = Counter()
    source = core.read_model(path) if how == "read" else path
    models[name] = measure(tally, 0, core.compile_model, source, "CPU")
    return tally


def run(name, how, count, batch, width):
    data = np.ones((int(batch), int(width)), np.float32)
    request = models[name].create_infer_request()

    def submit_and_wait():
        request.start_async(data)
        request.wait()

    return (
        repeat(count, batch, submit_and_wait) if how == "async" else repeat(count, batch, request.infer, data)
    )


def run_queued(name, count, batch, width):
    """Keeps four requests in flight, and counts their callbacks."""
    done = []
    queue = openvino.AsyncInferQueue(models[name], 4)
    queue.set_callback(lambda _request, _data: done.append(1))
    for _ in range(int(count)):
        queue.start_async(np.ones((int(batch), int(width)), np.float32))
    queue.wait_all()
    return {"calls": len(done)}


def release(name):
    del models[name]


serve(load, run, run_queued, release)
