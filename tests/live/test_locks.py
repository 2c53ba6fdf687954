"""-e lock: who waits for which lock, for how long, and who holds it."""
import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest

from cgroups import Cgroup
from harness import (FOREVER, JITSIGHT, ORACLES, WORKLOADS, Stacks, Workspace, children_of, matrix, need,
                     require_samples, start_recorder, stop_recorder, wait_until)
from test_java import JDKS
from test_python import python  # noqa: F401 (fixtures)
from test_virtual_threads import HEAPS

SECOND = 10**9
LOCK = ("--event", "lock")
LOCKS = "java.util.concurrent.locks"
THREAD_RUN = "java.lang.Thread.run"

# By waiting thread: the lock, and its holder where that can be known.
JAVA_WAITS = {
    "for-monitor": ("[lock Locks$Account]", "has the account, and a long name"),
    "for-inflated": ("[lock Locks$Account]", "has-inflated"),
    "for-array": ("[lock int[][]]", "has-array"),
    "for-class": ("[lock Locks.class]", "has-class"),
    "for-reentry": ("[lock Locks$Mailbox]", "has-notified"),
    "for-lock": (f"[lock {LOCKS}.ReentrantLock$FairSync]", "has-locks"),
    "for-writer": (f"[lock {LOCKS}.ReentrantReadWriteLock$NonfairSync]", "has-locks"),
    "for-reader": (f"[lock {LOCKS}.ReentrantReadWriteLock$NonfairSync]", None),
    "for-stamped": (f"[lock {LOCKS}.StampedLock]", None),
    "for-gate": ("[lock Locks$Gate]", "has-locks"),
}
GLIBC_WAITS = {
    "for-mutex": ("[lock pthread_mutex_t ledger]", "holder"),
    "for-timed": ("[lock pthread_mutex_t ledger]", "holder"),
    "for-recursive": ("[lock pthread_mutex_t]", "holder"),
    "for-robust": ("[lock pthread_mutex_t robust]", "holder"),
    "for-inheriting": ("[lock pthread_mutex_t inheriting]", "holder"),
    "for-writer": ("[lock pthread_rwlock_t written]", "holder"),
    "for-writer-too": ("[lock pthread_rwlock_t written]", "holder"),
    "for-reader": ("[lock pthread_rwlock_t shared]", None),
}
VIRTUAL_WAITS = {
    **{name: (f"[lock {LOCKS}.ReentrantLock$NonfairSync]", "has-lock") for name in ("for-lock", "for-lock-pinned")},
    **{name: ("[lock VirtualLocks$Account]", "main") for name in ("for-monitor", "for-monitor-pinned")},
}


@pytest.fixture(params=JDKS or [None], ids=str)
def jdk(request):
    return request.param or pytest.skip("no JDK is installed")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    if not JDKS:
        pytest.skip("no JDK is installed")
    with Workspace(tmp_path_factory.mktemp("classes")) as work:
        work.run(JDKS[0].home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", ORACLES / "Causes.java",
                 WORKLOADS / "Locks.java")
        return work.path


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("program")) as work:
        return work.compile("locks.c", "-O2", "-pthread")


def record(work, pid, seconds, *options, events="lock"):
    return work.jitsight("record", "-e", events, "-d", seconds, "-p", pid, *options).stderr


def by_thread(work, *filters):
    threads = {}
    for stack, weight in work.stacks(*LOCK, "--threads", *filters).items():
        threads.setdefault(stack[0].removeprefix("[thread ").removesuffix("]"), Stacks())[stack[1:]] += weight
    return threads


def held_by(work, holder):
    held = work.jitsight("export", "-f", "collapsed", *LOCK, "--threads", "--label", f"holder={holder}", status=None)
    return Stacks.parse(held.stdout)


