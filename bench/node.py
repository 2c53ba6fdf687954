#!/usr/bin/env python3
"""Prints the figures of docs/node.md: how whole and how right the stacks of an attached Node.js are."""
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from attached import attach, main, score, share, stacks_of
from rig import FOR_EVER, JITSIGHT, RECORD, ROOT, Rig

TSC = ROOT / "tests/workloads/tsc-loop.js"
UNNAMED = ("[interpreted]", "[jit ", "[unnamed]", "[ambiguous", "[unknown]")
COLLECTOR = "Heap::CollectGarbage"
HOTTEST = 10


def javascript_names(rig: Rig) -> set[str]:
    functions = json.loads(rig.output(JITSIGHT, "report", "--json", "out.jitsight"))["functions"]
    return {function["name"] for function in functions if re.search(r"^node:|\.js$", function["file"])}


def main_thread(rig: Rig) -> Counter[tuple[str, ...]]:
    return stacks_of(rig, "--thread", str(rig.info()["processes"][0]["pid"]))


def typescript(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    attach(rig, [home / "bin/node", TSC, FOR_EVER], 1, seconds)
    stacks, names = main_thread(rig), javascript_names(rig)
    named = sum(count * sum(frame in names for frame in stack) for stack, count in stacks.items())
    unnamed = sum(count * sum(frame.startswith(UNNAMED) for frame in stack) for stack, count in stacks.items())
    rooted = share(stacks, lambda stack: any("node::Start" in frame for frame in stack[:6]))
    yield f"{stacks.total()} samples, {rooted} reach the root, {named / (named + unnamed):.2%} of JS frames named"


def oracles(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    for oracle in "churn.js", "closures.js":
        for flags in (), ("--jitless",):
            attach(rig, [home / "bin/node", *flags, ROOT / "tests/oracles" / oracle, FOR_EVER], 0.3, seconds)
            yield f"{' '.join([oracle, *flags])}: {score(rig)}"


def by_v8(profile: Path) -> Counter[str]:
    contents = json.loads(profile.read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in contents["nodes"] if node["callFrame"]["url"]}
    return Counter(names[node] or "(anonymous)" for node in contents["samples"] if node in names)


def by_jitsight(rig: Rig) -> Counter[str]:
    """Counted as V8 counts: builtins and C++ go to their JavaScript caller, and collections to none."""
    names, counts = javascript_names(rig), Counter[str]()
    for stack, count in main_thread(rig).items():
        callers = [frame for frame in stack if frame in names]
        if callers and not any(COLLECTOR in frame for frame in stack):
            counts["(anonymous)" if callers[-1].startswith("(anonymous)") else callers[-1]] += count
    return counts


def cpu_prof(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    """Both profilers watch one run, of a round for each second asked for."""
    rig.output(*RECORD["jitsight"], "--", "nice", home / "bin/node", "--cpu-prof", "--cpu-prof-name=v8.json", TSC,
               round(seconds))
    ours, theirs = by_jitsight(rig), by_v8(rig.folder / "v8.json")
    our_top, their_top = (dict(counts.most_common(HOTTEST)) for counts in (ours, theirs))
    shared = len(our_top.keys() & their_top)
    yield f"{shared} of the {HOTTEST} hottest agree, in {ours.total()} and {theirs.total()} samples"
    for name in our_top | their_top:
        yield f"{ours[name] / ours.total():6.1%} {theirs[name] / theirs.total():6.1%} by V8  {name}"


if __name__ == "__main__":
    main(__doc__, {"typescript": typescript, "oracles": oracles, "cpu-prof": cpu_prof})
