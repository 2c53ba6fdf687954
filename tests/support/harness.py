"""What the end-to-end tests share: running jitsight and its targets, and reading the results."""
import ctypes
import fcntl
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("JITSIGHT_BUILD", "build")
JITSIGHT = BUILD / "jitsight"
WORKLOADS = ROOT / "tests/workloads"
ORACLES = ROOT / "tests/oracles"
TIMEOUT = 180
FOREVER = 1000  # Seconds or rounds of a workload that its test ends.
NOBODY = 65534
CPUS = sorted(os.sched_getaffinity(0))
OWN_CPU = {CPUS[int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % len(CPUS)]}
TOO_FEW_TO_SCORE = 3  # An exit status of score.py.

# A test holds it shared from take_priority on, or alone to keep real-time recorders away. Its workspace lets it go.
REAL_TIME_LOCK = os.open(__file__, os.O_RDONLY)


class TooFewSamples(AssertionError):
    """The one failure that retry.py gives a second try."""


def require_samples(count, least, detail=""):
    """For a count that a test needs before it can judge. A count that is itself the verdict takes a plain assert."""
    if count < least:
        raise TooFewSamples(f"{count} samples, and the test needs {least}. {detail}")


def need(program):
    """The path of a program; skips the test without it."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def need_unpacked(pattern):
    """A file of the packages in scripts/packages/servers, such as "usr/sbin/nginx". The host may have it instead."""
    found = [path for root in (ROOT / "build-servers", Path("/")) for path in sorted(root.glob(pattern))]
    return found[0] if found else pytest.skip(f"{pattern} is not installed")


def need_bpf():
    """Skips unless the kernel takes a small BPF map from us. It asks the kernel, so a broken witness still fails."""
    call, array = {"x86_64": 321, "aarch64": 280}[os.uname().machine], struct.pack("4I", 2, 4, 4, 1)
    fd = ctypes.CDLL(None).syscall(call, 0, array, len(array))
    if fd < 0 or os.geteuid() != 0:
        pytest.skip("BPF is not permitted")
    os.close(fd)


def matrix(family):
    """The folders FAMILY-VERSION that `make matrix` installed; none under a plain `make test`."""
    folder = os.environ.get("JITSIGHT_RUNTIMES")
    return sorted(Path(folder).glob(f"{family}-*")) if folder else []


slow = pytest.mark.skipif("JITSIGHT_RUNTIMES" not in os.environ, reason="only `make matrix` has time for it")


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def cpu_seconds(pid):
    """Waiting for CPU time, and not for the clock, keeps a test sound on a busy machine."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def let_run(pid, seconds):
    end = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= end, "the target to run")


def children_of(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def line_of(source, text):
    return next(number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line)


def is_sampling(pid):
    with suppress(OSError):
        return {"rings\n", "stop\n"} & {path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm")}


def start_recorder(work, *arguments, output="jitsight.rec", prefix=(), **options):
    """Gives it once it is sampling. `prefix` is a command that execs it."""
    recorder = work.start(*prefix, JITSIGHT, "record", "-o", output, *arguments, stderr=subprocess.PIPE, **options)
    wait_until(lambda: is_sampling(recorder.pid) or recorder.poll() is not None, "the recording to start")
    return recorder


def start_recording(work, *arguments, **options):
    """Like start_recorder, but also waits for the file, which gets its name once the events are enabled."""
    (work.path / "jitsight.rec").unlink(missing_ok=True)
    recorder = start_recorder(work, *arguments, **options)
    wait_until(lambda: recorder.poll() is not None or (work.path / "jitsight.rec").exists(), "the recording")
    return recorder


def stop_recorder(recorder, signal_number=signal.SIGINT):
    """Gives its messages."""
    recorder.send_signal(signal_number)
    return wait_for_recorder(recorder)


def wait_for_recorder(recorder):
    messages = recorder.communicate(timeout=TIMEOUT)[1]
    assert recorder.returncode == 0, messages
    return messages


def build_churn(work, *flags, **options):
    return work.compile(ORACLES / "churn.c", "-O1", "-g", "-fno-omit-frame-pointer", *flags, **options)


def take_priority():
    """For a recorder's preexec_fn. Names are lost only to late reads, and now no other process can delay one.

    Niceness would not do, for it counts only within a session. The recorder's other threads, and its command, keep
    the usual priority.
    """
    fcntl.flock(REAL_TIME_LOCK, fcntl.LOCK_SH)
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))


