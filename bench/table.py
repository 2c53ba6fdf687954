#!/usr/bin/env python3
"""Prints the first table of docs/performance.md: each figure beside those of other profilers, from one run."""
import argparse
import tempfile
from pathlib import Path

import cost
import files
import large_hosts
import level_off
import overhead
import reading
import scaling
from rig import ASYNC_PROFILER, UNPRIVILEGED, Rig

SECTIONS = {section.__name__: section for section in (
    cost.h2, cost.typescript, cost.python, overhead.idle, overhead.busy, overhead.start, files.files,
    large_hosts.attach, large_hosts.descriptors, large_hosts.throughput, reading.reading, scaling.loads,
    scaling.threads, scaling.duration, level_off.level_off)}


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def print_cells(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)} (all)")
    parser.add_argument("--rounds", type=int, default=3, help="paired runs behind each median (3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")

    columns = ["jitsight", UNPRIVILEGED, "perf", ASYNC_PROFILER, "py-spy"]
    print_cells("Figure", *columns)
    print_cells("---", *["--:"] * len(columns))
    for name in arguments.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as folder:
            for row in SECTIONS[name](Rig(Path(folder), arguments.rounds)):
                print_cells(row.what, *(figure(row.figures.get(column)) for column in columns))


if __name__ == "__main__":
    main()
