"""On the oldest supported kernel, infertrace chooses perf-event links by itself."""

import os

from harness import json_lines, probes, run


def test_doctor_passes_and_notes_the_links():
    assert os.uname().release.startswith("6.1.")
    doctor = run("doctor", "-f", "json")
    remarks = {line["check"]: line["status"] for line in json_lines(doctor.stdout) if line["status"] != "ok"}
    assert (doctor.returncode, remarks) == (0, {"attach": "note"})


def test_the_probes_are_capped_and_the_rest_still_count(subject, trace):
    tracer = trace("-p", subject.pid, *probes("engine::numbered<*>"))
    subject.ask("call calls_thousands 2 1 0")
    summary = tracer.stop()
    assert {row["calls"] for row in summary["functions"]} == {2}
    assert f"{2000 - len(summary['functions'])} functions" in summary.warning("too_many_probes")
