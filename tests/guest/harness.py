# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs a script as root in a QEMU guest with two CPUs and no network, and reads its results.

A boot is slow, so a script runs many scenarios (see prelude.sh), and each test looks at one:

    @pytest.fixture(scope="module")
    def guest():
        return boot("amd64-6.12", '''
            record() { keep operf operf -d data split 50; }
            scenario record
        ''', programs=["split.c"])

    def test_record(guest):
        assert guest["record"].command("operf").status == 0
        assert "heavy" in guest["record"].counts("-l")

Guests run one at a time: two that share a pair of cores spend most of it on their timers.
The module is installed, but not loaded. OPRISM_GUEST_SCENARIOS=REGEX runs only some scenarios, and
OPRISM_GUEST_KEEP=1 keeps the guests' consoles and results in the temporary directory.
"""
import dataclasses
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import kernels
import products
from kernels import Kernel, Unavailable, output
from support import BUILD

HERE = Path(__file__).resolve().parent
SCENARIOS = os.environ.get("OPRISM_GUEST_SCENARIOS", ".")
# These scenarios run on another kernel too, and here only with OPRISM_GUEST_ALL=1.
SPARED = {} if kernels.THOROUGH else {
    "amd64-6.1": "halves-NMI_TIMER-0|hotplug-.*|overflow|killed_daemon|cycles|hard_stacks",
    "arm64-6.12": "tables_in_the_daemon-20",
}
KERNEL_TROUBLE = re.compile(r"WARNING|\bBUG\b|Oops|Kernel panic|unknown reason|Dazed and confused"
                            r"|detected stall|blocked for more than|Call [Tt]race")
# The kernel patches live code by way of a breakpoint. QEMU 7.2 now and then runs that breakpoint
# after it has gone from memory: the trap's dump shows a jump or a no-op in its place.
STALE_BREAKPOINT = re.compile(r"int3: 0000 \[#1\](?:(?!Code:).)*Code:[ 0-9a-f]* (?!cc)\w\w <", re.S)
BOOTS = 3
MACHINES = {
    "amd64": ["qemu-system-x86_64", "-cpu", "qemu64,+rdrand"],
    "arm64": ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57,pmu=on"],
}
KERNEL_OPTIONS = {
    "amd64": "console=ttyS0 tsc=reliable no_timer_check",
    # With isolated page tables, QEMU empties its TLB at each entry to the kernel.
    "arm64": "console=ttyAMA0" if kernels.THOROUGH else "console=ttyAMA0 kpti=0",
}


@dataclasses.dataclass(frozen=True)
class Command:
    status: int
    stdout: str
    stderr: str


@dataclasses.dataclass(frozen=True)
class Scenario:
    """The folder that a scenario left. `session` is always a session directory within it."""
    path: Path

    def text(self, name: str) -> str:
        return (self.path / name).read_text(errors="replace")

    def command(self, label: str) -> Command:
        """What `keep LABEL ...` kept."""
        return Command(int(self.text(f"{label}.status")), self.text(f"{label}.out"),
                       self.text(f"{label}.err"))

    def report(self, *options: str, session: str = "data") -> str:
        """The output of the host's opreport."""
        return output(BUILD / "bin/opreport", f"--session-dir={self.path / session}",
                      *options).decode()

    def counts(self, *options: str, session: str = "data") -> dict[str, int]:
        return counts(self.report(*options, session=session))

    def folded(self) -> dict[tuple[str, ...], int]:
        """The samples of each stack, by its functions from the root."""
        text = output(BUILD / "bin/opexport", f"--session-dir={self.path / 'data'}",
                      "--format=folded", "--no-inlines").decode()
        return {tuple(stack.split(";")): int(count)
                for stack, count in (line.rsplit(" ", 1) for line in text.splitlines())}

    def opcalls(self, verb: str, *options: str, data: str = "opcalls.data") -> str:
        """The output of the host's opcalls."""
        return output(BUILD / "bin/opcalls", verb, "-d", self.path / data, *options).decode()

    def dump(self, kind: str, session: str = "data") -> list[list[str]]:
        """The fields of dump_session's lines of one kind, without the first."""
        text = output(BUILD / "obj/tests/tools/dump_session",
                      self.path / session / "samples/current").decode()
        return [line.split("\t")[1:] for line in text.splitlines() if line.startswith(f"{kind}\t")]


