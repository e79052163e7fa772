# SPDX-License-Identifier: GPL-2.0-or-later
"""ophelp and op-check-perfevents."""
import ctypes
import errno
import os
import pathlib
import platform
import re
import resource
import shutil
import struct
from xml.etree import ElementTree

import pytest

from events import counted, may_profile, with_counters, with_tracepoints, without_counters
from recorders import IS_ROOT, NOBODY, PARANOID, as_root
from support import BUILD, needs, program, run

pytestmark = pytest.mark.usefixtures("work")


def ophelp(*args, **options):
    return run("ophelp", *args, **options).stdout


def names(*args):
    return re.findall(r"^(\S+): \(counter: all\)$", ophelp(*args), re.M)


@pytest.fixture
def skylake():
    has_libpfm = "define HAVE_LIBPFM" in (BUILD / "config.h").read_text()
    if not has_libpfm or platform.machine() != "x86_64":
        pytest.skip("needs a build with libpfm4, on x86-64")
    return "--cpu-type=skl"


def test_the_listing_has_oprofiles_layout():
    listing = ophelp()
    cpu_type = ophelp("--get-cpu-type").strip()
    assert listing.startswith(f'oprofile: available events for CPU type "{cpu_type}"\n\n'
                              "TIMER: (counter: all)\n"
                              "\tCPU time, in nanoseconds (min count: 10000)\n")
    assert "page-faults: " in listing and "sched:" not in listing
    assert run("opcontrol", "--list-events").stdout == listing


@may_profile
def test_what_is_listed_can_be_counted():
    listed = [name for name in names("software,hardware") if name != "NMI_TIMER"]
    rows = counted("-e", ",".join(listed), "true")
    assert len(rows) == len(listed) > 5
    assert not [row for row in rows if row["status"] == "not supported"]


def test_a_kind_and_a_pattern_narrow_the_listing():
    assert names("software", "m*-FAULTS") == ["minor-faults", "major-faults"]
    assert names("sw", "task") == ["task-clock"]
    assert "no such event" in run("ophelp", "software", "cycles").stderr


@with_tracepoints
def test_tracepoints_are_listed_on_request():
    listed = names("tracepoint")
    assert "sched:sched_switch" in listed and all(":" in name for name in listed)
    assert names("tracepoint", "sched:*") == [name for name in listed if name.startswith("sched:")]


def test_the_xml_lists_the_same_events():
    root = ElementTree.fromstring(ophelp("--xml"))
    assert root.tag == "help_events" and root.find("header").get("schemaversion") == "2.0"
    assert [event.get("event_name") for event in root.iter("event")] == names()


@may_profile
def test_events_are_checked_and_numbered():
    assert ophelp("page-faults") == "2\n"
    assert ophelp("-e", ophelp("-d").strip(), "page-faults:10:0:0:1") == "0 1 \n"
    assert ophelp("-e", "-i", "page-faults:0:0:1") == "0 \n"


@pytest.mark.parametrize("args, message", [
    ("page-fault", "Cannot find event page-fault"),
    ("-e CPU_CLK_UNHALTED", "Invalid count for event CPU_CLK_UNHALTED"),
    ("-e page-faults:1:7", "Invalid unit mask 7 for event page-faults"),
    ("-e CPU_CLK_UNHALTED:10", "Count 10 for event CPU_CLK_UNHALTED is below the minimum 6000"),
    ("-c timer -e cache-misses:10000", "Cannot find event cache-misses"),
    ("-c z80", "cpu_type 'z80' is not valid"),
    ("-e", "No events given"),
    ("-r -d", "Options -r and -d exclude each other"),
])
def test_refusals_have_oprofiles_words(args, message):
    done = run("ophelp", *args.split(), status=1)
    assert done.stderr.startswith(message) and not done.stdout


def test_a_cpus_own_events_are_listed_with_their_masks(skylake):
    assert ophelp(skylake, "-r") == "Intel Skylake\n"
    assert re.search(r"\nBR_MISP_RETIRED: \(counter: all\)\n\t.* \(min count: 500\)\n"
                     r"\tUnit masks \(default 0x\w+\)\n\t-{10}\n(\t0x\w\w: .*\n)+",
                     ophelp(skylake, "cpu"))
    root = ElementTree.fromstring(ophelp(skylake, "-X"))
    taken = root.find("event[@event_name='BR_MISP_RETIRED']/unit_masks/*[@name='NEAR_TAKEN']")
    assert taken.get("mask") == "32"


