# SPDX-License-Identifier: GPL-2.0-or-later
"""opannotate --assembly on sessions whose every sample is known, with objdump as the peer."""
import os
import pathlib
import random
import re
import struct

import pytest

from reports import (ANONYMOUS, KERNEL, PREAMBLE, SEPARATE_LIB, SEPARATE_THREAD, Binary, Session,
                     needs_disassembler, on_terminal, opannotate, record)
from support import BUILD, needs, program, run

pytestmark = [pytest.mark.usefixtures("work"), needs("objdump"), needs_disassembler]
x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the input is x86 code")

BLANK = " " * 15 + ":"
DEMO = """\
static volatile long sink;
static inline __attribute__((always_inline)) long step(long x)
{
\treturn x * 7 + 1;
}

__attribute__((noinline)) void heavy(long n)
{
\tfor (long i = 0; i < n; i++)
\t\tsink = step(sink);
}

__attribute__((noinline)) void light(long n)
{
\twhile (n--)
\t\tsink += n;
}

int main(int argc, char **argv)
{
\theavy(argc);
\tlight(argc);
\treturn 0;
}
"""
BARE = ("-nostdlib", "-static", "-Wl,-e,main")


def compile_text(text=DEMO, *flags, name="demo.c", compiler="gcc"):
    pathlib.Path(name).write_text(text)
    output = pathlib.Path(name).resolve().with_suffix("")
    run(compiler, "-g", "-o", output, name, *flags)
    return Binary(output)


def objdump(binary, function, *flags, tool="objdump"):
    span = binary.addresses(function)
    return run(tool, "-d", "--no-show-raw-insn", f"--start-address={span.start}",
               f"--stop-address={span.stop}", *flags, binary.path).stdout


def instructions(listing):
    """From each address to its text, in either tool's listing."""
    return {int(address, 16): text for address, text in
            re.findall(r"^(?:[ \d.e-]+ :)? *([0-9a-f]+):\t(.*)", listing, re.MULTILINE)}


def sampled(listing):
    return {int(address, 16): int(count) for count, address in
            re.findall(r"^ *(\d+) +[\d.e-]+ : *([0-9a-f]+):\t", listing, re.MULTILINE)}


def labels(listing):
    return re.findall(r"^[0-9a-f]+ <(.*)>: /\* ", listing, re.MULTILINE)


def record_at(binary, counts):
    session = Session()
    image = session.image(binary.path)
    for address, count in counts.items():
        session.sample(image, binary.offset_of(address), count)
    session.write()


def annotated(listing, counts, total):
    """What OProfile makes of objdump's listing of one function."""
    def cells(count):
        return f"{count:6} {f'{100 * count / total:7.4f}'[:7]}"

    lines, own = [], sum(counts.get(address, 0) for address in instructions(listing))
    for line in listing.splitlines():
        label, count = re.fullmatch(r"[0-9a-f]+ <(.*)>:", line), sum(
            counts.get(address, 0) for address in instructions(line))
        if label:
            lines.append(f"{line} /* {label[1]} total: {cells(own)} */\n")
        else:
            lines.append(f"{cells(count)} :{line}\n" if count else f"{BLANK}{line}\n")
    return "".join(lines)


def banner(*args, passed=""):
    words = " ".join([program("opannotate"), "--session-dir=data", *args])
    return (f"/* \n * Command line: {words} \n * \n * Interpretation of command line:\n"
            f" * Output annotated assembly listing with samples\n{passed} * \n" +
            "".join(f" * {line}\n" for line in PREAMBLE.splitlines()) + " */\n")


@pytest.mark.parametrize("flags, args", [
    ((), ()), ((), ("-s",)), (("-O2", "-no-pie"), ()),
    pytest.param(("-m32", "-fno-pie", *BARE), ("-s",), marks=x86)])
