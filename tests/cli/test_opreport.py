# SPDX-License-Identifier: GPL-2.0-or-later
"""opreport on sessions whose every sample is known."""
import os
import pathlib
import random
import shutil
import subprocess

import pytest

from reports import (ANONYMOUS, KERNEL, KERNEL_OTHER, MODULE, PREAMBLE, SEPARATE_CPU,
                     SEPARATE_KERNEL, SEPARATE_LIB, SEPARATE_THREAD, TOO_STRICT, VDSO, Binary,
                     Session, counts, named, opreport, record, rows, symbol_names)
from support import WORKLOADS, build, needs, program, run

pytestmark = pytest.mark.usefixtures("work")
HEADINGS = ["          TIMER:0|\n", "  samples|      %|\n", "------------------\n"]
TOP, NESTED = "".join(HEADINGS), "".join("\t" + line for line in HEADINGS)


@pytest.fixture
def split(work):
    binary = Binary(build("split.c"))
    record(binary, heavy=60, medium=30, light=10)
    return binary


def machine(separate=SEPARATE_LIB | SEPARATE_KERNEL):
    """Two programs that share a library, and a kernel thread; all names are stored ones."""
    session = Session(separate)
    app, tool, lib = (session.image(path, identity="build-id:00")
                      for path in ("/opt/app", "/opt/tool", "/lib/libx.so"))
    kernel = session.image("/proc/kallsyms", KERNEL)
    vdso = session.image("[vdso]", VDSO, where=(100, 0x1000, 0x3000))
    for image, offset, name in ((app, 0x10, "work"), (app, 0x20, "rest"), (tool, 0x10, "main"),
                                (lib, 0x10, "copy"), (kernel, 0x10, "schedule")):
        session.define("symbol", image, offset, 0x10, name)
    first, second = session.thread(app), session.thread(app, tid=101)
    other, idle = session.thread(tool, pid=200), session.thread(0, pid=2)
    session.sample(app, 0x10, 30, first).sample(app, 0x14, 10, first, cpu=1)
    session.sample(app, 0x20, 8, second).sample(lib, 0x10, 20, second, cpu=1)
    session.sample(kernel, 0x10, 7, first).sample(vdso, 0, 5, first)
    session.sample(tool, 0x10, 11, other).sample(lib, 0x10, 6, other)
    session.sample(kernel, 0x18, 3, idle, cpu=1)
    session.write()


def test_summary_puts_dependents_under_their_program():
    machine()
    done = opreport()
    assert done.stderr == ""
    assert done.stdout == (
        PREAMBLE + TOP + "       80 80.0000 app\n" + NESTED +
        "\t       48 60.0000 app\n"
        "\t       20 25.0000 libx.so\n"
        "\t        7  8.7500 kallsyms\n"
        "\t        5  6.2500 [vdso] (tgid:100 range:0x1000-0x3000)\n"
        "       17 17.0000 tool\n" + NESTED +
        "\t       11 64.7059 tool\n"
        "\t        6 35.2941 libx.so\n"
        "        3  3.0000 kallsyms\n")


def test_summary_without_separation_lists_each_image():
    machine(separate=0)
    assert opreport("-n", "-f").stdout == (
        "       53 53.0000 /opt/app\n"
        "\t       48 90.5660 /opt/app\n"
        "\t        5  9.4340 [vdso] (tgid:100 range:0x1000-0x3000)\n"
        "       26 26.0000 /lib/libx.so\n"
        "       11 11.0000 /opt/tool\n"
        "       10 10.0000 /proc/kallsyms\n")


def test_summary_options():
    machine()
    assert [row[:3] for row in rows("-m", "lib")] == [
        ["48", "48.0000", "app"], ["26", "26.0000", "libx.so"], ["11", "11.0000", "tool"],
        ["10", "10.0000", "kallsyms"], ["5", "5.0000", "[vdso]"]]
    assert rows("-x") == [["48", "77.4194", "app"], ["11", "17.7419", "tool"],
                          ["3", "4.8387", "kallsyms"]]
    assert [row[1] for row in rows("-%", "-t", "80")] == [
        "80.0000", "48.0000", "20.0000", "7.0000", "5.0000"]
    assert [row[0] for row in rows("-x", "-r")] == ["3", "11", "48"]


