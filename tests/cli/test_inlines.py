# SPDX-License-Identifier: GPL-2.0-or-later
"""opreport --inlines and --lines, opannotate --inclusive, and that all views have one total."""
import collections
import os
import random
import re

import pytest

from reports import (DISASSEMBLES, KERNEL, PREAMBLE, SEPARATE_LIB, SEPARATE_THREAD, Binary, Session,
                     opannotate, opreport, rows)
from support import WORKLOADS, build, needs, run

pytestmark = [pytest.mark.usefixtures("work"), needs("llvm-symbolizer")]

LINE = {match[1]: f"{name}:{number}" for name in ("sites.c", "sites.h") for number, text in
        enumerate((WORKLOADS / name).read_text().splitlines(), 1)
        if (match := re.search(r"/\* (\w+) \*/$", text))}
NO_LINE = "(no location information)"


def chains(binary, function):
    """From each address to the "file:line" of its frames, the innermost first."""
    addresses = binary.addresses(function)
    text = run("llvm-symbolizer", "--functions=none", "-i", "-e", binary.path,
               *map(hex, addresses)).stdout
    return {address: re.findall(r"([^/\n]*:\d+):", block)
            for address, block in zip(addresses, text.split("\n\n"))}


def offset_under(binary, function, *marks):
    return next(binary.offset_of(address) for address, chain in chains(binary, function).items()
                if chain == [LINE[mark] for mark in marks])


def annotated(*args):
    """From each "file:line" with samples to its own and its inclusive count."""
    found = {}
    for name, zero, body in re.findall(r'for file : ".*/(.*)"\n.*\n.*\n \*/\n\n(.*)\n((?: .*\n)*)',
                                       opannotate("-s", "--inclusive", *args).stdout):
        for number, text in enumerate([zero.partition(">")[2], *body.splitlines()]):
            if match := re.match(r" *(\d*) .*?\| *(\d+) ", text):
                found[f"{name}:{number}"] = (int(match[1] or 0), int(match[2]))
    return found


@pytest.fixture
def sites(work):
    binary = Binary(build("sites.c", None, "-O0"))
    session = Session()
    image = session.image(binary.path)
    session.sample(image, offset_under(binary, "both", "innermost", "middle", "three"), 60)
    session.sample(image, offset_under(binary, "both", "innermost", "middle", "one"), 20)
    session.sample(image, offset_under(binary, "twice", "innermost", "twice", "twice"), 6)
    session.sample(image, offset_under(binary, "both", "one"), 4)
    session.sample(session.image("/proc/kallsyms", KERNEL), 0, 10, session.thread(image)).write()
    return binary


def test_inlined_functions_as_symbols(sites):
    assert opreport("--inlines").stdout == PREAMBLE + (
        "samples  %        image name               symbol name\n"
        "86       86.0000  sites                    stir (inlined)\n"
        "10       10.0000  kallsyms                 /proc/kallsyms\n"
        "4         4.0000  sites                    both\n")
    assert [row[0] for row in rows("-l")] == ["84", "10", "6"]
    symbol, *addresses = rows("--inlines", "-d", "-g", "-i", "stir")
    assert symbol[:3] == ["-", "86", "100.000"] and symbol[3].startswith("sites.h:")
    assert sorted(int(row[1]) for row in addresses) == [6, 20, 60]
    assert [row[0] for row in rows("--inlines", "-e", "stir")] == ["10", "4"]


def test_lines_are_ranked(sites):
    assert opreport("--lines").stdout == PREAMBLE + (
        "samples  %        linenr info                 image name               symbol name\n"
        f"86       86.0000  {LINE['innermost']:28}sites                    both (and 1 more)\n"
        f"10       10.0000  {NO_LINE:28}kallsyms                 /proc/kallsyms\n"
        f"4         4.0000  {LINE['one']:28}sites                    both\n")
    assert rows("--lines", "--inlines")[0][-2:] == ["stir", "(inlined)"]
    assert [row[:2] for row in rows("--lines", "-a", "-t", "5")] == [["86", "86"], ["10", "96"]]
    assert rows("--lines", "--confidence")[0][2] == "[77.86,91.48]"
    assert rows("--lines", "-f")[0][2] == str(WORKLOADS / LINE["innermost"])
    assert [row[1] for row in rows("--lines", "-d", "-t", "50")] == ["86", "6", "60", "20"]
    for args, order in (("-r", [4, 10, 86]), ("-s debug", [10, 4, 86]), ("-s vma", [10, 86, 4]),
                        ("-s image", [10, 86, 4]), ("-i twice", [6])):
        assert [int(row[0]) for row in rows("--lines", *args.split())] == order


