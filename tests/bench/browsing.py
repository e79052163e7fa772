# SPDX-License-Identifier: GPL-2.0-or-later
"""What the HTML report costs to write and to use."""
import collections
import itertools
import os
import random
import re
import statistics
import subprocess

from browser import Browser, BrowserError
from measuring import BUILD, MB, Failure, output, ratio, ratio_text, row, spread, verdict
from reporting import take_turns

PROGRAM = "/usr/bin/python3.11d"
SAMPLES, STACKS, FUNCTIONS, THREADS, CPUS = 1_000_000, 50_000, 2000, 8, 4
OPEXPORT = [str(BUILD / "bin/opexport"), "--session-dir=million"]

# These end when the browser has drawn a frame. The first is run before the page's own script.
WATCH_START = """for (const stage of ["drawn", "ready"])
    window[stage] = new Promise(done => new MutationObserver(() => {
        if (document.body?.classList.contains(stage))
            requestAnimationFrame(() => setTimeout(() => done(performance.now())));
    }).observe(document, { subtree: true, attributeFilter: ["class"] }));"""
WATCH_EVENT = """void (window.answered = new Promise(done => addEventListener("%s", event =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - event.timeStamp))),
    { capture: true, once: true })))"""


def functions_of_program() -> list[tuple[int, int]]:
    """The offset in the file and the size of each."""
    segment = re.search(r"LOAD +(\S+) (\S+) .* R E ", output(["readelf", "-lW", PROGRAM]))
    found = re.findall(r"^(\w+) (\w+) [tT] ", output(["nm", "-S", PROGRAM]), re.MULTILINE)
    if not segment:
        raise Failure(f"{PROGRAM} has no code")
    shift = int(segment[2], 16) - int(segment[1], 16)
    return sorted({(int(start, 16) - shift, int(size, 16)) for start, size in found
                   if int(size, 16) >= 16})


def write_session() -> None:
    """Random paths through real functions. Each leaves an earlier one, and is 10 to 60 deep."""
    chooser = random.Random(1)
    functions = chooser.sample(functions_of_program(), FUNCTIONS)
    script = ["event\tTIMER\t0\t1000000\t15\t", f"image\t1\t{PROGRAM}\tauto", "process\t100\t1",
              *(f"thread\t1\t{100 + i}\tworker" for i in range(THREADS)), "stack\t0\t0\t1\t0"]
    nodes: dict[tuple[int, int], int] = {}
    paths: dict[tuple[int, ...], None] = {tuple(range(10)): None}
    known = list(paths)
    while len(paths) < STACKS:
        stem = chooser.choice(known)
        path = stem[:chooser.randint(len(stem) // 2, len(stem))]
        path += tuple(chooser.choices(range(FUNCTIONS), k=chooser.randint(1, 14)))
        if 10 <= len(path) <= 60 and path not in paths:
            paths[path] = None
            known.append(path)
    places = []
    for *callers, leaf in known:
        node = 1
        for caller, callee in zip(callers, [*callers[1:], leaf]):
            start, size = functions[caller]
            key = (node, start + size * (1 + callee % 4) // 5)
            if key not in nodes:
                nodes[key] = len(nodes) + 2
                script.append(f"stack\t{key[0]}\t1\t{key[1]}\t0")
            node = nodes[key]
        places.append((node, *functions[leaf]))
    # Every stack comes once, and the rest by Zipf's law.
    weights = list(itertools.accumulate(1 / rank for rank in range(1, STACKS + 1)))
    drawn = places + chooser.choices(places, cum_weights=weights, k=SAMPLES - STACKS)
    chooser.shuffle(drawn)
    for index, (node, start, size) in enumerate(drawn):
        offset = start + size * chooser.randrange(8) // 8
        time = 1700000000 * 10**9 + index * 10**6 // CPUS
        script.append(f"sample\t1\t{1 + chooser.randrange(THREADS)}\t{index % CPUS}\t1\t{offset}"
                      f"\t1\t0\t{node}\t0\t{time}")
    if subprocess.run([BUILD / "obj/tests/tools/make_session", "million"], text=True,
                      input="\n".join(script) + "\n").returncode:
        raise Failure("make_session failed")


def use(browser: Browser, rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = collections.defaultdict(list)
    browser.send("Page.addScriptToEvaluateOnNewDocument", source=WATCH_START)
    for number in range(rounds):
        browser.open("small.html")
        times["first paint"].append(browser.value("drawn"))
        times["with the timeline"].append(browser.value("ready"))
        for depth in 3, 5, 7:
            x, y = browser.point("#flame", across=0.05 + 0.1 * (number % 4))
            top = browser.value("document.getElementById('flame').getBoundingClientRect().top")
            browser.value(WATCH_EVENT % "click")
            browser.click((x, top + 19 * depth + 9))
            times["zoom"].append(browser.value("answered"))
        if browser.value("document.getElementById('unzoom').hidden"):
            raise Failure("the clicks did not zoom")
        browser.value(WATCH_EVENT % "pointerup")
        browser.drag(*(browser.point("#tracks canvas", across=part) for part in (0.1, 0.9)))
        times["select a range"].append(browser.value("answered"))
    return times


def html(rounds: int) -> None:
    """The HTML report of a million samples with 50,000 distinct stacks"""
    write_session()
    folded, small, whole = take_turns({
        "folded": [*OPEXPORT, "--format=folded", "-o", "folded"],
        "html --no-source": [*OPEXPORT, "--format=html", "--no-source", "-o", "small.html"],
        "html": [*OPEXPORT, "--format=html", "-o", "whole.html"]}, rounds).values()
    for name, ours in ("--no-source / folded", small), ("html / folded", whole):
        verdict(name, ratio_text(ours, folded), "< 3", ratio(ours, folded) < 3)
    size = os.path.getsize("small.html") / MB
    verdict("size with --no-source", f"{size:8.2f} MB", "<= 10 MB", size <= 10)
    row("size with code", f"{os.path.getsize('whole.html') / MB:8.2f} MB")
    try:
        with Browser() as browser:
            times = use(browser, rounds)
    except BrowserError as error:
        raise Failure(str(error)) from error
    for name, limit in ("first paint", 1000), ("zoom", 100):
        met = statistics.median(times[name]) <= limit
        verdict(name, spread(times[name], " ms"), f"<= {limit} ms", met)
    for name in "with the timeline", "select a range":
        row(name, spread(times[name], " ms"))


BENCHMARKS = [html]
