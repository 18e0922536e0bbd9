"""Uses PyTorch, with the protocol of driver.py."""

import gc
import os
import threading
import time
from collections import Counter

import torch
from torch import nn

from driver import measure, repeat, serve

WIDTH = 16
torch.set_num_threads(1)
torch.set_grad_enabled(False)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH)
        self.activation = nn.ReLU()

    def forward(self, x):
        return self.activation(self.linear(x))


class TinyNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = Block()
        self.second = Block()
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x):
        return self.norm(self.second(self.first(x)) + x).transpose(0, 1).sum(dim=0)


class Ranker(Block):
    pass


class Lister(nn.Module):
    def forward(self, items):
        return items


class Mixer(Lister):
    pass


class Forking(nn.Module):
    def forward(self, x):
        return torch.jit.wait(torch.jit.fork(torch.matmul, x, x.t()))


class Endless(nn.Module):
    """One call that lasts until it is told to stop."""

    def __init__(self):
        super().__init__()
        self.block = Block()
        self.stop = threading.Event()

    def forward(self, x):
        while not self.stop.wait(0.01):
            self.block(x)


class Module:
    """Has the name of PyTorch's class, and wraps a model."""

    def __init__(self, model):
        self.model = model

    def __call__(self, x):
        return self.model(x)


class Scaler:
    def __call__(self, x):
        return x * 2


models = {"net": TinyNet(), "twin": TinyNet(), "ranker": Ranker(), "endless": Endless(), "scaler": Scaler()}
models["wrapped"] = Module(models["ranker"])


def ones(batch, width):
    return torch.ones(int(batch), int(width))


def run(name, count, batch, width):
    return repeat(count, batch, models[name], ones(batch, width))


def run_keywords(name, count, batch, width):
    return repeat(count, batch, models[name], x=ones(batch, width))


def run_directly(name, count, batch, width):
    return repeat(count, batch, lambda x: models[name].__call__(x=x), ones(batch, width))


def forward(name, count, batch, width):
    return repeat(count, batch, models[name].forward, ones(batch, width))


def run_images(count):
    """As detection models take a batch."""
    return repeat(count, 8, Lister(), [torch.ones(3, 4, 4)] * 8)


def run_mixed(count):
    return repeat(count, 0, Mixer(), {"a": ones(7, 2), "b": ones(3, 2)})


def run_new_classes(count):
    """Each class is freed before the next is made, often at its address."""
    for number in range(int(count)):
        type(f"Made{number}", (Lister,), {})()(1)
        time.sleep(0.05)
        gc.collect()


def multiply(count):
    return repeat(count, 1, torch.matmul, ones(2, 2), ones(2, 2))


def call_scaler(count):
    return repeat(count, 1, models["scaler"], 1)


def start_endless():
    threading.Thread(target=models["endless"], args=(ones(1, WIDTH),), daemon=True).start()
    time.sleep(0.1)


def script(name, source):
    models[name] = torch.jit.script(Forking() if source == "forking" else models[source])


def compile(name, source, backend):
    models[name] = torch.compile(models[source], backend=backend)


def compile_function(name, source):
    models[name] = torch.compile(lambda x: models[source](x))


def cache_in(folder):
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder


def load(name, path):
    tally = Counter()
    models[name] = measure(tally, 0, torch.jit.load, path)
    return tally


def profile(name, count, batch, width):
    """Runs under PyTorch's own profiler, and tells what that has seen."""
    data = ones(batch, width)
    with torch.autograd.profiler.profile() as profiler:
        repeat(count, batch, models[name], data)
    # Its tables merge an operator with a lone child of the same name, so this counts what it recorded.
    events = (event.name() for event in profiler.kineto_results.events())
    return {"operators": Counter(name for name in events if name.startswith("aten::"))}


def load_language_model(path):
    from transformers import AutoModelForCausalLM

    models["language"] = AutoModelForCausalLM.from_pretrained(path, use_kernels=False)


def generate(batch, length, new_tokens):
    prompt = torch.ones(int(batch), int(length), dtype=torch.long)
    options = {"max_new_tokens": int(new_tokens), "min_new_tokens": int(new_tokens), "pad_token_id": 0}
    output = models["language"].generate(prompt, attention_mask=torch.ones_like(prompt), **options)
    return {"calls": output.shape[1] - int(length)}


serve(
    run,
    run_keywords,
    run_directly,
    forward,
    run_images,
    run_mixed,
    run_new_classes,
    call_scaler,
    multiply,
    start_endless,
    script,
    compile,
    compile_function,
    cache_in,
    load,
    profile,
    load_language_model,
    generate,
)
