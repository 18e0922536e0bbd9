"""The life of the CUPTI agent under NVIDIA's real driver, and what is seen without it."""

import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import TARGETS, children_of, json_lines, run, trace_command, wait_until
from scripts import AGENT, CUPTI, LIBCUDA, MS, PLAYER, Script, gpu_command

pytestmark = pytest.mark.usefixtures("libcuda")
NO_DEVICE = 100


def inference_script(correlation=0):
    script = Script()
    script.correlation = correlation
    script.add(0, "begin", name="net")
    script.kernel(0, MS, MS)
    script.add(3 * MS, "end")
    return script


@pytest.fixture
def inference(tmp_path):
    return inference_script().save(tmp_path)


@pytest.fixture
def server(start):
    def start_server(*prefix, **options):
        driver = start(*prefix, *gpu_command(**{"agent": AGENT} | options))
        driver.ask("init")
        return driver

    return start_server


@pytest.fixture
def trace_gpu(trace):
    return lambda driver, *options, **more: trace(*(options or ["--gpu"]), *PLAYER, "-p", driver.pid, **more)


def mapped(driver):
    return Path(f"/proc/{driver.pid}/maps").read_text()


@pytest.mark.parametrize("attach", ["multi", "perf"])
def test_the_agent_sleeps_until_a_gpu_trace_and_after_each(server, trace_gpu, inference, attach):
    driver = server()
    plain = trace_gpu(driver, "-i", "0")
    driver.ask(inference)
    assert plain.stop().model("net")["gpu"] is None
    assert AGENT.name in mapped(driver)
    assert "libcupti" not in mapped(driver)
    for _ in range(2):
        tracer = trace_gpu(driver, prefix=["env", f"INFERTRACE_ATTACH={attach}"])
        driver.ask(inference)
        summary = tracer.stop()
        assert summary.model("net")["gpu"]["top_kernels"][0] == {
            "name": "gemm",
            "calls": 1,
            "total_ns": MS,
            "mean_ns": MS,
        }
        assert (summary.warning_codes, driver.ask("subscribed")["checksum"]) == (set(), 0)
        assert "until it restarts" in tracer.stderr
    assert driver.end() == 0


def test_a_killed_tracer_leaves_the_agent_asleep(server, trace_gpu):
    driver = server()
    tracer = trace_gpu(driver)
    assert driver.ask("subscribed")["checksum"] == 1
    tracer.process.send_signal(signal.SIGKILL)
    wait_until(lambda: driver.ask("subscribed")["checksum"] == 0)
    assert driver.end() == 0


def test_a_commands_children_get_the_agent(tmp_path, inference):
    later = inference_script(correlation=100)
    command = ["sh", "-c", '"$@"; true', "sh", *gpu_command()]
    summary, replies = trace_command(
        command, ["init", inference, "fork", later.save(tmp_path)], "--gpu", *PLAYER, folder=tmp_path
    )
    assert replies[2]["errors"] == 0
    assert (summary.model("net")["gpu"]["kernels"], summary.warning_codes) == (2, set())


def test_a_target_with_its_own_pids_and_clock(server, trace_gpu, inference):
    driver = server("unshare", "--pid", "--fork", "--mount-proc", "--time", "--monotonic", "5000")
    tracer = trace_gpu(driver)
    driver.ask(inference)
    summary = tracer.stop()
    assert summary["warnings"] == []
    row = summary.model("net")
    assert (row["pid"], row["gpu"]["kernels"], row["gpu"]["early_returns"]) == (
        children_of(driver.pid)[0],
        1,
        0,
    )


@pytest.mark.parametrize("ending", ["exit", "vanish", "stop"])
def test_an_end_in_the_middle_of_a_buffer(server, trace_gpu, tmp_path, ending):
    driver = server()
    tracer = trace_gpu(driver)
    script = Script()
    script.add(0, "hold", detail=1)
    script.add(0, "begin", name="net")
    script.kernel(0, MS, MS)
    script.add(3 * MS, "end")
    driver.ask(script.save(tmp_path))
    if ending == "vanish":
        driver.tell("vanish")
    summary = tracer.stop() if ending == "stop" else (driver.end(), tracer.final())[1]
    row = summary.model("net")
    if ending == "vanish":
        assert (row["inferences"], row["gpu"], summary.warning_codes) == (1, None, {"gpu_tail_missing"})
    else:
        assert (row["gpu"]["kernels"], summary.warning_codes) == (1, set())
    assert driver.end() == 0


