"""The viewer's first screen says what in the user's code is slow, with the figures of `report`."""
import json
from dataclasses import replace

import pytest
from selenium.webdriver.common.keys import Keys

import made_up_shop
from harness import ROOT, WORKLOADS, need
from made_up_shop import ROUTE, SHOP, START, Samples
from services import SERVICES

pytest_plugins = ["browser"]

WAIT = "futex /lib/libc.so.6;schedule"
WALL = [
    Samples(300, f"{ROUTE};price /srv/price.js:7"),
    Samples(500, f"{ROUTE};charge /srv/pay.js:2;{WAIT}", state="waiting"),
    Samples(200, f"{ROUTE};price /srv/price.js:7", thread="helper"),
    Samples(1000, f"{START};{WAIT}", thread="helper", state="waiting"),
    Samples(2000, f"{START};{WAIT}", thread="sleeper", state="waiting"),
]


@pytest.fixture
def shop(page, work):
    return page.open(made_up_shop.page(work, SHOP))


def report(work, *options):
    return json.loads(work.jitsight("report", "--json", *options).stdout)


def listed(page, section):
    return list(zip(page.texts(f"#{section} .share"), page.texts(f"#{section} .name")))


def activities(page):
    return {title.removeprefix("other "): percent(share) for share, title in page.rows("#activities tr")}


def percent(text):
    return text if text == "?" else pytest.approx(float(text.rstrip("%")), abs=0.051)


def assert_figures_are_reports(page, work):
    figures = report(work, "-n", "0")
    whole = figures["total"] - figures["activities"].get("idle", 0)
    split = {name: 100 * value / figures["total"] for name, value in figures["activities"].items()}
    assert activities(page) == split | ({} if figures["collector_known"] else {"collector": "?"})
    for section, key in ("own-code", "application"), ("libraries", "libraries"):
        shares = [percent(share) for share, _ in listed(page, section)]
        expected = [100 * function["self"] / whole for function in figures[key] if function["self"]]
        assert shares == expected[:len(shares)] and bool(shares) == bool(expected)
        if expected and expected[:1] != expected[1:2]:
            first = figures[key][0]
            notes = page.texts(f"#{section} tr:first-child div.aside")
            is_doubtful = first["inlined_self"] >= 0.1 * first["self"]
            assert [percent(note.split()[0]) for note in notes] == [100 * first["inlined_self"] / whole] * is_doubtful


def assert_table_is_reports(page, work, frames):
    page.click(f"#frames-{frames}")
    page.press("3")
    figures = report(work, "--frames", frames, "-n", "0")
    rows = page.table()
    expected = sorted(function["self"] for function in figures["functions"])[::-1]
    assert [int(row[2].replace(",", "")) for row in rows] == expected[:200]
    return rows, figures


def test_the_first_screen(shop, work):
    assert listed(shop, "own-code") == [("40.0%", "price"), ("15.0%", "handler users/views.js")]
    assert activities(shop) == {"application": 65, "collector": 12, "compiler": 10, "runtime": 5, "kernel": 8}
    assert_figures_are_reports(shop, work)
    assert [(name, share) for name, share in shop.shares() if share >= 10] == [
        ("all", 100), ("[collector]", 12), ("[compiler]", 10), ("dispatch", 70), ("handler orders/views.js", 40),
        ("handler users/views.js", 15), ("price", 40), ("parse", 38)]

    own = [box for box in shop.boxes() if box["bold"]]
    assert [box["text"] for box in own] == ["handler orders/views.js", "handler users/views.js", "price"]
    assert min(box["opacity"] for box in own) > 1.5 * max(shop.box(name)["opacity"] for name in ("dispatch", "parse"))


def test_a_hot_function_leads_to_its_frame_and_lines(shop):
    shop.press("o", Keys.DOWN, Keys.ENTER)
    assert shop.labels() == ["all", "dispatch", "handler orders/views.js", "price", "parse"]
    assert shop.rows("#callers tr") == [["40.0%", "handler orders/views.js"]]
    assert [row[1:3] for row in shop.rows("#source [data-lines]")] == [["5.0%", "7"], ["95.0%", "8"]]
    shop.click_text("#callees .link", "parse")
    assert shop.text("#detail-amounts") == "self 42.0% (17.0% in its own code) · total 42.0%"
    assert shop.rows("#callees tr") == [["25.0%", "in frames not shown"]]
    shop.click("#frames-all")
    assert shop.labels() == ["all", "start", "dispatch", "handler orders/views.js", "price", "parse", "strtod"]
    shop.click("#frames-application")
    assert shop.labels() == ["all", "handler orders/views.js", "price"]
    shop.click_text("#own-code .link", "handler")
    assert shop.text("#detail-place") == "users/views.js" and shop.labels() == ["all", "handler users/views.js"]


def test_the_list_follows_the_range_the_menus_and_hiding(shop):
    shop.script("location.hash = 'range=0-4.9999&thread=101'")
    shop.settle()
    assert listed(shop, "own-code") == [("56.6%", "handler users/views.js")]
    assert activities(shop)["collector"] == 0
    shop.go(-1)
    shop.click_text("#own-code .link", "price")
    shop.choose("#hide", "This function")
    assert listed(shop, "own-code")[0] == ("40.0%", "handler orders/views.js")


