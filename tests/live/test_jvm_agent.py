"""The agent must count every call, and leave the JVM as it found it."""

import os
import pwd
import shutil
import signal
from pathlib import Path

import pytest

from harness import INFERTRACE, TARGETS, children_of, json_lines, run, wait_until
from jvm import JDK_17

AGENT = INFERTRACE.with_name("libinfertrace-java.so")
SMALL = "demo.Subject.small(long)"


def java_probes(*methods):
    return [word for method in methods for word in ("--probe", f"java:demo.Subject.{method}")]


def result(driver, command):
    return driver.ask(command) | {"sum_ns": 0}


def bytecode_index(driver):
    return driver.ask("call bytecodeIndex 1 0 1")["checksum"]


def test_every_call_is_counted_across_tier_changes_and_inlining(start_jvm, trace, tmp_path):
    log = tmp_path / "jit.log"
    driver = start_jvm(f"-Xlog:jit+compilation=debug,jit+inlining=debug:file={log}")
    tracer = trace("-p", driver.pid, *java_probes("small"))
    for _ in range(6):
        assert driver.ask("call small 50000 0 1")["checksum"] == sum(range(50_000)) * 3 + 50_000
    summary = tracer.stop()
    assert (summary.function(SMALL)["calls"], summary["lost"]["events"]) == (300_000, 0)
    driver.end()
    lines = [line for line in log.read_text().splitlines() if "demo.Subject::small" in line]
    assert any(" 4 " in line for line in lines) and any("inline" in line for line in lines)


@pytest.mark.parametrize("jdk", [25], indirect=True)
def test_calls_on_virtual_threads_are_counted(start_jvm, trace):
    driver = start_jvm()
    tracer = trace("-p", driver.pid, *java_probes("sleeps"))
    driver.ask("call sleeps 20 0 v250")
    row = tracer.stop().function("demo.Subject.sleeps(long)")
    assert (row["calls"], row["latency_ns"]["min"] >= 1e6) == (5000, True)


@pytest.mark.parametrize("loaded", ["before", "after"])
def test_a_class_under_an_isolated_loader_is_counted(start_jvm, trace, loaded):
    driver = start_jvm()
    if loaded == "before":
        driver.ask("isolate")
    tracer = trace("-p", driver.pid, *java_probes("small"))
    if loaded == "after":
        driver.ask("isolate")
    driver.ask("call isolated 1000 0 2")
    assert tracer.stop().function(SMALL)["calls"] == 2000


def test_wrapped_methods_and_constructors_compute_and_throw_as_before(start_jvm, trace):
    driver = start_jvm("-Xverify:all")
    commands = ["call tangled 3000 1 2", "call construct 100 1 1"]
    expected = [result(driver, command) for command in commands]
    tracer = trace("-p", driver.pid, *java_probes("/tang.*/", "<init>"))
    assert [result(driver, command) for command in commands] == expected
    summary = tracer.stop()
    for name, own in zip(("tangled(long)", "<init>(int, long)"), expected, strict=True):
        row = summary.function(f"demo.Subject.{name}")
        assert (row["calls"], row["errors"]) == (own["calls"], own["errors"])
        assert own["errors"] > 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_bytecode_is_restored_and_a_second_attach_works(start_jvm, trace, ending):
    driver = start_jvm()
    original = bytecode_index(driver)
    for attach in range(3):
        tracer = trace("-p", driver.pid, *java_probes("bytecodeIndex", "small"))
        assert bytecode_index(driver) != original
        driver.ask("call small 100 0 1")
        assert tracer.summary().function(SMALL)["calls"] == 100
        tracer.process.send_signal(ending)
        tracer.wait()
        # The second attach comes at once, perhaps before the first is undone.
        if attach > 0:
            wait_until(lambda: bytecode_index(driver) == original)
    assert driver.end() == 0
    assert [line for line in driver.stderr.splitlines() if not line.startswith("WARNING")] == []
    assert list(Path("/tmp").glob(f".attach_pid{driver.pid}")) == []


