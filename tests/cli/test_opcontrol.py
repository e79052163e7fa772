# SPDX-License-Identifier: GPL-2.0-or-later
"""opcontrol and oprofiled, run as their users run them."""
import contextlib
import ctypes.util
import fcntl
import grp
import os
import pathlib
import re
import select
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import daemons
from daemons import AS_NOBODY, NOBODY, ROOT_SETTINGS, SYSTEM_DIR, burn, child, segments, wait_until
from support import TESTS, WORKLOADS, build, run

pytestmark = daemons.MARKS
sites, site, private = daemons.sites, daemons.site, daemons.private

DEFAULTS = ["Separate options: none", "vmlinux file: kallsyms", "Image filter: none",
            "Call-graph depth: 0", "Backend: perf"]


def test_walk_through_in_the_default_directory(private, sites, work):
    usual = sites(None, private.enter)
    # The namespace may hide the source tree.
    workload = build(shutil.copy(WORKLOADS / "split.c", work), "01")
    done = usual("--init")
    assert done.stdout == "" and "perf_event" in done.stderr and done.stderr.count("\n") == 1
    assert re.fullmatch(r"Using default event: \w+:\d+:0:1:1\nDaemon started.\nProfiler running.\n",
                        usual("--start").stdout)
    assert private.view(SYSTEM_DIR / "lock").read_text() == str(usual.pid())
    run(workload, 100)
    assert usual("--stop").stdout == "Stopping profiling.\n"
    assert usual("--shutdown").stdout == "Stopping profiling.\nKilling daemon.\n"
    assert re.search(r"(?m)^ *\d+ +\d+\.\d+ :.*SPIN\(3600000\)",
                     usual.run("opannotate", "--source", "01").stdout)
    assert usual.rows()["01"] > 100
    assert usual("--deinit").stderr.startswith("Unloading oprofile module")
    assert "Nr. " in private.view(SYSTEM_DIR / "samples/oprofiled.log").read_text()


def test_default_settings_are_in_roots_home(private, sites):
    usual = sites(None, private.enter)
    usual("--no-vmlinux")
    daemonrc = private.view(ROOT_SETTINGS / "daemonrc")
    assert "VMLINUX=none\n" in daemonrc.read_text()
    assert "vmlinux file: none" in sites(SYSTEM_DIR, private.enter).status()
    daemonrc.unlink()
    assert usual.status() == ["Daemon not running", f"Session-dir: {SYSTEM_DIR}", *DEFAULTS]


def test_only_a_lone_session_dir_is_remembered(private, sites):
    usual, site = sites(None, private.enter), sites("data", private.enter)
    assert "need --session-dir too" in site("--callgraph=3").stderr
    site("--init")
    assert usual.status()[1:] == [f"Session-dir: {SYSTEM_DIR}", *DEFAULTS]
    usual("--start-daemon")
    said = usual("--session-dir", "data").stderr
    assert "is now the session directory" in said and f"still runs in {SYSTEM_DIR}" in said
    assert f"SESSION_DIR={site.path}\n" in private.view(ROOT_SETTINGS / "daemonrc").read_text()
    assert usual.status() == site.status() and "Call-graph depth: 3" in site.status()
    assert site("--callgraph=0").stderr == ""
    shutil.rmtree(site.path)
    done = usual("--status")
    assert "has gone" in done.stderr and f"Session-dir: {SYSTEM_DIR}" in done.stdout
    usual("--setup", f"--session-dir={SYSTEM_DIR}")
    assert usual("--status").stderr == ""


