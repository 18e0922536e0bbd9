"""A root with only what `debootstrap --variant=minbase` installs.

Whatever is mounted in it is mounted in a private namespace, so deleting the folder reaches nothing else.
"""

import os
import re
import shutil
from pathlib import Path

from installation import output_of

from harness import CACHE

SUITE = "bookworm"
PRIVATELY = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]


def host_mirror():
    where = ["Origin: Debian", f"Codename: {SUITE}", "Created-By: Packages"]
    mirrors = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", *where).split()
    assert mirrors, f"apt knows no mirror of Debian {SUITE}; add one to its sources, and run apt-get update"
    return mirrors[0]


def bootstrap():
    """Returns the cached root, which must not be changed."""
    folder = CACHE / f"debian-{SUITE}-minbase"
    if not (folder / ".complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        proxy = output_of("apt-config", "dump", "--format", "%v", "Acquire::http::Proxy")
        variables = os.environ | ({"http_proxy": proxy} if proxy else {})
        output_of(*PRIVATELY, "debootstrap", "--variant=minbase", SUITE, folder, host_mirror(), env=variables)
        output_of(*PRIVATELY, "chroot", folder, "apt-get", "clean")
        (folder / ".complete").touch()
    return folder


class Root:
    """A copy of the cached root, whose apt reaches the mirror as the host's does."""

    def __init__(self, folder):
        self.folder = folder
        output_of("cp", "-a", bootstrap(), folder)
        for name in ("/etc/hosts", "/etc/resolv.conf"):
            shutil.copyfile(name, self.path(name))
        self.path("/etc/apt/sources.list").write_text(f"deb {host_mirror()} {SUITE} main\n")
        settings = output_of("apt-config", "dump", "Acquire")
        self.path("/etc/apt/apt.conf.d/host").write_text(
            "".join(re.findall(r"^Acquire::(?:https?::|Check-).*\n", settings, re.MULTILINE))
        )

    def path(self, inner):
        return self.folder / Path(inner).relative_to("/")

    def output_of(self, *command):
        variables = os.environ | {"DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C", "TMPDIR": "/tmp"}
        return output_of(*PRIVATELY, "chroot", self.folder, *command, env=variables)

    def apt_install(self, deb):
        shutil.copy(deb, self.path("/tmp"))
        self.output_of("apt-get", "install", "--yes", "--no-install-recommends", f"/tmp/{deb.name}")

    def enter_from(self, sandbox):
        """Returns the prefix that runs one of the sandbox's commands in this root."""
        script = "mount --bind . .; cd $PWD; mount -t proc none proc; mount -t sysfs -o ro none sys"
        sandbox.shell(f"cd {self.folder}; {script}")
        return ["env", "INFERTRACE_LOCK_FILE=/run/lock/infertrace", "chroot", self.folder]
