# SPDX-License-Identifier: GPL-2.0-or-later
"""optrace report on written traces with known answers, and beside trace-cmd."""
import json
import os
import pathlib
import random
import re

import pytest

from support import BUILD, TESTS, needs, run
from trace_dat import PAGE, TEXT, Trace, address, busy

pytestmark = [pytest.mark.usefixtures("work"),
              pytest.mark.skipif(not (BUILD / "bin/optrace").exists(),
                                 reason="optrace is not built: its libraries are absent")]
PUBLIC = pathlib.Path(os.environ.get("OPRISM_PUBLIC_DATA", TESTS.parent.parent / "shared/public"))
US, MS, SECOND = 10**3, 10**6, 10**9


def report(*args, status=0):
    return run("optrace", "report", *args, status=status)


def theirs(*args):
    return run("trace-cmd", "report", *args).stdout


def texts(*args, status=0):
    """The lines without their headings."""
    return [re.sub(r"^.*?\] *[\d.]+: \w+: +", "", line)
            for line in report(*args, status=status).stdout.splitlines()[1:]]


def graph(*args):
    return [" ".join(line.replace("|", "").split()) for line in texts(*args)]


def summary(*args):
    rows = [line.split() for line in report("--summary", *args).stdout.splitlines()[1:]]
    return {row[-1]: [float(cell) for cell in row[:-1]] for row in rows}


def varied(**machine):
    trace = Trace(cpus=3, **machine)
    trace.event(SECOND + 499, "result", 2, TEXT + 0x110)
    trace.event(SECOND + 500, "result", 7, 0, task=0, cpu=2)
    trace.event(2 * SECOND - 1, "a_name_of_more_than_20_letters", -4, 5, task=1234567)
    trace.path(500 * SECOND, b"long" * 100)
    trace.event(501 * SECOND, "mode", 3, absolute=True)
    trace.event(501 * SECOND, "function", address("inner"), address("outer"), cpu=2)
    trace.event(502 * SECOND, "kernel_stack", 1, address("leaf"))
    trace.buffer(0).lose(17)
    trace.switch(503 * SECOND, 10, 12)
    trace.event(504 * SECOND, "sched_wakeup", b"woken", 13, 120, 1, task=12)
    trace.buffer(2).lose()
    trace.event(505 * SECOND, "share", 9, 3, task=13, cpu=2)
    for i in range(300):
        trace.event(506 * SECOND + i * US, "result", i, TEXT, cpu=i % 2 * 2)
    return trace


def nested():
    trace = Trace()
    trace.enter(0, "outer", 0)
    trace.enter(10 * US, "inner", 1)
    trace.call(20 * US, 500, "leaf", 2)
    trace.call(30 * US, 2 * MS, "leaf", 2)
    trace.leave(2510 * US, "inner", 1, 10 * US)
    trace.call(3 * MS, 20 * US, "other", 1)
    trace.leave(4 * MS, "outer", 0, 0)
    return trace


@needs("trace-cmd")
@pytest.mark.parametrize("machine", [{}, {"order": ">"}, {"long": 4}, {"clock": "counter"}],
                         ids=str)
def test_the_layout_is_trace_cmds(machine):
    varied(**machine).write()
    assert report().stdout == theirs()
    assert report("-t").stdout == theirs("-t")


@needs("trace-cmd")
@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_version_7_with_instances(compression):
    trace = busy(4000)
    trace.event(10**12 + 5, "result", 1, TEXT, instance="second", cpu=1)
    trace.write("6.dat")
    assert report("6.dat").stdout == theirs("6.dat")
    run("trace-cmd", "convert", "-i", "6.dat", "-o", "7.dat", "--file-version", "7",
        "--compression", compression)
    assert report("-i", "7.dat").stdout == report("6.dat").stdout
    pathlib.Path("cut.dat").write_bytes(pathlib.Path("7.dat").read_bytes()[:-5000])
    assert "is cut or damaged" in report("cut.dat", status=1).stderr


