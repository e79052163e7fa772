# SPDX-License-Identifier: GPL-2.0-or-later
"""opimport's sessions, folded stacks, and sample files of other architectures."""
import fcntl
import os
import pathlib
import resource
import signal
import struct
import subprocess
import tarfile
import time

import pytest

from perf_files import opimport, through_pipe
from reports import counts, folded, opexport, opreport
from support import TESTS, program, run

pytestmark = pytest.mark.usefixtures("work")
STACKS = {"main;parse;next_token_[i]": 282, "main;parse": 3, "main;f;f;f": 5, "[libz.so.1]": 1,
          "[truncated];[libz.so.1];inflate": 12, "main;std::map<int, é>::at(int) const": 2**40,
          "main;memcpy@plt;$x;.L1;[unknown];[unknown]": 7}
TEXT = "".join(f"{stack} {count}\n" for stack, count in STACKS.items())


def load(text, *args, **options):
    pathlib.Path("stacks").write_bytes(text if isinstance(text, bytes) else text.encode())
    return opimport(*args, "stacks", **options)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in pathlib.Path("data").rglob("*")}


@pytest.mark.parametrize("text", [
    TEXT, TEXT.strip(), TEXT.replace("\n", "\r\n"), TEXT.replace("\n", "\r"), "\ufeff" + TEXT,
    "# made by a tool\n\n" + TEXT.replace("\n", " \t\n\n") + "never 0\n",
    TEXT.replace(" 282", "\t0282.0"), TEXT.replace(" 282", " 200\nmain;parse;next_token_[i]  82")],
    ids=range(8))
def test_folded_stacks_come_back(text):
    load(text)
    assert folded() == STACKS


def test_reports_of_folded_stacks():
    through_pipe(b"main;a;b 6\nmain;a 3\nmain;b 1\n")
    assert counts("-l") == {"b": 7, "a": 3} and counts() == {"[folded]": 10}
    assert [line.split()[-1] for line in opreport("-n", "--tree").stdout.splitlines()] == [
        "main", "a", "b", "b"]
    for view in ["-l", "-g"], ["-c"], ["--tree"], ["--children"]:
        assert all("whole stacks" in line for line in opreport(*view).stderr.splitlines())
    assert opexport("--format=script").stdout.count("samples:") == 10


def test_a_cut_folded_stack_does_not_count_as_whole():
    load("[truncated];a 1\nmain;a 3\n")
    assert "(75%) have whole stacks" in opreport().stderr


def test_a_line_may_straddle_reads():
    stacks = {";".join(f"f{line}_{depth}" * 50 for depth in range(600)): 1 for line in range(3)}
    through_pipe("".join(f"{stack} 1\r\n" for stack in stacks).encode())
    assert folded() == stacks


@pytest.mark.parametrize("text, message", [
    ("hello\n", "neither a perf.data file nor folded stacks: line 1 does not end in"),
    ("a 1\r\n\r\nb\r\n", "stacks: line 3 does not end in"),
    ("a -1\n", "does not end in"), ("a 1,000\n", "does not end in"),
    ("a 1.5\n", "not a plain whole number"), ("a 1.000\n", "not a plain whole number"),
    (f"a {2**64 - 1}\nb 1\n", "past 64 bits"), ("a;b 1 2\na 3 4\n", "two counts"),
    ("a 0\n# only\n", "holds no samples"), ("a\0 1\n", "NUL"), (TEXT.encode("utf-16"), "iconv"),
    (b"\x1f\x8b\x08", "gzip -d"), (b"DAE\n", "--abi"),
    ("a;" * 65536 + "a 1\n", "more than 65536 frames"), ("a" * 2**22 + " 1\n", "longer than 4 MiB"),
], ids=lambda value: value[:20] if isinstance(value, str) else "")
def test_bad_folded_stacks(text, message):
    assert message in load(text, status=1).stderr


def test_sessions_rotate_as_under_operf():
    for name in "abc":
        load(f"{name} 1\n")
    (oldest,) = set(os.listdir("data/samples")) - {"current", "previous"}
    assert [counts("-l", f"session:{name}") for name in (oldest, "previous", "current")] == [
        {"a": 1}, {"b": 1}, {"c": 1}]


def test_append_and_named_sessions():
    load("main;a 1\n", "--append")
    load("b;a 2\nmain;a 4\n", "--append")
    load("c 1\n", "--session=old")
    assert "--append" in load("d 1\n", "--session=old", status=1).stderr
    load("e 2\n", "--session=old", "--append")
    assert folded() == {"main;a": 5, "b;a": 2} and folded("session:old") == {"c": 1, "e": 2}
    assert "cannot name a session" in load("a 1\n", "--session=../x", status=1).stderr
    assert sorted(os.listdir("data/samples")) == ["current", "old"]


@pytest.mark.parametrize("args", [(), ("--append",), ("--session=new",)])
def test_a_failure_changes_nothing(args):
    load("a 1\n")
    before = everything()
    load(TEXT + "broken\n", *args, status=1)
    full = opimport(*args, "-", input="".join(f"f{number} 1\n" for number in range(5000)), status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))
    assert "cannot write" in full.stderr and everything() == before


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_import_leaves_no_session(how):
    with subprocess.Popen([program("opimport"), "--session-dir=data", "-"], stdin=subprocess.PIPE,
                          bufsize=0, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)) as child:
        child.stdin.write(TEXT.encode())
        deadline = time.monotonic() + 60
        while not list(pathlib.Path("data").rglob("*.oprism")):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        child.send_signal(how)
    assert child.returncode != 0 and os.listdir("data/samples") == []
    load("a 1\n")
    assert folded() == {"a": 1} and os.listdir("data") == ["samples"]


