# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds each manual page against its command's --help, in both directions."""
import re

import pytest

from helps import COMMANDS, invocations, options, verbs
from support import TESTS

MAN = TESTS.parent / "doc/man"
# The pages of verbs that have none of their own name. Any other verb is on its command's page.
SHARED = {("opcalls", verb): "opcalls-replay"
          for verb in ("report", "graph", "export", "dump", "info")}
FLAG = re.compile(r"(?<![\w-])(--[a-z][\w-]*|-[A-Za-z?%](?![\w-]))")


def page_of(words):
    name = "-".join(words)
    return name if (MAN / f"{name}.1").exists() else SHARED.get(words, words[0])


def plain(line):
    """A line of man(7) or mdoc(7), with its flags spelt as they are typed."""
    line = re.sub(r"\\f[BIRP]|\\&", "", line).replace("\\-", "-")
    if re.match(r"\.[A-Z][a-z]", line):
        line = re.sub(r"\bFl (\S+)", lambda flag: "-" + flag[1] if flag[1][0] == "-" else
                      " ".join("-" + letter for letter in flag[1]), line)
    return line


def read(page):
    """(section, whether it heads an entry, text) for each line."""
    section, previous = "", ""
    for line in (MAN / f"{page}.1").read_text().splitlines():
        if line[:4] in (".SH ", ".Sh "):
            section = line[4:].strip('"')
        is_item = line.startswith(".It ") and " Ta " not in line  # not a row of a table
        yield section, is_item or previous[:3] in (".TP", ".TQ"), plain(line)
        previous = line


def described(page):
    return {flag for section, _, text in read(page) if section not in ("EXAMPLES", "SEE ALSO")
            for flag in FLAG.findall(text)}


def offered(page):
    """The options of all that a page describes."""
    command = max((name for name in COMMANDS if page.startswith(name)), key=len)
    served = [words for words in invocations(command) if page_of(words) == page]
    return {names for words in served or invocations(command) for names in options(*words)}


def pages_of(command):
    return [path.stem for path in sorted(MAN.glob("*.1"))
            if path.stem == command or path.stem.startswith(command + "-")]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_pages_have_every_verb_and_option(command):
    synopses = " ".join(text for page in pages_of(command)
                        for section, _, text in read(page) if section == "SYNOPSIS")
    missing = {verb for verb in verbs(command) if not re.search(rf"\b{verb}\b", synopses)}
    for words in invocations(command):
        page = page_of(words)
        known = described(page)
        missing |= {f"{page}.1: {flag}" for names in options(*words) for flag in names
                    if flag not in known}
    assert not missing, sorted(missing)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_every_option_of_the_pages(command):
    wrong = []
    for page in pages_of(command):
        known = offered(page)
        flags = {flag for names in known for flag in names}
        for section, is_head, text in read(page):
            # Those entries are a compiler's flags.
            if section == "SYNOPSIS" or is_head and section != "WHAT IS TRACED":
                wrong += [f"{page}.1: {flag}" for flag in FLAG.findall(text) if flag not in flags]
            if is_head:
                pairs = re.findall(r'(?<![\w-])(-[^-\s]) "?, ?"? ?(--[\w-]+)', text)
                wrong += [f"{page}.1: {pair}" for pair in pairs if pair not in known]
    assert not wrong, wrong


def test_every_page_has_a_command():
    sources = [*TESTS.parent.glob("daemon/op*.c"), *TESTS.parent.glob("pp/op*.c"),
               *TESTS.parent.glob("utils/*.c")]
    assert {page for source in sources for page in pages_of(source.stem)} == {
        path.stem for path in MAN.glob("*.1")}


def test_both_languages_are_understood():
    assert FLAG.findall(plain(r'.BR \-e ", " \-\-check\-events [=\fILIST\fR]')) == [
        "-e", "--check-events"]
    assert FLAG.findall(plain(r".It Fl \&? , Fl -no-help Ns = Ns Cm app-name Op Fl Nt")) == [
        "-?", "--no-help", "-N", "-t"]
