# SPDX-License-Identifier: GPL-2.0-or-later
"""Comparisons of two profiles, and the regression gate."""
import math
import random
import shutil

import pytest

from reports import ANONYMOUS, KERNEL, Binary, Calls, Session, opreport, record, rows, sheet
from support import build, run

pytestmark = pytest.mark.usefixtures("work")
REGRESSION = 2


def profile(name, functions, program="/opt/demo", weight=10**6, directory="data", **event):
    shutil.rmtree(f"{directory}/samples/{name}", ignore_errors=True)
    session = Session()
    image = session.image(program, identity="")
    for index, (function, count) in enumerate(functions.items()):
        session.define("symbol", image, index, 1, function)
        session.sample(image, index, count, weight=count * weight, event=session.event(**event))
    session.write(name, directory)


def verdicts(*args):
    return {row["symbol"]: row["cells"][0]["verdict"] for row in sheet("--diff", *args)["rows"]}


def test_the_table():
    profile("previous", {"heavy": 2000, "steady": 3000, "gone": 400, "tiny": 3})
    profile("current", {"heavy": 2800, "steady": 3020, "fresh": 300, "tiny": 6})
    assert opreport("--diff").stdout.splitlines()[2:] == [
        "old      new      change ms    change %  verdict  image name               symbol name",
        "5403     6126     +723.0       +13.4     drift    -                        (total)",
        "2000     2800     +800.0       +40.0     slower   demo                     heavy",
        "400      0        -400.0       -100.0    faster   demo                     gone",
        "0        300      +300.0       new       slower   demo                     fresh",
        "3000     3020     +20.0        +0.7      noise    demo                     steady",
        "3        6        +3.0         +100.0    noise    demo                     tiny"]
    assert [row[-1] for row in rows("--diff", "-t", "10", "-s", "symbol")] == [
        "(total)", "heavy", "steady"]
    assert verdicts("--drift=0")[None] == "slower"


def test_the_gate():
    profile("previous", {"heavy": 6000, "light": 400})
    profile("current", {"heavy": 6000, "light": 640})
    failed = opreport("--diff", "--fail-above=50", status=REGRESSION)
    assert "regression: light: +240.0 ms (+60.0%)" in failed.stderr and "light" in failed.stdout
    assert "passed" in opreport("--diff", "--fail-above=61%").stderr
    assert "ignores 1 slower" in opreport("--diff", "--fail-above=50", "-t", "20").stderr
    opreport("--diff", "--fail-above=0", "current", "previous")
    found = sheet("--diff", "--fail-above=50", status=REGRESSION)
    assert [row["symbol"] for row in found["rows"] if row["cells"][0]["fails"]] == ["light"]
    assert found["notices"][-1].startswith("FAILED")
    profile("current", {"heavy": 40})
    assert "only 40 samples" in opreport("--diff", "--fail-above=0").stderr


def test_the_gate_leaves_small_symbols_alone_unless_told():
    profile("previous", {"heavy": 6000, "interrupt": 3})
    profile("current", {"heavy": 6000, "interrupt": 90})
    opreport("--diff", "--fail-above=10")
    opreport("--diff", "--fail-above=10", "-t", "0", status=REGRESSION)


def test_the_rest_of_the_program_tells_the_machines_speed():
    profile("previous", {"f": 3000, "g": 3000, "h": 3000})
    profile("current", {"f": 3450, "g": 3450, "h": 3450})
    assert "3 symbols grew by more than 10%" in opreport("--diff", "--fail-above=10").stderr
    profile("current", {"f": 3350, "g": 2580, "h": 2580})
    assert "regression: f:" in opreport("--diff", "--fail-above=10", status=REGRESSION).stderr


def test_a_larger_share_is_no_regression():
    profile("previous", {"steady": 2000, "optimized": 6000})
    profile("current", {"steady": 2000, "optimized": 1000})
    assert verdicts() == {None: "faster", "steady": "noise", "optimized": "faster"}