@pytest.mark.parametrize("jdk", [17], indirect=True)
def test_the_agent_works_through_perf_links(start_jvm, trace, monkeypatch):
    monkeypatch.setenv("INFERTRACE_ATTACH", "perf")
    driver = start_jvm()
    original = bytecode_index(driver)
    tracer = trace("-p", driver.pid, *java_probes("bytecodeIndex"))
    assert bytecode_index(driver) != original
    assert [row["calls"] for row in tracer.stop()["functions"]] == [1]
    wait_until(lambda: bytecode_index(driver) == original)


def test_jdk_17_is_warned_of_recompilation_unless_it_has_the_launch_flag(start_jvm, trace, jdk):
    summary = trace("-p", start_jvm().pid, "--java").stop()
    assert ("jvm_recompiles" in summary.warning_codes) == (jdk == JDK_17)
    if jdk == JDK_17:
        assert f"-agentpath:{AGENT}" in summary.warning("jvm_recompiles")
    driver = start_jvm(f"-agentpath:{AGENT}")
    tracer = trace("-p", driver.pid, *java_probes("small"))
    driver.ask("call small 10 0 1")
    summary = tracer.stop()
    assert (summary.function(SMALL)["calls"], summary["warnings"]) == (10, [])


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("-Xrs", "would kill it"),
        ("-XX:+DisableAttachMechanism", "attach mechanism is off"),
        ("-XX:-EnableDynamicAgentLoading", "EnableDynamicAgentLoading"),
        ("-XX:-UsePerfData", "StartAttachListener"),
        (f"-agentpath:{TARGETS}/libother-version-java.so", "another version"),
    ],
    ids=["Xrs", "disabled", "no-agents", "no-counters", "other-version"],
)
def test_where_the_agent_cannot_go_the_native_layer_is_still_traced(
    start_jvm, trace, onnx_models, flag, reason
):
    driver = start_jvm(flag)
    driver.ask("load a onnxruntime", onnx_models / "small.onnx")
    Path(f"/tmp/.java_pid{driver.pid}").unlink(missing_ok=True)
    tracer = trace("-p", driver.pid, "--java")
    # A thread dump on stdout would come before this reply, and fail to parse.
    driver.ask("run a 5 1 16 1")
    summary = tracer.stop()
    assert reason in summary.warning("java_attach_failed")
    assert (summary.model("small.onnx")["inferences"], driver.end()) == (5, 0)


@pytest.mark.parametrize(("flags", "status"), [([], "ok"), (["-XX:+DisableAttachMechanism"], "fail")])
def test_doctor_says_whether_a_jvm_can_be_attached_to_without_trying(start_jvm, flags, status):
    driver = start_jvm(*flags)
    checks = json_lines(run("doctor", "-p", driver.pid, "--java", "-f", "json").stdout)
    assert [check["status"] for check in checks if check["check"] == "jvm"] == [status]
    assert not Path(f"/tmp/.java_pid{driver.pid}").exists()


def test_a_jvm_whose_library_has_taken_over_the_signal_is_not_sent_it(start_jvm, trace):
    driver = start_jvm()
    driver.ask("library", TARGETS / "libown_quit_handler.so")
    summary = trace("-p", driver.pid, "--java").stop()
    assert "taken over" in summary.warning("java_attach_failed")
    assert driver.end() == 0


def test_a_class_whose_loader_hides_the_agent_is_left_alone(start_jvm, trace):
    driver = start_jvm()
    driver.ask("sandbox")
    tracer = trace("-p", driver.pid, *java_probes("small"))
    assert driver.ask("call isolated 5 0 1")["calls"] == 5
    assert "hides the agent" in tracer.stop().warning("function_skipped")


