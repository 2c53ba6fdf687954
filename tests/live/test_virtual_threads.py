"""Java's virtual threads. Most of this takes too long for a plain run, and is left to `make matrix`."""
import os
import re
from types import SimpleNamespace

import pytest

from harness import FOREVER, ORACLES, Workspace, children_of, let_run, matrix, need, require_samples
from mounts import is_sure, is_wrong, methods_of
from test_java import JDKS, any_jdk, classes, shapes  # noqa: F401 (fixtures)

NEW_JDKS = [jdk for jdk in JDKS if jdk.version >= 21]
MATRIX_ONLY = pytest.param(None, marks=pytest.mark.skip(reason="it runs in `make matrix`"))

# The position in an inlined method may be a neighbour's, and the oracle must not depend on that.
UNINLINED = ["-XX:CompileCommand=quiet",
             *(f"-XX:CompileCommand=dontinline,Mounts::{name}" for name in ("*Leaf", "burn", "giveWay", "descend"))]
HEAPS = [
    "-XX:+UseG1GC", "-XX:+UseSerialGC -XX:-UseCompressedOops", "-XX:+UseParallelGC", "-XX:+UseZGC",
    "-XX:+UseZGC -XX:+ZGenerational", "-XX:+UseShenandoahGC", "-XX:+UseCompactObjectHeaders",
    "-XX:+UseShenandoahGC -XX:+UseCompactObjectHeaders -XX:+UnlockDiagnosticVMOptions "
    "-XX:ShenandoahGCHeuristics=aggressive",
]


@pytest.fixture(params=NEW_JDKS if matrix("jdk") else [MATRIX_ONLY], ids=str)
def jdk(request):
    return request.param


@pytest.fixture(params=HEAPS, ids=lambda flags: "-".join(re.findall(r"\+(?:Use|(?=Z))(\w+)", flags)))
def heap(request, jdk, work):
    flags = request.param.split()
    result = work.run(jdk.java, *flags, "-version", status=None)
    if result.returncode or "Ignoring option" in result.stdout + result.stderr:
        pytest.skip("this JDK does not have it")
    return ["-Xmx64m", *flags]


@pytest.fixture(scope="module")
def oracles(tmp_path_factory):
    if not NEW_JDKS:
        pytest.skip("virtual threads came with JDK 21")
    with Workspace(tmp_path_factory.mktemp("oracles")) as work:
        work.run(NEW_JDKS[0].home / "bin/javac", "-d", ".", ORACLES / "Virtual.java", ORACLES / "Mounts.java")
        return work.path


def start_mounts(work, jdk, oracles, *flags, parked=6, prefix=()):
    return work.start_ready(*prefix, jdk.java, *UNINLINED, *flags, "-cp", oracles, "Mounts", FOREVER, parked)


def thread_of(stack):
    return stack[0].removeprefix("[thread ").removesuffix("]")


def judged(work, depth=20):
    stacks = work.stacks("--threads")
    assert not stacks.where(lambda stack: is_wrong(thread_of(stack), stack, depth))
    return stacks


def assert_whole(stacks):
    of_oracle = stacks.where(lambda stack: methods_of(stack) or "jdk.internal.vm.Continuation.enterSpecial" in stack)
    assert of_oracle.share(lambda stack: "[partial]" in stack or "[broken]" in stack) < 0.02


def assert_checkout_and_search(work):
    stacks = work.stacks("--threads")
    assert stacks.share(lambda stack: "[partial]" in stack or "[broken]" in stack) < 0.02
    burning = stacks.where(lambda stack: "Virtual.burn" in stack and is_sure(stack))
    require_samples(burning.total(), 1500)
    assert all(stack.count("Virtual.layer") == 31 and ("Virtual.checkout" in stack) != ("Virtual.search" in stack)
               for stack in burning)
    assert set(map(thread_of, burning)) == {"request-0", "request-1", "request-2"}
    assert burning.share(lambda stack: "Virtual.checkout" in stack) == pytest.approx(0.75, abs=0.05)


def test_callers_in_the_heap_when_attached(jdk, work, oracles, unstarved):
    target = work.start_warm(jdk.java, "-XX:-Inline", "-cp", oracles, "Virtual", FOREVER, seconds=1)
    work.attach(target, 4)
    assert_checkout_and_search(work)

    listed = {thread["name"]: thread["tid"] for thread in work.info()["threads"]}
    by_name, by_id = (work.stacks("--thread", term) for term in ("request-1", listed["request-1"]))
    assert by_name == by_id and by_name.share(lambda stack: "Virtual.burn" in stack) > 0.5


def test_callers_in_the_heap_when_launched(jdk, work, oracles, unstarved):
    work.record("--", jdk.java, "-cp", oracles, "Virtual", 10)
    assert_checkout_and_search(work)


