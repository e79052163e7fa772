# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes call traces from doc/calls-format.md alone, for the tests of their reader."""
import pathlib
import struct
import zlib

MAGIC = b"\x89OPCALL\n"
DEFINITIONS, CALLS, END = 1, 2, 4
CONTINUES = 0x100
LIBRARY, DATA, KERNEL, SCHEDULING = 1, 2, 4, 8
EXEC, FORK = 1, 2
EXITED, KILLED, EXECED = 1, 2, 3
AT_START, SWITCHED, INHERITED, AFTER_GAP = 1, 2, 3, 4
KERNEL_LEVEL, SCHEDULING_LEVEL = 4, 5


def varint(number):
    out = bytearray()
    while number > 0x7f:
        out.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(out) + bytes([number])


def fields(*values):
    """Numbers become varints and texts strings. Bytes stay as they are."""
    return b"".join(varint(value) if isinstance(value, int) else value if isinstance(value, bytes)
                    else value.encode(errors="surrogateescape") + b"\0" for value in values)


def sealed(data):
    return data + struct.pack("<I", zlib.crc32(data))


def extended(which, *body):
    body = fields(*body)
    return struct.pack("<H", which << 2 | 3) + varint(len(body)) + body


class Stream:
    """Methods take the time first, and return the stream. It keeps its own stacks."""

    def __init__(self, trace, number, level):
        self.trace, self.number, self.level = trace, number, level
        self.chunks = 0
        self.records = self.now = None
        self.fibre, self.stacks = 0, {0: []}

    @property
    def open(self):
        return self.stacks.setdefault(self.fibre, [])

    def begin(self, time):
        if self.records is None:
            self.records, self.flags, self.first, self.now = [], 0, time, None
            self.at(time)
            if self.level == 0:
                self.stack(time, AT_START)

    def at(self, time):
        self.begin(time)
        if time != self.now:
            self.records.append(extended(1, struct.pack("<Q", time)))
        self.now = time
        return self

    def raw(self, data):
        self.records.append(data)
        return self

    def record(self, time, kind, rest, values):
        self.begin(time)
        if not 0 <= time - self.now < 1 << 14:
            self.at(time)
        if values is not None:
            self.raw(extended(4, values))
        self.raw(struct.pack("<H", time - self.now << 2 | kind) + rest)
        self.now = time

    def call(self, time, name, values=None):
        symbol = self.trace.symbol(name)
        wide = symbol > 0xffff
        self.record(time, 1 + wide, struct.pack("<I" if wide else "<H", symbol), values)
        self.open.append((symbol, time))
        return self

    def ret(self, time, values=None):
        self.record(time, 0, b"", values)
        del self.open[-1:]
        return self

    def leaf(self, time, name, duration):
        return self.call(time, name).ret(time + duration)

    def unwound(self, time, which=2):
        self.at(time).raw(extended(which)).open.pop()
        return self

    def estimated(self, time):
        return self.unwound(time, 3)

    def stack(self, time, cause):
        listed = self.open[-1024:]
        pairs = (part for symbol, start in listed for part in (symbol, time - start))
        return self.at(time).raw(
            extended(5, cause, self.fibre, len(self.open), len(listed), *pairs))

    def switch(self, time, fibre):
        self.begin(time)
        self.fibre = fibre
        return self.stack(time, SWITCHED)

    def inherit(self, time, calls):
        self.begin(time)
        self.open[:] = calls
        return self.stack(time, INHERITED)

    def lose(self, time, count, returns=0, calls=()):
        """So many calls have returned unseen, and then some (time, name) have begun."""
        self.at(time).raw(extended(6, count))
        del self.open[len(self.open) - returns:]
        self.open.extend((self.trace.symbol(name), start) for start, name in calls)
        return self.stack(time, AFTER_GAP)

    def exit(self, time):
        return self.at(time).raw(extended(7))

    def flush(self, keep=True, continued=False):
        """Ends the chunk. The next one stands alone unless this is `continued`."""
        if self.records is not None:
            if keep:
                self.trace.flush()
                self.trace.chunk(CALLS, b"".join(self.records), self.flags, self.first,
                                 self.chunks << 32 | self.number)
            self.chunks += 1
        self.records, self.flags, self.first = [] if continued else None, CONTINUES, self.now
        return self


