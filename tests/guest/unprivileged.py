# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests of operf where perf_event is closed to the user, for both architectures' files."""
import re

from harness import HERE, Guest
from recordings import SPLIT

SCRIPT = (HERE / "unprivileged.sh").read_text()
PROGRAMS = ["torture.c"]
# On arm64, the trials whose calls keep no copy of their first argument, and those calls' numbers.
BEYOND_REPAIR = {"signal_waits": 137, "random_bytes": 278, "file_sends": 71,
                 "asynchronous_events": 4}


def check(guest: Guest) -> None:
    scenario = guest["without_perf_event"]
    operf = scenario.command("operf")
    assert operf.status == 0 and operf.stderr.startswith(
        "note: sampling through ptrace (--backend=process), because kernel.perf_event_paranoid is "
        "3. For perf_event, have root run `sysctl kernel.perf_event_paranoid=2`.\n")
    found = scenario.folded()
    parts = {name: sum(count for stack, count in found.items() if stack[-2:] == ("main", name))
             for name in SPLIT}
    # An emulator is too slow for the sampler to take every tick.
    stated = re.search(r"(\d+) stops stand", str(scenario.dump("note")))
    total = sum(parts.values())
    stops = total * int(stated[1]) / sum(found.values()) if stated else total
    for name, share in SPLIT.items():
        allowed = 3 + 4 * (share * (100 - share) / stops) ** 0.5
        assert abs(100 * parts[name] / total - share) < allowed, parts
    deep = [stack for stack in found if stack[-1] == "leaf"]
    assert deep and all(stack[-103:] == ("main", *["descend"] * 101, "leaf") for stack in deep)
    torture = scenario.command("torture")
    trials = [line.split() for line in torture.stdout.splitlines()]
    disturbed = {name for name, _, lapses in trials if lapses != "0"}
    assert len(trials) == 15 and (torture.status == 0) == (not disturbed), torture
    for name in disturbed:
        assert guest.kernel.arch == "arm64" and name in BEYOND_REPAIR, torture
        assert f"cut system call {BEYOND_REPAIR[name]} of" in str(scenario.dump("note", "torture"))
