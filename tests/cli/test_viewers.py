# SPDX-License-Identifier: GPL-2.0-or-later
"""opexport's pprof and callgrind formats, as pprof and callgrind_annotate read them."""
import collections
import functools
import gzip
import os
import pathlib
import pty
import random
import re
import shutil
import subprocess

import pytest

from reports import (ANONYMOUS, BLOCKED, DEPTH, KERNEL, NO_CPU, NO_STACKS, Binary, Calls, Session,
                     build_id, folded, opexport, rows)
from support import WORKLOADS, build, needs, program, run
from test_inlines import LINE, offset_under

pytestmark = pytest.mark.usefixtures("work")

SECOND = 10**9
BUFFER_FULL = 1
ODD_NAMES = {"(1) main": "(1) main", "(2)": "(2)", "f(int)": "f(int)", "f(long)": "f(long)",
             "größe": "größe", "\udcff\udcc3\x1b[2J\r": r"\xff\xc3\x1b[2J\x0d",
             "fn=x": "fn=x", "": "(no name)"}


@functools.cache
def find_pprof():
    return shutil.which("go") and run("go", "tool", "-n", "pprof", status=None).stdout.strip()


def pprof(*args):
    if not find_pprof():
        pytest.skip("Go's pprof is not installed")
    done = run(find_pprof(), *args, "out.pprof", env={**os.environ, "TZ": "UTC"})
    assert not re.sub(r".*Interpreted .* as range.*\n", "", done.stderr)
    return done.stdout


def export(form, *args):
    """Writes out.FORM, and checks that a second export has the same bytes."""
    for name in "again", f"out.{form}":
        opexport(f"--format={form}", "-o", name, *args)
    assert pathlib.Path("again").read_bytes() == pathlib.Path(f"out.{form}").read_bytes()


def top(*args, column="samples"):
    """From each of pprof's rows to its total and its own value."""
    text = pprof("-top", "-nodefraction=0", f"-sample_index={column}", "-unit=ns", *args)
    return {name: (int(total), int(own)) for own, total, name in
            re.findall(r"\n *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*)", text)}


def annotate(*args):
    done = run("callgrind_annotate", "--threshold=100", "--show-percs=no", *args, "out.callgrind")
    assert not done.stderr
    return done.stdout


def costs(column="samples"):
    """From each of callgrind_annotate's functions to its total and its own cost."""
    found = collections.defaultdict(tuple)
    for inclusive in "yes", "no":
        text = annotate(f"--inclusive={inclusive}", f"--show={column}", "--auto=no")
        for cost, name in re.findall(r"^ *([\d,.]+)  [^:\n]*:(.*?)(?: \[[^][]*\])?$",
                                     text.partition("file:function")[2], re.MULTILINE):
            found[name] += (int(cost.replace(",", "").replace(".", "0")),)
    return found


def children(*args):
    return {row[-1]: (int(row[0]), int(row[2])) for row in rows("--children", *args)}


@pytest.fixture
def tangle(work):
    """Random recursive stacks, some cut. Returns each function's total and own weight."""
    chance, calls = random.Random(6), Calls()
    total, own = collections.Counter(), collections.Counter()
    for _ in range(1200):
        path = chance.choices(["a", "b", "c", "libx.so:d", "libx.so:e"], k=chance.randint(1, 12))
        cut, weight = chance.random() < 0.1, chance.randint(1, 10**6)
        calls.call(path, chance.randint(1, 5), site=chance.randint(1, 16), weight=weight,
                   **({"end": DEPTH} if cut else {}))
        own[path[-1][-1]] += weight
        total.update(dict.fromkeys([name[-1] for name in path] + ["[truncated]"] * cut, weight))
    calls.write()
    return {name: (total[name], own[name]) for name in total}


