# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests of optrace's recording, with the tracers and the top level that only a guest may use."""
import math
import re
from collections.abc import Callable

import pytest

import kernels
from harness import HERE, Guest, Scenario
from support import BUILD

SCRIPT = (f"EVERY_TRACE={str(kernels.THOROUGH).lower()}\n" + (HERE / "traces.sh").read_text()
          if (BUILD / "bin/optrace").exists() else "")
PROGRAMS = ["test_proc.ko"]
PAGE_ROOM = 4080
CALL = re.compile(r"test_proc_show\(\) \{\n"
                  r".* (\S) (\d+\.\d+) us +\|    test_proc_wait\(\);\n"
                  r".* (\S) (\d+\.\d+) us +\|  \}")


def traced(guest: Guest, name: str, always: bool = True) -> Scenario:
    if not SCRIPT:
        pytest.skip("optrace was not built")
    if not (always or kernels.THOROUGH):
        pytest.skip("it runs only with OPRISM_GUEST_ALL=1")
    return guest[f"trace_{name}"]


def report(scenario: Scenario, *options: str) -> str:
    kernels.require("trace-cmd")
    return kernels.output("trace-cmd", "report", *options, scenario.path / "trace.dat").decode()


def our_report(scenario: Scenario, *options: str) -> str:
    return kernels.output(BUILD / "bin/optrace", "report", *options,
                          scenario.path / "trace.dat").decode()


def state(scenario: Scenario, name: str) -> str:
    """The kernel gives its buffers their full size at their first use, and rounds it to pages."""
    return re.sub(r"buffer_size_kb:(?:.*expanded: )?(\d+).*",
                  lambda size: f"pages:{math.ceil(int(size[1]) * 1024 / PAGE_ROOM)}",
                  scenario.text(name))


