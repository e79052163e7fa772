# SPDX-License-Identifier: GPL-2.0-or-later
"""The verbs of opcalls that read, on traces from an independent writer."""
import collections
import json
import pathlib
import random
import struct
import xml.etree.ElementTree as tree

import pytest

import call_traces as ct
from call_traces import Trace, extended, fields, save
from support import run
from test_html import cells

pytestmark = pytest.mark.usefixtures("work")

US, MS, S = 10**3, 10**6, 10**9
UNITS = {"us": US, "ms": MS, "s": S}


def opcalls(*args, **options):
    return run("opcalls", *args, **options)


def replay(*args):
    return opcalls("replay", "-f", "none", *args).stdout.splitlines()


def ns(cell):
    number, unit = cell.split()
    return round(float(number) * UNITS[unit])


def report(*args):
    """From each name to its total time, self time and calls."""
    return {line[38:]: (ns(line[:12]), ns(line[12:24]), int(line[24:36]))
            for line in opcalls("report", *args).stdout.splitlines()[2:]}


def folded(*args):
    lines = opcalls("export", "--format=folded", *args).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.split()[-1]) for line in lines}


def simple():
    trace = Trace()
    trace.shape(1, fields(1, 8, 4, 1, 0, 0, 18, 0, 0, 0, 4, 4, 1, 0, 0))
    trace.symbol("find", shape=1)
    main = trace.stream().call(1000, "main").call(2000, "find", fields(5, 5, b"hi"))
    main.leaf(2100, "strlen@plt", 531).ret(3000, fields(7))
    main.call(4000, "find", fields(6, 1)).ret(4511, fields(0))
    main.call(5000, "nap").leaf(6000, "usleep@plt", 2 * MS).ret(3 * MS).ret(2 * S)
    trace.stream(101).leaf(1 * MS, "worker", 50)
    off = trace.stream(level=ct.SCHEDULING_LEVEL).leaf(10, "linux:schedule", 100)
    off.leaf(7000, "linux:schedule", 1500 * US).leaf(4 * MS, "linux:schedule (pre-empted)", 9 * US)
    trace.name(101, 0, "helper")
    trace.ending(1, ct.EXITED, 3, 3 * S)
    return trace


def test_replay_has_the_layout_of_uftrace():
    simple().save()
    done = opcalls("replay", "--no-pager", "--color=no")
    assert not done.stderr and done.stdout == """\
# DURATION     TID     FUNCTION
            [   100] | main() {
            [   100] |   find(5, "hi") {
   0.531 us [   100] |     strlen();
   1.000 us [   100] |   } = 7; /* find */
   0.511 us [   100] |   find(6, "") = 0;
            [   100] |   nap() {
            [   100] |     usleep() {
            [   100] |       /* linux:sched-out */
   0.050 us [   101] | worker();
   1.500 ms [   100] |       /* linux:sched-in */
   2.000 ms [   100] |     } /* usleep */
   2.995 ms [   100] |   } /* nap */
   9.000 us [   100] |   /* linux:schedule (pre-empted) */
   1.999  s [   100] | } /* main */
"""
    assert replay("--no-event", "--no-libcall", "--no-args", "--tid=100") == [
        "main() {", "  find();", "  find();", "  nap();", "} /* main */"]
    assert opcalls("replay", "-Ffind", "-D1", "-f+time,delta,elapsed,task,module").stdout == """\
# DURATION     TID        TIMESTAMP      TIMEDELTA   ELAPSED        TASK NAME      MODULE NAME \
  FUNCTION
   1.000 us [   100]        0.000002000              0.000 us            prog             prog \
| find(5, "hi") = 7;
   0.511 us [   100]        0.000004000   2.000 us   2.000 us            prog             prog \
| find(6, "") = 0;
"""


