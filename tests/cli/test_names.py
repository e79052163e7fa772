# SPDX-License-Identifier: GPL-2.0-or-later
"""The names of functions, whatever built the binary and whatever has been stripped from it."""
import os
import pathlib
import platform
import random
import re
import shutil
import sys

import pytest

from reports import (VDSO, Binary, build_id, counts, describe, named, names_at, opreport, rows,
                     symbol_names)
from support import build, build_go, needs, run

pytestmark = pytest.mark.usefixtures("work")
LINKERS = [pytest.param(name, marks=needs(f"ld.{name}")) for name in ("bfd", "gold", "lld", "mold")]
COMPILERS = ["gcc", pytest.param("clang", marks=needs("clang"))]
TARGETS = ["x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu"]
SPLIT = ("heavy", "medium", "light", "main")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it builds x86-64 code")


def write(name, text):
    pathlib.Path(name).write_text(text)
    return pathlib.Path(name).resolve()


def owners(binary, functions):
    return {address: name for name in functions for address in binary.addresses(name)}


def check_names(path, functions=SPLIT):
    binary = Binary(pathlib.Path(path).resolve())
    expected = owners(binary, functions)
    assert expected and names_at(binary, expected) == expected


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_linker_and_kind_of_program(compiler, linker):
    build("split.c", "split.o", "-c", "-fPIE", compiler=compiler)
    for kind in ("-pie", "-no-pie", "-static"):
        run(compiler, f"-fuse-ld={linker}", kind, "-o", "split", "split.o")
        check_names("split")


@pytest.mark.parametrize("flags", [
    "-Wl,-z,noseparate-code", "-Wl,-z,max-page-size=0x200000", "-no-pie -Wl,-Ttext=0x7654320",
    "-no-pie -ffunction-sections -Wl,--section-start=.init=0x9000000",
    pytest.param("-fuse-ld=lld -Wl,--no-rosegment", marks=needs("ld.lld")),
    pytest.param("-fuse-ld=lld -Wl,-z,separate-loadable-segments,--image-base=0x30000",
                 marks=needs("ld.lld")),
    pytest.param("-fuse-ld=gold -Wl,--rosegment", marks=needs("ld.gold")),
    pytest.param("-fuse-ld=mold -Wl,-z,separate-code", marks=needs("ld.mold"))])
def test_odd_segment_layouts(flags):
    check_names(build("split.c", None, *flags.split()))


def record_by_image(*programs):
    """Runs the command lines under operf. Returns each image's symbols, heaviest first."""
    os.mkdir("data")
    run("operf", "--session-dir=data", "sh", "-c", "; ".join(programs))
    found = {}
    for row in rows("-l", "-m", "all"):
        found.setdefault(row[2], []).append(row[-1])
    return found


@needs("ld.lld")
@needs("ld.mold")
@pytest.mark.sampling
def test_real_samples_in_each_linkers_layout():
    build("split.c", "split.o", "-c", "-fPIE")
    programs = []
    for linker in ("bfd", "gold", "lld", "mold"):
        for kind in ("-pie", "-no-pie"):
            programs.append(linker + kind)
            run("gcc", f"-fuse-ld={linker}", kind, "-o", programs[-1], "split.o")
    found = record_by_image(*(f"./{name} 20" for name in programs))
    for name in programs:
        assert set(found[name][:3]) == {"heavy", "medium", "light"}, name


BARE = """static volatile int sink;
__attribute__((noinline)) static void inner(void) { for (int i = 0; i < 60000000; i++) sink++; }
void _start(void) { inner(); __asm__ volatile("int $0x80" : : "a"(1), "b"(0)); }
"""


@on_x86
@pytest.mark.parametrize("linker", LINKERS)
def test_32_bit_programs(linker):
    path = build(write("bare.c", BARE), None, "-m32", "-nostdlib", "-static", f"-fuse-ld={linker}")
    check_names(path, ["inner", "_start"])
    binary = Binary(path)
    run("strip", path)
    assert set(names_at(binary, binary.addresses("inner")).values()) == {
        f"bare+{binary.address('inner'):#x}"}


@on_x86
@pytest.mark.sampling
def test_real_samples_in_a_32_bit_program():
    path = build(write("bare.c", BARE), None, "-m32", "-nostdlib", "-static")
    try:
        run(path)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert record_by_image("./bare")["bare"][0] == "inner"


NEIGHBOURS = r"""volatile int sink;
static void hot(void), warm(void), after_label(void);
void exported(void) { hot(); warm(); after_label(); }
static void hot(void) { sink += 1; }
static void warm(void) { sink += 2; }
__asm__(".globl sizeless; sizeless: .cfi_startproc; nop; nop; nop; nop; .cfi_endproc");
static void after_label(void) { sink += 3; }
"""


