"""What recording costs the target and the machine."""
import contextlib
import json
import os
import time
from collections.abc import Iterator

from rig import FOR_EVER, HZ, JITSIGHT, RECORD, Command, Rig, Row, cpu_seconds, peak_without_rings

PROFILERS = list(RECORD)
WARM_UP_SECONDS, STRETCH_SECONDS = 25, 8


def stall(rig: Rig) -> Iterator[Row]:
    gap = "bench/Gap.java"
    commands: dict[str, Command] = {name: [*RECORD[name], "--", *rig.java(gap)] for name in PROFILERS}
    commands["none"] = rig.java(gap)
    if home := os.environ.get("ASYNC_PROFILER_HOME"):
        options = f"start,event=cpu,interval={10**9 // HZ},file=out.collapsed"
        commands["async-profiler"] = rig.java(gap, f"-agentpath:{home}/lib/libasyncProfiler.so={options}")

    (lost,) = rig.medians(list(commands), lambda name: [float(rig.output(*commands[name]).split()[-1])], 3 * rig.rounds)
    micros = {name: (lost[name] - lost["none"]) / 100 * 1e6 / HZ for name in commands if name != "none"}
    yield Row("Time taken from the target, µs per sample", micros)


def recorder(rig: Rig) -> Iterator[Row]:
    for workload, command in (("H2", rig.h2(FOR_EVER)), ("TypeScript", rig.typescript(FOR_EVER))):
        with rig.running(command) as target:
            time.sleep(WARM_UP_SECONDS)

            def measure(name: str) -> list[float]:
                micros, spent, ran = [], 0.0, cpu_seconds(target.pid)
                with rig.running([*RECORD[name], "-p", target.pid]) as profiler:
                    for _ in range(2):
                        time.sleep(STRETCH_SECONDS)
                        now_spent, now_ran = cpu_seconds(profiler.pid), cpu_seconds(target.pid)
                        micros.append((now_spent - spent) * 1e6 / ((now_ran - ran) * HZ))
                        spent, ran = now_spent, now_ran
                    return [*micros, peak_without_rings(profiler.pid)]
            first, later, megabytes = rig.medians(PROFILERS, measure)
        yield Row(f"Recorder's CPU on {workload}, µs per sample", later)
        yield Row(f"The same in its first {STRETCH_SECONDS} s", first)
        yield Row(f"Recorder's memory on {workload}, MB", megabytes)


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
