#!/usr/bin/env python3
"""Times `jitsight inject` against `perf inject --jit` on one recording."""
import argparse
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Cost:
    seconds: float
    megabytes: float
    entries: int  # Files, links and folders created, those in the home folder included.

    def __str__(self) -> str:
        return f"{self.seconds:8.3f} s {self.megabytes:6.0f} MB {self.entries:7} entries"


def count_entries(folder: Path) -> int:
    return sum(len(folders) + len(files) for _, folders, files in os.walk(folder))


def measure(folder: Path, name: str, program: str) -> Cost:
    home = folder / f"home-{name}"
    home.mkdir()
    before = count_entries(folder)
    # A child's peak memory begins at its parent's, so a small parent has to take the reading.
    command = ["/usr/bin/time", "-f", "%M", program, "inject", "--jit", "-i", "perf.data", "-o", f"by-{name}"]
    start = time.monotonic()
    result = subprocess.run(command, cwd=folder, env={**os.environ, "HOME": str(home)}, check=True,
                            stderr=subprocess.PIPE)
    seconds = time.monotonic() - start
    return Cost(seconds, int(result.stderr.split()[-1]) / 1024, count_entries(folder) - before)


def compare(jitsight: Path, functions: int, life_us: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["cc", "-O1", "-g", "-fno-omit-frame-pointer", str(ROOT / "tests/oracles/churn.c"),
                        "-o", "churn"], cwd=folder, check=True)
        subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock", "-k", "mono", "-g", "-o", "perf.data",
                        "./churn", "--functions", str(functions), "--life-us", str(life_us)], cwd=folder, check=True)
        size = (folder / "perf.data").stat().st_size
        ours, theirs = measure(folder, "jitsight", str(jitsight)), measure(folder, "perf", "perf")

        # Before the clean-up, which can take minutes.
        print(f"{functions} functions, {size / 2**20:.1f} MB of perf.data\n"
              f"  perf     {theirs}\n  jitsight {ours}\n"
              f"  {theirs.seconds / ours.seconds:.0f} times as fast", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", type=int, nargs="*", default=[10_000, 50_000])
    parser.add_argument("--life-us", type=int, default=500, help="how long each function runs (500)")
    parser.add_argument("--jitsight", type=Path, default=ROOT / "build/jitsight")
    args = parser.parse_args()
    for count in args.functions:
        compare(args.jitsight.resolve(), count, args.life_us)


if __name__ == "__main__":
    main()
