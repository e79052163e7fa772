# SPDX-License-Identifier: GPL-2.0-or-later
"""opreport --tui in tmux. Its numbers are compared with those of opreport and opannotate."""
import contextlib
import fcntl
import os
import pathlib
import re
import shutil
import signal
import struct

import pytest

from legacy import unpack_fixtures
from recorders import MARKS, recording
from reports import (DEPTH, MODULE, Binary, Calls, Session, needs_disassembler, opannotate,
                     opreport, sheet)
from support import WORKLOADS, build, needs, program, run
from terminals import HAS_CURSES, Bare, Tmux, eventually, silent_debuginfod

pytestmark = [pytest.mark.usefixtures("work"), needs("tmux"),
              pytest.mark.skipif(not HAS_CURSES, reason="built without ncursesw")]

WIDE = (240, 50)
BARS = re.compile(r" [█-▏#]+ ")


def started(*args, size=(140, 24), **variables):
    return Tmux(("opreport", "--session-dir=data", "--tui", *args), size, variables)


@contextlib.contextmanager
def tui(*args, **options):
    with started(*args, **options) as view:
        view.shows("Oprism")
        yield view
        view.press("i", "q")
        assert view.status() == 0, view.screen()


def body(screen):
    return screen.split("\n")[3:-3]


def table(screen):
    """The words of each row, without the cursor and the bar."""
    return [BARS.sub(" ", line[1:]).split() for line in body(screen) if line.strip()]


def names(screen):
    """In a table whose last column is the image."""
    return [row[-2] for row in table(screen) if len(row) > 2]


def selected(screen):
    return next((BARS.sub(" ", pane[1:]).split() for line in body(screen)
                 for pane in line.split("│") if pane.startswith(">")), [])


def figures(row, *prefixes, event=0):
    """The words that stand for a row of JSON."""
    cell = row["cells"][event]
    return [word for prefix in prefixes or [""] if cell[prefix + "samples"] for word in
            (f"{cell[prefix + 'percent']:.2f}%", str(cell[prefix + "samples"]))]


def symbols(*args, event=0):
    """What the table of all symbols must hold, for samples with stacks."""
    rows = sheet("--children", "--no-inlines", "--merge=lib", *args)["rows"]
    for row in rows:
        row["image"] = os.path.basename(row["image"] or "-")
    rows.sort(key=lambda row: (-row["cells"][event]["weight"], -row["cells"][event]["total_weight"],
                               row["image"], row["symbol"]))
    return [[*figures(row, "", "total_", event=event), row["symbol"], row["image"]]
            for row in rows if row["cells"][event]["total_samples"]]


def write_calls():
    session = Calls()
    worker = session.thread(session.program, 100, 101, "worker")
    other = session.thread(session.program, 200, name="other")
    session.call("main parse libz.so:inflate", 40)
    session.call("main parse", 7)
    session.call("main draw libz.so:inflate", 13, thread=worker)
    session.call("main draw", 29, thread=worker)
    session.call("main draw blend", 3, thread=other, weight=21000)
    session.call("draw blend", 2, end=DEPTH)
    session.write()


def test_from_images_to_symbols_to_callers():
    write_calls()
    images = [[*figures(row), os.path.basename(row["application"])]
              for row in sheet("--merge=lib")["rows"] if row["kind"] == "application"]
    arcs = sheet("-c", "-%", "--no-inlines", "-i", "draw")["rows"]
    with tui() as view:
        view.expect(lambda screen: [row[:2] + row[4:5] for row in table(screen)[1:]], images)
        view.shows("94 samples of TIMER")
        view.press("End", "Enter")
        view.expect(table, [row[:-1] for row in symbols() if row[-1] == "libz.so"])
        view.press("Left", "Home", "Enter")
        view.expect(table, symbols())
        view.press("Down", "Enter")
        view.shows("draw (calls)")
        for kind, heading in ("caller", "Callers"), ("callee", "Callees"):
            expected = [[*figures(row), row["symbol"]] for row in arcs if row["kind"] == kind]
            view.expect(lambda screen: [row[:2] + row[3:4] for row in table(screen)
                                        [table(screen).index([heading]) + 1:][:2]], expected)
        view.expect(selected, ["58.04%", "47", "100.00%", "draw", "demo"])
        view.shows("44.62%")  # the 29 of its own, in a weight of 65
        view.press("Up", "Enter")
        view.shows("draw (calls) › main (calls)")
        view.press("Left", "Left")
        view.expect(selected, symbols()[1])
        view.press("/", "trunc", "Enter", "a")
        view.shows("[truncated] only marks a place in a stack")


