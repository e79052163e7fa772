# SPDX-License-Identifier: GPL-2.0-or-later
"""Containers and services: cgroups of the tests' own, and PID namespaces."""
import contextlib
import gzip
import os
import pathlib
import shutil
import signal
import subprocess
import time

import pytest

from recorders import (MARKS, as_root, assert_shares, counts, folded, operf, recording, started,
                       under)
from support import TESTS, build, program, run

pytestmark = [*MARKS, as_root]


class Cgroups:
    def __init__(self, mount):
        self.name = f"oprism-test-{os.getpid()}"
        self.top = mount / self.name

    def make(self, path):
        (self.top / path).mkdir(parents=True)
        return f"/{self.name}/{path}"

    def enter(self, path):
        """What runs a command in the cgroup."""
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.top / path]

    def remove(self, path=""):
        for folder, _, _ in os.walk(self.top / path, topdown=False):
            for _ in range(100):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)
                if not os.path.exists(folder):
                    break
                time.sleep(0.02)


@pytest.fixture
def cgroups():
    mounts = [line.split() for line in pathlib.Path("/proc/self/mounts").read_text().splitlines()]
    found = ([path for _, path, _, options, *_ in mounts if "perf_event" in options.split(",")]
             + [path for _, path, kind, *_ in mounts if kind == "cgroup2"])
    if not found or not os.access(found[0], os.W_OK):
        pytest.skip("no cgroup can be made here")
    made = Cgroups(pathlib.Path(found[0]))
    yield made
    made.remove()


def burner(name):
    """It takes as many milliseconds of CPU time as its argument says, in the function `name`."""
    source = pathlib.Path(f"{name}.c").resolve()
    source.write_text("#include <stdlib.h>\n#include <time.h>\n"
                      f"__attribute__((noinline)) void {name}(void) {{\n"
                      "  for (volatile int i = 0; i < 300000; i++) {}\n}\n"
                      "int main(int count, char **words) {\n"
                      f"  while (clock() < 1000 * atol(words[1])) {name}();\n}}\n")
    return build(source, name)


def test_only_the_cgroup_and_those_below_it_are_sampled(cgroups):
    service = cgroups.make("web.service")
    cgroups.make("web.service/workers")
    cgroups.make("web.service2")
    parent, worker, stranger = map(burner, ("parent", "worker", "stranger"))
    with started(*cgroups.enter("web.service2"), stranger, 60000):
        with recording("-g", "-F", 1000, "--cgroup", cgroups.top / "web.service") as profiler:
            run(*cgroups.enter("web.service"), parent, 200)
            run(*cgroups.enter("web.service/workers"), worker, 600)
            profiler.send_signal(signal.SIGINT)
            assert profiler.wait() == 0
    found = counts("-l")
    assert "stranger" not in found and "stranger" not in counts()
    assert_shares(found, parent=25, worker=75)
    assert 400 < found["worker"] < 900
    assert under(folded(), "main", "worker") > 0.95 * found["worker"]
    assert f"confined to the cgroup {service}." in run("opreport").stderr


def test_samples_are_selected_by_the_cgroup_of_their_moment(cgroups):
    first, second = cgroups.make("first.scope"), cgroups.make(r"deep/a\x2db.scope")
    mover, brief = burner("mover"), burner("brief")
    # The last cgroup has gone before the recorder looks at its samples.
    operf("-F", 2000, "sh", "-c", f"""
        ({' '.join(map(repr, map(str, cgroups.enter('first.scope'))))} {mover} 400) &
        until [ "$(cut -d ' ' -f 14 /proc/$!/stat)" -ge 20 ]; do sleep 0.01; done
        echo $! >'{cgroups.top}/deep/a\\x2db.scope/cgroup.procs'; wait
        mkdir {cgroups.top}/gone
        sh -c 'echo $$ >{cgroups.top}/gone/cgroup.procs; exec {brief} 15'
        rmdir {cgroups.top}/gone""")
    before, after = (counts("-l", f"cgroup:{path}")["mover"] for path in (first, second))
    assert before > 200 and after > 20 and before + after == counts("-l")["mover"]
    for spelling in (first[1:], f"{first}/", "first.scope", "fir*", f"/sys/fs/cgroup{first}",
                     f"{cgroups.name}/*.scope"):
        assert counts("-l", f"cgroup:{spelling}")["mover"] == before, spelling
    assert counts("-l", "cgroup:deep")["mover"] == after
    assert counts("-l", "cgroup:first.scope,deep")["mover"] == before + after
    assert counts("-l", "cgroup:gone")["brief"] == counts("-l")["brief"] > 0
    assert counts("cgroup:/") == counts()
    said = run("opreport", "cgroup:first", status=1).stderr
    assert "Cgroups with samples" in said and first in said
    run("opexport", "--format=pprof", "-o", "profile.gz")
    assert first.encode() in gzip.open("profile.gz").read()


