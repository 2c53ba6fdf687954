"""Inlined frames of Java code that has positions only at calls, and of code whose positions are partly stray."""
import json

import pytest

from harness import BUILD, FOREVER, ORACLES, WORKLOADS, Workspace, matrix, require_samples
from test_java import H2_JAR, JDKS, any_jdk, jdk, matrix_jdk  # noqa: F401 (fixtures)

# flake8: noqa: F811 (fixtures)

pytestmark = pytest.mark.skipif(not JDKS, reason="no JDK is installed")
in_matrix = pytest.mark.skipif(not matrix("jdk"), reason="runs in `make matrix`")

EXACT = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")
NO_POLLS = "-XX:+UseSerialGC"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("classes")) as work:
        work.run(JDKS[0].home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-source", "8", "-target", "8", "-d", ".",
                 ORACLES / "Shares.java", ORACLES / "Inlined.java", WORKLOADS / "H2Loop.java")
        return work.path


@pytest.fixture
def attach_warm(work, classes):
    """With -Xbatch, compiling takes a known amount of CPU time."""
    def attach(jdk, *arguments):
        target = work.start_warm(jdk.java, "-Xbatch", "-cp", classes, *arguments, FOREVER, seconds=0.7)
        return work.attach(target, 0.2, "-F", 4999)
    return attach


def under(stacks, caller):
    chosen = stacks.where(lambda stack: caller in stack)
    require_samples(chosen.total(), 300, stacks.most_common(5))
    return chosen


def test_bystander_is_not_blamed(jdk, attach_warm, work):
    stacks = under(attach_warm(jdk, "Shares"), "Shares.batch")
    assert stacks.share(lambda stack: "Shares.bystander" in stack) < 0.02
    assert stacks.share(lambda stack: "[inlined]" in stack) > 0.9
    assert "--recompile" in work.summary
    info = work.info()
    assert info["inlined"] > 0.8 * info["samples"]

    hottest = work.functions()[0]
    assert (hottest["name"], hottest["file"]) == ("[inlined]", "Shares.java")
    assert f"[inlined] {hottest['signature']}" in work.jitsight("report").stdout and "in Shares." in hottest["signature"]
    listing, = (code for function in work.annotations("Shares.batch") for code in function["compilations"]
                if code["total"] > 0.8 * info["samples"])
    assert max(listing["instructions"], key=lambda row: row["self"])["source"][0]["name"] == "[inlined]"

    guessed = under(work.stacks("--guess-inlining"), "Shares.batch")
    assert guessed.share(lambda stack: "Shares.bystander" in stack) > 0.5
    assert "guesses" in work.jitsight("diff", "--guess-inlining", "jitsight.rec", "jitsight.rec").stdout


@pytest.mark.parametrize("mode, collector", [
    ("alone", NO_POLLS),
    *(pytest.param(mode, collector, marks=in_matrix) for mode in ("guarded", "looping", "boxing")
      for collector in (NO_POLLS, "-XX:+UseG1GC"))])
def test_time_is_named_or_marked(matrix_jdk, attach_warm, mode, collector):
    stacks = under(attach_warm(matrix_jdk, collector, "Inlined", mode), f"Inlined.{mode}")
    assert stacks.share(lambda stack: stack[stack.index(f"Inlined.{mode}") + 1:][:1] in
                        [("Inlined.grind",), ("[inlined]",)]) > 0.9


def test_a_loop_without_calls_is_not_marked(any_jdk, attach_warm):
    flags = ["-XX:+UseG1GC", "-XX:+UseCountedLoopSafepoints"]
    stacks = under(attach_warm(any_jdk, *flags, "Inlined", "own"), "Inlined.own")
    assert stacks.share(lambda stack: "[inlined]" in stack) < 0.1


@in_matrix
def test_a_method_without_calls_is_not_marked(any_jdk, attach_warm):
    flags = [NO_POLLS, "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Inlined::grind"]
    stacks = under(attach_warm(any_jdk, *flags, "Inlined", "alone"), "Inlined.grind")
    assert not stacks.where(lambda stack: "[inlined]" in stack)


def test_boxing_does_not_take_the_time_of_its_neighbours(matrix_jdk, attach_warm):
    stacks = under(attach_warm(matrix_jdk, *EXACT, "-XX:+UseG1GC", "Inlined", "boxing"), "Inlined.boxing")
    assert stacks.share(lambda stack: "Inlined.box" in stack) < 0.1
    assert stacks.share(lambda stack: "Inlined.grind" in stack) > 0.8


@in_matrix
def test_frames_of_h2_against_the_hidden_positions(matrix_jdk, classes, work):
    if matrix_jdk.version < 21 or not H2_JAR.exists():
        pytest.skip("needs H2, and a JDK that does not misplace the positions to compare with")
    target = work.start_warm(matrix_jdk.java, *EXACT, "-cp", f"{H2_JAR}:{classes}", "H2Loop", 10**6, seconds=15)
    work.attach(target, 5, "-F", 2999)
    score = json.loads(work.run(BUILD / "bench/inlining", "jitsight.rec").stdout)
    require_samples(score["samples"], 3000)
    judged = score["samples"] / work.info()["samples"]
    assert score["wrong"] * judged <= 0.05 < score["guess_wrong"] * judged, score
    assert score["kept"] >= 0.8, score
