# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to draw a flame graph."""
import os
import re

from measuring import (BUILD, MB, PERF, TESTS, Failure, forget_recordings, interleave, measure,
                       output, ratio, ratio_text, row, spread, verdict)
from reporting import mixed

MAX_ROUNDS = 3  # perf needs many seconds for one
OPEXPORT = [str(BUILD / "bin/opexport"), "--format=svg", "-o", "graph.svg"]
SCRIPT = ["perf", "script"]


def check_samples() -> None:
    """The graph must hold every sample that perf prints."""
    theirs = len(output([*SCRIPT, "-F", "tid", "-G"]).splitlines())
    with open("graph.svg") as graph:
        found = re.search(r">(\d+) samples of ", graph.read())
    if not found or int(found[1]) != theirs:
        raise Failure(f"perf prints {theirs} samples, and the graph has {found and found[1]}")
    row("samples", f"{theirs:8}, in {os.path.getsize('graph.svg') / MB:.2f} MB of SVG")


def compare(title: str, options: list[str], rounds: int) -> None:
    print(f" {title}")
    forget_recordings()
    measure([*PERF, *options])
    measure([str(BUILD / "bin/opimport"), "perf.data"])
    measure(OPEXPORT)
    check_samples()
    costs = interleave({"opexport": OPEXPORT, "perf script": SCRIPT}, min(rounds, MAX_ROUNDS),
                       lambda: None)
    for name, each in costs.items():
        row(name, spread([1000 * cost.wall for cost in each], " ms"))
    ours, theirs = ([cost.wall for cost in each] for each in costs.values())
    verdict("perf / Oprism", ratio_text(theirs, ours), ">= 10", ratio(theirs, ours) >= 10)


def svg(rounds: int) -> None:
    """opexport --format=svg on imported samples, beside perf script on their perf.data"""
    output(["gcc", "-O0", "-g", "-o", "framed", str(TESTS / "workloads/deep.c")])
    compare("Frame-pointer chains of `deep 36`", ["-F", "10000", "-g", "./framed", "36", "200"],
            rounds)
    compare("Copies of the stack of `mixed.py`",
            ["-F", "1000", "--call-graph", "dwarf", *mixed(40)], rounds)


BENCHMARKS = [svg]