def test_search_sort_and_threads():
    write_calls()
    with tui("-l") as view:
        view.press("/", "R", "x", "BSpace")
        view.expect(names, ["draw", "parse", "[truncated]"])
        view.press("Enter", "Down", "Escape")
        view.expect(table, symbols())
        view.expect(lambda screen: selected(screen)[-2:], ["parse", "demo"])
        view.press("s")
        view.expect(names, [row["symbol"] for row in sheet("--children")["rows"]])
        view.press("s", "r")
        view.expect(names, sorted((row[-2] for row in symbols()), reverse=True))
        view.press("s", "s", "t")
        view.expect(table, [["100.00%", "94", "All", "threads"],
                            ["43.75%", "49", "100", "name", "100", "demo"],
                            ["37.50%", "42", "101", "worker", "100", "demo"],
                            ["18.75%", "3", "200", "other", "200", "demo"]])
        view.press("/", "work", "Enter", "Enter")
        view.expect(table, symbols("tid:101"))
        view.shows("thread 101 (worker)", "42 samples")
        view.press("t", "Down", "P")
        view.expect(table, symbols("tgid:100"))
        view.shows("process 100")
        view.press("t", "Enter")
        view.expect(table, symbols())


def test_options_and_the_specification():
    write_calls()
    with tui("--children", "-t", "20", "-e", "main", "--confidence", "-f", "tid:100,101") as view:
        view.expect(names, ["inflate", "parse", "draw"])
        view.shows("/opt/libz.so", *re.findall(r"\[[\d.,]+\]", opreport(
            "-l", "--confidence", "-t", "50", "tid:100,101").stdout))


def test_events_and_notices():
    session = Calls()
    session.call("main compute", 30)
    session.call("main touch", 5, event=session.event("faults", 10, 3))
    session.call("main touch", 10, end=DEPTH, thread=session.thread(session.program, 7))
    session.add("loss", 1, 9).write()
    notices = opreport("--children").stderr.splitlines()
    assert any("Lost samples" in notice for notice in notices)
    with tui("-l", size=(200, 40)) as view:
        view.expect(table, symbols())
        view.shows("! 2 warnings", "WARNING: Lost samples detected!", "(event 1 of 2)")
        view.press("e")
        view.expect(table, symbols(event=1))
        view.shows("5 samples of faults:10 (event 2 of 2)")
        view.press("!")
        view.expect(lambda screen: [notice for notice in notices
                                    if notice not in " ".join(screen.split())], [])
        view.press("q", "e", "t", "End", "Enter", "e")
        view.shows("The chosen threads have no samples of this event.")


def test_callers_do_not_mix_up_the_events():
    session = Calls()
    session.event()
    session.call("main touch", 5, event=session.event("faults", 10, 3))
    session.call("main compute", 30).write()
    with tui("-l", "comm:name") as view:
        view.expect(table, symbols())
        view.shows("30 samples of TIMER", "[comm:name]")
        view.press("e")
        view.expect(table, symbols(event=1))


