"""Drives the HTML viewer in a headless browser, and sees what it draws. `make matrix` adds Firefox to Chromium."""
import os
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By

import made_up
from harness import matrix, need, wait_until

WINDOW = 1700, 850
EVERYTHING = "state=all&frames=all"

CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                  "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
FIREFOX_PREFERENCES = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False,
                       "network.connectivity-service.enabled": False, "app.update.disabledForTesting": True,
                       "app.normandy.enabled": False, "datareporting.policy.dataSubmissionEnabled": False,
                       "datareporting.healthreport.uploadEnabled": False, "toolkit.telemetry.enabled": False}

# Notes errors and attempts to load something; and each label of the flame graph with the box under it, and with the
# width of its hatching. Setting the scale begins a new drawing.
SPY = """
window.problems = [];
addEventListener("error", (event) => problems.push(`${event.message} at line ${event.lineno}`));
addEventListener("securitypolicyviolation", (event) => problems.push(`tried to load ${event.blockedURI}`));
document.currentScript.remove();

const { scale, fillRect, strokeRect, fillText } = CanvasRenderingContext2D.prototype;
let box;
Object.assign(CanvasRenderingContext2D.prototype, {
  scale(...all) {
    Object.assign(this.canvas, { labels: [], outline: null, hatched: 0 });
    scale.apply(this, all);
  },
  fillRect(x, y, width, height) {
    if (this.fillStyle instanceof CanvasPattern) {
      this.canvas.hatched += width * height;
      if (box) box.hatched = width;
    } else if (height > 10) {
      box = { x, y, width, height, colour: this.fillStyle, opacity: this.globalAlpha, hatched: 0 };
    }
    fillRect.call(this, x, y, width, height);
  },
  strokeRect(x, y, width, height) {
    this.canvas.outline = { x, y, width, height };
    strokeRect.call(this, x, y, width, height);
  },
  fillText(text, ...all) {
    this.canvas.labels.push({ ...box, text, italic: /italic/.test(this.font), bold: /bold|700/.test(this.font) });
    fillText.call(this, text, ...all);
  },
});
"""


@contextmanager
def chromium(spy=True):
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=webdriver.chrome.service.Service(need("chromedriver")), options=options) as driver:
        yield ChromiumPage(driver, spy)


@contextmanager
def firefox(folder):
    options = webdriver.FirefoxOptions()
    options.binary_location = need("firefox-esr")
    options.add_argument("--headless")
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    # Only the browser's own context can change the preferred colours.
    service = webdriver.firefox.service.Service(str(folder / "bin/geckodriver"), log_path=os.devnull,
                                                service_args=["--allow-system-access"])
    with webdriver.Firefox(service=service, options=options) as driver:
        yield FirefoxPage(driver, spy=True)


@pytest.fixture(scope="module", params=[None, *matrix("geckodriver")], ids=lambda at: "firefox" if at else "chromium")
def browser(request):
    with firefox(request.param) if request.param else chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    yield browser
    browser.resize(*WINDOW)


@pytest.fixture
def small(page, work):
    return page.open(made_up.export(work, "html", "small"), address=EVERYTHING)


@pytest.fixture
def causes(page, work):
    return page.open(made_up.export(work, "html", "causes", "10"), address=EVERYTHING)


