# SPDX-License-Identifier: GPL-2.0-or-later
"""The module in x86-64 guests. x86.sh has the scenarios."""
import collections
import errno
import functools
import re

import pytest

import clock_steps
import kernel_calls
import kernel_code
import kernels
import networking
import traces
import unprivileged
import unwinding
from harness import HERE, assert_shares, boot, counts
from recordings import (CUT, DEEP, SPLIT, assert_whole_stacks, backend, samples_on_cpu, source,
                        stacks)

pytestmark = pytest.mark.sampling

PROGRAMS = ["split.c", "lockstep.c", "spinner.c", DEEP, "repeats.c", "requests.c",
            "sample_once.c", "halves.ko", *kernel_code.PROGRAMS, *unwinding.PROGRAMS,
            *traces.PROGRAMS, *kernel_calls.PROGRAMS, *unprivileged.PROGRAMS]
KERNELS = ["amd64-6.1", "amd64-6.12"]
RANDOMIZED = "amd64-6.12"
THOROUGH = KERNELS if kernels.THOROUGH else [RANDOMIZED]
FULL_BUFFER, MISSED_TICKS = "1", "10"  # causes of loss


def same_build(kernel):
    """The linker's flag that gives a file the kernel's build ID."""
    notes = kernels.output("readelf", "-n", kernel.vmlinux).decode()
    return "-Wl,--build-id=0x" + re.findall(r"Build ID: (\w+)", notes)[0]


def boot_with_scenarios(name):
    kernels.prefetch()
    stand_in = f"stand_in.c {same_build(kernels.kernel(name))}"
    script = "".join([(HERE / "x86.sh").read_text(), kernel_code.SCRIPT, unwinding.SCRIPT,
                      traces.SCRIPT, kernel_calls.SCRIPT, networking.SCRIPT, unprivileged.SCRIPT,
                      clock_steps.SCRIPT])
    return boot(name, f"THOROUGH={str(name in THOROUGH).lower()}\n{script}", [*PROGRAMS, stand_in],
                kaslr=name == RANDOMIZED)


@functools.cache
def outcome(name):
    """A guest that has failed is not booted a second time for the other fixture."""
    try:
        return boot_with_scenarios(name)
    except Exception as failure:
        return failure


def booted(name):
    if isinstance(outcome(name), Exception):
        raise outcome(name)
    return outcome(name)


@pytest.fixture(scope="module", params=KERNELS)
def guest(request):
    return booted(request.param)


@pytest.fixture(scope="module", params=THOROUGH)
def thorough(request):
    """A guest that has run every scenario."""
    return booted(request.param)


def loaded(command):
    return bool(re.search(r"^oprofile ", command.stdout, re.M))


def test_the_module_tells_each_samples_cgroup(guest):
    walk = guest["walk_through"]
    inside = walk.counts("-l", "cgroup:work")
    assert inside["heavy"] == walk.counts("-l")["heavy"]
    assert sum(inside.values()) < sum(walk.counts("-l").values())


def test_a_cgroup_that_perf_event_does_not_see_yet_is_refused(guest):
    unseen = guest["walk_through"].command("unseen")
    assert unseen.status == 2 and "echo +pids >/sys/fs/cgroup/cgroup.subtree_c" in unseen.stderr


def test_init_loads_the_module_and_deinit_unloads_it(guest):
    walk = guest["walk_through"]
    assert walk.command("init").status == 0 and "perf_event" not in walk.command("init").stderr
    assert loaded(walk.command("loaded")) and backend(walk) == "module"
    assert walk.command("deinit").status == 0 and not loaded(walk.command("unloaded"))


def test_the_walk_through_finds_the_split(guest):
    walk = guest["walk_through"]
    assert_shares(walk.counts("-l", "image:split"), **SPLIT)
    report = walk.command("report").stdout
    assert "Profiling through timer interrupt" in report
    assert counts(report)["split"] > 200 and counts(report)["kallsyms"] > 0
    lines = re.findall(r"^ *(\d+) .*:\s+SPIN\((\d+)\);", walk.command("annotate").stdout, re.M)
    assert_shares({turns: int(count) for count, turns in lines},
                  **{"3600000": 60, "1800000": 30, "600000": 10})


def test_without_a_module_init_says_why_it_falls_back(thorough):
    bare = thorough["without_a_module"]
    init = bare.command("init")
    assert init.status == 0 and init.stderr.count("\n") == 1
    assert "perf_event" in init.stderr and "no oprofile.ko" in init.stderr
    assert backend(bare) == "perf"
    assert bare.command("insist").status == 1 and "oprofile.ko" in bare.command("insist").stderr


