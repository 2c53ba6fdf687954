"""The HTML viewer, used in a browser as a person would use it."""
import re

import pytest
from selenium.webdriver.common.keys import Keys

import made_up
import made_up_shop
from made_up_shop import Samples

pytest_plugins = ["browser"]


def test_flame_graph(small):
    assert small.shares() == [("all", 100), ("[broken]", 5), ("main", 95), ("orphan", 5), ("fib", 20),
                              ("futex_wait", 10), ("run", 65), ("fib", 20), ("step", 40)]
    assert small.hover_frame("run").splitlines() == [
        "run", "app.js:1", "65.0% · 650 samples · 650 ms · self 25.0%", "turbofan 76.9%", "interpreted 23.1%"]
    assert [box["text"] for box in small.boxes() if box["italic"]] == ["step"]


def test_inverted(small):
    small.click("#show-inverted")
    assert small.shares()[:6] == [("all", 100), ("fib", 20), ("futex_wait", 10), ("orphan", 5), ("run", 25),
                                  ("step", 40)]
    small.click_frame("step")
    assert small.shares() == [("all", 100), ("step", 100), ("run", 100), ("main", 100)]


def test_colours_follow_the_legend(small):
    assert small.text("#legend").splitlines() == ["turbofan 50.0%", "baseline 20.0%", "interpreted 15.0%",
                                                  "native 5.0%", "kernel 10.0%", "waiting 10.0%"]
    swatches = small.script("return [...document.querySelectorAll('#legend button i')].map("
                            "(swatch) => getComputedStyle(swatch).backgroundColor)")
    colours = ["#%02x%02x%02x" % tuple(map(int, re.findall(r"\d+", swatch))) for swatch in swatches]
    assert len(set(colours)) == len(colours)
    assert [small.box(name)["colour"] for name in ("run", "fib", "main", "futex_wait")] == [
        colours[i] for i in (0, 1, 3, 4)]

    small.click("#legend button:nth-child(3)")
    assert [box["text"] for box in small.boxes() if box["colour"] == colours[2]] == ["run"]


def test_table_sorts_and_counts_recursion_once(small):
    small.click("#show-table")
    assert [(row[5], row[0], row[1]) for row in small.table()[:3]] == [
        ("step", "40.0%", "40.0%"), ("run", "25.0%", "65.0%"), ("fib", "20.0%", "20.0%")]
    small.click("#table-head th:nth-child(2) button")
    assert small.table()[0][5] == "main"
    small.click("#table-head th:nth-child(6) button")
    names = [row[5] for row in small.table()]
    assert names == sorted(names)
    small.click("#table-head th:nth-child(6) button")
    assert [row[5] for row in small.table()] == names[::-1]


def test_timeline(small):
    small.click_frame("run")
    small.brush(0.6, 0.9)
    assert re.match(r"1\.20 s to 1\.80 s · 3[56]\d samples", small.text("#range"))
    assert small.shares() == [("all", 100), ("main", 100), ("run", 100), ("step", 80)]
    small.brush(0.1, 0.4)
    assert small.labels() == ["all", "main", "run"]
    small.click("#range")
    assert small.shares()[-1] == ("step", pytest.approx(61.5, abs=1))

    size = small.element("#timeline").rect
    assert "run interpreted → turbofan" in small.hover("#timeline", size["width"] / 2, size["height"] - 8)


def test_health_is_in_view(small):
    assert small.text("#health") == "1 warning · 5.0% broken"
    assert "Some stacks are broken" in small.text("#warnings")
    small.click("#health")
    assert ["broken", "50", "5.0%"] in small.rows("#health-details tr")


