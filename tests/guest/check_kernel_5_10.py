"""A kernel that is too old is refused by name, and its processes are left alone."""

import os

from harness import SUBJECT, code_of, json_lines, probes, run


def test_doctor_names_each_feature_that_the_kernel_lacks():
    assert os.uname().release.startswith("5.10.")
    doctor = run("doctor", "-f", "json")
    (failed,) = (line for line in json_lines(doctor.stdout) if line["status"] == "fail")
    assert (doctor.returncode, failed["check"], failed["fix"]) == (1, "kernel", "boot Linux 6.1 or later")
    for feature in ("attach cookies", "bpf_loop", "sleepable uprobe programs"):
        assert feature in failed["message"]
    assert "ring buffers" not in failed["message"]


def test_a_trace_is_refused_with_the_same_reason(subject):
    original = code_of(subject.pid, SUBJECT)
    result = run("-p", subject.pid, *probes("plain"))
    assert result.returncode == 1
    assert "attach cookies" in result.stderr
    assert "boot Linux 6.1 or later" in result.stderr
    assert code_of(subject.pid, SUBJECT) == original
