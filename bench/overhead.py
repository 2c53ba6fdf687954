"""What recording costs at its start, on an idle target and on a busy machine."""
import contextlib
import json
import os
import time
from collections.abc import Iterator

from rig import FOR_EVER, JITSIGHT, RECORD, Rig, Row, cpu_seconds

PROFILERS = list(RECORD)


def idle(rig: Rig) -> Iterator[Row]:
    with rig.running(["node", "-e", "setTimeout(() => {}, 1e9)"]) as target:
        def measure(name: str) -> list[float]:
            with rig.running([*RECORD[name], "-p", target.pid]) as profiler:
                time.sleep(2)
                before = cpu_seconds(profiler.pid)
                time.sleep(5)
                return [(cpu_seconds(profiler.pid) - before) / 5 * 100]
        (percent,) = rig.medians(PROFILERS, measure, 1)
    yield Row("Recorder's CPU on an idle Node, % of a core", percent)


def busy(rig: Rig) -> Iterator[Row]:
    with contextlib.ExitStack() as targets:
        pids = [targets.enter_context(rig.running(rig.h2(FOR_EVER))).pid for _ in os.sched_getaffinity(0)]
        time.sleep(2)
        lost = {}
        for name in PROFILERS:
            rig.watch(name, pids, 10)
            lost[name] = rig.counts(name)[1]
    yield Row("Samples lost in 10 s, with an H2 on every core", lost)


def first_sample_time(rig: Rig, name: str) -> float:
    """On the wall clock."""
    if name == "perf":
        stamp = float(rig.output("perf", "script", "-G", "-F", "time", "-i", "out.perf").split(":")[0])
        return stamp + time.time() - time.monotonic()
    profile = json.loads(rig.output(JITSIGHT, "export", "-f", "firefox", "out.jitsight"))
    first = min(thread["samples"]["time"][0] for thread in profile["threads"])
    return float(profile["meta"]["startTime"] + first) / 1000


def start(rig: Rig) -> Iterator[Row]:
    (millis,) = rig.medians(PROFILERS, lambda name: [1000 * rig.cost([*RECORD[name], "--", "true"]).seconds],
                            3 * rig.rounds)
    yield Row("`record -- true`, ms", millis)

    with rig.running(rig.h2(FOR_EVER)) as target:
        time.sleep(5)

        def measure(name: str) -> list[float]:
            began = time.time()
            rig.watch(name, [target.pid], 1.5)
            return [1000 * (first_sample_time(rig, name) - began)]
        (millis,) = rig.medians(PROFILERS, measure)
    yield Row("First sample after attaching to a JVM, ms", millis)
