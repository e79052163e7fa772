# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures that every test can use."""
import pathlib
import shutil
import tempfile

import pytest

from browser import CHROMIUM, Browser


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
