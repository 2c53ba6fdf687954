"""The stop sampler: where it stands in for perf events, what the target may notice, and wall-clock profiles."""
import ctypes
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from frames import is_rooted
from harness import (FOREVER, JITSIGHT, ROOT, TIMEOUT, WORKLOADS, Workspace, cpu_seconds, need, require_samples,
                     wait_until)

pytestmark = pytest.mark.usefixtures("unstarved")

STOP = ("--sampler", "stop")
RELENTLESS = (*STOP, "-F", 10000)  # Keeps the target in a stop for much of the time.


@pytest.fixture(scope="module")
def programs():
    """In a folder that any user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        work = Workspace(Path(folder))
        work.path.chmod(0o755)
        work.compile("waits.c", "-O2", "-pthread")
        work.compile("deny.c")
        shutil.copy(JITSIGHT, folder)
        yield work.path


@pytest.fixture
def waits(programs):
    return programs / "waits"


@pytest.fixture
def public():
    """Like work, but another user can follow its whole path, as Java must."""
    with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder)) as work:
        yield work


def denied(work, programs, calls, *arguments, **options):
    return work.run(programs / "deny", calls, programs / "jitsight", *arguments, **work.open_to_nobody(), **options)


def status(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{field}:"))


def await_stops(pid, count):
    """For a target that never sleeps by itself."""
    enough = int(status(pid, "voluntary_ctxt_switches")) + count
    wait_until(lambda: int(status(pid, "voluntary_ctxt_switches")) >= enough, "the target to be sampled")


def await_progress(pid):
    before = cpu_seconds(pid)
    wait_until(lambda: cpu_seconds(pid) > before, "the target to run")


def last_words(target):
    target.terminate()
    return target.communicate(timeout=TIMEOUT)[0]


def test_demo_gives_full_java_stacks_without_perf_events(public, programs):
    need("javac")
    recipe = public.run("make", "-C", ROOT, "-n", "demo", f"BUILD={public.path}", "MAKE=true").stdout.splitlines()
    commands = [shlex.split(line) for line in recipe if line.startswith(("javac ", f"{public.path}/jitsight "))]
    shutil.copytree(ROOT / "examples", public.path / "examples")
    (public.path / "examples").chmod(0o777)
    shutil.copy(JITSIGHT, public.path)
    user = public.open_to_nobody()
    results = [public.run(programs / "deny", "perf_event_open", *command, **user) for command in commands]

    assert sum(result.stderr.count("perf events are denied") for result in results[:2]) == 1
    assert "java." in results[2].stdout
    assert "text.append(SYLLABLES[" in (public.path / "demo.html").read_text()
    assert [stream["sampler"] for stream in public.info("demo.rec")["streams"]] == ["stop"]
    stacks = public.stacks("demo.rec")
    ours = stacks.where(lambda s: any(frame.startswith("WordStats.") for frame in s))
    print(f"{ours.total()} of {stacks.total()} samples are in the program; {stacks.share(is_rooted):.1%} are whole")
    require_samples(ours.total(), 51)
    assert stacks.share(is_rooted) > 0.97
    assert ours.share(lambda s: "JavaMain" in s and "WordStats.main" in s) > 0.97


@pytest.mark.parametrize("calls", ["perf_event_open", "perf_event_open,process_vm_readv"])
def test_attach_without_perf_events(work, programs, waits, calls):
    target = work.start_ready(waits, "third", FOREVER, **work.open_to_nobody())
    result = denied(work, programs, calls, "record", "-p", target.pid, "-F", 999, "-d", 0.7)
    assert result.stderr.count("sampled by stopping threads") == 1
    assert work.stacks().share(lambda s: is_rooted(s) and "main" in s and "compute" in s) > 0.8


@pytest.mark.parametrize("calls, options, words", [
    ("perf_event_open,ptrace", [], ["perf events are denied", "ptrace is denied", "CAP_SYS_PTRACE"]),
    ("perf_event_open", ["--sampler", "perf"], ["perf events are denied"]),
    ("perf_event_open", ["-e", "page-faults"], ["perf events are denied"]),
    ("ptrace", [*STOP], ["ptrace is denied", "CAP_SYS_PTRACE"]),
])
def test_denial_says_how_to_allow_it_and_runs_nothing(work, programs, calls, options, words):
    message = denied(work, programs, calls, "record", *options, "--", "touch", "ran", status=1).stderr
    assert message.count("\n") == 1 and all(word in message for word in words), message
    assert not list(work.path.iterdir())


def test_another_users_process_is_refused(work, waits):
    target = work.start_ready(waits, "third", FOREVER)
    message = work.as_nobody("record", *STOP, "-p", target.pid, status=1).stderr
    assert "not permitted to stop" in message and "owner" in message


@pytest.mark.parametrize("options", [[*STOP, "-e", "page-faults"], [*STOP, "-F", 20000], ["--sampler", "other"]])
def test_wrong_call(work, options):
    assert work.jitsight("record", *options, "--", "true", status=2).stderr.count("\n") == 1


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only on x86-64 can an interrupted wait be resumed")
@pytest.mark.parametrize("event", ["cpu", "wall"])
def test_waits_see_no_eintr_and_keep_their_pace(work, waits, event):
    output = work.jitsight("record", *STOP, "-e", event, "-F", 2000, "--", waits, "timeouts", 0.25).stdout
    interruptions, short_pace, long_pace = map(float, output.split()[1:])
    print(f"waits of 2 ms took {short_pace:.3f} times that, and those of 200 ms {long_pace:.3f}")
    assert interruptions == 0
    assert long_pace < 1.5  # If samples began it again, it would never end.
    assert work.stacks().where(lambda s: "compute" in s).total() > 50


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only on x86-64 does a stop show the descriptor")
def test_write_that_a_stop_cut_short_is_reported(work):
    writer = "import os\nwhile os.write(1, bytes(1 << 22)) == 1 << 22: pass"
    result = work.run("sh", "-c", '"$@" | cat >/dev/null', "sh", JITSIGHT, "record", *RELENTLESS, "--", sys.executable,
                      "-S", "-c", writer)
    assert result.stderr.count("made a large write return early") == 1


def test_no_signal_is_lost(work, waits):
    assert work.jitsight("record", *RELENTLESS, "--", waits, "signals", 0.3).stdout == "ready\n0\n"
    assert work.info()["samples"] > 100


def test_killed_recorder_leaves_the_target_running_with_all_its_signals(work, waits):
    target = work.start_ready(waits, "signals", FOREVER)
    for _ in range(20):
        recorder = work.start(JITSIGHT, "record", *RELENTLESS, "-p", target.pid)
        await_stops(target.pid, 5)
        time.sleep(random.random() / 200)
        recorder.kill()
        recorder.wait()
        assert status(target.pid, "TracerPid") == "0"
        await_progress(target.pid)
    assert last_words(target) == "0\n"


def test_suspended_recorder_holds_no_thread(work, waits):
    target = work.start_ready(waits, "signals", FOREVER)
    # The kernel drops SIGTSTP for a process group that has no parent in its session.
    recorder = subprocess.Popen([str(word) for word in (JITSIGHT, "record", *RELENTLESS, "-p", target.pid)],
                                cwd=work.path, preexec_fn=os.setpgrp)
    work.started.insert(0, recorder)  # A target that it holds cannot be reaped before it.
    for _ in range(15):
        await_stops(target.pid, 5)
        recorder.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(recorder.pid, os.WUNTRACED)[1])
        assert status(target.pid, "TracerPid") == "0"
        recorder.send_signal(signal.SIGCONT)
    assert last_words(target) == "0\n"
    assert recorder.wait(TIMEOUT) == 0


def test_job_control_of_the_target_still_works(work, waits):
    target = work.start_ready(waits, "signals", FOREVER)
    recorder = work.start(JITSIGHT, "record", *RELENTLESS, "-e", "wall", "-p", target.pid)
    for _ in range(8):
        await_stops(target.pid, 5)
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: status(target.pid, "State") == "T", "the target to stop")
        before = cpu_seconds(target.pid)
        time.sleep(0.04)
        assert cpu_seconds(target.pid) <= before + 0.011
        target.send_signal(signal.SIGCONT)
    assert last_words(target) == "0\n"
    assert recorder.wait(TIMEOUT) == 0


def test_process_that_a_debugger_has_gets_a_note(work, waits):
    target = work.start_ready(waits, "crowd", FOREVER)
    seize = 0x4206
    assert ctypes.CDLL(None).ptrace(seize, target.pid, None, None) == 0
    assert not work.attach(target, 0.15, *STOP, "-F", 2000)
    assert "end the debugger" in work.summary


def test_idle_threads_are_never_stopped(work, waits):
    target = work.start_ready(waits, "crowd", FOREVER)
    tasks = Path(f"/proc/{target.pid}/task")

    def idle():
        return [task.name for task in tasks.iterdir() if task.name != str(target.pid)]
    wait_until(lambda: [status(tid, "State") for tid in idle()] == ["S"] * 200, "the threads to wait")
    await_progress(target.pid)
    switches = [status(tid, "voluntary_ctxt_switches") for tid in idle()]

    assert work.attach(target, 0.2, *STOP).share(lambda s: "crowd" in s) == 1
    stacks = work.attach(target, 0.2, "-e", "wall")
    assert stacks.share(lambda s: is_rooted(s) and "idle" in s) == pytest.approx(200 / 201, abs=0.003)
    assert [status(tid, "voluntary_ctxt_switches") for tid in idle()] == switches


def test_follows_threads_children_and_exec(work):
    family = work.compile("family.c", "-O2", "-pthread")
    stacks = work.record(*STOP, "-F", 999, "--", family, "all")
    for function in ("in_thread", "in_child", "after_exec"):
        assert 80 < stacks.where(lambda s: function in s).total() < 230
    assert len(work.info()["processes"]) == 3


def test_threads_briefer_than_a_period_get_their_time(work, waits):
    stacks = work.record(*STOP, "--", waits, "relay", 0.6)
    assert 0.6 < stacks.where(lambda s: "brief" in s).total() / 99 / 0.6 < 1.1


def test_exec_from_a_second_thread_hangs_nobody(work, waits):
    assert work.jitsight("record", *RELENTLESS, "--", waits, "execs", 0.4).stdout.count("ready") > 3


def test_exit_status_is_the_commands(work):
    script = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; exit 7"
    work.jitsight("record", *RELENTLESS, "--", "sh", "-c", script, status=7)


def test_wall_time_splits_as_the_program_measured(work, waits):
    computing = float(work.jitsight("record", "-e", "wall", "--", waits, "third", 0.7).stdout.split()[1])
    stacks = work.stacks().where(lambda s: "third" in s)
    share = stacks.share(lambda s: "compute" in s)
    print(f"the program computed for {computing:.1%} of its time, and the profile says {share:.1%}")
    assert share == pytest.approx(computing, abs=0.05)
    assert stacks.share(lambda s: "rest" in s) == pytest.approx(1 - computing, abs=0.05)
    assert work.stacks("--state", "waiting").share(lambda s: "rest" in s) > 0.95
    assert work.stacks("--state", "running").where(lambda s: "compute" in s) == stacks.where(lambda s: "compute" in s)


def test_thread_that_wakes_from_a_stop_is_not_waiting(work, waits):
    work.jitsight("record", *RELENTLESS, "-e", "wall", "--", waits, "third", 0.3)
    assert work.stacks("--state", "running").where(lambda s: "compute" in s).total() > 100
    assert not work.stacks("--state", "waiting").where(lambda s: "compute" in s)


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-fno-omit-frame-pointer"]], ids=["O0", "frame-pointers"])
def test_blocked_thread_is_unwound_without_its_frame_pointer(work, flags):
    target = work.start_ready(work.compile("waits.c", *flags, "-pthread"), "timeouts", FOREVER)
    work.record("-e", "wall", "-d", 0.4, "-p", target.pid)
    waiting = work.stacks("--state", "waiting").where(lambda s: "epoll_wait" in s)
    assert waiting.share(lambda s: is_rooted(s) and ("main" in s or "wait_long" in s)) == 1


def test_the_kernels_own_thread_is_not_blamed_on_a_debugger(work):
    target = work.start(work.compile("ring_poller.c"), stdout=subprocess.PIPE)
    if (said := target.stdout.readline()) != "ready\n":
        pytest.skip(said)
    stacks = work.record("-e", "wall,lock", "-F", 999, "-d", 0.4, "-p", target.pid)
    assert stacks.share(lambda s: "pause" in s) == 1 and not work.info()["notes"]


def test_wall_time_shows_where_java_waits(work):
    work.run(need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", ".", WORKLOADS / "Waiting.java")
    target = work.start_ready("java", "Waiting")
    work.record("-e", "wall", "-d", 1, "-p", target.pid)
    waiting = work.stacks("--state", "waiting")
    for method in ("selecting", "reading", "parking", "sleeping"):
        assert waiting.where(lambda s: is_rooted(s) and f"Waiting.{method}" in s).total() > 30, method
