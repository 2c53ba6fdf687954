"""What a report leads with, and the choice of frames, on recordings whose every figure is known."""
import json
import re

import pytest

from made_up import frame, record_stacks

START = frame("start_thread", "/lib/libc.so.6", kind="native")
MALLOC = frame("malloc", "/lib/libc.so.6", kind="native")
FUTEX = frame("futex_wait", "/lib/libc.so.6", kind="native")
SYSCALL = frame("do_syscall_64", kind="kernel")
ROUTE = frame("route", "/srv/node_modules/router/index.js", 31, 30)
PARSE = frame("parse", "node:url", 8, 5)


def own(name, line, first=1):
    return frame(name, "/srv/shop/users.js", line, first)


def v8(name):
    return frame(f"v8::internal::{name}", "/usr/bin/node", kind="native")


@pytest.fixture
def service(work):
    record_stacks(work,
                  ("main", 400, [START, ROUTE, own("list", 3), own("slug", 12, 10), PARSE, MALLOC]),
                  ("main", 100, [START, ROUTE, own("list", 3), own("slug", 13, 10), v8("Heap::CollectGarbage")]),
                  ("main", 60, [START, ROUTE, own("list", 4), frame("[stub LoadIC]", kind="stub")]),
                  ("main", 40, [START, ROUTE, own("list", 5), SYSCALL]),
                  ("main", 150, [START, ROUTE]),
                  ("main", 30, [START, MALLOC]),
                  ("main", 20, [START, SYSCALL]),
                  ("helper", 200, [START, v8("compiler::Pipeline::Run"), SYSCALL]))


def collapsed(work, *options):
    lines = work.jitsight("export", "-f", "collapsed", *options).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def report(work, *options):
    return json.loads(work.jitsight("report", "--json", *options).stdout)


def tables(work, *options):
    """Each is a list of lines with single spaces, of which the first is its title."""
    blocks = work.jitsight("report", *options, env={"LC_ALL": "C"}).stdout.strip().split("\n\n")
    return [[" ".join(line.split()) for line in block.splitlines()] for block in blocks]


def test_report_leads_with_the_application_and_then_its_libraries(work, service):
    heading, application, libraries, everything = tables(work)
    assert ("Spent in: application 61.0%, collector 10.0%, compiler 20.0%, other runtime 3.0%, kernel 6.0%"
            in heading)
    assert application[1:] == ["50.00% 50.00% 500 slug users.js:10", "10.00% 60.00% 100 list users.js:1"]
    assert libraries[1:] == ["40.00% 40.00% 400 parse node:url:5", "15.00% 75.00% 150 route index.js:30"]
    assert everything[:2] == ["self total samples tier function", "43.00% 43.00% 430 native malloc libc.so.6"]
    assert tables(work, "--frames", "all")[1:] == [everything]
    assert [row.split()[3] for row in tables(work, "--sort", "total")[1][1:]] == ["list", "slug"]

    data = report(work)
    assert data["activities"] == {"application": 610, "collector": 100, "compiler": 200, "runtime": 30, "kernel": 60}
    assert [(row["name"], row["self"], row["total"]) for row in data["application"]] == [("slug", 500, 500),
                                                                                         ("list", 100, 600)]
    assert data["functions"][0]["name"] == "malloc"


def test_time_of_hidden_frames_goes_to_the_nearest_caller(work, service):
    rest = {"[compiler]": 200, "[runtime]": 30, "[kernel]": 20}
    assert collapsed(work, "--frames", "managed") == {
        "route;list;slug;parse": 400, "route;list;slug": 100, "route;list": 100, "route": 150, **rest}
    assert collapsed(work, "--frames", "application") == {"list;slug": 500, "list": 100, "[other]": 150, **rest}
    assert collapsed(work, "--only", "shop") == collapsed(work, "--frames", "application")
    assert collapsed(work, "--frames", "managed", "--only", "^(route|malloc)$", "--only", "slug") == {
        "route;slug": 500, "route": 250, **rest}
    assert collapsed(work, "--frames", "application", "--lines", "--focus", "list") == {
        "list:3;slug:12": 400, "list:3;slug:13": 100, "list:4": 60, "list:5": 40}
    assert report(work, "--frames", "managed")["activities"] == report(work)["activities"]
    assert report(work, "--frames", "managed")["unknown"] == 0


