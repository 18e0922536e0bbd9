"""A language model's tokens and their times, against llama-server's own."""

import re
import statistics
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import TARGETS, json_lines, run, wait_until
from llama_server import complete


@pytest.mark.parametrize("clients", [1, 4])
def test_counts_equal_the_servers_and_times_agree(start_llama_server, gguf_models, trace, tmp_path, clients):
    server = start_llama_server(gguf_models / "deep.gguf", "-np", 4, "-c", 2048, "-b", 64)
    complete(server.port, "warm", 3)
    tracer = trace("-p", server.pid, "-w", tmp_path / "run.itrace")

    def ask_three_times(client):
        return [
            complete(server.port, f"{client}{turn} " + "word " * (10 + 5 * client), 40 + client)
            for turn in range(3)
        ]

    with ThreadPoolExecutor(clients) as pool:
        own = [timings for each in pool.map(ask_three_times, range(clients)) for timings in each]
    summary = tracer.stop()
    tokens = summary.model("deep.gguf")["tokens"]

    def total(key):
        return sum(each[key] for each in own)

    # The first token comes from the prefill.
    assert (tokens["prefill"]["tokens"], tokens["decode"]["tokens"], tokens["sequences"]) == (
        total("prompt_n"),
        total("predicted_n") - len(own),
        len(own),
    )
    assert tokens["time_to_first_token_ns"]["mean"] == pytest.approx(
        total("prompt_ms") * 1e6 / len(own), rel=0.1
    )
    assert tokens["time_per_output_token_ns"]["mean"] == pytest.approx(
        statistics.mean(each["predicted_per_token_ms"] for each in own) * 1e6, rel=0.1
    )
    assert tokens["prefill"]["tokens_per_second"] == pytest.approx(
        total("prompt_n") * 1e3 / total("prompt_ms"), rel=0.1
    )
    assert tokens["decode"]["tokens_per_second"] == pytest.approx(
        total("predicted_n") * 1e3 / total("predicted_ms"), rel=0.1
    )
    assert json_lines(run("report", "-f", "json", tmp_path / "run.itrace").stdout)[-1] == summary
    assert f"prefill: {total('prompt_n')} tokens" in run("report", tmp_path / "run.itrace").stdout


def test_a_cached_prompt_of_one_token_is_a_prefill_and_the_metrics_have_the_conventions_names(
    start_llama_server, gguf_models, trace
):
    server = start_llama_server(gguf_models / "tiny.gguf", "-np", 1)
    tracer = trace("-p", server.pid, "--listen", "127.0.0.1:0")
    own = [complete(server.port, "the same prompt", 10) for _ in range(3)]
    assert own[-1]["prompt_n"] == 1
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def metric(name, label):
        with opener.open(re.search(r"http://\S+", tracer.stderr)[0]) as reply:
            return [
                float(each)
                for each in re.findall(rf"^{name}{{.*{label}.*}} (\S+)$", reply.read().decode(), re.MULTILINE)
            ]

    for name in ("time_to_first_token", "time_per_output_token", "request_duration"):
        wait_until(
            lambda name=name: (
                metric(f"gen_ai_server_{name}_seconds_count", 'gen_ai_request_model="tiny.gguf"') == [3]
            )
        )
    assert [metric("infertrace_tokens_total", phase) for phase in ("prefill", "decode")] == [
        [sum(each["prompt_n"] for each in own)],
        [27],
    ]


def test_a_batch_without_positions_is_one_sequence(start, gguf_models, trace):
    driver = start(TARGETS / "llama_driver")
    driver.ask("load a path", gguf_models / "tiny.gguf")
    tracer = trace("-p", driver.pid)
    driver.ask("decode a 1 12 1")
    driver.ask("decode a 5 1 1")
    tokens = tracer.stop().model("tiny.gguf")["tokens"]
    assert (tokens["prefill"]["tokens"], tokens["decode"]["tokens"], tokens["sequences"]) == (12, 5, 1)
