# SPDX-License-Identifier: GPL-2.0-or-later
"""A test of the daemon under real steps of the clock, which only a guest may take."""
import re

from harness import HERE, Guest

SCRIPT = (HERE / "clock_steps.sh").read_text()
DAYS = ["2031-01-15", "2031-02-20", "2031-01-05"]


def check(guest: Guest) -> None:
    scenario = guest["stepped_clock"]
    whole = scenario.counts()
    for day in DAYS:
        found = scenario.counts(f"time:{day}T03:00Z-{day}T03:10Z")
        assert {name for name in found if name in DAYS} == {day}
        assert found[day] == whole[day] > 20
    back, = re.findall(r"the clock was set back by (\d+) s", str(scenario.dump("note")))
    assert 0 <= int(back) - 46 * 86400 < 600