def test_a_cupti_that_hangs_holds_up_neither_the_tracer_nor_the_exit(server, trace_gpu):
    driver = server(fault="hang")
    assert "gpu_tail_missing" in trace_gpu(driver).stop().warning_codes
    assert driver.end() == 0


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("CUPTI_FAULT=busy", "another profiler holds CUPTI"),
        ("INFERTRACE_CUPTI=/nowhere/libcupti.so", "no usable libcupti was found (/nowhere/libcupti.so"),
        (f"INFERTRACE_CUPTI={TARGETS}/libcallee.so", "undefined symbol: cuptiGetVersion"),
    ],
)
def test_an_agent_that_cannot_collect_says_why_and_the_driver_is_probed(start, trace_gpu, variable, message):
    *environment, program, library = gpu_command(agent=AGENT)
    driver = start(*environment, variable, program, library)
    driver.ask("init")
    tracer = trace_gpu(driver)
    driver.ask("call 3")
    summary = tracer.stop()
    assert message in summary.warning("gpu_agent_failed")
    assert (summary.model("net")["inferences"], summary.model("net")["gpu"]["graph_launches"]) == (3, 3)
    assert driver.end() == 0


@pytest.mark.parametrize(
    ("verb", "detail", "message"), [("fatal", 0, "shut down with error 8"), ("hold", 300, "kept its buffers")]
)
def test_cupti_going_wrong_ends_only_the_collection(
    server, trace_gpu, inference, tmp_path, verb, detail, message
):
    driver = server()
    tracer = trace_gpu(driver)
    script = Script()
    script.add(0, verb, detail=detail)
    driver.ask(script.save(tmp_path))
    wait_until(lambda: message in tracer.stderr)
    driver.ask(inference)
    assert tracer.stop().model("net")["inferences"] == 1
    assert driver.end() == 0


@pytest.mark.parametrize("way", ["mapped", "beside the runtime"])
def test_the_targets_own_cupti_is_chosen(start, trace_gpu, way):
    """The real one cannot start without a GPU, and the message names it."""
    library, expected = (
        (CUPTI[12], CUPTI[12]) if way == "mapped" else (CUPTI[13].with_name("libcudart.so.13"), CUPTI[13])
    )
    driver = start("env", f"CUDA_INJECTION64_PATH={AGENT}", TARGETS / "gpu_driver", LIBCUDA)
    assert driver.ask("open", library)["errors"] == 0
    if driver.ask("init")["checksum"] != NO_DEVICE:
        pytest.skip("this needs a machine without a GPU")
    assert f"from {expected})" in trace_gpu(driver).stop().warning("gpu_agent_failed")
    assert driver.end() == 0


def test_malformed_batches_are_counted_and_skipped(server, trace_gpu, inference, tmp_path):
    def item(kind, size=0, place=0):
        return struct.pack("HHIQQQQII", kind, 0, 1, 1, 2, 0, size, place, 0)

    batches = [
        (2**31, 1, b""),
        (47, 1, b""),
        (48, 1, item(99)),
        (48, 0, item(0, size=4000)),
        (48, 1, item(1, place=2**31)),
    ]
    batches += [(568, 0x7FFFFFFF, b"\xff" * 568)]
    driver = server()
    tracer = trace_gpu(driver)
    for size, records, content in batches:
        (tmp_path / "batch").write_bytes(struct.pack("II", size, records) + content)
        driver.ask("forge", tmp_path / "batch")
    driver.ask(inference)
    summary = tracer.stop()
    assert (summary["lost"]["by_cause"], summary.model("net")["gpu"]["kernels"]) == ({"gpu_malformed": 6}, 1)


def test_a_full_ring_is_counted_and_costs_no_call(server, trace_gpu):
    driver = server()
    tracer = trace_gpu(driver)
    with tracer.paused():
        own = driver.ask("flood 100000000 1000")
    summary = tracer.stop()
    gpu = summary["devices"][0]["kernels"] + summary["cuda"][0]["launches"]
    # A status that finds the ring full counts as one more.
    assert 0 < 2 * own["items"] - gpu == pytest.approx(summary["lost"]["by_cause"]["gpu_ring_full"], abs=100)
    assert summary.model("flood")["inferences"] == own["calls"]


