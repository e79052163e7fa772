# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks of real programs, built as distributions build them."""
import os
import pathlib
import platform
import re
import shutil
import subprocess

import pytest

from recorders import (MARKS, as_root, assert_shares, become_user, folded, operf, recording,
                       require_method, under, wait_for_samples)
from support import WORKLOADS, build, build_go, needs, run

pytestmark = MARKS
FRAME_POINTERS = ["-fno-omit-frame-pointer", "-momit-leaf-frame-pointer"]
CUT = "[truncated]"
PYTHON = "/usr/bin/python3.11"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is written for x86-64")


@pytest.fixture(params=["bpf", "copy"])
def by_tables(request):
    require_method(request.param)
    return f"--unwind={request.param}"


@pytest.fixture
def by_bpf():
    require_method("bpf")
    return "--unwind=bpf"


def whole_share(stacks):
    assert stacks.total() > 100
    early = too_early(stacks)
    assert early < stacks.total() / 2
    return 1 - (under(stacks, CUT) - early) / (stacks.total() - early)


def chain(depth):
    return ("main", *["descend"] * (depth + 1), "leaf")


def too_early(stacks):
    """The samples from before BPF had its tables. Under ASan that takes 30 ms, or far longer."""
    found = re.search(r"([\d.]+)% are cut in .* not loaded yet", notices())
    return min(under(stacks, CUT), float(found[1]) / 100 * stacks.total()) if found else 0


def assert_mostly(stacks, *names, share=0.9):
    """Of the samples under the last of these functions."""
    found, all_of_them = under(stacks, *names), under(stacks, names[-1])
    assert found >= 30, stacks
    assert found >= share * all_of_them or found >= share * (all_of_them - too_early(stacks))


def notices():
    return run("opreport").stderr


@pytest.mark.parametrize("depth", [100, 400])
def test_bpf_walks_a_stack_of_any_size(by_bpf, depth):
    operf(by_bpf, build("deep.c"), depth, 40)
    assert_mostly(folded(), *chain(depth))


def test_the_best_method_is_chosen(by_bpf, work):
    assert "unwinding by bpf" in operf("-g", "-V", "all", "true").stderr
    user = become_user(work)
    assert "unwinding by copy" in user("operf", "-d", "mine", "-g", "-V", "all", "true").stderr
    refusal = user("operf", "-d", "mine", by_bpf, "true", status=2).stderr
    assert "needs root" in refusal and "--unwind=copy" in refusal


def test_an_ordinary_user_gets_whole_stacks(work):
    become_user(work)("operf", "-g", build("deep.c"), 5, 30)
    assert_mostly(folded(), *chain(5))


def test_a_copy_that_ends_is_marked_and_explained():
    operf("--unwind=copy", build("deep.c"), 100, 30)
    stacks = folded()
    assert under(stacks, CUT, "descend") > 0.9 * stacks.total()
    assert not under(stacks, "main", "leaf")
    assert re.search("cut in deep.*, because the copy of the stack ended.*root", notices())


@pytest.mark.parametrize("method", ["copy", "fp"])
def test_frame_pointers_go_on_where_a_copy_ends(method):
    operf(f"--unwind={method}", build("deep.c", None, *FRAME_POINTERS), 100, 30)
    assert_mostly(folded(), *chain(100))
    assert whole_share(folded()) > 0.9
    operf(f"--unwind={method}", build("stacks.c", None, *FRAME_POINTERS), 150000, "large_frame")
    assert_mostly(folded(), "main", "large_frame", "work")


def test_the_kernels_limit_on_frame_pointers_is_named():
    limit = int(pathlib.Path("/proc/sys/kernel/perf_event_max_stack").read_text())
    if limit > 400:
        pytest.skip(f"kernel.perf_event_max_stack is {limit}")
    operf("--unwind=fp", build("deep.c", None, *FRAME_POINTERS), 450, 20)
    assert "kernel.perf_event_max_stack" in notices() and whole_share(folded()) < 0.1


def test_missing_frame_pointers_invent_no_callers():
    operf("--unwind=fp", build("deep.c"), 20, 30)
    assert_mostly(folded(), CUT, "descend", "leaf")
    assert re.search("cut in deep.*, because.*frame pointer", notices())


