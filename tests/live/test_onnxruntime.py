"""ONNX Runtime as users get it: PyPI's wheels, and Microsoft's stripped library through the C API."""

import itertools
import os
import shutil

import pytest

from harness import (
    assert_counts_match,
    assert_latency_matches,
    ort_command,
    size_for_a_millisecond,
    trace_command,
)
from models import write_identities
from tiny_models import write_mlp

WHEELS = ["wheel-1.16.3", "wheel-1.20.1", "wheel-1.24.4", "wheel-1.32.0"]
LIBRARIES = ["c-1.14.0", "c-1.20.1", "c-1.31.1"]


@pytest.fixture(params=WHEELS + LIBRARIES)
def runtime(request):
    return request.param


@pytest.fixture
def server(start, runtime):
    return start(*ort_command(runtime))


def test_sessions_made_before_the_attach_get_names_shapes_and_exact_counts(server, trace, onnx_models):
    server.ask("load a path", onnx_models / "small.onnx")
    server.ask("load b path", onnx_models / "other.onnx")
    tracer = trace("-p", server.pid, "--events")
    small = [
        server.ask(f"run a {how}") for how in ("plain 40 32 16 1", "binding 10 7 16 1", "plain 3 2 99 1")
    ]
    other = server.ask("run b plain 25 1 8 1")
    summary = tracer.stop()

    row = summary.model("small.onnx")
    assert_counts_match(row, *small)
    assert (row["errors"], row["batch"]["max"], row["input_shape"]) == (3, 32, [7, 16])
    assert (row["runtime"], row["model_path"]) == ("onnxruntime", str(onnx_models / "small.onnx"))
    assert (row["pid"], row["model_source"], row["loads"], row["load_ns"]) == (server.pid, "memory", 0, None)
    assert_counts_match(summary.model("other.onnx"), other)
    assert (summary["warnings"], summary["lost"]["events"]) == ([], 0)
    seen = [(call["input_shape"], call["batch"], call["outcome"]) for call in tracer.calls]
    assert seen == (
        [([32, 16], 32, "ok")] * 40
        + [([7, 16], 7, "ok")] * 10
        + [([2, 99], 2, "error")] * 3
        + [([1, 8], 1, "ok")] * 25
    )


def test_eight_threads_are_counted_exactly(server, trace, onnx_models):
    server.ask("load a path", onnx_models / "small.onnx")
    tracer = trace("-p", server.pid)
    replies = [server.ask(f"run a {how} 8") for how in ("plain 500 3 16", "plain 20 3 5", "binding 50 9 16")]
    row = tracer.stop().model("small.onnx")
    assert_counts_match(row, *replies)
    assert (row["inferences"], row["errors"], row["in_flight"]) == (4560, 160, 0)


def test_mean_latency_agrees_with_the_programs_clock(server, trace, onnx_models):
    server.ask("load a path", onnx_models / "deep.onnx")
    batch = size_for_a_millisecond(lambda size: server.ask(f"run a plain 10 {size} 256 1"))
    # The program's clock also covers Python's wrapper, which can take 60 us with cold caches.
    batch *= 3 if any("ort_driver.py" in each for each in server.process.args) else 1
    tracer = trace("-p", server.pid)
    assert_latency_matches(tracer, "deep.onnx", lambda: server.ask(f"run a plain 100 {batch} 256 1"))


@pytest.mark.parametrize("runtime", WHEELS + LIBRARIES[1:])  # RunAsync came with 1.16
def test_an_asynchronous_run_is_timed_on_its_pool_thread(server, trace, onnx_models):
    server.ask("load a pooled", onnx_models / "large.onnx")
    tracer = trace("-p", server.pid)
    good = server.ask("run a async 10 2048 256 1")
    bad = server.ask("run a async 2 4 5 1")
    row = tracer.stop().model("large.onnx")
    assert_counts_match(row, good, bad)
    assert good["sum_ns"] / 2 < row["latency_ns"]["sum"] <= good["sum_ns"]


def test_loads_are_counted_timed_and_named(server, trace, onnx_models, tmp_path):
    shutil.copy(onnx_models / "other.onnx", tmp_path / "bytes.onnx")
    (tmp_path / "corrupt.onnx").write_text("not a model")
    server.ask("load warm path", onnx_models / "other.onnx")
    tracer = trace("-p", server.pid)
    load = server.ask("load a path", onnx_models / "large.onnx")
    server.ask("load b bytes", tmp_path / "bytes.onnx")
    assert server.ask("load c path", tmp_path / "missing.onnx")["errors"] == 1
    assert server.ask("load d path", tmp_path / "corrupt.onnx")["errors"] == 1
    runs = server.ask("run b plain 5 2 8 1")
    summary = tracer.stop()

    row = summary.model("large.onnx")
    assert (row["loads"], row["load_errors"], row["inferences"], row["model_source"]) == (1, 0, 0, "load")
    assert 0 < row["load_ns"] <= load["sum_ns"]
    row = summary.model("session-1")
    assert (row["loads"], row["model_path"], row["model_source"]) == (1, None, "placeholder")
    assert_counts_match(row, runs)
    for name in ("missing.onnx", "corrupt.onnx"):
        row = summary.model(name)
        assert (row["loads"], row["load_errors"], row["load_ns"]) == (1, 1, None)
    assert (len(summary["models"]), summary["lost"]["events"]) == (4, 0)


