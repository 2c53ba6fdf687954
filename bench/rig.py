"""What the benchmarks of table.py share: the profilers, the workloads, and the cost of a process."""
import contextlib
import json
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
JITSIGHT = ROOT / os.environ.get("JITSIGHT_BUILD", "build") / "jitsight"
H2_JAR = "/usr/share/java/h2.jar"
HZ = 999
FOR_EVER = 1_000_000  # Rounds of a workload.

UNPRIVILEGED, ASYNC_PROFILER = "jitsight without root", "async-profiler"

Command = Sequence[str | int | float | Path]
Result = TypeVar("Result")

RECORD: dict[str, Command] = {
    "jitsight": [JITSIGHT, "record", "-F", HZ, "-o", "out.jitsight"],
    "perf": ["perf", "record", "-q", "-N", "-g", "-e", "cpu-clock", "-k", "mono", "-F", HZ, "-o", "out.perf"],
}
REPORT: dict[str, Command] = {
    "jitsight": [JITSIGHT, "report", "out.jitsight"],
    "perf": ["perf", "report", "--stdio", "-g", "none", "-i", "out.perf"],
}


@dataclass
class Row:
    what: str
    figures: Mapping[str, float]  # By profiler.


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # Resident at the peak, without perf rings where it was watched.


def take_turns(names: Sequence[str], measure: Callable[[str], Result], rounds: int) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {name: [] for name in names}
    for number in range(rounds):
        for name in names[::-1] if number % 2 else names:
            results[name].append(measure(name))
    return results


@dataclass
class Rig:
    folder: Path
    rounds: int
    environment: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.environment = {**os.environ, "HOME": str(self.folder), "DEBUGINFOD_URLS": "",
                            "NODE_PATH": str(ROOT / "node_modules")}

    def output(self, *command: str | int | float | Path) -> str:
        return subprocess.run([str(word) for word in command], cwd=self.folder, env=self.environment, check=True,
                              capture_output=True, text=True, errors="replace").stdout

    @contextlib.contextmanager
    def running(self, command: Command) -> Iterator["subprocess.Popen[bytes]"]:
        with subprocess.Popen([str(word) for word in command], cwd=self.folder, env=self.environment,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextlib.contextmanager
    def async_profiler(self, pid: int, *more_events: str) -> Iterator[None]:
        load = ("jcmd", pid, "JVMTI.agent_load", f"{os.environ['ASYNC_PROFILER_HOME']}/lib/libasyncProfiler.so")
        options = ["start", "event=cpu", f"interval={10**9 // HZ}", *more_events, f"file={self.folder}/out.jfr"]
        answer = self.output(*load, f'"{",".join(options)}"')
        assert "return code: 0" in answer, f"async-profiler has not started: {answer}"
        yield
        self.output(*load, "stop")

    def cost(self, command: Command) -> Cost:
        # A child's peak memory begins at its parent's, so a small parent has to take the reading.
        start = time.monotonic()
        self.output("/usr/bin/time", "-o", "cost", "-f", "%U %S %M", *command)
        user, system, kilobytes = map(float, (self.folder / "cost").read_text().split())
        return Cost(time.monotonic() - start, user + system, kilobytes / 1024)

    def watch(self, profiler: str, pids: Sequence[int], seconds: float,
              begun: Callable[[], object] = lambda: None) -> Cost:
        """Attaches for that long, or until the targets end, and gives the recorder's own cost."""
        start, megabytes = time.monotonic(), 0.0
        output = self.folder / f"out.{profiler}"
        output.unlink(missing_ok=True)
        with self.running([*RECORD[profiler], "-p", ",".join(map(str, pids))]) as recorder:
            while not output.exists() or not output.stat().st_size:
                time.sleep(0.01)
            begun()
            while time.monotonic() < start + seconds and (peak := peak_without_rings(recorder.pid)):
                megabytes = peak
                time.sleep(0.2)
            os.kill(recorder.pid, signal.SIGINT)
            usage = os.wait4(recorder.pid, 0)[2]
            recorder.returncode = 0
        return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, megabytes)

    def info(self) -> Any:
        return json.loads(self.output(JITSIGHT, "info", "--json", "out.jitsight"))

    def counts(self, profiler: str) -> tuple[int, int]:
        """The samples in the last recording, and those lost."""
        if profiler == "jitsight":
            info = self.info()
            return info["samples"], info["lost"]
        lines = self.output("perf", "script", "-G", "-F", "tid", "--show-lost-events", "-i", "out.perf").splitlines()
        losses = [int(line.split()[-1]) for line in lines if "LOST" in line]
        return len(lines) - len(losses), sum(losses)

    def size(self, profiler: str) -> int:
        return (self.folder / f"out.{profiler}").stat().st_size

    def medians(self, names: Sequence[str], measure: Callable[[str], Sequence[float]],
                rounds: int = 0) -> list[dict[str, float]]:
        """Measures each in turn, round after round, and gives the medians of each figure."""
        results = take_turns(names, measure, rounds or self.rounds)
        return [{name: statistics.median(result[i] for result in results[name]) for name in names}
                for i in range(len(results[names[0]][0]))]

    def compile(self, source: str) -> Path:
        self.output("cc", "-O1", "-g", "-fno-omit-frame-pointer", "-pthread", ROOT / source, "-o", Path(source).stem)
        return self.folder / Path(source).stem

    def java(self, source: str, *flags: str) -> Command:
        if not (self.folder / f"{Path(source).stem}.class").exists():
            self.output("javac", "-d", ".", ROOT / source)
        return ["java", *flags, "-cp", f"{H2_JAR}:.", Path(source).stem]

    def h2(self, rounds: int, *flags: str) -> Command:
        return [*self.java("tests/workloads/H2Loop.java", *flags), rounds]

    def typescript(self, rounds: int, *flags: str) -> Command:
        return ["node", *flags, ROOT / "tests/workloads/tsc-loop.js", rounds]


def cpu_seconds(pid: int) -> float:
    """From the process's CPU clock, which is exact and includes threads that have ended."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_without_rings(pid: int) -> float:
    """In megabytes; 0 once the process has ended."""
    rings, in_ring = 0, False
    with contextlib.suppress(ProcessLookupError, StopIteration):
        for words in map(str.split, Path(f"/proc/{pid}/smaps").read_text().splitlines()):
            if not words[0].endswith(":"):
                in_ring = words[-1].endswith("[perf_event]")
            elif in_ring and words[0] == "Rss:":
                rings += int(words[1])
        status = Path(f"/proc/{pid}/status").read_text().splitlines()
        return (next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) - rings) / 1024
    return 0
