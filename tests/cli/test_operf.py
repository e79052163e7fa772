# SPDX-License-Identifier: GPL-2.0-or-later
"""operf on real programs with known answers. The tolerances allow for a noisy machine."""
import collections
import os
import pathlib
import re
import resource
import shutil
import signal
import time

import pytest

from recorders import (IS_ROOT, MARKS, NOBODY, PARANOID, SAMPLES, as_root, assert_shares, counts,
                       become_user, logged, operf, recording, spinner, started, wait_for_samples)
from support import build, needs, program, run

pytestmark = MARKS


@pytest.fixture
def user(work):
    return become_user(work)


def test_the_main_job(work):
    source = shutil.copy(pathlib.Path(__file__).parent.parent / "workloads/split.c", work)
    build(source, "01")
    done = operf("./01", 200)
    assert done.stderr.endswith("operf: Profiler started\n\nProfiling done.\n")
    assert_shares(counts("-l"), heavy=60, medium=30, light=10)
    assert re.match(r"CPU: CPU with timer interrupt.*\nProfiling through timer interrupt\n"
                    r" +TIMER:0\|\n", run("opreport").stdout)
    annotated = run("opannotate", "--source", "01").stdout
    lines = re.findall(r"(\d+) +[\d.]+ :\tSPIN\((\d+)\)", annotated)
    assert_shares({f"n{size}": int(count) for count, size in lines},
                  n3600000=60, n1800000=30, n600000=10)


def test_the_main_job_as_an_ordinary_user(user):
    done = user("operf", build("split.c"), 200)
    assert ("sampling user code only" in done.stderr) == (PARANOID == 2)
    assert_shares(counts("-l"), heavy=60, medium=30, light=10)
    assert " heavy\n" in user("opreport", "-l").stdout


@pytest.mark.parametrize("events", [[], ["-e", "CPU_CLK_UNHALTED:1000000"]])
def test_the_timer_stands_in_for_a_missing_counter(events):
    has_counter = "CPU_CLK_UNHALTED" in run("opcontrol", "--list-events").stdout
    done = run("operf", *events, spinner("a"), 100000)
    assert ("using the timer" in done.stderr) != has_counter
    assert ("CPU_CLK_UNHALT" if has_counter else "TIMER:0|") in run("opreport").stdout


@pytest.mark.parametrize("period, as_child", [(250000, False), (990000, True), (1000000, False),
                                              (1000000, True), (4000000, False)])
def test_the_timer_does_not_keep_step(period, as_child):
    wrapper = ["sh", "-c", '"$@"; true', "sh"] if as_child else []
    operf(*wrapper, build("lockstep.c"), period, 5)
    assert_shares(counts("-l"), points=4, early=25, late=75)


@pytest.mark.parametrize("rate, expected", [(["-e", "TIMER"], 600), (["-e", "TIMER:250000"], 2400),
                                            (["-e", "TIMER", "-F", 200], 120)])
def test_samples_add_up_to_the_cpu_time(rate, expected):
    run("operf", *rate, spinner("a"), 600000)
    assert counts()["a"] == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize("scope", [[], pytest.param(["-s"], marks=as_root)],
                         ids=["tree", "machine"])
def test_two_thousand_short_processes(scope):
    """The two programs lie at one address but spin in different code, so a mix-up shows."""
    spinner("a")
    spinner("b", "-fpatchable-function-entry=400")
    cpu_time = int(operf(*scope, build("spawner.c"), 2000, 2000, "./a", "./b").stdout)
    found = {name: counts("-l", f"lib-image:{name}") for name in "ab"}
    right = found["a"]["in_a"] + found["b"]["in_b"]
    user_samples = sum(sum(each.values()) for each in found.values()) + logged("samples lost")
    assert right >= 0.99 * user_samples and right > 2500
    assert_shares(counts(), a=50, b=50)
    if IS_ROOT:
        assert counts()["a"] + counts()["b"] == pytest.approx(cpu_time, rel=0.2)


def test_processes_shorter_than_the_period_are_sampled():
    operf(build("spawner.c"), 1500, 500, spinner("a"))
    assert counts("-l")["in_a"] > 150  # a fixed 1 ms timer would see next to nothing


def test_the_start_of_a_burst_is_sampled_like_its_end():
    operf(build("bursts.c"), "sleep", 3000)
    assert_shares(counts("-l"), head=50, tail=50)


@pytest.mark.parametrize("attach", [False, True])
def test_a_parent_that_works_briefly_between_children_is_sampled(attach):
    command = ["taskset", "-c", min(os.sched_getaffinity(0)), build("bursts.c"), "fork", 1500]
    if attach:
        with started(*command) as target:
            operf("-p", target.pid)
    else:
        operf(*command)
    assert counts("-l")["head"] > 150