@pytest.mark.parametrize("method", ["bpf", "copy", "fp"])
def test_a_function_without_a_frame_keeps_its_caller(method):
    require_method(method)
    operf(f"--unwind={method}", "-F", 4000, build("stacks.c", None, *FRAME_POINTERS), 250000,
          "prologue")
    stacks = folded()
    callers = {name: under(stacks, "prologue", name, "tiny") for name in ("thrice", "once")}
    assert_shares(callers, thrice=75, once=25)
    assert not under(stacks, "prologue", "tiny") and not under(stacks, "main", "thrice")


def test_the_depth_can_be_set(by_tables):
    operf(by_tables, "--max-depth=4", build("deep.c"), 6, 20)
    stacks = folded()
    assert max(map(len, stacks)) == 1 + 4 + 1
    assert_mostly(stacks, CUT, *["descend"] * 4, "leaf")
    assert "--max-depth" in notices()


def test_hard_frames(by_tables):
    operf(by_tables, build("stacks.c"), 120000, "nested_signals", "vdso", "stubs", "realigned",
          "thread", "spawning")
    stacks = folded()
    assert whole_share(stacks) > 0.9
    handlers = [stack for stack in stacks if "inner_handler" in stack and CUT not in stack]
    assert handlers and all(
        [name for name in stack if name in ("nested_signals", "[signal]") or "_handler" in name][:5]
        == ["nested_signals", "[signal]", "outer_handler", "[signal]", "inner_handler"]
        for stack in handlers)
    for names in ("vdso",), ("stubs",), ("realigned", "work"), ("spawning",):
        assert under(stacks, "main", *names) > 30, names
    assert under(stacks, "in_thread", "work") > 30 and not under(stacks, CUT, "in_thread")


def test_a_signal_stack_is_crossed_or_marked(by_tables):
    operf(by_tables, build("stacks.c"), 300000, "other_stack")
    stacks = folded()
    assert_mostly(stacks, "[signal]", "inner_handler", "work")
    if "bpf" in by_tables:
        assert under(stacks, "main", "other_stack") > 0.7 * (stacks.total() - too_early(stacks))
    else:
        assert whole_share(stacks) < 0.1 and "stack of its own" in notices()


@as_root
def test_kernel_and_user_halves_are_joined(by_tables):
    operf(by_tables, build("stacks.c"), 200000, "kernel")
    stacks = folded()
    joined = sum(count for stack, count in stacks.items()
                 if "main" in stack and any("sys_getrandom" in name for name in stack[4:]))
    assert joined > 0.7 * (stacks.total() - too_early(stacks))


def test_cplusplus_and_its_exceptions(by_tables):
    operf(by_tables, build("thrower.cc", compiler="g++"), 300000)
    stacks = folded()
    assert whole_share(stacks) > 0.9
    assert any("__cxa_throw" in stack and "main" in stack and
               sum("nest<" in name for name in stack) == 4 for stack in stacks)


def test_short_processes_have_stacks_from_their_first_samples(by_tables):
    build("stacks.c")
    operf(by_tables, "sh", "-c", "for i in $(seq 100); do ./stacks 2000 realigned; done")
    stacks = folded()
    assert whole_share(stacks) > 0.9
    assert_mostly(stacks, "main", "realigned", "work")


def test_python(by_tables):
    if not shutil.which(PYTHON):
        pytest.skip(f"{PYTHON} is not installed")
    operf(by_tables, PYTHON, WORKLOADS / "mixed.py", 2)
    assert whole_share(folded()) > 0.9


def test_code_without_tables_is_named(by_tables):
    flags = ["-g0", "-fno-asynchronous-unwind-tables"]
    operf(by_tables, build("deep.c", None, *flags), 3, 20)
    assert_mostly(folded(), CUT, "leaf")
    assert re.search("cut in deep.*, because.*-fasynchronous-unwind-tables", notices())
    operf(by_tables, build("deep.c", None, *flags, "-O0"), 3, 10)
    assert_mostly(folded(), *chain(3))
    assert "deep has no unwind tables, so frame pointers gave its callers" in notices()