@pytest.mark.parametrize("args, answer", [
    ("br_misp_retired", 0xc5),
    ("-u BR_MISP_RETIRED:10000:near_taken", 0x20),
    ("-u BR_MISP_RETIRED:10000:0x21", 0x21),
    ("-i -u BR_MISP_RETIRED:NEAR_TAKEN", 0x20),
    ("-u UOPS_RETIRED:10000", 1),
    ("-E UOPS_RETIRED:10000:STALL_CYCLES", 1 << 24 | 1 << 23),
    ("-e --callgraph=8 CPU_CLK_UNHALTED:90000", 0),
])
def test_a_cpus_own_events_have_the_vendors_numbers(skylake, args, answer):
    assert int(ophelp(skylake, *args.split())) == answer


@pytest.mark.parametrize("args, message", [
    ("BR_MISP_RETIRED:10000:0x80", "Invalid unit mask 128 for event BR_MISP_RETIRED"),
    ("BR_MISP_RETIRED:10000:FAR", "Invalid unit mask FAR for event BR_MISP_RETIRED"),
    ("--callgraph=8 CPU_CLK_UNHALTED:89999", "is below the minimum 90000"),
])
def test_a_cpus_own_events_are_checked(skylake, args, message):
    assert message in run("ophelp", skylake, "-e", *args.split(), status=1).stderr


@may_profile
@without_counters
def test_a_machine_without_counters():
    assert ophelp("-r") == "CPU with timer interrupt\n" and ophelp("-d") == "TIMER:0:0:1:1\n"
    assert not names("hardware,cache,cpu")
    done = run("op-check-perfevents", status=errno.ENOENT)
    assert done.stdout == done.stderr == ""
    assert "no hardware counters" in run("op-check-perfevents", "-v", status=errno.ENOENT).stdout


@may_profile
@with_counters
def test_a_machine_with_counters():
    assert "timer" not in ophelp("-r") and "cycles" in names("hardware")
    done = run("op-check-perfevents")
    assert done.stdout == done.stderr == ""


def test_a_wrong_option_is_not_taken_for_an_errno():
    assert "--verbose" in run("op-check-perfevents", "-h").stdout
    assert "Unknown option" in run("op-check-perfevents", "-x", status=255).stderr


AS_USER = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if IS_ROOT else {}
CALLS = {"x86_64": {"perf_event_open": 298, "bpf": 321, "ptrace": 101},
         "aarch64": {"perf_event_open": 241, "bpf": 280, "ptrace": 117}}
