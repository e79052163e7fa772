# SPDX-License-Identifier: GPL-2.0-or-later
"""optrace's recording verbs, in private instances and on our own processes. trace-cmd reads."""
import collections
import os
import pathlib
import re
import resource
import signal
import subprocess
import time

import pytest

from support import BUILD, WORKLOADS, needs, program, run

TRACEFS = pathlib.Path("/sys/kernel/tracing")
WRITE = "syscalls:sys_enter_write"
Event = collections.namedtuple("Event", "task pid cpu name text")

pytestmark = [
    needs("trace-cmd"),
    pytest.mark.skipif(not (BUILD / "bin/optrace").exists(), reason="optrace was not built"),
    pytest.mark.skipif(not os.access(TRACEFS / "instances", os.W_OK) or
                       not (TRACEFS / "events/syscalls").exists(),
                       reason="this user cannot trace system calls in an instance of tracefs"),
    pytest.mark.skipif(os.readlink("/proc/self/ns/pid") != "pid:[4026531836]",
                       reason="tasks cannot be chosen from inside a PID namespace"),
]


@pytest.fixture(scope="module")
def repeats(tmp_path_factory):
    path = tmp_path_factory.mktemp("workload") / "repeats"
    run("gcc", "-O2", "-o", path, WORKLOADS / "repeats.c")
    return path


@pytest.fixture(autouse=True)
def journals(work, monkeypatch):
    """Keeps `start` and `reset` to the test's own traces, of which none may be left."""
    monkeypatch.setenv("OPTRACE_RUN_DIR", str(work / "journals"))
    yield work / "journals"
    left = list(work.glob("journals/*"))
    run("optrace", "reset")
    assert not left


def record(*words, **options):
    return run("optrace", "record", *words, **options)


def events(file="trace.dat"):
    lines = re.findall(r"^ *(.+)-(\d+) +\[(\d+)\] +[\d.]+: (\w+): +(.*)",
                       run("trace-cmd", "report", "-i", file).stdout, re.M)
    return [Event(task, int(pid), int(cpu), name, text) for task, pid, cpu, name, text in lines]


def counted(field):
    return collections.Counter(getattr(event, field) for event in events())


def instances(pid):
    return list(TRACEFS.glob(f"instances/optrace-{pid}-*"))


def limit_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))


