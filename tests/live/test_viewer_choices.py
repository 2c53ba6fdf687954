"""The viewer's menus and its search."""
import pytest
from selenium.webdriver.common.keys import Keys

import made_up_shop
from made_up_shop import Samples

pytest_plugins = ["browser"]


def test_filters(small):
    small.choose("#process", "other 200")
    assert small.labels() == ["all", "[broken]", "orphan"]
    small.choose("#process", "app 100")
    small.choose("#thread", "worker 101")
    assert small.shares() == [("all", 100), ("main", 100), ("fib", 67), ("futex_wait", 33), ("fib", 67)]
    small.choose("#state", "Idle")
    assert small.labels() == ["all", "main", "futex_wait"]
    small.choose("#thread", "app 100")
    assert small.text("#empty") == "No samples."


def test_shares_in_a_menu_follow_the_others_and_the_range(small):
    def offered(menu):
        return small.texts(f"#{menu} option")[1:]

    assert offered("state") == ["Running (90.0%)", "Idle or stuck (10.0%)", "All, idle too"]
    small.choose("#thread", "app 100")
    assert offered("state")[:2] == ["Running (100.0%)", "Idle or stuck (0.0%)"]
    small.choose("#thread", "All")
    small.choose("#state", "Running (")
    assert offered("process") == ["app 100 (94.4%)", "other 200 (5.6%)"]
    small.brush(0.6, 0.9)
    assert offered("thread") == ["app 100 (100.0%)", "worker 101 (0.0%)", "other 200 (0.0%)"]
    assert offered("state")[1].startswith("Idle or stuck (16.")


def test_totals_of_events_follow_the_menus(causes):
    causes.choose("#thread", "app 100")
    assert causes.texts("#events button") == ["wall650 ms", "allocnone", "locknone"]
    causes.click("#events button:nth-child(2)")
    assert causes.chosen("#thread") == "app 100 (0.0%)" and causes.text("#empty") == "No samples."


def test_the_footer_follows_the_range(small):
    small.press(Keys.DOWN, Keys.DOWN)
    assert small.text("#status").startswith("run · app.js:1 · 65.0%")
    small.script("location.hash = 'state=all&frames=all&range=0-0.999'")
    small.settle()
    assert small.text("#status").startswith("run · app.js:1 · 37.5%")
    assert small.texts("#legend > *") == ["baseline 50.0%", "interpreted 37.5%", "native 12.5%"]


def test_compilations_are_those_of_the_range(page, work):
    page.open(made_up_shop.page(work, [Samples(10, "work a.js:1+0", span=(0, 2500)),
                                       Samples(10, "work a.js:1+100", span=(5000, 7500))]), address="tab=table")
    assert page.table()[0][3] == "2"
    page.brush(0.4, 0.9)
    assert page.table()[0][3] == "1"


@pytest.mark.parametrize("query, share, names", [
    ("fib", "20.0%", ["fib"]), ("^(run|step)$", "65.0%", ["step", "run"]), ("[broken]", "5.0%", ["[broken]"])])
def test_search(small, query, share, names):
    before = small.boxes()
    small.press("/", query)
    assert small.text("#found") == share
    assert {old["text"] for old, new in zip(before, small.boxes()) if old["colour"] != new["colour"]} == set(names)
    small.click("#show-table")
    assert [row[5] for row in small.table()] == names


def test_what_a_query_finds(page, work):
    page.open(made_up_shop.page(work, [
        Samples(10, "java.util.TreeMap.get java/util/TreeMap.java:7"),
        Samples(20, "checkFile /lib/typescript.js:12"),
        Samples(30, "main a.js:1;operator( a.js:2"),
        Samples(40, "main a.js:1;deflate /lib/libz.so.1"),
    ]), address="frames=all")
    for query, found in {
        "[Tt]reeMap": "10.0%", r"treemap\S+": "10.0%", " TreeMap ": "10.0%", "TREEMAP": "no match", " ": "",
        "typescript.js": "20.0%", "^typescript": "20.0%", "libz": "40.0%", "operator(": "30.0%",
        "(tree": "invalid expression", "[tree": "invalid expression", "[truncated]": "no match",
    }.items():
        page.script("const field = document.getElementById('search');"
                    "field.value = arguments[0]; field.dispatchEvent(new Event('input'))", query)
        page.settle()
        assert page.text("#found") == found, query


@pytest.mark.parametrize("tab, labels", [
    ("flame", ["all", "main", "pack_all"]), ("inverted", ["all", "pack_all", "main"]), ("table", None)])
def test_enter_goes_to_the_heaviest_match(page, work, tab, labels):
    """Its samples are spread over lines, of which each has fewer than the other match."""
    spread = [Samples(10, f"main a.js:1;pack_all a.js:{line}") for line in range(10, 15)]
    page.open(made_up_shop.page(work, [Samples(30, "main a.js:1;pack a.js:2"), *spread]), address=f"tab={tab}")
    page.press("/", "pack", Keys.ENTER)
    assert page.text("#detail-name") == "pack_all"
    assert not labels or page.labels() == labels