def test_symbol_columns_come_and_go():
    machine()
    assert opreport("-l", "-t", "11").stdout == PREAMBLE + (
        "samples  %        image name               app name                 symbol name\n"
        "40       40.0000  app                      app                      work\n"
        "20       20.0000  libx.so                  app                      copy\n"
        "11       11.0000  tool                     tool                     main\n")
    assert opreport("-l", "-x", "app").stdout == PREAMBLE + (
        "samples  %        symbol name\n"
        "40       83.3333  work\n"
        "8        16.6667  rest\n")
    assert opreport("-lwag", "image:tool").stdout == PREAMBLE + (
        "vma      samples  cum. samples  %        cum. %     linenr info                 "
        "image name               symbol name\n"
        "00000010 11       11            64.7059  64.7059    (no location information)   "
        "tool                     main\n"
        "00000010 6        17            35.2941  100.000    (no location information)   "
        "libx.so                  copy\n")


def test_details():
    machine()
    assert opreport("-d", "-x", "app").stdout == PREAMBLE + (
        "vma      samples  %        symbol name\n"
        "00000010 40       83.3333  work\n"
        "  00000010 30       75.0000\n"
        "  00000014 10       25.0000\n"
        "00000020 8        16.6667  rest\n"
        "  00000020 8        100.000\n")
    assert rows("-d", "-%", "-x", "app")[1] == ["00000010", "30", "62.5000"]


def test_symbol_filters_and_sorting(split):
    assert rows("-l", "-e", "heavy") == [["30", "75.0000", "medium"], ["10", "25.0000", "light"]]
    assert rows("-l", "-i", "light") == [["10", "100.000", "light"]]
    assert list(counts("-l", "-s", "symbol")) == ["heavy", "light", "medium"]
    assert list(counts("-l", "-s", "debug", "-r")) == ["light", "medium", "heavy"]
    assert list(counts("-l", "-s", "image,vma")) == sorted(counts("-l"), key=split.address)
    done = opreport("-l", "-i", "h*")
    assert (done.stdout, done.stderr) == (PREAMBLE + "samples  %        symbol name\n", "")


def test_threads_stand_side_by_side():
    machine(SEPARATE_LIB | SEPARATE_THREAD | SEPARATE_CPU)
    done = opreport("-x", "app")
    assert done.stdout == PREAMBLE + (
        "Processes with a thread ID of 100\n"
        "Processes with a thread ID of 101\n"
        "          tid:100|          tid:101|\n"
        "  samples|      %|  samples|      %|\n"
        "------------------------------------\n"
        "       40 100.000         8 100.000 app\n")
    assert "the 2 CPUs are merged" in done.stderr
    assert opreport("-lnx", "app").stdout == ("40       100.000  0              0  work\n"
                                              "0              0  8        100.000  rest\n")
    assert "  tgid:2|         tgid:100|         tgid:200|\n" in opreport("-m", "tid").stdout
    assert "Samples on CPU 0\nSamples on CPU 1\n" in opreport("-m", "tgid").stdout
    assert opreport("-m", "all").stdout.startswith(PREAMBLE + TOP)


def test_too_many_columns_are_merged():
    session = Session(SEPARATE_THREAD)
    image = session.image("/opt/app")
    for tid in range(100, 165):
        session.sample(image, 0, 1, session.thread(image, tid=tid))
    session.write()
    done = opreport("-n")
    assert done.stdout == "       65 100.000 app\n"
    assert "65 threads are merged" in done.stderr and "at most 64" in done.stderr


def test_events_stand_side_by_side():
    session = Session(khz=0)
    image = session.image("/opt/app")
    session.sample(image, 0, 4, event=session.event("CPU_CLK_UNHALTED", 100000, 3, "Clocks"))
    session.sample(image, 0, 2, event=session.event("CPU_CLK_UNHALTED", 100000, 2, "Clocks"))
    session.sample(image, 0, 1, event=session.event("MISSES", 500, 3, "Misses"))
    session.write()
    assert opreport().stdout == (
        "CPU: Test CPU\n"
        "Counted CPU_CLK_UNHALTED events (Clocks) with a unit mask of 0x00 (No unit mask) "
        "count 100000\n"
        "Counted MISSES events (Misses) with a unit mask of 0x00 (No unit mask) count 500\n"
        "CPU_CLK_UNHALT...|       MISSES:500|\n"
        "  samples|      %|  samples|      %|\n"
        "------------------------------------\n"
        "        6 100.000         1 100.000 app\n")
    assert counts("event:MISSES") == counts("count:500", "unit-mask:0") == {"app": 1}


