# SPDX-License-Identifier: GPL-2.0-or-later
"""Made-up recordings, and a client that speaks trace-cmd's protocol by hand.

`python3 tests/cli/tracenet.py` writes the seeds of the fuzz target "listener".
"""
import ctypes
import dataclasses
import pathlib
import socket
import struct
import zlib

PAGE = 4096
CLOSE, OFFER, PORTS, HEAD, HEAD_END, TALLY, RECEIPT = 0, 1, 2, 3, 4, 0x4f500001, 0x4f500002
HELLO = b"-1V3\0" b"766679\0\0"
MISSED, COUNTED = 1 << 31, 1 << 30
GAP = "gap"
FORMAT = b"""name: tick
ID: 7
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int n;\toffset:8;\tsize:4;\tsigned:1;

print fmt: "n=%d", REC->n
"""


def zstd(data):
    room = ctypes.create_string_buffer(len(data) + 512)
    size = ctypes.CDLL("libzstd.so.1").ZSTD_compress(room, ctypes.c_size_t(len(room)), data,
                                                     ctypes.c_size_t(len(data)), 1)
    return room.raw[:size]


@dataclasses.dataclass(frozen=True)
class Machine:
    order: str = "<"
    long: int = 8  # the kernel's

    def pack(self, shape, *values):
        return struct.pack(self.order + shape.replace("L", "Q" if self.long == 8 else "I"), *values)

    def block(self, shape, data):
        return self.pack(shape, len(data)) + data

    def option(self, number, data):
        return self.pack("H", number) + self.block("I", data)

    def start(self, version):
        return (b"\x17\x08\x44tracing%d\0" % version
                + self.pack("BBI", self.order == ">", 8, PAGE))

    def parts(self):
        fields = [("u64 timestamp", 0, 8), ("local_t commit", 8, self.long),
                  ("int overwrite", 8, 1), ("char data", 8 + self.long, PAGE - 8 - self.long)]
        page = "".join(f"\tfield: {name};\toffset:{offset};\tsize:{size};\tsigned:1;\n"
                       for name, offset, size in fields).encode()
        return [b"header_page\0" + self.block("Q", page) + b"header_event\0" + self.block("Q", b""),
                self.pack("I", 0),
                self.pack("I", 1) + b"demo\0" + self.pack("I", 1) + self.block("Q", FORMAT),
                self.block("I", b"ffffffff81000000 T start\n"), self.block("I", b""),
                self.block("Q", b"42 ticker\n")]

    def bare_head(self):
        """What the client library is given."""
        return self.start(6) + b"".join(self.parts())

    def head(self, cpus, options=b""):
        return self.bare_head() + self.pack("I", cpus) + b"options  \0" + options + b"\0\0"

    def head_7(self, packing="none", claim=0, loop=False):
        """`claim` is a false size of the unpacked sections."""
        start = self.start(7) + packing.encode() + b"\0" b"1.0\0"
        body, options = b"", self.option(5, b"Linux demo\0")
        for number, part in enumerate(self.parts(), 16):
            options += self.option(number, self.pack("Q", len(start) + 8 + len(body)))
            if packing != "none":
                packed = zstd(part) if packing == "zstd" else zlib.compress(part)
                part = self.pack("II", len(packed), claim or len(part)) + packed
            body += self.pack("HHI", number, packing != "none", 0) + self.block("Q", part)
        at = self.pack("Q", len(start) + 8 + len(body))
        options += self.option(0, at if loop else bytes(8))
        return start + at + body + self.pack("HHI", 0, 0, 0) + self.block("Q", options)

    def page(self, n, missed=0):
        """Has one event, with the number n, at n ms and 5 us."""
        word = 5000 << 5 | 3 if self.order == "<" else 3 << 27 | 5000
        event = self.pack("IHBBii", word, 7, 0, 0, 42, n)
        flags = MISSED | COUNTED if missed else 0
        return (self.pack("QL", n * 10**6, len(event) | flags) + event
                + self.pack("L", missed)).ljust(PAGE, b"\0")

    def read(self, path):
        """For each CPU of a file, the numbers of its events, and GAP where a loss is marked."""
        data = path.read_bytes()
        assert data.startswith(self.bare_head())
        [cpus] = struct.unpack_from(self.order + "I", data, len(self.bare_head()))
        table = data.index(b"flyrecord\0") + 10
        found = [[] for _ in range(cpus)]
        for cpu, events in enumerate(found):
            start, size = struct.unpack_from(self.order + "QQ", data, table + 16 * cpu)
            for at in range(start, start + size, PAGE):
                commit = int.from_bytes(data[at + 8:at + 8 + self.long],
                                        "little" if self.order == "<" else "big")
                if commit & MISSED:
                    events.append(GAP)
                if commit % COUNTED:
                    events += struct.unpack_from(self.order + "i", data, at + 20 + self.long)
        return found


