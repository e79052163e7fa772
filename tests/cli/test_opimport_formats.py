# SPDX-License-Identifier: GPL-2.0-or-later
"""opimport on perf.data files with known contents."""
import os
import pathlib
import struct

import pytest

import perf_files as pf
from perf_files import (CALLCHAIN, IN_KERNEL, IN_USER, KERNEL, ROUND, TEXT, USUAL, Event, PerfFile,
                        losses, opimport, record, samples, stored, tally, through_pipe, words)
from reports import folded, opreport
from support import needs

pytestmark = pytest.mark.usefixtures("work")
BUFFER, HARDWARE, DAMAGE, THROTTLED = 1, 4, 6, 8
DEMO = {"/opt/demo": 30, "/lib/libz.so": 20, "/no-vmlinux": 10}


def demo(*events, **options):
    file = PerfFile(*events, **options).kernel().program().map("/lib/libz.so", 0x8000, offset=0x500)
    return file.sample(0x1010, 30).sample(0x8020, 20).sample(TEXT + 5, 10, mode=KERNEL)


def from_file(data, *args, **options):
    pathlib.Path("perf.data").write_bytes(data)
    return opimport(*args, "perf.data", **options)


@pytest.mark.parametrize("layout", [PerfFile.as_file, PerfFile.as_pipe])
@pytest.mark.parametrize("way", [from_file, through_pipe])
def test_both_layouts_from_a_file_or_a_pipe(layout, way):
    assert "Imported 60 samples" in way(layout(demo())).stderr
    assert tally("event", "image", "offset") == {
        ("cycles", "/opt/demo", 0x10): 30, ("cycles", "/lib/libz.so", 0x520): 20,
        ("cycles", "/no-vmlinux", 5): 10}
    assert len(os.listdir("data/samples/current")) == 1


@needs("zstd")
@pytest.mark.parametrize("kind", [81, 83])
@pytest.mark.parametrize("piece", [13, 60000])
def test_compressed_records_straddle_pieces_and_frames(kind, piece):
    file = demo().sample(0x1020, 12000)
    file.records = [each for part in pf.packed(b"".join(file.records), piece, kind)
                    for each in (part, ROUND)]
    assert "partial" not in file.load().stderr
    assert tally("image") == {**DEMO, "/opt/demo": 12030}


@needs("zstd")
def test_damaged_and_explosive_compression():
    assert "compressed data is damaged" in demo().add(record(81, bytes(40))).load().stderr
    assert tally("image") == DEMO
    bomb = demo().add(*pf.packed(record(0x80, bytes(0x8078)) * 1200, 60000, 81) * 3)
    assert "more than 8192 times its size" in bomb.load(status=1).stderr


def test_events_with_different_fields():
    first = Event("cpu_core/cycles/", pf.IDENTIFIER | pf.IP | pf.TID | pf.TIME, period=7)
    second = Event("cpu_atom/cycles/", USUAL | pf.IDENTIFIER | pf.ADDR | pf.CPU | pf.STREAM_ID)
    dummy = Event("dummy:u", pf.IDENTIFIER | pf.TID | pf.TIME | pf.CPU)
    file = PerfFile(first, second, dummy).program(event=dummy)
    file.sample(0x1000).sample(0x1000, 5, second, cpu=3, period=11).load()
    assert tally("event", "image", "cpu", of="weight") == {
        ("cpu_core/cycles/", "/opt/demo", "-"): 7, ("cpu_atom/cycles/", "/opt/demo", "3"): 55}
    assert "dummy" not in opreport().stdout


def test_events_of_one_name_stay_apart():
    file = PerfFile(Event(), Event()).program()
    told = file.sample(0x1000, 2).sample(0x1000, 3, file.events[1]).load("-V").stderr
    assert "Event cycles#2: 3 samples" in told and "on elsewhere (x86_64, Linux 5.10.0)" in told
    assert tally("event") == {"cycles": 2, "cycles#2": 3}