def test_the_daemon_follows_a_service_through_restarts(cgroups):
    service = f"/{cgroups.name}/db.service"
    control = ("opcontrol", "--session-dir=oprofile_data")
    try:
        said = run(*control, "--start", "--event=TIMER", f"--cgroup={service}").stderr
        assert "sampling begins when there is" in said
        assert f"Cgroup: {service}\n" in run(*control, "--status").stdout
        for name in "early", "late":
            cgroups.make("db.service")
            time.sleep(0.3)
            run(*cgroups.enter("db.service"), burner(name), 400)
            cgroups.remove("db.service")
    finally:
        run(*control, "--shutdown", status=None)
    assert_shares(counts("-l"), early=50, late=50)
    assert set(counts("-m", "lib", f"cgroup:{service}")) == set(counts("-m", "lib"))
    run(*control, "--cgroup=all")
    assert "Cgroup" not in run(*control, "--status").stdout


def test_a_wrong_cgroup_is_refused_with_those_that_are_meant(cgroups):
    name = f"docker-{os.getpid()}.scope"
    one, other = cgroups.make(f"one/{name}"), cgroups.make(f"other/{name}")
    for text in name, name[:-3]:
        said = operf(f"--cgroup={text}", "true", status=1).stderr
        assert one in said and other in said
    cgroups.remove("other")
    operf(f"--cgroup={name}", *cgroups.enter(f"one/{name}"), burner("inside"), 100)
    assert counts("-l")["inside"] > 20
    assert "name one thing" in operf(f"--cgroup={one}", "-p", os.getpid(), status=1).stderr
    assert "cgroup:" in operf(f"--cgroup={one}", "--backend=module", "true", status=1).stderr


def test_no_spelling_leads_to_another_cgroup(cgroups):
    service = cgroups.make("a b'$c\x1b[2J")
    control = ("opcontrol", "--session-dir=oprofile_data")

    def stored():
        return run(*control, "--status", status=None).stdout

    for text in "..", ".", f"0::/../..{service}", "/a\nb":
        assert "needs a path" in run(*control, f"--cgroup={text}", status=1).stderr
        assert "needs a path" in operf(f"--cgroup={text}", "true", status=1).stderr
    for text in f"/sys/fs/cgroup{service}", f"/{cgroups.top}/../{service}/", f"0::{service}":
        run(*control, "--cgroup=all")
        run(*control, f"--cgroup={text}")
        assert f"Cgroup: /{cgroups.name}/a b'$c\\x1b[2J\n" in stored()
    assert "--cgroup needs perf_event" in operf(f"--cgroup={service}", "--backend=process", "true",
                                                status=1).stderr


def test_a_recording_without_cgroups_says_so():
    shutil.copytree(TESTS / "data/format-1", "oprofile_data/samples/current")
    assert "knows no cgroups" in run("opreport", "cgroup:/", status=1).stderr


@pytest.fixture(params=["own-proc", "outer-proc"])
def inside(request):
    """Runs a script in a new PID namespace, with a /proc of its own or with the machine's."""
    words = ["unshare", "--pid", "--fork", "--kill-child",
             *["--mount-proc"] * (request.param == "own-proc")]
    if subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("PID namespaces are not available")
    return lambda script: run(*words, "sh", "-c", f'operf() {{ "$0" -e TIMER "$@"; }}; {script}',
                              program("operf"))


def test_a_command_and_a_process_in_a_pid_namespace(inside):
    busy = burner("busy")
    inside(f"{busy} 500 & operf -g -p $!; operf -g --append {burner('fresh')} 200")
    stacks = folded()
    assert under(stacks, "main", "busy") > 100 and under(stacks, "main", "fresh") > 100
    assert counts("-l", "tgid:2")["busy"] == counts("-l")["busy"]


def test_the_machine_from_a_pid_namespace(inside):
    with started(burner("outer"), 60000):
        inside(f"{burner('inner')} 60000 & sleep 0.1; operf -s sleep 0.6")
    done = run("opreport", "-l")
    found = counts("-l")
    assert found["inner"] > 30 and "outer" not in found and "lost" not in done.stderr.lower()
    assert counts("comm:[outside]")["[outside]"] > 30