@pytest.mark.parametrize("strip", ["--strip-all", "--discard-all"])
def test_stripped_code_takes_no_neighbours_name(strip):
    binary = Binary(build(write("x.c", NEIGHBOURS), "libx.so", "-O0", "-shared", "-fPIC"))
    expected = {address: name if name == "exported" else f"libx.so+{binary.address(name):#x}"
                for address, name in
                owners(binary, ["exported", "hot", "warm", "after_label"]).items()}
    expected[binary.address("sizeless") + 3] = "sizeless"
    assert binary.address("exported") < binary.address("hot")
    assert binary.address("sizeless") < binary.address("after_label")
    run("strip", strip, binary.path)
    assert names_at(binary, expected) == expected
    assert counts("-l", "-i", expected[binary.address("hot")]) == {
        expected[binary.address("hot")]: len(binary.addresses("hot"))}


def test_ranges_without_section_headers():
    binary = Binary(build("split.c"))
    contents = bytearray(binary.path.read_bytes())
    contents[0x28:0x30], contents[0x3c:0x40] = bytes(8), bytes(4)
    binary.path.write_bytes(contents)
    expected = {address: f"split+{binary.address(name):#x}"
                for address, name in owners(binary, SPLIT).items()}
    assert names_at(binary, expected) == expected


def test_stripped_code_without_unwind_tables_stays_unnamed():
    source = write("x.c", NEIGHBOURS.replace(".cfi_startproc;", "").replace(".cfi_endproc", ""))
    binary = Binary(build(source, "libx.so", "-O0", "-shared", "-fPIC", "-fno-unwind-tables",
                          "-fno-asynchronous-unwind-tables"))
    run("strip", binary.path)
    assert set(names_at(binary, owners(binary, ["hot", "after_label"])).values()) == {
        "(no symbols)"}


CHOSEN = """static void body(void) {}
static void *pick(void) { return body; }
__attribute__((ifunc("pick"), visibility("hidden"))) void chosen(void);
"""
CALLS = """#define CALL(name) void name(void); void call_##name(void) { name(); }
CALL(chosen)
#ifndef STATIC
CALL(first) CALL(second) CALL(taken) CALL(_ZN4demo4spinEv)
void *address(void) { return taken; }
#endif
void _start(void) {}
"""
CALLED = "".join(f"void {name}(void) {{}}" for name in
                 ("first", "second", "taken", "_ZN4demo4spinEv"))


def stub_addresses(path):
    """Where each call_NAME jumps to, by the disassembler."""
    text = run("llvm-objdump", "-d", "--no-show-raw-insn", path).stdout
    bodies = re.findall(r"<call_(\w+)>:\n(.*?)\n\n", text, re.DOTALL)
    return {int(re.findall(r"\t(?:callq|calll|bl)\t0x(\w+)", body)[-1], 16):
            name.replace("_ZN4demo4spinEv", "demo::spin()") + "@plt" for name, body in bodies}


@needs("clang")
@needs("llvm-objdump")
@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("target", TARGETS)
def test_plt_stubs(target, linker):
    arm64 = target.startswith("aarch64")
    tool = shutil.which(f"{target.replace('i386', 'x86_64')}-ld.{linker}"
                        if linker in ("bfd", "gold") else f"ld.{linker}")
    if not tool:
        pytest.skip(f"there is no {linker} for {target}")
    clang = ["clang", f"--target={target}", "-O0", "-c",
             "-mbranch-protection=standard" if arm64 else "-fcf-protection"]
    link = [tool, "-m", {"x": "elf_x86_64", "i": "elf_i386", "a": "aarch64linux"}[target[0]]]
    run(*clang, "-fPIC", write("calls.c", CALLS), write("called.c", CALLED),
        write("chosen.c", CHOSEN))
    run(*clang, "-fPIC", "-DSTATIC", "calls.c", "-o", "static.o")
    run(*clang[:-1], "-fPIC", "calls.c", "-o", "plain.o")
    run(*link, "-shared", "-o", "called.so", "called.o")
    variants = ["-pie plain.o called.so", "plain.o called.so", "-shared -z now plain.o",
                "-pie calls.o called.so", "-z now calls.o called.so", "-static static.o"]
    if arm64 and linker in ("bfd", "lld"):
        variants.append("-z pac-plt calls.o called.so")
    for variant in variants:
        run(*link, "-o", "program", "chosen.o", *variant.split())
        binary = Binary(pathlib.Path("program").resolve())
        stubs = stub_addresses("program")
        expected = {start + past: name for start, name in stubs.items() for past in (0, 4)}
        assert len(stubs) == (1 if "static" in variant else 5)
        assert names_at(binary, expected) == expected, variant
        run("aarch64-linux-gnu-strip" if arm64 else "x86_64-linux-gnu-strip", "program")
        for address, name in names_at(binary, expected).items():
            unnamed = "@" not in name and expected[address] == "chosen@plt"
            assert unnamed or name == expected[address], variant