def test_periods_are_weights():
    file = PerfFile(Event(flags=pf.ID_ALL | pf.FREQUENCY)).program().map("/b", 0x8000)
    file.sample(0x1000, 100, period=1).sample(0x8000, 10, period=10**6).load()
    assert opreport("-n", "-m", "lib").stdout.split() == ["10", "99.9990", "b",
                                                          "100", "1.0e-03", "demo"]


@pytest.mark.parametrize("inherit, weights", [(0, (10 + 5 + 5, 7 + 1)),
                                              (pf.INHERIT, (10 + 5 + 20, 7 + 8))])
def test_a_leader_samples_its_group(inherit, weights):
    options = {"fields": USUAL | pf.READ, "read_format": 1 | 4 | 8 | 16,
               "flags": pf.ID_ALL | inherit}
    file = PerfFile(Event(**options), Event("faults", period=0, **options)).program()
    for tid, cycles, faults in (100, 10, 7), (100, 15, 7), (101, 20, 8):
        file.sample(0x1000, tid=tid, readings=[2, 999, cycles, 7, 0, faults, 8, 0])
    file.load()
    assert tally("event") == {"cycles": 3, "faults": 2}
    assert tally("event", of="weight") == dict(zip(("cycles", "faults"), weights))


def test_records_are_put_in_order_across_a_round():
    file = PerfFile().program().sample(0x1000, time=3 * 10**9).add(ROUND)
    file.map("/new", 0x1000, time=2 * 10**9).sample(0x1000, time=15 * 10**8).add(ROUND)
    assert "too late" not in file.load().stderr
    assert [sample.image for sample in samples()] == ["/opt/demo", "/new"]
    late = file.add(ROUND).map("/late", 0x1000, time=10**9).load()
    assert "1 records of processes and mappings came too late" in late.stderr


@pytest.mark.parametrize("event", [Event(flags=0), Event(fields=pf.IP | pf.TID)])
def test_without_times_the_order_is_that_of_the_file(event):
    PerfFile(event).program().sample(0x1000, 2).map("/new", 0x1000).sample(0x1000, 3).load()
    assert tally("image") == {"/opt/demo": 2, "/new": 3}


def test_tasks_over_time():
    file = PerfFile().name("init", 1, time=0).map("/init", 0x1000, 0x9000, pid=1, time=0)
    file.fork(100, 100, parent=1, time=0).name("old", time=0).map("/old", 0x1000, time=0)
    file.sample(0x1000).sample(0x5000).fork(100, 101).name("worker", tid=101)
    file.sample(0x1000, 2, tid=101).fork(200, 200).sample(0x1000, 3, pid=200)
    file.program("/new", pid=200).sample(0x1000, 4, pid=200)
    file.map("/data", 0x1000, misc=pf.USER | 1 << 13).map("/stranger", 0x1000, pid=300)
    file.sample(0x1000, pid=300, time=5 * 10**9).sample(0x1000, time=6 * 10**9).load()
    assert tally("pid", "tid", "comm", "image") == {
        (100, 100, "old", "/old"): 2, (100, 100, "old", "[unknown]"): 1,
        (100, 101, "worker", "/old"): 2, (200, 200, "old", "/old"): 3,
        (200, 200, "new", "/new"): 4, (300, 300, "", "/stranger"): 1}


def test_an_old_kernel_does_not_announce_an_exec():
    file = PerfFile(Event(flags=pf.ID_ALL)).name("sh", time=0).map("/bin/sh", 0x1000, time=0)
    file.name("renamed").map("/lib/plugin.so", 0x8000).sample(0x1000)
    file.name("ls").map("/bin/ls", 0x4000).sample(0x4000, 2).load()
    assert opreport("-n", "-x").stdout.split()[::3] == ["2", "1"]


