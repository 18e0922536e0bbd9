"""CSV, Perfetto and HTML, read by a CSV parser, the real trace processor and Chromium."""

import csv
import io
import os
import shutil
from collections import Counter

import pytest

from frameworks import python_driver
from harness import json_lines, ort_command, run
from recordings import compress, make_frames, report, steady, write_recording
from viewers import Page, query_perfetto

HOSTILE = b'=cmd;+1,"q" <img src=x onerror=a()>&amp; \x1b[31m\xff.onnx'
SHOWN = '=cmd;+1,"q" <img src=x onerror=a()>&amp; \\x1b[31m\\xff.onnx'
SLICES = "from slice join thread_track on slice.track_id = thread_track.id join thread using (utid)"
ERRORS = ("name, value", "from stats where severity != 'info' and value > 0")


@pytest.fixture(scope="module")
def hostile(onnx_models, tmp_path_factory):
    """A real recording, with operators, of a model whose name is out to do harm."""
    folder = tmp_path_factory.mktemp("hostile")
    model = os.fsencode(folder) + b"/" + HOSTILE
    shutil.copy(os.fsencode(onnx_models / "small.onnx"), model)
    script = folder / "script"
    script.write_bytes(
        b"load a path %s\nrun a plain 200 1 16 2\nrun a plain 100 40 16 1\nrun a plain 3 1 5 1\n" % model
    )
    with script.open() as commands:
        run(
            "--lock-file",
            folder / "lock",
            "-w",
            folder / "run.itrace",
            "--ops",
            "--",
            "env",
            "ORT_DISABLE_TELEMETRY=1",
            *ort_command("c-1.31.1"),
            stdin=commands,
            errors="replace",
        )
    return folder / "run.itrace"


def export(recording, form, *options):
    path = recording.with_suffix(f".{form}")
    result = run("report", recording, "-f", form, "-o", path, *options)
    assert result.returncode == 0, result.stderr
    return path


def test_csv_has_the_figures_of_json_and_no_formula(hostile):
    (expected,) = report(hostile)["models"]
    model, *operators = csv.DictReader(io.StringIO(export(hostile, "csv").read_text()))
    assert model["model"] == "'" + SHOWN.replace(";+", ";'+")
    figures = [model[key] for key in ("calls", "errors", "items", "p99_ns", "warnings")]
    assert figures == ["503", "3", "4400", str(expected["latency_ns"]["p99"]), "operator_overhead"]
    assert [(row["name"], int(row["self_ns"])) for row in operators] == [
        (each["name"], each["self_ns"]) for each in expected["operators"]
    ]
    calls = list(csv.DictReader(io.StringIO(export(hostile, "csv", "--events").read_text())))
    assert Counter(row["kind"] for row in calls) == {
        "load": 1,
        "inference": 503,
        "operator": 2000,
        "warning": 1,
    }


def test_no_output_holds_an_escape_or_invalid_text(hostile):
    outputs = [run("report", hostile, "--events", "-f", form).stdout for form in ("table", "json", "csv")]
    outputs += [run("diff", hostile, hostile, "-f", form).stdout for form in ("table", "json")]
    assert all("onerror" in output and "\x1b" not in output for output in outputs)


def test_perfetto_has_each_calls_duration_nesting_and_arguments(hostile):
    calls = [
        line
        for line in json_lines(run("report", "-f", "json", "--events", hostile).stdout)
        if line["type"] == "call"
    ]
    slices, inference, counters, errors = query_perfetto(
        export(hostile, "perfetto"),
        ("tid, ts, dur, category, depth", SLICES),
        (
            "slice.name, extract_arg(slice.arg_set_id, 'debug.batch'), "
            "extract_arg(slice.arg_set_id, 'debug.outcome')",
            SLICES + " where category = 'inference' order by ts desc limit 4",
        ),
        ("name", "from process_counter_track"),
        ERRORS,
    )
    expected = [
        [call["tid"], call["start_ns"], call["duration_ns"], call["kind"], int(call["parent"] is not None)]
        for call in calls
    ]
    assert sorted(slices) == sorted(expected)
    assert inference[2:] == [[SHOWN, 1, "error"], [SHOWN, 40, "ok"]]
    assert (counters, errors) == ([[SHOWN + " inferences/s"]], [])


def test_perfetto_keeps_the_durations_of_requests_that_overlap_on_one_thread(
    onnx_models, start, trace, tmp_path
):
    driver = start(*python_driver("openvino"))
    driver.ask("load a path", onnx_models / "large.onnx")
    tracer = trace("-p", driver.pid, "--events", "-w", tmp_path / "run.itrace")
    driver.ask("run_queued a 60 200 256")
    tracer.stop()
    slices, errors = query_perfetto(
        export(tmp_path / "run.itrace", "perfetto"),
        ("ts, dur, track_id", "from slice where category = 'inference'"),
        ERRORS,
    )
    assert sorted(each[:2] for each in slices) == sorted(
        [call["start_ns"], call["duration_ns"]] for call in tracer.calls
    )
    assert (len({each[2] for each in slices}) > 1, errors) == (True, [])


def test_perfetto_shows_gaps_losses_and_two_hosts_with_one_pid(tmp_path):
    frames = list(make_frames(steady(10, 2)))
    frames[0].gaps.add(pid=42, start_ns=frames[0].stretch.from_ns, end_ns=frames[0].stretch.from_ns + 5000)
    frames[1].losses.add(count=7)
    (tmp_path / "a.itrace").write_bytes(b"".join(map(compress, frames)))
    other = write_recording(tmp_path / "b.itrace", steady(10, 2), run_id=2, host="beta")
    gaps, lost, processes, warnings = query_perfetto(
        export(tmp_path / "a.itrace", "perfetto", other),
        ("dur", "from slice where category = 'gap'"),
        (
            "value",
            "from counter join counter_track on track_id = counter_track.id where name = 'lost events'",
        ),
        ("name", "from process where pid > 0 order by pid"),
        ("name", "from slice where dur = 0 order by name"),
    )
    assert (gaps, lost, processes) == ([[5000]], [[7]], [["server on alpha"], ["server on beta"]])
    assert warnings == [["lost_events"], ["probe_gap"]]


def test_html_shows_the_figures_and_charts_and_stays_text(hostile):
    page = Page(export(hostile, "html"))
    assert page.texts("h2") == [SHOWN]
    assert page.texts("td", "summary")[:3] == [SHOWN, "503", "3"]
    assert not [
        each
        for each in page.elements
        if each["tag"] in ("img", "script", "link") or {"src", "href"} & set(each["attributes"])
    ]
    assert sum(int(tip.split()[-2]) for tip in page.texts("title", "histogram")) == 500
    assert {tip.split(",")[0] for tip in page.texts("title", "batch")} == {
        "batch 1: 400 calls",
        "batch 33\u201363: 100 calls",
    }
    assert sum(int(tip.split()[-2]) for tip in page.texts("title", "time") if "error" in tip) == 3
    assert {"MatMul", "Tanh"} <= {text.strip() for text in page.texts("td", "operators")}
    slowest = page.texts("td", "slowest")
    assert (len(slowest), slowest[0]) == (90, page.texts("td", "summary")[8])


def test_html_does_not_grow_with_the_calls(tmp_path):
    calls = [(100_000 + 37 * index, 1 + index % 8, False) for index in range(10_000)]
    path = export(write_recording(tmp_path / "a.itrace", [calls] * 100), "html")
    assert path.stat().st_size < 150_000
    assert Page(path).texts("td", "summary")[1] == "1000000"
