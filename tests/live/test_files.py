"""Symbols and files that are not where, or what, they seem."""

import os
import shutil
import subprocess

import pytest

from harness import INFERTRACE, SUBJECT, SUBJECT_DRIVER, TARGETS, Child, json_lines, probes, run


def calls_seen(driver, trace, glob, function, library="libsubject*"):
    tracer = trace("-p", driver.pid, *probes(glob, library=library))
    driver.ask("call", function, "5 1 0")
    return tracer.stop()


def only_count(summary):
    return [row["calls"] for row in summary["functions"]]


def copy_subject(folder):
    folder.mkdir(exist_ok=True)
    shutil.copy(TARGETS / "libcallee.so", folder)
    return shutil.copy(SUBJECT, folder)


def in_mount_namespace(script, *command):
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh", *command]


@pytest.mark.parametrize(("glob", "function"), [("plain*", "plain_alias"), ("*version*", "versioned")])
def test_several_names_for_one_address_are_probed_once(subject, trace, glob, function):
    assert only_count(calls_seen(subject, trace, glob, function)) == [5]


def test_an_ifunc_is_refused_with_the_reason(subject, trace):
    summary = calls_seen(subject, trace, "chosen_at_load", "chosen_at_load")
    assert "IFUNC" in summary.warning("function_skipped")


def test_a_symbol_without_a_size_is_sized_from_eh_frame_or_reported(subject, trace):
    summary = calls_seen(subject, trace, "sizeless*", "sizeless")
    assert summary.function("sizeless")["calls"] == 5
    assert "sizeless_without_frame" in summary.warning("function_skipped")


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("engine::Model::step", {"engine::Model::step(long)", "engine::Model::step(int, double)"}),
        ("engine::Model::step(long)", {"engine::Model::step(long)"}),
        ("_ZN6engine5Model4stepEid", {"engine::Model::step(int, double)"}),
        ("*::st?p(int*", {"engine::Model::step(int, double)"}),
    ],
)
def test_cpp_functions_match_by_mangled_or_demangled_name(subject, trace, glob, names):
    summary = calls_seen(subject, trace, glob, "calls_overloads")
    assert {row["name"]: row["calls"] for row in summary["functions"]} == dict.fromkeys(names, 5)


@pytest.mark.parametrize("library", ["subject_driver", SUBJECT_DRIVER])
def test_an_executable_at_a_fixed_address_is_traced(start, trace, library):
    assert only_count(
        calls_seen(start(SUBJECT_DRIVER), trace, "in_executable", "in_executable", library)
    ) == [5]


@pytest.mark.parametrize("change", ["delete", "replace", "chmod"])
def test_the_mapped_copy_is_traced_whatever_became_of_its_name(start, trace, tmp_path, change):
    library = copy_subject(tmp_path)
    driver = start(SUBJECT_DRIVER)
    driver.ask("open", library)
    if change == "delete":
        os.unlink(library)
    elif change == "replace":
        os.rename(shutil.copy(TARGETS / "libsubject_lld.so", tmp_path), library)
    else:
        os.chmod(library, 0o644)
    assert only_count(calls_seen(driver, trace, "plain", "plain")) == [5]


def test_a_library_that_exists_only_in_the_targets_mount_namespace_is_traced(start, trace, tmp_path):
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    setup = f"mount -t tmpfs none {hidden}; cp {SUBJECT} {TARGETS}/libcallee.so {hidden}"
    driver = start(*in_mount_namespace(setup, SUBJECT_DRIVER))
    driver.ask("open", hidden / "libsubject.so")
    assert list(hidden.iterdir()) == []
    assert only_count(calls_seen(driver, trace, "plain", "plain", hidden / "libsubject.so")) == [5]


def start_on_overlay(start, folder, lower):
    for name in ("upper", "work", "merged"):
        (folder / name).mkdir(parents=True)
    layers = f"lowerdir={lower},upperdir={folder}/upper,workdir={folder}/work"
    driver = start(*in_mount_namespace(f"mount -t overlay none -o {layers} {folder}/merged", SUBJECT_DRIVER))
    assert driver.ask("open", folder / "merged" / "libsubject.so")["errors"] == 0
    return driver


def assert_counted_apart(drivers, trace):
    tracer = trace("-p", ",".join(str(driver.pid) for driver in drivers), *probes("plain"))
    expected = {
        driver.pid: driver.ask("call plain", count, "1 0")["calls"] for count, driver in enumerate(drivers, 3)
    }
    assert {row["pid"]: row["calls"] for row in tracer.stop()["functions"]} == expected


