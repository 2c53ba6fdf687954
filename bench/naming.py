#!/usr/bin/env python3
"""Prints the naming table of docs/performance.md: how jitsight and perf name the oracle's samples."""
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rig import JITSIGHT, RECORD, ROOT, Rig

MAP = "--announce map --life-us 100000 --functions 20"
UNANNOUNCED = "--announce none --life-us 50000 --functions 40"
BY_TIME = "--no-witness --late-window 4ms"

# What the producer does, and the options for the oracle and for `jitsight record`.
CASES = [
    ("Announces in a jitdump, on time", "", ""),
    ("Moves code", "--move", ""),
    ("Maps a library over its code", "--image ./image.so", ""),
    ("Calls native code", "--nested", ""),
    ("Keeps no frame pointer", "--no-frame-pointer", ""),
    ("Keeps none, and calls native code", "--no-frame-pointer --nested", ""),
    ("Announces 0.5 ms late", "--late-us 500", ""),
    ("Announces 0.5 ms late", "--late-us 500", BY_TIME),
    ("The same, and calls native code", "--late-us 500 --nested", BY_TIME),
    ("Writes a perf map", MAP, ""),
    ("Writes a perf map", MAP, "--no-witness"),
    ("Announces nothing", UNANNOUNCED, ""),
    ("Announces nothing", UNANNOUNCED, "--no-witness"),
    ("The same, with a library over its code", UNANNOUNCED + " --image ./image.so", ""),
]


def score(collapsed: str, churning: str) -> str:
    options = ["--anonymous", "40"] if UNANNOUNCED in churning else []
    verdict = subprocess.run([sys.executable, str(ROOT / "tests/oracles/score.py"), "--strict", *options],
                             input=collapsed, capture_output=True, text=True).stdout
    return "/".join(re.findall(r"([\d.]+)%", verdict))


def by_jitsight(rig: Rig, churning: str, recording: str) -> str:
    rig.output(*RECORD["jitsight"], *recording.split(), "--", "./churn", *churning.split())
    Path(f"/tmp/perf-{rig.info()['processes'][0]['pid']}.map").unlink(missing_ok=True)
    return rig.output(JITSIGHT, "export", "-f", "collapsed", "out.jitsight")


def by_perf(rig: Rig, churning: str) -> str:
    rig.output(*RECORD["perf"], "--", "./churn", *churning.split())
    rig.output("perf", "inject", "--jit", "-i", "out.perf", "-o", "injected")
    stacks: Counter[str] = Counter()
    script = rig.output("perf", "script", "-F", "pid,ip,sym", "--no-inline", "-i", "injected")
    for sample in script.strip().split("\n\n"):
        (pid,), *frames = (line.split(maxsplit=1) for line in sample.splitlines())
        stacks[";".join(name + "_[k]" * address.startswith("ffff") for address, name in reversed(frames))] += 1
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return "".join(f"{stack} {count}\n" for stack, count in stacks.items())


def main() -> None:
    print("| The JIT | Recorded with | jitsight | perf |\n|---|---|--:|--:|")
    for producer, churning, recording in CASES:
        with tempfile.TemporaryDirectory() as folder:
            rig = Rig(Path(folder), 1)
            rig.compile("tests/oracles/churn.c")
            rig.output("cc", "-shared", "-nostdlib", ROOT / "tests/oracles/image.S", "-o", "image.so")
            ours, theirs = (score(text, churning) for text in (by_jitsight(rig, churning, recording),
                                                               by_perf(rig, churning)))
        print(f"| {producer} | {recording and f'`{recording}`'} | {ours} | {theirs} |", flush=True)


if __name__ == "__main__":
    main()
