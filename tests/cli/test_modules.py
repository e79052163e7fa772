# SPDX-License-Identifier: GPL-2.0-or-later
"""Names and lines from the files of kernel modules. Relocatable objects stand in for those."""
import pathlib
import random
import re

import pytest

from reports import MODULE, Binary, Session, opreport
from support import needs, run

pytestmark = [pytest.mark.usefixtures("work"), needs("clang"), needs("ld.lld")]

SOURCE = """\
#define IN(name) __attribute__((section(name), noinline))
extern int elsewhere(int);
static inline int scaled(int x) { return elsewhere(x) * 7; }
int plain(int x)
{
    return scaled(x) + 1;
}
IN(".init.text") int starting(int x) { return elsewhere(x) + 2; }
IN(".text.rare") __attribute__((aligned(256))) int rare(int x)
{
    return plain(x) + 3;
}
IN(".exit.text") int ending(int x) { return rare(x) + 4; }
"""
STAYING = ["plain", "rare", "ending"]
PACKERS = {".xz": "xz", ".zst": "zstd", ".gz": "gzip"}


class Module:
    """`linked` has the layout that the kernel would give, by the linker's own arithmetic."""

    def __init__(self, *flags, compiler="gcc", build="01020304"):
        pathlib.Path("driver.c").write_text(SOURCE)
        pathlib.Path("layout").write_text(
            "SECTIONS { .text 0x1000 : { *(.text) *(.text.rare) *(.exit.text) } "
            ".init.text : { *(.init.text) } elsewhere = .; }")
        run(compiler, "-O2", "-g", "-fno-pic", "-w", "-c", "driver.c", *flags,
            *["-fno-toplevel-reorder"] * (compiler == "gcc"))
        run("ld.lld", "-r", f"--build-id=0x{build}", "-o", "built", "driver.o")
        run("ld.lld", "-T", "layout", "-e", "plain", "-o", "linked", "driver.o")
        self.linked = Binary("linked")

    def record(self, names=("my_driver",), stored=STAYING, shift=0):
        """One sample on every byte."""
        session = Session()
        for name in names:
            image = session.image(name, MODULE, "build-id:01020304")
            for function in STAYING:
                start, size = self.linked.symbols[function]
                if function in stored:
                    session.define("symbol", image, start - 0x1000 + shift, size, function)
                for address in self.linked.addresses(function):
                    session.sample(image, address - 0x1000, 1)
        session.write()

    def expected(self):
        addresses = [at for function in STAYING for at in self.linked.addresses(function)]
        return {at - 0x1000: pathlib.Path(location).name
                for at, location in zip(addresses, self.linked.locations(addresses))}


def install(path, source="built"):
    path = pathlib.Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    plain = path.with_suffix("") if path.suffix in PACKERS else path
    plain.write_bytes(pathlib.Path(source).read_bytes())
    if plain != path:
        run(PACKERS[path.suffix], "-q", plain)
        plain.unlink(missing_ok=True)


def lines(*options):
    """By offset."""
    found = re.findall(r"^ +([0-9a-f]+) +1 .* (driver\.c:\d+)",
                       opreport("-ldg", *options).stdout, re.M)
    return {int(address, 16) - 0x10000000: location for address, location in found}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-gdwarf-4"]), ("gcc", ["-gdwarf-5"]), ("clang", []),
    ("clang", ["--target=aarch64-linux-gnu"])])
def test_lines_are_those_of_the_linked_code(compiler, flags):
    module = Module(*flags, compiler=compiler)
    module.record()
    install("tree/my_driver.ko")
    expected = {at: line for at, line in module.expected().items() if not line.endswith(":0")}
    assert len(expected) > 20 and expected.items() <= lines("-p", "tree").items()


@pytest.mark.parametrize("path", [
    "lib/modules/6.1/kernel/my-driver.ko.xz", "lib/modules/6.1/extra/my_driver.ko.zst",
    "usr/lib/modules/6.1/my-driver.ko.gz", "usr/lib/debug/lib/modules/6.1/my-driver.ko",
    "usr/lib/debug/usr/lib/modules/6.1/my_driver.ko.debug",
    "usr/lib/debug/.build-id/01/020304.debug"])
def test_a_module_is_found_however_it_is_installed(path):
    module = Module()
    module.record()
    install(f"root/{path}")
    assert lines("--root=root") == module.expected()


@pytest.mark.parametrize("packing", ["zlib", "zlib-gnu", "zstd"])
def test_a_separate_debug_file_with_compressed_sections(packing):
    module = Module()
    module.record()
    run("objcopy", "--strip-debug", "built", "stripped")
    run("objcopy", "--only-keep-debug", f"--compress-debug-sections={packing}", "built", "debug")
    install("root/lib/modules/6.1/my_driver.ko.xz", "stripped")
    assert not lines("--root=root")
    install("root/usr/lib/debug/lib/modules/6.1/my_driver.ko", "debug")
    assert lines("--root=root") == module.expected()


def test_the_file_names_what_the_recording_does_not():
    module = Module()
    module.record(stored=[])
    install("tree/my_driver.ko")
    report = opreport("-ln", "-p", "tree").stdout
    assert {row.split()[-1]: int(row.split()[0]) for row in report.splitlines()} == {
        function: module.linked.symbols[function][1] for function in STAYING}


def test_recorded_names_need_no_file():
    Module().record()
    done = opreport("-l", "--root=nowhere")
    assert "rare" in done.stdout and not done.stderr
    assert "my_driver could not be found" in opreport("-lg", "--root=nowhere").stderr


def test_another_build_is_refused_and_the_right_one_still_found():
    Module(build="05060708")
    install("root/lib/modules/6.0/my_driver.ko")
    install("root/lib/modules/6.2/my_driver.ko")
    module = Module()
    module.record()
    assert not lines("--root=root")
    assert "does not match" in opreport("-lg", "--root=root").stderr
    install("root/lib/modules/6.1/my_driver.ko")
    assert lines("--root=root") == module.expected()


def test_a_layout_that_the_recorded_names_contradict_is_refused():
    Module().record(shift=4)
    install("tree/my_driver.ko")
    assert not lines("-p", "tree")
    assert "laid out" in opreport("-lg", "-p", "tree").stderr


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_cut_file_is_named_in_a_warning(suffix):
    Module().record()
    packed = pathlib.Path(f"tree/my_driver.ko{suffix}")
    install(packed)
    packed.write_bytes(packed.read_bytes()[:-20])
    done = opreport("-lg", "-p", "tree")
    assert f"{packed} is passed over: it is damaged" in done.stderr and "rare" in done.stdout


def test_damaged_modules_cost_no_samples():
    module, chance = Module(), random.Random(1)
    names = [f"m{number}" for number in range(300)]
    module.record(names)
    run("objcopy", "--compress-debug-sections", "built", "packed")
    pathlib.Path("tree").mkdir()
    for name in names:
        data = bytearray(pathlib.Path(chance.choice(["built", "packed"])).read_bytes())
        for _ in range(chance.randint(1, 12)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 255, chance.randrange(256)])
        pathlib.Path(f"tree/{name}.ko").write_bytes(data)
    report = opreport("-lgn", "-p", "tree", "--root=nowhere").stdout
    assert sum(int(row.split()[0]) for row in report.splitlines()) == 300 * len(module.expected())