def test_report_has_its_columns_and_orders():
    simple().save()
    assert opcalls("report", "-s", "call,func", "-N", "nap").stdout == """\
  Total time   Self time       Calls  Function
  ==========  ==========  ==========  ====================
    1.511 us    0.980 us           2  find
    9.000 us    9.000 us           1  linux:schedule (pre-empted)
    1.999  s    1.999  s           1  main
    0.531 us    0.531 us           1  strlen
    0.050 us    0.050 us           1  worker
"""
    assert list(report("-s", "self"))[:3] == ["main", "linux:schedule", "nap"]
    assert "  0.755 us    0.511 us    1.000 us  find\n" in opcalls("report", "--avg-total").stdout
    assert opcalls("report", "--avg-self", "-Ffind", "-smin").stdout.splitlines()[::3] == [
        "    Self avg    Self min    Self max  Function",
        "    0.490 us    0.469 us    0.511 us  find"]
    assert opcalls("report", "--task").stdout.splitlines()[2:] == [
        "    1.999  s    1.998  s     100           8  prog",
        "    0.050 us    0.050 us     101           1  helper"]


def test_graph_and_backtraces():
    simple().save()
    assert opcalls("graph", "--no-event").stdout == """\
# Function Call Graph for 'prog' (pid: 100)
========== FUNCTION CALL GRAPH ==========
# TOTAL TIME   FUNCTION
    1.999  s : (1) prog
    1.999  s :  +-(1) main
    1.511 us :  |  +-(2) find
    0.531 us :  |  | (1) strlen
             :  |  |\x20
    2.995 ms :  |  +-(1) nap
    2.000 ms :  |    (1) usleep
             :  |\x20
    0.050 us :  +-(1) worker

"""
    trace = Trace()
    main = trace.stream().call(0, "main").call(10, "f").leaf(20, "f", 5).ret(30)
    main.call(40, "g").call(50, "f").leaf(60, "f", 7).ret(90).ret(95).ret(100)
    trace.save()
    assert opcalls("graph", "f").stdout.splitlines()[1:] == [
        "=============== BACKTRACE ===============",
        " backtrace #0: hit 1, time   0.040 us",
        "   [0] main (prog)", "   [1] g (prog)", "   [2] f (prog)", "",
        " backtrace #1: hit 1, time   0.020 us", "   [0] main (prog)", "   [1] f (prog)", "",
        "========== FUNCTION CALL GRAPH ==========", "# TOTAL TIME   FUNCTION",
        "    0.060 us : (2) f", "    0.012 us : (2) f", ""]
    assert 'no call of "h"' in opcalls("graph", "h", status=1).stderr


def test_names_and_library_calls_of_instrumented_functions():
    trace = Trace(first_symbol=0xffff)
    main = trace.stream().call(0, "_ZN1a1bEi@plt").leaf(10, "_ZN1a1bEi", 20).ret(50)
    main.leaf(60, "_ZN1a1bEd", 5).leaf(70, "puts@plt", 1)
    trace.save()
    assert report() == {"a::b@plt": (50, 30, 1), "a::b": (25, 25, 2), "puts": (1, 1, 1)}
    assert report("--no-libcall") == {"a::b": (25, 25, 2)}
    assert replay("--demangle=full", "-Fa::b", "-D1")[-1] == "a::b(double);"
    assert replay("--demangle=full", "-Fa::b(double)", "-Fputs") == ["a::b(double);", "puts();"]
    assert replay("--demangle=no", "-F_ZN1a1bEd") == ["_ZN1a1bEd();"]
    assert "-N 'nope' matches no function" in opcalls("report", "-Nnope").stderr


def test_ticks_follow_the_nearest_clocks():
    trace = Trace()
    for ticks, time in (3000, 5000), (6000, 6000), (8000, 7000):
        trace.clock(ticks, time)
    main = trace.stream().leaf(0, "before", 1500).leaf(3300, "within", 300)
    main.leaf(5700, "across", 500).leaf(9000, "beyond", 1000).leaf(11000, "last", 2)
    trace.save()
    for args in (), ("-D9",):
        assert {name: row[0] for name, row in report(*args).items()} == {
            "before": 500, "within": 100, "across": 200, "beyond": 500, "last": 1}


def test_long_durations():
    trace = Trace()
    trace.stream().leaf(0, "a", 61 * S).leaf(100 * S, "b", 3720 * S)
    trace.save()
    assert opcalls("replay", "-fduration").stdout.splitlines()[1:] == [
        "   1.001  m | a();", "   1.002  h | b();"]