def test_a_method_that_would_outgrow_the_compiler_is_left_alone(start, trace, tmp_path, jdk):
    branches = "".join(f"if (x == {number}) return {number};" for number in range(600))
    (tmp_path / "Tree.java").write_text(f"""class Tree {{
      static int tree(int x) {{ {branches} return 0; }}
      static int leaf() {{ return 1; }}
      public static void main(String[] a) throws Exception {{
        do System.out.println(tree(7) + leaf()); while (System.in.read() >= 0);
      }} }}""")
    driver = start(jdk / "bin" / "java", tmp_path / "Tree.java")
    tracer = trace("-p", driver.pid, "--probe", "java:Tree./tree|leaf/")
    assert driver.ask() == 8
    summary = tracer.stop()
    assert [row["name"] for row in summary["functions"]] == ["Tree.leaf()"]
    assert "Tree.tree would grow too large" in summary.warning("function_skipped")
    assert driver.end() == 0


def test_overloads_whose_parameters_have_one_simple_name_get_two_rows(start_jvm, trace):
    driver = start_jvm()
    tracer = trace("-p", driver.pid, *java_probes("age"))
    driver.ask("call dates 3 0 1")
    rows = {row["name"]: row["calls"] for row in tracer.stop()["functions"]}
    assert rows == {"demo.Subject.age(java.util.Date)": 3, "demo.Subject.age(java.sql.Date)": 3}


@pytest.mark.parametrize(("items", "expected"), [("arg0.length", 5), ("arg2", 7)])
def test_a_catalog_can_read_an_arrays_length_and_a_number(start_jvm, trace, tmp_path, items, expected):
    catalog = tmp_path / "toy.toml"
    catalog.write_text(
        f'name = "toy"\n[[java]]\nmethod = "demo.Subject.score"\n'
        f'role = "inference"\nentry.items = "{items}"\n'
    )
    driver = start_jvm()
    tracer = trace("-p", driver.pid, "--java", "--catalog", catalog)
    driver.ask("call score 1 5 1")
    assert tracer.stop().model("model-1")["items"] == expected


def test_a_jvm_with_xrs_and_its_socket_is_attached_without_a_signal(start_jvm, trace):
    driver = start_jvm("-Xrs")
    tracer = trace("-p", driver.pid, *java_probes("small"))
    driver.ask("call small 10 0 1")
    assert tracer.stop().function(SMALL)["calls"] == 10


@pytest.mark.parametrize("mount_options", ["rw", "noexec"])
def test_a_non_root_jvm_in_a_container_gets_the_agent_and_stacks(start, trace, java_classes, mount_options):
    user = pwd.getpwnam("nobody")
    script = f"""
        mount -t tmpfs none /var/tmp; cp -r {java_classes}/demo /var/tmp; chmod -R a+rX /var/tmp
        mount -t tmpfs -o {mount_options} none /tmp
        exec setpriv --reuid={user.pw_uid} --regid={user.pw_gid} --clear-groups \
            {JDK_17}/bin/java -cp /var/tmp demo.Driver
    """
    container = start("unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec", script, cwd="/")
    (pid,) = children_of(container.pid)
    tracer = trace("-p", pid, "--stacks", *java_probes("small"), "--probe", "libjvm:JVM_Sleep")
    container.ask("call small 10 0 1")
    container.ask("call sleeps 3 0 1")
    summary = tracer.stop()
    assert summary.function(SMALL)["calls"] == 10
    assert summary.function("JVM_Sleep")["callers"][0]["stack"][0] == "Interpreter"
    left = [name for folder in ("tmp", "var/tmp") for name in os.listdir(f"/proc/{pid}/root/{folder}")]
    assert [name for name in left if name.startswith(("infertrace", ".attach"))] == []


@pytest.mark.parametrize("jdk", [17], indirect=True)
def test_patterns_that_match_nothing_or_are_malformed_are_reported(start_jvm, trace):
    summary = trace("-p", start_jvm().pid, *java_probes("absent"), "--probe", "java:/(/.small").stop()
    messages = " ".join(warning["message"] for warning in summary["warnings"])
    assert "'java:demo.Subject.absent' matched no method" in messages
    assert "not a regular expression" in messages
    assert run("--probe", "java:Subject", "--", "true").returncode == 2


def test_a_build_without_the_agent_says_so(tmp_path):
    result = run("--java", "--", "true", program=shutil.copy(INFERTRACE, tmp_path))
    assert (result.returncode, "no JVM agent" in result.stderr) == (1, True)
