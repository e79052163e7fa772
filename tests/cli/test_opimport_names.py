# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the names of an import may come from, and where they may not."""
import os
import pathlib
import shutil
import struct

import pytest

import perf_files as pf
from perf_files import KERNEL, PID, ROUND, TEXT, PerfFile, opimport, stored, through_pipe, words
from reports import Binary, build_id, counts, opreport
from support import build, run

pytestmark = pytest.mark.usefixtures("work")
HERE = {"host": os.uname().nodename, "release": os.uname().release}
BASE = 0x10000000


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    return [build("spinner.c", folder / name, f"-DNAME={name}", flag)
            for name, flag in (("first", "-Wl,--build-id=md5"), ("other", "-Wl,-z,now"))]


@pytest.fixture
def app(built, work):
    """A program with the function "first". The other build has "other" at the same place."""
    return pathlib.Path(shutil.copy(built[0], work / "app"))


def sampled(app, file=(0, 0, 0), suffix="", **options):
    made = PerfFile(**options).program(f"{app}{suffix}", BASE, size=0x10000, file=file)
    return made.sample(BASE + Binary(app).offset("first"), 5)


def listed(app, **options):
    file = sampled(app, **options)
    file.build_ids = [pf.build_id(app, build_id(app))]
    return file


def inode_of(path):
    return path.stat().st_dev, path.stat().st_ino, 0


def is_named():
    (name,) = counts("-l")
    assert "Record again" not in opreport("-l").stderr
    assert name == "first" or name.endswith("app")
    return name == "first"


@pytest.mark.parametrize("source", ["table", "table without sizes", "mapping"])
def test_a_matching_binary_is_kept(app, source):
    file = sampled(app, build_id(app)) if source == "mapping" else sampled(app)
    if source != "mapping":
        file.build_ids = [pf.build_id(app, build_id(app), sized=source == "table")]
    file.load()
    app.unlink()
    assert is_named()


def test_keeping_can_be_declined(app):
    listed(app).load("--keep-binaries=0")
    assert is_named() and not os.path.exists("data/binaries")


def test_another_build_lends_no_names(app, built):
    file = listed(app, file=inode_of(app), **HERE)
    shutil.copy(built[1], app)
    file.load()
    assert not is_named() and "has changed" in opreport("-l").stderr


@pytest.mark.parametrize("place", ["cache", "image path"])
def test_binaries_are_found_elsewhere(app, built, place):
    file, digits = listed(app), build_id(app)
    copy = pathlib.Path(f".debug/.build-id/{digits[:2]}/{digits[2:]}/elf" if place == "cache"
                        else "root/usr/bin/app")
    copy.parent.mkdir(parents=True)
    app.rename(copy)
    shutil.copy(built[1], app)
    file.load(*["-p", "root"] * (place != "cache"))
    copy.unlink()
    assert is_named()


def test_a_build_id_may_come_after_other_samples(app):
    file = PerfFile().kernel().program(str(app), BASE, size=0x10000).sample(TEXT, mode=KERNEL)
    file.add(ROUND, ROUND, pf.build_id(app, build_id(app)))
    through_pipe(file.sample(BASE + Binary(app).offset("first"), 5).as_pipe())
    assert counts("-l")["first"] == 5


def test_the_table_does_not_speak_for_an_ambiguous_path(app):
    listed(app, suffix=" (deleted)").load()
    assert not is_named()
    file = listed(app)
    file.build_ids.insert(0, pf.build_id(app, "12" * 20))
    file.load()
    assert not is_named()


def test_a_file_that_was_replaced_while_perf_ran(app):
    device, inode, _ = inode_of(app)
    for machine, expected in (HERE, {"first": 2, str(app): 5}), ({}, {"first": 7}):
        file = listed(app, file=(device, inode + 1, 0), **machine)
        file.program(str(app), BASE, pid=200, size=0x10000, file=inode_of(app))
        file.sample(BASE + Binary(app).offset("first"), 2, pid=200).build_ids *= 2
        assert ("names may be wrong" in file.load().stderr) == (not machine)
        assert counts("-l", "-f") == expected


def test_without_a_build_id_only_the_same_inode_here_will_do(app):
    device, inode, _ = inode_of(app)
    for options, expected in [({**HERE, "file": (0, inode, 0)}, True), (HERE, False),
                              ({**HERE, "file": (device, inode + 1, 0)}, False),
                              ({"file": (device, inode, 0)}, False)]:
        sampled(app, **options).load()
        assert is_named() == expected, options
    for number, expected in (device, True), (device + 1, False):
        pathlib.Path("unfinished").write_bytes(sampled(app, (number, inode, 0)).as_file(False))
        opimport("unfinished")
        assert is_named() == expected


def test_an_inode_that_was_rewritten_since_lends_no_names(app, built):
    data = sampled(app, inode_of(app), **HERE).as_pipe()
    pathlib.Path("perf.data").write_bytes(data)
    os.utime("perf.data", (1e9, 1e9))
    shutil.copy(built[1], app)
    opimport("perf.data")
    assert not is_named()
    through_pipe(data)  # of the first seconds after a boot
    assert not is_named()