def test_shares_come_from_weights_and_sums_saturate():
    session = Session()
    session.sample(session.image("/many"), 0, 90, weight=1000)
    session.sample(session.image("/few"), 0, 10, weight=3000).write()
    assert rows() == [["10", "75.0000", "few"], ["90", "25.0000", "many"]]
    # 4000^2 / (1000^2 / 90 + 3000^2 / 10) = 17.56 effective samples
    assert rows("--confidence")[0][2] == "[51.62,89.40]"
    for name in "ab":
        session = Session()
        session.sample(session.image("/huge"), 0, 2**63 + 5).write(name)
    assert rows("session:a,b") == [[str(2**64 - 1), "100.000", "huge"]]


def test_confidence_is_the_wilson_interval(split):
    assert opreport("-l", "--confidence").stdout == PREAMBLE + (
        "samples  %        95% interval    symbol name\n"
        "60       60.0000  [50.20,69.06]   heavy\n"
        "30       30.0000  [21.89,39.59]   medium\n"
        "10       10.0000  [5.52,17.44]    light\n")
    assert opreport("--confidence").stdout == PREAMBLE + (
        "                          TIMER:0|\n"
        "  samples|      %|   95% interval|\n"
        "----------------------------------\n"
        "      100 100.000  [96.30,100.00] split\n")


@pytest.mark.parametrize("spec, total", [
    ("app", 80), ("/opt/app", 80), ("image:a*", 80), ("image:/opt/*", 97), ("app tool", 97),
    ("libx.so", 26), ("lib-image:*libx*", 26), ("image:tool lib-image:libx.so", 6),
    ("image-exclude:libx.so,tool", 63), ("[vdso]", 5), ("tgid:100", 80), ("tid:101,200", 45),
    ("cpu:1", 33), ("cpu:1 tid:100", 10), ("cpu:all", 100), ("event:TIMER count:0", 100)])
def test_specification(spec, total):
    machine()
    assert sum(int(row[0]) for row in rows("-m", "lib", *spec.split())) == total


def test_relative_paths_and_links_name_an_image(split):
    os.symlink("split", "alias")
    assert counts("./split") == counts("alias") == counts("./spl*") == {"split": 100}


@pytest.mark.parametrize("spec, listed", [
    ("ap", "Images with samples: [vdso], app, kallsyms, libx.so, tool"),
    ("image:/usr/app", "Applications with samples: /opt/app, /opt/tool, /proc/kallsyms"),
    ("imag:app", "the tags are archive: session: session-exclude: time: image:"),
    ("event:CYCLES", "Events with samples: TIMER"),
    ("tid:7", "Threads with samples: 2, 100, 101, 200"),
    ("cpu:9", "CPUs with samples: 0, 1"),
    ("session-exclude:current", "samples: current"),
    ("tool cpu:1", "No sample meets all the conditions")])
def test_a_mistake_lists_what_exists(spec, listed):
    machine()
    done = opreport(*spec.split(), status=1)
    assert done.stderr.startswith(TOO_STRICT) and listed in done.stderr and not done.stdout


def test_a_partly_wrong_list_draws_a_warning():
    machine()
    done = opreport("image:tool,tol", "session:current,old")
    assert 'warning: Nothing matches "image:tol"' in done.stderr
    assert "no session named old" in done.stderr and "17 100.000 tool" in done.stdout


def test_sessions_merge_and_count_once(split):
    record(split, "old", heavy=5)
    assert counts("-l", "session:old,current,./data/samples/old")["heavy"] == 65
    assert counts("session:old,current", "session-exclude:current") == {"split": 5}
    error = opreport("session:odl", status=1).stderr
    assert error.startswith("opreport error: No sample found") and "current, old" in error


def test_sessions_without_our_samples():
    assert "opreport error: No sample found" in opreport(status=1).stderr
    Session().add("loss", 1, 9).write()
    error = opreport(status=1).stderr
    assert "opreport error: No sample found" in error and "9 of 9 samples" in error
    os.makedirs("data/samples/old/{root}/bin")
    assert "nothing has been recorded" in opreport("session:old", status=1).stderr


