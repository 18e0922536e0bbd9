"""Functions that don't simply return. In each test the target must also compute what it does untraced."""

from itertools import pairwise

import pytest

from harness import ARCH, SUBJECT_DRIVER, TARGETS, probes, wait_until

MILLISECOND = 1_000_000


@pytest.fixture
def observe(start, trace):
    """Runs `call` commands untraced and then traced. Returns the tracer's summary and calls."""

    def observe_calls(names, *commands, library="libsubject.so"):
        driver = start(SUBJECT_DRIVER)
        driver.ask("open", TARGETS / library)

        def results():
            return [driver.ask("call", command) | {"sum_ns": 0} for command in commands]

        untraced = results()
        tracer = trace("-p", driver.pid, "--events", *probes(*names))
        assert results() == untraced
        summary = tracer.stop()
        assert driver.end() == 0
        return summary, tracer.calls

    return observe_calls


def counts(summary):
    return {row["name"]: (row["calls"], row["errors"]) for row in summary["functions"]}


@pytest.mark.parametrize(
    "library",
    ["libsubject.so", "libsubject_stripped.so", "libsubject_lld.so", "libsubject_static_unwinder.so"],
)
def test_an_exception_ends_the_calls_it_unwinds_and_no_other(observe, library):
    summary, calls = observe(["throws", "rethrows", "catches", "plain"], "catches 20 100 2", library=library)
    assert counts(summary) == {"throws": (40, 40), "rethrows": (40, 40), "catches": (40, 0), "plain": (40, 0)}
    assert {call["outcome"] for call in calls if call["name"] == "throws"} == {"exception"}
    parents = {call["id"] for call in calls if call["name"] == "catches"}
    assert {call["parent"] for call in calls if call["name"] == "plain"} == parents
    assert summary["lost"]["events"] == 0


def test_an_exception_caught_in_another_file_is_an_error(observe):
    summary, calls = observe(["throws"], "throws 5 1000 0")
    assert counts(summary) == {"throws": (5, 5)}
    assert summary.function("throws")["latency_ns"]["mean"] is None
    assert min(call["duration_ns"] for call in calls) >= MILLISECOND


def test_a_fiber_that_resumes_on_another_thread_is_one_call(observe):
    summary, calls = observe(["yields", "migrates"], "migrates 5 3000 0")
    assert counts(summary) == {"yields": (5, 0), "migrates": (5, 0)}
    for inner, outer in zip(calls[::2], calls[1::2], strict=True):
        assert 3 * MILLISECOND <= inner["duration_ns"] < outer["duration_ns"]


def test_nested_calls_each_have_their_own_duration(observe):
    _, (inner, outer) = observe(["outer", "plain"], "outer 1 2000 0")
    assert (inner["name"], inner["parent"], outer["parent"]) == ("plain", outer["id"], None)
    assert 2 * MILLISECOND <= inner["duration_ns"] <= outer["duration_ns"] - 2 * MILLISECOND


def test_deep_recursion_gives_every_level_its_own_duration(observe):
    _, calls = observe(["recurse"], "recurse 1 100 0")
    assert len(calls) == 100
    for inner, outer in pairwise(calls):
        assert inner["parent"] == outer["id"]
        assert outer["duration_ns"] - inner["duration_ns"] >= 100_000


@pytest.mark.parametrize("library", ["libsubject.so", "libsubject_stripped.so", "libsubject_lld.so"])
@pytest.mark.parametrize("name", ["tail_to_library", "has_cold_part"])
def test_a_call_that_returns_from_elsewhere_is_timed_to_its_end(observe, name, library):
    summary, _ = observe([name], f"{name} 5 2000 0", library=library)
    row = summary.function(name)
    assert (row["calls"], row["timing"]) == (5, "complete")
    assert row["latency_ns"]["min"] >= 2 * MILLISECOND


def test_a_tail_call_to_a_probed_function_ends_both(observe):
    _, (inner, outer) = observe(["tail_to_probed", "plain"], "tail_to_probed 1 2000 0")
    assert (inner["name"], outer["name"], inner["parent"]) == ("plain", "tail_to_probed", outer["id"])
    assert inner["start_ns"] + inner["duration_ns"] == outer["start_ns"] + outer["duration_ns"]
    assert outer["duration_ns"] - inner["duration_ns"] >= 2 * MILLISECOND


def test_a_tail_call_to_unknown_code_is_marked_as_a_lower_bound(observe):
    summary, calls = observe(["tail_to_pointer"], "tail_to_pointer 5 100 0")
    assert [(call["timing"], call["outcome"]) for call in calls] == [("lower_bound", "unknown")] * 5
    assert summary.function("tail_to_pointer")["timing"] == "lower_bound"
    assert summary.warning_codes == {"lower_bound"}


def test_lower_bounds_never_share_a_row_with_complete_times(observe):
    summary, _ = observe(["conditional_tail"], "conditional_tail 3 1 0", "conditional_tail 4 2 0")
    if ARCH == "arm64":
        assert "conditional jump" in summary.warning("function_skipped")
    rows = {row["timing"]: row["calls"] for row in summary["functions"]}
    assert rows == ({} if ARCH == "arm64" else {"lower_bound": 3, "complete": 4})


def test_a_switch_is_not_an_exit(observe):
    summary, _ = observe(["frameless_switch"], "frameless_switch 3 0 0", "frameless_switch 3 1 0")
    row = summary.function("frameless_switch")
    assert (row["calls"], row["timing"]) == (6, "complete")


def test_a_loop_back_to_the_first_instruction_is_one_call(observe):
    summary, _ = observe(["loops_to_entry"], "loops_to_entry 4 50 0")
    assert (counts(summary), summary["lost"]["events"]) == ({"loops_to_entry": (4, 0)}, 0)


def test_calls_left_by_longjmp_are_reported_as_unfinished(observe):
    summary, _ = observe(["jumps_out"], "calls_jumps_out 1 10 0")
    assert counts(summary) == {"jumps_out": (5, 0)}
    assert summary["lost"]["by_cause"] == {"unfinished": 5}


def test_a_cancelled_thread_runs_its_destructors(observe):
    summary, _ = observe(["blocks"], "cancelled_inside 3 0 0")
    assert (summary["functions"], summary["lost"]["by_cause"]) == ([], {"unfinished": 3})


def test_an_instruction_that_is_unsafe_to_probe_is_stepped_over(observe):
    summary, _ = observe(["starts_unprobeable"], "starts_unprobeable 5 3 0")
    assert counts(summary) == {"starts_unprobeable": (5, 0)}


@pytest.mark.parametrize(
    ("name", "reason"),
    [("holds_data", "own bytes as data")]
    + ([("jumps_into_instruction", "inside an instruction")] if ARCH == "x64" else []),
)
def test_a_function_that_does_not_decode_cleanly_is_declined(observe, name, reason):
    summary, calls = observe([name], f"{name} 3 0 0")
    assert calls == []
    assert reason in summary.warning("function_skipped")


def test_a_call_that_has_not_ended_is_in_flight(subject, trace):
    tracer = trace("-p", subject.pid, *probes("blocks"))
    subject.tell("call blocks 1 0 2")
    wait_until(lambda: [row["in_flight"] for row in tracer.summary()["functions"]] == [2])
    assert tracer.stop().function("blocks")["calls"] == 0
