"""Models with random weights or none, just big enough for their runtimes to load."""

import struct
import zipfile

import gguf
import numpy as np
import onnx
from onnx import helper

WIDTH = 64
HIDDEN = 128
HEADS = 2
LAYERS = 2
CONTEXT = 512
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
TOKEN_TYPES = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256]

ATTENTION = {f"attn_{name}.weight": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
FEED_FORWARD = {"ffn_up.weight": (HIDDEN, WIDTH), "ffn_down.weight": (WIDTH, HIDDEN)}


def norms(names, parts):
    return {f"{name}_norm.{part}": (WIDTH,) for name in names for part in parts}


def write_decoder(path, layers=LAYERS):
    layer = norms(["attn", "ffn"], ["weight"]) | {"ffn_gate.weight": (HIDDEN, WIDTH)}
    write_gguf(
        path, "llama", norms(["output"], ["weight"]) | {"output.weight": (len(TOKENS), WIDTH)}, layer, layers
    )


def write_encoder(path):
    parts = ["weight", "bias"]
    shared = norms(["token_embd"], parts) | {"position_embd.weight": (CONTEXT, WIDTH)}
    write_gguf(path, "bert", shared, norms(["attn_output", "layer_output"], parts))


def write_gguf(path, architecture, shared, layer, layers=LAYERS):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(layers)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_eps(1e-5)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_causal_attention(architecture == "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_scores([0.0] * len(TOKENS))
    writer.add_token_types(TOKEN_TYPES)
    writer.add_token_type_count(1)

    shapes = {"token_embd.weight": (len(TOKENS), WIDTH)} | shared
    for index in range(layers):
        shapes |= {f"blk.{index}.{name}": shape for name, shape in (ATTENTION | FEED_FORWARD | layer).items()}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(name, (random.standard_normal(shape) * 0.1).astype(np.float32))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_identities(path, names):
    """An ONNX model that takes inputs of these names, of any shape."""

    def tensors(prefix):
        return [helper.make_tensor_value_info(prefix + name, onnx.TensorProto.FLOAT, None) for name in names]

    nodes = [helper.make_node("Identity", [name], [f"same_{name}"]) for name in names]
    graph = helper.make_graph(nodes, "identities", tensors(""), tensors("same_"))
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), str(path))
    return path


TORCHSCRIPT = """class {name}(Module):
  __parameters__ = []
  __buffers__ = []
  training : bool
  def forward(self: __torch__.{name}, x: Tensor) -> Tensor:
    return torch.matmul(x, torch.ones([16, 16]))
"""


def write_torchscript(path):
    """What torch.jit.save writes for a module without weights, whose class is named after the file."""
    name = path.stem.title()
    with zipfile.ZipFile(path, "w") as archive:
        pickled = b"\x80\x02c__torch__\n%s\n)\x81}(X\x08\x00\x00\x00training\x89ub." % name.encode()
        archive.writestr("net/data.pkl", pickled)
        archive.writestr("net/code/__torch__.py", TORCHSCRIPT.format(name=name))
        archive.writestr("net/constants.pkl", b"\x80\x02).")
        archive.writestr("net/version", "3\n")
    return path


def write_whisper(path):
    """A model without tensors, which whisper.cpp accepts for its own tests."""
    vocabulary, audio_context, mels, frequencies = 51864, 1500, 80, 201
    sizes = [vocabulary, audio_context, WIDTH, 1, 1, 448, WIDTH, 1, 1, mels, 1]
    filters = struct.pack("2i", mels, frequencies) + bytes(4 * mels * frequencies)
    words = struct.pack("2i", 1, 1) + b" "
    path.write_bytes(b"lmgg" + struct.pack("11i", *sizes) + filters + words)
    return path
