# SPDX-License-Identifier: GPL-2.0-or-later
"""opexport --format=html, driven in Chromium. The numbers that it shows must be opreport's."""
import os
import pathlib
import random
import re
import shutil

import pytest

from browser import CONTROL, SHIFT
from reports import (BLOCKED, DEPTH, DISASSEMBLES, KERNEL, NO_CPU, Binary, Calls, Session, folded,
                     needs_disassembler, opannotate, opexport, sheet)
from support import WORKLOADS, build, needs, run
from test_inlines import LINE, offset_under

START = 1700000000 * 10**9
MS = 10**6
FRAME_HEIGHT = 19
TALL = (1366, 1200)


def export(page, *args, **options):
    done = opexport("--format=html", "-o", "report.html", *args)
    page.open("report.html", **options)
    page.wait("document.body.classList.contains('ready')")
    return done


def share(part, whole):
    return "" if not part else "100%" if part == whole else f"{100 * part / whole:.2f}%"


def cells(page, selector, *classes):
    """Those texts of each row that is in view."""
    return [tuple(row) for row in page.value(
        f"[...document.querySelectorAll('{selector} .row')].map(row => "
        f"{list(classes)}.map(name => row.querySelector('.' + name).textContent))")]


def table(page):
    return {name: rest for name, *rest in
            cells(page, "#functions", "name", "count", "self", "total")}


def reported(*args):
    """The table that opreport's numbers call for."""
    report = sheet("--children", *args)
    whole = report["classes"][0]["weight"]
    return {row["symbol"]: [f"{cell['samples']:,}" if cell["samples"] else "",
                            share(cell["weight"], whole), share(cell["total_weight"], whole)]
            for row in report["rows"] for cell in row["cells"]}


def text(page, selector):
    return page.texts(selector)[0]


def frame(page, depth, across):
    """Where the graph has that frame, once it is scrolled to the top."""
    left, top, width = page.value("""(() => {
        document.getElementById("flame").scrollTop = 0;
        const box = document.getElementById("flame-canvas").getBoundingClientRect();
        return [box.x, box.y, box.width];
    })()""")
    return left + across * width, top + (depth + 0.5) * FRAME_HEIGHT


def status(page):
    return tuple(page.texts("#flame-status .name, #flame-status .share")[::-1])


def under(page, depth, across):
    page.hover(frame(page, depth, across))
    return status(page)


def pixel(page, depth, across):
    return tuple(page.value(f"""(() => {{
        const canvas = document.getElementById("flame-canvas");
        const x = canvas.width * {across}, y = {depth * FRAME_HEIGHT + 2};
        return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
    }})()"""))


def open_function(page, name):
    page.click(page.point("#functions .name", name))
    await_code(page)


def await_code(page):
    page.wait("!document.querySelector('[aria-busy]')")


def chosen(page, selector, *classes):
    return tuple(text(page, f"{selector} [aria-selected=true] .{name}") for name in classes)


def choose(page, menu, index):
    """By its keys, as a headless browser shows no list."""
    page.value(f"document.getElementById('{menu}').focus()")
    page.press("Home", *["ArrowDown"] * index)


@pytest.fixture
def small(work):
    session = Calls()
    session.call("main parse read", 50).call("main parse", 10).call("main draw read", 15)
    session.call("main draw draw fill", 20).call("main", 5).write()


def random_session(seed):
    """With recursion, uneven weights, three threads and two CPUs, over 3 s."""
    chooser = random.Random(seed)
    session = Calls(start=START)
    threads = [session.thread(session.program, 100, 101 + i, f"worker{i}") for i in range(3)]
    for _ in range(1500):
        time = chooser.randrange(3000 * MS)
        path = ["main"] + [f"f{chooser.randrange(4 + time // (400 * MS))}"
                           for _ in range(chooser.randrange(5))]
        session.call(path, chooser.randint(1, 2), thread=chooser.choice(threads),
                     cpu=chooser.randrange(2), time=START + time, site=chooser.choice((8, 16)),
                     weight=chooser.randint(500, 3000), end=DEPTH if time % 50 == 0 else 1)
    session.write()