class Trace:
    """It has one process, with the PID 100, and one image."""

    def __init__(self, command="./prog", program="/bin/prog", first_symbol=1):
        self.chunks, self.pending, self.streams = [], [], []
        self.symbols, self.first_symbol = {}, first_symbol
        self.processes = 0
        self.fact("command", command)
        self.image(1, program, 1 | 32 | 64)
        self.process(100, program=program)

    def define(self, kind, *body):
        body = fields(*body)
        self.pending.append(fields(kind, len(body), body))

    def fact(self, key, value):
        self.define(1, key, str(value))

    def note(self, text):
        self.define(2, text)

    def clock(self, ticks, ns):
        self.define(3, ticks, ns)

    def image(self, number, path, coverage):
        self.define(4, number, coverage, path, "build-id:00")

    def symbol(self, name, flags=0, shape=0):
        """A name may end in @plt, or begin with k: for the kernel."""
        if name not in self.symbols:
            self.symbols[name] = self.first_symbol + len(self.symbols)
            flags |= (LIBRARY * name.endswith("@plt") | KERNEL * name.startswith("k:")
                      | SCHEDULING * name.startswith("linux:"))
            self.define(5, 0 if flags & (KERNEL | SCHEDULING) else 1, self.symbols[name], 1, flags,
                        shape, name.removesuffix("@plt").removeprefix("k:"))
        return self.symbols[name]

    def shape(self, number, data):
        self.define(6, number, data)

    def process(self, pid, parent=0, origin=EXEC, time=0, program="/bin/prog"):
        self.processes += 1
        self.define(7, self.processes, pid, parent, origin, time, program)
        return self.processes

    def stream(self, tid=100, process=1, level=0):
        self.streams.append(Stream(self, len(self.streams) + 1, level))
        self.define(8, len(self.streams), process if level < KERNEL_LEVEL else 0, tid, level)
        return self.streams[-1]

    def name(self, tid, time, name):
        self.define(9, tid, time, name)

    def ending(self, process, how, status=0, time=0):
        self.define(10, process, how, status, time)

    def loss(self, cause, count):
        self.define(11, cause, count)

    def chunk(self, kind, payload, flags=0, first_time=0, samples=0):
        header = struct.pack("<4sHHIIIIQQQ", b"\xc7OPc", kind, flags, len(self.chunks),
                             len(payload), len(payload), zlib.crc32(payload), first_time, 0,
                             samples)
        self.chunks.append(sealed(header) + payload)

    def flush(self):
        if self.pending:
            self.chunk(DEFINITIONS, b"".join(self.pending))
        self.pending = []

    def finish(self, end=True, version=1):
        for stream in self.streams:
            stream.flush()
        self.flush()
        if end:
            self.chunk(END, b"")
        return sealed(MAGIC + struct.pack("<I", version)) + b"".join(self.chunks)

    def save(self, **options):
        return save(self.finish(**options))


def save(data, directory="opcalls.data"):
    pathlib.Path(directory).mkdir(exist_ok=True)
    pathlib.Path(directory, "calls").write_bytes(data)
    return data


def varied():
    """A small trace with nearly every kind of definition and record."""
    trace = Trace(first_symbol=0xfffc)
    trace.clock(0, 0)
    trace.clock(40000, 20000)
    trace.note("A note.")
    trace.name(100, 0, "first")
    trace.loss(1, 7)
    trace.shape(1, fields(1, 8, 4, 1, 0, 0, 18, 0, 0, 0, 4, 17, 0, 0, 0))
    trace.symbol("find", shape=1)
    main = trace.stream().call(100, "main").call(200, "find", fields(5, 5, b"hi"))
    main.ret(300, fields(64, trace.symbol("table", DATA))).call(400, "_ZN1a1bEi").unwound(500)
    main.call(600, "swap@plt").switch(700, 1).call(800, "fibre").flush().switch(900, 0).ret(1000)
    main.call(1100, "lost").flush(continued=True).lose(3000, 7, 1, [(2000, "later")])
    main.estimated(4000).call(4100, "fork@plt")
    child = trace.stream(101, trace.process(101, 1, FORK, 2100)).inherit(4200, main.open)
    child.ret(4300).switch(4400, 2).call(4500, "swap@plt").exit(4600)
    main.ret(5000).flush().leaf(5100, "gone", 10).flush(keep=False).call(30000, "read@plt")
    trace.stream(level=1).leaf(30100, "handler", 100)
    trace.stream(level=KERNEL_LEVEL).leaf(16000, "k:vfs_read", 1000)
    trace.stream(level=SCHEDULING_LEVEL).leaf(16100, "linux:schedule", 500)
    trace.ending(1, KILLED, 9, 20000)
    return trace
