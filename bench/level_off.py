#!/usr/bin/env python3
"""Records a cgroup of churning runtimes and brief processes in continuous mode, and shows whether the recorder's
memory and open files level off and whether rotation loses samples. Needs root and cgroup version 2."""
import argparse
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from rig import HZ, JITSIGHT, ROOT, Command, Rig, cpu_seconds

ORACLES = ROOT / "tests/oracles"
LOAD_CORES = 0.35
ROWS = 10


class Sink(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def cgroup_below_ours() -> Iterator[Path]:
    mounts = [line.split()[4] for line in open("/proc/self/mountinfo") if " - cgroup2 " in line]
    if not mounts or os.geteuid() != 0:
        sys.exit("this needs root and cgroup version 2")
    ours = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    group = Path(mounts[0], ours, f"jitsight-bench-{os.getpid()}")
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


def pace(group: Path, start: float, until: float) -> None:
    """Freezes the cgroup whenever it is ahead of its share."""
    while (now := time.monotonic()) < until:
        (group / "cgroup.freeze").write_text(str(int(used_seconds(group) > LOAD_CORES * (now - start))))
        time.sleep(0.1)


def workloads(rig: Rig, seconds: float) -> list[Command]:
    spinner = rig.compile("tests/workloads/spin_on_request.c")
    return [
        [*rig.java("tests/oracles/Churn.java", "-Xmx128m"), seconds],
        ["node", ORACLES / "churn.js", seconds],
        ["/usr/bin/python3", ORACLES / "churn.py", seconds],
        [rig.compile("tests/oracles/churn.c"), "--functions", 2 ** 31, "--life-us", 200],
        ["sh", "-c", f"while {spinner} 5000; do sleep 0.05; done"],
    ]


def print_row(elapsed: float, pid: int, folder: Path) -> None:
    heap = next(int(line.split()[1]) for line in open(f"/proc/{pid}/status") if line.startswith("RssAnon"))
    disk = 0
    for path in list(folder.iterdir()):
        with contextlib.suppress(FileNotFoundError):
            disk += path.stat().st_size
    files = len(os.listdir(f"/proc/{pid}/fd"))
    print(f"| {elapsed:.0f} | {heap / 1024:.1f} | {files} | {disk / 2 ** 20:.1f} |", flush=True)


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
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rotate", default="10s")
    arguments = parser.parse_args()

    sink = HTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, cgroup_below_ours() as group, contextlib.ExitStack() as running:
        rig = Rig(Path(folder), 1)
        commands = workloads(rig, 2 * arguments.seconds)
        recorder = running.enter_context(subprocess.Popen(
            [JITSIGHT, "record", "--cgroup", group, "-F", str(HZ), "--rotate", arguments.rotate, "-o", "out", "--push",
             f"http://127.0.0.1:{sink.server_port}", "--push-format", "pyroscope"],
            cwd=folder, env={**rig.environment, "no_proxy": "*"}, stderr=subprocess.PIPE, text=True))
        running.callback(recorder.terminate)
        while not list(rig.folder.glob("out/*")) and recorder.poll() is None:
            time.sleep(0.1)
        inside: Command = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', group / "cgroup.procs"]
        for command in commands:
            running.enter_context(rig.running([*inside, *command]))

        print("| Seconds | Heap, MB | Open files | On disk, MB |\n|--:|--:|--:|--:|")
        start = time.monotonic()
        for row in range(1, ROWS + 1):
            pace(group, start, start + arguments.seconds * row / ROWS)
            print_row(time.monotonic() - start, recorder.pid, rig.folder / "out")
        (group / "cgroup.freeze").write_text("1")
        print(f"The recorder used {cpu_seconds(recorder.pid):.1f} s of CPU time")
        recorder.terminate()
        summary = recorder.communicate()[1]
        print(summary, end="")
        judge(rig, summary, used_seconds(group))


if __name__ == "__main__":
    main()