def test_the_graph_zooms_searches_and_inverts(page, small):
    export(page)
    assert [under(page, *at) for at in ((0, 0.5), (2, 0.3), (2, 0.7), (3, 0.65), (3, 0.85))] == [
        ("all", "100%"), ("parse", "60.00%"), ("draw", "35.00%"), ("draw", "20.00%"),
        ("read", "15.00%")]
    assert text(page, "#tip .name") == "read"
    page.click(frame(page, 2, 0.7))
    assert text(page, "#detail-name") == "draw"
    assert under(page, 3, 0.1) == ("draw", "20.00%") and under(page, 3, 0.9) == ("read", "15.00%")
    page.click(page.point("#unzoom"))
    plain = pixel(page, 3, 0.3)

    page.click(page.point("#search"))
    page.type("RAW")
    assert text(page, "#matched") == "35.00% match" and list(table(page)) == ["draw"]
    assert pixel(page, 2, 0.7) == pixel(page, 3, 0.65) != pixel(page, 3, 0.3) != plain
    for query, result in ("/^(draw|read)$/", "85.00% match"), ("/(/", "bad expression"):
        page.press("Escape", "/")
        page.type(query)
        assert text(page, "#matched") == result
    page.press("Escape")

    page.click(page.point("#inverted"))
    assert [under(page, *at) for at in ((1, 0.3), (2, 0.3), (2, 0.6), (1, 0.7), (3, 0.7))] == [
        ("read", "65.00%"), ("parse", "50.00%"), ("draw", "15.00%"), ("fill", "20.00%"),
        ("draw", "20.00%")]


def test_thin_frames_are_counted_and_can_be_reached(page):
    session = Calls().call("main big", 9800)
    for number in range(50):
        session.call(f"main small{number}", 4)
    session.write()
    export(page)
    assert under(page, 2, 0.99) == ("50 thin frames", "2.00%")
    page.click(frame(page, 2, 0.99))
    assert re.fullmatch(r"small\d+ 0.04%", " ".join(under(page, 2, 0.51)))


def test_the_table_sorts_and_has_callers_and_callees(page, small):
    export(page, size=TALL)
    assert table(page) == reported()
    assert list(table(page)) == ["read", "fill", "parse", "main", "draw"]
    page.click(page.point("#headings .total"))
    assert list(table(page)) == ["main", "read", "parse", "draw", "fill"]
    page.click(page.point("#headings .function"))
    page.click(page.point("#headings .function"))
    assert list(table(page)) == ["read", "parse", "main", "fill", "draw"]
    open_function(page, "draw")
    assert cells(page, "#callers", "name", "total") == [("main", "35.00%"), ("draw", "20.00%")]
    page.click(page.point("#callees .name", "read"))
    assert page.texts("#detail-name, #detail-self") == ["read", "65.00%"]


@pytest.mark.parametrize("seed", [1, 2])
def test_every_selection_has_opreports_numbers(page, seed):
    random_session(seed)
    export(page, size=TALL)
    everything = reported()
    assert table(page) == everything

    for name in "f1", "f6":
        open_function(page, name)
        report = sheet("--callgraph", "-i", name)["rows"]
        whole = sheet()["classes"][0]["weight"]
        for side in "caller", "callee":
            arcs = {row["symbol"]: share(row["cells"][0]["weight"], whole)
                    for row in report if row["kind"] == side}
            shown = dict(cells(page, f"#{side}s", "name", "total"))
            assert len(shown) > 5 and shown.items() <= arcs.items()
    page.press("Escape")

    page.drag(page.point("#tracks canvas", across=0.2 * seed),
              page.point("#tracks canvas", across=0.7))
    term = text(page, "#specification")
    start, end = map(float, term.removeprefix("time:").split("-"))
    assert start == pytest.approx(0.6 * seed, abs=0.03) and end == pytest.approx(2.1, abs=0.03)
    assert table(page) == reported(term) != everything
    assert text(page, "#selection").startswith(f"{sum(folded(term).values()):,} samples")

    page.click(page.point("#tracks .name", "worker1"))
    page.click(page.point("#tracks .name", "worker2"), modifiers=CONTROL)
    choose(page, "grouping", 3)
    page.click(page.point("#tracks .number", "1"))
    terms = text(page, "#specification").split()
    assert terms == ["tid:102,103", "cpu:1", term] and table(page) == reported(*terms)
    assert under(page, 1, 0.5) == ("main", share(*[
        sum(weight for stack, weight in folded("--weights", *terms).items()
            if stack.startswith(root)) for root in ("main", "")]))
    for _ in terms:
        page.click(page.point(".chip"))
    assert table(page) == everything


