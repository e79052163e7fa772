# SPDX-License-Identifier: GPL-2.0-or-later
"""libopagent: its interface, the file that it writes, and the names that reports then show."""
import errno
import os
import pathlib
import re
import shutil
import struct
import time

import pytest

from recorders import MARKS, NOBODY, as_root, assert_shares, become_user, counts, operf, started
from support import BUILD, TESTS, build, run

pytestmark = pytest.mark.usefixtures("work")

LIBRARY = BUILD / "obj/libopagent/libopagent.so.1"
SANITIZERS = re.findall(r"-fsanitize=address\S*", (BUILD / "Makefile").read_text())[:1]
LOAD, DEBUG_INFO = 0, 2


def sampling(test):
    for mark in MARKS:
        test = mark(test)
    return test


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("agent") / "toy"
    return build("toy_agent.c", path, "-O0", f"-I{TESTS.parent}", f"-L{LIBRARY.parent}",
                 "-lopagent", "-Wl,-rpath,$ORIGIN", "-pthread", *SANITIZERS)


@pytest.fixture
def toy(built, work, monkeypatch):
    """Every user can run it, and its dumps go to ./tmp."""
    for file in built, LIBRARY:
        shutil.copy(file, work)
    (work / "tmp").mkdir()
    (work / "tmp").chmod(0o1777)
    monkeypatch.setenv("TMPDIR", str(work / "tmp"))
    return work / "toy"


def dumps(directory="tmp"):
    return sorted(pathlib.Path(directory).glob("jit-*.dump"))


def records(path):
    """A load is (name, address, size), and lines are a list of (address, line, file)."""
    data = path.read_bytes()
    magic, version, at, _, _, pid = struct.unpack_from("6I", data)
    assert (magic, version) == (0x4a695444, 1) and path.name.startswith(f"jit-{pid}-")
    found = []
    while at < len(data):
        kind, size = struct.unpack_from("2I", data, at)
        body, at = data[at + 16:at + size], at + size
        assert kind in (LOAD, DEBUG_INFO) and body.endswith(b"\0") and at <= len(data)
        if kind == LOAD:
            found.append((body[40:-1].decode(), *struct.unpack_from("2Q", body, 16)))
            continue
        lines = re.findall(rb"(.{16})([^\0]*)\0", body[16:], re.DOTALL)
        assert len(lines) == struct.unpack_from("Q", body, 8)[0]
        found.append([(*struct.unpack("QI4x", head), file.decode()) for head, file in lines])
    return found


def names(path):
    return [record[0] for record in records(path)]


def test_it_has_the_interface_that_old_binaries_ask_for():
    exported = run("nm", "-D", "--defined-only", LIBRARY).stdout
    assert set(re.findall(r" T (\S+)", exported)) == {f"op_{name}@@OPAGENT_1.0" for name in (
        "open_agent", "close_agent", "write_native_code", "write_debug_line_info",
        "unload_native_code", "major_version", "minor_version")}
    assert re.search(r"SONAME.*\[libopagent\.so\.1\]", run("readelf", "-d", LIBRARY).stdout)


def test_installation(work):
    def make(target):
        run("env", "-u", "MAKEFLAGS", "make", "-s", "-C", BUILD, "-o", LIBRARY.relative_to(BUILD),
            target, f"DESTDIR={work}/root", "libdir=/usr/lib", "includedir=/usr/include")

    make("install-agent")
    source = "#include <opagent.h>\nint main(void) { return op_major_version() - 1; }\n"
    for folder, language in ("lib", ["-xc", "-std=c89"]), ("lib/oprofile", ["-xc++"]):
        run("gcc", *language, "-pedantic-errors", "-", "-Iroot/usr/include", f"-Lroot/usr/{folder}",
            "-lopagent", f"-Wl,-rpath,{work}/root/usr/{folder}", *SANITIZERS, input=source)
        run("./a.out")
    make("uninstall")
    assert run("find", "root", "!", "-type", "d").stdout == ""


def test_agents_share_a_private_file_and_bad_calls_leave_no_trace(toy):
    run(toy, "open", "load=a b", "lines", "misuse", "full", "open", "unload", "unload", "close",
        "close", "open", "slot=1", "load=without code")
    dump, = dumps()
    found = records(dump)
    _, start, size = found[0]
    assert found == [("a b", start, size), [(start, 7, "toy.src"), (start + 3, 8, "")],
                     ("", start, size), ("without code", start + 64, size)]
    assert dump.stat().st_mode & 0o777 == 0o600


