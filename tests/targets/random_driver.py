"""Calls each function of the libraries that tests/live/random_functions.py wrote."""

import ctypes
import sys

from driver import serve

LIBRARIES = [ctypes.CDLL(path) for path in sys.argv[1:]]


def call(functions, rounds):
    """Returns each call's first argument, and whether the low half of its result was zero."""
    results = []
    cell = ctypes.c_long()
    for library in LIBRARIES:
        for number in range(int(functions)):
            function = library[f"random_{number}_f"]
            for turn in range(int(rounds)):
                a = 1 + turn * 11 + number
                results.append(
                    [a, function(ctypes.c_long(a), ctypes.c_long(turn * 7 + 1), ctypes.byref(cell)) == 0]
                )
    return {"results": results}


serve(call)
