"""The page that `diff` writes."""
import re
from xml.etree import ElementTree

import pytest

import made_up
import made_up_shop
from harness import need
from made_up_shop import Samples

pytest_plugins = ["browser"]


# Of 1,000 samples and then 1,331: fib has 200 and 530, run 650 in both, and orphan 50 and 51.
@pytest.mark.parametrize("mode, verdicts", [
    ("shares", {"fib": "+19.82 points", "run": "-16.16 points", "orphan": "-1.17 points, within noise"}),
    ("absolute", {"fib": "+330 ms (+33.00% of all before)", "run": "0 (+0.00% of all before), within noise"})])
def test_differential_flame_graph(page, work, mode, verdicts):
    page.open(made_up.export(work, "html", "diff", mode), address="frames=all")
    picture = ElementTree.parse(made_up.export(work, "svg", "diff", mode))
    titles = [element.text for element in picture.iter("{http://www.w3.org/2000/svg}title")]
    for name in page.labels():
        verdict = page.hover_frame(name).splitlines()[-1]
        assert verdict == verdicts.get(name, verdict)
        # The page judges in JavaScript, and the picture in C.
        verdict = re.sub(r".*\((.*)% of all before\)", r"\1 points", verdict)
        assert any(title.startswith(f"{name} (") and title.endswith(f", {verdict})") for title in titles)
    assert page.box("fib")["colour"] != page.box("orphan")["colour"]
    page.press("3")
    assert page.table()[0][6] == "fib"


@pytest.mark.parametrize("mode, notice, change, before, after", [
    ("shares", "Compares shares", "+19.82", "20.0%", "39.8%"),
    ("absolute", "Compares time", "+330 ms", "200 ms", "530 ms")])
def test_figures_are_those_that_are_compared(page, work, mode, notice, change, before, after):
    page.open(made_up.export(work, "html", "diff", mode), address="frames=all")
    assert page.text("#notices").startswith(notice)
    assert before in page.hover_frame("fib")
    page.press("3")
    assert page.table()[0][:3] == [change, before, after]
    page.click("#table-body td")
    assert page.rows("#callers tr")[0] == [change, f"{before} → {after}", "main"]


def test_a_narrow_table_shows_the_method(page, work):
    name = "org.example.shop.orders.pricing.internal.DiscountedPriceCalculator.applySeasonalRules"
    for count, side in (10, "a.rec"), (90, "b.rec"):
        made_up_shop.record(work, [Samples(count, f"{name} Calculator.java:1"), Samples(50, "b a.js:1")], name=side)
    work.jitsight("diff", "--absolute", "-o", "diff.html", "a.rec", "b.rec")
    page.resize(1024, 700)
    page.open(work.path / "diff.html", address="tab=table")
    assert page.table()[0][6] == name
    assert page.script("""const method = document.querySelector("#table-body .method");
        return method.scrollWidth <= method.clientWidth
            && method.getBoundingClientRect().right <= method.closest("td").getBoundingClientRect().right""")
    assert page.texts("#table-body .method")[0] == ".applySeasonalRules"
    assert page.is_in_view("#table-body td:last-child") and page.is_in_view("footer")


def test_diff_command_draws_both_formats(page, work):
    work.jitsight("record", "--", need("node"), "-e", "")
    for name in "diff.html", "diff.svg":
        work.jitsight("diff", "-o", name, "jitsight.rec", "jitsight.rec")
    page.open(work.path / "diff.html", address="frames=all")
    assert page.hover_frame("node::Start").endswith("+0.00 points, within noise")
    assert "+0.00 points, within noise" in (work.path / "diff.svg").read_text()
    assert ".html or .svg" in work.jitsight("diff", "-o", "x.otlp", "jitsight.rec", "jitsight.rec", status=2).stderr
