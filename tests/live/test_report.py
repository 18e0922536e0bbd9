"""`report` on recordings of known content: merging, filters, and files that are not what they should be."""

import json
import random

import pytest
import zstandard

from harness import ROOT, Summary, json_lines, run
from recordings import SECOND, compress, make_frames, report, steady, write_recording

KEPT = ROOT / "tests" / "recordings"


def is_part_of(old, new):
    """Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and is_part_of(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_part_of, old, new))
    return old == new


@pytest.mark.parametrize("version", [1])
def test_each_format_version_opens_for_good(version):
    expected = json.loads((KEPT / f"version-{version}.json").read_text())
    summary = report(KEPT / f"version-{version}.itrace")
    assert summary.warning_codes == {each["code"] for each in expected.pop("warnings")}
    assert is_part_of(expected, summary)


def test_hosts_that_ran_together_add_their_rates_and_runs_in_turn_their_times(tmp_path):
    alpha = write_recording(tmp_path / "a.itrace", steady(100, 4))
    beta = write_recording(tmp_path / "b.itrace", steady(50, 4), run_id=2, host="beta")
    later = write_recording(tmp_path / "c.itrace", steady(100, 4), run_id=3, starts_at_s=3600)
    row = report(alpha, beta, "--by", "model").model("net.onnx")
    assert (row["inferences"], row["items_per_second"], row["processes"]) == (600, 150, 2)
    assert [(row["labels"], row["inferences"]) for row in report(beta, alpha)["models"]] == [
        ({"host": "alpha"}, 400),
        ({"host": "beta"}, 200),
    ]
    summary = report(later, alpha, "--by", "host")
    assert (summary["observed_ns"], summary.model("net.onnx")["items_per_second"]) == (8 * SECOND, 100)


def test_placeholders_of_two_runs_stay_apart_and_a_file_named_twice_counts_once(tmp_path):
    files = [
        write_recording(
            tmp_path / f"{number}.itrace", steady(10), run_id=number, name="session-1", source="PLACEHOLDER"
        )
        for number in (1, 2)
    ]
    summary = report(*files, files[0], "--by", "model")
    assert [row["inferences"] for row in summary["models"]] == [10, 10]
    assert "recording_repeated" in summary.warning_codes


@pytest.mark.parametrize(
    ("options", "inferences", "seconds"),
    [
        (["--from", "1.5s", "--to", "3"], 150, 1.5),
        (["--from", "2026-03-01T14:05:03Z"], 100, 1),
        (["--to", "2026-03-01 14:05:01 UTC"], 100, 1),
        (["--model", "ne*", "--runtime", "onnxruntime"], 400, 4),
        (["--model", "/models/*", "--warmup", "30"], 370, 4),
    ],
)
def test_filters_choose_calls_and_the_time_that_rates_are_over(tmp_path, options, inferences, seconds):
    summary = report(write_recording(tmp_path / "a.itrace", steady(100, 4)), *options)
    assert (summary.model("net.onnx")["inferences"], summary["observed_ns"]) == (inferences, seconds * SECOND)


def test_a_filter_that_matches_nothing_says_so(tmp_path):
    recording = write_recording(tmp_path / "a.itrace", steady(5))
    assert "net.onnx (onnxruntime)" in report(recording, "--runtime", "pytorch").warning("filter_unmatched")
    result = run("report", recording, "--from", "1h")
    assert (result.returncode, result.stdout) == (1, "")
    assert "starts at 2026-03-01 14:05:00 UTC" in result.stderr


def test_damage_costs_only_the_frames_that_it_touches(tmp_path):
    frames = [compress(frame) for frame in make_frames(steady(100, 5))]
    frames[1] = frames[1][:30] + bytes(8) + frames[1][38:]
    frames[4] = frames[4][:-1]
    (tmp_path / "a.itrace").write_bytes(b"".join(frames))
    summary = report(tmp_path / "a.itrace")
    assert (summary.model("net.onnx")["inferences"], summary["observed_ns"]) == (300, 3 * SECOND)
    assert summary.warning_codes == {"recording_damaged", "recording_cut"}
    assert "from 1.00s to 2.00s" in summary["warnings"][0]["message"]
    assert run("report", tmp_path / "a.itrace", "--fail-if", "errors>0").returncode == 3


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: frame.calls.type.__setitem__(0, 7),
        lambda frame: frame.calls.duration_ns.pop(),
        lambda frame: frame.calls.duration_ns.__setitem__(0, 2**62),
        lambda frame: frame.ClearField("models"),
        lambda frame: setattr(frame.types[0], "kind", 99),
        lambda frame: setattr(frame.types[0], "model", 0),
        lambda frame: setattr(frame.stretch, "to_ns", 0),
    ],
)
def test_a_frame_with_impossible_values_is_left_out_whole(tmp_path, spoil):
    frames = list(make_frames(steady(10, 3)))
    spoil(frames[1])
    (tmp_path / "a.itrace").write_bytes(b"".join(map(compress, frames)))
    summary = report(tmp_path / "a.itrace")
    assert (summary.model("net.onnx")["inferences"], summary.warning_codes) == (20, {"recording_damaged"})


def newer_format():
    (frame,) = make_frames(steady(1))
    frame.format_version = 2
    return compress(frame)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (lambda: b"", "is empty"),
        (lambda: random.Random(1).randbytes(100_000), "is not a recording"),
        (lambda: zstandard.ZstdCompressor(write_checksum=True).compress(b"hello"), "is not a recording"),
        (lambda: b"\x28\xb5\x2f\xfd\xe4" + (2**40).to_bytes(8, "little") + bytes(100), "no intact frame"),
        (lambda: b"\x28\xb5\x2f\xfd" * 1_000_000, "no intact frame"),
        (newer_format, "format version 2"),
    ],
    ids=["empty", "noise", "other-zstd", "huge-size", "false-starts", "newer"],
)
def test_other_files_are_refused_and_an_old_output_is_kept(tmp_path, content, problem):
    (tmp_path / "a.itrace").write_bytes(content())
    (tmp_path / "out").write_text("old")
    result = run("report", tmp_path / "a.itrace", "-o", tmp_path / "out")
    assert (result.returncode, (tmp_path / "out").read_text()) == (1, "old")
    assert problem in result.stderr
    assert "fix:" in result.stderr


def test_the_output_never_overwrites_a_recording(tmp_path):
    recording = write_recording(tmp_path / "a.itrace", steady(5))
    assert run("report", recording, "-o", recording).returncode == 2
    assert report(recording).model("net.onnx")["inferences"] == 5


def test_a_sample_is_unbiased_where_every_nth_call_would_not_be(tmp_path):
    calls = [(1000 if index % 10 else 9000, 1, False) for index in range(50_000)]
    recording = write_recording(tmp_path / "a.itrace", [calls])
    _, *listed, summary = json_lines(run("report", "-f", "json", recording, "--sample", "10").stdout)
    assert len(listed) == pytest.approx(5000, rel=0.06)
    assert sum(call["duration_ns"] == 9000 for call in listed) == pytest.approx(500, rel=0.2)
    assert (Summary(summary).model("net.onnx")["inferences"], Summary(summary).warning_codes) == (
        50_000,
        {"calls_sampled"},
    )
    _, *slow, _ = json_lines(run("report", "-f", "json", recording, "--min-latency", "9us").stdout)
    assert len(slow) == 5000


def test_each_run_keeps_its_own_warmup_also_in_a_range(tmp_path):
    plain = write_recording(tmp_path / "a.itrace", steady(100, 2))
    frames = list(make_frames(steady(100, 2), run_id=2))
    for frame in frames:
        frame.run.warmup = 120
    (tmp_path / "b.itrace").write_bytes(b"".join(map(compress, frames)))
    assert report(plain, tmp_path / "b.itrace", "--by", "model").model("net.onnx")["inferences"] == 280
    row = report(tmp_path / "b.itrace", "--from", "1s").model("net.onnx")
    assert (row["inferences"], row["warmup"]) == (80, 20)
