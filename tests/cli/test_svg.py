# SPDX-License-Identifier: GPL-2.0-or-later
"""opexport --format=svg: the picture that needs no script, and the viewer in a browser."""
import collections
import pathlib
import random
import re
import xml.etree.ElementTree as tree

import pytest

from reports import (ANONYMOUS, BLOCKED, DEPTH, KERNEL, NO_STACKS, Binary, Calls, Session, folded,
                     opexport, opreport)
from support import build

pytestmark = pytest.mark.usefixtures("work")
SVG = "{http://www.w3.org/2000/svg}"
WIDTH, ROW, MS = 1176, 18, 10**6
Frame = collections.namedtuple("Frame", "classes x width row label title")
DRAWN = """[...document.querySelectorAll("#graph > g")].map(node => [[...node.classList],
    ...["x", "width", "y"].map(key => Number(node.firstChild.getAttribute(key))),
    node.textContent])"""


def draw(*args):
    opexport("--format=svg", "-o", "graph.svg", *args)
    return tree.parse("graph.svg").getroot()


def frames(root):
    return [Frame(node.get("class").split(), float(rect.get("x")), float(rect.get("width")),
                  int(rect.get("y")) // ROW, node.findtext(SVG + "text", ""),
                  node.findtext(SVG + "title", ""))
            for node in root.find("*[@id='graph']") for rect in node.findall(SVG + "rect")]


def stacks(root):
    """The frames of the picture by their stacks, which their places alone tell."""
    found, path = {}, []
    for frame in frames(root):
        if frame.title:
            path[frame.row:] = [frame]
            caller = path[max(frame.row - 1, 0)]
            assert caller.x <= frame.x and frame.x + frame.width <= caller.x + caller.width + 1.02
            found[";".join(each.title.split("\n")[0] for each in path[1:])] = frame
    return found


def paints(*args):
    return {stack: frame.classes[1] for stack, frame in stacks(draw("--diff", *args)).items()}


def words(root, part):
    return "".join(root.find(f"*[@id='{part}']").itertext())


def write(counts, name="current", session=None, **options):
    session = session or Calls()
    for path, count in counts.items():
        session.call(path, count, **{"weight": count * MS, **options})
    session.write(name)


def show(page, *args, **options):
    draw(*args)
    page.open("graph.svg", **options)


