# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to import perf.data."""
import os
import re
import signal
import subprocess
import time

from measuring import (BUILD, MB, SESSION, TESTS, Failure, interleave, measure, output, ratio,
                       ratio_text, row, spread, verdict)
from reporting import PYTHON, mixed

MAX_ROUNDS = 3  # perf needs minutes for one
OPIMPORT = [str(BUILD / "bin/opimport"), "big.data"]
RECORD = ["perf", "record", "-q", "-o", "big.data"]
REPORT = ["perf", "report", "--stdio", "-i", "big.data"]


def record_until(size: float, options: list[str]) -> None:
    with subprocess.Popen([*RECORD, *options]) as perf:
        while perf.poll() is None and not (os.path.exists("big.data") and
                                           os.path.getsize("big.data") >= size):
            time.sleep(0.02)
        perf.send_signal(signal.SIGINT)
    if not os.path.exists("big.data") or os.path.getsize("big.data") < size:
        raise Failure(f"perf record {' '.join(options)} ended too soon")


def describe_import() -> None:
    with open("output.log", errors="replace") as log:
        found = re.search(r"Imported (\d+) samples", log.read())
    stored = sum(path.stat().st_size for path in SESSION.glob("samples/current/*"))
    row(f"{os.path.getsize('big.data') / MB:.0f} MB",
        f"{found[1] if found else '?':>8} samples, which take {stored / MB:.1f} MB in the session")


def compare(options: list[str], rounds: int) -> None:
    peaks = []
    for size in 100 * MB, 1000 * MB:
        record_until(size, options)
        measure(OPIMPORT)
        describe_import()
        costs = interleave({"opimport": OPIMPORT, "perf report": REPORT}, min(rounds, MAX_ROUNDS))
        os.unlink("big.data")
        for name, each in costs.items():
            row(name, f"{spread([cost.wall for cost in each], ' s')}, "
                      f"{max(cost.peak_bytes for cost in each) / MB:.1f} MB of memory")
        ours, theirs = ([cost.wall for cost in each] for each in costs.values())
        verdict("perf / Oprism", ratio_text(theirs, ours), ">= 1", ratio(theirs, ours) >= 1)
        peaks.append(max(cost.peak_bytes for cost in costs["opimport"]))
    growth = peaks[1] / peaks[0]
    verdict("memory, 1 GB / 100 MB", f"{growth:8.2f}", "<= 2", growth <= 2)


def import_flat(rounds: int) -> None:
    """opimport on samples without stacks, which are the most to a megabyte: every page fault"""
    faults = "import mmap\nwhile True: mmap.mmap(-1, 1 << 20)[::4096] = bytes(256)"
    compare(["-e", "page-faults", "-c", "1", "-m", "1024", PYTHON, "-c", faults], rounds)


def import_chains(rounds: int) -> None:
    """opimport on perf's frame-pointer chains, 40 calls deep"""
    output(["gcc", "-O0", "-o", "framed", str(TESTS / "workloads/deep.c")])
    compare(["-e", "cpu-clock", "-F", "50000", "-g", "./framed", "36", str(10**9)], rounds)


def import_copies(rounds: int) -> None:
    """opimport on perf's copies of the stack of `mixed.py`"""
    compare(["-e", "cpu-clock", "-F", "4000", "--call-graph", "dwarf", *mixed(10**6)], rounds)


BENCHMARKS = [import_flat, import_chains, import_copies]
