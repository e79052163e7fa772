# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to print a kernel trace."""
import filecmp
import os
import shutil
import sys

from measuring import (BUILD, MB, TESTS, Failure, interleave, measure, output, ratio, ratio_text,
                       row, spread, verdict)

MAX_ROUNDS = 7
OURS = [str(BUILD / "bin/optrace"), "report", "-i", "events.dat"]
THEIRS = ["trace-cmd", "report", "-i", "events.dat"]


def write_trace(events: int) -> None:
    output([sys.executable, str(TESTS / "trace_dat.py"), str(events), "events.dat"])


def peak_bytes(command: list[str]) -> int:
    """Watches the process itself: the usage that wait4() gives begins at this script's size."""
    pid = os.posix_spawnp(command[0], command, os.environ, file_actions=[
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)])
    peak = 0
    while not os.waitpid(pid, os.WNOHANG)[0]:
        with open(f"/proc/{pid}/status") as status:
            peak = next((int(line.split()[1]) * 1024 for line in status
                         if line.startswith("VmHWM")), peak)
    return peak


def trace_report(rounds: int) -> None:
    """optrace report on a million tracepoint events of six kinds, from a written file"""
    if not shutil.which("trace-cmd"):
        raise Failure("trace-cmd is not installed; run utils/install-packages bench")
    write_trace(10**6)
    measure(THEIRS)
    os.rename("output.log", "theirs.log")
    measure(OURS)
    if not filecmp.cmp("output.log", "theirs.log", shallow=False):
        raise Failure("optrace and trace-cmd print different reports")
    os.unlink("theirs.log")
    costs = interleave({"optrace report": OURS, "trace-cmd report": THEIRS},
                       min(rounds, MAX_ROUNDS))
    peaks = [peak_bytes(OURS), peak_bytes(THEIRS)]
    for (name, each), peak in zip(costs.items(), peaks):
        row(name, f"{spread([cost.wall for cost in each], ' s')}, {peak / MB:.1f} MB of memory")
    ours, theirs = ([cost.wall for cost in each] for each in costs.values())
    verdict("trace-cmd / Oprism", ratio_text(theirs, ours), ">= 1.5", ratio(theirs, ours) >= 1.5)
    write_trace(4 * 10**6)
    growth = peak_bytes(OURS) / peaks[0]
    os.unlink("events.dat")
    verdict("memory, 4 million / 1", f"{growth:8.2f}", "<= 1.1", growth <= 1.1)


BENCHMARKS = [trace_report]
