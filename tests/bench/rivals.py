"""What infertrace's cost is set beside: probes that do nothing, and bpftrace."""

import contextlib
import ctypes
import os
import signal
import struct
import tempfile
from pathlib import Path

from harness import Child, wait_until

BPF_CALL = {"x86_64": 321, "aarch64": 280}[os.uname().machine]
PROGRAM_LOAD, LINK_CREATE, KPROBE, UPROBE_MULTI = 5, 28, 2, 48
ENTRY = "@start[tid] = nsecs;"
EXITS = {
    "histogram": "@ns = hist(nsecs - @start[tid]);",
    "lines": 'printf("%d %lld\\n", tid, nsecs - @start[tid]);',
}


def bpf(command, layout, *values):
    kept = [ctypes.create_string_buffer(each) if isinstance(each, bytes) else each for each in values]
    attributes = struct.pack(
        layout, *(each if isinstance(each, int) else ctypes.addressof(each) for each in kept)
    )
    result = ctypes.CDLL(None, use_errno=True).syscall(BPF_CALL, command, attributes, len(attributes))
    assert result >= 0, os.strerror(ctypes.get_errno())
    return result


@contextlib.contextmanager
def empty_probes(pid, path, offsets):
    return_zero = struct.pack("QQ", 0xB7, 0x95)
    program = bpf(PROGRAM_LOAD, "IIQQ44xI", KPROBE, 2, return_zero, b"GPL", UPROBE_MULTI)
    packed = struct.pack(f"{len(offsets)}Q", *offsets)
    link = bpf(
        LINK_CREATE, "I4xI4xQQ16xI4xI4x", program, UPROBE_MULTI, os.fsencode(path), packed, len(offsets), pid
    )
    yield
    os.close(link)
    os.close(program)


@contextlib.contextmanager
def bpftrace(pid, path, address, job):
    """With a return probe, which is how bpftrace does it. The benchmarks' calls throw nothing."""
    place = f"{path}:{address:#x}"
    script = (
        f"uprobe:{place} {{ {ENTRY} }} uretprobe:{place} /@start[tid]/ "
        f"{{ {EXITS[job]} delete(@start[tid]); }}"
    )
    ready = 'interval:ms:50 /!@ready/ { @ready = 1; printf("ready\\n"); }'
    with tempfile.NamedTemporaryFile("r") as output:
        tracer = Child(["bpftrace", "--unsafe", "-p", pid, "-e", f"{script} {ready}"], stdout=output)
        try:
            wait_until(lambda: "ready" in Path(output.name).read_text() or tracer.process.poll() is not None)
            assert tracer.process.poll() is None, tracer.stderr
            yield
            tracer.send_signal(signal.SIGINT)
            tracer.wait()
            text = Path(output.name).read_text()
            assert "@ns" in text or text.count("\n") > 100, "bpftrace saw no call"
        finally:
            tracer.kill_group()
