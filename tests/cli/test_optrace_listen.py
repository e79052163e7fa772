# SPDX-License-Identifier: GPL-2.0-or-later
"""optrace listen and the client library, with each other, with mocks and with trace-cmd.

`trace-cmd record -N` takes over the global tracer, so it runs in guests: see guest/networking.py.
"""
import concurrent.futures
import os
import pathlib
import re
import signal
import socket
import struct
import subprocess
import time

import pytest

from support import BUILD, needs, program, run
from tracenet import (CLOSE, GAP, HEAD, HELLO, PAGE, PC, PORTS, RECEIPT, Client, Machine,
                      head_messages, message, offer, tally)

pytestmark = pytest.mark.skipif(not (BUILD / "bin/optrace").exists(),
                                reason="optrace is not built: its libraries are missing")
TRANSPORTS = pytest.mark.parametrize("transport", ["tcp", "udp"])


def wait_for(probe, explain=str):
    deadline = time.monotonic() + 30
    while not (found := probe()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.005)
    return found


class Listener:
    def __init__(self, *options):
        self.dir, self.log = pathlib.Path("traces"), pathlib.Path("listener.log")
        self.dir.mkdir(exist_ok=True)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [program("optrace"), "listen", "-p", "0", "-d", self.dir, *options], stderr=log)

    def says(self, pattern):
        return wait_for(lambda: re.search(pattern, self.log.read_text()), self.log.read_text)

    def client(self, host="127.0.0.1"):
        return Client(self.port, host)

    def verdict(self, client):
        return self.says(f":{client.port}: (Saved .*)\n")[1]

    def file(self, client):
        return self.dir / re.search(r" as (\S+\.dat)", self.verdict(client))[1]

    def sessions(self):
        return list(map(int, run("pgrep", "-P", self.process.pid).stdout.split()))

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()
        assert not re.search("ended with status|Sanitizer", self.log.read_text())


@pytest.fixture
def listen(work):
    started = []

    def start(*options):
        started.append(listener := Listener(*options))
        listener.port = int(listener.says(r"Listening on \S+:(\d+)")[1])
        return listener

    yield start
    for listener in started:
        listener.stop()


def send_trace(address, transport, *cpus, status=0, before=(), page=PAGE):
    """Each of `cpus` has the numbers of a CPU's events."""
    files = [pathlib.Path(f"{transport}.{name}") for name in ("head", *range(len(cpus)))]
    files[0].write_bytes(PC.bare_head())
    for file, numbers in zip(files[1:], cpus):
        file.write_bytes(b"".join(map(PC.page, numbers)))
    return run(*before, program("send_trace"), address, transport, page, *files, status=status)


def reported(path):
    """What trace-cmd finds in a file."""
    text = run("trace-cmd", "report", "-i", path).stdout
    return [int(n) if n else GAP
            for n in re.findall(r"^ *ticker-42 .* tick: +n=(\d+)$|EVENTS DROPPED", text, re.M)]


def bound_addresses(pid):
    lines = run("ss", "-Hlntup").stdout.splitlines()
    return [line.split()[4].rsplit(":", 1)[0] for line in lines if f"pid={pid}," in line]


@TRANSPORTS
def test_our_client_and_our_listener(listen, transport):
    listener = listen()
    cpus = [list(range(1, 400)), [], [7, 500]]
    done = send_trace(f"localhost:{listener.port}", transport, *cpus)
    [trace] = listener.dir.iterdir()
    assert re.fullmatch(r"trace\.(127\.0\.0\.1|::1):\d+\.dat", trace.name)
    assert done.stderr == f"The listener says: Saved 401 pages as {trace.name}.\n"
    assert PC.read(trace) == cpus and trace.stat().st_mode & 0o077 == 0


@needs("trace-cmd")
@pytest.mark.parametrize("machine, packing", [(PC, None), (PC, "none"), (PC, "zstd"), (PC, "zlib"),
                                              (Machine(">", 4), None), (Machine(">", 8), "zlib")])
