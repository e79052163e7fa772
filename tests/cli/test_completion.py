# SPDX-License-Identifier: GPL-2.0-or-later
"""Presses Tab in a real bash, whose bash-completion loads the installed file on demand."""
import os
import pathlib
import pty
import re
import select
import shlex
import subprocess

import pytest

from helps import COMMANDS, invocations, options, verbs
from support import BUILD, TESTS, run

LOADER = pathlib.Path("/usr/share/bash-completion/bash_completion")
pytestmark = pytest.mark.skipif(not LOADER.exists(), reason="bash-completion is not installed")
needs_tracefs = pytest.mark.skipif(
    "optrace" not in COMMANDS or not os.access("/sys/kernel/tracing/events/sched", os.R_OK),
    reason="there is no optrace, or tracefs cannot be read")
HOSTILE = ["a$(touch ran)", "b`touch ran`", "c d;touch ran", "d'e\"f\\", "e*[x]!!", "f:g=h", "g'"]
STARTUP = f"""PS1=; unset HISTFILE; . {LOADER}
bind 'set enable-bracketed-paste off'
bind -x '"\\C-t": printf "\\1%s\\2" "$READLINE_LINE"; READLINE_LINE='
complete -W 'its-own' other
"""


class Shell:
    def __init__(self, home):
        self.home = home
        self.terminal, slave = pty.openpty()
        self.bash = subprocess.Popen(
            ["setsid", "-c", "bash", "--rcfile", home / ".start", "-i"], cwd=home,
            stdin=slave, stdout=slave, stderr=slave,
            env={"PATH": f"{BUILD}/bin:/usr/bin:/bin", "HOME": str(home), "TERM": "dumb",
                 "XDG_DATA_DIRS": f"{home}/.share", "INPUTRC": "/dev/null", "COLUMNS": "500",
                 "BASH_COMPLETION_COMPAT_DIR": "/none", "ASAN_OPTIONS": "detect_leaks=0"})
        os.close(slave)
        os.write(self.terminal, b"printf '\\2'\n")
        self.read()

    def read(self):
        shown = b""
        while b"\2" not in shown:
            assert select.select([self.terminal], [], [], 60)[0], shown
            shown += os.read(self.terminal, 65536)
        self.shown = shown.decode()
        assert "bash:" not in self.shown

    def press(self, keys):
        """The line that these keys leave."""
        os.write(self.terminal, keys.encode() + b"\x14")
        self.read()
        return re.search("\1(.*)\2", self.shown, re.S)[1]

    def offers(self, line):
        """What readline would put in place of its last word."""
        start = len(re.sub(r"[^ =:]*$", "", line))
        return set(shlex.split(self.press(line + "\x1b*")[start:]))


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    run("env", "-u", "MAKEFLAGS", "make", "-s", "-C", BUILD, "install-completion",
        f"datadir={home}/.share")
    (home / ".start").write_text(STARTUP)
    for folder in ("oprofile_data/samples/current", "oprofile_data/samples/previous", "src/sub",
                   "my dir/samples/saved", "packed/var/lib/oprofile/samples/boxed", "odd",
                   *(f"evil/samples/{name}" for name in HOSTILE)):
        (home / folder).mkdir(parents=True)
    for file in "src/prog", "src/prog.c", "trace.dat", *(f"odd/{name}" for name in HOSTILE):
        (home / file).touch()
    (home / "src/prog").chmod(0o755)
    shell = Shell(home)
    yield shell
    shell.bash.kill()
    shell.bash.wait()
    os.close(shell.terminal)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_verb_and_flag(shell, command):
    if verbs(command):
        assert shell.offers(f"{command} ") == {*verbs(command), "--help", "--version"}
    for words in invocations(command):
        assert {flag.rstrip("=") for flag in shell.offers(" ".join(words) + " -")} == {
            names[-1] for names in options(*words)}