def test_levels_merge_into_one_stack():
    trace = Trace()
    trace.stream().call(100, "main").leaf(200, "read@plt", 100).leaf(400, "next", 10).ret(500)
    trace.stream(level=1).ret(105).leaf(110, "handler", 10).call(350, "jumps")
    kernel = trace.stream(level=ct.KERNEL_LEVEL).leaf(10, "k:early", 10).call(200, "k:sys_read")
    kernel.ret(300).leaf(600, "k:late", 10)
    trace.stream(level=ct.SCHEDULING_LEVEL).leaf(220, "linux:schedule", 50)
    trace.save()
    assert replay() == [
        "main() {", "  handler();", "  read() {", "    sys_read() {", "      /* linux:schedule */",
        "    } /* sys_read */", "  } /* read */", "  jumps() {", "  } /* jumps: unwound */",
        "  next();", "} /* main */"]
    assert report() == report("-D9") and report()["sys_read"] == (100, 50, 1)


def test_a_fibre_moves_between_threads():
    trace = Trace()
    one, two = trace.stream(), trace.stream(101)
    two.stacks[1] = one.stacks[1] = []
    one.call(0, "resume").switch(10, 1).call(20, "job").call(30, "yield").switch(40, 0).ret(50)
    two.call(100, "resume").switch(110, 1).ret(120).estimated(150).switch(160, 0).ret(170)
    trace.save()
    assert [line.strip() for line in replay("--tid=100,101")[5:]] == [
        "} /* resume */", "resume() {", "/* switched to fibre 1 */", "} /* yield */",
        "} /* job: estimated */", "/* switched to fibre 0 */", "} /* resume */"]
    assert report() == {"job": (130, 40, 1), "resume": (120, 40, 2), "yield": (90, 20, 1)}
    events = json.loads(opcalls("dump", "--chrome").stdout)["traceEvents"]
    assert len({event["tid"] for event in events if event["ph"] == "B"}) == 3


def test_fork_exec_and_a_crash():
    trace = Trace()
    main = trace.stream().call(0, "main").call(1000, "fork@plt")
    child = trace.stream(101, trace.process(101, 1, ct.FORK, 1010)).inherit(1100, main.open)
    child.ret(1110).call(1200, "execv@plt")
    trace.ending(2, ct.EXECED, 0, 1300)
    other = trace.stream(101, trace.process(101, 2, ct.EXEC, 1300, "/bin/other"))
    other.call(1400, "start").call(1500, "abort@plt")
    trace.ending(3, ct.KILLED, 6, 1700)
    main.ret(1050).ret(2000)
    trace.save()
    assert replay() == [
        "main() {", "  fork();", "  } /* fork */", "  execv() {", "start() {", "  abort() {",
        "} /* main */", "", "opcalls stopped tracing with remaining functions", "=" * 48,
        "task: 101", "[1] abort", "[0] start", "",
        "process 101 (other) was killed by signal 6 (Aborted)"]
    assert report() == {"main": (2200, 2040, 1), "fork": (60, 60, 2), "execv": (100, 100, 1),
                        "start": (300, 100, 1), "abort": (200, 200, 1)}
    assert "Calls that never returned: 3." in opcalls("report").stderr
    assert opcalls("graph").stdout.count("# Function Call Graph") == 2


def test_a_call_that_hangs_lasts_on_the_timeline_until_it_is_killed():
    trace = Trace()
    trace.stream().call(1 * US, "main").call(2 * US, "spin")
    trace.ending(1, ct.KILLED, 9, 5 * S)
    trace.save()
    events = json.loads(opcalls("dump", "--chrome").stdout)["traceEvents"]
    assert [event["ts"] for event in events if event["ph"] in "BE"] == [1, 2, 5e6, 5e6]


