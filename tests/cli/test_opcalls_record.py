# SPDX-License-Identifier: GPL-2.0-or-later
"""What opcalls records, with which options, and what is left when things go wrong."""
import fcntl
import os
import pathlib
import re
import resource
import shutil
import signal
import subprocess
import termios
import time

import pytest

from calls import (HOOKS, counts, counts_in, make, make_library, outline, outlines, record, start,
                   trees, x86_only)
from support import TESTS, WORKLOADS, needs, program, run

pytestmark = x86_only

OPEN_CALLS = "[2] inner\n[1] outer\n[0] main\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    return {name: make(f"{name}.c", "-O1", "-pg", output=folder / name)
            for name in ("calls", "call_ends")}


@pytest.fixture
def fib(built, work):
    return built["calls"]


@pytest.fixture
def ends(built, work):
    return built["call_ends"]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def ask(recorder, line):
    """Has `call_ends serve` make calls, and returns its PID."""
    print(line, file=recorder.stdin, flush=True)
    return int(recorder.stdout.readline())


@pytest.mark.parametrize("linking", [[], ["-no-pie", "-fno-pie", "-fcf-protection"]], ids=" ".join)
@pytest.mark.parametrize("hook", HOOKS)
def test_every_call_is_recorded(hook, linking, work):
    flags, options = HOOKS[hook]
    done = record(*options, make("calls.c", "-O1", *flags, *linking), 24)
    assert (done.stdout, done.stderr) == ("46368\n", "")
    assert counts()["fib"] == 150049
    assert os.path.getsize("opcalls.data/calls") < 8 * 150049
    assert not os.path.exists("gmon.out")


@pytest.mark.parametrize("linking", ["-Wl,-z,lazy", "-Wl,-z,now", "-Wl,-z,ibtplt",
                                     pytest.param("-fuse-ld=lld", marks=needs("ld.lld")),
                                     pytest.param("-fuse-ld=mold", marks=needs("mold"))])
def test_library_calls_need_no_flag(linking, work):
    done = record(make("calls.c", "-O0", "-s", linking), 5)
    assert outlines() == ["atoi printf"]
    assert "only library calls; build with -pg" in done.stderr
    record("--no-libcall", "./calls", 5)
    assert outlines() == []


def test_only_nest_libcall_shows_the_library_calls_of_libraries(work):
    pathlib.Path("say.c").write_text('int puts(const char *); void say(void) { puts("x"); }')
    pathlib.Path("main.c").write_text("void say(void); int main(void) { say(); }")
    make(str(work / "say.c"), "-O0", "-shared", "-fPIC", output="libsay.so")
    record(make(str(work / "main.c"), "-lsay"))
    assert outlines() == ["say"]
    record("-l", "./main")
    assert outlines()[0].startswith("say(puts")


def test_a_stripped_program_has_its_functions_told_apart(work):
    make("calls.c", "-O1", "-pg")
    address = re.search(r"0*(\w+) T fib", run("nm", "calls").stdout)[1]
    run("strip", "calls")
    record("./calls", 10)
    assert counts()[f"<{address}>"] == 177