def test_the_timeline_shows_when_each_thread_ran(page):
    session = Calls(start=START)
    event = session.define("event", "TIMER", 0, MS, 15, "")
    for step in range(1000):
        tid = 1 if step < 600 else 2
        session.call("main", event=event, time=START + step * MS,
                     thread=session.thread(session.program, 1, tid, f"t{tid}"))
    session.write()
    export(page)
    assert cells(page, "#tracks", "name", "share") == [("All", "100%"), ("t1", "60.00%"),
                                                       ("t2", "40.00%")]
    assert page.value("""[...document.querySelectorAll("#tracks canvas")].map(canvas =>
        [0.1, 0.58, 0.62, 0.9].map(across => canvas.getContext("2d")
            .getImageData(across * canvas.width, 2, 1, 1).data[3] > 0))""") == [
        [True] * 4, [True, True, False, False], [False, False, True, True]]


def test_it_needs_no_mouse(page):
    random_session(3)
    export(page, size=TALL)
    page.press("t", "ArrowRight", "ArrowRight")
    page.press("ArrowRight", modifiers=SHIFT)
    page.press("ArrowDown", "ArrowDown", "Enter")
    terms = text(page, "#specification").split()
    assert len(terms) == 2 and table(page) == reported(*terms)
    page.value("document.getElementById('to').select()")
    page.type("2.5")
    page.press("Enter")
    assert table(page) == reported(terms[0], terms[1].split("-")[0] + "-2.5")
    page.press("Tab", "g", "ArrowDown", "ArrowDown", "ArrowRight")
    name = status(page)[0]
    page.press("Enter")
    assert text(page, "#detail-name") == name == under(page, 2, 0.01)[0]
    page.press("f", "Home", "Enter")
    assert text(page, "#detail-name") == next(iter(table(page)))
    page.press("Escape", "Escape", "Escape")
    assert text(page, "#specification") == terms[0]
    page.press("?")
    assert page.value("document.getElementById('help').open")


def test_events_states_and_bins(page):
    session = Calls(start=START, binned=True)
    wall, faults = session.event("WALL"), session.event("faults", 5, 3)
    session.call("main work", 30, event=wall, time=START + MS)
    session.call("main nap", 70, event=wall, state=BLOCKED, time=START + 900 * MS).add("flush")
    session.call("main touch", 8, event=faults, time=START + 1000 * MS, cpu=NO_CPU)
    session.call("main work", 50, event=wall, time=START + 2000 * MS).write()
    export(page)
    names = [option.split()[0] for option in page.texts("#event option")]
    choose(page, "event", names.index("faults"))
    assert table(page) == reported("event:faults")
    choose(page, "event", names.index("WALL"))
    assert table(page) == reported("event:WALL") and "[blocked]" in table(page)
    page.drag(page.point("#tracks canvas", across=0.1), page.point("#tracks canvas", across=0.3))
    assert table(page) == reported(*text(page, "#specification").split())
    assert "count whole" in text(page, "#timeline-hint")
    choose(page, "state", 1)
    assert set(table(page)) == {"main", "work"}


def test_a_wait_counts_for_its_selected_part(page):
    session = Calls(start=START)
    wall = session.define("event", "WALL", 0, MS, 15, "")
    session.call("main work", event=wall, time=START + MS)
    session.call("main nap", 1000, event=wall, state=BLOCKED, time=START + 100 * MS + 7).write()
    assert folded("time:0.3-0.62") == {"main;nap;[blocked]": 320}
    assert folded("--weights", "time:-0.2,0.15-0.25,1-") == {"main;work": MS,
                                                             "main;nap;[blocked]": 250 * MS}
    export(page)
    page.drag(page.point("#tracks canvas", across=0.3), page.point("#tracks canvas", across=0.7))
    (count,) = folded(text(page, "#specification")).values()
    assert count == pytest.approx(440, abs=5)
    assert text(page, "#selection") == f"{count} samples, {count} ms"


def test_filters_of_the_export_are_stated(page):
    name = "std::map<std::basic_string<char>, int>::operator<<(std::vector<int> const&)"
    Calls().call(["main", name], 60).call("b", 30, end=DEPTH).write()
    export(page, "-x", "-e", "b")
    assert "-x -e b" in text(page, "#lead") and "all stacks whole" in text(page, "#verdicts")
    assert "60 of 90" in page.texts("#facts dd") and under(page, 2, 0.5) == (name, "100%")
    assert list(table(page)) == ["std::map<…>::operator<<(…)", "main"]
    page.click(page.point("#tracks .name", "name"))
    assert text(page, "#specification") == ""