def test_the_estimate_of_unsampled_time_stays_within_the_time_used():
    with started(build("spawner.c"), 3000, 0, spinner("a")) as target:
        operf("-F", 100, "-p", target.pid)
        cpu_time = int(target.stdout.read())
    estimate = re.search(r"an estimated (\d+) samples", run("opreport", status=None).stderr)
    assert 0 < int(estimate[1]) * 10 < 2 * cpu_time


@as_root
def test_a_program_that_cannot_be_followed_is_named(user):
    spinner("a")
    spinner("secret").chmod(0o711)
    user("operf", "./a", 100000, "./secret", 100000)
    assert '"secret" and its children were not sampled' in run("opreport").stderr


@as_root
def test_each_user_has_a_log(user):
    user("operf", "true")
    theirs = (SAMPLES / "operf.log").read_text()
    operf("-s", "true")
    assert (SAMPLES / "operf.log").read_text() == theirs
    assert (SAMPLES / "operf.0.log").stat().st_mode & 0o077 == 0


def test_exec_without_fork():
    operf(spinner("a"), 200000, spinner("b"), 600000)
    assert_shares(counts(), a=25, b=75)
    assert_shares(counts("-l"), in_a=25, in_b=75)


def test_plugins_at_one_address():
    a, b = (build("spinner.c", f"{name}.so", f"-DNAME=in_{name}", "-shared", "-fPIC")
            for name in "ab")
    done = operf(build("plugins.c"), *[a, "in_a", 20000, b, "in_b", 60000] * 10)
    assert len(set(done.stdout.split())) < 10
    assert_shares(counts("-l"), in_a=25, in_b=75)


def test_threads_are_followed_and_can_be_shown_apart():
    operf("-t", build("threads.c", None, "-pthread"), 150000, input="")
    assert_shares(counts("-l", "-m", "tid"), early=16.7, middle=33.3, late=50)
    assert run("opreport").stdout.count("Processes with a thread ID of") >= 3


def test_attach_covers_old_and_new_threads_and_ends_with_the_process():
    with started(build("threads.c", None, "-pthread"), 150000) as target:
        assert target.stdout.readline() == "ready\n"
        with recording("--pid", target.pid) as profiler:
            assert f"kill -SIGINT {profiler.pid}'" in profiler.stdout.readline()
            target.stdin.close()
            assert profiler.wait(60) == 0
    assert_shares(counts("-l"), early=16.7, middle=33.3, late=50)
    assert counts()["threads"] == pytest.approx(900, rel=0.25)


def test_attach_to_a_replaced_binary_never_gives_the_new_names():
    with started(spinner("a"), 60000000) as target:
        shutil.copy("a", "kept")
        os.rename(spinner("b"), "a")
        with recording("--keep-binaries=0", "-p", target.pid) as profiler:
            wait_for_samples(100)
            profiler.send_signal(signal.SIGINT)
            assert profiler.wait(60) == 0
        assert target.poll() is None
    assert "in_b" not in counts("-l") and "has changed" in run("opreport", "-l").stderr
    os.rename("kept", "a")
    assert counts("-l")["in_a"] > 50


def test_a_binary_without_a_build_id_is_known_by_its_contents():
    operf(spinner("a", "-Wl,--build-id=none"), 200000)
    os.utime("a")
    assert counts("-l")["in_a"] > 100
    build("spinner.c", "a", "-DNAME=in_b", "-no-pie", "-Wl,--build-id=none")
    assert "in_b" not in counts("-l")


@as_root
def test_a_reused_pid():
    spinner("a")
    spinner("b")
    script = "for p in 'a 100000' 'b 300000'; do echo 41 >$1; ./$p & echo $!; wait; done"
    done = run("unshare", "-pf", "--mount-proc", program("operf"), "-e", "TIMER", "sh", "-c",
               script, "sh", "/proc/sys/kernel/ns_last_pid", status=None)
    if done.stdout != "42\n42\n":
        pytest.skip(f"cannot choose process IDs here: {done.stderr}")
    assert_shares(counts("-l"), in_a=25, in_b=75)


def test_vdso_and_anonymous_code_sit_under_their_program():
    operf(build("odd_code.c"), 200000, 0)
    rows = re.findall(r"(?m)^\t +(\d+) +\S+ (\S+) \(tgid:\d+ range:0x\w+-0x\w+\)$",
                      run("opreport").stdout)
    assert {name for count, name in rows if int(count) > 20} == {"anon", "[vdso]"}


def test_two_events_stay_apart():
    run("operf", "-e", "TIMER,page-faults:10", build("odd_code.c"), 100000, 20000)
    assert counts("-l", "event:page-faults")["touch"] in range(1990, 2011)
    assert counts("event:TIMER")["odd_code"] in range(120, 1000)


