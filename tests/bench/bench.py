# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures Oprism beside perf, in one run, and holds each figure against its target.

Run it as `make bench`, or `make bench BENCHFLAGS="--rounds 31 overhead"`, on a quiet machine.
A missed target is printed as MISSED; only a failure to measure changes the exit status.
"""
import argparse
import os
import pathlib
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence

import browsing
import calling
import comparing
import continuous
import drawing
import importing
import keeping
import ptracing
import recording
import reporting
import stacks
import trace_reports
import tracing
from measuring import CPUS, TESTS, Failure, output

BENCHMARKS = {bench.__name__: bench
              for bench in (recording.BENCHMARKS + stacks.BENCHMARKS + reporting.BENCHMARKS +
                            importing.BENCHMARKS + comparing.BENCHMARKS + drawing.BENCHMARKS +
                            browsing.BENCHMARKS + tracing.BENCHMARKS + trace_reports.BENCHMARKS +
                            calling.BENCHMARKS + keeping.BENCHMARKS + continuous.BENCHMARKS +
                            ptracing.BENCHMARKS)}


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
        os.environ.update(HOME=scratch, XDG_CACHE_HOME=f"{scratch}/.cache", DEBUGINFOD_URLS="")
        try:
            run(options.names or list(BENCHMARKS), options.rounds)
        except (Failure, OSError) as failure:
            sys.exit(f"bench: {failure}")


if __name__ == "__main__":
    main()
