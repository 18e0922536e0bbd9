"""Serves two models with ONNX Runtime, and has infertrace attach to this very process."""

import contextlib
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

from tiny_models import write_mlp

INFERTRACE = Path(__file__).resolve().parent.parent / "build" / "infertrace"
RANKER_WIDTH = 256
EMBEDDER_WIDTH = 512


def load(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def infer(session: onnxruntime.InferenceSession, batch: int, width: int) -> None:
    with contextlib.suppress(onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"x": np.ones((batch, width), np.float32)})


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        ranker = load(write_mlp(Path(folder, "ranker.onnx"), RANKER_WIDTH, layers=4))
        embedder_path = write_mlp(Path(folder, "embedder.onnx"), EMBEDDER_WIDTH, layers=6)
        embedder = None

        command = [str(INFERTRACE), "-p", str(os.getpid()), "--no-children", "-d", "4s"]
        if os.geteuid() != 0:
            subprocess.run(["sudo", "-v"], check=True)
            command.insert(0, "sudo")
        print("$", *command, flush=True)
        tracer = subprocess.Popen(command)

        # One model is there before the trace, and the other is loaded during it.
        load_at = time.monotonic() + 1.5
        for request in itertools.count(1):
            if tracer.poll() is not None:
                break
            is_malformed = request % 200 == 0
            infer(ranker, random.choice([1, 4, 8, 32]), RANKER_WIDTH + is_malformed)
            if time.monotonic() > load_at:
                embedder = embedder or load(embedder_path)
                infer(embedder, 16, EMBEDDER_WIDTH)
            time.sleep(0.001)
        return tracer.returncode


if __name__ == "__main__":
    sys.exit(main())