REFUSE, KILL, ALLOW = 0x50000, 0x80000000, 0x7fff0000
# LeakSanitizer needs ptrace for itself.
NO_LEAK_CHECK = {**os.environ, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"}


def doctor(**options):
    """Each topic's verdict, with the lines below it."""
    done = run(shutil.copy(program("ophelp"), os.getcwd()), "--doctor", **options)
    found = dict(re.findall(r"^(\S.*?)  +(.*(?:\n    .*)*)", done.stdout, re.M))
    assert len(found) == 11 and not done.stderr
    for text in found.values():
        assert text.startswith(("yes", "unknown")) or re.search(r"cost: .*\n +unlock: ", text)
    return found


def filtering(action, *names):
    """For preexec_fn."""
    if platform.machine() not in CALLS:
        pytest.skip("the numbers of this machine's system calls are not known")
    steps = [(0x20, 0, 0, 0)]
    for name in names:
        steps += [(0x15, 0, 1, CALLS[platform.machine()][name]), (6, 0, 0, action)]
    steps.append((6, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl

    def install():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
        assert prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0  # PR_SET_NO_NEW_PRIVS
        header = struct.pack("HP", len(steps), ctypes.addressof(code))
        assert prctl(22, ctypes.c_ulong(2), header) == 0  # PR_SET_SECCOMP, with a filter
    return install


@pytest.mark.sampling
@pytest.mark.parametrize("who", [{}, AS_USER], ids=["self", "user"])
def test_the_doctor_agrees_with_the_recorder(who, work):
    found = doctor(**who)
    work.chmod(0o777)
    operf = shutil.copy(program("operf"), work)
    for topic, options in {"user code": "-e TIMER", "kernel code": "-e TIMER:1000000:0:k",
                           "counters": "-e instructions:1000000", "BPF unwinder": "-g --unwind=bpf",
                           "tracefs": "-e sched:sched_switch:1"}.items():
        done = run(operf, "--backend=perf", *options.split(), "true", status=None, **who)
        if not found[topic].startswith("partly") and (topic != "tracefs" or not who):
            assert found[topic].startswith("yes") == (done.returncode == 0), (found, done.stderr)


@pytest.mark.skipif(PARANOID != 2, reason="kernel.perf_event_paranoid is not 2")
def test_the_doctor_of_an_ordinary_user():
    found = doctor(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)),
                   **AS_USER)
    if "seccomp" in found["user code"]:
        pytest.skip("a filter refuses perf_event_open here")
    assert found["user code"] == "yes"
    assert "sudo sysctl kernel.perf_event_paranoid=1" in found["kernel code"]
    assert "sudo sysctl kernel.perf_event_paranoid=0" in found["whole machine"]
    assert "sudo sysctl kernel.perf_event_mlock_kb=" in found["locked memory"]


@pytest.mark.parametrize("who", [{}, AS_USER], ids=["self", "user"])
@pytest.mark.parametrize("action", [REFUSE | errno.EPERM, REFUSE | errno.EACCES,
                                    REFUSE | errno.ENOSYS, KILL])
def test_the_doctor_under_a_seccomp_filter(who, action, work):
    work.chmod(0o777)
    found = doctor(preexec_fn=filtering(action, "perf_event_open", "bpf", "ptrace"),
                   env=NO_LEAK_CHECK, **who)
    for topic in "user code", "kernel code", "whole machine", "ptrace", "ptrace attach":
        assert found[topic].startswith("no: a seccomp filter refuses"), found[topic]
        assert "no command can" in found[topic]
    assert found["BPF unwinder"].startswith("no") and found["locked memory"].startswith("unknown")
    assert os.listdir() == ["ophelp"]


@pytest.mark.parametrize("who", [{}, AS_USER], ids=["self", "user"])
def test_the_doctor_does_not_blame_an_innocent_filter(who):
    plain = doctor(**who)
    found = doctor(preexec_fn=filtering(KILL, "ptrace"), env=NO_LEAK_CHECK, **who)
    for topic in "user code", "kernel code", "whole machine":
        assert found[topic] == plain[topic]
    assert found["BPF unwinder"].splitlines()[0] == plain["BPF unwinder"].splitlines()[0]


READING = """execve brk mmap munmap mremap mprotect madvise arch_prctl set_tid_address rseq
    prlimit64 getrandom futex access faccessat faccessat2 openat open close read pread64 lseek fstat
    newfstatat statx stat statfs fstatfs getdents64 readlink readlinkat uname geteuid getuid getpid
    gettid getcpu sched_getaffinity capget rt_sigaction rt_sigprocmask sigaltstack clock_gettime
    clone wait4 exit_group pipe2 prctl fcntl dup3 memfd_create ioctl write perf_event_open bpf
    ptrace process_vm_readv set_robust_list""".split()


@needs("strace")
@pytest.mark.parametrize("prefix", [[], pytest.param(["unshare", "-m", "sh", "-c", """
    umount -R /sys/kernel/tracing /sys/kernel/debug; mount -t debugfs none /sys/kernel/debug
    cat /proc/self/mounts >before && "$@" && cat /proc/self/mounts | cmp - before""", "sh"],
                                                     marks=as_root)], ids=["as is", "unmounted"])
def test_the_doctor_changes_nothing(prefix):
    if prefix and run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("root may make no mount namespace here")
    run(*prefix, "strace", "-ffqq", "-e", "signal=none", "-o", "calls", program("ophelp"),
        "--doctor", env=NO_LEAK_CHECK)
    lines = [line for path in pathlib.Path().glob("calls.*") for line in path.open()
             if not line.startswith("+++")]
    assert any(line.startswith("perf_event_open") for line in lines)
    for line in lines:
        name = line.partition("(")[0]
        assert name in READING, line
        assert not re.match(r"write\((?!1,)|bpf\(BPF_(OBJ_PIN|LINK|PROG_ATTACH)", line)
        assert name != "ioctl" or re.search("TCGETS|0x6f, 0xc0", line)  # OPROFILE_INFO
        assert not re.search("O_WRONLY|O_RDWR|O_CREAT|O_TRUNC", line) or "/dev/oprofile" in line


def test_the_doctor_stands_alone():
    for more in "-r", "-X", "TIMER":
        assert "takes no other" in run("ophelp", "--doctor", more, status=1).stderr