def check_waits(work, expected, seconds, passing=lambda thread: False):
    """For threads that wait throughout. `passing` tells others that may show for a moment."""
    threads = by_thread(work)
    assert {name for name, stacks in threads.items()
            if not passing(name) or stacks.total() > seconds * SECOND / 5} == set(expected)
    held = {holder: held_by(work, holder) for _, holder in expected.values() if holder}
    for name, (lock, holder) in expected.items():
        assert {stack[-1] for stack in threads[name]} == {lock}, name
        assert threads[name].total() == pytest.approx(seconds * SECOND, rel=0.35), name
        for other, stacks in held.items():
            share = stacks.where(lambda stack: stack[0] == f"[thread {name}]").total() / threads[name].total()
            assert share > 0.5 if other == holder else share == 0, (name, other)
    return threads


def is_of_jdk(thread):
    """A collection wakes these, and they pass references on under a lock."""
    return thread in ("Reference Handler", "Finalizer", "Common-Cleaner", "main")


def test_monitor_and_lock_in_proportion(work, jdk, classes):
    target = work.start(jdk.java, "-cp", classes, "Causes", "lock", FOREVER)
    wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) > 8, "the JVM to start")
    record(work, target.pid, 3)
    stacks = work.stacks()
    require_samples(stacks.total() / SECOND, 1.5)
    monitor = stacks.where(lambda stack: stack[-3:] == ("Causes.lock", "Causes.waitOnMonitor", "[lock Causes$Ledger]"))
    lock = stacks.where(lambda stack: "Causes.waitOnLock" in stack and stack[-2].endswith("Unsafe.park")
                        and stack[-1] == f"[lock {LOCKS}.ReentrantLock$NonfairSync]")
    assert monitor.total() + lock.total() > 0.95 * stacks.total()
    assert monitor.total() / stacks.total() == pytest.approx(0.75, abs=0.1)
    assert held_by(work, "holder").total() > 0.8 * stacks.total()
    assert not stacks.where(lambda stack: "[broken]" in stack)


def check_java_waits(work, jdk, classes, *flags):
    target = work.start_ready(jdk.java, *flags, "-cp", classes, "Locks", "stuck", FOREVER)
    recorder = start_recorder(work, "-e", "lock", "-p", target.pid)

    # Samples from before the recorder first read a method are unsure if a collection came in between.
    def has_named_all():
        so_far = Stacks.parse(work.jitsight("export", "-f", "collapsed", "--threads", status=None).stdout)
        return {f"[thread {name}]" for name in JAVA_WAITS} <= {stack[0] for stack in so_far if THREAD_RUN in stack}
    wait_until(has_named_all, "a named stack of each thread")
    named_s = work.info()["duration_ns"] / SECOND
    wait_until(lambda: work.info()["duration_ns"] / SECOND > max(named_s + 0.5, 1.5), "more samples")
    stop_recorder(recorder)

    check_waits(work, JAVA_WAITS, work.info()["duration_ns"] / SECOND, is_of_jdk)
    assert not work.stacks("--thread", "^for-").where(
        lambda stack: THREAD_RUN not in stack and "[interpreted]" not in stack)
    assert work.stacks("--thread", "^for-", "--from", named_s).share(lambda stack: THREAD_RUN in stack) > 0.8


def test_every_java_lock_and_no_idle_thread(work, jdk, classes):
    check_java_waits(work, jdk, classes, "-Xmx32m")


@pytest.mark.skipif(not matrix("jdk"), reason="it runs in `make matrix`")
@pytest.mark.parametrize("flags", [*HEAPS[1:-1], "-XX:LockingMode=1", "-XX:LockingMode=2", "-XX:+UseBiasedLocking",
                                   "-Xcomp -XX:TieredStopAtLevel=1", "-Xcomp -XX:-TieredCompilation"])
