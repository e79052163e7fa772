# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes sessions with known answers, and asks other tools about the binaries in them."""
import contextlib
import json
import os
import pty
import re
import subprocess
import shutil

import pytest

from support import BUILD, program, run

FILE, KERNEL, MODULE, VDSO, ANONYMOUS, KERNEL_OTHER = range(1, 7)
SEPARATE_LIB, SEPARATE_KERNEL, SEPARATE_THREAD, SEPARATE_CPU = 1, 2, 4, 8
TIMER_FLAGS = 15
(ROOT, DEPTH, FRAME_POINTERS, NO_TABLE, BAD_RULE, UNREADABLE, COPY_END, OTHER_STACK, NOT_READY,
 NO_ROOM, FOREIGN, KERNEL_LIMIT, UNSEEN) = range(1, 14)
INTERRUPTED, SIGNAL = 1, 2
RUNNING, RUNNABLE, BLOCKED = range(3)
NO_CPU = 2**32 - 1
NO_STACKS = "no call stacks. Record with operf -g, or after opcontrol --callgraph=N."
PREAMBLE = ("CPU: CPU with timer interrupt, speed 2000 MHz (estimated)\n"
            "Profiling through timer interrupt\n")
TOO_STRICT = "error: no sample files found: profile specification too strict ?\n"
DISASSEMBLES = "#define HAVE_LIBOPCODES" in (BUILD / "config.h").read_text()
needs_disassembler = pytest.mark.skipif(not DISASSEMBLES, reason="built without libopcodes")


class Session:
    """A script for make_session. Each definition returns its ID."""

    def __init__(self, separate=SEPARATE_LIB | SEPARATE_KERNEL, khz=2000000, binned=False, start=0):
        self.lines = [("recording", separate, khz, int(binned), start)]
        self.known = {}

    def define(self, verb, *fields):
        ids = self.known.setdefault(verb, {})
        if fields not in ids:
            ids[fields] = len(ids) + 1
            self.add(verb, *fields)
        return ids[fields]

    def add(self, *fields):
        self.lines.append(fields)
        return self

    def event(self, name="TIMER", count=0, flags=TIMER_FLAGS, description=""):
        return self.define("event", name, count, 1000, flags, description)

    def image(self, path, kind=FILE, identity="auto", where=()):
        return self.define("image", kind, str(path), identity if kind == FILE else
                           identity.replace("auto", ""), *where)

    def thread(self, program, pid=100, tid=None, name="name"):
        return self.define("thread", self.define("process", pid, program), tid or pid, name)

    def stack(self, *frames, end=ROOT):
        """Callers, the outermost first. Each is an image, an offset and perhaps flags."""
        node = self.define("stack", 0, 0, end, 0)
        for frame in frames:
            node = self.define("stack", node, *(*frame, 0)[:3])
        return node

    def sample(self, image, offset, count, thread=None, cpu=0, event=None, weight=0, stack=0,
               state=RUNNING, time=0):
        """By default, the timer's sample in a process whose program is the image."""
        return self.add("sample", event or self.event(), thread or self.thread(image), cpu, image,
                        offset, count, weight, stack, state, time)

    def write(self, name="current", directory="data"):
        script = "".join("\t".join(map(str, line)) + "\n" for line in self.lines)
        run("make_session", directory, name, input=script)


