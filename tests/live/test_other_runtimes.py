"""LiteRT and OpenVINO from PyPI, and conda-forge's whisper.cpp."""

import shutil

import pytest

from frameworks import assert_calls_match, calls_by_name, python_driver
from harness import ROOT, TARGETS, assert_counts_match


@pytest.fixture(scope="module")
def tflite(tensorflow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tflite")
    tensorflow.ask("convert", folder / "early.tflite")
    for name in ("second", "late"):
        shutil.copy(folder / "early.tflite", folder / f"{name}.tflite")
    (folder / "broken.tflite").write_text("not a model, though long enough for one")
    return folder


@pytest.mark.parametrize("api", ["interpreter", "compiled"])
def test_litert_counts_a_run_once_however_many_subgraphs_it_has(api, tflite, start, trace):
    driver = start(*python_driver("litert"))
    driver.ask("load early", api, tflite / "early.tflite")
    driver.ask("load second", api, tflite / "second.tflite")
    tracer = trace("-p", driver.pid)
    loads = [driver.ask("load", name, api, tflite / f"{name}.tflite") for name in ("late", "broken")]
    assert [reply["errors"] for reply in loads] == [0, 1]
    names = ("early", "second", "late")
    replies = {name: [driver.ask("run", name, "20 2"), driver.ask("run", name, "3 9")] for name in names}
    summary = tracer.stop()
    for name, own in replies.items():
        row = summary.model(f"{name}.tflite")
        assert_calls_match(row, *own)
        assert (row["runtime"], row["errors"], row["loads"]) == ("litert", 3, int(name == "late"))
    assert (summary.model("broken.tflite")["load_errors"], len(summary["models"])) == (1, 4)


def test_a_litert_model_from_bytes_gets_a_placeholder(tflite, start, trace):
    driver = start(*python_driver("litert"))
    driver.ask("load a bytes", tflite / "early.tflite")
    tracer = trace("-p", driver.pid)
    reply = driver.ask("run a 4 1")
    assert_calls_match(tracer.stop().model("model-1"), reply)


@pytest.mark.parametrize("how", ["sync", "async"])
def test_openvino_requests_are_timed_to_their_completion(how, onnx_models, start, trace, tmp_path):
    driver = start(*python_driver("openvino"))
    driver.ask("load early path", onnx_models / "other.onnx")
    tracer = trace("-p", driver.pid)
    driver.ask("load a path", onnx_models / "large.onnx")
    driver.ask("load b read", onnx_models / "small.onnx")
    assert driver.ask("load c path", tmp_path / "missing.onnx")["errors"] == 1
    large = [driver.ask("run a", how, "20 2000 256"), driver.ask("run a", how, "3 2 5")]
    small = [driver.ask("run b", how, "7 1 16"), driver.ask("run_queued b 200 4 16")]
    early = driver.ask("run early", how, "5 1 8")
    summary = tracer.stop()

    row = summary.model("large.onnx")
    assert_calls_match(row, *large)
    assert (row["runtime"], row["errors"], row["loads"], row["timing"]) == ("openvino", 3, 1, "complete")
    assert large[0]["sum_ns"] / 2 < row["latency_ns"]["sum"] < large[0]["sum_ns"]
    assert_calls_match(summary.model("small.onnx"), *small)
    assert_calls_match(summary.model("model-1"), early)
    assert summary.model("missing.onnx")["load_errors"] == 1
    assert all(row["in_flight"] == 0 for row in summary["models"])


def test_without_a_probe_for_completion_requests_are_marked_submit(onnx_models, start, trace, tmp_path):
    catalog = (ROOT / "symbols" / "runtimes" / "openvino.toml").read_text()
    (tmp_path / "openvino.toml").write_text(catalog.replace("make_next_stage_task", "no_such_function"))
    driver = start(*python_driver("openvino"))
    driver.ask("load a path", onnx_models / "small.onnx")
    tracer = trace("-p", driver.pid, "--catalog", tmp_path / "openvino.toml")
    driver.ask("run a async 5 1 16")
    driver.ask("run a sync 3 1 16")
    summary = tracer.stop()
    assert {row["timing"]: row["inferences"] for row in summary["models"]} == {"submit": 5, "complete": 3}
    assert "submit_only" in summary.warning_codes


def test_whisper_counts_its_samples_and_has_ggmls_operators(whisper_model, start, trace, tmp_path):
    driver = start(TARGETS / "whisper_driver")
    assert driver.ask("load early", whisper_model)["errors"] == 0
    tracer = trace("-p", driver.pid, "--ops")
    driver.ask("load late", shutil.copy(whisper_model, tmp_path / "late.bin"))
    driver.ask("load missing", tmp_path / "missing.bin")
    early = [driver.ask("run early 2 32000 64"), driver.ask("run early 1 32000 9999")]
    late = driver.ask("run late 1 48000 64")
    summary = tracer.stop()
    row = summary.model("speech.bin")
    assert_counts_match(row, *early)
    assert (row["runtime"], row["errors"], row["model_source"]) == ("whisper.cpp", 1, "memory")
    assert calls_by_name(row["operators"])["im2col"] == 4
    assert_counts_match(summary.model("late.bin"), late)
    assert (summary.model("late.bin")["loads"], summary.model("missing.bin")["load_errors"]) == (1, 1)
