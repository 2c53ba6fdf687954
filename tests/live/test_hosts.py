"""Hosts with spare CPU slots, shifted clocks or a timer that cannot keep up. slow/test_aarch64.py has real hotplug."""
import os
import re
import struct
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import pytest

from cgroups import Cgroup
from harness import (CPUS, FOREVER, JITSIGHT, WORKLOADS, build_churn, cpu_seconds, let_run, need, require_samples,
                     start_recorder, start_recording, stop_recorder, wait_until)

CPU_FOLDER = "/sys/devices/system/cpu"


@pytest.fixture
def family(work):
    return work.compile("family.c", "-O2", "-pthread")


def unshare(work, *options):
    if work.run(need("unshare"), *options, "true", status=None).returncode:
        pytest.skip(f"unshare {options[0]} is not permitted")
    return ["unshare", *options]


def with_cpu_files(work, **contents):
    """The start of a command that sees other lists of CPUs."""
    for name, text in contents.items():
        (work.path / name).write_text(f"{text}\n")
    mounts = "".join(f"mount --bind {name} {CPU_FOLDER}/{name} && " for name in contents)
    return [*unshare(work, "--mount"), "sh", "-c", mounts + 'exec "$@"', "sh"]


def ring_bytes(pid):
    lines = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "[perf_event]" in line]
    return sum(int(end, 16) - int(start, 16) for start, end in (line[0].split("-") for line in lines))


def test_cpus_that_are_only_possible_cost_nothing(work, family):
    with Cgroup.make() as group:
        target = work.start(*group.command(family, "forever"))
        sizes = []
        for before in [], with_cpu_files(work, possible="0-1023"):
            recorder = start_recorder(work, "--cgroup", group.path, prefix=before)
            assert recorder.poll() is None, recorder.stderr.read()
            sizes.append(ring_bytes(recorder.pid))
            let_run(target.pid, 0.1)
            stop_recorder(recorder)
            assert work.stacks().where(lambda stack: "for_ever" in stack)
    assert sizes[0] == sizes[1] > 0


@pytest.mark.parametrize("kind", ["pid", "cgroup", "many threads"])
def test_cpu_that_comes_online_is_sampled(work, family, kind):
    if len(CPUS) < 2:
        pytest.skip("it takes two CPUs")
    first, second = CPUS[:2]
    with ExitStack() as stack:
        group = stack.enter_context(Cgroup.make()) if kind != "pid" else None
        command = ["taskset", "-c", second, "sh", "-c", f"echo ready; read line; {family} forever; :"]
        target = work.start_ready(*(group.command(*command) if group else command), stdin=PIPE)
        pids = str(target.pid)
        if kind == "many threads":
            crowd = work.start_ready(*group.command("/usr/bin/python3", WORKLOADS / "crowd.py", 1400), stdin=PIPE)
            pids += f",{crowd.pid}"
        recorder = start_recording(work, *(["--cgroup", group.path] if kind == "cgroup" else ["-p", pids]),
                                   prefix=[*with_cpu_files(work, online=first), "taskset", "-c", first])
        assert recorder.poll() is None, recorder.stderr.read()
        (work.path / "online").write_text(f"{first},{second}\n")
        print(file=target.stdin, flush=True)
        child = int(wait_until(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text, "the child"))
        wait_until(lambda: work.stacks().where(lambda s: "for_ever" in s and s[0] == "_start").total() > 100, "samples")
        assert f"CPU {second} came online" in stop_recorder(recorder)

        # An inherited event and one of its own must not both count.
        assert work.stacks().total() < 1.1 * 999 * cpu_seconds(child)


SHIFTS = {"ahead": ["--monotonic", 300, "--boottime", 7000], "behind": ["--monotonic", -5, "--boottime", -5]}


@pytest.mark.parametrize("shift", SHIFTS)
@pytest.mark.parametrize("shifted", ["both", "target", "recorder"])
def test_time_namespace(work, shifted, shift):
    """Without a witness only the jitdump's stamps tell the functions at one address apart."""
    before = unshare(work, "--time", "--fork", *SHIFTS[shift])
    record, churn = [JITSIGHT, "record", "--no-witness"], [build_churn(work), "--functions"]
    began = time.monotonic()
    if shifted == "recorder":
        work.run(*before, *record, "-d", 1, "-p", work.start_warm(*churn, 1000 * FOREVER).pid)
    else:
        work.run(*(before + record if shifted == "both" else record + before), *churn, 500)
    info = work.info()
    assert 0 < info["duration_ns"] / 1e9 < time.monotonic() - began
    assert "jitdump_bad_stamps" not in info["counters"] and not info["notes"]
    work.score("--strict", "--min-samples", 100, "--min-right", 95)


def assert_period(work, path, seconds_each):
    samples, seconds = re.search(r"(\d+) samples, ([\d.]+) s of", work.jitsight("report", path).stdout).groups()
    require_samples(int(samples), 500)
    assert float(seconds) == pytest.approx(int(samples) * seconds_each, abs=0.006)


def test_period_below_the_timers_floor_is_raised(work, family):
    messages = work.jitsight("record", "-c", 1000, "--stack-size", 512, "--", family).stderr
    assert "-c was raised to 100000" in messages
    assert_period(work, "jitsight.rec", 100e-6)


def test_perf_data_with_such_a_period(work, perf, family):
    perf.need_events()
    work.run("perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock", "-c", 1000, "-o", "perf.data", family)
    assert_period(work, "perf.data", 10e-6)


def test_throttling_is_told(work, perf, family):
    """It takes a sysctl to be sure of it, so the kernel's record is added to a stream from perf."""
    perf.need_events()
    stream = work.run("perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock", "-o", "-", family, text=False,
                      errors=None).stdout
    (work.path / "perf.data").write_bytes(stream)
    assert "throttled" not in work.info("perf.data")["counters"]

    body = bytes(24) + struct.pack("IIQ", os.getpid(), os.getpid(), 1)
    (work.path / "perf.data").write_bytes(stream + struct.pack("IHH", 5, 0, 8 + len(body)) + body)
    assert work.info("perf.data")["counters"]["throttled"] == 1
    assert "throttled the sampling" in work.jitsight("report", "perf.data").stdout
