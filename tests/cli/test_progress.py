# SPDX-License-Identifier: GPL-2.0-or-later
"""What commands tell a user at a terminal: the progress of long steps, and operf's summary."""
import os
import pathlib
import re
import shutil
import subprocess

import pytest

from recorders import MARKS, as_root
from reports import Session, opreport, sheet
from support import build, program
from terminals import HAS_CURSES, Bare, eventually, silent_debuginfod

pytestmark = pytest.mark.usefixtures("work")

PROGRESS = re.compile(rb"(\r[ -~]+\x1b\[K)+\r\x1b\[K")
VIEW = "--tui" if HAS_CURSES else "--symbols"


def records(test):
    return MARKS[0](MARKS[2](test))


def write_session():
    session = Session()
    session.sample(session.image("/gone", identity="build-id:0123456789abcdef"), 0, 1)
    session.write()


def test_a_long_wait_is_shown_and_erased_before_any_output():
    write_session()
    with silent_debuginfod() as variables, Bare("opreport", "--session-dir=data", "-l",
                                                "--debuginfod-timeout=2", **variables) as terminal:
        piped = opreport("-l", "--debuginfod-timeout=2", env={**os.environ, **variables})
        shown = terminal.finish()
    assert b"\rWaiting for debuginfod to send the executable of build 01234567... (" in shown
    assert PROGRESS.sub(b"", shown).decode() == piped.stderr + piped.stdout


def test_an_import_shows_progress_only_in_the_foreground_of_a_capable_terminal():
    name = "in\x1b[2J" + "x" * 100
    pipes = [name, "dumb", "background", "raw"]
    for pipe in pipes:
        os.mkfifo(pipe)
    opimport = program("opimport")
    with Bare(opimport, "--session-dir=a", name) as shown, \
            Bare(opimport, "--session-dir=b", "dumb", TERM="dumb") as dumb, \
            Bare("bash", "-c", 'set -m; "$0" --session-dir=c background & wait', opimport) as job, \
            Bare("sh", "-c", 'stty -icanon; exec "$0" --session-dir=d raw', opimport) as paged:
        writers = [open(pipe, "wb", buffering=0) for pipe in pipes]
        for writer in writers:
            writer.write(b"main;work 5\n")
        shown.until(b"(1 s)")
        for writer in writers:
            writer.close()
        said = shown.finish()
        assert re.match(rb"\rImporting in\?\[2Jx+\.\.\. \(\d+ s\)\x1b\[K", said)
        assert said.index(b"\x1b") == 80
        assert re.fullmatch(rb"Imported 5 samples into .*\n", PROGRESS.sub(b"", said))
        for terminal in dumb, job, paged:
            said = terminal.finish()
            assert b"Imported 5 samples" in said and b"Importing" not in said


def summary(terminal, status=0):
    said = PROGRESS.sub(b"", terminal.finish(status)).decode()
    return said.split("Profiling done.\n")[1]


def operf_beside(opreport_script):
    """A copy of operf, with a script for its opreport."""
    os.mkdir("bin")
    pathlib.Path("bin/opreport").write_text("#!/bin/sh\n" + opreport_script)
    os.chmod("bin/opreport", 0o755)
    return shutil.copy(program("operf"), "bin")


@records
def test_operf_names_the_top_functions_and_the_next_command(work):
    split = build("split.c")
    folder = "it's\x1b here"
    with Bare("operf", "-e", "TIMER", "-d", folder, "sh", "-c", f"{split} 20; exit 3") as terminal:
        said = summary(terminal, 3)
    os.symlink(folder, "data")
    assert [line.split() for line in said.split("\n\n")[0].split("\n")[2:]] == [
        [f"{row['cells'][0]['percent']:.2f}%", row["symbol"], os.path.basename(row["image"])]
        for row in sheet("-l", "--merge=lib")["rows"][:5]]
    assert "record with operf -g" in said and "\x1b" not in said
    commands = re.findall(r"^    (op.*)", said, re.MULTILINE)
    words = subprocess.run(["bash", "-c", "printf '%s|' " + " ".join(commands)], text=True,
                           capture_output=True).stdout
    assert words == (f"opreport|--session-dir={folder}|{VIEW}|"
                     f"opexport|--session-dir={folder}|--format=html|-o|report.html|")


@records
def test_the_summary_is_cut_to_fit_and_asks_no_server():
    operf = operf_beside(r"""
case "$*" in *--debuginfod-timeout=0*) ;; *) exit 1 ;; esac
echo class,symbol,image,event,percent
printf '0,"'"'"'-[a, ""b""]\033[2J","/x/y","cycles",75\n1,"other","/y","faults",9\n'
printf '0,"%0200d","/y","cycles",25\n0,"cut","/y","cycles",1' 0
""")
    with Bare(operf, "-e", "TIMER", "-g", build("spinner.c"), 50000) as terminal:
        lines = summary(terminal).split("\n")
    assert lines[1] == "Top functions by cycles:"
    assert lines[2].split() == ["75.00%", "-[a,", r'"b"]\x1b[2J', "y"]
    assert lines[3].endswith("000...  y") and len(lines[3]) < 80 and not lines[4]
    assert "    opexport --format=html -o report.html" in lines and "operf -g" not in str(lines)


@records
def test_ctrl_c_skips_the_summary_and_keeps_the_status():
    operf = operf_beside("exec sleep 1000")
    with Bare(operf, "-e", "TIMER", build("spinner.c"), 50000) as terminal:
        terminal.until(b"Ctrl-C skips this")
        child = pathlib.Path(f"/proc/{terminal.process.pid}/task/{terminal.process.pid}/children")
        status = pathlib.Path(f"/proc/{child.read_text().strip()}/status")
        os.write(terminal.master, b"\x03")
        said = summary(terminal)
    assert "Top functions" not in said and "left out" not in said and f"opreport {VIEW}" in said

    def has_ended():
        try:
            return "(zombie)" in status.read_text()
        except OSError:
            return True
    eventually(has_ended)


@records
@as_root
def test_root_runs_no_opreport_that_another_user_left():
    operf = operf_beside("echo class,symbol,image,event,percent; echo 0,planted,y,e,100")
    os.chown("bin/opreport", 1234, 1234)
    with Bare(operf, "-e", "TIMER", build("spinner.c"), 50000) as terminal:
        said = summary(terminal)
    assert "planted" not in said and f"opreport {VIEW}" in said


@records
@as_root
def test_root_lets_opreport_only_read():
    held = re.search(r"CapPrm:\s(\w+)", pathlib.Path("/proc/self/status").read_text())[1]
    if ~int(held, 16) & (1 << 2 | 1 << 8):
        pytest.skip("needs CAP_DAC_READ_SEARCH and CAP_SETPCAP")
    pathlib.Path("private").write_text("read")
    os.chmod("private", 0o600)
    operf = operf_beside("""echo class,symbol,image,event,percent
echo "0,$(id -u)-$(cat private)-$(echo >>private || echo unwritten),y,e,100"
""")
    with Bare(operf, "-e", "TIMER", "-s", "sleep", 0.1, SUDO_UID="1000") as terminal:
        said = summary(terminal)
    assert "100.00%  65534-read-unwritten  y" in said
    assert f"    sudo opreport {VIEW}" in said
