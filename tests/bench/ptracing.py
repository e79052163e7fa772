# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to record without perf_event."""
import statistics

from measuring import OPERF, TESTS, interleave, output, row, spread

PROCESS = [*OPERF, "--backend=process"]
SIGNALS = 3000


def ptrace_cost(rounds: int) -> None:
    """Added time of program plus recorder with --backend=process, less start-up"""
    for name in ("chatty", "spawner", "bystander"):
        output(["gcc", "-O2", "-pthread", "-o", name, str(TESTS / f"workloads/{name}.c")])
    deep = ["./deep", "20", "100"]
    cases = {"deep 20": (PROCESS, deep),
             "deep 20, -F 100": ([*PROCESS, "-F", "100"], deep),
             "deep 20, -g": ([*PROCESS, "-g"], deep),
             "deep 400, -g": ([*PROCESS, "-g"], ["./deep", "400", "100"]),
             "frequent system calls": (PROCESS, ["./chatty", "300000"]),
             "short processes": (PROCESS, ["./spawner", "1000", "", "/bin/true"])}
    for name, (recorder, command) in cases.items():
        runs = interleave({"bare": command, "sampled": recorder + command,
                           "start": [*recorder, "true"]}, rounds)
        for part, label in (("wall", name), ("cpu", "  CPU")):
            bare, sampled, start = ([getattr(cost, part) for cost in costs]
                                    for costs in runs.values())
            row(label, spread([100 * ((total - statistics.median(start)) / alone - 1)
                               for total, alone in zip(sampled, bare)], " %"))
    runs = interleave({"asleep": [*PROCESS, "sleep", "1"]}, min(rounds, 3))
    row("a sleeping program", spread([100 * cost.cpu / cost.wall for cost in runs["asleep"]],
                                     " % of a CPU"))
    for sender, timeout in (("winch", 10 ** 6), ("winch", 20), ("children", 20), ("nappers", 20)):
        lines = output([*PROCESS, "./bystander", sender, str(SIGNALS), str(timeout)]).splitlines()
        waiters = {name: list(map(int, counts)) for name, *counts in map(str.split, lines)}
        row(f"{sender}, waits of {timeout} ms",
            f"{sum(counts[1] for counts in waiters.values()):8} cut by {SIGNALS} signals; "
            f"epoll {waiters['epoll'][3]} us late")


BENCHMARKS = [ptrace_cost]
