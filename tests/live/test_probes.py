"""-e probe:SYMBOL, lists of events, off-CPU time, and that a probe never harms its target."""
import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from pytest import approx

from cgroups import Cgroup
from harness import (JITSIGHT, TIMEOUT, WORKLOADS, Workspace, let_run, matrix, need, start_recorder, stop_recorder,
                     take_priority, wait_for_recorder, wait_until)

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="breakpoints have been tried only on x86-64")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="sampling context switches takes root")

RARE, OFTEN = 1_000_000, 40_000  # Nanoseconds of work between two calls.


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("probed")) as work:
        return work.compile("probed.c", "-O1", "-g", "-pthread")


def breakpoints_are_on(recorder):
    """The recording's file gets its first bytes only after sampling has begun."""
    path = f"/proc/{recorder.pid}/cwd/jitsight.rec"
    return recorder.poll() is not None or os.path.exists(path) and os.path.getsize(path) > 16


def record_run(work, command, *arguments, preexec_fn=None, **user):
    """Attaches to a workload that is ready, and lets it run to its end. Gives the numbers that it prints."""
    target = work.start_ready(*command, stdin=subprocess.PIPE, **user)
    shutil.copy(JITSIGHT, work.path)  # Another user may be unable to reach the build folder.
    recorder = work.start("./jitsight", "record", "-p", target.pid, *arguments, stderr=subprocess.PIPE,
                          preexec_fn=preexec_fn, **user)
    wait_until(lambda: breakpoints_are_on(recorder), "the recording to start")
    output = target.communicate("go\n", timeout=TIMEOUT)[0]
    assert target.returncode == 0
    work.summary = wait_for_recorder(recorder)
    return [int(word) for word in output.split()]


def weight_in(stacks, function):
    return stacks.where(lambda stack: function in stack).total()


def test_an_ordinary_user_gets_each_call_with_its_stack(work, probed):
    user = work.open_to_nobody() if os.geteuid() == 0 else {}
    shutil.copy(probed, work.path)
    assert record_run(work, ["./probed", "calls", 2, RARE], "-e", "probe:probed", **user) == [20]
    stacks = work.stacks()
    assert [weight_in(stacks, caller) for caller in ("ten", "thirty", "sixty")] == [2, 6, 12]
    assert all(stack[-1] == "probed" and "make_calls" in stack for stack in stacks)
    assert "too often" not in work.summary


def test_a_probe_that_fires_too_often_backs_off_and_keeps_its_weights(work, probed):
    calls, = record_run(work, [probed, "calls", 15000, OFTEN], "-e", "probe:probed")
    stacks = work.stacks()
    assert "fired too often" in work.summary and "totals are unsure" not in work.summary
    assert work.info()["samples"] < calls / 3
    assert stacks.total() == approx(calls, rel=0.15)
    for caller, share in (("ten", 0.1), ("thirty", 0.3), ("sixty", 0.6)):
        assert weight_in(stacks, caller) / stacks.total() == approx(share, abs=0.03)


def test_another_threads_deep_stack_leaves_the_weights_true(work, probed):
    """A hit that is captured costs severalfold, so only a probe whose own stacks are deep has that done."""
    calls, = record_run(work, [probed, "beside-deep", 10000, OFTEN], "-e", "cpu,probe:probed")
    assert weight_in(work.stacks(), "be_deep") > 0
    assert "fired too often" in work.summary and "totals are unsure" not in work.summary
    assert work.stacks("--event", "probe:probed").total() == approx(calls, rel=0.15)


def test_calls_from_a_deep_stack_reach_its_root(work, probed, unstarved):
    calls, = record_run(work, [probed, "deep", 150, RARE], "-e", "probe:probed")
    assert weight_in(work.stacks(), "main") > calls / 2


def test_a_deep_stack_as_the_recording_ends_arms_nothing_again(work, probed):
    """The recorder is held, so that it reads the only call after its sampler has stopped."""
    target = work.start_ready(probed, "deep", 1, TIMEOUT * 10**9, stdin=subprocess.PIPE)
    recorder = start_recorder(work, "-p", target.pid, "-e", "probe:probed")
    wait_until(lambda: breakpoints_are_on(recorder), "the recording to start")
    recorder.send_signal(signal.SIGSTOP)
    print("go", file=target.stdin, flush=True)
    let_run(target.pid, 0.05)
    recorder.send_signal(signal.SIGINT)
    recorder.send_signal(signal.SIGCONT)
    wait_for_recorder(recorder)
    assert work.stacks().total() == 1


