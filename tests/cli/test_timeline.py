# SPDX-License-Identifier: GPL-2.0-or-later
"""The timeline of events and calls, as a page in Chromium and as trace events."""
import collections
import json
import pathlib
import random

import pytest

from browser import SHIFT
from support import run
from test_html import cells, choose, text

US, MS = 10**3, 10**6
START = 5000 * 10**9
NO_CPU = 2**32 - 1
CAT, MAKE = (10, "cat"), (20, "make")
SCRIPT = [
    ("switch", 0, 0, *CAT),
    ("enter", 1 * MS, 0, *CAT, "show", "file"),
    ("event", 2 * MS, 0, *CAT, "kmalloc", "bytes=64"),
    ("enter", 3 * MS, 0, *CAT, "wait"),
    ("event", 4 * MS, 1, *MAKE, "kfree", "ptr=1"),
    ("leave", 5 * MS, 0, *CAT),
    ("leave", 5 * MS + 250, 0, *CAT, "", "0"),
    ("enter", 6 * MS, 0, *CAT, "read"),
    ("enter", 6 * MS + 100 * US, 0, *CAT, "copy"),
    ("leave", 6 * MS + 120 * US, 0, *CAT),
    ("loss", 9 * MS, 0, *CAT, 70),
    ("abandon", 9 * MS, 0, *CAT),
    ("event", 10 * MS, 1, *MAKE, "kmalloc", "bytes=4096")]


def write(form, script, **options):
    lines = ["\t".join(map(str, (verb, START + time, *rest))) for verb, time, *rest in script]
    return run("make_timeline", form, input="".join(line + "\n" for line in lines), **options)


def show(page, script=SCRIPT):
    pathlib.Path("trace.html").write_text(write("html", script).stdout)
    page.open("trace.html")
    page.wait("document.body.classList.contains('ready')")


def lane(page, index, across):
    return page.point(f"#lanes-{index} canvas", across=across)


def inked(page, index, *places):
    return page.value(f"""{list(places)}.map(across => {{
        const canvas = document.querySelector("#lanes-{index} canvas");
        return canvas.getContext("2d").getImageData(across * canvas.width, 18, 1, 1).data[3] > 0;
    }})""")


def test_lanes_zoom_and_markers(page):
    show(page)
    assert page.texts("#lanes .label .name") == ["CPU", "CPU", "cat", "make"]
    assert text(page, "#verdicts .bad") == "70 events lost"
    assert inked(page, 3, 0.05, 0.3, 0.55, 0.7) == [False, True, False, False]
    assert inked(page, 0, 0.3, 0.8, 0.95) == [True, True, False]
    page.click(lane(page, 0, 0.201))
    page.click(lane(page, 1, 0.399), modifiers=SHIFT)
    assert page.texts("#time-a, #time-b, #delta") == ["5000.002000000", "5000.004000000",
                                                      "2.000000 ms"]
    assert text(page, "#events [aria-selected=true] .details") == "bytes=64"
    page.drag(lane(page, 0, 0.4), lane(page, 0, 0.6))
    assert float(text(page, "#extent").removesuffix(" ms")) == pytest.approx(2, abs=0.03)
    assert inked(page, 4, 0.4, 0.6) == [True, False]
    page.click(lane(page, 4, 0.3))
    assert text(page, "#delta") == "2.000000 ms"
    assert text(page, "#calls [aria-selected=true] .call") == "wait()"
    page.press("0", "+")
    assert text(page, "#extent") == "5 ms"


def test_no_filter_hides_a_loss(page):
    def listed():
        return [" ".join(row) for row in cells(page, "#events", "event", "details")]

    show(page)
    lost = "LOST EVENTS 70 events"
    assert listed() == ["kmalloc bytes=64", "kfree ptr=1", lost, "kmalloc bytes=4096"]
    page.click(page.point("#lanes .name", "make"))
    assert listed() == ["kfree ptr=1", lost, "kmalloc bytes=4096"]
    choose(page, "by-name", 2)
    assert listed() == [lost, "kmalloc bytes=4096"]
    choose(page, "by-task", 0)
    page.click(page.point("#search"))
    page.type("/=6/")
    assert listed() == ["kmalloc bytes=64", lost] and text(page, "#event-count") == "1"


def test_calls_fold_and_none_lasts_across_a_gap(page):
    def calls():
        return cells(page, "#calls", "length", "call")[1:]

    show(page)
    assert calls() == [("# 4.000250 ms", "show(file) = 0"), ("no return", "read()")]
    page.press("f", "Home", "*")
    assert calls()[1::2] == [("# 2.000000 ms", "wait()"), ("+ 20.000 µs", "copy()")]
    page.press("End", "ArrowLeft", "ArrowLeft")
    assert len(calls()) == 3 and page.texts("#time-a, #delta") == ["5000.006000000", "–"]