def counts(report: str) -> dict[str, int]:
    """The samples in the first column of a report's top-level rows, by each row's last word."""
    found: dict[str, int] = {}
    for count, name in re.findall(r"^ *(\d+) .* (\S+)$", report, re.M):
        found[name] = found.get(name, 0) + int(count)
    return found


def assert_shares(found: dict[str, int], points: float = 3, **expected: float) -> None:
    """Checks percentages among the named rows, to `points` plus three standard errors."""
    total = sum(found.get(name, 0) for name in expected)
    assert total >= 200, f"too few samples: {found}"
    for name, share in expected.items():
        tolerance = points + 3 * (share * (100 - share) / total) ** 0.5
        measured = 100 * found.get(name, 0) / total
        assert abs(measured - share) <= tolerance, f"{name} has {measured:.1f}% of {total}"


@dataclasses.dataclass(frozen=True)
class Guest:
    """A guest that has run its script to the end. Indexing gives a scenario that succeeded."""
    kernel: Kernel
    job: Path

    def __getitem__(self, name: str) -> Scenario:
        if not re.search(SCENARIOS, name):
            raise Unavailable(f"OPRISM_GUEST_SCENARIOS leaves out {name}")
        if re.fullmatch(SPARED.get(self.kernel.name, ""), name):
            raise Unavailable("on this kernel it runs only with OPRISM_GUEST_ALL=1")
        scenario = Scenario(self.job / "results" / name)
        assert scenario.text("rc") == "0\n", f"{name} failed:\n{scenario.text('log')[-4000:]}"
        return scenario

    @property
    def dmesg(self) -> str:
        return (self.job / "dmesg").read_text(errors="replace")


def guest_usr(kernel: Kernel) -> Path:
    return Path("/usr") if kernel.arch == "amd64" else kernels.arm64_root() / "usr"


def write_initramfs(kernel: Kernel, job: Path, environment: dict[str, object]) -> None:
    root = job / "initramfs"
    for folder in "proc sys dev tmp usr job etc root run var/lib rescue sharing".split():
        (root / folder).mkdir(parents=True)
    for folder in "bin", "sbin", "lib", "lib64":
        (root / folder).symlink_to(f"usr/{folder}")
    busybox = guest_usr(kernel) / "bin/busybox"
    if not busybox.exists() or b"INTERP" in output("readelf", "-l", busybox):
        raise Unavailable("busybox-static is not installed; see utils/install-packages guest")
    shutil.copy(busybox, root / "rescue/busybox")
    (root / "rescue/sh").symlink_to("busybox")
    shutil.copy(HERE / "init", root)
    # Through a shared folder these would take longer than the boot.
    for folder in "prefix", "programs":
        shutil.copytree(job / folder, root / "load" / folder)
    for module in kernel.sharing_modules:
        shutil.copy(module, root / "sharing")
    (root / "etc/passwd").write_text("root:x:0:0::/root:\nnobody:x:65534:65534::/tmp:\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    (root / "environment").write_text("".join(f"export {name}={shlex.quote(str(value))}\n"
                                              for name, value in environment.items()))
    output("chmod", "-R", "a+rX,go-w", root)
    names = output("find", ".", cwd=root)
    (job / "initrd").write_bytes(output("cpio", "-o", "-Hnewc", "-R0:0", cwd=root, stdin=names))


