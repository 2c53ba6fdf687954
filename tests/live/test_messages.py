"""What jitsight says is true of the case at hand, and habits from other profilers lead somewhere."""
import os
import re
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import JITSIGHT, let_run, need, need_bpf, wait_until


@pytest.fixture
def family(work):
    return work.compile("family.c", "-O2", "-pthread")


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def advice(work, *arguments):
    return " ".join(work.info(*arguments)["advice"])


@pytest.mark.parametrize("sampler", ["perf", "stop"])
def test_idle_target_points_to_wall_time(work, sampler):
    target = work.start_ready("sh", "-c", "echo ready; read line", stdin=PIPE)
    wait_until(lambda: state_of(target.pid) == "S", "the target to wait")
    assert "idle. `-e wall`" in work.jitsight("record", "--sampler", sampler, "-d", 0.3, "-p", target.pid).stderr
    assert work.record("-e", "wall", "-d", 0.3, "-p", target.pid)


@pytest.mark.parametrize("sampler", ["perf", "stop"])
def test_stopped_target_is_not_called_idle(work, family, sampler):
    target = work.start(family, "forever")
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(target.pid) == "T", "the target to stop")
    summary = work.jitsight("record", "--sampler", sampler, "-d", 0.2, "-p", target.pid).stderr
    for text in summary, work.jitsight("report").stdout:
        assert f"kill -CONT {target.pid}" in text and "idle" not in text and "brief" not in text


def test_other_reasons_for_no_samples(work, family):
    assert "too rare" in work.jitsight("record", "-e", "emulation-faults", "--", family).stderr
    work.jitsight("record", "--", family)
    assert not advice(work, "--state", "waiting")


def test_event_of_the_kernel_needs_permission(work):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("it takes perf_event_paranoid 2")
    messages = work.as_nobody("record", "-e", "context-switches", "--", "sleep", 0.1, status=1).stderr
    assert "only in the kernel" in messages and "run as root" in messages


def test_root_is_not_told_to_be_root(work, family):
    target = work.start("./family", "forever", **work.open_to_nobody())
    let_run(target.pid, 0.01)
    powerless = [need("setpriv"), "--bounding-set=-all", JITSIGHT]
    for arguments in ["record", "-d", 0.1, "-p", target.pid], ["record", "--", "true"], ["doctor", target.pid]:
        result = work.run(*powerless, *arguments, status=None)
        assert "as root" not in result.stdout + result.stderr
    assert "grant CAP_" in result.stdout


@pytest.mark.parametrize("options, remedy", [([], "jitdump"), (["--no-witness"], "BPF witness")])
def test_advice_for_ambiguous_names(work, options, remedy):
    """Two functions with the same bytes at one address, in a map that comes at the end."""
    need_bpf()
    script = "memory anon compile 0 1 run 0 0 200 map 0 one map 0 other"
    result = work.jitsight("record", *options, "--", work.compile("scripted_jit.c", "-O1"), *script.split())
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    assert remedy in advice(work) and "root" not in advice(work) and ("witness" in advice(work)) == bool(options)


@pytest.mark.parametrize("options", [[], ["--stack-size", 4096]])
def test_stack_size_is_advised_only_below_its_maximum(work, options):
    (work.path / "deep.c").write_text("volatile int n; void down(int i) { if (i) down(i - 1); else for (;;) n++; }"
                                      "int main(void) { down(30000); }")
    work.attach(work.start_warm(work.compile(work.path / "deep.c", "-O0"), seconds=0.02), 0.1, *options)
    assert "deeper than the copy" in advice(work) and ("Raise --stack-size" in advice(work)) == bool(options)


@pytest.mark.parametrize("sampler", ["perf", "stop"])
def test_32_bit_target(work, sampler, unstarved):
    (work.path / "old.c").write_text("volatile int n; void _start(void) { for (;;) n++; }")
    try:
        target = work.start(work.compile(work.path / "old.c", "-m32", "-nostdlib", "-static"))
    except (AssertionError, OSError):
        pytest.skip("this machine cannot build or run a 32-bit program")
    let_run(target.pid, 0.02)
    stacks = work.attach(target, 0.2, "--sampler", sampler)
    assert stacks.share(lambda stack: stack[0] == "[partial]" and stack[1].startswith("[old")) > 0.9
    for text in work.summary, work.jitsight("report").stdout, work.jitsight("doctor", target.pid).stdout:
        assert "old is a 32-bit program" in text and "jitdump" not in text and "frame pointer" not in text


@pytest.mark.parametrize("command", ["record -p", "doctor", "map"])
def test_zombie(work, command):
    target = work.start("true")
    wait_until(lambda: state_of(target.pid) == "Z", "the target to exit")
    assert f"a zombie until its parent, {os.getpid()}," in work.jitsight(*command.split(), target.pid, status=1).stderr


def test_thread_id_stands_for_its_process(work):
    target = work.start_ready(work.compile("idle_threads.c", "-O1", "-pthread"), 1)
    tid = max(set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid})
    assert f"{tid} is a thread of process {target.pid}" in work.jitsight("record", "-d", 0.1, "-p", tid).stderr


def test_habits_from_perf_and_py_spy(work, family):
    target = work.start(family, "forever")
    assert f"give -p {target.pid}" in work.jitsight("record", target.pid, status=2).stderr
    assert "-d limits the time" in work.jitsight("record", "-p", target.pid, "--", "true", status=2).stderr

    work.jitsight("record", "-g", "--call-graph", "dwarf", "--rate", 500, "-o", "a.rec", "-p", target.pid, "--",
                  "sleep", 0.5)
    info = work.info("-i", "a.rec")
    assert info["streams"][0]["frequency_hz"] == 500 and info["duration_ns"] >= 0.5e9
    assert [process["pid"] for process in info["processes"]] == [target.pid]
    assert work.jitsight("report", "-i", "a.rec").stdout == work.jitsight("report", "a.rec").stdout
    work.jitsight("report", "-i", "a.rec", "a.rec", status=2)


def test_every_option_in_the_help_is_taken(work):
    commands = re.findall(r"^  ([a-z]+)  ", work.jitsight("--help").stdout, re.M)
    assert "top" in commands
    for command in commands:
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", work.jitsight(command, "--help").stdout, re.M):
            result = work.jitsight(command, option, "--no-such-option", "--nor-this", status=None)
            assert f"unknown option {option};" not in result.stderr, command
