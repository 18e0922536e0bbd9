"""The tracer is root, and a target must not be able to use that. Each trap leads to a file of the test's."""

import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest

from harness import (
    SUBJECT,
    Tracer,
    memory_mb,
    open_files,
    ort_command,
    ort_library,
    probes,
    process_state,
    wait_until,
)

# Calls a function of the test library from code that it has made itself, as a JIT does.
JIT_DRIVER = """if True:
    import ctypes, mmap, sys
    function = ctypes.cast(ctypes.CDLL(sys.argv[1]).quick, ctypes.c_void_p).value
    code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    # push %rax; movabs $function, %rax; call *%rax; pop %rcx; ret
    code.write(b"\\x50\\x48\\xb8" + function.to_bytes(8, "little") + b"\\xff\\xd0\\x59\\xc3")
    call = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long)(ctypes.addressof(ctypes.c_char.from_buffer(code)))
    print("{}", flush=True)
    for line in sys.stdin:
        print('{"checksum": %d}' % call(1), flush=True)
"""
EVERYWHERE = "0 7fffffffffff planted\n"


@pytest.fixture
def trace_jit(start, trace):
    """Has `plant` make the perf map. Returns the caller's name, the summary, and the tracer's peak MB."""

    def trace_with(plant):
        driver = start(sys.executable, "-c", JIT_DRIVER, SUBJECT)
        path = Path(f"/tmp/perf-{driver.pid}.map")
        try:
            plant(path)
            tracer = trace("-p", driver.pid, "--stacks", "--events", *probes("quick"))
            assert driver.ask("go") == {"checksum": 4}
            tracer.summary()
            peak_mb = memory_mb(tracer.pid, "VmHWM")
            summary = tracer.stop()
        finally:
            path.unlink()
        return tracer.calls[0]["stack"][0], summary, peak_mb

    return trace_with


def test_an_honest_perf_map_names_the_frame(trace_jit):
    assert trace_jit(lambda path: path.write_text(EVERYWHERE))[0] == "planted"


@pytest.mark.parametrize("kind", ["symlink", "fifo", "device"])
def test_a_perf_map_that_is_no_plain_file_is_not_opened(trace_jit, tmp_path, kind):
    def plant(path):
        (tmp_path / "secret").write_text(EVERYWHERE)
        if kind == "fifo":
            os.mkfifo(path)
        else:
            path.symlink_to(tmp_path / "secret" if kind == "symlink" else "/dev/zero")

    name, summary, _ = trace_jit(plant)
    assert name == "[unknown]"
    assert "has no perf map" in summary.warning("frames_unnamed")


@pytest.mark.parametrize(("size", "reason"), [(1 << 40, "larger than"), (60 << 20, "has holes")])
def test_a_sparse_perf_map_is_refused_unread(trace_jit, size, reason):
    def plant(path):
        path.write_text(EVERYWHERE)
        os.truncate(path, size)

    name, summary, peak_mb = trace_jit(plant)
    assert (name, peak_mb < 80) == ("[unknown]", True)
    assert reason in summary.warning("frames_unnamed")


@pytest.mark.parametrize("jdk", [17], indirect=True)
@pytest.mark.parametrize("kind", ["symlink", "hard link", "fifo"])
def test_no_request_goes_to_a_socket_that_is_not_the_jvms(start_jvm, trace, tmp_path, kind):
    driver = start_jvm()
    path = Path(f"/tmp/.java_pid{driver.pid}")
    path.unlink(missing_ok=True)
    other = path.with_name(f"other-service-{driver.pid}")
    with socket.create_server(str(other), family=socket.AF_UNIX) as service:
        service.setblocking(False)
        plant = {"symlink": os.symlink, "hard link": os.link, "fifo": lambda _, path: os.mkfifo(path)}
        plant[kind](other, path)
        tracer = trace("-p", driver.pid, "--probe", "java:demo.Subject.small")
        other.unlink()
        driver.ask("call small 5 1 1")
        summary = tracer.stop()
        if kind == "hard link":
            assert service.accept()[0].recv(100) == b""
            assert "not listening" in summary.warning("java_attach_failed")
        else:
            # The JVM puts its own socket in the trap's place.
            with pytest.raises(BlockingIOError):
                service.accept()
            assert [row["calls"] for row in summary["functions"]] == [5]
    assert driver.end() == 0


@pytest.mark.parametrize("jdk", [17], indirect=True)
def test_the_attach_trigger_is_not_written_through_a_symlink(start_jvm, trace, tmp_path):
    driver = start_jvm()
    Path(f"/tmp/.java_pid{driver.pid}").unlink(missing_ok=True)
    trigger = Path(f"/tmp/.attach_pid{driver.pid}")
    trigger.symlink_to(tmp_path / "victim")
    os.utime(trigger, (1, 1), follow_symlinks=False)
    tracer = trace("-p", driver.pid, "--probe", "java:demo.Subject.small")
    driver.ask("call small 5 1 1")
    assert [row["calls"] for row in tracer.stop()["functions"]] == [5]
    assert list(filter(os.path.lexists, [trigger, tmp_path / "victim"])) == []


def pause_while_it_reads(tracer, path):
    """Returns false if the tracer got through the file between two looks."""
    while tracer.lines.empty():
        if str(path) in open_files(tracer.pid):
            tracer.send_signal(signal.SIGSTOP)
            wait_until(lambda: process_state(tracer.pid) == "T")
            return True
    return False


@pytest.mark.parametrize("kept", [0, 4096, 1 << 20])
def test_a_library_that_is_truncated_while_it_is_read_is_reported(subject, own, tmp_path, kept):
    library = Path(shutil.copy(ort_library("c-1.31.1"), tmp_path / "libonnxruntime.so"))
    assert subject.ask("map", library)["errors"] == 0
    tracer = own(Tracer("-p", subject.pid, *probes("quick")))
    assert pause_while_it_reads(tracer, library)
    os.truncate(library, kept)
    tracer.send_signal(signal.SIGCONT)
    tracer.await_ready()
    subject.ask("call quick 3 1 0")
    summary = tracer.stop()
    assert summary.function("quick")["calls"] == 3
    assert any(str(library) in warning["message"] for warning in summary["warnings"])


def test_a_flood_of_model_names_is_bounded_and_still_counted(start, trace, onnx_models, tmp_path):
    server = start(*ort_command("c-1.20.1"))
    tracer = trace("-p", server.pid, "-i", 0)

    def flood(indices):
        for index in indices:
            link = tmp_path / f"\x1b[2J{index}{'x' * 200}.onnx"
            link.symlink_to(onnx_models / "other.onnx")
            server.tell(f"load a path {link}\nrun a plain 1 1 8 1\nrelease a")
        assert sum(server.next_line()["errors"] for _ in range(3 * len(indices))) == 0
        return memory_mb(tracer.pid, "RssAnon")

    sizes_mb = [flood(range(2100)), flood(range(2100, 4000))]
    summary = tracer.stop()
    assert [row["inferences"] for row in summary["models"] if row["model"] != "(other)"] == [1] * 2000
    assert summary.model("(other)")["inferences"] == 2000
    assert "first 2000" in summary.warning("too_many_models")
    assert sizes_mb[1] - sizes_mb[0] < 2
