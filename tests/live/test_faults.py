"""What can go wrong around a recorder. test_stop_sampler.py kills the recorder under its other sampler."""
import os
import random
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import (FOREVER, JITSIGHT, ORACLES, OWN_CPU, TIMEOUT, let_run, set_cpus, start_recorder, stop_recorder,
                     wait_until)


@pytest.fixture
def disruptor(work):
    return work.compile("disruptor.c", "-O2", "-pthread")


@pytest.fixture
def churn(work):
    return work.start(work.compile(ORACLES / "churn.c", "-O1", "-g"), "--functions", 1000000)


@pytest.mark.parametrize("sampler", ["perf", "stop"])
@pytest.mark.parametrize("way, status", [("exit", 0), ("exec", 0), ("kill", -signal.SIGKILL)])
def test_target_leaves_during_the_attach(work, disruptor, sampler, way, status):
    for delay_ms in (0, 4, 8, 14, 22, 40):
        target = work.start(disruptor, way, delay_ms, stdout=PIPE)
        target.stdout.readline()
        result = work.jitsight("record", "--sampler", sampler, "-p", target.pid, status=None)
        assert target.wait(TIMEOUT) == status
        if result.returncode == 0:
            assert work.info()["runs"][0]["complete"]
        else:
            assert result.returncode == 1 and "has exited" in result.stderr, result.stderr


def test_recorder_is_killed_at_random_moments(work, churn):
    moments, recording = random.Random(1), work.path / "jitsight.rec"
    for limit in [0.03] * 8 + [0.9] * 3:
        recorder = work.start(JITSIGHT, "record", "--sampler", "perf", "-p", churn.pid)
        time.sleep(moments.uniform(limit / 3, limit))
        recorder.kill()
        assert recorder.wait() == -signal.SIGKILL
        let_run(churn.pid, 0.01)
        if recording.exists():
            assert "damaged_chunks" not in work.info()["counters"]
            work.score("--strict", "--min-samples", 0, "--min-right", 0)


def test_disk_fills(work, churn):
    (work.path / "small").mkdir()
    script = f"mount -t tmpfs -o size=32k none small || exit 77; {JITSIGHT} record -o small/r -p {churn.pid}; "
    result = work.run("unshare", "--mount", "sh", "-c", script + "s=$?; cp small/r jitsight.rec; exit $s", status=None)
    if result.returncode == 77 or "unshare:" in result.stderr:
        pytest.skip("mounting a small disk is not permitted")
    assert result.returncode == 1 and "No space left on device; " in result.stderr
    let_run(churn.pid, 0.01)
    work.score("--strict", "--min-samples", 50, "--min-right", 90)


def test_rings_overflow(work, disruptor):
    library = work.compile("plugin.c", "-O2", "-shared", "-fPIC", "-DNAME=unheard_of", output="late.so")
    target = work.start(disruptor, "flood", library, stdout=PIPE)
    assert target.stdout.readline() == "ready\n"
    recorder = start_recorder(work, "-p", target.pid)
    wait_until(lambda: len(os.listdir(f"/proc/{recorder.pid}/task")) >= 3, "the recorder's threads")
    time.sleep(0.1)
    recorder.send_signal(signal.SIGSTOP)
    target.send_signal(signal.SIGUSR1)
    assert target.stdout.readline() == "loaded\n"
    let_run(target.pid, 0.6)
    recorder.send_signal(signal.SIGCONT)
    let_run(target.pid, 0.6)
    stop_recorder(recorder, signal.SIGTERM)

    assert work.info()["lost"] > 100
    assert work.stacks().where(lambda s: "unheard_of" in s and "main" in s).total() > 300


@pytest.mark.skipif(int(os.uname().release.split(".")[0]) < 6, reason="this kernel keeps no count of lost samples")
@pytest.mark.parametrize("options", [[], ["--no-witness"]], ids=["compact if permitted", "the kernel's"])
def test_loss_that_no_sample_follows_is_counted(work, options):
    """Even compact samples of this stack are large enough to fill a ring."""
    target = work.start_ready(work.compile("recursion.c", "-O1"), 200, FOREVER)
    set_cpus(target.pid, OWN_CPU)
    recorder = start_recorder(work, *options, "-p", target.pid)
    let_run(target.pid, 0.05)
    recorder.send_signal(signal.SIGSTOP)
    let_run(target.pid, 0.6)
    target.kill()
    target.wait()
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(TIMEOUT) == 0
    assert work.info()["lost"] > 100


def test_two_recorders_watch_one_target(work, churn):
    recorders = {output: start_recorder(work, "-p", churn.pid, output=output) for output in ("a.rec", "b.rec")}
    for output, recorder in recorders.items():
        let_run(churn.pid, 0.7)
        stop_recorder(recorder, signal.SIGTERM)
        work.score("--strict", "--min-samples", 300, "--min-right", 95, collapsed=work.collapsed(output))


@pytest.mark.parametrize("announce", ["map", "dump 0 load"])
def test_pid_is_used_again(work, disruptor, announce):
    jit = work.compile("scripted_jit.c", "-O1")
    first, second = f"memory anon compile 0 1 {announce} 0 first run 0 0 150", "memory anon compile 0 1 run 0 1 150"
    result = work.jitsight("record", "--", disruptor, "reuse", jit, *first.split(), "--", jit, *second.split(),
                           status=None)
    pids = result.stdout.split()
    Path(f"/tmp/perf-{pids[0]}.map").unlink(missing_ok=True)
    if result.returncode == 77:
        pytest.skip("choosing a pid is not permitted")

    assert pids[0] == pids[1]
    stacks = work.stacks()
    assert stacks.where(lambda s: "via_0" in s).share(lambda s: "first" in s) > 0.9
    assert stacks.where(lambda s: "via_1" in s).share(lambda s: "first" in s) == 0