def test_no_duration_spans_a_gap_without_proof():
    trace = Trace()
    main = trace.stream().call(0, "main").call(100, "f").leaf(110, "g", 10)
    main.lose(900, 42, returns=1, calls=[(800, "f")]).ret(950).ret(1000)
    trace.stream(level=ct.SCHEDULING_LEVEL).leaf(300, "linux:schedule", 50)
    trace.loss(1, 42)
    trace.save()
    done = opcalls("replay", "-fduration")
    assert "for lack of room: 42." in done.stderr and done.stdout.splitlines()[3:] == [
        "   0.010 us |     g();",
        "            |     /* gap: 42 records lost */",
        "            |   } /* f: return lost */",
        "            |   f() { /* began earlier */",
        "   0.150 us |   } /* f */",
        "   1.000 us | } /* main */"]
    assert report() == {"main": (1000, 150, 1), "f": (170, 60, 2), "g": (10, 10, 1)}
    assert "only what was seen" in opcalls("report").stderr
    assert opcalls("report", "--avg-self").stdout.splitlines()[3:] == [
        " " * 38 + "f", " " * 38 + "main"]


def test_a_ring_begins_at_a_chunk_that_stands_alone():
    trace = Trace()
    trace.fact("ring", 4096)
    main = trace.stream().call(0, "main").flush(keep=False, continued=True)
    main.call(10, "unusable").ret(20).flush().leaf(500, "kept", 5).flush(continued=True)
    main.leaf(600, "too", 5).ret(700)
    trace.save()
    assert replay() == ["/* earlier calls are not in the trace */", "main() { /* began earlier */",
                        "  kept();", "  too();", "} /* main */"]
    assert report()["main"] == (700, 190, 1) and "damaged" not in opcalls("report").stderr


Call = collections.namedtuple("Call", "name start end callees")


def grow(rng, stream, now, depth):
    name, start, callees = rng.choice("abcde"), now, []
    stream.call(now, name)
    for _ in range(rng.randrange(4 if depth < 6 else 1)):
        callees.append(grow(rng, stream, now + rng.randrange(40), depth + 1))
        now = callees[-1].end
    now += rng.choice([0, 3, 50, 300, 300] * 8 + [17000])
    stream.ret(now)
    if rng.random() < 0.05:
        stream.flush(continued=rng.random() < 0.5)
    return Call(name, start, now, callees)


def select(calls, only, never, depth, least, left):
    kept = []
    for call in calls:
        if call.name == never or call.end - call.start < least:
            continue
        levels = depth if call.name == only else left
        callees = select(call.callees, only, never, depth, least, max(levels - 1, 0))
        kept += [call._replace(callees=callees)] if levels else callees
    return kept


def walk(calls, path=()):
    for call in calls:
        yield path, call
        yield from walk(call.callees, path + (call.name,))


def lines_of(calls, indent=""):
    for call in calls:
        yield f"{indent}{call.name}() {{"
        yield from lines_of(call.callees, indent + "  ")
        yield f"{indent}}} /* {call.name} */"


