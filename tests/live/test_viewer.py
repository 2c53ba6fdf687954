"""The HTML viewer, used in Chromium as a person would use it."""
import re
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.keys import Keys

import made_up
from browser import chromium
from harness import ROOT, WORKLOADS, need


@pytest.fixture(scope="module")
def page():
    with chromium() as opened:
        yield opened


@pytest.fixture
def small(page, work):
    return page.open(made_up.export(work, "html", "small"))


def shares(page):
    """The labelled frames with their widths, in percent."""
    boxes = page.boxes()
    return [(box["text"], round(100 * box["width"] / boxes[0]["width"])) for box in boxes]


def table(page):
    return page.rows("#table-body tr")


def test_flame_graph(small):
    assert shares(small) == [("all", 100), ("[broken]", 5), ("main", 95), ("orphan", 5), ("fib", 20),
                             ("futex_wait", 10), ("run", 65), ("fib", 20), ("step", 40)]
    assert small.hover_frame("run").splitlines() == [
        "run", "app.js:1", "65.0% · 650 samples · 650 ms · self 25.0%", "turbofan 76.9%", "interpreted 23.1%"]
    assert [box["text"] for box in small.boxes() if box["italic"]] == ["step"]


def test_inverted(small):
    small.click("#show-inverted")
    assert shares(small)[:6] == [("all", 100), ("fib", 20), ("futex_wait", 10), ("orphan", 5), ("run", 25),
                                 ("step", 40)]
    small.click_frame("step")
    assert shares(small) == [("all", 100), ("step", 100), ("run", 100), ("main", 100)]


def test_colours_follow_the_legend(small):
    assert small.text("#legend").splitlines() == ["turbofan 50.0%", "baseline 20.0%", "interpreted 15.0%",
                                                  "native 5.0%", "kernel 10.0%"]
    swatches = small.script("return [...document.querySelectorAll('#legend i')].map("
                            "(swatch) => getComputedStyle(swatch).backgroundColor)")
    colours = ["#%02x%02x%02x" % tuple(map(int, re.findall(r"\d+", swatch))) for swatch in swatches]
    assert len(set(colours)) == len(colours)
    assert [small.box(name)["colour"] for name in ("run", "fib", "main", "futex_wait")] == [
        colours[i] for i in (0, 1, 3, 4)]

    small.click("#legend button:nth-child(3)")
    assert [box["text"] for box in small.boxes() if box["colour"] == colours[2]] == ["run"]


def test_table_sorts_and_counts_recursion_once(small):
    small.click("#show-table")
    assert [(row[5], row[0], row[1]) for row in table(small)[:3]] == [
        ("step", "40.0%", "40.0%"), ("run", "25.0%", "65.0%"), ("fib", "20.0%", "20.0%")]
    small.click("#table-head th:nth-child(2) button")
    assert table(small)[0][5] == "main"
    small.click("#table-head th:nth-child(6) button")
    names = [row[5] for row in table(small)]
    assert names == sorted(names)
    small.click("#table-head th:nth-child(6) button")
    assert [row[5] for row in table(small)] == names[::-1]


@pytest.mark.parametrize("query, share, names", [
    ("fib", "20.0%", ["fib"]), ("^(run|step)$", "65.0%", ["step", "run"]), ("[broken]", "5.0%", ["[broken]"]),
    ("FIB", "0.0%", []), ("(", "0.0%", [])])
def test_search(small, query, share, names):
    before = small.boxes()
    small.press("/", query)
    assert small.text("#found") == share
    assert {old["text"] for old, new in zip(before, small.boxes()) if old["colour"] != new["colour"]} == set(names)
    small.click("#show-table")
    assert [row[5] for row in table(small)] == names


def test_enter_goes_to_a_match(small):
    small.press("/", "ste", Keys.ENTER)
    assert small.labels() == ["all", "main", "run", "step"] and small.text("#detail-name") == "step"


def test_filters(small):
    small.choose("#process", "other 200")
    assert small.labels() == ["all", "[broken]", "orphan"]
    small.choose("#process", "app 100")
    small.choose("#thread", "worker 101")
    assert shares(small) == [("all", 100), ("main", 100), ("fib", 67), ("futex_wait", 33), ("fib", 67)]
    small.choose("#state", "Waiting")
    assert small.labels() == ["all", "main", "futex_wait"]
    small.choose("#thread", "app 100")
    assert small.text("#empty") == "No samples."


def test_timeline(small):
    small.click_frame("run")
    small.brush(0.6, 0.9)
    assert re.match(r"1\.20 s to 1\.80 s · 3[56]\d samples", small.text("#range"))
    assert shares(small) == [("all", 100), ("main", 100), ("run", 100), ("step", 80)]
    small.brush(0.1, 0.4)
    assert small.labels() == ["all", "main", "run"]
    small.click("#range")
    assert shares(small)[-1] == ("step", pytest.approx(61.5, abs=1))

    size = small.element("#timeline").rect
    assert "run interpreted → turbofan" in small.hover("#timeline", size["width"] / 2, size["height"] - 8)