def test_a_profile_without_times_or_stacks(page):
    pathlib.Path("stacks").write_text("main;a 3\nmain;b 1\n")
    run("opimport", "--session-dir=data", "stacks")
    export(page)
    assert table(page) == reported() and page.value("document.getElementById('range').hidden")
    shutil.rmtree("data")
    Calls().call("a", 3, end=0).call("b", 1, end=0).write()
    export(page)
    assert under(page, 1, 0.5) == ("a", "75.00%") and "no stacks" in text(page, "#verdicts")


def test_it_tells_of_its_origin_its_losses_and_its_cuts(page):
    session = Calls().call("main a", 60).call("b", 30, end=DEPTH).add("loss", 1, 10)
    session.write()
    done = export(page)
    assert page.texts("#verdicts .bad")[:2] == ["10.00% lost", "33.33% of stacks cut"]
    page.click(page.point("#verdicts"))
    facts = dict(zip(page.texts("#facts dt"), page.texts("#facts dd")))
    assert facts["Began"] == "2023-11-14 22:13:20 UTC" and facts["CPUs"] == "Test CPU"
    assert page.texts("#notices li") == done.stderr.splitlines() and "depth limit" in done.stderr


@pytest.fixture
def sites(work):
    for name in "sites.c", "sites.h":
        shutil.copy(WORKLOADS / name, name)
    binary = Binary(build(work / "sites.c", None, "-O0"))
    session = Session()
    image = session.image(binary.path)
    listing = run("objdump", "-d", "--disassemble=main", binary.path).stdout
    after_call = int(re.search(r"<both>\n +(\w+):", listing)[1], 16)
    stack = session.stack((image, binary.offset_of(after_call)))
    for marks, count in ((("innermost", "middle", "three"), 20), (("one",), 4),
                         (("innermost", "middle", "one"), 66)):
        session.sample(image, offset_under(binary, "both", *marks), count, stack=stack)
    kernel = session.image("/proc/kallsyms", KERNEL)
    session.define("symbol", kernel, 48, 32, "interrupt")
    session.sample(kernel, 64, 10, session.thread(image), stack=stack).write()
    return binary


def line_of(mark):
    return LINE[mark].partition(":")[2]


@needs("llvm-symbolizer")
@needs_disassembler
def test_a_click_opens_the_hottest_line(page, sites):
    export(page, size=TALL)
    assert table(page) == reported()
    open_function(page, "both")
    assert chosen(page, "#source", "number", "self", "total", "text") == (
        line_of("one"), "4.00%", "70.00%", "\tmix(rounds + 1); /* one */")
    annotated = {row["address"][2:]: (share(row["cells"][0]["samples"], 100), row["text"])
                 for row in sheet("-a", "-i", "both", command=opannotate)["rows"]
                 if row["kind"] == "instruction"}
    whole = sum(row["cells"][0]["samples"] for row in sheet("-l", "-i", "both")["rows"])
    address, hottest = chosen(page, "#assembly", "number", "self")
    assert (hottest, whole) == ("66.00%", 90) and annotated[address][0] == hottest
    shown = {number: tuple(rest) for number, *rest in
             cells(page, "#assembly", "number", "self", "text")}
    assert len(shown) > 10 and shown.items() <= annotated.items()
    assert 0 < len(page.texts("#assembly .linked")) < len(shown)
    left, right = page.point("#source"), page.point("#assembly")
    assert left[1] == right[1] and left[0] < right[0]

    page.press("n")
    assert chosen(page, "#source", "number", "total") == (line_of("three"), "20.00%")
    assert chosen(page, "#assembly", "self") == ("20.00%",)
    page.press("s", "Enter", "Enter")
    assert page.texts("#detail-name, #source-menu") == ["stir", f"{os.getcwd()}/sites.h"]
    assert chosen(page, "#source", "number", "self") == (line_of("innermost"), "86.00%")
    assert chosen(page, "#assembly", "number") == (address,)

    page.click(frame(page, 1, 0.5))
    assert page.texts("#source [aria-selected=true] .callee") == ["both"]
    assert re.fullmatch(r"call .*<both>", chosen(page, "#assembly", "text")[0])
    open_function(page, "interrupt")
    assert "--vmlinux" in text(page, "#assembly-note")
    assert chosen(page, "#assembly", "number", "self") == ("40", "10.00%")

    page.press("l")
    assert table(page)["both"] == ["90", "90.00%", "90.00%"] and "stir" not in table(page)


