"""Runs Garbage.java under each of HotSpot's collectors, so that a recording has just one piece of its work."""
import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (ORACLES, WORKLOADS, Workspace, matrix, need, start_recorder, stop_recorder, take_priority,
                     wait_until)

# The flags keep the concurrent ones from collecting while the workload rests.
COLLECTORS = {
    "G1": [],
    "Parallel": [],
    "Serial": [],
    "Z": ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockDiagnosticVMOptions", "-XX:+ZCollectionIntervalOnly",
          "-XX:-ZProactive", "-XX:ZAllocationSpikeTolerance=0.001"],
    "Shenandoah": ["-XX:ShenandoahGCHeuristics=static"],
}


@pytest.fixture(scope="session")
def garbage_classes():
    """Unlike pytest's folders, any user can reach this one."""
    with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder)) as work:
        work.path.chmod(0o755)
        work.run(need("javac"), "-J-XX:TieredStopAtLevel=1", "--release", "8", "-d", ".", WORKLOADS / "Garbage.java",
                 ORACLES / "Causes.java")
        yield work.path


def each_collector(jdks):
    """Runs a test with each collector: on every JDK in the matrix, and else on the JDKs in turn."""
    if matrix("jdk"):
        cases = [(jdk, collector) for jdk in jdks for collector in COLLECTORS]
    else:
        cases = [(jdks[-1 - turn % len(jdks)], collector) for turn, collector in enumerate(COLLECTORS) if jdks]
    return pytest.mark.parametrize("jdk, collector", cases, ids=str)


def collector_flags(work, jdk, collector):
    flags = ["-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}GC", "-Xms256m", "-Xmx256m", "-Xmn32m"]
    if work.run(jdk.java, *flags, "-version", status=None).returncode:
        pytest.skip(f"{jdk} has no {collector}GC")
    return flags + COLLECTORS[collector]


def markers(work, kind, *arguments):
    return [marker for marker in work.report("--markers", *arguments)["markers"] if marker["kind"] == kind]


class Garbage:
    def __init__(self, work, jdk, classes, *flags):
        self.work = work
        self.process = work.start(jdk.java, *flags, "-cp", classes, "Garbage", stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.printed = ""
        while (line := self.process.stdout.readline()) != "ready\n":
            assert line, self.printed
            self.printed += line

    def is_seen(self, key, *arguments):
        """Whether the recording so far has something under that key of a report."""
        result = self.work.jitsight("report", "--json", *arguments, status=None)
        return result.returncode == 0 and json.loads(result.stdout)[key]

    def record(self, name, *options):
        """Has it do that work, if any, once it shows in the recording. Gives the bytes that the JVM counted."""
        recorder = start_recorder(self.work, "-p", self.process.pid, *options, preexec_fn=take_priority)
        sign = ("total", "--event", "alloc") if "alloc" in options else ("markers", "--markers")
        wait_until(lambda: self.is_seen(*sign) or recorder.poll() is not None, "the JVM to be found")
        counted = None
        if name:
            print(name, file=self.process.stdin, flush=True)
            counted = [int(size) for size in self.process.stdout.readline().split()]
        stop_recorder(recorder)
        return counted
