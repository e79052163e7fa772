# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands of the build, and what their --help says."""
import functools
import re

from support import BUILD, run

COMMANDS = sorted(path.name for path in (BUILD / "bin").iterdir())


@functools.cache
def help_text(*words):
    done = run(*words, "--help")
    return done.stdout + done.stderr


def verbs(command):
    return re.findall(r"^  ([a-z-]+) ", help_text(command), re.M)


def invocations(command):
    """The command with each of its verbs, or alone if it has none."""
    return [(command, verb) for verb in verbs(command)] or [(command,)]


def options(*words):
    """Each option as a tuple of its names, the short one first."""
    found = re.findall(r"^ {2,6}(?=-)(-[^-])?(?:, )?(--[\w-]+)?", help_text(*words), re.M)
    assert found, words
    return [tuple(filter(None, names)) for names in found]