@pytest.mark.parametrize("functions", [{"only": 2000}, {"a": 700, "b": 700, "c": 700}])
def test_a_program_that_is_slower_throughout_fails(functions):
    profile("previous", functions)
    profile("current", {name: count * 13 // 10 for name, count in functions.items()})
    opreport("--diff", "--fail-above=10", status=REGRESSION)


@pytest.mark.parametrize("slowed", range(1, 11))
def test_any_part_of_a_program_that_is_slower_fails(slowed):
    profile("previous", {f"f{index}": 5000 for index in range(10)})
    profile("current", {f"f{index}": 6500 if index < slowed else 5000 for index in range(10)})
    opreport("--diff", "--fail-above=10", status=REGRESSION)


def test_filters_take_the_names_that_rows_have():
    profile("previous", {"work": 1000, "rest": 1000})
    profile("current", {"work.constprop.0": 3000, "rest": 1000})
    opreport("--diff", "--fail-above=10", "-i", "work", status=REGRESSION)
    opreport("--diff", "--fail-above=10", "-e", "work")
    assert "nothing to compare" in opreport("--diff", "--fail-above=10", "-i", "wrok",
                                            status=1).stderr


def test_only_the_modes_that_both_sampled_are_compared():
    def write(name, *events):
        session = Session()
        app, kernel = session.image("/opt/app"), session.image("/proc/kallsyms", KERNEL)
        for flags in events:
            for image, mode, count in (app, 2, 900), (kernel, 1, 500):
                if flags & mode:
                    session.sample(image, 0, count, event=session.event("cycles", 1, flags))
        session.write(name)
    for name, *events in ("user", 2), ("all", 3), ("split", 2, 1), ("swapped", 1, 2):
        write(name, *events)
    assert "kernel code, so that is left out" in opreport("--diff", "user", "all").stderr
    assert [row[:2] for row in rows("--diff", "user", "all")] == [["900", "900"]] * 2
    found = sheet("--diff", "split", "swapped", "--fail-above=0")
    assert [each["mode"] for each in found["classes"]] == ["kernel", "user"]


def test_generated_code_matches_wherever_its_source_lies():
    for name, pid, names in (
            ("previous", 5, ["JS:*spin /a/x.js:1:14", "JS:^spin /a/x.js:1:14", "py::f:/a/y.py"]),
            ("current", 6, ["JS:*spin /b/c/x.js:9:2", "JS:~spin /b/c/x.js:9:2", "py::f:/b/y.py"])):
        session = Session()
        thread = session.thread(session.image("/opt/node"), pid)
        for index, function in enumerate(names):
            session.define("code", 1, 0x1000 + index, 1, 0, 0, function)
            session.sample(session.image("anon", ANONYMOUS, "", (pid, 0x1000, 0x2000)), index, 10,
                           thread)
        session.write(name)
    assert {row["symbol"]: (row["cells"][0]["old_samples"], row["cells"][0]["samples"])
            for row in sheet("--diff")["rows"][1:]} == {"JS:spin x.js": (20, 20),
                                                        "py::f:y.py": (10, 10)}


def test_rates_may_differ_but_events_may_not():
    profile("previous", {"f": 1000, "g": 500})
    profile("current", {"f": 10000, "g": 5000}, weight=10**5, count=100000)
    assert [row[2:5] for row in rows("--diff")] == [["+0.0", "+0.0", "noise"]] * 3
    session = Session()
    session.sample(session.image("/opt/demo"), 0, 5, event=session.event("page-faults", 1, 3))
    session.write("faults")
    assert "do not match" in opreport("--diff", "previous", "faults", status=1).stderr


def test_names_match_across_renaming_and_cloning():
    profile("previous", {"f": 100, "g.constprop.0": 50, "_Z1hv": 30}, "/old/prog-1")
    profile("current", {"f.isra.0": 90, "f.cold": 10, "g": 50, "_Z1hv.part.3": 30}, "/new/prog-2")
    assert {row[-1]: row[:2] for row in rows("--diff")} == {
        "(total)": ["180", "180"], "f": ["100", "100"], "g": ["50", "50"], "h()": ["30", "30"]}
    assert "prog-1 is compared with the new one's prog-2" in opreport("--diff").stderr


def test_one_name_in_two_libraries_stays_two_rows():
    for name, second in ("previous", 10), ("current", 900):
        Calls().call("liba.so:init", 500).call("libb.so:init", second).write(name)
    assert [row[:2] + row[-2:] for row in rows("--diff")[1:]] == [
        ["10", "900", "libb.so", "init"], ["500", "500", "liba.so", "init"]]


def test_a_rebuilt_program_is_matched_by_name():
    record(Binary(build("split.c", "split", "-O0")), "previous", heavy=600, light=100)
    run("oparchive", "--session-dir=data", "-o", "before", "session:previous")
    record(Binary(build("split.c")), heavy=600, light=300)
    assert verdicts("before", "current") == {None: "slower", "heavy": "noise", "light": "slower"}
    assert [row[2] for row in rows("-l", "{", "archive:before", "}", "{", "}")] == [
        "-22.2222", "+133.3333"]
    done = run("oparchive", "--session-dir=data", "-p", "before", "-o", "both",
               "session:previous,current")
    assert done.stderr.endswith("opreport archive:both session:previous,current\n")
    for args in ["archive:both"], ["archive:both", "previous", "current"], ["-pbefore", "./split"]:
        assert verdicts(*args)["light"] == "slower"


@pytest.mark.parametrize("operands", [
    "one two", "session:one session:two", "./data/samples/one data/samples/two", "a b/",
    "a/ b/oprofile_data", "{ session:one } { session:two }", "lib-image:demo one two demo"])
def test_ways_to_name_the_two(operands):
    profile("one", {"f": 5})
    profile("two", {"f": 7})
    profile("current", {"f": 5}, directory="a")
    profile("current", {"f": 7}, directory="b/oprofile_data")
    assert rows("--diff", *operands.split())[1][:2] == ["5", "7"]


def test_the_threshold_of_a_differential_profile_is_on_the_change():
    profile("previous", {"a": 50, "b": 40, "c": 10})
    profile("current", {"a": 51, "b": 29, "d": 20})
    assert rows("-l", "-t", "10", "{", "session:previous", "}", "{", "}") == [
        ["29", "29.0000", "-27.5000", "b"], ["20", "20.0000", "+++", "d"],
        ["10", "---", "---", "c"]]


def simulate(generator, name, slower=1.0):
    """4,000 samples over 60 functions, on a machine whose speed varies by 5% from run to run."""
    speed = math.exp(generator.gauss(0, 0.05))
    means = [854 / rank * speed * (slower if rank == 1 else 1) for rank in range(1, 61)]
    profile(name, {f"f{rank}": max(0, round(generator.gauss(mean, math.sqrt(mean))))
                   for rank, mean in enumerate(means)})


@pytest.mark.parametrize("slower, least, most", [(1.0, 0, 2), (1.3, 32, 40)])
def test_error_rates(slower, least, most):
    generator, failures = random.Random(1), 0
    for _ in range(40):
        simulate(generator, "previous")
        simulate(generator, "current", slower)
        failures += opreport("--diff", "--fail-above=5", status=None).returncode == REGRESSION
    assert least <= failures <= most
