# SPDX-License-Identifier: GPL-2.0-or-later
"""Gives each fuzz target its corpus: the seeds, and every input that has shown a fault."""
import re

import pytest

from support import BUILD, TESTS, run

NAMES = sorted(path.stem.removeprefix("fuzz_") for path in TESTS.glob("fuzz/fuzz_*.c"))
CORPUS = TESTS / "fuzz/corpus"


@pytest.mark.parametrize("name", NAMES)
def test_the_corpus_is_replayed(name, work):
    inputs = sorted(path for path in (CORPUS / name).rglob("*") if path.is_file())
    assert inputs, f"fuzz_{name}.c has no corpus; put some inputs in {CORPUS / name}"
    done = run(BUILD / f"obj/tests/fuzz/fuzz_{name}", *inputs)
    # The count is replay.c's, or else libFuzzer's.
    assert (done.stdout.endswith(f"replayed {len(inputs)}\n")
            or len(re.findall(r"^Executed ", done.stderr, re.M)) == len(inputs))


def test_each_corpus_has_its_target():
    assert {path.name for path in CORPUS.iterdir() if path.is_dir()} <= set(NAMES)