def test_trace_cmd_opens_what_any_machine_sends(listen, machine, packing):
    listener = listen()
    head = machine.head_7(packing) if packing else machine.head(2, machine.option(4, b"[mono]\0"))
    client = listener.client().begin(2, "tcp", "a later option", head=head)
    damaged = machine.pack("QL", 0, PAGE).ljust(PAGE, b"\0")
    client.lanes[0].sendall(machine.page(1) + damaged + machine.page(3))
    client.lanes[1].sendall(machine.page(2) + machine.page(4)[:100])
    client.end()
    trace = listener.file(client)
    assert machine.read(trace) == [[1, GAP, 3], [2, GAP]] and trace.name.endswith(".partial.dat")
    assert trace.read_bytes()[-PAGE:].startswith(machine.pack("Q", 2_005_000)), "the last event's"
    assert reported(trace) == [1, 2, GAP, 3]
    statistics = run("trace-cmd", "report", "--stat", "-i", trace).stdout
    assert "CPU 0: 2 pages kept, 1 lost or damaged" in statistics


@needs("trace-cmd")
@needs("ip")
@needs("ss")
@needs("pgrep")
def test_our_client_and_trace_cmds_listener(work):
    """That binds to every address, so it gets a network that has nothing but loopback."""
    if run("unshare", "-nm", "true", status=None).returncode:
        pytest.skip("network namespaces are not allowed")
    command = ["unshare", "-nm", "sh", "-c",
               "ip link set lo up && exec trace-cmd listen -p 12345 -l log"]
    cpus = [list(range(1, 20, 2)), list(range(2, 21, 2))]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as peer:
        try:
            inside = ["nsenter", "-t", peer.pid, "-n"]
            wait_for(lambda: (work / "log").exists() and run(*inside, "ss", "-Hlnt").stdout)
            assert not send_trace("127.0.0.1:12345", "tcp", *cpus, before=inside).stderr
            done = send_trace("127.0.0.1:12345", "udp", *cpus, before=inside)
            assert "cannot tell if pages are lost" in done.stderr
            wait_for(lambda: not run("pgrep", "-P", peer.pid, "-r", "R,S,D", status=None).stdout)
        finally:
            peer.kill()
    assert [reported(trace) for trace in work.glob("trace.*.dat")] == [list(range(1, 21))] * 2


@needs("trace-cmd")
def test_numbered_datagrams_show_every_loss(listen):
    listener = listen()
    client = listener.client().begin(4, "oprism-1")
    for cpu, numbers in enumerate([[0, 2, 1, 2, 5], [1], [0], []]):
        for number in numbers:
            client.lanes[cpu].send(PC.page(number + 10, missed=3 * (cpu == 1))
                                   + struct.pack(">I", number))
    client.send(tally(6, 2, 3, 1) + message(CLOSE))
    command, outcome, text = client.receive()
    assert (command, outcome) == (RECEIPT, b"\0\0\0\1") and b"6 more got lost" in text
    trace = listener.file(client)
    assert PC.read(trace) == [[10, 11, 12, GAP, 15], [GAP, 11], [10, GAP], [GAP]]
    assert PC.pack("QL", 11 * 10**6, 16 | 1 << 31) in trace.read_bytes(), "3 is no longer the count"
    assert reported(trace) == [10, 10, 11, GAP, 11, 12, GAP, 15]
    assert listener.says("CPU 0: 4 pages kept, 2 lost or damaged, 1 out of order, 1 repeated")


def test_trace_cmds_datagrams_are_sorted_by_time(listen):
    listener = listen()
    client = listener.client().begin(2).pages(0, 1, 4, 4).pages(1, 6)
    client.lanes[0].send(PC.page(2) + PC.page(3))
    client.lanes[1].send(PC.page(7)[:999])
    client.pages(1, 8).end()
    assert PC.read(listener.file(client)) == [[1, 2, 3, 4], [6, GAP, 8]]
    assert listener.says("does not number its datagrams")


@needs("pgrep")
def test_an_overflow_of_the_listeners_buffer_is_marked_in_its_place(listen):
    listener = listen()
    client = listener.client().begin(64)
    [session] = listener.sessions()
    os.kill(session, signal.SIGSTOP)
    try:
        client.pages(0, *range(1, 1001)).pages(1, *range(1, 1001))
    finally:
        os.kill(session, signal.SIGCONT)
    queue = re.compile(f":{client.ports[0]:04X} 0+:0000 07 0+:0+ ")
    wait_for(lambda: queue.search(pathlib.Path("/proc/net/udp").read_text()))
    client.pages(0, 2000).end()
    first, second = PC.read(listener.file(client))[:2]
    assert first == [*range(1, len(first) - 1), GAP, 2000]
    assert second == [*range(1, len(second)), GAP]
    assert f"; {2003 - len(first) - len(second)} more got lost" in listener.verdict(client)


