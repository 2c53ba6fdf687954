"""CPython, read from outside: the one that runs the tests, and under `make matrix` every supported version."""
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from frames import in_order, is_whole
from harness import (FOREVER, JITSIGHT, ORACLES, ROOT, WORKLOADS, matrix, need, need_bpf, require_samples,
                     start_recorder, stop_recorder, wait_until)
from interpreters import FAST, chains, check_calls, line_share, tier_share

pytestmark = pytest.mark.usefixtures("unstarved")

SHAPES = WORKLOADS / "shapes.py"
MAIN = ("<module> shapes.py", "main")

# Every way that the workload has of reaching spin().
CHAINS = {
    "plain": (*MAIN, "plain"),
    "through_c": (*MAIN, "through_c", "sort_key"),
    "generator": (*MAIN, "generator", "delegate", "numbers"),
    "coroutine": (*MAIN, "coroutine", "serve", "fetch"),
    "method": (*MAIN, "method", "Shape.__init__"),
    "größe": (*MAIN, "größe", "面积", "𠮷"),
    "threaded": ("work",),
}

# A free-threaded build may have been configured with it, but never uses it.
HAS_JIT = "'experimental-jit=yes' in sysconfig.get_config_var('CONFIG_ARGS') and 't' not in sys.abiflags"


@dataclass
class Python:
    program: Path
    minor: int

    def value(self, expression):
        source = f"import platform, sys, sysconfig; print({expression})"
        return subprocess.check_output([self.program, "-c", source], text=True).strip()

    def need(self, condition, what):
        source = f"import sys, sysconfig; assert {condition}"
        if subprocess.run([self.program, "-c", source], capture_output=True).returncode:
            pytest.skip(f"this Python 3.{self.minor} has no {what}")


@pytest.fixture(scope="module", params=[None, *matrix("python")], ids=lambda path: path.name if path else "python")
def python(request):
    program = request.param / "bin/python3" if request.param else Path(sys.executable)
    minor = int(subprocess.check_output([program, "-c", "import sys; print(sys.version_info.minor)"]))
    return Python(program, minor)


def attach(work, python, seconds, *shapes, flags=(), **options):
    return work.attach(work.start_ready(python.program, *flags, SHAPES, FOREVER, *shapes, **options), seconds, *FAST)


def has_part_of_loop(stack):
    return any(frame.startswith(("_PyEval_EvalFrameDefault", "_TAIL_CALL_", "_PyJIT_Entry")) for frame in stack)


def check_chains(work, *filters):
    seen = chains(work, SHAPES, *filters).where(lambda s: "spin" in s)
    assert set(seen) == {(*chain, "spin") for chain in CHAINS.values()}


def test_it_is_laid_out_as_its_headers_say(work, python):
    work.run(ROOT / "scripts/layout", "--check", "python", python.value("sysconfig.get_path('include')"))


def test_launch_shows_the_hot_function_and_its_lines(work, python):
    stacks = work.record(*FAST, "--", python.program, "-S", SHAPES, 0.45, "plain").where(lambda s: "main" in s[4:])
    share = stacks.share(lambda s: is_whole(s) and s[0] == "_start" and in_order(s, *CHAINS["plain"], "spin"))
    print(f"{share:.1%} of {stacks.total()} samples")
    require_samples(stacks.total(), 201)
    assert share >= 0.9
    assert line_share(work, SHAPES, "spin", "loop", "body") > 0.98
    assert 0.5 < line_share(work, SHAPES, "spin", "body") < 0.99
    assert line_share(work, SHAPES, "plain", "call") > 0.99


def test_attach_shows_the_hot_function(work, python):
    target = work.start_ready(python.program, SHAPES, FOREVER, "plain")
    share = work.attach(target, 0.3, *FAST).share(lambda s: is_whole(s) and in_order(s, *CHAINS["plain"], "spin"))
    print(f"{share:.1%}")
    assert share >= 0.9


def test_every_kind_of_call_stands_among_the_native_frames(work, python):
    stacks = attach(work, python, 3, *CHAINS, "compress")
    check_chains(work)
    assert stacks.share(is_whole) > 0.98
    compressing = stacks.where(lambda s: "deflate" in s and "[partial]" not in s)
    assert compressing.share(lambda s: in_order(s, "Py_RunMain", *MAIN, "compress", "deflate")) == 1
    assert stacks.where(lambda s: "sort_key" in s).share(lambda s: s.index("sort_key") > s.index("through_c") + 1) == 1
    assert stacks.where(lambda s: "spin" in s).share(has_part_of_loop) < 0.01