def test_pprof_agrees_with_opreport(tangle):
    export("pprof")
    assert top() == children() and top(column="TIMER") == tangle
    stacks = collections.Counter()
    for count, frames in re.findall(r"^ +(\d+)((?:   .*\n)+)",
                                    pprof("-traces", "-sample_index=samples"), re.MULTILINE):
        stacks[";".join(reversed(frames.split()))] += int(count)
    assert stacks == folded()
    export("pprof", "-e", "a")
    assert sum(own for _, own in top().values()) == sum(folded("-e", "a").values())


@needs("callgrind_annotate")
def test_callgrind_agrees_with_opreport_under_recursion(tangle):
    export("callgrind")
    counted = costs()
    assert counted.pop("[root]") == (sum(folded().values()), 0) and counted == children()
    assert {name: pair for name, pair in costs("TIMER").items() if name != "[root]"} == tangle
    export("callgrind", "-e", "a")
    assert "a" not in costs()


@needs("callgrind_annotate")
def test_callgrind_calls():
    calls = Calls().call("main f g f", 5).call("main f", 2).call("main libx.so:f", 3)
    calls.call(["main", "liby.so:?", "liby.so:?", "g"], state=BLOCKED).add("loss", BUFFER_FULL, 9)
    calls.write()
    export("callgrind")
    assert costs() == {"main": (11, 0), "f": (7, 7), "g": (6, 0), "f (in /opt/libx.so)": (3, 3),
                       "[liby.so]": (1, 0), "[blocked]": (1, 1)}
    text = annotate("--tree=calling", "--show=samples")
    assert "9 of 20 samples (45%) were lost" in text and re.search(r"11 +PROGRAM TOTALS\n", text)
    blocks = re.findall(r"\* +\?+:(\S+) \[\S+\]\n((?:.* > .*\n)+)", text)
    assert {caller: {callee: int(cost) for cost, callee in
                     re.findall(r"(\d+) +> +\?+:(\S+)", callees.replace("f (in ", "x "))}
            for caller, callees in blocks} == {
        "main": {"f": 7, "x": 3, "[liby.so]": 1}, "f": {"g": 5}, "g": {"f": 0, "[blocked]": 1},
        "[liby.so]": {"g": 1}}


def test_pprof_labels_times_and_comments():
    calls = Calls().add("note", "a \udcffnote").add("loss", BUFFER_FULL, 3)
    worker = calls.thread(calls.program, 100, 101, "worker")
    calls.call("libc.so:start libc.so:nap", time=100 * SECOND, cpu=NO_CPU, thread=worker, count=2,
               state=BLOCKED)
    calls.call("libc.so:start f", time=101 * SECOND, cpu=0)
    calls.call("libc.so:start f", time=104 * SECOND, cpu=3).write()
    export("pprof")
    assert {key: {value: int(count) for count, value in re.findall(r"(\d+)\.0 .*: (.*)", body)}
            for key, body in re.findall(r"(\w+): Total.*\n((?:.+\n)+)",
                                        pprof("-tags", "-sample_index=samples"))} == {
        "pid": {"100": 4}, "tid": {"100": 2, "101": 2}, "cpu": {"0": 1, "3": 1},
        "comm": {"name": 2, "worker": 2}, "state": {"running": 2, "blocked": 2},
        "program": {"/opt/demo": 4}}
    assert top("-tagfocus=tid=101") == {"start": (2, 0), "nap": (2, 2)}
    text = pprof("-top")
    for piece in ("File: demo\n", "Type: TIMER\n", "Duration: 4s", r"note: a \xffnote",
                  "3 of 7 samples (42.9%) were lost", "have whole stacks"):
        assert piece in text
    assert ("PeriodType: TIMER nanoseconds\nPeriod: 1000\n"
            "Time: 1970-01-01 00:01:40 +0000 UTC\n") in pprof("-raw")

    calls = Calls(binned=True).call("f", 5, end=0).add("flush").call("g", 5, end=0)
    calls.write("bins")
    export("pprof", "session:bins")
    text = pprof("-top")
    assert "Time: " in text and "Duration: 3ms" in text and NO_STACKS in text


