"""Probes on emulated instructions see what plain ones do. Their cost is estimated, and held to a budget."""

import itertools
import subprocess
import sys

import pytest

from frameworks import FRAMEWORKS, calls_by_name, python_driver
from harness import ARCH, CACHE, ROOT, json_lines, ort_command, ort_library, probes, run, wait_until
from random_functions import source

FUNCTIONS = 30
ROUNDS = 12
CATALOG = """
name = "random"
placeholder = "model"
[libraries]
random = ["random_0_f"]
[[probe]]
name = "random"
role = "inference"
locate = [{ symbol = "random_*_f" }]
entry.items = "arg0"
exit.result = "int32(ret)"
success = "zero"
"""
only_x86 = pytest.mark.skipif(ARCH != "x64", reason="arm64's kernel emulates a return itself")


@pytest.fixture(scope="module")
def random_libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    ways = itertools.product(
        ["gcc", "clang-19"],
        ["-O0", "-O1", "-O2", "-O3", "-Os"],
        ["-fno-stack-protector", "-fstack-protector-all"],
        ["-fcf-protection=none", "-fcf-protection=full"],
    )
    for seed, way in enumerate(ways):
        command = [
            *way,
            "-w",
            "-shared",
            "-fPIC",
            "-fno-semantic-interposition",
            "-x",
            "c",
            "-",
            "-o",
            folder / f"librandom{seed:02}.so",
        ]
        subprocess.run(command, input=source(FUNCTIONS, seed), text=True, check=True)
    (folder / "random.toml").write_text(CATALOG)
    return sorted(folder.glob("*.so"))


@only_x86
@pytest.mark.parametrize("kind", ["inference", "custom"])
def test_moved_probes_see_the_same_calls_as_plain_ones(random_libraries, start, trace, kind):
    driver = start(sys.executable, ROOT / "tests" / "targets" / "random_driver.py", *random_libraries)
    options = (
        ["--catalog", random_libraries[0].with_name("random.toml")]
        if kind == "inference"
        else ["--probe", "librandom*:random_*_f"]
    )
    driver.ask("call", FUNCTIONS, ROUNDS)
    seen, hits, emulated = {}, {}, {}
    for sites in ("plain", "cheap"):
        prefix = ["env", f"INFERTRACE_SITES={sites}"]
        tracer = trace("-p", driver.pid, "--events", *options, prefix=prefix)
        own = driver.ask("call", FUNCTIONS, ROUNDS)["results"]
        summary = tracer.stop()
        assert (len(tracer.calls), summary["lost"]["events"]) == (len(own), 0), sites
        if kind == "inference":
            assert [[call["batch"], call["outcome"] == "ok"] for call in tracer.calls] == own
        assert min(call["duration_ns"] for call in tracer.calls) > 0
        seen[sites] = (
            [(call["name"], call["outcome"], call["timing"], call["parent"]) for call in tracer.calls],
            own,
        )
        hits[sites] = summary["overhead"]["hits"] / len(own)
        listed = [
            each
            for file in json_lines(
                run("list", "-f", "json", "-p", driver.pid, *options, prefix=prefix).stdout
            )
            for each in file["functions"]
        ]
        emulated[sites] = sum(each["emulated_returns"] for each in listed) / sum(
            each["returns"] for each in listed
        )
    assert seen["cheap"] == seen["plain"]
    assert (emulated["plain"], emulated["cheap"] > 0.35) == (0, True), emulated
    # None is in a loop.
    assert hits["cheap"] < hits["plain"] + 0.5


@only_x86
@pytest.mark.parametrize(
    "runtime",
    [
        "c-1.14.0",
        "c-1.20.1",
        "c-1.31.1",
        "wheel-1.16.3",
        "wheel-1.20.1",
        "wheel-1.24.4",
        "wheel-1.32.0",
        "tensorflow",
    ],
)
def test_the_busiest_functions_have_emulated_exits(runtime):
    if runtime == "tensorflow":
        (library,) = FRAMEWORKS.glob("lib/python3*/site-packages/tensorflow/libtensorflow_cc.so.2")
    else:
        library = (
            ort_library(runtime)
            if runtime.startswith("c-")
            else next((CACHE / f"onnxruntime-{runtime}").rglob("*pybind11_state*.so"))
        )
    (file,) = json_lines(run("list", "-f", "json", "--ops", library).stdout)
    busy = [each for each in file["functions"] if each["role"] in ("inference", "operator")]
    busy = [each for each in busy if runtime != "tensorflow" or each["name"] == "TF_SessionRun"]
    assert busy
    assert [
        each["name"]
        for each in busy
        if each["emulated_returns"] < each["returns"] or not each["emulated_entry"]
    ] == []