@needs("ss")
@needs("pgrep")
@pytest.mark.parametrize("bind", [None, "127.0.0.2"])
def test_every_port_is_on_the_chosen_address(listen, bind):
    listener = listen(*(["--bind", bind] if bind else []))
    host = bind or "127.0.0.1"
    clients = [listener.client(host).agree(2, *options) for options in ([], ["tcp"])]
    assert listener.says(f"Listening on {host}:.*That is loopback.*--bind")
    assert set(bound_addresses(listener.process.pid)) - {"[::1]"} == {host}
    assert [bound_addresses(pid) for pid in listener.sessions()] == [[host, host]] * len(clients)


@TRANSPORTS
def test_pages_from_another_address_are_ignored(listen, transport):
    listener = listen()
    client = listener.client().agree(1, transport)
    with client.lane(0, source="127.0.0.3") as stranger:
        stranger.sendall(PC.page(666))
        client.send(head_messages(PC.head(1)))
        client.lanes = [client.lane(0)]
        client.pages(0, 1).end()
    assert PC.read(listener.file(client)) == [[1]]
    assert listener.says("Ignored 1 connections or datagrams")


def test_no_file_is_replaced_and_no_link_followed(listen, work):
    listener = listen("-o", "box")
    client = listener.client().begin(1, "tcp").pages(0, 1)
    stem = f"box.127.0.0.1:{client.port}"
    (listener.dir / f"{stem}.dat").symlink_to(work / "outside")
    (listener.dir / f"{stem}.2.dat").write_text("older")
    client.end()
    assert listener.file(client).name == f"{stem}.3.dat" and not (work / "outside").exists()
    assert (listener.dir / f"{stem}.2.dat").read_text() == "older"
    assert len(list(listener.dir.iterdir())) == 3


def test_nonsense_leaves_nothing_and_harms_no_other_client(listen):
    def with_head(head):
        return HELLO + offer(1) + head_messages(head)

    listener = listen()
    bystander = listener.client().begin(1, "tcp").pages(0, 1)
    cases = [
        (b"GET / HTTP/1.0\r\n\r\n", "does not speak version 3"),
        (b"2\0" b"4096\0" b"0\0", "does not speak version 3"),
        (HELLO + b"\xff" * 12, "claims 4294967295 bytes"),
        (HELLO + message(HEAD), "command 3 out of turn"),
        (HELLO + offer(0), "1 to 1024 CPUs, not 0"),
        (HELLO + offer(1025), "1 to 1024 CPUs, not 1025"),
        (HELLO + offer(1, page=5000), "power of 2"),
        (HELLO + offer(1, page=65536), "record with -t"),
        (with_head(b"hello"), "does not begin like a trace.dat"),
        (with_head(PC.start(6).replace(b"6\0", b"\n\x1b\0")), r"version \x0a\x1b, not"),
        (with_head(PC.head(1)[:400]), "damaged event formats"),
        (with_head(PC.head(2)), "differ in their CPUs"),
        (with_head(PC.head_7(loop=True)), "damaged options"),
        (with_head(PC.head_7("zlib", claim=2**31)), "unpacks to more than 64 MiB"),
        (with_head(PC.head_7("lz9")), 'cannot be unpacked with "lz9"'),
        (HELLO + offer(1) + message(HEAD, data=bytes(8180)) * 8205, "has more than 64 MiB"),
    ]
    for data, complaint in cases:
        client = listener.client()
        client.send(data)
        assert complaint in listener.verdict(client)
    assert not list(listener.dir.iterdir())
    bystander.pages(0, 2).end()
    assert PC.read(listener.file(bystander)) == [[1, 2]]


@pytest.mark.parametrize("last, reason", [(b"", "hung up before the end"),
                                          (message(77), "command 77 out of turn")])
def test_what_was_intact_is_kept(listen, last, reason):
    listener = listen()
    client = listener.client().begin(2, "tcp").pages(0, 1, 2)
    client.lanes[0].sendall(PC.page(3)[:2000])
    client.end(last)
    trace = listener.file(client)
    assert reason in listener.verdict(client) and trace.name.endswith(".partial.dat")
    assert PC.read(trace) == [[1, 2, GAP], [GAP]] and reason.encode() in trace.read_bytes()