def test_times():
    file = PerfFile().program().sample(0x1000, time=2 * 10**9).sample(0x1000, time=5 * 10**9)
    file.features[21] = words(2 * 10**9, 5 * 10**9)
    assert "estimated from the file's modification time" in file.load().stderr
    written = os.stat("perf.data").st_mtime_ns
    assert [sample.time for sample in samples()] == [written - 3 * 10**9, written]
    file.features[29] = struct.pack("<IIQQ", 1, 1, 10**18, 10**9)
    assert "estimated" not in file.load().stderr
    assert [sample.time for sample in samples()] == [10**18 + 10**9, 10**18 + 4 * 10**9]


def test_samples_in_no_mapping_are_kept():
    file = demo().sample(0x7000, 2).sample(0x1000, mode=KERNEL).sample(0x1000, mode=pf.GUEST)
    file.load()
    assert tally("image") == {**DEMO, "[unknown]": 4}
    assert "4 samples lie in no mapping" in opreport("-l").stderr


@pytest.mark.parametrize("counted, expected", [(0, 12), (12, 12), (15, 15)])
def test_losses_count_once(counted, expected):
    file = demo().change(2, words(7, 5)).change(2, words(7, 7)).change(13, words(3))
    file.change(5, words(0, 7, 7)).change(13, words(counted), time=0)
    assert f"{expected + 3} more were lost" in file.load().stderr
    assert losses() == {BUFFER: expected, HARDWARE: 3, THROTTLED: 1}


def test_unknown_records_are_counted_aloud():
    file = PerfFile().program().add(record(200, bytes(5)), record(200), record(40), record(73))
    file.add(record(71, words(16) + bytes(32)) + b"\xff" * 16, record(3, b"abc"))
    file.add(record(66, struct.pack("<II", 8, 0)) + b"\xff" * 8).sample(0x1000)
    told = ("records were not imported: 1 of type 40 (unknown), 1 of type 71 (hardware traces), "
            "2 of type 200 (unknown), 1 malformed.")
    assert told in file.load().stderr and told in opreport().stderr
    assert tally("image") == {"/opt/demo": 1}


def test_unreadable_samples_count_as_lost():
    stranger = Event()
    stranger.id = 99
    demo(Event(), Event()).sample(0x1000, 2, stranger).add(record(9, words(1), pf.USER)).load()
    assert (tally("image"), losses()) == (DEMO, {DAMAGE: 3})


@pytest.mark.parametrize("spoil, cause, kernel", [
    (lambda file: file.as_file(finished=False), "perf did not finish", 10),
    (lambda file: file.as_file(finished=False)[:-3], "perf did not finish", 9),
    (lambda file: file.as_file()[:len(file.as_file(finished=False)) - 50], "is cut short", 8),
    (lambda file: file.as_file()[:-10], "is cut short", 10),
    (lambda file: file.as_pipe()[:-3], "ends within a record", 9),
    (lambda file: file.add(bytes(8)).sample(0x1000).as_file(), "impossible size", 10)])
def test_unfinished_files_are_marked(spoil, cause, kernel):
    from_file(spoil(demo()))
    assert tally("event", "image") == {("cycles", image): count for image, count in
                                       {**DEMO, "/no-vmlinux": kernel}.items()}
    notes = opreport().stderr
    assert "this profile is partial" in notes and cause in notes


