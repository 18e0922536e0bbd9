"""Both packages on a Debian that has nothing else. Slow: it needs debootstrap and the host's apt mirror."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from installation import Installation, cpack, unpack_tarball
from minimal_debian import Root

from collector import Collector
from harness import Child, wait_until

WORKLOAD = Path("/workload")
CONFIG = "/etc/infertrace/serve.toml"


@pytest.fixture
def root(tmp_path, workload):
    made = Root(tmp_path / "root")
    shutil.copytree(workload, made.path(WORKLOAD))
    assert not re.search("libbpf|libcurl|libdw|libzydis|libncurses", made.output_of("dpkg-query", "--show"))
    return made


@pytest.fixture(params=["deb", "tarball"])
def installation(request, root, packages, sandbox):
    if request.param == "deb":
        root.output_of("apt-get", "update")
        root.apt_install(packages.deb)
        prefix = Path("/usr")
    else:
        prefix = Path("/opt/my tools")
        unpack_tarball(packages.tarball, root.path(prefix))
        root.path("/usr/local/bin/infertrace").symlink_to(prefix / "bin/infertrace")
    return Installation(sandbox, "infertrace", prefix, enter=root.enter_from(sandbox))


def assert_top_draws(installation, own):
    driver = installation.start_onnxruntime(WORKLOAD)
    keyboard, terminal = os.openpty()
    os.set_blocking(keyboard, False)
    prefix = [*installation.sandbox.prefix, *installation.enter, "env", "TERM=xterm-256color", "COLUMNS=120"]
    command = [*prefix, "infertrace", "top", "-i", "200ms", "-p", driver.inner_pid]
    top = own(Child(command, stdin=terminal, stdout=terminal))
    screen = bytearray()

    def shows_the_model():
        assert top.process.poll() is None, top.stderr
        driver.ask("run m plain 1 4 16 1")
        try:
            screen.extend(os.read(keyboard, 1 << 16))
        except BlockingIOError:
            return False
        return b"small.onnx" in screen

    wait_until(shows_the_model)
    os.write(keyboard, b"q")
    assert top.wait() == 0
    os.close(keyboard)
    os.close(terminal)


def test_it_traces_exports_and_draws(installation, own):
    installation.assert_has_every_part()
    with Collector(installation.sandbox) as collector:
        collector.open()
        installation.assert_traces_onnxruntime(WORKLOAD, "--otlp", "http://127.0.0.1:4318")
        assert collector.taken["/v1/metrics"]
    assert_top_draws(installation, own)


@pytest.mark.parametrize("installation", ["deb"], indirect=True)
def test_the_units_command_serves_metrics(installation, root):
    unit = root.path("/usr/lib/systemd/system/infertrace.service").read_text()
    installation.program, verb, *arguments = shlex.split(re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1])
    driver = installation.start_onnxruntime(WORKLOAD)
    installation.trace(*arguments, verb=verb)
    driver.ask("run m plain 7 4 16 1")
    assert installation.sandbox.await_metric("inferences_total", 7).of("inferences_total", model="small.onnx")


def test_the_service_is_left_to_the_user_and_the_config_outlives_an_upgrade(root, packages, tmp_path):
    root.path("/run/systemd/system").mkdir(parents=True)
    systemctl = root.path("/usr/bin/systemctl")
    systemctl.write_text('#!/bin/sh\necho "$*" >>/calls\n')
    systemctl.chmod(0o755)

    def take_calls():
        words = set(root.path("/calls").read_text().split())
        root.path("/calls").write_text("")
        return {word for word in words if not word.startswith("-")} - {"is-enabled", "is-active"}

    root.output_of("apt-get", "update")
    root.apt_install(packages.deb)
    assert take_calls() == {"daemon-reload"}
    assert list(root.path("/etc/systemd").rglob("infertrace*")) == []

    root.path(CONFIG).write_text('listen = "127.0.0.1:1234"\n')
    cpack(tmp_path / "newer", "-G", "DEB", "-R", "999.0.0")
    root.apt_install(*(tmp_path / "newer").glob("*.deb"))
    assert root.output_of("dpkg-query", "--show", "infertrace").split() == ["infertrace", "999.0.0"]
    assert take_calls() == {"daemon-reload", "try-restart", "infertrace.service"}

    enabled = root.path("/etc/systemd/system/multi-user.target.wants/infertrace.service")
    enabled.parent.mkdir(parents=True, exist_ok=True)
    enabled.symlink_to("/usr/lib/systemd/system/infertrace.service")
    root.output_of("dpkg", "--remove", "infertrace")
    assert take_calls() == {"daemon-reload", "stop", "infertrace.service"}
    assert root.path(CONFIG).read_text() == 'listen = "127.0.0.1:1234"\n'
    root.output_of("dpkg", "--purge", "infertrace")
    assert list(root.folder.glob("[eu]*/**/*infertrace*")) == []


def test_lintian_misses_only_an_address_a_changelog_and_a_copyright_holder(packages):
    report = subprocess.run(["lintian", packages.deb], text=True, capture_output=True, check=False).stdout
    assert set(re.findall(r"^[EW]: infertrace: (\S+)", report, re.MULTILINE)) == {
        "malformed-contact",
        "no-changelog",
        "copyright-without-copyright-notice",
    }