@needs("go")
def test_go(by_tables):
    build_go("-o", "callers", WORKLOADS / "callers.go")
    operf(by_tables, "./callers")
    stacks = folded()
    assert_shares({name: under(stacks, "main.main", f"main.{name}", "main.leaf")
                   for name in ("thrice", "once")}, thrice=75, once=25)
    skipping = under(stacks, "main.main", "main.leaf")
    assert whole_share(stacks) > 0.9
    assert skipping == under(stacks, "main.main", "main.leaf", "runtime.asyncPreempt.abi0")


def test_fibres_and_returns_from_signals(by_tables):
    operf(by_tables, build("stacks.c"), 200000, "fibre", "many_signals")
    assert under(folded(), "in_fibre", "work") > 50 and "neither unwind tables" not in notices()
    assert not under(folded(), CUT, "in_fibre") and whole_share(folded()) > 0.8


def test_debug_frame_serves_too(by_tables):
    operf(by_tables, build("deep.c", None, "-gz", "-fno-asynchronous-unwind-tables"), 3, 20)
    assert_mostly(folded(), *chain(3))


def test_tables_that_do_not_fit(by_tables):
    operf(by_tables, "--unwind-memory=64K", build("deep.c"), 3, 20)
    assert_mostly(folded(), *chain(3))
    assert re.search("cut in libc.so.6.*, because.*--unwind-memory", notices())


def test_a_library_in_anothers_place_is_not_walked_by_its_table(by_bpf):
    """The two differ in the size of a frame, and the wrong size finds a false caller."""
    for name, size in ("one", 64), ("two", 2048):
        build("swapped.c", f"{name}.so", "-shared", "-fPIC", f"-DFRAME={size}", f"-DNAME={name}")
    operf(by_bpf, build("swapped.c"), 120000, "./one.so", "./two.so", "./one.so", "./two.so")
    stacks = folded()
    for name in "one", "two":
        right = under(stacks, "main", "visit", name)
        assert right > 50 and under(stacks, name) == right + under(stacks, CUT, name)


def test_a_running_process(by_tables):
    with subprocess.Popen([build("deep.c"), "10", "100000"]) as target:
        try:
            with recording(by_tables, "--pid", target.pid) as recorder:
                wait_for_samples(150)
                recorder.terminate()
                recorder.wait()
        finally:
            target.kill()
    assert_mostly(folded(), *chain(10))


@pytest.mark.parametrize("option, words", [
    ("--unwind=dwarf", "auto, bpf, copy or fp"), ("--max-depth=1025", "1024"),
    ("--max-depth=0", "1024"), ("--unwind-memory=1K", "64K"), ("--unwind-memory=2G", "1G")])
def test_bad_options(option, words):
    assert words in operf(option, "true", status=1).stderr


def compare_with_libdw(*args):
    """A small environment spares a program thousands of steps before its main()."""
    done = run("compare_walks", *args, status=None,
               env={name: os.environ[name] for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")})
    if done.returncode == 3:
        pytest.skip("ptrace is not allowed here")
    assert done.returncode == 0, done.stdout + done.stderr
    stops, whole, frames, disagreements = map(int, done.stdout.split()[-4:])
    assert stops >= 100 and frames > stops and not disagreements, done.stdout
    return whole / stops


@on_x86
def test_the_walker_agrees_with_libdw_in_prologues_and_handlers():
    """A static program's frame_dummy() has no CFI, so the few stacks through it are cut."""
    assert compare_with_libdw("step", 8, 5000, build("stacks.c", None, "-static"), 0, "prologue",
                              "nested_signals", "vdso", "realigned", "spawning") > 0.95


@needs(PYTHON)
def test_the_walker_agrees_with_libdw_on_python():
    assert compare_with_libdw("time", 1000, 200, PYTHON, WORKLOADS / "mixed.py", 50) > 0.95


@on_x86
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_the_stubs_of_each_linker(linker):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"{linker} is not installed")
    operf("--unwind=copy", "-F", 10000, build("stacks.c", None, f"-fuse-ld={linker}"), 200000,
          "stubs")
    stacks = folded()
    assert 0 < under(stacks, "pthread_getspecific@plt") == under(
        stacks, "main", "stubs", "pthread_getspecific@plt")