@needs("rustc")
def test_rust_unwinds_through_traced_calls(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # the home of `work` would hide rustup's toolchains
    pathlib.Path("panics.rs").write_text("""
        fn fail(n: u32) { if n == 0 { std::panic::resume_unwind(Box::new(1)) } fail(n - 1) }
        fn main() { println!("{}", std::panic::catch_unwind(|| fail(2)).is_err()) }""")
    run("rustc", "-Z", "instrument-mcount", "-C", "force-frame-pointers=yes", "panics.rs",
        env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
    assert record("./panics").stdout == "true\n"
    assert outlines("-F", "panics::fail", "-D", "1") == [
        "panics::fail(panics::fail(panics::fail!)!)!"]


@pytest.mark.parametrize("filters, expected", [
    ("-D 3", "main(outer(brief inner))"),
    ("-F nap", "nap(brief brief)"),
    ("-F outer -F nap -D 1", "outer(nap)"),
    ("-N inner", "main(outer(brief))"),
    ("-F brief -N nap", "brief"),
    ("-F ^(inn|out)er$ -N brief", "outer(inner(nap))"),
    ("-t 15ms -F inner", "inner(nap)"),
])
@pytest.mark.parametrize("hook", ["mcount", "explicit"])
def test_filters_mean_the_same_at_record_and_replay(hook, filters, expected, ends):
    if hook != "mcount":
        ends = make("call_ends.c", *HOOKS[hook][0])
    record("--no-libcall", ends, "nap")
    assert outlines(*filters.split()) == [expected]
    record("--no-libcall", *filters.split(), ends, "nap")
    assert outlines() == [expected]


def test_brief_calls_take_no_room_under_a_time_filter(fib):
    record("-t", "10s", fib, 25)
    assert outlines() == []
    assert os.path.getsize("opcalls.data/calls") < 2000


def test_patterns_choose_what_is_patched(work):
    ends = make("call_ends.c", *HOOKS["patched"][0])
    record("--no-libcall", "-P", "er$", "-P", "nap", "-U", "outer", ends, "nap")
    assert outlines() == ["inner(nap)"]
    assert '"-P ." would trace' in record(ends, "nap").stderr


@pytest.mark.parametrize("options, warning", [
    ("-F nothing", "-F 'nothing' matches no function"),
    ("-P .", "-fpatchable-function-entry=5"),
    ("-A nothing@arg1", "nothing"),
])
def test_an_option_that_has_no_effect_is_told_of(options, warning, fib):
    assert warning in record(*options.split(), fib, 1).stderr


@pytest.mark.parametrize("clock", [[], ["--clock=mono"]], ids=" ".join)
def test_a_wait_has_its_length_and_a_scheduling_event(clock, ends):
    began = time.monotonic()
    run("opcalls", "record", *clock, ends, "nap")
    elapsed = 1000 * (time.monotonic() - began)
    replay = run("opcalls", "replay", "-F", "usleep")
    assert 20 <= float(re.search(r"([\d.]+) ms .*usleep", replay.stdout)[1]) <= elapsed
    if "perf_event was refused" in replay.stderr:
        pytest.skip("perf_event is not allowed")
    assert re.search(r"ms .*\|   /\* linux:schedule \*/", replay.stdout)
    record(*clock, ends, "nap")
    assert "schedule" not in run("opcalls", "replay").stdout


@pytest.mark.parametrize("how, number", [("crash", 11), ("kill", 9)])
def test_a_program_that_dies_leaves_its_open_calls(how, number, ends):
    record(ends, how, status=128 + number)
    replay = run("opcalls", "replay").stdout
    assert OPEN_CALLS in replay and f"killed by signal {number}" in replay


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_recorder_reaches_the_program(number, ends):
    with start(ends, "wait") as recorder:
        recorder.stdout.readline()
        recorder.send_signal(number)
        assert recorder.wait(30) == 128 + number
    assert OPEN_CALLS in run("opcalls", "replay").stdout


def test_a_terminal_that_hangs_up_ends_the_program(ends):
    terminal, line = os.openpty()
    with start(ends, "wait", start_new_session=True,
               preexec_fn=lambda: fcntl.ioctl(line, termios.TIOCSCTTY, 0)) as recorder:
        recorder.stdout.readline()
        os.close(line)
        os.close(terminal)
        try:
            assert recorder.wait(30) == 128 + signal.SIGHUP
        finally:
            recorder.terminate()


def test_the_program_and_the_trace_outlive_a_killed_recorder(ends):
    with start("--no-event", ends, "serve") as recorder:
        ask(recorder, "b 10")
        eventually(lambda: counts().get("brief") == 11)
        ask(recorder, "b 5")
        eventually(lambda: counts().get("brief") == 16)
        recorder.kill()
        recorder.wait()
        assert ask(recorder, "b 20000000")  # more than the blocks that may wait
    replay = run("opcalls", "replay")
    assert OPEN_CALLS in replay.stdout and "cut short" in replay.stderr


def test_a_slow_recorder_slows_the_program_and_loses_nothing(ends):
    with start("--no-event", ends, "serve") as recorder:
        pid = ask(recorder, "b 0")
        recorder.send_signal(signal.SIGSTOP)
        print("b 6000000", file=recorder.stdin, flush=True)
        eventually(lambda: pathlib.Path(f"/proc/{pid}/syscall").read_text().startswith("35 "))
        recorder.send_signal(signal.SIGCONT)
        recorder.communicate(timeout=60)
    report = run("opcalls", "report")
    assert counts_in(report.stdout)["brief"] == 6000001 and "had to wait" in report.stderr


def test_a_full_disk_stops_the_trace_and_not_the_program(fib):
    with start("--no-event", "sh", "-c", f"echo; read x; {fib} 30") as recorder:
        recorder.stdout.readline()
        resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (300000, 300000))
        output, errors = recorder.communicate("\n", timeout=60)
    assert (recorder.returncode, output) == (1, "832040\n")
    assert "File too large. The program ran on" in errors
    assert 1000 < counts()["fib"] < 2692537


def test_a_ring_keeps_the_latest_calls_and_snapshots_save_them(ends):
    with start("--no-event", "--ring=64K", ends, "serve") as recorder:
        pid = ask(recorder, "o 100")
        assert run("opcalls", "snapshot", pid).stdout == "opcalls.snapshot.1\n"
        ask(recorder, "b 2000000")
        assert run("opcalls", "snapshot", recorder.pid).stdout == "opcalls.snapshot.2\n"
        ask(recorder, "o 7")
        run("opcalls", "snapshot", "-d", "third", pid)
        recorder.communicate(timeout=60)
    assert recorder.returncode == 0
    assert counts("-d", "opcalls.snapshot.1")["old_work"] == 100
    second = counts("-d", "opcalls.snapshot.2")
    assert "old_work" not in second and 5000 < second["brief"] < 1000000
    assert counts("-d", "third")["old_work"] == counts()["old_work"] == 7
    assert OPEN_CALLS in run("opcalls", "replay", "-d", "third").stdout
    assert os.path.getsize("opcalls.data/calls") < 80 << 10


def test_a_snapshot_needs_a_traced_process(work):
    assert "is not tracing" in run("opcalls", "snapshot", os.getpid(), status=1).stderr
    assert "needs one PID" in run("opcalls", "snapshot", "x", status=1).stderr
    assert os.listdir() == []


def test_orphans_are_traced_to_their_end(fib):
    record("sh", "-c", f"(sleep 0.2; {fib} 10) >/dev/null & exit 5", status=5)
    assert counts()["fib"] == 177


@pytest.mark.skipif(not os.path.exists("/proc/thread-self/children"), reason="no list of children")
def test_the_children_of_the_shell_are_not_waited_for(fib):
    done = run("bash", "-c", 'exec "$@" > >(cat)', "bash", program("opcalls"), "record",
               "sh", "-c", f"(sleep 0.05; {fib} 10) &", timeout=30)
    assert (done.stdout, counts()["fib"]) == ("55\n", 177)


def test_deep_recursion_and_many_threads(ends):
    record(ends, "deep", 100000)
    assert counts()["descend"] == 100000
    record(ends, "threads", 1000)
    assert counts()["meet"] == 1000


def test_calls_past_the_deepest_level_are_counted(ends):
    def more_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 28, resource.RLIM_INFINITY))

    record("--no-libcall", ends, "deep", 1 << 20, preexec_fn=more_stack)
    report = run("opcalls", "report")
    assert counts_in(report.stdout)["descend"] == (1 << 20) - 4
    assert re.search(r"\b4\b.*deep|deep.*\b4\b", report.stderr)