def test_zlib_and_a_damaged_chunk():
    trace = busy(4000)
    whole = report(trace.write()).stdout.splitlines()
    assert report(trace.write_zlib()).stdout.splitlines() == whole
    with open("trace.dat", "r+b") as file:
        file.seek(trace.buffer(1).offset + 100)
        file.write(b"damage")
    done = report(status=1)
    assert "CPU 1: a compressed chunk is damaged" in done.stderr
    assert set(done.stdout.splitlines()) - set(whole) == {"CPU:1 [DAMAGED DATA SKIPPED]"}
    assert done.stdout.splitlines()[-3000:] == whole[-3000:]


@needs("trace-cmd")
@pytest.mark.parametrize("option", [(1, b"0x100000\0"), (7, b"-5000\0"),
                                    (14, bytes([3, 0, 0, 0, 1, 0, 0, 0]) + bytes(8))], ids=str)
def test_options_that_change_times(option):
    trace = varied()
    plain = report(trace.write()).stdout
    trace.options.append(option)
    assert plain != report(trace.write()).stdout == theirs()


@needs("trace-cmd")
@pytest.mark.skipif(not (PUBLIC / "trace.dat").exists(),
                    reason=f"{PUBLIC}/trace.dat is absent; set OPRISM_PUBLIC_DATA")
def test_a_recording_of_another_machine():
    ours = report(PUBLIC / "trace.dat").stdout
    assert "thermal_zone=exynos-therm" in ours and ours == theirs(PUBLIC / "trace.dat")


@needs("trace-cmd")
def test_a_graph_is_trace_cmds():
    trace = nested()
    trace.event(25 * US, "result", 1, TEXT, cpu=1, task=11)
    trace.event(40 * US, "result", 1, TEXT, cpu=1, task=11)
    trace.call(SECOND, 12 * SECOND, "outer")
    assert report(trace.write()).stdout == theirs()


@needs("trace-cmd")
def test_a_real_graph_differs_from_trace_cmds_only_at_its_gap():
    """From Linux 6.12 in a guest, with a small buffer. Only the symbols that it uses are left."""
    path = TESTS / "data/trace/graph-with-loss-6.12.dat"
    lines = re.sub(r" [*@] (?=\d)", " # ", report(path).stdout).splitlines()
    gap = lines.index("CPU:1 [8545 EVENTS DROPPED]")
    pairs = enumerate(zip(lines, theirs(path).splitlines(), strict=True))
    assert [number for number, (ours, other) in pairs if ours != other] == [gap + 1, gap + 2]
    assert lines[gap + 1].endswith("   |    } /* vfs_write */")
    rows = summary(path).values()
    assert sum(row[0] for row in rows) == sum(" us " in line for line in lines) > 1000


def test_the_kernels_values_where_trace_cmd_errs():
    trace = Trace(events={"demo/small": ([("short n", "h"), ("char c", "B")],
                                         '"%d %c", REC->n, REC->c')})
    trace.switch(0, 10, 11, state=0x80)
    trace.event(1, "small", -1, ord("x"))
    assert texts(trace.write()) == ["task10:10 [120] I ==> task11:11 [120]", "-1 x"]
    assert texts("-N")[0] == "prev_comm=task10 prev_state=I ==> next_comm=task11"


def test_marks():
    trace = Trace()
    for i in range(6):
        trace.call(4 * i * SECOND, 10**i * 10 * US, "leaf")
        trace.call((4 * i + 2) * SECOND, 10**i * 10 * US + 1, "leaf")
    assert "".join(line.split("funcgraph_entry:      ")[1][0]
                   for line in report(trace.write()).stdout.splitlines()[1:]) == " ++!!##**@@$"


def test_folding():
    nested().write()
    assert graph("--depth=1") == ["# 4000.000 us outer();"]
    assert graph("--depth=2") == ["outer() {", "# 2500.000 us inner();", "+ 20.000 us other();",
                                  "# 4000.000 us }"]
    assert graph("--min-time=0.1ms") == ["outer() {", "inner() {", "# 2000.000 us leaf();",
                                         "# 2500.000 us }", "# 4000.000 us }"]
    assert graph("--min-time=2500us") == ["outer() {", "# 2500.000 us inner();", "# 4000.000 us }"]


