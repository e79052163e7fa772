# SPDX-License-Identifier: GPL-2.0-or-later
"""The real `trace-cmd record -N`, which takes over the global tracer, against `optrace listen`."""
import shutil

import pytest

from harness import HERE, Guest
from kernels import output
from support import BUILD

SCRIPT = (HERE / "networking.sh").read_text()


def check_recording(guest: Guest, transport: str) -> None:
    if not shutil.which("trace-cmd") or not (BUILD / "bin/optrace").exists():
        pytest.skip("trace-cmd is not installed, or optrace is not built")
    scenario = guest[f"from_trace_cmd-{transport}"]
    log = scenario.text("listener.log")
    assert scenario.command("record").status == 0, scenario.command("record")
    assert f"2 CPUs over {transport.upper()}" in log
    assert ("does not number its datagrams" in log) == (transport == "udp")
    [trace] = scenario.path.glob("trace.127.0.0.1:*.dat")
    assert "partial" not in trace.name, log
    for reader in "trace-cmd", BUILD / "bin/optrace":
        report = output(reader, "report", "-i", trace).decode()
        assert report.count("sys_enter_write:") == 3000 and "DROPPED" not in report


class Networking:
    @pytest.mark.parametrize("transport", ["udp", "tcp"])
    def test_the_listener_takes_trace_cmds_recording(self, thorough: Guest, transport: str) -> None:
        check_recording(thorough, transport)
