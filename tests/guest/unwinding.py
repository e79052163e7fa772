# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests of stacks without frame pointers, which both architectures' files take over."""
from harness import HERE
from recordings import backend, stacks

SCRIPT = (HERE / "unwinding.sh").read_text()
PROGRAMS = ["deep.c -fomit-frame-pointer -o bare_deep", "stacks.c -fomit-frame-pointer"]
WHOLE = 1


def expected(guest):
    """The method, and the depth of recursion that it is asked to walk."""
    return ("bpf", 100) if guest.kernel.arch == "amd64" else ("copy", 20)


class Unwinding:
    def test_the_daemon_walks_stacks_by_tables(self, guest):
        method, depth = expected(guest)
        scenario = guest[f"tables_in_the_daemon-{depth}"]
        assert backend(scenario) == "perf"
        assert f"Unwinding: {method}" in scenario.command("status").stdout
        found = stacks(scenario, "bare_deep")
        commonest, _ = found.most_common(1)[0]
        # leaf, descend, main and _start
        assert commonest.frames.count("bare_deep") == 1 + depth + 1 + 2 and commonest.end == WHOLE
        whole = sum(count for stack, count in found.items() if stack.end == WHOLE)
        assert whole > 0.5 * found.total()

    def test_hard_stacks(self, guest):
        scenario = guest["hard_stacks"]
        assert f"unwinding by {expected(guest)[0]}" in scenario.command("operf").stderr
        found = scenario.folded()

        def under(*names):
            return sum(count for stack, count in found.items()
                       if [name for name in stack if name in names][:len(names)] == list(names))

        assert under("[truncated]") < 0.2 * sum(found.values()), found
        for names in [("prologue", "thrice"), ("stubs",), ("vdso",), ("realigned", "work"),
                      ("nested_signals", "[signal]", "outer_handler", "[signal]", "inner_handler"),
                      ("thread", "[blocked]"), ("kernel", "get_random_bytes_user")]:
            assert under("main", *names) > 10, (names, found)
        assert under("in_thread", "work") > 10
