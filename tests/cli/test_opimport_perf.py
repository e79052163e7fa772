# SPDX-License-Identifier: GPL-2.0-or-later
"""opimport beside the real perf, on its recordings."""
import os
import pathlib
import signal
import subprocess
import time

import pytest

from perf_files import opimport, our_counts, perf_counts, samples, tally
from recorders import IS_ROOT, MARKS, under
from reports import counts, folded, opexport, opreport
from support import TESTS, build, needs, program, run

pytestmark = [*MARKS, needs("perf")]
PUBLIC = pathlib.Path(os.environ.get("OPRISM_PUBLIC_DATA", TESTS.parent.parent / "shared/public"))
# perf takes a second to end the thread that watches for BPF programs.
RECORD = ["perf", "record", "-q", "--no-bpf-event"]
CLOCK = ["-e", "cpu-clock"]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    return build("split.c", tmp_path_factory.mktemp("built") / "split", "-O0")


def record(*args, cache=False):
    run(*RECORD, *["--no-buildid-cache"] * (not cache), "-o", "perf.data", *args)


def stacks():
    return {tuple(stack.split(";")): count for stack, count in folded("--no-inlines").items()}


def assert_equal_to_perf():
    assert our_counts() == perf_counts()
    assert sum(our_counts().values()) > 20


@pytest.mark.parametrize("options", [
    "-e cpu-clock -z --sample-cpu",
    "-e cpu-clock/call-graph=fp/,page-faults/period=1/,task-clock -d",
    "-e {cpu-clock,page-faults}:S",
    "-e cpu-clock --per-thread --buildid-mmap"])
def test_counts_equal_those_of_perf(split, options):
    record(*options.split(), split, 3)
    assert "not imported" not in opimport("perf.data").stderr
    assert_equal_to_perf()
    assert "heavy" in counts("-l")


def test_many_processes(split):
    record(*CLOCK, build("spawner.c"), 20, 0, split, "/bin/true")
    opimport("perf.data")
    assert_equal_to_perf()


def test_each_sample_is_as_perf_script_has_it(split):
    began = time.time_ns()
    record(*CLOCK, "-k", "mono", "--sample-cpu", split, 3)
    ended = time.time_ns()
    opimport("perf.data")
    theirs = [line.split() for line in run("perf", "script", "--ns", "-F",
                                           "comm,tid,cpu,time,period").stdout.splitlines()]
    ours = samples()
    offset = ours[0].time - int(theirs[0][3].strip(":").replace(".", ""))
    assert [(each.comm, each.tid, int(each.cpu), each.time - offset, each.weight)
            for each in ours] == [(comm, int(tid), int(cpu.strip("[]")),
                                   int(when.strip(":").replace(".", "")), int(period))
                                  for comm, tid, cpu, when, period in theirs]
    assert began < ours[0].time < ours[-1].time < ended


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_stacks_of_a_binary_that_has_been_rebuilt(method):
    deep = build("deep.c", "deep", *["-O0"] * (method == "fp"))
    record(*CLOCK, "--call-graph", method, deep, 3, 5, cache=True)
    deep.unlink()
    build("split.c", "deep")
    opimport("perf.data")
    assert_equal_to_perf()
    assert under(stacks(), "main", *["descend"] * 4, "leaf") >= 0.95 * counts("-l")["leaf"] > 10
    for view in "-l", "-c", "--tree":
        assert "warning" not in opreport(view).stderr.lower()


def test_a_copy_that_is_too_short_is_marked():
    record(*CLOCK, "--call-graph", "dwarf,4096", build("deep.c"), 20, 3)
    opimport("perf.data")
    assert {stack[0] for stack in stacks() if stack[-1] == "leaf"} == {"[truncated]"}
    assert "the copy of the stack ended" in opreport().stderr


@pytest.mark.skipif(not IS_ROOT, reason="needs root")
@pytest.mark.parametrize("options", [[], ["--no-buildid"]])
def test_kernel_names_equal_those_of_perf(options):
    record(*CLOCK, *options, "-g", "dd", "if=/dev/urandom", "of=/dev/null", "bs=4k", "count=5000")
    opimport("perf.data")
    theirs = run("perf", "script", "-G", "-F", "ip,sym").stdout.split()[1::2]
    name, count = next(iter(counts("-l").items()))
    assert theirs.count(name) == count > 5
    assert under(stacks(), "vfs_read") >= count
    os.utime("perf.data", (1e9, 1e9))  # of an earlier boot
    assert ("kernel samples have no names" in opimport("perf.data").stderr) == bool(options)


def test_an_interrupted_pipe_is_imported_to_its_end(split):
    perf = subprocess.Popen([*RECORD, *CLOCK, "-o", "-", "-m", "1", split, "10000"],
                            stdout=subprocess.PIPE)
    with perf, subprocess.Popen([program("opimport"), "--session-dir=data", "-"],
                                stdin=perf.stdout) as importer:
        try:
            deadline = time.monotonic() + 60
            while not list(pathlib.Path("data").glob("binaries/build-id-*")):
                assert time.monotonic() < deadline
                time.sleep(0.02)
            importer.send_signal(signal.SIGINT)
        finally:
            perf.send_signal(signal.SIGINT)
    assert importer.returncode == 0
    assert sum(tally("event").values()) > 20 and "partial" not in opreport().stderr


def test_the_file_of_a_killed_perf(split):
    with subprocess.Popen([*RECORD, *CLOCK, "-o", "perf.data", "-m", "1", split, "10000"],
                          start_new_session=True) as perf:
        try:
            deadline = time.monotonic() + 60
            while not os.path.exists("perf.data") or os.path.getsize("perf.data") < 20000:
                assert time.monotonic() < deadline
                time.sleep(0.02)
        finally:
            os.killpg(perf.pid, signal.SIGKILL)
    assert "perf did not finish" in opimport("perf.data").stderr
    assert counts("-l")["heavy"] > 20


def test_the_remedy_for_a_directory_works(split):
    if run(*RECORD, "-o", "perf.data", *CLOCK, "--threads", split, 3, status=None).returncode:
        pytest.skip("this perf has no --threads")
    for path in "perf.data", "perf.data/data":
        assert "perf inject -b -i DIRECTORY | opimport -" in opimport(path, status=1).stderr
    run("sh", "-c", f"perf inject -b -i perf.data | {program('opimport')} --session-dir=data -")
    assert_equal_to_perf()


@pytest.mark.skipif(not PUBLIC.is_dir(), reason=f"{PUBLIC} is absent; set OPRISM_PUBLIC_DATA")
@pytest.mark.parametrize("name, total", [
    ("perf.data.callgraph-3.8", 1768), ("perf.data.lost_samples-4.4", 191),
    ("perf.data.hybrid_topology", 7), ("perf.data.piped.header_features_aligned-6.12", 9),
    ("sleep.compressed.data", 8), ("sleep.compressed2.data", 7)])
def test_recordings_of_other_machines(name, total):
    told = opimport(PUBLIC / name).stderr
    assert f"Imported {total} samples" in told and "not imported" not in told
    if not name.startswith("sleep"):  # which perf 6.1 cannot read
        assert our_counts() == perf_counts(PUBLIC / name)
    assert not os.path.exists("data/binaries")
    assert "[" in opexport("--format=script").stdout