def test_filters_and_findings_see_the_hidden_frames(work, service):
    assert collapsed(work, "--frames", "managed", "--focus", "malloc") == {"route;list;slug;parse": 400,
                                                                           "[runtime]": 30}
    findings = json.loads(work.jitsight("explain", "--json").stdout)["findings"]
    assert [finding["kind"] for finding in findings] == ["gc"]
    assert json.loads(work.jitsight("explain", "--json", "--frames", "managed").stdout)["findings"] == findings


def test_marks_and_leaves_stay(work):
    lock, broken = frame("[lock Ledger]", kind="mark"), frame("[broken]", kind="mark")
    record_stacks(work, ("main", 3, [broken, ROUTE, own("pay", 3), FUTEX, lock]), ("main", 1, [START, FUTEX, lock]),
                  event="lock")
    assert collapsed(work, "--frames", "application") == {"[broken];pay;[lock Ledger]": 3000000,
                                                          "[runtime];[lock Ledger]": 1000000}


def test_every_reader_takes_the_choice(work, service):
    options = ["--frames", "managed", "--only", "shop", "--lines", "--names", "full"]
    assert "users.js:12" in work.jitsight("report", "--tree", *options).stdout
    assert "slug" in work.jitsight("annotate", *options).stdout
    assert "1000" in work.jitsight("info", *options).stdout
    rows = json.loads(work.jitsight("diff", "--json", *options, "jitsight.rec", "jitsight.rec").stdout)["functions"]
    assert {row["name"]: row["after"]["self"] for row in rows if "slug" in row["name"]} == {"slug:12": 400,
                                                                                            "slug:13": 100}
    for format_name in "svg", "speedscope", "firefox":
        text = work.jitsight("export", "-f", format_name, *options).stdout
        assert "slug:12" in text and "malloc" not in text


@pytest.mark.parametrize("origin, functions", [
    ("application", [("shop.Cart.add", "shop/Cart.java"), ("org.apache.jsp.index_jsp._jspService", "index_jsp.java"),
                     ("www", "/srv/shop/bin/www"), ("view", "/srv/vendors/views.py"), ("Shop.Cart.Add", ""),
                     ("[wasm fib]", "")]),
    ("dependency", [("org.apache.catalina.Valve.invoke", "Valve.java"), ("shop.Cart$$SpringCGLIB$$0.add", ""),
                    ("get", "/opt/env/lib/python3.12/site-packages/django/base.py"),
                    ("<module> gunicorn", "/opt/env/bin/gunicorn"), ("<main>", "/usr/bin/puma"),
                    ("call", "/var/lib/gems/3.1.0/gems/rack/lib/rack.rb"), ("x", "node_modules/lodash/x.js"),
                    ("call", "/usr/lib/ruby/vendor_ruby/rack.rb"), ("Microsoft.AspNetCore.Http.Run", "")]),
    ("standard", [("java.util.HashMap.get", "HashMap.java"), ("loads", "/usr/lib/python3.11/json/__init__.py"),
                  ("emit", "node:events"), ("result", "/usr/lib/ruby/3.1.0/erb.rb"), ("[regexp /a+/]", "")]),
])
def test_whose_a_function_is(work, origin, functions):
    record_stacks(work, *[("main", 1, [frame(name, path)]) for name, path in functions])
    assert {(row["name"], row["file"]): row["origin"] for row in report(work)["functions"]} == dict.fromkeys(
        functions, origin)


def test_the_user_can_say_what_the_application_is(work, service):
    assert [row["name"] for row in report(work, "--application", "router/")["application"]] == ["route"]
    record_stacks(work, ("main", 10, [START, ROUTE]))
    assert "--application" in work.jitsight("report").stdout


def test_threads_tell_what_a_runtime_without_symbols_does(work):
    nameless = frame("[libjvm.so+0x1234]", "/jdk/libjvm.so", kind="native")
    record_stacks(work, ("C2 CompilerThre", 4, [nameless]), ("GC Thread#0", 2, [nameless]),
                  ("VM Thread", 1, [nameless]), ("main", 8, [frame("Shop.main", "Shop.java")]))
    assert report(work)["activities"] == {"application": 8, "collector": 2, "compiler": 4, "runtime": 1, "kernel": 0}


def test_a_collector_that_cannot_be_seen_is_not_said_to_be_idle(work):
    main = frame("main", "/srv/app.py")
    record_stacks(work, ("main", 10, [main, frame("[python3+0x1234]", "/usr/bin/python3", kind="native")]))
    assert "collector not known" in work.jitsight("report").stdout and not report(work)["collector_known"]
    record_stacks(work, ("main", 10, [main, frame("PyObject_Free", "/usr/bin/python3", kind="native")]))
    assert "collector 0.0%" in work.jitsight("report").stdout


