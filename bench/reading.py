"""The memory and time of `report` and `diff` on ten million samples.

At 999 Hz those would take three hours to record, so they are made from real recordings made at 10 kHz:

- *One run* is made by lengthen.c, which repeats the second half of a recording and keeps its code and its call tree
  growing as fast as they did in that half. Real growth slows down, so this overstates it at that rate. But at
  999 Hz a program that keeps compiling has more new code and stacks for each sample, and takes more than is shown.
- *Rotated files* are copies of one recording of about 60,000 samples, which is a minute of one CPU at 999 Hz. A reader
  gains nothing from their being copies, except that no new functions turn up.

`diff` compares each file with itself, which it reads twice.
"""
import json
import math
import time
from collections.abc import Iterator
from pathlib import Path

from rig import FOR_EVER, JITSIGHT, Rig, Row

SAMPLES = 10_000_000
FAST_HZ = 10_000
LENGTHEN = "bench/lengthen"


def record(rig: Rig, pid: int, seconds: int) -> Path:
    rig.output(JITSIGHT, "record", "-F", FAST_HZ, "-d", seconds, "-p", pid, "-o", f"{seconds}.rec")
    return rig.folder / f"{seconds}.rec"


def count_samples(rig: Rig, path: Path) -> int:
    return int(json.loads(rig.output(JITSIGHT, "info", "--json", path))["samples"])


def read(rig: Rig, what: str, path: Path, commands: list[str]) -> Iterator[Row]:
    for command in commands:
        cost = rig.cost([JITSIGHT, command, *[path] * (2 if command == "diff" else 1)])
        yield Row(f"`{command}` of 10 million samples, {what}: memory, MB", {"jitsight": cost.megabytes})
        yield Row("The same: time, s", {"jitsight": cost.seconds})


def long_run(rig: Rig, name: str, real: Path) -> Iterator[Row]:
    long = rig.folder / "long.rec"
    rig.output("sh", "-c", '"$0" "$1" < "$2" > "$3"', JITSIGHT.parent / LENGTHEN, SAMPLES, real, long)
    yield from read(rig, f"one run of {name}", long, ["report", "diff"])


def rotated_files(rig: Rig, name: str, period: Path) -> Iterator[Row]:
    merged = rig.folder / "merged.rec"
    with merged.open("wb") as file:
        file.writelines([period.read_bytes()] * math.ceil(SAMPLES / count_samples(rig, period)))
    yield from read(rig, f"rotated files of {name}", merged, ["report"])


def reading(rig: Rig) -> Iterator[Row]:
    rig.output("ninja", "-C", JITSIGHT.parent, LENGTHEN)
    with rig.running(rig.h2(FOR_EVER)) as target:
        time.sleep(25)  # Else the growth of its warm-up would go on for ever.
        real = record(rig, target.pid, 20)
    yield from long_run(rig, "H2", real)

    with rig.running(rig.typescript(FOR_EVER)) as target:
        period, real = record(rig, target.pid, 6), record(rig, target.pid, 40)
    yield from long_run(rig, "TypeScript", real)
    yield from rotated_files(rig, "TypeScript", period)
