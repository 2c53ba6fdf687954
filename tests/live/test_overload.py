"""A recorder that lacks descriptors, time, memory or a reader still ends, and says what that cost."""
import fcntl
import os
import re
import resource
import select
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

from cgroups import apart  # noqa: F401 (a fixture)
from harness import (JITSIGHT, TIMEOUT, cpu_seconds, is_sampling, let_run, slow, start_recorder, start_recording,
                     stop_recorder, wait_for_recorder, wait_until)
from limits import file_limit
from production import open_files


@pytest.fixture
def disruptor(work):
    return work.compile("disruptor.c", "-O2", "-pthread")


@pytest.fixture
def idle_threads(work):
    return work.compile("idle_threads.c", "-O1", "-pthread")


def has_work(work):
    has_samples = (work.path / "jitsight.rec").exists() and work.info()["samples"]
    return has_samples and work.stacks().where(lambda stack: "work" in stack)


def record_with_limit(work, target, limit, *arguments, privileged=False):
    """Gives its exit status and its messages."""
    recorder = start_recorder(work, *arguments, "-p", target.pid, preexec_fn=file_limit(limit, privileged))
    if recorder.poll() is None:
        let_run(target.pid, 0.05)
        wait_until(lambda: recorder.poll() is not None or limit < 1024 or has_work(work), "a sample in work()")
    recorder.terminate()
    return recorder.wait(TIMEOUT), recorder.stderr.read()


@pytest.mark.parametrize("privileged", [False, pytest.param(True, marks=slow)])
def test_sweep_of_descriptor_limits(work, idle_threads, unstarved, apart, privileged):  # noqa: F811
    """Up to and beyond what perf events take for these threads, and in steps of one wherever little is left."""
    target = work.start_ready(*apart, idle_threads, 9)
    events = 10 * 2 * os.cpu_count()
    samplers = set()
    for limit in sorted({*range(8, 90 if privileged else 50), *range(events + 8, events + 36), 2 * events + 100}):
        status, messages = record_with_limit(work, target, limit, "-F", 999, privileged=privileged)
        if status:
            assert status == 1 and "ulimit -Hn" in messages and messages.count("\n") == 1, (limit, messages)
            continue
        samplers |= {stream["sampler"] for stream in work.info()["streams"]}
        stacks = work.stacks()
        named = stacks.where(lambda stack: "work" in stack and stack[0] == "_start")
        assert named or "the limit on open files was reached" in messages, (limit, messages, stacks)
    assert samplers == {"perf", "stop"} and status == 0 and "ulimit -Hn" not in messages


@pytest.mark.parametrize("threads, options", [(220, []), (440, []), (5000, []), (5000, ["--sampler", "stop"]),
                                              (5000, ["-e", "wall", "-F", 5])])
def test_more_threads_than_descriptors(work, idle_threads, threads, options):
    status, messages = record_with_limit(work, work.start_ready(idle_threads, threads), 1024, *options)
    assert status == 0 and "No samples" not in messages
    assert has_work(work)
    assert "wall" not in options or len(work.info()["threads"]) == threads + 1


def test_perf_events_say_how_many_descriptors_they_need(work, idle_threads):
    target = work.start_ready(idle_threads, 1000)
    status, messages = record_with_limit(work, target, 1024, "--sampler", "perf")
    assert status == 1
    needed = int(messages.rpartition("raise ulimit -Hn to ")[2])
    if needed > resource.getrlimit(resource.RLIMIT_NOFILE)[1]:
        pytest.skip("this many CPUs need a higher limit than ours")
    assert record_with_limit(work, target, needed, "--sampler", "perf")[0] == 0


