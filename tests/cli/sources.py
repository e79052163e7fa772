# SPDX-License-Identifier: GPL-2.0-or-later
"""Asks our DWARF reader and llvm-symbolizer about the same addresses."""
import collections
import json
import os
import re

from support import run

WHOLE, ABSENT, DAMAGED, SPLIT_MISSING, SHARED_MISSING = range(5)
# `places` has "file:line" for each inlined function from the innermost, and for the outermost one.
Answer = collections.namedtuple("Answer", "gap missing places names")


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def ours(binary, addresses, *dirs):
    lines = run("find_sources", binary, *dirs, input=as_input(addresses)).stdout.split("\n")[:-1]
    rows = [line.split("\t") for line in lines]
    return [Answer(int(row[0]), row[1], row[2::2], row[3::2]) for row in rows]


def llvm_place(frame):
    path = os.path.normpath(frame["FileName"]) if frame["FileName"] else ""
    return f"{path}:{frame['Line']}"


def llvm(binary, addresses):
    """The frames of each address, with their linkage names."""
    text = run("llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e", binary,
               input=as_input(addresses)).stdout
    return [json.loads(line)["Symbol"] for line in text.splitlines()]


def same_place(place, frame):
    """LLVM 14 puts a relative build directory in front of paths that already begin with it."""
    theirs = llvm_place(frame)
    if not frame["Line"] and place == ":0":
        return True  # it makes up a file from the symbol table
    return place == theirs or (not theirs.startswith("/") and theirs.endswith("/" + place))


def same_name(name, frame):
    """LLVM 14 reads no names from dwz's files, and prefers aliases such as __GI___libc_free."""
    theirs = frame["FunctionName"]
    if not name or theirs.startswith(("_Z", "_R")):
        return name == theirs
    return not theirs or name.lstrip("_") in theirs


def disagreements(binary, addresses, answers=None):
    """The addresses whose file, line or inline chain differs from llvm-symbolizer's."""
    answers = answers or ours(binary, addresses)
    expected = llvm(binary, addresses)
    assert len(answers) == len(expected) == len(addresses)
    return [(hex(address), answer, [(llvm_place(frame), frame["FunctionName"]) for frame in frames])
            for address, answer, frames in zip(addresses, answers, expected)
            if len(answer.places) != len(frames) or not all(map(same_place, answer.places, frames))
            or not all(map(same_name, answer.names, frames))]


def code_addresses(binary, step=1):
    """Every `step`th address of the .text section."""
    table = run("readelf", "-SW", binary).stdout
    start, size = (int(field, 16) for field in
                   re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", table).groups())
    return range(start, start + size, step)
