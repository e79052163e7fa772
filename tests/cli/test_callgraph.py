# SPDX-License-Identifier: GPL-2.0-or-later
"""The views of stacks: opreport -c, --children and --tree, and opannotate --inclusive."""
import collections
import itertools
import os
import random
import re

import pytest

from reports import (ANONYMOUS, BAD_RULE, BLOCKED, COPY_END, DEPTH, FOREIGN, FRAME_POINTERS,
                     INTERRUPTED, KERNEL, KERNEL_LIMIT, NO_CPU, NO_ROOM, NO_STACKS, NO_TABLE,
                     NOT_READY, OTHER_STACK, PREAMBLE, ROOT, RUNNABLE, SEPARATE_LIB,
                     SEPARATE_THREAD, SIGNAL, UNREADABLE, UNSEEN, Binary, Calls, Session, counts,
                     folded, needs_disassembler, opannotate, opreport, rows)
from support import build, needs, run

pytestmark = pytest.mark.usefixtures("work")

RULE = "-" * 79 + "\n"


@pytest.fixture
def demo(work):
    calls = Calls().call("main driver heavy", 282).call("main driver light", 94)
    calls.call("main driver libmix.so:lib_mix", 77).write()


def test_the_layout_is_oprofiles(demo):
    assert opreport("-c").stdout == PREAMBLE + RULE.join([
        "samples  %        image name               symbol name\n",
        "  282      100.000  demo                     driver\n"
        "282      62.2517  demo                     heavy\n"
        "  282      100.000  demo                     heavy [self]\n",
        "  94       100.000  demo                     driver\n"
        "94       20.7506  demo                     light\n"
        "  94       100.000  demo                     light [self]\n",
        "  77       100.000  demo                     driver\n"
        "77       16.9978  libmix.so                lib_mix\n"
        "  77       100.000  libmix.so                lib_mix [self]\n",
        "  453      100.000  demo                     main\n"
        "0              0  demo                     driver\n"
        "  282      62.2517  demo                     heavy\n"
        "  94       20.7506  demo                     light\n"
        "  77       16.9978  libmix.so                lib_mix\n"
        "  0              0  demo                     driver [self]\n",
        "0              0  demo                     main\n"
        "  453      100.000  demo                     driver\n"
        "  0              0  demo                     main [self]\n", ""])
    assert opreport("-c", "-t", 20, "-%").stdout == PREAMBLE + RULE.join([
        "samples  %        symbol name\n",
        "  282      62.2517  driver\n282      62.2517  heavy\n  282      62.2517  heavy [self]\n",
        "  94       20.7506  driver\n94       20.7506  light\n  94       20.7506  light [self]\n",
        ""])


def test_options_of_the_call_graph():
    calls = Calls().call("a f", 5).call("b f", 30).call("b f g", 55).call("b f h", 10)
    calls.write()

    def graph(*args):
        return [" ".join(row) for row in rows("-c", *args) if len(row) > 1]

    assert graph("-i", "f") == ["5 5.0000 a", "95 95.0000 b", "35 100.000 f", "55 55.0000 g",
                                "35 35.0000 f [self]", "10 10.0000 h"]
    assert graph("-i", "f", "-t", 20) == ["95 95.0000 b", "35 100.000 f", "55 55.0000 g",
                                          "35 35.0000 f [self]"]
    assert graph("-e", "f,a,b,g", "-w", "-g", "-%")[:2] == [
        f"{calls.place(name)[1]:08x} 10 10.0000 (no location information) {name}" for name in "fh"]
    assert graph("-i", "g,h", "-a")[4] == "10 65 15.3846 100.000 h"
    assert graph("-i", "nothing") == []
    assert re.findall(r"^\d.* (\w)$", opreport("-c", "-r", "-s", "symbol").stdout, re.M) == [
        *"hgfba"]


