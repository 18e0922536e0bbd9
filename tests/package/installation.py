"""An installed infertrace, in a sandbox from which the checkout and its build tree are hidden."""

import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness import ROOT, assert_counts_match, run

BUILD = ROOT / "build"
AGENTS = {"JVM agent": "libinfertrace-java.so", "CUPTI agent": "libinfertrace-cupti.so"}
# A prefix that drops the harness's own program from the command, and runs its first argument instead.
INSTEAD = ["sh", "-c", 'shift; exec "$0" "$@"']


class Packages(NamedTuple):
    deb: Path
    tarball: Path


def output_of(*command, **options):
    result = subprocess.run([str(each) for each in command], text=True, capture_output=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cpack(folder, *arguments):
    """With a strict umask, which must not show in the packages."""
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, *arguments, umask=0o077)


def unpack_tarball(tarball, folder):
    folder.mkdir(parents=True)
    output_of("tar", "-xf", tarball, "-C", folder, "--strip-components=1")
    return folder


def hide_checkout(sandbox):
    checkout = shlex.quote(str(ROOT))
    assert sandbox.shell(f"mount -t tmpfs none {checkout}; ls -A {checkout}") == ""


class Installation:
    """`program` is what a user types, and `prefix` where its files are. `enter` is a chroot, if any."""

    def __init__(self, sandbox, program, prefix, enter=()):
        self.sandbox = sandbox
        self.program = program
        self.prefix = Path(prefix)
        self.enter = list(enter)

    def output_of(self, *command):
        return output_of(*self.sandbox.prefix, *self.enter, *command)

    def run(self, *arguments):
        return run(*arguments, prefix=[*self.sandbox.prefix, *self.enter, *INSTEAD, self.program])

    def trace(self, *arguments, **options):
        return self.sandbox.trace(*arguments, prefix=[*self.enter, *INSTEAD, self.program], **options)

    def start_onnxruntime(self, workload):
        driver = self.sandbox.start(*self.enter, workload / "ort_driver", workload / "libonnxruntime.so")
        assert driver.ask("load m file", workload / "small.onnx")["errors"] == 0
        return driver

    def assert_traces_onnxruntime(self, workload, *arguments):
        driver = self.start_onnxruntime(workload)
        tracer = self.trace("-p", driver.inner_pid, *arguments)
        replies = [driver.ask("run m plain 50 4 16 1"), driver.ask("run m plain 3 4 5 1")]
        row = tracer.stop().model("small.onnx")
        assert (row["inferences"], row["errors"]) == (53, 3)
        assert_counts_match(row, *replies)

    def assert_has_every_part(self):
        first, *others = self.run("--version").stdout.splitlines()
        assert first == run("--version").stdout.splitlines()[0]
        parts = dict(line.split(": ", 1) for line in others)
        for name, library in AGENTS.items():
            assert parts[name] == f"yes, {self.prefix}/lib/infertrace/{library}"
        assert parts["OTLP"] == "yes"
