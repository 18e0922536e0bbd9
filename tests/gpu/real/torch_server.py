"""A small PyTorch model on a real GPU."""

import json
import os
import tempfile

import torch

from driver import repeat, serve

net = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(4))).cuda().eval()
batch = torch.randn(256, 2048, device="cuda")
torch.set_grad_enabled(False)
graphs = []


def infer():
    net(batch)
    torch.cuda.synchronize()


def run(count):
    return repeat(count, len(batch), infer)


def profile(count):
    """Replies with the number of kernels as `items`, and their time as `sum_ns`."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        run(count)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "trace.json")
        profiler.export_chrome_trace(path)
        with open(path) as file:
            kernels = [each for each in json.load(file)["traceEvents"] if each.get("cat") == "kernel"]
    return {"items": len(kernels), "sum_ns": round(1000 * sum(each["dur"] for each in kernels))}


def capture():
    graphs.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(graphs[-1]):
        net(batch)


def replay(count):
    tally = repeat(count, len(batch), graphs[-1].replay)
    torch.cuda.synchronize()
    return tally


run(20)
serve(run, profile, capture, replay)
