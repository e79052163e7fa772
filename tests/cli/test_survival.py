# SPDX-License-Identifier: GPL-2.0-or-later
"""What befalls a daemon that runs for weeks. Whatever --dump has acknowledged must stay."""
import collections
import contextlib
import os
import pathlib
import random
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import daemons
from daemons import AS_NOBODY, NOBODY, child, segments, wait_until
from recorders import folded, require_method, under
from support import TESTS, build, needs, run

pytestmark = daemons.MARKS
sites, site, private = daemons.sites, daemons.site, daemons.private

FULL_BUFFER, LOST_HISTORY, FAILED_WRITE = 1, 3, 5  # causes of loss
UNIT = TESTS.parent / "utils/packaging/oprism.service.in"


def work_as(name, seconds=0.1):
    """Burns CPU time in a thread of that name, for a sample each millisecond."""
    def spin():
        pathlib.Path("/proc/thread-self/comm").write_text(name)
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            sum(range(2000))
    thread = threading.Thread(target=spin)
    thread.start()
    thread.join()


class Session:
    """The current session's samples and their times by the name of their thread, and its losses."""

    def __init__(self, path):
        lines = collections.defaultdict(list)
        for line in run("dump_session", path / "samples/current").stdout.splitlines():
            kind, *fields = line.split("\t")
            lines[kind].append(fields)
        self.threads = {fields[0]: fields[3] for fields in lines["thread"]}
        self.samples, self.times = collections.Counter(), collections.defaultdict(list)
        for fields in lines["sample"]:
            self.samples[self.threads[fields[3]]] += int(fields[8])
            self.times[self.threads[fields[3]]].append(int(fields[1]) / 1e9)
        self.losses = collections.Counter({int(cause): int(n) for cause, n in lines["loss"]})


def is_sampling(site):
    return site("--status", status=None).stdout.startswith("Daemon running")


