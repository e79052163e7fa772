# SPDX-License-Identifier: GPL-2.0-or-later
"""opexport: its formats, and the file that it writes."""
import collections
import os
import pathlib
import re
import subprocess

import pytest

from reports import (BLOCKED, DEPTH, KERNEL, NO_CPU, NO_STACKS, SEPARATE_CPU, SEPARATE_THREAD,
                     TOO_STRICT, Calls, folded, opexport)
from support import program, run

pytestmark = pytest.mark.usefixtures("work")

SECOND = 10**9
HEADING = re.compile(r"([^\s#].*?) +\d+/\d+ +(?:\[\d+\] +)?([\d.]+): +(\d+) (\S+): ")
FRAME = re.compile(r"\t +\w+ ([^(].*?)(?:\+0x\w+)? \(\S*\)")


def records(*args):
    """The heading's fields and the frames' names, as the readers of perf script find them."""
    found = []
    for record in opexport("--format=script", *args).stdout.split("\n\n")[:-1]:
        heading, *frames = record.split("\n")
        names = [FRAME.fullmatch(frame)[1] for frame in reversed(frames)]
        found.append((*HEADING.fullmatch(heading).groups(), names))
    return found


def test_script_is_in_order_of_time():
    calls = Calls()
    kernel = calls.image("/proc/kallsyms", KERNEL)
    calls.define("symbol", kernel, 0x100, 16, "schedule")
    calls.call(["main", "libc.so:nap", (kernel, 0x104)], time=12 * SECOND + 5000, cpu=NO_CPU,
               state=BLOCKED, thread=calls.thread(calls.program, 100, 101, "a worker"))
    calls.call("libx.so:? work", end=DEPTH, time=11 * SECOND, cpu=3, weight=250).write()
    assert opexport("--format=script").stdout == (
        "name   100/100   [003]    11.000000:        250 TIMER: \n"
        "\t              40 work+0x0 (/opt/demo)\n"
        "\t              3f [unknown] (/opt/libx.so)\n"
        "\t               0 [truncated] ([unknown])\n\n"
        "a worker   100/101      12.000005:       1000 TIMER: \n"
        "\t               0 [blocked] ([unknown])\n"
        "\t             104 schedule+0x4 ([kernel.kallsyms])\n"
        "\t              2f nap+0xf (/opt/libc.so)\n"
        "\t              1f main+0xf (/opt/demo)\n\n")


def test_bins_keep_their_counts_and_weights():
    calls = Calls(SEPARATE_THREAD | SEPARATE_CPU, binned=True)
    for cpu in 0, 1, 1:
        calls.call("main f", 3, cpu=cpu, weight=100)
    calls.call("main g", 2, weight=7000, thread=calls.thread(calls.program, tid=7)).write()
    counts, weights = collections.Counter(), collections.Counter()
    for _, _, period, _, names in records():
        counts[";".join(names)] += 1
        weights[";".join(names)] += int(period)
    assert counts == folded() == {"main;f": 9, "main;g": 2}
    assert weights == folded("--weights") == {"main;f": 300, "main;g": 7000}
    assert "--weights" in opexport("--format=folded").stderr
    assert "--weights" not in opexport("--format=folded", "tid:7").stderr
    assert folded("cpu:1") == {"main;f": 6} and len(records("tid:7")) == 2
    assert folded("-i", "main", "-e", "f") == {"main;g": 2} and len(records("-i", "f")) == 9
    assert folded("-i", "nothing") == {} and records("-e", "main") == []


def test_without_stacks():
    Calls().call("f", 2, end=0).call("g", 1, end=0).write()
    assert folded() == {"f": 2, "g": 1}
    assert [record[-1] for record in records()] == [["f"], ["f"], ["g"]]
    assert NO_STACKS in opexport("--format=folded").stderr


def test_events_stay_apart():
    calls = Calls().call("main f", 2)
    for count in 10, 20:
        calls.call("main f", 1, event=calls.event("faults", count, flags=3))
    calls.write()
    done = opexport("--format=folded", status=1)
    assert "from TIMER:0, faults:10, faults:20" in done.stderr and not done.stdout
    assert folded("event:TIMER") == {"main;f": 2} and folded("count:20") == {"main;f": 1}
    assert [record[3] for record in records()] == ["TIMER", "TIMER", "faults", "faults/2"]
    assert "3 events" in opexport("--format=script").stderr


def test_names_stay_text():
    source = 'int first(void) { return 1; } int main(void) { return first(); }'
    run("gcc", "-x", "c", "-o", "odd", "-", input=source)
    pathlib.Path("odd").write_bytes(pathlib.Path("odd").read_bytes().replace(b"first", b"a 1\nb"))
    calls = Calls()
    image = calls.image(os.path.abspath("odd"))
    code = re.search(r" \.text +PROGBITS +\w+ (\w+) (\w+)", run("readelf", "-SW", "odd").stdout)
    for offset in range(int(code[2], 16)):
        calls.sample(image, int(code[1], 16) + offset, 1, stack=calls.stack())
    calls.write("newline")
    assert "a 1\\x0ab" in folded("session:newline")
    assert ["a 1\\x0ab"] in [record[-1] for record in records("session:newline")]

    calls = Calls()
    path = ["La;b", "my lib.so:\x1b[2J\r", "(anonymous namespace)::f()", "line 12"]
    calls.call(path, thread=calls.thread(calls.program, name="#\r")).write()
    assert folded() == {"La:b;\\x1b[2J\\x0d;(anonymous namespace)::f();line_12": 1}
    (name, *_, frames), = records()
    assert name == "\\x23\\x0d"
    assert frames == ["La;b", "\\x1b[2J\\x0d", "\\x28anonymous namespace)::f()", "line 12"]


def test_a_file_is_replaced_only_by_a_whole_one():
    Calls().call("main f", 500).write()
    Calls().call("main f", 2**40).write("huge")
    old = pathlib.Path("old")
    old.write_text("precious")
    old.chmod(0o640)
    os.symlink("old", "link")
    assert TOO_STRICT in opexport("--format=folded", "-o", old, "tid:1", status=1).stderr
    assert "too many" in opexport("--format=script", "-o", old, "session:huge", status=1).stderr
    done = run("sh", "-c", 'ulimit -f 1 && exec "$@"', "sh", program("opexport"),
               "--session-dir=data", "--format=script", "-o", old, status=1)
    assert "cannot write old: File too large" in done.stderr
    assert old.read_text() == "precious" and set(os.listdir()) == {"data", "link", "old"}
    for name in "link", "new":
        assert opexport("--format=folded", "-o", name).stdout == ""
    assert old.read_text() == pathlib.Path("new").read_text() == "main;f 500\n"
    assert old.stat().st_mode & 0o777 == 0o640 and os.path.islink("link")
    assert opexport("--format=folded", "-o", "/dev/stdout").stdout == "main;f 500\n"
    with open("/dev/full", "w") as full:
        done = subprocess.run([program("opexport"), "--session-dir=data", "--format=script"],
                              stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize("args", [
    "", "--format=gif", "--format=script --weights", "--format=folded -t 1",
    "--format=folded -o no/such/file", "--format=folded -o /dev/full", "--format=folded -o data"])
def test_refusals(args):
    Calls().call("main").write()
    done = opexport(*args.split(), status=1)
    assert "opexport error: " in done.stderr and not done.stdout
