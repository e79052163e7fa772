# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures that every test can use."""
import pathlib
import shutil
import signal
import tempfile

import pytest

from browser import CHROMIUM, Browser

TEST_SECONDS = 240

# A shell's background job ignores these, and so would every program that a test interrupts.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture
def work(monkeypatch):
    """A fresh current directory, which is also the home, and which every user can enter."""
    path = pathlib.Path(tempfile.mkdtemp(prefix="oprism-test-")).resolve()
    path.chmod(0o755)
    monkeypatch.chdir(path)
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(scope="module")
def chromium():
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    with Browser() as tab:
        yield tab


@pytest.fixture
def page(chromium, work):
    """A tab. The last page that it opens must throw nothing, and ask for nothing but files."""
    yield chromium
    assert not chromium.errors
    assert all(url.startswith(("file:", "data:", "blob:")) for url in chromium.requests)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    """A test that hangs fails. The alarm repeats, in case the test's cleaning up hangs too."""
    def give_up(*_):
        pytest.fail(f"it has run for over {TEST_SECONDS} s")

    if item.path.parent.name != "guest":
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, TEST_SECONDS, 10)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The arm64 guests come last, which gives `tests/run --all` time to build for them."""
    items.sort(key=lambda item: item.path.name == "test_arm64.py")


def pytest_unconfigure(config):
    """Ends the run with one line of totals."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        def count(*outcomes):
            return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)
        print(f"{count('passed')} passed, {count('failed', 'error')} failed, "
              f"{count('skipped')} skipped")
