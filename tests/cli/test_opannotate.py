# SPDX-License-Identifier: GPL-2.0-or-later
"""opannotate on sessions whose every sample is known."""
import os
import pathlib
import re
import subprocess

import pytest

from reports import (KERNEL, PREAMBLE, SEPARATE_LIB, SEPARATE_THREAD, Binary, Session,
                     needs_disassembler, on_terminal, opannotate, record)
from support import needs, program, run

pytestmark = [pytest.mark.usefixtures("work"), needs("addr2line")]

MAIN = """\
#include "lib/step.h"
volatile int sink;
void spin(void)
{
\tsink = step(sink);
\tsink++;
}
void one(void) {} void two(void) {}
int main(void) { return 0; }
"""
STEP = """\
static inline __attribute__((always_inline)) int step(int x)
{
\treturn x * 7;
}
"""
MAIN_LISTING = """\
               :#include "lib/step.h"
               :volatile int sink;
               :void spin(void)
               :{ /* spin total:     80 80.0000 */
               :\tsink = step(sink);
    50 50.0000 :\tsink++;
               :}
    10 10.0000 :void one(void) {} void two(void) {} \
/* one      6  6.0000, two      4  4.0000, total:     10 10.0000 */
               :int main(void) { return 0; }
"""
STEP_LISTING = """\
               :static inline __attribute__((always_inline)) int step(int x)
               :{
    30 30.0000 :\treturn x * 7;
               :}
"""


def banner(*args, files="Output all files"):
    words = " ".join([program("opannotate"), "--session-dir=data", *args])
    preamble = "".join(f" * {line}\n" for line in PREAMBLE.splitlines())
    return (f"/* \n * Command line: {words} \n * \n * Interpretation of command line:\n"
            f" * Output annotated source file with samples\n * {files}\n * \n{preamble} */\n")


def total(path, cells):
    return f'/* \n * Total samples for file : "{path}"\n * \n * {cells}\n */\n\n\n'


def files_in(listing):
    return [os.path.basename(path) for path in re.findall(r'for file : "(.*)"', listing)]


def compile_demo(main=MAIN, *flags, compiler="gcc"):
    os.makedirs("src/lib", exist_ok=True)
    pathlib.Path("src/main.c").write_bytes(main.encode("latin-1"))
    pathlib.Path("src/lib/step.h").write_text(STEP)
    run(compiler, "-O0", "-g", *flags, "-o", "demo", "src/main.c")
    return Binary(pathlib.Path("demo").resolve())


def offset_on(binary, function, line):
    addresses = binary.addresses(function)
    return next(binary.offset_of(address) for address, location in
                zip(addresses, binary.locations(addresses, "addr2line")) if location.endswith(line))


@pytest.fixture
def demo(work):
    binary = compile_demo()
    session = Session()
    image = session.image(binary.path)
    session.sample(image, offset_on(binary, "spin", "main.c:6"), 50)
    session.sample(image, offset_on(binary, "spin", "step.h:3"), 30)
    session.sample(image, binary.offset("one"), 6).sample(image, binary.offset("two"), 4)
    session.sample(session.image("/proc/kallsyms", KERNEL), 0, 10, session.thread(image))
    session.write()
    return binary


def test_layout_and_reconciliation(demo, work):
    done = opannotate("--source", "demo")
    assert done.stdout == (banner("--source", "demo") +
                           total(work / "src/main.c", "    60 60.0000") + MAIN_LISTING +
                           total(work / "src/lib/step.h", "    30 30.0000") + STEP_LISTING)
    assert done.stderr == ("note: /proc/kallsyms lacks debug information, so 10 samples (10%) have "
                           "no lines. Record with --vmlinux=FILE.\n"
                           "note: 10 of 100 samples (10%) have no line information and are not "
                           "shown. They are in kallsyms.\n")


def test_classes_and_confidence(work):
    binary = compile_demo()
    session = Session(SEPARATE_LIB | SEPARATE_THREAD).add("loss", 1, 5)
    image = session.image(binary.path)
    for tid, count in ((1, 60), (2, 40)):
        session.sample(image, binary.offset("main"), count, session.thread(image, tid=tid))
    session.write()
    done = opannotate("-s")
    assert " * Processes with a thread ID of 2\n" in done.stdout
    assert done.stdout.endswith(
        " " * 31 + ":void one(void) {} void two(void) {}\n"
        "    60 100.000    40 100.000   :int main(void) { return 0; } "
        "/* main total:     60 100.000    40 100.000 */\n")
    assert done.stderr.startswith("WARNING: Lost samples detected! 5 of 105")
    *_, blank, sampled = opannotate("-s", "-m", "all", "--confidence").stdout.splitlines()
    assert sampled.startswith("   100 100.000  [96.30,100.00] :int main")
    assert blank.index(":") == sampled.index(":")