def test_layout_is_objdump_behind_the_samples(flags, args):
    binary = compile_text(DEMO, *flags)
    listings = [objdump(binary, name, *["-S"] * len(args)) for name in ("light", "heavy", "main")]
    light, heavy, main = (list(instructions(listing)) for listing in listings)
    counts = {light[0]: 40, light[-1]: 20, heavy[3]: 30, main[1]: 10}
    record_at(binary, counts)
    done = opannotate("-a", *args)
    assert done.stdout == banner("-a", *args) + "".join(
        annotated(listing, counts, 100) for listing in listings)
    assert not done.stderr


@x86
def test_objdump_parameters():
    binary = compile_text()
    record(binary, heavy=1)
    for given, passed in (("-M intel", "-M intel"), ("-Msuffix,addr64", "-Msuffix,addr64"),
                          ("--show-raw-insn -w", "--show-raw-insn -w")):
        shown = opannotate("-a", "--objdump-params", given).stdout
        assert instructions(shown) == instructions(objdump(binary, "heavy", *passed.split()))
        assert instructions(shown) != instructions(objdump(binary, "heavy"))
    assert shown.startswith(banner("-a", "--objdump-params", given, passed=(
        f' * Passing the following additional arguments to objdump ; "{given} "\n')))
    shown = opannotate("-a", "--objdump-params=-l,-S").stdout
    assert f"{BLANK}{binary.path}.c:4\n{BLANK}\treturn x * 7 + 1;\n" in shown


@x86
@needs("g++")
@pytest.mark.parametrize("flag, callee", [("-fno-plt", "puts@got")])
def test_targets_are_named(flag, callee):
    binary = compile_text("""
        extern "C" int puts(const char *);
        namespace space { long table[8]; void callee(int) { } }
        int main(int n, char **) { while (n--) space::callee(space::table[2]); return puts("x"); }
        """, flag, name="demo.cc", compiler="g++")
    record(binary, main=1)
    shown = opannotate("-a").stdout
    for name in ("space::callee(int)>", "space::table+0x10>", "main+0x", callee, ".rodata+0x"):
        assert f" <{name}" in shown
    assert "<_ZN5space6calleeEi>" in opannotate("-a", "-D", "none").stdout


def test_images_thresholds_and_classes():
    first, second = compile_text(), compile_text(name="other.c")
    session = Session(SEPARATE_LIB | SEPARATE_THREAD)
    for binary, function, tid, count in ((first, "main", 1, 5), (second, "light", 1, 90),
                                         (first, "heavy", 1, 5), (first, "heavy", 2, 7)):
        image = session.image(binary.path)
        session.sample(image, binary.offset(function), count, session.thread(1, tid=tid))
    session.write()
    shown = opannotate("-a").stdout
    assert labels(shown) == ["light", "heavy", "main"] and shown.count("Command line") == 2
    assert f"\n     5  5.0000     7 100.000   :{first.address('heavy'):8x}:\t" in shown
    done = opannotate("-a", "-t", "6")
    assert labels(done.stdout) == ["light", "heavy"]
    assert done.stderr == ("note: 5 of 107 samples (4.67%) are in functions that the threshold "
                           "leaves out.\n")


def test_many_functions_are_listed_by_address():
    names = [f"f{i}" for i in range(51)]
    binary = compile_text("".join(f"void {name}(void) {{}}\n" for name in [*names, "main"]), "-w")
    record(binary, **{name: i + 1 for i, name in enumerate(names)})
    shown = opannotate("-a").stdout
    assert labels(shown) == names and shown.count("file format") == 1
    assert labels(opannotate("-a", "-e", "f0").stdout) == names[:0:-1]


