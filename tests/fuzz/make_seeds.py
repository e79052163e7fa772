# SPDX-License-Identifier: GPL-2.0-or-later
"""Makes the seeds that are not text, for store, calls, call_values, jit, cfi, elf and dwarf.

The seeds are committed, so this is needed only to change them. On x86-64, after a build:

    OPRISM_BUILD=DIR PYTHONPATH=tests python3 tests/fuzz/make_seeds.py
"""
import ctypes
import lzma
import os
import pathlib
import re
import shutil
import struct
import tempfile
import zlib

import call_traces
from support import TESTS, WORKLOADS, run

CORPUS = TESTS / "fuzz/corpus"
NEST = ["main.c", "other.c"]
SMALL = ["-O2", "-ffile-prefix-map=/proc/self/cwd=/src", "-fno-ident",
         "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,noexecstack,--build-id"]
BARE = ["-nostdlib", "-static", "-Dabort=main", "-Wl,-e,main,--defsym=abort=main"]
INDIRECT = """static void *choose(void) { return 0; }
static int chosen(void) __attribute__((ifunc("choose")));
int main(void) { return chosen() + 1; }
"""
SESSION = """recording 15 2000000 {binned}
note a_note
event TIMER 0 1000000 15 time
event page-faults 1 1 3 faults
image 1 /opt/app build-id:0123456789abcdef
image 2 /proc/kallsyms build-id:aa
image 3 ext4 build-id:bb
image 4 [vdso] build-id:cc 7 4096 8192
image 5 anon  7 65536 131072
image 6 bpf_prog
symbol 2 0 64 schedule
symbol 3 16 32 ext4_read
symbol 1 0 100 _ZN5space3runEv
symbol 1 100 100 main
process 7 1
process 8 0
thread 1 7 app
thread 1 9 worker
thread 2 8 kthread
code 1 65536 64 0 1 first
code 1 65552 64 1700000000030000000 2 second
stack 0 0 1 0
stack 1 1 120 0
stack 2 1 20 0
stack 3 1 20 2
stack 4 5 20 1
stack 0 0 4 0
stack 6 0 8 0
sample 1 1 0 1 16 3 0 2
sample 1 1 0 1 24 1 0 4
sample 1 1 0 2 8 2 500 5 2
sample 2 1 0 3 20 1 0 7
loss 1 5
loss 9 2
flush
sample 1 {other} 0 5 20 1 0 3 1
sample 1 {other} 0 4 8 1
sample 1 3 0 6 0 1
"""


def keep(name, data, *targets):
    for target in targets:
        (CORPUS / target).mkdir(parents=True, exist_ok=True)
        (CORPUS / target / name).write_bytes(data)


def compiled(compiler, *words, **options):
    run(compiler, *SMALL, "-o", "out", *words, env={**os.environ, "PWD": "/proc/self/cwd"},
        **options)
    return pathlib.Path("out").read_bytes()


def copied(*options):
    """The last program, after objcopy."""
    run("objcopy", *options, "out", "copy")
    return pathlib.Path("copy").read_bytes()


def without_sections(elf):
    return elf[:40] + bytes(8) + elf[48:60] + bytes(4) + elf[64:]


def with_files(files, names):
    """The last program, with a line table that has this list of files and no rows."""
    header = bytes([1, 1, 1, 0, 1, 1]) + b"\x01\x01\x08\x01/\0" + files
    table = struct.pack("<HBBI", 5, 8, 0, len(header)) + header
    pathlib.Path("lines").write_bytes(struct.pack("<I", len(table)) + table)
    pathlib.Path("names").write_bytes(names + b"\0")
    run("objcopy", "--update-section=.debug_line=lines", "--update-section=.debug_line_str=names",
        "out")
    return copied("--compress-debug-sections=zlib")


def with_package(*units):
    """The last program, with the sections of a package of its split units."""
    run("llvm-dwp", "-o", "package", *units)
    names = re.findall(r" (\.debug_\S+)", run("readelf", "-SW", "package").stdout)
    run("llvm-objcopy", *(f"--dump-section={name}={name}" for name in names), "package", "copy")
    return copied(*(f"--add-section={name}={name}" for name in names))


