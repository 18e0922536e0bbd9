"""Talks to llama-server on loopback."""

import contextlib
import json
import urllib.request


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