def test_summary():
    nested().write()
    assert list(summary().items()) == [
        ("outer", [1, 4000, 1480, 4000, 4000, 4000]), ("inner", [1, 2500, 499.5, 2500, 2500, 2500]),
        ("leaf", [2, 2000.5, 2000.5, 0.5, 2000, 2000]), ("other", [1, 20, 20, 20, 20, 20])]
    assert summary("-F", 'funcgraph_entry: func == "inner"') == {"inner": summary()["inner"]}


@pytest.mark.parametrize("finished, row", [(True, [3, 100, 90]), (False, [2, 30, 30])])
def test_recursion_counts_once(finished, row):
    trace = Trace()
    trace.enter(0, "outer", 0)
    trace.enter(10 * US, "inner", 1)
    trace.enter(15 * US, "outer", 2)
    trace.call(20 * US, 5 * US, "outer", 3)
    trace.leave(45 * US, "outer", 2, 15 * US)
    trace.leave(50 * US, "inner", 1, 10 * US)
    if finished:
        trace.leave(100 * US, "outer", 0, 0)
    assert summary(trace.write())["outer"][:3] == row


def test_quantiles_are_within_their_bound():
    trace, chooser = Trace(), random.Random(1)
    durations = [int(chooser.lognormvariate(11, 1)) for _ in range(5000)]
    for i, duration in enumerate(durations):
        trace.call(i * SECOND, duration, "leaf")
    durations.sort()
    *_, median, p99, longest = (round(value * US) for value in summary(trace.write())["leaf"])
    assert durations[2499] <= median < durations[2499] * 1.004
    assert durations[4949] <= p99 < durations[4949] * 1.004
    assert longest == durations[-1]


def test_no_pair_spans_a_loss():
    trace = Trace()
    trace.enter(0, "outer", 0)
    trace.enter(US, "inner", 1)
    trace.buffer(0).lose(40)
    trace.leave(9 * MS, "inner", 1, 8 * MS)
    trace.call(10 * MS, US, "leaf", 1)
    trace.leave(11 * MS, "outer", 0, 0)
    trace.write()
    loss = "CPU:0 [40 EVENTS DROPPED]"
    assert graph() == ["outer() {", "inner() {", loss, "} /* inner */", "1.000 us leaf();",
                       "} /* outer */"]
    assert graph("--depth=1") == ["outer() {", loss, "} /* outer */"]
    assert graph("-F", "sched") == [loss]
    assert list(summary()) == ["leaf"]
    told = report("--summary", "--cpu=1").stderr
    assert "40 events were lost, in 1 gap" in told


@pytest.mark.parametrize("lost, timed", [(None, True), (0, False), (1, False), (2, False)])
def test_a_task_that_migrates(lost, timed):
    """It may have passed through the third CPU as well."""
    trace = Trace(cpus=3)
    trace.enter(MS, "outer", 0)
    for cpu in range(3):
        trace.event(2 * MS, "mode", 1, cpu=cpu, task=11)
        if cpu == lost:
            trace.buffer(cpu).lose()
    trace.leave(3 * MS, "outer", 0, MS, cpu=1)
    for cpu in range(3):
        trace.event(4 * MS, "mode", 1, cpu=cpu, task=11)
    assert ("outer" in summary(trace.write())) == timed
    assert any("2000.000 us" in line for line in graph("--cpu=1")) == timed


@pytest.mark.parametrize("switches, task, duration, timed", [
    (False, 10, MS, False), (True, 10, MS, True), (False, 0, MS, True), (False, 10, US, True)])
def test_a_call_outlives_another_cpus_gap_if_its_task_stayed(switches, task, duration, timed):
    trace = Trace()
    if switches:
        trace.switch(0, 11, 10)
    trace.call(MS, duration, "outer", task=task)
    trace.buffer(1).lose()
    trace.event(SECOND, "mode", 1, cpu=1, task=11)
    assert ("outer" in summary(trace.write())) == timed


