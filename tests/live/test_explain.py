"""`explain` on real runtimes, attached with -e all. tests/unit/findings_test.c has the rules' edges."""
import json
import subprocess

import pytest

import test_java
from harness import FOREVER, ORACLES, ROOT, WORKLOADS, Workspace, line_of, wait_until
from nodes import node_fixture
from test_java import JDKS

matrix_jdk = test_java.matrix_jdk
node = node_fixture()

CAUSES, CAUSES_JS = ORACLES / "Causes.java", ORACLES / "causes.js"
HUGE = "class Huge { static long run(long x) {\n" + "x = x * 31 + (x >>> 3) + 7;\n" * 600 + "return x; } }"
SHAPES = """const items = Array.from({ length: 9 }, (_, i) => ({ ['own' + i]: i, price: i }));
function priceOf(item) { return item.price; }
for (let sum = 0; ; ) for (let i = 0; i < 9; i++) sum = (sum + priceOf(items[i])) | 0;
"""


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    if not JDKS:
        pytest.skip("no JDK is installed")
    with Workspace(tmp_path_factory.mktemp("classes")) as work:
        (work.path / "Huge.java").write_text(HUGE)
        work.run(JDKS[0].home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-source", "8", "-target", "8", "-d", ".",
                 CAUSES, WORKLOADS / "Troubles.java", "Huge.java")
        return work.path


@pytest.fixture
def java(classes, matrix_jdk):
    """With -Xbatch, a busy machine cannot leave a method waiting for its compiler."""
    return [matrix_jdk.java, "-Xbatch", "-cp", classes]


def explain(work, *arguments):
    return json.loads(work.jitsight("explain", "--json", *arguments).stdout)


def findings_of(work, *command, warm=0.4, seconds=0.7, ready=False):
    work.attach(work.start_warm(*command, seconds=warm, ready=ready), seconds, "-e", "all")
    print(work.jitsight("explain").stdout)
    return explain(work)["findings"]


def place_of(finding):
    return finding["kind"], finding["function"], finding["line"]


def test_deoptimization(work, java):
    first = findings_of(work, *java, "Causes", "deopt", FOREVER, seconds=2)[0]
    assert place_of(first) == ("deopt", "Causes$Victim.pick", line_of(CAUSES, "The line of the deoptimization"))
    assert first["reason"] == "unstable_if" and "branch" in first["advice"]


def test_refusal_to_inline(work, java):
    first, = findings_of(work, *java, "Causes", "inline", FOREVER)
    assert (first["kind"], first["function"]) == ("not-inlined", "Causes.tooBigToInline")
    assert "348 bytes, limit 325" in first["summary"]
    assert first["places"][1]["line"] == line_of(CAUSES, "static long callsBig")


def test_call_with_many_targets(work, java):
    first, = findings_of(work, *java, "Causes", "mega", FOREVER)
    assert place_of(first) == ("megamorphic", "Causes.dispatch", line_of(CAUSES, "static int dispatch"))


def test_allocation(work, java):
    first = findings_of(work, *java, "-Xmn16m", "Causes", "alloc", FOREVER)[0]
    assert place_of(first) == ("alloc", "Causes.allocSixty", line_of(CAUSES, "void allocSixty"))
    assert first["reason"] == "byte[]" and "paused the program" in " ".join(first["evidence"])


def test_locks(work, java):
    target = work.start(*java, "Causes", "lock", FOREVER)

    def has_waited():
        work.jitsight("record", "-e", "all", "-d", "1", "-p", target.pid)
        return work.stacks("--event", "lock").total() > 500_000_000

    wait_until(has_waited, "the JVM to start")
    first = explain(work)["findings"][0]
    assert place_of(first) == ("lock", "Causes.waitOnMonitor", line_of(CAUSES, "void waitOnMonitor"))
    assert first["reason"] == "Causes$Ledger" and '"holder"' in " ".join(first["evidence"])


def test_method_too_large(work, java):
    first, = findings_of(work, *java, "Troubles", "huge", ready=True, seconds=0.3)
    assert place_of(first) == ("not-compiled", "Huge.run", 2) and "limit 8000" in first["summary"]
    assert explain(work, "--from", "100ms", "-t", "main|java")["findings"][0]["reason"] == first["reason"]


def test_full_code_cache(work, java):
    flags = "-Xcomp", "-XX:TieredStopAtLevel=3", "-XX:ReservedCodeCacheSize=3m", "-XX:-UseCodeCacheFlushing"
    target = work.start(*java, *flags, "Troubles", "crowded", stdout=subprocess.PIPE)
    assert "ready\n" in iter(target.stdout.readline, "")
    work.attach(target, 0.3, "-e", "all")
    first, = explain(work)["findings"]
    assert (first["kind"], first["function"]) == ("code-cache", "Troubles.crunch")


@pytest.mark.parametrize("program", [["Causes", "shares", FOREVER], ["Troubles", "healthy"]], ids=lambda it: it[1])
def test_a_healthy_program_has_none(work, java, program):
    assert findings_of(work, *java, *program, warm=0.1, seconds=1) == []


def test_deoptimization_in_node(work, node):
    first = findings_of(work, node.program, CAUSES_JS, "deopt", FOREVER, warm=0.2, seconds=1.5)[0]
    assert (*place_of(first), first["reason"]) == ("deopt", "victim", 1, "wrong map")


def test_allocation_in_node(work, node):
    first = findings_of(work, node.program, CAUSES_JS, "alloc", FOREVER, warm=0.2)[0]
    assert place_of(first) == ("alloc", "allocSixty", line_of(CAUSES_JS, "function allocSixty"))


def test_access_with_many_shapes(work, node):
    (work.path / "shapes.js").write_text(SHAPES)
    first, = findings_of(work, node.program, "shapes.js", warm=0.2, seconds=0.4)
    assert place_of(first) == ("megamorphic", "priceOf", 2) and "price" in first["summary"]
    text = work.jitsight("explain").stdout
    assert "shapes.js:2  priceOf" in text and "Try: " in text


def test_old_and_damaged_recordings(work):
    whole = (ROOT / "tests/recordings/v1.rec").read_bytes()
    for size in len(whole), len(whole) // 2:
        (work.path / "jitsight.rec").write_bytes(whole[:size])
        assert "lock" in explain(work)["missing_events"]
        assert "record -e all" in " ".join(work.jitsight("explain").stdout.split())
