"""The cases of one app as a pytest suite. `measure.py` runs it, and reads what it logs."""

import json
import os
import re
from pathlib import Path

import pytest
from cases import load
from playwright.sync_api import expect

from autofix.heal.ui.chromium import launch
from autofix.heal.ui.healer import Healer

URL, MODE = os.environ["SITE"], os.environ["MODE"]
"""The mode is `old`, `new`, or `labels`: the new version with the labelled locators."""
LOGIN, CASES = load(os.environ["APP"])
XPATH = """(node) => {
  const rank = (node) => [...node.parentNode.children].filter((other) => other.localName === node.localName).indexOf(node) + 1;
  const xpath = (node) => node ? `${xpath(node.parentElement)}/${node.localName}[${rank(node)}]` : "";
  return xpath(node);
}"""  # noqa: E501
HIDE = "(nodes) => nodes.forEach((node) => node.style.setProperty('display', 'none', 'important'))"


@pytest.fixture(scope="session")
def browser():
    with launch() as browser:
        yield browser


@pytest.fixture(scope="session")
def cookies(browser):
    with browser.new_context() as context:
        page = context.new_page()
        for step in LOGIN:
            take(page, step)
        return context.storage_state()


@pytest.fixture
def page(browser, cookies):
    with browser.new_context(storage_state=cookies) as context:
        context.route(lambda url: not url.startswith(URL), lambda route: route.abort())
        yield context.new_page()


@pytest.fixture
def log(request, monkeypatch):
    """Notes each element that a heal hands to the test, and in which run."""

    def write(**facts):
        with Path("log.jsonl").open("a") as file:
            print(json.dumps({"case": request.node.callspec.id, **facts}), file=file)

    def heal(healer, use, error, broken, *args, **named):
        if healed := original(healer, use, error, broken, *args, **named):
            write(trial=healer.trials.number, pick=(broken.proposal.element or {}).get("xpath", ""))
        return healed

    original = Healer.heal
    monkeypatch.setattr(Healer, "heal", heal)
    return write


def take(page, step, selector=None, timeout=20_000):
    selector = selector or (step.old if MODE == "old" else step.new)
    if step.action == "open":
        page.goto(URL + selector)
    elif step.action == "see":
        expect(page.locator("body")).to_contain_text(
            re.compile(selector, re.IGNORECASE), use_inner_text=True, timeout=5000
        )
    elif step.action == "miss":
        expect(page.locator("body")).not_to_contain_text(
            selector, use_inner_text=True, timeout=5000
        )
    elif step.action == "read":
        expect(page.locator(selector)).to_contain_text(step.value, timeout=timeout)
    else:
        getattr(page.locator(selector), step.action)(*filter(None, [step.value]), timeout=timeout)


@pytest.mark.parametrize("name", CASES)
def test_case(page, log, name):
    before, broken, after, hidden = CASES[name]
    for step in before:
        take(page, step)
    if MODE == "old":
        take(page, broken)
    else:
        page.wait_for_load_state("networkidle")
        right = page.wait_for_selector(broken.new).evaluate(XPATH) if broken.new else None
        assert not page.query_selector(broken.old), "the locator is not broken"
        if MODE == "labels" and not right:
            return
        if MODE == "new" and hidden:
            page.locator(hidden).evaluate_all(HIDE)
        log(right=None if hidden else right)
        take(page, broken, broken.old if MODE == "new" else broken.new, 1000)
    for step in after:
        take(page, step)