def test_keyboard(small):
    small.press(Keys.DOWN, Keys.DOWN, Keys.LEFT, Keys.LEFT)
    assert small.text("#status").startswith("fib · 20.0%")
    small.press(Keys.ENTER)
    assert small.labels() == ["all", "main", "fib", "fib"] and small.text("#detail-name") == "fib"
    small.press(Keys.BACKSPACE)
    assert "run" in small.labels() and "orphan" not in small.labels()
    small.press(Keys.ESCAPE, Keys.ESCAPE)
    assert "orphan" in small.labels() and small.text("#detail") == ""

    small.press("3")
    small.press(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert small.text("#detail-name") == "run"
    small.element("#timeline").send_keys(Keys.UP, Keys.RIGHT, Keys.RIGHT)
    small.settle()
    assert small.text("#range").startswith("1.00 s to 2.00 s · 600 samples")


def test_the_cursor_stays_on_frames_that_are_drawn(page, work):
    crowd = [Samples(1, f"main a.js:1;spread a.js:2;f{i} a.js:3", span=(1000, 1005)) for i in range(60)]
    page.open(made_up_shop.page(work, [*crowd, Samples(4000, "main a.js:1;big a.js:4", span=(5000, 10000))]))
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.DOWN)
    assert page.text("#status").startswith("spread")

    page.brush(0.05, 0.3)
    page.element("#flame").send_keys(Keys.DOWN)
    assert page.text("#status").startswith("f")
    page.click("#range")
    assert page.text("#status").startswith("spread")
    assert page.script("return document.getElementById('flame-canvas').outline.y") == page.box("big")["y"] + 0.5


def test_waiting_is_hatched(small):
    assert {box["text"]: round(100 * box["hatched"] / box["width"]) for box in small.boxes() if box["hatched"]} == {
        "main": 11, "futex_wait": 100}
    assert small.hover_frame("main").splitlines()[-1] == "waiting 10.5%"
    assert small.script("return document.getElementById('timeline').hatched") > 0
    small.press("3")
    assert small.script("return [...document.querySelectorAll('.tiers')].map((bar) => bar.title)")[3] == (
        "waiting 100.0%")
    small.choose("#state", "Running (")
    assert small.script("return document.getElementById('timeline').hatched") == 0
    assert "waiting" not in small.text("#legend")


def test_a_small_window_has_every_part(page, work):
    page.resize(1024, 700)
    page.open(made_up.export(work, "html", "causes", "10"), address="range=0.1-1.9&state=all")
    page.click_frame("fib")
    page.press("x")
    page.click_frame("run")
    for part in "footer", "#legend > :last-child", "#search", "#range", "#state", "#hidden", "#detail-close":
        assert page.is_in_view(part), part
    assert page.script("return document.body.scrollHeight") == 700 and page.element("#flame").rect["height"] > 100
    # As much less room as more warnings and a longer legend would leave.
    page.resize(1024, 520)
    page.settle()
    assert page.is_in_view("footer")


def test_the_page_says_what_it_lacks(page, work):
    samples = [Samples(10, "work a.js:1+0")]
    page.open(made_up_shop.page(work, samples))
    assert page.text("#notices") == ""
    page.open(made_up_shop.page(work, samples, "--no-code")).click_frame("work")
    assert page.text("#notices") == "Made with --no-code: it has no source or instructions."
    assert "--no-code" in page.text("#source") and "--no-code" in page.text("#instructions")
    page.open(made_up_shop.page(work, samples, "--thread", "shop", "--ignore", "secret", "--to", "1s"))
    assert page.text("#notices") == "Filtered with --thread shop --ignore ... --to 1s: shares are of what is left."


def test_light_and_dark(page, work):
    def look():
        return page.element("body").value_of_css_property("background-color"), page.box("run")["colour"]

    path = made_up.export(work, "html", "small")
    page.open(path, "light")
    light = look()
    page.open(path, "dark")
    assert look()[0] != light[0] and look()[1] != light[1]
    page.press("t")
    assert look() == light


def test_hostile_names_stay_text(page, work):
    page.open(made_up.export(work, "html", "small", *made_up.HOSTILE_NAMES))
    page.press("3")
    assert {row[5] for row in page.table()} >= set(made_up.HOSTILE_NAMES.values())
    for name in list(made_up.HOSTILE_NAMES)[:2]:
        page.open(made_up.export(work, "html", "small", name))
        page.choose("#process", name.decode())
        page.click_frame(page.labels()[1])
        assert page.text("#title") == page.texts("#detail-name")[0] == name.decode()
        assert page.script("return [document.scripts.length, document.images.length]") == [2, 0]


