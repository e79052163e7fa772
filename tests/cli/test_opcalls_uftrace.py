# SPDX-License-Identifier: GPL-2.0-or-later
"""Trees and counts beside uftrace's, on programs that it can trace too."""
import collections
import re

import pytest

from calls import (HOOKS, counts, counts_in, make, make_library, outline, outlines, record, trees,
                   x86_only)
from support import needs, run

pytestmark = [x86_only, needs("uftrace")]

PROGRAMS = {"calls.c": ["12"], "call_ends.c": ["threads", "3"], "call_values.c": [],
            "call_values.cc": [], "call_containers.cc": []}


def our_spelling(text):
    """uftrace omits an operator's empty arguments, and keeps ABI tags."""
    text = re.sub(r"(operator\((cast)?\))(?=;| \{)", r"\1()", text)
    return re.sub(r"(?<=\w)::cxx11\b", "", text)


def their_spelling(text):
    """It names an inherited constructor for the class that inherits it."""
    return text.replace("_data::__uniq_ptr_impl", "_data::__uniq_ptr_data")


def uftrace(*arguments):
    return our_spelling(run("uftrace", *arguments, "--no-pager").stdout)


def compare(options, *command):
    record(*options, *command)
    run("uftrace", "record", "--no-event", *options, *command)
    ours = [re.sub(r"(?<!operator)!", "", their_spelling(each)) for each in outlines()]
    assert ours and sorted(ours) == sorted(map(outline, trees(uftrace("replay")).values()))
    # uftrace adds a library's function to the calls of it through the PLT.
    merged = collections.Counter()
    for name, count in counts().items():
        merged[their_spelling(name).removesuffix("@plt")] += count
    assert merged == counts_in(uftrace("report"))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("source", PROGRAMS)
def test_programs(source, level, work):
    # uftrace misses a library call that another thread is binding.
    binding = "-Wl,-z,now" if "threads" in PROGRAMS[source] else "-Wl,-z,lazy"
    compare([], make(source, level, "-pg", "-lm", binding), *PROGRAMS[source])


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("hook", ["fentry", "explicit", "patched"])
def test_hooks(hook, level, work):
    flags, options = HOOKS[hook]
    compare(options, make("call_ends.c", level, *flags), "nap")


@pytest.mark.parametrize("filters", ["-D 3", "-F inner -D 2", "-N nap", "-F nap -N brief",
                                     "--no-libcall"])
def test_filters(filters, work):
    compare(filters.split(), make("call_ends.c", "-pg"), "nap")


def test_a_shared_library(work):
    make_library("-pg")
    (work / "main.c").write_text("int library_add(int); int main() { return !library_add(1); }")
    # uftrace starts too late to see its constructor.
    compare(["-F", "main"], make(str(work / "main.c"), "-pg", "-lcall"))
