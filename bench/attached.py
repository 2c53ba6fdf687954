"""What java.py and node.py share: attaching to a target, judging its stacks, and a table of runtimes."""
import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from rig import JITSIGHT, RECORD, ROOT, Command, Rig, cpu_seconds

Stacks = Counter[tuple[str, ...]]
Workload = Callable[[Rig, Path, float], Iterator[str]]


def attach(rig: Rig, command: Command, warm_up: float, seconds: float) -> None:
    """Times are of the target's CPU. It runs niced, so that a busy machine delays it and not the recorder's reads."""
    def wait_for(total: float) -> None:
        while target.poll() is None and cpu_seconds(target.pid) < total:
            time.sleep(0.05)

    with rig.running(["nice", *command]) as target:
        wait_for(warm_up)
        with rig.running([*RECORD["jitsight"], "-p", target.pid]) as recorder:
            wait_for(warm_up + seconds)
            recorder.terminate()
            recorder.wait()


def collapsed(rig: Rig, *options: str) -> str:
    return rig.output(JITSIGHT, "export", "-f", "collapsed", *options, "out.jitsight")


def stacks_of(rig: Rig, *options: str) -> Stacks:
    lines = (line.rpartition(" ") for line in collapsed(rig, *options).splitlines())
    return Counter({tuple(frames.split(";")): int(count) for frames, _, count in lines})


def share(stacks: Stacks, predicate: Callable[[tuple[str, ...]], bool]) -> str:
    return f"{sum(count for stack, count in stacks.items() if predicate(stack)) / stacks.total():.2%}"


def score(rig: Rig) -> str:
    return subprocess.run([sys.executable, str(ROOT / "tests/oracles/score.py")], input=collapsed(rig),
                          capture_output=True, text=True).stdout.strip()


def main(description: str | None, workloads: Mapping[str, Workload]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workload", choices=workloads)
    parser.add_argument("homes", nargs="+", type=Path, metavar="HOME", help="the folder that holds a runtime's bin/")
    parser.add_argument("--seconds", type=float, default=10, help="of the target's CPU time, at most (10)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy each runtime's last recording there")
    arguments = parser.parse_args()
    for home in arguments.homes:
        with tempfile.TemporaryDirectory() as folder:
            for line in workloads[arguments.workload](Rig(Path(folder), 1), home.absolute(), arguments.seconds):
                print(f"{home.name}: {line}", flush=True)
            if arguments.keep:
                shutil.copy(Path(folder, "out.jitsight"), arguments.keep / f"{arguments.workload}-{home.name}.rec")
