# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests of kernel code that comes and goes, which both architectures' files take over."""
import collections
import re

import pytest

from harness import HERE
from kernels import output

SCRIPT = (HERE / "kernel_code.sh").read_text()
PROGRAMS = ["run_bpf.c", "tenant.ko first", "tenant.ko second"]
OTHER = "[other kernel code]"


def by_image_and_cpu(scenario, session="data"):
    """BPF programs go by their own names, without the tag that the kernel puts before them."""
    names = {row[0]: re.sub(r"^bpf_prog_[0-9a-f]{16}_", "", row[2])
             for row in scenario.dump("image", session)}
    found = collections.Counter()
    for row in scenario.dump("sample", session):
        found[names[row[5]], int(row[4])] += int(row[8])
    return found


class KernelCode:
    def test_a_module_never_gets_the_samples_of_its_forerunner(self, thorough):
        modules = thorough["modules"]
        found = by_image_and_cpu(modules)
        assert found["first", 0] > 50 and found["second", 1] > 50 and found[OTHER, 0] > 20
        assert found["second", 0] <= 2 and found["first", 1] <= 2, "more than starting and ending"
        names = modules.counts("-l")
        assert all(names[f"{module}_{part}"] for module in ("first", "second")
                   for part in ("usual", "rare"))
        if len(set(modules.text("addresses").split())) > 1:
            pytest.skip("the kernel gave the modules different addresses")

    def test_a_modules_lines_are_those_of_its_source(self, thorough, work):
        """Each function has one loop, and the two lie in different sections."""
        (work / "second.ko.xz").write_bytes(output("xz", "-c", thorough.job / "programs/second.ko"))
        source = (HERE / "modules/tenant.c").read_text().splitlines()
        loops = [number for number, line in enumerate(source, 1) if "int turn" in line]
        report = thorough["modules"].report("-ldg", f"--image-path={work}", "image:second")
        lines = collections.Counter()
        for count, line in re.findall(r"^ +[0-9a-f]+ +(\d+) .*tenant\.c:(\d+)", report, re.M):
            lines[int(line)] += int(count)
        names = thorough["modules"].counts("-l")
        for loop, function in zip(loops, ["second_usual", "second_rare"], strict=True):
            assert 0.9 * names[function] <= lines[loop] + lines[loop + 1] <= names[function], report

    @pytest.mark.parametrize("scope", ["machine", "command"])
    def test_bpf_programs_have_the_names_of_their_time(self, thorough, scope):
        found = by_image_and_cpu(thorough[f"bpf-{scope}"])
        assert found["first", 1] > 30 and found["second", 0] > 30, found
        assert not found["first", 0] and not found["second", 1] and not found["older", 1]
        assert found[OTHER, 0] + found[OTHER, 1] < 10
        assert any(re.fullmatch(r"bpf_prog_\w+_first", name)
                   for name in thorough[f"bpf-{scope}"].counts("-l"))

    def test_bpf_programs_that_are_older_than_the_recording(self, thorough):
        assert by_image_and_cpu(thorough["bpf-machine"])["older", 0] > 30
        found = by_image_and_cpu(thorough["bpf-command"], "lasting")
        assert found["lasting", 0] + found["lasting", 1] > 30

    @pytest.mark.parametrize("name", ["modules", "bpf-machine"])
    def test_a_recording_holds_no_kernel_address(self, thorough, name):
        numbers = [int(row[6]) for row in thorough[name].dump("sample")]
        numbers += [int(field) for row in thorough[name].dump("symbol") for field in row[2:4]]
        assert 0 < max(numbers) < 1 << 32
