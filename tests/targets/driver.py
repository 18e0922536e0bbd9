"""The protocol of driver.h, for the targets that are written in Python."""

import json
import os
import sys
import threading
import time
from collections import Counter


def measure(tally, batch, function, *arguments, **keywords):
    start = time.perf_counter_ns()
    try:
        result = function(*arguments, **keywords)
    except Exception:
        tally.update(calls=1, errors=1)
        return None
    elapsed = time.perf_counter_ns() - start
    tally.update(calls=1, items=batch, sum_ns=elapsed)
    return result


def repeat(count, batch, function, *arguments, **keywords):
    tally = Counter()
    for _ in range(int(count)):
        measure(tally, int(batch), function, *arguments, **keywords)
    return tally


def total(tallies):
    result = Counter()
    for tally in tallies:
        result.update(tally)
    return result


def on_threads(works):
    tallies = []
    threads = [threading.Thread(target=lambda work=work: tallies.append(work())) for work in works]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return total(tallies)


def serve(*functions):
    """Each function is a command. `fork WORKERS DELAY COMMAND...` runs one in each of several children, and
    `together COMMAND... + COMMAND...` runs several on a thread each."""

    def execute(words):
        tally = commands[words[0]](*words[1:])
        return dict.fromkeys(["calls", "errors", "items", "sum_ns", "checksum"], 0) | dict(tally or {})

    def fork(workers, delay, *command):
        pipes = {}
        for _ in range(int(workers)):
            read_end, write_end = os.pipe()
            pid = os.fork()
            if pid == 0:
                time.sleep(float(delay))
                os.write(write_end, json.dumps(execute(command)).encode())
                time.sleep(float(delay))
                os._exit(0)
            os.close(write_end)
            pipes[pid] = read_end
        tallies = [json.loads(os.read(pipe, 4096)) for pipe in pipes.values()]
        for pid in pipes:
            os.waitpid(pid, 0)
        return total(tallies)

    def together(*words):
        return on_threads([lambda part=part: execute(part.split()) for part in " ".join(words).split("+")])

    commands = {function.__name__: function for function in (*functions, fork, together)} | {"cd": os.chdir}
    print("{}", flush=True)
    for line in sys.stdin:
        print(json.dumps(execute(line.split())), flush=True)
