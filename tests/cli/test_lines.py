# SPDX-License-Identifier: GPL-2.0-or-later
"""Files, lines and inlined calls, for every way to build and to store DWARF."""
import os
import random
import re
import shutil
import struct

import pytest

import sources
from sources import ABSENT, DAMAGED, SHARED_MISSING, SPLIT_MISSING, WHOLE
from support import WORKLOADS, needs, run

pytestmark = [pytest.mark.usefixtures("work"), needs("llvm-symbolizer"), needs("clang")]
CHAIN = ["innermost", "middle"]


def build(compiler="gcc", *flags, output="nest"):
    shutil.copytree(WORKLOADS / "nest", "src", dirs_exist_ok=True)
    run(compiler, "-O2", "-g", "-w", *flags, "-c", "src/main.c", "src/other.c")
    run(compiler, "-O2", "-g", "-w", *flags, "-o", output, "main.o", "other.o")
    return output


def answers(binary, *dirs):
    return sources.ours(binary, sources.code_addresses(binary), *dirs)


def check(binary, work):
    """Every address agrees with LLVM, and the store in `innermost` is where the source has it."""
    found = answers(binary)
    assert not sources.disagreements(binary, sources.code_addresses(binary), found)
    assert {answer.gap for answer in found} <= {WHOLE, ABSENT}
    chains = {tuple(answer.places) for answer in found
              if len(answer.names) >= 2 and all(map(str.__contains__, answer.names, CHAIN))}
    header = f"{work}/src/nest.h"
    assert any(chain[:3] == (f"{header}:9", f"{header}:20", f"{header}:27") for chain in chains)
    return found


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++", "clang++"])
def test_compilers(compiler, version, work):
    check(build(compiler, f"-gdwarf-{version}"), work)


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-2", "gcc -gdwarf-3", "gcc -gdwarf64", "clang -gdwarf64", "g++ -flto",
    "g++ -flto -gdwarf-4", "clang++ -flto -fuse-ld=lld", "clang++ -flto=thin -fuse-ld=lld",
    "gcc -fuse-ld=gold -no-pie", "gcc -fuse-ld=lld", "gcc -fuse-ld=mold",
    "g++ -fdebug-types-section", "clang -gline-tables-only",
    "gcc -m32 -nostdlib -static -Wl,--unresolved-symbols=ignore-all",
    "clang --target=aarch64-linux-gnu -fuse-ld=lld -nostdlib -fPIC -shared",
])
def test_other_builds(command, work):
    linker = re.search(r"-fuse-ld=(\w+)", command)
    if linker and not shutil.which(f"ld.{linker[1]}"):
        pytest.skip(f"ld.{linker[1]} is not installed")
    if "-m32" in command and os.uname().machine != "x86_64":
        pytest.skip("-m32 needs an x86-64 compiler")
    check(build(*command.split()), work)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("version", [4, 5])
def test_discarded_code_lends_no_lines_or_calls(version, linker, work):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"ld.{linker} is not installed")
    (work / "a.c").write_text(
        "volatile int sink;\nint main(void) { return sink; }\n"
        "static inline __attribute__((always_inline)) void step(void) { sink++; }\n"
        "void dead(void)\n{\n" + "\tstep();\n" * 1000 + "}\n")
    run("gcc", f"-gdwarf-{version}", "-ffunction-sections", f"-fuse-ld={linker}", "-fPIE", "-pie",
        "-Wl,--gc-sections", "-o", "a", "a.c")
    assert {tuple(answer.places) for answer in answers("a")} == {(f"{work}/a.c:2",), (":0",)}


@pytest.mark.parametrize("packing", ["zlib", "zlib-gnu", "zstd"])
def test_packed_sections(packing, work):
    expected = check(build(), work)
    run("objcopy", f"--compress-debug-sections={packing}", "nest", "packed")
    assert os.path.getsize("packed") < os.path.getsize("nest")
    assert answers("packed") == expected


def test_large_sections_are_unpacked_once(work):
    def build_with(name):
        variables = "".join(f"int v{i};\n" for i in range(9000))
        (work / "a.c").write_text(f"{variables}#line 7 \"/{name}.c\"\nint main(void) {{}}\n")
        run("gcc", "-g", "-gz", "-Wl,--build-id=0x1234", "-o", "a", "a.c")

    def places():
        return {answer.places[0] for answer in answers("a")} - {":0"}

    def entries():
        return {path: path.stat().st_ino for path in cache.glob("dwarf-*")}

    cache = work / ".cache/oprism"
    cache.mkdir(0o700, parents=True)
    for age, name in enumerate(["newer", "older"]):
        (cache / name).touch()
        os.truncate(cache / name, 1 << 29)
        os.utime(cache / name, (0, 1000 - age))
    build_with("one")
    assert places() == {"/one.c:7"}
    assert (cache / "newer").exists() and not (cache / "older").exists()
    stored = entries()
    assert stored and places() == {"/one.c:7"} and entries() == stored
    for path in stored:
        os.truncate(path, 100)
    assert places() == {"/one.c:7"}
    build_with("two")
    assert places() == {"/two.c:7"} and len(entries()) == 2 * len(stored)


def section(binary, name):
    """Its offset and size."""
    table = run("readelf", "-SW", binary).stdout
    found = re.search(rf" {name} +\w+ +\w+ (\w+) (\w+)", table)
    return int(found[1], 16), int(found[2], 16)