@pytest.mark.parametrize("data, message", [
    (b"", "is empty"),
    (b"2ELIFREP" + bytes(200), "big-endian"),
    (b"PERFFILE" + bytes(200), "before Linux 3.4"),
    (b"PERFILE2" + words(17), "header is malformed"),
    (demo().as_file()[:150], "ends before its first record"),
    (PerfFile().program().as_file(), "holds no samples"),
    (demo(Event(fields=pf.IP), Event(fields=pf.IP)).as_file(), "which event they are of"),
    (demo().add(ROUND, ROUND, record(64, Event().attr)).as_pipe(), "after its first samples"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_refusals(data, message):
    assert message in from_file(data, status=1).stderr
    assert not list(pathlib.Path("data").rglob("*.oprism"))


def test_forks_cannot_exhaust_memory():
    file = PerfFile().program()
    for number in range(4096):
        file.map("/a", 0x2000 * (number + 1))
    for pid in range(1000, 3100):
        file.fork(pid, pid)
    assert "8388608 mappings at once" in file.load(status=1).stderr


def chained(**options):
    file = PerfFile(Event(fields=USUAL | CALLCHAIN), **options)
    return file.program("/a").map("/b", 0x2000).map("/c", 0x3000)


def test_call_chains():
    file = chained().kernel().kernel("/lib/modules/x/snd-hda.ko.xz", TEXT + 0x1000, 0x1000)
    file.sample(0x3000, 1, chain=[IN_USER, 0x3000, 0x3000, 0x1008])
    file.sample(TEXT, 2, mode=KERNEL, chain=[IN_KERNEL, TEXT, TEXT + 0x1010, IN_USER, 0x3000])
    file.sample(TEXT, 3, mode=KERNEL, chain=[IN_KERNEL, TEXT])
    file.sample(0x2000, 4, chain=[IN_KERNEL, TEXT, IN_USER, 0x2000, 1 << 57 | 0x1008])
    file.sample(TEXT + 0x1000, 5, mode=KERNEL,
                chain=[IN_KERNEL, TEXT + 0x1000, pf.DEFERRED, 0x1008])
    assert "lacks its direct caller" in file.load().stderr
    assert folded() == {"[truncated];[a];[b];[c]": 1, "[truncated];[c];[snd_hda];[no-vmlinux]": 2,
                        "[no-vmlinux]": 3, "[truncated];[unknown];[b]": 4,
                        "[truncated];[snd_hda]": 5}


@pytest.mark.parametrize("depth, end", [(125, 3), (126, 12), (2000, 2)])
def test_why_a_long_chain_ends(depth, end):
    chained().sample(0x1000, chain=[IN_USER, 0x1000] + [0x2008] * depth).load()
    nodes = list(stored()[0]["stack"].values())
    assert (int(nodes[0][2]), len(nodes) - 1) == (end, min(depth, 1024))


@pytest.mark.parametrize("architecture", ["i686", "armv7l"])
def test_32_bit_machines(architecture):
    file = chained(architecture=architecture).kernel(start=0xc0008000)
    file.kernel("[wifi]", 0xbf000000, 0x1000).map("[vdso]", 0xb7000000)
    file.build_ids = [pf.build_id("[vdso]", "ab" * 20)]
    file.sample(0xbf000010, mode=KERNEL, chain=[IN_KERNEL, 0xbf000010, 0xc0008100, IN_USER, 0x1001])
    file.sample(0xb7000400, 2, chain=[IN_USER, 0xb7000400, 0x2005]).load()
    assert folded() == {"[truncated];[a];[no-vmlinux];[wifi]": 1, "[truncated];[b];[vdso]": 2}
    found = stored()[0]
    assert architecture in found["recording"]["1"]
    assert ["[vdso]", "build-id:" + "ab" * 20] in [image[1:3] for image in found["image"].values()]


@pytest.mark.parametrize("abi, end", [(1, 11), (2, 16)])
def test_copies_of_another_architecture_are_not_walked(abi, end):
    other = "aarch64" if os.uname().machine == "x86_64" else "x86_64"
    fields = USUAL | CALLCHAIN | pf.RAW | pf.BRANCHES | pf.REGISTERS | pf.STACK
    event = Event(fields=fields, flags=pf.ID_ALL | pf.NO_USER_CHAIN, registers=2**33 - 1)
    rest = struct.pack("<II", 4, 0) + words(1, 0, 0, 0, abi, *[0x1008] * 33, 16, 0x1008, 0x1008, 16)
    file = PerfFile(event, architecture=other).program().sample(0x1000, 2, rest=rest)
    assert "user stacks of 2 samples were not unwound" in file.load().stderr
    assert [int(node[2]) for node in stored()[0]["stack"].values()] == [end]
    assert tally("image") == {"/opt/demo": 2}


@needs("perf")
def test_perf_reads_these_files_alike():
    demo().sample(0x7000).load()
    assert pf.our_counts() == pf.perf_counts() and len(pf.our_counts()) == 4