def test_other_heaps_and_ways_of_locking(work, jdk, classes, flags):
    result = work.run(jdk.java, *flags.split(), "-version", status=None)
    if result.returncode or "Ignoring option" in result.stdout + result.stderr:
        pytest.skip("this JDK does not have it")
    only = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Locks*::*"] * ("-Xcomp" in flags)
    check_java_waits(work, jdk, classes, "-Xmx64m", "-XX:-PrintWarnings", *flags.split(), *only)


def test_virtual_threads_mounted_or_not(work, jdk):
    if jdk.version < 21:
        pytest.skip("virtual threads came with JDK 21")
    target = work.start_ready(jdk.java, "-XX:TieredStopAtLevel=1", "-Djdk.virtualThreadScheduler.parallelism=6",
                              WORKLOADS / "VirtualLocks.java", FOREVER)
    record(work, target.pid, 1.5)
    # A sample whose capture was missed counts for the carrier.
    threads = check_waits(work, VIRTUAL_WAITS, 1.5, lambda thread: thread.startswith("ForkJoinPool"))
    assert all("VirtualLocks.enter" in stack for stack in threads["for-monitor"])


def true_waits(work, *command, options=()):
    printed = work.jitsight("record", "-e", "lock", *options, "--", *command).stdout
    return [int(number) for number in printed.split()]


def test_brief_java_waits_add_up(work, classes):
    monitor, lock = true_waits(work, JDKS[-1].java, "-cp", classes, "Locks", "brief", 1.2, options=("-F", 499))
    stacks = work.stacks()
    assert stacks.total() == pytest.approx(monitor + lock, rel=0.35)
    share = stacks.share(lambda stack: "Locks.briefMonitor" in stack)
    assert share == pytest.approx(monitor / (monitor + lock), abs=0.2)
    assert not stacks.where(lambda stack: "[broken]" in stack)
    assert not stacks.where(lambda stack: "Locks.briefLock" in stack and stack[-1] == "[lock Locks$Account]")
    assert not stacks.where(lambda stack: "Locks.briefMonitor" in stack and stack[-1].startswith(f"[lock {LOCKS}."))


def test_the_waits_of_mostly_idle_threads_add_up(work, classes):
    waited, = true_waits(work, JDKS[-1].java, "-cp", classes, "Locks", "rare", 3, 200)
    assert work.stacks("--thread", "sleeper").total() == pytest.approx(waited, rel=0.25)


def test_a_crowd_of_idle_threads_is_seldom_read_and_hides_no_wait(work, classes):
    target = work.start_ready(JDKS[-1].java, "-cp", classes, "Locks", "stuck", FOREVER, 1000)
    recorder = start_recorder(work, "-e", "lock", "-p", target.pid)
    poller, = wait_until(lambda: [task for task in Path(f"/proc/{recorder.pid}/task").iterdir()
                                  if (task / "comm").read_text() == "locks\n"], "the polling thread")

    def count(file, name):
        return int(re.search(rf"^{name}:\s*(\d+)", (poller / file).read_text(), re.M)[1])

    def reads_by_round(rounds):
        wait_until(lambda: count("status", "voluntary_ctxt_switches") >= rounds, "more rounds")
        return count("io", "syscr"), count("status", "voluntary_ctxt_switches")

    start = time.monotonic()
    (reads_before, rounds_before), (reads, rounds) = reads_by_round(70), reads_by_round(100)
    seconds = time.monotonic() - start
    stop_recorder(recorder)
    assert (reads - reads_before) / (rounds - rounds_before) < 150
    check_waits(work, JAVA_WAITS, seconds, is_of_jdk)


def cpu_and_queueing(pid):
    paths = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return [sum(column) for column in zip(*(map(int, path.read_text().split()[:2]) for path in paths))]


