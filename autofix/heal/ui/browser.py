"""Gives Playwright and Selenium the same methods. Neither is imported unless it is in use."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autofix.errors import AutofixError
from autofix.heal.ui.locators import Locator, replay
from autofix.heal.ui.time_limits import time_limit

SCRIPT = Path(__file__).with_name("page.js").read_text("utf-8")
FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
_FIND = """(root, by, value) => {
  const scope = root ?? document, nodes = [];
  if (!by) return [root ?? document.documentElement];
  if (by.endsWith("link text")) return [...scope.querySelectorAll("a")].filter((link) => {
    const text = link.checkVisibility() ? link.innerText?.replace(/\\s+/g, " ").trim() : "";
    return by === "link text" ? text === value : text?.includes(value);
  });
  if (by !== "xpath") return [...scope.querySelectorAll(value)];
  const found = document.evaluate(value, scope, null, XPathResult.ORDERED_NODE_ITERATOR_TYPE);
  for (let node; (node = found.iterateNext()); ) nodes.push(node);
  return nodes;
}"""
_FOR_SELENIUM = f"""
const nodes = ({_FIND})(...arguments);
return [nodes[0], ({SCRIPT})(nodes, arguments[3])];
"""
# Playwright's own engine takes 50 ms to load. It is needed for its own syntax and for shadow roots.
_FOR_PLAYWRIGHT = f"""([by, value, request]) => {{
  if (by && [...document.querySelectorAll("*")].some((node) => node.shadowRoot)) return null;
  let nodes;
  try {{ nodes = ({_FIND})(null, by, value); }} catch {{ return null; }}
  return ({SCRIPT})(nodes, request);
}}"""


@dataclass
class Playwright:
    driver: Any
    scope: Any = None

    def address(self) -> str:
        return re.sub(r"\?[^#]*", "", getattr(self.driver, "url", ""))

    def run(self, operation: str, locator: Locator | None = None, **request: object) -> Any:
        """Runs an operation of page.js on what the locator matches, or else on the scope."""
        request["operation"], scope = operation, self.scope or self.driver
        if hasattr(scope, "goto") and (not locator or locator.is_plain):
            pair = ("xpath" if locator.is_xpath else "css", locator.selector) if locator else (0, 0)
            if answer := scope.evaluate(_FOR_PLAYWRIGHT, [*pair, request]):
                return json.loads(answer)
        target = self.element(locator) if locator else scope
        if not hasattr(target, "evaluate_all"):  # A frame locator.
            target = target.locator(":root")
        return json.loads(target.evaluate_all(SCRIPT, request))

    def element(self, locator: Locator) -> Any:
        return replay(self.scope or self.driver, locator.chain)

    def screenshot(self, locator: Locator) -> bytes:
        return bytes(self.element(locator).first.screenshot(timeout=3000, scale="css"))

    def reload(self) -> None:
        page = getattr(self.driver, "page", self.driver)
        if _may_be_a_post(page.url):
            page.goto(page.url)
        else:
            page.reload()


@dataclass
class Selenium:
    driver: Any
    scope: Any = None

    def address(self) -> str:
        """The URL of the current frame. `current_url` gives that of the top page."""
        with suppress(Exception), time_limit(5):  # A crashed page may yet be restarted.
            return str(self.driver.execute_script("return location.href"))
        return ""

    def run(self, operation: str, locator: Locator | None = None, **request: object) -> Any:
        return self.find_and_run(operation, locator, **request)[1]

    def find_and_run(
        self, operation: str, locator: Locator | None, **request: object
    ) -> tuple[Any, Any]:
        """Like `run`, but also returns the first element, which saves recording a round trip."""
        by, value = locator.pair if locator else (None, None)
        if locator and by in ("id", "name"):
            value = locator.selector
        request["operation"] = operation
        first, answer = self.driver.execute_script(_FOR_SELENIUM, self.scope, by, value, request)
        return first, json.loads(answer)

    def element(self, locator: Locator) -> Any:
        return (self.scope or self.driver).find_element(*locator.pair)

    def screenshot(self, locator: Locator) -> bytes:
        return bytes(self.element(locator).screenshot_as_png)

    def reload(self) -> None:
        if _may_be_a_post(url := self.driver.current_url):
            self.driver.get(url)
        else:
            self.driver.refresh()


Browser = Playwright | Selenium
"""One page, and in it a scope, from which every locator starts."""


def _may_be_a_post(url: str) -> bool:
    """Whether a reload might send a form again. Not with a fragment: going there loads nothing."""
    return url.startswith("http") and "#" not in url


def thumbnail(browser: Browser, locator: Locator) -> str:
    """A small screenshot of the element, or "" on any error, which must not fail a test."""
    with suppress(Exception):
        from autofix.heal.ui import screenshots

        return screenshots.encode(browser.screenshot(locator))
    return ""


def adapt(driver: Any) -> Browser:
    if hasattr(driver, "execute_script"):
        return Selenium(driver)
    if hasattr(driver, "goto") and "async_api" not in type(driver).__module__:
        return Playwright(driver)
    raise AutofixError(
        f"cannot drive a {type(driver).__name__}: "
        "give a Page or Frame of Playwright's sync API, or a Selenium WebDriver"
    )


def find_chromium() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def launch(program: str | None = None) -> Iterator[Any]:
    """Starts headless Chromium: the one named, else one on PATH, else Playwright's own."""
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError as error:
        raise AutofixError('Playwright is not installed. Install autofix\'s "ui" extra.') from error
    program = shutil.which(program) or program if program else find_chromium()
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(
                executable_path=program, args=FLAGS, chromium_sandbox=os.geteuid() != 0
            )
        except Error as error:
            cause = error.message.partition("\n")[0]
            raise AutofixError(
                f"Chromium did not start ({cause}). Name it with --browser."
            ) from None
        with closing(browser):
            yield browser