def test_a_session_made_from_bytes_before_the_attach_gets_a_placeholder(server, trace, onnx_models, tmp_path):
    server.ask("load a bytes", shutil.copy(onnx_models / "small.onnx", tmp_path))
    tracer = trace("-p", server.pid)
    runs = server.ask("run a plain 4 2 16 1")
    summary = tracer.stop()
    assert_counts_match(summary.model("session-1"), runs)
    assert summary.warning_codes == {"model_unnamed"}


def test_a_released_sessions_address_is_not_mistaken_for_it(runtime, onnx_models, tmp_path):
    script = []
    for _ in range(10):
        script += [f"load a path {onnx_models}/small.onnx", "run a plain 2 1 16 1", "release a"]
        script += [f"load a path {onnx_models}/other.onnx", "run a plain 3 1 8 1", "release a"]
    summary, _ = trace_command(ort_command(runtime), script, folder=tmp_path)
    figures = {row["model"]: (row["loads"], row["inferences"], row["errors"]) for row in summary["models"]}
    assert figures == {"small.onnx": (10, 20, 0), "other.onnx": (10, 30, 0)}
    assert (summary["warnings"], summary["gaps"]["count"]) == ([], 0)


@pytest.mark.parametrize("runtime", LIBRARIES)
def test_the_c_apis_other_ways_to_load_and_fail(server, trace, onnx_models):
    tracer = trace("-p", server.pid)
    server.ask("load a prepacked", onnx_models / "small.onnx")
    server.ask("load b prepacked_bytes", onnx_models / "other.onnx")
    small = [server.ask("run a plain 5 2 16 1"), server.ask("run a unnamed 3 2 16 1")]
    other = server.ask("run b plain 4 2 8 1")
    summary = tracer.stop()
    assert_counts_match(summary.model("small.onnx"), *small)
    assert_counts_match(summary.model("session-1"), other)
    assert [(row["loads"], row["load_errors"]) for row in summary["models"]] == [(1, 0), (1, 0)]
    assert summary.model("small.onnx")["errors"] == 3


@pytest.mark.parametrize("runtime", WHEELS)
def test_a_model_in_ort_format_is_named_and_its_load_timed(server, trace, onnx_models, tmp_path):
    server.ask("load a convert", shutil.copy(onnx_models / "small.onnx", tmp_path))
    tracer = trace("-p", server.pid)
    server.ask("load b path", tmp_path / "small.ort")
    runs = server.ask("run b plain 4 2 16 1")
    row = tracer.stop().model("small.ort")
    assert_counts_match(row, runs)
    assert (row["loads"], row["load_ns"] > 0) == (1, True)


def test_generic_and_equal_file_names_stay_apart(start, trace, tmp_path):
    paths = ["resnet/1/model.onnx", "a/net.onnx", "b c/net.onnx"]
    server = start(*ort_command("c-1.20.1"), cwd=tmp_path)
    tracer = trace("-p", server.pid)
    for path in paths:
        write_mlp(tmp_path / path, width=4, layers=1)
        server.ask("load a path", path)
    rows = {(row["model"], row["model_path"]) for row in tracer.stop()["models"]}
    assert rows == set(
        zip([paths[0], "net.onnx", "net.onnx"], [str(tmp_path / path) for path in paths], strict=True)
    )


def test_one_relative_path_in_two_directories_is_two_models(start, trace, tmp_path):
    server = start(*ort_command("wheel-1.20.1"))
    server.ask("load warm path", write_mlp(tmp_path / "warm.onnx", width=4, layers=1))
    tracer = trace("-p", server.pid)
    with tracer.paused():
        for count, folder in enumerate("ab", 1):
            server.ask("cd", write_mlp(tmp_path / folder / "net.onnx", width=4, layers=1).parent)
            server.ask("load a path net.onnx")
            server.ask(f"run a plain {count} 1 4 1")
    rows = {row["model_path"]: row["inferences"] for row in tracer.stop()["models"]}
    assert rows == {"net.onnx": 1, str(tmp_path / "b" / "net.onnx"): 2}


def test_old_sessions_with_one_relative_path_are_neither_merged_nor_misplaced(start, trace, tmp_path):
    server = start(*ort_command("wheel-1.20.1"), env=os.environ | {"PWD": str(tmp_path)})
    for folder in "ab":
        server.ask("cd", write_mlp(tmp_path / folder / "net.onnx", width=4, layers=1).parent)
        server.ask("load", folder, "path net.onnx")
    tracer = trace("-p", server.pid)
    for count, session in enumerate("ab", 1):
        server.ask(f"run {session} plain {count} 1 4 1")
    rows = {(row["model_path"], row["inferences"]) for row in tracer.stop()["models"]}
    assert rows == {("net.onnx", 1), ("net.onnx", 2)}


@pytest.mark.parametrize("runtime", WHEELS)
def test_the_batch_is_what_the_inputs_share_in_any_order(server, trace, tmp_path):
    names = ["image", "scale", "state"]
    batches = {
        ("3,16", "16", ""): 3,
        ("3,16", "3,2,2", "1"): 3,
        ("3,16", "2,3,8", "1"): None,
        ("5", "5", ""): 5,
    }
    server.ask("load a path", write_identities(tmp_path / "net.onnx", names))
    tracer = trace("-p", server.pid, "--events")
    expected = []
    for shapes, batch in batches.items():
        for order in itertools.permutations(shapes):
            assert server.ask("feed a", *map("{}={}".format, names, order))["errors"] == 0
            expected.append(batch)
    summary = tracer.stop()
    assert [call["batch"] for call in tracer.calls] == expected
    assert (summary.model("net.onnx")["items"], summary.warning_codes) == (None, {"batch_unknown"})
