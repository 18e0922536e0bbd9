"""The last commit, cloned by its URL, built and installed. Slow: it compiles everything."""

import os
import shutil

from installation import Installation, hide_checkout, output_of

from harness import ROOT


def test_an_installation_from_a_clone_outlives_the_clone(sandbox, workload, tmp_path):
    clone, prefix, settings = tmp_path / "clone", tmp_path / "prefix", tmp_path / "gitconfig"
    # The checkout may belong to the user who called sudo.
    settings.write_text("[safe]\ndirectory = *\n")
    output_of("git", "clone", ROOT.as_uri(), clone, env=os.environ | {"GIT_CONFIG_GLOBAL": str(settings)})
    output_of(clone / "tools" / "dev", "build")
    output_of("cmake", "--install", clone / "build", "--prefix", prefix)
    listed = (clone / "build" / "install_manifest.txt").read_text().splitlines()
    assert set(listed) == {str(path) for path in prefix.rglob("*") if path.is_file()}
    shutil.rmtree(clone)

    hide_checkout(sandbox)
    installation = Installation(sandbox, prefix / "bin" / "infertrace", prefix)
    installation.assert_has_every_part()
    installation.assert_traces_onnxruntime(workload)
    assert (
        f"\nExecStart={prefix}/bin/infertrace "
        in (prefix / "lib/systemd/system/infertrace.service").read_text()
    )
