# SPDX-License-Identifier: GPL-2.0-or-later
"""What a week of the daemon's samples takes on the disk, and to ask about."""
import os
import pathlib
import shutil

from measuring import (BUILD, MB, Failure, interleave, measure, output, ratio, ratio_text, row,
                       spread, verdict)

MAKE_WEEK = str(BUILD / "obj/tests/tools/make_week")
OPREPORT = str(BUILD / "bin/opreport")
A_DAY, A_WEEK = 144, 1008  # segments
ASKED = 3 * A_DAY + 18  # the one from 03:00 on the fourth day
GIB = 2**30
MAX_ROUNDS = 7


def write(directory: str, first: int, count: int, verb: str = "write") -> None:
    output([MAKE_WEEK, verb, f"{directory}/samples/current", str(first), str(count)])


def size(directory: str) -> int:
    return sum(path.stat().st_size for path in pathlib.Path(directory).glob("samples/current/*"))


def ask_about_ten_minutes(rounds: int, verb: str) -> None:
    write("alone", ASKED, 1, verb)
    if shutil.disk_usage(".").free < 1.2 * A_WEEK * size("alone"):
        raise Failure(f"the week needs {A_WEEK * size('alone') / MB:.0f} MB; set TMPDIR")
    write("week", 0, A_WEEK, verb)
    os.sync()
    row("the week", f"{A_WEEK:8} segments, {size('week') / MB:.0f} MB")
    for view in map(str.split, ["", "-l", "--tree"]):
        week = [OPREPORT, "--session-dir=week", *view]
        commands = {"alone": [OPREPORT, "--session-dir=alone", *view],
                    "one segment": [*week, "time:2023-11-18T03:00-03:10"],
                    "halves of two": [*week, "time:2023-11-18T03:05-03:15"]}
        commands = {name: ["env", "TZ=UTC", *command] for name, command in commands.items()}
        # Generated functions take each other's place over the week, so only their images agree.
        if (verb == "write" or not view) and len(set(map(output, commands.values()))) != 1:
            raise Failure("the reports of the same ten minutes differ")
        costs = interleave(commands, min(rounds, MAX_ROUNDS), lambda: None)
        times = {name: [cost.wall for cost in each] for name, each in costs.items()}
        alone = times.pop("alone")
        row(" ".join(["opreport", *view]), spread([1000 * time for time in alone], " ms"))
        for name, each in times.items():
            verdict(f"  {name} / alone", ratio_text(each, alone), "<= 2", ratio(each, alone) <= 2)
    shutil.rmtree("week")
    shutil.rmtree("alone")


def week_range(rounds: int) -> None:
    """ten minutes of a synthetic week of 16 busy CPUs, at 99 Hz with stacks"""
    ask_about_ten_minutes(rounds, "write")


def week_jit(rounds: int) -> None:
    """the same, with three runtimes that live all week and keep compiling"""
    ask_about_ten_minutes(rounds, "jit")


def week_size(_rounds: int) -> None:
    """what a day of that week takes, before and after it is rolled up"""
    def describe(name: str, more: str = "") -> None:
        daily = size("day") * A_DAY
        row(name, f"{daily / MB:8.0f} MB a day, so 1G holds {GIB / daily:.1f} days{more}")

    write("day", 0, 1)
    describe("slices of 5 s")
    for name, seconds in ("bins of 1 minute", 60), ("bins of 10 minutes", 600):
        cost = measure([MAKE_WEEK, "roll", "day/samples/current", str(seconds)])
        describe(name, f"; a segment took {cost.cpu:.2f} s and {cost.peak_bytes / MB:.0f} MB")
    shutil.rmtree("day")


BENCHMARKS = [week_range, week_jit, week_size]