def write_sites(stacks, source="sites.c"):
    """Samples every instruction of both(), each a different number of times."""
    for name in "sites.c", "sites.h":
        if not os.path.exists(name):
            shutil.copy(WORKLOADS / name, name)
    binary = Binary(build(os.path.abspath(source), "sites"))
    code = run("objdump", "-d", "--no-show-raw-insn", binary.path).stdout
    addresses = [int(address, 16) for address in re.findall(r"^ +(\w+):\t", code, re.MULTILINE)]
    call = int(re.search(r"call .*<both>\n +(\w+):", code)[1], 16)
    session = Session()
    image = session.image(binary.path)
    stack = session.stack((image, binary.offset_of(call))) if stacks else 0
    for index, address in enumerate(sorted(set(addresses) & set(binary.addresses("both")))):
        session.sample(image, binary.offset_of(address), 2 ** (index * 7 % 17), stack=stack)
    session.write()


def share(row, prefix=""):
    return ["<0.01%" if word == "0.00%" else word for word in figures(row, prefix)]


def source_lines(function):
    """The lines with samples, the hottest first."""
    rows = sheet("-s", "--inclusive", command=opannotate)["rows"]
    rows = [row for row in rows if row["kind"] == "line" and row["cells"][0]["total_samples"] and
            ("both(20000" in row["text"]) == (function == "main")]
    rows.sort(key=lambda row: (-row["cells"][0]["samples"], -row["cells"][0]["total_samples"]))
    return [[*share(row), *share(row, "total_"), str(row["line"]), *row["text"].split()]
            for row in rows]


def test_source_opens_at_the_hottest_line_and_walks_down():
    write_sites(stacks=True)
    lines = source_lines("both")
    assert len(lines) > 3
    with tui("-l", size=WIDE) as view:
        view.press("Enter", "Enter")
        view.shows("both (calls) › both (code)", "Assembly")
        view.press("v")
        for line in lines + lines[:1]:
            view.expect(selected, line)
            view.press("n")
        view.press("N", "N")
        view.expect(selected, lines[-1])
        view.shows(f"Hot line {len(lines)} of {len(lines)}")
        view.press("/", "THREE", "Enter")
        view.expect(lambda screen: "three" in selected(screen))
        view.press("Left", "Up", "a")
        view.expect(selected, source_lines("main")[0])


@needs_disassembler
def test_assembly_beside_its_source():
    write_sites(stacks=False)
    rows = [row for row in sheet("-a", command=opannotate)["rows"] if row["kind"] == "instruction"]
    hottest = max(rows, key=lambda row: row["cells"][0]["samples"])
    jump = next(row for row in rows if row["text"].startswith("j"))
    with tui("-l", size=WIDE) as view:
        view.press("Enter")
        view.shows("There are no callers without call stacks", "/* innermost */")
        view.expect(lambda screen: [line.split("│")[1][1:].split()[:4] for line in body(screen)
                                    if line.partition("│")[2]],
                    [[*share(row), row["address"][2:], row["text"].split()[0]] for row in rows])
        view.press("Tab", "Home", "/", hottest["text"].split()[0], "Enter", "v")
        view.expect(lambda screen: "innermost" not in screen)
        view.press("Home", "/", jump["text"][:3], "Enter", "Enter")
        view.expect(lambda screen: selected(screen)[2:3], jump["text"].split()[1:2])
        view.resize(80, 24)
        view.press("Tab")
        view.expect(lambda screen: "Line" in screen and "Address" not in screen)


def test_an_inlined_function_opens_in_its_host():
    write_sites(stacks=False)
    with tui("--inlines", size=WIDE) as view:
        view.expect(lambda screen: [row[:3] for row in table(screen)],
                    [[*share(row), row["symbol"]] for row in sheet("--inlines")["rows"]])
        view.press("/", "stir", "Enter", "a")
        view.shows("inlined in both")
        view.expect(lambda screen: "innermost" in screen and "Hot line" not in screen)


def test_sources_that_are_missing_moved_or_changed():
    write_sites(stacks=False)
    os.mkdir("moved")
    os.rename("sites.h", "moved/sites.h")
    os.utime("sites.c", (2**32, 2**32))
    with tui("-l", size=WIDE) as view:
        view.press("a")
        view.shows("sites.h (cannot be read)", "sites.c (changed since the build)", "! 2 warnings")
        view.press("!")
        view.shows("warning: unable to open for reading", "is newer than")
    with tui("-l", "--search-dirs=moved", size=WIDE) as view:
        view.press("a")
        view.shows("/* innermost */")