def set_cpus(pid, cpus):
    for tid in os.listdir(f"/proc/{pid}/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(tid), cpus)


def take_own_cpu():
    """The same, and on OWN_CPU. A target that is kept there stands still while the recorder reads its symbols."""
    os.sched_setaffinity(0, OWN_CPU)
    take_priority()


def files_in_tmp():
    """Each file with the time of its last change."""
    found = set()
    for entry in os.scandir("/tmp"):
        with suppress(FileNotFoundError):
            found.add((entry.path, entry.stat(follow_symlinks=False).st_ctime_ns))
    return found


class Stacks(Counter):
    """Sample counts by stack, each a tuple of frames with the root first."""

    @classmethod
    def parse(cls, collapsed):
        stacks = cls()
        for line in collapsed.splitlines():
            frames, _, count = line.rpartition(" ")
            stacks[tuple(frames.split(";"))] += int(count)
        return stacks

    def where(self, predicate):
        return Stacks({stack: count for stack, count in self.items() if predicate(stack)})

    def share(self, predicate):
        require_samples(self.total(), 1)
        return self.where(predicate).total() / self.total()


class Workspace:
    def __init__(self, path):
        self.path = path
        self.started = []
        self.tmp_at_start = files_in_tmp()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        fcntl.flock(REAL_TIME_LOCK, fcntl.LOCK_UN)

    def _options(self, options):
        return {"cwd": self.path, "text": True, "errors": "replace", **options,
                "env": {**os.environ, **options.get("env", {})}}

    def start(self, *command, **options):
        process = subprocess.Popen([str(word) for word in command], start_new_session=True, **self._options(options))
        self.started.append(process)
        return process

    def start_ready(self, *command, **options):
        """Starts a workload that prints "ready", and waits for that."""
        process = self.start(*command, stdout=subprocess.PIPE, **options)
        assert process.stdout.readline() == "ready\n"
        return process

    def start_warm(self, *command, seconds=0.3, ready=False, **options):
        """Starts a workload, and waits until it has used that much CPU time, and with `ready` has also said so."""
        process = (self.start_ready if ready else self.start)(*command, **options)
        wait_until(lambda: process.poll() is not None or cpu_seconds(process.pid) > seconds, "the target to warm up")
        assert process.returncode is None
        return process

    def run(self, *command, status=0, **options):
        result = subprocess.run([str(word) for word in command], capture_output=True, timeout=TIMEOUT,
                                **self._options(options))
        assert status is None or result.returncode == status, f"{command}: {result.stdout[-2000:]}{result.stderr}"
        return result

    def written_to_tmp(self, pid):
        """The maps and dumps of a process. Pids are used again, so one that was there before is another's."""
        return {path for path, _ in files_in_tmp() - self.tmp_at_start if f"-{pid}." in path}

    def jitsight(self, *arguments, **options):
        return self.run(JITSIGHT, *arguments, **options)

    def open_to_nobody(self):
        """Lets an unprivileged user work here, and gives the options that run a command as that user."""
        if os.geteuid() != 0:
            pytest.skip("acting as another user takes root")
        self.path.chmod(0o777)
        return {"user": NOBODY, "group": NOBODY, "extra_groups": []}

    def as_nobody(self, *arguments, **options):
        """Runs a copy of jitsight, since that user may be unable to reach the build folder."""
        user = self.open_to_nobody()
        shutil.copy(JITSIGHT, self.path)
        return self.run("./jitsight", *arguments, **user, **options)

    def compile(self, source, *flags, output=None, compiler="cc"):
        """Builds a workload as a user would, whatever sanitizers jitsight itself has."""
        output = self.path / (output or Path(source).stem)
        self.run(compiler, WORKLOADS / source, "-o", output, *flags)
        return output

    def record(self, *arguments, **options):
        """Records into jitsight.rec, and gives its stacks."""
        self.jitsight("record", *arguments, **options)
        return self.stacks()

    def attach(self, target, seconds, *arguments, prompt=False, **options):
        """Records a process until it has used that much more CPU time, and gives its stacks.

        `prompt` has every sample read on time, as a test of the share that is named needs. The target shares the
        recorder's CPU only for the first half, since a name must also be right when memory changes during a read.
        """
        if prompt:
            set_cpus(target.pid, OWN_CPU)
            options["preexec_fn"] = take_own_cpu
        (self.path / "jitsight.rec").unlink(missing_ok=True)
        recorder = start_recorder(self, "-p", target.pid, *arguments, **options)
        end = cpu_seconds(target.pid) + seconds

        def run_until(used):
            wait_until(lambda: recorder.poll() is not None or cpu_seconds(target.pid) >= used, "the target to run")

        if prompt:
            run_until(end - seconds / 2)
            set_cpus(target.pid, CPUS)
        run_until(end)
        self.summary = stop_recorder(recorder)
        return self.stacks()

    def collapsed(self, *arguments):
        return self.jitsight("export", "-f", "collapsed", *arguments).stdout

    def stacks(self, *arguments):
        return Stacks.parse(self.collapsed(*arguments))

    def info(self, *arguments):
        return json.loads(self.jitsight("info", "--json", *arguments).stdout)

    def count_so_far(self, counter):
        """Of a recording that is under way."""
        return self.info()["counters"].get(counter, 0) if (self.path / "jitsight.rec").exists() else 0

    def report(self, *arguments):
        return json.loads(self.jitsight("report", "--json", *arguments).stdout)

    def functions(self, *arguments):
        return self.report(*arguments)["functions"]

    def annotations(self, pattern, *arguments):
        return json.loads(self.jitsight("annotate", "--json", "-s", pattern, *arguments).stdout)["functions"]

    def score(self, *arguments, collapsed=None):
        """Fails unless the oracle's judge accepts the recording, or the given collapsed text."""
        result = self.run(sys.executable, ORACLES / "score.py", *arguments, status=None,
                          input=self.collapsed() if collapsed is None else collapsed)
        print(result.stdout, end="")
        if result.returncode == TOO_FEW_TO_SCORE:
            require_samples(*map(int, re.search(r"(\d+) judged, (\d+) needed", result.stderr).groups()))
        assert result.returncode == 0, f"{arguments}: {result.stdout}{result.stderr}"
