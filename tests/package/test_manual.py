"""The man page, and the completions in real shells, against the program's --help."""

import itertools
import os
import re
import runpy

import pytest

from harness import INFERTRACE, ROOT, Child, run, wait_until

VERBS = ["top", "serve", "summary", "list", "doctor", "report", "diff"]
# Each makes Ctrl-O insert all completions.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        r"""source /usr/share/bash-completion/bash_completion; bind '"\C-o": insert-completions'""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        "autoload compinit; compinit -D; bindkey -e; all() { _main_complete; compstate[insert]=all }; "
        "zle -C all complete-word all; bindkey '^O' all",
    ),
}


def long_options(verb):
    return set(re.findall(r"^  (?:-\w,)?(--\S+)", run(*verb.split(), "--help").stdout, re.MULTILINE))


def test_the_man_page_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "tools" / "packaging" / "man_page.py"))
    assert generator["PAGE"].read_text() == generator["updated_page"](INFERTRACE), (
        "--help has changed; run: python3 tools/packaging/man_page.py build/infertrace"
    )


def test_man_shows_every_verb_and_option_without_a_warning(deb):
    page = deb.output_of("sh", "-c", "man --warnings -M /usr/share/man infertrace 2>&1")
    assert page.startswith("INFERTRACE(1)") and "warning" not in page
    assert run("--version").stdout.splitlines()[0] in page
    assert all(f"infertrace {verb}" in page for verb in VERBS)
    assert set(re.findall(r"--[a-z][a-z-]*", page)) == set().union(*map(long_options, ["", *VERBS]))


@pytest.fixture(params=SHELLS)
def complete(request, deb, own, tmp_path):
    """Types a line into a shell that finds the .deb's files by itself. Returns what its last word becomes."""
    command, setup = SHELLS[request.param]
    folder, answer = tmp_path / "folder", tmp_path / "answer"
    folder.mkdir()
    (folder / "run 1.itrace").touch()
    keyboard, terminal = os.openpty()
    os.set_blocking(keyboard, False)
    variables = ["env", "-i", "PATH=/usr/bin", "TERM=vt100", f"HOME={tmp_path}", "setsid", "--ctty"]
    own(Child([*deb.sandbox.prefix, *variables, *command], stdin=terminal, stdout=terminal, stderr=terminal))
    screen = bytearray()
    prompts = itertools.count()

    def enter(keys):
        """Waits for the next prompt, since a terminal garbles keys that come before it."""

        def has_prompt():
            try:
                screen.extend(os.read(keyboard, 1 << 16))
            except BlockingIOError:
                return False
            return f"<{prompt}>".encode() in screen

        prompt = next(prompts)
        os.write(keyboard, f"{keys}; PS1='<'{prompt}'>'\n".encode())
        wait_until(has_prompt)

    def complete_line(line):
        enter(f"{line}\x0f\x01printf '%s\\n' \x05 >{answer}")
        return set(answer.read_text().splitlines()[len(line.split(" ")) - 1 :])

    enter(f"cd {folder}; {setup}")
    yield complete_line
    os.close(keyboard)
    os.close(terminal)


def test_the_verbs_and_each_ones_options_are_completed(complete):
    assert complete("infertrace ") == set(VERBS)
    for verb in ["", *VERBS]:
        offered = complete(" ".join(["infertrace", *verb.split(), "--"]))
        assert {option.rstrip("=") for option in offered} == long_options(verb)


def test_values_files_and_commands_are_completed(complete):
    cases = {
        "infertrace -f ": {"table", "json", "csv"},
        "infertrace report --format ": {"table", "json", "csv", "html", "perfetto"},
        "infertrace diff -f ": {"table", "json"},
        "infertrace --by=c": {"--by=container"},
        "infertrace --gpu=": {"--gpu=launches"},
        "infertrace --gpu --stac": {"--stacks"},
        "infertrace --runtime o": {"onnxruntime", "openvino"},
        "infertrace -d r": {"r"},
        "infertrace --probe libfoo:": {"libfoo:"},
        "infertrace -w r": {"run 1.itrace"},
        "infertrace report r": {"run 1.itrace"},
        "infertrace list r": {"run 1.itrace"},
        "infertrace doctor r": {"r"},
        "infertrace --ops -- systemd-anal": {"systemd-analyze"},
        "infertrace -- ls --almost": {"--almost-all"},
    }
    assert {line: complete(line) for line in cases} == cases
