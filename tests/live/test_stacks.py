"""--stacks, with native frames and with those of the JVM and Node."""

import os
from pathlib import Path

import pytest

from harness import probes, run

COMPILE_CALLER = [
    "-Xcomp",
    "-XX:TieredStopAtLevel=1",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=dontinline,demo.Driver::serveRequest",
    "-XX:CompileCommand=compileonly,demo.*::*",
]
CALLER = "demo.Driver.serveRequest"

NODE_DRIVER = """
function askForTheHostName() { return require('os').hostname(); }
console.log('{}');
process.stdin.on('data', () => { askForTheHostName(); console.log('{}'); });
"""


def has_frame(call, text):
    return any(text in frame for frame in call["stack"])


@pytest.mark.parametrize("options", [[], ["--java"]], ids=["native", "agent"])
def test_a_compiled_java_caller_is_named(start_jvm, trace, onnx_models, options):
    driver = start_jvm("-XX:+PreserveFramePointer", *COMPILE_CALLER)
    driver.ask("load a onnxruntime", onnx_models / "small.onnx")
    tracer = trace("-p", driver.pid, "--stacks", "--events", *options)
    driver.ask("run a 50 1 16 1")
    summary = tracer.stop()
    assert len(tracer.calls) == 50
    for call in tracer.calls:
        assert (
            has_frame(call, CALLER) and has_frame(call, "JavaCalls::call_helper") and call["stack_complete"]
        )
    assert sum(caller["calls"] for caller in summary.model("small.onnx")["callers"]) == 50
    assert not summary.warning_codes & {"stack_cut_short", "frames_unnamed"}


def test_a_caller_compiled_during_the_trace_gets_its_name(start_jvm, trace, onnx_models):
    driver = start_jvm("-XX:+PreserveFramePointer")
    driver.ask("load a onnxruntime", onnx_models / "small.onnx")
    tracer = trace("-p", driver.pid, "--stacks", "--events")
    driver.ask("run a 1 1 16 1")
    driver.ask("run a 20000 1 16 1")
    tracer.stop()
    assert not has_frame(tracer.calls[0], "demo.")
    assert has_frame(tracer.calls[-1], "demo.Driver")


def test_a_java_stack_that_is_cut_short_names_the_flag(start_jvm, onnx_models):
    driver = start_jvm(*COMPILE_CALLER)
    driver.ask("load a onnxruntime", onnx_models / "small.onnx")
    driver.tell("run a 2000000000 1 16 1")
    table = " ".join(run("-p", driver.pid, "--stacks", "-n", 100).stdout.split())
    assert " calls from " in table
    assert "OrtModel.run (cut short)" in table
    assert "-XX:+PreserveFramePointer" in table


def test_a_native_caller_is_named_from_its_symbols(subject, trace):
    tracer = trace("-p", subject.pid, "--stacks", *probes("plain"))
    subject.ask("call outer 3 1 0")
    subject.ask("call catches 2 1 0")
    callers = tracer.stop().function("plain")["callers"]
    assert [(caller["calls"], caller["stack"][0].removesuffix(".cold")) for caller in callers] == [
        (3, "outer"),
        (2, "catches"),
    ]


def node_stack(start, trace, tmp_path, *flags, prepare=lambda path: None):
    node = start("node", "--interpreted-frames-native-stack", *flags, "-e", NODE_DRIVER, cwd=tmp_path)
    perf_map = Path(f"/tmp/perf-{node.pid}.map")
    prepare(perf_map)
    tracer = trace("-p", node.pid, "--stacks", "--events", *probes("uv_os_gethostname", library="*"))
    node.ask("go")
    summary = tracer.stop()
    perf_map.unlink(missing_ok=True)
    return tracer.calls[0], summary


def test_nodes_perf_map_names_its_frames(start, trace, tmp_path):
    call, _ = node_stack(start, trace, tmp_path, "--perf-basic-prof")
    assert has_frame(call, "askForTheHostName")


def write_everything(path):
    path.write_text("0 7fffffffffff planted\n")


def stale(path):
    write_everything(path)
    os.utime(path, (1, 1))


def foreign(path):
    write_everything(path)
    os.chown(path, 12345, 12345)


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [(stale, "another process"), (foreign, "another process"), (os.mkfifo, "--perf-basic-prof")],
)
def test_a_perf_map_that_is_not_the_processs_own_is_ignored(start, trace, tmp_path, prepare, reason):
    call, summary = node_stack(start, trace, tmp_path, prepare=prepare)
    assert has_frame(call, "[unknown]") and not has_frame(call, "planted")
    assert reason in summary.warning("frames_unnamed")