def test_settings_are_stored_and_shown(site, work):
    site("-e", "TIMER:500000", "--event=page-faults:10:0:0:1", "-p", "kernel,cpu", "-c", "7",
         "--image=./my dir/it's,bare", "--no-vmlinux", "--kernel-range=0xc0,ff", "--timestamps",
         "--buffer-size", "4096", "--buffer-watershed=64", "--cpu-buffer-size=1024", "--group=0")
    assert site.status() == [
        "Daemon not running", f"Session-dir: {site.path}", "Event 0: TIMER:500000:0:1:1",
        "Event 1: page-faults:10:0:0:1", "Separate options: library kernel cpu",
        "vmlinux file: none", f"Image filter: {work}/my dir/it's,bare", "Call-graph depth: 7",
        "Buffer size: 4096", "CPU buffer watershed: 64", "CPU buffer size: 1024",
        "Readable by group: 0", "Timestamps: on", "Backend: perf"]
    assert {"NR_CHOSEN=2", "CHOSEN_EVENTS_0=TIMER:500000:0:1:1", "SEPARATE_LIB=1", "CALLGRAPH=7",
            "KERNEL_RANGE=c0,ff"} <= set((site.path / "daemonrc").read_text().splitlines())
    site("--event=TIMER", "--separate=thread")
    assert site.status()[2:4] == ["Event 0: TIMER:0:0:1:1", "Separate options: thread"]
    site("--event=default", "--separate=none", "--callgraph=0", "--image=all", "--group=",
         "--vmlinux=kallsyms", "--timestamps=0", "--buffer-size=0", "--buffer-watershed=0",
         "--cpu-buffer-size=0")
    assert site.status()[2:] == DEFAULTS


@pytest.mark.parametrize("args, message", [
    ("--bogus", 'Unknown option "--bogus"'),
    ("start", 'Unknown option "start"'),
    ("--stop", 'Option "--stop" not valid with other options.'),
    ("--list-events", 'Option "--list-events" not valid with other options.'),
    ("--start --dump", 'Option "--dump" not valid with other options.'),
    ("--verbose", 'Option "--verbose" is valid only with'),
    ("--start --verbose=loud", '--verbose does not know "loud"'),
    ("--save", 'Option "--save"'),
    ("--vmlinux=", "No vmlinux file specified."),
    ("--vmlinux=missing", ".*missing"),
    ("--vmlinux=/etc/passwd", ".*/etc/passwd"),
    ("--event=NOPE:1000", "Cannot find event NOPE"),
    ("--event=TIMER:x", "Invalid count for event TIMER"),
    ("--event=TIMER:5", "Count 5 for event TIMER is below the minimum"),
    ("--event=TIMER:100000:3", "Invalid unit mask 3 for event TIMER"),
    ("--event=TIMER --event=TIMER", "Event TIMER would be sampled twice"),
    ("--separate=threads", '--separate does not know "threads"'),
    ("--callgraph=-1", "--callgraph needs a number"),
    ("--buffer-size=1e9", "--buffer-size needs a number"),
    ("--kernel-range=ff,c0", "--kernel-range needs START,END"),
    ("--group=no-such-group", 'there is no group "no-such-group"'),
    ("--timestamps=2", "--timestamps needs 0 or 1"),
    ("--session-dir=", "--session-dir needs a path"),
    ("--xen=image", "Xen profiling .* not supported"),
    ("--active-domains=1", "Xen profiling .* not supported"),
    ("--s390hwsampbufsize=8", "The s390 .* not supported"),
])
def test_a_bad_command_stores_nothing(site, args, message):
    done = site("--separate=cpu", *args.split(), status=1)
    assert re.match(message, done.stderr) and done.stdout == ""
    assert not site.path.exists()


def running_kernels_build_id():
    notes = pathlib.Path("/sys/kernel/notes")
    found = notes.exists() and re.search(rb"(?s)\x14\0\0\0\x03\0\0\0GNU\0(.{20})",
                                         notes.read_bytes())
    return found[1].hex() if found else pytest.skip("the kernel shows no build ID")


def test_the_kernel_image_is_checked_when_named_and_at_each_start(site):
    image = build("split.c", "my vmlinux", "-static", "-nostdlib", "-Dmain=_start",
                  "-Wl,--unresolved-symbols=ignore-all",
                  f"-Wl,--build-id=0x{running_kernels_build_id()}")
    site("--vmlinux", "my vmlinux")
    site("--start-daemon")
    assert f"vmlinux file: {image}" in site.status()
    site("--shutdown")
    build("split.c", image)
    assert "--vmlinux=kallsyms" in site("--start", status=1).stderr
    site("--start-daemon", "--vmlinux=kallsyms")


def test_actions_without_a_daemon(site):
    for _ in ("no directory", "an empty one"):
        for action in ("--stop", "--shutdown", "-t", "-h"):
            done = site(action)
            assert (done.stdout, done.stderr) == ("", "Daemon not running\n")
        assert site("--dump", status=1).stderr.startswith(
            "Unable to complete dump of oprofile data")
        assert site("--save=x").stderr == \
            f"{site.path}/samples/current doesn't exist: nothing to save\n"
        assert site("--reset").stdout == site("--deinit").stdout == ""
        site("--init")


