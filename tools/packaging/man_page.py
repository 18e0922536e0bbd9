"""Rewrites the SYNOPSIS and OPTIONS of infertrace.1.in from a program's --help.

The result is committed, so that a build need not run the program. Usage: man_page.py build/infertrace
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).with_name("infertrace.1.in")
TRACE = "a trace"


class Usage(NamedTuple):
    verb: str
    arguments: str
    text: str


class Option(NamedTuple):
    names: str
    value: str
    repeats: str
    text: str


def help_of(program: Path, verb: str) -> str:
    return subprocess.check_output([str(program), *verb.split(), "--help"], text=True)


def usages(program: Path) -> list[Usage]:
    lines = re.findall(r"^(?:Usage:)? +infertrace ([a-z]*) ?(.*?)  +(\S.*)$", help_of(program, ""), re.M)
    return [Usage(*line) for line in lines]


def options(program: Path, verb: str) -> list[Option]:
    lines = [line for line in help_of(program, verb).splitlines() if line.startswith("  -")]
    found = []
    for line in lines:
        match = re.fullmatch(r"  (\S+)(?: (\S+))?( \.\.\.)?  +(\S.*)", line)
        if not match:
            sys.exit(f"cannot parse this line of --help; widen the column in user/cli/options.cpp:\n{line}")
        found.append(Option(*match.groups("")))
    return found


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return rf"\&{escaped}" if escaped.startswith(".") else escaped


def synopsis(program: Path) -> list[str]:
    lines = []
    for usage in usages(program):
        command = f"infertrace {usage.verb}".strip()
        lines += [".TP", rf"\fB{command}\fR {roff(usage.arguments)}".strip(), roff(usage.text)]
    return lines


def option_entry(option: Option) -> list[str]:
    names = ", ".join(rf"\fB{roff(name)}\fR" for name in option.names.split(","))
    separator = "" if option.value.startswith("[") else " "
    value = rf"{separator}\fI{roff(option.value)}\fR" if option.value else ""
    return [".TP", names + value, roff(option.text) + (". Repeatable" if option.repeats else "")]


def option_groups(program: Path) -> list[str]:
    """One group for each set of verbs that share options."""
    verbs = [usage.verb for usage in usages(program)]
    takers: dict[Option, list[str]] = {}
    for verb in verbs:
        for option in options(program, verb):
            takers.setdefault(option, []).append(verb or TRACE)
    groups: dict[str, list[str]] = {}
    for option, names in takers.items():
        heading = "every verb" if len(names) == len(verbs) else ", ".join(names)
        groups.setdefault(heading, [f".SS For {heading}"]).extend(option_entry(option))
    return [line for group in groups.values() for line in group]


def updated_page(program: Path) -> str:
    page = PAGE.read_text()
    for name, lines in {"SYNOPSIS": synopsis(program), "OPTIONS": option_groups(program)}.items():
        before, heading, rest = page.partition(f".SH {name}\n")
        page = before + heading + "\n".join(lines) + "\n" + rest[rest.index(".SH ") :]
    return page


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    PAGE.write_text(updated_page(Path(sys.argv[1]).resolve()))
