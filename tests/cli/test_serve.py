# SPDX-License-Identifier: GPL-2.0-or-later
"""opexport --serve. Most tests play the recorder: they hold a segment's lock, and move its horizon.
"""
import base64
import collections
import contextlib
import fcntl
import gzip
import http.client
import json
import os
import pathlib
import random
import re
import shutil
import signal
import socket
import struct
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from recorders import IS_ROOT, MARKS, NOBODY, as_root, counts, recording, spinner, started
from reports import Binary, Calls, Session
from support import BUILD, WORKLOADS, build, needs, program, run
from test_viewers import find_pprof

pytestmark = [pytest.mark.usefixtures("work"),
              pytest.mark.skipif("#define HAVE_MICROHTTPD" not in (BUILD / "config.h").read_text(),
                                 reason="built without libmicrohttpd")]

SECOND = 10**9
PROFILE = "/debug/pprof/profile"
TOKEN = "0123456789abcdef+/=="
BEARER = {"Authorization": f"Bearer {TOKEN}"}
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if IS_ROOT else {}
Answer = collections.namedtuple("Answer", "status headers body")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def take_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        shift, at = shift + 7, at + 1
        if data[at - 1] < 128:
            return value, at


def fields(data):
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = take_varint(data, at)
        value, at = take_varint(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        found[key >> 3].append(value)
    return found


class Profile:
    def __init__(self, answer):
        assert answer.status == 200, answer.body
        message = fields(gzip.decompress(answer.body))
        self.strings = [text.decode() for text in message[6]]
        self.types = [self.strings[fields(kind)[1][0]] for kind in message[1]]
        self.start, self.end = message[9][0], message[9][0] + message[10][0]
        self.samples = sum(take_varint(fields(sample)[2][0], 0)[0] for sample in message[2])


class Server:
    def __init__(self, process):
        self.process = process
        self.said = ""
        while not (found := re.search(r"Serving .* at (http://\[?(.*?)]?:(\d+))/\n", self.said)):
            line = process.stderr.readline()
            assert line, self.said
            self.said += line
        self.url, self.place = found[1], (found[2], int(found[3]))

    def ask(self, path, headers=None, method="GET"):
        connection = http.client.HTTPConnection(*self.place, timeout=60)
        connection.request(method, path, headers=headers or {})
        return connection

    def get(self, *args, **options):
        return finish(self.ask(*args, **options))

    def begin(self, query=""):
        """A scrape that has seen the recorder's present horizon."""
        connection = self.ask(f"{PROFILE}?seconds=0.1{query}")
        self.settle()
        return connection

    def settle(self):
        """Lets every scrape look at the recorder."""
        for _ in range(2):
            assert self.get("/none").status == 404

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


def finish(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


@contextlib.contextmanager
def serving(*args, address=0, directory="data", command="opexport", **options):
    with started(command, f"--serve={address}", f"--session-dir={directory}", *args,
                 **options) as process:
        yield Server(process)
        process.terminate()
        assert process.wait(60) == 0, process.stderr.read()


class Recorder:
    """Writes a session at once, and then makes it seem to grow. Its times are seconds."""

    def __init__(self, binned=True):
        self.origin, self.binned, self.file = time.time_ns(), binned, None

    def at(self, seconds):
        return self.origin + int(seconds * SECOND)

    def lock(self, kind, start, length):
        fcntl.fcntl(self.file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, 0, start, length, 0))

    def segment(self, horizon, *slices, clock_offset=0):
        """Each slice is a list of (function, time, count)."""
        session = Calls(binned=self.binned, start=self.origin)
        session.lines[0] += (clock_offset,)
        session.event()
        for samples in slices:
            for name, seconds, count in samples:
                session.call(f"main {name}", count, time=self.at(seconds))
            session.add("flush")
        session.write()
        return self.hold(horizon)

    def hold(self, horizon):
        before = self.file
        self.file = open(max(pathlib.Path("data/samples/current").iterdir()), "ab")
        self.lock(fcntl.F_WRLCK, 0, 0)
        if horizon is not None:
            self.reach(horizon)
        if before:
            before.close()
        return self

    def reach(self, seconds):
        self.lock(fcntl.F_UNLCK, 1, self.at(seconds) - 1)

    def scrape(self, server, until, query=""):
        connection = server.begin(query)
        self.reach(until)
        return finish(connection)


def slices(count):
    """The nth has 2 * 10^n samples."""
    return [[("early", 5 * n + 0.1, 10**n), ("late", 5 * n + 4.9, 10**n)] for n in range(count)]


def facts(answer):
    return json.loads(block(answer, "facts-data"))


def block(answer, name):
    assert answer.status == 200, answer.body
    text = re.search(rf'id="{name}"[^>]*>([^<]*)<', answer.body.decode())[1]
    return zlib.decompress(base64.b64decode(text))


def test_scrapes_tile_the_slices():
    recorder = Recorder().segment(0, *slices(4))
    with serving() as server:
        first = Profile(recorder.scrape(server, 5))
        recorder.reach(10)  # between two requests
        second = Profile(server.get(f"{PROFILE}?seconds=0.1"))
        recorder.reach(15)
        newcomer = server.begin("&scraper=other")
        recorder.segment(25, *slices(5)[4:])
        third, other = Profile(server.get(f"{PROFILE}?seconds=0.1")), Profile(finish(newcomer))
    assert [(one.start, one.end, one.samples) for one in (first, second, third, other)] == [
        (recorder.at(start), recorder.at(end), samples)
        for start, end, samples in ((0, 5, 2), (5, 10, 20), (10, 25, 22200), (15, 25, 22000))]
    assert first.types == ["samples", "cpu"]


def test_a_sample_on_an_edge_counts_once():
    recorder = Recorder(binned=False).segment(0, [("a", 0, 1), ("b", 1, 10), ("c", 2, 100)])
    with serving() as server:
        assert [Profile(recorder.scrape(server, end)).samples for end in (1, 2, 3)] == [1, 10, 100]


def test_the_types_are_the_same_whichever_events_have_samples():
    recorder, session = Recorder(), Calls()
    timer, faults = session.event(), session.event("faults", 1, flags=3)
    session.call("main", event=faults, time=recorder.at(0.5))
    session.call("main", 7, event=timer, time=recorder.at(1.5)).write()
    recorder.hold(0)
    with serving() as server:
        found = [Profile(recorder.scrape(server, end)) for end in (1, 2, 3)]
    assert [one.samples for one in found] == [0, 7, 0]
    assert {tuple(one.types) for one in found} == {
        ("cpu_samples", "cpu", "faults_samples", "faults")}


@pytest.mark.parametrize("earlier, terms", [([], []),
                                            (slices(1), []), (slices(2), ["comm:absent"])])
def test_an_idle_time_is_an_empty_profile(earlier, terms):
    recorder = Recorder().segment(5, *earlier)
    with serving(*terms) as server:
        profile = Profile(recorder.scrape(server, 10))
    assert (profile.start, profile.end, profile.samples) == (recorder.at(5), recorder.at(10), 0)
    assert profile.types == ["samples", "cpu"]


def fetch(url, *args, **options):
    if not find_pprof():
        pytest.skip("Go's pprof is not installed")
    return run(find_pprof(), *args, url, env={"HOME": os.getcwd(), "TZ": "UTC"}, **options)


def test_pprof_takes_a_password_and_an_empty_profile_and_shows_errors():
    recorder = Recorder().segment(5, *slices(1))
    with serving(env={**os.environ, "OPRISM_TOKEN": TOKEN[:16]}) as server:
        url = f"{server.url}{PROFILE}?seconds=0.1"
        refusal = fetch(url, "-raw", status=None).stderr
        assert "401 Unauthorized - send the server's token" in refusal
        with ThreadPoolExecutor() as pool:
            done = pool.submit(fetch, url.replace("//", f"//any:{TOKEN[:16]}@"), "-raw")
            for step in range(1, 10**4):
                recorder.reach(5 + step / 100)
                time.sleep(0.01)
                if done.done():
                    break
    assert "Samples:\nsamples/count cpu/nanoseconds[dflt]\nLocations\n" in done.result().stdout


def test_a_recorder_that_stops_gives_the_rest_and_then_errors():
    recorder = Recorder().segment(0, *slices(1))
    with serving() as server, serving(directory="absent") as lost:
        waiting, never = server.begin(), lost.begin()
        os.utime(recorder.file.name, ns=(recorder.at(5), recorder.at(5)))
        recorder.file.close()
        time.sleep(0.15)
        late = server.begin("&scraper=late")
        rest = Profile(finish(waiting))
        assert rest.samples == 2 and any("the recorder stopped" in text for text in rest.strings)
        for answer in finish(late), finish(never):
            assert answer.status == 503 and b"nothing is recording into" in answer.body
        assert server.get("/").status == 200


@pytest.mark.parametrize("trouble, message", [
    ("stall", "has written nothing"), ("reset", "reset or replaced"),
    ("forward", "set forward"), ("back", "set back")])
def test_a_broken_timeline_is_an_error(trouble, message):
    recorder = Recorder().segment(-60 if trouble == "stall" else 10, *slices(1))
    with serving() as server:
        waiting = server.begin()
        if trouble != "stall":
            server.process.send_signal(signal.SIGSTOP)
            if trouble == "reset":
                os.unlink(recorder.file.name)
            recorder.segment({"reset": 15, "forward": 3600, "back": 1}[trouble])
            server.process.send_signal(signal.SIGCONT)
        answer = finish(waiting)
    assert answer.status == 503 and message in answer.body.decode()


@pytest.mark.parametrize("trouble, message", [("roll-up", "rolled up meanwhile"),
                                              ("deletion", "rolled up meanwhile"),
                                              ("earlier step", "set back")])
def test_no_profile_has_other_samples_than_those_of_its_time(trouble, message):
    recorder = Recorder()
    if trouble == "earlier step":
        recorder.segment(None, *slices(4), clock_offset=60 * SECOND)
    first = recorder.segment(5, *slices(3)).file.name
    with serving() as server:
        waiting = server.begin()
        recorder.segment(5, *slices(4)[3:])
        server.settle()
        if trouble == "roll-up":
            run("make_week", "roll", "data/samples/current", 10**9)
        elif trouble == "deletion":
            os.unlink(first)
        recorder.reach(20)
        answer = finish(waiting)
    assert answer.status == 503 and message in answer.body.decode()
    said = run("opreport", "--session-dir=data", f"time:@{recorder.at(15)}ns-").stderr
    assert ("names two periods" in said) == (trouble == "earlier step")


def test_the_page_shows_the_last_ten_minutes_or_what_is_asked():
    start = 1700000000  # 22:13:20 UTC
    session = Calls()
    for seconds, count in (1, 1), (3000, 10), (3500, 100), (4000, 1000):
        session.call("main", count, time=(start + seconds) * SECOND)
    session.write()
    with serving(env={**os.environ, "TZ": "UTC"}) as server:
        for query, samples in {"": 1100, "?time=30m": 1110, "?time=all": 1111, "?time=9999d": 1111,
                               "?time=23%3A00-23%3A10": 10, "?time=0-5": 1}.items():
            assert facts(server.get(f"/{query}"))["selected"] == samples, query
        assert server.get("/?time=5-6").status == 404
        for bad in "0", "x", "6-5", "12:00", "1" * 200, "%22%3E%3Cscript%3E":
            answer = server.get(f"/?time={bad}")
            assert answer.status == 400 and b"<script" not in answer.body


def test_a_browser_can_choose_the_time(page):
    """The tests' browser has no network, so it gets the page as a file."""
    Calls().call("main").write()
    with serving() as server:
        pathlib.Path("page.html").write_bytes(server.get("/").body)
    page.open("page.html")
    page.wait("document.querySelector('header #served input').offsetWidth > 0")
    assert page.value("document.querySelector('#served input').value") == "10m"
    page.value("document.querySelector('#served input').select()")
    page.type("1d")
    page.value("""addEventListener("submit", (event) => {
        event.preventDefault();
        window.query = String(new URLSearchParams(new FormData(event.target)));
    })""")
    page.click(page.point("#served button"))
    assert page.wait("window.query") == "time=1d"


def test_source_comes_only_from_the_directories_named(work):
    for folder in "open", "opened":
        os.mkdir(folder)
    for name in "split.c", "spin.h":
        shutil.copy(WORKLOADS / name, "opened")
    binary = Binary(build(work / "opened/split.c"))
    session = Session()
    session.sample(session.image(binary.path), binary.offset("heavy"), 5).write()
    os.symlink(work / "opened/split.c", "open/split.c")
    with serving() as server:
        assert not facts(server.get("/"))["hasCode"]
    for folder in "open", "opened":
        with serving("-d", folder) as server:
            assert (b"SPIN(" in block(server.get("/"), "code-data")) == (folder == "opened")


def test_hosts():
    with serving("--allow-host=Profiles.test", address=":0") as server:
        assert server.place[0] == "127.0.0.1" and "every user of this machine" in server.said
        for host in "localhost", "LOCALHOST:1", "127.0.0.1", "[::1]:80", "profiles.test:80":
            assert server.get("/none", {"Host": host}).status == 404, host
        for host in ("evil.test", "localhost.evil.test", "127.0.0.1.evil.test", "", "[evil.test]",
                     "localhost:80@evil.test", "[::1]evil.test", "[::1", "x" * 5000):
            assert server.get("/none", {"Host": host}).status == 403, host
        for purpose, status in ("image", 403), ("iframe", 403), ("document", 404):
            assert server.get("/none", {"Sec-Fetch-Site": "cross-site",
                                        "Sec-Fetch-Dest": purpose}).status == status


def test_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with serving(address="[::1]:0") as server:
        assert server.place[0] == "::1" and server.get("/none").status == 404


def test_tokens():
    def basic(pair):
        return "Basic " + base64.b64encode(pair.encode()).decode()

    pathlib.Path("token").write_text(f"{TOKEN}\n")
    os.chmod("token", 0o644)
    with serving("--token-file=token") as server:
        assert "open to every user" in server.said and TOKEN not in server.said
        for path in "/", PROFILE, "/none":
            answer = server.get(path)
            assert answer.status == 401 and "Bearer" in answer.headers["WWW-Authenticate"]
        for good in f"Bearer {TOKEN}", f"bearer  {TOKEN}", *(basic(f"{user}:{TOKEN}")
                                                             for user in ("", "a", "ab")):
            assert server.get("/none", {"Authorization": good}).status == 404, good
        for bad in ("", "Bearer", TOKEN, f"Bearer{TOKEN}", f"Bearer {TOKEN[:-1]}", "Basic !",
                    f"Bearer {TOKEN}x", f"Bearer x{TOKEN[1:]}", f"Bearer {TOKEN * 99}",
                    basic(TOKEN), basic(f"{TOKEN}:"), basic(f":{TOKEN}\0"),
                    basic(f":{TOKEN * 99}")):
            assert server.get("/none", {"Authorization": bad}).status == 401, bad


BEYOND = f"""
import http.client, os, re, subprocess, sys
subprocess.run("ip link set lo up && ip address add 192.0.2.1/32 dev lo", shell=True, check=True)
for address in "0.0.0.0:0", "192.0.2.1:0":
    command = [sys.argv[1], "--serve=" + address, "--session-dir=data"]
    print(subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=60).stderr.strip())
    server = subprocess.Popen(command, env={{**os.environ, "OPRISM_TOKEN": {TOKEN!r}}},
                              stderr=subprocess.PIPE, text=True)
    try:
        port = next(re.search(r":(\\d+)/$", line)[1] for line in server.stderr if "Serving" in line)
        for headers in {{}}, {BEARER}, {{**{BEARER}, "Host": "evil.test"}}:
            client = http.client.HTTPConnection("192.0.2.1", int(port), timeout=60)
            client.request("GET", "/", headers=headers)
            print(client.getresponse().status)
    finally:
        server.kill()
"""


@needs("ip")
def test_beyond_loopback_in_a_network_of_its_own():
    apart = ["unshare", "-n" if IS_ROOT else "-rn"]
    if run(*apart, "true", status=None).returncode:
        pytest.skip("this user may make no network namespace")
    Calls().call("main").write()
    lines = run(*apart, sys.executable, "-c", BEYOND, program("opexport")).stdout.splitlines()
    assert len(lines) == 8
    for refusal, *statuses in lines[:4], lines[4:]:
        assert "is beyond loopback, so it needs a token" in refusal
        assert statuses == ["401", "200", "403"]


def test_wrong_options():
    pathlib.Path("short").write_text("secret")
    pathlib.Path("spaced").write_text(f"{TOKEN} {TOKEN}")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, message in [
                *((f"--serve={text}", "--serve takes PORT") for text in (
                    "", "65536", "localhost", "localhost:", "::1:80", "[::1]", "[::1:80", "-1")),
                (f"--serve={taken.getsockname()[1]}", "Address already in use"),
                ("--serve=0 --token-file=absent", "cannot read the token"),
                ("--serve=0 --token-file=short", "must hold a token"),
                ("--serve=0 --token-file=spaced", "must hold a token"),
                ("--serve=0 --allow-host=a:1", "without a port"),
                ("--serve=0 --format=svg", "--format cannot go with"),
                ("--serve=0 -o file", "--output-file cannot go with"),
                ("--serve=0 time:1-2", "time: cannot go with"),
                ("--format=svg --token-file=short", "need --serve")]:
            assert message in run("opexport", *options.split(), status=1).stderr, options


def send(server, data):
    with socket.create_connection(server.place, timeout=60) as client:
        with contextlib.suppress(OSError):
            client.sendall(data)
            return client.recv(100)
    return b""


def test_nonsense():
    Recorder().segment(0, *slices(1))
    request = f"GET {PROFILE}?seconds=9 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    rng = random.Random(1)
    with serving() as server:
        idle = server.descriptors()
        for seconds in "0", "-1", "601", "nan", "inf", "1x", "", "1e99":
            assert server.get(f"{PROFILE}?seconds={seconds}").status == 400, seconds
        assert server.get("/", method="POST").status == 405
        assert server.get("/", {"Content-Length": "1000000000"}).status == 400
        assert server.get("/../../etc/passwd").status == 404
        assert b" 400 " in send(server, b"GET / HTTP/1.0\r\n\r\n")
        assert b" 400 " in send(server, request.replace(b"Host", b"Host: localhost\r\nHost"))
        assert b" 200 " not in send(server, b"GET / HTTP/1.1\r\nHost: localhost\r\nX: "
                                    + b"x" * 100000 + b"\r\n\r\n")
        for turn in range(200):
            if turn % 40 == 0:  # or the kernel's queue would overflow, and make this wait
                assert server.get("/none").status == 404
            data = bytearray(request)
            for _ in range(rng.randrange(4)):
                data[rng.randrange(len(data))] = rng.randrange(256)
            with socket.create_connection(server.place) as client:
                client.sendall(data[:rng.randrange(2 * len(data))])
        wait_until(lambda: server.get("/").status == 200)
        wait_until(lambda: server.descriptors() <= idle + 1)


def test_crowds_are_bounded_and_those_who_vanish_are_forgotten():
    recorder = Recorder().segment(0, *slices(1))
    with serving() as server, contextlib.ExitStack() as stack:
        waiting = [server.ask(f"{PROFILE}?seconds=600") for _ in range(16)]
        assert server.get("/none").status == 404
        assert server.get(f"{PROFILE}?seconds=0.1").status == 429
        silent = []
        for _ in range(4):
            silent += [stack.enter_context(socket.create_connection(server.place, timeout=60))
                       for _ in range(25)]
            assert server.get("/none").status == 404
        assert server.get("/").status == 200 and server.descriptors() < 80
        assert silent[0].recv(1) == b""
        for connection in waiting[1:]:
            connection.close()
        assert Profile(recorder.scrape(server, 5)).samples == 2


def test_other_exports_do_not_load_the_library():
    assert "microhttpd" not in run("readelf", "-d", program("opexport")).stdout


@as_root
def test_a_user_outside_the_group_is_told_so(work):
    os.chmod(Recorder().segment(0, *slices(1)).file.name, 0o600)
    with serving(command=shutil.copy(program("opexport"), work), **AS_NOBODY) as server:
        answer = server.get(f"{PROFILE}?seconds=0.1")
    assert answer.status == 500 and b"run the server in that group" in answer.body


def assert_tiling(profiles, *args):
    assert [one.start for one in profiles[1:]] == [one.end for one in profiles[:-1]]
    written = counts(*args, "-m", "lib", f"time:@{profiles[0].start}ns-@{profiles[-1].end}ns")
    assert sum(one.samples for one in profiles) == sum(written.values()) > 0


class TestRealRecorders:
    pytestmark = MARKS

    @pytest.mark.parametrize("options", [[], ["-g", "--wall"]])
    def test_operf(self, options):
        """No sample may be written after a scrape has covered its time."""
        script = f"while :; do {spinner('a')} 20000; sleep 0.02; done"
        with recording(*options, "sh", "-c", script) as operf:
            with serving(directory="oprofile_data") as server:
                profiles = [Profile(server.get(f"{PROFILE}?seconds=0.3")) for _ in range(3)]
                if not options:
                    top = fetch(f"{server.url}{PROFILE}?seconds=0.5", "-top").stdout
                    assert "Type: cpu" in top and "in_a" in top
            os.killpg(operf.pid, signal.SIGINT)
            operf.wait(60)
        assert_tiling(profiles)
        assert profiles[0].types == ["samples", "WALL" if options else "cpu"]

    def test_an_idle_operf(self):
        with recording("sleep", "60"), serving(directory="oprofile_data") as server:
            wait_until(lambda: Profile(server.get(f"{PROFILE}?seconds=0.1")).samples == 0)

    @as_root
    def test_the_daemon_and_a_user_in_its_group(self, work):
        def control(*args):
            run("opcontrol", f"--session-dir={work}/data", *args)

        control("--start", "--backend=perf", "--no-vmlinux", f"--group={NOBODY.pw_gid}")
        try:
            with serving(command=shutil.copy(program("opexport"), work), **AS_NOBODY) as server:
                profiles = []
                for _ in range(2):
                    waiting = server.begin()
                    run(spinner("a"), 100000)
                    control("--dump")
                    profiles.append(Profile(finish(waiting)))
        finally:
            control("--shutdown")
        assert_tiling(profiles, "--session-dir=data")
        assert "in_a" in profiles[0].strings + profiles[1].strings
