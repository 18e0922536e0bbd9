"""What --gpu makes of a device's records."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import PATIENCE_S, ROOT, Summary, json_lines, run, trace_command, wait_until
from recordings import read_frames, report
from scripts import (
    AGENT,
    COPY_KINDS,
    FREE,
    GRAPH_LAUNCH,
    LAUNCH,
    MALLOC,
    MEMCPY_ASYNC,
    MEMSET_ASYNC,
    MS,
    NO_TIME,
    PLAYER,
    STREAM_SYNC,
    WAIT_KINDS,
    Script,
    gpu_command,
)
from viewers import Page, query_perfetto

pytestmark = pytest.mark.usefixtures("libcuda")
TRACES = ROOT.parent / "shared" / "data" / "gpu-traces"


def play(script, folder, *options, **driver):
    return trace_command(
        gpu_command(**driver), ["init", script.save(folder)], "--gpu", *PLAYER, *options, folder=folder
    )[0]


def pick(row, keys):
    return [row[key] for key in keys.split()]


def test_an_asynchronous_copy_into_pageable_memory_is_a_wait(tmp_path):
    script = Script()
    for at, (model, memory) in enumerate([("pageable", "Pageable"), ("pinned", "Pinned")]):
        script.add(at * 100 * MS, "begin", name=model)
        copy = script.call((at * 100 + 1) * MS, MEMCPY_ASYNC, duration=20 * MS)
        script.add(
            (at * 100 + 1) * MS,
            "copy",
            correlation=copy,
            start=(at * 100 + 19) * MS,
            duration=MS,
            detail=COPY_KINDS["DtoH"],
            name=f"Memcpy DtoH (Device -> {memory})",
        )
        script.add((at * 100 + 50) * MS, "end")
    summary = play(script, tmp_path)
    assert [pick(summary.model(name)["gpu"], "waits wait_ns") for name in ("pageable", "pinned")] == [
        [1, 20 * MS],
        [0, 0],
    ]


def test_inferences_whose_records_stop_coming_are_reported(tmp_path):
    script = Script()
    for at in range(0, 40 * MS, 10 * MS):
        script.add(at, "begin", name="net")
        if at == 0:
            script.kernel(at, at + MS, MS)
        script.add(at + 5 * MS, "end")
    assert play(script, tmp_path).warning_codes == {"gpu_silent"}


def test_a_runtime_call_and_the_driver_call_inside_it_are_one_launch(tmp_path):
    driver_launch = 307
    script = Script()
    script.add(0, "begin", name="net")
    launch = script.call(0, LAUNCH, duration=50 * MS)
    script.add(0, "driver", correlation=launch, detail=driver_launch, duration=500)
    script.add(0, "kernel", correlation=launch, start=MS, duration=MS, name="gemm")
    script.add(60 * MS, "end")
    gpu = play(script, tmp_path).model("net")["gpu"]
    assert (gpu["launches"], len(gpu["calls"])) == (1, 2)


def test_a_wait_for_the_gpu_explains_the_tail(tmp_path):
    script = Script()
    at = 0
    for wait in [2 * MS] * 10 + [200 * MS]:
        script.add(at, "begin", name="net")
        script.kernel(at, at + MS, wait - MS)
        script.call(at, STREAM_SYNC, duration=wait)
        script.add(at + wait + MS, "end")
        at += wait + 2 * MS
    assert play(script, tmp_path).model("net")["tail"]["cause"] == "gpu"


def mixed_script():
    """`early` returns before its work is done, which then runs during `waits`."""
    script = Script()
    script.add(0, "allocate", correlation=script.call(0, MALLOC), detail=0x1000, size=4096)
    script.add(1 * MS, "begin", name="early")
    copy = script.call(1 * MS, MEMCPY_ASYNC)
    script.add(
        1 * MS, "copy", correlation=copy, start=2 * MS, duration=MS, detail=COPY_KINDS["HtoD"], size=1000
    )
    script.kernel(2 * MS, 100 * MS, 40 * MS, "_Z4gemmPfi")
    script.kernel(2 * MS, 120 * MS, 40 * MS, "_Z4gemmPfi", stream=8)
    script.add(3 * MS, "end")
    script.add(90 * MS, "begin", name="waits")
    graph = script.call(91 * MS, GRAPH_LAUNCH)
    for node in range(3):
        script.add(
            91 * MS, "kernel", correlation=graph, start=(170 + node) * MS, duration=MS, name="<b>node</b>"
        )
    script.add(
        91 * MS, "copy", correlation=graph, start=173 * MS, duration=MS, detail=COPY_KINDS["PtoP"], size=64
    )
    script.add(92 * MS, "allocate", correlation=script.call(92 * MS, MALLOC), detail=0x2000, size=100)
    script.kernel(93 * MS, 95 * MS, MS, "helper", thread=2)
    sync = script.call(94 * MS, STREAM_SYNC, duration=90 * MS)
    script.add(94 * MS, "wait", correlation=sync, duration=MS, detail=WAIT_KINDS["Stream Sync"])
    script.add(300 * MS, "end")
    script.add(301 * MS, "free", correlation=script.call(301 * MS, FREE), detail=0x1000, size=4096)
    script.add(
        301 * MS, "memset", correlation=script.call(301 * MS, MEMSET_ASYNC), start=302 * MS, duration=MS
    )
    script.add(301 * MS, "kernel", correlation=9999, start=302 * MS, duration=5 * MS, device=1, name="orphan")
    return script


@pytest.mark.parametrize(("cupti", "fault"), [(12, ""), (13, "reorder")])
def test_work_belongs_to_the_inference_that_launched_it(tmp_path, cupti, fault):
    summary = play(mixed_script(), tmp_path, cupti=cupti, fault=fault)
    early, waits = (summary.model(name)["gpu"] for name in ("early", "waits"))
    assert pick(early, "kernels copies copy_bytes busy_ns total_ns wait_ns") == [
        2,
        1,
        1000,
        61 * MS,
        81 * MS,
        0,
    ]
    assert early["top_kernels"] == [
        {"name": "gemm(float*, int)", "calls": 2, "total_ns": 80 * MS, "mean_ns": 40 * MS}
    ]
    assert early["copies_by_direction"] == {"host_to_device": {"copies": 1, "bytes": 1000, "total_ns": MS}}
    assert early["early_returns"] == 1
    assert early["end_to_end_ns"]["max"] > 138 * MS
    assert pick(waits, "kernels graph_launches busy_ns wait_ns early_returns allocated_bytes") == [
        3,
        1,
        4 * MS,
        90 * MS,
        0,
        100,
    ]
    assert waits["end_to_end_ns"] == summary.model("waits")["latency_ns"]
    assert (list(waits["copies_by_direction"]), waits["inferred"]["kernels"]) == (["peer_to_peer"], 1)

    first, second = summary["devices"]
    assert pick(first, "id kernels copies memsets busy_ns") == [0, 6, 2, 1, 67 * MS]
    assert pick(first, "memory_bytes peak_memory_bytes allocations frees") == [100, 4196, 2, 1]
    assert first["idle_gaps"] == {"count": 4, "total_ns": 234 * MS, "max_ns": 128 * MS}
    assert first["utilization"] == pytest.approx(67 * MS / first["watched_ns"])
    assert 300 * MS < first["watched_ns"] <= summary["elapsed_ns"]
    assert pick(first["unattributed"], "kernels memsets busy_ns without_launch") == [1, 1, 2 * MS, 0]
    assert pick(second["unattributed"], "kernels busy_ns without_launch") == [1, 5 * MS, 1]
    calls = {each["name"]: (each["calls"], each["mean_ns"]) for each in summary["cuda"][0]["calls"]}
    assert (calls["cudaLaunchKernel"], calls["cudaStreamSynchronize"]) == ((3, 1000), (1, 90 * MS))
    assert summary.warning_codes == set()


def test_overlapping_and_nested_inferences_keep_their_own_work(tmp_path):
    script = Script()
    script.add(0, "begin", name="left")
    script.add(0, "begin", name="right", thread=2)
    for index, thread in enumerate([1, 2, 2, 3]):
        script.kernel(MS, (10 + index) * MS, MS, thread=thread)
    script.add(MS, "begin", name="inner")
    script.kernel(MS, 20 * MS, MS)
    script.add(MS, "end")
    script.kernel(MS, 21 * MS, MS)
    script.add(MS, "end")
    script.add(MS, "end", thread=2)
    summary = play(script, tmp_path)
    kernels = {
        row["model"]: (row["gpu"]["kernels"], row["gpu"]["inferred"]["kernels"]) for row in summary["models"]
    }
    assert kernels == {"left": (2, 0), "right": (2, 0), "inner": (1, 0)}
    assert summary["devices"][0]["unattributed"]["kernels"] == 1


def test_records_that_cupti_withholds_for_seconds_are_not_late(tmp_path):
    script = Script()
    script.add(0, "begin", name="net")
    script.kernel(0, MS, 2 * MS)
    script.add(5 * MS, "end")
    script.kernel(2500 * MS, 2501 * MS, MS)
    summary = play(script, tmp_path)
    assert pick(summary.model("net")["gpu"], "inferences kernels busy_ns") == [1, 1, 2 * MS]
    assert summary.warning_codes == set()


def test_a_record_that_comes_after_its_time_keeps_its_owner_and_is_reported(start, trace, tmp_path):
    driver = start(*gpu_command(agent=AGENT))
    driver.ask("init")
    tracer = trace("--gpu", *PLAYER, "-p", driver.pid)
    script = Script()
    script.add(0, "hold", detail=0)
    script.add(0, "begin", name="net")
    script.kernel(0, 50 * MS, MS)
    script.add(0, "end")
    script.add(0, "send")
    driver.ask(script.save(tmp_path))
    wait_until(lambda: (tracer.summary().model("net")["gpu"] or {}).get("inferences") == 1)
    assert "gpu_pending" in tracer.summary().warning_codes
    straggler = Script()
    straggler.add(0, "kernel", correlation=1, start=0, duration=MS)
    driver.ask(straggler.save(tmp_path))
    summary = tracer.stop()
    assert summary.model("net")["gpu"]["kernels"] == 2
    assert "gpu_late" in summary.warning_codes


def test_dropped_and_untimed_records_are_counted(tmp_path):
    script = Script()
    script.add(0, "begin", name="net")
    script.kernel(0, NO_TIME, 0)
    script.kernel(0, 5 * MS, -MS)
    script.kernel(0, 5 * MS, MS)
    script.add(0, "drop", detail=7)
    script.add(0, "end")
    summary = play(script, tmp_path)
    assert summary["lost"]["by_cause"] == {"gpu_dropped": 7, "gpu_untimed": 2}
    gpu = summary.model("net")["gpu"]
    assert (gpu["kernels"], gpu["end_to_end_ns"]["max"]) == (1, None)
    assert summary.warning_codes == {"lost_events", "gpu_unanswered"}


def test_launches_without_any_kernel_get_a_warning(tmp_path):
    script = Script()
    script.call(0, GRAPH_LAUNCH)
    assert "gpu_no_kernels" in play(script, tmp_path).warning_codes


def test_the_warm_up_and_other_models_count_only_for_their_device(tmp_path):
    script = Script()
    for index, name in enumerate(["net", "net", "net", "other"]):
        script.add(index * MS, "begin", name=name)
        script.kernel(index * MS, (10 + 10 * index) * MS, (1 + index) * MS)
        script.add(index * MS, "end")
    summary = play(script, tmp_path, "--warmup", "1", "--model", "net")
    assert [pick(row["gpu"], "inferences busy_ns") for row in summary["models"]] == [[2, 5 * MS]]
    assert (summary["devices"][0]["busy_ns"], summary["devices"][0]["unattributed"]["kernels"]) == (
        10 * MS,
        0,
    )


def test_every_output_has_the_gpu(tmp_path):
    recording = tmp_path / "run.itrace"
    live = play(mixed_script(), tmp_path, "-w", recording)
    assert report(recording) == live
    assert sum(list(frame.gpu.kind).count(0) for frame in read_frames(recording)) == 7

    table = run("report", recording).stdout
    for text in (
        "keeps the GPU busy for 61.0ms",
        "1 of 1 returned before",
        "gemm",
        "host_to_device",
        "cudaStreamSynchronize",
        "unattributed: 1 kernel",
    ):
        assert text in table
    rows = csv.DictReader(io.StringIO(run("report", "-f", "csv", recording).stdout))
    busy = {(row["kind"], row["model"] or row["name"]): int(row["gpu_busy_ns"]) for row in rows}
    assert [busy["model", "early"], busy["gpu", "0"], busy["unattributed_gpu", "0"]] == [
        61 * MS,
        67 * MS,
        2 * MS,
    ]

    lines = json_lines(run("report", "-f", "json", "--events", recording).stdout)
    ids = {line["model"]: line["id"] for line in lines if line["type"] == "call"}
    assert {line["id"]: line["kernels"] for line in lines if line["type"] == "gpu"} == {
        ids["early"]: 2,
        ids["waits"]: 3,
    }

    run("report", "-f", "html", "-o", tmp_path / "run.html", recording)
    page = Page(tmp_path / "run.html")
    assert "<b>node</b>" in [text.strip() for text in page.texts("td", within="gpu")]
    assert any(title.startswith("GPU 1 of gpu_driver") for title in page.texts("h2"))

    run("report", "-f", "perfetto", "-o", tmp_path / "run.pftrace", recording)
    kernels, flows, memory = query_perfetto(
        tmp_path / "run.pftrace",
        (
            "track.name, dur",
            "from slice join track on track.id = track_id where slice.name like 'gemm%' order by ts",
        ),
        (
            "a.name",
            "from flow join slice a on a.id = slice_out join slice b on b.id = slice_in where "
            "b.name like 'gemm%'",
        ),
        (
            "value",
            "from counter join track on track.id = track_id where name like 'GPU 0 memory%' order by ts",
        ),
    )
    assert kernels == [["GPU 0 stream 7", 40 * MS], ["GPU 0 stream 8", 40 * MS]]
    assert (flows, memory) == ([["cudaLaunchKernel"]] * 2, [[4096], [4196], [100]])


def replay(path):
    command = [sys.executable, Path(__file__).with_name("replay.py"), path]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests" / "live")}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=PATIENCE_S, check=False
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("alexnet_a100", [79, 16, 3, 66_141_000, 66_203_000, 0]),
        ("graphs_a100", [6080, 1390, 277, 438_424_000, 449_763_000, 872]),
        ("multistream_sync_a100", [3, 0, 3, 372_000, 372_000, 0]),
        ("triton_driver_launch_a100", [1, 0, 0, 1760, 1760, 0]),
    ],
)
def test_recordings_from_real_gpus_give_their_known_figures(name, expected):
    """They are those of the HolisticTraceAnalysis project."""
    if not TRACES.exists():
        pytest.skip("the recordings from real GPUs are not beside this checkout")
    summary = Summary(json.loads(replay(TRACES / f"{name}.json.gz").stdout))
    (device,) = summary["devices"]
    assert [
        *pick(device, "kernels copies memsets busy_ns total_ns"),
        device["unattributed"]["without_launch"],
    ] == expected
    assert device["kernels"] == device["unattributed"]["kernels"] + sum(
        row["gpu"]["kernels"] for row in summary["models"]
    )
    if name == "alexnet_a100":
        gpu = summary.model("[param|pytorch.model.alex_net|0|0|0|measure|forward]")["gpu"]
        assert (sum(pick(gpu, "kernels copies memsets")), gpu["total_ns"]) == (40, 5_317_000)


def test_a_generated_kineto_recording_replays_and_another_file_is_refused(tmp_path):
    def event(category, name, start, duration, **arguments):
        return {
            "ph": "X",
            "cat": category,
            "name": name,
            "tid": 5,
            "ts": start,
            "dur": duration,
            "args": arguments,
        }

    events = [
        event("user_annotation", "forward", "1700000000000000.001", 500),
        event("cuda_driver", "cuLaunchKernel", "1700000000000010", 5, cbid=307, correlation=3),
        event("kernel", "add", "1700000000000020.001", "1.5", correlation=3),
        event("kernel", "add", "1700000000000021.002", "1.5", correlation=3, stream=2),
    ]
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events}))
    gpu = Summary(json.loads(replay(tmp_path / "trace.json").stdout)).model("forward")["gpu"]
    assert pick(gpu, "kernels busy_ns total_ns") == [2, 2501, 3000]
    refused = replay(__file__)
    assert (refused.returncode, refused.stderr.startswith("cannot replay")) == (1, True)
