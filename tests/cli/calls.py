# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds programs for opcalls, records them, and reads what it prints."""
import platform
import re
import subprocess

import pytest

from support import build, program, run

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="these hooks are x86-64's")

# The compiler's flags and the recorder's.
HOOKS = {"mcount": (["-pg"], []),
         "fentry": (["-pg", "-mfentry"], []),
         "explicit": (["-finstrument-functions"], []),
         "patched": (["-fpatchable-function-entry=5"], ["-P", "."])}
LINE = re.compile(r"^.{11} \[ *(\d+)\] \| (.*)$", re.M)


def make(source, *flags, output=None, compiler="gcc"):
    if source.endswith(".cc"):
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    return build(source, output, "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-L.",
                 "-Wl,-rpath,$ORIGIN", *flags, compiler=compiler)


def make_library(*flags, output="libcall.so", compiler="gcc"):
    return make("call_library.c", "-shared", "-fPIC", *flags, output=output, compiler=compiler)


def record(*arguments, **options):
    return run("opcalls", "record", "--no-event", *arguments, **options)


def record_unchanged(options, *command):
    """The program must print and return what it does untraced."""
    plain = run(*command, status=None)
    traced = record(*options, *command, status=plain.returncode)
    assert traced.stdout == plain.stdout
    return traced


def start(*arguments, **options):
    return subprocess.Popen([program("opcalls"), "record", *map(str, arguments)], text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            **options)


def trees(text):
    """Each task's lines, without times."""
    found = {}
    for task, line in LINE.findall(text):
        found.setdefault(int(task), []).append(line)
    return found


def outline(lines):
    """As in "main(f g(h)!)": "!" marks an unwound call, and "~" an estimated return."""
    text = ""
    for line in map(str.strip, lines):
        if line.startswith("}"):
            text += ")" + "!" * ("unwound" in line) + "~" * ("estimated" in line)
        elif not line.startswith("/*"):
            text += " " + line.rpartition("(")[0] + "(" * line.endswith("{")
    return text.replace("( ", "(").replace("()", "").strip()


def outlines(*options):
    return [outline(lines) for lines in trees(run("opcalls", "replay", *options).stdout).values()]


def counts_in(report):
    rows = re.findall(r"^ +[\d.]+ +\w+ +[\d.]+ +\w+ +(\d+)  (.*)$", report, re.M)
    return {name: int(count) for count, name in rows}


def counts(*options):
    return counts_in(run("opcalls", "report", *options).stdout)
