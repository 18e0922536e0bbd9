"""Starts targets and tracers, talks to them, and makes sure that none outlives its test."""

import contextlib
import json
import math
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
INFERTRACE = ROOT / "build" / "infertrace"
TARGETS = ROOT / "build" / "targets"
CACHE = Path(os.environ.get("INFERTRACE_CACHE", Path.home() / ".cache" / "infertrace"))
LLAMA = CACHE / "llama.cpp-9222"
SUBJECT = TARGETS / "libsubject.so"
SUBJECT_DRIVER = TARGETS / "subject_driver"
ARCH = "x64" if os.uname().machine == "x86_64" else "arm64"

IS_GUEST = "INFERTRACE_TEST_GUEST" in os.environ

# Bounds a hang. It is no statement about speed.
PATIENCE_S = 300 if IS_GUEST else 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return result


def process_state(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    return None


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def open_files(pid):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield str(link.readlink())


def code_of(pid, path):
    """The bytes of a file's code as they are in a process's memory."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    span = next(line for line in lines if "r-xp" in line and line.endswith(str(path))).split()[0]
    start, end = (int(address, 16) for address in span.split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), end - start, start)


def memory_mb(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def run(*arguments, prefix=(), program=INFERTRACE, **options):
    """Runs infertrace to its end."""
    command = [str(each) for each in (*prefix, program, *arguments)]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(command, text=True, timeout=PATIENCE_S, check=False, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def ort_command(runtime):
    """The command for a runtime such as 'wheel-1.20.1' or 'c-1.14.0'."""
    folder = CACHE / f"onnxruntime-{runtime}"
    if runtime.startswith("wheel"):
        return ["env", f"PYTHONPATH={folder}", sys.executable, ROOT / "tests" / "targets" / "ort_driver.py"]
    return [TARGETS / "ort_driver", ort_library(runtime)]


def ort_library(runtime, arch=ARCH):
    return min((CACHE / f"onnxruntime-{runtime}" / arch).glob("libonnxruntime.so*"))


def probes(*names, library="libsubject*"):
    return [word for name in names for word in ("--probe", f"{library}:{name}")]


class Child:
    """A process in a group of its own that prints lines of JSON."""

    def __init__(self, command, **options):
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 - lives as long as the process
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.errors} | options
        self.process = subprocess.Popen(
            [str(each) for each in command], text=True, process_group=0, **options
        )
        self.pid = self.process.pid
        self.lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout or ():
            self.lines.put(line)
        self.lines.put(None)

    @property
    def stderr(self):
        return os.pread(self.errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def next_line(self):
        line = self.lines.get(timeout=PATIENCE_S)
        assert line is not None, f"ended with {self.process.wait()}: {self.stderr}"
        return json.loads(line)

    def tell(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def ask(self, *words):
        self.tell(*words)
        return self.next_line()

    def wait(self):
        return self.process.wait(PATIENCE_S)

    def end(self):
        self.process.stdin.close()
        return self.wait()

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: process_state(self.pid) == "T")
        yield
        self.process.send_signal(signal.SIGCONT)

    def send_signal(self, number):
        self.process.send_signal(number)

    def kill_group(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        self.errors.close()


class Summary(dict):
    def _one(self, table, key, name):
        rows = [row for row in self[table] if row[key] == name]
        assert len(rows) == 1, (
            f"expected one row for {name}: {[row[key] for row in self[table]]}, {self['warnings']}"
        )
        return rows[0]

    def model(self, name):
        return self._one("models", "model", name)

    def function(self, name):
        return self._one("functions", "name", name)

    @property
    def warning_codes(self):
        return {warning["code"] for warning in self["warnings"]}

    def warning(self, code):
        return self._one("warnings", "code", code)["message"]


class Tracer(Child):
    """An infertrace that prints JSON, and is ready."""

    def __init__(self, *arguments, prefix=(), verb=None, **options):
        super().__init__([*prefix, INFERTRACE, *filter(None, [verb]), "-f", "json", *arguments], **options)
        self.calls = []
        self.ready = None

    def await_ready(self):
        self.ready = self.next_line()
        assert self.ready["type"] == "ready"
        return self

    def next_summary(self):
        while (line := self.next_line())["type"] != "summary":
            self.calls.append(line)
        return Summary(line)

    def summary(self):
        self.send_signal(signal.SIGUSR1)
        return self.next_summary()

    def final(self, status=0):
        while not (summary := self.next_summary())["final"]:
            pass
        assert self.wait() == status, self.stderr
        return summary

    def stop(self):
        self.send_signal(signal.SIGINT)
        return self.final()

    def await_gaps(self, count):
        """Waits until that many new libraries or children have been probed."""
        wait_until(lambda: self.summary()["gaps"]["count"] >= count)


def trace_command(command, script, *arguments, folder, prefix=()):
    """Traces a driver from its start. Returns the final summary and the driver's replies."""
    output = folder / "trace.json"
    result = run(
        "-f",
        "json",
        "-o",
        output,
        *arguments,
        "--",
        *command,
        prefix=prefix,
        input="\n".join(script) + "\n",
        stdin=None,
    )
    assert result.returncode == 0, result.stderr
    return Summary(json_lines(output.read_text())[-1]), json_lines(result.stdout)[1:]


def assert_counts_match(row, *replies):
    """The tracer's counts equal the sum of the program's own."""
    own = {key: sum(reply[key] for reply in replies) for key in ("calls", "errors", "items")}
    assert {"calls": row["inferences"], "errors": row["errors"], "items": row["items"]} == own


def assert_latency_matches(tracer, model, run_round):
    """The traced mean is within 5% or 30 us of the program's own, in most of several rounds.

    Not in all: when the host preempts the program just outside the traced function, only its clock runs.
    """
    means = []
    traced_ns = 0
    for _ in range(9):
        own = run_round()
        before_ns, traced_ns = traced_ns, tracer.summary().model(model)["latency_ns"]["sum"]
        means.append(((traced_ns - before_ns) / own["calls"], own["sum_ns"] / own["calls"]))
    traced, own = sorted(means, key=lambda pair: pair[0] / pair[1])[len(means) // 2]
    assert traced == pytest.approx(own, rel=0.05, abs=30_000), means


def size_for_a_millisecond(run_size):
    """The batch size at which a call takes just over 1 ms. `run_size` makes calls and returns the reply."""
    size = 32
    for _ in range(4):
        replies = [run_size(size) for _ in range(5)]
        size = math.ceil(size * 1e6 / min(reply["sum_ns"] / reply["calls"] for reply in replies))
    return size


def in_cgroup(folder):
    """A prefix for a command."""
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', folder]