@as_root
def test_kernel_samples_have_the_names_of_kallsyms():
    operf("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000")
    found = counts("-l", "lib-image:kallsyms")
    known = {line.split()[2] for line in pathlib.Path("/proc/kallsyms").read_text().splitlines()}
    assert sum(found.values()) > 10 and set(found) <= known
    assert re.search("zero|clear|stos", found.most_common(1)[0][0])


def test_call_stacks_are_stored():
    operf("-g", build("deep.c", None, "-O0", "-fno-omit-frame-pointer"), 20, 20)
    dump = run("dump_session", SAMPLES / "current").stdout
    lines = [line.split("\t") for line in dump.splitlines()]
    parents = {line[1]: line[2] for line in lines if line[0] == "stack"}
    stacks = collections.Counter(line[8] for line in lines if line[0] == "sample")
    stack = stacks.most_common(1)[0][0]
    depth = 0
    while (stack := parents[stack]) != "0":
        depth += 1
    assert depth in range(22, 26)  # 21 of descend, main, and what the C library leaves


@needs("perf")
def test_the_profile_agrees_with_perfs():
    build("split.c")
    run("perf", "record", "-No", "data", "-e", "cpu-clock:u", "-F", 997, "./split", 200)
    theirs = run("perf", "report", "-i", "data", "--stdio", "--dsos=split",
                 "--percentage=relative").stdout
    shares = {name: float(share) for share, name in re.findall(r"([\d.]+)%.* (\w+)\s*\n", theirs)}
    operf("./split", 200)
    assert_shares(counts("-l"), **{name: shares[name] for name in ("heavy", "medium", "light")})


@pytest.mark.parametrize("script, status, message", [
    ("exit 7", 7, "profiled app exited with the following status: 7"),
    ("kill -TERM $$", 143, "profiled app killed by signal 15")])
def test_the_commands_status_is_operfs(script, status, message):
    assert message in operf("sh", "-c", script, status=status).stderr


def test_the_command_inherits_nothing_of_the_recorders():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 1000))
    command = ["sh", "-c", "ls /proc/self/fd; ulimit -n; cat; exec grep ^Sig[BI] /proc/self/status"]
    assert (operf(*command, input="in", preexec_fn=limit).stdout ==
            run(*command, input="in", preexec_fn=limit).stdout)


@pytest.mark.parametrize("script, kill, status", [("", os.kill, 130), ("", os.killpg, 130),
                                                  ("trap '' INT;", os.kill, 137)])
def test_an_interrupt_ends_the_command_and_keeps_the_data(script, kill, status):
    spinner("a")
    with recording("sh", "-c", f"{script} exec ./a 60000000",
                   preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as profiler:
        wait_for_samples(200)
        kill(profiler.pid, signal.SIGINT)
        assert profiler.wait(30) == status
    assert "warning" not in run("opreport").stderr and counts("-l")["in_a"] > 100


def test_after_kill_9_all_but_the_last_second_opens():
    with recording(spinner("a"), 60000000) as profiler:
        wait_for_samples(200)
        assert "warning" not in run("opreport").stderr
        time.sleep(0.77)
        killed = time.time()
        profiler.kill()
        profiler.wait()
    assert "is incomplete" in run("opreport").stderr
    times = re.findall(r"(?m)^sample\t\d+\t(\d+)", run("dump_session", SAMPLES / "current").stdout)
    assert killed - max(map(int, times)) / 1e9 < 1


@pytest.mark.parametrize("rate", [1000, 10000])
def test_a_stalled_recorder_counts_what_it_lost(rate):
    script = "./a 200000; kill -STOP $PPID; ./a 1000000; kill -CONT $PPID"
    spinner("a")
    done = operf("-F", rate, "--cpu-buffer-size=100", "sh", "-c", script)
    lost = logged("samples lost to a full buffer")
    assert lost > rate / 2 and "WARNING: Lost samples detected!" in done.stderr
    assert logged("samples recorded") + lost == pytest.approx(1.2 * rate, rel=0.25)
    assert re.search(rf"Lost samples detected! {lost} of .*buffer was full", run("opreport").stderr)


def test_lost_mappings_give_a_loss_and_never_a_wrong_image():
    spinner("a")
    spinner("b", "-fpatchable-function-entry=400")
    build("spawner.c")
    cpu = min(os.sched_getaffinity(0))
    script = (f"kill -STOP $PPID; taskset -c {cpu} sh -c './spawner 1500 0 ./a; exec ./b 300000'; "
              "kill -CONT $PPID; sleep 0.5; ./a 300000")
    operf("sh", "-c", script)
    assert logged("samples lost with the records of their mappings") > 200
    found = counts("-l")
    assert found["in_a"] > 200 and not found["in_b"]
    assert "records of their mappings" in run("opreport").stderr


def test_ticks_that_never_fire_are_no_lost_samples():
    """Few machines keep up with this rate, and some kernels count the overruns as losses."""
    done = operf("-F", 100000, "--cpu-buffer-size=100000", spinner("a"), 200000)
    assert logged("samples lost") == 0 and "Lost samples" not in done.stderr
    missed = logged("timer ticks that never fired")
    if missed > 0.02 * logged("samples recorded"):
        assert f"note: {missed} timer ticks" in run("opreport").stderr


def test_a_failed_write_stops_the_recording_but_not_the_command():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30000, 30000))
    done = operf("-F", 10000, spinner("a"), 2000000, "/bin/echo", "end", preexec_fn=limit, status=2)
    assert "Recording has stopped" in done.stderr and "Free some space" in done.stderr
    assert done.stdout == "end\n" and counts("-l")["in_a"] > 1000
    assert re.search("ends early|is incomplete", run("opreport").stderr)


