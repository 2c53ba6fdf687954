"""The JFR export, as each JDK's own jfr tool reads it."""
import json
import re
import struct
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import datetime
from decimal import Decimal

import pytest

import made_up
from harness import JITSIGHT, ORACLES, ROOT, TIMEOUT, Stacks, Workspace, line_of, require_samples
from jitfiles import PID, SAMPLE, USER, PerfData
from test_exports import SMALL
from test_java import JDKS

MS = 1_000_000
MADE_UP_START = 1_700_000_000 * 10**9
OLD_RECORDINGS = ROOT / "tests/recordings"
LOCKS = "java/util/concurrent/locks"
TYPE = r"\[*(?:[BCDFIJSZ]|L[^.;\[/]+(?:/[^.;\[/]+)*;)"
DESCRIPTOR = re.compile(rf"\((?:{TYPE})*\)(?:V|{TYPE})")

READERS = [jdk for jdk in JDKS if jdk.version >= 17]
pytestmark = pytest.mark.skipif(not READERS, reason="no JDK 17 or later is installed")
each_jdk = pytest.mark.parametrize("jdk", READERS, ids=str)


def jfr(work, *arguments, jdk=None):
    tool = (jdk or READERS[-1]).home / "bin/jfr"
    result = work.run(tool, "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", *arguments, env={"LC_ALL": "C.UTF-8"})
    assert result.stderr == ""
    return result.stdout


def read(work, path, depth=100, jdk=None):
    """The values of the events, by the last word of their type."""
    events = defaultdict(list)
    for event in json.loads(jfr(work, "print", "--json", "--stack-depth", depth, path, jdk=jdk))["recording"]["events"]:
        events[event["type"].rpartition(".")[2]].append(event["values"])
    return events


def export(work, *arguments, depth=100):
    work.messages = work.jitsight("export", "-o", "out.jfr", *arguments).stderr
    return read(work, "out.jfr", depth)