def test_this_machine_says_nothing_of_foreign_processes():
    pid = os.getpid()
    file = PerfFile().program(pid=pid).map("[vdso]", 0x7fff00000000, 0x8000, pid=pid)
    file.map("//anon", 0x5000, pid=pid).sample(0x5000, pid=pid).sample(0x7fff00000900, pid=pid)
    perf_map = pathlib.Path(f"/tmp/perf-{pid}.map")
    perf_map.write_text("5000 100 ours\n")
    try:
        file.load()
    finally:
        perf_map.unlink()
    found = stored()[0]
    assert [image[2] for image in found["image"].values()] == [""] * 3 and not found["code"]


def test_a_perf_map_on_this_machine_names_generated_code():
    pid = os.getpid()
    file = PerfFile(**HERE).program(pid=pid).map("//anon", 0x5000, pid=pid)
    file.sample(0x5010, 3, pid=pid).sample(0x5110, 2, pid=pid)
    perf_map = pathlib.Path(f"/tmp/perf-{pid}.map")
    perf_map.write_text("5000 100 first\n5100 100 second\n")
    try:
        file.load()
        assert counts("-l") == {"first": 3, "second": 2}
        os.utime("perf.data", (1e9, 1e9))
        born = run("stat", "-c", "%W", perf_map).stdout.strip() != "0"
        assert ("made after the recording" in opimport("perf.data").stderr) == born
        os.utime(perf_map, (1e9, 1e9))
        assert "older than the process" in file.load().stderr and "first" not in counts("-l")
    finally:
        perf_map.unlink()


def kallsyms(path, text):
    """_stext lies after _text, as on arm64."""
    lines = [(0, "_text"), (0x100, "_stext"), (0x200, "schedule"), (0x300, "vfs_read"),
             (0x400, "_etext"), (0x200000, "snd_open\t[snd_hda]"), (0x200100, "snd_x\t[snd_hda]")]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{text + offset:016x} T {name}\n" for offset, name in lines))
    return path


def in_kernel(text=TEXT):
    file = PerfFile().kernel(start=text).kernel("/lib/snd-hda.ko", text + 0x200000, 0x1000)
    file.program().sample(text + 0x2ff, 3, mode=KERNEL).sample(text + 0x300, 2, mode=KERNEL)
    file.build_ids = [pf.build_id("[kernel.kallsyms]", "cd" * 20, KERNEL)]
    return file.sample(text + 0x200010, mode=KERNEL)


def test_a_foreign_kernel_has_no_names():
    """It lies where this machine's does, if that shows."""
    lines = pathlib.Path("/proc/kallsyms").read_text().splitlines()
    text = next((int(line.split()[0], 16) for line in lines if line.endswith(" _text")), 0)
    assert "kernel samples have no names" in in_kernel(text or TEXT).load().stderr
    assert counts("-l") == {"/no-vmlinux": 5, "snd_hda": 1}


def test_a_cached_list_of_another_boot_names_only_the_kernel_itself():
    kallsyms(pathlib.Path(".debug/.build-id/cd", "cd" * 19, "kallsyms"), TEXT + 0x4000000)
    in_kernel().load()
    assert counts("-l") == {"schedule": 3, "vfs_read": 2, "snd_hda": 1}


def test_a_given_list_must_be_of_the_recorded_boot():
    in_kernel().load("--kallsyms", kallsyms(pathlib.Path("right"), TEXT))
    assert counts("-l") == {"schedule": 3, "vfs_read": 2, "snd_open": 1}
    wrong = kallsyms(pathlib.Path("wrong"), TEXT + 0x4000000)
    assert "from the recorded boot" in in_kernel().load("--kallsyms", wrong, status=1).stderr


def test_hidden_kernel_addresses_are_not_stored():
    file = PerfFile().kernel(start=0, size=0).program().sample(TEXT + 5, mode=KERNEL)
    assert "hid its addresses" in file.load().stderr
    assert pf.tally("image", "offset") == {("/no-vmlinux", 0): 1}


def test_kernel_code_that_comes_and_goes():
    file, at = PerfFile().kernel().program(), TEXT + 0x300000
    for name, flags in ("bpf_prog_a", 0), ("bpf_prog_a", 1), ("bpf_prog_b", 0):
        file.change(17, words(at) + struct.pack("<IHH", 64, 1, flags) + pf.padded(name))
        file.sample(at + 8, mode=KERNEL)
    file.load()
    assert counts("-l") == {"bpf_prog_a": 1, "[unknown]": 1, "bpf_prog_b": 1}


def test_names_stay_text():
    path = "/opt/\x1b[2Jdemo"
    file = PerfFile(pf.Event("\x1b]0;x")).program(path, file=(1, 1, 0)).sample(0x1000)
    file.program(path, pid=PID + 1, file=(1, 2, 0)).sample(0x1000, pid=PID + 1)
    file.build_ids = [pf.build_id(path, "ab" * 20)]
    text = file.load().stderr
    report = opreport("-l")
    assert "\\x1b[2J" in text and "\x1b" not in text + report.stdout + report.stderr
