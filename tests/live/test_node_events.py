"""V8's allocations, collections, deoptimizations and megamorphic accesses, against V8's own traces."""
import re
import subprocess
from collections import Counter

import pytest

from harness import FOREVER, ORACLES, WORKLOADS, line_of, require_samples, start_recorder, stop_recorder
from nodes import copied, node_fixture

EVENTS = WORKLOADS / "node-events.js"

node = node_fixture()


def record(work, node, events, *arguments, **options):
    """Attaches for just the work of a mode, and gives what the target printed meanwhile."""
    target = work.start(node.program, "--allow-natives-syntax", *arguments, stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE, **options)
    for _ in iter(target.stdout.readline, "ready\n"):
        assert target.poll() is None
    recorder = start_recorder(work, "-p", target.pid, "-e", events)
    print(file=target.stdin, flush=True)
    trace = ""
    for line in iter(target.stdout.readline, "done\n"):
        assert target.poll() is None
        trace += line
    work.summary = stop_recorder(recorder)
    return trace


def markers(work, kind):
    return [marker for marker in work.report("--markers")["markers"] if marker["kind"] == kind]


def need_allocations(node):
    if node.major < 20:
        pytest.skip("-e alloc needs Node 20")


def check_collections(work, trace):
    traced = re.findall(r"ms: (?:Incremental )?([\w-]+) .*?, ([\d.]+) / .*mu = [\d.]+\) (.*?);", trace)
    pauses = markers(work, "gc")
    assert sum(pause["count"] for pause in pauses) == pytest.approx(len(traced), abs=2)
    assert sum(pause["duration_ns"] for pause in pauses) / 1e6 == pytest.approx(sum(float(ms) for _, ms, _ in traced),
                                                                                rel=0.05)
    explained = Counter((pause["labels"]["collector"], round(pause["duration_ns"] / 1e6, 2), pause["reason"])
                        for pause in pauses if pause["reason"])
    require_samples(explained.total(), len(traced) / 2)
    assert explained <= Counter((collector, float(ms), reason) for collector, ms, reason in traced)


def share_of(stacks, function):
    return stacks.share(lambda stack: stack[-1] == function)


@pytest.mark.parametrize("flags", [[], ["--always-sparkplug", "--max-opt=1"]], ids=["optimized", "baseline"])
def test_megamorphic_accesses_are_in_every_recording(work, node, flags):
    record(work, node, "cpu", *flags, EVENTS, "access")
    require_samples(work.stacks().total(), 300)
    found = Counter((marker["function"], marker["line"], marker["reason"], marker["labels"].get("property"))
                    for marker in markers(work, "megamorphic") if marker["file"] == str(EVENTS))
    assert found == {("sizeOf", line_of(EVENTS, "// inlined load"), "load", "größe"): 1,
                     ("visit", line_of(EVENTS, "// load of a name"), "load", "name"): 1,
                     ("visit", line_of(EVENTS, "// store"), "store", "weight"): 1,
                     ("visit", line_of(EVENTS, "// keyed load"), "keyed load", None): 1}


@pytest.mark.parametrize("thread", ["main", "worker"])
def test_all_spaces_and_collections_agree_with_trace_gc(work, node, thread):
    need_allocations(node)
    # A full collection would leave holes, and filling those is so many hits that the weights become estimates.
    flags = ["--trace-gc", "--max-semi-space-size=4", "--initial-old-space-size=512"]
    trace = record(work, node, "cpu,alloc", *flags, EVENTS, "allocate", thread)
    stacks = work.stacks("--event", "alloc")
    shares = [share_of(stacks, function) for function in ("makeSmall", "makeLarge", "makeOld")]
    assert shares == pytest.approx([1 / 3] * 3, abs=0.05)
    assert stacks.total() == pytest.approx(3 * 120 * 480000, rel=0.1)
    check_collections(work, trace)


def test_workers_and_forks_repeat_no_collection(work, node):
    flags = ["--trace-gc", "--expose-gc", "--max-semi-space-size=4", "--initial-old-space-size=24"]
    check_collections(work, work.jitsight("record", "--", node.program, *flags, EVENTS, "family").stdout)
    require_samples(sum(pause["labels"].get("collector") != "Scavenge" and pause["reason"] != ""
                        for pause in markers(work, "gc")), 1, "full collections with a reason")