def test_calls_that_are_too_dense_to_count_say_so(work, probed):
    """Each hit takes microseconds, so with the probe on throughout, this would outlast the test's timeout."""
    assert record_run(work, [probed, "calls", 20_000_000, 0], "-e", "probe:probed") == [200_000_000]
    assert "totals are unsure" in work.summary


def test_threads_and_forks_inherit_a_probe_and_an_exec_ends_it(work, probed):
    record_run(work, [probed, "family", 20], "-e", "probe:probed")
    stacks = work.stacks()
    assert (weight_in(stacks, "call_once"), weight_in(stacks, "run_family"), stacks.total()) == (20, 40, 60)


def test_functions_go_by_the_names_of_a_profile_or_by_mangled_ones(work):
    program = work.compile("overloads.cc", "-O1", compiler=need("g++"))
    counts = {"shop::pay": 3, "_ZN4shop7payrollEi": 4, "shop::Cart<int, long>::add": 8}
    record_run(work, [program], "-e", ",".join(f"probe:{name}" for name in counts))
    assert {name: work.stacks("--event", f"probe:{name}").total() for name in counts} == counts


def test_what_cannot_be_probed_is_told_and_the_rest_is_recorded(work, probed):
    record_run(work, [probed, "calls", 20, RARE], "-e", "cpu,alloc,probe:absent,probe:memcpy,probe:ten")
    assert "-e probe:absent recorded nothing, since no file of the target has" in work.summary
    assert "-e alloc recorded nothing, since no HotSpot JVM or V8" in work.summary
    assert "-e probe:memcpy lacks the calls" in work.summary and "chooses among versions" in work.summary
    assert work.stacks("--event", "probe:ten").total() == 20
    assert weight_in(work.stacks(), "make_calls") > 0


def test_taken_debug_registers_are_told_and_the_rest_is_recorded(work, probed):
    record_run(work, [probed, "taken", 20, RARE], "-e", "cpu,probe:probed")
    assert "-e probe:probed lacks the calls" in work.summary and "debug registers" in work.summary
    assert weight_in(work.stacks(), "make_calls") > 0


def test_a_debugger_stops_at_the_same_function(work, probed):
    target = work.start_ready(probed, "plain", 2, RARE, stdin=subprocess.PIPE)
    recorder = start_recorder(work, "-p", target.pid, "-e", "probe:thirty")
    wait_until(lambda: breakpoints_are_on(recorder), "the recording to start")
    steps = ("break *thirty", "hbreak *sixty", f"shell echo go >/proc/{target.pid}/fd/0", "continue", "continue",
             "delete", "detach")
    said = work.run(need("gdb"), "-nx", "-batch", "-p", target.pid, *(f"-ex={step}" for step in steps)).stdout
    assert "Breakpoint 1, thirty" in said and "Breakpoint 2, sixty" in said
    assert target.communicate(timeout=TIMEOUT)[0] == "20\n" and target.returncode == 0
    wait_for_recorder(recorder)
    assert work.stacks().total() >= 2


def test_a_cgroup_has_probes_and_waits(work, probed):
    with Cgroup.make() as cgroup:
        target = work.start_ready(*cgroup.command(probed, "sleeps", 10, 0), stdin=subprocess.PIPE)
        recorder = start_recorder(work, "--cgroup", cgroup.path, "-e", "off-cpu,probe:slumber")
        wait_until(lambda: breakpoints_are_on(recorder), "the recording to start")
        doze_ns = int(target.communicate("go\n", timeout=TIMEOUT)[0].split()[1])
        stop_recorder(recorder)
    assert work.stacks("--event", "probe:slumber").total() == 1
    assert weight_in(work.stacks("--event", "off-cpu"), "doze") == approx(doze_ns, rel=0.02)


