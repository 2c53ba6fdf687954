"""A JVM's collections, safepoints and full code cache, of which every recording has markers."""
import re
from collections import Counter

import pytest

from garbage import Garbage, collector_flags, each_collector, garbage_classes, markers  # noqa: F401 (fixtures)
from harness import need, start_recorder, stop_recorder, wait_until
from runtimes import warnings
from test_java import JDKS, any_jdk, jdk, matrix_jdk, private_copy, pytestmark  # noqa: F401 (fixtures)

ROUNDS = 4  # Of Garbage.pauses, each with a System.gc() and a thread dump.

# However late the recorder is, no operation is then overwritten.
LONG_LOG = ("-XX:+UnlockDiagnosticVMOptions", "-XX:LogEventsBufferEntries=1000")


def log_flag(jdk):  # noqa: F811
    return "-Xloggc:gc.log" if jdk.version == 8 else "-Xlog:gc,gc+phases:file=gc.log"


def logged_pauses(work):
    """Their lengths in nanoseconds."""
    text = (work.path / "gc.log").read_text()
    return ([float(ms) * 1e6 for ms in re.findall(r"Pause .* ([\d.]+)ms$", text, re.M)] or
            [float(s) * 1e9 for s in re.findall(r"\[(?:Full )?GC (?!concurrent).* ([\d.]+) secs\]", text)])


def count_by(found, key):
    counts = Counter()
    for marker in found:
        counts[marker["labels"].get(key)] += marker["count"]
    return counts


def record_pauses(work, jdk, classes, *flags, options=()):  # noqa: F811
    """Gives the collections that the JVM logged meanwhile."""
    target = Garbage(work, jdk, classes, log_flag(jdk), *flags)
    earlier = len(logged_pauses(work))
    target.record("pauses", *options)
    return logged_pauses(work)[earlier:]


def assert_agree(collections, logged):
    assert sum(marker["count"] for marker in collections) == len(logged)
    # A concurrent collector's pause may be a few microseconds, and the log has some of its own work in it.
    assert sum(marker["duration_ns"] for marker in collections) == pytest.approx(sum(logged), rel=0.2,
                                                                                 abs=20_000 * len(logged))


def assert_enclose(collections, logged):
    """Without the collector's counters, a pause is its whole operation, with the time to its safepoint."""
    assert sum(marker["count"] for marker in collections) == len(logged)
    assert sum(marker["duration_ns"] for marker in collections) >= sum(logged)


@each_collector(JDKS)
def test_pauses_agree_with_the_log(work, garbage_classes, jdk, collector):  # noqa: F811
    flags = collector_flags(work, jdk, collector)
    logged = record_pauses(work, jdk, garbage_classes, *flags, *LONG_LOG, "-XX:+PerfDisableSharedMem")
    collections = markers(work, "gc")
    has_counters = (jdk.version, collector) != (11, "Z")
    (assert_agree if has_counters else assert_enclose)(collections, logged)
    assert max(collections, key=lambda marker: marker["start_ns"])["reason"] == "System.gc()"
    assert None not in count_by(collections, "collector")
    assert count_by(markers(work, "safepoint"), "reason")["ThreadDump"] == ROUNDS
    assert not markers(work, "code-cache")


def test_launch_by_an_ordinary_user_has_each_pause_at_its_time(work, garbage_classes):  # noqa: F811
    work.as_nobody("record", "--", need("java"), "-XX:+UseG1GC", "-Xlog:gc:file=gc.log:uptimenanos",
                   "-cp", garbage_classes, "Causes", "pause", 2)
    collections = markers(work, "gc")
    assert_agree(collections, logged_pauses(work))
    assert {(marker["reason"], marker["labels"]["collector"]) for marker in collections} == {("System.gc()", "G1 full")}
    logged_ends = [int(ns) for ns in re.findall(r"^\[(\d+)ns\] .* Pause ", (work.path / "gc.log").read_text(), re.M)]
    shifts = [marker["start_ns"] + marker["duration_ns"] - end for marker, end in zip(collections, logged_ends)]
    assert max(shifts) - min(shifts) < 50e6