def test_threads(toy):
    run(toy, "open", "threads=2000")
    dump, = dumps()
    assert sorted(records(dump)) == sorted((f"f{i}", 64 * i + 64, 64) for i in range(8000))


@pytest.mark.parametrize("change", ["fork", "reuse"])
def test_a_new_file_begins_with_the_functions_that_are_left(toy, change):
    run(toy, "open", "load=old", "load=kept", "slot=1", "load=gone", "unload", change, "load=new")
    assert sorted(map(names, dumps())) == [["kept", "new"], ["old", "kept", "gone", ""]]
    assert change == "fork" or pathlib.Path("innocent").read_text() == ""


def test_files_are_deleted_once_nobody_needs_them(toy):
    def age(*paths):
        for path in paths:
            os.utime(path, (0, time.time() - 120), follow_symlinks=False)

    with started(toy, "open", "wait") as lasting:
        lasting.stdout.readline()
        began = time.monotonic()
        in_use, = dumps()
        run(toy, "open")
        abandoned, = set(dumps()) - {in_use}
        run(toy, "open")
        assert len(dumps()) == 3
        others = [pathlib.Path("tmp", name) for name in (
            "jit-1.dump", "jit-1-linked.opagent.dump", "jit-1-a_pipe.opagent.dump")]
        others[0].touch()
        others[1].symlink_to("jit-1.dump")
        os.mkfifo(others[2])
        age(in_use, abandoned, *others)
        run(toy, "open")
        assert not abandoned.exists() and {in_use, *others} < set(dumps())
        time.sleep(max(0, began + 2 - time.monotonic()))
        lasting.communicate("\n")
        assert lasting.returncode == 0 and not in_use.exists()


def container(*options):
    """A prefix that gives a command namespaces of its own, and those temporary directories."""
    mounts = "".join(f"mount -t tmpfs -o {option} none {path} && " for option, path in
                     zip(options, ["/var/tmp", "/dev/shm", "/tmp"]))
    prefix = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c",
              f'{mounts} exec "$@"', "sh"]
    if run(*prefix, "true", status=None).returncode:
        pytest.skip("namespaces are not allowed here")
    # The toy's own directory is then hidden, but for its being the current one.
    return [*prefix, "env", "-u", "TMPDIR", "-u", "HOME", "LD_LIBRARY_PATH=."]


@as_root
def test_without_a_place_for_the_file(toy):
    done = run(*container("ro", "noexec", "noexec"), "LC_ALL=C", "./toy", "open", status=1)
    assert "Set TMPDIR" in done.stderr and done.stderr.endswith(f"{os.strerror(errno.EPERM)}\n")


SCRIPT = ["open", "load=first", "lines", "run=150", "unload", "run=150", "load=second", "close",
          "run=150"]


def assert_thirds():
    found = counts("-l")
    found["unnamed"] = sum(count for name, count in found.items() if name.startswith("range:"))
    assert_shares(found, first=33, unnamed=33, second=33)


@sampling
def test_an_ordinary_user_gets_names_for_as_long_as_they_hold(toy, work):
    become_user(work)("operf", "-e", "TIMER", toy, *SCRIPT)
    assert dumps()[0].stat().st_uid == (os.geteuid() or NOBODY.pw_uid)
    assert_thirds()


@sampling
def test_a_child_names_the_code_that_it_inherits(toy):
    operf(toy, "open", "load=inherited", "fork", "run=150", "slot=1", "load=own", "run=150")
    assert_shares(counts("-l"), inherited=50, own=50)


@sampling
def test_a_recorder_that_comes_after_the_agent_has_closed(toy):
    with started(toy, "open", "load=early", "close", "wait", "run=700") as process:
        process.stdout.readline()
        print(file=process.stdin, flush=True)
        operf("--pid", process.pid)
    assert counts("-l")["early"] > 50


@sampling
@as_root
def test_the_daemon_and_a_container_whose_tmp_is_noexec(toy):
    prefix, flag = container("exec", "ro", "noexec"), "--session-dir=oprofile_data"
    run("opcontrol", flag, "--start", "--event=TIMER", "--separate=lib", f"--image={toy}")
    try:
        run(*prefix, "./toy", *SCRIPT)
    finally:
        run("opcontrol", flag, "--shutdown")
    assert_thirds()