def ns(duration):
    hours, minutes, seconds = re.fullmatch(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?", duration).groups("0")
    return int((3600 * int(hours) + 60 * int(minutes) + Decimal(seconds)) * 10**9)


def start_ns(event):
    minute, seconds = re.fullmatch(r"(.{16})(?::([\d.]+))?Z", event["startTime"]).groups("0")
    return int((int(datetime.fromisoformat(minute + "Z").timestamp()) + Decimal(seconds)) * 10**9)


def frames(event):
    return event["stackTrace"]["frames"]


def method(frame):
    return frame["method"]["type"]["name"], frame["method"]["name"]


def sums(events, key, value=lambda event: ns(event["duration"])):
    counts = Counter()
    for event in events:
        counts[key(event)] += value(event)
    return counts


def settings(events):
    return {setting["name"]: setting["value"] for setting in events["ActiveSetting"]}


def totals(events):
    return {"cpu": len(events["ExecutionSample"]),
            "alloc": sum(event["weight"] for event in events["ObjectAllocationSample"]),
            "lock": sum(ns(event["duration"]) for event in events["JavaMonitorEnter"] + events["ThreadPark"]),
            "off-cpu": sum(ns(event["duration"]) for event in events["OffCpu"])}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The events of made_up_events.c, written to a pipe."""
    with Workspace(tmp_path_factory.mktemp("shop")) as work:
        made_up.record_events(work, "jitsight.rec", "lossy")
        result = subprocess.run([JITSIGHT, "export", "-f", "jfr"], cwd=work.path, capture_output=True, check=True,
                                timeout=TIMEOUT)
        assert b"off-cpu" in result.stderr and b"jitsight.OffCpu" in result.stderr
        (work.path / "out.jfr").write_bytes(result.stdout)
        yield read(work, "out.jfr")


def test_each_event_keeps_its_total(shop):
    assert totals(shop) == {"cpu": 1000, "alloc": 1000 * MS, "lock": 400 * MS, "off-cpu": 10_000 * MS}
    assert sums(shop["OffCpu"], lambda event: event["wait"]) == {"blocked": 9800 * MS, "queueing": 200 * MS}
    assert [note["text"] for note in shop["Note"] if note["warning"]] == ["1714 samples were lost while recording"]


def test_allocations_have_their_class_and_end_at_the_site(shop):
    def site(event):
        return event["objectClass"]["name"], *method(frames(event)[0]), event["stackTrace"]["truncated"]

    assert sums(shop["ObjectAllocationSample"], site, lambda event: event["weight"] // MS) == {
        ("[B", "java/util/Arrays", "copyOf", False): 600, ("Shop$Order", "Shop", "order", False): 300,
        (" [unknown]", "Shop", "order", True): 100}


def test_locks_are_monitors_or_parks(shop):
    assert sums(shop["JavaMonitorEnter"], lambda e: (e["monitorClass"]["name"], e["previousOwner"]["javaName"])) == {
        ("Shop$Ledger", "a\\x1bb"): 300 * MS}
    assert sums(shop["ThreadPark"], lambda event: event["parkedClass"]["name"]) == {"ReentrantLock": 100 * MS}
    # A sample stands for the time before it.
    assert sorted(start_ns(event) - MADE_UP_START for event in shop["ThreadPark"])[1:3] == [90 * MS, 190 * MS]


@pytest.mark.parametrize("lock, kind, name, package", [
    ("a.b.Cart[][]", "JavaMonitorEnter", "[[La/b/Cart;", "a/b"),
    ("a.Cart.class", "JavaMonitorEnter", "a/Cart.class", "a"),
    ("[a.;[]", "JavaMonitorEnter", " [a/;[]", " [a"),
    (f"{LOCKS.replace('/', '.')}.StampedLock", "ThreadPark", f"{LOCKS}/StampedLock", LOCKS),
])
def test_class_of_a_lock(work, lock, kind, name, package):
    [event] = read(work, made_up.export(work, "jfr", "causes", "0", lock), depth=0)[kind]
    found = event.get("monitorClass") or event["parkedClass"]
    assert (found["name"], found["package"]["name"]) == (name, package)


def test_markers_and_times(shop):
    assert [(start_ns(event) - MADE_UP_START, ns(event["longestPause"]), event["cause"], event["name"])
            for event in shop["GarbageCollection"]] == [
        (100 * MS, 5 * MS, "Allocation Failure", "Copy"),
        *((at * MS, 10 * MS, "Allocation Failure", "") for at in (600, 610, 620))]
    assert [event["gcId"] for event in shop["GCPhasePause"]] == [event["gcId"] for event in shop["GarbageCollection"]]
    assert [(*method(event), event["lineNumber"], event["reason"]) for event in shop["Deoptimization"]] == 2 * [
        ("Shop", "price", 9, "unstable_if")]
    assert [(event["kind"], event["labels"]) for event in shop["Marker"]] == [
        ("not-inlined", "limit=325, reason=hot method too big, size=348")]
    [recording] = shop["ActiveRecording"]
    assert (recording["name"], start_ns(recording), ns(recording["recordingDuration"])) == (
        "shop", MADE_UP_START, 1000 * MS)
    assert settings(shop)["period"] == "1000000 ns"


def test_filters_apply(work):
    made_up.record_events(work)
    events = export(work, "--event", "lock", "--from", "0.5")
    assert totals(events) == {"cpu": 0, "alloc": 0, "lock": 150 * MS, "off-cpu": 0} and work.messages == ""
    assert start_ns(events["ActiveRecording"][0]) == MADE_UP_START + 500 * MS
    assert b"copyOf" not in (work.path / "out.jfr").read_bytes()

    events = export(work, "--event", "lock", "--only", "Shop.book")
    assert sums(events["ThreadPark"], lambda event: tuple(map(method, frames(event)))) == {
        (("Shop", "book"),): 100 * MS}

    assert set(export(work, "--from", "1h")) <= {"ActiveRecording", "ActiveSetting", "OSInformation", "Marker"}


def test_frames_of_other_languages_and_wall_time(work):
    samples = read(work, made_up.export(work, "jfr", "small", *made_up.HOSTILE_NAMES))["ExecutionSample"]
    assert Stacks(tuple(method(frame)[1] for frame in reversed(frames(sample))) for sample in samples) == (
        SMALL + Stacks({(name,): 10 for name in made_up.HOSTILE_NAMES.values()}))
    seen = {(*method(frame), frame["lineNumber"], frame["type"]) for sample in samples for frame in frames(sample)}
    assert {("app.js", "run", 1, "Interpreted"), ("app.js", "run", 3, "JIT compiled"), ("app.js", "step", 7, "Inlined"),
            ("kernel", "futex_wait", -1, "Kernel"), ("", "main", -1, "Native"), ("", "[broken]", -1, "Unknown")} <= seen

    def owner(sample):
        return sample["sampledThread"]["group"]["name"], sample["sampledThread"]["osThreadId"], sample["state"]

    assert Counter(map(owner, samples)) == {
        ("app (pid 100)", 100, "STATE_RUNNABLE"): 650, ("app (pid 100)", 101, "STATE_RUNNABLE"): 200,
        ("app (pid 100)", 101, "STATE_SLEEPING"): 100, ("__proto__ (pid 200)", 200, "STATE_RUNNABLE"): 160}


def test_no_name_passes_for_a_descriptor(work):
    """Each of these is a function's name and its file."""
    names = ["[id].js", "pages/[L", "a;[[].java", "..java", "a.[b.java", "x[].java"]
    path = made_up.export(work, "jfr", "small", *names)
    printed = {line.strip() for line in jfr(work, "print", path).splitlines()}
    assert {f"{name}() line: 1" for name in ("[id].js.[id].js", "[L.pages/[L")} <= printed
    assert {f"{name}(?) line: 1" for name in names[2:]} <= printed


def test_namesakes_in_other_languages_stay_apart(work):
    for folder in "ab":
        (work.path / folder).mkdir()
        (work.path / folder / "views.py").write_text(
            "from time import process_time as now\n"
            "def handler():\n    end = now() + 0.2\n    while now() < end: sum(range(9999))")
    work.jitsight("record", "--", sys.executable, "-c", "import a.views, b.views; a.views.handler(); b.views.handler()")
    seen = {method(frame) for sample in export(work, depth=20)["ExecutionSample"] for frame in frames(sample)}
    assert {(home, name) for home, name in seen if name.startswith("handler")} == {
        ("views.py", f"handler {folder}/views.py") for folder in "ab"}


def test_merged_recordings_of_cpu_and_wall_time(work):
    old = [OLD_RECORDINGS / name for name in ("v1.rec", "v1.rec", "v1-wall.rec")]
    work.jitsight("merge", "-o", "jitsight.rec", made_up.record_events(work, "shop.rec"), *old)
    events = export(work, depth=1)
    cpu, wall = work.report("--event", "cpu"), work.report("--event", "wall")
    assert len(events["ExecutionSample"]) == cpu["total"] and len(events["WallTime"]) == wall["samples"]
    assert "jitsight.WallTime" in work.messages and len(events["ActiveRecording"]) == len(work.info()["runs"])
    runs = [(start_ns(run), start_ns(run) + ns(run["recordingDuration"]) + MS) for run in events["ActiveRecording"]]
    assert all(any(start <= start_ns(sample) <= end for start, end in runs) for sample in events["ExecutionSample"])
    assert max(runs)[0] - min(runs)[0] > 86400 * 10**9


def add_weighted_samples(data, weights, pid=PID):
    for time, weight in enumerate(weights, start=10):
        data.record(SAMPLE, struct.pack("<Q2I2Q", 0x1000, pid, pid, time, weight), USER)
    return data


def test_a_sample_that_counts_for_several_is_repeated(work):
    add_weighted_samples(PerfData().start(1), [MS, 10 * MS, 3 * MS], pid=100).write(work.path)
    work.jitsight("merge", "-o", "jitsight.rec", made_up.record_events(work, "shop.rec"), "perf.data")
    samples = export(work, "--event", "cpu", depth=1)["ExecutionSample"]
    assert len(samples) == work.report()["total"] == 1014
    # Two processes had the same id.
    assert sorted(Counter(sample["sampledThread"]["osThreadId"] for sample in samples).values()) == [14, 1000]


def test_huge_weights_are_scaled_with_a_note(work):
    add_weighted_samples(PerfData().start(1), [1, 2**64 - 1, 2**63]).write(work.path)
    messages = work.jitsight("export", "-o", "out.jfr", "perf.data").stderr
    step = int(re.search(r"each stands for (\d+) samples of cpu", messages)[1])
    count = int(re.search(r"jdk.ExecutionSample +(\d+)", jfr(work, "summary", "out.jfr"))[1])
    assert count == work.report("perf.data")["total"] // step and 900_000 < count <= 1_000_000


def test_counters(work):
    work.jitsight("record", "-e", "page-faults,minor-faults", "-c", 5, "--", "sh", "-c", "true")
    events = export(work, depth=1)
    assert len(events["ExecutionSample"]) == work.report("--event", "page-faults")["total"] > 0
    assert settings(events)["event"] == "page-faults"
    assert sums(events["Count"], lambda event: event["event"], lambda event: event["count"]) == {
        "minor-faults": 5 * work.report("--event", "minor-faults")["samples"]}


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    """A JVM that waits for a monitor and for a lock, under every event."""
    with Workspace(tmp_path_factory.mktemp("causes")) as work:
        work.run(READERS[0].home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", ORACLES / "Causes.java")
        work.jitsight("record", "-e", "all", "--", READERS[0].java, "-XX:TLABSize=4k", "-XX:-ResizeTLAB", "Causes",
                      "lock", 1)
        work.jitsight("export", "-o", "out.jfr")
        work.totals = {event["event"].removesuffix("-clock"): work.report("--event", event["event"])["total"]
                       for event in work.info()["streams"] if event["event"] != "jit"}
        yield work


@each_jdk
def test_totals_of_a_jvm_equal_the_report(causes, jdk):
    require_samples(min(causes.totals["cpu"], causes.totals["lock"]), 1)
    assert Counter(totals(read(causes, "out.jfr", 0, jdk))) == Counter(causes.totals)
    assert re.search(rf"jdk.ExecutionSample +{causes.totals['cpu']} ", jfr(causes, "summary", "out.jfr", jdk=jdk))
    line = line_of(ORACLES / "Causes.java", "static void waitOnMonitor")
    assert f"Causes.waitOnMonitor() line: {line}\n" in jfr(causes, "print", "--stack-depth", 100, "out.jfr", jdk=jdk)


def test_methods_and_holders_of_a_jvm(causes):
    causes.jitsight("export", "--event", "lock", "-o", "locks.jfr")
    events = read(causes, "locks.jfr")
    require_samples(min(len(events["JavaMonitorEnter"]), len(events["ParkHolder"])), 1)
    methods = {(*method(frame), frame["method"]["type"]["package"]["name"], frame["method"]["descriptor"])
               for event in events["JavaMonitorEnter"] + events["ThreadPark"] for frame in frames(event)}
    assert all(DESCRIPTOR.fullmatch(descriptor) for *_, descriptor in methods)
    assert {("Causes", "main", "", "([Ljava/lang/String;)L?;"),
            ("jdk/internal/misc/Unsafe", "park", "jdk/internal/misc", "(ZJ)L?;"),
            (f"{LOCKS}/LockSupport", "park", LOCKS, "(Ljava/lang/Object;)L?;")} <= methods
    assert "libjvm.so" in {home for home, *_ in methods}
    assert f"{LOCKS}/ReentrantLock$NonfairSync" in {event["parkedClass"]["name"] for event in events["ThreadPark"]}
    holders = [event["previousOwner"] for event in events["JavaMonitorEnter"] if event["previousOwner"]]
    assert "holder" in {holder["javaName"] for holder in holders if holder["osThreadId"]}
    assert "holder" in {event["holder"]["javaName"] for event in events["ParkHolder"]}


def test_views_of_the_jfr_tool(work):
    if READERS[-1].version < 21:
        pytest.skip("`jfr view` needs JDK 21 or later")
    made_up.record_events(work)
    work.jitsight("export", "-o", "out.jfr")
    for view, row in {"hot-methods": r"Shop.price\(\?\) +700 ", "allocation-by-class": r"byte\[\] +60.00%",
                      "contention-by-site": r"Shop.pay\(\?\) +3 +100 ms"}.items():
        assert re.search(row, jfr(work, "view", view, "out.jfr"))
