#!/usr/bin/env python3
"""How much each set of events slows a warm H2, beside async-profiler if ASYNC_PROFILER_HOME names it."""
import argparse
import contextlib
import math
import os
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from random import Random

from rig import ASYNC_PROFILER, H2_JAR, RECORD, ROOT, Rig, cpu_seconds

WARM_UP_SECONDS = 30  # Of the target's CPU.
SETTLE_SECONDS, STRETCH_SECONDS = 0.5, 1


@contextlib.contextmanager
def profiling(rig: Rig, name: str, pid: int) -> Iterator[None]:
    if name == ASYNC_PROFILER:
        with rig.async_profiler(pid, "alloc", "lock"):
            yield
    elif name == "none":
        yield
    else:
        with rig.running([*RECORD["jitsight"], "-e", name, "-p", pid]):
            yield


def time_rounds(rig: Rig, names: list[str], turns: int) -> dict[str, list[float]]:
    """For each turn and name, the mean time of H2's rounds. The order is random, since the machine's speed drifts."""
    rig.output("javac", "-d", ".", ROOT / "bench/TimedH2.java", ROOT / "tests/workloads/H2Loop.java")
    starts: dict[str, list[float]] = {name: [] for name in names}
    with rig.running(["sh", "-c", f"exec java -cp {H2_JAR}:. TimedH2 >rounds"]) as target:
        while cpu_seconds(target.pid) < WARM_UP_SECONDS:
            time.sleep(0.1)
        for turn in range(turns):
            for name in Random(turn).sample(names, len(names)):
                with profiling(rig, name, target.pid):
                    starts[name].append(time.monotonic() + SETTLE_SECONDS)
                    time.sleep(SETTLE_SECONDS + STRETCH_SECONDS)
    printed = (rig.folder / "rounds").read_text()  # With the lines of async-profiler.
    rounds = list(pairwise(int(ns) / 1e9 for ns in re.findall(r"^(\d+) ", printed, re.M)))

    def mean_from(start: float) -> float:
        return statistics.mean(end - begin for begin, end in rounds if start < begin < end < start + STRETCH_SECONDS)
    return {name: [mean_from(start) for start in starts[name]] for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="*", default=["cpu", "all"], help="arguments of -e (cpu all)")
    parser.add_argument("--turns", type=int, default=100, help="stretches of each (100)")
    arguments = parser.parse_args()
    names = arguments.events + [ASYNC_PROFILER] * ("ASYNC_PROFILER_HOME" in os.environ)
    with tempfile.TemporaryDirectory() as folder:
        times = time_rounds(Rig(Path(folder), 1), ["none", *names], arguments.turns)
    for name in names:
        ratios = [math.log(own / plain) for own, plain in zip(times[name], times["none"])]
        error = statistics.stdev(ratios) / math.sqrt(len(ratios))
        print(f"{name}: {math.expm1(statistics.mean(ratios)):.1%} slower, with a standard error of {error:.1%}")


if __name__ == "__main__":
    main()