def test_pauses_that_overflow_the_log_are_all_counted(work, garbage_classes, jdk):  # noqa: F811
    logged = record_pauses(work, jdk, garbage_classes, "-XX:+UseSerialGC", "-Xmn512k")
    collections = markers(work, "gc")
    assert_agree(collections, logged)
    assert len(collections) < len(logged)


def test_without_counters_the_operations_tell(work, garbage_classes, any_jdk):  # noqa: F811
    logged = record_pauses(work, any_jdk, garbage_classes, "-XX:+UseSerialGC", *LONG_LOG, "-XX:-UsePerfData")
    assert_enclose(markers(work, "gc"), logged)
    assert count_by(markers(work, "safepoint"), "reason")["ThreadDump"] == ROUNDS


def test_without_symbols_the_counters_tell(work, garbage_classes, any_jdk):  # noqa: F811
    stripped, libjvm = private_copy(any_jdk, work)
    work.run(need("strip"), "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libjvm)
    logged = record_pauses(work, stripped, garbage_classes, "-XX:+UseSerialGC", options=("-e", "cpu,alloc"))
    assert any("-e alloc lacks" in text and "not stripped" in text for text in warnings(work))
    assert_agree(markers(work, "gc"), logged)
    safepoints = count_by(markers(work, "safepoint"), "reason")
    assert list(safepoints) == [None] and safepoints[None] >= ROUNDS


def test_each_period_tells_of_a_code_cache_that_filled_before(work, garbage_classes, matrix_jdk):  # noqa: F811
    # Where the cache has parts, the JVM's own stubs keep their room.
    sizes = (["-XX:ReservedCodeCacheSize=2496k"] if matrix_jdk.version == 8 else
             ["-XX:+SegmentedCodeCache", "-XX:ReservedCodeCacheSize=8m", "-XX:ProfiledCodeHeapSize=64k",
              "-XX:NonProfiledCodeHeapSize=1m"])
    target = Garbage(work, matrix_jdk, garbage_classes, "-Xcomp", "-XX:TieredStopAtLevel=1",
                     "-XX:-UseCodeCacheFlushing", *sizes)
    heap = re.search(r"warning: (.*) is full", target.printed)[1]
    size = int(re.search(rf"^{heap}: size=(\d+)Kb", target.printed, re.M)[1]) << 10
    recorder = start_recorder(work, "-p", target.process.pid, "--rotate", "500ms", output="out")
    wait_until(lambda: len([*work.path.glob("out/*.rec")]) > 3, "three periods")
    stop_recorder(recorder)
    for period in sorted(work.path.glob("out/*.rec"))[1:3]:
        [marker] = markers(work, "code-cache", period)
        assert marker["reason"] == "full, so compilation is off for good"
        assert (marker["labels"].get("heap", "CodeCache"), int(marker["labels"]["size"])) == (heap, size)


@pytest.mark.parametrize("fullness, reasons", [(0.65, []), (0.85, ["nearly full"])])
def test_nearly_full_code_cache(work, garbage_classes, any_jdk, fullness, reasons):  # noqa: F811
    # With no compiler, each run needs the same room.
    flags = ["-Xint", "-XX:-SegmentedCodeCache", "-XX:InitialCodeCacheSize=512k"]
    summary = work.run(any_jdk.java, *flags, "-XX:+PrintCodeCache", "-cp", garbage_classes, "Garbage", input="none\n",
                       status=None).stdout
    used = int(re.search(r" used=(\d+)Kb", summary)[1])
    Garbage(work, any_jdk, garbage_classes, *flags, f"-XX:ReservedCodeCacheSize={used / fullness:.0f}k").record(None)
    assert [marker["reason"] for marker in markers(work, "code-cache")] == reasons
