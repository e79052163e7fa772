# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures that every test can use."""
import pathlib
import shutil
import tempfile

import pytest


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