def patch(binary, offset, data):
    with open(binary, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("field, value", [(0, 99), (8, 1 << 40), (8, 3 << 30), (8, 5), (24, 0)])
def test_sections_that_cannot_be_unpacked(field, value):
    binary = build("gcc", "-gz")
    patch(binary, section(binary, ".debug_info")[0] + field, struct.pack("<Q", value))
    assert {(answer.gap, *answer.places) for answer in answers(binary)} == {(DAMAGED, ":0")}


SPLIT_BUILDS = [(compiler, version, *layout) for compiler in ("g++", "clang++")
                for version in (4, 5) for layout in ([], ["-ffunction-sections"])]


@needs("llvm-dwp")
@pytest.mark.parametrize("command", SPLIT_BUILDS, ids=lambda command: "".join(map(str, command)))
def test_split_dwarf_reads_like_whole_dwarf(command, work):
    compiler, version, *flags = command
    flags += [f"-gdwarf-{version}", "-fno-reorder-functions" if compiler == "g++" else "-O2"]
    expected = check(build(compiler, *flags), work)
    binary = build(compiler, *flags, "-gsplit-dwarf")
    assert answers(binary) == expected

    os.mkdir("elsewhere")
    for name in "main.dwo", "other.dwo":
        os.rename(name, f"elsewhere/{name}")
    assert answers(binary, "elsewhere") == expected
    shutil.copy("elsewhere/main.dwo", "other.dwo")
    os.mkfifo("main.dwo")
    without = answers(binary)
    assert [answer.places for answer in without] == [answer.places[:1] for answer in expected]
    assert {answer[:2] for answer in without if answer.gap != ABSENT} == {
        (SPLIT_MISSING, "main.dwo"), (SPLIT_MISSING, "other.dwo")}

    # Debian 12 has no tool that packs gcc's DWARF 5.
    if (compiler, version) != ("g++", 5):
        run("llvm-dwp", "-o", f"{binary}.dwp", "elsewhere/main.dwo", "elsewhere/other.dwo")
        assert answers(binary) == expected


def test_a_skeleton_may_have_the_calls_itself(work):
    expected = check(build("clang"), work)
    binary = build("clang", "-gsplit-dwarf", "-fsplit-dwarf-inlining")
    os.remove("main.dwo")
    assert answers(binary) == expected


@needs("dwz")
@pytest.mark.parametrize("version, flags", [(4, []), (5, []), (5, ["--dwarf-5"])])
def test_dwarf_shared_by_dwz(version, flags, work):
    expected = check(build("g++", f"-gdwarf-{version}"), work)
    shutil.copy("nest", "twin")
    run("dwz", *flags, "-m", "shared.debug", "nest", "twin")
    assert answers("nest") == expected
    os.remove("shared.debug")
    os.mkfifo("shared.debug")
    without = answers("nest")
    assert any(answer.gap == SHARED_MISSING for answer in without)
    for answer, whole in zip(without, expected):
        assert answer == whole or answer[:2] == (SHARED_MISSING, "shared.debug")
        assert all(name in ("", right) for name, right in zip(answer.names, whole.names))


def test_nesting_past_the_limit_keeps_the_lines(work):
    steps = "".join(f"static inline __attribute__((always_inline)) void f{i + 1}(void) "
                    f"{{ f{i}(); }}\n" for i in range(520))
    (work / "a.c").write_text(f"volatile int sink;\n#define f0() sink++\n{steps}"
                              "int main(void) { f520(); }\n")
    run("clang", "-g", "-o", "a", "a.c")
    assert (DAMAGED, "", [f"{work}/a.c:3"], []) in answers("a")


@pytest.mark.parametrize("command", ["g++ -gdwarf-4", "clang++", "clang++ -gsplit-dwarf"])
def test_damaged_dwarf_gives_an_answer_for_every_address(command):
    binary = victim = build(*command.split())
    if "split" in command:
        victim = f"{binary}.dwp"
        run("llvm-dwp", "-o", victim, "main.dwo", "other.dwo")
    addresses, chooser, changed = sources.code_addresses(binary), random.Random(command), 0
    intact, original = sources.ours(binary, addresses), open(victim, "rb").read()
    names = re.findall(r"\.debug_(?:info|abbrev|line|rnglists|ranges|cu_index|str_offsets)\S*",
                       run("readelf", "-SW", victim).stdout)
    places = [section(victim, name) for name in names]
    for _ in range(60):
        patch(victim, 0, original)
        offset, size = chooser.choice(places)
        for _ in range(chooser.randint(1, 6)):
            patch(victim, offset + chooser.randrange(size), chooser.randbytes(1))
        found = sources.ours(binary, addresses)
        assert len(found) == len(addresses)
        changed += found != intact
    assert changed > 10


@pytest.mark.parametrize("binary, step, package", [
    ("/usr/bin/python3.11", 701, "python3.11-dbg"),
    (f"/lib/{os.uname().machine}-linux-gnu/libc.so.6", 307, "libc6-dbg"),
    (f"/usr/lib/{os.uname().machine}-linux-gnu/libasan.so.8", 211, "libasan8"),
])
def test_debians_binaries(binary, step, package):
    addresses = sources.code_addresses(binary, step) if os.path.exists(binary) else []
    found = sources.ours(binary, addresses) if addresses else []
    if all(answer.gap == ABSENT for answer in found):
        pytest.skip(f"{package} is not installed")
    assert sum(bool(answer.names) for answer in found) > len(found) / 10
    assert not sources.disagreements(binary, addresses, found)[len(found) // 1000:]