def test_two_containers_that_share_an_image_are_counted_apart(start, trace, tmp_path):
    copy_subject(tmp_path / "image")
    assert_counted_apart(
        [start_on_overlay(start, tmp_path / name, tmp_path / "image") for name in "ab"], trace
    )


def test_two_files_with_one_inode_number_are_told_apart(start, trace, tmp_path):
    drivers = []
    inodes = set()
    for library in (SUBJECT, TARGETS / "libsubject_lld.so"):
        copy = f"cp {library} {tmp_path}/libsubject.so; cp {TARGETS}/libcallee.so {tmp_path}"
        setup = f"mount -t tmpfs none {tmp_path}; {copy}"
        drivers.append(start(*in_mount_namespace(setup, SUBJECT_DRIVER)))
        drivers[-1].ask("open", tmp_path / "libsubject.so")
        inodes.add(os.stat(f"/proc/{drivers[-1].pid}/root{tmp_path}/libsubject.so").st_ino)
    assert len(inodes) == 1
    assert_counted_apart(drivers, trace)


def test_a_library_that_an_overlay_copied_up_is_traced_or_reported(start, trace, tmp_path):
    copy_subject(tmp_path / "image")
    driver = start_on_overlay(start, tmp_path / "a", tmp_path / "image")
    subprocess.run(["touch", f"/proc/{driver.pid}/root{tmp_path}/a/merged/libsubject.so"], check=True)
    summary = calls_seen(driver, trace, "plain", "plain")
    assert only_count(summary) == [5] or "overlay" in summary.warning("attach_failed")


def test_odd_mappings_do_not_hide_a_library_that_is_loaded_later(start, trace, tmp_path):
    (tmp_path / "not code.bin").write_bytes(b"x" * 4096)
    driver = start(SUBJECT_DRIVER)
    for path in ("/dev/zero", tmp_path / "not code.bin"):
        driver.ask("map", path)
    tracer = trace("-p", driver.pid, *probes("plain"))
    driver.ask("open", copy_subject(tmp_path / "a folder"))
    tracer.await_gaps(1)
    driver.ask("call plain 5 1 0")
    summary = tracer.stop()
    assert only_count(summary) == [5]
    assert [(gap["pid"], gap["reason"]) for gap in summary["gaps"]["latest"]] == [(driver.pid, "new_code")]
    assert "probe_gap" in summary.warning_codes


@pytest.mark.parametrize("kept", [0, 20, 100, 0.5, 0.999])
def test_a_truncated_file_gets_one_message(tmp_path, kept):
    content = SUBJECT.read_bytes()
    (tmp_path / "cut.so").write_bytes(content[: int(len(content) * kept) if kept < 1 else kept])
    result = run("list", tmp_path / "cut.so")
    assert (result.returncode, result.stdout) == (1, "")
    assert "truncated" in result.stderr and "fix:" in result.stderr


def test_a_library_that_is_unloaded_and_rewritten_in_place_gets_new_probes(own, tmp_path):
    library = copy_subject(tmp_path)
    output = tmp_path / "out.json"
    driver = own(
        Child([INFERTRACE, "-f", "json", "-o", output, *probes("plain", "quick"), "--", SUBJECT_DRIVER])
    )
    driver.next_line()
    for build in ("libsubject.so", "libsubject_lld.so"):
        shutil.copyfile(TARGETS / build, library)
        driver.ask("open", library)
        assert [driver.ask(f"call {name} 5 1 0")["checksum"] for name in ("plain", "quick")] == [20, 20]
        driver.ask("close")
    assert driver.end() == 0
    summary = json_lines(output.read_text())[-1]
    assert (sum(only_count(summary)), summary["warnings"]) == (20, [])


def test_touching_a_library_does_not_probe_it_twice(start, trace, tmp_path):
    driver = start(SUBJECT_DRIVER)
    driver.ask("open", copy_subject(tmp_path))
    tracer = trace("-p", driver.pid, *probes("spin", library="libcallee"))
    os.utime(tmp_path / "libcallee.so", (1, 1))
    driver.ask("open", shutil.copy(SUBJECT, tmp_path / "another.so"))
    tracer.await_gaps(1)
    driver.ask("call plain 5 1 0")
    summary = tracer.stop()
    assert (only_count(summary), summary["lost"]["events"]) == ([5], 0)


def test_a_library_that_came_and_went_unseen_is_a_gap(start, trace):
    driver = start(SUBJECT_DRIVER)
    tracer = trace("-p", driver.pid, *probes("plain"))
    with tracer.paused():
        for command in (f"open {SUBJECT}", "call plain 5 1 0", "close"):
            driver.ask(command)
    assert "probe_gap" in tracer.stop().warning_codes
