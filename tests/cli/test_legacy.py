# SPDX-License-Identifier: GPL-2.0-or-later
"""Reports on OProfile's own sessions, against the reports that OProfile made of them."""
import os
import pathlib
import random
import subprocess

import pytest

import legacy
from legacy import FIXTURES
from reports import DISASSEMBLES, Binary, Session, counts, opreport, rows
from support import BUILD, build, run

pytestmark = pytest.mark.usefixtures("work")
EXPECTED = FIXTURES / "expected"
COMMANDS = [line.split("\t") for line in (EXPECTED / "COMMANDS.tsv").read_text().splitlines()]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    path = tmp_path_factory.mktemp("root")
    legacy.unpack_fixtures(path)
    return path


@pytest.fixture
def split(work):
    return Binary(build("split.c"))


def as_at_the_root(root, command):
    """Runs a command of OProfile's on the unpacked files, and hides that they lie elsewhere."""
    words = [word.replace("dir=/", f"dir={root}/") for word in command.split()]
    done = subprocess.run([*words, f"--root={root}"], executable=BUILD / "bin" / words[0],
                          capture_output=True, timeout=120)
    return done, lambda text: text.replace(f" --root={root}".encode(), b"").replace(bytes(root),
                                                                                    b"")


@pytest.mark.parametrize("name, status, command", COMMANDS, ids=[row[0] for row in COMMANDS])
def test_output_is_oprofiles_byte_for_byte(root, name, status, command):
    if "opannotate" in command and "-a" in command.split() and not DISASSEMBLES:
        pytest.skip("built without libopcodes")
    done, unroot = as_at_the_root(root, command)
    assert unroot(done.stdout) == (EXPECTED / name).read_bytes()
    assert done.returncode == int(status)
    if (EXPECTED / f"{name}.stderr").exists():
        assert done.stderr.startswith((EXPECTED / f"{name}.stderr").read_bytes())
    else:
        assert b"warning" not in done.stderr.lower()


def test_an_annotated_copy_is_oprofiles(root):
    _, unroot = as_at_the_root(
        root, f"opannotate --session-dir=/opt/demo/s1 -s -o {root}/opt/demo/annotated")
    assert unroot((root / "opt/demo/annotated/opt/demo/mix.c").read_bytes()) == (
        EXPECTED / "annotate-outdir-mix.c.txt").read_bytes()


def test_sessions_with_one_image_add_up_and_stacks_are_refused(root):
    where = f"--session-dir={root}/opt/demo/s1", f"--root={root}"
    assert counts(*where, "-l", "session:current,previous")["heavy"] == 274 + 278
    assert "Use --callgraph" in opreport(*where, "--tree", "session:cg", status=1).stderr
    assert rows(*where, "-c", "--inlines", "session:cg") == rows(*where, "-c", "session:cg")
    assert "have no times" in opreport(*where, "time:0-1", status=1).stderr
    assert "does not tell threads apart" in opreport(*where, "--separate=thread").stderr


@pytest.mark.parametrize("version, cpu, model", [
    (0x11, 40, "Core 2"), (0x12, 69, "Intel Sandy Bridge microarchitecture"),
    (0x13, 69, "AMD64 generic"), (0x13, 200, "OProfile's CPU type 200"),
    (0x12, 4, "CPU with timer interrupt")])
def test_each_version(split, version, cpu, model):
    heavy, light = split.offset("heavy"), split.offset("light")
    legacy.write(split.path, [(heavy, 2**32 - 1), (light, 3), (heavy, 2)], version=version, cpu=cpu)
    assert counts("-l") == {"heavy": 2**32 + 1, "light": 3}
    first, second, *_ = opreport().stdout.splitlines()
    assert first == f"CPU: {model}, speed 2000 MHz (estimated)"
    assert second.startswith("Profiling through timer" if cpu == 4 else "Counted CPU_CLK_UNHALTED")


def test_a_binary_of_another_date_gives_no_names_unless_asked(split, work):
    legacy.write(split.path, [(split.offset("heavy"), 5)])
    os.mkdir("saved")
    run("cp", "-p", "split", "saved")
    os.utime("split", (1, 1))
    assert counts("-l") == {str(split.path): 5}
    assert opreport("-l").stderr.startswith(
        "warning: the last modified time of the binary file does not match that of the sample "
        f"file for {split.path}\n")
    assert counts("-l", "--ignore-mtime") == {"heavy": 5}
    assert "nothing shows that" in opreport("-l", "--ignore-mtime").stderr
    assert counts("-l", "-p", "saved") == {"heavy": 5}
    assert not opreport("-l", "-p", "saved", "--ignore-mtime").stderr


def test_special_images_and_classes():
    for cpu in 0, 1:
        options = {"application": "/bin/app", "classes": f"7.7.{cpu}"}
        legacy.write("/proc/kallsyms", [(16, 40)], kernel=True, **options)
        legacy.write("{kern}/e1000", [(16, 30)], kernel=True, **options)
        legacy.write("{anon:[vdso]}/7.0x1000.0x3000", [(16, 20)], **options)
        legacy.write("{anon:anon}/7.0x5000.0x6000", [(16, 10 - cpu)], **options)
        legacy.write("{kern}/no-vmlinux", [(0, 1)], classes=options["classes"], kernel=True)
    pathlib.Path("data/samples/current/{root}/bin/app/{dep}/{anon:anon}/7.jo").write_text("ELF")
    assert [[row[0], row[2], " ".join(row[4:])] for row in rows()] == [
        ["100", "99", "app"], ["40", "40", "kallsyms"], ["30", "30", "e1000"],
        ["20", "20", "[vdso] (tgid:7 range:0x1000-0x3000)"],
        ["10", "9", "anon (tgid:7 range:0x5000-0x6000)"], ["1", "1", "no-vmlinux"]]
    assert "Samples on CPU 1\n" in opreport().stdout and not opreport().stderr
    assert "in the kernel have no names" in opreport("-l").stderr


