"""`diff`, on recordings with seeded noise within and between runs."""

import itertools
import json

import numpy as np
import pytest

from harness import ort_command, run
from recordings import compress, make_frames, steady, write_recording

RUN_IDS = itertools.count(1)


def noisy_side(folder, random, runs=5, slowdown=1.0, error_rate=0.0, **options):
    """Runs vary by 2%, and their calls by 20%. One caller works without a pause."""
    for _ in range(runs):
        median_ns = 2e6 * slowdown * random.lognormal(0, 0.02)
        count = int(1e9 / median_ns)
        seconds = [
            list(
                zip(
                    random.lognormal(np.log(median_ns), 0.2, count),
                    [1] * count,
                    (random.random(count) < error_rate).tolist(),
                    strict=True,
                )
            )
            for _ in range(4)
        ]
        run_id = next(RUN_IDS)
        write_recording(folder / f"{run_id}.itrace", seconds, run_id=run_id, **options)
    return folder


def diff(*arguments):
    result = run("diff", "-f", "json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def verdicts(model):
    return {key: model[key]["verdict"] for key in ("p50", "p99", "throughput", "errors")}


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_slowdown_of_a_tenth_is_flagged(tmp_path, seed):
    random = np.random.default_rng(seed)
    before, after = noisy_side(tmp_path / "a", random), noisy_side(tmp_path / "b", random, slowdown=1.1)
    (model,) = diff(before, after)["models"]
    assert (model["p50"]["verdict"], model["throughput"]["verdict"]) == ("worse", "worse")
    low, high = model["p50"]["interval"]
    assert 0 < low < 10 < high
    assert verdicts(diff(after, before)["models"][0])["p50"] == "better"
    failed = run("diff", before, after, "--fail-if", "p50>+5%")
    assert (failed.returncode, "holds for net.onnx" in failed.stderr, "worse" in failed.stdout) == (
        3,
        True,
        True,
    )
    assert run("diff", before, after, "--fail-if", "p50>+20%", "--fail-if", "errors>0").returncode == 0


def test_at_least_19_of_20_identical_pairs_pass(tmp_path):
    random = np.random.default_rng(0)
    alarms = 0
    for pair in range(20):
        sides = [noisy_side(tmp_path / f"{pair}{side}", random, error_rate=0.01) for side in "ab"]
        (model,) = diff(*sides)["models"]
        alarms += set(verdicts(model).values()) != {"no_clear_change"}
    assert alarms <= 1


def test_one_run_a_side_says_what_its_interval_leaves_out(tmp_path):
    random = np.random.default_rng(0)
    before = noisy_side(tmp_path / "a", random, runs=1)
    result = diff(
        *before.iterdir(), *noisy_side(tmp_path / "b", random, runs=1, slowdown=1.3, error_rate=0.1).iterdir()
    )
    assert set(verdicts(result["models"][0]).values()) == {"worse"}
    assert [each["code"] for each in result["warnings"]] == ["single_runs"]
    against_several = diff(noisy_side(tmp_path / "c", random), before)
    assert (set(verdicts(against_several["models"][0]).values()), against_several["warnings"]) == (
        {"no_clear_change"},
        [],
    )


@pytest.mark.parametrize(
    ("old", "new", "source"), [("v1.onnx", "v2.onnx", "LOAD"), ("session-1", "session-1", "PLACEHOLDER")]
)
def test_other_names_and_placeholders_match_only_by_an_alias(tmp_path, old, new, source):
    before = write_recording(tmp_path / "a.itrace", steady(200), name=old, source=source)
    after = write_recording(tmp_path / "b.itrace", steady(200), name=new, source=source, run_id=2)
    result = diff(before, after)
    assert (result["models"], {each["model"] for each in result["unmatched"]}) == ([], {old, new})
    assert run("diff", before, after, "--fail-if", "p50>+10%").returncode == 3
    assert [
        each["model"] for each in diff(before, after, "--alias", f"{old}={new}", "--model", new)["models"]
    ] == [new]


def test_too_few_calls_fail_a_rule(tmp_path):
    recording = write_recording(tmp_path / "a.itrace", steady(50))
    assert verdicts(diff(recording, recording)["models"][0])["p99"] == "too_few_calls"
    assert [
        run("diff", recording, recording, "--fail-if", rule).returncode for rule in ("p99>+10%", "p50>+10%")
    ] == [3, 0]


def test_real_runs_show_which_operator_got_slower(onnx_models, start, trace, tmp_path):
    driver = start(*ort_command("c-1.31.1"))
    driver.ask("load a path", onnx_models / "large.onnx")
    for side, batch in (("a", 1), ("b", 256)):
        tracer = trace("-p", driver.pid, "--ops", "-w", tmp_path / f"{side}.itrace")
        driver.ask(f"run a plain 200 {batch} 256 1")
        tracer.stop()
    (model,) = diff(tmp_path / "a.itrace", tmp_path / "b.itrace")["models"]
    assert {each["name"]: each["p50"]["verdict"] for each in model["operators"]} == {
        "MatMul": "worse",
        "Tanh": "worse",
    }


def two_files_of_one_name(path, second_ns):
    frames = list(make_frames([[(10**6, 1, False), (second_ns, 2, False)] * 200]))
    frames[0].models.add(id=2, runtime=b"onnxruntime", name=b"net.onnx", path=b"/other/net.onnx")
    frames[0].types[1].model = 2
    path.write_bytes(compress(frames[0]))
    return path


def test_two_files_of_one_name_are_compared_by_their_paths(tmp_path):
    sides = [two_files_of_one_name(tmp_path / f"{slow}.itrace", slow) for slow in (1000, 5000)]
    found = {each["model"]: each["p50"]["verdict"] for each in diff(*sides)["models"]}
    assert found == {"/models/net.onnx": "no_clear_change", "/other/net.onnx": "worse"}


def test_lower_bounds_are_not_compared_and_fail_a_rule(tmp_path):
    (frame,) = make_frames([[(10**6, 1, False), (1000, 2, False)] * 200])
    frame.types[1].timing = 1
    recording = tmp_path / "a.itrace"
    recording.write_bytes(compress(frame))
    assert [each["model"] for each in diff(recording, recording)["unmatched"]] == ["net.onnx (lower_bound)"]
    assert run("diff", recording, recording, "--fail-if", "p50>+10%").returncode == 3
    assert run("diff", recording, recording, "--fail-if", "throughput<5%").returncode == 2
