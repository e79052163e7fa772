# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests of opcalls -k, which needs function_graph."""
import re

import pytest

import kernels
import traces
from harness import HERE, Guest, Scenario

SCRIPT = (HERE / "kernel_calls.sh").read_text() if traces.SCRIPT else ""
PROGRAMS = ["call_kernel.c -pg -pthread -U_FORTIFY_SOURCE"]
MILLISECONDS = {"us": 1e-3, "ms": 1, "s": 1e3}


def recorded(guest: Guest, name: str) -> Scenario:
    if not SCRIPT:
        pytest.skip("opcalls was built without -k")
    if name.startswith("all") and not kernels.THOROUGH:
        pytest.skip("it runs only with OPRISM_GUEST_ALL=1")
    return guest[f"calls_{name}"]


def paths(scenario: Scenario, *options: str) -> list[tuple[str, float]]:
    """Each call that has returned, as "main;read", and its milliseconds."""
    stacks: dict[str, list[str]] = {}
    found = []
    for time, unit, task, text in re.findall(r"^ *(?:([\d.]+) +(\w+))? +\[ *(\d+)\] \| +(.*)",
                                             scenario.opcalls("replay", *options), re.M):
        stack = stacks.setdefault(task, [])
        if text.endswith(("{", ");")):
            stack.append(text.partition("(")[0])
        elif text.startswith("/* linux:sched") and "sched-in" not in text:
            stack.append("off CPU")
        if time:
            found.append((";".join(stack), float(time) * MILLISECONDS[unit]))
        if time or text.startswith("}"):
            del stack[-1:]
    return found


def times(calls: list[tuple[str, float]], ending: str) -> list[float]:
    return [time for path, time in calls if re.search(f"(^|;){ending}$", path)]


class KernelCalls:
    def test_kernel_functions_lie_within_the_call_that_caused_them(self, thorough: Guest) -> None:
        chosen = recorded(thorough, "chosen")
        assert (chosen.command("record").status, chosen.command("record").stderr) == (5, "")
        calls = paths(chosen)
        shows = times(calls, "read_file;read;__x64_sys_read;test_proc_show")
        waits = times(calls, "read_file;read;__x64_sys_read;test_proc_show;test_proc_wait")
        # A thread and a child have one each. A busy host can only make a call longer.
        assert len(shows) == len(waits) == 7
        assert 4 <= min(shows) < 5 and 2 <= min(waits) < 2.5
        assert len(times(calls, "close")) == 7 and not times(calls, "__x64_sys_close")

    def test_time_off_the_cpu_lies_within_the_system_call(self, thorough: Guest) -> None:
        calls = paths(recorded(thorough, "chosen"))
        assert sum(times(calls, "nap;usleep;__x64_sys_clock_nanosleep;off CPU")) > 15

    @pytest.mark.parametrize("name", ["chosen", "all-1"])
    def test_the_system_calls_of_the_runtime_are_left_out(self, thorough: Guest, name: str) -> None:
        calls = paths(recorded(thorough, name))
        assert len(times(calls, "nap;sigprocmask;__x64_sys_rt_sigprocmask")) == 1
        assert not times(calls, "(main|nap|read_file);__x64_sys_(rt_sigprocmask|prctl)")

    @pytest.mark.parametrize("name", ["chosen", "killed"])
    def test_nothing_but_the_trace_is_left(self, thorough: Guest, name: str) -> None:
        scenario = recorded(thorough, name)
        assert traces.state(scenario, "after") == traces.state(scenario, "before")
        assert scenario.text("files") == "calls\n"

    def test_a_tracer_in_use_is_refused(self, thorough: Guest) -> None:
        killed = recorded(thorough, "killed")
        assert traces.state(killed, "during") != traces.state(killed, "before")
        assert killed.command("second").status == 1
        assert "someone else is using" in killed.command("second").stderr
        assert not (killed.path / "second").exists()

    def test_losses_are_marked_and_no_call_spans_them(self, thorough: Guest) -> None:
        overflow = recorded(thorough, "overflow")
        lost, = re.findall(r"(\d+) of the kernel's events were lost",
                           overflow.command("record").stderr)
        assert int(lost) > 1000 and "/* gap: " in overflow.opcalls("replay")
        assert "Kernel events lost" in overflow.opcalls("info")
        calls = paths(overflow)
        assert len(times(calls, "main;flood;close")) == 2000
        assert 0 < len(times(calls, "main;flood;close;__x64_sys_close")) < 1500
        assert not re.search(r"__x64_sys_\w+: unwound", overflow.opcalls("replay"))

    def test_one_level_has_system_calls_and_no_interrupts(self, thorough: Guest) -> None:
        shallow = recorded(thorough, "all-1")
        calls = paths(shallow, "--no-event")
        assert len(times(calls, "read_file;read;__x64_sys_read")) == 7
        assert not times(calls, "__x64_sys_read;.*") and not times(calls, r"\w*irq\w*")
        assert traces.state(shallow, "after") == traces.state(shallow, "before")

    def test_a_deep_graph_leaves_time_off_the_cpu_whole(self, thorough: Guest) -> None:
        calls = paths(recorded(thorough, "all-30"))
        assert sum(times(calls, "nap;usleep;.*;do_nanosleep;schedule;off CPU")) > 15
        assert len(times(calls, "read;__x64_sys_read;.*;test_proc_show;test_proc_wait")) == 7
