#!/usr/bin/env python3
"""What `record --recompile` gives and costs on a warm H2, beside JVMs that were started with DebugNonSafepoints."""
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from attached import main, stacks_of
from rig import H2_JAR, RECORD, ROOT, Rig, cpu_seconds

WARM_UP_SECONDS = 25  # Of the target's CPU.
FLAG = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")

Shares = dict[str, float]


def record(rig: Rig, pid: int, seconds: float, *options: str) -> Shares:
    """Self time by function, in the main thread."""
    rig.output(*RECORD["jitsight"], "-p", pid, "-d", seconds, *options)
    leaves: Counter[str] = Counter()
    for stack, count in stacks_of(rig, "--thread", "^main$").items():
        leaves[stack[-1]] += count
    return {name: count / leaves.total() for name, count in leaves.items()}


def overlap(a: Shares, b: Shares) -> float:
    return sum(min(share, b.get(name, 0)) for name, share in a.items())


def exact(rig: Rig) -> str:
    info = rig.info()
    return f"{1 - info['approximate'] / info['samples']:.1%}"


def costs(rig: Rig, printed: bytes, start: float, end: float) -> Iterator[str]:
    log = (rig.folder / "pauses.log").read_text()
    pauses = [int(ns) / 1e6 for ns in re.findall(r'"Deoptimize".*Total completion time: (\d+) ns', log)]
    yield (f"{len(pauses)} handshakes of {sum(pauses):.0f} ms in all: "
           f"median {statistics.median(pauses):.2f} ms, longest {max(pauses):.1f} ms")
    ends = [[int(ns) / 1e9 for ns in line.split()] for line in printed.splitlines()]
    rounds = [(clock, cpu - earlier_cpu) for (_, earlier_cpu), (clock, cpu) in pairwise(ends)]
    usual = statistics.median(cpu for clock, cpu in rounds if start - 5 < clock < start)
    during = [cpu for clock, cpu in rounds if start < clock < end]
    yield (f"{sum(during) - usual * len(during):.1f} s more CPU time in the main thread; a round took {usual:.3f} s "
           f"before, {max(during):.3f} s at worst, and {statistics.median(during[-15:]):.3f} s after")


def h2(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    """Needs JDK 17 or later, for its log of handshakes."""
    rig.output(home / "bin/javac", "-d", ".", ROOT / "bench/TimedH2.java", ROOT / "tests/workloads/H2Loop.java")
    flagged = []
    for flags in (FLAG, FLAG, ("-Xlog:handshake:pauses.log",)):
        with rig.running([home / "bin/java", *flags, "-cp", f"{H2_JAR}:.", "TimedH2"]) as target:
            while cpu_seconds(target.pid) < WARM_UP_SECONDS:
                time.sleep(0.1)
            shares = record(rig, target.pid, seconds)
            if flags == FLAG:
                flagged.append(shares)
                continue
            yield f"two JVMs with the flag overlap by {overlap(*flagged):.0%}"
            yield f"without: {exact(rig)} exact, overlap {statistics.mean(overlap(shares, f) for f in flagged):.0%}"

            (rig.folder / "pauses.log").write_text("")
            start = time.monotonic()
            shares = record(rig, target.pid, seconds, "--recompile")
            end = time.monotonic()
            target.terminate()
            yield f"--recompile: {exact(rig)} exact, overlap {statistics.mean(overlap(shares, f) for f in flagged):.0%}"
            yield from (note["text"] for note in rig.info()["notes"])
            yield from costs(rig, target.communicate()[0], start, end)


if __name__ == "__main__":
    main(__doc__, {"h2": h2})
