# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the store to doc/format.md, with a second reader that follows only that page.

tests/data/format-1 stands for users' old recordings. Never regenerate it.
"""
import collections
import io
import struct
import subprocess
import zlib

from support import TESTS, needs, run

RECORDING = TESTS / "data/format-1"
EXPECTED = (RECORDING / "contents.txt").read_text(encoding="utf-8")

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


Chunk = collections.namedtuple("Chunk", "type flags first_time last_time samples payload")


def chunks(path):
    file = Bytes(path.read_bytes())
    assert file.sealed("<8sI") == (b"\x89OPRISM\n", 1)
    expected_sequence = 0
    while file.more():
        magic, kind, flags, sequence, stored_size, size, checksum, *rest = file.sealed("<4s2H4I3Q")
        data = file.read(stored_size)
        assert (magic, sequence, checksum) == (b"\xc7OPc", expected_sequence, zlib.crc32(data))
        if flags & 1:
            data = subprocess.check_output(["zstd", "-dc"], input=data)
        assert len(data) == size <= 32 * stored_size
        expected_sequence += 1
        yield Chunk(kind, flags, *rest, Bytes(data))


def rows(payload):
    """Yields the cells of columns 1 to 9."""
    count, columns = payload.varint(), {}
    while payload.more():
        number = payload.varint()
        columns[number] = payload.block()
    for _ in range(count):
        yield [columns[n].varint() if n in columns else 0 for n in range(1, 10)]
    assert not any(column.more() for column in columns.values())


class Session:
    """Reads intact segments, and prints them as tests/tools/dump_session.c does."""

    def __init__(self, directory):
        self.catalog = {kind: [] for kind in KINDS}
        self.samples = []
        self.losses = collections.Counter()
        for path in sorted(directory.glob("*.oprism")):
            self.read_segment(path)

    def read_segment(self, path):
        self.ids = {kind: {0: 0} for kind in KINDS}
        *body, end = chunks(path)
        for chunk in body:
            {1: self.read_definitions, 2: self.read_samples, 3: self.read_losses}[chunk.type](chunk)
        assert end.type == 4 and end.payload.varint() in (1, 2, 3)
        assert end.payload.varint() == sum(chunk.samples for chunk in body)

    def read_definitions(self, chunk):
        while chunk.payload.more():
            kind, number = list(KINDS)[chunk.payload.varint()], chunk.payload.varint()
            group = chunk.payload.block()
            while group.more():
                block = group.block()
                fields = [self.read_field(block, form, number) for form in KINDS[kind].split()]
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
        for step, event, thread, cpu, image, offset, stack, extra, weight in rows(chunk.payload):
            time += -(step + 1) // 2 if step % 2 else step // 2
            assert chunk.first_time <= time <= chunk.last_time
            assert not (chunk.flags & 2 and step)
            count, period = extra + 1, self.catalog["event"][ids["event"][event] - 1][2]
            total += count
            self.samples.append([
                ids["recording"][1], time, ids["event"][event], ids["thread"][thread],
                cpu - 1 if cpu else "-", ids["image"][image], offset, ids["stack"][stack], count,
                weight or count * (period or 1)])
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
        return "".join("\t".join(map(str, line)) + "\n" for line in lines)


def test_version_1_still_reads_exactly():
    done = run("dump_session", RECORDING, encoding="utf-8")
    assert done.stdout == EXPECTED
    assert done.stderr == (f"warning: {RECORDING}/3-binned.oprism ends early, because the "
                           "recorder had to stop: No space left on device\n")


@needs("zstd")
def test_the_specification_is_enough_to_read_it():
    assert str(Session(RECORDING)) == EXPECTED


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


@needs("zstd")
def test_the_writer_follows_the_specification(work):
    script = ["event\tTIMER\t0\t1000\t15\ttime", "image\t1\t/bin/a\tbuild-id:01",
              "symbol\t1\t0\t9\tf", "process\t7\t1", "thread\t1\t7\ta", "note\t" + "x" * 8000]
    for n in range(1, 3001):
        script.append(f"sample\t1\t1\t{n % 3}\t1\t{n * n}\t{n % 5 + 1}\t{n % 7}")
        if n % 1000 == 0:
            script += [f"loss\t{n // 1000}\t{n}", "flush"]
    run("make_session", work, input="\n".join(script))
    session = Session(work / "samples/current")
    assert [sample[6] for sample in session.samples] == [n * n for n in range(1, 3001)]
    assert str(session) == run("dump_session", work / "samples/current").stdout


def test_the_example_in_the_specification():
    example = "02   02 02 01 01   03 02 01 01   05 02 01 01   06 03 10 ac 02"
    assert example in (TESTS.parent / "doc/format.md").read_text(encoding="utf-8")
    assert list(rows(Bytes(bytes.fromhex(example)))) == [
        [0, 1, 1, 0, 1, offset, 0, 0, 0] for offset in (16, 300)]