@pytest.fixture
def events(work):
    calls = Calls().call("main f", 2)
    for name, count in ("sched:switch", 10), ("sched:switch", 20), ("2 b", 30):
        calls.call("main g", 1, event=calls.event(name, count, flags=3), weight=count)
    calls.write()


def test_pprof_events(events):
    export("pprof")
    assert ("TIMER_samples/count TIMER/nanoseconds[dflt] sched:switch_samples/count "
            "sched:switch/count sched:switch_2_samples/count sched:switch_2/count "
            "2 b_samples/count 2 b/count\n") in pprof("-raw")
    assert top(column="TIMER_samples") == {"main": (2, 0), "f": (2, 2)}
    assert top(column="sched:switch_2") == {"main": (20, 0), "g": (20, 20)}


@needs("callgrind_annotate")
def test_callgrind_events(events):
    export("callgrind")
    assert ("Events recorded:  TIMER TIMER_samples sched_switch sched_switch_samples "
            "sched_switch_2 sched_switch_2_samples event2_b event2_b_samples\n") in annotate()
    assert costs("sched_switch_2") == {"main": (20, 0), "f": (0, 0), "g": (20, 20)}


@pytest.mark.parametrize("form", [
    "pprof", pytest.param("callgrind", marks=needs("callgrind_annotate"))])
def test_odd_names(form):
    calls = Calls()
    names = {**ODD_NAMES, " ": " " if form == "pprof" else r"\x20"}
    for count, name in enumerate(names, 1):
        calls.call(["main", name], count)
    calls.write()
    export(form)
    assert (top() if form == "pprof" else costs()) == {
        "main": (45, 0), **{shown: (n, n) for n, shown in enumerate(names.values(), 1)}}


@pytest.fixture
def sites(work):
    """"both" runs code of a header from two of its lines, 60 and 20 times, and its own 4 times."""
    binary, session = Binary(build("sites.c", None, "-O0")), Session()
    image = session.image(binary.path)
    for count, *marks in ((60, "innermost", "middle", "three"), (20, "innermost", "middle", "one"),
                          (4, "one")):
        session.sample(image, offset_under(binary, "both", *marks), count)
    session.write()
    return binary


def address_under(binary, *marks):
    return binary.address("both") - binary.offset("both") + offset_under(binary, "both", *marks)


@needs("llvm-symbolizer")
def test_pprof_lines_and_inlines(sites):
    def by_line():
        return {(name.split()[0], re.search(r"sites\.\w:\d+", name)[0]): values
                for name, values in top("-lines").items()}

    export("pprof")
    assert top() == {"both": (84, 4), "mix (inline)": (80, 0), "stir (inline)": (80, 80)}
    assert by_line() == {("stir", LINE["innermost"]): (80, 80), ("mix", LINE["middle"]): (80, 0),
                         ("both", LINE["three"]): (60, 0), ("both", LINE["one"]): (24, 4)}
    listing = pprof("-list=both", "-sample_index=samples")
    assert re.search(r"\. +60 .*/\* three \*/\n +4 +24 .*/\* one \*/", listing)
    assert re.search(rf" 4 +4 +{address_under(sites, 'one'):x}: ",
                     pprof("-disasm=both", "-sample_index=samples"))
    raw = pprof("-raw")
    assert f" {sites.path} {build_id(sites.path)} [FN][FL][LN][IN]" in raw
    assert f": {address_under(sites, 'one'):#x} M=1 both {WORKLOADS}/{LINE['one']} " in raw
    export("pprof", "--no-inlines")
    assert by_line() == {("both", LINE["innermost"]): (80, 80), ("both", LINE["one"]): (4, 4)}


