# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs commands on a terminal: in tmux to see the screen, or on a bare one to see the bytes."""
import contextlib
import ctypes.util
import os
import pathlib
import pty
import select
import signal
import socket
import subprocess
import tempfile
import time

import pytest

from support import BUILD, program, run

PATIENCE = 60
HAS_CURSES = "#define HAVE_CURSES" in (BUILD / "config.h").read_text()
# It outlives the command, so that the screen and the terminal's settings can be examined.
WRAPPER = """trap : INT QUIT; cd "$1"; notes=$2; shift 2; stty -g >"$notes/before"
sh -c 'echo $$ >"$0/pid"; exec "$@"' "$notes" "$@"
status=$?; stty -g >"$notes/after"; echo $status >"$notes/s"; mv "$notes/s" "$notes/status"; cat"""


def eventually(look, expected=True, context=str):
    deadline = time.monotonic() + PATIENCE
    while (found := look()) != expected and time.monotonic() < deadline:
        time.sleep(0.01)
    assert found == expected, context()


class Tmux:
    """One command in a server of its own."""

    def __init__(self, command, size, variables):
        self.notes = pathlib.Path(tempfile.mkdtemp(dir=".")).resolve()
        variables = {"LC_ALL": "C.UTF-8", "NO_COLOR": "", "TERM": "screen", **variables}
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", size[0], "-y", size[1],
                  "sh", "-c", WRAPPER, "sh", os.getcwd(), self.notes,
                  "env", *(f"{name}={value}" for name, value in variables.items()),
                  program(command[0]), *command[1:])

    def __enter__(self):
        return self

    def __exit__(self, *problem):
        self.tmux("kill-server")

    def tmux(self, *args):
        return run("tmux", "-u", "-S", self.notes / "socket", *args,
                   env={**os.environ, "LC_ALL": "C.UTF-8"}).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def expect(self, look, expected=True):
        """Waits until `look` makes that of the screen."""
        eventually(lambda: look(self.screen()), expected, self.screen)

    def shows(self, *texts):
        self.expect(lambda screen: [text for text in texts if text not in screen], [])

    def kill(self, number):
        os.kill(int((self.notes / "pid").read_text()), number)

    def status(self):
        """Waits for the end of the command, which must leave the terminal as it found it."""
        eventually((self.notes / "status").exists, context=self.screen)
        assert (self.notes / "after").read_text() == (self.notes / "before").read_text()
        eventually(lambda: [self.state(name) for name in
                            ("alternate_on", "cursor_flag", "keypad_cursor_flag")], ["0", "1", "0"])
        return int((self.notes / "status").read_text())


class Bare:
    """A command in the foreground of a pseudo-terminal, which is its stdout and stderr."""

    def __init__(self, *command, stdin=None, **variables):
        self.master, slave = pty.openpty()
        self.received = b""
        name = os.ttyname(slave)
        self.process = subprocess.Popen(
            [program(command[0]), *map(str, command[1:])], stdin=stdin or slave, stdout=slave,
            stderr=slave, env={**os.environ, "TERM": "xterm", **variables}, start_new_session=True,
            preexec_fn=lambda: os.close(os.open(name, os.O_RDWR)))
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *problem):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.master)

    def read(self):
        """False once nobody has the terminal open."""
        assert select.select([self.master], [], [], PATIENCE)[0], self.received
        with contextlib.suppress(OSError):
            self.received += os.read(self.master, 65536)
            return True
        return False

    def until(self, text):
        while text not in self.received:
            assert self.read(), self.received

    def finish(self, status=0):
        while self.read():
            continue
        assert self.process.wait() == status, self.received
        return self.received.replace(b"\r\n", b"\n")


@contextlib.contextmanager
def silent_debuginfod():
    """The environment for a server on loopback that never answers."""
    if not ctypes.util.find_library("debuginfod"):
        pytest.skip("libdebuginfod is not installed")
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
               "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache"), "no_proxy": "*"}