def test_idle_tasks_are_apart_and_an_interrupt_may_share_a_depth():
    trace = Trace()
    trace.enter(0, "outer", 0, task=0)
    trace.call(US, 9 * US, "inner", task=0, cpu=1)
    trace.call(2 * US, US, "leaf", task=0)
    trace.leave(5 * US, "outer", 0, 0, task=0)
    assert {name: row[1] for name, row in summary(trace.write()).items()} == {
        "inner": 9, "outer": 5, "leaf": 1}


def test_no_duration_exceeds_the_recording():
    trace = Trace()
    trace.leave(900 * SECOND, "outer", 0, 0)
    assert graph(trace.write()) == ["$ 900000000 us } /* outer */"]  # as under tracing_thresh
    trace.enter(901 * SECOND, "inner", 0)
    trace.leave(902 * SECOND, "inner", 0, 0)
    assert graph(trace.write()) == ["} /* outer */", "inner() {", "} /* inner */"]


def test_losses_without_marks():
    trace = Trace()
    trace.options.append((2, b"CPU: 0\ncommit overrun: 0\ndropped events: 12\n\0"))
    trace.enter(0, "outer", 0)
    trace.leave(9 * MS, "outer", 0, 8 * MS)
    assert not summary(trace.write())
    assert "dropped 12 events without marking where" in report().stderr


def test_the_statistics_count_what_a_gap_does_not():
    trace = Trace()
    for cpu, count in enumerate([0, 30]):
        trace.buffer(cpu).lose(count)
        trace.event(0, "mode", 1, cpu=cpu)
    assert "note: more than 30 events were lost, in 2 gaps" in report(trace.write()).stderr
    trace.options += [(2, b"CPU: 0\noverrun: %d\ncommit overrun: 0\n\0" % n) for n in (500, 30)]
    assert "note: 530 events were lost, in 2 gaps" in report(trace.write()).stderr


@pytest.mark.parametrize("args, kept", [
    (["-F", "result: ret < 0"], [-2]),
    (["-F", "demo/res.*:ret == -2 || ret == 1 && CPU == 0"], [-2]),
    (["-F", "result: !(ret >= 1)"], [-2, 0]),
    (["-F", "result: ret & 1 == 1 && 10 / ret > 2 + 1"], [1]),
    (["-F", 'demo: COMM == "dog" && ret > 1'], [5]),
    (["-F", 'result: COMM ~ "c*" && site =~ "^OUT"'], [-2, 0]),
    (["-F", "result: ret == 0", "-F", "result: ret == 5"], [0, 5]),
    (["-F", "result", "-v", "-F", "result: ret"], [0]),
    (["--cpu", "1"], [1, 5]),
    (["--cpu", "0:1"], [-2, 0, 1, 5]),
], ids=str)
def test_filters(args, kept):
    trace = Trace()
    for time, (ret, cpu) in enumerate([(-2, 0), (0, 0), (1, 1), (5, 1)]):
        trace.event(time, "result", ret, TEXT, cpu=cpu, task=10 + cpu)
    trace.write("other.dat")
    for line in ["-i", "other.dat", *args], [*args, "-i", "other.dat"]:
        assert [int(ret) for ret in re.findall(r"ret=(-?\d+)", report(*line).stdout)] == kept


def test_a_stack_goes_with_its_event():
    trace = Trace()
    for time, (name, function) in enumerate([(b"a", "outer"), (b"b", "inner")]):
        trace.path(time, name)
        trace.event(time, "kernel_stack", 1, address(function))
    shown = report(trace.write(), "-F", 'path: name != "a"').stdout
    assert "name=b" in shown and "=> inner" in shown and "outer" not in shown


