"""The readers, on the recording of made_up_events.c, which has several events and markers."""
import json
import re
from xml.etree import ElementTree

import pytest

import made_up
from harness import ROOT, Stacks
from profile_store import fields, otlp_message, packed, parca_series, pyroscope_series
from test_exports import SVG, firefox_profiler, parse_pprof, read_otlp_by_wire, read_speedscope
from test_push import direct, is_spool_empty, push_until, read_series, store  # noqa: F401 (fixtures)

MB = MS = 1_000_000
TOTALS = {"cpu": 1000, "alloc": 1000 * MB, "lock": 400 * MS, "off-cpu": 10_000 * MS}
TYPES = {"alloc": ("alloc_space", "bytes"), "lock": ("delay", "nanoseconds"), "off-cpu": ("off_cpu", "nanoseconds")}


@pytest.fixture(autouse=True)
def recording(work):
    made_up.record_events(work)


def as_json(work, *arguments):
    return json.loads(work.jitsight(*arguments, "--json").stdout)


def has_row(text, *cells):
    return re.search(r"^ *" + " +".join(map(re.escape, cells)) + "$", text, re.M)


def test_cpu_time_is_the_default_though_it_is_not_first(work):
    report = work.report()
    assert (report["event"], report["samples"], report["total"]) == ("cpu-clock", 1000, 1000)
    assert work.stacks() == work.stacks("--event", "cpu") == work.stacks("--event", "cpu-clock")
    assert "has alloc, cpu-clock, lock" in work.jitsight("report", "--event", "wall", status=1).stderr


def test_the_overview_has_a_column_for_each_event(work):
    text = work.jitsight("report").stdout
    assert has_row(text, "1.00 s", "1.00 GB", "400 ms", "10.0 s", "none", "in all")
    assert has_row(text, "30.00%", "60.00%", "Shop.pack", "Shop.java")
    assert "Markers: 4 gc (35.0 ms), 2 deopt, 1 not-inlined" in text

    report = work.report()
    assert [(event["event"], event["weight"]) for event in report["events"]][:2] == [
        ("cpu-clock", 1000 * MS), ("alloc", 1000 * MB)]
    assert {row["name"]: row["percent"]["lock"] for row in report["overview"] if row["percent"]["lock"]} == {
        "Shop.pay": 75, "Shop.book": 25}
    assert "overview" not in work.report("--event", "cpu")


@pytest.mark.parametrize("event, sites, labels", [
    ("alloc", [("Shop.pack", 12, "[class byte[]]", 600), ("Shop.order", 24, "[class Shop$Order]", 300),
               ("Shop.order", 25, "", 100)], {"class": {"byte[]": 600, "Shop$Order": 300, "": 100}}),
    ("lock", [("Shop.pay", 34, "[lock Shop$Ledger]", 300), ("Shop.book", 30, "[lock ReentrantLock]", 100)],
     {"lock": {"Shop$Ledger": 300, "ReentrantLock": 100}, "holder": {"a\\x1bb": 300, "": 100}}),
    ("off-cpu", [("java.lang.Thread.run", 5, "", 9000), ("Shop.fetch", 40, "", 800), ("Shop.price", 8, "", 200)],
     {"wait": {"blocked": 9800, "queueing": 200}}),
])
def test_an_amount_is_split_by_the_programs_lines_and_by_labels(work, event, sites, labels):
    report = work.report("--event", event)
    assert [(s["function"], s["line"], s["leaf"], s["total"] / MB) for s in report["sites"]] == sites
    assert {name: {row["value"]: row["total"] / MB for row in rows}
            for name, rows in report["labels"].items()} == labels
    assert report["unknown"] == report["unnamed"] == 0


def test_a_leaf_leaves_the_self_cost_to_its_caller(work):
    text = work.jitsight("report", "--event", "lock").stdout
    assert "13 samples, 400 ms of lock" in text and "\x1b" not in text
    assert has_row(text, "75.00%", "75.00%", "300 ms", "optimized", "Shop.pay", "Shop.java")
    for view in ["--tree"], ["--callers", "Shop.pay"]:
        tree = {node["name"]: node["self"] for node in work.report("--event", "lock", *view)["tree"]}
        assert tree["Shop.pay"] == 300 * MS and not tree.get("[lock Shop$Ledger]")

    function, = as_json(work, "annotate", "--event", "alloc", "-s", "Shop.order")["functions"]
    assert [(line["line"], line["self"]) for line in function["lines"]] == [(24, 300 * MB), (25, 100 * MB)]
    assert work.jitsight("annotate", "--event", "alloc").stdout.startswith("Shop.pack")


