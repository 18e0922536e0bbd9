"""What the .deb, the tarball and `cmake --install` must all do, far from the checkout."""

import re
import shlex
import shutil
from pathlib import Path

from installation import AGENTS, BUILD, output_of

from harness import INFERTRACE, run
from jvm import JDK_17, java_command

UNIT = "lib/systemd/system/infertrace.service"


def test_it_traces_onnxruntime(installation, workload):
    installation.assert_traces_onnxruntime(workload)


def test_the_version_names_its_own_agents(installation):
    installation.assert_has_every_part()


def test_the_version_of_a_program_without_agents_says_so(tmp_path):
    lines = run("--version", program=shutil.copy(INFERTRACE, tmp_path)).stdout.splitlines()
    assert re.fullmatch(r"infertrace \d+\.\d+\.\d+", lines[0])
    assert lines[1:3] == [f"{name}: no, this build has no {library}" for name, library in AGENTS.items()]


def test_it_holds_the_manual_the_completions_and_the_notice_of_asm(installation):
    files = installation.output_of(
        "find", installation.prefix / "share", "-path", "*infertrace*", "-type", "f"
    )
    for pattern in (
        r"man/man1/infertrace\.1(\.gz)?",
        "bash-completion/completions/infertrace",
        "zsh/[a-z-]+/_infertrace",
        "infertrace/serve.toml",
    ):
        assert re.search(f"/share/{pattern}$", files, re.MULTILINE)
    assert "INRIA" in installation.output_of("cat", installation.prefix / "share/doc/infertrace/licences/asm")


def test_the_agents_need_only_the_targets_libc_and_keep_their_markers(installation):
    for library in AGENTS.values():
        agent = installation.prefix / "lib" / "infertrace" / library
        headers = installation.output_of("objdump", "-p", agent)
        assert not re.search(r"^ +(RPATH|RUNPATH)", headers, re.MULTILINE)
        assert set(re.findall(r"NEEDED +(\S+)", headers)) <= {"libc.so.6", "libdl.so.2", "libpthread.so.0"}
        assert installation.output_of("nm", "-D", agent) == output_of("nm", "-D", BUILD / library)


def test_the_stripped_jvm_agent_times_a_method(tarball, java_classes):
    driver = tarball.sandbox.start(*java_command(JDK_17, java_classes))
    try:
        tracer = tarball.trace("-p", driver.inner_pid, "--probe", "java:demo.Subject.small")
        driver.ask("call small 1000 0 1")
        assert tracer.stop().function("demo.Subject.small(long)")["calls"] == 1000
    finally:
        driver.end()


def test_a_command_gets_the_gpu_agent_and_no_library_path(installation):
    result = installation.run("--gpu", "-o", "/dev/null", "--", "env")
    assert result.returncode == 0, result.stderr
    added = set(result.stdout.splitlines()) - set(installation.output_of("sh", "-c", "env").splitlines())
    assert {line for line in added if not line.startswith("_=")} == {
        f"CUDA_INJECTION64_PATH={installation.prefix}/lib/infertrace/libinfertrace-cupti.so"
    }


def test_systemd_accepts_the_unit_and_finds_its_program(installation):
    if Path(installation.program).is_symlink():
        link = f"ln -s {shlex.quote(str(installation.program))} /usr/local/bin/"
        installation.sandbox.shell(f"mount -t tmpfs none /usr/local/bin; {link}")
    verify = 'cd "$0" && MANPATH=$0/share/man SYSTEMD_LOG_LEVEL=notice systemd-analyze verify "./$1" 2>&1'
    assert installation.output_of("sh", "-c", verify, installation.prefix, UNIT) == ""


def test_the_unit_of_a_staged_installation_names_the_final_path(deb_files):
    assert "\nExecStart=/usr/bin/infertrace serve " in (deb_files / "usr" / UNIT).read_text()
