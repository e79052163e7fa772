# SPDX-License-Identifier: GPL-2.0-or-later
"""`make dist`, and `make install` of the build under test. tests/packages does the slow proofs."""
import os
import re
import shutil
import tarfile

import pytest

from helps import COMMANDS
from support import BUILD, TESTS, WORKLOADS, needs, run

TOP = TESTS.parent
VERSION = re.search(r'PACKAGE_VERSION "(.*)"', (BUILD / "config.h").read_text())[1]
NAME = f"oprism-{VERSION}"
ODD = "an odd, 100% & prefix"


def make(*words, folder=BUILD):
    return run("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", "-s", "-C", folder, *words)


def install(*words):
    """What is built already: other tests are running those files."""
    make("-o", "all", "-o", "install-module", "install", *words)


def pack(sources, folder):
    folder.mkdir()
    make("-f", BUILD / "Makefile", "-o", BUILD / "Makefile", "dist", f"srcdir={sources}",
         folder=folder)
    return folder / f"{NAME}.tar.gz"


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return pack(TOP, tmp_path_factory.mktemp("dist") / "out")


def test_the_tarball_has_all_that_the_build_reads(tarball):
    with tarfile.open(tarball) as archive:
        members = {member.name.removeprefix(f"{NAME}/"): member for member in archive}
    read = {os.path.realpath(BUILD / word) for listing in BUILD.glob("obj/**/*.d")
            for word in listing.read_text().split() if not word.endswith(":")}
    read = {os.path.relpath(path, TOP) for path in read
            if os.path.isfile(path) and path != os.path.realpath(BUILD / "config.h")}
    assert "daemon/operf.c" in read
    read |= {str(path.relative_to(TOP)) for path in TOP.glob("pp/web/*/*")}
    assert {path for path in read if not path.startswith("../")} <= set(members)
    assert {"Makefile.in", "config.h.in", "COPYING", "libopagent/opagent.ver",
            "kernel/module/Kbuild", "utils/packaging/debian/control"} <= set(members)
    assert members["configure"].mode == members["utils/packaging/debian/rules"].mode == 0o755
    assert {member.mode for member in members.values()} == {0o644, 0o755}
    assert len({(member.mtime, member.uid, member.gid) for member in members.values()}) == 1


def test_an_unpacked_tarball_packs_to_the_same_bytes_after_a_build(tarball, work):
    run("tar", "-xzf", tarball, "--no-same-permissions", umask=0o077)
    for product in ("Makefile", "config.h", "bin/operf", "obj/a.o", "kernel/module/ring.o",
                    "kernel/module/.ring.o.cmd", "kernel/module/oprofile.mod.c",
                    "tests/__pycache__/a.pyc", "tests/web/node_modules/a.js"):
        (work / NAME / product).parent.mkdir(exist_ok=True)
        (work / NAME / product).touch()
    again = pack(work / NAME, work / "out")
    assert run("tar", "-tvf", again).stdout == run("tar", "-tvf", tarball).stdout
    assert again.read_bytes() == tarball.read_bytes()


def test_the_package_build_depends_on_the_libraries_of_a_plain_build():
    listed = re.search(r'\[build\]="([^"]*)"', (TOP / "utils/install-packages").read_text())[1]
    control = (TOP / "utils/packaging/debian/control").read_text()
    assert {name for name in listed.split() if name.endswith("-dev")} <= set(
        re.findall(r"^ (\S+-dev)\b", control, re.M))


def test_uninstall_takes_all_of_ours_and_nothing_else(work):
    prefix = work / ODD
    (prefix / "share").mkdir(parents=True)
    (prefix / "share/theirs").touch()
    install("install-dkms", f"prefix={prefix}")
    for command in COMMANDS:
        assert os.access(prefix / "bin" / command, os.X_OK)
        assert (prefix / f"share/man/man1/{command}.1").exists()
        assert (prefix / "share/bash-completion/completions" / command).exists()
    (prefix / "lib/modules/6.1.0/extra").mkdir(parents=True, exist_ok=True)
    (prefix / "lib/modules/6.1.0/extra/oprofile.ko").touch()
    make("uninstall", f"prefix={prefix}")
    assert sorted(prefix.rglob("*")) == [prefix / "share", prefix / "share/theirs"]


def test_uninstall_keeps_the_folders_of_the_system(work):
    where = f"DESTDIR={work}/root", "prefix=/usr/local"
    install(*where, "PROGRAMS=bin/ophelp")
    make("uninstall", *where)
    assert (work / "root/usr/local/bin").is_dir()
    assert not [path for path in work.glob("root/**/*")
                if not path.is_dir() or re.match("opr(ism|ofile)", path.name)]


def test_the_unit_names_the_installed_commands(work):
    (work / "unit.in").write_text("ExecStart=@bindir@/oprofiled\n")
    make("install-unit", f"UNIT={work}/unit.in", f"DESTDIR={work}", f"prefix=/{ODD}")
    assert (work / ODD / "lib/systemd/system/oprism.service").read_text() == (
        r"ExecStart=/an\x20odd,\x20100%%\x20&\x20prefix/bin/oprofiled" "\n")


@pytest.mark.sampling
@needs("gcc")
def test_the_main_job_runs_from_a_prefix_that_was_moved(work):
    install(f"prefix={work}/first")
    (work / "first").rename(work / ODD)
    shutil.copy(WORKLOADS / "split.c", work)
    run(TESTS / "main-job", env={**os.environ, "PATH": f"{work}/{ODD}/bin:/usr/bin:/bin"})
