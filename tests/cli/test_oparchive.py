# SPDX-License-Identifier: GPL-2.0-or-later
"""An archive must give the same reports once everything that it was made from has gone."""
import os
import pathlib
import shutil

import pytest

import legacy
from reports import (ANONYMOUS, DISASSEMBLES, MODULE, Binary, Calls, Session, counts, opannotate,
                     opreport, record)
from support import WORKLOADS, needs, run

pytestmark = pytest.mark.usefixtures("work")
REPORTS = [(opreport, "-f"), (opreport, "-dgf", "--inlines"), (opannotate, "-s", "--inclusive"),
           *[(opannotate, "-a", "-s")] * DISASSEMBLES]


def oparchive(*args, **options):
    return run("oparchive", "--session-dir=data", *args, **options)


def files(top):
    return {str(path.relative_to(top)) for path in pathlib.Path(top).rglob("*") if path.is_file()}


def reports(*spec, views=REPORTS):
    done = [command(*args, *spec) for command, *args in views]
    return [[line for line in (each.stdout + each.stderr).splitlines()
             if "Command line" not in line] for each in done]


def compile_nest(*flags, output="nest"):
    shutil.copytree(WORKLOADS / "nest", "src", dirs_exist_ok=True)
    run("gcc", "-O2", "-g", "-o", output, "main.c", "other.c", *flags, cwd="src")
    return Binary(pathlib.Path("src", output).resolve())


def sample_everywhere(binary, name="current"):
    session = Session()
    image = session.image(binary.path)
    for function, (start, size) in binary.symbols.items():
        if size and binary.segments[1][1] <= start < sum(binary.segments[1][1:]):
            for address in binary.addresses(function):
                session.sample(image, binary.offset_of(address), 1)
    session.write(name)


def separate_debug_file():
    run("objcopy", "--only-keep-debug", "nest", "nest.dbg", cwd="src")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=nest.dbg", "nest", cwd="src")


def package():
    run("llvm-dwp", "-o", "nest.dwp", "nest-main.dwo", "nest-other.dwo", cwd="src")
    for path in pathlib.Path("src").glob("*.dwo"):
        path.unlink()


def share_dwarf():
    shutil.copy("src/nest", "src/twin")
    run("dwz", "-m", "shared.debug", "nest", "twin", cwd="src")


@pytest.mark.parametrize("flags, change", [
    ("", None), ("", separate_debug_file), ("-Wl,--build-id=none", separate_debug_file),
    ("-gsplit-dwarf", None), ("-fdebug-prefix-map=WORK/src=../WORKNAME/src", None),
    pytest.param("-gsplit-dwarf -gdwarf-4", package, marks=needs("llvm-dwp")),
    pytest.param("", share_dwarf, marks=needs("dwz"))])
def test_reports_need_nothing_else(work, flags, change):
    binary = compile_nest(*flags.replace("WORKNAME", work.name).replace("WORK", str(work)).split())
    if change:
        change()
    sample_everywhere(binary)
    before = reports()
    assert any("(inlined)" in line for line in before[1]) and "warning" not in str(before)
    listed = oparchive("-l").stdout.splitlines()
    assert str(binary.path) in listed and all(map(os.path.isfile, listed))
    oparchive("-o", "packed")
    assert len(files("packed")) == len(listed)
    shutil.rmtree("src")
    shutil.rmtree("data")
    os.rename("packed", "moved")
    assert reports("archive:moved") == before


def test_two_builds_of_one_path():
    first = compile_nest("-O0")
    record(first, "previous", main=3)
    os.renames("src/nest", "saved/nest")
    record(compile_nest(), main=4)
    oparchive("-o", "packed", "-p", "saved", "--no-sources", "session:previous,current")
    assert not [name for name in files("packed") if name.endswith(".c")]
    shutil.rmtree("src")
    assert counts("-l", "archive:packed", "session:previous") == {"main": 3}
    assert counts("-l", "archive:packed") == {"main": 4}


def test_only_the_selected_samples_go_in_with_all_that_they_had():
    session = Calls()
    private = session.image("/opt/private", identity="")
    code = session.image("anon", ANONYMOUS, "", (100, 0x1000, 0x2000))
    session.call("main libx.so:f", 3, cpu=2).call(["main", (code, 8)], 2).call("main g", 9, cpu=1)
    session.define("code", 1, 0x1000, 64, 0, 0, "jitted")
    session.sample(private, 0, 50, session.thread(private, 7, name="secret"))
    session.add("note", "Only user code was sampled.").add("loss", 1, 4).write()
    for path in pathlib.Path("data/samples/current").iterdir():
        path.chmod(0o600)
    oparchive("-o", "packed", "image:demo", "cpu:0,2")
    script = [run("opexport", "--session-dir=data", "--format=script", *spec)
              for spec in (["image:demo", "cpu:0,2"], ["archive:packed"])]
    assert script[0].stdout == script[1].stdout and "jitted" in script[1].stdout
    assert "Only user code" in script[1].stderr and "4 of 9 samples" in script[1].stderr
    segment, = pathlib.Path("packed").rglob("*.oprism")
    assert segment.stat().st_mode & 0o077 == 0
    dump = run("dump_session", segment.parent).stdout
    assert "libx.so" in dump and "secret" not in dump and "private" not in dump


