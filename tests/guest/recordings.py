# SPDX-License-Identifier: GPL-2.0-or-later
"""Questions that the tests of both architectures ask of a scenario's recording."""
import collections
import dataclasses
from pathlib import Path

from harness import Scenario

CUT = 2  # the end of a stack that went on past the depth
SPLIT = {"heavy": 60, "medium": 30, "light": 10}
DEEP = "deep.c -O1 -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"


@dataclasses.dataclass(frozen=True)
class Stack:
    """Innermost first. A frame is its function in the kernel, and its image's name elsewhere."""
    frames: tuple[str, ...]
    end: int


def stacks(scenario: Scenario, program: str) -> collections.Counter[Stack]:
    """The samples of one program's processes, by stack."""
    images = {row[0]: Path(row[2]).name for row in scenario.dump("image")}
    processes = {row[0] for row in scenario.dump("process") if images.get(row[4]) == program}
    threads = {row[0] for row in scenario.dump("thread") if row[1] in processes}
    nodes = {row[0]: row[1:4] for row in scenario.dump("stack")}
    symbols = scenario.dump("symbol")

    def frame(image: str, offset: str) -> str:
        return next((name for _, owner, start, size, name in symbols
                     if owner == image and 0 <= int(offset) - int(start) < int(size)),
                    images.get(image, "?"))

    found: collections.Counter[Stack] = collections.Counter()
    for _, _, _, thread, _, image, offset, node, count, _ in scenario.dump("sample"):
        if thread in threads and node in nodes:
            frames = [frame(image, offset)]
            while nodes[node][0] != "0":
                node, image, offset = nodes[node]
                frames.append(frame(image, offset))
            found[Stack(tuple(frames), int(nodes[node][2]))] += int(count)
    return found


def assert_whole_stacks(scenario: Scenario) -> None:
    """For a recording of `deep 20` and of busybox reading /dev/urandom."""
    frames = stacks(scenario, "deep").most_common(1)[0][0].frames
    # leaf, 21 of descend, and main; and _start, where libc keeps frame pointers too.
    assert frames.count("deep") in (23, 24) and "libc.so.6" in frames, frames

    reading = {stack.frames: count for stack, count in stacks(scenario, "busybox").items()
               if stack.frames[0].startswith("chacha")}
    whole = sum(count for frames, count in reading.items() if "vfs_read" in frames
                and "busybox" in frames[frames.index("vfs_read"):])
    assert whole >= 50 and whole >= 0.9 * sum(reading.values()), reading


def samples_on_cpu(scenario: Scenario, cpu: int, program: str) -> int:
    images = {row[0] for row in scenario.dump("image") if Path(row[2]).name == program}
    return sum(int(row[8]) for row in scenario.dump("sample")
               if row[4] == str(cpu) and row[5] in images)


def source(scenario: Scenario, session: str = "data") -> str:
    """The source of samples that the recording names."""
    return scenario.dump("recording", session)[0][13]


def backend(scenario: Scenario) -> str:
    """From the output of `opcontrol --status`, kept as "status"."""
    status = scenario.command("status")
    assert status.status == 0, status.stderr
    return status.stdout.splitlines()[-1].removeprefix("Backend: ")
