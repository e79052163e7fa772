# SPDX-License-Identifier: GPL-2.0-or-later
"""Each kind of event, from operf to the report."""
import os
import pathlib
import re
import shutil

import pytest

from events import (CPUS, counted, may_profile, with_counters, with_tracepoints, with_two_cpus,
                    with_uprobes, without_counters)
from support import build, program, run

pytestmark = [pytest.mark.sampling, pytest.mark.usefixtures("work"), may_profile]
WRITE = "syscalls:sys_enter_write"


@pytest.fixture
def repeats(work):
    return build("repeats.c")


def rows(*args):
    """The samples and the percentage of each top-level row of a report, by its last word."""
    found = re.findall(r"^ *(\d+) +([\d.]+) (?:.* )?(\S+)$", run("opreport", *args).stdout, re.M)
    return {name: (int(count), float(share)) for count, share, name in found}


def samples(*args):
    return {name: count for name, (count, _) in rows("-l", *args).items()}


def weights():
    """The sum of the samples' weights, for each event."""
    lines = [line.split("\t") for line in
             run("dump_session", "oprofile_data/samples/current").stdout.splitlines()]
    return {event[2]: sum(int(line[10]) for line in lines
                          if line[0] == "sample" and line[3] == event[1])
            for event in lines if event[0] == "event"}


def test_events_stay_apart_and_each_sample_weighs_its_period(repeats):
    run("operf", "-e", "page-faults:10:u,minor-faults:250:u,TIMER:u", repeats, 0, 20000, 400000)
    often, seldom = samples("event:page-faults"), samples("event:minor-faults")
    assert often["touch"] == pytest.approx(2000, abs=2) and "work" not in often
    assert seldom["touch"] == pytest.approx(80, abs=2)
    timer = samples("event:TIMER")
    assert timer["work"] > 0.75 * sum(timer.values()) > 150
    total = weights()
    assert total["page-faults"] == pytest.approx(20000, abs=200)
    assert total["minor-faults"] == pytest.approx(20000, abs=750)
    assert total["TIMER"] == pytest.approx(sum(timer.values()) * 1e6, rel=0.1)

    run("operf", "-e", "page-faults:10:u", repeats, 0, 20000)
    assert samples()["touch"] == pytest.approx(often["touch"], abs=2)


@with_tracepoints
def test_few_heavy_samples_outweigh_many_light_ones(work):
    """This tracepoint's period is the time that a task has just run."""
    split = build("split.c")
    pathlib.Path("naps.c").write_text(
        "#include <unistd.h>\nint main(void) { for (int i = 0; i < 3000; i++) usleep(1); }\n")
    naps = build(work / "naps.c")
    run("operf", "-e", "sched:sched_stat_runtime", "sh", "-c", f"{naps}; {split} 100")
    found = rows()
    assert weights()["sched:sched_stat_runtime"] > 1e8
    assert found["naps"][0] >= 2000
    # A busy machine cuts split's time into more pieces, but they stay far longer than a nap's.
    each = {name: found[name][1] / found[name][0] for name in ("split", "naps")}
    assert each["split"] > 2 * each["naps"]


@with_tracepoints
def test_a_glob_samples_each_tracepoint_apart(repeats):
    run("operf", "-e", "syscalls:sys_e*_write:5,syscalls:sys_enter_madvise", repeats, 1000)
    assert weights() == {WRITE: 1000, "syscalls:sys_exit_write": 1000,
                         "syscalls:sys_enter_madvise": 1}
    assert sum(samples(f"event:{WRITE}").values()) == 200


@with_tracepoints
def test_tracefs_is_mounted_where_nobody_else_sees_it(work):
    if not shutil.which("unshare") or run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("mount namespaces are not available")
    # In a namespace without tracefs, the command and then its caller look at their mounts.
    script = ("umount -a -l -t tracefs,debugfs; cat /proc/mounts >before; "
              '"$0" -b -f counts -e sched:sched_process_exit cp /proc/mounts during; '
              "cat /proc/mounts >after")
    run("unshare", "-m", "sh", "-ec", script, program("ocount"))
    assert (work / "counts").read_text() == "\nsched:sched_process_exit,1,100.00\n"
    before, during, after = ((work / name).read_text() for name in ("before", "during", "after"))
    assert "tracefs" not in before and before == during == after


