"""Small ONNX models with random weights, for the demo, the tests and the benchmarks."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def write_mlp(path: Path, width: int, layers: int) -> Path:
    """Writes a model that maps x[batch, width] to y[batch, width]."""
    random = np.random.default_rng(0)
    weights = (random.standard_normal((width, width)) / width**0.5).astype(np.float32)
    names = ["x", *(f"hidden{layer}" for layer in range(1, layers)), "y"]
    nodes = []
    for layer in range(layers):
        nodes.append(helper.make_node("MatMul", [names[layer], "weights"], [f"product{layer}"]))
        nodes.append(helper.make_node("Tanh", [f"product{layer}"], [names[layer + 1]]))
    graph = helper.make_graph(
        nodes,
        "mlp",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", width])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", width])],
        [numpy_helper.from_array(weights, "weights")],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), str(path))
    return path
