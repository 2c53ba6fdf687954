#!/usr/bin/env python3
"""What the JVMTI agent costs a cold javac and a warmed-up H2, from runs with and without it that take turns."""
import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
H2_JAR = Path("/usr/share/java/h2.jar")
SOURCES = "java.base/java/util/regex/"

# Takes the JVM's flags, and gives seconds by the clock and of CPU.
Workload = Callable[[list[str]], tuple[float, float]]


def require(path: Path, package: str) -> Path:
    if not path.exists():
        sys.exit(f"{path} is missing; install {package}")
    return path


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cold_javac(jdk: Path, folder: Path) -> Workload:
    with zipfile.ZipFile(require(jdk / "lib/src.zip", "the JDK's sources")) as archive:
        files = [archive.extract(name, folder) for name in archive.namelist()
                 if name.startswith(SOURCES) and name.endswith(".java")]

    def run(flags: list[str]) -> tuple[float, float]:
        start, start_cpu = time.monotonic(), children_cpu()
        subprocess.run([str(jdk / "bin/javac"), *(f"-J{flag}" for flag in flags), "-d", "out", "--patch-module",
                        "java.base=java.base", *files], cwd=folder, check=True, capture_output=True)
        return time.monotonic() - start, children_cpu() - start_cpu
    return run


def warm_h2(jdk: Path, folder: Path) -> Workload:
    class_path = f"{require(H2_JAR, 'libh2-java')}:{folder}"
    subprocess.run([jdk / "bin/javac", "-d", folder, ROOT / "bench/WarmH2.java", ROOT / "tests/workloads/H2Loop.java"],
                   check=True)

    def run(flags: list[str]) -> tuple[float, float]:
        wall, cpu = subprocess.check_output([str(jdk / "bin/java"), *flags, "-cp", class_path, "WarmH2"]).split()
        return float(wall), float(cpu)
    return run


def summarise(ratios: list[float]) -> str:
    """The median, and the ranks between which the true median lies with about 95% confidence."""
    ratios = sorted(ratios)
    rank = max(int(len(ratios) / 2 - 0.98 * len(ratios) ** 0.5), 0)
    return f"{statistics.median(ratios) - 1:+.1%} ({ratios[rank] - 1:+.1%} to {ratios[-1 - rank] - 1:+.1%})"


def compare(name: str, run: Workload, flags: list[str], pairs: int, folder: Path) -> None:
    plain: list[tuple[float, float]] = []
    profiled: list[tuple[float, float]] = []
    turns = [(plain, list[str]()), (profiled, flags)]
    for _ in range(pairs):
        turns.reverse()
        for results, turn_flags in turns:
            results.append(run(turn_flags))
        for dump in folder.glob("jit-*.dump"):
            dump.unlink()
    wall, cpu = ([b[i] / a[i] for a, b in zip(plain, profiled)] for i in (0, 1))
    seconds = statistics.median(result[0] for result in plain)
    print(f"{name}: {seconds:.3f} s without the agent; with it, time {summarise(wall)}, CPU {summarise(cpu)}")


def main() -> None:
    workloads = {"javac": cold_javac, "h2": warm_h2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=workloads)
    parser.add_argument("--pairs", type=int, default=21)
    parser.add_argument("--options", default="", help="for the agent, such as no-lines")
    arguments = parser.parse_args()

    agent = require(ROOT / os.environ.get("JITSIGHT_BUILD", "build") / "libjitsight-jvmti.so", "a JDK, and run make")
    jdk = Path(os.environ.get("JAVA_HOME") or Path(shutil.which("javac") or "/usr/bin/javac").resolve().parents[1])
    for name in [arguments.only] if arguments.only else workloads:
        with tempfile.TemporaryDirectory() as folder:
            flags = [f"-agentpath:{agent}=dir={folder},{arguments.options}"]
            compare(name, workloads[name](jdk, Path(folder)), flags, arguments.pairs, Path(folder))


if __name__ == "__main__":
    main()
