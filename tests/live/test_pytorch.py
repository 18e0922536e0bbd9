"""PyTorch in eager mode, compiled, and as TorchScript."""

import pytest

from frameworks import ENVIRONMENT, calls_by_name, python_driver
from harness import CACHE, TARGETS, assert_counts_match, run, trace_command, wait_until
from models import write_torchscript


@pytest.fixture
def torch(start):
    return start(*python_driver("torch"))


def test_every_python_gives_the_outermost_modules_with_their_batches(torch_command, start, trace):
    driver = start(*torch_command)
    driver.ask("script scripted ranker")
    driver.ask("compile compiled net eager")
    driver.ask("run compiled 1 2 16")
    tracer = trace("-p", driver.pid, "--stacks")
    lines = ("run net 50 8 16", "run net 3 8 5", "run_keywords net 4 3 16", "run compiled 6 2 16")
    net = [driver.ask(line) for line in (*lines, "together run net 200 1 16 + run net 200 2 16")]
    ranker = [
        driver.ask(line) for line in ("run wrapped 7 2 16", "run scripted 5 4 16", "run scripted 2 4 5")
    ]
    driver.ask("call_scaler 1000")
    summary = tracer.stop()

    assert_counts_match(summary.model("TinyNet"), *net)
    assert_counts_match(summary.model("Ranker"), *ranker)
    row = summary.model("TinyNet")
    assert (row["runtime"], row["errors"], row["model_source"]) == ("pytorch", 3, "object")
    assert ["measure", "repeat", "run"] in [caller["stack"][:3] for caller in row["callers"]]
    assert len(summary["models"]) == 2
    assert summary.warning_codes <= {"stack_cut_short"}


def test_operator_counts_equal_the_profilers_and_a_wrong_shape_does_no_harm(torch_command, start, trace):
    driver = start(*torch_command)
    own = driver.ask("profile net 20 4 16")["operators"]
    tracer = trace("-p", driver.pid, "--ops")
    driver.ask("run net 20 4 16")
    summary = tracer.summary()
    row = summary.model("TinyNet")
    assert calls_by_name(row["operators"]) == own
    assert sum(each["self_ns"] for each in row["operators"]) < row["latency_ns"]["sum"]
    tree = {"Block": 40, "Block/Linear": 40, "Block/ReLU": 40, "LayerNorm": 20}
    assert calls_by_name(row["modules"]) == tree
    block, linear, relu, _ = row["modules"]
    assert block["self_ns"] == block["total_ns"] - linear["total_ns"] - relu["total_ns"]
    (outside,) = summary["other_operators"]
    assert (outside["placement"], calls_by_name(outside["operators"])["aten::ones"]) == ("outside", 1)

    assert driver.ask("run net 5 4 3")["errors"] == 5
    assert driver.ask("run net 1 4 16")["errors"] == 0
    summary = tracer.stop()
    row = summary.model("TinyNet")
    assert (row["inferences"], row["errors"], calls_by_name(row["operators"])["aten::addmm"]) == (26, 5, 47)
    assert (summary["lost"]["events"], summary.warning_codes) == (0, {"operator_overhead"})


def test_other_callables_cost_no_room_in_the_ring(torch, trace):
    tracer = trace("-p", torch.pid)
    with tracer.paused():
        torch.ask("call_scaler 250000")
        reply = torch.ask("run net 5 1 16")
    summary = tracer.stop()
    assert_counts_match(summary.model("TinyNet"), reply)
    assert summary["lost"]["events"] == 0


def test_layers_that_forward_exposes_get_a_warning(torch, trace):
    tracer = trace("-p", torch.pid)
    torch.ask("forward net 10 2 16")
    summary = tracer.stop()
    assert {row["model"]: row["inferences"] for row in summary["models"]} == {"Block": 20, "LayerNorm": 10}
    messages = [each["message"] for each in summary["warnings"] if each["code"] == "layers_as_models"]
    assert [message.split()[0] for message in messages] == ["Block", "LayerNorm"]
    assert all("TinyNet.forward" in message for message in messages)


def test_the_layers_of_a_call_that_began_before_the_attach_are_no_models(torch, trace):
    torch.ask("start_endless")
    tracer = trace("-p", torch.pid)
    wait_until(lambda: "call_start_missed" in tracer.summary().warning_codes)
    assert tracer.stop()["models"] == []


def test_a_batch_size_in_doubt_is_unknown(torch, trace):
    tracer = trace("-p", torch.pid)
    torch.ask("run_images 2")
    torch.ask("run_mixed 2")
    assert [row["batch"]["unknown"] for row in tracer.stop()["models"]] == [2, 2]


def test_a_class_at_the_address_of_a_freed_one_has_its_own_name(torch, trace):
    tracer = trace("-p", torch.pid)
    torch.ask("run_new_classes 8")
    assert {row["model"]: row["inferences"] for row in tracer.stop()["models"]} == {
        f"Made{number}": 1 for number in range(8)
    }


def test_direct_calls_from_a_thread_each_are_noticed(torch, trace):
    tracer = trace("-p", torch.pid)
    wait_until(lambda: torch.ask("together run_directly net 1 1 16") and tracer.summary()["models"])
    assert "call_start_missed" in tracer.stop().warning_codes


