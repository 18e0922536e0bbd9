"""Writes the scripts that gpu_driver plays, and starts it on NVIDIA's real libraries and the CUPTI double."""

import uuid
from pathlib import Path

from harness import CACHE, ROOT, TARGETS

AGENT = ROOT / "build" / "libinfertrace-cupti.so"
LIBCUDA = CACHE / "cuda-compat-13.2.0" / "cuda-compat" / "libcuda.so.1"
CUPTI = {
    12: CACHE / "cupti-12.9.79" / "nvidia" / "cuda_cupti" / "lib" / "libcupti.so.12",
    13: CACHE / "cupti-13.5.76" / "nvidia" / "cu13" / "lib" / "libcupti.so.13",
}
PLAYER = ["--catalog", Path(__file__).with_name("player.toml")]
MS = 10**6
# CUPTI's ids of runtime calls, and its kinds of copies and waits.
LAUNCH, GRAPH_LAUNCH, MEMCPY, MEMCPY_ASYNC, MEMSET_ASYNC, STREAM_SYNC, MALLOC, FREE = (
    211,
    311,
    31,
    41,
    51,
    131,
    20,
    22,
)
COPY_KINDS = {"HtoD": 1, "DtoH": 2, "DtoD": 8, "HtoH": 9, "PtoP": 10}
WAIT_KINDS = {"Event Sync": 1, "Stream Wait Event": 2, "Stream Sync": 3, "Context Sync": 4}
NO_TIME = -1


def gpu_command(*, cupti=13, fault="", agent=None, driver=LIBCUDA):
    variables = {
        "INFERTRACE_CUPTI": TARGETS / "libcupti_double.so",
        "REAL_CUPTI": CUPTI[cupti],
        "CUPTI_FAULT": fault,
    }
    variables |= {"CUDA_INJECTION64_PATH": agent} if agent else {}
    return ["env", *(f"{name}={value}" for name, value in variables.items()), TARGETS / "gpu_driver", driver]


class Script:
    """Steps in their order. Times are nanoseconds from the start.

    A call is recorded when it is played. Work on the device keeps its own times, and is recorded at the
    end or by `send`. CUPTI withholds its buffers meanwhile, unless `hold` with a detail of 0 says otherwise.
    """

    def __init__(self):
        self.lines = []
        self.correlation = 0

    def add(
        self,
        at,
        verb,
        *,
        thread=1,
        correlation=0,
        start=0,
        duration=0,
        device=0,
        stream=7,
        detail=0,
        size=0,
        name="-",
    ):
        words = [thread, at, verb, correlation, start, duration, device, stream, detail, size, name or "-"]
        self.lines.append(" ".join(str(word).replace("\n", " ") for word in words))

    def call(self, at, call_id, duration=1000, **fields):
        """Returns its correlation id."""
        self.correlation += 1
        self.add(at, "runtime", correlation=self.correlation, detail=call_id, duration=duration, **fields)
        return self.correlation

    def kernel(self, at, start, duration, name="gemm", *, thread=1, **fields):
        correlation = self.call(at, LAUNCH, thread=thread)
        self.add(
            at,
            "kernel",
            correlation=correlation,
            start=start,
            duration=duration,
            name=name,
            thread=thread,
            **fields,
        )

    def save(self, folder):
        """Returns the command that plays it."""
        path = folder / f"script-{uuid.uuid4()}"
        path.write_text("".join(line + "\n" for line in self.lines))
        return f"play {path}"
