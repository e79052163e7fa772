# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds the programs under test, runs them and builds workloads."""
import os
import pathlib
import shutil
import subprocess

import pytest

TESTS = pathlib.Path(__file__).resolve().parent
BUILD = pathlib.Path(os.environ.get("OPRISM_BUILD", TESTS.parent))
WORKLOADS = TESTS / "workloads"
# A sanitizer's finding must not pass for an expected failure.
SANITIZER_STATUS = 99
os.environ["UBSAN_OPTIONS"] = f"exitcode={SANITIZER_STATUS}"
# GCC 12's runtime misreads a dlopened library's thread-local block if that lies 16 bytes into a
# page, and its leak check then crashes (google/sanitizers#1322). It scans those blocks anyway.
os.environ["ASAN_OPTIONS"] = f"exitcode={SANITIZER_STATUS}:intercept_tls_get_addr=0"
# Reports ask no server but those that a test starts.
os.environ.pop("DEBUGINFOD_URLS", None)


def program(name):
    """The path of one of our commands or test tools; any other name is returned as it is."""
    for folder in ("bin", "obj/tests/tools"):
        if "/" not in str(name) and (BUILD / folder / name).exists():
            return str(BUILD / folder / name)
    return str(name)


def run(name, *args, status=0, timeout=120, **options):
    """Runs a command to its end. `status` is the exit status to expect, or None for any."""
    done = subprocess.run([program(name), *map(str, args)], capture_output=True, text=True,
                          errors="surrogateescape", timeout=timeout, **options)
    report = f"{done.args} ended with {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert done.returncode >= 0 and done.returncode != SANITIZER_STATUS, report
    assert status is None or done.returncode == status, report
    return done


def build(source, output=None, *flags, compiler="gcc"):
    """Compiles a file, by default of tests/workloads, into the current directory."""
    output = pathlib.Path(output or pathlib.Path(source).stem).resolve()
    run(compiler, "-O2", "-g", "-o", output, WORKLOADS / source, *flags)
    return output


def build_go(*args):
    """Without fetching anything."""
    run("go", "build", *args,
        env={**os.environ, "GOFLAGS": "", "GOPROXY": "off", "GOTOOLCHAIN": "local"})


def needs(tool):
    """Marks a test that uses another program."""
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not installed")
