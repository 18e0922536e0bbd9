import shlex
import shutil

import pytest
from installation import BUILD, Installation, Packages, cpack, hide_checkout, output_of, unpack_tarball

from harness import TARGETS, ort_library


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    cpack(folder)
    (deb,), (tarball,) = folder.glob("*.deb"), folder.glob("*.tar.gz")
    return Packages(deb, tarball)


@pytest.fixture(scope="session")
def workload(tmp_path_factory, onnx_models):
    """A folder with all that it takes to run a model in Microsoft's ONNX Runtime."""
    folder = tmp_path_factory.mktemp("workload")
    shutil.copy(TARGETS / "ort_driver", folder)
    shutil.copy(ort_library("c-1.20.1"), folder / "libonnxruntime.so")
    shutil.copy(onnx_models / "small.onnx", folder)
    return folder


@pytest.fixture(scope="session")
def deb_files(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    output_of("dpkg-deb", "--extract", packages.deb, folder)
    return folder


@pytest.fixture(scope="session")
def tarball_files(packages, tmp_path_factory):
    return unpack_tarball(packages.tarball, tmp_path_factory.mktemp("tarball") / "my tools")


@pytest.fixture(scope="session")
def prefix_files(tmp_path_factory):
    """Naming the component spares the manifest of a real installation."""
    folder = tmp_path_factory.mktemp("prefix") / "100% mine"
    output_of("cmake", "--install", BUILD, "--prefix", folder, "--component", "Unspecified")
    (BUILD / "install_manifest_Unspecified.txt").unlink()
    return folder


@pytest.fixture
def deb(sandbox, deb_files):
    """Its files lie over /usr, for the sandbox alone."""
    hide_checkout(sandbox)
    sandbox.shell(f"mount -t overlay -o lowerdir={shlex.quote(str(deb_files))}/usr:/usr none /usr")
    return Installation(sandbox, "/usr/bin/infertrace", "/usr")


@pytest.fixture
def tarball(sandbox, tarball_files, tmp_path):
    """It is run through a link."""
    hide_checkout(sandbox)
    link = tmp_path / "infertrace"
    link.symlink_to(tarball_files / "bin" / "infertrace")
    return Installation(sandbox, link, tarball_files)


@pytest.fixture
def cmake_install(sandbox, prefix_files):
    hide_checkout(sandbox)
    return Installation(sandbox, prefix_files / "bin" / "infertrace", prefix_files)


@pytest.fixture(params=["deb", "tarball", "cmake_install"])
def installation(request):
    return request.getfixturevalue(request.param)