# Tab is pressed at the bar, and adds what follows it.
@pytest.mark.parametrize("case", [
    "operf --sess|ion-dir=", "operf --callg|raph ", "operf -g| ", "opcontrol --shut|down ",
    "operf --unwind=c|opy ", "operf --unwind c|opy ", "opreport --tree=|callers ",
    "opreport --tree stat|e:", "opreport -ls sample,app|-name ", "opreport -Dsm|art ",
    "operf -e page-f|aults ", "operf --events=TIMER:100000,minor|-faults ",
    "opcontrol --event=def|ault ", "ocount -e task-c|lock ", "ophelp softw|are ",
    "operf -e uprobe:src/prog.|c ", "opreport event:TIM|ER ", "opreport state:b|locked ",
    "opreport session:current,p|revious ", "opreport --diff prev|ious ",
    "opreport --session-dir='my dir' session:|saved ",
    "opreport --session-dir ~/my\\ dir session:s|aved ", "opreport archive:packed session:|boxed ",
    "opreport archive:pa|cked/", "opreport image:src/prog.|c ", "opreport 'image:src/prog.|c' ",
    "opreport --session-dir=my|\\ dir/", "opannotate -d odd,src/|sub/", "operf -d tr|",
    "opreport --threshold=|", "opimport tra|ce.dat ", "opreport -l 2>tra|ce.dat ",
    "operf -g src/p|rog ", "operf -F 99 -- opgpr|of ", "operf --unwind=fp other |its-own ",
    "operf -e TIMER:100000 opreport --merge=un|itmask ", "nice opreport session:c|urrent ",
    "opcalls rep|", "opcalls repl|ay ", "opcalls --auto|-args ", "opcalls src/p|rog ",
    "opcalls record -a src/p|rog ", "opcalls replay -f +ela|psed ", "opcalls live -f mod|ule ",
])
def test_tab(shell, case):
    assert shell.press(case.split("|")[0] + "\t") == case.replace("|", "")


def test_processes(shell):
    assert str(os.getpid()) in shell.offers(f"operf --pid={os.getpid()}")


def test_a_command_that_is_given_by_its_path(shell):
    assert shell.offers(f"{BUILD}/bin/operf -e page-f") == {"page-faults"}


def test_a_second_tab_lists_bare_names(shell):
    assert shell.press("opreport image:src/\t\t") == "opreport image:src/"
    assert re.search(r"\nprog +prog\.c +sub/", shell.shown)


def test_cgroups(shell):
    top = pathlib.Path("/sys/fs/cgroup")
    top /= "" if (top / "cgroup.controllers").exists() else "unified"
    names = sorted(path.parent.name for path in top.glob("*/cgroup.controllers"))
    if not names:
        pytest.skip("there is no cgroup of version 2 below the root")
    assert f"/{names[0]}/" in shell.offers("opreport cgroup:/")


def test_the_cursor_may_be_within_the_line(shell):
    assert shell.press("opreport session:p -l" + "\2" * 3 + "\t") == "opreport session:previous -l"


@pytest.mark.parametrize("line, values", [
    ("opreport --sort=", "sample image app-name symbol debug vma"),
    ("opreport --merge=", "cpu lib tid tgid unitmask all"),
    ("opreport --demangle=", "none normal smart"),
    ("opannotate --separate=", "lib kernel thread cpu all none"),
    ("opcontrol --separate=", "lib kernel thread cpu all none"),
    ("opcontrol --timestamps=", "0 1"),
    ("opexport --format=", "folded script pprof callgrind svg html trace-json"),
    ("opcalls export --format=", "folded svg html trace-json"),
    ("opcalls export --weight=", "time calls"),
    ("opcalls replay --demangle=", "simple full no"),
    ("opcalls replay -f ", "duration tid time delta elapsed task module none"),
    ("opcalls report -s ", "total self call func avg min max tid name total-avg total-min "
                           "total-max self-avg self-min self-max"),
])
def test_fixed_values(shell, line, values):
    assert shell.offers(line) == set(values.split())


def test_every_tag_of_a_specification(shell):
    tags = re.findall(r'\[PP_TAG_\w+\] = "(.+:)"', (TESTS.parent / "pp/model/spec.c").read_text())
    assert "session:" in tags and set(tags) <= shell.offers("opreport ")


@needs_tracefs
@pytest.mark.parametrize("case", [
    "optrace record -e raw_sys|calls:", "optrace record -e sched:sched_swit|ch ",
    "operf -e raw_sys|calls:", "ocount --events=sched:sched_swit|ch ", "optrace start -p no|p ",
    "optrace record -C glo|bal ", "optrace report --format=h|tml ", "optrace report tr|ace.dat ",
])
def test_tracing(shell, case):
    assert shell.press(case.split("|")[0] + "\t") == case.replace("|", "")


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_names_are_quoted_and_never_run(shell, quote):
    for name in HOSTILE:
        for command, start in ("opimport", "odd/"), ("opreport --session-dir=evil", "session:"):
            line = shell.press(f"{command} {quote}{start}{name[0]}\t")
            said = run("bash", "-c", "printf %s" + line[len(command):], cwd=shell.home).stdout
            assert said == start + name
    for word in "$(touch ran)", "--$(touch ran)", "--x[$(touch ran)]=", "session:`touch ran`":
        shell.press(f"opreport {quote}{word}{quote} {quote}{word}\t")
    assert not (shell.home / "ran").exists()
