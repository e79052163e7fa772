# SPDX-License-Identifier: GPL-2.0-or-later
"""opgprof's files, as the real gprof reads them."""
import pathlib
import re

import pytest

import legacy
from reports import Binary, Session, record
from support import build, needs, run

pytestmark = [pytest.mark.usefixtures("work"), needs("gprof")]


def opgprof(*args, **options):
    return run("opgprof", "--session-dir=data", *args, **options)


def flat(binary, file="gmon.out"):
    """From each function to its own samples, and to its calls."""
    text = run("gprof", "-b", "-p", binary, file).stdout
    assert "Each sample counts as 1 samples." in text
    lines = [line.split() for line in text.split("name")[1].splitlines()[1:]]
    return {line[-1]: (float(line[2]), int(line[3]) if len(line) > 4 else 0) for line in lines}


def test_oprofiles_recording():
    demo = legacy.unpack_fixtures()
    where = f"--session-dir={demo}/s1", "--root=root", "session:cg"
    assert "77 of 453 samples" in opgprof(*where, "/opt/demo/demo").stderr
    assert flat(demo / "demo") == {"heavy": (282, 282), "light": (94, 94), "driver": (0, 453)}
    opgprof(*where, "libmix.so", "-o", "mix.out")
    assert flat(demo / "libmix.so", "mix.out") == {"lib_mix": (77, 0)}


@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_large_counts_threshold_and_arcs(flags):
    binary, session = Binary(build("split.c", None, flags)), Session()
    image = session.image(binary.path)
    stack = session.stack((image, binary.offset("main", 8)))
    session.sample(image, binary.offset("heavy", 4), 200000, stack=stack)
    session.sample(image, binary.offset("light"), 7, stack=stack).write()
    opgprof()
    assert flat(binary.path) == {"heavy": (200000, 200000), "light": (7, 7)}
    assert re.search(r"200000/200000 +main", run("gprof", "-b", "-q", binary.path).stdout)
    assert "7 of 200007 samples" in opgprof("-t", "1").stderr
    assert flat(binary.path)["light"][0] == 0


@pytest.mark.parametrize("flags", ["-m64", "-m32"])
def test_functions_that_share_a_bin(flags, work):
    pathlib.Path("odd.s").write_text(".text\n" + "".join(
        f".globl {name}\n{name}: .fill 5, 1, 0x90\n.size {name}, 5\n.type {name}, @function\n"
        for name in ("first", "second", "third", "last")))
    if run("gcc", flags, "-nostdlib", "-static", "-Wl,-e,0", "-o", "odd", "odd.s",
           status=None).returncode:
        pytest.skip(f"gcc has no {flags}")
    binary, session = Binary(work / "odd"), Session()
    for name, count in ("first", 1), ("second", 10), ("third", 100):
        for past in range(5):
            session.sample(session.image(binary.path), binary.offset(name, past), count)
    session.write()
    opgprof()
    assert flat("odd") == {"first": (5, 0), "second": (50, 0), "third": (500, 0)}


def test_weights_count():
    binary, session = Binary(build("split.c")), Session()
    image = session.image(binary.path)
    session.sample(image, binary.offset("heavy"), 10, weight=9000)
    session.sample(image, binary.offset("light"), 90, weight=1000).write()
    opgprof()
    assert flat(binary.path) == {"heavy": (90, 0), "light": (10, 0)}


def test_what_gprof_cannot_take_is_refused():
    session = Session()
    session.sample(session.image("/opt/one"), 0, 1).sample(session.image("/opt/two"), 0, 1)
    session.sample(session.image("/opt/two"), 0, 1, event=session.event("faults", 1, 3)).write()
    pathlib.Path("gmon.out").write_text("earlier")
    assert "one event" in opgprof(status=1).stderr
    assert "/opt/one, /opt/two. Name one" in opgprof("event:TIMER", status=1).stderr
    assert "needs the sampled build" in opgprof("one", status=1).stderr
    assert pathlib.Path("gmon.out").read_text() == "earlier"


def test_what_gprof_would_misname_is_left_out_even_with_a_debug_file(work):
    names = {"plain": 1, "plain.cold": 2, "f.isra.0": 4, "main.Go": 8, "last": 16}
    pathlib.Path("dots.s").write_text(".text\n.globl main.Go\n" + "".join(
        f"{name}: .fill 16, 1, 0x90\n.size {name}, 16\n.type {name}, @function\n"
        for name in names))
    run("gcc", "-nostdlib", "-static", "-Wl,-e,0", "-o", "dots", "dots.s")
    binary = Binary(work / "dots")
    run("objcopy", "--only-keep-debug", "dots", "dots.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=dots.debug", "dots")
    record(binary, **names)
    notes = opgprof().stderr
    assert "6 of 31 samples" in notes and f"Give gprof this file: {work}/dots.debug" in notes
    assert flat("dots.debug") == {"plain": (1, 0), "main.Go": (8, 0), "last": (16, 0)}
