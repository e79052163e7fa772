# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures Oprism beside perf, in one run, and holds each figure against its target.

Run it as `make bench`, or `make bench BENCHFLAGS="--rounds 31 overhead"`, on a quiet machine.
A missed target is printed as MISSED; only a failure to measure changes the exit status.
"""
import argparse
import dataclasses
import os
import pathlib
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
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
FLOOR_FAST = [str(BUILD / "obj/tests/tools/floor"), "100000"]
PINNED = ["taskset", "-c", str(CPUS[-1])]
DEEP = ["./deep", "20", "200"]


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
    forget_recordings()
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
               prepare: Callable[[], None] = lambda: None) -> dict[str, list[Cost]]:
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


def number_in(path: pathlib.Path, label: str) -> int:
    found = re.findall(rf"^{re.escape(label)}\s*(\d+)", path.read_text(), re.MULTILINE)
    if not found:
        raise Failure(f"{path} has no line '{label} N'")
    return int(found[-1])


def operf_totals() -> tuple[int, int]:
    """The samples recorded and lost."""
    log = SESSION / "samples/operf.log"
    return number_in(log, "Nr. samples recorded:"), number_in(log, "Nr. samples lost:")


def perf_totals() -> tuple[int, int]:
    script = output(["perf", "script", "-F", "tid", "--show-lost-events"])
    lost = [int(count) for count in re.findall(r"PERF_RECORD_LOST lost (\d+)", script)]
    return len(script.splitlines()) - len(lost), sum(lost)


def on_every_cpu(command: str, also: str = "") -> list[str]:
    return ["sh", "-c", f"{command} & " * len(CPUS) + also + "wait"]


def overhead(rounds: int) -> None:
    """Added CPU of program plus recorder on `deep 20 200`, less start-up"""
    recorders: dict[str, list[str]] = {
        "bare": [], "floor, 10 kHz": FLOOR_FAST, "operf, 10 kHz": OPERF_FAST,
        "perf, 10 kHz": PERF_FAST, "operf, default rate": OPERF}
    starts = interleave({name: [*prefix, *PINNED, "true"] for name, prefix in recorders.items()}, 5)
    runs = interleave({name: prefix + PINNED + DEEP for name, prefix in recorders.items()}, rounds)

    def net(name: str, part: Callable[[Cost], float]) -> list[float]:
        start = statistics.median(map(part, starts[name]))
        return [part(cost) - start for cost in runs[name]]

    bare = net("bare", lambda cost: cost.cpu)
    row("the program alone", spread(bare, " s"))
    added = {}
    for name in list(recorders)[1:]:
        totals = net(name, lambda cost: cost.cpu)
        added[name] = [100 * (total / alone - 1) for total, alone in zip(totals, bare)]
        row(name, spread(added[name], " %"))
        if recorders[name] is not FLOOR_FAST:
            own = net(name, lambda cost: cost.own_cpu)
            row("  in the recorder itself", spread([100 * a / b for a, b in zip(own, bare)], " %"))
    ours, floor = added["operf, 10 kHz"], added["floor, 10 kHz"]
    row("perf / floor", ratio_text(added["perf, 10 kHz"], floor))
    row("operf / perf", ratio_text(ours, added["perf, 10 kHz"]))
    verdict("operf / floor", ratio_text(ours, floor), "<= 1.2", ratio(ours, floor) <= 1.2)


def losses(rounds: int) -> None:
    """Samples lost at 10 kHz with every CPU busy"""
    def total(recorder: list[str], totals: Callable[[], tuple[int, int]]) -> tuple[int, int]:
        results = []
        for _ in range(min(rounds, 3)):
            measure(recorder + on_every_cpu(" ".join(DEEP)))
            results.append(totals())
        return sum(kept for kept, _ in results), sum(lost for _, lost in results)

    kept, lost = total(PERF_FAST, perf_totals)
    row("perf", f"{lost:8} of {kept + lost}")
    kept, lost = total(OPERF_FAST, operf_totals)
    verdict("operf", f"{lost:8} of {kept + lost}", "0", kept > 0 and lost == 0)


def startup(rounds: int) -> None:
    """Wall time of profiling `true`"""
    def empty_caches() -> None:
        for cache in os.environ["XDG_CACHE_HOME"], ".debug":  # the second is perf's
            shutil.rmtree(cache, ignore_errors=True)

    commands = {"operf": [OPERF[0], "true"], "perf": ["perf", "record", "-q", "true"]}
    # operf reads the kernel's names only once a sample needs them, which `true` may not cause.
    in_kernel = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000"]
    empty = interleave(commands, rounds, empty_caches)
    for command in commands.values():
        measure(command[:-1] + in_kernel)
    for state, costs in ("empty cache", empty), ("warm cache", interleave(commands, rounds)):
        ours, theirs = ([1000 * cost.wall for cost in costs[name]] for name in commands)
        row(f"operf, {state}", spread(ours, " ms"))
        row(f"perf, {state}", spread(theirs, " ms"))
        verdict("operf / perf", ratio_text(ours, theirs), "<= 0.1", ratio(ours, theirs) <= 0.1)


def memory(rounds: int) -> None:
    """Peak resident memory at the default rate, with busy CPUs and 20,000 short processes"""
    if os.geteuid():
        row("skipped", "only root can profile the whole machine")
        return
    load = on_every_cpu("./deep 20 1000", "for i in $(seq 20000); do ./deep 0 0; done; ")
    session = pathlib.Path("daemon").resolve()
    opcontrol = [str(BUILD / "bin/opcontrol"), f"--session-dir={session}"]
    try:
        output([*opcontrol, "--start"])
        pid = int((session / "lock").read_text())
        measure(load)
        output([*opcontrol, "--dump"])
        ours = 1024 * number_in(pathlib.Path(f"/proc/{pid}/status"), "VmHWM:")
    finally:
        subprocess.run([*opcontrol, "--shutdown"], capture_output=True)
    theirs = measure([*PERF, "-a", "-F", "1000", *load]).peak_bytes
    row("perf record -a, 1 kHz", f"{theirs / MB:8.1f} MB")
    verdict("oprofiled", f"{ours / MB:8.1f} MB", "< 32 MB", ours < 32 * MB)
    row("oprofiled / perf", f"{ours / theirs:8.3f}")


def size(rounds: int) -> None:
    """Bytes per sample, with its time, at 10 kHz on `deep 20 200` (no target)"""
    measure(OPERF_FAST + DEEP)
    stored = sum(path.stat().st_size for path in SESSION.glob("samples/current/*.oprism"))
    ours = stored / operf_totals()[0]
    row("operf", f"{ours:8.2f}")
    for name, recorder in ("perf", PERF_FAST), ("perf -z", [*PERF_FAST, "-z"]):
        measure(recorder + DEEP)
        theirs = os.path.getsize("perf.data") / perf_totals()[0]
        row(name, f"{theirs:8.2f}")
        row(f"operf / {name}", f"{ours / theirs:8.3f}")


BENCHMARKS = {bench.__name__: bench for bench in (overhead, losses, startup, memory, size)}


def run(names: Sequence[str], rounds: int) -> None:
    if not shutil.which("perf"):
        raise Failure("perf is not installed; run utils/install-packages bench")
    output(["gcc", "-O2", "-g", "-fomit-frame-pointer", "-o", "deep",
            str(TESTS / "workloads/deep.c")])
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    print(f"{len(CPUS)} x {model[1] if model else os.uname().machine}, Linux {os.uname().release}, "
          f"{output(['perf', '--version']).strip()}")
    print(f"Medians of {rounds} rounds; the load average is {os.getloadavg()[0]:.2f}")
    for name in names:
        print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
        BENCHMARKS[name](rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="of each timing (default: 21)")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("a spread needs at least 2 rounds")
    for name in set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark '{name}'; there are {', '.join(BENCHMARKS)}")
    with tempfile.TemporaryDirectory(prefix="oprism-bench-") as scratch:
        os.chdir(scratch)
        os.environ.update(HOME=scratch, XDG_CACHE_HOME=f"{scratch}/.cache")
        try:
            run(options.names or list(BENCHMARKS), options.rounds)
        except (Failure, OSError) as failure:
            sys.exit(f"bench: {failure}")


if __name__ == "__main__":
    main()
