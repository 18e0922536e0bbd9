"""top, in a real terminal."""

import os
import re
import shlex
import signal
import subprocess
import termios

import pytest

from harness import INFERTRACE, children_of, ort_command, run, wait_until


class Tmux:
    def __init__(self, socket):
        self.socket = socket
        self.command("new-session", "-d", "-x", 120, "-y", 50, "sh")
        self.shell = int(self.ask("#{pane_pid}"))

    def command(self, *words):
        return subprocess.check_output(
            ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, words)], text=True
        )

    def ask(self, variables):
        return self.command("display-message", "-p", variables).strip()

    def press(self, *keys):
        self.command("send-keys", *keys)

    def top(self, *arguments, locale="C.UTF-8"):
        self.press(
            shlex.join(map(str, ["env", f"LC_ALL={locale}", INFERTRACE, "top", "-i", "200ms", *arguments])),
            "Enter",
        )

    def screen(self):
        return self.command("capture-pane", "-p")

    def await_screen(self, pattern):
        """Returns the match."""
        try:
            return wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE | re.DOTALL))
        except AssertionError:
            pytest.fail(f"no {pattern} in:\n{self.screen()}")

    def state(self):
        modes = subprocess.check_output(["stty", "-g", "-F", self.ask("#{pane_tty}")], text=True)
        return modes, self.ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")


@pytest.fixture
def tmux(tmp_path):
    terminal = Tmux(tmp_path / "tmux")
    yield terminal
    terminal.command("kill-server")


@pytest.fixture
def server(start, onnx_models):
    driver = start(*ort_command("c-1.20.1"))
    for name in ("small", "large"):
        driver.ask("load", name, "file", onnx_models / f"{name}.onnx")
    return driver


def work(server):
    server.ask("run small plain 200 1 16 1")
    server.ask("run small plain 7 1 5 1")
    server.ask("run large plain 20 500 256 1")


def test_rows_are_sorted_filtered_paused_and_detailed(tmux, server):
    tmux.top("-p", server.pid, "--ops")
    tmux.await_screen(r"MODEL +RATE/S +P50 +P99 +ERR +ON CPU +WAIT +BLOCK +RUNNING")
    work(server)
    tmux.await_screen(
        r"^small.onnx +[\d.k]+ +[\d.]+us +[\d.]+[um]s +7 +\d+% +\d+% +\d+% +0 +[▁-█].*^large.onnx"
    )
    tmux.press("w", "s")
    tmux.await_screen(r"^all .*by p50.*^large.onnx.*^small.onnx")
    tmux.press("r")
    tmux.await_screen(r"^small.onnx.*^large.onnx")
    tmux.press("/", "LAR", "Enter")
    tmux.await_screen(r"1 of 2 match 'LAR'")
    assert "small.onnx" not in tmux.screen()
    tmux.press("Escape")
    tmux.await_screen("small.onnx")
    tmux.press("Down", "Enter")
    tmux.await_screen(r"^large.onnx: 20 calls.*on a CPU.*^from .*█.*MatMul.*^LATENCY +AT.*\[500,256\]")
    tmux.press("p")
    paused = tmux.await_screen("^PAUSED.*")[0]
    work(server)
    wait_until(lambda: re.search(r"large.onnx\s+40 ", run("summary").stdout))
    assert tmux.screen() == paused
    tmux.press("p")
    tmux.await_screen("^large.onnx: 40 calls")


def test_the_latest_figures_fade_and_the_rows_stay(tmux, server):
    tmux.top("-p", server.pid, locale="C")
    tmux.await_screen("MODEL")
    work(server)
    tmux.await_screen(r"^small.onnx [^\n]*#")
    tmux.await_screen(r"^small.onnx +0 +- +- +0 ")


def test_every_size_of_terminal_is_drawn_on(tmux, server):
    tmux.top("-p", server.pid)
    tmux.await_screen("MODEL")
    work(server)
    tmux.press("w", "Enter")
    for width, height, heading in [
        (60, 20, "ERR +RUNNING"),
        (1, 1, None),
        (5, 3, None),
        (30, 8, "RATE/S +P99"),
        (150, 40, "TREND"),
    ]:
        tmux.command("resize-window", "-x", width, "-y", height)
        tmux.await_screen(rf"^MODEL[^\n]*{heading}\n(small|large).onnx" if heading else ".")


@pytest.mark.parametrize("ending", ["q", "C-c", "target", signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV])
def test_the_terminal_is_restored_however_it_ends(tmux, server, ending):
    tmux.press("ulimit -c 0", "Enter")
    before = tmux.state()
    tmux.top("-p", server.pid)
    tmux.await_screen("MODEL")
    work(server)
    tmux.press("C-z")
    tmux.await_screen("^large.onnx")
    assert tmux.state() != before
    if isinstance(ending, int):
        os.kill(children_of(tmux.shell)[0], ending)
    else:
        server.end() if ending == "target" else tmux.press(ending)
    wait_until(lambda: tmux.state() == before)
    if ending not in (signal.SIGKILL, signal.SIGSEGV):
        tmux.await_screen(r"Final summary.*^small.onnx +207 +7 ")


def test_a_name_cannot_steer_the_terminal_and_a_command_cannot_draw_on_it(tmux, onnx_models, tmp_path):
    (tmp_path / "a\x1b[2J模型.onnx").write_bytes((onnx_models / "small.onnx").read_bytes())
    (tmp_path / "script").write_text(f"load m file {tmp_path}/a\x1b[2J模型.onnx\nrun m plain 3 1 16 1\n")
    tmux.top("--", "sh", "-c", f'"$@" < {tmp_path}/script; exec sleep 100', "sh", *ort_command("c-1.20.1"))
    tmux.await_screen(r"^a\\x1b\[2J模型.onnx +[\d.]+ +[\d.]+[um]s")
    assert "checksum" not in tmux.screen()
    tmux.press("q")
    wait_until(lambda: not children_of(tmux.shell))


def test_it_needs_a_terminal(server):
    result = run("top", "-p", server.pid)
    assert (result.returncode, "top needs a terminal" in result.stderr) == (2, True)


def test_a_stalled_terminal_does_not_hold_up_the_trace(tmux, server):
    tmux.top("-p", server.pid)
    tmux.await_screen("MODEL")
    with open(
        tmux.ask("#{pane_tty}"), opener=lambda path, flags: os.open(path, flags | os.O_NOCTTY)
    ) as terminal:
        termios.tcflow(terminal, termios.TCOOFF)
        work(server)
        wait_until(
            lambda: re.search(r"after [1-9][\d.]*s.*large.onnx\s+20 ", run("summary").stdout, re.DOTALL)
        )
        termios.tcflow(terminal, termios.TCOON)
    tmux.await_screen("^large.onnx")