@needs("llvm-symbolizer")
@needs("callgrind_annotate")
def test_callgrind_lines_and_inlines(sites):
    export("callgrind")
    assert costs() == {"both": (84, 4), "mix (inlined)": (80, 0), "stir (inlined)": (80, 80)}
    text = annotate("--show=samples")
    assert re.search(r"/\* three \*/\n *60 +=> .*mix.*\n *4 .*/\* one \*/\n *20 +=> .*mix", text)
    assert re.search(r"\n *80 .*/\* innermost \*/", text)
    assert (f"\n{address_under(sites, 'one'):#x} {LINE['one'].split(':')[1]} 4000 4\n"
            in pathlib.Path("out.callgrind").read_text())
    export("callgrind", "--no-inlines")
    text = annotate("--show=samples")
    assert re.search(r"80 .*sites\.h:both\n *4 .*sites\.c:both ", text)
    assert re.search(r"\n *80 .*/\* innermost \*/", text)

    session = Session()
    image = session.image(sites.path)
    session.sample(image, offset_under(sites, "both", "innermost", "middle", "one"), 5,
                   stack=session.stack((image, sites.offset("main", 1)))).write("header")
    export("callgrind", "--no-inlines", "session:header")
    assert costs() == {"main": (5, 0), "both": (5, 5)}


def test_pprof_mappings():
    library = Binary(build("sites.c", "libsites.so", "-shared", "-fPIC", "-O0"))
    calls = Calls()
    thread = calls.thread(calls.program)
    calls.sample(calls.image(library.path), library.offset("both"), 7, thread)
    kernel = calls.image("/proc/kallsyms", KERNEL)
    calls.define("symbol", kernel, 0x100, 16, "schedule")
    calls.sample(kernel, 0x104, 1, thread)
    memory = calls.image("anon", ANONYMOUS, where=(100, 0x7000, 0x8000))
    for offset, name in (0, "build-id:00"), (0x20, "second"):
        calls.add("code", 1, 0x7000 + offset, 16, 0, 0, name).sample(memory, offset, 1, thread)
    calls.write()
    export("pprof")
    mappings = [line.split(None, 2)[1:] for line in
                pprof("-raw").partition("Mappings\n")[2].splitlines()]
    assert [name for _, name in mappings] == [
        "/opt/demo  [FN]", f"{library.path} {build_id(library.path)} [FN][FL][LN][IN]",
        "[kernel.kallsyms]  [FN]", "jit (tgid:100)  [FN]"]
    start, limit, offset = (int(number, 16) for number in mappings[1][0].split("/"))
    address = int(re.search(r"(\w+) both", "".join(top("-addresses")))[1], 16)
    assert start <= address < limit and address - start + offset == library.offset("both")
    assert address == 2**40 + library.address("both") and mappings[3][0] == "0x7000/0x7021/0x0"
    assert start % 4096 == limit % 4096 == 0


def test_pprof_stays_off_terminals():
    Calls().call("main f").write()
    command = [program("opexport"), "--session-dir=data", "--format=pprof"]
    reader, terminal = pty.openpty()
    with open(reader, "rb"), open(terminal, "wb"):
        for args, status in ([], 1), (["-o", os.ttyname(terminal)], 1), (["-o", "file"], 0):
            done = subprocess.run(command + args, stdout=terminal, stderr=subprocess.PIPE)
            assert done.returncode == status and (b"-o FILE" in done.stderr) == bool(status)
    piped = subprocess.run(command, capture_output=True, check=True).stdout
    assert piped == pathlib.Path("file").read_bytes() and b"main" in gzip.decompress(piped)


def test_refusals_and_empty_exports():
    Calls().call("main f").call("main g", weight=2**63).write()
    done = opexport("--format=pprof", status=1)
    assert "more than pprof can count" in done.stderr and not done.stdout
    for form in "pprof", "callgrind":
        assert "meaningless" in opexport(f"--format={form}", "--weights", status=1).stderr
        assert "No space" in opexport(f"--format={form}", "-eg", "-o/dev/full", status=1).stderr
        export(form, "-i", "nothing")
    assert pathlib.Path("out.callgrind").read_text().endswith("summary: 0 0\n\ntotals: 0 0\n")
    assert top() == {}
