"""--ops on ONNX Runtime and llama.cpp, and how operators are shown."""

import pytest

from frameworks import calls_by_name
from harness import CACHE, TARGETS, ort_command, run, trace_command
from models import LAYERS

MINILM = CACHE / "all-MiniLM-L6-v2" / "onnx" / "model.onnx"


@pytest.mark.parametrize("runtime", ["wheel-1.16.3", "wheel-1.20.1", "wheel-1.24.4", "wheel-1.32.0"])
def test_a_pretrained_models_operators_are_those_of_the_profiler(runtime, start, trace, tmp_path):
    driver = start(*ort_command(runtime), cwd=tmp_path)
    driver.ask("load a profiled", MINILM)
    tracer = trace("-p", driver.pid, "--ops")
    driver.ask("embed a 5 8 128")
    row = tracer.stop().model("all-MiniLM-L6-v2/onnx/model.onnx")
    own = driver.ask("profile a")

    assert calls_by_name(row["operators"]) == own["operators"]
    assert calls_by_name(node for each in row["operators"] for node in each["nodes"]) == own["nodes"]
    ranking = sorted(own["microseconds"], key=own["microseconds"].get, reverse=True)
    # Operators that the profiler cannot tell apart, within 10%, may come in either order.
    for place, each in enumerate(row["operators"][:3]):
        assert own["microseconds"][each["name"]] == pytest.approx(
            own["microseconds"][ranking[place]], rel=0.1
        )


@pytest.mark.parametrize("runtime", ["c-1.14.0", "c-1.20.1", "c-1.31.1"])
def test_each_session_gets_its_own_operators_from_all_threads(runtime, onnx_models, start, trace):
    driver = start(*ort_command(runtime))
    driver.ask("load a path", onnx_models / "small.onnx")
    driver.ask("load b path", onnx_models / "other.onnx")
    tracer = trace("-p", driver.pid, "--ops")
    driver.ask("run a plain 50 2 16 4")
    driver.ask("run b binding 30 2 8 1")
    summary = tracer.stop()
    assert calls_by_name(summary.model("small.onnx")["operators"]) == {"MatMul": 400, "Tanh": 400}
    assert calls_by_name(summary.model("other.onnx")["operators"]) == {"MatMul": 30, "Tanh": 30}
    assert summary["other_operators"] == []


def test_a_session_in_the_place_of_a_released_one_has_its_own_names(onnx_models, start, trace):
    driver = start(*ort_command("wheel-1.32.0"))
    driver.ask("load a path", onnx_models / "small.onnx")
    tracer = trace("-p", driver.pid, "--ops")
    driver.ask("run a plain 1 1 16 1")
    tracer.summary()
    driver.ask("release a")
    driver.ask("load a parallel", onnx_models / "large.onnx")
    driver.ask("run a plain 10 1 256 1")
    assert calls_by_name(tracer.stop().model("large.onnx")["operators"]) == {"MatMul": 40, "Tanh": 40}


def test_llamas_operators_follow_its_layers(gguf_models, start, trace):
    driver = start(TARGETS / "llama_driver")
    driver.ask("load a path", gguf_models / "tiny.gguf")
    tracer = trace("-p", driver.pid, "--ops")
    driver.ask("decode a 10 3 2")
    summary = tracer.stop()
    operators = {each["name"]: each for each in summary.model("tiny.gguf")["operators"]}
    # Each layer has seven products with weights and two rotations, and the output has one more product.
    assert operators["mul_mat"]["calls"] == 20 * (7 * LAYERS + 1)
    assert operators["rope"]["calls"] == 20 * 2 * LAYERS
    assert calls_by_name(operators["mul_mat"]["nodes"])["result_output"] == 20
    assert "add_non_quantized" not in operators
    assert summary.warning_codes == {"operator_overhead"}


def test_events_give_each_operator_its_inference(onnx_models, tmp_path, start, trace):
    driver = start(*ort_command("c-1.31.1"))
    driver.ask("load a path", onnx_models / "other.onnx")
    tracer = trace("-p", driver.pid, "--ops", "--events")
    driver.ask("run a plain 1 1 8 1")
    tracer.stop()
    *operators, inference = tracer.calls
    assert [(each["kind"], each["name"], each["parent"], each["model"]) for each in operators] == [
        ("operator", name, inference["id"], "other.onnx") for name in ("MatMul", "Tanh")
    ]


def test_the_table_lists_operators_under_their_model(onnx_models):
    script = f"load a path {onnx_models}/small.onnx\nrun a plain 2000 1 16 1\n"
    lines = run("--ops", "--", *ort_command("c-1.31.1"), input=script, stdin=None).stdout.splitlines()
    below = [line.split() for line in lines[len(lines) - lines[::-1].index("small.onnx") :]]
    # A sentence on the slowest calls may come first.
    grid = below[below.index(["OPERATOR", "CALLS", "MEAN", "TOTAL", "SELF", "SELF%"]) :]
    assert sorted(words[:2] for words in grid[1:3]) == [["MatMul", "4000"], ["Tanh", "4000"]]


def test_perf_links_leave_out_a_large_set_of_operators_and_say_so(gguf_models, tmp_path, monkeypatch):
    monkeypatch.setenv("INFERTRACE_ATTACH", "perf")
    script = [f"load a path {gguf_models}/tiny.gguf", "decode a 3 1 1"]
    summary, _ = trace_command([TARGETS / "llama_driver"], script, "--ops", folder=tmp_path)
    assert (summary.model("tiny.gguf")["inferences"], summary.model("tiny.gguf")["operators"]) == (3, [])
    assert "too_many_probes" in summary.warning_codes