def test_neither_idle_threads_nor_the_scheduler_bury_a_wait(work):
    text = work.jitsight("report", "--event", "off-cpu").stdout
    assert re.search(r"it calls\n +8.00% +800 ms +Shop.fetch", text)
    assert has_row(text, "90.00%", "9.00 s", "in stacks with no frame of the program, such as idle threads")
    assert {f["name"]: f["self"] // MS for f in work.report("--event", "off-cpu")["functions"] if f["self"]} == {
        "futex": 9000, "read": 800, "Shop.price": 200}
    assert "java.lang.Thread.run" not in [row["name"] for row in work.report()["overview"]]


def test_labels_filter(work):
    assert work.stacks("--event", "off-cpu", "--label", "wait=queueing") == {("Shop.main", "Shop.price"): 200 * MS}
    assert "NAME=VALUE" in work.jitsight("report", "--label", "wait", status=2).stderr


def test_an_event_without_samples_says_so(work):
    assert "no call of the function was seen" in work.jitsight("report", "--event", "probe:never").stdout
    assert "report --markers" in work.jitsight("report", "--tree", "--event", "jit").stdout
    assert work.report("--event", "jit") == work.report("--markers")
    export = work.jitsight("export", "-f", "collapsed", "--event", "probe:never")
    assert export.stdout == "" and "has no samples of probe:never" in export.stderr


def test_health_and_advice_are_of_one_event(work):
    assert work.report()["broken"] == 0 and "are broken" not in work.jitsight("report").stdout
    info = work.info()
    assert {event["event"]: event["broken"] for event in info["events"] if event["broken"]} == {"alloc": 100}
    assert [sentence[:29] for sentence in info["advice"]] == ["alloc: Some stacks are broken"]
    assert "generated at run time" in info["advice"][0] and "build that" not in info["advice"][0]
    assert has_row(work.jitsight("info", "--event", "alloc").stdout, "200", "60.00%", "100", "100", "shop: main")

    made_up.record_events(work, "jitsight.rec", "lossy")
    assert [event["lost"] for event in work.info()["events"]] == [600, 1000, 0, 114, 0, 0]
    assert "Sample less often" in work.jitsight("report").stdout
    of_alloc = work.jitsight("report", "--event", "alloc").stdout
    assert "The total is too low" in of_alloc and "Sample less often" not in of_alloc


def test_waits_without_a_stack_are_not_blamed_on_mappings(work):
    made_up.record_events(work, "jitsight.rec", "stackless")
    text = work.jitsight("report", "--event", "off-cpu").stdout
    assert "Some waits have no stack" in text and "mapping" not in text


