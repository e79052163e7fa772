# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs operf on real programs, and reads the results. Tolerances allow for a noisy machine."""
import collections
import contextlib
import functools
import math
import os
import pathlib
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

from support import build, program, run

IS_ROOT = os.geteuid() == 0
PARANOID = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())
NOBODY = pwd.getpwnam("nobody")
SAMPLES = pathlib.Path("oprofile_data/samples")

MARKS = [
    pytest.mark.sampling,
    pytest.mark.usefixtures("work"),
    pytest.mark.skipif(not IS_ROOT and PARANOID > 2, reason="perf_event is closed to this user"),
]
as_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")


def operf(*args, **options):
    return run("operf", "-e", "TIMER", *args, **options)


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen([program(command[0]), *map(str, command[1:])], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def recording(*args, **options):
    with started("operf", "-e", "TIMER", *args, **options) as process:
        assert any("operf: Profiler started" in line for line in process.stderr)
        yield process


def counts(*args):
    """The samples of each last word of a report's top-level rows."""
    found = collections.Counter()
    for line in run("opreport", "-n", *args).stdout.splitlines():
        if not line.startswith("\t"):
            found[line.split()[-1]] += int(line.split()[0])
    return found


def assert_shares(found, points=None, **expected):
    """Within `points`, or else five standard errors and two points for the machine's noise."""
    total = sum(found[name] for name in expected)
    assert total > 100, found
    for name, share in expected.items():
        allowed = points or 2 + 5 * math.sqrt(share * (100 - share) / total)
        assert abs(100 * found[name] / total - share) <= allowed, found


def logged(label):
    return int(re.findall(rf"Nr\. {label}: (\d+)", (SAMPLES / "operf.log").read_text())[-1])


def wait_for_samples(minimum):
    """Waits until a report shows that many."""
    deadline = time.monotonic() + 60
    while True:
        text = run("opreport", "-n", "-m", "lib", status=None).stdout
        if sum(int(line.split()[0]) for line in text.splitlines()) >= minimum:
            return
        assert time.monotonic() < deadline
        time.sleep(0.1)


def spinner(name, *flags):
    """Every one of these lies at the same address."""
    return build("spinner.c", name, f"-DNAME=in_{name}", "-no-pie", *flags)


def become_user(work):
    """Returns a function that runs our commands as an ordinary user."""
    if PARANOID > 2:
        pytest.skip("perf_event is closed to ordinary users")
    who = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if IS_ROOT else {}
    if IS_ROOT:
        os.chown(work, NOBODY.pw_uid, NOBODY.pw_gid)

    def as_user(name, *args, **options):
        return run(shutil.copy(program(name), work), *args, **who, **options)
    return as_user


def folded(*args):
    """The samples of each stack, as a tuple of names from its root, without inlined functions."""
    lines = run("opexport", "--format=folded", "--no-inlines", *args).stdout.splitlines()
    return collections.Counter({tuple(stack.split(";")): int(count)
                                for stack, count in (line.rsplit(" ", 1) for line in lines)})


def under(stacks, *names):
    """The samples whose stacks have these functions, each calling the next."""
    return sum(count for stack, count in stacks.items()
               if any(stack[at:at + len(names)] == names for at in range(len(stack))))


@functools.cache
def why_no_bpf():
    with tempfile.TemporaryDirectory() as folder:
        trial = operf("--unwind=bpf", "-d", folder, "true", status=None)
    assert trial.returncode == 0 or "did not take it" not in trial.stderr, trial.stderr
    return trial.stderr.splitlines()[0] if trial.returncode else None


def require_method(method):
    if method == "bpf" and why_no_bpf():
        pytest.skip(why_no_bpf())
