# SPDX-License-Identifier: GPL-2.0-or-later
"""JSON, CSV and XML: each must say what the text says, and keep names as text."""
import csv
import io
import json
import pathlib
import re
from xml.etree import ElementTree

import pytest

import legacy
from reports import (Binary, Calls, named, needs_disassembler, opannotate, opreport, record, rows,
                     sheet)
from support import TESTS, build

pytestmark = pytest.mark.usefixtures("work")
VIEWS = {"": "images", "-l": "symbols", "-d -g": "symbols", "--inlines": "symbols",
         "--lines": "lines", "-c": "callgraph", "--children": "children", "--tree": "callees",
         "--tree=callers": "callers", "--diff": "diff",
         "-l { session:previous } { }": "differential"}
NASTY = ['=cmd|"/c calc"!A0', " @sum(1)", "</x>&amp;<!--]]>'", "a\\b\x1b[2J\r", "bad\udcff\ufffe",
         "naïve, really"]


@pytest.fixture
def calls(work):
    for name in "previous", "current":
        session = Calls()
        session.call("main walk walk leaf", 6).call("main libx.so:copy", 3, cpu=1).call("main", 1)
        session.add("loss", 1, 2).write(name)


def table(*args):
    return list(csv.DictReader(io.StringIO(opreport("--csv", *args).stdout), strict=True))


@pytest.mark.parametrize("args", VIEWS)
def test_every_view_has_both_forms_and_they_agree(calls, args):
    view, expected = VIEWS[args], [(None, 10)] if args == "--diff" else [(0, 7), (1, 3)]
    args = args.split() + ["--separate=cpu"] * (len(expected) - 1)
    found = sheet(*args)
    assert (found["schema"], found["version"], found["view"]) == ("oprism", 1, view)
    assert found["profile"]["losses"]["buffer"] == 2
    assert found["notices"] == opreport("--json", *args).stderr.splitlines()
    assert [(each["cpu"], each["samples"]) for each in found["classes"]] == expected
    lines = table(*args)
    assert len(lines) == len(expected) * len(found["rows"]) > 0
    for line in lines:
        row, index = found["rows"][int(line["id"]) - 1], int(line["class"])
        values = {**found["classes"][index], **row, **row["cells"][index]}
        assert not row["parent"] or row["parent"] < row["id"]
        for name, text in line.items():
            assert values[name] == (text if isinstance(values[name], str) else
                                    json.loads(text or "null"))
    documented = set(re.findall(r"`(\w+)`", (TESTS.parent / "doc/schema.md").read_text()))
    assert {*found, *found["profile"], *found["profile"]["losses"], *found["classes"][0],
            *lines[0], view, *(row["kind"] for row in found["rows"])} <= documented


@pytest.mark.parametrize("args", ["-l", "-l -t 20", "-l -r", "--children", "--tree -t 20"])
def test_the_rows_are_those_of_the_text(calls, args):
    inclusive = "--" in args
    assert [[str(cell["total_samples" if inclusive else "samples"]),
             f"{cell['total_percent' if inclusive else 'percent']:.4f}"[:7], row["symbol"]]
            for row in sheet(*args.split())["rows"] for cell in row["cells"]] == [
        [*row[:2], row[-2 if row[-1] == "(recursive)" else -1]] for row in rows(*args.split())]


def test_parents(calls):
    def links(*args):
        found = sheet(*args)["rows"]
        return [(row["parent"] and found[row["parent"] - 1]["symbol"], row["kind"], row["symbol"],
                 row["cells"][0]["samples"]) for row in found]
    assert links("--tree") == [(None, "symbol", "main", 1), ("main", "symbol", "walk", 0),
                               ("walk", "symbol", "leaf", 6), ("main", "symbol", "copy", 3)]
    assert links("-c", "-i", "copy") == [(None, "symbol", "copy", 3), ("copy", "caller", "main", 3),
                                         ("copy", "self", "copy", 3)]
    assert [(row["parent"], row["image"]) for row in sheet()["rows"]] == [
        (None, None), (1, "/opt/demo"), (1, "/opt/libx.so")]
    assert len(opreport("--csv", "-n").stdout.splitlines()) == 3