class Page:
    def __init__(self, driver, spy):
        self.driver, self.spy = driver, spy
        self.size = self.scheme = None
        self.opened = 0
        self.resize(*WINDOW)

    def resize(self, width, height):
        if self.size != (width, height):
            self._set_size(width, height)
        self.size = width, height

    def open(self, path, scheme="light", address=""):
        """Opens a fresh copy of the page, with the spy ahead of its own script."""
        if scheme != self.scheme:
            self._set_scheme(scheme)
        self.scheme = scheme
        if self.spy:
            self.opened += 1
            page = path.read_bytes().replace(b"<title>", b"<script>{%s}</script><title>" % SPY.encode(), 1)
            path = path.with_name(f"opened-{self.opened}.html")
            path.write_bytes(page)
        if address:
            self.driver.get("about:blank")  # Between pages with the same address, geckodriver does not wait.
        self.driver.get(path.as_uri() + (address and f"#{address}"))
        self.settle()
        return self

    def settle(self):
        """Waits until the page has been painted. Any error, or attempt to load something, fails the test."""
        assert not self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](window.problems)))")

    @property
    def address(self):
        return urlsplit(self.driver.current_url).fragment

    def go(self, steps):
        """Back or forward."""
        self.driver.execute_async_script(
            "addEventListener('hashchange', () => arguments[1](), { once: true }); history.go(arguments[0])", steps)
        self.settle()

    def reload(self):
        self.driver.refresh()
        self.settle()

    def script(self, body, *arguments):
        return self.driver.execute_script(body, *arguments)

    def element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        """What is visible of it."""
        return self.element(selector).text

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)", selector)

    def chosen(self, selector):
        return self.texts(f"{selector} :checked")[0]

    def is_in_view(self, selector):
        """Whether all of its height and its left end can be seen, with nothing over them."""
        return self.script("""const element = document.querySelector(arguments[0]);
            const { left, top, bottom } = element.getBoundingClientRect();
            return [top + 2, bottom - 2].every((y) => element.contains(document.elementFromPoint(left + 2, y)))""",
                           selector)

    def rows(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map("
                           "(row) => [...row.cells].map((cell) => cell.textContent))", selector)

    def boxes(self):
        """The labelled boxes of the flame graph, from the top and then from the left."""
        return self.script("return document.getElementById('flame-canvas').labels")

    def labels(self):
        return [box["text"] for box in self.boxes()]

    def shares(self):
        """The labelled frames with their widths, in percent."""
        boxes = self.boxes()
        return [(box["text"], round(100 * box["width"] / boxes[0]["width"])) for box in boxes]

    def table(self):
        return self.rows("#table-body tr")

    def box(self, text):
        return next(box for box in self.boxes() if box["text"] == text)

    def perform(self, actions):
        actions.perform()
        self.settle()

    def _pointer_at(self, selector, x, y):
        origin = self.element(selector).rect
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(origin["x"] + x), round(origin["y"] + y))
        return actions

    def hover(self, selector, x, y):
        self.perform(self._pointer_at(selector, x, y))
        return self.text("#tooltip")

    def hover_frame(self, text):
        box = self.box(text)
        return self.hover("#flame-canvas", box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def click_frame(self, text):
        self.hover_frame(text)
        self.perform(ActionChains(self.driver).click())

    def click(self, selector):
        self.element(selector).click()
        self.settle()

    def click_text(self, selector, start):
        """Clicks the first of some elements whose text begins so."""
        index = next(i for i, text in enumerate(self.texts(selector)) if text.startswith(start))
        self.driver.find_elements(By.CSS_SELECTOR, selector)[index].click()
        self.settle()

    def choose(self, selector, label_start):
        self.click_text(f"{selector} option", label_start)

    def press(self, *keys):
        self.perform(ActionChains(self.driver).send_keys(*keys))

    def brush(self, start, end):
        """Drags over the timeline, between fractions of its width."""
        width = self.element("#timeline").rect["width"]
        actions = self._pointer_at("#timeline", start * width, 40)
        self.perform(actions.click_and_hold().move_by_offset(round((end - start) * width), 0).release())


class ChromiumPage(Page):
    def _set_size(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def _set_scheme(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})


class FirefoxPage(Page):
    def _set_size(self, width, height):
        more_width, more_height = self.script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_size(width + more_width, height + more_height)
        wait_until(lambda: self.script("return [innerWidth, innerHeight]") == [width, height], "the window's size")

    def _set_scheme(self, scheme):
        with self.driver.context(self.driver.CONTEXT_CHROME):
            self.script("Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', arguments[0])",
                        ["dark", "light"].index(scheme))
