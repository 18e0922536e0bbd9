"""Talks to llama-server on loopback."""

import contextlib
import json
import random
import socket
import urllib.request


def free_port():
    """It is below those that clients get, one of which could otherwise connect to itself while it polls."""
    while True:
        with (
            contextlib.suppress(OSError),
            socket.create_server(("127.0.0.1", random.randrange(20000, 30000))) as listener,
        ):
            return listener.getsockname()[1]


def request(port, path, body=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", body and json.dumps(body).encode()) as response:
        return json.load(response)


def is_healthy(port):
    with contextlib.suppress(OSError):
        return request(port, "/health")
    return False


def complete(port, prompt, tokens):
    """Returns the server's timings. The grammar keeps a model with random weights to valid text."""
    body = {"prompt": prompt, "n_predict": tokens, "ignore_eos": True, "grammar": "root ::= [a-z]+"}
    return request(port, "/completion", body)["timings"]