class Calls(Session):
    """A session of the program "demo", whose functions need no file. Each has 16 bytes."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.program = self.image("/opt/demo", identity="")
        self.starts = {}

    def place(self, frame):
        """The start of "function" or "library:function"; "?" has no name. Tuples pass through."""
        if isinstance(frame, tuple):
            return frame
        library, _, name = frame.rpartition(".so:")
        image = self.image(f"/opt/{library}.so", identity="") if library else self.program
        start = self.starts.setdefault(frame, 16 * len(self.starts) + 16)
        if name != "?":
            self.define("symbol", image, start, 16, name)
        return image, start

    def call(self, path, count=1, end=ROOT, site=16, **options):
        """A sample of a path from the root. By default, each call ends its function."""
        *callers, leaf = path.split() if isinstance(path, str) else path
        frames = [frame if isinstance(frame, tuple) else
                  (self.place(frame)[0], self.place(frame)[1] + site) for frame in callers]
        options.setdefault("thread", self.thread(self.program))
        return self.sample(*self.place(leaf), count, stack=end and self.stack(*frames, end=end),
                           **options)


class Binary:
    """A linked file, as nm and readelf see it."""

    def __init__(self, path):
        self.path = path
        self.symbols = {}
        for line in run("nm", "-S", "--defined-only", path).stdout.splitlines():
            fields = line.split()
            size = int(fields[1], 16) if len(fields) == 4 else 0
            self.symbols[fields[-1]] = (int(fields[0], 16), size)
        headers = run("readelf", "-lW", path, env={**os.environ, "LC_ALL": "C"}).stdout
        self.segments = [[int(field, 16) for field in match] for match in
                         re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+)", headers)]

    def address(self, name):
        return self.symbols[name][0]

    def addresses(self, name):
        start, size = self.symbols[name]
        return range(start, start + size)

    def offset_of(self, address):
        return next(address - start + offset for offset, start, size in self.segments
                    if start <= address < start + size)

    def offset(self, name, past=0):
        return self.offset_of(self.address(name) + past)

    def locations(self, addresses, tool="llvm-symbolizer"):
        """The "file:line" of each address, for the innermost inlined function."""
        flags = ["--output-style=GNU", "--functions=none", "-a"] if "llvm" in tool else ["-a"]
        text = run(tool, *flags, "-i", "-e", self.path, *map(hex, addresses)).stdout
        found = re.findall(r"^0x[0-9a-f]+\n(.*):(\d+|\?)", text, re.MULTILINE)
        return [f"{os.path.normpath(file)}:{line}" for file, line in found]


def record(binary, name="current", **counts):
    """A session with that many samples on the first instruction of each named function."""
    session = Session()
    image = session.image(binary.path)
    for function, count in counts.items():
        session.sample(image, binary.offset(function), count)
    session.write(name)


def opreport(*args, **options):
    return run("opreport", "--session-dir=data", *args, **options)


def opannotate(*args, **options):
    return run("opannotate", "--session-dir=data", *args, **options)


def opexport(*args, **options):
    return run("opexport", "--session-dir=data", *args, **options)


def folded(*args):
    """From each stack to its count."""
    lines = [line.rsplit(" ", 1) for line in
             opexport("--format=folded", *args).stdout.split("\n")[:-1]]
    assert len(dict(lines)) == len(lines)
    return {stack: int(count) for stack, count in lines}


def on_terminal(*args, **variables):
    """The bytes that opannotate sends to a terminal, with those environment variables."""
    reader, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    shown = b""
    with subprocess.Popen([program("opannotate"), "--session-dir=data", *args], stdout=terminal,
                          env=environment) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how a terminal says that its last writer has gone
            while piece := os.read(reader, 65536):
                shown += piece
    os.close(reader)
    assert process.returncode == 0
    return shown


def rows(*args):
    """The fields of each row of a report."""
    return [line.split() for line in opreport("-n", *args).stdout.splitlines()]


def counts(*args):
    """From each row's last field to its first."""
    return {row[-1]: int(row[0]) for row in rows(*args)}


def named(*names):
    """Writes a session in which those symbols rank in that order."""
    session = Session()
    image = session.image("module", MODULE)
    for index, name in enumerate(names):
        session.define("symbol", image, index, 1, name)
        session.sample(image, index, len(names) - index)
    session.write()


def symbol_names(*args):
    return [line[18:] for line in opreport("-ln", *args).stdout.splitlines()]


def describe(binary, addresses, *args, **image):
    """Samples each address once. Returns its symbol's name, and what the report says after it."""
    session = Session()
    image = session.image(image.pop("path", binary.path), **image)
    for address in addresses:
        session.sample(image, binary.offset_of(address), 1)
    shutil.rmtree("data/samples", ignore_errors=True)
    session.write()
    found, name = {}, None
    for line in opreport("-dnf", *args).stdout.splitlines():
        fields = line.split(None, 3)
        if line.startswith(" "):
            found[int(fields[0], 16)] = (name, *fields[3:])
        else:
            name = fields[3]
    return found


def names_at(binary, addresses, *args, **image):
    return {address: name for address, (name,) in
            describe(binary, addresses, *args, **image).items()}


def build_id(path):
    return run("readelf", "-n", path).stdout.split("Build ID: ")[1].split()[0]


def sheet(*args, command=opreport, **options):
    """The JSON form of a report."""
    def refuse(constant):
        raise ValueError(constant)
    text = command("--json", *args, **options).stdout
    return json.loads(text.encode(), parse_constant=refuse)