def test_inlined_code_is_charged_to_its_calling_lines(sites):
    assert annotated() == {LINE["innermost"]: (86, 86), LINE["middle"]: (0, 80),
                           LINE["three"]: (0, 60), LINE["one"]: (4, 24), LINE["twice"]: (0, 6)}
    done = opannotate("-s", "--inclusive")
    assert re.findall(r"^ \* +(\d.*)", done.stdout, re.MULTILINE) == [
        "4  4.0000 |    90 90.0000", "86 86.0000 |    86 86.0000"]
    assert "\n               |    60 60.0000 :\tmix(3 * rounds);" in done.stdout
    assert "\n               |               :{ /* both total:     84 84.0000 */\n" in done.stdout
    assert "note: 10 of 100 samples (10%) have no line information" in done.stderr
    done = opannotate("-s", "--inclusive", "-t", "88", "--context=0")
    assert "sites.h" not in done.stdout and "86 of 100 samples (86%) are in files" in done.stderr
    assert "mix(3 * rounds)" in done.stdout


def test_a_file_with_only_calling_lines(sites):
    assert annotated("-i", "twice") == {LINE["innermost"]: (6, 6), LINE["twice"]: (0, 6)}


def test_columns_of_threads():
    binary = Binary(build("sites.c", None, "-O0"))
    session = Session(SEPARATE_LIB | SEPARATE_THREAD)
    image = session.image(binary.path)
    for tid, site, count in ((1, "three", 3), (1, "one", 1), (2, "one", 5)):
        session.sample(image, offset_under(binary, "both", "innermost", "middle", site), count,
                       session.thread(image, tid=tid))
    session.write()
    assert rows("--lines") == [["4", "100.000", "5", "100.000", LINE["innermost"], "both"]]
    assert f"\n{'':28} |     1 25.0000     5 100.000   :\tmix(rounds + 1);" in (
        opannotate("-s", "--inclusive").stdout)


def totals():
    """The number of samples as each view has it: in its rows, and in its notes of what is not."""
    found = {args: sum(int(row[0]) for row in rows(*args.split())) for args in
             ("-m lib", "-l", "--inlines", "--lines", "--lines --inlines")}
    for args in ["-s", "-s --inclusive", "-s -t 30", "-s --context=0"] + (
            ["-a", "-a -s --context=1", "-a -t 30"] if DISASSEMBLES else []):
        done = opannotate(*args.split(), "--include-file=sites.*" if "-a" not in args else "-a")
        shown = re.findall(r"^(?:<credited to line zero>)? *(\d+) +[\d.e-]+ [:|]", done.stdout,
                           re.MULTILINE)
        noted = re.findall(r"^note: (\d+) of .* (?:are not shown|leaves? out|no instruction)",
                           done.stderr, re.MULTILINE)
        found[args] = sum(map(int, shown + noted))
    return found


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=needs("clang"))])
def test_totals_agree_on_random_samples(compiler):
    binary = Binary(build("sites.c", compiler=compiler))
    session, chance = Session(), random.Random(35)
    image = session.image(binary.path)
    own, inclusive, total = collections.Counter(), collections.Counter(), 20
    session.sample(image, binary.offset("_start"), 9).sample(image, 0, 11)
    for function in ("main", "both", "twice"):
        for address, chain in chains(binary, function).items():
            count = chance.randrange(1, 50)
            session.sample(image, binary.offset_of(address), count)
            own[chain[0]] += count
            inclusive.update(dict.fromkeys(chain, count))
            total += count
    session.write()
    assert set(totals().values()) == {total}
    assert annotated("--include-file=sites.*") == {
        line: (own[line], count) for line, count in inclusive.items() if line.startswith("sites")}
    assert {row[2]: int(row[0]) for row in rows("--lines") if row[2] != "(no"} == own


@pytest.mark.sampling
def test_two_sites_of_a_real_run():
    # A store and its load alone can be much faster in one loop than in the other.
    binary = build("sites.c", None, "-DFACTOR=3 % 1000003 * 7 % 99991 * 13 % 9973 * 17 % 997")
    os.mkdir("data")
    for turns in (250, 1000, 4000):
        run("operf", "-d", "data", "-F", 5000, binary, turns)
        lines = annotated()
        three, one = lines[LINE["three"]][1], lines[LINE["one"]][1]
        if three + one >= 1500:
            break
    # Five standard deviations of 1500 samples
    assert three / (three + one) == pytest.approx(0.75, abs=0.056)
    assert sum(own for line, (own, _) in lines.items() if "sites.h" in line) > 0.9 * (three + one)
    assert len(set(totals().values())) == 1