def test_a_folded_task_shows_its_outermost_calls(page):
    show(page, [(verb, (task + late) * MS, NO_CPU, task, "t", f"f{task}")
                for task in range(1, 5) for late, verb in enumerate(["enter", "leave"])])
    assert len(page.texts("#lanes .row")) == 4
    assert inked(page, 1, 0.1, 0.4, 0.6) == [False, True, False]
    page.click(lane(page, 1, 0.4))
    assert text(page, "#calls [aria-selected=true] .call") == "f2()"
    page.click(page.point("#calls .call", "f2()"))
    assert text(page, "#lanes [aria-selected=true]") == "" and inked(page, 2, 0.4) == [True]


def test_rows_appear_as_a_list_scrolls_down(page):
    show(page, [("event", time, 0, *CAT, "tick") for time in range(200)])
    for first in 50, 55, 60:
        page.value(f"byId('events').scrollTop = {first} * ROW_HEIGHT")
        page.settle()
        assert page.value("document.querySelector('#events .row').id") == f"events-{first - 2}"


def test_a_list_may_be_taller_than_a_browser_allows(page):
    def in_view():
        return page.value("""[...document.querySelectorAll("#long .row")].filter(row => {
            const { x, y } = row.getBoundingClientRect();
            return document.elementFromPoint(x + 5, y + 10) === row;
        }).map(row => +row.textContent)""")

    show(page)
    page.value("""byId("page").prepend(
            Object.assign(make("div", "list"), { id: "long", style: "flex: none; height: 200px" }));
        new List("long", { fill: (index, row) => row.append(index) }).reset(2e6);
        byId("long").focus()""")
    page.press("End")
    assert in_view() == list(range(1999990, 2000000))
    page.mouse("mouseWheel", page.point("#long"), deltaX=0, deltaY=-100)
    page.wait("!document.getElementById('long-1999999')")
    assert in_view() == list(range(1999985, 1999995))
    page.click(page.point("#long-1999987"))
    assert text(page, "#long [aria-selected=true]") == "1999987"
    page.value("byId('long').scrollTop = byId('long').scrollHeight / 2")
    page.settle()
    assert in_view()[0] == pytest.approx(10**6, abs=50)


def test_hostile_text_stays_text_and_a_trace_may_be_empty(page):
    evil = "</script><img src=x onerror=alert(1)>\"\x1b\udcff"
    escaped = evil.replace("\x1b", r"\x1b").replace("\udcff", r"\xff")
    script = [(verb, 1, NO_CPU, 7, evil, evil, evil) for verb in ("note", "event", "enter")]
    show(page, script)
    assert cells(page, "#events", "task", "event", "details") == [
        (f"{escaped}-7", escaped, escaped)]
    assert page.texts("#notices li") == [escaped] and not page.texts("img")
    assert escaped in {event["name"] for event in
                       json.loads(write("trace-json", script).stdout)["traceEvents"]}
    show(page, [])
    assert text(page, "#lead").startswith("0 events · 0 calls")


def slices(script):
    """The name and length in nanoseconds of each pair of events, which must nest."""
    found, open_ones = collections.Counter(), collections.defaultdict(list)
    for event in json.loads(write("trace-json", script).stdout)["traceEvents"]:
        stack = open_ones[event["tid"]]
        if event["ph"] == "B":
            stack.append(event)
        elif event["ph"] == "E":
            begun = stack.pop()
            assert begun["name"] == event["name"]
            found[event["name"], round((event["ts"] - begun["ts"]) * US)] += 1
    assert not any(open_ones.values())
    return found


def test_trace_events_end_where_a_gap_begins():
    assert set(slices(SCRIPT)) == {
        ("show", 4 * MS + 250), ("wait", 2 * MS), ("copy", 20 * US),
        ("read [return not recorded]", 120 * US), ("cat-10", 6 * MS + 120 * US)}


@pytest.mark.parametrize("seed", range(2))
def test_random_calls_keep_their_lengths(seed, page):
    chooser = random.Random(seed)
    script, expected, stacks = [], collections.Counter(), {1: [], 2: []}
    for time in sorted(chooser.choices(range(500), k=40)):
        task = chooser.choice((1, 2))
        if stacks[task] and chooser.random() < 0.55:
            name, since = stacks[task].pop()
            expected[name, time - since] += 1
            script.append(("leave", time, NO_CPU, task, "t"))
        else:
            stacks[task].append((f"f{len(script)}", time))
            script.append(("enter", time, NO_CPU, task, "t", f"f{len(script)}"))
    assert {key: n for key, n in slices(script).items() if "[" not in key[0]} == expected
    show(page, script)
    page.resize(1366, 1600)
    for task in "t-1", "t-2":
        page.click(page.point("#calls .call", task))
        page.press("*")
    shown = cells(page, "#calls", "length", "call")
    assert {(call[:-2], int(length[:-3])) for length, call in shown
            if length.endswith(" ns")} == set(expected)
