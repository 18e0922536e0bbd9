import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from frameworks import PYTHONS, WHISPER, python_driver
from harness import LLAMA, ROOT, SUBJECT, SUBJECT_DRIVER, TARGETS, Child, Tracer, ort_library, wait_until
from jvm import JARS, JDK_17, JDK_25, java_command
from llama_server import free_port, is_healthy
from models import write_decoder, write_encoder, write_whisper
from sandbox import Sandbox
from scripts import LIBCUDA
from tiny_models import write_mlp


def require_from_conda(path, name):
    if not path.exists():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report(f"{name} comes from conda-forge, which needs micromamba on PATH")


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    """Keeps each test from the host's lock, from the caller's sudo, and from phoning home."""
    monkeypatch.setenv("INFERTRACE_LOCK_FILE", str(tmp_path / "lock"))
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    for name in ("SUDO_UID", "SUDO_GID", "COLUMNS", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def own():
    """Takes a Child, and kills its process group when the test ends."""
    children = []

    def adopt(child):
        children.append(child)
        return child

    yield adopt
    for child in reversed(children):
        child.kill_group()


@pytest.fixture
def start(own):
    """Starts a driver and waits until it is ready."""

    def start_driver(*command, **options):
        driver = own(Child(command, **options))
        driver.next_line()
        return driver

    return start_driver


@pytest.fixture
def trace(own):
    def start_tracer(*arguments, **options):
        return own(Tracer(*arguments, **options)).await_ready()

    return start_tracer


@pytest.fixture
def subject(start):
    driver = start(SUBJECT_DRIVER)
    assert driver.ask("open", SUBJECT)["errors"] == 0
    return driver


@pytest.fixture(scope="session")
def onnx_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    write_mlp(folder / "small.onnx", width=16, layers=2)
    write_mlp(folder / "other.onnx", width=8, layers=1)
    write_mlp(folder / "deep.onnx", width=256, layers=16)
    write_mlp(folder / "large.onnx", width=256, layers=4)
    return folder


@pytest.fixture(scope="session")
def gguf_models(tmp_path_factory):
    require_from_conda(LLAMA, "llama.cpp")
    folder = tmp_path_factory.mktemp("gguf")
    write_decoder(folder / "tiny.gguf")
    write_decoder(folder / "draft.gguf")
    write_decoder(folder / "deep.gguf", layers=120)
    write_encoder(folder / "encoder.gguf")
    return folder


@pytest.fixture
def libcuda():
    require_from_conda(LIBCUDA, "NVIDIA's driver library")


@pytest.fixture(params=PYTHONS)
def torch_command(request):
    require_from_conda(PYTHONS[request.param], "This Python")
    return python_driver("torch", PYTHONS[request.param])


@pytest.fixture(scope="session")
def tensorflow():
    """One driver for all tests, since it takes long to start."""
    driver = Child(python_driver("tensorflow"))
    driver.next_line()
    yield driver
    driver.kill_group()


@pytest.fixture(scope="session")
def whisper_model(tmp_path_factory):
    require_from_conda(WHISPER, "whisper.cpp")
    return write_whisper(tmp_path_factory.mktemp("whisper") / "speech.bin")


@pytest.fixture(scope="session")
def java_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    sources = (ROOT / "tests" / "targets" / "java").glob("*.java")
    subprocess.run(
        [
            JDK_17 / "bin" / "javac",
            "-proc:none",
            "-Xlint:all,-classfile,-path",
            "-Werror",
            "-cp",
            JARS,
            "-d",
            folder,
            *sources,
        ],
        check=True,
    )
    return folder


@pytest.fixture(params=[17, 25])
def jdk(request):
    if request.param == 17:
        return JDK_17
    require_from_conda(JDK_25, "JDK 25")
    return JDK_25


@pytest.fixture
def start_jvm(start, jdk, java_classes, tmp_path):
    """Starts the driver with these flags. The files that a killed JVM leaves in /tmp are removed."""
    started = []

    def start_with(*flags):
        started.append(start(*java_command(jdk, java_classes, f"-Djava.io.tmpdir={tmp_path}", *flags)))
        return started[-1]

    yield start_with
    for driver in started:
        for name in (f".java_pid{driver.pid}", f"perf-{driver.pid}.map"):
            Path("/tmp", name).unlink(missing_ok=True)


@pytest.fixture
def sandbox(own, tmp_path):
    return Sandbox(own, tmp_path / "lock")


@pytest.fixture
def private_ort(tmp_path):
    """A probe on a whole file traps every process that maps it, so tests of -a have a copy of their own."""
    return Path(shutil.copy(ort_library("c-1.20.1"), tmp_path / "libonnxruntime.so"))


@pytest.fixture
def start_ort(sandbox, private_ort, onnx_models):
    """Starts a driver that has loaded small.onnx as `m`."""

    def start_with(*prefix, library=private_ort, place=sandbox):
        driver = place.start(*prefix, TARGETS / "ort_driver", library)
        assert driver.ask("load m file", onnx_models / "small.onnx")["errors"] == 0
        return driver

    return start_with


@pytest.fixture
def cgroup():
    """Makes a cgroup under one of the test's own, in the version 2 hierarchy or that of a controller."""
    tops = []

    def make(path, controller=None):
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        first = [each[1] for each in mounts if each[2] == "cgroup" and controller in each[3].split(",")]
        tops.append(
            Path(
                (first or [each[1] for each in mounts if each[2] == "cgroup2"])[0],
                f"infertrace-test-{os.getpid()}",
            )
        )
        (tops[-1] / path).mkdir(parents=True, exist_ok=True)
        return tops[-1] / path

    yield make
    for top in set(tops):
        for folder, _, _ in os.walk(top, topdown=False):
            for pid in Path(folder, "cgroup.procs").read_text().split():
                with contextlib.suppress(ProcessLookupError):
                    Path(top.parent, "cgroup.procs").write_text(pid)
            wait_until(
                lambda folder=folder: (
                    subprocess.run(["rmdir", folder], check=False, capture_output=True).returncode == 0
                )
            )


@pytest.fixture
def start_llama_server(own):
    def start_with(model, *flags):
        port = free_port()
        options = ["-m", model, "--host", "127.0.0.1", "--port", port, "--offline", "-t", 1, *flags]
        server = own(Child([LLAMA / "bin" / "llama-server", *options]))
        server.port = port
        wait_until(lambda: is_healthy(port))
        return server

    return start_with
