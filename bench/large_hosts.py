"""What a large host asks of the recorder: many threads, many CPUs, and many samples a second."""
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from level_off import NEEDS, cgroup_below, our_cgroup
from overhead import first_sample_time
from rig import FOR_EVER, JITSIGHT, RECORD, ROOT, UNPRIVILEGED, Command, Rig, Row

THREADS, FILE_LIMIT = 5000, 8192
FEW_THREADS = 500  # Without root, an emulated machine takes minutes for more.
SPARE_FILES, NOBODY = 400, 65534
WARM_UP_SECONDS, REPLAYED_SAMPLES = 25, 10_000
AARCH64, CROSS_BUILD = ROOT / "scripts/aarch64", Path(f"{JITSIGHT.parent}-aarch64")
REPLAY = JITSIGHT.parent / "tests/replay"


def one_for_each(threads: int, cpus: int) -> int:
    """The limit on open files that perf needs, and jitsight without root."""
    return threads * cpus + SPARE_FILES


def recorder_command(name: str) -> Command:
    """Each loses the right to raise its limit."""
    limit = FILE_LIMIT if name == "jitsight" else one_for_each(THREADS, os.cpu_count() or 1)
    lost = "-sys_resource" + ",-sys_admin,-perfmon,-bpf" * (name == UNPRIVILEGED)
    return ["prlimit", f"--nofile={limit}", "setpriv", "--bounding-set", lost,
            *RECORD["perf" if name == "perf" else "jitsight"]]


def attach_to(rig: Rig, parent: Path, what: str, command: Command) -> Iterator[Row]:
    with cgroup_below(parent) as group, rig.running(command) as target:
        assert target.stdin and target.stdout and target.stdout.readline()
        (group / "cgroup.procs").write_text(str(target.pid))
        target.stdin.close()

        def measure(name: str) -> list[float]:
            profiler, began = "perf" if name == "perf" else "jitsight", time.time()
            with rig.running([*recorder_command(name), "-p", target.pid]) as recorder:
                time.sleep(5)
                descriptors = len(os.listdir(f"/proc/{recorder.pid}/fd"))
                recorder.send_signal(signal.SIGINT)
                recorder.wait()
            assert name == "perf" or rig.info()["streams"][0]["sampler"] == "perf"
            return [1000 * (first_sample_time(rig, profiler) - began), descriptors]
        millis, descriptors = rig.medians(["jitsight", UNPRIVILEGED, "perf"], measure)
    yield Row(f"First sample after attaching to {THREADS:,} threads of {what}, ms", millis)
    yield Row(f"Descriptors for that, on {os.cpu_count()} CPUs", descriptors)


def attach(rig: Rig) -> Iterator[Row]:
    if not (parent := our_cgroup()):
        print(f"attach is left out, since it needs {NEEDS}", file=sys.stderr)
        return
    yield from attach_to(rig, parent, "C", [rig.compile("bench/threads.c"), THREADS, FOR_EVER])
    yield from attach_to(rig, parent, "Java", [*rig.java("tests/workloads/Hung.java"), "platform", THREADS])


@contextlib.contextmanager
def guest(rig: Rig, cpus: int) -> Iterator[Callable[[str], str]]:
    """Gives a function that runs a command in an emulated machine, where /work is the rig's folder."""
    with subprocess.Popen([AARCH64 / "with-tools", AARCH64 / "boot", rig.folder, str(cpus)], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        def read_up_to(start: str) -> list[str]:
            assert qemu.stdout
            lines = []
            for line in qemu.stdout:
                lines.append(line)
                if line.startswith(start):
                    return lines
            raise RuntimeError(f"the guest has gone: {lines}")

        def run(command: str) -> str:
            print(command, file=qemu.stdin, flush=True)
            *output, status = read_up_to("exit status")
            assert status.split()[-1] == "0", f"{command}: {output}"
            return "".join(output)

        try:
            read_up_to("ready")
            run("echo 1 >/proc/sys/kernel/printk")  # It complains of how slowly its CPUs take turns.
            run("for cpu in /sys/devices/system/cpu/cpu*/online; do echo 1 >$cpu; done")
            assert int(run("nproc")) == cpus
            yield run
        finally:
            print("poweroff -f", file=qemu.stdin, flush=True)


def descriptors(rig: Rig) -> Iterator[Row]:
    """Under qemu, where there is no perf. The first run fetches and builds as `make test-aarch64` does."""
    for command in ([AARCH64 / "build", CROSS_BUILD, "jitsight"],
                    ["sh", "-c", 'aarch64-linux-gnu-gcc --sysroot="$AARCH64_ROOT" -pthread "$0" -o threads',
                     ROOT / "bench/threads.c"]):
        subprocess.run([AARCH64 / "with-tools", *map(str, command)], cwd=rig.folder, check=True,
                       stdout=subprocess.DEVNULL)
    shutil.copy(CROSS_BUILD / "jitsight", rig.folder)
    shutil.copy(ROOT / "bench/count_descriptors", rig.folder)
    rig.folder.chmod(0o755)
    for cpus in 2, 16:
        with guest(rig, cpus) as run:
            for name, uid, threads, limit in (("jitsight", 0, THREADS, FILE_LIMIT),
                                              (UNPRIVILEGED, NOBODY, FEW_THREADS, one_for_each(FEW_THREADS, cpus))):
                count = int(run(f"sh /work/count_descriptors {threads} {limit} {uid}"))
                yield Row(f"Descriptors for {threads:,} threads on {cpus} emulated CPUs", {name: count})


def throughput(rig: Rig) -> Iterator[Row]:
    """Captures a warm workload, and times the second half of its replay. docs/production.md says what that lacks."""
    rig.output("ninja", "-C", JITSIGHT.parent, "tests/replay/capture", "tests/replay/replay")
    for what, command in ("H2", rig.h2(FOR_EVER)), ("TypeScript", rig.typescript(FOR_EVER)):
        with rig.running(command) as target:
            time.sleep(WARM_UP_SECONDS)
            stacks = rig.output(REPLAY / "capture", target.pid, "perf", REPLAYED_SAMPLES, "fixture")
        pairs = zip(stacks.splitlines(), rig.output(REPLAY / "replay", "fixture").splitlines(), strict=True)
        changed = sum(live != replayed for live, replayed in pairs)
        assert changed < REPLAYED_SAMPLES / 100, f"the replay changes {changed} stacks, so it does other work"

        def measure(_: str) -> list[float]:
            samples, frames, nanos = map(int, rig.output(REPLAY / "replay", "fixture", "time",
                                                         REPLAYED_SAMPLES // 2).split())
            return [samples / nanos * 1e9, frames / samples]
        rate, depth = rig.medians(["jitsight"], measure)
        yield Row(f"Replayed samples of {what} a second, on one core ({depth['jitsight']:.0f} frames each)", rate)
