"""Ten minutes of attaching to long-lived servers of real runtimes, beside an agent among short-lived ones."""

import hashlib
import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from frameworks import python_driver
from harness import TARGETS, Tracer, children_of, memory_mb, ort_command, process_state, wait_until

SECONDS = int(os.environ.get("SOAK_SECONDS", "600"))
CYCLES = SECONDS // 3
CHURN_PER_CYCLE = 8


class Server:
    """`work` is a command with a place for a count. `modes` are the options to trace it with."""

    def __init__(self, driver, load, work, modes):
        self.driver, self.work, self.modes = driver, work, modes
        if load:
            assert driver.ask(load)["errors"] == 0
        self.expected = self.reply_to(self.begin())
        self.code = self.digest_code()

    def begin(self):
        self.driver.tell(self.work)
        return self.driver

    @staticmethod
    def reply_to(driver):
        return driver.next_line() | {"sum_ns": 0}

    def finish(self):
        assert self.reply_to(self.driver) == self.expected

    def digest_code(self):
        digests = {}
        with open(f"/proc/{self.driver.pid}/mem", "rb", buffering=0) as memory:
            for line in Path(f"/proc/{self.driver.pid}/maps").read_text().splitlines():
                if " r-xp " in line and " /" in line:
                    start, end = (int(each, 16) for each in line.split()[0].split("-"))
                    digests[line] = hashlib.sha1(os.pread(memory.fileno(), end - start, start)).digest()
        return digests

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.driver.pid}/fd"))


def kernel_objects(pid):
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir() if path.exists())
    return set(re.findall(r"^(prog|map)_id:\s+(\d+)", text, re.MULTILINE))


def is_freed(kind, number):
    command = ["/usr/sbin/bpftool", kind, "show", "id", number]
    return subprocess.run(command, capture_output=True, check=False).returncode != 0


def inferences(summary):
    return sum(row["inferences"] for row in summary["models"])


def cycle(server, own, chance, recording):
    """Attaches and detaches, both while the server works, and counts exactly in between."""
    ending = chance.choices(["SIGINT", "SIGKILL", "SIGKILL while attaching"], [6, 3, 1])[0]
    mode = chance.choice([[], ["-w", recording], *server.modes])
    server.begin()
    tracer = own(Tracer("-p", server.driver.pid, *mode))
    objects = set()
    if ending != "SIGKILL while attaching":
        tracer.await_ready()
        server.finish()
        before = inferences(tracer.summary())
        server.begin()
        server.finish()
        summary = tracer.summary()
        assert (inferences(summary) - before, summary["lost"]["events"]) == (server.expected["calls"], 0), (
            mode
        )
        objects = kernel_objects(tracer.pid)
        assert objects
        server.begin()
    time.sleep(chance.uniform(0, 0.4 if ending == "SIGKILL while attaching" else 0.02))
    if ending == "SIGINT":
        tracer.stop()
    else:
        tracer.send_signal(signal.SIGKILL)
    server.finish()
    tracer.kill_group()
    wait_until(lambda: all(is_freed(*each) for each in objects))
    return ending


def temporary_files():
    return {*Path("/tmp").glob("infertrace-*"), *Path("/tmp").glob(".attach_pid*")}


@pytest.fixture
def servers(start, start_jvm, onnx_models, gguf_models):
    model, detail = onnx_models / "large.onnx", [["--ops"], ["--stacks"]]
    return [
        Server(start(*ort_command("c-1.31.1")), f"load a path {model}", "run a plain 200 8 256 2", detail),
        Server(
            start(*ort_command("wheel-1.32.0")), f"load a path {model}", "run a plain 200 8 256 2", detail
        ),
        Server(
            start(TARGETS / "llama_driver"),
            f"load a path {gguf_models}/tiny.gguf",
            "decode a 200 1 1",
            detail,
        ),
        Server(start(*python_driver("torch")), None, "run net 300 2 16", detail),
        Server(start(*python_driver("tensorflow")), None, "run score 100 4 16", detail),
        Server(
            start_jvm(), f"load a onnxruntime {model}", "run a 200 8 256 2", [["--java"], ["--stacks"]] * 2
        ),
    ]


@pytest.mark.timeout(3 * SECONDS + 300)
@pytest.mark.parametrize("jdk", [17], indirect=True)
def test_soak(servers, own, sandbox, start_ort, private_ort, onnx_models, tmp_path):
    start_ort()
    agent = sandbox.serve(prefix=["env", f"INFERTRACE_LOCK_FILE={tmp_path}/agent.lock"])
    script = f"load m file {onnx_models / 'small.onnx'}\\nrun m plain 3 2 16 1\\n"
    churn = (
        f"for _ in $(seq {CHURN_PER_CYCLE}); do printf '{script}' | {TARGETS}/ort_driver {private_ort}; done"
    )
    files, descriptors = temporary_files(), [server.descriptors() for server in servers]
    chance, endings, agent_sizes, began = random.Random(1), Counter(), [], time.monotonic()

    for done in range(1, CYCLES + 1):
        endings[cycle(servers[done % len(servers)], own, chance, tmp_path / f"{done}.itrace")] += 1
        sandbox.shell(churn)
        sandbox.await_metric("inferences_total", 3 * CHURN_PER_CYCLE * done)
        while time.monotonic() - began < done * SECONDS / CYCLES:
            for server in chance.sample(servers, 2):
                server.begin()
                server.finish()
        if done in (CYCLES // 4, CYCLES):
            sandbox.await_metric("traced_processes", 1)
            agent_sizes.append((memory_mb(agent.outer_pid), len(os.listdir(f"/proc/{agent.outer_pid}/fd"))))

    print(
        f"\n{time.monotonic() - began:.0f} s, {dict(endings)}; the agent's MB and descriptors: {agent_sizes}"
    )
    (early_mb, early_descriptors), (late_mb, late_descriptors) = agent_sizes
    assert (late_mb < early_mb + 2, late_descriptors <= early_descriptors) == (True, True)
    assert agent.stop()["lost"]["events"] == 0
    assert temporary_files() <= files
    for server, before in zip(servers, descriptors, strict=True):
        assert server.digest_code().items() >= server.code.items()
        assert process_state(server.driver.pid) in "RS" and children_of(server.driver.pid) == []
        # A JVM keeps the socket of its attach listener.
        assert server.descriptors() <= before + 1
        assert server.driver.end() == 0
