#!/usr/bin/env python3
"""Records a cgroup of churning runtimes and brief processes in continuous mode, and shows whether the recorder's
memory and open files level off and whether rotation loses samples. Needs root and cgroup version 2."""
import argparse
import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from rig import HZ, JITSIGHT, ROOT, Command, Rig, Row, cpu_seconds

ORACLES = ROOT / "tests/oracles"
LOAD_CORES = 0.35
SECONDS = 1800
ROWS = 10
NEEDS = "root and cgroup version 2"

# The heap rises and falls with each rotation, and as caches age. This many seconds hold whole cycles of both.
WINDOW = 240


class Sink(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def our_cgroup() -> Path | None:
    """None unless one can be made below it."""
    mounts = [line.split()[4] for line in open("/proc/self/mountinfo") if " - cgroup2 " in line]
    if not mounts or os.geteuid() != 0:
        return None
    return Path(mounts[0], Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())


@contextlib.contextmanager
def cgroup_below(parent: Path) -> Iterator[Path]:
    group = parent / f"jitsight-bench-{os.getpid()}"
    group.mkdir()
    try:
        yield group
    finally:
        while pids := (group / "cgroup.procs").read_text().split():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            time.sleep(0.1)
        group.rmdir()


def used_seconds(group: Path) -> float:
    return int((group / "cpu.stat").read_text().split()[1]) / 1e6


def workloads(rig: Rig, seconds: float) -> list[Command]:
    spinner = rig.compile("tests/workloads/spin_on_request.c")
    return [
        [*rig.java("tests/oracles/Churn.java", "-Xmx128m"), seconds],
        ["node", ORACLES / "churn.js", seconds],
        ["/usr/bin/python3", ORACLES / "churn.py", seconds],
        [rig.compile("tests/oracles/churn.c"), "--functions", 2 ** 31, "--life-us", 200],
        ["sh", "-c", f"while {spinner} 5000; do sleep 0.05; done"],
    ]


@dataclass
class Run:
    recorder: "subprocess.Popen[str]"
    group: Path
    start: float = field(default_factory=time.monotonic)
    heap: list[tuple[float, float]] = field(default_factory=list)  # Seconds and megabytes.

    def go_on(self, until: float) -> None:
        """Watches the heap, and freezes the cgroup whenever it is ahead of its share."""
        while (elapsed := time.monotonic() - self.start) < until:
            if self.recorder.poll() is not None:
                sys.exit(f"the recorder ended early: {self.recorder.communicate()[1]}")
            (self.group / "cgroup.freeze").write_text(str(int(used_seconds(self.group) > LOAD_CORES * elapsed)))
            status = Path(f"/proc/{self.recorder.pid}/status").read_text()
            self.heap += [(elapsed, int(size) / 1024) for size in re.findall(r"RssAnon:\s*(\d+)", status)]
            time.sleep(0.1)

    def mean_heap(self, start: float, end: float) -> float:
        return statistics.fmean(megabytes for seconds, megabytes in self.heap if start <= seconds < end)

    def finish(self) -> str:
        """Gives what the recorder said."""
        (self.group / "cgroup.freeze").write_text("1")
        self.recorder.terminate()
        return self.recorder.communicate()[1]


@contextlib.contextmanager
def mixed_run(rig: Rig, parent: Path, seconds: float, rotate: str = "10s") -> Iterator[Run]:
    commands = workloads(rig, 2 * seconds)
    with HTTPServer(("127.0.0.1", 0), Sink) as sink, cgroup_below(parent) as group, contextlib.ExitStack() as running:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        running.callback(sink.shutdown)
        recorder = running.enter_context(subprocess.Popen(
            [JITSIGHT, "record", "--cgroup", group, "-F", str(HZ), "--rotate", rotate, "-o", "out", "--push",
             f"http://127.0.0.1:{sink.server_port}", "--push-format", "pyroscope"],
            cwd=rig.folder, env={**rig.environment, "no_proxy": "*"}, stderr=subprocess.PIPE, text=True))
        running.callback(recorder.terminate)
        while not list(rig.folder.glob("out/*")) and recorder.poll() is None:
            time.sleep(0.1)
        inside: Command = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', group / "cgroup.procs"]
        for command in commands:
            running.enter_context(rig.running([*inside, *command]))
        yield Run(recorder, group)


def heap_rows(run: Run) -> Iterator[Row]:
    for minute in (10, 30):
        start = min(60 * minute - WINDOW / 2, SECONDS - WINDOW)
        yield Row(f"A churning cgroup, rotated and pushed: heap around minute {minute}, MB",
                  {"jitsight": run.mean_heap(start, start + WINDOW)})


def level_off(rig: Rig) -> Iterator[Row]:
    """Takes half an hour. perf is left out: it names nothing while it records."""
    if not (parent := our_cgroup()):
        print(f"level_off is left out, since it needs {NEEDS}", file=sys.stderr)
        return
    with mixed_run(rig, parent, SECONDS) as run:
        run.go_on(SECONDS)
        run.finish()
    yield from heap_rows(run)


def print_row(run: Run, start: float, end: float, folder: Path) -> None:
    disk = 0
    for path in list(folder.iterdir()):
        with contextlib.suppress(FileNotFoundError):
            disk += path.stat().st_size
    files = len(os.listdir(f"/proc/{run.recorder.pid}/fd"))
    print(f"| {end:.0f} | {run.mean_heap(start, end):.1f} | {files} | {disk / 2 ** 20:.1f} |", flush=True)


def judge(rig: Rig, summary: str, target_seconds: float) -> None:
    files = sorted((rig.folder / "out").glob("*.rec"))
    (rig.folder / "out.jitsight").write_bytes(b"".join(path.read_bytes() for path in files))
    info = rig.info()
    taken = int(re.findall(r"(\d+) samples", summary)[-1])
    whole = sum(run["complete"] for run in info["runs"])
    print(f"{whole} of {len(files)} recordings are whole, and hold {info['samples']} of {taken} samples; "
          f"{info['lost']} lost, {info['unknown']} unknown, {info['unnamed']} unnamed, {info['broken']} broken")
    sampled = sum(stream["samples"] / stream["frequency_hz"] for stream in info["streams"])
    print(f"They stand for {sampled:.1f} s of the cgroup's {target_seconds:.1f} s of CPU time")
    for row in json.loads(rig.output(JITSIGHT, "report", "--processes", "--json", "out.jitsight"))["processes"]:
        print(f"{row['name']}, {row['pids']} pids: ", end="", flush=True)
        stacks = rig.output(JITSIGHT, "export", "-f", "collapsed", "-p", f"^{re.escape(row['name'])}$", "out.jitsight")
        if "via_" in stacks:
            subprocess.run([sys.executable, ORACLES / "score.py"], input=stacks, text=True)
        else:
            print(f"{row['total']} samples")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=SECONDS)
    parser.add_argument("--rotate", default="10s")
    arguments = parser.parse_args()

    parent = our_cgroup() or sys.exit(f"this needs {NEEDS}")
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), 1)
        with mixed_run(rig, parent, arguments.seconds, arguments.rotate) as run:
            print("| Seconds | Mean heap, MB | Open files | On disk, MB |\n|--:|--:|--:|--:|")
            step = arguments.seconds / ROWS
            for start in (row * step for row in range(ROWS)):
                run.go_on(start + step)
                print_row(run, start, start + step, rig.folder / "out")
            for row in heap_rows(run) if arguments.seconds >= SECONDS else ():
                print(f"{row.what}: {row.figures['jitsight']:.1f}")
            print(f"The recorder used {cpu_seconds(run.recorder.pid):.1f} s of CPU time")
            summary = run.finish()
            print(summary, end="")
            judge(rig, summary, used_seconds(run.group))


if __name__ == "__main__":
    main()
