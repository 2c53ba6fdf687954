"""The viewer's panel for one function: callers and callees, source and instructions; and hiding from there."""
import re

from selenium.webdriver.common.keys import Keys

import made_up_shop
from made_up_shop import Samples

pytest_plugins = ["browser"]

WALK = "walk /app/tree.js:2"
CALLS = [
    Samples(10, f"main /app/main.js:1;{WALK}"),
    Samples(30, f"main /app/main.js:1;{WALK};{WALK};{WALK};visit /app/lib/a/visit.js:3"),
    Samples(20, f"main /app/main.js:1;wrap /app/lib/b/wrap.js:4;{WALK};visit /app/lib/a/visit.js:3"),
    Samples(40, "tick /app/lib/b/wrap.js:9"),
]


def test_click_leads_to_source_and_instructions(small):
    small.click_frame("run")
    assert small.rows("#source tr")[:3] == [["60.0%", "23.1%", "1", "function run(sum, x) {"],
                                            ["40.0%", "15.4%", "2", "  sum += x;"],
                                            ["", "61.5%", "3", "  return step(sum); // <b>not bold</b>"]]
    assert [" ".join(" ".join(row).split()) for row in small.rows("#instructions tr")] == [
        "L1:", "sum += x;run:2", "20.0% 0 add rax, rdi",
        "return n * n;step:7 ← run:3", "80.0% 3 imul rax, rax", "7 jmp L1"]
    small.click("#source tr:nth-child(2) td")
    assert [row[2] for row in small.rows("#instructions .picked")] == ["0"]

    small.click_frame("step")
    assert small.text("#compilation") == "100.0% · turbofan · 9 bytes · compiled at 1.00 s · inlined in run"
    assert [row[0] for row in small.rows("#instructions tr") if row[2]] == ["", "100.0%", ""]
    small.click_frame("main")
    assert small.text("#instructions").startswith("No instructions: ")


def test_shares_are_those_of_annotate(page, work):
    page.open(made_up_shop.page(work, [Samples(10, "work a.js:5+3"), Samples(30, "work a.js:5+50"),
                                       Samples(160, "work a.js:5+60;copy /lib/libc.so.6")]))
    page.click_frame("work")
    listing = work.jitsight("annotate", "-s", "work").stdout
    for pane in "#source", "#instructions":
        rows = [[cell for cell in row[:3] if cell] for row in page.rows(f"{pane} tr") if row[:2] != ["", ""]]
        rows = [row for row in rows if row[0].endswith("%")]
        assert len(rows) >= 2
        for row in rows:
            assert re.search(r"\s+".join(row).replace("%", "0%"), listing), (row, listing)


def test_a_wait_off_the_cpu_is_the_self_of_what_entered_the_kernel(page, work):
    page.open(made_up_shop.page(work, [Samples(10, "read /lib/libc.so.6;sys_read;schedule")], event="off-cpu"),
              address="tab=table")
    assert [row[5] for row in page.table() if row[0]] == ["read"]


def test_a_line_shows_its_hottest_instruction(page, work):
    page.open(made_up_shop.page(work, [Samples(10, "work a.js:5+40"), Samples(90, "work a.js:5+85")]))
    page.click_frame("work")
    for line, heat in (6, 90), (5, 10), (6, 90):
        page.click(f"#source [data-lines='{line}'] td")
        assert page.is_in_view(f"#instructions .picked[data-heat='{heat}']")


def test_the_keyboard_picks_a_line(small):
    small.click_frame("run")
    small.press("s", Keys.ENTER)
    assert small.rows("#source .picked")[0][2] == "3"
    small.press(Keys.UP, Keys.UP, Keys.DOWN)
    assert small.rows("#source .picked")[0][2] == "2"
    assert [row[2] for row in small.rows("#instructions .picked")] == ["0"]


def test_callers_and_callees_from_every_tab(page, work):
    page.open(made_up_shop.page(work, CALLS))
    for tab in "123":
        page.press(tab)
        if tab == "3":
            page.click_text("#table-body .name", "walk")
        else:
            page.click_frame("walk")
        assert page.text("#detail-amounts") == "self 10.0% · total 60.0%"
        assert page.rows("#callers tr") == [["40.0%", "main"], ["30.0%", "walk"], ["20.0%", "wrap"]]
        assert page.rows("#callees tr") == [["50.0%", "visit"], ["30.0%", "walk"]]
        page.click_text("#callers .link", "wrap")
        assert page.text("#detail-name") == "wrap" and page.rows("#callees tr") == [["20.0%", "walk"]]
        page.press("c", Keys.DOWN, Keys.ENTER)
        assert page.text("#detail-name") == "main" and page.rows("#callers tr") == [["none"]]


def test_callers_of_a_finding(causes):
    causes.press("4", Keys.DOWN, Keys.ENTER)
    assert causes.rows("#callers tr") == [["100.0%", "main"]]
    assert causes.rows("#callees tr") == [["100.0%", "[lock Ledger]"]]


def test_hiding_gives_the_time_to_the_callers(page, work):
    page.open(made_up_shop.page(work, CALLS))
    page.click_frame("visit")
    assert page.texts("#hide option")[1:] == ["This function", "visit.js", "/app/lib/a/", "/app/lib/", "/app/"]
    page.click("#hide option[value='/app/lib/']")
    assert page.labels() == ["all", "main", "walk", "walk", "walk"]  # The zoom has moved to the nearest caller.
    page.press("1", Keys.ESCAPE)
    assert page.shares()[:4] == [("all", 100), ("[hidden]", 40), ("main", 60), ("walk", 60)]

    page.press("/", "visit")
    assert page.text("#found") == "50.0% not shown"
    page.press(Keys.ESCAPE, "3")
    page.press(Keys.DOWN)
    assert page.table()[0][:2] == ["60.0%", "60.0%"] and page.table()[0][5] == "walk"
    page.press("x")
    assert page.texts("#hidden .chip") == ["walk ✕", "/app/lib/ ✕"]
    assert [row[5] for row in page.table()] == ["main", "[hidden]"]
    page.click_text("#hidden .chip", "/app/lib/")
    assert [(row[0], row[5]) for row in page.table()[:2]] == [("50.0%", "visit"), ("40.0%", "tick")]


def test_recursion_folds(page, work):
    both = "even a.js:1;odd a.js:2"
    page.open(made_up_shop.page(work, [*CALLS[:2], Samples(60, f"{both};{both};{both};even a.js:1;end a.js:3")]))
    page.press("r")
    assert page.shares() == [("all", 100), ("even", 60), ("main", 40), ("odd", 60), ("walk", 40), ("even", 60),
                             ("visit", 30), ("end", 60)]
