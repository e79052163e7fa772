# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes perf.data files with known contents, and reads what opimport and perf make of any."""
import collections
import os
import pathlib
import re
import struct
import subprocess

from support import run

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES, REGISTERS, STACK,
 _, _, IDENTIFIER) = (1 << bit for bit in range(17))
USUAL = IP | TID | TIME | ID | PERIOD
KERNEL, USER, GUEST = 1, 2, 5
IN_KERNEL, IN_USER, DEFERRED = (2**64 - marker for marker in (128, 512, 640))
INHERIT, FREQUENCY, ID_ALL, NO_USER_CHAIN, COMM_EXEC = (1 << bit for bit in (1, 10, 18, 22, 24))
TEXT = 0xffffffff81000000
PID = 100


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    data = os.fsencode(text) + b"\0"
    return data + bytes(-len(data) % 8)


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


def build_id(path, digits, mode=USER, sized=True):
    given = bytes.fromhex(digits)
    body = struct.pack("<i20sB3x", -1, given, len(given) * sized) + padded(path)
    return record(67, body, mode | sized << 15)


def packed(data, piece, kind):
    """Compressed records, whose pieces end anywhere in a frame and in the records within."""
    frames = b"".join(subprocess.check_output(["zstd", "-c"], input=part)
                      for part in (data[:len(data) // 2 + 3], data[len(data) // 2 + 3:]))
    pieces = [frames[at:at + piece] for at in range(0, len(frames), piece)]
    if kind == 83:
        pieces = [words(len(part)) + part + bytes(-len(part) % 8) for part in pieces]
    return [record(kind, part) for part in pieces]


class Event:
    def __init__(self, name="cycles", fields=USUAL, period=1000, flags=ID_ALL | COMM_EXEC,
                 config=0, read_format=0, registers=0):
        self.name, self.fields, self.id = name, fields, 0
        self.attr = struct.pack("<IIQQQQQ32xQ40x", 0, 128, config, period, fields, read_format,
                                flags, registers)
        self.trails = flags & ID_ALL


class PerfFile:
    """Each method adds a record, a microsecond after the last unless it is given a time."""

    def __init__(self, *events, host="elsewhere", release="5.10.0", architecture="x86_64"):
        self.events = events or (Event(),)
        self.records, self.build_ids, self.now = [], [], 10**9
        for number, event in enumerate(self.events):
            event.id = 7 + number
        names = b"".join(event.attr + struct.pack("<I", 1) + string(event.name) + words(event.id)
                         for event in self.events)
        self.features = {3: string(host), 4: string(release), 6: string(architecture),
                         12: struct.pack("<II", len(self.events), 128) + names}

    def tick(self, time):
        self.now += 1000
        return self.now if time is None else time

    def add(self, *records):
        self.records += records
        return self

    def change(self, kind, body, misc=0, pid=PID, time=None, event=None):
        event = event or self.events[0]
        values = {TID: pid << 32 | pid, TIME: self.tick(time), ID: event.id, STREAM_ID: 0, CPU: 0,
                  IDENTIFIER: event.id}
        trailer = [value for field, value in values.items() if event.fields & field]
        return self.add(record(kind, body + words(*trailer if event.trails else ()), misc))

    def name(self, name, pid=PID, tid=None, execs=False, **options):
        body = struct.pack("<II", pid, tid or pid) + padded(name)
        return self.change(3, body, execs << 13, pid, **options)

    def fork(self, pid, tid, parent=PID, kind=7, **options):
        body = struct.pack("<IIIIQ", pid, parent, tid, parent, options.get("time", self.now))
        return self.change(kind, body, 0, pid, **options)

    def map(self, path, start, size=0x1000, offset=0, pid=PID, file=(0, 0, 0), misc=USER,
            **options):
        """`file` is a device, an inode and a generation; or a build ID."""
        if isinstance(file, str):
            which = struct.pack("<I20s", len(file) // 2, bytes.fromhex(file))
            misc |= 1 << 14
        else:
            which = struct.pack("<IIQQ", os.major(file[0]), os.minor(file[0]), *file[1:])
        body = struct.pack("<IIQQQ", pid, pid, start, size, offset) + which
        return self.change(10, body + struct.pack("<II", 5, 2) + padded(path), misc, pid, **options)

    def kernel(self, path="[kernel.kallsyms]_text", start=TEXT, size=0x100000):
        body = struct.pack("<iIQQQ", -1, 0, start, size, start * ("kallsyms" in path))
        return self.change(1, body + padded(path), KERNEL, time=0)

    def program(self, path="/opt/demo", start=0x1000, pid=PID, **options):
        return self.name(os.path.basename(path), pid, execs=True).map(path, start, pid=pid,
                                                                      **options)

    def sample(self, address, count=1, event=None, pid=PID, tid=None, time=None, cpu=0, period=1000,
               mode=USER, readings=(), chain=(), rest=b""):
        event = event or self.events[0]
        for _ in range(count):
            values = {IDENTIFIER: [event.id], IP: [address], TID: [(tid or pid) << 32 | pid],
                      TIME: [self.tick(time)], ADDR: [0], ID: [event.id], STREAM_ID: [0],
                      CPU: [cpu], PERIOD: [period], READ: readings, CALLCHAIN: [len(chain), *chain]}
            body = b"".join(words(*value) for field, value in values.items()
                            if event.fields & field)
            self.add(record(9, body + rest, mode))
        return self

    def as_file(self, finished=True):
        features = dict(sorted({**self.features, 2: b"".join(self.build_ids)}.items()))
        ids = words(*(event.id for event in self.events))
        attrs = b"".join(event.attr + words(104 + 8 * number, 8)
                         for number, event in enumerate(self.events))
        data, start = b"".join(self.records), 104 + len(ids) + len(attrs)
        head = b"PERFILE2" + words(104, 144, 104 + len(ids), len(attrs), start,
                                   len(data) * finished, 0, 0, sum(1 << bit for bit in features),
                                   0, 0, 0)
        table, at = b"", start + len(data) + 16 * len(features)
        for body in features.values():
            table += words(at, len(body))
            at += len(body)
        return head + ids + attrs + data + (table + b"".join(features.values())) * finished

    def as_pipe(self):
        return b"".join([b"PERFILE2", words(16),
                         *(record(64, event.attr + words(event.id)) for event in self.events),
                         *(record(80, words(bit) + body) for bit, body in self.features.items()),
                         *self.build_ids, *self.records])

    def load(self, *args, **options):
        """Imports it as the file perf.data."""
        pathlib.Path("perf.data").write_bytes(self.as_file())
        return opimport(*args, "perf.data", **options)


def opimport(*args, **options):
    return run("opimport", "--session-dir=data", *args, **options)


def through_pipe(data, *args, **options):
    return opimport(*args, "-", input=data.decode("utf-8", "surrogateescape"), encoding="utf-8",
                    **options)


Sample = collections.namedtuple("Sample", "time event pid tid comm cpu image offset count weight")


def stored(session="current"):
    """The fields of each definition, by kind and ID, and then the samples."""
    found, rows = collections.defaultdict(dict), []
    for line in run("dump_session", f"data/samples/{session}").stdout.splitlines():
        kind, number, *fields = line.split("\t")
        if kind == "sample":
            rows.append(fields)
        else:
            found[kind][number] = fields
    samples = []
    for time, event, thread, cpu, image, offset, _, count, weight in rows:
        process, tid, comm = found["thread"][thread]
        samples.append(Sample(int(time), found["event"][event][0],
                              int(found["process"][process][0]), int(tid), comm, cpu,
                              found["image"][image][1], int(offset), int(count), int(weight)))
    return found, samples


def samples(session="current"):
    return stored(session)[1]


def tally(*fields, of="count"):
    """Sums the samples by those fields."""
    sums = collections.Counter()
    for sample in samples():
        key = tuple(getattr(sample, field) for field in fields)
        sums[key if len(key) > 1 else key[0]] += getattr(sample, of)
    return sums


def losses():
    return {int(cause): int(count) for cause, (count,) in stored()[0]["loss"].items()}


def our_counts():
    """Samples by event and image, with perf's names for the images."""
    found, sums = stored()[0], collections.Counter()
    kinds = {path: int(kind) for kind, path, *_ in found["image"].values()}
    for (event, path), count in tally("event", "image").items():
        names = {2: "[kernel.kallsyms]", 3: f"[{path}]", 5: "[JIT]"}
        sums[event, names.get(kinds[path], os.path.basename(path))] += count
    return sums


def perf_counts(path="perf.data"):
    text = run("perf", "report", "-f", "-i", path, "--stdio", "--no-group", "--no-children", "-g",
               "none", "-F", "sample,dso").stdout
    sums = collections.Counter()
    for line in text.splitlines():
        if heading := re.match(r"# Samples: .* of events? '(.*)'", line):
            event = heading[1]
        elif row := re.match(r" +(\d+) +(\S+)", line):
            sums[event, row[2]] += int(row[1])
    return sums
