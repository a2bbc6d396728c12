"""`init`, `doctor` and `run` with the real package managers and test runners."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.shop import issue

pytestmark = pytest.mark.real

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
PYTHON = {
    "src/app/__init__.py": "VALUE = 1\n",
    "tests/test_app.py": "import app\n\n\ndef test_value():\n    assert app.VALUE == 2\n",
}
PACKAGED = f'{PROJECT}[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'


def node(script, needs, head, folder=""):
    package = {"scripts": {"test": script}, "devDependencies": needs, "license": "MIT"}
    return {
        f"{folder}app.js": "exports.VALUE = 1\n",
        f"{folder}package.json": json.dumps(package),
        f"{folder}test/app.test.{'mjs' if 'import' in head else 'js'}": head
        + 'it("value", () => { if (app.VALUE !== 2) throw new Error("not 2") })\n',
        ".gitignore": "node_modules\n",
    }


REQUIRE = 'const app = require("../app.js")\n'
PROJECTS = {
    "pip": ({**PYTHON, "pyproject.toml": f"{PACKAGED}[tool.ruff]\n"}, "true"),
    "uv": ({**PYTHON, "pyproject.toml": PACKAGED}, "uv add --no-sync --group test pytest"),
    "poetry": ({**PYTHON, "pyproject.toml": PROJECT}, "poetry add --lock --group test pytest"),
    "npm, node --test": (
        node("node --test", {}, f'{REQUIRE}const {{ it }} = require("node:test")\n'),
        "true",
    ),
    "npm, mocha": (
        node("mocha -R dot --bail", {"mocha": "11"}, REQUIRE),
        "npm i --package-lock-only",
    ),
    "yarn, jest": (
        node("jest", {"jest": "29", "jest-junit": "16"}, REQUIRE),
        "yarn && rm -r node_modules",
    ),
    "pnpm, vitest, in a folder": (
        node("vitest --globals", {"vitest": "3"}, 'import app from "../app.js"\n', "web/"),
        "cd web && pnpm install --lockfile-only",
    ),
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for argv in (
        [sys.executable, "-m", "venv", folder],
        [folder / "bin" / "pip", "install", "--quiet", "uv", "poetry"],
        ["npm", "install", "--ignore-scripts", "--prefix", folder, "pnpm@10", "yarn@1"],
    ):
        subprocess.run(argv, check=True, capture_output=True)
    (folder / "bin" / "claude").touch(0o755)  # For `init` to find. It is never run.
    return f"{folder}/bin:{folder}/node_modules/.bin"


@pytest.mark.parametrize(("files", "lock"), PROJECTS.values(), ids=PROJECTS)
def test_a_fix_is_proven_with_no_hand_edit(make_shop, programs, files, lock):
    source = next(iter(files))
    old = files[source]
    diff = f"--- a/{source}\n+++ b/{source}\n@@ -1 +1 @@\n-{old}+{old.replace('1', '2')}"
    shop = make_shop(files, [issue("ISS-1", source, fix_plan=f"```diff\n{diff}```\n")])
    # The package managers need this machine's registry settings.
    shop.env = {
        **os.environ,
        "PATH": f"{programs}:{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": str(shop.home / ".gitconfig"),
        "POETRY_VIRTUALENVS_PATH": str(shop.home / "environments"),
    }
    subprocess.run(lock, shell=True, check=True, cwd=shop.root, env=shop.env)
    (shop.root / "autofix.toml").unlink()
    shop.push()
    assert shop.autofix("init").code == 0
    doctor = shop.autofix("doctor")
    assert doctor.code == 0, doctor.out
    fixed = shop.run("--agent", "patch").only
    assert (fixed["evidence"], fixed["draft_reasons"]) == ("proven", []), shop.log()
    assert shop.changed() == [source]