def test_each_choice_of_frames_is_that_of_report(page, work):
    marks = [Samples(5, f"{START};[class Box]"), Samples(5, f"[truncated];{made_up_shop.PARSE};[class Box]")]
    page.open(made_up_shop.page(work, SHOP + marks))
    for frames in "application", "managed", "all":
        rows, figures = assert_table_is_reports(page, work, frames)
        totals = sorted((function["name"], 100 * function["total"] / 1010) for function in figures["functions"])
        shown = sorted((row[5].removesuffix("/views.js").removesuffix(" users").removesuffix(" orders"),
                        float(row[1].rstrip("%"))) for row in rows)
        assert [(name, pytest.approx(share, abs=0.051)) for name, share in shown] == totals


def test_a_page_offers_only_the_frames_that_it_has(page, work):
    page.open(made_up_shop.page(work, SHOP, "--only", "strtod|price"))
    assert "strtod" in page.labels() and "--only" in page.text("#notices")
    page.open(made_up_shop.page(work, SHOP, "--frames", "all"))
    assert "strtod" in page.labels() and page.text("#notices") == ""
    page.open(made_up_shop.page(work, SHOP, "--lines"))
    assert "strtod" not in page.labels() and any(label.startswith("price:") for label in page.labels())
    page.open(made_up_shop.page(work, [Samples(30, f"{START};spin /bin/app"), Samples(10, START)]))
    assert page.text("#frames") == "" and page.labels() == ["all", "start", "spin"]
    assert listed(page, "hottest") == [("75.0%", "spin"), ("25.0%", "start")]


def test_what_is_not_known_is_said(page, work):
    page.open(made_up_shop.page(work, [Samples(10, made_up_shop.PARSE)]))
    assert activities(page)["collector"] == "?" and "--application" in page.text("#sidebar")


def test_namesakes_are_told_apart_everywhere(page, work):
    page.open(made_up_shop.page(work, [Samples(30, "run /srv/a/job.js:1+0"), Samples(10, "run /srv/b/job.js:1+100")]))
    page.click("#own-code .link")
    assert page.texts("#own-code .name") == ["run a/job.js", "run b/job.js"]
    assert page.labels()[1] == page.text("#detail-name") == "run a/job.js"
    assert page.texts("#instructions .site") == ["run a/job.js:1", "run a/job.js:2"]
    page.press("3")
    assert [row[5:] for row in page.table()] == [["run a/job.js", "a/job.js"], ["run b/job.js", "b/job.js"]]


def test_wall_time_leads_with_what_is_not_idle(page, work):
    page.open(made_up_shop.page(work, WALL, event="wall"))
    assert listed(page, "busy-threads") == [("80.0%", "shop"), ("20.0%", "helper")]
    assert page.shares() == [("all", 100), ("dispatch", 100), ("charge", 50), ("price", 50)]
    assert activities(page)["idle"] == 75
    assert_figures_are_reports(page, work)
    assert page.texts("#thread option")[1:] == ["shop 101 (80.0%)", "helper 102 (20.0%)", "sleeper 103 (0.0%)"]

    page.choose("#thread", "sleeper")
    page.click("#show-idle")
    assert page.labels() == ["all", "[kernel]"] and page.chosen("#state") == "All, idle too"
    page.go(-2)
    page.click_text("#busy-threads .link", "helper")
    assert page.labels() == ["all", "dispatch", "price"]


def test_a_program_that_only_waits_is_shown(page, work):
    page.open(made_up_shop.page(work, WALL[1:2], event="wall"))
    assert page.labels() == ["all", "dispatch", "charge"]


def test_the_typescript_compiler(page, work):
    work.jitsight("record", "--", need("node"), WORKLOADS / "tsc-loop.js", 1,
                  env={"NODE_PATH": str(ROOT / "node_modules")})
    work.jitsight("export", "-o", "tsc.html")
    page.resize(3000, 1500)
    page.open(work.path / "tsc.html")
    assert {"createProgram", "getPreEmitDiagnostics", "checkSourceFile"} <= {
        label.split()[0] for label in page.labels() if label}
    assert_figures_are_reports(page, work)
    page.press("/", "^checkSourceFile$", Keys.ENTER)
    assert page.text("#detail-place").startswith("typescript.js:")
    page.press(Keys.ESCAPE)
    assert_table_is_reports(page, work, "managed")


@pytest.mark.parametrize("name", SERVICES)
def test_the_planted_function_is_on_the_first_screen(page, work, name):
    service = SERVICES[name]
    replace(service, warm_up=service.warm_up // 4, requests=service.requests // 4).record(work)
    work.jitsight("export", "-o", "shop.html")
    page.resize(1024, 700)
    page.open(work.path / "shop.html")
    place = [label.split()[0] for _, label in listed(page, "own-code")].index(service.planted)
    assert place < 5 and page.is_in_view(f"#own-code tr:nth-child({place + 1}) .share")
    assert_figures_are_reports(page, work)