@pytest.mark.parametrize(("option", "launches"), [("--gpu", None), ("--gpu=launches", 10)])
def test_without_the_agent_the_real_drivers_calls_are_counted(server, trace_gpu, option, launches):
    driver = server(agent=None)
    tracer = trace_gpu(driver, option)
    driver.ask("call 5")
    summary = tracer.stop()
    gpu = summary.model("net")["gpu"]
    keys = [
        "launches",
        "graph_launches",
        "copies",
        "waits",
        "allocations",
        "frees",
        "kernels",
        "busy_ns",
        "end_to_end_ns",
    ]
    assert [gpu[key] for key in keys] == [launches, 5, 10, 10, 5, 5, None, None, None]
    assert summary["devices"][0]["unattributed"]["allocations"] == 1
    assert f"CUDA_INJECTION64_PATH={AGENT}" in summary.warning("gpu_no_agent")
    assert summary.warning_codes == {"gpu_no_agent", "gpu_times_unknown"}


def test_without_the_agent_bytes_and_waits_are_known(start, trace_gpu):
    driver = start(*gpu_command(driver=TARGETS / "libcuda_double.so"))
    tracer = trace_gpu(driver)
    driver.ask("call 5")
    row = tracer.stop().model("net")
    directions = {
        name: (each["bytes"], each["total_ns"]) for name, each in row["gpu"]["copies_by_direction"].items()
    }
    assert directions == {"host_to_device": (5000, None), "device_to_host": (200, None)}
    assert row["gpu"]["allocated_bytes"] == 5 * 512
    assert 5 * 2 * MS < row["gpu"]["wait_ns"] < row["latency_ns"]["sum"]


def test_a_program_that_names_the_agent_itself_loses_the_drivers_probes(start, trace_gpu, inference):
    driver = start(*gpu_command())
    tracer = trace_gpu(driver)
    driver.ask("setenv CUDA_INJECTION64_PATH", AGENT)
    driver.ask("init")
    wait_until(lambda: "now runs CUPTI" in tracer.stderr)
    driver.ask(inference)
    assert tracer.stop().model("net")["gpu"]["busy_ns"] == MS


def test_no_driver_no_initialisation_and_another_tool_are_each_explained(tmp_path, subject, trace_gpu):
    assert "libcuda.so" in trace_gpu(subject).stop().warning("gpu_unused")
    summary, _ = trace_command(gpu_command(), ["call 1"], "--gpu", *PLAYER, folder=tmp_path)
    assert "initialised CUDA" in summary.warning("gpu_unused")
    prefix = ["env", "CUDA_INJECTION64_PATH=/opt/other.so"]
    summary, _ = trace_command(gpu_command(), ["call 1"], "--gpu", *PLAYER, folder=tmp_path, prefix=prefix)
    assert "another tool, /opt/other.so" in summary.warning("gpu_no_agent")


def test_doctor_looks_for_the_agent_in_the_targets_root(server, tmp_path):
    (tmp_path / "agent").mkdir()
    agent = shutil.copy(AGENT, tmp_path / "agent")
    hide = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {tmp_path}/agent && exec "$@"', "sh"]

    def finding(driver):
        lines = json_lines(run("doctor", "--gpu", "-f", "json", *PLAYER, "-p", driver.pid).stdout)
        return next((line["status"], line["message"]) for line in lines if line["check"] == "gpu")

    assert finding(server(agent=agent))[0] == "ok"
    status, message = finding(server(*hide, agent=agent))
    assert (status, "within its root" in message) == ("fail", True)
    assert finding(server(agent=None))[0] == "note"


def test_the_agent_needs_only_an_old_c_library():
    text = subprocess.run(["objdump", "-p", AGENT], capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"NEEDED\s+(\S+)", text)) <= {"libc.so.6", "libdl.so.2", "libpthread.so.0"}
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", text)) <= 28


def test_a_file_that_is_no_agent_is_named_and_the_driver_is_probed(server, trace_gpu, tmp_path):
    junk = tmp_path / "libinfertrace-cupti.so"
    junk.write_text("<html>not found</html>" * 10)
    driver = server(agent=junk)
    assert "is no library for this machine" in run("doctor", "-p", driver.pid).stdout
    tracer = trace_gpu(driver)
    driver.ask("call 3")
    assert tracer.stop().model("net")["gpu"]["graph_launches"] == 3


def test_many_buffers_that_all_come_back_do_not_end_the_collection(server, trace_gpu, inference, tmp_path):
    driver = server()
    tracer = trace_gpu(driver)
    script = Script()
    script.add(0, "spread", detail=300)
    driver.ask(script.save(tmp_path))
    driver.ask(inference)
    wait_until(lambda: (tracer.summary().model("net")["gpu"] or {}).get("kernels"))
    assert tracer.stop().warning_codes == set()