def test_code_without_a_file_shows_its_addresses():
    write_calls()
    with tui("-l") as view:
        view.press("a")
        view.shows("No instructions:", "No source lines are known", "(no line information)")
        view.expect(lambda screen: selected(screen)[:1], symbols()[0][:1])


@pytest.mark.parametrize("locale, wide", [("C.UTF-8", "世界é"),
                                          ("C", r"\xe4\xb8\x96\xe7\x95\x8c\xc3\xa9")])
def test_hostile_text_stays_text(locale, wide):
    hostile = "\x1b]0;owned\a\x1b[2J\x9b\udcff%s%n"
    shown = r"\x1b]0;owned\x07\x1b[2J\xc2\x9b\xff%s%n"
    pathlib.Path("sites.h").write_bytes((WORKLOADS / "sites.h").read_bytes().replace(
        b"innermost", os.fsencode(hostile) + b"\0"))
    write_sites(stacks=False)
    session = Session()
    image = session.image("/opt/" + hostile, MODULE)
    for index, name in enumerate([hostile, "世界é", "界" * 200, "plain"]):
        session.define("symbol", image, index, 1, name)
        session.sample(image, index, 1, thread=session.thread(image, 5, name=hostile))
    session.add("note", hostile).write()
    with tui("-l", size=(200, 40), LC_ALL=locale) as view:
        view.expect(lambda screen: [row[-2:] for row in table(screen)[1:4]],
                    [[shown, shown], ["plain", shown], [wide, shown]])
        view.expect(lambda screen: len({len(line) + sum(map(line.count, "世界"))
                                        for line in body(screen)[1:5]}), 1)
        assert view.screen().isascii() == (locale == "C")
        for key, text in ("t", f"5  {shown}"), ("!", f"note: {shown}"):
            view.press(key)
            view.shows(text)
        view.press("q", "a")
        view.shows("Assembly")
        view.press("v")
        view.shows(f"/* {shown}\\x00 */")
        assert "owned" not in view.state("pane_title")


def test_help_and_every_size():
    write_sites(stacks=True)
    with tui("-l", LINES="24", COLUMNS="140") as view:
        view.press("?")
        view.shows("the next hottest line")
        view.press("End")
        view.shows("Of this")
        view.press("?", "a")
        before = source_lines("both")[0][0]
        view.expect(lambda screen: selected(screen)[:1], [before])
        for size in (60, 10), (24, 4), (14, 2), (1, 1):
            view.resize(*size)
            view.expect(lambda screen: f">{before:>7}"[:size[0]] in screen)
            view.press("?", "!", "t", "PageDown", "t", "c", "Left", ">", "<")
        view.resize(160, 30)
        view.expect(lambda screen: (len(screen.split("\n")[0]), selected(screen)[:1]),
                    (159, [before]))


def test_no_color():
    write_calls()
    for value, coloured in ("", True), ("1", False):
        with tui(NO_COLOR=value) as view:
            view.shows("quit")
            assert bool(re.search(r"\x1b\[(\d+;)*3[1-7]m", view.screen("-e"))) == coloured


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_the_terminal(number):
    write_calls()
    with started() as view:
        view.shows("quit")
        assert view.state("alternate_on") == "1"
        view.kill(number)
        assert view.status() == 128 + number


def test_the_arcs_of_oprofile():
    shutil.copytree(unpack_fixtures() / "s1", "data")
    with tui("-l", "--root=root", "session:cg") as view:
        view.press("Enter", "Up", "Enter")
        view.expect(lambda screen: table(screen)[-3:], [
            [*figures(row), row["symbol"], os.path.basename(row["image"])] for row in
            sheet("-c", "-%", "-i", "driver", "--root=root", "session:cg")["rows"]
            if row["kind"] == "callee"])


