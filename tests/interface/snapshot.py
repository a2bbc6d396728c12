"""Describes the interface, a fact a line. To add the snapshot of a release:

python -m tests.interface.snapshot RELEASE/.venv/bin/python > tests/interface/NAME.json
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.stored import web_project
from tests.support.github import FakeGitHub
from tests.support.github_actions import Actions
from tests.support.red_shop import RedShop
from tests.support.shop import AUTOFIX, Shop, issue, wait_for
from tests.support.web import Site

PAID_AGENT = """FILE=$(sed -n '/^affected files:/,/^<\\/issue>/s/^- //p' "$PROMPT")
case $FILE in broken.py) echo '(' ;; *) echo "VALUE = $(wc -l < "$NOTES/calls") + 1" ;; esac > $FILE
echo '{"type": "result", "result": "Mend it", "total_cost_usd": 0.25}'"""


def declared(folder):
    script = Path(__file__).with_name("declared.py")
    return json.loads(subprocess.check_output([AUTOFIX[0], script], cwd=folder))


def new_shop(folder, *args, **config):
    shop = Shop(folder, *args, **config)
    if AUTOFIX[0] != sys.executable:
        shop.env["PATH"] = f"{Path(AUTOFIX[0]).parent}:{os.environ['PATH']}"
    return shop


def facts(shop, name, *args):
    """The exit status, and the type at each path of the JSON document."""
    ran = shop.autofix("--json", *args)
    yield f"{name}: exits {ran.code}"
    if ran.out:
        yield from (f"{name}: {path}" for path in _paths("$", ran.json))
    else:
        yield f"{name}: prints nothing"


def _paths(path, value):
    if path.endswith((".version", ".outcome", ".decision", ".evidence", ".kind", ".status")):
        yield f"{path} = {json.dumps(value)}"
    elif isinstance(value, dict) and value:
        for key, child in value.items():
            yield from _paths(f"{path}.{key}", child)
    elif isinstance(value, list):
        yield f"{path} is list"
        for child in value:
            yield from _paths(f"{path}[]", child)
    else:
        yield f"{path} is {type(value).__name__}"


def backlog_commands(folder):
    issues = [issue("A", "a.py"), issue("CLASHING", "a.py"), issue("BROKEN", "broken.py")]
    issues += [issue("VAGUE", "a.py", fix_plan="TBD"), issue("HAND", "hand.py")]
    shop = new_shop(folder, None, issues, PAID_AGENT, attempts=1, jobs=1)
    shop.configure(agent={"kind": "claude"})
    with FakeGitHub(shop.bare) as github:
        shop.use_github(github)
        yield from facts(shop, "assess", "assess")
        yield from facts(shop, "dry run", "run", "--all", "--dry-run")
        yield from facts(shop, "run, unknown id", "run", "UNKNOWN")
        yield from facts(shop, "run, bad usage", "run")
        yield from facts(shop, "run", "run", "A", "CLASHING", "BROKEN", "VAGUE")
        yield from facts(shop, "report", "report")
        yield from facts(shop, "revise", "revise", "A", "-m", "Go further")
        yield from facts(shop, "start, skipped", "start", "VAGUE")
        yield from facts(shop, "start", "start", "HAND")
        yield from facts(shop, "check, failing", "check", "HAND")
        shop.write({".worktree/HAND/hand.py": "VALUE = 2\n"})
        yield from facts(shop, "publish, unchecked", "publish", "HAND")
        yield from facts(shop, "check", "check", "HAND")
        yield from facts(shop, "clean", "clean")
        yield from facts(shop, "publish", "publish", "HAND", "--draft")
        github.merge(1)
        github.close(3)
        yield from facts(shop, "sync", "sync")
        yield from facts(shop, "status", "status")
        yield from facts(shop, "audit verify", "audit", "verify")
        (shop.root / ".git/autofix/audit/head.json").unlink()
        yield from facts(shop, "audit verify, damaged", "audit", "verify")


def interrupted_run(folder):

    shop = new_shop(folder, None, [issue("A"), issue("HAND", "hand.py")], "sleep 600")
    shop.autofix("start", "HAND")
    run = shop.start("run", "A")
    try:
        wait_for(shop.calls)
        unfounded = {"status": "in_progress", "fixed_in": "fix/HAND", "fix_source": "autofix"}
        shop.write_backlog([issue("A"), issue("HAND", "hand.py", **unfounded)])
        yield from facts(shop, "status, busy", "status")
    finally:
        run.terminate()
        run.communicate()
    yield f"run, interrupted: exits {run.returncode}"


def first_steps(folder):
    shop = new_shop(folder)
    yield from facts(shop, "doctor", "doctor")
    shop.configure(checks=[{"run": "no-such-program"}])
    yield from facts(shop, "doctor, failing", "doctor")
    for name in ("autofix.toml", "issues.yaml"):
        (shop.root / name).unlink()
    shop.write({"test_app.py": "import pytest\n", "pytest.ini": "[pytest]\n"})
    yield from facts(shop, "init", "init", "--skill")
    yield from facts(shop, "init, again", "init")
    yield from facts(shop, "heal ui pr, nothing recorded", "heal", "ui", "pr")


def demo(folder):
    yield from facts(new_shop(folder), "demo", "demo", str(folder / "demo"))


def heal_ci(folder):
    check = "grep good state.txt"
    files = {"state.txt": "bad\n", "ci.log": "error: bad\n", **RedShop.workflow({"test": check})}
    shop = new_shop(folder, files, [], "echo good > state.txt; echo Mend it", attempts=1)
    with FakeGitHub(shop.bare) as github, Actions(github) as actions:
        shop.use_github(github)
        red = RedShop(shop, actions)
        red.fail(red.open("topic", {"state.txt": "worse\n"}), test=check)
        yield from facts(shop, "heal ci", "heal", "ci", "--pr", "1")
        yield from facts(
            shop, "heal ci, abandoned", "heal", "ci", "--log=ci.log", "--check=cat ci.log; false"
        )


def heal_ui(folder):
    shop = new_shop(folder, web_project.FILES, [])
    del shop.config["agent"]
    shop.configure()
    with Site() as site:
        shop.env["SITE"] = site.url
        for name, page in (("old", web_project.OLD), ("new", web_project.NEW)):
            site.pages["/"] = page
            done = web_project.run_tests(shop, "--heal")
            yield f"pytest --heal on the {name} page: exits {done.returncode}"
        yield from facts(shop, "heal ui pr", "heal", "ui", "pr")
        attempt = ("heal", "ui", "try", "--url", site.url, "--error")
        yield from facts(shop, "heal ui try", *attempt, "Element not found", "--context=#help")
        yield from facts(
            shop, "heal ui try, failing", *attempt, "the disk is full", "--context=.field"
        )
        yield from facts(
            shop, "heal ui try, business level", *attempt, "AssertionError", "--context=#help"
        )


SCENARIOS = (backlog_commands, interrupted_run, first_steps, demo, heal_ci, heal_ui)

if __name__ == "__main__":
    AUTOFIX[0] = str(Path(sys.argv[1]).absolute())
    with tempfile.TemporaryDirectory() as top:
        snapshot = {"declared": declared(top)}
        for scenario in SCENARIOS:
            snapshot[scenario.__name__] = sorted(set(scenario(Path(top, scenario.__name__))))
    print(json.dumps(snapshot, indent=1))