@pytest.mark.parametrize("mode, threads", [("launch", 1), ("attach", 3)])
def test_oracle(work, python, mode, threads):
    command = (python.program, ORACLES / "churn.py")
    if mode == "launch":
        work.record(*FAST, "--", *command, 0.8, threads)
    else:
        target = work.start_warm(*command, FOREVER, threads, seconds=0.1)
        work.attach(target, 0.8, *FAST)
    work.score("--min-right", 98)


def need_compact_samples(python):
    need_bpf()
    python.need("sys.version_info >= (3, 11) and 't' not in sys.abiflags", "frames that BPF copies")


def test_frames_that_come_with_the_sample_are_those_of_a_capture(work, python):
    """The first half second of each function is captured, so a chain that only one way gave would show."""
    need_compact_samples(python)
    target = work.start_ready(python.program, SHAPES, FOREVER, *CHAINS)
    recorder = start_recorder(work, *FAST, "-p", target.pid)
    wait_until(lambda: work.count_so_far("compact_samples") > 2000, "compact samples")
    stop_recorder(recorder)
    check_chains(work)
    assert work.stacks().share(is_whole) > 0.98
    assert work.stacks().where(lambda s: "spin" in s).share(has_part_of_loop) < 0.01
    assert line_share(work, SHAPES, "spin", "loop", "body") > 0.98
    assert 0.5 < line_share(work, SHAPES, "spin", "body") < 0.99


def test_code_that_takes_a_trusted_address_is_not_misnamed(work, python):
    need_compact_samples(python)
    work.record("--", python.program, ORACLES / "churn_slowly.py", 4, 0.65)
    require_samples(work.info()["counters"].get("compact_samples", 0), 100)
    work.score("--min-right", 97)


def test_a_method_is_never_given_to_another_class(work, python):
    stacks = work.record(*FAST, "--", python.program, ORACLES / "churn_methods.py", 0.6)
    work.score("--min-right", 98)
    assert stacks.share(lambda s: "__call__" in s) < 0.01


def test_each_kind_of_function_has_its_qualified_name_and_its_line(work, python):
    target = work.start(python.program, WORKLOADS / "named.py", stdout=subprocess.PIPE)
    expected, found = json.loads(target.stdout.readline()), {}
    for thread in json.loads(work.jitsight("dump", "--json", target.pid).stdout)["threads"]:
        for callee, frame in zip(thread["frames"], thread["frames"][1:]):
            if callee["name"] == "wait" and callee["file"].endswith("named.py"):
                found[thread["name"]] = [frame["name"], frame["line"]]
    for place in expected.values():
        if python.minor < 11 and place[0] == "logged.<locals>.wrapper":
            place[0] = "wrapper"  # Its function has taken the name of the one that it wraps.
    assert len(expected) > 10 and found == expected


@pytest.mark.parametrize("jit", ["0", "1"], ids=["plain", "JIT"])
def test_no_stack_mixes_two_chains(work, python, jit):
    if jit == "1":
        python.need(HAS_JIT, "JIT")
    target = work.start_ready(python.program, WORKLOADS / "calls.py", env={"PYTHON_JIT": jit})
    stacks = work.attach(target, 2, "-F", 5000)
    check_calls(stacks)

    # It frees no code, so that could only be a half-linked frame, and would make the recorder hurry for nothing.
    assert not stacks.where(lambda s: "[interpreted]" in s)

    # Native frames stay in their place too, as a build with symbols shows.
    assert not stacks.where(lambda s: is_whole(s) and "min_max" in s and not in_order(s, "d_1", "min_max"))
    assert not stacks.where(lambda s: is_whole(s) and in_order(s, "d_2", "min_max"))


def test_deep_stacks_are_whole(work, python):
    stacks = attach(work, python, 1.5, "deep", "deep_in_c").where(lambda s: "spin" in s)
    assert {(s.count("descend"), s.count("descend_through_c")) for s in stacks} == {(501, 0), (0, 201)}
    assert stacks.share(is_whole) > 0.98


def test_threads_have_their_latest_names_in_full(work, python):
    target = work.start_ready(python.program, "-c", """if True:
        import threading
        class Worker(threading.Thread):
            def run(self):
                self.name = "Größenrechner für lange Namen"
                print("ready", flush=True)
                while True:
                    pass
        Worker(name="at first").start()
    """)
    work.attach(target, 0.1)
    assert {stack[0] for stack in work.stacks("--threads").where(lambda s: "Worker.run" in s)} == {
        "[thread Größenrechner für lange Namen]"}


def test_forked_child(work, python):
    stacks = work.record("-F", 999, "--", python.program, SHAPES, 0.3, "forked")
    assert stacks.where(lambda s: in_order(s, *MAIN, "forked", "in_child", "spin")).total() > 50