@on_x86
def test_plt_stubs_with_the_bnd_prefix():
    binary = Binary(build(write("calls.c", CALLS), "x.so", "-shared", "-fPIC", "-Wl,-z,ibtplt"))
    listing = run("objdump", "-d", "-j", ".plt.sec", binary.path).stdout
    start = int(re.search(r"(\w+) <second@plt>:", listing)[1], 16)
    contents, at = bytearray(binary.path.read_bytes()), binary.offset_of(start) + 4
    if contents[at] != 0xf2:
        distance = int.from_bytes(contents[at + 2:at + 6], "little") - 1
        contents[at:at + 7] = b"\xf2\xff\x25" + distance.to_bytes(4, "little")
    binary.path.write_bytes(contents)
    assert names_at(binary, [start + 4]) == {start + 4: "second@plt"}


def vdso_names(binary, addresses):
    identity = build_id(binary.path)
    os.makedirs("data/binaries")
    shutil.copy(binary.path, f"data/binaries/build-id-{identity}")
    return names_at(binary, addresses, path="[vdso]", kind=VDSO, identity=f"build-id:{identity}",
                    where=(100, 0x1000, 0x3000))


def test_this_kernels_vdso():
    run(sys.executable, "-c", """if True:
        line = next(line for line in open("/proc/self/maps") if "[vdso]" in line)
        start, end = (int(part, 16) for part in line.split()[0].split("-"))
        with open("/proc/self/mem", "rb") as memory, open("vdso", "wb") as copy:
            memory.seek(start)
            copy.write(memory.read(end - start))""")
    start = int(re.search(r"(\w+) \w \w*clock_gettime\b", run("nm", "-D", "vdso").stdout)[1], 16)
    assert vdso_names(Binary("vdso"), [start])[start].endswith("clock_gettime")


@needs("clang")
@needs("ld.lld")
@pytest.mark.parametrize("target", TARGETS)
def test_a_vdso_function_that_only_jumps_names_its_body(target):
    source = write("v.c", """#define BODY(name, n) __attribute__((noinline)) \\
        static void name(void) { *(volatile int *)64 = n; }
        BODY(own, 1) BODY(shared, 2) BODY(helper, 3)
        void clock_gettime(void) { own(); }
        void one(void) { shared(); }
        void two(void) { shared(); }
        void busy(volatile int *p) { *p = 1; helper(); }""")
    binary = Binary(build(source, "v.so", f"--target={target}", "-fuse-ld=lld", "-shared", "-fPIC",
                          "-nostdlib", "-Wl,--build-id", compiler="clang"))
    run("llvm-strip", binary.path)
    own, shared, helper = map(binary.address, ("own", "shared", "helper"))
    assert vdso_names(binary, [own, shared, helper]) == {
        own: "clock_gettime", shared: f"[vdso]+{shared:#x}", helper: f"[vdso]+{helper:#x}"}


ALIASES = """volatile int sink;
#define ALIAS(name, of, ...) void name(void) __attribute__((alias(#of), __VA_ARGS__));
void __lib_write(void) { sink = 1; }
ALIAS(put, __lib_write, weak) ALIAS(w, __lib_write, visibility("hidden"))
void release(void) { sink = 2; }
ALIAS(old_release, release, used)
void copy_1(void) { sink = 3; }
void copy_2(void) { sink = 4; }
__asm__(".symver old_release, rel@V1; .symver copy_1, copy@V1; .symver copy_2, copy@@V2");
static void *choose_scan(void) { return copy_1; }
void scan(void) __attribute__((ifunc("choose_scan")));
"""


def test_the_name_that_a_programmer_writes_wins():
    write("map", "V1 { global: __lib_write; put; rel; release; copy; scan; local: *; };"
                 "V2 { global: copy; } V1;")
    binary = Binary(build(write("x.c", ALIASES), "x.so", "-shared", "-fPIC",
                          "-Wl,--version-script=map"))
    expected = {binary.address(symbol): name for symbol, name in (
        ("put", "put"), ("release", "release"), ("copy_1", "copy"), ("copy_2", "copy"))}
    resolver = binary.address("scan")
    assert names_at(binary, [*expected, resolver]) == {**expected, resolver: "choose_scan"}
    run("strip", binary.path)
    assert names_at(binary, expected) == expected


TEMPLATES = """#include <stdlib.h>
volatile int sink;
namespace demo {
template <class T> struct box {
    __attribute__((noinline)) static T twice(T x, int k) { sink = k; return x * k; }
};
__attribute__((noinline)) int check(int x) { if (x == 77) { sink = 1; abort(); } return x + sink; }
}
int main(int n, char **) { return demo::box<long>::twice(n, 2) + demo::check(n); }
"""