def test_click_leads_to_source_and_instructions(small):
    small.click_frame("run")
    assert small.rows("#source tr")[:3] == [["23.1%", "23.1%", "1", "function run(sum, x) {"],
                                            ["15.4%", "15.4%", "2", "  sum += x;"],
                                            ["", "61.5%", "3", "  return step(sum); // <b>not bold</b>"]]
    assert [" ".join(" ".join(row).split()) for row in small.rows("#instructions tr")] == [
        "L1:", "sum += x;run:2", "20.0% 20.0% 0 add rax, rdi",
        "return n * n;step:7 ← run:3", "80.0% 80.0% 3 imul rax, rax", "7 jmp L1"]
    small.click("#source tr:nth-child(2)")
    assert [row[2] for row in small.rows("#instructions .picked")] == ["0"]

    small.click_frame("step")
    assert small.text("#compilation") == "100.0% · turbofan · 9 bytes · compiled at 1.00 s · inlined in run"
    small.click_frame("main")
    assert small.text("#instructions").startswith("No instructions: ")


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
    assert {row[5] for row in table(page)} >= set(made_up.HOSTILE_NAMES.values())
    for name in list(made_up.HOSTILE_NAMES)[:2]:
        page.open(made_up.export(work, "html", "small", name))
        page.choose("#process", name.decode())
        page.click_frame(page.labels()[1])
        assert page.text("#title") == page.text("#detail-name") == name.decode()
        assert page.script("return [document.scripts.length, document.images.length]") == [2, 0]


@pytest.fixture
def causes(page, work):
    return page.open(made_up.export(work, "html", "causes", "10"))


def test_each_event_has_its_own_unit(causes):
    assert causes.script("return [...document.querySelectorAll('#events button')].map((it) => it.textContent)") == [
        "wall1.00 s", "alloc2.00 GB", "lock900 ms"]
    assert "[class Box]" not in causes.labels()
    causes.press("e")
    assert causes.labels() == ["all", "main", "step", "[class Box]"]
    assert causes.hover_frame("step").splitlines()[2].startswith("100.0% · 2.00 GB")
    causes.press("3")
    assert table(causes)[0][:3] == ["100.0%", "100.0%", "2.00 GB"] and table(causes)[0][5] == "step"
    causes.click("#events button:last-child")
    assert table(causes)[0][2] == "900 ms" and causes.text("#facts").startswith("1 sample · lock")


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


# Of 1,000 samples and then 1,331: fib has 200 and 530, run 650 in both, and orphan 50 and 51.
@pytest.mark.parametrize("mode, verdicts", [
    ("shares", {"fib": "+19.82 points", "run": "-16.16 points", "orphan": "-1.17 points, within noise"}),
    ("absolute", {"fib": "+33.00 points", "run": "+0.00 points, within noise"})])
def test_differential_flame_graph(page, work, mode, verdicts):
    page.open(made_up.export(work, "html", "diff", mode))
    picture = ElementTree.parse(made_up.export(work, "svg", "diff", mode))
    titles = [element.text for element in picture.iter("{http://www.w3.org/2000/svg}title")]
    for name in page.labels():
        verdict = page.hover_frame(name).splitlines()[-1]
        assert verdict == verdicts.get(name, verdict)
        # The page judges in JavaScript, and the picture in C.
        assert any(title.startswith(f"{name} (") and title.endswith(f", {verdict})") for title in titles)
    assert page.box("fib")["colour"] != page.box("orphan")["colour"]
    page.press("3")
    assert table(page)[0][6] == "fib"


def test_diff_command_draws_both_formats(page, work):
    work.jitsight("record", "--", need("node"), "-e", "")
    for name in "diff.html", "diff.svg":
        work.jitsight("diff", "-o", name, "jitsight.rec", "jitsight.rec")
    assert page.open(work.path / "diff.html").hover_frame("node::Start").endswith("+0.00 points, within noise")
    assert "+0.00 points, within noise" in (work.path / "diff.svg").read_text()
    assert ".html or .svg" in work.jitsight("diff", "-o", "x.otlp", "jitsight.rec", "jitsight.rec", status=2).stderr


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
    assert len(table(page)) == 200
    page.click("#table-more")
    assert len(table(page)) == 400


def test_flame_graph_of_the_typescript_compiler(page, work):
    work.jitsight("record", "-o", "tsc.html", "--", need("node"), WORKLOADS / "tsc-loop.js", 1,
                  env={"NODE_PATH": str(ROOT / "node_modules")})
    page.resize(3000, 1500)
    try:
        page.open(work.path / "tsc.html")
        assert {"createProgram", "getPreEmitDiagnostics", "checkSourceFile"} <= set(page.labels())
        page.click_frame("checkSourceFile")
        assert page.text("#detail-place").startswith("typescript.js:")
    finally:
        page.resize(1400, 900)