def test_markers_are_listed_and_filtered(work):
    def listed(*filters):
        return [(m["kind"], m["start_ns"] // MS, m["duration_ns"] // MS, m["reason"], m["function"], m["line"])
                for m in work.report("--markers", *filters)["markers"]]

    assert listed("--to", "250ms") == [("gc", 100, 5, "Allocation Failure", "", 0),
                                       ("deopt", 200, 0, "unstable_if", "Shop.price", 9)]
    assert [marker[:2] for marker in listed("--from", "650ms")] == [("not-inlined", 650), ("deopt", 700)]
    assert [marker[0] for marker in listed("--thread", "worker")] == ["gc", "gc"]
    text = work.jitsight("report", "--markers").stdout
    assert has_row(text, "4", "35.00 ms", "10.00 ms", "gc")
    assert has_row(text, "2", "deopt", "Shop.price", "Shop.java:9", "unstable_if")
    assert work.info()["markers"] == {"gc": 4, "deopt": 2, "not-inlined": 1}


def test_annotate_has_markers_at_their_lines(work):
    function, = as_json(work, "annotate", "-s", "Shop.price")["functions"]
    assert {line["line"]: [(m["kind"], m["count"], m["function"]) for m in line["markers"]]
            for line in function["lines"]} == {8: [("not-inlined", 1, "Shop.tax")], 9: [("deopt", 2, "Shop.price")]}
    assert re.search(r" 9\n +! deopt 2 times: unstable_if\n", work.jitsight("annotate", "-s", "Shop.price").stdout)
    unsampled = work.jitsight("annotate", "-s", "Shop.tax").stdout
    assert "! not-inlined into Shop.price  Shop.java:8: hot method too big" in unsampled


def test_diff_and_merge_keep_events_apart(work):
    files = "jitsight.rec", made_up.record_events(work, "fixed.rec", "fixed")
    assert not any(row["significant"] for row in as_json(work, "diff", *files)["functions"])
    text = work.jitsight("diff", "--event", "alloc", "--absolute", "--total", *files).stdout
    assert has_row(text, "-54.00", "shrank", "60.00%", "13.04%", "600 MB", "60.0 MB", "[class byte[]]")
    assert as_json(work, "diff", "jitsight.rec", ROOT / "tests/recordings/v1.rec")["after"]["event"] == "cpu-clock"

    assert "warning" not in work.jitsight("merge", "-o", "both.rec", *files).stderr
    assert work.stacks("--event", "alloc", "both.rec").total() == 1460 * MB


@pytest.mark.parametrize("event", TYPES)
def test_exports_are_in_the_unit_of_the_event(work, event):
    def export(suffix):
        work.jitsight("export", "--event", event, "-o", "out" + suffix)
        return work.path / ("out" + suffix)

    stacks = Stacks.parse(work.collapsed("--event", event).replace("_[k]", ""))
    unit = TYPES[event][1]
    assert stacks.total() == TOTALS[event]
    assert read_otlp_by_wire(work, export(".otlp")) == stacks
    assert read_speedscope(work, export(".speedscope.json")) == stacks
    assert {thread["unit"] for thread in json.loads(export(".speedscope.json").read_text())["profiles"]} == {unit}

    pprof = parse_pprof(work, export(".pb.gz"))
    text = pprof.string_table
    assert (text[pprof.sample_type[1].type], text[pprof.sample_type[1].unit]) == TYPES[event]
    assert [sum(sample.value[i] for sample in pprof.sample) for i in (0, 1)] == [
        work.report("--event", event)["samples"], TOTALS[event]]
    label = {"alloc": ("class", "byte[]"), "lock": ("holder", "a\\x1bb"), "off-cpu": ("state", "queueing")}[event]
    assert label in {(text[label.key], text[label.str]) for sample in pprof.sample for label in sample.label}

    whole = {"alloc": "1.00 GB", "lock": "400 ms", "off-cpu": "10.0 s"}[event]
    assert ElementTree.parse(export(".svg")).findtext(f"{SVG}g/{SVG}title") == f"all ({whole}, 100.00%)"

    samples = [thread["samples"] for thread in json.loads(export(".firefox.json").read_text())["threads"]]
    assert {table["weightType"] for table in samples} == {"bytes" if unit == "bytes" else "tracing-ms"}
    assert sum(sum(table["weight"]) for table in samples) == TOTALS[event] / (1 if unit == "bytes" else MS)


def test_firefox_shows_markers(work):
    work.jitsight("export", "-o", "out.firefox.json")
    with firefox_profiler(work, work.path / "out.firefox.json") as ask:
        ask("thread", "select", ask("thread", "list")["threads"][0]["threadHandle"])
        markers = {kind["markerName"]: kind["topMarkers"] for kind in ask("thread", "markers")["byType"]}
        assert sorted((gc["start"], gc["duration"]) for gc in markers["gc"]) == [(100, 5), (600, 30)]
        assert markers["not-inlined"][0]["label"] == "Shop.tax hot method too big (limit 325, size 348)"
        deopt = ask("marker", "info", markers["deopt"][0]["handle"])
        assert {field["label"]: field["value"] for field in deopt["fields"]} == {
            "Function": "Shop.price", "Line": "Shop.java:9", "Reason": "unstable_if"}
        assert [frame["name"] for frame in deopt["stack"]["frames"]] == ["Shop.price", "Shop.main"]


@pytest.mark.parametrize("format_name", ["pyroscope", "parca", "otlp"])
def test_each_event_is_pushed_as_its_own_type(work, store, format_name):  # noqa: F811
    (work.path / "out").mkdir()
    made_up.record_events(work, "out/jitsight-20200101T000000.000Z.unsent.rec")
    push_until(work, store.open(), format_name, is_spool_empty(work))
    assert store.accepted() == store.requests
    totals = {}
    if format_name == "otlp":
        for message in map(otlp_message, store.requests):
            strings, (profile,) = fields(message, 2, 5), fields(message, 1, 2, 2)
            types = [strings[fields(kind, part)[0]].decode()
                     for kind in fields(profile, 1) + fields(profile, 5) for part in (1, 2)]
            totals[":".join(types)] = sum(sum(packed(sample, 4)) for sample in fields(profile, 2))
        assert totals == {"samples:count:cpu:nanoseconds": 1000, "alloc_space:bytes:space:bytes": 1000 * MB,
                          "delay:nanoseconds:contentions:count": 400 * MS, "off_cpu:nanoseconds": 10_000 * MS}
        return

    decode = parca_series if format_name == "parca" else pyroscope_series
    for labels, pprof in read_series(work, store.requests, decode):
        name = f"{labels['__name__']}:{pprof.string_table[pprof.sample_type[1].type]}"
        totals[name] = totals.get(name, 0) + sum(sample.value[1] for sample in pprof.sample)
        assert labels.get("__delta__") == ("false" if (format_name, labels["__name__"]) == ("pyroscope", "memory")
                                           else None)
    assert totals == {"process_cpu:cpu": 1000 * MS, "memory:alloc_space": 1000 * MB, "mutex:delay": 400 * MS,
                      "off_cpu:off_cpu": 10_000 * MS}