def test_a_backend_that_fails_is_not_stored(thorough):
    bare = thorough["without_a_module"]
    assert bare.command("refused").status == 1 and "oprofile.ko" in bare.command("refused").stderr
    assert bare.command("init").status == 0


def test_both_backends_give_one_profile(thorough):
    module, perf = thorough["walk_through"], thorough["by_perf"]
    assert backend(perf) == "perf" and source(perf) != source(module)
    ours, theirs = (each.counts("-l", "image:split") for each in (module, perf))
    assert_shares(theirs, **SPLIT)
    total = sum(theirs[name] for name in SPLIT)
    assert_shares(ours, points=5, **{name: 100 * theirs[name] / total for name in SPLIT})


def test_operf_loads_the_module_only_on_request(thorough):
    choice = thorough["operf_choice"]
    assert not loaded(choice.command("loaded"))
    assert "perf" in source(choice, "unloaded") and "module" in source(choice)
    assert_shares(choice.counts("-l", "image:split"), **SPLIT)


def test_the_timer_does_not_keep_step(thorough):
    timer = thorough["forced_timer"]
    assert timer.command("parameter").stdout == "Y\n" and backend(timer) == "module"
    assert [event[1] for event in timer.dump("event")] == ["TIMER"]
    assert_shares(timer.counts("-l", "image:lockstep"), points=4, early=25, late=75)


def masked_share(scenario):
    found = scenario.counts("-l", "image:*halves*")
    total = found.get("interrupts_off", 0) + found.get("interrupts_on", 0)
    return 100 * found.get("interrupts_off", 0) / max(total, 1), total


@pytest.mark.parametrize("cpu", [0, 1])
def test_nmis_see_code_that_has_interrupts_off(guest, cpu):
    halves = guest[f"halves-NMI_TIMER-{cpu}"]
    share, total = masked_share(halves)
    assert total >= 500 and share == pytest.approx(50, abs=7)
    assert halves.counts()["halves"] >= total
    assert samples_on_cpu(halves, cpu, "halves") >= total


def test_stacks_are_walked_from_an_nmi(guest):
    masked = {stack.frames: count for stack, count in
              stacks(guest["halves-NMI_TIMER-1"], "busybox").items()
              if stack.frames[0] == "interrupts_off"}
    right = sum(count for frames, count in masked.items() if frames[1:2] == ("alternate",))
    assert right >= 0.9 * sum(masked.values()) > 0, masked


def test_the_timer_cannot_see_that_code(thorough):
    share, total = masked_share(thorough["halves-TIMER-1"])
    assert total >= 100 and share < 1


def test_kernel_and_user_stacks(guest):
    assert_whole_stacks(guest["stacks"])


def test_stacks_are_cut_at_the_depth(thorough):
    found = stacks(thorough["short_stacks"], "deep")
    assert max(len(stack.frames) for stack in found) == 1 + 5
    assert found.most_common(1)[0][0].end == CUT


def test_kernel_names_are_right_wherever_the_kernel_lies(guest):
    unmoved = guest["stacks"].text("stext").startswith("ffffffff81000000")
    if unmoved and guest.kernel.name == RANDOMIZED:
        pytest.skip("the kernel's random address happens to be its usual one")
    found = stacks(guest["stacks"], "busybox")
    in_chacha = sum(count for stack, count in found.items() if stack.frames[0].startswith("chacha"))
    assert in_chacha > 0.3 * found.total()
    assert guest["stacks"].counts("-l", "image:kallsyms")["chacha_permute"] > 50


def test_a_vmlinux_gives_lines_wherever_the_kernel_lies(thorough, work):
    """Debian's file is too large to fetch. This one has one function, with a line for each byte."""
    vmlinux = thorough["vmlinux"]
    assert "is not the running kernel" in vmlinux.command("wrong").stderr
    (_, image, start, size, _), = [row for row in vmlinux.dump("symbol")
                                   if row[4] == "chacha_permute"]
    body = "".join(f".loc 1 {line + 1}\nnop\n" for line in range(int(size)))
    (work / "kernel.s").write_text(f'.file 1 "chacha.c"\n_stext: .org {start}\n'
                                   f"permute: {body}.size permute, {size}\n")
    kernels.output("gcc", "-nostdlib", "-static", same_build(thorough.kernel),
                   "-Wl,-Ttext=0xffffffff81000000,-e,0", "-o", thorough.job / "programs/stand_in",
                   work / "kernel.s")
    expected = collections.Counter()
    for row in vmlinux.dump("sample"):
        if row[5] == image and 0 <= int(row[6]) - int(start) < int(size):
            expected[int(row[6]) - int(start) + 1] += int(row[8])
    report = vmlinux.report("-ldg", "--merge=all", "--include-symbols=permute")
    found = re.findall(r"^ +ffffffff8[0-9a-f]+ +(\d+) .*chacha\.c:(\d+)", report, re.M)
    assert expected.total() > 20 and {int(line): int(count) for count, line in found} == expected


