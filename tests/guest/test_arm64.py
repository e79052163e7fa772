# SPDX-License-Identifier: GPL-2.0-or-later
"""The cross-built product on an emulated cycle counter. arm64.sh has the scenarios."""
import json
import re

import pytest

import kernel_code
import unprivileged
import unwinding
from harness import HERE, assert_shares, boot, counts
from kernels import BOOTED, THOROUGH
from recordings import DEEP, SPLIT, assert_whole_stacks, backend, samples_on_cpu

pytestmark = pytest.mark.sampling

KERNELS = [name for name in BOOTED if name.startswith("arm64")]


@pytest.fixture(scope="module", params=KERNELS)
def guest(request):
    script = "".join([(HERE / "arm64.sh").read_text(), kernel_code.SCRIPT, unwinding.SCRIPT,
                      unprivileged.SCRIPT])
    return boot(request.param, f"THOROUGH={str(THOROUGH).lower()}\n{script}",
                ["split.c", DEEP, "requests.c", "call_medley.c -finstrument-functions -pthread",
                 *kernel_code.PROGRAMS, *unwinding.PROGRAMS, *unprivileged.PROGRAMS])


@pytest.fixture
def thorough(guest):
    if not THOROUGH:
        pytest.skip("for time's sake this runs on arm64 only with OPRISM_GUEST_ALL=1")
    return guest


@pytest.mark.parametrize("chosen", ["module", "perf"])
def test_cycle_overflows_find_the_split(guest, chosen):
    cycles = guest[f"cycles-{chosen}"]
    report = cycles.command("report").stdout
    assert backend(cycles) == chosen and "Counted CPU_CLK_UNHALTED events" in report
    assert_shares(counts(report), **SPLIT)
    assert counts(report) == cycles.counts("-l", "image:split"), "the host reads it otherwise"


@pytest.mark.parametrize("timer", [0, 1])
def test_the_default_is_cycles_unless_the_timer_is_forced(guest, timer):
    default = guest[f"default_event-timer={timer}"]
    assert backend(default) == "module"
    assert ("Profiling through timer interrupt" in default.report()) == bool(timer)
    assert f"oprofile: using {'timer interrupt' if timer else 'hardware counters'}" in guest.dmesg


@pytest.mark.parametrize("timer", [0, 1])
def test_kernel_and_user_stacks(guest, timer):
    assert_whole_stacks(guest[f"default_event-timer={timer}"])


def test_a_counter_comes_back_with_its_cpu(thorough):
    assert samples_on_cpu(thorough["hotplug"], 1, "split") > 50


def test_the_counters_are_found(guest):
    counting = guest["counting"]
    assert counting.command("check").status == 0
    assert counting.command("default").stdout.startswith("CPU_CLK_UNHALTED:")
    listed = counting.command("kinds").stdout
    assert "\ncycles: " in listed and "\ncpu_cycles: " in listed and "cache-misses" not in listed


def test_ocount_counts_cycles_under_each_name(guest):
    """QEMU's cycle counter runs at 1 GHz."""
    clock, *cycles, misses = json.loads(guest["counting"].command("count").stdout)["events"]
    assert [each["count"] for each in cycles] == pytest.approx([clock["count"]] * 3, rel=0.1)
    assert all(each["count"] == each["raw_count"] for each in cycles)
    assert (misses["status"], misses["count"]) == ("not supported", None)


def test_ocount_scales_counters_that_take_turns(guest):
    clock, *cycles = json.loads(guest["counting"].command("shared").stdout)["events"]
    assert all(20 < each["percent_counted"] < 80 for each in cycles), cycles
    assert [each["count"] for each in cycles] == pytest.approx([clock["count"]] * 14, rel=0.15)


def test_the_nmi_timer_is_refused(guest):
    start = guest["no_nmi"].command("start")
    assert start.status == 1 and "x86" in start.stderr


def test_a_program_runs_as_it_does_untraced(guest):
    plain = guest["calls"].command("plain")
    assert plain.status == 7 and guest["calls"].command("record") == plain


def test_every_call_is_counted(guest):
    report = guest["calls"].command("report").stdout
    rows = re.findall(r"^ +[\d.]+ +\w+ +[\d.]+ +\w+ +(\d+)  (\w+)$", report, re.M)
    assert {name: int(count) for count, name in rows} == {
        "main": 1, "fib": 21891 + 3 * 177, "in_thread": 3, "in_child": 1, "in_shared_child": 1,
        "status_of": 2, "descend": 5 * 4, "jump_back": 5, "on_signal": 6, "count_signal": 6}
    assert report == guest["calls"].opcalls("report"), "the host reads it otherwise"


def test_calls_nest_as_they_should_after_a_jump_and_in_a_handler(guest):
    text = guest["calls"].opcalls("replay", "--no-event", "-N", "fib")
    assert text.count("/* descend: unwound */") == 20
    assert text.count("|   jump_back() {") == 5 and text.count("|     count_signal();") == 6


def test_a_user_profiles_without_perf_event(guest):
    unprivileged.check(guest)


class TestUnwinding(unwinding.Unwinding):
    pass


class TestKernelCode(kernel_code.KernelCode):
    pass


def test_malformed_requests(guest):
    requests = guest["malformed"].command("requests")
    assert requests.status == 0, requests.stdout + requests.stderr
