# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs opcontrol and oprofiled in session directories and mount namespaces of a test's own."""
import contextlib
import os
import pathlib
import pwd
import re
import select
import shutil
import signal
import subprocess
import time

import pytest

from support import build, program, run

MARKS = [pytest.mark.sampling,
         pytest.mark.skipif(os.geteuid() != 0, reason="opcontrol needs root")]

COMMANDS = ("opcontrol", "oprofiled", "opreport", "opannotate")
SYSTEM_DIR = pathlib.Path("/var/lib/oprofile")
ROOT_SETTINGS = pathlib.Path(pwd.getpwuid(0).pw_dir) / ".oprofile"
NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


@contextlib.contextmanager
def child(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Site:
    """Runs the commands on one session directory, or without naming any."""

    def __init__(self, work, path, prefix=()):
        self.work, self.path, self.prefix = work, path, list(prefix)
        self.flag = [f"--session-dir={path}"] if path else []

    def run(self, name, *args, **options):
        return run(*self.prefix, self.work / "bin" / name, *self.flag, *args, **options)

    def __call__(self, *args, **options):
        return self.run("opcontrol", *args, **options)

    def start(self, *args):
        return self("--start", "--event=TIMER", *args)

    def status(self):
        return self("--status").stdout.splitlines()

    def pid(self):
        return int(self.status()[0].split("pid ")[1])

    def rows(self, *args, **options):
        """The samples of each top-level row of a report, by its last word."""
        text = self.run("opreport", *args, **options).stdout
        return {row[2]: int(row[1]) for row in re.finditer(r"(?m)^ *(\d+) .* (\S+)$", text)}

    def kill(self, number):
        """Signals the daemon, and waits for its end."""
        handle = os.pidfd_open(self.pid())
        signal.pidfd_send_signal(handle, number)
        assert select.select([handle], [], [], 60)[0]
        os.close(handle)


@pytest.fixture
def sites(work, monkeypatch):
    """Makes sites, and ends their daemons. The commands are copied to where anyone can run them."""
    (work / "bin").mkdir()
    for name in COMMANDS:
        if os.path.isabs(program(name)):
            shutil.copy(program(name), work / "bin")
    # A daemon has no standard error for a sanitizer to write to.
    findings = work / "findings"
    findings.mkdir()
    findings.chmod(0o1777)
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        monkeypatch.setenv(name, f"{os.environ[name]}:log_path={findings}/log")
    made = []

    def make(path, prefix=()):
        made.append(Site(work, path and work / path, prefix))
        return made[-1]
    yield make
    for site in made:
        if not site.prefix:
            site("--shutdown", status=None)
    assert not [path.read_text() for path in findings.iterdir()]


@pytest.fixture
def site(sites):
    return sites("data")


class Namespace:
    """Private mounts, in which the system directory and root's settings start out empty."""

    def __init__(self, pid, work):
        self.enter = ["nsenter", f"--target={pid}", "--mount", "--root", "env", f"--chdir={work}"]
        self.root = pathlib.Path(f"/proc/{pid}/root")

    def mount(self, path, options="mode=755"):
        run(*self.enter, "mount", "-t", "tmpfs", "-o", options, "tmpfs", path)

    def view(self, path):
        return self.root / path.relative_to("/")


@pytest.fixture
def private(work, sites):
    if not shutil.which("unshare") or not shutil.which("nsenter") or run(
            "unshare", "-m", "true", status=None).returncode:
        pytest.skip("mount namespaces are not available")
    with child("unshare", "-m", "sh", "-c", "echo; exec cat", stdin=subprocess.PIPE,
               stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        space = Namespace(holder.pid, work)
        for path in (SYSTEM_DIR, ROOT_SETTINGS):
            # Making the mount point would change the host.
            point = path if path.is_dir() else path.parent
            if work.is_relative_to(point):
                pytest.skip(f"the temporary directory is in {point}")
            space.mount(point)
        yield space
        for path in (SYSTEM_DIR, work / "data", work / "small"):
            Site(work, path, space.enter)("--shutdown", status=None)


def burn(name):
    """Runs a program of this name that takes about half a second of CPU time."""
    source = pathlib.Path("burn.c").resolve()
    source.write_text("#include <time.h>\n"
                      "int main(void) {\n"
                      "  while (clock() < CLOCKS_PER_SEC / 2)\n"
                      "    for (volatile int i = 0; i < 1000000; i++) {}\n"
                      "}\n")
    run(build(source, name))


def segments(site):
    return sorted((site.path / "samples/current").glob("*.oprism"))
