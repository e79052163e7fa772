# SPDX-License-Identifier: GPL-2.0-or-later
"""Where reports find binaries and debug files, and what they say when they find none."""
import ctypes.util
import http.server
import lzma
import os
import pathlib
import re
import shutil
import threading

import pytest

from reports import Binary, Session, build_id, counts, names_at, opreport, record, rows
from support import WORKLOADS, build, needs, run

pytestmark = pytest.mark.usefixtures("work")
NAMES = {"heavy": 6, "light": 4}


@pytest.fixture
def split(work):
    """A stripped program with its samples. `full` is the unstripped file, and `debug` its part."""
    binary = Binary(build("split.c", "full", "-Wl,--build-id"))
    run("objcopy", "--only-keep-debug", "full", "debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=debug", "full", "split")
    binary.path, binary.id = work / "split", build_id("split")
    binary.ranges = {f"split+{binary.address(name):#x}": count for name, count in NAMES.items()}
    record(binary, **NAMES)
    os.mkdir("away")
    for name in ("full", "debug"):
        os.rename(name, f"away/{name}")
    build("split.c", "away/other", "-O1", "-Wl,--build-id")
    return binary


def put(source, path):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    shutil.copy(source, path)


def test_a_kept_copy_stands_in_and_better_files_add_to_it(split):
    put("split", f"data/binaries/build-id-{split.id}")
    put("away/other", "split")
    assert counts("-l") == split.ranges
    put("away/full", "better/deep/split")
    put("away/other", "better/a/split")
    assert counts("-l", "-p", "better") == NAMES
    put("away/debug", "debug")
    assert rows("-lg")[0][2:] == ["split.c:17", "heavy"]
    os.remove("debug")
    put("away/full", "split")
    assert counts("-l") == NAMES


def test_a_session_takes_its_kept_copies_along(split):
    put("away/full", f"data/binaries/build-id-{split.id}")
    os.remove("split")
    os.rename("data", "moved")
    assert counts("-l", "session:./moved/samples/current") == NAMES


def test_kept_copies_are_checked(split):
    put("away/other", f"data/binaries/build-id-{split.id}")
    assert counts("-l") == split.ranges


def test_a_debug_file_is_not_taken_for_the_binary(split):
    put("away/debug", "first/split")
    os.renames("split", "second/split")
    assert counts("-l", "-p", "first,second") == NAMES


@pytest.mark.parametrize("place", [
    "/usr/lib/debug/.build-id/{short}/{rest}.debug", "{work}/debug", "{work}/.debug/debug",
    "/usr/lib/debug{work}/debug"])
def test_each_place_for_a_debug_file(place, split, work):
    path = "root" + place.format(work=work, short=split.id[:2], rest=split.id[2:])
    put("split", f"root{work}/split")
    assert f"Tried {path}: there is no such file.\n" in opreport("-lRroot", "-Vall").stderr
    put("away/other", path)
    assert counts("-lRroot") == split.ranges
    assert f"Tried {path}: it belongs to another build.\n" in opreport("-lRroot", "-Vall").stderr
    put("away/debug", path)
    assert counts("-lRroot") == NAMES


def test_the_notice_gives_the_share_and_the_remedy(split):
    remedy = "Install its debug file, or name a directory that holds it with -p DIR.\n"
    start = f"note: {split.path} is stripped, so 10 samples (100%) have no names"
    assert opreport("-l").stderr == f"{start}. {remedy}"
    assert opreport("-lg").stderr == f"{start} and 10 samples (100%) have no lines. {remedy}"
    run("objcopy", "--strip-debug", "away/full", "split")
    assert opreport("-l").stderr == ""
    assert opreport("-lg").stderr.startswith(
        f"note: {split.path} lacks debug information, so 10 samples (100%) have no lines. Build it "
        "with -g")


@needs("objdump")
def test_a_stub_of_the_plt_does_not_call_for_debug_information():
    binary = Binary(build("words.c", "words", "-no-pie"))
    stub = re.search(r"<strcmp@plt> \(File Offset: (\w+)\):", run("objdump", "-dF", "words").stdout)
    session = Session()
    session.sample(session.image(binary.path), int(stub[1], 16), 10)
    session.write("current")
    done = opreport("-lg")
    assert "strcmp@plt" in done.stdout and done.stderr == ""


@pytest.mark.parametrize("owner, listed, package", [
    ("libc6:amd64", "/lib/x.so", "libc6-dbg"), ("zlib1g:amd64", "/usr/lib/x.so", "zlib1g-dbgsym"),
    ("libpython3.11-stdlib:amd64", "/usr/lib/x.so", "python3.11-dbg"),
    ("x.so-tools", "/usr/lib/x.so", "x.so-tools-dbgsym"), ("near", "/usr/lib/x.so.1", "its")])
def test_the_notice_names_the_debian_package(owner, listed, package, split):
    put("split", "root/usr/lib/x.so")
    os.makedirs("root/var/lib/dpkg/info")
    pathlib.Path(f"root/var/lib/dpkg/info/{owner}.list").write_text(f"/.\n{listed}\n")
    session = Session()
    image = session.image("/usr/lib/x.so", identity=f"build-id:{split.id}")
    session.sample(image, split.offset("heavy"), 1).write("x")
    notice = opreport("-lRroot", "session:x").stderr
    assert notice.split("Install ")[1].split()[0].rstrip(",") == package


def test_many_small_gaps_are_summed(split):
    session = Session()
    for number in range(120):
        os.link("split", f"copy{number}")
        session.sample(session.image(os.path.abspath(f"copy{number}")), split.offset("heavy"), 1)
    session.write("x")
    notice, = opreport("-l", "session:x").stderr.splitlines()
    assert notice.startswith("note: 120 samples (100%) in 120 images have no names")