def test_the_collector_is_told_from_the_application(work, python):
    if "no symbols" in work.run("nm", python.program).stderr:
        pytest.skip("a stripped Python does not name its collector")
    source = "import gc; kept = [[] for _ in range(99999)]\nfor _ in range(60): gc.collect()"
    work.record("--", python.program, "-c", source)
    assert float(re.search(r"collector ([\d.]+)%", work.jitsight("report").stdout)[1]) > 50


def test_stop_sampler(work, python):
    target = work.start_ready(python.program, SHAPES, FOREVER, "through_c")
    stacks = work.attach(target, 0.3, "--sampler", "stop", "-F", 499)
    assert stacks.share(lambda s: is_whole(s) and in_order(s, "_start", *CHAINS["through_c"], "spin")) > 0.9


def test_wall_time_shows_where_it_sleeps(work, python):
    target = work.start_ready(python.program, SHAPES, FOREVER, "plain", "nap")
    work.record("-e", "wall", *FAST, "-d", 1, "-p", target.pid)
    assert work.stacks("--state", "waiting").share(lambda s: is_whole(s) and in_order(s, *MAIN, "nap")) > 0.9
    assert work.stacks("--state", "running").where(lambda s: "spin" in s)


def test_jit_code_counts_for_its_function(work, python):
    python.need(HAS_JIT, "JIT")
    stacks = attach(work, python, 0.8, *CHAINS, env={"PYTHON_JIT": "1"})
    check_chains(work)
    assert tier_share(work, "spin", "JIT") > 0.8
    assert stacks.where(lambda s: "spin" in s).share(has_part_of_loop) < 0.01
    assert stacks.share(lambda s: is_whole(s) and not any(frame.startswith("[jit") for frame in s)) > 0.97


def test_perf_trampolines_do_not_double_the_frames(work, python):
    python.need("sysconfig.get_config_var('PY_HAVE_PERF_TRAMPOLINE')", "perf trampolines")
    try:
        stacks = attach(work, python, 0.6, *CHAINS, flags=["-X", "perf"])
    finally:
        Path(f"/tmp/perf-{work.started[0].pid}.map").unlink(missing_ok=True)
    check_chains(work, "--ignore", r"\[partial\]")  # Without a capture, the trampolines are all that there is.
    assert stacks.share(is_whole) > 0.97


def test_subinterpreter(work, python):
    python.need("__import__('concurrent.interpreters')", "concurrent.interpreters")
    stacks = attach(work, python, 0.6, "subinterpreter").where(lambda s: "inside" in s)
    assert stacks.share(lambda s: is_whole(s) and in_order(s, *MAIN, "subinterpreter", "inside")) > 0.98


def test_in_another_pid_namespace(work, python):
    enter = (need("unshare"), "--pid", "--fork", "--kill-child")
    if work.run(*enter, "true", status=None).returncode:
        pytest.skip("making a pid namespace is not permitted")
    stacks = work.record("-F", 999, "--", *enter, python.program, SHAPES, 0.35, "threaded")
    assert stacks.where(lambda s: in_order(s, "work", "spin")).total() > 50


def record_as_nobody(work, denied_calls, *options):
    deny = work.compile("deny.c")
    for file in (JITSIGHT, SHAPES):
        shutil.copy(file, work.path)
    source = f"import sys; sys.argv = ['', 0.3, 'plain']; exec(open('{SHAPES.name}').read())"
    return work.run(f"./{deny.name}", denied_calls, "./jitsight", "record", "-F", 999, *options, "--",
                    need("/usr/bin/python3"), "-I", "-c", source, **work.open_to_nobody()).stderr


@pytest.mark.parametrize("denied_calls", ["none", "perf_event_open", "ptrace"])
def test_takes_no_privilege(work, denied_calls):
    record_as_nobody(work, denied_calls)
    assert work.stacks().where(lambda s: is_whole(s) and in_order(s, "plain", "spin")).total() > 50


def test_without_its_memory_it_shows_native_frames_and_says_why(work):
    if os.geteuid() != 0:
        pytest.skip("giving a recorder only CAP_PERFMON takes root")
    target = work.start_ready("/usr/bin/python3", SHAPES, FOREVER, "plain")
    stacks = work.attach(target, 0.3, prefix=(need("setpriv"), "--bounding-set=-all,+perfmon", "--inh-caps=-all"))
    assert "Python functions are missing" in work.summary and "CAP_SYS_PTRACE" in work.summary
    assert stacks.share(lambda s: "_PyEval_EvalFrameDefault" in s) > 0.5
    assert "spin" not in {function["name"] for function in work.functions()}


def test_other_events_have_python_frames(work):
    source = "def touch():\n    for _ in range(40): bytearray(1 << 26)\ntouch()"
    stacks = work.record("-e", "page-faults", "-c", 500, "--", "/usr/bin/python3", "-c", source)
    assert stacks.share(lambda s: "touch" in s) > 0.9
