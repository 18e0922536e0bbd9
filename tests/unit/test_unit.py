"""Runs each GoogleTest suite as one pytest case, so that one command and one filter serve all tests."""

import subprocess

import pytest

from harness import ROOT

BINARY = ROOT / "build" / "tests" / "unit_tests"


def suites():
    listing = subprocess.run(
        [BINARY, "--gtest_list_tests"], capture_output=True, text=True, check=True
    ).stdout
    return [line[:-1] for line in listing.splitlines() if line.endswith(".") and " " not in line]


@pytest.mark.parametrize("suite", suites())
def test_suite(suite):
    result = subprocess.run(
        [BINARY, f"--gtest_filter={suite}.*"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