def test_every_sample_is_accounted_for():
    binary, gone = compile_text(), compile_text(name="gone.c")
    start, session = binary.address("heavy"), Session()
    wide = next(address for address in instructions(objdump(binary, "heavy"))
                if address + 1 not in instructions(objdump(binary, "heavy")))
    image = session.image(binary.path)
    thread = session.thread(image)
    session.sample(image, binary.offset_of(start), 1).sample(image, binary.offset_of(wide + 1), 2)
    session.sample(image, 0, 4).sample(image, 1 << 40, 4)
    session.sample(session.image(gone.path), gone.offset("main"), 16)
    session.sample(session.image("/proc/kallsyms", KERNEL), 0, 32, thread)
    session.sample(session.image("anon", ANONYMOUS, where=(100, 4096, 8192)), 0, 41, thread)
    session.write()
    os.remove(gone.path)
    done = opannotate("-a")
    assert sum(sampled(done.stdout).values()) == 3 and sampled(done.stdout)[wide] >= 2
    for note in (r"2 of 100 .*demo lie inside an instruction", r"8 of 100 .*demo .* has no code",
                 r"16 of 100 .*gone .* not at hand", r"32 of 100 .*kallsyms .* --vmlinux",
                 r"41 of 100 .*anon .* made at run time"):
        assert re.search(f"^note: {note}", done.stderr, re.MULTILINE)