def test_slices_keep_their_times():
    session = Session(binned=True)
    for second in 1, 4, 6, 9:
        session.sample(session.image("/opt/app"), second, second,
                       time=(1700000000 + second) * 10**9)
        if second == 4:
            session.add("flush")
    session.write()
    oparchive("-o", "packed")
    assert counts("archive:packed", "time:2-7") == counts("time:2-7") == {"app": 5}


def test_the_order_of_events_and_the_start_of_a_session_stay():
    start = 1700000000 * 10**9
    session = Session()
    first, second = session.event("first", 1, 3), session.event("second", 1, 3)
    session.sample(session.image("/opt/other"), 0, 1, event=first).write()
    session = Session(start=start + 50 * 10**9)
    app = session.image("/opt/app")
    first, second = session.event("first", 1, 3), session.event("second", 1, 3)
    for event in second, first:
        session.sample(app, 0, event, event=event, time=start + 51 * 10**9)
    session.write()
    oparchive("-o", "packed", "image:app")
    assert opreport("archive:packed", "time:50-52").stdout == opreport("time:50-52").stdout


def test_oprofiles_sessions():
    demo = legacy.unpack_fixtures()
    where = f"--session-dir={demo}/s1", "--root=root", "session:cg"
    views = [(opreport, "-cg"), (opannotate, "-s")]
    before = reports(*where, views=views)
    oparchive("-o", "packed", *where)
    oparchive("-o", "own", "-x", *where)
    shutil.rmtree("root")
    assert reports("archive:packed", "session:cg", views=views) == before
    assert files("packed") > {"opt/demo/libmix.so", "opt/demo/mix.c", "var/lib/oprofile/abi"}
    assert not [name for name in files("own") if "mix" in name]


@needs("ld.lld")
def test_a_module():
    os.mkdir("modules")
    run("gcc", "-g", "-O1", "-c", WORKLOADS / "nest/other.c")
    run("ld.lld", "-r", "--build-id=0x01020304", "-o", "modules/my-driver.ko", "other.o")
    session = Session()
    session.sample(session.image("my_driver", MODULE, "build-id:01020304"), 0, 1).write()
    before = opreport("-lg", "-p", "modules").stdout
    oparchive("-o", "packed", "-p", "modules")
    shutil.rmtree("modules")
    assert opreport("-lg", "archive:packed").stdout == before and ":" in before.splitlines()[-1]


def test_nothing_is_written_outside_or_replaced(work):
    binary = compile_nest(f"-fdebug-prefix-map={work}/src=/../..{work}/src")
    session = Session()
    for path in f"/../../..{binary.path}", f"../{work.name}/src/nest":
        session.sample(session.image(path), binary.offset("main"), 1)
    session.write()
    os.makedirs("deep/outside")
    before = files(".")
    oparchive("-o", "deep/packed")
    assert {name for name in files(".") if not name.startswith("deep/packed/")} == before
    assert "has a session named current" in oparchive("-o", "deep/packed", status=1).stderr

    os.mkdir("linked")
    os.symlink(work / "deep/outside", f"linked/{work.parts[1]}")
    pathlib.Path("linked", work.name, "src").mkdir(parents=True)
    pathlib.Path("linked", work.name, "src/nest").write_text("mine")
    assert "is left out" in oparchive("-o", "linked").stderr
    assert pathlib.Path("linked", work.name, "src/nest").read_text() == "mine"
    assert counts("-l", "archive:linked") == {"main": 1}
    os.mkdir("trap")
    os.symlink(work / "deep/outside", "trap/var")
    assert "No link" in oparchive("-o", "trap", status=1).stderr
    assert not os.listdir("deep/outside")


def test_a_foreign_archive_cannot_collect_local_files(work):
    record(compile_nest(), main=1)
    oparchive("-o", "theirs", "--no-sources")
    oparchive("-o", "ours", "archive:theirs")
    os.symlink(work / "src/main.c", f"theirs{work}/src/main.c")
    oparchive("-o", "linked", "archive:theirs")
    assert not [name for name in files("ours") | files("linked") if name.endswith((".c", ".h"))]


@pytest.mark.parametrize("args", ["", "-o /", "-o data/x nothing", "-o /dev/null/x", "-l { } { }"])
def test_refusals(args):
    Calls().call("f").write()
    assert "error: " in oparchive(*args.split(), status=1).stderr