def drawn(page):
    return [Frame(classes, x, width, y // ROW, label, "")
            for classes, x, width, y, label in page.value(DRAWN)]


def labels(page):
    return sorted(frame.label for frame in drawn(page) if frame.label)


def search(page, text):
    page.value("document.activeElement?.blur()")
    page.press("/")
    page.type(text)
    return page.texts("#matched")[0]


def details(page):
    assert not page.value("document.querySelector('#details').hidden")
    return page.texts("#details h2, #details td")


def inclusive():
    """From each function to opreport's count and percentage, with callees."""
    rows = [line.split() for line in opreport("-n", "--children").stdout.splitlines()]
    return {row[-1]: (int(row[0]), f"{float(row[1]):.2f}%") for row in rows}


def uneven():
    session = Calls()
    session.call("main parse lex", 100, weight=100 * MS)
    session.call("main parse parse lex", 10, weight=230 * MS)
    session.call("main parse", 7, weight=70 * MS)
    session.call("main emit lex", 30, weight=150 * MS)
    session.call("main emit", 3, weight=350 * MS).write()


@pytest.mark.parametrize("seed", range(4))
def test_the_picture_and_the_viewer_agree_with_folded_stacks(seed, page):
    chooser, session = random.Random(seed), Calls()
    names = ["fa", "fb", "fc", "lib.so:fd", "lib.so:?"]
    for _ in range(40):
        session.call(chooser.choices(names, k=chooser.randint(1, 6)), chooser.randint(1, 9),
                     end=chooser.choice([1, 1, DEPTH]), site=chooser.randint(1, 16),
                     weight=chooser.randint(100, 900), state=chooser.choice([0, 0, BLOCKED]),
                     thread=session.thread(session.program, chooser.randint(1, 3)))
    session.write()
    args = ["-e", "fc"] * (seed % 2)
    weights, counts, expected = folded("--weights", *args), folded(*args), collections.Counter()
    total = sum(weights.values())
    for stack, weight in weights.items():
        parts = stack.split(";")
        expected.update({";".join(parts[:depth]): weight for depth in range(len(parts) + 1)})
    root = draw(*args)
    assert stacks(root).keys() == expected.keys()
    for stack, frame in stacks(root).items():
        assert frame.width == pytest.approx(WIDTH * expected[stack] / total - 1, abs=0.6)

    page.open("graph.svg", size=(1200, 900))
    live, still = (sorted(each, key=lambda frame: (frame.row, frame.x))
                   for each in (drawn(page), frames(root)))
    assert [(each.classes, each.label) for each in live] == [
        (each.classes, each.label) for each in still]
    assert [each.x for each in live] == pytest.approx([each.x for each in still], abs=0.01)
    hits = [stack for stack in weights if re.search("fa|fd", stack)]
    assert search(page, "/fa|fd/") == (
        f"Matched {100 * sum(map(weights.get, hits)) / total:.2f}% of all "
        f"({sum(map(counts.get, hits))} samples)")


def test_search_and_details_give_opreports_numbers(page):
    uneven()
    report = inclusive()
    show(page)
    for name, (count, percent) in report.items():
        assert search(page, name.upper()) == f"Matched {percent} of all ({count} samples)"
        assert {frame.label for frame in drawn(page) if "hit" in frame.classes} == {name}
    assert search(page, "l.x") == "No match"
    assert search(page, "/(/") == "Not a regular expression"
    page.hover(page.point(".frame text", "emit"))
    assert details(page) == ["emit", report["emit"][1], "500.0 ms", "33 samples",
                             "38.89%", "350.0 ms", "3 samples"]
    assert len(page.requests) == 1


def test_zoom_and_reset(page):
    uneven()
    show(page)
    whole = drawn(page)
    page.click(page.point(".frame text", "emit"))
    widths = {frame.label: (frame.width + 1) / (whole[0].width + 1) for frame in drawn(page)}
    assert widths == pytest.approx({"all": 1, "main": 1, "emit": 1, "lex": 0.3})
    assert search(page, "lex") == "Matched 53.33% of all (140 samples), 30.00% of the zoom"
    assert search(page, "main").endswith("100.00% of the zoom")
    page.press("Escape")
    page.click(page.point("#reset"))
    assert drawn(page) == whole
    page.resize(700, 500)
    page.wait("document.querySelector('.frame rect').getAttribute('width') === '675'")


def test_keys(page):
    uneven()
    show(page)
    page.press("ArrowDown", "ArrowDown")
    assert details(page)[0] == "emit"
    page.press("ArrowRight", "Enter")
    assert labels(page) == ["all", "lex", "lex", "main", "parse", "parse"]
    page.press("Backspace")
    assert "emit" in labels(page) and details(page)[0] == "main"
    search(page, "lex")
    for key, weight in ("Enter", 230), ("n", 150), ("n", 100), ("n", 230):
        page.press(key)
        assert details(page)[2] == f"{weight}.0 ms"
    page.press("Escape", "Escape")
    assert page.texts("#matched") == [""] and not page.texts(".caller, .hit")


def test_frames_too_thin_to_draw_still_count(page):
    write({"main wide": 9400, **{f"main thin{i} needle": 2 for i in range(300)}})
    root = draw()
    assert set(stacks(root)) == {"", "main", "main;wide"} and "too thin" in words(root, "limits")
    [strip] = [frame for frame in frames(root) if frame.classes == ["thin"]]
    assert strip.width + 1 == pytest.approx(0.06 * WIDTH)
    page.open("graph.svg")
    assert search(page, "needle") == "Matched 6.00% of all (600 samples)"
    assert len(page.texts(".thin .hit")) == 1
    page.click(page.point("#graph .thin rect"))
    assert len(page.texts(".frame.hit")) == 200
    page.press("Escape")
    search(page, "thin299")
    page.press("Enter")
    assert details(page)[:2] == ["thin299", "0.02%"] and "needle" in labels(page)


def test_the_depth_and_the_number_of_frames_are_bounded(page):
    write({" ".join(["down"] * 700 + ["bottom"]): 1})
    root = draw()
    assert len(frames(root)) == 300 and "below these 300 rows" in words(root, "limits")
    page.open("graph.svg")
    assert search(page, "bottom") == "Matched 100.00% of all (1 sample)"
    page.press("Enter")
    assert details(page)[0] == "bottom" and "rows above" in page.texts("#limits")[0]
    write({" ".join([f"f{i}"] * 30): 1 for i in range(400)}, "many")
    root = draw("session:many")
    assert len(frames(root)) == 2 and "under 0.34%" in words(root, "limits")


def test_kinds_differ_in_colour_and_in_words(page):
    pathlib.Path("one.c").write_text(
        "volatile int x;\nstatic inline void inner(void) { x = 1; }\n"
        "int main(void) { inner(); return 0; }\n")
    binary = Binary(build(pathlib.Path("one.c").resolve()))
    session = Calls()
    kernel = session.image("/proc/kallsyms", KERNEL)
    anonymous = session.image("anon", ANONYMOUS, where=(100, 4096, 8192))
    session.define("symbol", kernel, 0, 16, "schedule")
    session.thread(session.program)
    session.define("code", 1, 4096, 16, 0, 0, "compiled")
    session.call(["run", (kernel, 0)], state=BLOCKED).call(["run", (anonymous, 0)], end=DEPTH)
    session.call([(session.image(binary.path), binary.offset("main"))]).write()
    kinds = {"run": "user", "schedule [k]": "kernel", "compiled [j]": "jit", "[blocked]": "off-cpu",
             "inner [i]": "inlined", "[truncated]": "marker"}
    assert kinds.items() <= {frame.label: frame.classes[1] for frame in frames(draw())}.items()
    papers = set()
    for scheme in "light", "dark":
        page.open("graph.svg", scheme=scheme)
        fills = page.value("[...document.querySelectorAll('#paper, #legend rect')]"
                           ".map(node => getComputedStyle(node).fill)")
        assert len(set(fills)) == len(fills) == 8
        papers.add(fills[0])
    assert len(papers) == 2
    assert "inner [i]" not in [frame.label for frame in frames(draw("--no-inlines"))]


def test_it_repeats_every_notice():
    session = Calls().call("main f", 6).call("g", 2, end=DEPTH).add("loss", 1, 2)
    for number in range(12):
        session.add("note", f"remark {number} " + "word " * 40 + "end")
    session.write()
    notices = opexport("--format=svg").stderr.splitlines()
    root = draw()
    assert len(notices) > 13 and "8 samples of TIMER" in words(root, "above")
    assert all(notice in words(root, "above") + words(root, "below") for notice in notices)
    assert "More notices follow" in words(root, "above") and words(root, "heading") == "demo"
    assert "selected: tid:100 -e g" in words(draw("tid:100", "-e", "g"), "above")


def test_hostile_names_stay_text(page):
    names = {"</script><script>alert(1)</script>": None, "a]]>b<!--": None, "\"q\" 'r' &amp;": None,
             "\x1b[2J\x7f\r": r"\x1b[2J\x7f\x0d", "\udcff\udcc3": r"\xff\xc3",
             "\uffff": r"\xef\xbf\xbf", "__proto__": None, "é𝔁" * 1000: None}
    for side in "previous", "current":
        session = Session()
        image = session.image("/<b>&]]>\udcff\x01", identity="")
        session.add("note", "</text>]]>\udcfe\x02" + "𝔁" * 300)
        for index, name in enumerate([*names, "<gone>\x03"][:None if side == "previous" else -1]):
            session.define("symbol", image, index, 1, name)
            session.sample(image, index, 100 - index)
        session.write(side)
    assert r"<gone>\x03" in words(draw("--diff"), "above")
    assert NO_STACKS in words(draw(), "above") + words(draw(), "below")
    page.open("graph.svg")
    for name, shown in names.items():
        assert search(page, shown or name).startswith("Matched 12.")
        page.press("Enter")
        assert details(page)[0] == (shown or name)
    assert page.texts("#details p") == [r"<b>&]]>\xff\x01 · user code"]
    assert len(page.texts("script")) == 1


def test_an_empty_graph_says_so(page):
    write({"main": 1})
    assert "No sample" in words(draw("-e", "main"), "limits")
    page.open("graph.svg")
    page.press("ArrowDown", "ArrowRight", "Enter")
    assert search(page, "main") == "No match" and "No sample" in page.texts("#limits")[0]


def test_colours_are_opreports_verdicts(page):
    write({"main grows": 2000, "main shrinks": 2000, "main steady": 6000, "main calm": 5000,
           "main gone": 1000}, "previous")
    write({"main grows": 4000, "main shrinks": 1000, "main steady": 6060, "main calm": 4950,
           "main fresh": 900})
    report = {row[-1]: row for row in map(str.split, opreport("-n", "--diff").stdout.splitlines())}
    assert paints() == {"": report["(total)"][4], "main": report["(total)"][4], **{
        f"main;{name}": report[name][4] for name in report.keys() - {"(total)", "gone"}}}
    assert [report[name][4] for name in ("grows", "shrinks", "steady", "(total)")] == [
        "slower", "faster", "noise", "drift"]
    assert paints("--drift=0")[""] == "slower-in-sum"
    root = draw("--diff")
    assert "only in old: gone -1.000 s" in words(root, "above")
    assert "6.25% of old is in stacks that new lacks" in words(root, "above")
    page.open("graph.svg", size=(1200, 900))
    assert labels(page) == sorted(frame.label for frame in frames(root))
    page.hover(page.point(".frame text", "▲ grows +2.000 s"))
    assert details(page)[-5:] == ["2.000 s", "4.000 s", "+2.000 s", "+100.0%", "slower"]
    page.press("n")
    assert details(page)[0] == "grows"
    assert search(page, "gone") == "Matched 6.25% of old, 0.00% of new (-1.000 s)"
    page.click(page.point("#swap"))
    assert page.texts(".faster.hit")[0].startswith("▼ gone")


def test_each_frame_is_judged_by_its_own_absolute_change():
    spread = [f"main c{i} hot" for i in range(30)]
    write({"main a copy": 1000, "main b copy": 2000, "main rest": 9000, "main d hot": 100,
           **dict.fromkeys(spread, 20)}, "previous")
    write({"main a copy": 2000, "main b copy": 1000, "main rest": 9000, "main d hot": 100,
           **dict.fromkeys(spread, 32)})
    found = paints()
    assert {stack: paint for stack, paint in found.items() if paint != "noise"} == {
        "main;a;copy": "slower", "main;b;copy": "faster",
        "main;a": "slower-in-sum", "main;b": "faster-in-sum",
        **{path.replace(" ", ";"): "slower-in-sum" for path in spread}}


def test_a_change_that_is_spread_over_callees_shows_in_their_caller(page):
    for name, count in ("previous", 3), ("current", 6):
        write({"main rest": 5000, **{f"main load f{i}": count for i in range(100)}}, name)
    assert {stack: paint for stack, paint in paints().items() if paint != "noise"} == {
        "": "drift", "main": "drift", "main;load": "slower-in-sum"}
    page.open("graph.svg")
    page.press("n")
    assert details(page)[0] == "load"
    assert details(page)[4:9] == ["300.0 ms", "600.0 ms", "+300.0 ms", "+100.0%", "slower"]


@pytest.mark.parametrize("speed", [1, 1.1])
def test_chance_and_drift_are_not_painted_as_change(speed):
    chooser = random.Random(1)
    paths = [" ".join(["main", *chooser.choices("abcd", k=chooser.randint(1, 7))])
             for _ in range(300)]
    shares = [chooser.paretovariate(1) for _ in paths]
    for name, samples in ("previous", 20000), ("current", int(20000 * speed)):
        write(collections.Counter(chooser.choices(paths, shares, k=samples)), name)
    assert set(paints().values()) == ({"noise"} if speed == 1 else {"noise", "drift"})


def test_a_rebuild_at_another_rate_is_no_change():
    old = Calls()
    old.program = old.image("/opt/demo-1", identity="")
    old.starts["padding"] = 0
    write({"main f.constprop.0": 3000, "main g g.part.1": 2000, "main v1.so:walk h": 1000},
          "a", old)
    new = Calls()
    for path, count in {"main f": 300, "main g": 200, "main v2.so:walk h": 100}.items():
        new.call(path, count, weight=count * 10 * MS)
    new.write("b")
    same = dict.fromkeys(["", "main", "main;f", "main;g", "main;walk", "main;walk;h"], "noise")
    assert paints("a", "b") == paints("{", "session:a", "}", "{", "session:b", "}") == same
    root = draw("--diff", "a", "b")
    text = words(root, "above") + words(root, "below")
    assert text.count("demo-1 is compared with") == 1 and "only in old" not in text
    assert set(paints("a", "b", "-i", "f")) == {"", "main", "main;f"}


def test_a_kernel_that_one_run_did_not_sample_is_left_out():
    for name, flags in ("previous", 14), ("current", 15):
        session = Calls()
        event = session.event(flags=flags)
        if flags & 1:
            session.call(["main", (session.image("/proc/kallsyms", KERNEL), 0)], 900, event=event)
        write({"main": 1000}, name, session, event=event)
    assert paints() == {"": "noise", "main": "noise"}
    assert "kernel code, so that is left out" in words(draw("--diff"), "above")


@pytest.mark.parametrize("args, message", [
    ("--format=svg session:current,faults", "a flame graph holds one event"),
    ("--format=svg --diff current faults", "do not match"),
    ("--format=svg --diff current flat", "only the old profile has call stacks"),
    ("--format=svg --diff current", "two recordings"),
    ("--format=svg --drift=1", "without --diff"),
    ("--format=svg { session:flat } { }", "only opreport"),
    ("--format=folded --diff", "needs --format=svg")])
def test_refusals(args, message):
    write({"main": 1})
    write({"main": 1}, "flat", end=0)
    session = Calls()
    write({"main": 1}, "faults", session, event=session.event("faults", 1, 3))
    done = opexport(*args.split(), status=1)
    assert message in done.stderr and not done.stdout
