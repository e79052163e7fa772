# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs each cmocka program beside this file."""
import pytest

from support import BUILD, TESTS, run


@pytest.mark.parametrize("name", sorted(path.stem for path in TESTS.glob("unit/test_*.c")))
def test_unit(name, work):
    binary = BUILD / "obj/tests/unit" / name
    if not binary.exists():
        pytest.skip("cmocka was not found by configure")
    done = run(binary)
    assert "[  PASSED  ]" in done.stderr and "SKIPPED" not in done.stderr
