# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to record."""
import os
import pathlib
import re
import shutil
import statistics
import subprocess
from collections.abc import Callable

from measuring import (BUILD, CPUS, MB, OPERF, OPERF_FAST, PERF, PERF_FAST, SESSION, Cost, Failure,
                       forget_recordings, interleave, measure, output, ratio, ratio_text, row,
                       spread, verdict)

FLOOR_FAST = [str(BUILD / "obj/tests/tools/floor"), "100000"]
PINNED = ["taskset", "-c", str(CPUS[-1])]
DEEP = ["./deep", "20", "200"]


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


def added_cpu(given: dict[str, list[str]], rounds: int) -> dict[str, list[float]]:
    """Prints and returns the percent that each recorder adds to `deep 20 200`, in each round."""
    recorders: dict[str, list[str]] = {"bare": [], **given}
    # What a start costs depends on what ran before it, so starts take turns with the long runs.
    runs = interleave({name + suffix: prefix + PINNED + command
                       for name, prefix in recorders.items()
                       for suffix, command in (("", DEEP), (", start", ["true"]))}, rounds)

    def net(name: str, part: Callable[[Cost], float]) -> list[float]:
        start = statistics.median(map(part, runs[f"{name}, start"]))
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
    return added


def overhead(rounds: int) -> None:
    """Added CPU of program plus recorder on `deep 20 200`, less start-up"""
    added = added_cpu({"floor, 10 kHz": FLOOR_FAST, "operf, 10 kHz": OPERF_FAST,
                       "perf, 10 kHz": PERF_FAST, "operf, default rate": OPERF}, rounds)
    ours, floor = added["operf, 10 kHz"], added["floor, 10 kHz"]
    row("perf / floor", ratio_text(added["perf, 10 kHz"], floor))
    row("operf / perf", ratio_text(ours, added["perf, 10 kHz"]))
    verdict("operf / floor", ratio_text(ours, floor), "<= 1.2", ratio(ours, floor) <= 1.2)


def losses(rounds: int) -> None:
    """Samples lost at 10 kHz with every CPU busy"""
    def total(recorder: list[str], totals: Callable[[], tuple[int, int]]) -> tuple[int, int]:
        results = []
        for _ in range(min(rounds, 3)):
            forget_recordings()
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
        forget_recordings()
        for cache in os.environ["XDG_CACHE_HOME"], ".debug":  # the second is perf's
            shutil.rmtree(cache, ignore_errors=True)

    commands = {"operf": [OPERF[0], "true"], "perf": ["perf", "record", "-q", "true"]}
    # operf reads the kernel's names only once a sample needs them, which `true` may not cause.
    in_kernel = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000"]
    empty = interleave(commands, rounds, empty_caches)
    for command in commands.values():
        forget_recordings()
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
    forget_recordings()
    measure(OPERF_FAST + DEEP)
    stored = sum(path.stat().st_size for path in SESSION.glob("samples/current/*.oprism"))
    ours = stored / operf_totals()[0]
    row("operf", f"{ours:8.2f}")
    for name, recorder in ("perf", PERF_FAST), ("perf -z", [*PERF_FAST, "-z"]):
        forget_recordings()
        measure(recorder + DEEP)
        theirs = os.path.getsize("perf.data") / perf_totals()[0]
        row(name, f"{theirs:8.2f}")
        row(f"operf / {name}", f"{ours / theirs:8.3f}")


BENCHMARKS = [overhead, losses, startup, memory, size]