def test_little_locked_memory_shrinks_the_buffers(user):
    def limit():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
    done = user("operf", "--cpu-buffer-size=1000000", spinner("a"), 200000, preexec_fn=limit)
    assert ("buffers were shrunk" in done.stderr) == (PARANOID >= 0)
    assert counts("-l")["in_a"] > 50


@as_root
def test_whole_machine_data_is_private_unless_shared(user):
    spinner("a")
    operf("-s", "./a", 100000)
    assert "--group" in user("opreport", status=1).stderr
    operf("-s", f"--group={NOBODY.pw_gid}", "./a", 100000)
    assert " a\n" in user("opreport").stdout


@pytest.mark.skipif(PARANOID < 1, reason="anyone may profile this machine")
def test_a_refusal_names_the_setting_in_the_way(user):
    assert "perf_event_paranoid=0" in user("operf", "-s", "true", status=2).stderr
    assert not SAMPLES.exists()


def test_earlier_runs_are_kept_and_append_adds():
    theirs = SAMPLES / "current/{root}/bin/x/{dep}/{root}/bin/x/TIMER.0.0.all.all.all"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("OProfile's")
    for name in "abc":
        operf(spinner(name), 50000)
    operf("--append", "./a", 50000)
    assert set(counts()) == {"a", "c"} and set(counts("session:previous")) == {"b"}
    runs = sorted(SAMPLES.glob("run-*"))
    assert (runs[0] / theirs.relative_to(SAMPLES / "current")).read_text() == "OProfile's"
    assert set(counts(f"session:{runs[1].name}")) == {"a"}


def test_a_directory_takes_one_recorder_at_a_time():
    with recording("-d", "new/dir", "cat"):
        assert "another operf" in operf("-d", "new/dir", "true", status=1).stderr


@pytest.mark.parametrize("args, message", [
    ([], "usage: operf"),
    (["-p", 1, "-s"], "name one thing"),
    (["--bogus", "true"], 'Unknown option "--bogus"'),
    (["-e", "TIMR", "true"], "Cannot find event TIMR\nThis machine has: TIMER, "),
    (["-e", "CPU_CLK_UNHALTED", "true"], "Invalid count for event CPU_CLK_UNHALTED"),
    (["-e", "TIMER:5", "true"], "Count 5 for event TIMER is below the minimum 10000\n"
                                "Error retrieving info for event TIMER:5"),
    (["-e", "TIMER:0:7", "true"], "Invalid unit mask 7 for event TIMER"),
    (["-e", "TIMER,TIMER", "true"], "sampled twice"),
    (["-e", ",".join(["TIMER"] * 25), "true"], "the limit is 24"),
    (["-e", "page-faults", "-F", 10, "true"], "a rate applies only"),
    (["-e", "NMI_TIMER", "true"], "NMI_TIMER needs --system-wide"),
    (["--backend=module", "true"], "needs --system-wide"),
    (["-F", "0", "true"], "-F needs a number from 1 to 100000"),
    (["-p", 2 ** 30], "there is no process"),
    (["-k", "/bin/sh", "true"], "is not the running kernel"),
    (["-V", "loud", "true"], "it takes debug, "),
    (["--group=no-such-group", "true"], "there is no group"),
    (["-d", "/dev/null/x", "true"], "cannot record into"),
    (["no-such-command"], "cannot run no-such-command"),
    (["/etc/passwd"], "Permission denied"),
])
def test_bad_input_is_explained_and_moves_no_session(args, message):
    (SAMPLES / "current").mkdir(parents=True)
    (SAMPLES / "current/kept").touch()
    assert message in run("operf", *args, status=1).stderr
    assert (SAMPLES / "current/kept").exists()