def resident_bytes(pid):
    pages = int(pathlib.Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE")


@pytest.fixture
def faults(site, work):
    """Starts the site's daemon under faults.c, and gives the folder that controls that."""
    folder = work / "faults"
    folder.mkdir()
    shim = build("faults.c", "faults.so", "-shared", "-fPIC")

    def start(*options):
        site.run("oprofiled", "--start", "--events=TIMER", *options, env={
            **os.environ, "LD_PRELOAD": str(shim), "FAULTS": str(folder),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"})
        return folder
    yield start
    shutil.rmtree(folder)


@contextlib.contextmanager
def service(site, *options):
    """Runs the daemon as a service manager would, from the moment that it says it is ready."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, \
            open(site.work / "journal", "w") as journal:
        manager.bind(str(site.work / "notify"))
        manager.settimeout(60)
        with child(site.work / "bin/oprofiled", *site.flag, "--foreground", "--start",
                   "--events=TIMER", *options, stderr=journal,
                   env={**os.environ, "NOTIFY_SOCKET": manager.getsockname()}) as daemon:
            assert manager.recv(100) == b"READY=1"
            yield daemon
            daemon.terminate()
            assert manager.recv(100) == b"STOPPING=1" and daemon.wait(60) == 0


def kill_soon(delay, pid):
    """Does not wait for its end: the next start has to cope with that."""
    time.sleep(delay)
    os.kill(pid, signal.SIGKILL)


def test_a_hundred_kills(site):
    chance = random.Random(10)
    acknowledged, sizes, starting = [], {}, 0.05
    site("--event=TIMER", "--keep=7d")
    for number in range(100):
        if number % 2:  # somewhere in its start, where opcontrol would hide the pid
            with child(site.work / "bin/oprofiled", *site.flag, "--foreground", "--start",
                       "--events=TIMER", "--keep=7d", stderr=subprocess.DEVNULL) as daemon:
                kill_soon(chance.uniform(0, starting), daemon.pid)
                assert daemon.wait() == -signal.SIGKILL
            continue
        began = time.monotonic()
        assert "Daemon started." in site("--start").stdout
        starting = min(starting, time.monotonic() - began)
        pid = int((site.path / "lock").read_text())
        if number % 4 == 0:
            work_as(f"round{number}", 0.02)
            site("--dump")
            acknowledged.append(f"round{number}")
            sizes[segments(site)[-1]] = segments(site)[-1].read_bytes()
        action = chance.choice(["--dump", "--stop", "--shutdown", "--status"])
        with child(site.work / "bin/opcontrol", *site.flag, action, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL) as client, contextlib.suppress(ProcessLookupError):
            kill_soon(chance.uniform(0, 0.04), pid)
            assert client.wait(60) in (0, 1)
    # A kill seldom falls in the microseconds that leave these.
    (site.path / "lock.1.tmp").touch()
    (site.path / "samples/current/.20260101T000000.000000000Z-1.oprism.tmp").touch()
    site("--start")
    work_as("last")
    site("--shutdown")

    samples = Session(site.path).samples
    assert [name for name in acknowledged if not samples[name]] == []
    assert sum(samples[name] for name in acknowledged) > 0.7 * 20 * len(acknowledged)
    assert all(path.read_bytes().startswith(held) for path, held in sizes.items())
    assert "damaged" not in site.run("opreport").stderr
    assert set(os.listdir(site.path)) == {"binaries", "daemonrc", "opcontrol.lock", "samples"}
    assert sorted((site.path / "samples/current").iterdir()) == segments(site)
    assert len(segments(site)) <= 51, "daemons that wrote nothing have left segments"
    assert not list(site.path.rglob("*.tmp"))


def test_a_start_right_after_a_kill(site):
    site.start()
    for _ in range(3):
        os.kill(site.pid(), signal.SIGKILL)
        assert "Daemon started." in site.start().stdout


def test_a_disk_that_fills_and_is_freed(private, sites):
    site = sites("small", private.enter)
    site.path.mkdir()
    private.mount(site.path, "size=4m")
    site.start("--timestamps")
    work_as("early")
    site("--dump")
    filler = private.view(site.path / "filler")

    def fill():
        with pytest.raises(OSError):
            filler.write_bytes(bytes(5 << 20))
        # The segment's last page takes a few more.
        wait_until(lambda: work_as("lost") or site("--dump", status=None).returncode)
    fill()
    for action, status in ("--status", 0), ("--dump", 1):
        said = site(action, status=status).stderr
        assert "No space left" in said and "resumes by itself" in said
    assert not is_sampling(site)
    filler.unlink()
    wait_until(lambda: is_sampling(site))
    work_as("late")
    site("--dump")
    session = Session(private.view(site.path))
    assert session.samples["early"] > 50 and session.samples["late"] > 50
    assert session.losses[FAILED_WRITE] > 0
    said = site.run("opreport").stderr
    assert re.search(r"nothing was recorded from [-+:\d ]+ to [-+:\d ]+: .*No space left", said)
    assert "could not be written" in said

    # A stop holds even though the disk has room again.
    fill()
    assert "Resume with opcontrol --start" in site("--stop", status=1).stderr
    filler.unlink()
    time.sleep(2.2)
    assert not is_sampling(site)
    assert "nothing was recorded from" in site("--start").stderr
    assert site("--stop").stderr == ""


def test_a_users_dump_does_not_vouch_for_a_failed_recording(site):
    site.start(f"--group={NOBODY.pw_gid}")
    site("--dump")
    # There is room for the end chunk, but not for samples.
    run("prlimit", f"--pid={site.pid()}", f"--fsize={segments(site)[0].stat().st_size + 200}")
    work_as("lost")
    assert "File too large" in site("--stop", status=1).stderr
    assert "had to stop" in site("--dump", status=1, **AS_NOBODY).stderr


def test_a_users_dump_returns_although_nothing_is_sampled(site):
    site("--start", "--event=alignment-faults:1000000", f"--group={NOBODY.pw_gid}")
    with child(site.work / "bin/opcontrol", *site.flag, "--dump", **AS_NOBODY) as dump:
        wait_until(lambda: site("--dump") and dump.poll() is not None)
    assert dump.returncode == 0


@pytest.mark.parametrize("fault", ["stall", "stall-copies"])
def test_a_stalled_disk(site, faults, fault):
    # While it waits only for copies, the daemon goes on emptying its buffers.
    folder = faults(*["--cpu-buffer-size=256", "--keep-binaries=0"] if fault == "stall" else [])
    work_as("before")
    site("--dump")
    pid = site.pid()
    (folder / fault).touch()
    run(build("split.c"), 3)  # a binary to copy
    with child(site.work / "bin/opcontrol", *site.flag, "--dump") as dump:
        wait_until((folder / "stalled").exists)
        resident = resident_bytes(pid)
        work_as("during", 1.2)
        assert dump.poll() is None and resident_bytes(pid) < resident + (24 << 20)
        (folder / fault).unlink()
        assert dump.wait(60) == 0
    site("--dump")
    work_as("after")
    site("--dump")
    session = Session(site.path)
    lost = session.losses[FULL_BUFFER] + session.losses[LOST_HISTORY]
    assert session.samples["before"] > 50 and session.samples["after"] > 50
    assert session.samples["during"] + lost > 900
    if fault == "stall":
        assert lost and "as by a stalled disk" in site.run("opreport").stderr


def test_a_stepped_clock(site, faults):
    folder = faults("--timestamps=1")
    expected = {}
    for name, step in ("right", 0), ("ahead", 7200), ("behind", -3600):
        count = len(segments(site))
        (folder / "new").write_text(str(step))
        (folder / "new").rename(folder / "clock")
        wait_until(lambda: len(segments(site)) == count + bool(step), 10)
        began = time.time()
        work_as(name)
        expected[name] = (began + step - 0.1, time.time() + step + 0.1)
    # To the daemon, this file is now from the future.
    run(build("split.c"), 10)
    site("--dump")
    times = Session(site.path).times
    for name, (first, last) in expected.items():
        assert len(times[name]) > 50 and first < min(times[name]) and max(times[name]) < last
    assert "the clock was set back by 10800 s" in site.run("opreport").stderr
    os.unlink("split")
    assert "heavy" in site.rows("-l", "image:*/split")


def test_deleted_samples_are_not_acknowledged(site):
    site.start()
    work_as("before")
    site("--dump")
    for name in "samples", "binaries":
        shutil.rmtree(site.path / name, ignore_errors=True)
    assert "was deleted" in site("--dump", status=1).stderr
    wait_until(lambda: is_sampling(site))
    work_as("again")
    site("--dump")
    assert Session(site.path).samples["again"] > 50
    assert os.listdir(site.path / "binaries")
    assert "Profiling started" in (site.path / "samples/oprofiled.log").read_text()


def test_a_moved_session_is_left_alone(site):
    site.start("--keep-binaries=0")
    work_as("before")
    (site.work / "old").mkdir()
    (site.path / "samples").rename("old/samples")
    wait_until(lambda: segments(site))
    work_as("after")
    site("--dump")
    old, new = Session(site.work / "old").samples, Session(site.path).samples
    assert old["before"] > 50 and new["after"] > 50 and not old["after"]
    assert (site.path / "samples/oprofiled.log").exists()


def test_a_service_makes_its_directory_again(site):
    with service(site, "--keep-binaries=0", "--keep=7d") as daemon:
        site("--dump")
        # A slow `rm -rf` finds nothing new in its way.
        for path in sorted(site.path.rglob("*"), reverse=True):
            if path.name in ("current", "samples", "lock"):
                time.sleep(0.5)
            path.rmdir() if path.is_dir() else path.unlink(missing_ok=True)
        site.path.rmdir()
        wait_until(lambda: is_sampling(site))
        assert site.pid() == daemon.pid
        children = pathlib.Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children")
        retainer, = children.read_text().split()
        assert os.path.samefile(f"/proc/{retainer}/fd/1", site.path)
        work_as("again")
        site("--dump")
        assert Session(site.path).samples["again"] > 50


def test_a_service_gives_way_to_a_new_daemon(site, work):
    with service(site) as daemon:
        work_as("moved")
        daemon.send_signal(signal.SIGSTOP)  # so that the other one is first
        site.path.rename("old")
        site.start()
        other = site.pid()
        daemon.send_signal(signal.SIGCONT)
        wait_until(lambda: "Waiting for the session" in (work / "journal").read_text())
        assert site.pid() == other != daemon.pid and (site.path / "recorder.lock").exists()
        assert Session(work / "old").samples["moved"] > 50
        site("--shutdown")
        wait_until(lambda: is_sampling(site))
        assert site.pid() == daemon.pid


def test_a_service_samples_at_its_rate_and_obeys_opcontrol(site, work):
    with service(site, "--frequency=99") as daemon:
        assert site.status()[0:3:2] == [f"Daemon running: pid {daemon.pid}",
                                        "Event 0: TIMER:10101010:0:1:1"]
        done = site.run("oprofiled", "--foreground", status=1)
        assert "another operf or oprofiled" in done.stderr
    assert "Profiling stopped." in (work / "journal").read_text()
    assert "--frequency needs a number" in site.run("oprofiled", "-F0", status=1).stderr


def test_stacks_at_the_rate_of_the_service(work):
    """Such a rate has smaller buffers, and few of the new processes wake the recorder."""
    deep = build("deep.c")
    require_method("bpf")
    run("operf", "-e", "TIMER", "-F", 99, "-g", "sh", "-c",
        f"for i in $(seq 20); do {deep} 100 4; done")
    stacks = folded()
    whole = under(stacks, "main", *["descend"] * 101, "leaf")
    assert whole > 10 and whole >= 0.9 * under(stacks, "leaf")


@needs("systemd-analyze")
def test_systemd_takes_the_unit(site, work):
    (work / "oprism.service").write_text(UNIT.read_text().replace("@bindir@", f"{work}/bin"))
    done = run("systemd-analyze", "verify", "--man=no", work / "oprism.service")
    assert "oprism.service" not in done.stderr


def test_two_opcontrols_at_once(site):
    def command(seed):
        chance = random.Random(seed)
        for _ in range(25):
            action = chance.choice(["--start", "--start", "--dump", "--stop", "--shutdown",
                                    "--reset", "--status", "--status", "--separate=cpu"])
            done = site(action, status=None)
            assert not done.returncode or (action == "--dump" and "no daemon" in done.stderr), done
            assert "stale" not in done.stderr
    site("--event=TIMER", "--keep-binaries=0")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(command, [1, 2]))
    site("--start")
    work_as("after")
    site("--shutdown")
    assert Session(site.path).samples["after"] > 50
    assert "warning" not in site.run("opreport").stderr


def test_ten_thousand_threads(site):
    """Half are there before the daemon. Each works for a tenth of the timer's period."""
    crowd = build("crowd.c", None, "-pthread")
    with contextlib.ExitStack() as stack:
        def gather():
            process = stack.enter_context(child(crowd, "5000", "100", stdin=subprocess.PIPE,
                                                stdout=subprocess.PIPE))
            if int(process.stdout.readline()) < 5000:
                pytest.skip("this machine does not allow 10,000 threads")
            return process
        crowds = [gather()]
        site.start()
        crowds.append(gather())
        site("--dump")
        assert len(os.listdir(f"/proc/{site.pid()}/fd")) < 200 + 8 * os.cpu_count()
        for process in crowds:
            process.stdin.close()
            assert process.wait(60) == 0
    site("--dump")
    session = Session(site.path)
    assert session.samples["crowd"] > 700 and list(session.threads.values()).count("crowd") > 600
    assert not session.losses[FULL_BUFFER]