def test_kernel_offsets_count_from_the_text_section(work):
    pathlib.Path("kernel.s").write_text(
        ".text\nhead: .fill 64, 1, 0x90\n.size head, 64\n.type head, @function\n.globl _stext\n"
        "_stext: schedule: .fill 64, 1, 0x90\n.size schedule, 64\n.type schedule, @function\n")
    run("gcc", "-nostdlib", "-static", "-Wl,-e,0", "-o", "vmlinux", "kernel.s")
    os.mkdir("modules")
    run("gcc", "-c", "-o", "modules/my-driver.ko", "kernel.s")
    legacy.write(work / "vmlinux", [(8, 2), (70, 9)], kernel=True)
    legacy.write("{kern}/my_driver", [(70, 4)], kernel=True)
    assert counts("-l", "vmlinux") == {"schedule": 9, "head": 2}
    assert counts("-l", "my_driver") == {"my_driver": 4}
    assert counts("-l", "my_driver", "-p", "modules") == {"schedule": 4}
    assert "nothing shows that" in opreport("-l", "-p", "modules").stderr


def test_a_return_address_past_its_function_stays_with_it(work):
    pathlib.Path("calls.s").write_text(".text\n" + "".join(
        f"{name}: .fill 16, 1, 0x90\n.size {name}, 16\n.type {name}, @function\n"
        for name in ("top", "ends_in_a_call", "bystander", "leaf")))
    run("gcc", "-nostdlib", "-static", "-Wl,-e,0", "-o", "calls", "calls.s")
    binary = Binary(work / "calls")
    back, leaf = binary.offset("bystander"), binary.offset("leaf")
    legacy.write(binary.path, [(leaf, 7)])
    legacy.write(binary.path, [(binary.offset("top", 8) << 32 | back, 7), (back << 32 | leaf, 7)],
                 callee=binary.path)
    report = opreport("-cn").stdout
    assert "bystander" not in report and report.count("  7        100.000  ends_in_a_call\n") == 2


@pytest.mark.parametrize("damage, reason", [
    (lambda data: data[:-1], "truncated"), (lambda data: b"", "truncated"),
    (lambda data: b"ELF!" + data[4:], "not a sample file"),
    (lambda data: data[:4] + b"\x10" + data[5:], "0x11 to 0x13"),
    (lambda data: data[:4] + data[7:3:-1] + data[8:], "opimport"),
    (lambda data: data[:28] + data[32:52] + data[56:], "opimport"),
    (lambda data: data[:76] + b"\xff" * 4 + data[80:], "damaged")])
def test_a_bad_file_is_skipped_with_a_warning(damage, reason):
    legacy.write("/bin/good", [(1, 5)])
    bad = legacy.write("/bin/bad", [(1, 9)])
    bad.write_bytes(damage(bad.read_bytes()))
    assert counts() == {"good": 5}
    warning, = opreport().stderr.splitlines()
    assert bad.name in warning and reason in warning


def test_strangers_in_the_tree_block_nothing():
    good = legacy.write("/bin/good", [(1, 5)])
    os.mkfifo(f"{good.parent}/{legacy.EVENT}.1.1.all")
    os.symlink("..", good.parent / "loop")
    (good.parent / "notes.txt").touch()
    os.mkdir("data/samples/current/stats")
    os.mkfifo("data/samples/current/stats/lost_kernel")
    assert counts() == {"good": 5} and opreport().stderr.count("is skipped") == 3


def test_losses_are_stated():
    legacy.write("/bin/app", [(1, 90)])
    for name, text in {"lost_records_by_kernel": "4\n", "cpu1/sample_lost_overflow": "3\n",
                       "lost_no_mapping": "3", "lost_bt_no_mapping": "50", "total_samples": "100",
                       "throttled/CYCLES": ""}.items():
        path = pathlib.Path("data/samples/current/stats", name)
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    notes = opreport().stderr
    assert "WARNING: Lost samples detected! 7 of 100" in notes and "3 of 100" in notes
    assert "throttled the sampling of CYCLES" in notes


def test_both_formats_share_a_session():
    legacy.write("/bin/old", [(1, 5)], event="TIMER.0.0", cpu=4)
    session = Session()
    session.sample(session.image("/bin/new"), 0, 7).write()
    assert counts() == {"old": 5, "new": 7}
    assert "also holds 5 samples that OProfile wrote" in opreport().stderr


def test_mutated_files_never_crash_a_report():
    demo = legacy.unpack_fixtures()
    files = sorted(path for path in (demo / "s1/samples/cg").rglob("CPU_*"))
    generator = random.Random(6)
    for _ in range(15):
        for path in files:
            data = bytearray(path.read_bytes())
            data[generator.randrange(8, 400)] = generator.randrange(256)
            path.write_bytes(data)
        done = opreport(f"--session-dir={demo}/s1", "--root=root", "-cg", "session:cg", status=None)
        assert done.stdout if done.returncode == 0 else "No sample found" in done.stderr
