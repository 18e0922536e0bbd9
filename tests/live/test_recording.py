"""-w: what a recording holds, and what becomes of it when things go wrong."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from frameworks import python_driver
from harness import (
    INFERTRACE,
    SUBJECT,
    SUBJECT_DRIVER,
    Summary,
    json_lines,
    ort_command,
    probes,
    run,
    wait_until,
)
from recordings import read_frames, report

NOBODY = 65534


def busy_script(models):
    return (
        f"load a path {models}/small.onnx\nload b bytes {models}/other.onnx\nload c path /missing.onnx\n"
        "run a plain 300 4 16 3\nrun a plain 5 4 3 1\nrun b binding 40 2 8 1\n"
    )


@pytest.mark.parametrize(
    "options",
    [["-f", "table"], ["-f", "json", "--events"], ["-f", "csv"], ["-f", "json", "--sample", "7"]],
    ids=["table", "json", "csv", "sampled"],
)
@pytest.mark.parametrize(
    "session", [["--ops", "--stacks"], ["--warmup", "9", "-n", "500", "--by", "host"]], ids=["ops", "warmup"]
)
def test_a_report_prints_exactly_what_the_live_run_did(onnx_models, tmp_path, options, session):
    recording, live = tmp_path / "run.itrace", tmp_path / "live"
    arguments = ["-w", recording, "-o", live, *options, *session, "--probe", "libonnxruntime:OrtGetApiBase"]
    result = run(*arguments, "--", *ort_command("c-1.31.1"), input=busy_script(onnx_models), stdin=None)
    assert result.returncode == 0, result.stderr
    assert "small.onnx" in live.read_text()
    assert run("report", recording, *options).stdout == live.read_text()


def test_modules_running_calls_and_periods_replay_too(start, trace, tmp_path):
    driver = start(*python_driver("torch"))
    tracer = trace("-p", driver.pid, "--ops", "--stacks", "--reset", "-w", tmp_path / "run.itrace")
    driver.ask("run net 5 2 16")
    first = tracer.summary()
    driver.ask("run net 3 2 16")
    driver.ask("start_endless")
    last = tracer.stop()
    assert (first.model("TinyNet")["inferences"], last.model("TinyNet")["inferences"]) == (5, 3)
    assert (last.model("Endless")["in_flight"], last["start_ns"]) == (
        1,
        first["start_ns"] + first["elapsed_ns"],
    )
    replayed = json_lines(run("report", "-f", "json", "--reset", tmp_path / "run.itrace").stdout)
    assert replayed == [tracer.ready, first, last]
    assert report(tmp_path / "run.itrace").model("TinyNet")["inferences"] == 8


def test_the_published_schema_reads_it_and_each_frame_stands_alone(subject, trace, tmp_path):
    tracer = trace("-p", subject.pid, *probes("quick"), "-w", tmp_path / "run.itrace")
    for _ in range(2):
        subject.ask("call quick 25 1 0")
        tracer.summary()
    total_ns = tracer.stop().function("quick")["latency_ns"]["sum"]
    frames = read_frames(tmp_path / "run.itrace")
    assert [frame.number for frame in frames] == list(range(len(frames)))
    assert sum(sum(frame.calls.duration_ns) for frame in frames) == total_ns
    with_calls = [frame for frame in frames if frame.calls.type]
    assert len(with_calls) >= 2
    assert all(
        ([each.text for each in frame.names], frame.processes[0].pid) == ([b"quick"], subject.pid)
        for frame in with_calls
    )


def test_after_sigkill_it_holds_all_but_the_last_second(subject, trace, tmp_path):
    tracer = trace("-p", subject.pid, *probes("quick"), "-w", tmp_path / "run.itrace", "-i", "0")
    subject.ask("call quick 700 1 0")
    time.sleep(1)
    tracer.process.send_signal(signal.SIGKILL)
    tracer.wait()
    summary = report(tmp_path / "run.itrace")
    assert (summary.function("quick")["calls"], summary.warning_codes) == (700, {"recording_cut"})


def test_it_is_private_to_the_user_who_called_sudo(tmp_path):
    recording = tmp_path / "run.itrace"
    recording.write_text("older")
    recording.chmod(0o644)
    sudo = ["env", f"SUDO_UID={NOBODY}", f"SUDO_GID={NOBODY}"]
    assert run("-w", recording, "--", "/bin/true", prefix=sudo).returncode == 0
    assert (recording.stat().st_mode & 0o777, recording.stat().st_uid) == (0o600, NOBODY)
    assert "no_runtime" in report(recording).warning_codes


@pytest.mark.parametrize(
    "target", [["-p", "4194300"], ["--", "/no/such/program"], ["-o", "/no/folder/out", "--", "true"]]
)
def test_a_run_that_fails_to_start_leaves_an_old_recording_alone(tmp_path, target):
    (tmp_path / "runs").mkdir()
    recording = tmp_path / "runs" / "run.itrace"
    recording.write_text("precious")
    assert run("-w", recording, *target).returncode != 0
    assert [path.read_text() for path in recording.parent.iterdir()] == ["precious"]


def test_rotation_bounds_the_disk_and_the_files_add_up(subject, trace, tmp_path):
    folder = tmp_path / "runs"
    folder.mkdir()
    tracer = trace("-p", subject.pid, *probes("quick"), "-w", folder / "run.itrace", "--max-size", "64K")
    subject.ask("call quick 40000 1 0")
    tracer.stop()
    files = sorted(folder.iterdir())
    assert [path.name for path in files] == ["run.itrace", "run.itrace.1", "run.itrace.2", "run.itrace.3"]
    assert sum(path.stat().st_size for path in files) <= 64 * 1024
    whole = report(*files)
    assert (
        whole.function("quick")["calls"]
        == sum(report(path).function("quick")["calls"] for path in files)
        > 5000
    )
    assert (whole.warning_codes, report(folder)) == ({"recording_partial"}, whole)
    assert run("report", folder, "--fail-if", "errors>0").returncode == 3
    run("-w", folder / "run.itrace", "--", "true")
    assert list(folder.iterdir()) == [folder / "run.itrace"]


def test_a_link_or_an_empty_name_is_refused(tmp_path):
    (tmp_path / "target").write_text("precious")
    (tmp_path / "link").symlink_to(tmp_path / "target")
    assert [run("-w", name, "--", "true").returncode for name in (tmp_path / "link", "")] == [1, 2]
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "target").read_text()) == (True, "precious")


def test_on_a_full_disk_the_summary_still_comes_and_the_status_is_1(subject, trace, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = (
        f'mount -t tmpfs -o size=16k none {disk} && "$@"; status=$?; cp {disk}/* {tmp_path}; exit $status'
    )
    arguments = ["-p", subject.pid, *probes("quick"), "-w", disk / "run.itrace"]
    tracer = trace(*arguments, prefix=["unshare", "--mount", "sh", "-c", script, "sh"])
    subject.ask("call quick 30000 1 0")
    wait_until(lambda: "No space left" in tracer.stderr)
    subject.end()
    summary = tracer.final(status=1)
    assert (summary.function("quick")["calls"], summary.warning_codes) == (30000, {"recording_failed"})
    assert "recording_cut" in report(tmp_path / "run.itrace").warning_codes


def test_a_report_needs_no_root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("open")
    script = f"open {SUBJECT}\ncall quick 3 1 0\n"
    run("-w", folder / "run.itrace", *probes("quick"), "--", SUBJECT_DRIVER, input=script, stdin=None)
    os.chown(folder / "run.itrace", NOBODY, NOBODY)
    folder.chmod(0o755)
    shutil.copy(INFERTRACE, folder)
    command = ["./infertrace", "report", "-f", "json", "run.itrace"]
    output = subprocess.run(
        command, cwd=folder, user=NOBODY, capture_output=True, text=True, check=True
    ).stdout
    assert Summary(json_lines(output)[-1]).function("quick")["calls"] == 3
