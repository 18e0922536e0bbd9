"""Runs the model that tensorflow_driver.py converts, with the protocol of driver.py."""

from collections import Counter
from pathlib import Path

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.interpreter import Interpreter

from driver import measure, repeat, serve

models = {}


def load(name, how, path):
    tally = Counter()
    if how == "compiled":
        models[name] = measure(tally, 0, CompiledModel.from_file, path)
    elif how == "bytes":
        models[name] = measure(tally, 0, Interpreter, model_content=Path(path).read_bytes())
    else:
        models[name] = measure(tally, 0, Interpreter, path)
    return tally


def run(name, count, index):
    model = models[name]
    data = np.array([int(index)], np.int32)
    if isinstance(model, Interpreter):
        return repeat(count, 0, model.get_signature_runner(), index=data)
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(data)
    return repeat(count, 0, model.run_by_index, 0, inputs, outputs)


def release(name):
    del models[name]


serve(load, run, release)
