# SPDX-License-Identifier: GPL-2.0-or-later
"""Names for generated code, from perf maps and jitdumps; and for code that was moved."""
import contextlib
import os
import pathlib
import platform
import time

import pytest

from recorders import (MARKS, NOBODY, SAMPLES, as_root, assert_shares, counts, operf, recording,
                       started)
from support import build, needs, run

pytestmark = MARKS
REUSE = ["load=first", "run=300", "load=second", "run=300"]


@pytest.fixture(autouse=True)
def toy(work):
    return build("toy_jit.c")


def map_of(pid):
    return pathlib.Path(f"/tmp/perf-{int(pid)}.map")


def record(*script, prefix=()):
    """Leaves none of the runtime's files for the report."""
    pid = operf(*prefix, "./toy_jit", *script).stdout
    if not prefix:
        map_of(pid).unlink(missing_ok=True)
    for dump in pathlib.Path().glob("jit-*.dump"):
        dump.unlink()


def notices():
    return run("opreport", "-l").stderr


@contextlib.contextmanager
def attached(*script):
    """A running toy, and its map's path."""
    with started("./toy_jit", *script) as process:
        path = map_of(process.stdout.readline())
        try:
            yield process, path
        finally:
            path.unlink(missing_ok=True)


@pytest.mark.parametrize("clock", ["", "wall", pytest.param("cycles", marks=pytest.mark.skipif(
    platform.machine() != "x86_64", reason="only x86-64 has that clock"))])
def test_a_jitdump_tells_functions_at_one_address_apart(clock):
    record("map", f"dump={clock}", *REUSE)
    assert_shares(counts("-l"), first=50, second=50)
    assert "overlap" not in notices()


def test_with_only_a_map_the_later_entry_wins_and_the_overlap_is_flagged():
    record("map", *REUSE)
    found = counts("-l")
    assert found["second"] > 400 and "first" not in found
    assert "entries of a perf map overlap" in notices()


def test_names_are_one_image_and_stay_text():
    record("map", "load=a b\x1b[2J", "run=200", "many=1", "run=200")
    report = run("opreport", "-l")
    assert r"a b\x1b[2J" in report.stdout and "overlap" not in report.stderr
    assert run("opreport").stdout.count("jit (tgid:") == 1
    assert counts("-l", "lib-image:jit")["f1"] > 100


def test_the_entry_of_a_rewritten_map_is_the_later():
    record("map", "load=padding", "load=old", "flush", "run=400", "map", "load=new", "run=100")
    assert counts("-l")["new"] > 400


def test_each_run_has_the_names_that_it_read():
    with attached("load=unwritten", "run=60000") as (process, path):
        for name, flags in (("old", []), ("new", ["--append"])):
            path.write_text(f"0x200000000 0x40 {name}\n")
            began = time.time()
            with recording(*flags, "--pid", process.pid) as recorder:
                time.sleep(0.3)
                recorder.terminate()
                recorder.wait(60)
    whole, last = counts("-l"), counts("-l", f"time:@{began:.3f}-@{began + 600:.3f}")
    assert whole["old"] and whole["new"] == last["new"] > 0 and "old" not in last
    assert "overlap" not in notices()


def test_a_second_jitdump():
    record("dump", *REUSE[:2], "flush", "dump", *REUSE[2:])
    assert_shares(counts("-l"), first=50, second=50)


def test_the_unflushed_jitdump_of_a_running_process_draws_a_note():
    with attached("dump", "many=100", "run=60000") as (process, _):
        with recording("--pid", process.pid) as recorder:
            time.sleep(0.3)
            recorder.terminate()
            recorder.wait(60)
    assert "is cut short" in notices()


def test_moved_code_keeps_its_name():
    record("dump", "load=mover", "run=200", "move", "run=200")
    assert counts("-l")["mover"] > 300


def test_many_functions_and_a_change_of_protection():
    record("dump", "many=100000", "run=200", "protect", "run=200")
    assert counts("-l")["f100000"] > 350
    assert sum(path.stat().st_size for path in (SAMPLES / "current").iterdir()) < 20000


def test_without_a_log_the_report_says_how_to_get_one():
    record("load=unlogged", "run=200")
    assert "--perf-basic-prof" in notices()


def test_a_jitdump_that_was_cut_short_draws_a_note():
    record("dump", "load=early", "run=100", "many=100", "die")
    assert counts("-l")["early"] > 50 and "is cut short" in notices()