def test_code_of_unknown_extent_and_without_sections():
    binary = compile_text(DEMO, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", *BARE)
    expected = instructions(objdump(binary, "heavy"))
    first, second = list(expected)[0], list(expected)[2]
    run("strip", binary.path)
    for heading in ("section .text", "the segment at 0x"):
        record_at(binary, {first: 1, second: 2})
        shown = opannotate("-a").stdout
        assert instructions(shown) == {first: expected[first], second: expected[second]}
        assert f"Disassembly of {heading}" in shown and shown.count(f"{BLANK}\t...\n") == 1
        with open(binary.path, "r+b") as file:
            for offset, size in ((40, 8), (60, 4)):  # e_shoff; e_shnum and e_shstrndx
                os.pwrite(file.fileno(), bytes(size), offset)
        run("rm", "-r", "data")


def test_kernel_with_vmlinux():
    binary = compile_text('__asm__(".text; .globl _stext; _stext: nop");\n' + DEMO, *BARE)
    session = Session()
    kernel = session.image(binary.path, KERNEL)
    session.sample(kernel, binary.address("light") - binary.address("_stext"), 3).write()
    assert opannotate("-a", "-s").stdout == banner("-a", "-s") + annotated(
        objdump(binary, "light", "-S"), {binary.address("light"): 3}, 3)


def test_context():
    binary = compile_text()
    addresses = list(instructions(objdump(binary, "heavy")))
    record_at(binary, {addresses[3]: 1, addresses[5]: 1, addresses[11]: 1})
    for context, kept, gaps in ((0, [3, 5, 11], 4), (1, [2, 3, 4, 5, 6, 10, 11, 12], 3),
                                (3, range(15), 1), (1000, range(len(addresses)), 0)):
        shown = opannotate("-a", f"--context={context}").stdout
        assert list(instructions(shown)) == [addresses[i] for i in kept]
        assert shown.count(f"{BLANK}\t...\n") == gaps and len(sampled(shown)) == 3
    shown = opannotate("-a", "-s", "--context=0").stdout
    assert "\tfor (long i" in shown and "void heavy" not in shown


def test_hot_instructions_are_coloured():
    binary = compile_text()
    hot, warm, cool = list(instructions(objdump(binary, "heavy")))[:3]
    record_at(binary, {hot: 989, warm: 10, cool: 1})
    coloured = re.findall(rb"^\x1b\[(\d+)m +(\d+) .*\x1b\[0m\r$", on_terminal("-a"), re.MULTILINE)
    assert coloured == [(b"31", b"989"), (b"33", b"10")]
    assert b"\x1b" not in on_terminal("-a", NO_COLOR="1") and "\x1b" not in opannotate("-a").stdout


def test_sources_that_are_missing_or_changed():
    binary = compile_text()
    record(binary, heavy=1, light=1)
    pathlib.Path("demo.c").write_text("short\n")
    os.utime("demo", (1, 1))
    error = opannotate("-a", "-s").stderr
    assert error.count("demo.c is newer than") == error.count("samples beyond them") == 1
    os.remove("demo.c")
    done = opannotate("-a", "-s")
    assert done.stderr.count("unable to open") == 1 and len(sampled(done.stdout)) == 2
    assert not opannotate("-a").stderr
    record(compile_text(DEMO, "-g0", name="plain.c"), "plain", main=1)
    assert "have no line information" in opannotate("-a", "-s", "session:plain").stderr


def test_no_other_program_is_run():
    record(compile_text(), heavy=1)
    shown = opannotate("-a", "-s", env={**os.environ, "PATH": "/nonexistent"}).stdout
    assert "sink = step(sink);" in shown and len(sampled(shown)) == 1


def test_foreign_code():
    binary = compile_text()
    with open(binary.path, "r+b") as file:
        os.pwrite(file.fileno(), struct.pack("<H", 243), 18)  # e_machine is RISC-V
    record(binary, main=1)
    done = opannotate("-a")
    assert not done.stdout and "its code is for ELF machine 243" in done.stderr


def noise(size, *flags, compiler="gcc"):
    """A program whose main is random bytes."""
    pathlib.Path("noise.bin").write_bytes(random.Random(34).randbytes(size))
    return compile_text('.text; .globl main; .type main, %function; main: .incbin "noise.bin"\n'
                        '.size main, . - main\n', *BARE, *flags, name="noise.s", compiler=compiler)


@pytest.mark.parametrize("flags", [(), pytest.param(("-m32",), marks=x86)])
def test_random_bytes(flags):
    binary = noise(100001, *flags)
    counts = {address: 1 for address in binary.addresses("main")[::-97]}
    record_at(binary, counts)
    shown = opannotate("-a", "--objdump-params=--show-raw-insn").stdout
    assert sum(sampled(shown).values()) == len(counts)
    assert bytes.fromhex("".join(text.split("\t")[0] for text in instructions(shown).values())) == (
        pathlib.Path("noise.bin").read_bytes())


def test_a_function_past_the_limit():
    binary = compile_text(".text; .globl main; main: .fill 17 << 20; .size main, . - main\n", *BARE,
                          name="huge.s")
    record(binary, main=1)
    done = opannotate("-a", timeout=20)
    assert "limit of 16 MiB" in done.stderr and len(instructions(done.stdout)) == 1


@x86
@needs("aarch64-linux-gnu-gcc")
def test_arm64(work):
    """Relinks opannotate with the libopcodes of the cross toolchain."""
    tool = "aarch64-linux-gnu-objdump"
    binary = compile_text(DEMO, compiler="aarch64-linux-gnu-gcc")
    listings = [objdump(binary, name, "-S", tool=tool) for name in ("light", "main")]
    counts = {binary.address("light") + 8: 3, binary.address("main"): 1}
    record_at(binary, counts)
    done = opannotate("-a")
    if not done.stdout:
        assert "is for arm64, which this build's libopcodes does not know" in done.stderr
    libraries = re.findall(r"lib(?:opcodes|bfd)\S* => (\S+)", run("ldd", f"/usr/bin/{tool}").stdout)
    if not libraries:
        pytest.skip(f"{tool} has no shared libopcodes")
    run("make", "-s", "-C", BUILD, "relink", "--eval",
        f"relink: ; $(CC) $(ALL_CFLAGS) -o {work}/opannotate obj/pp/opannotate.o $(REPORTER) "
        f"{' '.join(libraries)} $(REPORTER_LIBS) $(CORE_LIBS)")
    shown = run(work / "opannotate", "--session-dir=data", "-a", "-s").stdout
    expected = "".join(annotated(listing, counts, 4) for listing in listings)
    # objdump calls a page after whichever symbol lies before it.
    page = re.compile(r"(adrp\t\w+, )(?:0x)?(\w+).*")
    assert page.sub(r"\1\2", shown).endswith(page.sub(r"\1\2", expected))
    run("rm", "-r", "data")
    record(noise(40002, compiler="aarch64-linux-gnu-gcc"), main=1)
    assert len(instructions(run(work / "opannotate", "--session-dir=data", "-a").stdout)) == 10002
