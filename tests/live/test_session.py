"""The lock, the off switches, and life under a real sudo."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import INFERTRACE, SUBJECT, SUBJECT_DRIVER, Tracer, probes, run, trace_command, wait_until

NOBODY = pwd.getpwnam("nobody")


def test_a_second_session_is_turned_away_with_the_holders_details(subject, trace, tmp_path):
    first = trace("-p", subject.pid)
    kept = tmp_path / "earlier.json"
    kept.write_text("earlier results")
    second = run("-p", subject.pid, "-o", kept)
    assert (second.returncode, kept.read_text()) == (75, "earlier results")
    for part in (f"pid {first.pid} ", f"-p {subject.pid}", "running for", "--wait"):
        assert part in second.stderr
    assert run("-p", subject.pid, "--wait=100ms").returncode == 75
    assert f"pid {first.pid} " in run("doctor").stdout


def test_a_waiting_session_starts_when_the_holder_is_killed(subject, trace, own):
    first = trace("-p", subject.pid)
    second = own(Tracer("-p", subject.pid, "--wait", *probes("plain")))
    wait_until(lambda: "waiting for another session" in second.stderr)
    first.process.kill()
    second.await_ready()
    subject.ask("call plain 2 1 0")
    assert second.stop().function("plain")["calls"] == 2


def test_a_wait_can_be_interrupted(subject, trace, own):
    trace("-p", subject.pid)
    second = own(Tracer("-p", subject.pid, "--wait"))
    wait_until(lambda: "waiting for another session" in second.stderr)
    second.process.send_signal(signal.SIGINT)
    assert second.wait() == 0


def test_a_command_that_outlives_a_killed_tracer_does_not_keep_the_lock(trace):
    first = trace("--", "sleep", "1000")
    first.process.kill()
    first.wait()
    assert run("--", "true").returncode == 0


@pytest.mark.parametrize("kind", ["content", "link", "foreign"])
def test_a_file_that_is_not_a_lock_is_left_alone(tmp_path, kind):
    precious = tmp_path / "precious"
    precious.write_text("" if kind == "foreign" else "data")
    path = tmp_path / "link" if kind == "link" else precious
    if kind == "link":
        path.symlink_to(precious)
    elif kind == "foreign":
        os.chown(precious, NOBODY.pw_uid, NOBODY.pw_gid)
    before = precious.read_text()
    result = run("--lock-file", path, "--", "true")
    assert (result.returncode, precious.read_text()) == (1, before)
    assert "--lock-file" in result.stderr


def test_a_target_can_opt_out(start, tmp_path):
    command = ["env", "INFERTRACE_DISABLE=1", SUBJECT_DRIVER]
    result = run("-p", start(*command).pid)
    assert result.returncode == 77
    assert "opted out" in result.stderr
    script = [f"open {SUBJECT}", "call plain 5 1 0"]
    summary, replies = trace_command(command, script, *probes("plain"), folder=tmp_path)
    assert (summary["functions"], replies[1]["calls"]) == ([], 5)
    assert "opted_out" in summary.warning_codes


@pytest.fixture
def as_user(tmp_path):
    """Runs a shell script as `nobody`, who may use sudo, with an /etc and a /run that only it sees."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        os.chown(home, NOBODY.pw_uid, NOBODY.pw_gid)
        shutil.copy(INFERTRACE, home)
        for layer in ("upper", "work"):
            (tmp_path / layer).mkdir()
        setup = f"""
            mount -t overlay none -o lowerdir=/etc,upperdir={tmp_path}/upper,workdir={tmp_path}/work /etc
            mount -t tmpfs none /run
            printf 'Defaults !fqdn\\nnobody ALL=(ALL) NOPASSWD: ALL\\n' > /etc/sudoers.d/test
            echo "127.0.0.1 $(uname -n)" >> /etc/hosts
            exec setpriv --reuid={NOBODY.pw_uid} --regid={NOBODY.pw_gid} --clear-groups sh -c "$0"
        """

        def run_script(script):
            command = ["unshare", "--mount", "sh", "-ec", setup, script]
            environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
            return subprocess.run(
                command, cwd=home, env=environment, capture_output=True, text=True, check=False
            )

        yield run_script


def test_without_root_the_message_names_sudo(as_user):
    result = as_user("./infertrace -p $$")
    assert (result.returncode, result.stdout) == (77, "")
    assert "sudo" in result.stderr


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sudo INFERTRACE_DISABLE=1 ./infertrace -- true", "INFERTRACE_DISABLE"),
        ("INFERTRACE_DISABLE=1 sudo ./infertrace -- true", "INFERTRACE_DISABLE"),
        (
            "sudo install -D /dev/null /etc/infertrace/disabled; sudo ./infertrace -- true",
            "/etc/infertrace/disabled",
        ),
    ],
)
def test_the_off_switches_work_through_sudo(as_user, script, cause):
    result = as_user(script)
    assert result.returncode == 77
    assert cause in result.stderr


def test_under_sudo_the_command_and_the_results_belong_to_the_caller_and_the_lock_to_root(as_user):
    result = as_user(
        "sudo ./infertrace -o out -- id -un; stat -c %U out; stat -c '%U %a' /run/infertrace/lock"
    )
    assert result.stdout.splitlines() == ["nobody", "nobody", "root 600"]


def test_a_command_may_itself_use_sudo(as_user):
    result = as_user("sudo ./infertrace -o out -- sudo sh -c 'id -un; true'")
    assert (result.returncode, result.stdout) == (0, "root\n")
