"""Runtimes that users describe themselves."""

import re
import subprocess
import sys

import pytest

from frameworks import calls_by_name
from harness import ROOT, run, trace_command

MANUAL = (ROOT / "docs" / "catalog.md").read_text()
TOY = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def toy(tmp_path):
    """The library of the manual's example, with a program that uses it."""
    subprocess.run(["gcc", "-O0", ROOT / "tests" / "targets" / "toy.c", "-o", tmp_path / "toy"], check=True)
    (tmp_path / "catalog").mkdir()
    (tmp_path / "catalog" / "toy.toml").write_text(TOY)
    return tmp_path / "toy"


def test_the_manuals_example_works_from_the_system_folder(toy, tmp_path):
    # /etc gets the folder only in a mount namespace of this test's own.
    (tmp_path / "etc" / "infertrace").mkdir(parents=True)
    (tmp_path / "catalog").rename(tmp_path / "etc" / "infertrace" / "catalog")
    prefix = ["unshare", "--mount", "sh", "-c", f'mount --bind {tmp_path}/etc /etc && exec "$@"', "sh"]
    summary, _ = trace_command([toy], [], "--ops", folder=tmp_path, prefix=prefix)
    row = summary.model("toy.bin")
    assert (row["runtime"], row["inferences"], row["errors"], row["items"], row["loads"]) == (
        "toy",
        4,
        1,
        6,
        1,
    )
    assert calls_by_name(row["operators"]) == {"add": 3, "mul": 6}
    nodes = calls_by_name(node for each in row["operators"] for node in each["nodes"])
    assert nodes == {"bias": 3, "first": 3, "second": 3}


RANKER = """
import time

class Ranker:
    def __init__(self, name):
        self.config = {"name": name}

    def __call__(self, rows):
        return 1 / rows


models = []
for name in ("fast", "sm\\u00e5l \\u6a21\\u578b"):
    model = Ranker(name)
    for rows in range(5):
        try:
            model(rows)
        except ZeroDivisionError:
            time.sleep(0.3)
    models.append(model)
time.sleep(0.3)
"""


def test_a_python_class_is_named_from_its_attributes(tmp_path):
    catalog = tmp_path / "ranker.toml"
    rule = re.search(r"```toml\n(\[\[python.*?)```", MANUAL, re.DOTALL)[1].replace(
        "ranking.models", "__main__"
    )
    catalog.write_text(f'name = "ranker"\nlibraries.python = ["PyObject_Call"]\n{rule}')
    summary, _ = trace_command([sys.executable, "-c", RANKER], [], "--catalog", catalog, folder=tmp_path)
    counts = {row["model"]: (row["inferences"], row["errors"]) for row in summary["models"]}
    assert counts == {"fast": (5, 1), "sm\u00e5l \u6a21\u578b": (5, 1)}


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("entry.node", "entry.nod", "unknown key 'nod'"),
        ("entry.node", "entry.path", "unknown key 'path'"),
        ('name_pattern = "toy_op_(.+)"', 'name_pattern = "toy_op_(.+"', "not a regular expression"),
        ('name_pattern = "toy_op_(.+)"', "async = true", "unknown key 'async'"),
        ('role = "operator"', 'role = "op"', "'op' is not one of"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, old, new, problem):
    catalog = tmp_path / "toy.toml"
    catalog.write_text(TOY.replace(old, new))
    line = TOY[: TOY.index(old)].count("\n") + 1
    result = run("list", "--catalog", catalog, "/bin/true")
    assert result.returncode == 2
    assert f"{catalog}:{line}: " in result.stderr
    assert problem in result.stderr
