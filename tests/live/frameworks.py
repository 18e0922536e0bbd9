"""The commands that start the drivers of PyTorch, TensorFlow, LiteRT and OpenVINO."""

from harness import CACHE, ROOT

FRAMEWORKS = CACHE / "frameworks"
WHISPER = CACHE / "whisper.cpp-1.8.3"
# PyPI's wheel under Debian's stripped Python, and conda-forge's builds.
PYTHONS = {"3.11": FRAMEWORKS} | {
    version: CACHE / f"pytorch-2.10.0-python-{version}" for version in ("3.12", "3.13", "3.14")
}
# Nothing phones home, and PyPI's torch finds its stand-ins for NVIDIA's libraries.
ENVIRONMENT = [
    "env",
    "HF_HUB_OFFLINE=1",
    "HF_HUB_DISABLE_TELEMETRY=1",
    # On Intel's CPUs TensorFlow would use other kernels, with other names.
    "TF_ENABLE_ONEDNN_OPTS=0",
    "TF_CPP_MIN_LOG_LEVEL=2",
    f"LD_LIBRARY_PATH={FRAMEWORKS / 'cuda-stubs'}",
]


def python_driver(name, prefix=FRAMEWORKS):
    return [*ENVIRONMENT, prefix / "bin" / "python", ROOT / "tests" / "targets" / f"{name}_driver.py"]


def calls_by_name(rows):
    return {row["name"]: row["calls"] for row in rows}


def assert_calls_match(row, *replies):
    """For a runtime whose batch size is not read."""
    own = [sum(reply[key] for reply in replies) for key in ("calls", "errors")]
    assert [row["inferences"], row["errors"]] == own