def test_children_and_trees(demo):
    assert opreport("--children", "-t", 20).stdout == PREAMBLE + (
        "total    %        self     %        symbol name\n"
        "453      100.000  0              0  driver\n"
        "453      100.000  0              0  main\n"
        "282      62.2517  282      62.2517  heavy\n"
        "94       20.7506  94       20.7506  light\n")
    assert rows("--children", "-i", "light") == [["94", "20.7506", "94", "20.7506", "light"]]
    assert opreport("--tree", "demo").stdout == PREAMBLE + (
        "total    %        self     %        image name               symbol name\n"
        "453      100.000  0              0  demo                     `- main\n"
        "453      100.000  0              0  demo                        driver\n"
        "282      62.2517  282      62.2517  demo                        |- heavy\n"
        "94       20.7506  94       20.7506  demo                        |- light\n"
        "77       16.9978  77       16.9978  libmix.so                   `- lib_mix\n")
    assert opreport("--tree=callers", "-t", 20).stdout == PREAMBLE + (
        "samples  %        image name               symbol name\n"
        "282      62.2517  demo                     |- heavy\n"
        "282      62.2517  demo                     |  driver\n"
        "282      62.2517  demo                     |  main\n"
        "94       20.7506  demo                     `- light\n"
        "94       20.7506  demo                        driver\n"
        "94       20.7506  demo                        main\n")
    assert [row[:2] for row in rows("--tree", "-i", "driver", "-e", "heavy")] == [
        ["171", "100.000"], ["171", "100.000"], ["94", "54.9708"], ["77", "45.0292"]]


@pytest.mark.parametrize("args", [
    "-c --children", "--tree --tree=callers", "--tree=up", "-c --lines", "--children -d",
    "--tree -a", "--children -%", "-c --inlines --no-inlines"])
def test_refusals(demo, args):
    done = opreport(*args.split(), status=1)
    assert done.stderr.startswith("opreport error: ") and not done.stdout


def blocks(*args):
    """From each function to the counts of its callers, its own, and those of its callees."""
    found = {}
    for block in opreport("-cn", *args).stdout.split(RULE)[1:-1]:
        sides, own = [{}], None
        for line in block.splitlines():
            name, *cells = line[(2 if line[0] == " " else 0) + 36:], *line.split()[:4:2]
            cells = tuple(map(int, cells))
            if line[0] == " ":
                sides[-1][name] = cells
            else:
                own = name
                sides += [cells, {}]
        assert sides[2].pop(f"{own} [self]") == sides[1]
        found[own] = tuple(sides)
    return found


def tree(*args):
    """From each path, in the order of the tree, to the counts in its row."""
    found, paths = {}, {0: ()}
    for line in opreport("-n", *args).stdout.splitlines():
        cells, indent, name = re.fullmatch(r"(.*\d)  ([-|` ]+)(\S+)(?: \(recursive\))?",
                                           line).groups()
        level = len(indent) // 3
        paths[level] = (*paths[level - ("-" in indent)], name)
        assert paths[level] not in found
        found[paths[level]] = tuple(map(int, cells.split()[::2]))
    return found


@pytest.mark.parametrize("seed", range(6))
def test_views_agree_with_a_model_on_random_stacks(seed):
    chance, calls, samples = random.Random(seed), Calls(SEPARATE_LIB | SEPARATE_THREAD), []
    for number in range(150):
        path = chance.choices("abcde"[:2 + seed], k=chance.randint(1, 7))
        end, count = chance.choice([ROOT, ROOT, ROOT, DEPTH, 99]), chance.randint(1, 9)
        state = chance.choice([0, 0, 0, BLOCKED])
        calls.call(path, count, end, chance.choice([1, 16]), state=state, cpu=chance.randrange(2),
                   thread=calls.thread(calls.program, tid=1 + number % 2))
        path = ["[truncated]"] * (end != ROOT) + path + ["[blocked]"] * (state == BLOCKED)
        samples.append((tuple(path), number % 2, count))
    calls.write()

    def sums(keys_of):
        """Each sample counts once for each of its keys, in its thread's column."""
        found = collections.defaultdict(lambda: (0, 0))
        for path, column, count in samples:
            for key in set(keys_of(path)):
                found[key] = tuple(old + count * (i == column) for i, old in enumerate(found[key]))
        return found

    def prefixes(path):
        return itertools.accumulate((name,) for name, _ in itertools.groupby(path))

    def paired(totals, owns):
        return {key: (one, owns[key][0], two, owns[key][1]) for key, (one, two) in totals.items()}

    own, total = sums(lambda path: path[-1:]), sums(lambda path: path)
    arcs = sums(lambda path: zip(path, path[1:]))
    assert blocks() == {name: ({a: n for (a, b), n in arcs.items() if b == name}, own[name],
                               {b: n for (a, b), n in arcs.items() if a == name}) for name in total}
    children = {row[-1]: tuple(map(int, row[:-1:2])) for row in rows("--children")}
    assert children == paired(total, own)
    down = paired(sums(prefixes), sums(lambda path: list(prefixes(path))[-1:]))
    up = sums(lambda path: prefixes(path[::-1]))
    assert tree("--tree") == down and tree("--tree=callers") == up
    wholes = sums(lambda path: [0])[0]
    assert tree("--tree=callers", "-t", 3.01) == {
        path: n for path, n in up.items() if any(100 * a / b >= 3.01 for a, b in zip(n, wholes))}
    assert folded() == {";".join(path): sum(n) for path, n in sums(lambda path: [path]).items()}