@contextlib.contextmanager
def being_recorded():
    """Holds the lock by which readers know of a recorder, on a segment without samples."""
    session = Session()
    session.event()
    session.write()
    with next(pathlib.Path("data/samples/current").iterdir()).open("ab") as segment:
        fcntl.fcntl(segment, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
        yield segment


def add_samples(**counts):
    session = Calls()
    for name in "first", "second", "third":
        session.place(name)
    for name, count in counts.items():
        session.call(name, count)
    session.write()


def test_a_live_session_refreshes_and_keeps_the_selection():
    with being_recorded() as lock, tui("-l") as view:
        view.shows("Waiting for the first samples", "LIVE")
        add_samples(first=30, second=20, third=10)
        view.expect(names, ["first", "second", "third"])
        view.press("Down")
        view.expect(selected, symbols()[1])
        add_samples(second=100)
        view.expect(table, symbols())
        view.expect(selected, symbols()[0])
        view.press("p")
        view.shows("PAUSED")
        add_samples(third=1000)
        lock.close()
        view.shows("PAUSED, recording ended", "160 samples")
        view.press("p")
        view.shows("Recording ended", "1160 samples")
        view.expect(table, symbols())
        view.expect(selected, symbols()[1])


def test_a_finished_session_is_read_again_only_on_request():
    add_samples(first=30)
    with tui("-l") as view:
        add_samples(second=5)
        view.shows("Changed: press u", "30 samples")
        view.press("u")
        view.shows("35 samples")


def test_keys_work_while_a_reload_is_stuck():
    with silent_debuginfod() as variables, being_recorded():
        add_samples(first=30, second=20)
        with tui("-l", "--debuginfod-timeout=1000", **variables) as view:
            session = Session()
            session.sample(session.image("/gone", identity="build-id:0123456789abcdef"), 0, 1)
            session.write()
            view.expect(lambda screen: "Waiting for debuginfod" in screen.split("\n")[-2])
            view.press("Down", "Enter")
            view.shows("second (calls)", "50 samples")


@MARKS[0]
@MARKS[2]
def test_a_real_recording():
    spinner = build("spinner.c")
    with recording("-d", "data", "-g", spinner, 10**9) as operf, tui("-l") as view:
        view.expect(lambda screen: "LIVE" in screen and "work" in names(screen))
        operf.send_signal(signal.SIGINT)
        operf.wait()
        view.shows("Recording ended")
        view.expect(lambda screen: table(screen)[0], symbols()[0])


@pytest.mark.parametrize("option", ["-c", "--tree", "-d", "--lines", "-g", "-w", "-a", "-n", "-X",
                                    "--json", "-oout", "--diff", "--separate=cpu", "--sort=vma"])
def test_options_that_make_no_sense(option):
    assert "--tui cannot be combined with" in opreport("--tui", option, status=1).stderr


def test_refusals():
    write_calls()
    assert "--tui needs a terminal, and standard output" in opreport("--tui", status=1).stderr
    assert "meaningless without --tui" in opreport("--search-dirs=.", status=1).stderr
    with open(os.devnull) as nothing:
        for args, options, message in [
                ([], {"stdin": nothing}, b"standard input is none"),
                ([], {"TERM": "no-such"}, b'"no-such", which is unknown'),
                ([], {"TERM": "dumb"}, b"cannot place its cursor"),
                (["tid:1"], {}, b"Threads with samples: 100, 101, 200"),
                (["session:none"], {}, b"No sample found")]:
            with Bare("opreport", "--session-dir=data", "--tui", *args, **options) as terminal:
                said = terminal.finish(1)
                assert message in said and b"\x1b[?" not in said


def test_it_ends_when_its_terminal_goes():
    write_calls()
    with Bare("sh", "-c", 'trap "" HUP; exec "$@"', "sh", program("opreport"),
              "--session-dir=data", "--tui") as terminal:
        terminal.until(b"quit")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), terminal.master)
        eventually(terminal.process.poll, 1)