@pytest.mark.parametrize("events, remedy", [
    ("cpu,,lock", "empty name"), ("probe:", "as in probe:malloc"), ("cpu,aloc", "unknown event 'aloc'"),
    (",".join(f"probe:f{number}" for number in range(17)), "at most 16 events"), ("probe:" + "f" * 2000, "1024 bytes")],
    ids=["empty", "no symbol", "unknown", "too many", "too long"])
def test_a_bad_list_is_refused_before_the_command_runs(work, events, remedy):
    assert remedy in work.jitsight("record", "-e", events, "--", "touch", "ran", status=2).stderr
    assert not (work.path / "ran").exists()


def test_a_count_needs_an_event_that_takes_one(work):
    assert "-c" in work.jitsight("record", "-e", "alloc", "-c", 10, "--", "true", status=2).stderr


@needs_root
def test_each_wait_has_its_stack_and_its_length(work, probed):
    lengths = record_run(work, [probed, "sleeps", 10, 0], "-e", "off-cpu")
    stacks = work.stacks()
    assert [weight_in(stacks, name) for name in ("nap", "doze", "slumber")] == approx(lengths, rel=0.02, abs=1e6)
    assert weight_in(stacks, "wait_for_ever") >= sum(lengths), "a wait from before the attach counts"


@needs_root
def test_long_waits_keep_their_stacks_among_countless_switches(work, probed):
    """They come many times as fast as stacks are taken. Unpaced, they would outrun the recorder on some hosts."""
    _, doze_ns, slumber_ns = record_run(work, [probed, "sleeps", 40, 40_000], "-e", "off-cpu", preexec_fn=take_priority)
    stacks = work.stacks()
    assert weight_in(stacks, "slumber") == approx(slumber_ns, rel=0.05)
    assert weight_in(stacks, "doze") == approx(doze_ns, rel=0.15)
    assert weight_in(stacks, "bounce") > 0


@needs_root
def test_lost_switches_are_told(work, probed):
    target = work.start_ready(probed, "sleeps", 1000, 1, stdin=subprocess.PIPE)
    recorder = start_recorder(work, "-e", "off-cpu", "-p", target.pid)
    wait_until(lambda: breakpoints_are_on(recorder), "the recording to start")
    recorder.send_signal(signal.SIGSTOP)
    print("go", file=target.stdin, flush=True)
    let_run(target.pid, 0.3)
    recorder.send_signal(signal.SIGCONT)
    let_run(target.pid, 0.3)
    assert "warning: context switches came faster than jitsight could read them" in stop_recorder(recorder)


@needs_root
def test_queueing_is_told_from_blocking(work, probed):
    queued_ns, = record_run(work, [probed, "queue", 200, OFTEN], "-e", "off-cpu")
    waits = {row["value"]: row["total"] for row in work.report()["labels"]["wait"]}
    assert weight_in(work.stacks(), "compete") == approx(queued_ns, rel=0.1)
    assert waits["queueing"] >= 0.9 * queued_ns and waits["blocked"] >= 0.9 * weight_in(work.stacks(), "run_queue")


def test_without_privilege_off_cpu_points_to_wall_time(work):
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) < 2:
        pytest.skip("every user may sample the kernel here")
    assert "use -e wall" in work.as_nobody("record", "-e", "off-cpu", "--", "true", status=1).stderr
    said = work.as_nobody("record", "-e", "all", "--", "true").stderr
    assert "off-cpu was left out" in said and "use -e wall" in said
    assert {stream["event"] for stream in work.info()["streams"]} == {"cpu-clock", "alloc", "lock", "jit"}


@pytest.mark.parametrize("runtime", ["java", "node"])
def test_killing_the_recorder_harms_no_target(work, runtime):
    """`make matrix` kills it 200 times."""
    source = WORKLOADS / {"java": "Restless.java", "node": "restless.js"}[runtime]
    target = work.start_ready(need(runtime), source, stdin=subprocess.PIPE)
    moments = random.Random(1)
    for _ in range(200 if matrix("jdk") else 4):
        recorder = work.start(JITSIGHT, "record", "-e", "all", "-p", target.pid, stderr=subprocess.DEVNULL)
        time.sleep(moments.uniform(0, 0.9) ** 2)
        recorder.kill()
        assert recorder.wait() == -signal.SIGKILL and target.poll() is None
    assert int(target.communicate("end\n", timeout=TIMEOUT)[0]) > 0 and target.returncode == 0