def assert_sampled_when_online(guest, chosen, event):
    hotplug = guest[f"hotplug-{chosen}-{event}"]
    assert backend(hotplug) == chosen
    assert 50 < samples_on_cpu(hotplug, 1, "spinner") < 1000
    assert samples_on_cpu(hotplug, 1, "split") > 50


def test_a_cpu_is_sampled_whenever_it_is_online(guest):
    assert_sampled_when_online(guest, "module", "TIMER")


@pytest.mark.parametrize("chosen, event", [("module", "NMI_TIMER"), ("perf", "TIMER")])
def test_the_other_timers_follow_a_cpu_too(thorough, chosen, event):
    assert_sampled_when_online(thorough, chosen, event)


def test_ticks_with_no_cpu_to_send_them_are_counted(thorough):
    assert int(dict(thorough["hotplug-module-NMI_TIMER"].dump("loss"))[MISSED_TICKS]) > 200


def test_a_command_is_followed_to_a_cpu_that_was_offline(thorough):
    assert 50 < samples_on_cpu(thorough["hotplug_under_a_command"], 1, "spinner") < 1000


def test_the_nmi_timer_needs_two_cpus(thorough):
    start = thorough["nmi_on_one_cpu"].command("start")
    assert start.status == 1 and "CPU" in start.stderr


def test_a_full_ring_is_counted_and_sampling_goes_on(guest):
    overflow = guest["overflow"]
    log = overflow.text("data/samples/oprofiled.log")
    lost = int(re.search(r"Nr\. samples lost to a full buffer: (\d+)", log)[1])
    found = overflow.counts()
    assert lost > 100 and found.get("spinner", 0) <= 2 * 256 and found["split"] > 50
    assert [FULL_BUFFER, str(lost)] in overflow.dump("loss")


def test_the_module_stays_while_it_is_in_use(guest):
    busy = guest["killed_daemon"].command("busy")
    assert busy.status == 1 and "in use" in busy.stderr


def test_sampling_ends_with_a_killed_daemon(guest):
    killed = guest["killed_daemon"]
    first, running, dead, later = map(int, killed.text("nmis").split())
    assert first < running <= dead == later
    assert killed.counts()["split"] > 0


def test_fifty_loads_and_unloads(guest):
    assert guest["cycles"].text("completed") == "50\n"


def test_the_device_needs_privilege_whatever_its_mode(guest):
    user = guest["ordinary_user"]
    assert "Permission denied" in user.command("closed").stderr
    assert "Operation not permitted" in user.command("opened_up").stderr


def test_a_user_profiles_without_perf_event(thorough):
    unprivileged.check(thorough)


def test_the_daemon_follows_a_stepped_clock(thorough):
    clock_steps.check(thorough)


def test_kprobes_count_calls_and_returns(thorough):
    probes = thorough["probes"]
    assert "kretprobe:FUNCTION" in probes.command("kinds").stdout
    assert probes.command("count").stdout.split() == [
        "kprobe:vfs_write,300,100.00", "kretprobe:vfs_write,300,100.00",
        "syscalls:sys_enter_write,300,100.00"]
    misspelt = probes.command("misspelt")
    assert misspelt.status == 1 and "no such function" in misspelt.stderr
    assert "tracefs" not in probes.command("mounts").stdout


def test_a_kprobe_is_sampled_beside_the_modules_timer(thorough):
    probes = thorough["probes"]
    assert backend(probes) == "module"
    writes = probes.counts("-l", "event:kprobe:vfs_write")
    # Others write now and then too.
    assert list(writes) == ["vfs_write"] and 299 <= writes["vfs_write"] <= 320
    assert probes.counts("-l", "event:TIMER")["work"] > 50


def test_the_lack_of_counters_is_an_exit_status(thorough):
    assert thorough["probes"].command("check").status == errno.ENOENT


class TestUnwinding(unwinding.Unwinding):
    pass


class TestKernelCode(kernel_code.KernelCode):
    pass


class TestTracing(traces.Tracing):
    pass


class TestKernelCalls(kernel_calls.KernelCalls):
    pass


class TestNetworking(networking.Networking):
    pass


def test_malformed_requests(guest):
    requests = guest["malformed"].command("requests")
    assert requests.status == 0, requests.stdout + requests.stderr


def test_the_module_logs_only_its_mode(guest):
    """boot() has already looked for warnings and unknown NMIs."""
    assert set(re.findall(r"\] oprofile: (?!loading out-of|module verif)(.*)", guest.dmesg)) == {
        "using timer interrupt"}
