# SPDX-License-Identifier: GPL-2.0-or-later
"""operf where perf_event is forbidden: an ordinary user, under a seccomp filter."""
import errno
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from recorders import IS_ROOT, NOBODY, as_root, counts, folded, spinner, started, under
from support import build, program, run

YAMA = pathlib.Path("/proc/sys/kernel/yama/ptrace_scope")
SCOPE = int(YAMA.read_text()) if YAMA.exists() else 0
WHO = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if IS_ROOT else {}
# LeakSanitizer needs ptrace too, and its own /proc.
NO_LEAK_CHECK = {**os.environ, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"}

pytestmark = [pytest.mark.sampling,
              pytest.mark.skipif(SCOPE > 1, reason="Yama closes ptrace to ordinary users")]
may_attach = pytest.mark.skipif(SCOPE > 0, reason="Yama lets a user trace only descendants")


@pytest.fixture(scope="module")
def forbid(tmp_path_factory):
    return build("forbid.c", tmp_path_factory.mktemp("forbid") / "forbid")


@pytest.fixture(autouse=True)
def confinement(work, forbid):
    if IS_ROOT:
        os.chown(work, NOBODY.pw_uid, NOBODY.pw_gid)
    shutil.copy(forbid, work)
    shutil.copy(program("operf"), work)


def confined(*args, calls="perf_event_open", code=errno.EPERM):
    return ["./forbid", code, calls, "./operf", *args]


def operf(*args, **options):
    return run(*confined(*args), **WHO, **options)


def notes():
    return run("opreport", status=None).stderr


def assert_shares(found, **expected):
    """Within five standard errors of the stops that were really made, and two points."""
    weighted = re.search(r"(\d+) stops stand for the (\d+)", notes())
    total = sum(found[name] for name in expected)
    stops = total * int(weighted[1]) / int(weighted[2]) if weighted else total
    assert total > 100, found
    for name, share in expected.items():
        allowed = 2 + 5 * (share * (100 - share) / stops) ** 0.5
        assert abs(100 * found[name] / total - share) <= allowed, found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def status_of(pid, field):
    return re.search(rf"{field}:\t(\w+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]


def child_of(pid):
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children")
    wait_until(children.read_text)
    return int(children.read_text().split()[0])


def await_start(recorder):
    assert any("operf: Profiler started" in line for line in recorder.stderr)


def test_the_main_job():
    done = operf(build("split.c"), 100)
    assert done.stderr.splitlines() == [
        "note: sampling through ptrace (--backend=process), because perf_event_open is forbidden "
        "here (Operation not permitted). In a container, --cap-add=PERFMON allows it.",
        "operf: Profiler started", "", "Profiling done."]
    assert_shares(counts("-l"), heavy=60, medium=30, light=10)
    assert "Time there is charged to the user code" in notes()


@pytest.mark.parametrize("depth, flags", [(100, []), (1000, ["-static"])])
def test_deep_stacks_reach_main(depth, flags):
    operf("--max-depth=1024", "-F", 500, build("deep.c", None, *flags), depth, 15)
    stacks = folded()
    whole = under(stacks, "main", *["descend"] * (depth + 1), "leaf")
    assert whole == under(stacks, "leaf") > 10


def test_threads_that_outlive_the_main_one():
    operf("-g", build("threads.c", None, "-pthread"), 80000, input="")
    assert_shares(counts("-l"), early=16.7, middle=33.3, late=50)
    stacks = folded()
    assert under(stacks, "[truncated]") < 0.02 * stacks.total()


def test_children_orphans_and_exec_add_up_to_their_time():
    """The programs lie at one address. The orphan's pipe keeps the command alive."""
    spinner("a"), spinner("b"), spinner("c")
    operf("sh", "-c", "(./c 200000 &) | cat; ./a 100000 ./b 200000")
    found = counts("-l")
    assert_shares(found, in_a=20, in_b=40, in_c=40)
    assert counts()["b"] == pytest.approx(200, rel=0.3)


def test_plugins_at_one_address():
    a, b = (build("spinner.c", f"{name}.so", f"-DNAME=in_{name}", "-shared", "-fPIC")
            for name in "ab")
    operf(build("plugins.c"), *[a, "in_a", 15000, b, "in_b", 45000] * 6)
    assert_shares(counts("-l"), in_a=25, in_b=75)


@pytest.mark.parametrize("period", [1000000, 4000000])
def test_the_ticks_do_not_keep_step(period):
    """4 ms is also the scheduler's period, which only a free CPU keeps out of the samples."""
    operf(build("lockstep.c"), period, 1)
    if period == 1000000 or "ticks came late" not in notes():
        assert_shares(counts("-l"), early=25, late=75)


def test_short_processes_are_seen_or_their_time_is_stated():
    cpu_time = int(operf(build("spawner.c"), 200, 500, spinner("a")).stdout)
    missing = re.search(r"about (\d+) of \d+ ms of CPU time", notes())
    assert counts("-l")["in_a"] > 20
    assert counts().total() + int(missing[1] if missing else 0) == pytest.approx(cpu_time, rel=0.35)


def test_frequent_system_calls_do_not_mislead():
    operf(build("chatty.c"), 100000)
    found = counts("-l")
    assert found["between"] > 0.6 * found.total() or "lie at system calls" in notes()


def test_time_off_the_cpu():
    operf("--wall", build("waiter.c"), 200)
    stacks = folded()
    found = {name: under(stacks, "main", name) for name in ("spinning", "sleeping", "locking")}
    assert 170 < found["sleeping"] < 400 and 170 < found["locking"] < 400 and found["spinning"] > 30
    assert "lost" not in notes() and stacks.total() - under(stacks, "holding") > 550


@may_attach
def test_a_running_process():
    with started(build("threads.c", None, "-pthread"), 80000, **WHO) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*confined("-p", target.pid), **WHO) as recorder:
            await_start(recorder)
            target.stdin.close()
            assert recorder.wait() == target.wait() == 0
    assert_shares(counts("-l"), early=16.7, middle=33.3, late=50)


def test_nothing_is_disturbed():
    done = operf("-F", 5000, build("torture.c"), 150)
    trials = [line.split() for line in done.stdout.splitlines()]
    assert len(trials) == 15 and all(lapses == "0" for _, _, lapses in trials)
    assert counts().total() > 500
    if untried := [name for name, rounds, _ in trials if rounds == "0"]:
        pytest.skip(f"the rest passed, but this kernel lacks the calls of {untried}")


def test_the_end_of_a_child_hardly_ever_wakes_another_thread():
    """Without the shield, a fifth or more do at this rate."""
    done = operf("-F", 3000, build("bystander.c", None, "-pthread"), "children", 400)
    assert int(done.stdout) < 50


@as_root
@pytest.mark.parametrize("proc", [["--mount-proc"], []], ids=["own-proc", "outer-proc"])
def test_in_a_pid_namespace(proc):
    words = ["unshare", "--pid", "--fork", "--kill-child", *proc]
    if run(*words, "true", status=None).returncode:
        pytest.skip("PID namespaces are not available")
    script = (f"{build('threads.c', None, '-pthread')} 30000; "
              f"echo $$ >pid; exec {spinner('a')} 40000")
    run(*words, *confined("-g", "sh", "-c", script), input="", env=NO_LEAK_CHECK)
    found = counts("-l")
    assert min(found[name] for name in ("early", "middle", "late")) > 3, found
    shell = int(pathlib.Path("pid").read_text())
    assert counts("-l", f"tgid:{shell}")["in_a"] == found["in_a"] > 3
    assert under(folded(), "main", "in_a") >= found["in_a"]


def test_the_command_starts_and_ends_as_if_alone():
    probe = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n"]
    assert operf(*probe).stdout == run(*probe, **WHO).stdout
    operf("sh", "-c", "exit 7", status=7)
    assert "killed by signal 9" in operf("sh", "-c", "kill -9 $$", status=137).stderr
    pathlib.Path("broken").write_text("#!/no/such/shell\n")
    os.chmod("broken", 0o755)
    assert "cannot run ./broken" in operf("./broken", status=1).stderr


def test_job_control_and_interrupts():
    command = list(map(str, confined(spinner("a"), 10 ** 8)))
    with subprocess.Popen(command, process_group=0, stderr=subprocess.PIPE, text=True,
                          **WHO) as recorder:
        try:
            await_start(recorder)
            target = child_of(child_of(recorder.pid))
            wait_until(lambda: status_of(target, "Name") == "a")
            for _ in range(10):
                time.sleep(0.01)
                os.killpg(recorder.pid, signal.SIGTSTP)
                wait_until(lambda: status_of(target, "State") == "T")
                os.killpg(recorder.pid, signal.SIGCONT)
                wait_until(lambda: status_of(target, "State") == "R")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 128 + signal.SIGINT
        finally:
            if recorder.returncode is None:
                os.killpg(recorder.pid, signal.SIGKILL)
    assert counts("-l")["in_a"] > 0


def test_the_program_survives_the_recorder_in_the_middle_of_a_repair():
    """Only a write that is being completed keeps a thread attached for long."""
    size = 16 << 20
    writer = f"import os\nwhile os.write(1, bytes({size})) == {size}: pass"
    with started(*confined("-F", 5000, sys.executable, "-Sc", writer), **WHO) as recorder:
        await_start(recorder)
        sampler, output = child_of(recorder.pid), recorder.stdout.buffer
        target = child_of(sampler)
        while True:
            assert len(output.read(size // 8 + 1)) == size // 8 + 1
            time.sleep(0.03)
            if (status_of(target, "State"), status_of(target, "TracerPid")) == ("S", str(sampler)):
                break
        recorder.kill()
        recorder.wait()
        assert len(output.read(3 * size)) == 3 * size
        wait_until(lambda: status_of(target, "PPid") != str(sampler))


def test_the_program_survives_the_sampler():
    with started(*confined("sh", "-c", "read line; echo $line"), **WHO) as recorder:
        await_start(recorder)
        os.kill(child_of(recorder.pid), signal.SIGKILL)
        assert "the sampler was killed" in recorder.stderr.readline()
        assert recorder.communicate("alive\n")[0] == "alive\n" and recorder.returncode == 2


@as_root
def test_a_set_id_program_keeps_its_privileges():
    """A long environment makes the exec slow, so that samples fall into it."""
    if os.statvfs(".").f_flag & os.ST_NOSUID or status_of("self", "NoNewPrivs") == "1":
        pytest.skip("set-ID bits have no effect here")
    shutil.copy(shutil.which("id"), "id")
    os.chown("id", 1, 1)
    os.chmod("id", 0o4755)
    done = run("./operf", "--backend=process", "-F", 5000, "sh", "-c",
               "for i in $(seq 60); do ./id -u; done", **WHO,
               env={**os.environ, **{f"V{i}": "x" for i in range(1000)}})
    assert done.stdout.split() == ["1"] * 60


def test_what_may_not_be_traced_is_named():
    spinner("secret").chmod(0o111)
    operf("./secret", 150000)
    assert '"secret" could not be sampled' in notes() and "went unsampled" in notes()


@pytest.mark.parametrize("args, how, status, message", [
    (["true"], {"code": errno.ENOSYS}, 0, "note: sampling through ptrace"),
    (["true"], {"code": "kill"}, 0, "note: sampling through ptrace"),
    (["true"], {"code": "kill", "calls": "perf_event_open,ptrace"}, 1, "in the seccomp filter"),
    (["-e", "cycles", "true"], {}, 0, "using the timer"),
    (["-F", 50000, "true"], {}, 0, "sampling at 10000 Hz"),
    (["--backend=perf", "true"], {}, 1, "cannot sample through perf_event"),
    (["-s", "true"], {}, 1, "cannot sample through perf_event"),
    (["--backend=process", "-s", "true"], {}, 1, "cannot sample the whole machine"),
    (["-e", "page-faults", "true"], {}, 1, "and not page-faults. It is the only backend, because"),
    (["-e", "TIMER:1000000:0:1:0", "true"], {}, 1, "samples user code"),
    (["--unwind=bpf", "true"], {}, 1, "leave out --unwind=bpf"),
    (["true"], {"calls": "perf_event_open,ptrace"}, 1, "needs ptrace, which fails: Operation not"),
    (["true"], {"calls": "perf_event_open,process_vm_readv"}, 1, "needs process_vm_readv"),
    pytest.param(["-p", os.getpid()], {}, 2, "cannot sample process", marks=as_root),
])
def test_limits_are_explained(args, how, status, message):
    env = NO_LEAK_CHECK if "calls" in how else os.environ
    assert message in run(*confined(*args, **how), status=status, env=env, **WHO).stderr


@pytest.mark.parametrize("words, status, message", [
    (["operf", "-s", "true"], 1, "perf_event_open must be allowed"),
    (["operf", "--backend=perf", "true"], 1, "perf_event_open must be allowed"),
    (["ocount", "true"], 2, "perf_event_open must be allowed"),
    (["opcalls", "record", "/bin/true"], 0, ""),
])
def test_a_filter_that_kills_kills_no_command(words, status, message):
    done = run("./forbid", "kill", "perf_event_open", program(words[0]), *words[1:], status=status)
    assert message in done.stderr


@pytest.mark.parametrize("call", ["nothing", "ptrace", "process_vm_readv"])
def test_the_doctor_agrees(call):
    words = ["./forbid", "kill", f"perf_event_open,{call}", "env", "--ignore-signal=CHLD"]
    said = run(*words, shutil.copy(program("ophelp"), "."), "--doctor", env=NO_LEAK_CHECK, **WHO)
    works = call == "nothing"
    run(*words, "./operf", "true", status=0 if works else 1, env=NO_LEAK_CHECK, **WHO)
    verdict = "yes" if works else f"no: a seccomp filter refuses {call}"
    assert re.search(f"^ptrace +{verdict}$", said.stdout, re.M)
    assert ("operf samples through ptrace" in said.stdout) == works


def test_the_daemon_refuses_it():
    refused = run("opcontrol", "--session-dir=data", "--backend=process", status=1)
    assert "cannot sample the whole machine" in refused.stderr