@pytest.mark.parametrize("end", ["duration", "signal"])
def test_backlog_is_dropped_and_counted_at_the_end(work, disruptor, end):
    """Each of these mappings takes longer than the last, so working them all off would take minutes."""
    target = work.start_ready(disruptor, "storm", disruptor)
    recorder = start_recorder(work, "-p", target.pid, *(["-d", 3] if end == "duration" else []))
    if end == "signal":
        let_run(target.pid, 2)
        recorder.send_signal(signal.SIGINT)
    wait_until(lambda: not is_sampling(recorder.pid), "sampling to end")

    # CPU time, which a busy machine does not stretch.
    used = cpu_seconds(recorder.pid)
    os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
    assert cpu_seconds(recorder.pid) - used < 2
    wait_for_recorder(recorder)
    info = work.info()
    assert info["runs"][0]["complete"] and info["lost"] > 0


def test_events_other_than_samples_do_not_pile_up(work, disruptor):
    """The target maps far faster than the recorder can follow, as it would if the disk held that up."""
    target = work.start_ready(disruptor, "storm", disruptor)
    recorder = start_recorder(work, "-p", target.pid, env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    let_run(target.pid, 4)
    resident = int(Path(f"/proc/{recorder.pid}/statm").read_text().split()[1]) * resource.getpagesize()
    stop_recorder(recorder)
    assert resident < 300 << 20 and work.info()["counters"]["lost_mapping_events"] > 0


def stalled_pipe():
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    return reader, writer


def is_full(pipe):
    return not select.select([], [pipe], [], 0)[1]


def test_signal_ends_a_recorder_whose_reader_has_stalled(work, idle_threads):
    reader, writer = stalled_pipe()
    target = work.start_ready(idle_threads, 0)
    recorder = start_recorder(work, "-p", target.pid, output="-", stdout=writer)
    let_run(target.pid, 1)
    assert is_full(writer)
    recorder.terminate()
    assert recorder.wait(TIMEOUT) == 1 and "the output has stalled" in recorder.stderr.read()
    os.close(reader)
    os.close(writer)


def test_slow_reader_gets_the_whole_recording(work, idle_threads):
    reader, writer = stalled_pipe()
    target = work.start_ready(idle_threads, 0)
    recorder = start_recorder(work, "-p", target.pid, "-d", 1, output="-", stdout=writer)
    os.close(writer)
    let_run(target.pid, 3)
    with open(reader, "rb") as pipe:
        (work.path / "jitsight.rec").write_bytes(pipe.read())
    wait_for_recorder(recorder)
    assert work.info()["runs"][0]["complete"]


def check_wall_time_adds_up(work, threads, rate):
    info = work.info()
    sampled = float(re.search(r"([\d.]+) s of wall", work.jitsight("report").stdout)[1])
    assert sampled + info["lost"] / rate == pytest.approx(threads * info["duration_ns"] / 1e9, rel=0.25)


def test_time_that_a_stalled_reader_costs_is_counted(work, idle_threads, apart):  # noqa: F811
    reader, writer = stalled_pipe()
    target = work.start_ready(*apart, idle_threads, 2000)
    recorder = start_recorder(work, "-e", "wall", "-F", 200, "-d", 4, "-p", target.pid, output="-", stdout=writer)
    os.close(writer)
    wait_until(lambda: not is_sampling(recorder.pid), "sampling to end on time")
    with open(reader, "rb") as pipe:
        (work.path / "jitsight.rec").write_bytes(pipe.read())
    wait_for_recorder(recorder)
    check_wall_time_adds_up(work, 2001, 200)


def test_wall_time_of_a_recorder_that_stood_still_is_counted(work, idle_threads):
    target = work.start_ready(idle_threads, 9)
    recorder = start_recorder(work, "-e", "wall", "-F", 200, "-p", target.pid)
    let_run(target.pid, 0.2)
    recorder.send_signal(signal.SIGSTOP)
    let_run(target.pid, 1)
    recorder.terminate()
    stop_recorder(recorder, signal.SIGCONT)
    check_wall_time_adds_up(work, 10, 200)


def test_signal_ends_a_long_attach(work):
    target = work.start(work.compile("scripted_jit.c", "-O1"), "memory", "anon", "compile", 0, 1, "map", 0, "f", "wait",
                        stdin=PIPE, stdout=PIPE)
    path = Path(f"/tmp/perf-{int(target.stdout.readline())}.map")
    try:
        wait_until(path.exists, "the map")
        with path.open("a") as file:
            file.write("1000 10 a\n" * 10_000_000)
        recorder = work.start(JITSIGHT, "record", "-p", target.pid, stderr=PIPE)
        wait_until(lambda: str(path) in open_files(recorder.pid), "the attach")
        assert "ended before all" in stop_recorder(recorder)
    finally:
        path.unlink()


def lose_changes(recorder, target):
    """The target floods its ring while the recorder stands still, so that what it does next goes unreported."""
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: all(path.read_text().rpartition(")")[2].split()[0] == "T"
                           for path in Path(f"/proc/{recorder.pid}/task").glob("*/stat")), "the recorder to stop")
    target.send_signal(signal.SIGUSR1)


