# SPDX-License-Identifier: GPL-2.0-or-later
"""opexport --format=trace-json: its slices, and what speedscope makes of them."""
import base64
import collections
import decimal
import json
import pathlib
import random

import pytest

import legacy
from browser import NODE_MODULES
from reports import BLOCKED, DEPTH, NO_CPU, Calls, folded, opexport, opreport
from support import run

pytestmark = pytest.mark.usefixtures("work")
SPEEDSCOPE = NODE_MODULES / "speedscope/dist/release/index.html"
needs_speedscope = pytest.mark.skipif(not SPEEDSCOPE.exists(),
                                      reason="speedscope is not installed in tests/web")
START, MS = 1700000000 * 10**9, 10**6


class Trace:
    """Reads as strictly as Perfetto does: by thread ID alone, in order, and properly nested."""

    def __init__(self, *args):
        done = opexport("--format=trace-json", *args)
        self.text, self.stderr = done.stdout, done.stderr
        whole = json.loads(self.text.encode(), parse_float=decimal.Decimal)
        self.other = whole["otherData"]
        self.processes, self.threads, self.notices = {}, {}, []
        self.slices = collections.defaultdict(list)  # name, start and end in ms, by thread
        self.own = collections.Counter()  # nanoseconds by stack
        stacks, clocks = collections.defaultdict(list), {}
        for event in whole["traceEvents"]:
            name, tid, time = event["name"], event["tid"], int(event["ts"] * 1000)
            if event["ph"] == "M":
                names, key = ((self.threads, tid) if name == "thread_name" else
                              (self.processes, event["pid"]))
                assert key not in names and 0 < key < 2**31
                names[key] = event["args"]["name"]
                continue
            if event["ph"] == "i":
                self.notices.append(name)
                continue
            stack = stacks[tid]
            assert time >= clocks.get(tid, 0) and event["pid"] in self.processes
            if stack and time > clocks[tid]:
                self.own[";".join(frame for frame, _ in stack)] += time - clocks[tid]
            clocks[tid] = time
            if event["ph"] == "B":
                stack.append((name, time))
            else:
                begun, start = stack.pop()
                assert event["ph"] == "E" and begun == name and start < time
                self.slices[tid].append((name, start / MS, time / MS))
        assert not any(stacks.values()) and stacks.keys() == self.threads.keys()


def tick(session, path, time, count=1, **options):
    """Samples of 1 ms each, at so many milliseconds."""
    options.setdefault("weight", count * MS)
    return session.call(path, count, time=START + int(time * MS), **options)


