"""ONNX Runtime for Java, DJL and TensorFlow Java from Maven Central, with and without the agent."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import assert_counts_match, trace_command
from jvm import JDK_17, java_command
from models import write_torchscript
from tiny_models import write_mlp

SUFFIXES = {"onnxruntime": ".onnx", "tensorflow": "", "djl-onnx": ".onnx", "djl-pytorch": ".pt"}
ENGINES = {"djl-onnx": "onnxruntime", "djl-pytorch": "pytorch"}


@pytest.fixture(scope="session")
def folder(tmp_path_factory, java_classes):
    """Holds the models `first`, `second` and `broken` for each library."""
    folder = tmp_path_factory.mktemp("java-models")
    for name in ("first", "second"):
        write_mlp(folder / f"{name}.onnx", width=16, layers=1)
        write_torchscript(folder / f"{name}.pt")
    export = java_command(JDK_17, java_classes)
    subprocess.run(export, input=f"export {folder}/first\n", text=True, check=True, capture_output=True)
    shutil.copytree(folder / "first", folder / "second")
    for suffix in (".onnx", ".pt"):
        (folder / f"broken{suffix}").write_text("not a model")
    return folder


def exercise(driver, trace, library, folder, *options):
    """Loads two models and a broken one under the tracer, and runs the two. Returns each one's replies."""

    def load(name):
        return driver.ask("load", name, library, folder / f"{name}{SUFFIXES[library]}")

    assert load("first")["errors"] == 0, driver.stderr
    driver.ask("release first")
    tracer = trace("-p", driver.pid, *options)
    assert [load(name)["errors"] for name in ("first", "second", "broken")] == [0, 0, 1]
    first = [driver.ask(f"run first {how}") for how in ("20 8 16 1", "10 1 16 4", "5 1 3 1")]
    second = [driver.ask("run second 12 2 16 1")]
    assert [reply["errors"] for reply in first + second] == [0, 0, 5, 0]
    return tracer, first, second


def assert_loads(summary, runtime, first, second):
    rows = [summary.model(first), summary.model(second)]
    assert [(row["runtime"], row["loads"], row["load_errors"]) for row in rows] == [(runtime, 1, 0)] * 2
    assert all(row["load_ns"] > 0 for row in rows)
    totals = [sum(row[key] for row in summary["models"]) for key in ("loads", "load_errors")]
    assert (totals, len(summary["models"]), summary["lost"]["events"]) == ([3, 1], 3, 0)


@pytest.mark.parametrize("library", ["onnxruntime", "tensorflow"])
@pytest.mark.parametrize("options", [[], ["--java"]], ids=["native", "agent"])
def test_counts_equal_the_programs_own(start_jvm, trace, folder, library, options):
    tracer, first, second = exercise(start_jvm(), trace, library, folder, *options)
    summary = tracer.stop()
    names = [f"{name}{SUFFIXES[library]}" for name in ("first", "second")]
    assert_counts_match(summary.model(names[0]), *first)
    assert_counts_match(summary.model(names[1]), *second)
    assert_loads(summary, library, *names)
    assert summary.model(names[1])["input_shape"] == [2, 16]
    assert tracer.stderr.count("--java would add") == (0 if options else 1)


@pytest.mark.parametrize("library", ENGINES)
def test_without_the_agent_djl_shows_its_engines_runs(start_jvm, trace, folder, library):
    tracer, first, second = exercise(start_jvm(), trace, library, folder)
    summary = tracer.stop()
    names = ["First", "Second"] if library == "djl-pytorch" else ["first.onnx", "second.onnx"]
    for name, replies in zip(names, (first, second), strict=True):
        errors = sum(reply["errors"] for reply in replies)
        runs = sum(reply["items"] for reply in replies) + errors
        assert (summary.model(name)["inferences"], summary.model(name)["errors"]) == (runs, errors)
    assert_loads(summary, ENGINES[library], *names)


