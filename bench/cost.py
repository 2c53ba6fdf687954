"""What a sample costs in all: the time that the target loses, and the CPU time of the recorder.

A loss of 3% drowns in the noise of a real program. So that half is measured in a loop of the same runtime that reads
the clock, and only the recorder's half on the real one. The unit is what perf takes from that loop.
"""
import contextlib
import os
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from rig import (ASYNC_PROFILER, FOR_EVER, HZ, JITSIGHT, RECORD, ROOT, UNPRIVILEGED, Command, Rig, Row, cpu_seconds,
                 peak_without_rings, take_turns)

WARM_UP_SECONDS, STRETCH_SECONDS = 25, 8
SETTLING_SECONDS, WINDOW_SECONDS, WINDOWS = 1, 0.1, 9
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []

RECORDERS: dict[str, Command] = {
    **RECORD,
    UNPRIVILEGED: [*AS_NOBODY, "./jitsight", "record", "-F", HZ, "-o", "out.unprivileged"],
    "py-spy": ["py-spy", "record", "-r", HZ, "-f", "raw", "-o", "out.py-spy"],
}


@contextlib.contextmanager
def attached(rig: Rig, name: str, pid: int) -> Iterator[int]:
    """Gives the pid of the recorder, or 0 if there is none."""
    if name in RECORDERS:
        with rig.running([*RECORDERS[name], "-p", pid]) as recorder:
            yield recorder.pid
            assert recorder.poll() is None, f"{name} has failed"
            recorder.send_signal(signal.SIGINT)
            recorder.wait()
    else:
        with rig.async_profiler(pid) if name == ASYNC_PROFILER else contextlib.nullcontext():
            yield 0


def lost_share(loop: "subprocess.Popen[bytes]", seconds: float) -> float:
    assert loop.stdin and loop.stdout
    os.write(loop.stdin.fileno(), f"{seconds}\n".encode())
    while not (line := loop.stdout.readline())[:1].isdigit():  # async-profiler prints too.
        assert line, "the loop has ended"
    return float(line)


def target_loss(rig: Rig, command: Command, names: list[str]) -> dict[str, float]:
    """A busy host adds as much as a profiler does, for seconds on end, so each one's quietest run counts."""
    with rig.running(command) as loop:
        def measure(name: str) -> float:
            with attached(rig, name, loop.pid):
                lost_share(loop, SETTLING_SECONDS)
                return statistics.median(lost_share(loop, WINDOW_SECONDS) for _ in range(WINDOWS))
        lost_share(loop, SETTLING_SECONDS)
        shares = take_turns(["none", *names], measure, 3 * rig.rounds)
    return {name: (min(shares[name]) - min(shares["none"])) * 1e6 / HZ for name in names}


def recorder_use(rig: Rig, command: Command, names: list[str]) -> list[dict[str, float]]:
    """The microseconds for a sample in a first and a second stretch, and the megabytes."""
    with rig.running([*AS_NOBODY, *command]) as target:
        def measure(name: str) -> list[float]:
            micros, spent, ran = [], 0.0, cpu_seconds(target.pid)
            with attached(rig, name, target.pid) as recorder:
                for _ in range(2):
                    time.sleep(STRETCH_SECONDS)
                    now_spent, now_ran = cpu_seconds(recorder), cpu_seconds(target.pid)
                    micros.append((now_spent - spent) * 1e6 / ((now_ran - ran) * HZ))
                    spent, ran = now_spent, now_ran
                return [*micros, peak_without_rings(recorder)]
        time.sleep(WARM_UP_SECONDS)
        return rig.medians([name for name in names if name in RECORDERS], measure)


def compare(rig: Rig, what: str, loop: Command, program: Command, rivals: list[str]) -> Iterator[Row]:
    # async-profiler has its target's privileges, and without root falls back to a slower timer.
    loss = target_loss(rig, loop, [*RECORD, *rivals])
    if AS_NOBODY:
        loss |= target_loss(rig, [*AS_NOBODY, *loop], [UNPRIVILEGED])
    names = list(loss)
    first, later, megabytes = recorder_use(rig, program, names)
    unit = loss["perf"]
    yield Row(f"**{what}**: in all, units", {name: (loss[name] + later.get(name, 0)) / unit for name in names})
    yield Row("The target's loss, units", {name: loss[name] / unit for name in names})
    yield Row("The same, µs per sample", loss)
    yield Row("The recorder's CPU, µs per sample", later)
    yield Row(f"The same in its first {STRETCH_SECONDS} s", first)
    yield Row("The recorder's memory, MB", megabytes)


def lend(rig: Rig, *paths: Path) -> None:
    """Some targets are an ordinary user's, who may be unable to reach the project's folder."""
    rig.folder.chmod(0o777)
    rig.environment["NODE_PATH"] = str(rig.folder)
    rig.output("cp", "-rL", JITSIGHT, *paths, ".")


def h2(rig: Rig) -> Iterator[Row]:
    lend(rig)
    rivals = [ASYNC_PROFILER] * ("ASYNC_PROFILER_HOME" in os.environ)
    yield from compare(rig, "H2", rig.java("bench/Gap.java"), rig.h2(FOR_EVER), rivals)


def typescript(rig: Rig) -> Iterator[Row]:
    lend(rig, ROOT / "bench/gap.js", ROOT / "tests/workloads/tsc-loop.js", ROOT / "node_modules/typescript")
    yield from compare(rig, "TypeScript", ["node", "gap.js"], ["node", "tsc-loop.js", FOR_EVER], [])


def python(rig: Rig) -> Iterator[Row]:
    lend(rig, ROOT / "bench/gap.py", ROOT / "bench/busy.py")
    rivals = ["py-spy"] * bool(shutil.which("py-spy"))
    yield from compare(rig, "Python", ["/usr/bin/python3", "gap.py"], ["/usr/bin/python3", "busy.py"], rivals)