def test_unreadable_data_names_the_remedy(split):
    next(pathlib.Path("data/samples/current").iterdir()).chmod(0)
    shutil.copy(program("opreport"), "copy")
    user = {"user": 65534} if os.getuid() == 0 else {}
    error = run("./copy", "--session-dir=data", status=1, **user).stderr
    assert "Permission denied" in error and "--group=NAME" in error


def test_default_directory(split, work):
    os.rename("data", "oprofile_data")
    assert run("opreport").stderr.startswith(
        f"Using {work}/oprofile_data/samples/ for samples directory.\n")
    assert run("opreport", "--diff", "current", "current").stderr.count("Using ") == 1


@pytest.mark.parametrize("cause, count, expected", [
    (1, 10000, "WARNING: Lost samples detected! 10000 of 110000 samples (9.09%) were lost because "
               "the kernel's buffer was full. Lower the sampling rate or raise --cpu-buffer-size."),
    (2, 2, "note: 2 of 100002 samples (0.002%) were lost"),
    (7, 100000, "note: the recorder's image filter left out 100000 samples (50%)"),
    (8, 3, "WARNING: The kernel throttled sampling 3 times"),
    (9, 5000, "note: an estimated 5000 samples"), (9, 4999, None)])
def test_losses_are_stated(cause, count, expected):
    session = Session().add("note", "Only user code was sampled.").add("loss", cause, count)
    session.sample(session.image("/opt/app"), 0, 100000).write()
    note, *rest = opreport().stderr.splitlines()
    assert note == "note: Only user code was sampled."
    assert rest[0].startswith(expected) if expected else not rest


@pytest.mark.parametrize("args", [
    "-g", "-a", "-w", "-i x", "-e x", "-s vma", "-l -%", "-x -m lib", "-t 101", "-t nan", "-t x",
    "-m x", "-s x", "-D x", "-V x", "-c -d", "-X -a", "tid:x", "image:", "{ }", "archive:x",
    "-X -d -%", "-X --tree", "-X --json", "--json --csv", "{ } { }", "-c { } { }", "-d { } { }",
    "-X { } { }", "-l { } { } x", "-l { { } }", "-l } {", "--diff a", "--diff -d", "--drift=5",
    "--fail-above=5", "--diff --fail-above=-1", "--separate=x", "time:5", "archive:a archive:b",
    "-o no/such/file", "-o /dev/full"])
def test_refusals(args):
    machine()
    done = opreport(*args.split(), status=1)
    assert done.stderr.startswith("opreport error: ") and not done.stdout


def test_output_file_help_and_version(split):
    assert opreport("-l", "-o", "report").stdout == ""
    assert pathlib.Path("report").read_text() == opreport("-l").stdout
    assert "Read 100 samples" in opreport("-V", "all").stderr
    assert "--confidence" in run("opreport", "--help").stdout
    assert run("opreport", "--usage").stdout.startswith("Usage: opreport")
    assert run("opreport", "-v").stdout.startswith("opreport: oprofile ")
    with open("/dev/full", "w") as full:
        assert subprocess.run([program("opreport"), "--session-dir=data"], stdout=full,
                              stderr=subprocess.DEVNULL).returncode == 1


def locate_every_address(binary, functions):
    """Samples each byte of the functions. Returns what we say of each, and what other tools do."""
    session = Session()
    image = session.image(binary.path)
    owners = {address: name for name in functions for address in binary.addresses(name)}
    for address in owners:
        session.sample(image, binary.offset_of(address), 1)
    session.write()
    found, name = {}, None
    for line in opreport("-dgfn").stdout.splitlines():
        fields = line.split()
        if line.startswith(" "):
            found[int(fields[0], 16)] = (name, fields[3])
        else:
            name = fields[-1]
    return found, dict(zip(owners, zip(owners.values(), binary.locations(owners))))


@needs("llvm-symbolizer")
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=needs("clang"))])
@pytest.mark.parametrize("flags", ["-gdwarf-4 -fPIE -pie", "-gdwarf-5 -fPIE -pie -gz",
                                   "-gdwarf-4 -no-pie -O0", "-gdwarf-5 -no-pie -ffunction-sections",
                                   "-gsplit-dwarf -Wl,--build-id=none"])