@pytest.mark.parametrize("library", ENGINES)
def test_with_the_agent_a_djl_prediction_is_one_inference(start_jvm, trace, folder, library):
    tracer, first, second = exercise(start_jvm(), trace, library, folder, "--java", "--events")
    summary = tracer.stop()
    row = summary.model("first")
    assert_counts_match(row, *first)
    assert_counts_match(summary.model("second"), *second)
    assert_loads(summary, "djl", "first", "second")
    split = row["split_ns"]
    assert (split["calls"], split["engine"] + split["java"]) == (60, row["latency_ns"]["sum"])
    assert split["engine"] > 0
    assert split["java"] >= row["items"] * 1e6  # the translator sleeps that long
    assert {call["outcome"] for call in tracer.calls if call["kind"] == "inference"} == {"ok", "exception"}


def test_a_djl_model_with_a_generic_name_gets_its_folders(start_jvm, trace, tmp_path):
    driver = start_jvm()
    driver.ask("load a djl-onnx", write_mlp(tmp_path / "resnet" / "model.onnx", width=16, layers=1))
    tracer = trace("-p", driver.pid, "--java")
    driver.ask("run a 3 1 16 1")
    assert tracer.stop().model("resnet/model")["inferences"] == 3


@pytest.mark.parametrize("jdk", [25], indirect=True)
def test_djl_on_virtual_threads_is_counted_exactly(start_jvm, trace, folder):
    driver = start_jvm()
    driver.ask("load a djl-onnx", folder / "first.onnx")
    driver.ask("load b djl-onnx", folder / "second.onnx")
    tracer = trace("-p", driver.pid, "--java")
    replies = [driver.ask(f"run {name} 20 3 16 v50") for name in "ab"]
    summary = tracer.stop()
    for name, reply in zip(("first", "second"), replies, strict=True):
        assert_counts_match(summary.model(name), reply)
    assert (len(summary["models"]), summary["lost"]["events"]) == (2, 0)


def test_an_old_session_is_named_and_a_failure_in_java_alone_is_seen(start_jvm, trace, folder):
    driver = start_jvm()
    driver.ask("load a onnxruntime", folder / "first.onnx")
    tracer = trace("-p", driver.pid, "--java")
    replies = [driver.ask("run a 4 2 1 1"), driver.ask("run a 6 2 16 1")]
    assert_counts_match(tracer.stop().model("first.onnx"), *replies)
    assert replies[0]["errors"] == 4


@pytest.mark.parametrize("jdk", [17], indirect=True)
def test_libraries_that_were_deleted_after_loading_are_traced(start_jvm, trace, folder, tmp_path):
    driver = start_jvm()
    driver.ask("load a onnxruntime", folder / "first.onnx")
    for library in tmp_path.glob("onnxruntime-java*/*.so"):
        os.unlink(library)
    assert "libonnxruntime.so (deleted)" in Path(f"/proc/{driver.pid}/maps").read_text()
    tracer = trace("-p", driver.pid)
    reply = driver.ask("run a 6 2 16 1")
    assert_counts_match(tracer.stop().model("first.onnx"), reply)


@pytest.mark.parametrize("jdk", [17], indirect=True)
@pytest.mark.parametrize("options", [[], ["--java"]], ids=["native", "agent"])
def test_tensorflows_initializer_and_saver_are_not_inferences(start_jvm, trace, folder, tmp_path, options):
    driver = start_jvm()
    driver.ask("load a tensorflow", folder / "first")
    tracer = trace("-p", driver.pid, *options)
    driver.ask("export", tmp_path / "saved")
    reply = driver.ask("run a 3 2 16 1")
    (row,) = tracer.stop()["models"]
    assert_counts_match(row, reply)


@pytest.mark.parametrize("options", [[], ["--java"]], ids=["native", "agent"])
def test_a_jvm_that_is_started_as_the_command_loses_no_call(jdk, java_classes, folder, tmp_path, options):
    script = [f"load a onnxruntime {folder}/first.onnx", "run a 2000 2 16 1"]
    summary, replies = trace_command(java_command(jdk, java_classes), script, *options, folder=tmp_path)
    assert_counts_match(summary.model("first.onnx"), replies[1])
    assert summary.model("first.onnx")["loads"] == 1
