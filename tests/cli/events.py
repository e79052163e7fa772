# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of events need to know about this machine."""
import json
import os
import pathlib

import pytest

from support import run

PMUS = pathlib.Path("/sys/bus/event_source/devices")
IS_ROOT = os.geteuid() == 0
PARANOID = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())
CPUS = sorted(os.sched_getaffinity(0))
# Asked of sysfs, so that a product which misses the counters fails instead of being skipped.
HAS_COUNTERS = (PMUS / "cpu").exists() or any(PMUS.glob("*/cpus"))

may_profile = pytest.mark.skipif(not IS_ROOT and PARANOID > 2,
                                 reason="perf_event is closed to this user")
as_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
with_counters = pytest.mark.skipif(not HAS_COUNTERS, reason="this machine has no hardware counters")
without_counters = pytest.mark.skipif(HAS_COUNTERS, reason="this machine has hardware counters")
with_tracepoints = pytest.mark.skipif(not IS_ROOT or not (PMUS / "tracepoint").exists(),
                                      reason="needs root, and a kernel with tracepoints")
with_uprobes = pytest.mark.skipif(not IS_ROOT or not (PMUS / "uprobe").exists(),
                                  reason="needs root, and a kernel with uprobes")
with_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def counted(*args, **options):
    """The rows of ocount's one report."""
    return json.loads(run("ocount", "--json", *args, **options).stdout)["events"]


def totals(*args, **options):
    return {row["event"]: row["count"] for row in counted(*args, **options)}
