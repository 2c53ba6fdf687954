"""Telling namesakes apart, and choosing by path and by time of day, on made-up recordings."""
import html
import json

import pytest

from made_up import frame, record_stacks

A, B = frame("handler", "/srv/shop/a/views.py", 3, 1), frame("handler", "/srv/shop/b/views.py", 3, 1)
MAIN = frame("<module> main.py", "/srv/shop/main.py", 9, 1)


@pytest.fixture
def same_name(work):
    record_stacks(work, ("main", 10, [MAIN, A]), ("main", 90, [MAIN, B]))


def total(work, *options, **more):
    return json.loads(work.jitsight("report", "--json", *options, **more).stdout)["total"]


def test_people_see_namesakes_apart(work, same_name):
    text = work.jitsight("report").stdout
    assert "handler  a/views.py:1" in text and "handler  b/views.py:1" in text and "  main.py:1" in text
    svg = work.jitsight("export", "-f", "svg").stdout
    assert "handler a/views.py" in svg and "handler b/views.py" in svg
    assert "/srv/shop/a/views.py:1" in work.jitsight("report", "--names", "full").stdout


def test_scripts_see_them_apart_only_if_they_ask(work, same_name):
    assert work.jitsight("export", "-f", "collapsed").stdout == "<module> main.py;handler 100\n"
    assert work.jitsight("export", "-f", "collapsed", "--names", "full").stdout == (
        "<module> main.py;handler a/views.py 10\n<module> main.py;handler b/views.py 90\n")
    for command in ["export", "-f", "speedscope"], ["export", "-f", "firefox"], ["report", "--json"]:
        assert "handler a" not in work.jitsight(*command).stdout
        assert '"handler a/views.py"' in work.jitsight(*command, "--names", "full").stdout


def test_a_label_has_no_more_than_it_needs(work):
    labels = {
        "f x/lib/base.py": frame("f", "/x/lib/base.py", first=1),
        "f y/lib/base.py:1": frame("f", "/y/lib/base.py", first=1),
        "f y/lib/base.py:5": frame("f", "/y/lib/base.py", first=5),
        "f other.py": frame("f", "/y/other.py", first=1),
        "alone": frame("alone", "/z/base.py", first=1),
        "<lambda> x/lib/base.py:7": frame("<lambda> base.py:7", "/x/lib/base.py", first=7),
        "<lambda> z/base.py:7": frame("<lambda> base.py:7", "/z/base.py", first=7),
        "a.B.get (int)": frame("a.B.get", "a/B.java", first=1, signature="(int)"),
        "a.B.get (long)": frame("a.B.get", "a/B.java", first=2, signature="(long)"),
        "init libone.so": frame("init", "/lib/libone.so", kind="native"),
        "init libtwo.so": frame("init", "/lib/libtwo.so", kind="native"),
    }
    record_stacks(work, *[("main", count, [each]) for count, each in enumerate(labels.values(), 1)])
    assert set(work.jitsight("export", "-f", "collapsed", "--names", "full").stdout.splitlines()) == {
        f"{label} {count}" for count, label in enumerate(labels, 1)}


def test_diff_keeps_namesakes_apart_across_releases(work, same_name):
    after = record_stacks(work, ("main", 60, [MAIN, A.replace("/srv/", "/v2/")]),
                          ("main", 40, [MAIN, B.replace("/srv/", "/v2/")]), name="after.rec")
    rows = json.loads(work.jitsight("diff", "--json", "jitsight.rec", after).stdout)["functions"]
    assert {(row["before"]["self"], row["after"]["self"]) for row in rows if row["name"] == "handler"} == {
        (10, 60), (90, 40)}


def test_patterns_match_paths_and_modules(work):
    record_stacks(work, ("main", 1, [frame("main", "/srv/cli.js")]),
                  ("main", 2, [frame("list", "/srv/shop/users/main.js")]),
                  ("main", 4, [frame("(anonymous) typescript.js:9", "/lib/typescript.js", first=9)]),
                  ("main", 8, [frame("check", "/lib/typescript.js")]),
                  ("main", 16, [frame("[libz.so+0x10]", "/lib/libz.so", kind="native")]),
                  ("main", 32, [frame("deflate", "/lib/libz.so", kind="native")]))
    assert total(work, "--focus", "shop/users") == 2
    assert total(work, "--focus", "typescript.js") == 12
    assert total(work, "--ignore", "libz") == 15
    assert total(work, "--focus", "main") == 1, "a name still means only the name"
    assert "no function matches" in work.jitsight("report", "--only", "nowhere/", status=1).stderr


