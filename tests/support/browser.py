"""Drives the HTML viewer in headless Chromium, and sees what it draws."""
import os
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from harness import need

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]

# Notes each label of the flame graph with the box under it. Setting the scale begins a new drawing.
SPY = """
const { scale, fillRect, fillText } = CanvasRenderingContext2D.prototype;
let box;
Object.assign(CanvasRenderingContext2D.prototype, {
  scale(...all) {
    this.canvas.labels = [];
    scale.apply(this, all);
  },
  fillRect(x, y, width, height) {
    if (height > 10) box = { x, y, width, height, colour: this.fillStyle };
    fillRect.call(this, x, y, width, height);
  },
  fillText(text, ...all) {
    this.canvas.labels.push({ ...box, text, italic: this.font.includes("italic") });
    fillText.call(this, text, ...all);
  },
});
"""


@contextmanager
def chromium(spy=True):
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(need("chromedriver")), options=options) as driver:
        if spy:
            driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": "{" + SPY + "}"})
        page = Page(driver)
        page.resize(1400, 900)
        yield page


class Page:
    def __init__(self, driver):
        self.driver = driver

    def resize(self, width, height, scale=1):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})

    def open(self, path, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get(path.as_uri())
        self.settle()
        return self

    def settle(self):
        """Waits until the page has been painted. Any error, or attempt to load something, fails the test."""
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        assert [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"] == []

    def script(self, body, *arguments):
        return self.driver.execute_script(body, *arguments)

    def element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        """What is visible of it."""
        return self.element(selector).text

    def rows(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map("
                           "(row) => [...row.cells].map((cell) => cell.textContent))", selector)

    def boxes(self):
        """The labelled boxes of the flame graph, from the top and then from the left."""
        return self.script("return document.getElementById('flame-canvas').labels")

    def labels(self):
        return [box["text"] for box in self.boxes()]

    def box(self, text):
        return next(box for box in self.boxes() if box["text"] == text)

    def perform(self, actions):
        actions.perform()
        self.settle()

    def _pointer_at(self, selector, x, y):
        origin = self.element(selector).rect
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(origin["x"] + x, origin["y"] + y)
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

    def choose(self, selector, label_start):
        menu = Select(self.element(selector))
        next(option for option in menu.options if option.text.startswith(label_start)).click()
        self.settle()

    def press(self, *keys):
        self.perform(ActionChains(self.driver).send_keys(*keys))

    def brush(self, start, end):
        """Drags over the timeline, between fractions of its width."""
        width = self.element("#timeline").rect["width"]
        actions = self._pointer_at("#timeline", start * width, 40)
        self.perform(actions.click_and_hold().move_by_offset((end - start) * width, 0).release())
