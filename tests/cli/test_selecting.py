# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing samples by time and thread name, and separating them when the report is made."""
import pathlib
import resource
from datetime import datetime

import pytest

from reports import ANONYMOUS, BLOCKED, TOO_STRICT, Session, counts, opannotate, opreport, rows
from support import needs, run
from test_format import Session as SecondReader

pytestmark = pytest.mark.usefixtures("work")
SECOND = 10**9
START = 1700000000 * SECOND  # 2023-11-14T22:13:20Z


def timeline(*seconds, name="current"):
    """The nth time has 2**n samples, so a sum tells which were taken."""
    session = Session()
    for index, second in enumerate(seconds):
        session.sample(session.image("/opt/app"), 0, 2**index, time=START + int(second * SECOND))
    session.write(name)


@pytest.mark.parametrize("term, taken", [
    ("1-2", 2 + 4), ("-1", 1), ("1.5-", 4 + 8 + 16 + 32), ("-", 63), (".4-1500ms", 1 + 2),
    ("1m30s-2h", 16 + 32), ("0-1,99-101", 1 + 16), ("1500000us-1500000001ns", 4),
    ("23:13:21-23:13:21.6", 2 + 4), ("23:00-23:14", 15), ("23:14-", 48), ("-23:14", 15),
    ("23:14-00:30", 48), ("00:00-00:30", 32), ("00:00-", 32), ("2-23:16", 8 + 16),
    ("2023-11-14T23:14-2023-11-15", 16), ("2023-11-14 22:14Z-", 48), ("-2023-11-15", 31),
    ("@1700000001.5-@1700000003", 12)])
def test_time(term, taken, monkeypatch):
    monkeypatch.setenv("TZ", "CET-1")
    timeline(0.5, 1, 1.5, 2, 100, 3600)
    assert counts(f"time:{term}") == {"app": taken}


@pytest.mark.parametrize("term", [
    "5", "2-1", "1-1", "x-", "1-2-3", "1h5-", "25:00-", "1:60-", "2023-02-30-", "2023-13-01-", ".-",
    "1e3-", "@-", "9" * 200 + "-", "03:10-03:00", "03:00-03:00", "18:00-09:00",
    "2023-11-14T23:20-23:10", "23:20-2023-11-14T23:10", "2023-11-14T23:10-23:20Z"])
def test_a_bad_time_is_explained(term):
    timeline(1)
    assert opreport(f"time:{term}", status=1).stderr.startswith("opreport error: time:")