def test_the_trace_states_what_had_no_instrumentation(work):
    make_library()
    record(make("call_loader.c", "-pg"), "libcall.so")
    assert re.search(r"instrumentation.*libcall\.so", run("opcalls", "replay").stderr)
    make("calls.c", "-static")
    run("opcalls", "record", "sh", "-c", "./calls 1; true")
    notes = run("opcalls", "replay").stderr
    assert "ran untraced" in notes or "perf_event was refused" in notes


def test_the_trace_states_what_hides_or_doubles_calls(work):
    make_library("-pg")
    pathlib.Path("deep.c").write_text("""
        #include <dlfcn.h>
        int main(int argc, char **argv)
        {
            return !dlopen("./libcall.so", RTLD_NOW | (argv[1] ? RTLD_DEEPBIND : 0));
        }""")
    deep = make(str(work / "deep.c"), "-pg", *HOOKS["patched"][0])
    record(deep)
    assert run("opcalls", "replay").stderr == ""
    record("-P", "main", deep, "deep")
    notes = run("opcalls", "replay").stderr
    assert "RTLD_DEEPBIND" in notes and "appears twice" in notes


def test_the_trace_states_why_a_library_has_no_names(work):
    make_library("-pg")
    pathlib.Path("few.c").write_text("""
        #include <dlfcn.h>
        #include <sys/resource.h>
        int main(void)
        {
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4, 4 });
            return !dlopen("./libcall.so", RTLD_NOW);
        }""")
    record(make(str(work / "few.c"), "-pg"), stdin=subprocess.DEVNULL)
    assert "out of descriptors" in run("opcalls", "replay").stderr


