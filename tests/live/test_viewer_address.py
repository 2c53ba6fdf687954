"""The viewer keeps its view in the address."""
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

import made_up
import made_up_shop
from made_up_shop import Samples

pytest_plugins = ["browser"]

# All that can be read on the page, and what the menus and the search field hold.
LOOK = """
const graph = document.getElementById("flame").hidden ? [] : document.getElementById("flame-canvas").labels;
const text = (selector) => [...document.querySelectorAll(selector)].map((it) => it.innerText);
return {
  graph: graph.map(({ text, width, colour }) => [text, width, colour]),
  text: text("header, #samples > button:not([hidden]), nav, #hidden, main, #detail:not([hidden]), #legend"),
  pressed: text("[aria-pressed=true], #table:not([hidden]) [aria-sort], #detail:not([hidden]) .picked"),
  values: [...document.querySelectorAll("#samples select, input")].map((it) => it.value),
};
"""


def test_back_forward_reload_and_a_link_give_each_view(causes, work):
    page = causes
    steps = [
        lambda: page.choose("#process", "app"),
        lambda: page.choose("#state", "Running ("),
        lambda: page.brush(0.2, 0.9),
        lambda: page.click("#frames-managed"),
        lambda: page.click("#fold"),
        lambda: page.click_frame("fib"),
        lambda: page.choose("#hide", "This function"),
        lambda: page.click_frame("run"),
        lambda: page.click("#source tr:nth-child(2) td"),
        lambda: page.click("#legend button"),
        lambda: page.press("/", "s", "t", "e"),
        lambda: page.click("#show-inverted"),
        lambda: page.click_frame("step"),
        lambda: page.click("#show-table"),
        lambda: page.click("#table-head th:nth-child(2) button"),
        lambda: page.choose("#thread", "worker"),
        lambda: page.click("#events button:nth-child(2)"),
    ]
    looks = [page.script(LOOK)]
    for step in steps:
        step()
        looks.append(page.script(LOOK))
        assert looks[-1] != looks[-2]
    link = page.address

    page.reload()
    assert page.script(LOOK) == looks[-1]
    for look in looks[-2::-1]:
        page.go(-1)
        assert page.script(LOOK) == look
    page.go(8)
    assert page.script(LOOK) == looks[8]
    page.reload()
    assert page.script(LOOK) == looks[8]
    assert page.open(made_up.export(work, "html", "causes", "10"), address=link).script(LOOK) == looks[-1]


def test_a_drag_is_one_step(small):
    before = small.script("return history.length")
    actions = ActionChains(small.driver, duration=0).move_to_element(small.element("#timeline")).click_and_hold()
    for _ in range(4):
        actions.move_by_offset(40, 0).pause(0.04)
    small.perform(actions.release())
    assert small.address.startswith("range=") and small.script("return history.length") <= before + 1
    small.go(-1)
    assert small.address == "state=all&frames=all" and small.text("#range") == ""


def test_a_damaged_address_opens_the_first_view(page, work):
    small = page.open(made_up.export(work, "html", "small"))
    first = small.script(LOOK)
    addresses = ["%", "=&&=", "tab=__proto__&event=constructor&state=2&frames=no&fold=0", "range=2-1", "range=1",
                 "range=5-9", "range=NaN-Infinity", "thread=999&process=-1&tier=%FF", "line=1e9&sort=-1", "<img src=x>",
                 "zoom=..a.%00&inverted-zoom=1&function=0", "hide=toString&hide-path=%0A/nowhere/"]
    for address in [*addresses, "&".join(addresses)]:
        small.script("location.hash = arguments[0]", address)
        small.settle()
        assert small.script(LOOK) == first, address
    small.reload()
    assert small.script(LOOK) == first

    small.script("location.hash = 'tab=table&sort=99&thread=999&state=idle&frames=all'")
    small.reload()
    assert [row[5] for row in small.table()] == ["futex_wait", "main"]


def test_the_address_of_another_page_picks_only_what_both_have(page, work):
    page.open(made_up_shop.page(work, [Samples(5, "main a.js:1;first a.js:2"), Samples(5, "main a.js:1;last a.js:3")]))
    page.click_frame("last")
    link = page.address
    others = [Samples(5, "main a.js:1;added a.js:9"), Samples(5, "main a.js:1;first a.js:2")]
    page.open(made_up_shop.page(work, [*others, Samples(5, "main a.js:1;last a.js:3")]), address=link)
    assert page.labels() == ["all", "main", "last"]
    page.open(made_up_shop.page(work, others), address=link)
    assert page.labels() == ["all", "main", "added", "first"] and page.text("#detail") == ""
    page.press(Keys.ESCAPE)
    assert page.address == ""
