"""A page before and after a redesign, and a project that tests it. It imports nothing of ours."""

import subprocess

OLD = "<label>Email <input id=email></label><button id=help>Help &lt;me&gt;</button>"
NEW = "<label>Email <input class=field></label><button data-testid=help>Help &lt;me&gt;</button>"
FILES = {
    ".gitignore": "*cache*\n",
    "pytest.ini": "[pytest]\nheal_model = none\naddopts = -p autofix_heal\n",
    "test_page.py": """\
import os
import shutil

from playwright.sync_api import sync_playwright


def test_page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(os.environ["SITE"])
        page.set_default_timeout(4000)
        page.fill("#email", "someone@example.com")
        page.click("#help")
""",
}


def run_tests(shop, *args):
    argv = ["python", "-m", "pytest", *args]
    return subprocess.run(argv, cwd=shop.root, env=shop.env, capture_output=True, text=True)