@pytest.mark.parametrize("args, shown", [
    ("-t 31", ["main.c"]), ("-t 30", ["main.c", "step.h"]), ("--include-file=*.h", ["step.h"]),
    ("--include-file=lib", ["step.h"]), ("--exclude-file=step.h,x", ["main.c"]),
    ("--include-file=src --exclude-file=m*.c", ["step.h"]), ("-i one", ["main.c"]),
    ("-e spin,one,two", [])])
def test_filters(demo, args, shown):
    assert files_in(opannotate("-s", *args.split()).stdout) == shown


def test_what_shrinks_the_total(demo):
    done = opannotate("-s", "-t", "50")
    assert done.stdout.startswith(banner(
        "-s", "-t", "50", files="Output files where samples count reach 50% of the samples"))
    assert "    50 50.0000 :" in done.stdout and "30 of 100 samples (30%) are in" in done.stderr
    assert "    50 55.5556 :" in opannotate("-s", "-x").stdout
    assert "    50 62.5000 :" in opannotate("-s", "-i", "spin").stdout


def test_output_directory(demo, work):
    for _ in range(2):
        assert opannotate("-s", "-o", "out/new").stdout == ""
        assert pathlib.Path(f"out/new{work}/src/main.c").read_text() == (
            MAIN_LISTING + total(work / "src/main.c", "    60 60.0000") +
            banner("-s", "-o", "out/new"))


def test_output_never_replaces_a_source(demo, work):
    copy = pathlib.Path(f"out{work}/src/main.c")
    copy.parent.mkdir(parents=True)
    for plant in (os.link, os.symlink):
        plant(work / "src/main.c", copy)
        assert "will not overwrite" in opannotate("-s", "-o", "out", status=1).stderr
        copy.unlink()
    copy.parent.rmdir()
    os.mkdir("elsewhere")
    os.symlink(work / "elsewhere", copy.parent)
    opannotate("-s", "-o", "out", status=1)
    assert "will not overwrite" in opannotate("-s", "-o", "/", status=1).stderr
    assert (work / "src/main.c").read_text() == MAIN and not os.listdir("elsewhere")


def test_output_stays_inside_its_directory(work):
    record(compile_demo('#line 1 "../../up.c"\n' + MAIN, f"-fdebug-prefix-map={work}=."), main=1)
    opannotate("-s", "-o", "a/b/out")
    assert [str(path) for path in pathlib.Path("a").rglob("up.c")] == ["a/b/out/__/__/up.c"]


def test_moved_sources(demo, work):
    os.rename("src", "moved")
    done = opannotate("-s", "-i", "spin", "--include-file=main.c")
    assert f"opannotate (warning): unable to open for reading: {work}/src/main.c\n" in done.stderr
    assert done.stdout.endswith(total(work / "src/main.c", "    50 62.5000") +
                                " /* spin total:     80 100.000 */\n")
    done = opannotate("-s", "-d", "nowhere,moved", "-b", f"{work}/src/")
    assert MAIN_LISTING in done.stdout and STEP_LISTING in done.stdout
    assert "is shown for" not in done.stderr
    done = opannotate("-s", "-d", "moved")
    assert MAIN_LISTING in done.stdout and "moved/main.c is shown for" in done.stderr
    os.renames("moved", f"root{work}/src")
    os.rename("demo", f"root{work}/demo")
    assert MAIN_LISTING in opannotate("-s", "-R", "root").stdout


def test_edited_sources(demo, work):
    (work / "src/main.c").write_text("one line, and no newline")
    os.utime("demo", (1, 1))
    done = opannotate("-s")
    assert f"{work}/src/main.c is newer than {work}/demo" in done.stderr
    assert "has 1 lines, and samples beyond them" in done.stderr
    assert sum(map(int, re.findall(r"^ *(\d+) +[\d.]+ :", done.stdout, re.MULTILINE))) == 90


@needs("clang")
@pytest.mark.parametrize("args", [("-s",), pytest.param(("-s", "-a"), marks=needs_disassembler)])
def test_a_checksum_outranks_the_time(work, args):
    record(compile_demo(MAIN, "-gdwarf-5", compiler="clang"), spin=1, main=1)
    os.utime("demo", (1000, 1000))
    assert not opannotate(*args).stderr
    (work / "src/main.c").write_text(MAIN.replace("++", "--"))
    os.utime("src/main.c", (1, 1))
    warning, = opannotate(*args).stderr.splitlines()
    assert f"{work}/src/main.c has changed since it was compiled into {work}/demo" in warning