@pytest.mark.parametrize("seed", range(25))
def test_filters_and_sums_agree_with_a_model(seed):
    rng, trace, threads = random.Random(seed), Trace(first_symbol=0xfffe), {}
    for tid in 100, 101, 102:
        stream, calls = trace.stream(tid), threads.setdefault(tid, [])
        for _ in range(3):
            calls.append(grow(rng, stream, calls[-1].end if calls else rng.randrange(99), 0))
    only, never, depth, least = (rng.choice([None, choice]) if seed % 5 else None for choice in (
        rng.choice("ab"), rng.choice("bc"), rng.randrange(1, 5), rng.choice([3, 300, 2000])))
    args = [f"-{flag}{value}" for flag, value in zip("FND", (only, never, depth)) if value]
    if least and seed % 2:
        trace.fact("min-time", least)
    elif least:
        args.append(f"-t{least}ns")
    trace.save()
    sums, stacks = collections.defaultdict(lambda: (0, 0, 0)), collections.Counter()
    shown = opcalls("replay", "-ftid,time", *args).stdout.splitlines()[1:]
    assert [line[10:28] for line in shown] == sorted(line[10:28] for line in shown)
    for tid, calls in threads.items():
        calls = select(calls, only, never, depth or 99, least or 0, 0 if only else depth or 99)
        own = [line.partition(" | ")[2] for line in shown if f"{tid}]" in line]
        assert list(lines_of(calls)) == [part for line in own for part in (
            [line[:-1] + " {", f"{line[:-4]}}} /* {line[-4]} */"] if line[-1] == ";" else [line])]
        for path, call in walk(calls):
            time = call.end - call.start
            self = time - sum(callee.end - callee.start for callee in call.callees)
            more = (0 if call.name in path else time, self, 1)
            sums[call.name] = tuple(map(sum, zip(sums[call.name], more)))
            stacks[";".join(path + (call.name,))] += self
    assert report(*args) == {name: tuple(n if n < MS else n // US * US for n in row)
                             for name, row in sums.items()}
    assert folded(*args) == +stacks


def chunked():
    trace = Trace()
    main = trace.stream().call(0, "main")
    for i in range(4):
        main.leaf(100 + 100 * i, "step", 10).flush()
    main.ret(1000)
    return trace


def test_a_cut_trace_gives_its_whole_chunks():
    trace = chunked()
    data = trace.finish()
    for index in range(1, 5):
        for extra in 0, 20, 60:
            save(data[:data.index(trace.chunks[index + 1]) + extra])
            assert report()["main"] == (10 + 100 * index, 10 + 90 * index, 1)
    done = opcalls("replay")
    assert "has no end" in done.stderr and "[0] main" in done.stdout


@pytest.mark.parametrize("offset", [0, 30, 60])
def test_reading_goes_on_after_damage(offset):
    trace = chunked()
    data = bytearray(trace.finish())
    data[data.index(trace.chunks[2]) + offset] ^= 1
    save(data)
    assert report() == {"main": (1000, 780, 1), "step": (30, 30, 3)}
    done = opcalls("replay")
    assert "is damaged" in done.stderr and "/* gap: records are missing */" in done.stdout


def test_what_is_unknown_repeated_or_malformed():
    trace = Trace()
    trace.define(99, 1, 2)
    trace.chunk(77, b"later")
    main = trace.stream().call(0, "main").raw(extended(200, 1, 2)).raw(struct.pack("<HH", 1, 999))
    main.raw(struct.pack("<H", 5 << 2)).flush()
    trace.chunks.append(trace.chunks[-1])
    main.leaf(20, "f", 1).raw(b"\x07\x7f").leaf(30, "unread", 1).flush().ret(50)
    trace.save()
    assert replay() == ["main() {", "  <unknown>();", "  f();", "  /* gap: records are missing */",
                        "} /* main */"]


def test_refusals():
    assert "there is no trace in opcalls.data" in opcalls("replay", status=1).stderr
    pathlib.Path("task.txt").touch()
    assert "one of uftrace" in opcalls("replay", "-d.", status=1).stderr
    save(b"text, and more of it")
    assert "is no trace of opcalls" in opcalls("report", status=1).stderr
    simple().save(version=2)
    assert "format version 2" in opcalls("info", status=1).stderr
    simple().save()
    for args, message in [
            ("replay --tid=7", "no task 7"), ("replay dir", "-d DIR"), ("replay -fx", "duration"),
            ("report -sx", "total"), ("report --task --avg-self", "choose one"),
            ("export", "needs --format"), ("dump", "needs --chrome"),
            ("export --format=html --weight=calls", "--weight is for"),
            ("export --format=svg -o opcalls.data/calls", "the trace itself")]:
        assert message in opcalls(*args.split(), status=1).stderr


def test_ten_thousand_threads():
    trace = Trace()
    for i in range(10000):
        trace.stream(1000 + i).call(i, "thread").leaf(10000 + i, "f", 1).ret(20000 + i)
    trace.save()
    assert report()["f"] == (10000, 10000, 10000)
    assert len(replay("-t2ns")) == 20000


def test_a_million_levels_and_too_large_a_timeline():
    trace, depth = Trace(), 1000001
    main = trace.stream().call(0, "f").raw(struct.pack("<HH", 1 << 2 | 1, 1) * (depth - 1))
    main.raw(struct.pack("<H", 1 << 2) * depth)
    trace.save()
    assert report() == {"f": (2 * MS, 2 * MS, depth)}
    assert replay("-D1030")[1024] == "[1024] f() {"
    assert sum(folded("--weight=calls", "-D200000").values()) == 200000
    assert "-t TIME" in opcalls("export", "--format=html", "-o", "page", status=1).stderr
    assert not pathlib.Path("page").exists()


def test_info_and_coverage():
    trace = simple()
    for number, path in enumerate(["/lib/libc.so.6", "/lib/libz.so.1", "/lib/libmine.so"], 2):
        trace.image(number, path, 8 * (number == 3))
    trace.image(4, "/lib/libmine.so", 4)
    trace.fact("started", 86400 * S)
    trace.note("Mind this.")
    trace.loss(3, 2)
    trace.loss(3, 5)
    trace.save()
    assert opcalls("graph").stderr.splitlines() == ["opcalls: note: " + note for note in (
        "Mind this.", "Scheduling events lost: 5.", "No instrumentation in libz.so.1.")]
    text = opcalls("info").stdout
    for part in ("./prog", "1970-01-02 00:00:00 UTC", "exited with status 3", "101  helper",
                 "libc.so.6: no instrumentation\n", "-P can patch", "Mind this.", "lost: 5.",
                 "libmine.so: -finstrument-functions\n", "prog: -pg; its library calls"):
        assert part in text
    for form in "svg", "trace-json":
        assert "No instrumentation in libz" in opcalls("export", "--format", form).stdout


def test_stacks_and_the_flame_graph(page):
    simple().save()
    assert folded("-Ffind") == {"find": 980, "find;strlen": 531}
    assert opcalls("dump", "--flame-graph", "--weight=calls", "-Ffind").stdout == (
        "find 2\nfind;strlen 1\n")
    opcalls("export", "--format=svg", "-Fnap", "-o", "graph.svg")
    titles = [title.text for title in tree.parse("graph.svg").findall(".//{*}title")]
    assert titles[0] == "./prog" and "usleep\n66.78%, 2 calls" in titles
    page.open("graph.svg")
    assert page.value("new Stacks().weights.now[0]") == 2995 * US


def test_hostile_names_in_every_output(page):
    evil = "</script><ins>\x1b[2J\n;\udcff\" 1"
    trace = Trace(evil, "/bin/" + evil)
    trace.shape(1, fields(1, 4, 17, 0, 0, 0, 0))
    trace.symbol(evil, shape=1)
    trace.stream().call(0, evil, fields(8, 1)).leaf(5, "f", 5).call(20, evil)
    trace.image(2, evil, 0)
    trace.name(100, 0, evil)
    trace.note(evil)
    trace.fact("host", evil)
    trace.ending(1, ct.KILLED, 11, 50)
    trace.save()
    for args in ("replay -f+task,module", "report", "report --task", "graph", "graph f", "info",
                 *(f"export --format={form}" for form in ("folded", "svg", "html", "trace-json"))):
        done = opcalls(*args.split())
        assert not any(bad in done.stdout + done.stderr for bad in ("\x1b", "\udcff", "[2J\n"))
        assert "[2J" in done.stdout or "html" in args
    assert sorted(stack.count(";") for stack in folded()) == [0, 1, 1]
    assert not tree.fromstring(opcalls("export", "--format=svg").stdout).findall(".//{*}ins")
    assert json.loads(opcalls("dump", "--chrome").stdout)["traceEvents"]
    opcalls("export", "--format=html", "-o", "trace.html")
    page.open("trace.html")
    page.wait("document.body.classList.contains('ready')")
    assert page.value("document.querySelectorAll('ins').length") == 0
    assert r"<ins>\x1b[2J" in page.value("document.body.textContent")


def test_the_timeline_has_lanes_and_arguments(page):
    ct.varied().save()
    opcalls("export", "--format=html", "-o", "trace.html")
    page.open("trace.html")
    page.wait("document.body.classList.contains('ready')")
    assert {"first", "prog", "fibre 1 of 100"} <= set(page.texts("#lanes .label .name"))
    assert "for lack of room: 7." in page.value("document.body.textContent")
    assert page.texts("#verdicts .bad") == ["7 events lost"]
    assert "Process 100 (prog) was killed by signal 9 (Killed)." in page.texts("#notices li")
    page.press("f", "Home", "*")
    assert ('find(5, "hi") = &table',) in cells(page, "#calls", "call")