def test_every_hit_is_counted_and_given_a_cost(subject, trace):
    tracer = trace("-p", subject.pid, *probes("quick"))
    subject.ask("call quick 5000 1 0")
    summary = tracer.stop()
    overhead = summary["overhead"]
    assert (overhead["hits"], overhead["estimated_ns"] > 0) == (10_000, True)
    assert overhead["fraction"] == pytest.approx(
        overhead["estimated_ns"] / summary.function("quick")["latency_ns"]["sum"]
    )


def test_a_budget_thins_the_operators_and_no_inference(start, trace, onnx_models, tmp_path):
    server = start(*ort_command("c-1.20.1"))
    server.ask("load m file", onnx_models / "large.onnx")
    server.ask("run m plain 40 100 256 2")

    def percent(*options):
        tracer = trace("-p", server.pid, *options)
        server.ask("run m plain 200 100 256 2")
        return 100 * tracer.stop()["overhead"]["fraction"]

    # What a trap costs depends on the machine.
    budget = (percent() + percent("--ops")) / 2
    tracer = trace("-p", server.pid, "--ops", "--budget", f"{budget:.2f}", "-w", tmp_path / "run.itrace")
    rounds = []

    def has_had_a_second_window():
        calls = server.ask("run m plain 40 100 256 2")["calls"]
        rounds.append((calls, calls_by_name(tracer.summary().model("large.onnx")["operators"])))
        return [
            kind
            for kind, _ in itertools.groupby(
                before[1] != after[1] for before, after in itertools.pairwise(rounds)
            )
        ][-2:] == [False, True]

    server.ask("run m plain 1 100 256 1")
    first = calls_by_name(tracer.summary().model("large.onnx")["operators"])
    wait_until(has_had_a_second_window)
    summary = tracer.stop()
    row = summary.model("large.onnx")
    assert (row["inferences"], summary["lost"]["events"]) == (1 + sum(calls for calls, _ in rounds), 0)
    assert 0 < row["detail_fraction"] < 1 and "detail_thinned" in summary.warning_codes
    # Each inference has all its operators or none.
    detailed = round(row["detail_fraction"] * row["inferences"])
    assert calls_by_name(row["operators"]) == {name: calls * detailed for name, calls in first.items()}
    assert all(0 <= each["net_self_ns"] < each["self_ns"] for each in row["operators"])
    assert json_lines(run("report", "-f", "json", tmp_path / "run.itrace").stdout)[-1] == summary


def test_a_budget_that_the_inferences_alone_exceed_is_reported(start, trace):
    driver = start(*python_driver("torch"))
    tracer = trace("-p", driver.pid, "--ops", "--budget", "0.1")
    replies = []
    wait_until(
        lambda: (
            replies.append(driver.ask("run net 2000 2 16")) or "over_budget" in tracer.summary().warning_codes
        )
    )
    summary = tracer.stop()
    row = summary.model("TinyNet")
    assert (row["inferences"], summary["lost"]["events"]) == (sum(each["calls"] for each in replies), 0)
    assert min(each["calls"] for each in row["modules"]) == round(row["detail_fraction"] * row["inferences"])


@pytest.mark.parametrize("options", [[], ["--ops"]])
def test_a_budget_is_judged_before_short_calls_add_up_to_a_second(start, trace, onnx_models, options):
    server = start(*ort_command("c-1.20.1"))
    server.ask("load m file", onnx_models / "small.onnx")
    tracer = trace("-p", server.pid, "--budget", "0.1", *options)
    wait_until(
        lambda: server.ask("run m plain 200 1 16 1") and "over_budget" in tracer.summary().warning_codes
    )
    summary = tracer.stop()
    assert "budget of 0.1%" in summary.warning("over_budget")
    assert summary["models"][0]["inferences"] < 50_000


def test_calls_past_the_count_do_not_swell_the_fraction(start, trace, onnx_models):
    server = start(*ort_command("c-1.20.1"))
    server.ask("load m file", onnx_models / "small.onnx")
    server.tell("run m plain 2000000000 1 16 1")
    overhead = json_lines(run("-p", server.pid, "-n", "1", "-f", "json").stdout)[-1]["overhead"]
    assert overhead["fraction"] is None


def test_a_budget_holds_where_no_inference_is_seen(start, trace):
    driver = start(*python_driver("torch"))
    tracer = trace("-p", driver.pid, "--ops", "--budget", "1")
    wait_until(lambda: driver.ask("multiply 2000") and "operators_paused" in tracer.summary().warning_codes)
    before = tracer.summary()["other_operators"]
    driver.ask("multiply 2000")
    assert tracer.stop()["other_operators"] == before


@pytest.mark.parametrize("value", ["0", "-1", "101", "nan", "1x"])
def test_a_wrong_budget_is_named(value):
    result = run(f"--budget={value}", "--", "true")
    assert (result.returncode, f"--budget cannot be '{value}'" in result.stderr) == (2, True)