def test_sources_that_cannot_be_shown(demo):
    os.truncate("src/main.c", 65 << 20)
    os.remove("src/lib/step.h")
    os.mkfifo("src/lib/step.h")
    error = opannotate("-s", timeout=20).stderr
    assert "limit of 64 MiB" in error and "not a regular file" in error


def test_no_lines_without_the_right_debug_information(demo):
    compile_demo(MAIN, "-g0", "-O1")
    done = opannotate("-s")
    assert "has changed" in done.stderr and not files_in(done.stdout)
    record(Binary(demo.path), "plain", main=1)
    assert "opannotate (warning): no debug information available" in opannotate(
        "-s", "session:plain").stderr


@needs("clang")
@needs("llvm-symbolizer")
def test_line_zero(work):
    binary = compile_demo(MAIN + "void zero(void)\n{\n#line 0\n\tsink = 1;\n#line 20\n}\n", "-w",
                          compiler="clang")
    addresses = binary.addresses("zero")
    address = addresses[binary.locations(addresses).index(f"{work}/src/main.c:0")]
    session = Session()
    session.sample(session.image(binary.path), binary.offset_of(address), 3).write()
    assert " */\n\n<credited to line zero>      3 100.000 :\n               :#include" in (
        opannotate("-s").stdout)


def test_text_is_unchanged_except_on_a_terminal():
    record(compile_demo("/* \x1b[2J \xff \0 */\r\nint main(void) {}\r\n", "-w"), main=1)
    command = [program("opannotate"), "--session-dir=data", "-s"]
    assert subprocess.run(command, capture_output=True, check=True).stdout.endswith(
        b":/* \x1b[2J \xff \0 */\r\n"
        b"     1 100.000 :int main(void) {} /* main total:      1 100.000 */\r\n")
    assert rb":/* \x1b[2J \xff \x00 */" in on_terminal("-s")


def test_hot_lines_are_coloured(demo):
    shown = on_terminal("-s")
    assert b"\n\x1b[31m    50 50.0000 :\tsink++;\x1b[0m\r\n               :}" in shown
    assert shown.count(b"\x1b[31m") == shown.count(b"\x1b[0m") == 3
    for variables in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert on_terminal("-s", **variables) == re.sub(rb"\x1b\[\d+m", b"", shown)
    on_terminal("-s", "-o", "out")
    assert MAIN_LISTING in next(pathlib.Path("out").rglob("main.c")).read_text()


@pytest.mark.parametrize("context, lines", [
    (0, "...4 4 ...6 6 ...8 8"), (1, "...4 4 5 6 7 8 9"), (5, "1 2 3 4 5 6 7 8 9")])
def test_context(demo, context, lines):
    whole = MAIN_LISTING.splitlines(keepends=True)
    shown = opannotate("-s", f"--context={context}", "--include-file=main.c").stdout
    assert shown.endswith(" */\n\n\n" + "".join(
        whole[int(line) - 1] if line.isdigit() else f"               :... line {line[3:]}\n"
        for line in lines.split()))


@pytest.mark.parametrize("args", [
    "", "-s -m lib", "-s -b /x", "-s -o demo", "-a -o out", "-a --include-file=x",
    "-a -s --exclude-file=x", "-s --objdump-params=-l", "-s --context=-1",
    "-a --objdump-params=--visualize-jumps", "-a --objdump-params=-M", "-a --objdump-params=-M,-l",
    "-a --objdump-params=intel"])
def test_refusals(demo, args):
    done = opannotate(*args.split(), status=1)
    assert "opannotate error: " in done.stderr and not done.stdout


def test_default_directory(demo, work):
    os.rename("data", "oprofile_data")
    assert run("opannotate", "-s").stderr.startswith(
        f"Using {work}/oprofile_data/samples/ for session-dir\n")


def test_a_total_is_not_put_on_the_last_line_of_the_function_before(work):
    pathlib.Path("two.c").write_text("one\nits end\ntwo\nits body\n")
    pathlib.Path("two.s").write_text(
        '.file 1 "two.c"\n.text\none: .loc 1 1 view .Lv0\nnop\n.loc 1 2 is_stmt 0 view .Lv1\n'
        "two: .loc 1 3 is_stmt 1 view .Lv2\n.loc 1 4 view .Lv3\nnop\n"
        ".size two, .-two\n.type two, @function\n")
    run("gcc", "-g", "-nostdlib", "-static", "-Wl,-e,0", "-o", "two", "two.s")
    record(Binary(work / "two"), two=1)
    assert ":two /* two total:" in opannotate("-s").stdout
