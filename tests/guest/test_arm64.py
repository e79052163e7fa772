# SPDX-License-Identifier: GPL-2.0-or-later
"""The cross-built product on an emulated cycle counter. arm64.sh has the scenarios."""
import pytest

from harness import HERE, assert_shares, boot, counts
from recordings import DEEP, SPLIT, assert_whole_stacks, backend, samples_on_cpu


@pytest.fixture(scope="module", params=["arm64-6.1", "arm64-6.12"])
def guest(request):
    return boot(request.param, (HERE / "arm64.sh").read_text(), ["split.c", DEEP, "requests.c"])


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


def test_a_counter_comes_back_with_its_cpu(guest):
    assert samples_on_cpu(guest["hotplug"], 1, "split") > 50


def test_the_nmi_timer_is_refused(guest):
    start = guest["no_nmi"].command("start")
    assert start.status == 1 and "x86" in start.stderr


def test_malformed_requests(guest):
    requests = guest["malformed"].command("requests")
    assert requests.status == 0, requests.stdout + requests.stderr