def check_hogs(work, pid, lock, name_of=str):
    """Two threads compute. When one neither runs nor queues for a CPU, it waits for the other."""
    recorder = start_recorder(work, "-e", "lock", "-p", pid)
    start, before = time.monotonic_ns(), cpu_and_queueing(pid)
    time.sleep(1)
    elapsed, after = time.monotonic_ns() - start, cpu_and_queueing(pid)
    stop_recorder(recorder)
    cpu, queueing = (new - old for old, new in zip(before, after))
    assert 0.7 * (2 * elapsed - cpu - queueing) < work.stacks().total() < 1.3 * (2 * elapsed - cpu)

    threads = by_thread(work)
    assert set(threads) == {"a", "b"}
    for name, other in ("ab", "ba"):
        assert {stack[-1] for stack in threads[name]} == {lock}
        assert threads[name].share(lambda stack: name_of(f"hog_{name}") in stack) > 0.6
        assert held_by(work, other).where(lambda stack: stack[0] == f"[thread {name}]").total() > \
            0.5 * threads[name].total()
        assert not held_by(work, name).where(lambda stack: stack[0] == f"[thread {name}]")


def test_both_threads_wait_for_the_gil(work, python):  # noqa: F811
    target = work.start(python.program, ORACLES / "causes.py", "gil", FOREVER, env={"PYTHON_GIL": "1"})
    wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 3, "its threads")
    time.sleep(0.2)  # The main thread needs the GIL until it waits for the others.
    check_hogs(work, target.pid, "[lock GIL]")


@pytest.mark.parametrize("folder", [None, *matrix("ruby")], ids=lambda path: path.name if path else "ruby")
def test_both_threads_wait_for_the_gvl(work, folder):
    target = work.start_ready(folder / "bin/ruby" if folder else need("ruby"), "--disable-gems", WORKLOADS / "gvl.rb",
                              FOREVER)
    check_hogs(work, target.pid, "[lock GVL]", lambda name: f"Object#{name}")


def test_every_pthread_lock_and_no_idle_thread(work, program):
    record(work, work.start_ready(program, "stuck", FOREVER).pid, 1)
    threads = check_waits(work, GLIBC_WAITS, 1)
    assert all("wait_as_named" in stack for stacks in threads.values() for stack in stacks)


def test_a_worker_that_has_been_woken_is_still_idle(work, program):
    record(work, work.start_ready(program, "woken", FOREVER).pid, 0.5)
    check_waits(work, {"for-mutex": GLIBC_WAITS["for-mutex"]}, 0.5)


def test_a_lock_inside_glibc(work, program):
    record(work, work.start_ready(program, "stdio", FOREVER).pid, 0.5)
    (stack, _), = work.stacks().items()
    assert "flockfile" in stack and stack[-1].startswith("[lock libc")


def test_mutexes_of_a_program_without_symbols(work):
    stripped = work.compile("locks.c", "-O2", "-pthread", "-static", "-s")
    record(work, work.start_ready(stripped, "stuck", FOREVER).pid, 1)
    check_waits(work, {name: ("[lock pthread_mutex_t]", holder) for name, (lock, holder) in GLIBC_WAITS.items()
                       if "mutex" in lock}, 1)


def test_locks_of_musl(work):
    record(work, work.start_ready(work.compile("locks.c", "-O2", compiler=need("musl-gcc")), "stuck", FOREVER).pid, 1)
    check_waits(work, {name: (lock, None) for name, (lock, _) in GLIBC_WAITS.items()}, 1)


def test_the_holder_in_another_pid_namespace(work, program):
    outer = work.start_ready(need("unshare"), "--map-root-user", "--pid", "--fork", "--kill-child", program, "stuck",
                             FOREVER)
    record(work, *children_of(outer.pid), 1)
    check_waits(work, GLIBC_WAITS, 1)


def test_a_cgroup(work, program):
    with Cgroup.make() as group:
        work.start_ready(*group.command(program, "stuck", FOREVER))
        work.jitsight("record", "-e", "lock", "-d", 1, "--cgroup", group.path)
    check_waits(work, GLIBC_WAITS, 1)