def random_session(seed):
    chooser, session = random.Random(seed), Calls()
    for _ in range(150):
        tick(session, chooser.choices(["fa", "fb", "Profile", "lib.so:?"], k=chooser.randint(1, 5)),
             chooser.uniform(0, 200), chooser.randint(1, 3), end=chooser.choice([1, 1, DEPTH]),
             site=chooser.randint(1, 16), weight=chooser.randint(MS // 2, 2 * MS),
             state=chooser.choice([0, 0, BLOCKED]),
             thread=session.thread(session.program, 100, chooser.randint(100, 101)))
    session.write()


def open_in_speedscope(page, trace, view):
    data = base64.b64encode(trace.text.encode()).decode()
    loader = pathlib.Path("loader.js").resolve()
    loader.write_text(f"speedscope.loadFileFromBase64('trace.json', '{data}')")
    page.open(SPEEDSCOPE, f"#localProfilePath={loader}&view={view}")
    page.wait("document.title.startsWith('trace.json')")


@pytest.mark.parametrize("seed", range(6))
def test_every_stack_lasts_as_long_as_it_weighs(seed):
    random_session(seed)
    args = [[], ["-e", "fb"], ["tid:101"]][seed % 3]
    assert Trace(*args).own == folded("--weights", *args)


@needs_speedscope
def test_speedscope_has_every_stack(page):
    """Its own export tells what it has understood."""
    random_session(1)
    open_in_speedscope(page, Trace(), "time-ordered")
    page.value("URL.createObjectURL = blob => { window.saved = blob; return '' };"
               "HTMLAnchorElement.prototype.click = () => {}")
    page.press("s", modifiers=2)
    page.wait("Boolean(window.saved)")
    saved = json.loads(page.value("saved.text()"))
    assert [profile["name"] for profile in saved["profiles"]] == [
        f"demo (pid 100), name (tid {tid})" for tid in (100, 101)]
    for profile, tid in zip(saved["profiles"], (100, 101)):
        own, stack, clock = collections.Counter(), [], 0
        for event in profile["events"]:
            if stack and event["at"] > clock:
                own[";".join(stack)] += round(1000 * (event["at"] - clock))
            clock = event["at"]
            if event["type"] == "O":
                stack.append(saved["shared"]["frames"][event["frame"]]["name"])
            else:
                stack.pop()
        assert own == folded("--weights", f"tid:{tid}")


@needs_speedscope
def test_speedscopes_table_has_opreports_numbers(page):
    session = Calls()
    for time in range(0, 200, 20):
        tick(session, "main parse lex", time, 3)
        tick(session, "main lex", time + 3, 1)
        tick(session, "main parse parse", time + 4, weight=4 * MS)
    session.write()
    open_in_speedscope(page, Trace(), "sandwich")
    page.wait("document.querySelectorAll('tr td').length >= 9")
    cells = page.texts("tr td")
    shown = {cells[i + 2].strip(): (cells[i], cells[i + 1]) for i in range(0, len(cells), 3)}
    report = [line.split() for line in opreport("-n", "--children").stdout.splitlines()]
    assert shown.keys() == {row[-1] for row in report}
    for row in report:
        for cell, percent in zip(shown[row[-1]], (float(row[1]), float(row[3]))):
            assert cell.startswith(f"{0.8 * percent:.2f}ms" if percent else "0.00ns")
            assert not percent or f"({int(percent + 0.5)}%)" in cell


def test_slices_join_jittered_samples_and_span_no_gap():
    session = Calls()
    for path, time in ("main f", 0), ("main f", 1.4), ("main g", 1.9), ("main g", 50):
        tick(session, path, time)
    tick(session, "main g", 51.2, 30, state=BLOCKED, cpu=NO_CPU).write()
    trace = Trace()
    assert trace.slices == {100: [("f", 0, 2), ("g", 2, 3), ("main", 0, 3), ("[blocked]", 51, 81),
                                  ("g", 50, 81), ("main", 50, 81)]}
    assert trace.threads == {100: "name"} and trace.processes == {100: "demo"}
    assert trace.other["start_ns"] == str(START) and '"cat":"off-cpu"' in trace.text
    assert trace.notices == trace.stderr.splitlines() and "drawn" not in trace.stderr


def test_crowded_samples_draw_a_note():
    session = Calls()
    tick(tick(session, "f", 0, weight=100 * MS), "g", 10).write()
    assert "up to 90 ms late" in Trace().stderr


def test_each_thread_has_one_track():
    session = Calls()
    shell = session.image("/bin/sh", identity="")
    tick(session, "f", 0, thread=session.thread(shell, 7, name="sh"))
    tick(session, "f", 10, 5, thread=session.thread(session.program, 7, name="before"))
    tick(session, "f", 20, thread=session.thread(session.program, 7, name="after"))
    tick(session, "f", 20, 2, thread=session.thread(session.program, 7, 8, "worker"))
    idle = session.define("thread", session.define("process", 0, 0), 0, "swapper")
    tick(tick(session, "f", 0, thread=idle), "f", 0, thread=idle, cpu=1).write()
    trace = Trace()
    assert sorted(trace.processes.values()) == ["demo", "sh [pid 7]", "swapper"]
    assert sorted(trace.threads.values()) == [
        "after", "sh [tid 7]", "swapper [cpu 0]", "swapper [cpu 1]", "worker"]
    assert trace.slices[7] == [("f", 10, 15), ("f", 20, 21)] and trace.threads[8] == "worker"


def test_events_that_are_not_time_keep_their_shares_and_places():
    session = Calls()
    faults = session.event("faults", 1, 3)
    for path, time, weight in ("f", 0, 4), ("g", 1, 4), ("f", 2, 8), ("f", 100, 4):
        tick(session, path, time, weight=weight, event=faults)
    tick(session, "f", 0).write()
    assert "a trace holds one event" in opexport("--format=trace-json", status=1).stderr
    trace = Trace("event:faults")
    assert trace.slices[100] == [("f", 0, 1), ("g", 1, 2), ("f", 2, 4), ("f", 100, 101)]
    assert trace.other["ns_per_weight"] == 250000 and "drawn as 250000 ns" in trace.stderr
    assert trace.threads == {100: "name [faults, not time]"}


def test_bins_claim_no_order():
    session = Calls(binned=True)
    for time, path in enumerate(["main g", "main f", "other", "main g"]):
        tick(session, path, 10 * time)
    session.write()
    trace = Trace()
    assert trace.slices[100] == [("f", 0, 1), ("g", 1, 3), ("main", 0, 3), ("other", 3, 4)]
    assert trace.threads == {100: "name [order unknown]"} and "summed over" in trace.stderr


def test_imported_stacks_have_no_times():
    pathlib.Path("in.folded").write_text("main;f 3\nmain;g 5\n")
    run("opimport", "--session-dir=data", "in.folded")
    trace = Trace()
    assert trace.own == {"main;f": 3000, "main;g": 5000} and "have no times" in trace.stderr
    assert "[order unknown]" in "".join(trace.threads.values())


def test_oprofiles_samples_keep_their_shares(work):
    legacy.unpack_fixtures(work)
    where = f"--session-dir={work}/opt/demo/s1", f"--root={work}", "--no-inlines"
    trace = Trace(*where)
    assert trace.own == {stack: weight * trace.other["ns_per_weight"]
                         for stack, weight in folded("--weights", *where).items()}
    assert "have no times" in trace.stderr


def test_names_stay_text_and_namesakes_apart():
    session = Calls()
    thread = session.thread(session.program, name='"},\\\x1b\udcff')
    tick(session, ["read", "lib.so:read", '"]}\\\x01\udcc3'], 0, thread=thread).write()
    trace = Trace()
    assert trace.own == {r'read (in demo);read (in lib.so);"]}\\x01\xc3': MS}
    assert trace.threads == {100: r'"},\\x1b\xff'}


def test_limits():
    tick(Calls(), ["f"] * 513, 0).write()
    assert "Perfetto may misdraw" in Trace().stderr
    assert not Trace("-e", "f").slices
    tick(Calls(), "f", 0, weight=2**63).write("long")
    done = opexport("--format=trace-json", "session:long", status=1)
    assert "too long" in done.stderr and not done.stdout