@pytest.fixture
def heir(work):
    """Its second thread outlives the first, and then loads a library and runs a command."""
    pathlib.Path("heir.c").write_text("""
        #include <dlfcn.h>
        #include <pthread.h>
        #include <unistd.h>
        static pthread_t first;
        static void *go_on(void *command)
        {
            pthread_join(first, 0);
            usleep(10000);
            dlopen("./libcall.so", RTLD_NOW);
            return execvp(*(char **)command, command), command;
        }
        int main(int argc, char **argv)
        {
            pthread_t second;
            first = pthread_self();
            pthread_create(&second, 0, go_on, argv + 1);
            pthread_exit(0);
        }""")
    return str(work / "heir.c")


def test_only_the_programs_that_ran_untraced_are_said_to(heir):
    make(heir, "-static", output="static")
    run("opcalls", "record", make(heir), "./static", "true")
    notes = run("opcalls", "replay").stderr
    if "perf_event was refused" in notes:
        pytest.skip("perf_event is not allowed")
    assert re.findall(r"(\w+) \(PID \d+\) ran untraced", notes) == ["static"]


def test_a_library_has_its_names_after_the_first_thread_has_ended(heir):
    make_library("-pg")
    record(make(heir), "true")
    assert counts()["library_start"] == 1


@needs("unshare")
def test_a_program_has_its_names_where_proc_is_an_outer_one(fib):
    apart = ["unshare", "--map-root-user", "--pid", "--fork"]
    if run(*apart, "true", status=None).returncode:
        pytest.skip("namespaces are not allowed")
    # LeakSanitizer needs a /proc of its own.
    run(*apart, program("opcalls"), "record", "--no-event", fib, 5,
        env={**os.environ, "LSAN_OPTIONS": "detect_leaks=0"})
    assert counts()["fib"] == 15


def test_live_records_and_replays_and_leaves_nothing(fib, work):
    done = run("opcalls", "--no-event", "-F", "fib", fib, 2,
               env={**os.environ, "TMPDIR": str(work)})
    assert done.stdout.startswith("1\n# DURATION     TID     FUNCTION\n")
    assert [outline(lines) for lines in trees(done.stdout).values()] == ["fib(fib fib)"]
    assert os.listdir() == []


def test_a_former_trace_is_kept_and_other_files_are_refused(fib):
    for number in 1, 2, 3:
        record("-d", "here/", fib, number)
    assert (counts("-d", "here")["fib"], counts("-d", "here.old")["fib"]) == (5, 3)
    run("opcalls", "record", "-d", "here", "./missing", status=1)
    assert counts("-d", "here")["fib"] == 5
    shutil.copy(WORKLOADS / "calls.c", "calls")
    done = record("-d", ".", fib, 1, status=1)
    assert "is in the way" in done.stderr and not done.stdout
    assert pathlib.Path("calls").read_text() == (WORKLOADS / "calls.c").read_text()


@pytest.mark.parametrize("arguments, message", [
    ("record", "no program to trace"),
    ("repaly", "Nor is it a verb"),
    ("record -t 5 true", "ns, us, ms and s"),
    ("record -D 0 true", "-D"),
    ("record -F ( true", "no regular expression"),
    ("record --ring=1 true", "from 64K"),
    ("record ./static", "linked statically"),
])
def test_bad_requests_are_refused_before_anything_runs(arguments, message, work):
    if "static" in arguments:
        make("calls.c", "-static", output="static")
    assert message in run("opcalls", *arguments.split(), status=1).stderr
    assert not os.path.exists("opcalls.data")


def test_the_first_format_is_still_read(work):
    folder = TESTS / "data/calls-1"
    assert run("opcalls", "replay", "-d", folder).stdout == (folder / "replay.txt").read_text()