def check_turns(work, printed):
    stacks = work.stacks(*LOCK)
    for function, name, waited in zip(("wait_long", "wait_short"), ("ledger", "journal"), map(int, printed.split()),
                                      strict=True):
        found = stacks.where(lambda stack: function in stack and stack[-1] == f"[lock pthread_mutex_t {name}]")
        assert found.total() == pytest.approx(waited, abs=0.25 * SECOND), function
    assert held_by(work, "holder").total() > 0.8 * stacks.total()


def events_of(work):
    return {stream["event"] for stream in work.info()["streams"]}


@pytest.mark.parametrize("options, events", [
    (("-e", "lock"), {"lock"}),
    (("-e", "wall,lock"), {"wall", "lock"}),
    (("-e", "cpu,wall,lock"), {"cpu", "wall", "lock"}),
    (("-e", "cpu,lock", "--sampler", "stop"), {"cpu", "lock"}),
], ids=lambda value: " ".join(value) if isinstance(value, tuple) else "")
def test_launch_alone_and_beside_other_events(work, program, options, events):
    result = work.jitsight("record", *options, "--", program, "turns", 1.5)
    assert "warning" not in result.stderr
    assert events_of(work) == events
    check_turns(work, result.stdout)
    if "wall" in events:
        assert work.stacks("--event", "wall", "--thread", "locks").share(lambda stack: "wait_long" in stack) > 0.5


def test_probes_work_beside_wall_time_and_locks(work, classes):
    result = work.jitsight("record", "-e", "wall,alloc,lock", "--", JDKS[-1].java, "-cp", classes, "Causes", "alloc", 1)
    if "-e alloc lacks" in result.stderr or "alloc was left out" in result.stderr:
        pytest.skip(result.stderr)
    assert events_of(work) == {"wall", "alloc", "lock"}
    for event in ("wall", "alloc"):
        assert work.stacks("--event", event).where(lambda stack: "Causes.alloc" in stack), event


def test_threads_that_live_for_less_than_a_period(work, program):
    waited = sum(true_waits(work, program, "relay", 2))
    assert work.stacks().total() == pytest.approx(waited, rel=0.3)


def test_brief_native_waits_add_up(work, program):
    blocked, queueing = true_waits(work, program, "brief", 1, options=("-F", 499))
    stacks = work.stacks()
    assert 0.6 * blocked < stacks.total() < 1.2 * (blocked + queueing)
    assert stacks.share(lambda stack: "wait_briefly" in stack and stack[-1] == "[lock pthread_mutex_t ledger]") > 0.95


@pytest.mark.parametrize("denied, events, taken, note", [
    ("bpf", "lock", {"lock"}, None),
    ("perf_event_open,ptrace", "lock", {"lock"}, None),
    ("perf_event_open", "all", {"cpu-clock", "lock"}, "-e alloc,off-cpu,jit is left out"),
    ("perf_event_open", "alloc,lock", {"lock"}, "warning: -e alloc is left out"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_takes_no_privilege(work, program, denied, events, taken, note):
    user = work.open_to_nobody()
    work.compile("deny.c")
    for file in (JITSIGHT, program):
        shutil.copy(file, work.path)
    result = work.run("./deny", denied, "./jitsight", "record", "-e", events, "--", "./locks", "turns", 1.5, **user)
    assert result.stderr.count("is left out") == bool(note) and (note or "") in result.stderr
    assert events_of(work) == taken
    check_turns(work, result.stdout)


def test_an_idle_pool_gives_nothing(work):
    pool = ("from concurrent.futures import ThreadPoolExecutor; import time\n"
            "with ThreadPoolExecutor(8) as pool:\n"
            "    list(pool.map(time.sleep, [0.1] * 8)); print('ready', flush=True); time.sleep(1000)")
    record(work, work.start_ready(sys.executable, "-c", pool).pid, 0.5)
    assert events_of(work) == {"lock"} and work.info()["samples"] == 0