@pytest.mark.parametrize("view", ["--tree", "--tree=callers"])
@pytest.mark.parametrize("functions", [1, 2, 400])
def test_trees_of_deep_stacks_stay_small(view, functions):
    calls, path = Calls(), ["main"]
    for depth in range(400):
        path.append(f"f{depth % functions}")
        calls.call([*path, "leaf" if view == "--tree" else path[-1]], 1 + depth)
    calls.write()
    lines = opreport("-n", view).stdout.splitlines()
    assert len(lines) <= (4 if functions == 1 else 1300) and max(map(len, lines)) < 120
    if functions == 400 and view == "--tree":
        assert any(line.endswith("[380] |- f380") for line in lines)
    elif functions == 400:
        assert lines[401].endswith("|- f398 (recursive) (and 399 callers, as in row 2)")
        assert " f398" in lines[1] and lines[400].endswith("main")


def test_depth_has_no_limit():
    calls = Calls()
    a, b = calls.place("a"), calls.place("b")
    stack = calls.stack(*[(a[0], a[1] + 1), (b[0], b[1] + 1)] * 20000)
    calls.sample(*a, 7, stack=stack).write()
    small = ["sh", "-c", 'ulimit -s 512 && exec "$@"', "sh", opreport("-v").args[0],
             "--session-dir=data", "-n"]
    for view, length in ("-c", 11), ("--tree", 40001), ("--tree=callers", 40001):
        assert run(*small, view).stdout.count("\n") == length
    assert folded() == {"a;b;" * 20000 + "a": 7}


def test_stacks_that_unfold_without_bound_are_refused():
    calls = Calls()
    image, start = calls.place("a")
    stack = calls.stack(*[(image, start + 1)] * 700)
    for pid in range(1, 701):
        thread = calls.thread(calls.image(f"/opt/{pid}", identity=""), pid)
        calls.sample(image, start, 1, thread, stack=stack)
    calls.write()
    assert "too many frames" in opreport("-c", status=1).stderr
    assert rows("--children", "-m", "lib") == [["700", "100.000", "700", "100.000", "a"]]


def test_special_frames():
    calls = Calls()
    kernel = calls.image("/proc/kallsyms", KERNEL)
    calls.define("symbol", kernel, 0, 16, "read")
    calls.place("before")
    image, start = calls.place("victim")
    calls.call(["main", (image, start, INTERRUPTED), (image, 1, INTERRUPTED | SIGNAL), "handler"])
    calls.call(["main", (image, start), "callee"], 2)
    calls.call([(0, 0), (0, 0), "callee", (kernel, 4)], 3)
    calls.call("main a.so:? a.so:? b.so:? callee", 4).call("callee", 5, end=0).write()
    assert folded() == {"main;victim;[signal];handler": 1, "main;before;callee": 2,
                        "[unknown];callee;read": 3, "main;[a.so];[b.so];callee": 4,
                        "[truncated];callee": 5}
    done = opreport("-c", "-i", "/opt/a.so,[unknown]")
    assert [line.split()[-1] for line in done.stdout.splitlines()[4:] if " " in line] == [
        "[unknown]", "callee", "[self]", "main", "/opt/a.so", "/opt/b.so", "[self]"]
    assert "33.3% have no stack" in done.stderr
    assert re.search(r"/opt/a.so could not .* Its 4 samples", done.stderr)
    assert "recursive" not in opreport("--tree").stdout
    assert "--vmlinux" not in opreport("-c").stderr and "--vmlinux" in opreport("-cg").stderr