def begin(*words):
    """A recording of a shell, which has begun and lasts until its input ends."""
    recorder = subprocess.Popen([program("optrace"), "record", *words, "-F", "sh", "-c",
                                 "echo begun; read line"], stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert recorder.stdout.readline() == "begun\n"
    return recorder


def test_every_event_is_in_the_file(repeats, work):
    done = record("-e", WRITE, "-F", repeats, 10000)
    assert re.fullmatch(r"optrace: wrote 10000 events to trace.dat \(.* MB\)\n", done.stderr)
    assert collections.Counter((event.task, event.name) for event in events()) == {
        ("repeats", "sys_enter_write"): 10000}
    assert sorted(path.name for path in work.iterdir()) == ["journals", "trace.dat"]
    assert (work / "trace.dat").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("pattern, names", [
    ("sys_*_write", {"sys_enter_write", "sys_exit_write"}),
    ("raw_syscalls", {"sys_enter", "sys_exit"}),
    ("raw_*:*enter", {"sys_enter"})])
def test_ways_to_name_events(repeats, pattern, names):
    record("-e", pattern, "-F", repeats, 3)
    assert set(counted("name")) == names


def test_filters_belong_to_the_event_before_them():
    record("-e", WRITE, "-f", "count > 1", "-f", "count < 4", "-e", "sys_exit_write", "-o", "some",
           "-F", "sh", "-c", "printf 1; printf 22; printf 333; printf 4444")
    found = events("some")
    assert [event.text[-1] for event in found if "enter" in event.name] == ["2", "3"]
    assert len(found) == 2 + 4


@pytest.mark.parametrize("words", [
    ["-e", "sys_*_write", "-v", "-e", "sys_exit_*"],
    ["-e", "no_such_event", "-e", WRITE, "-i"],
    ["-a", "-d", "-s", "1000", "-e", WRITE],
    ["-T", "-O", "nostacktrace", "-e", WRITE]])
def test_options_that_leave_one_event(repeats, words):
    assert record("-q", *words, "-F", repeats, 3).stderr == ""
    assert counted("name") == {"sys_enter_write": 3}


def test_a_stack_follows_each_event(repeats):
    record("-e", WRITE, "-T", "-F", repeats, 3)
    assert [event.name for event in events()] == ["sys_enter_write", "kernel_stack"] * 3
    assert len(re.findall(r"=> \w*syscall", run("optrace", "report").stdout)) >= 3


def test_the_clock_can_be_chosen(repeats):
    start = time.clock_gettime(time.CLOCK_TAI)
    record("-e", WRITE, "-C", "tai", "-F", repeats, 1)
    for reader in "trace-cmd", "optrace":
        stamp, = re.findall(r"([\d.]+): sys_enter_write", run(reader, "report").stdout)
        assert start < float(stamp) < time.clock_gettime(time.CLOCK_TAI)


def test_kernel_addresses_have_names():
    record("-e", "kmem:kmem_cache_alloc", "-F", "true")
    found = events()
    assert found and all(re.search(r"\b[a-z_]\w+\+0x", event.text) for event in found)


@pytest.mark.parametrize("options, writes", [([], 0), (["-c"], 7), (["-O", "event-fork"], 7)])
def test_children_are_traced_on_request(repeats, options, writes):
    record("-e", WRITE, "-F", *options, "sh", "-c", f"{repeats} 7; echo")
    assert counted("task") == collections.Counter(sh=1, repeats=writes)


def test_a_mask_chooses_cpus(repeats):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("there is only one CPU")
    record("-e", WRITE, "-M", f"{1 << cpus[1]:x}", "-F", "-c", "sh", "-c",
           f"taskset -c {cpus[0]} {repeats} 5; taskset -c {cpus[1]} {repeats} 9")
    assert counted("cpu") == {cpus[1]: 9}


def test_a_running_task_until_an_interrupt():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cat:
        with subprocess.Popen([program("optrace"), "record", "-e", WRITE, "-P", str(cat.pid)],
                              stderr=subprocess.PIPE, text=True) as recorder:
            assert "Ctrl-C" in recorder.stderr.readline()
            assert cat.communicate(b"once")[0] == b"once"
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0 and not instances(recorder.pid)
    assert [(event.task, event.pid) for event in events()] == [("cat", cat.pid)]


def test_no_message_gets_into_the_trace_when_the_streams_are_closed():
    def is_tracing(pid):
        return any((path / "set_event").read_text() and (path / "tracing_on").read_text() == "1\n"
                   for path in instances(pid))

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cat:
        with subprocess.Popen([program("optrace"), "record", "-e", WRITE, "-P", str(cat.pid)],
                              preexec_fn=lambda: os.closerange(0, 3)) as recorder:
            while recorder.poll() is None and not is_tracing(recorder.pid):
                time.sleep(0.01)
            cat.communicate(b"once")
            recorder.terminate()
    assert counted("task") == {"cat": 1}


def test_an_interrupt_reaches_the_command():
    with begin("-e", WRITE) as recorder:
        recorder.terminate()
        assert recorder.wait() == 128 + signal.SIGTERM and not instances(recorder.pid)
    assert counted("task") == {"sh": 1}


def test_what_is_lost_is_marked_and_counted(repeats):
    done = record("-e", WRITE, "-b", 8, "-F", "-c", "sh", "-c",
                  f"kill -STOP $PPID; {repeats} 50000; kill -CONT $PPID; exit 3", status=3)
    kept, lost = map(int, re.findall(r"(\d+) (?:events|more)", done.stderr))
    assert kept + lost == 50000 and len(events()) == kept < 10000
    assert "EVENTS DROPPED" in run("trace-cmd", "report").stdout
    statistics = run("trace-cmd", "report", "--stat").stdout
    assert sum(map(int, re.findall(r"^overrun: (\d+)", statistics, re.M))) == lost


def test_losses_are_told_even_when_quiet(repeats):
    done = record("-q", "-e", WRITE, "-b", 8, "-F", "-c", "sh", "-c",
                  f"kill -STOP $PPID; {repeats} 50000; kill -CONT $PPID")
    assert re.fullmatch(r"optrace: \d+ events were lost to full buffers.*\n", done.stderr)


@pytest.mark.parametrize("writes", [1, 100000])
def test_a_failed_write_keeps_the_former_file(repeats, work, writes):
    (work / "trace.dat").write_text("former")
    done = record("-e", WRITE, "-F", repeats, writes, status=1, preexec_fn=limit_files)
    assert "File too large" in done.stderr and (work / "trace.dat").read_text() == "former"
    assert sorted(path.name for path in work.iterdir()) == ["journals", "trace.dat"]


def test_a_failure_is_told_while_the_command_still_runs(repeats, work):
    with subprocess.Popen([program("optrace"), "record", "-e", WRITE, "-F", "-c", "sh", "-c",
                           f"{repeats} 100000; read line"], stdin=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, preexec_fn=limit_files) as recorder:
        assert "File too large" in recorder.stderr.readline()
        assert not instances(recorder.pid)
        assert "waiting for sh" in recorder.stderr.readline()
        held = [os.readlink(fd) for fd in pathlib.Path(f"/proc/{recorder.pid}/fd").iterdir()]
        assert not [path for path in held if path.startswith(str(work))]
        recorder.communicate("\n")
    assert recorder.returncode == 1


def test_reset_removes_only_what_a_killed_recorder_left(work):
    with begin("-e", WRITE, "-o", "never") as killed, begin("-e", WRITE) as living:
        killed.kill()
        killed.wait()
        assert instances(killed.pid)
        assert "still runs: 1" in run("optrace", "reset").stderr
        assert not instances(killed.pid) and instances(living.pid)
    assert counted("task") == {"sh": 1}
    assert sorted(path.name for path in work.iterdir()) == ["journals", "trace.dat"]


def test_start_stop_and_extract(repeats):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        def echo(text):
            cat.stdin.write(text)
            assert cat.stdout.read(len(text)) == text

        run("optrace", "start", "-e", WRITE, "-F", repeats, 5)
        run("optrace", "start", "-e", WRITE, "-P", cat.pid)
        echo(b"22")
        run("optrace", "stop")
        echo(b"333")
    run("optrace", "extract", "-o", "kept")
    assert "extracted already" in run("optrace", "extract", "-o", "kept", status=1).stderr
    assert [(event.task, event.text[-1]) for event in events("kept")] == [("cat", "2")]
    assert run("optrace", "reset").stderr == ""
    for verb in "stop", "extract":
        assert "there is no trace" in run("optrace", verb, status=1).stderr


@pytest.mark.parametrize("options, message", [
    ([], r"The listener says: Saved .*\noptrace: sent 1000 events .*\n"), (["-t", "-q"], "")])
def test_a_listener_gets_every_event(repeats, work, options, message):
    with subprocess.Popen([program("optrace"), "listen", "-p", "0"], stderr=subprocess.PIPE,
                          text=True) as listener:
        try:
            port = re.search(r"127\.0\.0\.1:(\d+)", listener.stderr.readline())[1]
            done = record("-N", f"127.0.0.1:{port}", *options, "-e", WRITE, "-F", repeats, 1000)
        finally:
            listener.terminate()
    received, = work.glob("*.dat")
    assert re.fullmatch(message, done.stderr)
    assert [event.task for event in events(received)] == ["repeats"] * 1000


@pytest.mark.parametrize("words, message", [
    (["-e", "sched_swich"], r"Near matches: sched:sched_switch\nSubsystems: .*raw_syscalls"),
    (["-e", "raw_syscalls:none"], r"That subsystem has: sys_enter, sys_exit"),
    (["-e", WRITE, "-f", "size > 1"], r"Field not found\nIts fields: .*fd, buf, count"),
    (["-p", "none"], r'no tracer "none"; it has .*nop'),
    (["-f", "count > 1"], r"must follow the -e"),
    ([], r"nothing to trace"),
    (["-e", WRITE, "-g", "vfs_read"], r"-g needs -p function_graph"),
    (["-e", WRITE, "-l", "vfs_read"], r"need -p function"),
    (["-e", WRITE, "--max-graph-depth", "2"], r"need -p function_graph"),
    (["-e", WRITE, "-O", "nosleep-time"], r"need -p function_graph"),
    (["-e", WRITE, "-O", "nooverwrite"], r"cannot be set.*stacktrace, userstacktrace"),
    (["-e", WRITE, "-C", "counter"], r"count nanoseconds: local, global"),
    (["-e", WRITE, "-v"], r"there is none"),
    (["-e", WRITE, "-v", "-e", "syscalls"], r"no event is left"),
    (["-e", "syscalls", "-v", "-e", WRITE, "-f", "count > 1"], r"precede any -v"),
    (["-i", "-e", "no_such_event"], r"no event is left"),
    (["-e", WRITE, "-k"], r"trace-cmd's -k: optrace always restores"),
    (["-e", WRITE, "-m1000"], r"trace-cmd's -m: .*optrace start"),
    (["-e", WRITE, "--compression=none"], r"trace-cmd's --compression: .*not packed"),
    (["-e", WRITE, "-M", "0"], r"hexadecimal mask"),
    (["-e", WRITE, "-M", "1" + "0" * 3000], r"there is no CPU 12000"),
    (["-e", WRITE, "-P", "2147483647"], r"there is no task"),
    (["-e", WRITE, "-t"], r"-t needs -N"),
    (["-e", WRITE, "-o", "journals"], r"regular file"),
    (["-e", WRITE, "-o", "missing/file"], r"cannot write missing/file: No such")])
def test_a_mistake_is_explained_and_nothing_runs(work, words, message):
    assert re.search(message, record(*words, "-F", "touch", "ran", status=1).stderr)
    assert not (work / "ran").exists() and not (work / "trace.dat").exists()


def test_list():
    assert run("optrace", "list", "-e").stdout == (TRACEFS / "available_events").read_text()
    assert run("optrace", "list", "-t").stdout == (TRACEFS / "available_tracers").read_text()
    assert run("optrace", "list", "-e", "^SYS_enter_write$").stdout == f"{WRITE}\n"
    assert "matches" in run("optrace", "list", "-e", "no such event", status=1).stderr
    assert run("optrace", "list", "-e", "sys*:*enter_write").stdout == f"{WRITE}\n"
    assert run("optrace", "list", "-s", "syscalls").stdout == "raw_syscalls\nsyscalls\n"
    assert re.match(rf"{WRITE}\nname: .*size_t count;.*print fmt",
                    run("optrace", "list", "-F", "-e", "sys_enter_write$").stdout, re.S)
    clocks = run("optrace", "list", "-C").stdout.split()
    assert "mono" in clocks and "counter" not in clocks
    assert "stacktrace" in run("optrace", "list", "-o").stdout.split()
