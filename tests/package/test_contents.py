"""What each package depends on, and what it carries."""

import platform
import re
import ssl
import tarfile
from pathlib import Path

import pytest
from installation import output_of

from collector import Collector
from harness import ROOT

BUNDLED = Path("lib/infertrace/bundled")
FROM_THE_HOST = re.compile(r"ld-linux.*|lib(c|m|resolv|gcc_s|stdc\+\+)\.so.*")


def test_the_deb_depends_on_every_library_and_has_no_library_path(packages, deb_files):
    headers = output_of("objdump", "-p", deb_files / "usr/bin/infertrace")
    assert not re.search(r"^ +(RPATH|RUNPATH)", headers, re.MULTILINE)
    needed = [*re.findall(r"NEEDED +(\S+)", headers), "libcurl.so.4"]
    owned = output_of("dpkg", "-S", *(f"*/lib/{platform.machine()}-linux-gnu/{name}" for name in needed))
    owners = {line.split(":")[0] for line in owned.splitlines()}
    depends = output_of("dpkg-deb", "--field", packages.deb, "Depends")
    assert {"libbpf1", "libcurl4"} <= owners <= set(re.split(r"[,\s]+", depends))


def test_the_debs_config_is_a_conffile_and_its_unit_is_not_enabled(packages, deb_files):
    assert output_of("dpkg-deb", "--info", packages.deb, "conffiles") == "/etc/infertrace/serve.toml\n"
    assert [path.name for path in (deb_files / "etc").rglob("*")] == ["infertrace", "serve.toml"]
    assert list(deb_files.rglob("*.wants")) == []


def test_everyone_may_read_the_files_and_only_their_owner_write(packages, deb_files):
    with tarfile.open(packages.tarball) as archive:
        modes = {member.mode for member in archive}
    assert modes == {path.stat().st_mode & 0o7777 for path in deb_files.rglob("*")} == {0o644, 0o755}


def test_the_tarball_takes_only_the_c_and_cpp_runtimes_from_the_host(tarball, workload):
    driver = tarball.start_onnxruntime(workload)
    with Collector(tarball.sandbox) as collector:
        collector.open()
        tracer = tarball.trace("-p", driver.inner_pid, "--otlp", "http://127.0.0.1:4318")
        maps = Path(f"/proc/{tracer.outer_pid}/maps").read_text()
        tracer.stop()
    mapped = {Path(path) for path in re.findall(r" r-xp .*? (/.*\.so.*)$", maps, re.MULTILINE)}
    assert {path for path in mapped if not FROM_THE_HOST.fullmatch(path.name)} == set(
        (tarball.prefix / BUNDLED).iterdir()
    )


def test_the_tarball_needs_the_glibc_that_the_docs_name(tarball_files):
    headers = output_of(
        "objdump", "-p", tarball_files / "bin/infertrace", *(tarball_files / BUNDLED).iterdir()
    )
    minor = max(map(int, re.findall(r" GLIBC_2\.(\d+)", headers)))
    assert f"glibc 2.{minor} or later" in (ROOT / "docs" / "install.md").read_text()


def test_each_bundled_library_has_its_notice_and_its_source(tarball_files):
    folder = tarball_files / "share/doc/infertrace"
    notices = dict(
        re.findall(r"^(\S+): (\S+), source \S+=\S+$", (folder / "copyright").read_text(), re.MULTILINE)
    )
    assert set(notices) == {path.name for path in (tarball_files / BUNDLED).iterdir()}
    assert all("copyright" in (folder / notice).read_text().lower() for notice in notices.values())
    assert (folder / "licences/common-licenses/LGPL-2.1").is_file()


@pytest.mark.parametrize("authorities", ["pki/tls/certs/ca-bundle.crt", "ssl/ca-bundle.pem"])
def test_the_tarball_trusts_the_authorities_of_red_hat_and_suse(tarball, workload, tmp_path, authorities):
    key, certificate = tmp_path / "key.pem", tmp_path / "etc" / authorities
    certificate.parent.mkdir(parents=True)
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    output_of(*command.split(), "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    tarball.sandbox.shell(f"mount --bind {tmp_path}/etc /etc")
    with Collector(tarball.sandbox) as collector:
        collector.open(tls)
        tarball.assert_traces_onnxruntime(workload, "--otlp", "https://127.0.0.1:4318")
        assert collector.taken["/v1/metrics"]
