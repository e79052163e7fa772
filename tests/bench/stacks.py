# SPDX-License-Identifier: GPL-2.0-or-later
"""How many stacks are whole, and what it costs to record them."""
import os
import pathlib
import re
import shutil
import subprocess
import time

from measuring import (BUILD, MB, OPERF, OPERF_FAST, PERF_FAST, TESTS, Failure, forget_recordings,
                       interleave, measure, output, ratio, ratio_text, row, spread, verdict)
from recording import FLOOR_FAST, added_cpu, number_in

BY_BPF = "--unwind=bpf"
BUILD_COPY = pathlib.Path("project")
PARALLEL_BUILD = ["make", "-s", f"-j{2 * (os.cpu_count() or 1)}", "-C", str(BUILD_COPY)]
MIXED = ["/usr/bin/python3.11", str(TESTS / "workloads/mixed.py"), "40"]


def lacks_bpf() -> bool:
    trial = subprocess.run([*OPERF, BY_BPF, "true"], capture_output=True, text=True)
    if trial.returncode:
        row("skipped", trial.stderr.splitlines()[0])
    return trial.returncode != 0


def whole_stacks() -> tuple[int, int]:
    report = subprocess.run([BUILD / "bin/opreport"], capture_output=True, text=True).stderr
    found = re.search(r"(\d+) of (\d+) samples .* have whole stacks", report)
    if not found:
        raise Failure(f"opreport does not say how many stacks are whole:\n{report}")
    return int(found[1]), int(found[2])


def configure_a_build() -> None:
    shutil.rmtree(BUILD_COPY, ignore_errors=True)
    BUILD_COPY.mkdir()
    output(["env", "-C", str(BUILD_COPY), str(TESTS.parent / "configure")])


def reach(rounds: int) -> None:
    """Stacks that reach their root, with BPF at the default rate"""
    if lacks_bpf():
        return
    configure_a_build()
    for name, command in (("deep 100", ["./deep", "100"]), ("deep 400", ["./deep", "400"]),
                          ("python3.11", MIXED), ("a parallel build", PARALLEL_BUILD)):
        forget_recordings()
        measure([*OPERF, BY_BPF, *command])
        whole, total = whole_stacks()
        verdict(name, f"{100 * whole / total:8.2f} % of {total}", ">= 99", whole >= 0.99 * total)


def unwinding(rounds: int) -> None:
    """Added CPU of program plus recorder with stacks, at 10 kHz on `deep 20 200`, less start-up"""
    if lacks_bpf():
        return
    added = added_cpu({"floor": FLOOR_FAST, "operf, BPF": [*OPERF_FAST, BY_BPF],
                       "operf, copies": [*OPERF_FAST, "--unwind=copy"],
                       "perf, DWARF": [*PERF_FAST, "--call-graph", "dwarf"]}, rounds)
    for name in "perf, DWARF", "operf, copies":
        row(f"{name} / floor", ratio_text(added[name], added["floor"]))
    ours, floor = added["operf, BPF"], added["floor"]
    verdict("operf, BPF / floor", ratio_text(ours, floor), "<= 2", ratio(ours, floor) <= 2)


def stack_startup(rounds: int) -> None:
    """Wall time of `operf -g true` and of `perf record true`"""
    costs = interleave({"operf -g": [OPERF[0], "-g", "true"],
                        "perf": ["perf", "record", "-q", "true"]}, rounds)
    ours, theirs = ([1000 * cost.wall for cost in each] for each in costs.values())
    row("operf -g", spread(ours, " ms"))
    row("perf", spread(theirs, " ms"))
    verdict("operf / perf", ratio_text(ours, theirs), "<= 0.25", ratio(ours, theirs) <= 0.25)


def bpf_bytes(pid: int) -> int:
    """Of its maps and programs. The pages of them that it has mapped count as resident too."""
    found = (re.search(r"^memlock:\s*(\d+)", path.read_text(), re.M)
             for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir())
    return sum(int(each[1]) for each in found if each)


def table_memory(rounds: int) -> None:
    """The recorder's peak resident memory plus its BPF maps, on a parallel build of this project"""
    if lacks_bpf():
        return
    configure_a_build()
    forget_recordings()
    command = [*OPERF, BY_BPF, "sh", "-c", '"$@" >/dev/null; echo built; read -r _', "-",
               *PARALLEL_BUILD]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as recorder:
        assert recorder.stdout
        recorder.stdout.readline()
        time.sleep(1)
        resident = 1024 * number_in(pathlib.Path(f"/proc/{recorder.pid}/status"), "VmHWM:")
        maps = bpf_bytes(recorder.pid)
    row("resident", f"{resident / MB:8.1f} MB")
    row("BPF maps", f"{maps / MB:8.1f} MB")
    verdict("together", f"{(resident + maps) / MB:8.1f} MB", "< 100 MB", resident + maps < 100 * MB)


BENCHMARKS = [reach, unwinding, stack_startup, table_memory]