def test_names_and_lines_agree_with_other_tools(compiler, flags, work):
    os.mkdir("src")
    shutil.copy(WORKLOADS / "split.c", "src")
    run(compiler, "-O2", "-g", *flags.split(), "-o", "split", "src/split.c")
    found, expected = locate_every_address(Binary(work / "split"), ["main", "heavy", "light"])
    assert found == expected
    assert ("heavy", f"{work}/src/split.c:17") in found.values()


@needs("llvm-symbolizer")
@pytest.mark.parametrize("version", [4, 5])
def test_discarded_code_lends_no_lines(version, work):
    dead = "".join(f"\tsink += {i};\n" for i in range(1000))
    (work / "a.c").write_text("volatile int sink;\nint main(void) { return sink; }\n"
                              f"void dead(void)\n{{\n{dead}}}\n")
    binary = Binary(build(work / "a.c", "a", f"-gdwarf-{version}", "-O0", "-ffunction-sections",
                          "-fPIE", "-pie", "-Wl,--gc-sections"))
    found, _ = locate_every_address(binary, ["main", "_start"])
    assert {line for _, line in found.values()} <= {f"{work}/a.c:2", "(no"}


def test_extents_of_assembly_symbols():
    binary = Binary(build("labels.s", None, "-nostdlib", "-static"))
    session = Session()
    image = session.image(binary.path)
    for past in range(0, 96, 4):
        session.sample(image, binary.offset("_start", past), 1)
    session.sample(image, 1 << 40, 1).write()
    assert counts("-l") == {"_start": 4, "sized": 3, "nested": 1, "public_name": 4,
                            "sizeless": 4, "symbols)": 9}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_only_the_sampled_build_gives_names(build_id, work):
    flag = f"-Wl,--build-id={build_id}"
    record(Binary(build("split.c", None, flag)), heavy=6, light=4)
    unnamed = f"10       100.000  {work}/split\n"
    os.utime("split", (0, 0))
    assert opreport("-l").stderr == ""
    os.renames("split", "kept/deep/split")
    done = opreport("-ln")
    assert done.stdout == unnamed
    assert done.stderr.startswith(f"warning: {work}/split could not be found. Its 10 samples "
                                  "(100%)") and "-p DIR" in done.stderr
    os.mkfifo("split")
    assert opreport("-ln").stdout == unnamed
    os.remove("split")
    build("split.c", None, flag, "-O0")
    done = opreport("-ln")
    assert done.stdout == unnamed and "split has changed" in done.stderr
    assert counts("-l", "-p", "nowhere,kept") == {"heavy": 6, "light": 4}
    os.renames("kept/deep/split", f"root{work}/split")
    assert counts("-l", "-R", "root") == {"heavy": 6, "light": 4}


def test_an_unidentified_binary_gives_no_names(split):
    session = Session()
    session.sample(session.image(split.path, identity=""), split.offset("heavy"), 1).write("x")
    done = opreport("-ln", "session:x")
    assert "heavy" not in done.stdout and "could not be identified" in done.stderr


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_separate_debug_files_are_checked(build_id, work):
    binary = Binary(build("split.c", None, f"-Wl,--build-id={build_id}"))
    run("objcopy", "--only-keep-debug", "split", "split.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=split.debug", "split")
    record(binary, heavy=1)
    os.renames("split.debug", ".debug/split.debug")
    assert rows("-lg")[0][2:] == ["split.c:17", "heavy"]
    os.rename(".debug/split.debug", "right")
    build("split.c", "split.debug", f"-Wl,--build-id={build_id}", "-O1")
    done = opreport("-ln")
    assert done.stdout.split()[2] == f"split+{binary.address('heavy'):#x}"
    assert "is stripped" in done.stderr
    if build_id != "none":
        digits = run("readelf", "-n", "split").stdout.split("Build ID: ")[1].split()[0]
        os.renames("right", f"store/.build-id/{digits[:2]}/{digits[2:]}.debug")
        assert counts("-l", "-p", "store") == {"heavy": 1}