def test_a_row_says_when_its_time_may_be_an_inlined_callees(work):
    record_stacks(work, ("main", 7, [own("list", 3)]), ("main", 3, [own("list", 3), frame("[inlined]")]))
    assert tables(work)[1][1] == "100.00% 100.00% 10 list users.js:1 30.00% may be in what it inlined"


def test_a_native_program_has_only_the_one_table(work):
    record_stacks(work, ("main", 10, [START, MALLOC]))
    heading, everything = tables(work)
    assert len(heading) == 3 and everything[0] == "self total samples tier function"


def test_wall_time_leads_with_the_threads_that_do_something(work):
    pool = frame("java.util.concurrent.ThreadPoolExecutor.getTask", "ThreadPoolExecutor.java", 7)
    query, price, nap = (frame(f"Shop.{name}", "Shop.java", line, line - 1)
                         for name, line in (("query", 5), ("price", 9), ("nap", 20)))
    record_stacks(work,
                  ("worker", 300, [query, FUTEX], "waiting"), ("worker", 100, [price]),
                  ("worker", 60, [pool, FUTEX], "waiting", 10),
                  *[(f"spare-{i}", 100, [nap, FUTEX], "waiting", 10) for i in range(9)], event="wall")
    heading, threads, application, idle, everything = tables(work)
    assert heading[1] == "10000 samples (1360 taken), 10.00 s of wall, in 10 threads"
    assert heading[3].endswith("application 1.0%, collector 0.0%, compiler 0.0%, other runtime 0.0%, kernel 0.0%, "
                               "waiting 3.0%, idle 96.0%")
    assert threads[0] == "Of the 400 samples that are not idle:"
    assert threads[2:] == ["100.00% 400 40.00% 10.00% 101 worker Shop.query Shop.java:4"]
    assert application[1:] == ["75.00% 75.00% 300 Shop.query Shop.java:4", "25.00% 25.00% 100 Shop.price Shop.java:8"]
    assert idle[1] == "9 Shop.nap Shop.java:20 spare-0, ..."
    assert sum(int(found[1]) for row in everything if (found := re.match(r"\S+% \S+% (\d+)", row))) == 10000
    assert collapsed(work, "--no-idle") == {"Shop.query;futex_wait": 300, "Shop.price": 100}
    assert report(work, "--only", "futex")["activities"] == report(work)["activities"]
    assert collapsed(work, "--no-idle", "--state", "waiting") == {"Shop.query;futex_wait": 300}


def test_a_tree_has_the_line_of_each_call(work):
    first, second = frame("[lock First]", kind="mark"), frame("[lock Second]", kind="mark")
    record_stacks(work, ("main", 6, [own("main", 3), own("pay", 14, 10), second]),
                  ("main", 3, [own("main", 3), own("pay", 11, 10), first]), event="lock")
    assert [row.split("% ")[-1] for row in tables(work, "--tree")[1][1:]] == [
        "main users.js:3", "`- pay users.js:14,11", "|- [lock Second] from line 14", "`- [lock First] from line 11"]
    assert "`- pay users.js:11" in tables(work, "--callers", "[lock First]")[1][2]
    assert report(work, "--tree")["tree"][2]["call_lines"] == [{"line": 14, "total": 6000000}]
    assert work.jitsight("annotate", "-s", "shop/users.js:14").stdout.startswith("pay")


def test_trees_fold_recursion(work):
    main, walk, each, leaf = own("main", 2), own("walk", 11, 10), own("each", 21, 20), own("leaf", 31, 30)
    record_stacks(work, *[("main", 1, [main, *[walk, each] * depth, *[leaf] * depth]) for depth in range(1, 5)],
                  ("main", 4, [main, each, leaf, each, walk]))

    def paths(*options):
        return [(node["depth"], node["name"], node["total"]) for node in report(work, "--tree", *options)["tree"]]

    folded = [(0, "main", 8), (1, "walk", 4), (2, "each", 4), (3, "leaf", 4),
              (1, "each", 4), (2, "leaf", 4), (3, "each", 4), (4, "walk", 4)]
    assert sorted(paths("--recursion", "fold")) == sorted(paths("--frames", "managed")) == sorted(folded)
    assert max(paths())[0] == 12 and paths() == paths("--frames", "managed", "--recursion", "keep")
    rows = tables(work, "--tree")[1][1:]
    assert len(rows) == 8 and sum("recursive" in row for row in rows) == 2