def test_annotate_takes_a_path(work, same_name):
    for wanted, samples in ("a/views.py:1", 10), ("/srv/shop/b/views.py:1", 90), ("handler a/views.py", 10):
        [function] = json.loads(work.jitsight("annotate", "--json", "-s", wanted).stdout)["functions"]
        assert function["self"] == samples
    work.jitsight("annotate", "-s", "op/a/views.py:1", status=1)


# The recording has a sample every 100 ms from 2023-11-14T22:59:55Z, so in Berlin it crosses midnight.
BEFORE_MIDNIGHT = 1700002795
BERLIN = {"env": {"TZ": "CET-1"}}


@pytest.mark.parametrize("options, samples", [
    (["--from", "23:59:58"], 70),
    (["--from", "23:59:58", "--to", "00:00:01.5"], 35),
    (["--to", "00:00"], 50),
    (["--from", "2023-11-15 00:00:02,250"], 27),
    (["--from", "2023-11-14T23:00:04Z"], 10),
    (["--from", "18:00:03-05:00"], 20),
    (["--from", "2023-11-14 23:00:04 UTC"], 10),
    (["--from", "23:59:57", "--to", "3s"], 10),
    (["--from", "23:00"], 100),
])
def test_from_and_to_take_times_of_day(work, options, samples):
    record_stacks(work, ("main", 100, [MAIN]), wall_s=BEFORE_MIDNIGHT)
    assert total(work, *options, **BERLIN) == samples


def test_a_time_of_day_cuts_each_of_merged_recordings(work):
    record_stacks(work, ("main", 100, [MAIN]), wall_s=BEFORE_MIDNIGHT, name="a.rec")
    record_stacks(work, ("main", 100, [MAIN]), wall_s=BEFORE_MIDNIGHT - 2, name="b.rec")
    work.jitsight("merge", "-o", "jitsight.rec", "a.rec", "b.rec")
    assert total(work, "--from", "00:00:02", **BERLIN) == 30 + 10


@pytest.mark.parametrize("options, status, words", [
    (["--from", "01:00"], 1, "only from 2023-11-14T23:59:55+0100 to 2023-11-15T00:00:05+0100"),
    (["--from", "00:00:02", "--to", "00:00:01"], 2, "--to must be later"),
    (["--from", "25:00"], 2, "such as 14:03:20"),
    (["--from", "2023-02-30 12:00"], 2, "such as 14:03:20"),
])
def test_a_time_that_misses_says_what_was_recorded(work, options, status, words):
    record_stacks(work, ("main", 100, [MAIN]), wall_s=BEFORE_MIDNIGHT)
    assert words in work.jitsight("report", *options, status=status, **BERLIN).stderr


@pytest.mark.parametrize("command, title", [
    ("java -Xmx1g -cp " + "lib/a.jar:" * 500 + " shop.Main --port 80", "java ... shop.Main --port 80"),
    ("/jdk/bin/java " + "-Da=b " * 100 + "-jar shop.jar", "/jdk/bin/java ... -jar shop.jar"),
    ("node " + "--require ./x.js " * 20 + "server.js", "node ... server.js"),
    ("java -Xmx1g shop.Main", "java -Xmx1g shop.Main"),
    ("cc " + "é" * 200, "cc " + "é" * 98 + "..."),
], ids=["class", "jar", "script", "short", "other"])
def test_a_long_command_line_keeps_what_it_runs(work, command, title):
    record_stacks(work, ("main", 1, [MAIN]), command=command)
    assert work.jitsight("report").stdout.splitlines()[0] == title
    assert f">{title[:40]}" in html.unescape(work.jitsight("export", "-f", "svg").stdout)