@pytest.mark.skipif(not ctypes.util.find_library("seccomp"), reason="libseccomp is not installed")
def test_a_kernel_without_perf_events(sites):
    without_perf = ("import ctypes, errno, os, sys\n"
                    "lib = ctypes.CDLL('libseccomp.so.2')\n"
                    "lib.seccomp_init.restype = ctypes.c_void_p\n"
                    "rules = ctypes.c_void_p(lib.seccomp_init(0x7fff0000))\n"
                    "call = lib.seccomp_syscall_resolve_name(b'perf_event_open')\n"
                    "assert lib.seccomp_rule_add(rules, 0x50000 | errno.ENOSYS, call, 0) == 0\n"
                    "assert lib.seccomp_load(rules) == 0\n"
                    "os.execv(sys.argv[1], sys.argv[1:])\n")
    site = sites("data", [sys.executable, "-c", without_perf])
    for action in ("--init", "--start"):
        assert site(action, status=1).stderr.startswith("Kernel doesn't support oprofile")


def test_the_backend_is_stored_and_shown(site):
    assert "because of --backend=perf" in site("--init", "--backend=perf").stderr
    assert "BACKEND=perf\n" in (site.path / "daemonrc").read_text()
    assert "NMI_TIMER needs the module" in site("--start", "--event=NMI_TIMER", status=1).stderr
    assert "perf_event" not in site.start().stderr
    assert site.status()[-1] == "Backend: perf"
    assert "needs auto, module or perf" in site("--backend=kernel", status=1).stderr
    assert "not valid with other options" in site("--init", "--no-vmlinux", status=1).stderr


def test_what_other_users_may_do(site, work):
    for args in ([], ["--help"], ["-?"]):
        done = run(work / "bin/opcontrol", *args, **AS_NOBODY)
        assert done.stdout == "" and "--start-daemon" in done.stderr
    assert site("--version", **AS_NOBODY).stdout.startswith("opcontrol: oprofile ")
    assert site.run("oprofiled", "-v", **AS_NOBODY).stdout.startswith("oprofiled: oprofile ")
    assert "TIMER" in site("--list-events", **AS_NOBODY).stdout
    assert "no daemon" in site("--dump", status=1, **AS_NOBODY).stderr
    for action in ("--start", "--shutdown", "--reset", "--status", "--no-vmlinux"):
        assert site(action, status=1, **AS_NOBODY).stderr.startswith("Only root")
    assert "only root" in site.run("oprofiled", status=1, **AS_NOBODY).stderr


@pytest.mark.parametrize("spoil, message", [
    (lambda path: path.chmod(0o664), "not trusted"),
    (lambda path: os.chown(path, NOBODY.pw_uid, -1), "not trusted"),
    (lambda path: path.write_text("#" * 200000), "larger than"),
    (lambda path: path.write_text("\nCALLGRAPH=$(touch ran)\n"), "daemonrc, line 2: CALLGRAPH"),
    (lambda path: path.write_text("CALLGRAPH=0\n", "utf-16-le"), "UTF-16"),
    (lambda path: (path.rename("moved"), path.symlink_to("../moved")), "is a link"),
    (lambda path: (path.unlink(), os.mkfifo(path)), "special file"),
])
def test_a_doubtful_daemonrc_is_refused(site, spoil, message):
    site("--no-vmlinux")
    spoil(site.path / "daemonrc")
    assert message in site("--start", status=1).stderr
    assert not os.path.exists("ran")