def test_waits_are_in_wall_time(jdk, work, oracles):
    target = work.start_warm(jdk.java, "-cp", oracles, "Virtual", FOREVER, seconds=1)
    work.attach(target, 1, "-e", "wall")
    waiters = work.stacks("--threads", "--thread", "waiter", "--state", "waiting")
    assert waiters.share(lambda stack: "Virtual.slowWait" in stack and "java.lang.Thread.sleep" in stack) > 0.98
    assert len(set(map(thread_of, waiters))) == 100
    one_thread = work.stacks("--thread", "Finalizer").total()
    assert work.stacks("--thread", "waiter").total() / one_thread == pytest.approx(100, rel=0.1)


def assert_running_and_parked(work, jdk, oracles, *heap):
    target = start_mounts(work, jdk, oracles, *heap, "-Dcollect", parked=36)
    work.attach(target, 1)
    stacks = judged(work)
    assert_whole(stacks)
    burning = stacks.where(lambda stack: "Mounts.burn" in stack)
    assert burning.share(lambda stack: re.fullmatch(r"(dear|cheap)-\d", thread_of(stack))) > 0.98

    work.attach(target, 0.5, "-e", "wall")
    assert_all_wait(judged(work), 36)


def test_running_and_parked(work, oracles, unstarved):
    assert_running_and_parked(work, NEW_JDKS[-1], oracles, "-Xmx64m")


def test_collectors(jdk, heap, work, oracles, unstarved):
    assert_running_and_parked(work, jdk, oracles, *heap)


def assert_all_wait(stacks, parked, methods=("Root", "Executor", "Pool", "Scope")):
    one_thread = stacks.where(lambda stack: thread_of(stack) == "Finalizer").total()
    for method in methods:
        count = stacks.where(lambda stack: f"Mounts.waitIn{method}" in stack).total() / one_thread
        assert count == pytest.approx(parked / (2 if method == "Root" else 6), rel=0.15), method


@pytest.mark.parametrize("mode", ["-Xint", "-XX:TieredStopAtLevel=1", "-Xmixed"])
def test_threads_that_do_little_but_yield(jdk, work, oracles, mode, unstarved):
    work.attach(start_mounts(work, jdk, oracles, mode, "-Dwork=50"), 1, "-F", 2999)
    stacks = judged(work)
    assert_whole(stacks)
    require_samples(stacks.where(lambda stack: any("freeze" in frame for frame in stack)).total(), 5)


def test_deep_stacks(jdk, work, oracles, unstarved):
    work.attach(start_mounts(work, jdk, oracles, "-Ddepth=1000", "-Dwork=1000000"), 1)
    assert judged(work, 1000).where(lambda stack: "Mounts.burn" in stack).share(is_sure) > 0.95


def test_stop_sampler(jdk, work, oracles, unstarved):
    work.attach(start_mounts(work, jdk, oracles), 1, "--sampler", "stop", "-F", 999)
    assert_whole(judged(work))


def test_in_a_pid_namespace(jdk, work, oracles, unstarved):
    if os.geteuid() != 0:
        pytest.skip("making a pid namespace takes root")
    outer = start_mounts(work, jdk, oracles, "-XX:-UsePerfData", prefix=(need("unshare"), "--pid", "--fork"))
    work.attach(SimpleNamespace(pid=children_of(outer.pid)[0]), 1)
    assert_whole(judged(work))


def test_many_parked_threads_cost_few_samples(jdk, work, oracles):
    work.attach(start_mounts(work, jdk, oracles, parked=30000), 2, "-e", "wall")
    stacks = judged(work)
    # A scope counts for nothing until its one owner is drawn, and then for very much.
    assert_all_wait(stacks, 30000, ("Root", "Executor", "Pool"))
    info = work.info()
    assert len(info["threads"]) < 600
    assert info["samples"] < 150 * stacks.where(lambda stack: thread_of(stack) == "Finalizer").total()


def test_idle_threads_keep_their_names_under_zgc(jdk, work, oracles):
    target = start_mounts(work, jdk, oracles, "-XX:+UseZGC", "-Xmx64m", "-Dcollect", parked=36)
    let_run(target.pid, 0.5)
    work.attach(target, 0.3, "-e", "wall")
    assert {"main", "Reference Handler", "Signal Dispatcher"} <= {thread["name"] for thread in work.info()["threads"]}


@pytest.mark.skipif(not JDKS, reason="no JDK is installed")
def test_summary_states_partial_stacks(any_jdk, shapes, work):  # noqa: F811
    library = work.compile("shapes_jni.c", "-shared", "-fPIC", "-O1", "-fomit-frame-pointer")
    shapes.record(any_jdk, "opaque", flags=[f"-Djni={library}"])
    share = re.search(r"([\d.]+)% of stacks are \[partial\].* neither unwind data", shapes.result.stderr)
    info = work.info()
    assert float(share[1]) == pytest.approx(100 * info["partial"] / info["samples"], abs=0.06)
