# SPDX-License-Identifier: GPL-2.0-or-later
"""What the daemon costs with the options of its systemd unit.

It takes stacks only in a cgroup that holds the benchmark's own load. OPRISM_BENCH_PROCESSES sets
the number of short processes.
"""
import contextlib
import dataclasses
import os
import pathlib
import re
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from measuring import (BUILD, CPUS, MB, SESSION, TESTS, Failure, measure, output, process_cpu, row,
                       verdict)
from recording import number_in, on_every_cpu
from stacks import BUILD_COPY, MIXED, PARALLEL_BUILD, configure_a_build, whole_stacks

UNIT = TESTS.parent / "utils/packaging/oprism.service.in"
PROCESSES = int(os.environ.get("OPRISM_BENCH_PROCESSES", 500_000))
HOLD_SECONDS = 6


def unit_options() -> list[str]:
    line: str = re.findall(r"(?m)^ExecStart=\S+ (.*)", UNIT.read_text())[0]
    return line.split()


def own_cgroup() -> pathlib.Path | None:
    """The folder of this process's cgroup. Says why if none can be made below it."""
    mounts = re.findall(r"(?m)^\S+ (\S+) cgroup2 rw", pathlib.Path("/proc/mounts").read_text())
    own = re.findall(r"(?m)^0::/(.*)", pathlib.Path("/proc/self/cgroup").read_text())
    if os.geteuid() == 0 and mounts and own:
        return pathlib.Path(mounts[0], own[0])
    row("skipped", "it needs root and a writable cgroup2 file system")
    return None


@dataclasses.dataclass
class Daemon:
    pid: int
    cgroup: pathlib.Path
    peak: int = 0

    def control(self, action: str) -> None:
        output([str(BUILD / "bin/opcontrol"), f"--session-dir={SESSION}", action])

    def profile(self, command: Sequence[str]) -> float:
        """Runs a load in the cgroup, and returns its CPU time."""
        return measure(["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(self.cgroup / "cgroup.procs"),
                        *command]).cpu

    def children(self) -> list[int]:
        """One applies --keep and --max-size."""
        return [int(pid) for pid in
                pathlib.Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()]

    def cpu(self) -> float:
        return sum(map(process_cpu, [self.pid, *self.children()]))

    def unseen(self) -> int:
        """The bytes of its BPF maps, rings and children that do not count as its resident ones."""
        proc = pathlib.Path(f"/proc/{self.pid}")
        total = sum(1024 * number_in(pathlib.Path(f"/proc/{pid}/status"), "RssAnon:")
                    for pid in self.children())
        for path in (proc / "fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                total += sum(map(int, re.findall(r"(?m)^memlock:\s*(\d+)", path.read_text())))
        for name, size, resident in re.findall(
                r"(?s)anon_inode:(\S+)\nSize: *(\d+).*?\nRss: *(\d+)",
                (proc / "smaps").read_text()):
            total += 1024 * (int(size) * ("perf_event" in name) - int(resident))
        return total

    def memory(self) -> int:
        return 1024 * number_in(pathlib.Path(f"/proc/{self.pid}/status"), "VmRSS:") + self.unseen()

    def at_rest(self) -> tuple[float, float]:
        """Its megabytes and descriptors in a new segment: definitions grow until one ends."""
        time.sleep(HOLD_SECONDS)
        os.kill(self.pid, signal.SIGHUP)
        self.control("--dump")
        return self.memory() / MB, len(os.listdir(f"/proc/{self.pid}/fd"))

    def watch_peak(self, stop: threading.Event) -> None:
        """Pages of the maps become resident as they are filled, so each peak is taken apart."""
        proc = pathlib.Path(f"/proc/{self.pid}")
        unseen = self.unseen()
        while not stop.wait(0.1):
            resident = 1024 * number_in(proc / "status", "VmHWM:")
            (proc / "clear_refs").write_text("5")
            self.peak = max(self.peak, resident + unseen)
            unseen = self.unseen()


@contextlib.contextmanager
def service(parent: pathlib.Path) -> Iterator[Daemon]:
    shutil.rmtree(SESSION, ignore_errors=True)
    cgroup = parent / f"oprism-bench-{os.getpid()}"
    cgroup.mkdir()
    try:
        with open("daemon.log", "w") as log, subprocess.Popen(
                [BUILD / "bin/oprofiled", *unit_options(), f"--session-dir={SESSION}",
                 f"--cgroup={cgroup}"], stderr=log) as process:
            try:
                while "Profiling started" not in (said := pathlib.Path(log.name).read_text()):
                    if process.poll() is not None:
                        raise Failure(f"oprofiled ended with {process.returncode}:\n{said}")
                    time.sleep(0.05)
                daemon = Daemon(process.pid, cgroup)
                with ThreadPoolExecutor(1) as pool:
                    stop = threading.Event()
                    watcher = pool.submit(daemon.watch_peak, stop)
                    try:
                        daemon.control("--dump")
                        yield daemon
                    finally:
                        stop.set()
                    watcher.result()
            finally:
                process.terminate()
    finally:
        cgroup.rmdir()


def judge_memory(daemon: Daemon) -> None:
    peak = daemon.peak
    verdict("  peak memory", f"{peak / MB:8.1f} MB", "<= 64 MB", peak <= 64 * MB)


def cpu_share(daemon: Daemon, load: Sequence[str]) -> tuple[float, str]:
    """The daemon's percent of the machine during a load, and a text with the load's own."""
    began, before = time.monotonic(), daemon.cpu()
    worked = daemon.profile(load)
    daemon.control("--dump")
    used, machine = daemon.cpu() - before, (time.monotonic() - began) * len(CPUS)
    return 100 * used / machine, (f"{100 * used / machine:8.2f} % of {machine:.0f} s, "
                                  f"of which the load had {100 * worked / machine:.0f} %")


def service_cost(rounds: int) -> None:
    """The daemon's share of a busy machine at 99 Hz with stacks, and its memory with maps"""
    parent = own_cgroup()
    if not parent:
        return
    configure_a_build()
    build = " ".join(PARALLEL_BUILD)
    for name, load in (("python3.11", on_every_cpu(" ".join([*MIXED[:2], "200"]))),
                       ("a parallel build", ["sh", "-c", f"rm -rf {BUILD_COPY}/obj; {build}"])):
        with service(parent) as daemon:
            # A binary is copied, and its table compiled, when it is first seen.
            row(f"{name}, new", cpu_share(daemon, load)[1])
            share, text = cpu_share(daemon, load)
            verdict("  again", text, "<= 0.5", share <= 0.5)
            judge_memory(daemon)
            row("  whole stacks", "{:8} of {}".format(*whole_stacks()))


def churn(rounds: int) -> None:
    """The same daemon's memory and descriptors over many short processes"""
    parent = own_cgroup()
    if not parent:
        return

    def short_processes(count: int) -> list[str]:
        return on_every_cpu(f"sh -c 'for i in $(seq {count // len(CPUS)}); do ./deep 0 0; done'")

    with service(parent) as daemon:
        daemon.profile(short_processes(PROCESSES // 10))
        before = daemon.at_rest()
        row(f"{PROCESSES:,} processes", cpu_share(daemon, short_processes(PROCESSES))[1])
        after = daemon.at_rest()
        # The daemon holds some of the files that any process has mapped in the last seconds.
        for name, first, last, slack in zip(("memory, MB", "descriptors"), before, after, (2, 16)):
            verdict(f"  {name}", f"{first:8.1f} before, {last:.1f} after", f"at most {slack} more",
                    last <= first + slack)
        judge_memory(daemon)


BENCHMARKS = [service_cost, churn]