def test_generated_callers_are_named_by_process_and_time():
    calls = Calls()
    memory = calls.image("anon", ANONYMOUS, where=(100, 0x1000, 0x2000))
    threads = [calls.thread(calls.program, pid) for pid in (100, 200)]
    for bit, (thread, time) in enumerate([(0, 5), (0, 10), (0, 19), (0, 20), (1, 20), (0, 15)]):
        calls.call(["main", (memory, 0x40), "helper", "leaf"], 1 << bit, thread=threads[thread],
                   time=time)
    for process, address, size, time, name in [
            (1, 0x1000, 0x40, 10, "old"), (2, 0x1000, 0x40, 0, "other"),
            (1, 0x1030, 0x10, 20, "new"), (1, 0x1040, 8, 0, "next")]:
        calls.define("code", process, address, size, time, 0, name)
    calls.write()
    assert folded() == {f"main;{name};helper;leaf": count for name, count in
                        [("[anon]", 1), ("old", 38), ("new", 8), ("other", 16)]}


def notes(*args):
    return [line[6:] for line in opreport(*args).stderr.splitlines() if line.startswith("note: ")]


def test_each_cause_has_its_remedy():
    for end, remedy in {
            DEPTH: "operf --max-depth=N or opcontrol --callgraph=N", NO_TABLE: "-fasynchronous-",
            FRAME_POINTERS: "--unwind=auto, or build with -fno-omit", BAD_RULE: "--unwind=fp",
            UNREADABLE: "could not be read", COPY_END: "or build with -fno-omit",
            OTHER_STACK: "BPF walks the whole stack", NOT_READY: "run longer", FOREIGN: "32-bit",
            NO_ROOM: "--unwind-memory=SIZE", KERNEL_LIMIT: "perf_event_max_stack",
            UNSEEN: "off the CPU", 0xffffffff01: "newer Oprism"}.items():
        Calls().call("main f", 3).call("libx.so:g f", 1, end).write(str(end))
        whole, cut = notes(f"session:{end}")
        assert whole == "3 of 4 samples (75%) have whole stacks."
        assert cut.startswith("25% are cut in libx.so, because ") and remedy in cut


def test_causes_are_ranked_alike_in_every_report():
    calls = Calls().call("main f", 40).call("liba.so:f", 25, NO_TABLE).call("g f", 5, NO_TABLE)
    calls.call([(0, 0), "f"], 8, DEPTH).call("f", 19, COPY_END).call("f", 2, NO_ROOM)
    calls.call("f", 1, FOREIGN).write()
    assert [note.split(", because")[0] for note in notes()] == [
        "40 of 100 samples (40%) have whole stacks.", "30% are cut in liba.so (25%) and elsewhere",
        "19% are cut in demo", "8% are cut in unmapped code", "3% are cut for other causes."]
    assert notes() == notes("-l") == notes("-c") == notes("--tree")
    assert notes("lib-image:liba.so")[0] == "0 of 25 samples (0%) have whole stacks."


def test_frame_pointers_are_whole_from_main():
    binary, session = Binary(build("deep.c")), Session()
    image = session.image(binary.path)
    start, main, descend, leaf = ((image, binary.offset(name, 1))
                                  for name in ("_start", "main", "descend", "leaf"))
    for *callers, sampled, count in [(start, main, descend, leaf, 1), (start, main, 2), (main, 4),
                                     (start, descend, leaf, 8), (start, leaf, 16)]:
        session.sample(*sampled, count, stack=session.stack(*callers, end=FRAME_POINTERS))
    session.sample(*leaf, 32, stack=session.stack(main, end=DEPTH)).write()
    assert folded("--no-inlines") == {
        "_start;main;descend;leaf": 1, "_start;main": 2, "main": 4, "[truncated];main;leaf": 32,
        "[truncated];_start;descend;leaf": 8, "[truncated];_start;leaf": 16}
    assert notes()[0] == notes("-l")[0] == "7 of 63 samples (11.1%) have whole stacks."


def test_wall_clock_time():
    calls = Calls()
    wall = calls.event("WALL", flags=12)
    calls.call("main spin", 5, event=wall)
    calls.call("main spin", 1, event=wall, state=RUNNABLE, cpu=NO_CPU)
    calls.call("main nap", 4, event=wall, state=BLOCKED, cpu=NO_CPU).write()
    assert "running for 50%, runnable for 10% and blocked for 40%" in notes()[0]
    assert counts("-l") == {"spin": 6, "nap": 4}
    assert counts("-l", "state:runnable,blocked") == {"spin": 1, "nap": 4}
    assert folded() == {"main;spin": 5, "main;spin;[runnable]": 1, "main;nap;[blocked]": 4}
    Calls().call("main").write("cpu")
    assert "wall-clock" not in opreport("session:cpu").stderr
    assert "States with samples: running" in opreport("session:cpu", "state:blocked",
                                                      status=1).stderr


