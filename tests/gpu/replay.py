"""Replays a Kineto recording through the CUPTI double, the agent, BPF and the analysis.

Each innermost annotation that matches the glob is an inference of a model of its name. A pause of over a
second in which the GPU does nothing and no call begins or ends is cut to a second.
"""

import argparse
import fnmatch
import gzip
import itertools
import json
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

from harness import INFERTRACE
from scripts import COPY_KINDS, PLAYER, WAIT_KINDS, Script, gpu_command

WORK = {"kernel": "kernel", "gpu_memcpy": "copy", "gpu_memset": "memset"}
CALLS = {"cuda_runtime": "runtime", "cuda_driver": "driver"}
LONGEST_PAUSE_NS = 10**9


def read_events(path):
    data = path.read_bytes()
    document = json.loads(
        gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data, parse_float=Decimal
    )
    events = [each for each in document["traceEvents"] if each.get("ph") == "X"]
    for event in events:
        event["cat"] = event.get("cat", "").lower()
        event["start"] = int(Decimal(event["ts"]) * 1000)
        event["end"] = event["start"] + int(Decimal(event["dur"]) * 1000)
    return events


def innermost(annotations):
    def holds(outer, inner):
        return outer["tid"] == inner["tid"] and outer["start"] <= inner["start"] < outer["end"]

    ordered = sorted(annotations, key=lambda each: (str(each["tid"]), each["start"], -each["end"]))
    return [
        each
        for each, after in itertools.zip_longest(ordered, ordered[1:])
        if not (after and holds(each, after))
    ]


def cut_pauses(events):
    """Moves the events to a clock that starts at 0."""
    work = [each for each in events if each["cat"] in WORK]
    times = sorted({each[edge] for each in events for edge in ("start", "end")})
    moved = {times[0]: 0}
    for before, after in itertools.pairwise(times):
        pause = after - before
        if pause > LONGEST_PAUSE_NS and not any(each["start"] <= before < each["end"] for each in work):
            pause = LONGEST_PAUSE_NS
        moved[after] = moved[before] + pause
    for event in events:
        event.update(start=moved[event["start"]], end=moved[event["end"]])


def steps_of(event, threads):
    """Each is its time, its rank among the steps of that time, its verb and its fields."""
    arguments = event.get("args", {})
    correlation = arguments.get("correlation", 0)
    timed = {"correlation": correlation, "duration": event["end"] - event["start"]}
    if event["cat"] in WORK:
        kind = next((number for word, number in COPY_KINDS.items() if word in event["name"]), 0)
        place = {"device": arguments.get("device", 0), "stream": arguments.get("stream", 0) % 2**32}
        more = {
            "start": event["start"],
            "name": event["name"],
            "detail": kind,
            "size": arguments.get("bytes", 0),
        }
        yield 0, 0, WORK[event["cat"]], timed | place | more
    elif event["cat"] in CALLS:
        yield (
            event["start"],
            2,
            CALLS[event["cat"]],
            timed | {"thread": event["tid"], "detail": arguments.get("cbid", 0)},
        )
    elif event["cat"] == "cuda_sync":
        kind = WAIT_KINDS.get(arguments.get("cuda_sync_kind"), 0)
        yield event["start"], 3, "wait", timed | {"thread": threads.get(correlation, 1), "detail": kind}
    else:
        yield event["start"], 1, "begin", {"thread": event["tid"], "name": event["name"]}
        yield max(event["end"], event["start"] + 1), 0, "end", {"thread": event["tid"]}


def make_script(path, glob):
    everything = read_events(path)
    events = [each for each in everything if each["cat"] in {*WORK, *CALLS, "cuda_sync"}]
    if not events:
        raise ValueError("it holds no CUDA activity")
    events += innermost(
        each
        for each in everything
        if each["cat"] == "user_annotation" and fnmatch.fnmatchcase(each["name"], glob)
    )
    cut_pauses(events)
    threads = {each["args"]["correlation"]: each["tid"] for each in events if each["cat"] in CALLS}
    script = Script()
    steps = (step for event in events for step in steps_of(event, threads))
    for at, _, verb, fields in sorted(steps, key=lambda step: step[:2]):
        script.add(at, verb, **fields)
    return script


def main():
    parser = argparse.ArgumentParser(prog="tools/dev replay-gpu", description=__doc__)
    parser.add_argument("file", type=Path, help="a trace from torch.profiler, as JSON or gzipped JSON")
    parser.add_argument("--inference", default="*forward*", metavar="GLOB", help="default: %(default)s")
    parser.add_argument(
        "--cupti", type=int, choices=[12, 13], default=13, help="the real library that parses"
    )
    parser.add_argument("-w", "--write", type=Path, metavar="FILE", help="also save a recording")
    options = parser.parse_args()
    try:
        script = make_script(options.file, options.inference)
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        sys.exit(
            f"cannot replay {options.file}: {error}\n  fix: give a trace that torch.profiler "
            "exported with CUDA activity"
        )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)  # COMMAND runs as the user who called sudo
        command = [
            INFERTRACE,
            "--gpu",
            *PLAYER,
            "-f",
            "json",
            "-i",
            "0",
            "-o",
            folder / "out",
            "--lock-file",
            folder / "lock",
        ]
        command += ["-w", options.write] if options.write else []
        command += ["--", *gpu_command(cupti=options.cupti, fault="reorder")]
        status = subprocess.run(
            command, input=f"init\n{script.save(folder)}\n", text=True, stdout=subprocess.DEVNULL, check=False
        ).returncode
        if status != 0:
            sys.exit(status)
        print((folder / "out").read_text().splitlines()[-1])


if __name__ == "__main__":
    main()