def test_a_daemonrc_of_oprofile_is_read_and_kept(site):
    text = (TESTS / "fuzz/corpus/daemonrc/oprofile-0.9.9").read_text()
    site("--no-vmlinux")
    (site.path / "daemonrc").write_text(text)
    status = site("--status")
    assert not status.stderr and {
        "Event 0: CPU_CLK_UNHALTED:100000:0:1:1", "Separate options: library", "Buffer size: 65536",
        "vmlinux file: /boot/vmlinux", "Call-graph depth: 8"} <= set(status.stdout.splitlines())
    site("--no-vmlinux")
    assert (site.path / "daemonrc").read_text() == text.replace("/boot/vmlinux", "none")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_edited_daemonrc_keeps_its_text_through_a_restart(site, encoding):
    text = "# für später\nMINE=$(touch ran)\nexport SEPARATE_CPU = no  # why\nVMLINUX='none'\n"
    daemonrc = site.path / "daemonrc"
    site("--no-vmlinux")
    daemonrc.write_text(text, encoding)
    daemonrc.chmod(0o600)
    assert site("--init").stderr.count("daemonrc, line 2: MINE is ignored") == 1
    assert daemonrc.read_text(encoding) == text
    site("--start-daemon")
    site("--separate=cpu")
    site("--shutdown")
    assert daemonrc.read_text("utf-8") == text.replace("= no", "= 1")
    assert stat.S_IMODE(daemonrc.stat().st_mode) == 0o600
    assert not os.path.exists("ran") and not (site.path / "daemonrc_old").exists()


@pytest.mark.parametrize("command", ["--shutdown", "--separate=thread"])
def test_an_edit_behind_waiting_settings_is_not_lost(site, command):
    site("--start-daemon", "--no-vmlinux")
    site("--separate=cpu")
    os.utime(site.path / "daemonrc_new", (1, 1))
    (site.path / "daemonrc").write_text("CALLGRAPH=3 # mine\n")
    assert site(command).stderr.count("kept as daemonrc_old") == 1
    assert (site.path / "daemonrc_old").read_text() == "CALLGRAPH=3 # mine\n"


def test_concurrent_commands_take_turns(site):
    changes = ["--separate=cpu", "--no-vmlinux", "--image=a", "--buffer-size=9000", "--timestamps"]
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(site, changes))
        assert {"Separate options: cpu", "vmlinux file: none", "Image filter: a",
                "Buffer size: 9000", "Timestamps: on"} <= set(site.status())
        outputs = [done.stdout for done in pool.map(site, ["--start"] * 5)]
    assert "".join(outputs).count("Daemon started.") == 1
    lock = site.path / "opcontrol.lock"
    assert stat.S_IMODE(lock.stat().st_mode) == 0o600
    with open(lock) as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_pausing_and_dumping(site):
    assert site("--start-daemon", "--event=TIMER", "-V").stdout == "Daemon started.\n"
    pid = site.pid()
    assert site.status()[0] == f"Daemon paused: pid {pid}"
    burn("before")
    assert site("--start").stdout == "Profiler running.\n"
    assert site.status()[0] == f"Daemon running: pid {pid}"
    burn("during")
    assert site("--dump").stdout == ""
    dumped = site.rows()["during"]
    site("--stop")
    held = [os.readlink(path) for path in pathlib.Path(f"/proc/{pid}/fd").iterdir()]
    assert not [name for name in held if "perf_event" in name]
    burn("between")
    site("--start")
    burn("after")
    site("--shutdown")
    assert not {"lock", "oprofiled.socket"} & set(os.listdir(site.path))
    rows = site.rows()
    assert rows["during"] == dumped > 200 and rows["after"] > 200
    assert not {"before", "between"} & set(rows)
    assert "Request: dump" in (site.path / "samples/oprofiled.log").read_text()


@pytest.mark.parametrize("running", [True, False])
def test_reset_and_save(site, running):
    def record(name):
        site.start()
        burn(name)
        if not running:
            site("--shutdown")
    said = "Signalling daemon... done\n" if running else ""
    record("dropped")
    assert site("--reset").stdout == said
    record("saved")
    assert site("--save=first").stdout == said
    record("kept")
    assert site("--save=first", status=1).stderr.startswith(
        f"session {site.path}/samples/first already exists")
    for name in ("a/b", "..", "", "x" * 5000):
        assert "cannot name a session" in site(f"--save={name}", status=1).stderr
    site("--shutdown")
    names = {"dropped", "saved", "kept"}
    assert names & set(site.rows("session:first")) == {"saved"}
    assert names & set(site.rows()) == {"kept"}