def frames_at(binary, function):
    """From the offsets in a function to its frames' names and lines, the outermost first."""
    addresses = binary.addresses(function)
    text = run("llvm-symbolizer", "-i", "-e", binary.path, *map(hex, addresses)).stdout
    return {binary.offset_of(address): re.findall(r"(.*)\n.*/(.*:\d+):", block)[::-1]
            for address, block in zip(addresses, text.split("\n\n"))}


@needs("llvm-symbolizer")
def test_inlined_frames():
    binary, session = Binary(build("sites.c", None, "-O0")), Session()
    image = session.image(binary.path)
    caller, leaf = (next(offset for offset, frames in frames_at(binary, name).items()
                         if len(frames) == 3) for name in ("both", "twice"))
    session.sample(image, leaf, 3, stack=session.stack((image, caller + 1))).write()
    assert folded() == {"both;mix_[i];stir_[i];twice;relay_[i];stir_[i]": 3}
    assert folded("--no-inlines") == {"both;twice": 3}
    assert ["3", "100.000", "3", "100.000", "stir", "(inlined)"] in rows("--children")
    assert [row[2] for row in rows("-c", "-i", "stir") if len(row) > 1] == [
        "relay", "mix", "stir", "twice", "stir"]
    assert [row[-1] for row in rows("--tree", "--no-inlines")] == ["both", "twice"]

    flat = Session()
    flat.sample(flat.image(binary.path), leaf, 3).write("flat")
    done = opreport("-cn", "session:flat")
    assert done.stdout == f"{RULE}3        100.000  twice\n  3        100.000  twice [self]\n{RULE}"
    assert NO_STACKS in done.stderr
    for view in "--children", "--tree":
        assert NO_STACKS in opreport(view, "session:flat", status=1).stderr


@pytest.fixture
def recursion(work):
    """Samples in the leaf of deep.c, at two depths, and on the recursive call itself."""
    binary, session = Binary(build("deep.c", None, "-O0")), Session()
    image = session.image(binary.path)
    listing = run("objdump", "-d", binary.path, env={**os.environ, "LC_ALL": "C"}).stdout
    (again, inner), (_, last), (_, outer) = (
        [(image, binary.offset_of(int(address, 16))) for address in pair] for pair in
        re.findall(r"^ +(\w+):.*\t(?:call|bl)\s.*<(?:descend|leaf)>\n +(\w+):", listing, re.M))
    leaf = image, binary.offset("leaf")
    session.sample(*leaf, 60, stack=session.stack(outer, inner, inner, inner, last))
    session.sample(*leaf, 30, stack=session.stack(outer, last))
    session.sample(*again, 6, stack=session.stack(outer, inner))
    session.sample(image, binary.offset("main"), 4, stack=session.stack()).write()


def test_callees_are_charged_to_their_lines(recursion):
    text = opannotate("-s", "--inclusive").stdout
    for line in ("     6  6.0000 |    66 66.0000 :\t\tdescend(depth - 1);",
                 "               |    90 90.0000 :\t\tleaf();",
                 "               |    96 96.0000 :\t\tdescend(depth);",
                 " *    100 100.000 |   100 100.000"):
        assert f"\n{line}\n" in text
    assert "/* descend total:      6  6.0000 |    96 96.0000 */" in text
    chosen = opannotate("-s", "--inclusive", "-i", "descend").stdout
    assert "|    90 93.7500 :\t\tleaf();" in chosen and "main total" not in chosen
    assert "\n               :\t\tleaf();" in opannotate("-s").stdout


@needs_disassembler
def test_callees_are_charged_to_their_instructions(recursion):
    done = opannotate("-a", "--inclusive", "--context=0", "-t", 95)
    assert re.findall(r"^ *(\d*) .*\| +(\d+) .*(?:call|bl)\s.*<(\w+)>", done.stdout, re.M) == [
        ("", "96", "descend"), ("6", "66", "descend"), ("", "90", "leaf")]
    assert "inside an instruction" not in done.stderr


@pytest.mark.sampling
def test_a_real_recording():
    os.mkdir("data")
    run("operf", "-d", "data", "--unwind=fp", build("deep.c", None, "-O0"), 20, 15)
    stacks = folded()
    whole = sum(count for stack, count in stacks.items()
                if "main;" + "descend;" * 21 + "leaf" in stack and "[truncated]" not in stack)
    assert whole > 0.8 * sum(stacks.values())
    assert sum(stacks.values()) == sum(int(row[0]) for row in rows("-l"))
