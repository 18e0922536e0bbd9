"""Targets in containers, the tracer in one, their labels, and the files that deploy it."""

import os
import re
import shutil

import pytest

from harness import INFERTRACE, TARGETS, assert_counts_match, in_cgroup, ort_library
from sandbox import DEPLOY

ID = "0123456789abcdef" * 4
UID = "5f0e7a52-3c1d-4b7e-9a10-0c2f6f1d8e44"
CAPABILITIES = re.findall(
    r"CAP_(\w+)", re.search(r"CapabilityBoundingSet=.*", (DEPLOY / "infertrace.service").read_text())[0]
)
AS_THE_UNIT = [
    "setpriv",
    "--no-new-privs",
    "--inh-caps=-all",
    "--bounding-set=-all," + ",".join(f"+{name.lower()}" for name in CAPABILITIES),
]


@pytest.fixture
def start_container(sandbox, onnx_models, private_ort, tmp_path):
    """Each has its own overlay of one image as its root, and its own user, pid and mount namespaces."""
    image = tmp_path / "image"
    for folder in ("usr", "etc", "proc", "sys", "dev", "app"):
        (image / folder).mkdir(parents=True)
    for link in ("lib", "lib64", "bin"):
        (image / link).symlink_to(f"usr/{link}")
    for file in (TARGETS / "ort_driver", private_ort, onnx_models / "small.onnx"):
        shutil.copy(file, image / "app")
    # Not root's, so that a lease needs its capability.
    os.chown(image / "app" / private_ort.name, 1234, 1234)
    made = []

    def start_one(*prefix):
        place = tmp_path / f"container-{len(made)}"
        for folder in ("upper", "work", "root"):
            (place / folder).mkdir(parents=True)
        setup = f"""cd {place}
            mount -t overlay -o lowerdir={image},upperdir=upper,workdir=work overlay root
            cd root
            for each in usr sys dev proc; do mount --rbind /$each $each; done
            mkdir old; pivot_root . old; umount -l old
            exec setpriv --reuid 2000 --regid 2000 --clear-groups unshare --map-root-user --pid --fork \
                /app/ort_driver /app/{private_ort.name}"""
        made.append(sandbox.start(*prefix, "unshare", "--mount", "sh", "-ec", setup))
        assert made[-1].ask("load m file /app/small.onnx")["errors"] == 0
        return made[-1]

    return start_one


def test_containers_of_one_image_are_counted_once_each_with_only_the_units_capabilities(
    sandbox, start_container, cgroup
):
    first = start_container(*in_cgroup(cgroup(f"system.slice/docker-{ID}.scope")))
    tracer = sandbox.serve(prefix=AS_THE_UNIT)
    second = start_container(*in_cgroup(cgroup(f"docker/{ID[::-1]}")))
    own = {ID[:12]: first.ask("run m plain 20 4 16 2"), ID[::-1][:12]: second.ask("run m plain 7 1 16 1")}
    metrics = sandbox.await_metric("inferences_total", 47)
    assert {labels["container"]: value for labels, value in metrics.of("inferences_total")} == {
        name: reply["calls"] for name, reply in own.items()
    }
    assert (metrics.total("probed_files"), metrics.total("faults_total", kind="attach_failed")) == (1, 0)
    summary = tracer.stop()
    for row in summary["models"]:
        assert row["model"] == "small.onnx"
        assert_counts_match(row, own[row["labels"]["container"]])
    assert (summary["gaps"]["count"], summary["warnings"]) == (0, [])


def test_a_tracer_with_a_root_and_cgroup_namespace_of_its_own(sandbox, start_ort, cgroup, tmp_path):
    """As in the DaemonSet: only the pids and the lock's folder are shared."""
    sandbox.shell(f"mount -t tmpfs none /var/log; mkdir -p /var/log/pods/shop_ranker-0_{UID}")
    driver = start_ort(*in_cgroup(cgroup(f"kubepods/pod{UID}/{ID}")))
    root = tmp_path / "root"
    root.mkdir()
    setup = f"""mount -t tmpfs none {root}; cd {root}
        for each in usr etc sys proc dev; do mkdir $each; mount --rbind /$each $each; done
        mkdir -p old run/infertrace; ln -s usr/lib usr/lib64 usr/bin .; cp {INFERTRACE} .
        pivot_root . old; umount -l old; shift
        exec {" ".join(AS_THE_UNIT)} env -u INFERTRACE_LOCK_FILE /infertrace "$@" """
    tracer = sandbox.serve(
        "--host",
        "node-1",
        prefix=[*in_cgroup(cgroup("agent")), "unshare", "--mount", "--cgroup", "sh", "-ec", setup, "sh"],
    )
    own = driver.ask("run m plain 20 4 16 1")
    row = tracer.stop().model("small.onnx")
    assert_counts_match(row, own)
    assert row["labels"] == {"host": "node-1", "container": ID[:12], "pod": "ranker-0", "namespace": "shop"}


def test_a_service_is_labelled_with_its_unit(sandbox, start_ort, cgroup):
    driver = start_ort(*in_cgroup(cgroup("system.slice/ranker.service")))
    sandbox.serve("--host", "node-1")
    driver.ask("run m plain 2 1 16 1")
    ((labels, _),) = sandbox.await_metric("inferences_total", 2).of("inferences_total")
    assert labels == {
        "host": "node-1",
        "unit": "ranker.service",
        "runtime": "onnxruntime",
        "model": "small.onnx",
    }


def test_the_daemonset_has_the_units_capabilities():
    assert f"add: [{', '.join(CAPABILITIES)}]" in (DEPLOY / "daemonset.yaml").read_text()


def test_a_library_that_is_overwritten_below_an_overlay_is_let_go(
    sandbox, start_container, private_ort, tmp_path
):
    container = start_container()
    sandbox.serve()
    container.end()
    shutil.copyfile(ort_library("c-1.14.0"), tmp_path / "image" / "app" / private_ort.name)
    sandbox.await_metric("probed_files", 0)
    container = start_container()
    sandbox.await_metric("probed_files", 1)
    container.ask("run m plain 5 1 16 1")
    assert sandbox.await_metric("inferences_total", 5).total("faults_total", kind="attach_failed") == 0