def test_two_directories_are_apart(sites):
    one, two = sites("one"), sites("a long name " * 15 + "/two")
    one.start("--image=first")
    two.start("--image=./second", "--timestamps")
    assert one.pid() != two.pid()
    burn("first")
    burn("second")
    one("--shutdown")
    assert two.status()[0].startswith("Daemon running")
    two("--dump")
    names = {"first", "second"}
    assert names & set(one.rows()) == {"first"} and names & set(two.rows()) == {"second"}


def test_changes_wait_for_a_restart(site):
    site.start()
    assert site.start().stderr == ""
    assert "after a restart" in site("--separate=cpu").stderr
    site("--no-vmlinux")
    assert "SEPARATE_CPU=1" in (site.path / "daemonrc_new").read_text()
    assert "SEPARATE_CPU=0" in (site.path / "daemonrc").read_text()
    assert site.status()[3:] == DEFAULTS
    site("--shutdown")
    assert not (site.path / "daemonrc_new").exists()
    site("--start")
    assert site.status()[3:5] == ["Separate options: cpu", "vmlinux file: none"]


def test_a_killed_daemon_leaves_its_slices(site):
    site.start()
    burn("survivor")
    wait_until(lambda: site.rows(status=None).get("survivor", 0) > 200)
    site("--separate=lib")
    site.kill(signal.SIGKILL)
    assert site.status()[0] == "Daemon not running"
    assert site.rows()["survivor"] > 200
    assert site("--start").stderr.startswith("Detected stale lock file. Removing.\n")
    assert "Separate options: library" in site.status()
    burn("successor")
    site("--deinit")
    assert {"survivor", "successor"} <= set(site.rows())


def test_the_pid_in_a_lock_file_is_never_signalled(site, work):
    site("--init")
    lock = site.path / "lock"
    with child("sleep", "600") as bystander:
        lock.write_text(f"{bystander.pid}\n")
        assert site("--shutdown").stderr == \
            "Detected stale lock file. Removing.\nDaemon not running\n"
        assert bystander.poll() is None and not lock.exists()
    shutil.copy(shutil.which("sh"), work / "oprofiled")
    with child(work / "oprofiled", "-c", "echo; read line", stdin=subprocess.PIPE,
               stdout=subprocess.PIPE) as foreign:
        foreign.stdout.readline()
        lock.write_text(str(foreign.pid))
        for action in ("--start", "--shutdown"):
            assert "another oprofiled" in site(action, status=1).stderr
        assert "another oprofiled" in site.run("oprofiled", status=1).stderr
        assert foreign.poll() is None and lock.read_text() == str(foreign.pid)


def test_data_is_for_root_alone(site):
    site.start()
    site("--dump")
    for path in (*segments(site), site.path / "samples/oprofiled.log",
                 site.path / "oprofiled.socket"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    site.run("opreport", status=1, **AS_NOBODY)
    said = site("--dump", status=1, **AS_NOBODY).stderr
    assert said.startswith("Unable to complete dump") and "--group" in said


def test_a_group_can_read_and_wait_for_a_slice(site):
    site("--start", "--event=TIMER", f"--group={grp.getgrgid(NOBODY.pw_gid).gr_name}", umask=0o77)
    burn("shared")
    site("--dump", **AS_NOBODY)
    seen = site.rows(**AS_NOBODY)["shared"]
    for path in (*segments(site), site.path / "samples/oprofiled.log"):
        assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o640, NOBODY.pw_gid)
    site("--stop")
    site("--dump", **AS_NOBODY)
    assert site.rows()["shared"] == seen > 200


def test_the_daemon_serves_root_alone(site):
    site.start()
    (site.path / "oprofiled.socket").chmod(0o666)
    os.seteuid(NOBODY.pw_uid)
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect("data/oprofiled.socket")
            client.settimeout(3)  # less than a silent client of root's is given
            assert client.recv(1) == b""
    finally:
        os.seteuid(0)


def test_silent_and_garbled_clients_do_no_harm(site):
    site.start()
    with contextlib.ExitStack() as stack:
        for number in range(40):
            client = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            client.connect("data/oprofiled.socket")
            if number % 10 == 0:
                client.send(b"x" * (number + 1))
        burn("sampled")
        site("--dump")
    assert site.rows()["sampled"] > 200


def test_a_suspended_daemon_gives_an_error(site):
    site("--start-daemon")
    pid = site.pid()
    os.kill(pid, signal.SIGSTOP)
    try:
        assert "did not answer" in site("--status", status=1).stderr
    finally:
        os.kill(pid, signal.SIGCONT)
    assert site.pid() == pid


