"""Starts a headless Chromium of autofix's own."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from autofix.errors import AutofixError

FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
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
