# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing samples by time and thread name, and separating them when the report is made."""
import pytest

from reports import TOO_STRICT, Session, counts, opannotate, opreport, rows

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
    "1e3-", "@-", "9" * 200 + "-"])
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