def test_a_recorder_keeps_an_import_out():
    os.mkdir("data")
    with open("data/recorder.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "is recording into" in load("a 1\n", status=1).stderr


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_a_private_file_makes_a_private_session(mode):
    pathlib.Path("stacks").touch()
    os.chmod("stacks", mode)
    load("a 1\n", umask=0o022)
    assert [path.stat().st_mode & 0o777 for path in pathlib.Path().rglob("*.oprism")] == [mode]


@pytest.mark.parametrize("args, message", [
    ((), "exactly one input"), (("a", "b"), "exactly one input"), (("absent",), "cannot read"),
    (("-o", "out", "a"), "both --abi and --output"), (("-f", "a"), "both --abi and --output"),
    (("-a", "abi", "-o", "out", "--append", "a"), "--append is meaningless"),
    (("--kallsyms=absent", "a"), "kallsyms file"), (("-p", "absent", "a"), "not a directory")])
def test_usage(args, message):
    assert message in run("opimport", *args, status=1).stderr
    assert os.listdir() == []


@pytest.fixture(scope="module")
def oprofile():
    """The abi file of a real session, and its sample files."""
    with tarfile.open(TESTS / "data/oprofile/session-s1.tar.gz") as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    return (files["opt/demo/s1/abi"].decode(),
            [data for data in files.values() if data.startswith(b"DAE\n")])


def convert(abi, data, *args, **options):
    pathlib.Path("abi").write_text(abi)
    pathlib.Path("in").write_bytes(data)
    return run("opimport", "-a", "abi", "-o", "out", *args, "in", **options)


def relaid(abi, data, order, header, **changes):
    """The two files as another machine writes them. `header` is its struct format."""
    values = dict(line.split() for line in abi.splitlines())
    values.update(changes, little_endian=int(order == "<"),
                  sizeof_struct_opd_header=struct.calcsize(order + header))
    capacity, used = struct.unpack_from("<II", data, 72)
    table = "QII" * capacity + "I" * capacity
    return ("".join(f"{name} {value}\n" for name, value in values.items()),
            struct.pack(order + header, *struct.unpack_from("<4s6I4xdQI4xQQ", data)) +
            struct.pack(order + "II24x" + table, capacity, used,
                        *struct.unpack_from("<" + table, data, 104)))


I386 = {"offsetof_header_cpu_speed": 28, "offsetof_header_mtime": 36,
        "offsetof_header_cg_to_is_kernel": 44, "offsetof_header_anon_start": 48,
        "offsetof_header_cg_to_anon_start": 56}


@pytest.mark.parametrize("order, header, changes", [
    ("<", "4s6IdQIQQ", I386), (">", "4s6I4xdQI4xQQ", {}), (">", "4s6IdQIQQ", I386)])
def test_foreign_sample_files_become_what_oprofile_writes_here(oprofile, order, header, changes):
    abi, files = oprofile
    assert len(files) > 5
    for data in files:
        assert convert(*relaid(abi, data, order, header, **changes)).stderr == ""
        assert pathlib.Path("out").read_bytes() == data


def test_an_old_sample_file_keeps_its_version(oprofile):
    abi, (data, *_) = oprofile
    data = data[:4] + b"\x11" + data[5:56] + struct.pack("<QQ", 0x7000, 0x9000) + data[72:]
    convert(*relaid(abi, data, ">", "4s6I4xdII12xQQ8x", sizeof_time_t=4,
                    offsetof_header_cg_to_is_kernel=44, offsetof_header_anon_start=60,
                    offsetof_header_cg_to_anon_start=68))
    assert pathlib.Path("out").read_bytes() == (data[:56] + bytes(8) + data[56:72] + bytes(8) +
                                                data[72:])


def test_a_native_sample_file_needs_force(oprofile):
    abi, (data, *_) = oprofile
    assert "no conversion is necessary" in convert(abi, data, status=1).stderr
    assert not os.path.exists("out")
    assert "in version 0x13" in convert(abi, data, "--force", "-V").stderr
    assert pathlib.Path("out").read_bytes() == data


@pytest.mark.parametrize("old, new, cut, message", [
    ("", "", 1, "size is not that of its table"), ("little_endian 1", "", 0, "lacks little_endian"),
    ("little_endian 1", "little_endian 0", 0, "its version"), ("double 8", "double", 0, "line 1"),
    ("node_value 8", "node_value 13", 0, "outside its structure"),
    ("key_t 8", "key_t 3", 0, "sizes that no OProfile"), ("magic 0", "magic 4", 0, "not a sample")])
def test_a_sample_file_must_fit_its_abi(oprofile, old, new, cut, message):
    abi, (data, *_) = oprofile
    assert message in convert(abi.replace(old, new), data[:len(data) - cut], "-f", status=1).stderr
    assert not os.path.exists("out")