@with_uprobes
def test_a_uprobe_is_sampled_in_its_function(repeats):
    run("operf", "-e", "uprobe:./repeats:emit:4", repeats, 400)
    assert samples() == {"emit": 100}


@with_uprobes
def test_a_uprobe_in_a_shared_library(work):
    library = build("spinner.c", "libwork.so", "-shared", "-fPIC", "-s")
    pathlib.Path("user.c").write_text(
        "void work(long);\nint main(void) { for (int i = 0; i < 25; i++) work(1); }\n")
    run("operf", "-e", f"uprobe:{library}:work", build(work / "user.c", None, library))
    assert samples() == {"work": 25}


@pytest.fixture
def hybrid(work, monkeypatch):
    """A sysfs with two types of core, whose events are really the kernel's page faults."""
    for name, cpu in ("cpu_core", CPUS[0]), ("cpu_atom", CPUS[1]):
        pmu = work / "pmus" / name
        (pmu / "events").mkdir(parents=True)
        (pmu / "type").write_text("1\n")
        (pmu / "cpus").write_text(f"{cpu}\n")
        for alias in "everywhere", f"only-{name}":
            (pmu / "events" / alias).write_text("config=2\n")
    monkeypatch.setenv("OPRISM_PMU_DIR", str(work / "pmus"))
    return "sh", "-c", (f"taskset -c {CPUS[0]} ./repeats 0 10000; "
                        f"taskset -c {CPUS[1]} ./repeats 0 20000")


@with_two_cpus
def test_every_type_of_core_is_sampled(repeats, hybrid):
    done = run("operf", "-e", "everywhere:500:u,only-cpu_atom:500:u", *hybrid)
    assert done.stderr.count("only on some types of core") == 1
    assert samples("event:everywhere", f"cpu:{CPUS[0]}")["touch"] == pytest.approx(20, abs=1)
    assert samples("event:everywhere", f"cpu:{CPUS[1]}")["touch"] == pytest.approx(40, abs=1)
    assert samples("event:only-cpu_atom")["touch"] == pytest.approx(40, abs=1)


@with_two_cpus
def test_every_type_of_core_is_counted_without_scaling(repeats, hybrid):
    found = {(row["event"], row["cpu"]): row
             for row in counted("-c", "-e", "everywhere:u,only-cpu_atom:u", *hybrid)}
    for cpu, pages in zip(CPUS, (10000, 20000)):
        row = found["everywhere:u", cpu]
        assert pages < row["count"] == row["raw_count"] < pages + 1000
    assert found["only-cpu_atom:u", CPUS[0]]["status"] == "not supported"


@with_counters
@pytest.mark.parametrize("event", ["CPU_CLK_UNHALTED:1000000", "instructions:u"])
def test_hardware_counters_find_the_split(event):
    if "no interrupt" in run("op-check-perfevents", "-v").stdout:
        pytest.skip("this machine's counters cannot be sampled")
    run("operf", "-e", event, build("split.c"), 200)
    assert f"Counted {event.split(':')[0]} events" in run("opreport").stdout
    found = rows("-l", "image:split")
    assert [found[name][1] for name in ("heavy", "medium", "light")] == \
        pytest.approx([60, 30, 10], abs=6)


@pytest.mark.parametrize("event, message", [
    ("page-fault", r"Cannot find event page-fault\n.*page-faults"),
    ("page-faults:1:0:0:0", "not both 0"),
    ("page-faults:1:0:1:1:1", "the form is"),
    ("faults,page-faults", "sampled twice"),
    ("cpu/event=1", "the form is PMU/NAME/"),
    ("uprobe:main", "the form is uprobe:PATH:FUNCTION"),
    pytest.param("uprobe:/bin/sh:absent", "has no function absent", marks=with_uprobes),
    pytest.param("uprobe:/etc/passwd:main", "not an ELF file", marks=with_uprobes),
    pytest.param("sched:sched_swich", r"Cannot find event .*sched:sched_switch",
                 marks=with_tracepoints),
    pytest.param("syscalls:*", "the limit is 24", marks=with_tracepoints),
    pytest.param("cache-misses", "no counter for it", marks=without_counters),
])
def test_a_wrong_event_is_explained_and_runs_nothing(event, message):
    assert re.search(message, run("operf", "-e", event, "touch", "ran", status=1).stderr, re.S)
    assert not os.listdir()
