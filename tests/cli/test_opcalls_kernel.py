# SPDX-License-Identifier: GPL-2.0-or-later
"""What opcalls -k refuses. Its tracer is global, so the guests' tests have the rest."""
import os
import pathlib

import pytest

from support import BUILD, run

TRACERS = pathlib.Path("/sys/kernel/tracing/available_tracers")


def can_trace():
    return ((BUILD / "bin/optrace").exists() and os.geteuid() == 0 and
            (not TRACERS.exists() or "function_graph" in TRACERS.read_text()))


def assert_refused(work, *options, **how):
    run("opcalls", "record", "true")
    former = (work / "opcalls.data/calls").read_bytes()
    refusal = run("opcalls", "record", *options, "touch", "ran", status=1, **how).stderr
    assert [path.name for path in work.iterdir()] == ["opcalls.data"]
    assert os.listdir("opcalls.data") == ["calls"]
    assert (work / "opcalls.data/calls").read_bytes() == former
    return refusal


@pytest.mark.skipif(can_trace(), reason="-k might work here, with the host's own tracer")
@pytest.mark.parametrize("options", [["-k"], ["-K", "3"], ["-F", "vfs_read@kernel"]])
def test_a_refusal_comes_before_the_program_and_spares_the_former_trace(work, options):
    refusal = assert_refused(work, *options)
    assert "-k cannot trace the kernel: " in refusal
    assert any(reason in refusal for reason in
               ('no tracer "function_graph"', "run as root", "without libtracefs"))


@pytest.mark.parametrize("options, reason", [
    (["-K", "0"], "-K"),
    (["-k", "--ring=1M"], "does not go with --ring"),
    (["--kernel-buffer=1M"], "is for -k"),
    (["--kernel-buffer=1"], "from 8K to 1G"),
    (["-F", "@kernel"], "needs a name or a glob"),
    (["-N", "^vfs_(read|write)@kernel"], "needs a name or a glob")])
def test_bad_options(work, options, reason):
    assert reason in assert_refused(work, *options)
