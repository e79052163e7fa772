# SPDX-License-Identifier: GPL-2.0-or-later
"""ocount on programs whose counts are known."""
import contextlib
import json
import pathlib
import pwd
import re
import shutil
import signal
import subprocess

import pytest

from events import (CPUS, PARANOID, as_root, counted, may_profile, totals, with_counters,
                    with_tracepoints, with_two_cpus, with_uprobes, without_counters)
from support import build, needs, program, run

pytestmark = [pytest.mark.sampling, pytest.mark.usefixtures("work"), may_profile]
WRITE = "syscalls:sys_enter_write"


@pytest.fixture
def repeats(work):
    return build("repeats.c")


@contextlib.contextmanager
def started(*command):
    with subprocess.Popen([program(command[0]), *map(str, command[1:])], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def counting(*args):
    with started("ocount", "--json", *args) as process:
        assert any("to stop counting" in line for line in process.stderr)
        yield process


def perf_stat(events, *command, under=()):
    done = run(*under, "perf", "stat", "-x,", "-o", "perf.csv", "-e", events, *command, status=None)
    if done.returncode:
        pytest.skip(f"perf cannot count {events} here: {done.stderr[:200]}")
    rows = [line.split(",") for line in pathlib.Path("perf.csv").read_text().splitlines()]
    return [int(row[0]) for row in rows if row[0].isdigit()]


def test_the_table_has_oprofiles_layout(repeats):
    assert re.fullmatch(
        rf"\nEvents were actively counted for \d+ nanoseconds\.\n"
        rf"Event counts \(actual\) for {re.escape(str(repeats))}:\n"
        r"\tEvent {20}Count {20}% time counted\n"
        r"\tpage-faults:u {12}5,\d\d\d {20}100\.00\n",
        run("ocount", "-e", "page-faults:0:0:1", "./repeats", 0, 5000).stdout)


def test_the_brief_form_can_go_to_a_file(work):
    assert run("ocount", "-b", "-f", "out", "-e", "faults:u", "echo", "hi").stdout == "hi\n"
    assert re.fullmatch(r"\npage-faults:u,\d+,100\.00\n", (work / "out").read_text())


def test_json_is_valid_whatever_the_programs_name(repeats):
    odd = repeats.rename(repeats.with_name('a"b\\c\n\udcff'))
    report = json.loads(run("ocount", "--json", "-e", "task-clock", odd, 0, 0, 100000).stdout)
    clock, = report["events"]
    assert report["version"] == 1 and '/a"b' in report["target"]
    assert (clock["event"], clock["status"]) == ("task-clock", "counted")
    assert 0.95e8 < clock["count"] == clock["raw_count"] < 1.05 * report["duration_ns"]
    assert clock["enabled_ns"] == clock["running_ns"] > 0 and clock["percent_counted"] == 100


def test_the_default_set():
    assert [name.removesuffix(":u") for name in totals("true")] == [
        "task-clock", "context-switches", "cpu-migrations", "page-faults", "cycles", "instructions",
        "branches", "branch-misses"]


@pytest.mark.parametrize("event", [
    "no_such_pmu/event=1/",
    *(pytest.param(name, marks=without_counters)
      for name in ("CPU_CLK_UNHALTED", "cache-misses", "LLC-loads", "r3c"))])
def test_a_missing_event_is_not_supported_and_never_zero(event):
    events = "-e", f"{event}:u,faults:u"
    assert re.search(rf"\t{event}:u +not supported ", run("ocount", *events, "true").stdout)
    assert f"\n{event}:u,not supported," in run("ocount", "-b", *events, "true").stdout
    missing, faults = counted(*events, "true")
    assert (missing["status"], missing["count"]) == ("not supported", None) and faults["count"] > 0


def test_children_are_counted(repeats):
    faults = totals("-e", "faults:u", "sh", "-c", "./repeats 0 3000; ./repeats 0 4000")
    assert 7000 < faults["page-faults:u"] < 8000


@needs("perf")
def test_page_faults_agree_with_perf_stat(repeats):
    theirs, = perf_stat("page-faults:u", repeats, 0, 20000)
    # The loader's share depends on where things are mapped.
    assert totals("-e", "faults:u", repeats, 0, 20000)["page-faults:u"] == \
        pytest.approx(theirs, abs=10)


@needs("perf")
@with_tracepoints
def test_system_calls_agree_with_perf_stat_exactly(repeats):
    events = f"{WRITE},syscalls:sys_enter_mmap,raw_syscalls:sys_enter"
    # perf would leave tracefs mounted for everybody.
    theirs = perf_stat(events, repeats, 1234, under=("unshare", "-m"))
    ours = list(totals("-e", events, repeats, 1234).values())
    assert ours == theirs and ours[0] == 1234


@needs("perf")
@with_counters
def test_instructions_agree_with_perf_stat():
    split = build("split.c")
    ours, = counted("-e", "instructions:u", "taskset", "-c", CPUS[0], split, 10)
    theirs = perf_stat("instructions:u", "taskset", "-c", CPUS[0], split, 10)
    assert ours["count"] == pytest.approx(max(theirs), rel=0.02)


@with_counters
def test_counters_that_take_turns_are_scaled():
    split = build("split.c")
    alone, = counted("-e", "branches:u", split, 100)
    shared = counted("-e", ",".join(["branches:u"] * 20), split, 100)
    assert all(row["percent_counted"] < 90 for row in shared)
    assert [row["count"] for row in shared] == pytest.approx([alone["count"]] * 20, rel=0.25)


@with_tracepoints
def test_a_glob_counts_each_system_call_on_the_machine(repeats):
    calls = totals("-e", "syscalls:sys_enter_*write*", "-s", repeats, 5000)
    assert calls[WRITE] >= 5000 and {f"{WRITE}v", "syscalls:sys_enter_pwrite64"} < set(calls)


@with_tracepoints
def test_more_events_can_be_counted_than_sampled(repeats):
    calls = totals("-e", "syscalls:sys_enter_[sw]*", repeats, 77)
    assert len(calls) > 24 and calls[WRITE] == 77 and calls["syscalls:sys_enter_socket"] == 0


@with_uprobes
def test_uprobes_count_calls_and_returns(repeats):
    assert totals("-e", "uprobe:./repeats:emit,uretprobe:repeats:touch", repeats, 321) == {
        f"uprobe:{repeats}:emit": 321, f"uretprobe:{repeats}:touch": 1}


@with_uprobes
def test_a_probed_command_can_fork_and_the_machine_sees_its_children(repeats):
    command = "sh", "-c", "./repeats 5 && ./repeats 6 && true"
    assert "do not follow" in run("ocount", "-e", "uprobe:repeats:emit", *command).stderr
    assert list(totals("-s", "-e", "uprobe:repeats:emit", *command).values()) == [11]


@with_two_cpus
def test_moving_between_cpus_causes_no_scaling(repeats):
    rows = counted("-c", "-e", "faults:u", repeats, 0, 8000, 50000)
    assert 8000 < sum(row["count"] for row in rows) < 8200
    assert len({row["cpu"] for row in rows}) == len(rows) >= 2
    assert all(row["percent_counted"] == 100 for row in rows)


@as_root
def test_a_list_of_cpus(repeats):
    row, = counted("-C", CPUS[-1], "-c", "-e", "faults",
                   "taskset", "-c", CPUS[-1], repeats, 0, 9000)
    assert row["cpu"] == CPUS[-1] and row["count"] > 9000


def test_a_process_is_counted_by_thread_until_it_ends():
    with started(build("threads.c", None, "-pthread"), 100000) as threads:
        assert threads.stdout.readline() == "ready\n"
        with counting("-p", threads.pid, "-t", "-e", "task-clock") as ocount:
            threads.stdin.close()
            rows = json.loads(ocount.stdout.read())["events"]
            assert ocount.wait(60) == 0
    times = {row["tid"]: row["count"] for row in rows}
    # The main thread's row has the thread that it starts. A busy hypervisor only adds time.
    assert times.pop(threads.pid) > 2.9e8
    early, middle = sorted(times.values())
    assert early > 0.95e8 and middle > 1.9e8


def test_a_thread_is_counted_without_those_that_it_starts():
    with started(build("threads.c", None, "-pthread"), 200000) as threads:
        assert threads.stdout.readline() == "ready\n"
        with counting("-r", threads.pid, "-e", "task-clock") as ocount:
            threads.stdin.close()
            row, = json.loads(ocount.stdout.read())["events"]
    assert 0 < row["count"] < 1e8


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_prints_the_counts(number):
    with started("sleep", 600) as sleeper, counting("-p", sleeper.pid, "-e", "faults") as ocount:
        ocount.send_signal(number)
        assert json.loads(ocount.stdout.read())["events"][0]["status"] == "counted"
        assert ocount.wait(60) == 0 and sleeper.poll() is None


def test_intervals_restart_the_counts(repeats):
    lines = run("ocount", "--json", "-i", 100, "-e", "faults:u", repeats, 0, 3000, 500000).stdout
    faults = [json.loads(line)["events"][0]["count"] for line in lines.splitlines()]
    assert len(faults) >= 3 and 3000 < sum(faults) < 3200 and faults[-1] < 100


@pytest.mark.parametrize("layout, stamp", [([], r"Current time \(seconds since epoch\): "),
                                           (["-b"], "timestamp,")])
def test_intervals_end_after_n(layout, stamp):
    with started("sleep", 600) as sleeper:
        done = run("ocount", *layout, "-i", "120:3", "-p", sleeper.pid)
    assert len(re.findall(rf"^{stamp}\d+\.\d$", done.stdout, re.M)) == 3
    assert "rounded to 100 ms" in done.stderr


def test_a_clock_is_not_passed_off_as_user_time():
    done = run("ocount", "-b", "-e", "task-clock:u", "true")
    assert done.stdout.startswith("\ntask-clock,") and "together" in done.stderr


@as_root
@pytest.mark.skipif(PARANOID != 2, reason="needs kernel.perf_event_paranoid=2")
def test_an_ordinary_user_is_told_what_is_left_out(work):
    nobody = pwd.getpwnam("nobody")
    user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    ocount = shutil.copy(program("ocount"), work)
    done = run(ocount, "-b", "-e", "faults,cs", "true", **user)
    assert re.fullmatch(r"\npage-faults:u,\d+,100.00\ncontext-switches,not counted,0.00\n",
                        done.stdout)
    assert "user code only" in done.stderr
    assert "perf_event_paranoid=0" in run(ocount, "-s", "true", status=2, **user).stderr


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_commands_status_is_ocounts(script, status):
    assert "Event counts" in run("ocount", "sh", "-c", script, status=status).stdout


def test_a_failed_write_is_an_error():
    assert "cannot write" in run("ocount", "-f", "/dev/full", "true", status=2).stderr


@pytest.mark.parametrize("args, message", [
    ("", "Name a command"),
    ("-s -C 0", "Name a command"),
    ("no-such-program", "cannot run"),
    ("-e page-fault touch ran", "Cannot find event page-fault"),
    ("-e cycles:100000 touch ran", "Invalid unit mask 100000"),
    ("-e NMI_TIMER touch ran", "cannot be counted"),
    ("-t touch ran", "needs --process-list"),
    ("-b --json touch ran", "exclude each other"),
    ("-i 0 touch ran", "--time-interval"),
    ("-C 4000 touch ran", "not online"),
    ("-p 2147483647 touch ran", "no process"),
    ("-f none/out touch ran", "cannot write"),
])
def test_bad_input_is_explained_and_runs_nothing(args, message, work):
    done = run("ocount", *args.split(), status=1)
    assert message in done.stderr and not done.stdout and not (work / "ran").exists()


@pytest.mark.parametrize("option, text", [("-h", "--time-interval"), ("-u", "Usage: ocount"),
                                          ("-v", "ocount: oprofile ")])
def test_help_needs_no_counters(option, text):
    assert text in run("ocount", option).stdout
