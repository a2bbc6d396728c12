"""`autofix heal ui try`: opens a page and heals one locator on it."""

import time
from pathlib import Path
from urllib.parse import urlsplit

from autofix.errors import AutofixError
from autofix.heal.ui import locators
from autofix.heal.ui.browser import Playwright
from autofix.heal.ui.chromium import launch
from autofix.heal.ui.executor import SelfHealingExecutor
from autofix.heal.ui.failures import classify
from autofix.heal.ui.results import HealingResult, VerificationResult, VerificationStatus
from autofix.heal.ui.store import FINGERPRINTS


def heal_on_page(
    url: str,
    error: str,
    context: dict[str, object],
    *,
    directory: Path,
    config: str | None,
    fingerprints: str | None,
    program: str | None,
    timeout: float,
) -> HealingResult:
    locator = locators.parse(context["locator"])
    if urlsplit(url).scheme not in ("http", "https", "file", "data"):
        raise AutofixError(f'"{url}" is not the address of a page. Start it with http://.')
    if not directory.is_dir():
        raise AutofixError(f"{directory} is not a folder")
    if fingerprints and not (directory / fingerprints).is_file():
        raise AutofixError(f"{directory / fingerprints} does not exist. `pytest --heal` makes it.")
    with launch(program) as browser:
        from playwright.sync_api import Error, TimeoutError

        page, end = browser.new_page(), time.monotonic() + timeout
        try:
            Playwright(page).element(locator).count()
        except Error as problem:
            raise AutofixError(f"{locator.selector} is neither CSS nor XPath") from problem
        page.set_default_timeout(timeout * 1000)
        try:
            if not classify(error).is_business_level:  # That stops whatever the page holds.
                page.goto(url)
        except Error as problem:
            why = "the page did not load: " + problem.message.partition("\n")[0]
            failed = VerificationResult(VerificationStatus.FAILED, why)
            timed_out = isinstance(problem, TimeoutError)
            return HealingResult(classify(problem), failed, timed_out=timed_out)
        return SelfHealingExecutor(
            page,
            directory=directory,
            config=config,
            fingerprints=fingerprints or FINGERPRINTS,
            timeout=max(round(end - time.monotonic(), 1), 0),
        ).heal(error, context)
