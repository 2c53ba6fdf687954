"""An attach to many threads: through their cgroup with privilege, and with the fewest descriptors without."""
import os
import re
import resource
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

from cgroups import Cgroup
from harness import WORKLOADS, Stacks, let_run, need, need_bpf, slow, start_recording, stop_recorder, wait_until
from limits import file_limit
from production import ask_to_spin as ask
from production import open_files

MANY = 1400  # Too many for events of their own, even on one CPU.
CPU_COUNT = os.sysconf("SC_NPROCESSORS_ONLN")
FAMILY = "in_main(); start_thread(in_thread).join(); fork(in_child)"


@pytest.fixture
def group():
    with Cgroup.make() as made:
        yield made


@pytest.fixture(params=["bpf", "no-bpf"])
def prefix(work, request):
    if request.param == "bpf":
        need_bpf()
        return []
    return [work.compile("deny.c"), "bpf"]


def start_crowd(work, before, threads=MANY):
    return work.start_ready(*before, need("/usr/bin/python3"), WORKLOADS / "crowd.py", threads, stdin=PIPE)


def perf_events(recorder):
    return open_files(recorder.pid).count("anon_inode:[perf_event]")


def seconds_in(stacks, function):
    return stacks.where(lambda stack: any(frame.split()[0] == function for frame in stack)).total() / 999


def assert_family_is_sampled(work):
    """Each part spins for 0.2 s of CPU time. The interpreter's frames show that captures work."""
    stacks = work.stacks()
    for function in "in_main", "in_thread", "in_child":
        assert 0.1 < seconds_in(stacks, function) < 0.3, (function, stacks)


def test_5000_threads_take_as_many_descriptors_as_one(work, group):
    program = work.compile("idle_threads.c", "-O1", "-pthread")
    counts = []
    for threads in 0, 5000:
        target = work.start_ready(*group.command(program, threads))
        recorder = start_recording(work, "-p", target.pid, preexec_fn=file_limit(8192))
        let_run(target.pid, 0.1)
        counts.append(perf_events(recorder))
        assert (f"on the cgroup {group.name};" in stop_recorder(recorder)) == bool(threads)
        assert work.stacks().where(lambda stack: "work" in stack and stack[0] == "_start")
        assert [process["pid"] for process in work.info()["processes"]] == [target.pid]
        target.kill()
    assert counts[0] == counts[1]


def test_family_is_sampled_and_strangers_are_not(work, group, prefix):
    """The recorder is in that cgroup too, as it is when both were started from one shell."""
    target, stranger = start_crowd(work, group.command()), start_crowd(work, group.command(), 0)
    recorder = start_recording(work, "-p", target.pid, prefix=group.command(*prefix))
    print("fork(asleep); fork(lambda: spin(0.3)); spin(0.2)", file=stranger.stdin, flush=True)
    ask(target, FAMILY)
    assert stranger.stdout.readline() == "done\n"
    assert ("without BPF" if prefix else "the kernel drops their samples") in stop_recorder(recorder)

    assert_family_is_sampled(work)
    info = work.info()
    assert len(info["processes"]) == 2 and stranger.pid not in [process["pid"] for process in info["processes"]]
    assert info["lost"] == 0