@needs("dwz")
def test_dwarf_shared_by_dwz(work):
    shutil.copy(WORKLOADS / "split.c", work)
    for name in ("one", "two"):
        run("gcc", "-O2", "-gdwarf-4", "-o", name, "split.c")
    run("dwz", "-m", "shared.debug", "one", "two")
    record(Binary(work / "one"), heavy=1)
    assert rows("-lgf")[0][2] == f"{work}/split.c:17"
    os.remove("shared.debug")
    os.mkfifo("shared.debug")
    assert opreport("-lgfn", timeout=20).stdout.split()[2] == "split.c:17"


def test_kernel_names():
    vmlinux = Binary(build("labels.s", "vmlinux", "-nostdlib", "-static"))
    session = Session(separate=0)
    kernel = session.image(vmlinux.path, KERNEL)
    module = session.image("ext4", MODULE)
    session.define("symbol", kernel, 16, 16, "stored")
    session.define("symbol", kernel, 4096, 16, "beyond_the_file")
    session.define("symbol", module, 0, 16, "ext4_read")
    session.sample(kernel, 17, 6).sample(kernel, 4097, 5).sample(module, 15, 4)
    session.sample(module, 16, 3).sample(session.image("/no-vmlinux", KERNEL), 99, 2)
    session.sample(session.image("[kernel]", KERNEL_OTHER), 0, 1).write()
    assert [row[2:] for row in rows("-l")] == [
        ["vmlinux", "sized"], ["vmlinux", "beyond_the_file"], ["ext4", "ext4_read"],
        ["ext4", "(no", "symbols)"], ["no-vmlinux", "/no-vmlinux"], ["[kernel]", "[kernel]"]]
    assert int(rows("-lw")[0][0], 16) == vmlinux.address("sized")
    os.remove("vmlinux")
    assert counts("-l")["stored"] == 6


def test_demangling():
    vector = "_ZNSt6vectorIiSaIiEE9push_backERKi"
    named("_ZN4demo4spinEli", vector, "_ZN4core3fmt5write17h0123456789abcdefE", "_Zbroken",
          "_Z1fSt6vectorISt4pairINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEES6_ESaIS7_EE")
    assert symbol_names()[:4] == [
        "demo::spin(long, int)", "std::vector<int, std::allocator<int> >::push_back(int const&)",
        "core::fmt::write", "_Zbroken"]
    assert symbol_names("-D", "smart")[1] == "vector<int>::push_back(int const&)"
    assert symbol_names("-D", "smart")[4] == "f(vector<pair<string, string>>)"
    assert symbol_names("-D", "none")[1] == vector
    assert len(symbol_names("-i", rf"demo::spin(long\, int),{vector}")) == 2


def test_a_name_that_expands_without_end_stays_mangled():
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    bomb = "_Z1f1AIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    named(bomb)
    assert symbol_names() == [bomb]


def test_hostile_names_are_escaped():
    session = Session().add("note", "\x1b[2J")
    image = session.image("/tmp/\x1b]0;x\x07", identity="build-id:00")
    session.define("symbol", image, 0, 1, "%n\r\x1b[31m")
    session.sample(image, 0, 1, event=session.event("\x1bE", 1, 3, "\x1bD"))
    session.sample(session.image("[\x1b]", ANONYMOUS, where=(1, 2, 3)), 0, 1).write()
    for args in ([], ["-df"], ["-V", "all", "nothing"]):
        done = opreport(*args, status=None)
        assert not set(done.stdout + done.stderr) & set("\x1b\x07\r")
    assert r"%n\x0d\x1b[31m" in opreport("-l").stdout


def test_damaged_binaries_do_not_crash(split, work):
    original = split.path.read_bytes()
    chance = random.Random(1)
    for trial in range(25):
        damaged = bytearray(original)
        for _ in range(40):
            damaged[chance.randrange(len(damaged) * 2 // 3, len(damaged))] = chance.randrange(256)
        split.path.write_bytes(damaged[:chance.randrange(len(damaged))] if trial < 5 else damaged)
        assert sum(int(row[0]) for row in rows("-lg")) == 100


def test_the_modes_of_one_event_stay_apart():
    session = Session()
    image = session.image("/bin/a", identity="")
    for flags, count in (1, 3), (2, 5):
        session.sample(image, 0, count, event=session.event("faults", 1, flags))
    session.write()
    assert rows() == [["3", "100.000", "5", "100.000", "a"]]
    assert "faults:1 in the kernel, faults:1 in user code" in opreport().stderr
