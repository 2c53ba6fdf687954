#!/usr/bin/env python3
"""Prints the Node figures of docs/performance.md: how whole and how right the stacks of an attached Node are."""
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
    """By hit counts, since the list of samples also has entries that no timer took, microseconds apart."""
    counts = Counter[str]()
    for node in json.loads(profile.read_text())["nodes"]:
        frame = node["callFrame"]
        if frame["url"]:
            name = frame["functionName"] or f"(anonymous) {Path(frame['url']).name}:{frame['lineNumber'] + 1}"
            counts[name] += node["hitCount"]
    return counts


def by_jitsight(rig: Rig, skip_under_builtins: bool) -> Counter[str]:
    """Builtins and C++ count for their JavaScript caller, and collections for none."""
    names, counts = javascript_names(rig), Counter[str]()
    for stack, count in main_thread(rig).items():
        callers = [frame for frame in stack if frame in names]
        *_, outer, leaf = ["", "", *(frame for frame in stack if not frame.endswith("_[k]"))]
        if skip_under_builtins and leaf.startswith("[stub ") and outer in names:
            callers.pop()
        if callers and not any(COLLECTOR in frame for frame in stack):
            counts[callers[-1]] += count
    return counts


def cpu_prof(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    """Both profilers watch one run, of a round for each second asked for."""
    rig.output(*RECORD["jitsight"], "--", "nice", home / "bin/node", "--cpu-prof", "--cpu-prof-name=v8.json", TSC,
               round(seconds))
    columns = by_v8(rig.folder / "v8.json"), by_jitsight(rig, False), by_jitsight(rig, True)
    theirs, ours, skipping = (dict(counts.most_common(HOTTEST)) for counts in columns)
    yield (f"{len(theirs.keys() & ours)} of V8's {HOTTEST} hottest are jitsight's, in {columns[1].total()} samples; "
           f"{len(theirs.keys() & skipping)} when the callers of builtins are skipped")
    for name in theirs | ours:
        yield " ".join(f"{counts[name] / counts.total():6.2%}" for counts in columns) + f"  {name}"


if __name__ == "__main__":
    main(__doc__, {"typescript": typescript, "oracles": oracles, "cpu-prof": cpu_prof})