@needs("g++")
@pytest.mark.parametrize("flags", ["-O2", "-O3 -flto -flto-partition=max"])
def test_clones_and_cold_parts_of_cxx_functions(flags):
    binary = Binary(build(write("x.cc", TEMPLATES), None, *flags.split(), compiler="g++"))
    mangled = [name for name in binary.symbols if name.startswith("_ZN4demo")]
    readable = run("c++filt", *mangled).stdout.splitlines()
    assert any("." in name for name in mangled) and len(mangled) >= 2
    expected = dict(zip(map(binary.address, mangled), readable))
    assert names_at(binary, expected) == expected


def demangled(*names):
    named(*names)
    return symbol_names()


def test_rust_names():
    names = {
        "_ZN4demo4spin17h0123456789abcdefE.llvm.1234567": "demo::spin",
        "_ZN4core3ptr28drop_in_place$LT$demo..A$GT$17h0123456789abcdefE.llvm.1A":
            "core::ptr::drop_in_place<demo::A>",
        "_RNvCs15kBYyAo9fc_7mycrate7example": "mycrate::example",
        "_RNvCs15kBYyAo9fc_7mycrate5other.llvm.77": "mycrate::other",
        "_RNvMsr_NtCs3ssYzQotkvD_3std4pathNtB5_7PathBuf3newCs15kBYyAo9fc_7mycrate":
            "<std::path::PathBuf>::new",
        "_RNCNvCsgStHSCytQ6I_7mycrate4main0B3_": "mycrate::main::{closure#0}",
        "_RINvCs7qp2U7fqm6G_7mycrate7exampleRL_eEB2_": "mycrate::example::<&str>"}
    assert demangled(*names) == list(names.values())


def test_long_names_are_demangled_and_endless_ones_are_not():
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    hostile = [
        "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1c",  # counts to 62^10 without printing
        "_Z1fDpPFv1AIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits) + "E",
        "_Z1f" + "P" * 8000 + "i", "_Z1f" + "1AI" * 2000 + "i" + "E" * 2000,
        "_Z1fIiEv" + "1AIRT_E" * 1100, "_RNv" + "INv" * 2500]
    assert demangled("_Z1f" + "5alpha" * 500, *hostile) == [
        f"f({', '.join(['alpha'] * 500)})", *hostile]


GO = """package main

var sink int

type counter struct{ n int }

//go:noinline
func (c *counter) add(n int) {
    for i := 0; i < n; i++ {
        c.n += step(i)
    }
}

func step(i int) int { return i*i ^ sink }

func main() { new(counter).add(sink) }
""".expandtabs()


@needs("go")
@pytest.mark.parametrize("flags", ["-ldflags=-w", "-ldflags=-linkmode=external"])
def test_go_programs_keep_names_and_lines_when_stripped(flags, work):
    build_go(flags, "-o", "program", write("main.go", GO))
    binary = Binary(work / "program")
    expected = owners(binary, ["main.(*counter).add", "main.main", "runtime.mallocgc"])
    assert names_at(binary, expected) == expected
    answers = run("go", "tool", "addr2line", "program",
                  input="".join(f"{address:#x}\n" for address in expected)).stdout.splitlines()
    run("strip", "program")
    assert names_at(binary, expected) == expected
    found = describe(binary, expected, "-g")
    assert [found[address][1].strip() for address in expected] == answers[1::2]
    assert f"{work}/main.go:14" in answers and opreport("-lg").stderr == ""


def test_damaged_tables_do_not_crash():
    binary = Binary(build(write("calls.c", CALLS), "x.so", "-shared", "-fPIC", "-s",
                          "-Wl,-z,noseparate-code,--build-id"))
    original, chance = binary.path.read_bytes(), random.Random(1)
    offset, start, size = binary.segments[0]
    addresses = range(start + offset, start + size, 8)
    names_at(binary, addresses)
    tables = original.index(bytes.fromhex(build_id(binary.path))) + 20
    for _ in range(30):
        damaged = bytearray(original)
        for _ in range(60):
            damaged[chance.randrange(tables, size)] = chance.choice((0, 255, chance.randrange(256)))
        binary.path.write_bytes(damaged)
        assert sum(int(row[0]) for row in rows("-l")) == len(addresses)


@needs("ld.lld")
def test_folded_functions_draw_a_note():
    source = write("twins.c", "volatile int sink; void always(void) { sink = 1; }\n"
                              "void never(void) { sink = 1; } int main(void) { always(); }")
    binary = Binary(build(source, None, "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"))
    names_at(binary, [binary.address("always")])
    assert "never is also always" in opreport("-l").stderr
