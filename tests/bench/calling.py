# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to record every call of a program, and to sum them up."""
import pathlib
import re
import shutil

from measuring import (BUILD, MB, TESTS, Failure, interleave, measure, output, ratio, ratio_text,
                       row, spread, verdict)
from trace_reports import peak_bytes

CALLS = 7_049_155
MAX_REPORT_ROUNDS = 7
OPCALLS = str(BUILD / "bin/opcalls")
RECORDERS = {"opcalls": [OPCALLS, "record"], "uftrace": ["uftrace", "record"]}


def build() -> None:
    """The untraced program has no -pg, since glibc's mcount() would be at work in it."""
    if not shutil.which("uftrace"):
        raise Failure("uftrace is not installed; run utils/install-packages bench")
    for name, flags in ("calls", "-pg"), ("plain", ""):
        output(["gcc", "-O1", "-g", *flags.split(), "-o", name, str(TESTS / "workloads/calls.c")])


def forget() -> None:
    for name in RECORDERS:
        shutil.rmtree(f"{name}.data", ignore_errors=True)


def record_both(number: int) -> None:
    forget()
    for recorder in RECORDERS.values():
        measure([*recorder, "./calls", str(number)])


def calls_record(rounds: int) -> None:
    """opcalls record beside uftrace, on the 7 million calls of `calls 32`"""
    build()
    commands = {name: [*recorder, "./calls", "32"] for name, recorder in RECORDERS.items()}
    costs = interleave({**commands, "untraced": ["./plain", "32"]}, rounds, forget)
    for clock in "wall", "cpu":
        added = {name: [(getattr(cost, clock) - getattr(base, clock)) / CALLS * 1e9
                        for cost, base in zip(costs[name], costs["untraced"])] for name in commands}
        for name, each in added.items():
            row(f"{name}, {clock} time", spread(each, " ns a call"))
        ours, theirs = added.values()
        verdict("Oprism / uftrace", ratio_text(ours, theirs), "<= 0.4", ratio(ours, theirs) <= 0.4)
    row("the recorder's own CPU", spread([cost.own_cpu / CALLS * 1e9 for cost in costs["opcalls"]],
                                         " ns a call"))
    record_both(32)
    size, other = (sum(file.stat().st_size for file in pathlib.Path(f"{name}.data").iterdir())
                   / CALLS for name in RECORDERS)
    verdict("bytes a call", f"{size:8.2f}  (uftrace {other:.2f})", "<= 8", size <= 8)
    lost = CALLS - sum(map(int, re.findall(r"(\d+)  fib$", output([OPCALLS, "report"]), re.M)))
    verdict("calls lost", f"{lost:8}", "0", lost == 0)
    forget()


def calls_report(rounds: int) -> None:
    """opcalls report beside uftrace, on their traces of `calls 32`"""
    build()
    record_both(32)
    commands = {"opcalls report": [OPCALLS, "report"],
                "uftrace report": ["uftrace", "report", "--no-pager"]}
    costs = interleave(commands, min(rounds, MAX_REPORT_ROUNDS))
    peaks = [peak_bytes(command) for command in commands.values()]
    for (name, each), peak in zip(costs.items(), peaks):
        row(name, f"{spread([cost.wall for cost in each], ' s')}, {peak / MB:.1f} MB of memory")
    ours, theirs = ([cost.wall for cost in each] for each in costs.values())
    verdict("uftrace / Oprism", ratio_text(theirs, ours), ">= 10", ratio(theirs, ours) >= 10)
    forget()
    measure([OPCALLS, "record", "./calls", "36"])
    growth = peak_bytes(commands["opcalls report"]) / peaks[0]
    forget()
    verdict("memory, 48 million / 7", f"{growth:8.2f}", "<= 1.1", growth <= 1.1)


BENCHMARKS = [calls_record, calls_report]