def test_stopping_saves_the_recordings_under_way(listen):
    listener = listen()
    client = listener.client().begin(1).pages(0, 1, 2)
    listener.stop()
    assert "the listener was stopped" in listener.verdict(client)
    assert PC.read(listener.file(client)) == [[1, 2, GAP]]


def test_clients_are_limited_in_number_and_in_idle_time(listen):
    listener = listen("--max-clients=2", "--idle=1")
    mute, quiet = listener.client(), listener.client().begin(1, "tcp").pages(0, 1)
    assert listener.client().input.read() == b"" and listener.says("Turning away")
    assert "did not begin within 1 s" in listener.verdict(mute)
    assert "silent for 1 s" in listener.verdict(quiet)
    assert PC.read(listener.file(quiet)) == [[1, GAP]]
    assert wait_for(lambda: listener.client().input.read(8)) == b"tracecmd"


@TRANSPORTS
def test_both_ends_tell_of_a_trace_that_is_too_large(listen, transport):
    listener = listen("--max-size=16K")
    done = send_trace(f"127.0.0.1:{listener.port}", transport, range(1, 200), status=1)
    assert "reached the listener's --max-size" in done.stderr
    assert [PC.read(trace) for trace in listener.dir.iterdir()] == [[[1, 2, 3, 4, GAP]]]


def test_a_full_disk_is_refused_at_once(listen):
    listener = listen("--min-free=1T")
    disk = os.statvfs(listener.dir)
    if disk.f_bavail * disk.f_frsize > 2**40:
        pytest.skip("the disk has more room than --min-free can ask for")
    done = send_trace(f"127.0.0.1:{listener.port}", "tcp", [1], status=1)
    assert "disk is too full" in done.stderr and not list(listener.dir.iterdir())


def test_the_daemon_and_its_log(work):
    log = work / "log"
    log.write_text("older\n")
    notice = run("optrace", "listen", "-p", "0", "-D", "-l", "log").stderr
    port, pid = map(int, re.search(r"127.0.0.1:(\d+).* as process (\d+)", notice).groups())
    try:
        assert "Address already in use" in run("optrace", "listen", "-p", port, "-D",
                                               status=1).stderr
        send_trace(port, "tcp", [1])
        assert os.getsid(pid) == pid
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: "Stopped" in log.read_text())
    assert re.match(r"older\n\d{4}-.* Listening on .*Saved 1 page ", log.read_text(), re.S)
    assert [PC.read(trace) for trace in work.glob("*.dat")] == [[[1]]]


@pytest.mark.parametrize("options, complaint", [
    ([], "needs a port"),
    (["-p", "65536"], "from 0 to 65535"),
    (["-p", "0", "-o", "../up"], 'without a "/"'),
    (["-p", "0", "-d", "absent"], "cannot write in absent"),
    (["-p", "0", "-l", "link"], "it is a symbolic link"),
    (["-p", "0", "--max-size=much"], "needs a size"),
    (["-p", "0", "extra"], "takes only options"),
])
def test_bad_options(work, options, complaint):
    (work / "link").symlink_to("target")
    assert complaint in run("optrace", "listen", *options, status=1, timeout=30).stderr
    assert os.listdir() == ["link"]


@pytest.mark.parametrize("answer, complaint", [
    (b"", "may have too many clients"),
    (b"SSH-2.0-other\r\n", "does not speak version 3"),
    (b"tracecmdV3\0OK" + message(PORTS, [2], b"1\0" b"2\0"), "a port for each CPU"),
    (b"tracecmdV3\0OK" + message(PORTS, [1], b"70000\0"), "no valid port for CPU 0"),
    (b"tracecmdV3\0OK" + b"\xff" * 12, "claims 4294967295 bytes"),
])
def test_the_client_refuses_a_strange_listener(work, answer, complaint):
    with socket.create_server(("127.0.0.1", 0)) as server, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        server.settimeout(30)
        sending = pool.submit(send_trace, f"127.0.0.1:{server.getsockname()[1]}", "tcp", [1],
                              status=1)
        with server.accept()[0] as control:
            control.sendall(answer)
            if not answer:
                control.shutdown(socket.SHUT_WR)
            assert complaint in sending.result().stderr


def test_the_client_says_what_is_wrong_with_an_address(work):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"to {address}: cannot connect" in send_trace(address, "udp", [], status=1).stderr
    assert "HOST:PORT" in send_trace("localhost", "udp", [], status=1).stderr