@pytest.mark.parametrize("name", ["samples", "samples/current", "samples/oprofiled.log",
                                  "opcontrol.lock", "oprofiled.socket"])
def test_links_are_not_followed(site, work, name):
    (work / "elsewhere").mkdir()
    (site.path / name).parent.mkdir(parents=True)
    (site.path / name).symlink_to(work / "elsewhere" / ("file" if "." in name else ""))
    assert name in site("--start", status=1).stderr
    assert not os.listdir(work / "elsewhere")


def test_oprofiles_own_files_stay_whole(site):
    names = ["{root}/bin/ls/{dep}/{root}/bin/ls/TIMER.0.0.all.all.all",
             "{kern}/no-vmlinux/{dep}/{kern}/no-vmlinux/TIMER.0.0.all.all.all", "stats/lost"]
    for name in names:
        path = site.path / "samples/current" / name
        path.parent.mkdir(parents=True)
        path.write_text(name)
    site.start()
    assert "left as they are" in site("--reset").stderr
    site("--shutdown")
    site("--reset")
    site("--save=old")
    assert [(site.path / "samples/old" / name).read_text() for name in names] == names


def test_a_process_from_before_the_start_is_attributed(site):
    with child(build("split.c"), "1000000"):
        site.start()
        wait_until(lambda: site("--dump") and site.rows(status=None).get("split", 0) > 300)
    site("--shutdown")
    rows = site.rows("-l", "split")
    assert rows["heavy"] > rows["medium"] > rows["light"]


def test_the_timer_does_not_lock_step(site):
    workload = build("lockstep.c")
    site.start()
    rows = {}
    # With 3,000 samples, 4 points are five standard deviations.
    while rows.get("early", 0) + rows.get("late", 0) < 3000:
        run(workload, 1000000, 2)
        site("--dump")
        rows = site.rows("-l", "lockstep")
        assert rows["early"] + rows["late"] > 0
    assert 100 * rows["early"] / (rows["early"] + rows["late"]) == pytest.approx(25, abs=4)


def test_oprofiled_by_hand_obeys_signals(site):
    reader, writer = os.pipe()
    site.run("oprofiled", "--no-vmlinux", "--separate-lib=1", "--events=TIMER:0:0:500000:0:1:1,",
             pass_fds=[writer])
    os.close(writer)
    with open(reader) as pipe:
        assert select.select([pipe], [], [], 10)[0] and pipe.read() == ""
    assert site.status()[2:4] == ["Event 0: TIMER:500000:0:1:1", "Separate options: library"]
    assert "another operf or oprofiled" in site.run("oprofiled", "--events=", status=1).stderr
    pid, log = site.pid(), site.path / "samples/oprofiled.log"
    for number, state in ((signal.SIGUSR1, "running"), (signal.SIGUSR2, "paused"),
                          (signal.SIGUSR1, "running")):
        os.kill(pid, number)
        wait_until(lambda: site.status()[0] == f"Daemon {state}: pid {pid}")
    log.unlink()
    shutil.rmtree(site.path / "samples/current")
    os.kill(pid, signal.SIGHUP)
    wait_until(log.exists)
    burn("last")
    site.kill(signal.SIGTERM)
    assert site.rows()["last"] > 200 and not (site.path / "lock").exists()


def test_the_daemon_ends_with_its_directory(site):
    site("--start-daemon")
    handle = os.pidfd_open(site.pid())
    shutil.rmtree(site.path, ignore_errors=True)
    ended = select.select([handle], [], [], 60)[0]
    if not ended:
        signal.pidfd_send_signal(handle, signal.SIGKILL)
    os.close(handle)
    assert ended


def test_oprofiled_is_sought_on_the_path(site, work):
    (work / "sbin").mkdir()
    (work / "bin/oprofiled").rename(work / "sbin/oprofiled")
    assert "cannot run oprofiled" in site(
        "--start-daemon", status=1, env={**os.environ, "PATH": str(work / "bin")}).stderr
    site("--start-daemon", env={**os.environ, "PATH": str(work / "sbin")})
    assert site.status()[0].startswith("Daemon paused")