def test_each_event_has_its_own_unit(causes):
    assert causes.script("return [...document.querySelectorAll('#events button')].map((it) => it.textContent)") == [
        "wall1.00 s", "alloc2.00 GB", "lock900 ms"]
    assert "[class Box]" not in causes.labels()
    causes.press("e")
    assert causes.labels() == ["all", "main", "step", "[class Box]"]
    assert causes.hover_frame("step").splitlines()[2].startswith("100.0% · 2.00 GB")
    causes.press("3")
    assert causes.table()[0][:3] == ["100.0%", "100.0%", "2.00 GB"] and causes.table()[0][5] == "step"
    causes.click("#events button:last-child")
    assert causes.table()[0][2] == "900 ms" and causes.text("#facts").startswith("1 sample · lock")


def test_findings_lead_to_their_lines(causes):
    causes.press("4")
    assert causes.text(".finding").splitlines()[:3] == ["50.0%", "A thread waits for the lock whylock",
                                                        "run app.js:2waited 900 ms"]
    assert ["40.0%", "100.0%", "", "step app.js"] in causes.rows("#overview tr")
    assert ["10", "", "run app.js:3why"] in causes.rows("#marker-sums tr")
    causes.press(Keys.DOWN, Keys.ENTER)
    assert causes.text("#events [aria-pressed=true]").startswith("lock")
    assert causes.rows("#source .picked") == [["100.0%", "100.0%", "2", "  sum += x;"]]
    assert [row[2] or row[3] for row in causes.rows("#source tr")][2:4] == ["3", "deopt 10 times · why"]


def test_markers_on_the_timeline(causes):
    width = causes.element("#timeline").rect["width"]
    assert causes.hover("#timeline", 0.78 * width, 24).splitlines()[1:] == ["gc 100 ms · why"]
    assert causes.hover("#timeline", 0.85 * width, 24).splitlines()[1:] == []
    assert causes.hover("#timeline", 0.25 * width, 24).splitlines()[1:] == ["deopt why", "run app.js:3"]
    causes.element("#timeline").send_keys("p")
    assert causes.text("#status") == "1.50 s · gc 100 ms · why"
    causes.press("n", "n", Keys.ENTER)
    assert causes.text("#status") == "100 ms · deopt why · run app.js:3"
    assert causes.rows("#source .picked")[0][2] == "3"


def test_many_markers_with_hostile_text(page, work):
    text = "</script><img src=x onerror=throw(1)>"
    page.open(made_up.export(work, "html", "causes", "100000", text))
    assert re.search(rf"deopt [\d,]+ times · {re.escape(text)}", page.hover("#timeline", 100, 24))
    page.press("4")
    assert f"run was deoptimized 100000 times ({text})" in page.text("#findings")
    assert page.script("return [document.scripts.length, document.images.length]") == [2, 0]


def test_the_timeline_spans_what_the_filters_left(page, work):
    target = work.start(work.compile("known_costs.c", "-O2"))
    work.jitsight("record", "-p", target.pid, "-d", "500ms")
    work.jitsight("export", "-o", "part.html", "--from", "100ms", "--to", "300ms")
    page.open(work.path / "part.html").brush(0.25, 0.75)
    assert page.text("#facts").endswith("200 ms")
    assert re.match(r"1(49|50) ms to 2(49|50) ms", page.text("#range"))


def test_no_samples(page, work):
    page.open(made_up.export(work, "html", "large", "0"))
    page.brush(0.2, 0.4)
    for view in "123":
        page.press(view, Keys.DOWN, Keys.ENTER)
        assert page.text("#empty") == "No samples."


def test_100000_stacks(page, work):
    page.open(made_up.export(work, "html", "large", "100000"))
    assert "100,000 samples" in page.hover_frame("com.example.Part0.work0")
    page.brush(0.25, 0.75)
    assert re.search(r"(49,9|50,0)\d\d samples", page.text("#range"))
    page.press("3")
    assert len(page.table()) == 200
    page.click("#table-more")
    assert len(page.table()) == 400