def test_names_stay_text():
    named(*NASTY)
    safe = [*NASTY[:3], "a\\b\\x1b[2J\\x0d", "bad\\xff\\xef\\xbf\\xbe", NASTY[5]]
    assert [row["symbol"] for row in sheet("-l")["rows"]] == safe
    assert [row["symbol"] for row in table("-l")] == ["'" + safe[0], "'" + safe[1], *safe[2:]]
    document = ElementTree.fromstring(opreport("-X", "-e", NASTY[2] + "2").stdout)
    assert [symbol.get("name") for symbol in document.iter("symboldata")] == safe
    assert document.find("options").get("excludesymbols") == NASTY[2] + "2"


def test_xml_has_events_cpus_and_threads_at_once():
    session = Calls(separate=15)
    first, second = (session.thread(session.program, 5, tid) for tid in (5, 6))
    faults = session.event("faults", 10, 3)
    session.call("f", 1, thread=first, event=faults).call("f", 2, thread=first, cpu=3)
    session.call("f", 4, thread=second).write()
    done = opreport("-X", "-d")
    document = ElementTree.fromstring(done.stdout)
    events = [event.get("eventname") for event in document.iter("eventsetup")]
    classes = {each.get("name"): (events[int(each.get("event"))], each.get("cpu"))
               for each in document.iter("class")}
    assert {(thread.get("tid"), *classes[count.get("class")], int(count.text))
            for thread in document.iter("thread")
            for count in thread.findall("module/symbol/count")} == {
        ("5", "faults", "0", 1), ("5", "TIMER", "3", 2), ("6", "TIMER", "0", 4)}
    assert [(each.get("detaillo"), each.get("detailhi")) for each in document.iter("symbol")] == [
        ("0", "1"), ("2", "2")]
    assert document.get("separatedcpus") == "4" and "merged" not in done.stderr
    merged = ElementTree.fromstring(opreport("-X", "-m", "all", "event:TIMER").stdout)
    assert merged.get("cputype") == "timer" and merged.find("setup/timersetup") is not None
    assert int(merged.find("binary/count").text) == 6


def test_annotated_source():
    demo = legacy.unpack_fixtures()
    args = f"--session-dir={demo}/s1", "--root=root", "-s", "--include-file=mix.c"
    file, *rest = sheet(*args, command=opannotate)["rows"]
    assert (file["file"], file["cells"][0]["samples"]) == ("/opt/demo/mix.c", 74)
    lines = [row for row in rest if row["kind"] == "line"]
    assert [row["text"] for row in lines] == (demo / "mix.c").read_text().splitlines()
    assert [row["cells"][0]["samples"] for row in lines] == [0, 0, 0, 0, 33, 41, 0, 0]
    assert [(row["symbol"], row["line"]) for row in rest if row not in lines] == [("lib_mix", 2)]
    (demo / "mix.c").unlink()
    found = sheet(*args, command=opannotate)
    assert [(row["line"], row["text"]) for row in found["rows"] if row["kind"] == "line"] == [
        (5, None), (6, None)]
    assert "unable to open" in found["notices"][0]


@needs_disassembler
def test_annotated_assembly():
    binary = Binary(build("split.c"))
    record(binary, heavy=5)
    function, *rest = sheet("-a", "-s", command=opannotate)["rows"]
    code = [row for row in rest if row["kind"] == "instruction"]
    start, size = binary.offset("heavy"), binary.symbols["heavy"][1]
    assert bytes.fromhex("".join(row["bytes"] for row in code)) == (
        pathlib.Path("split").read_bytes()[start:start + size])
    assert code[0]["address"] == function["address"] == hex(binary.address("heavy"))
    assert [row["cells"][0]["samples"] for row in code] == [5] + [0] * (len(code) - 1)
    assert all(row["text"] in opannotate("-a").stdout for row in code[:2])
    assert "\tSPIN(3600000);" in [row["text"] for row in rest if row["kind"] == "line"]