def prepare(kernel: Kernel, job: Path, script: str, programs: Sequence[str]) -> None:
    module = Path(f"lib/modules/{kernel.release}/extra/oprofile.ko")
    shutil.copytree(products.installation(kernel.arch) / "bin", job / "prefix/bin")
    runtime = Path("lib/oprofile/libopcalls.so")
    for source, place in ((products.module(kernel), module),
                          (products.installation(kernel.arch) / runtime, runtime)):
        (job / "prefix" / place).parent.mkdir(parents=True)
        shutil.copy(source, job / "prefix" / place)
    (job / "results").mkdir()
    (job / "programs").mkdir()
    modules = [recipe for recipe in programs if recipe.split()[0].endswith(".ko")]
    if modules:
        products.build_test_modules(kernel, modules, job / "programs")
    for recipe in programs:
        if recipe not in modules:
            products.build_program(kernel, recipe, job / "programs")
    (job / "script").write_text((HERE / "prelude.sh").read_text() + script)
    write_initramfs(kernel, job, {
        "PREFIX": job / "prefix", "PROGRAMS": job / "programs", "MODULE": job / "prefix" / module,
        "PATH": f"{job}/prefix/bin:{job}/programs:/usr/sbin:/usr/bin", "HOME": "/root",
        "SCENARIOS": SCENARIOS, "SPARED": SPARED.get(kernel.name, "")})


def qemu_command(kernel: Kernel, job: Path, kaslr: bool, icount: bool) -> list[str]:
    image = kernel.vmlinux if kernel.arch == "amd64" and not kaslr else kernel.vmlinuz
    shared = "security_model=none,multidevs=remap"
    return [*MACHINES[kernel.arch], "-accel", "tcg", "-smp", "2", "-m", "1024", "-nodefaults",
            "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", str(image), "-initrd", f"{job}/initrd",
            "-append", f"{KERNEL_OPTIONS[kernel.arch]} quiet panic=-1 oops=panic cryptomgr.notests",
            "-virtfs", f"local,path={job},mount_tag=job,{shared}",
            "-virtfs", f"local,path={guest_usr(kernel)},mount_tag=usr,readonly=on,{shared}",
            *(["-icount", "shift=1,sleep=off"] if icount else [])]


def run_qemu(command: list[str], job: Path, timeout: int) -> str:
    """Returns how it ended."""
    with open(job / "console", "a") as console:
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=console,
                                  stderr=console, timeout=timeout)
        except subprocess.TimeoutExpired:
            return f"QEMU was ended after {timeout} s."
    return f"QEMU ended with {done.returncode}."


def restore_binaries(results: Path) -> None:
    """Undoes omit_sent_binaries of prelude.sh."""
    sent = {path.name: path for path in results.glob("*/*/binaries/*")}
    for listing in results.glob("*/omitted"):
        for name in listing.read_text().split():
            os.link(sent[Path(name).name], listing.parent / name)


def boot(kernel_name: str, script: str, programs: Sequence[str] = (), kaslr: bool = False,
         icount: bool = False, timeout: int = 600) -> Guest:
    """Boots one of kernels.KERNELS, and fails unless the script ends and the kernel is content.

    `programs` are built for the guest and put on its PATH, which is also $PROGRAMS: each is
    "NAME.c [FLAG...]", of this folder or the workloads, or "SOURCE.ko [NAME]", of modules/.
    `kaslr` boots x86-64 at a random address. `icount` gives arm64 an instruction counter.
    """
    kernels.require(MACHINES[kernel_name.split("-")[0]][0], "cpio")
    kernels.prefetch()
    kernel = kernels.kernel(kernel_name)
    for _ in range(BOOTS):
        job = Path(tempfile.mkdtemp(prefix=f"{kernel_name}-", dir=products.scratch()))
        prepare(kernel, job, script, programs)
        ending = run_qemu(qemu_command(kernel, job, kaslr, icount), job, timeout)
        console = (job / "console").read_text(errors="replace")
        if not STALE_BREAKPOINT.search(console):
            break
        warnings.warn(f"{kernel_name} trapped on a breakpoint that had gone, and is booted again")
    console = console[-6000:]
    # QEMU's own status is 0 even after a panic.
    assert (job / "rc").exists(), f"the guest did not finish. {ending}\n{console}"
    assert (job / "rc").read_text() == "0\n", f"the script failed:\n{console}"
    restore_binaries(job / "results")
    guest = Guest(kernel, job)
    trouble = KERNEL_TROUBLE.search(guest.dmesg)
    assert not trouble, guest.dmesg[max(trouble.start() - 500, 0):][:6000]
    return guest
