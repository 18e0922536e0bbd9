"""`list`, `doctor`, and what bad input is told."""

import os

import pytest

from harness import ROOT, SUBJECT, json_lines, ort_command, ort_library, probes, run

WITHOUT_BTF = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /sys/kernel/btf; exec "$@"', "sh"]
WITHOUT_STDOUT = ["sh", "-c", 'exec "$@" >&-', "sh"]

CATALOG = """
name = "toy"
[libraries]
main = ["tail_to_probed"]

[[probe]]
name = "plain"
role = "inference"
locate = [{ symbol = "absent" }, { symbol = "plain" }]
entry.items = "int32(arg0)"
exit.result = "ret - 8"
success = "nonzero"
"""


def assert_one_message(result, status, *parts):
    message, fix = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "")
    assert message.startswith("infertrace: ") and fix.startswith("  fix: ")
    for part in parts:
        assert part in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "part"),
    [
        ([], 2, "no target"),
        (["-p", "99999999"], 1, "no process with pid 99999999"),
        (["-p", "12x"], 2, "'12x' is not a pid"),
        (["-p", ""], 2, "after '-p' is empty"),
        (["-p", " "], 2, "is not a pid"),
        (["-d", "5 parsecs", "--", "true"], 2, "500ms"),
        (["-n", "-3", "--", "true"], 2, "--count"),
        (["-f", "xml", "--", "true"], 2, "json, table"),
        (["--frobnicate", "--", "true"], 2, "--frobnicate"),
        (["--probe", "Engine::step", "--", "true"], 2, "LIBRARY:SYMBOL_GLOB"),
        (["python3", "serve.py"], 2, "after --"),
        (["-p", "99999999", "--", "true"], 2, "more than one"),
        (["--", "no-such-program"], 127, "sudo resets PATH"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["-o", "/no/such/folder/out", "--", "true"], 1, "/no/such/folder/out"),
        (["--catalog", "/no/such.toml", "--", "true"], 1, "/no/such.toml"),
        (["list", "/etc/passwd"], 1, "not an ELF"),
        (["list", "/dev/null"], 1, "not a regular file"),
        (["list", "/bin/true"], 1, "no known runtime"),
    ],
)
def test_bad_input_gets_one_message_with_the_fix(arguments, status, part):
    assert_one_message(run(*arguments), status, part)


def test_a_thread_id_is_answered_with_its_process(subject):
    subject.ask("end_main_thread")
    thread = max(int(name) for name in os.listdir(f"/proc/{subject.pid}/task") if int(name) != subject.pid)
    assert_one_message(run("-p", thread), 1, f"use -p {subject.pid}")


def test_a_kernel_without_btf_is_named_as_the_cause():
    assert_one_message(run("--", "true", prefix=WITHOUT_BTF), 1, "CONFIG_DEBUG_INFO_BTF")
    result = run("doctor", prefix=WITHOUT_BTF)
    assert (result.returncode, "CONFIG_DEBUG_INFO_BTF" in result.stdout) == (1, True)


def test_a_closed_or_full_stdout_is_reported():
    assert_one_message(run("--", "true", prefix=WITHOUT_STDOUT), 1, "stdout is closed")
    assert_one_message(run("-o", "/dev/full", "--", "true"), 1, "No space left")


def test_a_run_that_fails_to_start_leaves_no_output_file(tmp_path):
    assert run("-o", tmp_path / "out", "--", "no-such-program").returncode == 127
    assert not (tmp_path / "out").exists()


def test_a_process_with_no_runtime_is_told_what_to_try(subject):
    result = run("-p", subject.pid, "-d", "50ms")
    assert result.returncode == 0
    assert "no known runtime" in result.stderr and "--probe" in result.stdout
    assert_one_message(run("list", "-p", subject.pid), 1, "--probe")
    assert run("doctor", "-p", subject.pid).returncode == 1


def test_a_probe_that_matches_nothing_is_reported(subject, trace):
    assert_one_message(run("-p", subject.pid, *probes("no_such_*")), 1, "matches no function")
    summary = trace("-p", subject.pid, "--probe", "libnothing.so:f").stop()
    assert "has no file libnothing.so" in summary.warning("probe_unmatched")


def test_a_users_catalog_adds_a_runtime(subject, trace, tmp_path):
    (tmp_path / "toy.toml").write_text(CATALOG)
    tracer = trace("-p", subject.pid, "--catalog", tmp_path, *probes("plain"))
    subject.ask("call plain 4 5 0")
    subject.ask("call plain 2 3 0")  # returns 8
    summary = tracer.stop()
    row = summary.model("model-1")
    assert (row["runtime"], row["inferences"], row["errors"], row["items"]) == ("toy", 6, 2, 20)
    assert summary.function("plain")["calls"] == 6


def test_a_malformed_catalog_is_named_with_its_line(tmp_path):
    (tmp_path / "toy.toml").write_text(CATALOG.replace("role =", "roll ="))
    assert_one_message(run("--catalog", tmp_path / "toy.toml", "--", "true"), 2, "toy.toml:8", "'roll'")


@pytest.mark.parametrize("arch", ["x64", "arm64"])
@pytest.mark.parametrize("runtime", ["c-1.14.0", "c-1.20.1", "c-1.31.1"])
def test_every_function_is_located_in_microsofts_stripped_libraries(runtime, arch):
    (listed,) = json_lines(run("list", "-f", "json", ort_library(runtime, arch)).stdout)
    assert (listed["runtimes"], listed["skipped"], len(listed["functions"])) == (["onnxruntime"], [], 9)
    assert all(each["returns"] > 0 for each in listed["functions"] if each["role"] != "release")


def test_list_and_doctor_describe_a_process_while_a_session_runs(start, trace):
    server = start(*ort_command("c-1.20.1"))
    trace("-p", server.pid)
    listed = run("list", "-p", server.pid)
    assert listed.returncode == 0
    assert f"(onnxruntime, pid {server.pid})" in listed.stdout
    assert "found by slot 9 of OrtApi" in listed.stdout
    doctor = run("doctor", "-p", server.pid, "-f", "json")
    checks = {line["check"]: line["status"] for line in json_lines(doctor.stdout)}
    assert (doctor.returncode, checks["bpf"], checks["target"], checks["lock"]) == (0, "ok", "ok", "note")


def test_list_says_what_it_would_skip_and_why():
    lines = run("list", SUBJECT, *probes("sizeless*", "tail_to_pointer")).stdout
    assert "skipped    sizeless_without_frame: its symbol has no size" in lines
    assert "1 jump to unknown code" in lines


def test_every_option_in_the_help_is_in_the_manual():
    manual = (ROOT / "docs" / "usage.md").read_text()
    helps = [run(*verb, "--help").stdout for verb in ([], ["report"], ["diff"], ["summary"])]
    words = " ".join(helps).replace(",", " ").split()
    options = {word for word in words if word.startswith("--") and len(word) > 2}
    assert len(options) > 10
    assert {option for option in options if option not in manual} == set()
