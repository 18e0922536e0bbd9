"""conda-forge's llama.cpp, through its C API and as llama-server."""

import pytest

from harness import (
    TARGETS,
    assert_counts_match,
    assert_latency_matches,
    size_for_a_millisecond,
    trace_command,
)
from llama_server import complete

DRIVER = TARGETS / "llama_driver"


def test_two_models_loaded_before_the_attach_get_their_own_rows(gguf_models, start, trace):
    driver = start(DRIVER)
    driver.ask("load a path", gguf_models / "tiny.gguf")
    driver.ask("load b path", gguf_models / "draft.gguf")
    tracer = trace("-p", driver.pid)
    tiny = [driver.ask(line) for line in ("decode a 20 1 1", "decode a 3 13 1", "bad_token a 2 4 1")]
    draft = driver.ask("decode b 7 2 1")
    summary = tracer.stop()
    row = summary.model("tiny.gguf")
    assert_counts_match(row, *tiny)
    assert (row["runtime"], row["model_source"], row["errors"], row["batch"]["max"]) == (
        "llama.cpp",
        "mapping",
        2,
        13,
    )
    assert_counts_match(summary.model("draft.gguf"), draft)
    assert summary["warnings"] == []


def test_eight_threads_with_a_context_each_share_the_models_row(gguf_models, start, trace):
    driver = start(DRIVER)
    driver.ask("load a path", gguf_models / "tiny.gguf")
    tracer = trace("-p", driver.pid)
    replies = [driver.ask("decode a 100 5 8"), driver.ask("bad_token a 3 5 8")]
    assert_counts_match(tracer.stop().model("tiny.gguf"), *replies)


def test_loads_encodes_and_failures_are_seen_from_the_start(gguf_models, tmp_path):
    script = [
        f"load a no_mmap {gguf_models}/encoder.gguf",
        "encode a 4 6 1",
        "release a",
        f"load a splits {gguf_models}/draft.gguf",
        "decode a 5 3 1",
        f"load b path {tmp_path}/missing.gguf",
    ]
    summary, replies = trace_command([DRIVER], script, folder=tmp_path)
    row = summary.model("encoder.gguf")
    assert_counts_match(row, replies[1])
    assert (row["loads"], row["errors"], row["items"]) == (1, 0, 24)
    assert replies[0]["sum_ns"] / 2 < row["load_ns"] <= replies[0]["sum_ns"]
    assert_counts_match(summary.model("draft.gguf"), replies[4])
    assert summary.model("missing.gguf")["load_errors"] == 1


def test_mean_latency_agrees_with_the_programs_clock(gguf_models, start, trace):
    driver = start(DRIVER)
    driver.ask("load a path", gguf_models / "tiny.gguf")
    tokens = size_for_a_millisecond(lambda size: driver.ask(f"decode a 10 {min(size, 256)} 1"))
    tracer = trace("-p", driver.pid)
    assert_latency_matches(tracer, "tiny.gguf", lambda: driver.ask(f"decode a 150 {min(tokens, 256)} 1"))


@pytest.mark.parametrize(("flags", "source"), [([], "mapping"), (["--no-mmap"], "command_line")])
def test_llama_servers_tokens_equal_its_own_count(
    gguf_models, start_llama_server, trace, tmp_path, flags, source
):
    link = tmp_path / "chat.gguf"
    link.symlink_to(gguf_models / "tiny.gguf")
    server = start_llama_server(link, "-np", 1, *flags)
    tracer = trace("-p", server.pid)
    timings = complete(server.port, "hello there", 20)
    summary = tracer.stop()

    row = summary.model("chat.gguf")
    # The prompt's decode gives the first token, and the last token is never fed back.
    assert (row["inferences"], row["errors"]) == (timings["predicted_n"], 0)
    assert row["items"] == timings["prompt_n"] + timings["predicted_n"] - 1
    assert (row["batch"]["max"], row["model_source"]) == (timings["prompt_n"], source)
    assert ("model_name_guessed" in summary.warning_codes) == (source == "command_line")
