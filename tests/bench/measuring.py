# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs commands in turns, and prints their costs as ratios."""
import dataclasses
import os
import pathlib
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence

TESTS = pathlib.Path(__file__).resolve().parent.parent
BUILD = pathlib.Path(os.environ.get("OPRISM_BUILD", TESTS.parent)).resolve()
CPUS = sorted(os.sched_getaffinity(0))
MB = 1e6

# Commands run in a scratch directory, which is also their home.
SESSION = pathlib.Path("oprofile_data")
OPERF = [str(BUILD / "bin/operf"), "-e", "TIMER"]
OPERF_FAST = [*OPERF, "-F", "10000"]
PERF = ["perf", "record", "-q", "-e", "cpu-clock"]
PERF_FAST = [*PERF, "-F", "10000"]


class Failure(Exception):
    pass


@dataclasses.dataclass
class Cost:
    wall: float
    cpu: float  # user and system, of the command and its descendants
    own_cpu: float  # of the command's own process
    peak_bytes: int


def output(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Failure(f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def forget_recordings() -> None:
    shutil.rmtree(SESSION, ignore_errors=True)
    pathlib.Path("perf.data").unlink(missing_ok=True)


def process_cpu(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid(3) would give; Python lacks that function."""
    return time.clock_gettime(~pid << 3 | 2)


def measure(command: Sequence[str]) -> Cost:
    with open("output.log", "w+", errors="replace") as log:
        start = time.perf_counter()
        pid = os.posix_spawnp(command[0], list(command), os.environ, file_actions=[
            (os.POSIX_SPAWN_DUP2, log.fileno(), 1), (os.POSIX_SPAWN_DUP2, log.fileno(), 2)])
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        wall, own_cpu = time.perf_counter() - start, process_cpu(pid)
        _, status, usage = os.wait4(pid, 0)
        if status:
            log.seek(0)
            raise Failure(f"{' '.join(command)} failed:\n{log.read()}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, own_cpu, usage.ru_maxrss * 1024)


def interleave(commands: dict[str, list[str]], rounds: int,
               prepare: Callable[[], None] = forget_recordings) -> dict[str, list[Cost]]:
    """Runs each command once a round, in a changing order, so that drift hits all alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    shuffler = random.Random(1)
    for _ in range(rounds):
        for name in shuffler.sample(list(commands), len(commands)):
            prepare()
            costs[name].append(measure(commands[name]))
    return costs


def row(name: str, text: str) -> None:
    print(f"  {name:<28}{text}", flush=True)


def spread(values: Sequence[float], unit: str) -> str:
    low, middle, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{middle:8.2f}{unit}  (quartiles {low:.2f} to {high:.2f})"


def verdict(name: str, text: str, target: str, met: bool) -> None:
    row(name, f"{text}  target {target}: {'met' if met else 'MISSED'}")


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Of the medians; infinite where noise has swallowed the divisor."""
    divisor = statistics.median(theirs)
    return statistics.median(ours) / divisor if divisor > 0 else float("inf")


def ratio_text(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """Adds an interval, found by resampling whole rounds."""
    chooser, rounds = random.Random(1), range(len(ours))
    picks = (chooser.choices(rounds, k=len(rounds)) for _ in range(1000))
    ratios = sorted(ratio([ours[i] for i in pick], [theirs[i] for i in pick]) for pick in picks)
    return f"{ratio(ours, theirs):8.3f}  (90% interval {ratios[50]:.3f} to {ratios[-51]:.3f})"
