"""Reads and writes recordings by the published .proto alone, without any of infertrace's code."""

import functools
import itertools
import subprocess
import tempfile
from pathlib import Path

import zstandard
from google.protobuf import descriptor_pb2, message_factory

from harness import ROOT, Summary, json_lines, run

SECOND = 10**9
START_NS = 1000 * SECOND
START_UNIX_NS = 1_772_373_900 * SECOND  # 2026-03-01 14:05:00 UTC


@functools.cache
def recording_class():
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run(
            ["protoc", "-o", file.name, "itrace.proto"], cwd=ROOT / "user" / "recording", check=True
        )
        descriptors = descriptor_pb2.FileDescriptorSet.FromString(Path(file.name).read_bytes())
    return message_factory.GetMessages(descriptors.file)["infertrace.Recording"]


def split_frames(data):
    """The bytes of each zstd frame."""
    while data:
        reader = zstandard.ZstdDecompressor().decompressobj()
        reader.decompress(data)
        yield data[: len(data) - len(reader.unused_data)]
        data = reader.unused_data


def read_frames(path):
    return [
        recording_class().FromString(zstandard.decompress(each)).frames[0]
        for each in split_frames(path.read_bytes())
    ]


def compress(frame):
    content = recording_class()(frames=[frame]).SerializeToString()
    return zstandard.ZstdCompressor(write_checksum=True).compress(content)


def steps(values):
    return [after - before for before, after in itertools.pairwise([0, *values])]


def make_frames(seconds, *, run_id=1, host="alpha", starts_at_s=0, name="net.onnx", source="LOAD"):
    """One frame for each list of calls. A call is its duration, its batch size and whether it failed."""
    last_id = 0
    for number, calls in enumerate(seconds):
        from_ns = START_NS + number * SECOND
        kinds = sorted({(batch, failed) for _, batch, failed in calls})
        frame = recording_class()().frames.add(magic="infertrace recording", format_version=1, number=number)
        frame.run.MergeFrom(
            type(frame.run)(
                id=run_id,
                host=host.encode(),
                monotonic_ns=START_NS,
                unix_ns=START_UNIX_NS + starts_at_s * SECOND,
            )
        )
        frame.processes.add(id=1, pid=42, name=b"server")
        path = None if source == "PLACEHOLDER" else f"/models/{name}".encode()
        frame.models.add(id=1, runtime=b"onnxruntime", name=name.encode(), path=path, source=source)
        frame.names.add(id=1, text=b"Run")
        for batch, failed in kinds:
            frame.types.add(process=1, tid=42, name=1, model=1, batch_plus_one=batch + 1, outcome=int(failed))
        frame.calls.type.extend(kinds.index(call[1:]) for call in calls)
        frame.calls.id_step.extend(steps(range(last_id + 1, last_id + len(calls) + 1)))
        frame.calls.end_step_ns.extend(
            steps([from_ns + (2 * index + 1) * SECOND // (2 * len(calls)) for index in range(len(calls))])
        )
        frame.calls.duration_ns.extend(int(call[0]) for call in calls)
        last_id += len(calls)
        frame.stretch.MergeFrom(
            type(frame.stretch)(
                from_ns=from_ns,
                to_ns=from_ns + SECOND,
                observed=True,
                kind=2 if number == len(seconds) - 1 else 0,
            )
        )
        yield frame


def write_recording(path, seconds, **options):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(compress(frame) for frame in make_frames(seconds, **options)))
    return path


def steady(calls, seconds=1, duration_ns=10**6):
    return [[(duration_ns, 1, False)] * calls] * seconds


def report(*arguments):
    result = run("report", "-f", "json", *arguments)
    assert result.returncode == 0, result.stderr
    return Summary(json_lines(result.stdout)[-1])