@pytest.mark.parametrize("scripted", [False, True])
def test_two_objects_of_one_class_share_a_row_with_a_warning(torch, trace, scripted):
    for name in ("net", "twin") if scripted else ():
        torch.ask("script", name, name)
    tracer = trace("-p", torch.pid)
    replies = [torch.ask("run net 2 1 16"), torch.ask("run twin 3 1 16")]
    summary = tracer.stop()
    assert_counts_match(summary.model("TinyNet"), *replies)
    assert summary.warning_codes == {"models_merged"}


def test_a_module_that_inductor_compiles_under_the_trace_is_one_row(torch, trace, tmp_path):
    torch.ask("cache_in", tmp_path)
    torch.ask("compile compiled ranker inductor")
    tracer = trace("-p", torch.pid)
    reply = torch.ask("run compiled 10 4 16")
    summary = tracer.stop()
    assert_counts_match(summary.model("Ranker"), reply)
    assert (reply["errors"], len(summary["models"])) == (0, 1)

    torch.ask("compile_function function ranker")
    torch.ask("run function 1 4 16")
    tracer = trace("-p", torch.pid)
    torch.ask("run function 6 4 16")
    assert tracer.stop().model("CompiledFxGraph")["inferences"] == 6


def test_generate_is_one_row_with_a_forward_pass_for_each_token(torch, trace):
    torch.ask("load_language_model", CACHE / "distilgpt2")
    tracer = trace("-p", torch.pid)
    reply = torch.ask("generate 2 200 8")
    summary = tracer.stop()
    (row,) = summary["models"]
    assert (row["model"], row["model_path"]) == ("GPT2LMHeadModel", str(CACHE / "distilgpt2"))
    assert (row["inferences"], row["items"], summary["warnings"]) == (reply["calls"], 2 * reply["calls"], [])


def test_calls_that_pass_by_the_class_are_reported_missing_and_then_seen(torch_command, start, trace):
    driver = start(*torch_command)
    tracer = trace("-p", driver.pid, "--ops")
    driver.ask("run_directly net 2 1 16")
    wait_until(lambda: "call_start_missed" in tracer.summary().warning_codes)
    before = sum(row["inferences"] for row in tracer.summary()["models"])
    lines = ("run_directly net 20 3 16", "run_directly net 2 3 5", "run net 5 3 16")
    assert [driver.ask(line)["errors"] for line in lines] == [0, 2, 0]
    (row,) = tracer.stop()["models"]
    assert (row["model"], row["inferences"] - before, row["errors"], row["batch"]["max"]) == (
        "TinyNet",
        27,
        2,
        3,
    )
    assert calls_by_name(row["modules"])["LayerNorm"] == 25 + before


def test_a_command_and_its_short_lived_workers_lose_no_call(tmp_path):
    script = ["fork 2 0 run net 3 2 16", "run ranker 4 1 16"]
    summary, replies = trace_command(python_driver("torch"), script, "--by", "model", folder=tmp_path)
    assert_counts_match(summary.model("TinyNet"), replies[0])
    assert_counts_match(summary.model("Ranker"), replies[1])


@pytest.mark.parametrize("language", ["python", "c++"])
def test_torchscript_is_named_by_its_class_and_its_loads_are_seen(language, start, trace, tmp_path):
    driver = start(
        *(python_driver("torch") if language == "python" else [*ENVIRONMENT, TARGETS / "torchscript_driver"])
    )
    (tmp_path / "broken.pt").write_text("not a model")
    driver.ask("load a", write_torchscript(tmp_path / "early.pt"))
    tracer = trace("-p", driver.pid)
    assert driver.ask("load b", write_torchscript(tmp_path / "late.pt"))["errors"] == 0
    assert driver.ask("load c", tmp_path / "broken.pt")["errors"] == 1
    early = driver.ask("run a 9 3 16")
    late = [driver.ask("run b 20 2 16"), driver.ask("run b 4 2 5")]
    summary = tracer.stop()
    assert_counts_match(summary.model("Early"), early)
    row = summary.model("Late")
    assert_counts_match(row, *late)
    assert (row["errors"], row["loads"], row["model_path"]) == (4, 1, str(tmp_path / "late.pt"))
    assert summary.model("broken.pt")["load_errors"] == 1


def test_operators_of_a_forked_task_go_to_the_inference_that_waits(torch, trace):
    torch.ask("script forking forking")
    torch.ask("run forking 3 4 16")
    tracer = trace("-p", torch.pid, "--ops")
    torch.ask("run forking 10 4 16")
    (product,) = (each for each in tracer.stop().model("Forking")["operators"] if each["name"] == "aten::mm")
    assert (product["calls"], product["worker_calls"]) == (10, 10)


def test_list_sums_up_the_operators_and_shows_the_interpreter(torch):
    listing = run("list", "-p", torch.pid, "--ops").stdout
    assert "slot_tp_call" in listing
    assert "more of at::_ops::*::call" in listing
    assert "skipped" not in listing