@as_root
@pytest.mark.parametrize("log", ["map", "dump"])
def test_a_container_that_has_gone(log):
    container = ["unshare", "--mount", "--pid", "--fork", "--time", "--monotonic=100000", "sh",
                 "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh"]
    if run(*container, "true", status=None).returncode:
        pytest.skip("namespaces are not allowed here")
    record(log, *REUSE, prefix=container)
    found = counts("-l")
    assert found["first"] + found["second"] > 400
    if log == "dump":
        assert_shares(found, first=50, second=50)


def test_a_runtime_that_was_already_running():
    with attached("dump", "load=old", "flush", "run=600", "load=new", "run=300") as (process, _):
        time.sleep(0.1)
        operf("--pid", process.pid)
    found = counts("-l")
    assert found["old"] > 100 and found["new"] > 200


@as_root
def test_the_daemon_keeps_the_times_that_it_would_bin():
    flag = "--session-dir=oprofile_data"
    run("opcontrol", flag, "--start", "--event=TIMER", f"--image={os.getcwd()}/toy_jit")
    try:
        run("./toy_jit", "dump", *REUSE)
    finally:
        run("opcontrol", flag, "--shutdown")
    assert_shares(counts("-l"), first=50, second=50)


@as_root
def test_a_map_that_is_written_after_its_samples_segment():
    flag = "--session-dir=oprofile_data"
    with attached("load=late", "run=60000") as (process, path):
        run("opcontrol", flag, "--start", "--event=TIMER", f"--image={os.getcwd()}/toy_jit")
        try:
            time.sleep(0.3)
            run("opcontrol", flag, "--dump")
            assert "late" not in counts("-l")
            path.write_text("0x200000000 0x40 late\n")
            run("opcontrol", flag, "--dump")
            found = counts("-l")
        finally:
            run("opcontrol", flag, "--shutdown")
    assert found["late"] > 0.9 * found.total()


def plant_link(path):
    pathlib.Path("other").write_text("200000000 40 planted\n")
    path.symlink_to(pathlib.Path("other").resolve())


def plant_stale(path):
    path.write_text("200000000 40 planted\n")
    os.utime(path, (0, time.time() - 60))


def plant_foreign(path):
    path.write_text("200000000 40 planted\n")
    os.chown(path, NOBODY.pw_uid, -1)


def plant_huge(path):
    path.write_text("200000000 40 planted\n")
    os.truncate(path, 1 << 40)


@pytest.mark.parametrize("plant, note", [
    (os.mkfifo, "not a regular file"), (plant_link, "not a regular file"),
    (plant_stale, "older than the process"), (plant_huge, "larger than 4 GiB"),
    pytest.param(plant_foreign, "belongs to another user", marks=as_root)])
def test_a_map_that_cannot_be_trusted(plant, note):
    with attached("load=real", "run=60000") as (process, path):
        plant(path)
        with recording("--pid", process.pid) as recorder:
            time.sleep(0.5)
            process.kill()
            assert recorder.wait(60) == 0
    assert "planted" not in counts("-l") and note in notices()


THIRDS = """
function heavy(x) {
  for (let i = 0; i < 2000000; i++) x = (Math.imul(x, 1103515245) + 12345) | 0;
  return x;
}

function light(x) {
  for (let i = 0; i < 1000000; i++) x = (Math.imul(x, 1103515245) + 12345) | 0;
  return x;
}

let sink = 0;
for (let round = 0; round < 200; round++) sink = light(heavy(sink));
process.stdout.write(String(process.pid));
"""


@needs("node")
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_javascript(flag):
    pathlib.Path("thirds.js").write_text(THIRDS)
    map_of(operf("node", flag, "--no-turbo-inlining", "thirds.js").stdout).unlink(missing_ok=True)
    found = {"heavy": 0, "light": 0}
    for line in run("opreport", "-ln").stdout.splitlines():
        for name in found:
            if f"{name} " in line and "thirds.js" in line:
                found[name] += int(line.split()[0])
    assert_shares(found, heavy=67, light=33)


def test_text_that_was_moved_to_anonymous_memory():
    operf(build("moved_text.c"), 300)
    assert counts("-l")["hot"] > 200 and "inferred" in notices()


def test_text_that_was_moved_before_the_recording():
    with started(build("moved_text.c"), 800) as process:
        process.stdout.readline()
        operf("--pid", process.pid)
    assert counts("-l")["hot"] > 200 and "inferred" in notices()
