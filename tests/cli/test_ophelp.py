# SPDX-License-Identifier: GPL-2.0-or-later
"""ophelp and op-check-perfevents."""
import errno
import platform
import re
from xml.etree import ElementTree

import pytest

from events import counted, may_profile, with_counters, with_tracepoints, without_counters
from support import BUILD, run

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