def test_allocation_oracle_on_launch(work, node):
    need_allocations(node)
    trace = work.jitsight("record", "-e", "alloc", "--", node.program, "--trace-gc-nvp", ORACLES / "causes.js",
                          "alloc", 15).stdout
    stacks = work.stacks()
    shares = [share_of(stacks, function) for function in ("allocTen", "allocThirty", "allocSixty")]
    total = sum(map(int, re.findall(r"\ballocated\W+(\d+)", trace)))
    print(shares, stacks.total() / total)
    assert shares == pytest.approx([0.1, 0.3, 0.6], abs=0.03)
    assert stacks.total() == pytest.approx(total, rel=0.15)


@pytest.mark.parametrize("tier, thread", [("TurboFan", "main"), ("TurboFan", "worker"), ("Maglev", "main")])
def test_deoptimizations_agree_with_trace_deopt(work, node, tier, thread):
    if tier == "Maglev" and not node.has_maglev:
        pytest.skip("this node has no Maglev")
    flags = ["--maglev"] if tier == "Maglev" else []
    record(work, node, "jit", *flags, EVENTS, tier, thread)
    found = [(marker["labels"]["action"], marker["reason"], marker["function"], marker["line"],
              marker["caller"]["function"]) for marker in markers(work, "deopt") if marker["file"] == str(EVENTS)]

    # The flag has V8 keep more, so the trace is of a run of its own.
    trace = work.run(node.program, "--allow-natives-syntax", "--trace-deopt", *flags, EVENTS, tier, input="").stdout
    eager = re.findall(r"deopt-eager, reason: (.*?)\): .* <JSFunction (?:outer|add) ", trace)
    lazy = re.search(r"<SharedFunctionInfo waiter>.*reason: (.*)\]", trace)[1] if node.major >= 24 else ""
    assert found == [("eager", eager[0], "inner", line_of(EVENTS, "// wrong map"), "outer"),
                     ("eager", eager[1], "add", line_of(EVENTS, "// overflow"), "deoptimize"),
                     ("lazy", lazy, "waiter", line_of(EVENTS, "// lazy"), "deoptimize")]


def test_deoptimization_oracle_as_an_ordinary_user(work, node):
    user = work.open_to_nobody()
    if work.run("test", "-x", node.program, status=None, **user).returncode:
        pytest.skip("another user cannot reach this node")
    source = (ORACLES / "causes.js").read_text()  # That user cannot reach it by its path.
    target = work.start_warm(node.program, "-e", source, "causes.js", "deopt", FOREVER, **user)
    work.as_nobody("record", "-p", target.pid, "-e", "all", "-d", 1.5)
    found = Counter((marker["reason"], marker["line"]) for marker in markers(work, "deopt")
                    if marker["function"] == "victim")
    require_samples(found.total(), 5)
    assert set(found) == {("wrong map", 1)}


def test_a_stripped_node_says_what_is_unavailable(work, node):
    bare, options = copied(work, node)
    work.run("strip", bare.v8_file)
    if not node.is_shared:  # A library needs the names that it exports.
        bare.v8_file.write_bytes(bare.v8_file.read_bytes().replace(b"17AllocationCounter", b"17AllocationUnknown"))
    bare.v8_file.write_bytes(bare.v8_file.read_bytes().replace(b"Entry_Eager\0", b"Entry_Other\0"))  # No builtin names.
    exported = work.run("nm", "-D", bare.v8_file).stdout
    record(work, bare, "cpu,alloc,jit", EVENTS, "TurboFan", **options)
    bare.v8_file.unlink()

    def lacks(what):
        return bool(re.search(f"lacks the {what} .* no symbol .* not stripped", work.summary))

    assert node.major < 20 or lacks("allocations") == ("17AllocationCounter" not in exported)
    assert lacks("deoptimizations") == ("11Deoptimizer3New" not in exported)
    assert lacks("deoptimizations") != ("wrong map" in [marker["reason"] for marker in markers(work, "deopt")])
    assert "megamorphic accesses are unavailable" in work.summary
