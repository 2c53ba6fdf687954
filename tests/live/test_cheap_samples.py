"""Samples that copy no more than they need, and fewer samples when the recorder is behind, tell the same story."""
import os
import signal
from subprocess import PIPE

import pytest

from harness import (FOREVER, WORKLOADS, cpu_seconds, need, need_bpf, require_samples, start_recorder, stop_recorder,
                     wait_until)
from production import ask_to_spin as ask


def compact_share(work):
    info = work.info()
    require_samples(info["samples"], 300)
    return info["counters"].get("compact_samples", 0) / info["samples"]


@pytest.mark.parametrize("namespace", [False, True], ids=["host", "in a pid namespace"])
def test_compact_samples_have_whole_stacks_and_true_weights(work, namespace, unstarved):
    need_bpf()
    prefix = (need("unshare"), "--pid", "--fork", "--mount-proc") if namespace else ()
    if work.run(*prefix, "true", status=None).returncode:
        pytest.skip("making a pid namespace is not permitted")
    recorder = start_recorder(work, "--", work.compile("recursion.c", "-O1"), 50, 0.8, prefix=prefix)
    assert recorder.wait() == 0
    stacks = work.stacks()
    assert compact_share(work) > 0.5
    assert stacks.total() == pytest.approx(800, rel=0.1)
    spinning = stacks.where(lambda s: "spin_at_bottom" in s)
    assert spinning.share(lambda s: s[0] == "_start" and s.count("descend") == 50) == 1


def test_threads_that_start_during_the_attach_leave_the_others_their_compact_samples(work, unstarved):
    need_bpf()
    target = work.start_ready(need("/usr/bin/python3"), WORKLOADS / "crowd.py", 200, stdin=PIPE)
    ask(target, "going = True; start_thread(exec, 'while going: start_thread(time.sleep, 0.01); time.sleep(0.0005)', "
                "globals())")
    recorder = start_recorder(work, "-p", target.pid)
    wait_until((work.path / "jitsight.rec").exists, "the recording")
    ask(target, "going = False; spin(1.5)")
    stop_recorder(recorder)
    assert compact_share(work) > 0.3
    assert work.stacks().where(lambda s: "spin" in s).total() == pytest.approx(1500, rel=0.1)


def test_a_smaller_stack_size_is_heeded(work):
    need_bpf()
    stacks = work.record("--stack-size", 2048, "--", work.compile("recursion.c", "-O1"), 50, 0.4)
    assert compact_share(work) == 0
    assert stacks.where(lambda s: "spin_at_bottom" in s).share(lambda s: s[0] == "[truncated]") == 1


@pytest.mark.parametrize("options", [[], ["--no-witness"]], ids=["as permitted", "without BPF"])
def test_a_stack_that_proves_longer_is_copied_whole_again(work, options, unstarved):
    stacks = work.record(*options, "--", work.compile("inner_stack.c", "-O1"), 500)
    assert stacks.where(lambda s: "on_inner_stack" in s).share(lambda s: not s[0].startswith("[")) == 1
    outer = stacks.where(lambda s: "on_own_stack" in s)
    assert outer.share(lambda s: s[0] in ("_start", "[truncated]")) == 1
    assert outer.share(lambda s: s[0] == "_start") > 0.7


def test_overload_lowers_the_rate_and_keeps_the_time(work, unstarved):
    """Unwinding one of these stacks takes as long as several periods."""
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("on one CPU the target waits for the recorder")
    target = work.start_ready(work.compile("recursion.c", "-O1"), 12000, FOREVER)
    target.send_signal(signal.SIGSTOP)
    recorder = start_recorder(work, "-F", 10000, "-p", target.pid)
    used = cpu_seconds(target.pid)
    target.send_signal(signal.SIGCONT)
    wait_until(lambda: work.count_so_far("thinned_samples") > 10000, "a lower rate")
    target.send_signal(signal.SIGSTOP)
    used = cpu_seconds(target.pid) - used
    assert "lowered the rate evenly" in stop_recorder(recorder)
    kept, lost = work.stacks().total(), work.info()["lost"]
    assert kept + lost == pytest.approx(used * 10000, rel=0.1) and lost < kept / 10