def embed(path, blob):
    pathlib.Path("blob").write_bytes(blob)
    run("objcopy", "--strip-all", "-R", ".gnu_debugdata", path)
    run("objcopy", "--add-section", ".gnu_debugdata=blob", path)


def test_mini_debug_info_is_merged_with_dynsym(work):
    (work / "exports").write_text("{ heavy; };")
    binary = Binary(build("split.c", None, "-Wl,--dynamic-list=exports"))
    run("objcopy", "--only-keep-debug", "split", "mini")
    run("objcopy", "--strip-all", "--keep-symbol=light", "mini")
    packed = lzma.compress((work / "mini").read_bytes())
    heavy, medium, light = map(binary.address, ("heavy", "medium", "light"))
    embed("split", packed)
    if "built without liblzma" in (names_at(binary, [light]) and opreport("-l").stderr):
        pytest.skip("liblzma was not found by configure")
    assert names_at(binary, [heavy, medium, light]) == {
        heavy: "heavy", medium: f"split+{medium:#x}", light: "light"}
    for blob, problem in ((packed[:-30], "are damaged"), (lzma.compress(b""), "are not an ELF"),
                          (lzma.compress(bytes(129 << 20), preset=0), "need more than 128 MiB")):
        embed("split", blob)
        assert names_at(binary, [heavy, light]) == {heavy: "heavy", light: f"split+{light:#x}"}
        assert f"are left out, as they {problem}" in opreport("-l").stderr


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/buildid/")
        self.server.requests.append(name)
        if name in self.server.stalls:
            self.server.closing.wait()
            return
        if name not in self.server.files:
            self.send_error(404)
            return
        contents = pathlib.Path(self.server.files[name]).read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(contents)))
        self.end_headers()
        self.wfile.write(contents)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(work, monkeypatch):
    """A debuginfod on loopback. It serves `files`, and never answers for `stalls`."""
    if not ctypes.util.find_library("debuginfod"):
        pytest.skip("libdebuginfod is not installed")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.stalls, server.requests, server.closing = {}, [], [], threading.Event()
    for name in list(os.environ):
        if name.startswith("DEBUGINFOD_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(work / "cache"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def test_debuginfod_supplies_binaries_and_debug_files_once(split, server):
    os.rename("split", "away/split")
    server.files = {f"{split.id}/executable": "away/split", f"{split.id}/debuginfo": "away/debug"}
    assert counts("-l") == NAMES
    assert rows("-lg")[0][2:] == ["split.c:17", "heavy"]
    assert server.requests == list(server.files)
    assert opreport("-l").stderr == (
        "note: missing files are sought through debuginfod, for at most 30 s in all.\n")


def test_debuginfod_is_asked_only_for_what_is_needed(split, server, monkeypatch):
    opreport()
    opreport("-l", "--debuginfod-timeout=0")
    opreport("-lg", "-p", "away")
    opreport("-lg", env={**os.environ, "DEBUGINFOD_URLS": ""})
    record(Binary(build("split.c", "exports", "-rdynamic")), "exports", heavy=1)
    run("strip", "exports")
    assert counts("-l", "session:exports") == {"heavy": 1}
    session = Session()
    session.sample(session.image("/gone", identity="build-id:../../x"), 0, 1).write("odd")
    opreport("-l", "session:odd")
    assert server.requests == []
    opreport("-lg", "session:exports")
    assert server.requests == [f"{build_id('exports')}/debuginfo"]


def test_another_build_from_debuginfod_is_refused(split, server):
    server.files = {f"{split.id}/{kind}": "away/other" for kind in ("executable", "debuginfo")}
    assert counts("-l") == split.ranges
    os.remove("split")
    assert counts("-l") == {str(split.path): 10}
    assert sorted(server.requests) == sorted(server.files)


@needs("dwz")
def test_debuginfod_supplies_the_file_of_dwz(server, work):
    shutil.copy(WORKLOADS / "split.c", work)
    for name in ("one", "two"):
        run("gcc", "-O2", "-gdwarf-4", "-o", name, "split.c")
    run("dwz", "-m", "shared", "-M", "/nowhere/shared.debug", "one", "two")
    server.files = {f"{build_id('shared')}/debuginfo": "shared"}
    record(Binary(work / "one"), heavy=1)
    assert counts("-l") == {"heavy": 1} and server.requests == []
    assert rows("-lgf")[0][2] == f"{work}/split.c:17"
    assert server.requests == list(server.files)


def test_a_stalled_debuginfod_costs_one_time_limit(split, server):
    server.files = {f"{split.id}/debuginfo": "away/debug"}
    assert counts("-l") == NAMES
    other = build_id("away/other")
    session = Session()
    for identity in (other, "11", "22"):
        server.stalls.append(f"{identity}/executable")
        session.sample(session.image(f"/gone/{identity}", identity=f"build-id:{identity}"),
                       Binary("away/other").offset("medium"), 1)
    session.sample(session.image(split.path), split.offset("heavy"), 5).write("x")
    done = opreport("-ln", "session:x", "--debuginfod-timeout=1")
    assert done.stderr.count("debuginfod has used up its 1 s") == 1
    assert set(server.requests) <= {f"{split.id}/debuginfo", f"{other}/executable"}
    assert done.stdout.splitlines()[0].endswith("heavy")  # from the cache

    # What took too long is not remembered as missing.
    server.stalls, server.files = [], {f"{other}/executable": "away/other"}
    assert counts("-l", "session:x")["medium"] == 1
