"""Markers for what HotSpot's compilers decide: those that sampled code shows, and those of `-e jit`."""
import json
import re
import shutil
import subprocess

import pytest

import test_java
from harness import ORACLES, WORKLOADS, Workspace, let_run, line_of, start_recorder, stop_recorder, wait_until
from production import recordings
from test_java import JDKS

jdk, any_jdk, matrix_jdk = test_java.jdk, test_java.any_jdk, test_java.matrix_jdk  # Fixtures.
pytestmark = pytest.mark.skipif(not JDKS, reason="no JDK is installed")

CAUSES, DECISIONS = ORACLES / "Causes.java", WORKLOADS / "Decisions.java"
FLAGS = ("-Xbatch", "-XX:-OmitStackTraceInFastThrow", "-XX:CompileCommand=quiet",
         "-XX:CompileCommand=exclude,Decisions::excluded", "-XX:CompileCommand=dontinline,Decisions::kept",
         "-XX:CompileCommand=exclude,Decisions::warmUpChecks", "-XX:CompileCommand=exclude,Decisions::pass*")
KINDS = ("deopt", "not-inlined", "not-compiled", "megamorphic")
HUGE = "class Huge { static long run(long x) {\n" + "x = x * 31 + (x >>> 3) + 7;\n" * 600 + "return x; } }"
HUGE_SIZE = 600 * 14 + 2


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("classes")) as work:
        (work.path / "Huge.java").write_text(HUGE)
        work.run(JDKS[0].home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-source", "8", "-target", "8", "-d", ".",
                 CAUSES, DECISIONS, "Huge.java")
        return work.path


def start(work, classes, jdk, mode, *flags):
    return work.start_ready(jdk.java, *FLAGS, *flags, "-cp", classes, "Decisions", mode, stdin=subprocess.PIPE)


def markers(work, *kinds, recording="jitsight.rec"):
    """Those about the workloads' own methods. The recording may have yet to begin."""
    result = work.jitsight("report", "--markers", "--json", recording, status=None)
    return [marker for marker in (json.loads(result.stdout)["markers"] if result.returncode == 0 else ())
            if marker["kind"] in (kinds or KINDS) and re.match(r"Causes|Decisions|Huge", marker["function"])]


def site_of(marker):
    place = marker["caller"] if marker["kind"] == "not-inlined" else marker
    return place["function"], place["line"]


def facts(found):
    return {(marker["kind"], marker["function"], site_of(marker)): marker["labels"] for marker in found}


BIG_CALL = ("not-inlined", "Causes.tooBigToInline", ("Causes.callsBig", line_of(CAUSES, "static long callsBig")))
VIRTUAL_CALL = ("megamorphic", "Decisions.scaleAny", ("Decisions.scaleAny", line_of(DECISIONS, "// Four classes")))
SHOWN_BY_CODE = {
    BIG_CALL: {"reason": "too big to inline", "compiler": "C2", "size": "348", "limit": "325"},
    ("not-compiled", "Huge.run", ("Huge.run", 2)):
        {"reason": "too large to compile", "size": str(HUGE_SIZE), "limit": "8000"},
    ("not-compiled", "Decisions.excluded", ("Decisions.excluded", line_of(DECISIONS, "int excluded("))):
        {"reason": "marked not compilable"},
    VIRTUAL_CALL: {"reason": "virtual call", "property": "Decisions$Shape.scale"},
    ("megamorphic", "Causes.dispatch", ("Causes.dispatch", line_of(CAUSES, "static int dispatch"))):
        {"reason": "interface call", "property": "java.util.function.IntUnaryOperator.applyAsInt"},
}


def test_a_warm_jvm_shows_its_decisions_with_no_probe(work, classes, jdk):
    work.attach(start(work, classes, jdk, "loop"), 0.5, "-F", 4999)
    found = markers(work)
    assert facts(found) == SHOWN_BY_CODE
    assert len(found) == len(SHOWN_BY_CODE)


def test_a_call_with_many_targets_needs_no_sample_in_its_stub(work, classes, jdk):
    """With no safepoint, an older JDK leaves the call on its way through the inline cache buffer."""
    target = start(work, classes, jdk, "slow", "-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0")
    work.attach(target, 0.3)
    assert facts(markers(work)) == {VIRTUAL_CALL: SHOWN_BY_CODE[VIRTUAL_CALL]}