class Tracing:
    def test_tracefs_is_mounted_when_it_is_needed(self, guest: Guest) -> None:
        assert "function_graph" in traced(guest, "graph").command("tracers").stdout.split()

    @pytest.mark.parametrize("reader", [report, our_report])
    def test_a_graph_has_the_known_tree_and_durations(self, guest: Guest,
                                                      reader: Callable[[Scenario], str]) -> None:
        graph = traced(guest, "graph")
        assert graph.command("record").status == 0
        text = reader(graph)
        assert set(re.findall(r"^ *(\S+)-\d+ ", text, re.M)) == {"cat"}
        assert text.count("test_proc_show") == text.count("test_proc_wait") == 20
        calls = CALL.findall(text)
        waits = [float(inner) for _, inner, _, _ in calls]
        rests = [float(outer) - float(inner) for _, inner, _, outer in calls]
        # A busy host can only make a call longer.
        assert len(calls) == 20 and 2000 <= min(waits) < 2500 and 2000 <= min(rests) < 2500
        assert ("#", "#") in {(inner, outer) for inner, _, outer, _ in calls}

    @pytest.mark.parametrize("name", ["graph", "overflow"])
    def test_both_readers_list_the_same_events(self, guest: Guest, name: str) -> None:
        ours, theirs = (re.findall(r"^ *\S+ +\[\d+\] +[\d.]+: \w+:|CPU:\d+ \[.*DROPPED\]",
                                   reader(traced(guest, name)), re.M)
                        for reader in (our_report, report))
        assert len(ours) >= 60 and ours == theirs

    @pytest.mark.parametrize("name", ["graph", "shallow", "overflow", "error", "killed"])
    def test_tracefs_is_restored(self, guest: Guest, name: str) -> None:
        scenario = traced(guest, name)
        assert "current_tracer:nop" in state(scenario, "before")
        assert state(scenario, "after") == state(scenario, "before")

    def test_the_top_level_is_used_only_where_it_must_be(self, guest: Guest) -> None:
        during = traced(guest, "killed").text("during")
        assert "set_graph_function:test_proc_show" in during
        assert ("current_tracer:function_graph" in during) == (guest.kernel.name == "amd64-6.1")

    def test_a_graph_can_be_kept_shallow(self, guest: Guest) -> None:
        shallow = traced(guest, "shallow")
        assert shallow.command("record").status == 0
        assert re.findall(r"\| +(.*)", report(shallow)) == ["test_proc_show();"]

    def test_options_reach_the_kernel(self, guest: Guest) -> None:
        during = traced(guest, "killed").text("during").splitlines()
        assert {"max_graph_depth:5", "options/sleep-time:0",
                "options/funcgraph-irqs:0"} <= set(during)

    def test_functions_are_refused_while_each_would_get_a_stack(self, guest: Guest) -> None:
        stacks = traced(guest, "shallow").command("stacks")
        assert stacks.status == 1 and 'func_stack_trace has "1"' in stacks.stderr

    def test_losses_are_marked_and_counted_after_an_interrupt(self, guest: Guest) -> None:
        overflow = traced(guest, "overflow")
        record, text = overflow.command("record"), report(overflow)
        assert record.status == 130
        lost, = re.findall(r"(\d+) more were lost", record.stderr)
        assert int(lost) == sum(map(int, re.findall(r"^overrun: (\d+)",
                                                    report(overflow, "--stat"), re.M))) > 1000
        before, *_, after = re.split(r"CPU:0 \[\d* ?EVENTS DROPPED\]", text)
        assert "vfs_write" in before and "vfs_write" in after
        assert "ksys_write" not in text and "[001]" not in text

    def test_a_failure_leaves_no_file(self, guest: Guest) -> None:
        error = traced(guest, "error")
        assert error.command("filter").status == 1
        assert re.search(r"Field not found\nIts fields: .*comm, pid, prio",
                         error.command("filter").stderr)
        assert "trace.dat" not in error.text("files")

    def test_reset_ends_only_what_is_dead(self, guest: Guest) -> None:
        killed = traced(guest, "killed")
        assert "still runs: 1" in killed.command("early").stderr
        assert "someone else is using" in killed.command("second").stderr
        assert state(killed, "during") != state(killed, "before")
        assert (killed.command("reset").status, killed.command("reset").stderr) == (0, "")
        assert not re.search(r"trace\.dat|\.optrace", killed.text("files"))

    def test_a_tracer_in_use_is_refused_and_left_alone(self, guest: Guest) -> None:
        beside = traced(guest, "beside_another")
        refused = beside.command("refused")
        assert refused.status == 1 and 'current_tracer has "function_graph"' in refused.stderr
        theirs, still = (re.sub(r".*entries.*\n", "", state(beside, name))
                         for name in ("theirs", "still_theirs"))
        assert still == theirs and int(beside.text("their_calls")) >= 3

    def test_start_stop_and_extract(self, guest: Guest) -> None:
        beside = traced(guest, "beside_another")
        for verb in "start", "stop", "extract", "reset":
            assert beside.command(verb).status == 0
        assert re.findall(r"function: +(\w+)", report(beside)) == ["test_proc_show"] * 2

    def test_functions_are_listed_suggested_and_matched(self, guest: Guest) -> None:
        names = traced(guest, "names", always=False)
        assert sorted(names.command("functions").stdout.splitlines()) == [
            "test_proc_show [test_proc]", "test_proc_wait [test_proc]"]
        assert "test_proc_wait [test_proc]" in names.command("globbed").stdout
        assert "Near matches: test_proc_show" in names.command("unknown").stderr
        assert re.findall(r"function: +(\w+)", report(names)) == ["test_proc_wait"]
        assert state(names, "after") == state(names, "before")

    def test_reset_leaves_what_another_has_set_since(self, guest: Guest) -> None:
        taken = traced(guest, "taken_over", always=False)
        assert "someone else" in taken.command("reset").stderr
        assert taken.text("roots") == "test_proc_wait [test_proc]\n"
        assert taken.text("their_events") == "1\n"