PC = Machine()


def message(command, fields=(), data=b""):
    numbers = [12 + 4 * len(fields) + len(data), command, 4 * len(fields), *fields]
    return struct.pack(f">{len(numbers)}I", *numbers) + data


def offer(cpus, *options, page=PAGE):
    return message(OFFER, [cpus, page, len(options)], "".join(f"{o}\0" for o in options).encode())


def head_messages(head):
    return b"".join(message(HEAD, data=head[at:at + 8180])
                    for at in range(0, len(head), 8180)) + message(HEAD_END)


def tally(*counts):
    return message(TALLY, data=struct.pack(f">{len(counts)}I", *counts))


class Client:
    """Without the option "oprism-1" it acts as trace-cmd does."""

    def __init__(self, port, host="127.0.0.1"):
        self.host = host
        self.control = socket.create_connection((host, port), timeout=30)
        self.input = self.control.makefile("rb")
        self.port = self.control.getsockname()[1]
        self.ports, self.lanes = [], []

    def send(self, data):
        self.control.sendall(data)

    def receive(self):
        size, command, fields = struct.unpack(">III", self.input.read(12))
        body = self.input.read(size - 12)
        return command, body[:fields], body[fields:]

    def agree(self, cpus, *options):
        self.send(HELLO + offer(cpus, *options))
        assert self.input.read(13) == b"tracecmd" b"V3\0" b"OK"
        command, _, words = self.receive()
        assert command == PORTS
        self.kind = socket.SOCK_STREAM if "tcp" in options else socket.SOCK_DGRAM
        self.ports = [int(word) for word in words.split(b"\0")[:cpus]]
        return self

    def lane(self, cpu, source=None):
        lane = socket.socket(self.control.family, self.kind)
        lane.settimeout(30)
        lane.bind((source or self.control.getsockname()[0], 0))
        lane.connect((self.host, self.ports[cpu]))
        return lane

    def begin(self, cpus, *options, head=None):
        self.agree(cpus, *options).send(head_messages(head or PC.head(cpus)))
        self.lanes = [self.lane(cpu) for cpu in range(cpus)]
        return self

    def pages(self, cpu, *numbers):
        for n in numbers:
            self.lanes[cpu].sendall(PC.page(n))
        return self

    def end(self, last=message(CLOSE)):
        for lane in self.lanes:
            lane.close()
        self.send(last)
        self.input.close()
        self.control.close()


def write_seeds(folder):
    def datagram(cpu, number, page, flags=0):
        return struct.pack(">BBIB", cpu, flags, number, 48) + page[:48]

    def seed(name, options, head, machine=PC, last=b""):
        pages = [datagram(0, n, machine.page(n + 1, missed=n % 2)) for n in (0, 3, 1, 1)]
        (folder / name).write_bytes(HELLO + offer(2, *options) + head_messages(head) + last
                                    + message(CLOSE) + b"".join(pages)
                                    + datagram(1, 0, machine.page(9), flags=1))

    old = Machine(">", 4)
    folder.mkdir(exist_ok=True)
    seed("tcp-6", ["tcp"], PC.head(2, PC.option(4, b"[mono]\0")))
    seed("numbered", ["oprism-1"], PC.head(2), last=tally(5, 1))
    seed("big-endian-7", [], old.head_7(), old)
    seed("zstd-7", [], PC.head_7("zstd"))
    seed("zlib-7", ["tcp"], PC.head_7("zlib"))
    (folder / "ports").write_bytes(message(PORTS, [2], b"1500\0" b"1501\0" b"oprism-1\0"))
    (folder / "receipt").write_bytes(message(RECEIPT, [1], b"Saved\0"))


if __name__ == "__main__":
    write_seeds(pathlib.Path(__file__).resolve().parent.parent / "fuzz/corpus/listener")