def test_lost_exec_keeps_nothing_of_the_old_program(work):
    """Both programs lie at the same address."""
    first = work.compile("disruptor.c", "-O2", "-pthread", "-no-pie")
    second = work.compile("idle_threads.c", "-O1", "-pthread", "-no-pie")
    target = work.start_ready(first, "flood-exec", second)
    recorder = start_recorder(work, "-p", target.pid)
    lose_changes(recorder, target)
    assert target.stdout.readline() == "ready\n"
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: work.stacks().where(lambda stack: "work" in stack).total() > 100, "the new program's samples")
    stop_recorder(recorder)

    # The flood's own samples cannot be told from those of the new program, so they are lost and not misnamed.
    assert not work.stacks("-p", "idle_threads").where(lambda stack: "main" not in stack or "flood" in stack)
    assert work.info()["lost"] > 0


def test_lost_exit_does_not_leak_the_process(work, disruptor, idle_threads):
    leaving, staying = work.start_ready(disruptor, "flood-exit", "-"), work.start_ready(idle_threads, 0)
    recorder = start_recording(work, "-p", f"{leaving.pid},{staying.pid}")
    wait_until(lambda: work.info()["samples"], "a sample")
    roots = open_files(recorder.pid).count("/")  # It holds each process's.
    lose_changes(recorder, leaving)
    leaving.wait(TIMEOUT)
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: open_files(recorder.pid).count("/") < roots, "the process to be let go")
    stop_recorder(recorder)


def test_warnings_outlast_many_others(work):
    """Each of these processes has a damaged map."""
    jit = work.compile("scripted_jit.c", "-O1")
    script = f"for i in $(seq 80); do {jit} memory anon compile 0 1 map 0 f junk nonsense sleep 30; done"
    result = work.jitsight("record", "--", "sh", "-c", script)
    for pid in result.stdout.split():
        Path(f"/tmp/perf-{pid}.map").unlink()
    assert sum("damaged lines" in note["text"] for note in work.info()["notes"]) == 80
    assert work.jitsight("report").stdout.count("Warning:") < 10


def test_no_thread_of_the_recorder_is_left_to_starve(work):
    """Threads at the usual niceness would get 3% of their session's weight. The command must keep its own."""
    if os.geteuid() != 0:
        pytest.skip("a lower niceness takes root")
    recorder = start_recorder(work, "--", "sh", "-c", "nice; read line", stdin=PIPE, stdout=PIPE)
    assert int(recorder.stdout.readline()) == os.nice(0)
    tasks = Path(f"/proc/{recorder.pid}/task")
    wait_until(lambda: all(os.getpriority(os.PRIO_PROCESS, int(task.name)) <= -15 for task in tasks.iterdir()),
               "every thread to have the lower niceness")
    assert "writer\n" in {path.read_text() for path in tasks.glob("*/comm")}
    recorder.communicate("\n", timeout=TIMEOUT)
