"""Python and Ruby are not stopped: their output stays whole and their shares are true, with or without privilege."""
import os
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

from harness import (FOREVER, JITSIGHT, ORACLES, WORKLOADS, children_of, let_run, matrix, need, require_samples,
                     start_recorder, start_recording, stop_recorder, wait_until)

pytestmark = pytest.mark.usefixtures("unstarved")

PROGRAMS = {"python": sys.executable, "ruby": shutil.which("ruby"),
            **{path.name: path / "bin/python3" for path in matrix("python")},
            **{path.name: path / "bin/ruby" for path in matrix("ruby")}}

# These tests are slow, so only `make matrix` has each interpreter both with our privileges and with none.
CASES = list(product(PROGRAMS, ["own", "none"])) if matrix("python") else [("python", "none"), ("ruby", "own")]


def without_privileges():
    """What to put before a command. Root without capabilities is treated as any user, but can reach its files."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("an ordinary user may not use perf events")
    return (need("setpriv"), "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()


class Interpreter:
    def __init__(self, name, privileges="own"):
        self.is_python = name.startswith("python")
        self.is_root = privileges == "own" and os.geteuid() == 0
        self.prefix = without_privileges() if privileges == "none" else ()
        self.command = (PROGRAMS[name] or need(name), "-u" if self.is_python else "--disable-gems")

    def oracle(self, name, *arguments):
        return (*self.command, ORACLES / f"{name}.{'py' if self.is_python else 'rb'}", *arguments)

    def leave_out_missed(self, stacks):
        """Without privilege, the scheduler decides how many captures are missed. Those have a mark."""
        return stacks.where(lambda s: self.is_root or "[partial]" not in s)


@pytest.fixture(params=CASES, ids="-".join)
def interpreter(request):
    return Interpreter(*request.param)


@pytest.fixture
def busy_loops(work):
    for _ in range(4):
        work.start("sh", "-c", "while :; do :; done")


def calls(function):
    return lambda stack: function in stack or f"Object#{function}" in stack


def may_call(*functions):
    """Captures are missed mostly in threads that have just begun or woken, so a share must count marked stacks."""
    return lambda stack: "[partial]" in stack or any(calls(function)(stack) for function in functions)


@pytest.mark.parametrize("denied, options", [
    ("none", []), ("none", ["--read-only"]), ("none", ["-e", "wall", "-F", 999]),
    ("perf_event_open", ["-F", 999]), ("perf_event_open", ["-e", "wall", "-F", 999]),
], ids=["default", "read-only", "wall", "denied", "denied-wall"])
def test_no_line_of_a_log_is_cut(work, interpreter, denied, options):
    recorder = work.start(*interpreter.prefix, work.compile("deny.c"), denied, JITSIGHT, "record", *options, "--",
                          *interpreter.oracle("causes", "logs", FOREVER), bufsize=1 << 17, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=False, errors=None)
    lengths = {len(recorder.stdout.readline()) for _ in range(10_000)}
    stop_recorder(recorder)
    assert lengths == {100_001}
    assert work.stacks().where(calls("logs")).total() > 20


def test_call_that_wakes_another_process_gets_its_own_time(work, busy_loops, interpreter):
    target = work.start_warm(*interpreter.prefix, *interpreter.oracle("causes", "reply", FOREVER), seconds=0.2)
    stacks = interpreter.leave_out_missed(work.attach(target, 5, "--no-children", prefix=interpreter.prefix))
    print(f"reply has {stacks.share(calls('reply')):.1%} of {stacks.total()} samples")
    require_samples(stacks.total(), 2000)
    assert stacks.share(calls("reply")) < 0.04 and stacks.share(calls("compute")) > 0.9


def test_brief_children_get_their_half(work, interpreter):
    target = work.start_warm(*interpreter.prefix, *interpreter.oracle("causes", "forks", FOREVER), seconds=0.1)
    work.attach(target, 0.8, prefix=interpreter.prefix)
    stacks = work.stacks().where(may_call("parent_work", "child_work"))
    share = 1 - work.stacks("-p", target.pid).where(may_call("parent_work")).total() / stacks.total()
    print(f"the children have {share:.1%} of {stacks.total()} samples")
    require_samples(stacks.total(), 800)
    assert share == pytest.approx(0.5, abs=0.05)
    assert stacks.share(calls("child_work")) > share / 2


def test_attach_to_the_parent_shows_its_workers(work, interpreter):
    target = work.start(*interpreter.prefix, *interpreter.oracle("causes", "workers", FOREVER))
    wait_until(lambda: len(children_of(target.pid)) == 4, "the workers to start")
    recorder = start_recorder(work, "-p", target.pid, prefix=interpreter.prefix)
    let_run(children_of(target.pid)[0], 0.15)
    assert "4 attached" in stop_recorder(recorder)
    stacks = interpreter.leave_out_missed(work.stacks())
    require_samples(stacks.total(), 300)
    assert stacks.share(calls("worker_loop")) > 0.9


def test_pool_of_idle_threads_gets_its_share_and_its_names(work, interpreter):
    command = interpreter.oracle("causes", "pool", 3)
    true_share = float(work.run(*interpreter.prefix, JITSIGHT, "record", "--", *command).stdout)
    stacks = work.stacks("--threads").where(may_call("pool_work", "main_work"))
    (main_thread,) = {stack[0] for stack in stacks.where(calls("main_work"))}
    share = stacks.share(lambda s: s[0] != main_thread)
    print(f"the pool has {share:.1%} of {stacks.total()} samples, and {true_share:.1%} by its clocks")
    require_samples(stacks.total(), 1000)
    assert share == pytest.approx(true_share, abs=0.05)
    names = {stack[0] for stack in stacks.where(calls("pool_work"))}
    assert len(names) > 200 and names <= {f"[thread member of the pool {number}]" for number in range(300)}


def test_thread_at_the_end_of_a_long_list_is_found(work, interpreter):
    """No capture has time to read the whole list. Python's ends with the oldest thread, and Ruby's with the newest."""
    if interpreter.is_python:
        target = work.start_ready(*interpreter.prefix, *interpreter.command, WORKLOADS / "crowd.py", 10_000,
                                  stdin=subprocess.PIPE)
        print("spin(1000)", file=target.stdin, flush=True)
    else:
        target = work.start_ready(*interpreter.prefix, *interpreter.command, WORKLOADS / "crowd.rb", 10_000)
    recorder = start_recording(work, "-p", target.pid, prefix=interpreter.prefix)
    wait_until(lambda: work.stacks().where(calls("spin")), "the frames of that thread")
    stop_recorder(recorder)


def test_names_are_right_on_a_loaded_machine(work, busy_loops, interpreter):
    target = work.start_warm(*interpreter.prefix, *interpreter.oracle("churn", FOREVER), seconds=0.1)
    work.attach(target, 1.5, prefix=interpreter.prefix)
    work.score("--min-right", 98)


def test_stops_on_a_busy_machine_are_called_suspect(work, busy_loops):
    target = work.start_warm(*Interpreter("python").oracle("causes", "reply", FOREVER), seconds=0.1)
    stacks = work.attach(target, 1, "--sampler", "stop", "-F", 499, "--no-children")
    assert stacks.share(calls("reply")) < 0.06 or "Shares are suspect" in work.summary


def test_time_that_stops_miss_is_stated(work):
    target = work.start_warm(*Interpreter("python").oracle("causes", "forks", FOREVER), seconds=0.1)
    work.attach(target, 1.5, "--sampler", "stop", "-F", 20)
    info = work.info()
    assert info["lost"] > 0.1 * info["samples"] and "s of CPU time has no sample" in work.summary
