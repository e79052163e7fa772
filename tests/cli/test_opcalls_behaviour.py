# SPDX-License-Identifier: GPL-2.0-or-later
"""A traced program does what it does untraced, and its trace says what that was."""
import pathlib
import re

import pytest

from calls import (HOOKS, counts, make, make_library, outlines, record, record_unchanged, trees,
                   x86_only)
from support import BUILD, needs, run

pytestmark = x86_only

CATCHER = "catcher(rethrower(guarded(library_call(thrower!)! tidy)! tidy)! tidy)"
LANDER = "lander(library_call(jumper!)! tidy)"


def builds(*cases):
    return pytest.mark.parametrize("compiler, level, hook", [
        pytest.param(*case.split(), marks=needs(case.split()[0])) for case in cases])


@builds("gcc -O0 mcount", "gcc -O2 mcount", "gcc -O2 fentry", "gcc -O2 patched",
        "clang -O2 mcount", "clang -O0 patched")
def test_exceptions_and_jumps_close_and_mark_the_calls_that_they_skip(compiler, level, hook, work):
    flags, options = HOOKS[hook]
    make_library(level, *flags, compiler=compiler)
    jumps = make("call_jumps.cc", level, *flags, "-lcall", compiler=compiler)
    record_unchanged(options, jumps)
    main, thread = outlines("--no-libcall")
    assert f"main({CATCHER} {LANDER} {CATCHER} {LANDER} library_call(count_frames))" in main
    assert thread == "in_thread(library_call(quitter!)! tidy)!"


@builds("gcc -O2 explicit", "clang -O2 explicit")
def test_they_do_so_too_where_functions_report_their_own_returns(compiler, level, hook, work):
    make_library(level, *HOOKS[hook][0], compiler=compiler)
    jumps = make("call_jumps.cc", level, *HOOKS[hook][0], "-lcall", compiler=compiler)
    record_unchanged(["--no-libcall"], jumps)
    main = outlines()[0]
    assert main.count(LANDER) == 2
    # A function of C, or one of Clang's, is seen to have ended only later.
    catcher = CATCHER.replace("!", "").replace(
        "(thrower) tidy)", "(thrower(tidy)))" if compiler == "clang" else "(thrower tidy))")
    assert main.replace("!", "").count(catcher) == 2


def test_an_exception_passes_in_a_program_with_its_own_unwinder(work):
    make_library("-pg")
    jumps = make("call_jumps.cc", "-pg", "-lcall", "-static-libstdc++", "-O0")
    record_unchanged([], jumps)
    assert outlines("--no-libcall")[0].count(CATCHER) == 2


def test_estimated_returns_leave_every_return_address_alone(work):
    pathlib.Path("own.c").write_text("""
        #include <stdio.h>
        int main(void);
        long where(void) { return (char *)__builtin_return_address(0) - (char *)main; }
        long outer(void) { return where(); }
        int main(void) { printf("%ld %ld\\n", outer(), where()); return 0; }""")
    record_unchanged(["-e", "--no-libcall"], make(str(work / "own.c"), "-O0", "-pg"))
    assert outlines() == ["main(where~ outer(where~)~)~"]


@pytest.mark.parametrize("options", [[], ["--no-libcall"], ["-e"]], ids=" ".join)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_each_fibre_has_a_stack_of_its_own(level, options, work):
    record_unchanged(options, make("call_fibres.cc", level, "-pg"))
    paths = run("opcalls", "export", "--format=folded", "--weight=calls", "--no-libcall").stdout
    assert dict(re.findall(r"(\S+) (\d+)", paths)) == {
        "main": "1", "main;between": "8", "plain": "1", "plain;step": "3", "plain;step;yield": "3",
        "throwing": "1", "throwing;step": "3", "throwing;step;yield": "3"}
    unwound = run("opcalls", "replay").stdout.count("step: unwound")
    assert unwound == (0 if "-e" in options else 3)


@pytest.mark.parametrize("hook", ["mcount", "explicit"])
def test_the_stacks_of_fibres_may_adjoin_and_lie_on_the_threads(hook, work):
    record(make("call_stacks.c", *HOOKS[hook][0]))
    paths = run("opcalls", "export", "--format=folded", "--weight=calls", "--no-libcall").stdout
    assert dict(re.findall(r"(\S*leaf) (\d+)", paths)) == {
        "fibre;leaf": "6", "main;with_local;schedule;leaf": "8",
        "main;with_static;schedule;leaf": "4"}


@pytest.mark.parametrize("how", [[], ["aside"], ["jump"], ["aside", "jump"]], ids=" ".join)
@pytest.mark.parametrize("hook", ["mcount", "explicit"])
def test_no_call_of_a_signal_handler_is_lost(hook, how, work):
    done = record(make("call_signals.c", *HOOKS[hook][0]), *how)
    leaves, handled = map(int, done.stdout.split())
    found = counts()
    assert found["handler"] == found["in_handler"] == handled
    # A jump can come between a call and its first instruction.
    assert 0 <= found["leaf"] - leaves <= (handled if "jump" in how else 0)
    paths = run("opcalls", "export", "--format=folded", "--weight=calls").stdout
    for path in re.findall(r"(\S*);in_handler ", paths):
        assert re.fullmatch(r"main(;branch(;leaf)?|;setitimer)?;handler", path) or "jump" in how
    assert "in_handler;" not in paths or "jump" in how


