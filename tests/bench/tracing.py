# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to record a trace.

Even under -B, trace-cmd resets the top level of tracefs and writes to sysctls. So the two recorders
meet in a guest, and only optrace is also measured on this machine.
"""
import random
import re
import shutil

import harness
import kernels
from measuring import (BUILD, TESTS, Failure, interleave, output, ratio, ratio_text, row, spread,
                       verdict)

EVENTS = 1_000_000
GUEST_ROUNDS = 5
OPTRACE = str(BUILD / "bin/optrace")
TRACED = "-e syscalls:sys_enter_write -F"
RECORDERS = {"untraced": "", "optrace": f"optrace record {TRACED}",
             "trace-cmd": f"trace-cmd record {TRACED}",
             "uncompressed": f"trace-cmd record --compression none {TRACED}"}
# `times` gives the CPU time of the scenario's descendants on its second line.
SCRIPT = f"""
mount -t tracefs nodev /sys/kernel/tracing
run() {{
    eval "\\$recorder_$2 repeats {EVENTS}"
    times >times
    [ ! -f trace.dat ] || trace-cmd report --stat >stat
    rm -f trace.dat
}}
"""


def lost(statistics: str) -> int:
    kept = sum(map(int, re.findall(r"^read events: (\d+)", statistics, re.M)))
    if not kept:
        raise Failure("a recorder has left a trace without events")
    return EVENTS - kept


def cpu_seconds(times: str) -> float:
    return sum(60 * int(minutes) + float(seconds)
               for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", times.splitlines()[1]))


def in_a_guest(rounds: int) -> None:
    names, shuffler = list(RECORDERS), random.Random(1)
    script = SCRIPT + "".join(f"recorder_{i}='{RECORDERS[name]}'\n" for i, name in enumerate(names))
    script += "".join(f"scenario run {turn} {i}\n" for turn in range(rounds)
                      for i in shuffler.sample(range(len(names)), len(names)))
    try:
        guest = harness.boot("amd64-6.12", script, ["repeats.c"], timeout=1800)
        runs = {name: [guest[f"run-{turn}-{i}"] for turn in range(rounds)]
                for i, name in enumerate(names)}
    except (AssertionError, kernels.Unavailable) as failure:
        raise Failure(str(failure)) from failure
    cpu = {name: [cpu_seconds(run.text("times")) for run in runs[name]] for name in names}
    losses = {name: sum(lost(run.text("stat")) for run in runs[name]) / rounds
              for name in names[1:]}
    print(f"  In an emulated guest with Linux {guest.kernel.release}, {rounds} rounds:")
    row("untraced", spread(cpu["untraced"], " s"))
    for name in names[1:]:
        row(name, f"{spread(cpu[name], ' s')}, {losses[name]:.0f} events lost in a mean run")
    for name in names[2:]:
        verdict(f"CPU, Oprism / {name}", ratio_text(cpu["optrace"], cpu[name]), "<= 1",
                ratio(cpu["optrace"], cpu[name]) <= 1)
        more = losses["optrace"] - losses[name]
        verdict(f"lost, Oprism - {name}", f"{more:8.0f}", "<= 0", more <= 0)


def here(rounds: int) -> None:
    output(["gcc", "-O2", "-o", "repeats", str(TESTS / "workloads/repeats.c")])
    load = ["./repeats", str(EVENTS)]
    costs = interleave({"untraced": load, "optrace": [OPTRACE, "record", *TRACED.split(), *load]},
                       rounds)
    for name, each in costs.items():
        row(name, spread([cost.cpu for cost in each], " s"))
    row("of that, the recorder", spread([cost.own_cpu for cost in costs["optrace"]], " s"))
    row("lost in the last run", f"{lost(output(['trace-cmd', 'report', '--stat'])):8}")


def trace_record(rounds: int) -> None:
    """optrace record beside trace-cmd, on a million system calls: CPU time in all, and losses"""
    if not (shutil.which("trace-cmd") and shutil.which(OPTRACE)):
        raise Failure("this needs optrace and trace-cmd; run utils/install-packages bench guest")
    here(rounds)
    in_a_guest(min(rounds, GUEST_ROUNDS))


BENCHMARKS = [trace_record]