def test_the_jvms_options_count_in_each_rotated_recording(work, classes, any_jdk):
    if any_jdk.version == 8:
        pytest.skip("JDK 8 has no compiler directives")
    (work.path / "directives").write_text('[{ match: "Decisions.callsKept", c2: { Exclude: true } }]')
    target = start(work, classes, any_jdk, "loop", "-XX:FreqInlineSize=340", "-XX:-DontCompileHugeMethods",
                   "-XX:+UnlockDiagnosticVMOptions", "-XX:-DisplayVMOutput", "-XX:CompilerDirectivesFile=directives",
                   "-XX:CompileCommand=dontinline,Decisions::callsKept")
    recorder = start_recorder(work, "-p", target.pid, "-F", 4999, "--rotate", "200ms", output="out")
    let_run(target.pid, 0.6)
    stop_recorder(recorder)

    periods = [facts(markers(work, recording=path)) for path in recordings(work)]
    limits = [found[BIG_CALL]["limit"] for found in periods if BIG_CALL in found]
    assert len(limits) >= 2 and set(limits) == {"340"}
    assert {function: labels["reason"] for found in periods for (kind, function, _), labels in found.items()
            if kind == "not-compiled"} == {"Decisions.excluded": "marked not compilable",
                                           "Decisions.callsKept": "marked not compilable by C2"}


def tell(target, command):
    print(command, end="", file=target.stdin, flush=True)
    assert target.stdout.readline() == "ready\n"


def attach_probes(work, target):
    """Gives the recorder once its probes are seen to fire."""
    recorder = start_recorder(work, "-p", target.pid, "-e", "jit")
    wait_until(lambda: tell(target, "z") or markers(work, "deopt"), "the first deoptimization")
    return recorder


def refusals_in_late(work):
    return {(marker["function"], marker["caller"]["line"]): marker["labels"] for marker in markers(work, "not-inlined")
            if marker["caller"]["function"] == "Decisions.late" and marker["reason"] != "too big to inline"}


def test_probes_give_hotspots_reasons(work, classes, jdk):
    target = start(work, classes, jdk, "obey")
    recorder = attach_probes(work, target)

    # No other compilation may follow until this one has been read.
    tell(target, "c")
    if jdk.version > 8:
        wait_until(lambda: len(refusals_in_late(work)) >= 2, "the refusals")
    tell(target, "s")
    tell(target, "n")
    stop_recorder(recorder)

    assert refusals_in_late(work) == ({} if jdk.version == 8 else {
        ("Causes.tooBigToInline", line_of(DECISIONS, "// Too big")):
            {"reason": "hot method too big", "compiler": "C2", "size": "348", "limit": "325"},
        ("Decisions.kept", line_of(DECISIONS, "// Forbidden")):
            {"reason": "disallowed by CompileCommand", "compiler": "C2"},
    })

    deopts = markers(work, "deopt")
    [surprise] = [marker for marker in deopts if marker["function"] == "Decisions.sign"]
    assert surprise["line"] == line_of(DECISIONS, "// Never, until")
    assert surprise["labels"] == {"reason": "unstable_if", "action": "reinterpret"}
    assert (surprise["caller"]["function"], surprise["count"]) == ("Decisions.signPlusOne", 1)

    # A check that keeps failing has fewer markers than failures, and they leave out at most a 32nd.
    storm = [marker for marker in deopts if marker["function"] == "Decisions.length"]
    assert {marker["reason"] for marker in storm} == {"null_check"}
    assert len(storm) < 200 and 400 - 400 // 32 <= sum(marker["count"] for marker in storm) <= 400


def test_an_ordinary_user_launches_with_probes(work, classes, any_jdk, tmp):
    shutil.copytree(classes, tmp, dirs_exist_ok=True)
    tmp.chmod(0o777)
    work.as_nobody("record", "-e", "jit", "--", any_jdk.java, "-Xbatch", "-cp", tmp, "Causes", "deopt", 2)
    found = {(marker["line"], marker["reason"]) for marker in markers(work, "deopt")
             if marker["function"] == "Causes$Victim.pick"}
    assert found == {(line_of(CAUSES, "The line of the deoptimization"), "unstable_if")}


def test_a_healthy_program_has_no_lasting_marker(work, classes, matrix_jdk):
    work.jitsight("record", "-e", "jit", "--", matrix_jdk.java, "-cp", classes, "Causes", "shares", 1)
    assert not markers(work, "not-compiled", "megamorphic")
    assert not [marker for marker in markers(work, "not-inlined") if "too big to" in marker["reason"]]