def test_a_time_without_samples_tells_the_extent(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    timeline(1, 2.5)
    error = opreport("time:7-8", status=1).stderr
    assert error.startswith(TOO_STRICT) and "2023-11-14T22:13:20" in error and "2.500 s" in error
    opreport("time:-22:00", status=1)


def test_slices_go_whole_by_their_middle():
    session = Session(binned=True)
    image = session.image("/opt/app")
    for index in range(3):
        for second in 0, 4.9:
            session.sample(image, 0, 10**index, time=START + int((5 * index + second) * SECOND))
        session.add("flush")
    session.write()
    assert counts("time:4-11") == {"app": 20} and counts("time:2-13") == {"app": 222}
    assert "slices of up to 4.9 s" in opreport("time:4-11").stderr
    assert not opreport("time:5-10").stderr


def segments(*moments):
    """A segment for each time in UTC. The nth has 2**n samples."""
    times = [int(datetime.fromisoformat(f"{moment}+00:00").timestamp()) * SECOND
             for moment in moments]
    for index, time in enumerate(times):
        session = Session(start=times[0])
        session.sample(session.image("/opt/app"), 0, 2**index, time=time).write()


def test_a_clock_time_is_its_latest_occurrence_with_samples(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1")
    segments("2025-03-01T02:05", "2025-03-01T22:59", "2025-03-01T23:01", "2025-03-02T02:05",
             "2025-03-03T11:00")
    for term, taken in {"03:00-03:10": 8, "3:00-3:10": 8, "02:00-02:10Z": 8, "23:50-00:10": 6,
                        "23:50-24:00": 2, "00:00-00:10": 4, "2025-03-01T03:00-03:10": 1,
                        "2025-03-01 02:00Z-02:10": 1, "03:00-2025-03-01T03:10": 1,
                        "2025-03-01T23:50-00:10": 6, "11:00-": 16, "13:00-": 16, "-13:00": 15,
                        "2025-03-01-2025-03-02": 3}.items():
        assert counts(f"time:{term}") == {"app": taken}, term
    assert "This is the latest, from 2025-03-02T03:00:00 CET" in opreport("time:3:00-3:10").stderr
    assert not opreport("time:23:50-00:10").stderr
    assert "does not end later" in opreport("time:5m-03:06", status=1).stderr


@pytest.mark.parametrize("term, taken", [
    ("2025-03-30T01:50-03:10", 2 + 4), ("2025-03-30T01:50-02:30", 2), ("2025-03-30T02:30-03:10", 4),
    ("02:00-02:10", 32), ("2025-10-26T02:00-02:10", 32), ("2025-10-26T00:00Z-00:10", 16),
    ("01:50-02:10", 8 + 16), ("01:50-03:10", 8 + 16 + 32 + 64), ("2025-10-26-2025-10-27", 120)])
def test_summer_time(term, taken, monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    segments("2025-03-29T01:05", "2025-03-30T00:55", "2025-03-30T01:05", "2025-10-25T23:55",
             "2025-10-26T00:05", "2025-10-26T01:05", "2025-10-26T02:05")
    assert counts(f"time:{term}") == {"app": taken}


def test_a_time_that_the_clock_skipped_is_that_of_the_day_before(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    segments("2025-03-29T01:05", "2025-03-30T00:55", "2025-03-30T01:05")
    assert counts("time:02:00-02:10") == {"app": 1}


def test_only_the_losses_and_notes_of_the_range_are_stated():
    for hour in range(2):
        session = Session().add("note", f"of hour {hour}")
        for minute in range(2):
            time = START + (3600 * hour + 60 * minute + 1) * SECOND
            session.sample(session.image("/opt/app"), 0, 90, time=time)
            session.add("loss", 1, 10 + 2 * hour + minute, time).add("flush")
        session.write()
    said = opreport("time:1h-1h1m").stderr
    assert "12 of 102 samples" in said and "of hour 1" in said and "of hour 0" not in said
    run("oparchive", "--session-dir=data", "-o", "packed", "time:1h-")
    said = run("opreport", "archive:packed", "time:1h-1h1m").stderr
    assert "25 of 115 samples" in said and "losses have no times" in said


@pytest.mark.parametrize("sessions", ["early,late", "late,early"])
def test_a_late_name_is_found_in_the_index_of_another_session(sessions):
    for index, name in enumerate(["early", "late"]):
        session = Session(binned=True)
        memory = session.image("anon", ANONYMOUS, where=(100, 0x1000, 0x2000))
        session.sample(memory, 16 * index, 5, session.thread(session.image("/opt/app")),
                       time=START + (1 + 100 * index) * SECOND)
        if index:
            session.add("code", 1, 0x1000, 16, 0, 0, "late")
        session.write(name=name)
    assert counts("-l", f"session:{sessions}", "time:1-2") == {"late": 5}


def with_code(second, *names, name="current", pid=100):
    """A segment with five samples in a process's generated code, and names for them."""
    session = Session(binned=True)
    memory = session.image("anon", ANONYMOUS, where=(pid, 0x1000, 0x2000))
    session.sample(memory, 0, 5, session.thread(session.image("/opt/app"), pid),
                   time=START + second * SECOND)
    for text in names:
        session.add("code", 1, 0x1000, 16, 0, second, text)
    session.write(name=name)


def test_damage_where_a_name_is_sought_draws_a_warning():
    with_code(1, "stale")
    with_code(100, "right")
    assert counts("-l", "time:1-2") == {"right": 5}
    last = max(pathlib.Path("data/samples/current").glob("*.oprism"))
    last.write_bytes(last.read_bytes().replace(b"right", b"wrong"))
    assert "such names may be missing or out of date" in opreport("-l", "time:1-2").stderr


@pytest.mark.parametrize("other", ["current", "saved"])
def test_an_archive_has_the_late_names_of_its_report(other):
    with_code(1)
    with_code(100, "late", name=other)
    with_code(200, "another's", pid=101)
    terms = [f"time:@{START // SECOND}-@{START // SECOND + 50}",
             f"time:@{START // SECOND + 150}-@{START // SECOND + 250}",
             "session:" + ",".join({"current", other})]
    run("oparchive", "--session-dir=data", "-o", "packed", *terms)
    assert counts("-l", *terms) == {"late": 5, "another's": 5}
    packed = run("opreport", "-l", "archive:packed").stdout
    assert packed == opreport("-l", *terms).stdout


def test_a_wait_and_a_late_name_are_found_outside_the_range():
    for index in range(3):
        session = Session()
        memory = session.image("anon", ANONYMOUS, where=(100, 0x1000, 0x2000))
        thread = session.thread(session.image("/opt/app"))
        time = START + (1 + 100 * index) * SECOND
        if index == 0:
            session.sample(memory, 0, 120, thread, weight=120 * SECOND, state=BLOCKED, time=time)
        else:
            session.sample(memory, 0, 1000, thread, time=time)
        if index == 2:
            session.add("code", 1, 0x1000, 16, 0, 0, "late")
        session.write()
    assert counts("-l", "time:100-110") == {"late": 1010}
    assert counts("-l", "time:1-2") == {"late": 1}


def test_rolled_up_and_deleted_times_are_pointed_out(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    session = Session(binned=True)
    for second in range(40, 220):  # from 22:14
        session.sample(session.image("/opt/app"), 0, 1, time=START + second * SECOND)
        if second % 5 == 4:
            session.add("flush")
    session.write()
    run("make_week", "roll", "data/samples/current", "60")
    assert counts("time:22:15-22:16") == counts("time:22:14:50-22:16:10") == {"app": 60}
    said = opreport("time:22:14:50-22:16:10").stderr
    assert "slices of up to 59 s" in said and "off by up to 10 s" in said
    pathlib.Path("data/samples/current/expired").write_text(f"{START} {START + 40 * SECOND}\n")
    gone = "samples from 2023-11-14T22:13:20 UTC to 2023-11-14T22:14:00 UTC have been deleted"
    assert gone in opreport().stderr and gone in opreport("time:22:10-22:15").stderr
    assert gone in opreport("time:22:13-22:14", status=1).stderr
    assert not opreport("time:22:14-22:16").stderr


@needs("zstd")
def test_a_rolled_up_segment_follows_the_specification(work):
    session = Session(binned=True)
    for second in range(40, 160, 5):
        session.sample(session.image("/opt/app"), 0, 1, time=START + second * SECOND)
        session.add("loss", 1, 2, START + second * SECOND).add("flush")
    session.write()
    run("make_week", "roll", "data/samples/current", "60")
    read = SecondReader(work / "data/samples/current")
    assert [(row[1], row[8]) for row in read.samples] == [(START + 40 * SECOND, 12),
                                                          (START + 100 * SECOND, 12)]
    assert read.losses == {1: 48}


def test_more_segments_than_descriptors():
    timeline(1)
    original, = pathlib.Path("data/samples/current").iterdir()
    for index in range(1100):
        original.with_name(f"{index}.oprism").hardlink_to(original)
    for terms in [], ["time:0-2"]:
        assert "1101 " in opreport(*terms, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (32, 32))).stdout


@pytest.fixture
def threads(work):
    """Recorded without any separation."""
    session = Session(separate=0)
    app, library = session.image("/opt/app"), session.image("/lib/libx.so")
    main = session.thread(app, 10, 10, "app")
    worker = session.thread(app, 10, 11, "a/long-worker-n")
    session.sample(app, 0, 1, main, cpu=0).sample(library, 0, 2, main, cpu=1)
    session.sample(app, 0, 4, worker, cpu=1).write()


def test_comm(threads):
    assert counts("comm:app") == {"app": 1, "libx.so": 2}
    assert counts("comm:*worker*") == counts("comm:a/long-worker-name") == {"app": 4}
    assert "Thread names with samples: a/long-worker-n, app" in opreport("comm:x", status=1).stderr


def test_separate(threads):
    def cells(*args):
        return [row[:-1:2] + row[-1:] for row in rows(*args)]
    assert cells() == [["5", "app"], ["2", "libx.so"]]
    assert cells("--separate=lib") == [["7", "app"], ["5", "app"], ["2", "libx.so"]]
    assert cells("--separate=thread") == [["2", "0", "libx.so"], ["1", "4", "app"]]
    assert cells("--separate=cpu") == [["1", "4", "app"], ["0", "2", "libx.so"]]
    assert cells("--separate=thread,cpu,lib")[0] == ["1", "2", "4", "app"]
    report = opreport("--separate=thread,cpu").stdout
    assert "Processes with a thread ID of 11, on CPU 1\n" in report
    assert "     tid:10 cpu:0|     tid:10 cpu:1|     tid:11 cpu:1|\n" in report
    assert "thread ID of 11" in opannotate("-s", "--separate=thread").stdout


def test_separate_none_forgets_the_recorded_default():
    session = Session()
    session.sample(session.image("/lib/libx.so"), 0, 2, session.thread(session.image("/opt/app")))
    session.write()
    assert len(rows()) == 2 and counts("--separate=none") == {"libx.so": 2}