@pytest.mark.parametrize("args, message", [
    (["-F", "nothing"], 'no event "nothing"; its systems are demo, ftrace, sched'),
    (["-F", "sched/swap"], "it has sched_switch, sched_wakeup"),
    (["-F", "result: rte < 0"], 'no field "rte"; there are COMM, CPU, common_flags'),
    (["-F", 'sched_switch: prev_state == "R"'], "mixes a text with numbers"),
    (["-F", "result: (ret < 0"], 'ends where ")" is expected'),
    (["-F", "result: ret = 0"], 'an operator is expected at "= 0"'),
    (["-F", "result: " + "(" * 300], "limit of 256 terms"),
    (["-F", "result", "-v"], "there are none"),
    (["--cpu=7"], "none of the trace's CPUs"),
    (["--min-time=5"], "one of ns, us, ms and s"),
    (["--summary"], "record with -p function_graph"),
    (["-o", "trace.dat"], "is the trace itself"),
    (["-o", "/dev/full"], "No space left"),
    (["absent.dat"], "cannot open absent.dat"),
    ([__file__], "is not a trace.dat file"),
], ids=lambda value: str(value)[-30:])
def test_refusals(args, message):
    varied().write()
    done = report(*args, status=1)
    assert message in done.stderr and not done.stdout


def test_names_stay_text():
    trace = Trace()
    trace.tasks[10] = "\x1b]0;é\x07"
    trace.path(0, b"a\nforged\x9b\xe2\x80\xae", instance="\x1b[2J")
    trace.call(US, US, "red\x1b[31m")
    shown = report(trace.write()).stdout
    assert r"\x1b]0;é\x07-10" in shown and r"name=a\x0aforged\x9b\xe2\x80\xae" in shown
    assert "\x1b" not in shown + report("--summary").stdout


def test_a_cut_file_gives_what_is_intact():
    trace = Trace(cpus=1)
    for i in range(400):
        trace.event(i, "result", i, TEXT)
    whole, data = texts(trace.write()), pathlib.Path("trace.dat").read_bytes()
    os.truncate("trace.dat", trace.buffer(0).offset + 16 + 28 * 100 + 5)
    assert texts(status=1) == [*whole[:100], "CPU:0 [DAMAGED DATA SKIPPED]"]
    assert "CPU 0: the data is cut short" in report(status=1).stderr
    for size in range(0, trace.buffer(0).offset, 397):
        pathlib.Path("trace.dat").write_bytes(data[:size])
        assert re.search("is empty|cut or damaged", report(status=1).stderr)


def test_events_beyond_4_gib():
    trace = nested()
    whole, data = report(trace.write()).stdout, pathlib.Path("trace.dat").read_bytes()
    with open("trace.dat", "r+b") as file:
        file.seek(data.index(b"flyrecord\0") + 10)
        file.write(trace.pack("Q", 5 << 30))
        file.truncate(trace.buffer(0).offset)
        file.seek(5 << 30)
        file.write(data[trace.buffer(0).offset:])
    assert report().stdout == whole


def test_a_damaged_page_is_a_gap():
    trace = Trace(cpus=1)
    trace.enter(0, "outer", 0)
    for i in range(200):
        trace.call(US + 10 * i, 5, "leaf", 1)
    trace.leave(MS, "outer", 0, 0)
    with open(trace.write(), "r+b") as file:
        file.seek(trace.buffer(0).offset + PAGE + 8)
        file.write(b"\xff\xff\xff")
    lines = texts(status=1)
    assert lines.count("CPU:0 [DAMAGED DATA SKIPPED]") == 1 and lines[-1] == "|  } /* outer */"


@pytest.mark.parametrize("printing, b", [('"%d", REC->a / REC->b', 0),
                                         ('"%s", __print_hex(REC->a, REC->b)', 2**31 - 1),
                                         ('"%d", ' + "(" * 200000 + "1", 0),
                                         ('"%*d", REC->b, REC->a + 1', 10**8)], ids=range(4))
def test_a_format_that_fells_the_library(printing, b):
    trace = Trace(events={"demo/share": ([("int a", "i"), ("int b", "i")], printing)})
    trace.event(0, "share", 6, b)
    trace.event(1, "mode", 3)
    assert texts(trace.write(), status=None) == [f"[FAILED TO PARSE] a=6 b={b}", "bits=READ|WRITE"]


