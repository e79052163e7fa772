# SPDX-License-Identifier: GPL-2.0-or-later
"""How often the regression gate is wrong about real programs."""
import json
import pathlib
import shutil
import statistics
import subprocess

from measuring import BUILD, OPERF, TESTS, Failure, output, row, verdict
from reporting import mixed

GATE = [str(BUILD / "bin/opreport"), "--diff", "old", "new", "--fail-above=10", "--json"]
WORK = {"heavy": 3600000, "medium": 1800000, "light": 600000}


def build_split(slower: str = "") -> list[str]:
    source = (TESTS / "workloads/split.c").read_text()
    if slower:
        source = source.replace(f"SPIN({WORK[slower]})", f"SPIN({WORK[slower] * 13 // 10})")
    pathlib.Path("split.c").write_text(source)
    output(["gcc", "-O2", "-g", "-o", f"split-{slower}", "split.c"])
    return [f"./split-{slower}"]


def record(directory: str, command: list[str]) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    output([*OPERF, "-d", directory, *command])


def judge() -> tuple[set[str], float]:
    """The rows that fail, and the change of the total."""
    done = subprocess.run(GATE, capture_output=True, text=True)
    if done.returncode not in (0, 2):
        raise Failure(done.stderr)
    rows = json.loads(done.stdout)["rows"]
    return ({each["symbol"] or "total" for each in rows if each["cells"][0]["fails"]},
            rows[0]["cells"][0]["change_percent"])


def gate(rounds: int) -> None:
    """`opreport --diff --fail-above=10` on pairs of runs of `split 300` and of `mixed.py`"""
    slower = {name: build_split(name) for name in WORK}
    caught = dict.fromkeys(WORK, 0)
    for name, command in ("split", build_split()), ("python", mixed(20)):
        passes, changes = 0, []
        for _ in range(rounds):
            record("old", command)
            record("new", command)
            failures, change = judge()
            passes += not failures
            changes.append(change)
            for function in slower if name == "split" else ():
                record("new", slower[function])
                caught[function] += function in judge()[0]
        verdict(f"{name}: unchanged", f"passes {passes} of {rounds}", ">= 95%",
                passes >= 0.95 * rounds)
        row("", f"its total varied by {statistics.stdev(changes):.1f}%")
    for function, count in caught.items():
        row(f"{function} 30% slower", f"caught {count} of {rounds}")


BENCHMARKS = [gate]