@needs("llvm-symbolizer")
def test_sources_that_are_missing_changed_or_left_out(page, sites):
    os.mkdir("moved")
    os.rename("sites.h", "moved/sites.h")
    os.utime("sites.c", (2**31 - 1, 2**31 - 1))
    done = export(page)
    assert "sites.h could not be read" in done.stderr and "sites.c may have changed" in done.stderr
    open_function(page, "stir")
    assert "could not be read" in text(page, "#source-note")
    assert chosen(page, "#source", "number", "text") == (line_of("innermost"), "")
    open_function(page, "both")
    assert "may have changed" in text(page, "#source-note")
    export(page, "-b", os.getcwd(), "-d", "moved")
    open_function(page, "stir")
    assert "innermost" in chosen(page, "#source", "text")[0]

    export(page, "--no-source")
    open_function(page, "stir")
    assert page.point("#no-code") and not page.texts("#source .row, #assembly .row, #code-data")
    assert table(page) == reported()


@needs("llvm-symbolizer")
def test_hostile_text_stays_text(page):
    evil = "</script><img src=//x onerror=alert(1)>\"'&amp;<!--\x1b[2J\udcff"
    escaped = evil.replace("\x1b", r"\x1b").replace("\udcff", r"\xff")
    folder = pathlib.Path(evil.replace("//", "/").replace('"', "").replace(">", "_"))
    folder.mkdir(parents=True)
    source = folder.resolve() / "a.c"
    blank = "\n" * 9
    source.write_bytes(os.fsencode(f"static void idle(void) {{ asm(\"nop\"); }}{blank}"
                                   f"/* a secret */{blank}"
                                   f"int main(void) {{ idle(); return 0; }} /* {evil} */\n"))
    binary = Binary(build(source, folder / "program"))
    session = Calls()
    image = session.image(binary.path)
    thread = session.thread(image, name=evil)
    session.define("note", evil)
    session.call([(image, binary.offset("main", 1)), evil], thread=thread).write()
    export(page, "--no-inlines")
    assert escaped in table(page) and under(page, 2, 0.5)[0] == escaped
    assert escaped in page.texts("#tracks .name")
    assert f"note: {escaped}" in page.texts("#notices li")
    open_function(page, "main")
    assert any(line.endswith(f"/* {escaped} */") for line in page.texts("#source .text"))
    assert "</script_<img" in text(page, "#source-menu")
    assert bool(page.texts("#assembly .text")[0]) == DISASSEMBLES
    assert not page.texts("img")
    assert page.requests == [pathlib.Path("report.html").resolve().as_uri()]
    code = page.value("unpack('code-data').then(bytes => new TextDecoder().decode(bytes))")
    assert "return 0" in code and "a secret" not in code
    assert page.value("fetch('file:///').then(() => false, () => true)")
    assert any("Content Security Policy" in error for error in page.errors)
    page.errors.clear()


@pytest.mark.parametrize("size", [(1280, 620), (1024, 700)])
def test_it_fits_a_laptop_in_light_and_dark(page, small, size):
    def brightness():
        return int(page.value("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0])

    export(page, size=size, scheme="dark")
    open_function(page, "read")
    assert page.value("[document.documentElement.scrollWidth, "
                      "document.documentElement.scrollHeight]") == list(size)
    dark, frame_in_dark = brightness(), pixel(page, 1, 0.5)
    page.click(page.point("#theme"))
    assert dark < 50 and brightness() > 200 and pixel(page, 1, 0.5) != frame_in_dark


def test_a_report_that_was_cut_says_so(page, small):
    whole = opexport("--format=html").stdout
    assert max(map(len, whole.splitlines())) < 998  # or mail would break the line
    pathlib.Path("cut.html").write_text(whole[:-200])
    page.open("cut.html")
    page.wait("document.getElementById('splash').textContent.includes('has no end')")


@pytest.mark.parametrize("args, message", [
    (["--format=svg", "--no-source"], "--no-source needs --format=html"),
    (["--format=html", "--no-source", "-d", "."], "--search-dirs needs --format=html, without"),
    (["--format=html", "-b", "/src"], "--base-dirs is meaningless without --search-dirs"),
    (["--format=html", "--diff"], "--diff needs --format=svg")])
def test_options_that_make_no_sense(work, args, message):
    assert message in opexport(*args, status=1).stderr
