# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes trace.dat files with known contents.

As a program, `trace_dat.py EVENTS FILE` writes a busy machine's mix of tracepoints.
"""
import struct
import sys
import zlib

PAGE = 4096
TEXT = 0x81000000
FUNCTIONS = ["outer", "inner", "leaf", "other", "red\x1b[31m"]
COMMON = [("unsigned short common_type", "H"), ("unsigned char common_flags", "B"),
          ("unsigned char common_preempt_count", "B"), ("int common_pid", "i")]
STATES = ", ".join(f'{{ 0x{1 << bit:04x}, "{letter}" }}' for bit, letter in enumerate("SDTtXZPI"))
# Fields have the codes of the struct module; "L" is the kernel's long.
EVENTS = {
    "ftrace/funcgraph_entry": ([("unsigned long func", "L"), ("int depth", "i")],
                               '"--> %ps (%d)", (void *)REC->func, REC->depth'),
    "ftrace/funcgraph_exit": ([("unsigned long func", "L"), ("int depth", "i"),
                               ("unsigned int overrun", "I"), ("unsigned long long calltime", "Q"),
                               ("unsigned long long rettime", "Q")],
                              '"<-- %ps (%d)", (void *)REC->func, REC->depth'),
    "ftrace/function": ([("unsigned long ip", "L"), ("unsigned long parent_ip", "L")],
                        '" %ps <-- %ps", (void *)REC->ip, (void *)REC->parent_ip'),
    "ftrace/kernel_stack": ([("unsigned long size", "L"), ("unsigned long caller[1]", "L")],
                            '"\\t=> %ps\\n", (void *)REC->caller[0]'),
    "sched/sched_switch": (
        [("char prev_comm[16]", "16s"), ("pid_t prev_pid", "i"), ("int prev_prio", "i"),
         ("long prev_state", "l"), ("char next_comm[16]", "16s"), ("pid_t next_pid", "i"),
         ("int next_prio", "i")],
        '"prev_comm=%s prev_state=%s ==> next_comm=%s", REC->prev_comm, REC->prev_state ? '
        f'__print_flags(REC->prev_state, "|", {STATES}) : "R", REC->next_comm'),
    "sched/sched_wakeup": (
        [("char comm[16]", "16s"), ("pid_t pid", "i"), ("int prio", "i"), ("int target_cpu", "i")],
        '"comm=%s pid=%d prio=%d target_cpu=%03d", REC->comm, REC->pid, REC->prio, '
        'REC->target_cpu'),
    "demo/result": ([("long ret", "l"), ("unsigned long site", "L")],
                    '"ret=%ld, %08lx at %pS (%p) 100%%", REC->ret, ((unsigned long)(REC->site)), '
                    '(void *)REC->site, (void *)REC->site'),
    "demo/a_name_of_more_than_20_letters": ([("int a", "i"), ("int b", "i")],
                                            '"a=%03d b=%4u", REC->a, REC->b'),
    "demo/path": ([("__data_loc char[] name", "I")], '"name=%s", __get_str(name)'),
    "demo/mode": ([("unsigned int bits", "I")],
                  '"bits=%s", __print_flags(REC->bits, "|", { 1, "READ" }, { 2, "WRITE" })'),
    "demo/share": ([("int a", "i"), ("int b", "i")], '"share=%d", REC->a / REC->b'),
}


def address(function):
    return TEXT + 0x100 * FUNCTIONS.index(function)


class Buffer:
    """The pages of one CPU."""

    def __init__(self, trace):
        self.trace, self.pages, self.data = trace, [], b""
        self.start = self.time = 0
        self.lost = None

    def close_page(self):
        if not self.data and self.lost is None:
            return
        flags = 0 if self.lost is None else 3 << 30 if self.lost else 1 << 31
        page = (self.trace.pack("QL", self.start, len(self.data) | flags) + self.data +
                self.trace.pack("L", self.lost or 0))
        self.pages.append(page.ljust(PAGE, b"\0"))
        self.data, self.lost = b"", None

    def lose(self, count=0):
        """Before the next event. The count 0 is an unknown one."""
        self.close_page()
        self.lost = count

    def entry(self, kind, delta, rest):
        header = kind << 27 | delta if self.trace.order == ">" else delta << 5 | kind
        self.data += self.trace.pack("I", header) + rest

    def add(self, time, body, absolute=False):
        body += bytes(-len(body) % 4)
        if len(self.data) + len(body) > PAGE - 48:
            self.close_page()
        if not self.data:
            self.start = self.time = time
        delta, self.time = time - self.time, time
        if absolute or delta >> 27:
            value = time if absolute else delta
            self.entry(31 if absolute else 30, value % (1 << 27), self.trace.pack("I", value >> 27))
            delta = 0
        if len(body) > 112:
            self.entry(0, delta, self.trace.pack("I", len(body) + 4) + body)
        else:
            self.entry(len(body) // 4, delta, body)


class Trace:
    def __init__(self, cpus=2, order="<", long=8, clock="local", events=None):
        self.cpus, self.order, self.long, self.clock = cpus, order, long, clock
        self.events = {**EVENTS, **(events or {})}
        self.kinds = {name.split("/")[1]: (number, "".join(code for _, code in COMMON + fields))
                      for number, (name, (fields, _)) in enumerate(self.events.items(), 1)}
        self.tasks = {10: "cat", 11: "dog"}
        self.instances, self.options, self.printk_formats = {}, [], ""
        self.buffer(0)

    def layout(self, codes):
        return self.order + (codes.replace("L", "Q").replace("l", "q") if self.long == 8 else codes)

    def pack(self, codes, *values):
        return struct.pack(self.layout(codes), *values)

    def buffer(self, cpu, instance=""):
        if instance not in self.instances:
            self.instances[instance] = [Buffer(self) for _ in range(self.cpus)]
        return self.instances[instance][cpu]

    def event(self, time, name, *values, cpu=0, task=10, instance="", tail=b"", absolute=False):
        number, codes = self.kinds[name]
        body = self.pack(codes, number, 0, 0, task, *values) + tail
        self.buffer(cpu, instance).add(time, body, absolute)

    def path(self, time, name, **where):
        self.event(time, "path", (len(name) + 1) << 16 | 12, tail=name + b"\0", **where)

    def switch(self, time, previous, following, state=1, **where):
        self.event(time, "sched_switch", f"task{previous}".encode(), previous, 120, state,
                   f"task{following}".encode(), following, 120, task=previous, **where)

    def enter(self, time, function, depth, **where):
        self.event(time, "funcgraph_entry", address(function), depth, **where)

    def leave(self, time, function, depth, since, **where):
        self.event(time, "funcgraph_exit", address(function), depth, 0, since, time, **where)

    def call(self, time, duration, function, depth=0, **where):
        self.enter(time, function, depth, **where)
        self.leave(time + duration, function, depth, time, **where)

    def counted(self, code, text):
        return self.pack(code, len(text.encode())) + text.encode()

    def system(self, system):
        formats = []
        for number, (name, (fields, printing)) in enumerate(self.events.items(), 1):
            text, offset = f"name: {name.split('/')[1]}\nID: {number}\nformat:\n", 0
            for field, code in COMMON + fields:
                size = struct.calcsize(self.layout(code))
                text += (f"\tfield:{field};\toffset:{offset};\tsize:{size};"
                         f"\tsigned:{int(code in 'hil')};\n" + "\n" * (field == COMMON[-1][0]))
                offset += size
            if name.startswith(system + "/"):
                formats.append(self.counted("Q", f"{text}\nprint fmt: {printing}\n"))
        return self.pack("I", len(formats)) + b"".join(formats)

    def parts(self):
        layout = ("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                  f"\tfield: local_t commit;\toffset:8;\tsize:{self.long};\tsigned:1;\n"
                  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                  f"\tfield: char data;\toffset:{8 + self.long};\tsize:{PAGE - 8 - self.long};"
                  "\tsigned:1;\n")
        symbols = "".join(f"{TEXT + 0x100 * i:016x} t {name}\n"
                          for i, name in enumerate([*FUNCTIONS, "_etext"]))
        return [b"header_page\0" + self.counted("Q", layout) +
                b"header_event\0" + self.counted("Q", "# compressed entry header\n"),
                self.system("ftrace"),
                self.pack("I", 2) + b"".join(name.encode() + b"\0" + self.system(name)
                                             for name in ("sched", "demo")),
                self.counted("I", symbols), self.counted("I", self.printk_formats),
                self.counted("Q", "".join(f"{task} {name}\n" for task, name in self.tasks.items()))]

    def opening(self, version):
        return (b"\x17\x08\x44tracing%d\0" % version +
                self.pack("BBI", self.order == ">", self.long, PAGE))

    def listed(self, options):
        return b"".join(self.pack("HI", kind, len(body)) + body for kind, body in options)

    def header(self, starts):
        options = [*self.options, (4, f"[{self.clock}]\0".encode())]
        options += [(3, self.pack("Q", starts.get(name, 0)) + name.encode() + b"\0")
                    for name in self.instances if name]
        return (self.opening(6) + b"".join(self.parts()) + self.pack("I", self.cpus) +
                b"options  \0" + self.listed(options) + self.pack("H", 0))

    def write(self, path="trace.dat"):
        starts = {}
        with open(path, "wb") as out:
            out.write(self.header(starts))
            for name, buffers in self.instances.items():
                starts[name] = out.tell()
                clock = self.counted("Q", f"[{self.clock}]")
                first = offset = (out.tell() + 10 + 16 * self.cpus + len(clock) + PAGE - 1) & -PAGE
                out.write(b"flyrecord\0")
                for buffer in buffers:
                    buffer.close_page()
                    buffer.offset = offset
                    out.write(self.pack("QQ", offset, PAGE * len(buffer.pages)))
                    offset += PAGE * len(buffer.pages)
                out.write(clock)
                out.write(bytes(first - out.tell()))
                out.writelines(page for buffer in buffers for page in buffer.pages)
            out.seek(0)
            out.write(self.header(starts))
        return path

    def write_zlib(self, path="trace.dat"):
        """The top level in version 7, a page to a chunk. Debian's trace-cmd has only zstd."""
        def packed(data):
            small = zlib.compress(data)
            return self.pack("II", len(small), len(data)) + small

        def section(kind, body):
            start = len(out)
            out.extend(self.pack("HHIQ", kind, 1, 0, len(body)) + body)
            return self.pack("Q", start)

        opening = self.opening(7) + b"zlib\0" b"1\0"
        out = bytearray(opening + bytes(8))
        options = [(kind, section(kind, packed(part)))
                   for kind, part in enumerate(self.parts(), 16)]
        table = section(3, b"") + b"\0local\0" + self.pack("II", PAGE, self.cpus)
        for cpu, buffer in enumerate(self.instances[""]):
            buffer.close_page()
            buffer.offset, chunks = len(out), b"".join(map(packed, buffer.pages))
            table += self.pack("IQQ", cpu, buffer.offset, len(chunks))
            out.extend(self.pack("I", len(buffer.pages)) + chunks)
        options += [(8, self.pack("I", self.cpus)), (3, table), (0, bytes(8))]
        first = section(0, packed(self.listed(options)))
        out[len(opening):len(opening) + 8] = first
        with open(path, "wb") as file:
            file.write(out)
        return path


def busy(count):
    """Half are plain lists of fields, as system calls are; the others need more."""
    trace = Trace(cpus=4)
    for i in range(0, count, 8):
        time, cpu = 10**12 + 700 * i, i // 8 % 4
        for step in range(3):
            trace.event(time + step, "result", i - step, TEXT + i % 0x400, cpu=cpu)
        trace.path(time + 1000, b"/usr/lib/file%d" % i, cpu=cpu)
        trace.event(time + 2000, "mode", i // 8 % 4, cpu=cpu)
        trace.event(time + 3000, "share", i, 3, cpu=cpu)
        trace.event(time + 4000, "sched_wakeup", b"dog", 11, 120, cpu, cpu=cpu)
        trace.switch(time + 9000, 10, 11, cpu=cpu)
    return trace


if __name__ == "__main__":
    busy(int(sys.argv[1])).write(sys.argv[2])
