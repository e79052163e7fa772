# SPDX-License-Identifier: GPL-2.0-or-later
"""The arguments and results that opcalls shows. The workloads hold the answers, in comments."""
import os
import platform
import re

import pytest

from support import WORKLOADS, build, needs, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has values")

PLAIN = ["-pg", "-fno-builtin", "-U_FORTIFY_SOURCE", "-lm"]
UNKNOWN = r"\?|\{\.\.\.\}"


def calls(program, *options):
    """Each call as `name(arguments) = result`, without the suffix of a clone."""
    run("opcalls", "record", "--no-event", *options, program)
    found, unfinished = [], []
    for line in run("opcalls", "replay").stdout.splitlines():
        text = re.sub(r"^(\w+)(\.\w+)+\(", r"\1(", line.partition("] |")[2].strip())
        if text.endswith(" {"):
            unfinished.append(text[:-2])
        elif text.startswith("}"):
            found.append(unfinished.pop() + re.sub(r";? */\* .* \*/$", "", text[1:]))
        elif text:
            found.append(text.removesuffix(";"))
    return found


def exactly(answer):
    return re.escape(answer).replace(r"\*", ".*")


def vaguely(answer):
    """Any value may be unknown."""
    name, values, result = re.fullmatch(r"(.*)\((.*)\)(?: = (.*))?", answer).groups()
    *values, result = (f"({exactly(value)}|{UNKNOWN})"
                       for value in [*re.findall(r"\{.*?\}|[^, ]+", values), result or ""])
    return rf"{re.escape(name)}\({', '.join(values)}\)( = {result})?"


def check(source, found, vague):
    """`vague` has the arrows whose answers need only not be contradicted."""
    answers = re.findall(r"// ([=~?])> (.*)", (WORKLOADS / source).read_text())
    assert answers
    missing = []
    for arrow, answer in answers:
        pattern = vaguely(answer) if arrow in vague + "?" else exactly(answer)
        named = [call for call in found if call.startswith(answer.rpartition("(")[0] + "(")]
        if not any(re.fullmatch(pattern, call) for call in named):
            missing.append(f"{answer} is not in {named}")
    assert not missing, "\n".join(missing)


@pytest.mark.parametrize("hook", [[], ["-mfentry"]], ids=["mcount", "fentry"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=needs("clang"))])
def test_c(compiler, level, hook, work):
    program = build("call_values.c", None, level, *hook, *PLAIN, compiler=compiler)
    found = calls(program, "-a")
    check("call_values.c", found, "" if level == "-O0" else "~")
    # What is left of a reworked function is still found.
    assert any(re.match(r"loses_first\(., 7\)", call) for call in found)


@pytest.mark.parametrize("level, hook", [("-O0", []), ("-O2", ["-mfentry"])], ids=["O0", "O2"])
@pytest.mark.parametrize("compiler", [pytest.param(name, marks=needs(name))
                                      for name in ("g++", "clang++")])
def test_cxx(compiler, level, hook, work):
    program = build("call_values.cc", None, "-std=c++17", level, *hook, *PLAIN, compiler=compiler)
    check("call_values.cc", calls(program, "-a"), "" if level == "-O0" else "~")


@needs("rustc")
@pytest.mark.parametrize("level", ["0", "2"])
def test_rust(level, monkeypatch, tmp_path):
    # Not in `work`, whose home would hide rustup's toolchains.
    monkeypatch.chdir(tmp_path)
    run("rustc", "-g", f"-Copt-level={level}", "-Zinstrument-mcount", "-Cforce-frame-pointers",
        "-Csymbol-mangling-version=v0", WORKLOADS / "call_values.rs",
        env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
    found = calls(tmp_path / "call_values", "-a", "--no-libcall")
    check("call_values.rs", found, "" if level == "0" else "~")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4 -gz"), ("gcc", "-gsplit-dwarf"),
    pytest.param("clang", "-gsplit-dwarf", marks=needs("clang"))])
def test_other_forms_of_dwarf(compiler, flags, work):
    program = build("call_values.c", None, *flags.split(), *PLAIN, compiler=compiler)
    found = calls(program, "-a")
    check("call_values.c", found, "~")
    assert any(re.match(r"loses_first\(., 7\)", call) for call in found)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-flto"]), pytest.param("clang", ["-mfentry"], marks=needs("clang"))])
def test_no_value_is_wrong_when_the_compiler_has_a_free_hand(compiler, flags, work):
    program = build("call_values.c", None, "-DKEPT=static __attribute__((noinline))",
                    *flags, *PLAIN, compiler=compiler)
    check("call_values.c", calls(program, "-a"), "=~")


@needs("dwz")
def test_a_separate_debug_file_with_shared_entries(work):
    program = build("call_values.c", None, *PLAIN)
    for name in ("one.debug", "two.debug"):
        run("objcopy", "--only-keep-debug", program, name)
    run("dwz", "-m", work / "shared.debug", "one.debug", "two.debug")
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=one.debug", program)
    check("call_values.c", calls(program, "-a"), "~")


def test_values_by_hand(work):
    program = build("call_values.c", None, "-O0", *PLAIN)
    found = calls(program, "-A", "integers@arg1/i8,arg4/x32,arg1%rdx;letters@arg1/c",
                  "-A", "reals@fparg1/32,arg1,fparg2%xmm1,fparg3/80", "-R", "^longest$@retval/f80",
                  "-A", "spilled@arg7/c,arg1%stack+2", "-A", "^strings$", "-R", "strlen",
                  "-A", "pointers@arg1/p")
    assert {"letters('a')", "reals(0.5, 2, 0.1, 2.5)", "longest() = 2e+400", "spilled('A', 8)",
            "integers(-1, 0xee6b2800, -300)", r'strings("a\"b\n", NULL, 0x8, "")',
            "strlen() = 7", "pointers(&options)", "enums()"} <= set(found)
    assert "letters(0x61) = true" in calls(program, "-a", "-A", "letters@arg1/x8")


def test_a_function_without_dwarf_is_not_taken_for_its_namesake_in_libc(work):
    (work / "own.c").write_text("""int puts(const char *);
        void error(const char *text) { puts(text); }
        int main(void) { error("hi"); }""")
    run("gcc", "own.c", "-o", "own", *PLAIN)
    assert calls(work / "own", "-a")[-3:] == ['puts("hi") = 3', "error()", "main()"]


def test_a_bad_specification_is_explained(work):
    done = run("opcalls", "record", "-A", "main@arg1/q", "true", status=None)
    assert done.returncode and "-A 'main@arg1/q': the format is one of" in done.stderr
