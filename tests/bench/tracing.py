# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to record a trace."""
import os
import pathlib
import random
import re
import shutil

from measuring import (BUILD, TESTS, Failure, measure, output, ratio, ratio_text, row, spread,
                       verdict)

EVENTS = 1_000_000
LOAD = ["./repeats", str(EVENTS)]
TRACED = ["-e", "syscalls:sys_enter_write", "-F", *LOAD]
INSTANCE = pathlib.Path(f"/sys/kernel/tracing/instances/oprism-bench-{os.getpid()}")
# Even under -B, trace-cmd resets the top level of tracefs and writes to sysctls. So it runs in a
# mount namespace, where our instance is all that it sees of tracefs, and those sysctls are copies.
CONFINED = ["unshare", "--mount", "sh", "-ec", f"""
    for name in ftrace_enabled kptr_restrict stack_tracer_enabled; do
        [ -e /proc/sys/kernel/$name ] || continue
        cat /proc/sys/kernel/$name >$name
        mount --bind $name /proc/sys/kernel/$name
    done
    mkdir -p kernel/tracing
    mount --bind {INSTANCE} kernel/tracing
    mount --rbind kernel /sys/kernel
    exec "$@"
    """, "sh"]
OPTRACE = str(BUILD / "bin/optrace")
RIVALS: dict[str, list[str]] = {"trace-cmd": [], "uncompressed": ["--compression", "none"]}


def confined_cpu(command: list[str]) -> float:
    """Leaves out the cost of the instance and of the namespace."""
    INSTANCE.mkdir()
    try:
        return -measure([*CONFINED, "true"]).cpu + measure([*CONFINED, *command]).cpu
    finally:
        INSTANCE.rmdir()


def lost(counts: list[str]) -> int:
    if not counts:
        raise Failure("the trace has no statistics")
    return EVENTS - sum(map(int, counts))


def record_once(name: str) -> tuple[float, int]:
    """The CPU time of the recorder and the load together, and the lost events."""
    pathlib.Path("trace.dat").unlink(missing_ok=True)
    if name == "untraced":
        return measure(LOAD).cpu, 0
    cpu = (confined_cpu(["trace-cmd", "record", *RIVALS[name], *TRACED]) if name in RIVALS else
           measure([OPTRACE, "record", *TRACED]).cpu)
    return cpu, lost(re.findall(r"^read events: (\d+)", output(["trace-cmd", "report", "--stat"]),
                                re.M))


def usable_rivals() -> list[str]:
    """trace-cmd gives up where the kernel denies the tracing of functions, even for events."""
    try:
        record_once("trace-cmd")
    except Failure as failure:
        reason = " ".join(line.strip() for line in str(failure).splitlines()[-2:])
        row("trace-cmd", f"NOT COMPARED, as it cannot record here: {reason}")
        return []
    return list(RIVALS)


def trace_record(rounds: int) -> None:
    """optrace record beside trace-cmd, on a million system calls: CPU time in all, and losses"""
    if not (shutil.which("trace-cmd") and shutil.which(OPTRACE)):
        raise Failure("this needs optrace and trace-cmd; run utils/install-packages bench")
    output(["gcc", "-O2", "-o", "repeats", str(TESTS / "workloads/repeats.c")])
    output([OPTRACE, "list", "-t"])  # mounts tracefs
    rivals = usable_rivals()
    names = ["untraced", "optrace", *rivals]
    cpu: dict[str, list[float]] = {name: [] for name in names}
    losses = dict.fromkeys(names, 0.0)
    shuffler = random.Random(1)
    for _ in range(rounds):
        for name in shuffler.sample(names, len(names)):
            seconds, events = record_once(name)
            cpu[name].append(seconds)
            losses[name] += events / rounds
    for name in names:
        row(name, f"{spread(cpu[name], ' s')}, {losses[name]:.0f} events lost in a mean run")
    for name in rivals:
        verdict(f"CPU, Oprism / {name}", ratio_text(cpu["optrace"], cpu[name]), "<= 1",
                ratio(cpu["optrace"], cpu[name]) <= 1)
        more = losses["optrace"] - losses[name]
        verdict(f"lost, Oprism - {name}", f"{more:8.0f}", "<= 0", more <= 0)


BENCHMARKS = [trace_record]
