"""Markers for what HotSpot's compilers decide: those that sampled code shows, and those of `-e jit`."""
import json
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest

import test_java
from harness import (FOREVER, JITSIGHT, ORACLES, WORKLOADS, Workspace, line_of, start_recorder, stop_recorder,
                     wait_until)
from test_java import JDKS

jdk, any_jdk, matrix_jdk = test_java.jdk, test_java.any_jdk, test_java.matrix_jdk  # Fixtures.
pytestmark = pytest.mark.skipif(not JDKS, reason="no JDK is installed")

CAUSES, DECISIONS = ORACLES / "Causes.java", WORKLOADS / "Decisions.java"
FLAGS = ("-Xbatch", "-XX:-OmitStackTraceInFastThrow", "-XX:CompileCommand=quiet",
         "-XX:CompileCommand=exclude,Decisions::excluded", "-XX:CompileCommand=dontinline,Decisions::kept")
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


def start(work, classes, jdk, mode, *flags, **options):
    for file in classes.glob("*.class"):
        shutil.copy(file, work.path)
    return work.start_ready(jdk.java, *FLAGS, *flags, "Decisions", mode, stdin=subprocess.PIPE, **options)


def markers(work, *kinds, recording="jitsight.rec"):
    """Those about the workloads' own methods."""
    return [marker for marker in work.report("--markers", recording)["markers"]
            if marker["kind"] in (kinds or KINDS) and re.match(r"Causes|Decisions|Huge", marker["function"])]


def site_of(marker):
    place = marker["caller"] if marker["kind"] == "not-inlined" else marker
    return place["function"], place["line"]


def facts(found):
    return {(marker["kind"], marker["function"], site_of(marker)): marker["labels"] for marker in found}


BIG_CALL = ("not-inlined", "Causes.tooBigToInline", ("Causes.callsBig", line_of(CAUSES, "static long callsBig")))
TOO_LARGE = ("not-compiled", "Huge.run", ("Huge.run", 2))
SHOWN_BY_CODE = {
    BIG_CALL: {"reason": "too big to inline", "compiler": "C2", "size": "348", "limit": "325"},
    TOO_LARGE: {"reason": "too large to compile", "size": str(HUGE_SIZE), "limit": "8000"},
    ("not-compiled", "Decisions.excluded", ("Decisions.excluded", line_of(DECISIONS, "int excluded("))):
        {"reason": "marked not compilable"},
    ("megamorphic", "Decisions.scaleAny", ("Decisions.scaleAny", line_of(DECISIONS, "// Four classes"))):
        {"reason": "virtual call", "property": "Decisions$Shape.scale"},
    ("megamorphic", "Causes.dispatch", ("Causes.dispatch", line_of(CAUSES, "static int dispatch"))):
        {"reason": "interface call", "property": "java.util.function.IntUnaryOperator.applyAsInt"},
}


def test_a_warm_jvm_shows_its_decisions_with_no_probe(work, classes, jdk):
    work.attach(start(work, classes, jdk, "loop"), 0.5, "-F", 4999)
    found = markers(work)
    assert facts(found) == SHOWN_BY_CODE
    assert len(found) == len(SHOWN_BY_CODE)


def test_limits_are_the_jvms_own(work, classes, any_jdk):
    target = start(work, classes, any_jdk, "loop", "-XX:FreqInlineSize=340", "-XX:-DontCompileHugeMethods")
    work.attach(target, 0.4, "-F", 4999)
    found = facts(markers(work))
    assert found[BIG_CALL]["limit"] == "340"
    assert TOO_LARGE not in found