@pytest.mark.parametrize("hook", ["mcount", "explicit"])
def test_each_kind_of_child_has_a_stream_of_its_own(hook, work):
    record_unchanged([], make("call_tasks.c", *HOOKS[hook][0]))
    found = counts()
    assert found["in_thread"] == 60000
    ways = ["in_fork", "in_vfork", "in_raw_clone", "in_shared_clone", "beside_clone", "in_spawn",
            "in_exec"]
    assert [found[way] for way in ways] == [20000] * len(ways)
    tasks = trees(run("opcalls", "replay", "-F", "_often$", "-D", "1").stdout)
    assert sorted(sorted({re.search(r"(\w+)_often", line)[1] for line in lines})
                  for lines in tasks.values()) == sorted(
        [["beside_clone", "in_exec"], *[["in_thread"]] * 3,
         *([way] for way in ways if way not in ("beside_clone", "in_exec"))])
    info = run("opcalls", "info").stdout
    assert "had not ended" not in info and "exited with status 4" in info


def test_a_child_is_not_held_up_by_a_lock_of_the_loader(work):
    library = make_library("-pg")
    assert record(make("call_forks.c"), library, timeout=30).stdout == "1 30\n"
    assert counts()["library_start"] == 30


@pytest.mark.skipif(" avx " not in pathlib.Path("/proc/cpuinfo").read_text(), reason="no AVX")
@builds("gcc -O0 mcount", "gcc -O2 mcount", "gcc -O2 fentry", "gcc -O2 patched", "gcc -O2 explicit",
        "clang -O2 mcount")
def test_registers_and_errno_are_kept(compiler, level, hook, work):
    flags, options = HOOKS[hook]
    registers = make("call_registers.c", level, *flags, "-mavx", "-lm", compiler=compiler)
    for more in [], ["-a", "-l"], ["--clock=mono"]:
        record_unchanged(options + more, registers)
        main = outlines("--no-libcall")[0]
        assert main.count("realigned(fill fill)") == 2
        assert main.count("even(odd(even(odd(even(odd)))))") == 2
        assert "!" not in main and "~" not in main


@pytest.mark.parametrize("hook", HOOKS)
def test_libraries_that_share_an_address_keep_their_names(hook, work):
    flags, options = HOOKS[hook]
    for name in "first", "other":
        make_library(*flags, f"-DNAME={name}", output=f"lib{name}.so")
    loader = make("call_loader.c", *flags)
    record_unchanged(options, loader, "libfirst.so", "libother.so", "libfirst.so")
    main = outlines("--no-libcall")[0]
    assert re.findall(r"library_add\((\w+)\)", main) == ["first", "other", "first"]
    assert main.count("load(library_start)") == 3


def test_a_resolver_and_an_allocator_of_the_program_can_be_traced(work):
    pathlib.Path("early.c").write_text("""
        #include <pthread.h>
        #include <stdio.h>
        void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
        void *malloc(size_t size) { return __libc_malloc(size); }
        void *calloc(size_t count, size_t size) { return __libc_calloc(count, size); }
        static void *chosen(void *text) { puts(text); return 0; }
        static void *choose(void) { return chosen; }
        void *say(void *) __attribute__((ifunc("choose")));
        int main(void)
        {
            pthread_t thread;
            pthread_create(&thread, 0, say, "hello");
            return pthread_join(thread, 0);
        }""")
    record_unchanged([], make(str(work / "early.c"), "-O0", "-pg"))
    assert outlines("--no-libcall")[1].startswith("chosen(malloc")


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_descendant_with_a_sanitizer_runs(sanitizer, work):
    fib = make("calls.c", "-O0", "-pg", f"-fsanitize={sanitizer}")
    if run(fib, 5, status=None).returncode:
        pytest.skip("the sanitizer does not work here")
    record_unchanged([], "sh", "-c", f"{fib} 5; exit")
    assert counts()["fib"] == 15


def test_the_program_gets_no_descriptor_and_no_signal_mask(work):
    record_unchanged([], "sh", "-c", "ls /proc/self/fd; grep ^Sig[BIC] /proc/self/status")


def test_the_runtime_needs_only_libc(work):
    runtime = BUILD / "obj/libopcalls/libopcalls.so"
    assert re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", runtime).stdout) == ["libc.so.6"]
    # A hook would reach these with its caller's vector registers unsaved.
    assert not re.findall(r"U (mem\w+|\w*alloc|__tls_get_addr)", run("nm", "-D", runtime).stdout)
