# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to report."""
import functools
import os
import pathlib
import re
import shutil
import statistics

from measuring import (BUILD, MB, OPERF, OPERF_FAST, PERF, PERF_FAST, TESTS, Cost, Failure,
                       interleave, measure, output, ratio, ratio_text, row, spread, verdict)

PYTHON = "/usr/bin/python3.11"
HOTTEST = "_PyEval_EvalFrameDefault"
OPREPORT = [str(BUILD / "bin/opreport"), "--session-dir=python"]
OPANNOTATE = [str(BUILD / "bin/opannotate"), "--session-dir=python"]
PERF_INPUT = ["--stdio", "-i", "python.data"]


def mixed(rounds: int) -> list[str]:
    return [PYTHON, str(TESTS / "workloads/mixed.py"), str(rounds)]


def record(directory: str, command: list[str]) -> None:
    os.makedirs(directory, exist_ok=True)
    measure([*OPERF_FAST, "-d", directory, *command])


@functools.cache
def record_python() -> None:
    record("python", mixed(40))
    measure([*PERF_FAST, "-o", "python.data", *mixed(40)])
    if "ceval.c:" not in output([*OPREPORT, "-l", "-g", "-i", HOTTEST]):
        raise Failure("Python has no source lines; run utils/install-packages bench")


def take_turns(commands: dict[str, list[str]], rounds: int) -> dict[str, list[float]]:
    times = {name: milliseconds(costs)
             for name, costs in interleave(commands, rounds, lambda: None).items()}
    for name, values in times.items():
        row(name, spread(values, " ms"))
    return times


def milliseconds(costs: list[Cost]) -> list[float]:
    return [1000 * cost.wall for cost in costs]


def outrun(ours: list[str], theirs: list[str], factor: int, rounds: int) -> None:
    record_python()
    fast, slow = take_turns({"Oprism": ours, "perf": theirs}, rounds).values()
    verdict("perf / Oprism", ratio_text(slow, fast), f">= {factor}", ratio(slow, fast) >= factor)


def symbols(rounds: int) -> None:
    """The report by symbol, on `mixed.py 40` at 10 kHz"""
    outrun([*OPREPORT, "-l"], ["perf", "report", *PERF_INPUT], 5, rounds)


def assembly(rounds: int) -> None:
    """The assembly of its hottest function"""
    theirs = ["perf", "annotate", *PERF_INPUT, HOTTEST]
    outrun([*OPANNOTATE, "-a", "-i", HOTTEST], theirs, 3, rounds)


def empty_cache() -> None:
    shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)


def lines(rounds: int) -> None:
    """Its report by line, with and without what earlier runs have left in the cache"""
    record_python()
    report = [*OPREPORT, "-l", "-d", "-g"]
    addresses = re.findall(r"^  ([0-9a-f]+) ", output([*OPREPORT, "-d", f"image:{PYTHON}"]), re.M)
    pathlib.Path("addresses").write_text("".join(f"0x{address}\n" for address in addresses))
    peer = ["sh", "-c", f"exec llvm-symbolizer -e {PYTHON} <addresses"]
    first = interleave({"ours": report, "llvm": peer}, rounds, empty_cache)
    measure(report)
    repeat = interleave({"ours": report}, rounds, lambda: None)["ours"]
    perf = 1000 * measure(["perf", "report", *PERF_INPUT, "--sort", "sym,srcline"]).wall

    row("perf, one run", f"{perf:8.0f} ms")
    for name, costs, factor in ("first run", first["ours"], 100), ("repeat", repeat, 500):
        row(f"Oprism, {name}", spread(milliseconds(costs), " ms"))
        gain = perf / statistics.median(milliseconds(costs))
        verdict("perf / Oprism", f"{gain:8.0f}", f">= {factor}", gain >= factor)
    ours, theirs = milliseconds(first["ours"]), milliseconds(first["llvm"])
    row("llvm-symbolizer", f"{spread(theirs, ' ms')} for Python's {len(addresses)} addresses")
    verdict("first run / llvm", ratio_text(ours, theirs), "<= 1", ratio(ours, theirs) <= 1)
    row("llvm-symbolizer's memory", f"{first['llvm'][0].peak_bytes / MB:8.1f} MB")
    peak = max(cost.peak_bytes for cost in first["ours"] + repeat)
    verdict("Oprism's memory", f"{peak / MB:8.1f} MB", "<= 100 MB", peak <= 100 * MB)


def callgraph(rounds: int) -> None:
    """The call graph with inlines on a first run, and its size, on `mixed.py 40` at 1 kHz"""
    os.makedirs("stacks", exist_ok=True)
    measure([*OPERF, "-F", "1000", "-g", "-d", "stacks", *mixed(40)])
    measure([*PERF, "-F", "1000", "--call-graph", "dwarf", "-o", "stacks.data", *mixed(40)])
    report = [OPREPORT[0], "--session-dir=stacks", "--callgraph"]
    measure(report)
    text = pathlib.Path("output.log").read_text(errors="replace")
    found = re.search(r"(\d+) of (\d+) samples .* have whole stacks", text)
    if not found or "(inlined)" not in text:
        raise Failure("Python has no inlined frames; run utils/install-packages bench")
    whole, samples = int(found[1]), int(found[2])
    verdict("whole stacks", f"{100 * whole / samples:8.2f} %", ">= 99 %", whole >= 0.99 * samples)

    theirs = len(output(["perf", "script", "-i", "stacks.data", "-F", "tid"]).split())
    stored = sum(path.stat().st_size for path in pathlib.Path("stacks").glob("samples/current/*"))
    row("perf, bytes a sample", f"{os.path.getsize('stacks.data') / theirs:8.1f}")
    verdict("Oprism, bytes a sample", f"{stored / samples:8.1f}", "<= 30", stored <= 30 * samples)

    perf = 1000 * measure(["perf", "report", "--stdio", "-i", "stacks.data"]).wall
    ours = milliseconds(interleave({"ours": report}, rounds, empty_cache)["ours"])
    row("perf, one run", f"{perf:8.0f} ms")
    row("Oprism, first run", spread(ours, " ms"))
    gain = perf / statistics.median(ours)
    verdict("perf / Oprism", f"{gain:8.0f}", ">= 20", gain >= 20)


def record_programs(directory: str, count: int) -> None:
    """Each is a build of its own, by its build ID."""
    output(["gcc", "-O2", "-g", "-c", str(TESTS / "workloads/deep.c")])
    for number in range(count):
        output(["gcc", f"-Wl,--build-id=0x{number:040x}", "-o", f"deep{number}", "deep.o"])
    record(directory, ["sh", "-c", f"for i in $(seq 0 {count - 1}); do ./deep$i 20 1; done"])


def scaling(rounds: int) -> None:
    """The report by line, on ten times the samples and on ten times the images"""
    record_python()
    record("long", mixed(400))
    record_programs("few", 50)
    record_programs("many", 500)
    sessions = {"mixed.py 40": "python", "mixed.py 400": "long", "50 programs": "few",
                "500 programs": "many"}
    times = list(take_turns({name: [OPREPORT[0], f"--session-dir={directory}", "-l", "-d", "-g"]
                             for name, directory in sessions.items()}, rounds).values())
    for name, (small, large) in ("samples", times[:2]), ("images", times[2:]):
        met = ratio(large, small) <= 10
        verdict(f"ten times the {name}", ratio_text(large, small), "<= 10", met)


BENCHMARKS = [symbols, assembly, lines, callgraph, scaling]
