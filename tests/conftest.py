import os
from pathlib import Path

import pytest

from harness import LLAMA, SUBJECT, SUBJECT_DRIVER, Child, Tracer
from models import write_decoder, write_encoder
from tiny_models import write_mlp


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
    write_mlp(folder / "large.onnx", width=256, layers=4)
    return folder


@pytest.fixture(scope="session")
def gguf_models(tmp_path_factory):
    if not Path(LLAMA, ".complete").exists():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("llama.cpp comes from conda-forge, which needs micromamba on PATH")
    folder = tmp_path_factory.mktemp("gguf")
    write_decoder(folder / "tiny.gguf")
    write_decoder(folder / "draft.gguf")
    write_encoder(folder / "encoder.gguf")
    return folder
