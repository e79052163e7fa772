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
    for sender in ("children", "nappers", "winch"):
        cuts = int(output([*PROCESS, "./bystander", sender, str(SIGNALS)]))
        row(f"bystander {sender}", f"{100 * cuts / SIGNALS:8.1f} % of ignored signals cut a wait")


BENCHMARKS = [ptrace_cost]
