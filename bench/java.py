#!/usr/bin/env python3
"""Prints the Java figures of docs/performance.md: how whole and how right the stacks of an attached JVM are."""
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from attached import attach, main, score, share, stacks_of
from rig import FOR_EVER, H2_JAR, JITSIGHT, ROOT, Command, Rig

MARKS = {"[broken]", "[truncated]", "[partial]", "[unknown]", "[unnamed]", "[interpreted]"}


def java(rig: Rig, home: Path, source: str, *flags: str) -> Command:
    if not (rig.folder / f"{Path(source).stem}.class").exists():
        rig.output("nice", home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", ROOT / source)
    return [home / "bin/java", *flags, "-cp", f"{H2_JAR}:.", Path(source).stem]


def reach(rig: Rig, thread: str, root: str) -> str:
    stacks = stacks_of(rig, "--thread", thread)
    return (f"{stacks.total()} samples, {share(stacks, lambda stack: root in stack)} reach {root}, "
            f"{share(stacks, lambda stack: root in stack and MARKS.isdisjoint(stack))} are whole and named")


def h2(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    attach(rig, [*java(rig, home, "tests/workloads/H2Loop.java"), FOR_EVER], 3, seconds)
    yield reach(rig, "^main$", "H2Loop.main")


def compile_jdk(rig: Rig, home: Path, *flags: str) -> Command:
    """Compiles java.util, java.time and java.text from cold, out of the JDK's src.zip or else SRC_ZIP."""
    sources = (path for path in home.rglob("src.zip") if path.exists())  # Debian's may be a dead link.
    with zipfile.ZipFile(next(sources, None) or rig.environment["SRC_ZIP"]) as archive:
        names = [name for name in archive.namelist() if re.match(r"(java.base/)?java/(util|time|text)/.*\.java", name)]
        archive.extractall(rig.folder, names)
    (rig.folder / "classes").mkdir()
    patch = ["--patch-module", "java.base=java.base"] if (rig.folder / "java.base").exists() else []
    return [home / "bin/javac", *(f"-J{flag}" for flag in flags), *patch, "-d", "classes", *names]


def javac(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    attach(rig, compile_jdk(rig, home), 0.5, seconds)
    yield reach(rig, "^main$", "com.sun.tools.javac.Main.main")


def inlining(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    """The scores of inlining.c, which is the ninja target bench/inlining."""
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
    for name, command, warm_up in (("H2", [*java(rig, home, "tests/workloads/H2Loop.java", *flags), FOR_EVER], 15),
                                   ("javac", compile_jdk(rig, home, *flags), 5)):
        attach(rig, command, warm_up, seconds)
        yield f"{name}: {rig.output(JITSIGHT.parent / 'bench/inlining', 'out.jitsight').strip()}"


def churn(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    attach(rig, [*java(rig, home, "tests/oracles/Churn.java"), FOR_EVER], 1, seconds)
    yield score(rig)


def loops(rig: Rig, home: Path, seconds: float) -> Iterator[str]:
    """Loops that spend their time where the JVM has no frame, or half of one."""
    for shape, *flags in (["copies"], ["crc"], ["sha"], ["interfaces"], ["chain", "-Xint"]):
        attach(rig, [*java(rig, home, "tests/workloads/Shapes.java", *flags), FOR_EVER, shape], 0.7, seconds)
        yield f"{shape}: {reach(rig, '^the thread that', 'Shapes.run')}"


if __name__ == "__main__":
    main(__doc__, {workload.__name__: workload for workload in (h2, javac, inlining, churn, loops)})
