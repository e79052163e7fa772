# SPDX-License-Identifier: GPL-2.0-or-later
"""operf --wall: time on and off the CPU in one profile."""
import pathlib
import subprocess
import time

import pytest

from recorders import (MARKS, as_root, assert_shares, become_user, folded, operf, recording,
                       require_method, under)
from support import build, run

pytestmark = MARKS
PARTS = "spinning", "sleeping", "locking"


def parts(stacks):
    return {name: under(stacks, "main", name) for name in PARTS}


@as_root
@pytest.mark.parametrize("method, naps", [("bpf", 1), ("copy", 1), ("bpf", 2000)])
def test_spinning_sleeping_and_locking_are_thirds(method, naps):
    """2,000 naps are each shorter than the period."""
    require_method(method)
    operf("--wall", f"--unwind={method}", build("waiter.c"), 400, naps)
    found = parts(folded())
    assert_shares(found, points=7, **dict.fromkeys(PARTS, 100 / 3))
    assert 380 < found["locking"] < 700
    blocked = parts(folded("state:blocked"))
    assert blocked["spinning"] < 20 and blocked["locking"] > 0.8 * found["locking"]


@as_root
def test_short_threads_keep_their_time_on_the_cpu():
    operf("--wall", build("stacks.c"), 600000, "short_threads")
    assert 400 < under(folded("state:running"), "briefly") < 900


def test_an_ordinary_user_sees_where_threads_block(work):
    began = time.monotonic()
    become_user(work)("operf", "--wall", build("waiter.c"), 400)
    elapsed, stacks = 1000 * (time.monotonic() - began), folded()
    found = parts(stacks)
    assert 380 < found["sleeping"] < 600 and 380 < found["locking"] < 600 and found["spinning"] > 80
    assert 1150 < stacks.total() - under(stacks, "holding") < elapsed


def test_a_thread_that_was_already_asleep():
    with subprocess.Popen(["sleep", "100"]) as target:
        try:
            while "nanosleep" not in pathlib.Path(f"/proc/{target.pid}/wchan").read_text():
                time.sleep(0.01)
            began = time.monotonic()
            with recording("--wall", "--pid", target.pid) as recorder:
                time.sleep(0.3)
                recorder.terminate()
                recorder.wait()
            elapsed = 1000 * (time.monotonic() - began)
        finally:
            target.kill()
    (stack, count), = folded().items()
    assert "nanosleep" in stack[-2] and stack[-1] == "[blocked]" and 290 < count < elapsed


def test_what_wall_cannot_go_with():
    assert "--pid" in run("operf", "--wall", "-s", "true", status=1).stderr
    assert "TIMER" in run("operf", "--wall", "-e", "page-faults:1", "true", status=1).stderr
