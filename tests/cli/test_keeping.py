# SPDX-License-Identifier: GPL-2.0-or-later
"""Sampled binaries are kept, so that reports describe the code that ran."""
import os
import pathlib
import shutil
import stat
import time

import pytest

from recorders import (MARKS, NOBODY, as_root, assert_shares, become_user, counts, operf,
                       recording, spinner, started)
from reports import build_id
from support import build, run

pytestmark = MARKS
SHELF = pathlib.Path("oprofile_data/binaries")


def copy_of(path):
    return SHELF / f"build-id-{build_id(path)}"


def kept():
    return {path.read_bytes() for path in SHELF.glob("*")}


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_a_program_that_is_rebuilt_or_deleted_afterwards(flags):
    program = spinner("old", *flags)
    operf(program, 200000)
    spinner("new", *flags).rename(program)
    assert counts("-l")["in_old"] > 100
    program.unlink()
    assert counts("-l")["in_old"] > 100
    assert "spin.h" in run("opreport", "-ldg").stdout


def test_a_program_that_is_upgraded_during_the_run():
    spinner("old"), spinner("new")
    operf("sh", "-c", "cp old app; ./app 300000; rm app; cp new app; ./app 300000; rm app")
    assert_shares(counts("-l"), in_old=50, in_new=50)


def test_a_program_that_was_replaced_before_the_recording():
    with started(spinner("old"), 60000000) as process:
        spinner("new").rename("old")
        with recording("--pid", process.pid) as recorder:
            time.sleep(0.4)
            process.kill()
            recorder.wait(60)
    found = counts("-l")
    assert found["in_old"] > 50 and "in_new" not in found


@as_root
def test_a_container_with_another_program_at_the_same_path():
    outside, inside = spinner("outside"), spinner("inside")
    container = ["unshare", "--mount", "--pid", "--fork", "sh", "-c",
                 f'mount --bind {inside} {outside} && exec "$@"', "sh"]
    if run(*container, "true", status=None).returncode:
        pytest.skip("namespaces are not allowed here")
    operf(*container, outside, 500000)
    inside.unlink()
    found = counts("-l")
    assert found["in_inside"] > 300 and "in_outside" not in found


def test_a_session_directory_reports_elsewhere_and_gains_from_a_later_debug_file():
    whole = spinner("whole")
    run("strip", "-o", "stripped", whole)
    pathlib.Path("later").mkdir()
    whole.rename("later/stripped")
    operf("./stripped", 200000)
    pathlib.Path("stripped").unlink()
    shutil.move("oprofile_data", "moved")
    assert any(name.startswith("stripped+0x") for name in counts("-l", "--session-dir=moved"))
    assert counts("-l", "--session-dir=moved", "-p", "later")["in_whole"] > 100


def test_the_vdso_is_kept_and_named():
    pathlib.Path("clock.c").write_text(
        "#include <time.h>\nint main(void) { struct timespec t; for (int i = 0; i < 10000000; i++)"
        " clock_gettime(CLOCK_MONOTONIC_COARSE, &t); }")
    operf("-F", 10000, build(pathlib.Path("clock.c").resolve()))
    found = counts("-l", "lib-image:*vdso*")
    assert "clock_gettime" in found.most_common(1)[0][0]


def test_each_build_is_copied_once_and_only_if_sampled():
    program, idle = spinner("busy"), spinner("idle", "-shared", "-fPIC", "-pie")
    operf("env", f"LD_PRELOAD={idle}", program, 100000)
    first = copy_of(program).stat()
    shutil.copy(program, "twin")
    operf("./twin", 100000)
    assert copy_of(program).stat().st_ino == first.st_ino
    assert program.read_bytes() in kept() and idle.read_bytes() not in kept()


def test_the_limit_is_kept_and_stated():
    program = spinner("large")
    os.truncate(program, 1 << 40)
    operf("--keep-binaries=64M", program, 200000)
    assert not copy_of(program).exists()
    report = run("opreport", "-l")
    assert "in_large" in report.stdout and "Raise --keep-binaries" in report.stderr


