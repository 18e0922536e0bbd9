"""A pid, mount and network namespace of a test's own, in which -a finds only what the test has started."""

import contextlib
import ctypes
import http.client
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import PATIENCE_S, ROOT, Child, Tracer, children_of, process_state, run, wait_until

DEPLOY = ROOT / "tools" / "deploy"
PORT = 9863


class Metrics(list):
    """Each is a name, its labels and its value."""

    def __init__(self, text):
        self.text = text
        lines = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.MULTILINE)
        super().__init__(
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in lines
        )

    def of(self, name, **wanted):
        return [
            (labels, value)
            for each, labels, value in self
            if each == f"infertrace_{name}" and wanted.items() <= labels.items()
        ]

    def total(self, name, **wanted):
        return sum(value for _, value in self.of(name, **wanted))


class InnerTracer(Tracer):
    """nsenter stands between, and passes no signal on."""

    @property
    def outer_pid(self):
        return wait_until(lambda: children_of(self.pid))[0]

    def send_signal(self, number):
        os.kill(self.outer_pid, number)

    @contextlib.contextmanager
    def paused(self):
        self.send_signal(signal.SIGSTOP)
        wait_until(lambda: process_state(self.pid) == "T")
        yield
        self.process.send_signal(signal.SIGCONT)
        self.send_signal(signal.SIGCONT)


class Sandbox:
    def __init__(self, own, lock):
        self.own = own
        # The shell stays, as the init that reaps orphans.
        holder = own(
            Child(
                [
                    "unshare",
                    "--pid",
                    "--kill-child",
                    "--mount-proc",
                    "--net",
                    "sh",
                    "-c",
                    "ip link set lo up; echo {}; read _",
                ]
            )
        )
        holder.next_line()
        self.pid = children_of(holder.pid)[0]
        self.prefix = [
            "env",
            f"INFERTRACE_LOCK_FILE={lock}",
            "nsenter",
            "--target",
            self.pid,
            "--pid",
            "--mount",
            "--net",
        ]

    def shell(self, script, **options):
        command = [*map(str, self.prefix), "sh", "-ec", script]
        return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout

    def start(self, *command, **options):
        """Starts a driver. `inner_pid` is what the tracer calls it."""
        driver = self.own(Child([*self.prefix, *command], **options))
        driver.next_line()
        driver.outer_pid = children_of(driver.pid)[0]
        driver.inner_pid = int(
            re.search(r"NSpid:.*\t(\d+)", Path(f"/proc/{driver.outer_pid}/status").read_text())[1]
        )
        return driver

    def launch(self, *arguments, prefix=(), verb=None):
        return self.own(InnerTracer(*arguments, prefix=[*self.prefix, *prefix], verb=verb))

    def trace(self, *arguments, **options):
        return self.launch(*arguments, **options).await_ready()

    def serve(self, *arguments, **options):
        return self.trace(*arguments, verb="serve", **options)

    def run(self, *arguments):
        return run(*arguments, prefix=self.prefix)

    def socket(self):
        def make():
            with open(f"/proc/{self.pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return socket.socket()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(make).result()

    def connect(self, port=PORT):
        connection = self.socket()
        connection.settimeout(PATIENCE_S)
        connection.connect(("127.0.0.1", port))
        return connection

    def get(self, path, port=PORT):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        with self.connect(port) as connection.sock:
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def metrics(self):
        status, text = self.get("/metrics")
        assert status == 200
        return Metrics(text)

    def await_metric(self, name, value, **labels):
        wait_until(
            lambda: (metrics := self.metrics()).of(name, **labels) and metrics.total(name, **labels) == value
        )
        return self.metrics()