def test_a_damaged_printk_format_spares_the_others():
    trace = Trace(events={"demo/said": ([("const char * text", "L")], '"%s", REC->text')})
    trace.printk_formats = ':\n0x10 : "\n0x20 : "intact"\n0x30 no colon'
    trace.event(0, "said", 0x20)
    assert texts(trace.write()) == ["intact"]


def trace_events(*args):
    return json.loads(report("--format=trace-json", *args).stdout)["traceEvents"]


def runs(*args):
    """The ID of each task that CPU 0 ran, with its start and end in microseconds."""
    ends = [event for event in trace_events(*args)
            if event["tid"] == 10000001 and event["ph"] in "BE"]
    return [(int(start["name"].split("-")[-1]), start["ts"], end["ts"])
            for start, end in zip(ends[::2], ends[1::2], strict=True)]


def test_a_timeline_shows_no_run_that_missing_switches_put_in_doubt():
    """As a recording of the task 10 alone has them."""
    trace = Trace()
    trace.switch(0, 0, 10)
    trace.event(US, "mode", 1)
    trace.switch(2 * US, 10, 20)
    trace.switch(50 * US, 21, 10)
    trace.switch(52 * US, 10, 21)
    trace.event(89 * US, "sched_wakeup", b"cat", 10, 120, 0, task=21)
    trace.switch(90 * US, 21, 10)
    trace.switch(92 * US, 10, 0)
    assert runs(trace.write()) == [(10, 0, 2), (10, 50, 52), (10, 90, 92)]
    assert any("lacks some task switches" in event["name"] for event in trace_events())


def test_no_filter_moves_the_start_of_a_gap():
    trace = Trace()
    trace.switch(0, 0, 10)
    trace.event(70 * US, "mode", 1)
    trace.buffer(0).lose(5)
    trace.switch(80 * US, 11, 12)
    trace.switch(90 * US, 12, 0)
    assert runs(trace.write()) == runs("-F", "sched") == [(10, 0, 70), (12, 80, 90)]
    assert not any("lacks" in event["name"] for event in trace_events())


def test_a_call_that_returns_on_a_hidden_cpu_adds_no_lane():
    trace = Trace()
    trace.enter(0, "outer", 0)
    trace.leave(MS, "outer", 0, 0, cpu=1)
    events = trace_events(trace.write(), "--cpu=0")
    assert [event["ts"] for event in events if event["name"] == "outer"] == [0, 1000]
    assert "CPU 0" in str(events) and "CPU 1" not in str(events)


def test_a_page_owns_up_to_losses_that_it_cannot_place(page):
    trace = Trace()
    trace.options.append((2, b"CPU: 0\ndropped events: 12\n\0"))
    trace.buffer(1).lose(30)
    for cpu in 0, 1:
        trace.event(0, "mode", 1, cpu=cpu)
    report(trace.write(), "--cpu=0", "--format=html", "-o", "out.html")
    page.open("out.html")
    page.wait("document.body.classList.contains('ready')")
    assert page.texts("#verdicts .bad") == ["42 events lost"]


def test_a_timeline_gets_events_calls_and_losses():
    trace = nested()
    trace.switch(5 * MS, 10, 11)
    trace.buffer(0).lose(4321)
    trace.path(6 * MS, b"/etc/motd", task=11)
    report(trace.write(), "--format=trace-json", "--min-time=1ms", "-o", "out.json")
    told = json.dumps(json.loads(pathlib.Path("out.json").read_text()))
    assert all(word in told for word in ['"outer"', '"leaf"', "name=/etc/motd", "4321"])
    assert '"other"' not in told and told.count('"leaf"') <= 2
    report("--format=html", "-o", "out.html")
    assert pathlib.Path("out.html").read_text().lower().startswith("<!doctype html")
    varied(clock="counter").write()
    assert "does not count nanoseconds" in report("--format=html", status=1).stderr