def test_without_copies_another_build_is_refused():
    program = spinner("old")
    operf("--keep-binaries=0", program, 200000)
    spinner("new").rename(program)
    report = run("opreport", "-l")
    assert not SHELF.exists() and "in_new" not in report.stdout and "has changed" in report.stderr


def test_copies_of_old_runs_make_room():
    for name in "abcd":
        program = spinner(name, "-static")
        limit = int(2.5 * program.stat().st_size)
        operf(f"--keep-binaries={limit}", program, 100000)
        assert copy_of(program).exists()
        assert sum(path.stat().st_size for path in SHELF.iterdir()) <= limit
    assert copy_of("c").exists() and not copy_of("a").exists()


def test_a_copy_that_is_needed_stays_whatever_its_name():
    """As numbers, these IDs come in the opposite order to that of their text."""
    ids = ["9aaa", "80aa", "700a", "6000"]
    for index, digits in enumerate(ids):
        program = spinner(f"p{index}", "-static", f"-Wl,--build-id=0x{digits}{'ab' * 18}")
        operf("--append", f"--keep-binaries={int(3.5 * program.stat().st_size)}", program, 100000)
    assert [copy_of(f"p{index}").exists() for index in range(4)] == [True, True, True, False]


@pytest.mark.parametrize("text", ["", "-1", "1X", "1.5G", "99999999999T"])
def test_a_bad_limit(text):
    assert "such as 500M" in operf(f"--keep-binaries={text}", "true", status=1).stderr


@pytest.mark.parametrize("swap", ["mkfifo app", "ln -s secret app", "cp secret app", "mkdir app"])
def test_what_takes_a_programs_place_is_not_copied(swap):
    spinner("real"), spinner("secret")
    operf("-F", 10000, "sh", "-c",
          f"for i in $(seq 20); do rm -rf app; cp real app; ./app 2000; rm app; {swap}; done")
    assert pathlib.Path("secret").read_bytes() not in kept() and "in_secret" not in counts("-l")


def test_a_program_with_damaged_sections_is_still_counted():
    program = spinner("bent")
    data = bytearray(program.read_bytes())
    data[40:48], data[58:64] = b"\xff" * 8, b"\xff" * 6  # where they are, and how many
    program.write_bytes(data)
    operf(program, 200000)
    assert counts("-l").total() > 100


@as_root
def test_a_copy_gives_nobody_more_than_its_original():
    public, private = spinner("public"), spinner("private")
    private.chmod(0o700)
    operf("sh", "-c", f"{public} 100000; {private} 100000")
    assert copy_of(public).stat().st_mode & stat.S_IROTH
    assert stat.S_IMODE(copy_of(private).stat().st_mode) == 0o600


def test_a_link_in_place_of_the_shelf_is_not_followed():
    SHELF.parent.mkdir()
    pathlib.Path("elsewhere").mkdir()
    SHELF.symlink_to("../elsewhere")
    operf(spinner("app"), 100000)
    assert not os.listdir("elsewhere") and "not a link" in run("opreport").stderr


def test_an_ordinary_user_keeps_binaries_too(work):
    program = spinner("mine")
    become_user(work)("operf", "-e", "TIMER", program, 200000)
    assert copy_of(program).stat().st_uid in (NOBODY.pw_uid, os.geteuid())
    program.unlink()
    assert counts("-l")["in_mine"] > 100


@pytest.mark.parametrize("scope", [[], pytest.param(["--system-wide"], marks=as_root)])
def test_two_programs_with_one_build_id(scope):
    for name in "encode", "decode":
        spinner(name, "-Wl,--build-id=0x0123456789").rename("app")
        operf(*scope, "./app", 200000)
    pathlib.Path("app").unlink()
    old, new = counts("-l", "session:previous"), counts("-l")
    assert old["in_encode"] > 100 and new["in_decode"] > 100 and "in_encode" not in new