def make_binaries():
    program = compiled("gcc", *NEST)
    keep("dynamic", program, "cfi", "elf")
    keep("no-sections", without_sections(copied("-S")), "cfi", "elf")
    pathlib.Path("mini").write_bytes(lzma.compress(copied("--only-keep-debug")))
    keep("mini-debug", copied("--strip-all", "--add-section=.gnu_debugdata=mini",
                              "--add-gnu-debuglink=mini"), "elf")
    keep("lld-ibt", compiled("clang", "-fuse-ld=lld", "-fcf-protection", "-Wl,-z,force-ibt", "-s",
                             *NEST), "cfi", "elf")
    keep("indirect", compiled("gcc", "-nostdlib", "-shared", "-xc", "-", input=INDIRECT), "elf")
    keep("rare-rules", compiled("gcc", "-nostdlib", "-static", "-s", "seed.S"), "cfi", "elf")
    for machine in "i386", "aarch64":
        keep(machine, compiled("clang", f"--target={machine}-linux-gnu", "-fuse-ld=lld", "-shared",
                               "-fPIC", "-nostdlib", *NEST), "elf")
    keep("debug-frame", compiled("gcc", *BARE, "-g1", "-fno-asynchronous-unwind-tables", *NEST),
         "cfi")
    keep("packed-debug-frame", copied("--compress-debug-sections=zlib"), "cfi")

    for version in 2, 5:
        keep(f"gcc-{version}", compiled("gcc", *BARE, f"-gdwarf-{version}", *NEST), "dwarf")
    keep("packed", copied("--compress-debug-sections=zlib"), "dwarf")
    # A list has its format, its length and its entries. These 2^18 share one name of 8 MiB.
    keep("many-long-file-names", with_files(b"\x01\x01\x1f\x80\x80\x10" + bytes(4 << 18),
                                            b"abcdefgh" * (1 << 20)), "dwarf")
    keep("too-many-files", with_files(b"\x01\x02\x0b\x80\x80\x80\x04" + b"abcdefgh" * (1 << 20),
                                      b"a" * 100), "dwarf")
    keep("clang-c++", compiled("clang", *BARE, "-g", "-gdwarf64", "-xc++", *NEST), "dwarf")
    compiled("clang", *BARE, "-g", "-gsplit-dwarf", *NEST)
    keep("package", with_package("main.dwo", "other.dwo"), "dwarf")
    compiled("gcc", "-gdwarf-4", "-c", "other.c")
    keep("packed-module", copied("--compress-debug-sections=zlib-gnu"), "dwarf")


def make_call_values():
    shutil.copy(WORKLOADS / "call_values.c", ".")
    for compiler in "gcc", "clang":
        keep(compiler, compiled(compiler, "-g", "-nostdlib", "-shared", "-fPIC",
                                "call_values.c"), "call_values")
    keep("option", b"arg1/i32,fparg2/80%stack+1,arg3/s%r8", "call_values")
    items = bytes([0, 9, 0, 0, 4, 1, 0, 2, 0, 10, 0, 0, 10, 7, 0, 0, 18, 0, 0, 0, 17, 0, 0, 0])
    parts = bytes([1, len(items)]) + items + bytes([4, 33, 6, 65, 0]), b"\2\1\1A\0\2\2B\0"
    keep("shapes", b"".join(bytes([len(part)]) + part for part in parts) + b"\7\1\1\5ab\x08\1",
         "call_values")


def unpacked(segment):
    """The segment without compression, so that a changed byte changes one field."""
    zstd = ctypes.CDLL("libzstd.so.1")
    out, at = segment[:16], 16
    while at < len(segment):
        magic, kind, flags, sequence, stored, size, _, *rest = struct.unpack_from(
            "<4sHHIIIIQQQ", segment, at)
        payload = segment[at + 52:at + 52 + stored]
        if flags & 1:
            plain = ctypes.create_string_buffer(size)
            zstd.ZSTD_decompress(plain, ctypes.c_size_t(size), payload, ctypes.c_size_t(stored))
            payload = plain.raw
        header = struct.pack("<4sHHIIIIQQQ", magic, kind, flags & ~1, sequence, size, size,
                             zlib.crc32(payload), *rest)
        out += header + struct.pack("<I", zlib.crc32(header)) + payload
        at += 52 + stored
    return out


def make_segments():
    one_event = "".join(line for line in SESSION.splitlines(True) if "sample 2" not in line)
    for name, script in [("events", SESSION.replace(" 15 2", " 3 2").format(binned=0, other=1)),
                         ("threads", one_event.format(binned=0, other=2)),
                         ("binned", one_event.format(binned=1, other=1))]:
        run("make_session", name, input=script.replace(" ", "\t"))
        segment, = pathlib.Path(name).glob("samples/current/*.oprism")
        keep(name, unpacked(segment.read_bytes()), "store")
    keep("packed", segment.read_bytes(), "store")
    keep("indexed", (TESTS / "data/format-1-indexed/2-named.oprism").read_bytes(), "store")


def make_jitdumps():
    def record(kind, stamp, *fields, tail=b""):
        body = struct.pack(f"<Q{len(fields)}Q", stamp, *fields) + tail
        return struct.pack("<II", kind, 8 + len(body)) + body

    records = [record(2, 1000, 0x1000, 0),
               record(0, 2000, 0, 0x1000, 0x1000, 4, 1, tail=b"first\0\x90\x90\x90\xc3"),
               record(0, 3000, 0, 0x1002, 0x1002, 2, 2, tail=b"second\0\x90\xc3"),
               record(1, 4000, 0, 0x2000, 0x1000, 0x2000, 4, 1), record(3, 5000)]
    for name, flags in ("dump", 0), ("dump-by-cycles", 1):
        header = struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, 7, 1, flags)
        keep(name, header + b"".join(records), "jit")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for source in *(WORKLOADS / "nest").iterdir(), TESTS / "fuzz/seed.S":
            shutil.copy(source, ".")
        make_binaries()
        make_segments()
        make_jitdumps()
        make_call_values()
        keep("varied", call_traces.varied().finish(), "calls")


if __name__ == "__main__":
    main()
