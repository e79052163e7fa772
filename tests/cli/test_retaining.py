# SPDX-License-Identifier: GPL-2.0-or-later
"""--keep and --max-size, with a real daemon."""
import os
import pathlib
import select
import signal

import pytest

import daemons
from daemons import wait_until
from support import run

pytestmark = daemons.MARKS
sites, site, private = daemons.sites, daemons.site, daemons.private


def retainer(site):
    pid = site.pid()
    found = [status.parent.name for status in pathlib.Path("/proc").glob("[0-9]*/stat")
             if names_child(status, pid)]
    return int(found[0]) if found else None


def names_child(status, parent):
    try:
        text = status.read_text(errors="replace")
    except OSError:
        return False
    return "(opretain)" in text and int(text.rsplit(")", 1)[1].split()[1]) == parent


def test_the_limits_are_stored_and_shown(site):
    site("--keep=1 week", "--max-size=1gb")
    assert {"Samples kept for: 7d", "Limit on samples and binaries: 1G"} <= set(site.status())
    assert {"KEEP=7d", "MAX_SIZE=1G"} <= set((site.path / "daemonrc").read_text().split())
    assert "such as 36h, 7d or 2w" in site("--keep=6m", status=1).stderr
    site("--keep=none", "--max-size=0")
    assert not [line for line in site.status() if "kept for" in line or "Limit on" in line]


def test_the_daemon_holds_its_session_to_the_size(site):
    current = site.path / "samples/current"
    log = site.path / "samples/oprofiled.log"
    run("make_week", "write", current, "0", "2", "18")
    limit = (current / "000001.oprism").stat().st_size * 5 // 4
    log.write_text("an old line\n" * 200000)
    site.start(f"--max-size={limit}", "--keep-binaries=0")
    kept = "time:2023-11-15T00:10Z-00:11"
    before = site.rows(kept)
    assert sum(before.values()) == 16 * 99 * 60

    def done():
        os.kill(site.pid(), signal.SIGHUP)  # begins another segment
        assert site.rows(kept) == before
        return not (current / "000000.oprism").exists() and "Segments rolled up" in log.read_text()
    wait_until(done, 120)
    assert sum(path.stat().st_size for path in current.iterdir()) <= limit
    assert "more than is left" in site.run("opreport", "time:2023-11-15T00:01Z-00:11").stderr
    assert log.stat().st_size < 2**16
    assert 2**20 <= log.with_suffix(".log.old").stat().st_size < 2**20 + 2**16

    first = retainer(site)
    site("--save=week")
    wait_until(lambda: retainer(site) not in (None, first))
    assert site.rows("session:week", kept) == before
    assert (site.path / "samples/week/expired").exists() and not (current / "expired").exists()


def test_a_start_on_a_full_disk_applies_the_limits_first(private, sites):
    site = sites("small", private.enter)
    site.path.mkdir()
    private.mount(site.path, "size=4m")
    site("--max-size=1M", "--keep-binaries=0")
    current = private.view(site.path / "samples/current")
    run("make_week", "write", current, "0", "10", "1")
    with pytest.raises(OSError):
        private.view(site.path / "filler").write_bytes(bytes(4 << 20))
    assert "Segments deleted for --keep or --max-size" in site("--start").stderr
    site("--dump")
    assert (current / "000009.oprism").exists() and not (current / "000000.oprism").exists()
    assert "have been deleted" in site.run("opreport").stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_retainer_ends_with_the_daemon(site, number):
    site("--start-daemon", "--keep=7d")
    wait_until(lambda: retainer(site))
    handle = os.pidfd_open(retainer(site))
    signal.pidfd_send_signal(handle, signal.SIGSTOP)  # so it cannot end of its own accord
    site.kill(number)
    assert select.select([handle], [], [], 60)[0]
    os.close(handle)
