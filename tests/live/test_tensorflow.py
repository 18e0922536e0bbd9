"""TensorFlow from PyPI: functions, Keras, SavedModels and sessions, and the C API that the wheel holds."""

import pytest

from frameworks import ENVIRONMENT, calls_by_name
from harness import TARGETS, assert_counts_match


@pytest.fixture(scope="module")
def saved_model(tensorflow, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "scorer"
    tensorflow.ask("save", path)
    return path


@pytest.mark.parametrize("options", [[], ["--ops"]])
def test_functions_and_keras_are_counted_and_survive_a_wrong_shape(tensorflow, trace, options):
    tracer = trace("-p", tensorflow.pid, *options)
    replies = {
        name: [
            tensorflow.ask(line.format(model))
            for line in ("run {} 20 8 16", "run {} 3 8 5", "run_array {} 2 3 16")
        ]
        for name, model in {"rank": "rank", "score": "score", "Classifier": "keras"}.items()
    }
    summary = tracer.stop()
    for name, own in replies.items():
        assert_counts_match(summary.model(name), *own)
        assert (summary.model(name)["runtime"], summary.model(name)["errors"]) == ("tensorflow", 3)
    assert len(summary["models"]) == 3
    assert summary.warning_codes <= {"operator_overhead"}


def test_predict_counts_its_batches_and_building_a_model_counts_nothing(tensorflow, trace):
    tracer = trace("-p", tensorflow.pid)
    tensorflow.ask("build_functional")
    tensorflow.ask("predict 100 32")
    (row,) = tracer.stop()["models"]
    assert (row["model"], row["inferences"], row["items"]) == ("Classifier", 4, 100)


def test_a_saved_models_signature_and_functions_are_named(tensorflow, saved_model, trace):
    tracer = trace("-p", tensorflow.pid)
    tensorflow.ask("load", saved_model)
    signature = [tensorflow.ask("run signature 12 4 16"), tensorflow.ask("run signature 2 4 5")]
    restored = tensorflow.ask("run restored 5 2 16")
    summary = tracer.stop()
    assert_counts_match(summary.model("signature_wrapper_score"), *signature)
    assert_counts_match(summary.model("rank"), restored)
    assert len(summary["models"]) == 2


def test_sessions_from_python_are_counted(tensorflow, trace):
    tracer = trace("-p", tensorflow.pid)
    replies = [tensorflow.ask("run_session 30 4 16"), tensorflow.ask("run_session 3 4 5")]
    summary = tracer.stop()
    assert_counts_match(summary.model("session-1"), replies[0])
    assert_counts_match(summary.model("session-2"), replies[1])


def test_the_c_api_gives_loads_runs_and_kernels(saved_model, start, trace):
    driver = start(*ENVIRONMENT, TARGETS / "tensorflow_c_driver")
    tracer = trace("-p", driver.pid, "--ops")
    driver.ask("load", saved_model)
    replies = [driver.ask("run 25 4 16"), driver.ask("run 3 4 5")]
    row = tracer.stop().model("scorer")
    assert_counts_match(row, *replies)
    assert (row["loads"], row["errors"], calls_by_name(row["operators"])["Softmax"]) == (1, 3, 25)


@pytest.mark.parametrize("model", ["eager", "keras"])
def test_eager_operator_counts_equal_the_profilers(tensorflow, trace, tmp_path, model):
    own = tensorflow.ask("profile", model, "15 4 16", tmp_path)["operators"]
    tracer = trace("-p", tensorflow.pid, "--ops")
    tensorflow.ask("run", model, "15 4 16")
    summary = tracer.stop()
    (row,) = summary["models"] if model == "keras" else summary["other_operators"]
    seen = calls_by_name(row["operators"])
    # The input is made before the profiler starts.
    assert seen.pop("_EagerConst", 1) == own.pop("_EagerConst", 0) + 1
    assert seen == own
    assert own["MatMul"] >= 15


def test_a_graphs_kernels_go_to_their_function_with_their_nodes(tensorflow, trace):
    tensorflow.ask("run score 1 4 16")
    tracer = trace("-p", tensorflow.pid, "--ops")
    tensorflow.ask("together run score 40 4 16 + run score 40 4 16")
    summary = tracer.stop()
    (softmax,) = (each for each in summary.model("score")["operators"] if each["name"] == "Softmax")
    assert (softmax["calls"], softmax["worker_calls"], calls_by_name(softmax["nodes"])) == (
        80,
        80,
        {"scores": 80},
    )
    assert "operators_unassigned" not in summary.warning_codes


def test_kernels_of_overlapping_models_are_unassigned_and_none_is_lost(tensorflow, trace):
    tensorflow.ask("together run score 1 4 16 + run rank 1 4 16")
    tracer = trace("-p", tensorflow.pid, "--ops")
    tensorflow.ask("together run score 300 2000 16 + run rank 300 2000 16")
    summary = tracer.stop()
    (unassigned,) = (row for row in summary["other_operators"] if row["placement"] == "unassigned")
    rows = [*summary["models"], unassigned]
    assert sum(calls_by_name(row["operators"]).get("Softmax", 0) for row in rows) == 600
    assert "TopKV2" not in calls_by_name(summary.model("score")["operators"])
    assert "operators_unassigned" in summary.warning_codes