def test_samples_of_strangers_take_no_room(work, group):
    """They would fill a ring many times over while the recorder is stopped."""
    need_bpf()
    target, stranger = start_crowd(work, group.command()), start_crowd(work, group.command(), 0)
    recorder = start_recording(work, "-e", "cpu,off-cpu", "-p", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    ask(stranger, "spin(0.5); [time.sleep(0) for _ in range(100)]")
    recorder.send_signal(signal.SIGCONT)
    ask(target, "in_main()")
    stop_recorder(recorder)
    assert work.info()["lost"] == 0 and seconds_in(work.stacks("--event", "cpu"), "in_main") > 0.1


@slow
def test_exec_from_another_thread_is_followed(work, group):
    target = start_crowd(work, group.command())
    recorder = start_recording(work, "-p", target.pid)
    family = str(work.compile("family.c", "-O2", "-pthread"))
    print(f"start_thread(os.execv, {family!r}, ['family', 'forever']).join()", file=target.stdin, flush=True)
    wait_until(lambda: work.stacks().where(lambda stack: "for_ever" in stack).total() > 100, "samples after the exec")
    stop_recorder(recorder)


@pytest.mark.parametrize("mover", [pytest.param("target", marks=slow), "child"])
def test_process_that_leaves_the_cgroup_is_followed(work, group, mover):
    """The process that spins is started in the new cgroup, where no event tells of its fork."""
    first, second = group.child("first"), group.child("firstborn")
    target = start_crowd(work, first.command())
    recorder = start_recording(work, "-p", target.pid)
    action = f"move({str(second.path)!r}), fork(lambda: [in_child() for _ in range(1000)])"
    print(action if mover == "target" else f"fork(lambda: ({action}))", file=target.stdin, flush=True)
    wait_until(lambda: seconds_in(work.stacks(), "in_child") > 0.05, "samples in the new cgroup")
    messages = stop_recorder(recorder)
    assert f"on the cgroup {first.name};" in messages and f"on the cgroup {group.name};" in messages


def test_targets_in_two_cgroups(work, group):
    targets = [start_crowd(work, group.child(name).command(), MANY // 2) for name in ("a", "b")]
    recorder = start_recording(work, "-p", ",".join(str(target.pid) for target in targets))
    ask(targets[0], "in_main()")
    ask(targets[1], "in_thread()")
    assert f"on the cgroup {group.name};" in stop_recorder(recorder)
    assert all(0.1 < seconds_in(work.stacks(), function) < 0.3 for function in ("in_main", "in_thread"))


def test_waits_are_those_of_the_family(work, group, prefix):
    """The CPU's events see a process leave the CPU for the last time, which must not begin a wait."""
    target, stranger = start_crowd(work, group.command()), start_crowd(work, group.command(), 0)
    recorder = start_recording(work, "-e", "off-cpu", "-p", target.pid, prefix=prefix)
    ask(target, "fork(lambda: None); asleep()")
    ask(stranger, "asleep()")
    stop_recorder(recorder)
    pids = {process["pid"] for process in work.info()["processes"]}
    assert target.pid in pids and stranger.pid not in pids
    assert 0.19e9 < work.stacks("-t", target.pid).where(lambda stack: "clock_nanosleep" in stack).total()
    zombie = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip()
    if int(zombie) in pids:
        assert work.stacks("-p", zombie, "--label", "wait=blocked").total() < 0.2e9


@pytest.mark.parametrize("event", [pytest.param("wall", marks=slow), "lock"])
def test_polled_events(work, group, event):
    target = start_crowd(work, group.command())
    recorder = start_recording(work, "-e", f"cpu,{event}", "-p", target.pid, preexec_fn=file_limit(1024))
    print("start_thread(spin, 1000); spin(1000)", file=target.stdin, flush=True)
    wait_until(lambda: seconds_in(Stacks.parse(work.jitsight("export", "-f", "collapsed", "--event", event,
                                                             status=None).stdout), "spin"), f"a sample of {event}")
    assert f"on the cgroup {group.name};" in stop_recorder(recorder)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="breakpoints have been tried only on x86-64")
def test_probes_say_how_many_descriptors_they_need(work, group):
    target = start_crowd(work, group.command())

    def record(limit):
        recorder = start_recording(work, "-e", "probe:getppid", "-p", target.pid, preexec_fn=file_limit(limit))
        wait_until(lambda: (work.path / "jitsight.rec").stat().st_size > 16, "the breakpoints")
        ask(target, "start_thread(os.getppid).join(); os.getppid()")
        return stop_recorder(recorder)

    needed = max(map(int, re.findall(r"raise ulimit -Hn to (\d+)", record(1024))))
    if needed > resource.getrlimit(resource.RLIMIT_NOFILE)[1]:
        pytest.skip("this many CPUs need a higher limit than ours")
    assert "ulimit" not in record(needed) and work.stacks().total() == 2


def test_without_privilege_one_descriptor_for_each_thread_and_cpu_will_do(work):
    threads = 300
    target = start_crowd(work, [], threads - 1)
    recorder = start_recording(work, "-p", target.pid, preexec_fn=file_limit(threads * CPU_COUNT + 250, False))
    assert perf_events(recorder) == (threads + 2) * CPU_COUNT  # Each CPU has two rings.
    ask(target, FAMILY)
    assert "few files may be open" in stop_recorder(recorder)
    assert_family_is_sampled(work)


@slow
def test_changes_that_are_lost_among_samples_are_made_up_for(work):
    target = start_crowd(work, [], 299)
    recorder = start_recording(work, "-p", target.pid, preexec_fn=file_limit(300 * CPU_COUNT + 250, False))
    family = str(work.compile("family.c", "-O2", "-pthread"))
    ask(target, "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])")
    recorder.send_signal(signal.SIGSTOP)
    print(f"spin(0.5); os.execv({family!r}, ['family', 'forever'])", file=target.stdin, flush=True)
    wait_until(lambda: os.readlink(f"/proc/{target.pid}/exe") == family, "the exec")
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: work.stacks().where(lambda stack: "for_ever" in stack), "samples after the exec")
    stop_recorder(recorder)
    assert work.info()["lost"] > 0
