# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the store to doc/format.md, with a second reader that follows only that page.

tests/data/format-1* stand for users' old recordings. Never regenerate them.
"""
import collections
import io
import os
import shutil
import struct
import subprocess
import zlib

from support import TESTS, needs, run

RECORDING = TESTS / "data/format-1"
EXPECTED = (RECORDING / "contents.txt").read_text(encoding="utf-8")
EXTENDED = TESTS / "data/format-1-extended"  # with states, cgroups, summaries and a roll-up
EXTENDED_EXPECTED = (EXTENDED / "contents.txt").read_text(encoding="utf-8")
INDEXED = TESTS / "data/format-1-indexed"  # the second segment names the first one's code

# "n" is a number and "s" a string; any other word is the kind that the field refers to.
KINDS = {
    "recording": "n n n n n n s s s s s s s s",
    "note": "s",
    "event": "s n n n n s",
    "image": "n s s n n n",
    "symbol": "image n n s",
    "process": "n n n image",
    "thread": "process n s",
    "stack": "stack image n n",
    "code": "process n n n n s",
}
EXTENDED_KINDS = {**KINDS, "recording": KINDS["recording"] + " s", "thread": KINDS["thread"] + " s"}


class Bytes(io.BytesIO):
    def more(self):
        return self.tell() < len(self.getvalue())

    def varint(self):
        byte, = self.read(1)
        return byte if byte < 128 else byte - 128 + (self.varint() << 7)

    def string(self):
        return b"".join(iter(lambda: self.read(1) or b"\0", b"\0")).decode()

    def block(self):
        return Bytes(self.read(self.varint()))

    def sealed(self, layout):
        header = self.read(struct.calcsize(layout))
        assert self.read(4) == struct.pack("<I", zlib.crc32(header))
        return struct.unpack(layout, header)


Chunk = collections.namedtuple("Chunk", "type flags first_time last_time samples payload offset")


def chunks(path):
    file = Bytes(path.read_bytes())
    assert file.sealed("<8sI") == (b"\x89OPRISM\n", 1)
    expected_sequence = 0
    while file.more():
        offset = file.tell()
        magic, kind, flags, sequence, stored_size, size, checksum, *rest = file.sealed("<4s2H4I3Q")
        data = file.read(stored_size)
        assert (magic, sequence, checksum) == (b"\xc7OPc", expected_sequence, zlib.crc32(data))
        if flags & 1:
            data = subprocess.check_output(["zstd", "-dc"], input=data)
        assert len(data) == size <= 32 * stored_size
        expected_sequence += 1
        yield Chunk(kind, flags, *rest, Bytes(data), offset)


def rows(payload, last=9):
    """Yields the cells of the columns from 1 to the last."""
    count, columns = payload.varint(), {}
    while payload.more():
        number = payload.varint()
        columns[number] = payload.block()
    for _ in range(count):
        yield [columns[n].varint() if n in columns else 0 for n in range(1, last + 1)]
    assert not any(column.more() for column in columns.values())


class Session:
    """Reads intact segments, and prints them as tests/tools/dump_session.c does.

    Unless it is `extended`, it passes over what the first readers of version 1 did not know.
    """

    def __init__(self, directory, extended=False):
        self.extended, self.kinds = extended, EXTENDED_KINDS if extended else KINDS
        self.summaries, self.indexed = [], 0
        self.catalog = {kind: [] for kind in KINDS}
        self.samples = []
        self.losses = collections.Counter()
        for path in sorted(directory.glob("*.oprism")):
            self.read_segment(path)

    def read_segment(self, path):
        self.ids = {kind: {0: 0} for kind in KINDS}
        self.wait_end = 0
        *body, end = chunks(path)
        index = [chunk for chunk in body if chunk.type in (5, 6)]
        body = [chunk for chunk in body if chunk not in index]
        for chunk in body:
            {1: self.read_definitions, 2: self.read_samples, 3: self.read_losses}[chunk.type](chunk)
        assert end.type == 4 and end.payload.varint() in (1, 2, 3)
        assert end.payload.varint() == sum(chunk.samples for chunk in body)
        end.payload.string()
        if self.extended and end.payload.more():
            self.read_summary(end, [chunk for chunk in body if chunk.type != 1])
        if index:
            assert end.payload.varint() == index[0].offset
            self.read_index(*index)

    def read_index(self, places, *all_names):
        assert (places.type, places.flags) == (5, 0)
        listed = []
        for names in all_names:
            key, entries, address = places.payload.block(), places.payload.block(), 0
            process, keys = [key.varint() for _ in range(3)], []
            program = key.more() and [self.read_field(key, form, 0)
                                      for form in KINDS["image"].split()]
            process.append(self.catalog["image"].index(program) + 1 if program else 0)
            while entries.more():
                step, *fields = (entries.varint() for _ in range(4))
                address, name = address + step, names.payload.string()
                assert entries.read(4) == struct.pack("<I", zlib.crc32(name.encode()))
                listed.append([self.catalog["process"].index(process) + 1, address, *fields, name])
                keys.append((address, zlib.crc32(name.encode()), *fields[:2]))
            assert names.type == 6 and keys == sorted(keys)
        assert sorted(listed) == sorted(self.catalog["code"][number - 1]
                                        for number in self.ids["code"].values() if number)
        self.indexed += len(listed)

    def read_summary(self, end, timed):
        flags, first, length, wait_end, jit_pids, width = (end.payload.varint() for _ in range(6))
        times = [time for chunk in timed for time in (chunk.first_time, chunk.last_time) if time]
        code = [self.catalog["code"][number - 1] for number in self.ids["code"].values() if number]
        bits = {1 << self.catalog["process"][fields[0] - 1][0] % 64 for fields in code}
        assert not end.flags & 1
        assert flags == 1 + 2 * any(not chunk.first_time for chunk in timed)
        assert (first, first + length) == (min(times, default=0), max(times, default=0))
        assert wait_end >= self.wait_end and jit_pids & sum(bits) == sum(bits)
        self.summaries.append([flags >> 1, first, first + length, wait_end, jit_pids, width])

    def read_definitions(self, chunk):
        while chunk.payload.more():
            kind, number = list(KINDS)[chunk.payload.varint()], chunk.payload.varint()
            group = chunk.payload.block()
            while group.more():
                block = group.block()
                fields = [self.read_field(block, form, number) for form in self.kinds[kind].split()]
                if fields not in self.catalog[kind]:
                    self.catalog[kind].append(fields)
                self.ids[kind].setdefault(number, self.catalog[kind].index(fields) + 1)
                number += 1

    def read_field(self, block, form, own_id):
        if form == "s":
            return block.string()
        value = block.varint() if block.more() else 0
        if form == "stack" and value:
            value = own_id - value
        return value if form == "n" else self.ids[form][value]

    def read_samples(self, chunk):
        time, total, ids = chunk.first_time, 0, self.ids
        for row in rows(chunk.payload, 10):
            step, event, thread, cpu, image, offset, stack, extra, weight, state = row
            time += -(step + 1) // 2 if step % 2 else step // 2
            assert chunk.first_time <= time <= chunk.last_time
            assert not (chunk.flags & 2 and step)
            count, period = extra + 1, self.catalog["event"][ids["event"][event] - 1][2]
            total += count
            self.samples.append([
                ids["recording"][1], time, ids["event"][event], ids["thread"][thread],
                cpu - 1 if cpu else "-", ids["image"][image], offset, ids["stack"][stack], count,
                weight or count * (period or 1)])
            if state and not chunk.flags & 2:
                self.wait_end = max(self.wait_end, time + self.samples[-1][-1])
            self.samples[-1] += [state] * self.extended
        assert total == chunk.samples

    def read_losses(self, chunk):
        while chunk.payload.more():
            cause = chunk.payload.varint()
            self.losses[cause] += chunk.payload.varint()

    def __str__(self):
        lines = [["sample", *sample] for sample in self.samples]
        lines += [[kind, number, *fields] for kind, table in self.catalog.items()
                  for number, fields in enumerate(table, 1)]
        lines += [["loss", *loss] for loss in sorted(self.losses.items())]
        lines += [["summary", *summary] for summary in self.summaries]
        return "".join("\t".join(map(str, line)) + "\n" for line in lines)


def test_version_1_still_reads_exactly():
    done = run("dump_session", RECORDING, encoding="utf-8")
    assert done.stdout == EXPECTED
    assert done.stderr == (f"warning: {RECORDING}/3-binned.oprism ends early, because the "
                           "recorder had to stop: No space left on device\n")


@needs("zstd")
def test_the_specification_is_enough_to_read_it():
    assert str(Session(RECORDING)) == EXPECTED
    assert str(Session(EXTENDED, extended=True)) == EXTENDED_EXPECTED


def test_the_extensions_still_read_exactly():
    done = run("dump_session", EXTENDED, "--all")
    assert done.stdout == EXTENDED_EXPECTED
    assert done.stderr.count("warning") == 1 and "2-rolled.oprism is incomplete" in done.stderr


@needs("zstd")
def test_every_extension_is_used():
    session = Session(EXTENDED, extended=True)
    for table in session.samples, session.catalog["recording"], session.catalog["thread"]:
        assert any(fields[-1] for fields in table)
    assert session.summaries and all(any(column) for column in zip(*session.summaries))


def test_time_reads_old_and_new_recordings_whole():
    for recording in RECORDING, EXTENDED:
        report = ["opreport", f"session:{recording}", "event:TIMER", "-m", "all"]
        assert run(*report).stdout == run(*report, "time:@0-").stdout != ""


@needs("zstd")
def test_the_recording_uses_the_whole_format():
    session = Session(RECORDING)
    every_chunk = [chunk for path in RECORDING.glob("*.oprism") for chunk in chunks(path)]
    cells = [row for chunk in every_chunk if chunk.type == 2 for row in rows(chunk.payload)]
    for table in cells, *session.catalog.values():
        assert table and all(any(column) for column in zip(*table))
    assert {image[0] for image in session.catalog["image"]} == set(range(1, 7))
    assert set(session.losses) == set(range(10))
    assert {chunk.flags for chunk in every_chunk} >= {0, 1, 2}


def test_the_list_of_deleted_times(work):
    shutil.copytree(RECORDING, "old")
    (work / "old/expired").write_text(f"{60 * 10**9} {120 * 10**9}\n{10**18} {10**18 + 1}\n")
    for terms, times in (([], "of several periods between 1970-01-01T00:01:00 UTC and 2001-"),
                         (["time:@0-@90"], "from 1970-01-01T00:01:00 UTC to 1970-01-01T00:02:00")):
        assert times in run("opreport", "session:./old", *terms, status=None,
                            env={**os.environ, "TZ": "UTC"}).stderr


@needs("zstd")
def test_the_writer_follows_the_specification(work):
    script = ["event\tTIMER\t0\t1000\t15\ttime", "image\t1\t/bin/a\tbuild-id:01",
              "symbol\t1\t0\t9\tf", "process\t7\t1", "thread\t1\t7\ta\t/b",
              "note\t" + "x" * 8000]
    for n in range(1, 3001):
        script.append(f"sample\t1\t1\t{n % 3}\t1\t{n * n}\t{n % 5 + 1}\t{n % 7}")
        if n % 1000 == 0:
            script += [f"loss\t{n // 1000}\t{n}", "flush"]
    run("make_session", work, input="\n".join(script))
    session = Session(work / "samples/current", extended=True)
    assert [sample[6] for sample in session.samples] == [n * n for n in range(1, 3001)]
    assert str(session) == run("dump_session", work / "samples/current", "--all").stdout


@needs("zstd")
def test_the_index_of_generated_code_follows_the_specification(work):
    run("make_session", work, input=(INDEXED / "script.txt").read_text(encoding="utf-8"))
    for directory in work / "samples/current", INDEXED:
        assert Session(directory, extended=True).indexed == 40


def test_the_index_still_gives_names():
    done = run("opreport", f"session:{INDEXED}", "-l", "time:0-1")
    assert done.stdout.split()[-1] == "function7" and "later release" not in done.stderr


def test_the_example_in_the_specification():
    example = "02   02 02 01 01   03 02 01 01   05 02 01 01   06 03 10 ac 02"
    assert example in (TESTS.parent / "doc/format.md").read_text(encoding="utf-8")
    assert list(rows(Bytes(bytes.fromhex(example)))) == [
        [0, 1, 1, 0, 1, offset, 0, 0, 0] for offset in (16, 300)]
