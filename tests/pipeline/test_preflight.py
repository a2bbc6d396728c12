"""What can be seen beforehand costs no call of an agent, and `doctor` sees it too."""

import math
import re

import pytest

from tests.support import programs
from tests.support.github import Fault
from tests.support.github_api import refusal
from tests.support.model import ScriptedModel
from tests.support.shop import issue

slow = pytest.mark.slow


def claude(shop, script, interpreter="/bin/sh"):
    path = shop.folder / "claude"
    path.write_text(f'#!{interpreter}\n[ "$1" != -p ] || echo paid >> "$NOTES/calls"\n{script}\n')
    path.chmod(0o755)
    shop.configure(agent={"kind": "claude", "command": [str(path)]})


def no_post(shop, on_github):
    forbidden = Fault(lambda: refusal(403, "Resource not accessible by integration"))
    on_github(shop).fail(forbidden, matching="POST (trial)", times=math.inf)


def read_only_token(shop, on_github):
    on_github(shop).rights["push"] = False


def backlog_branch_blocked(shop, _):
    shop.configure(write_back="pr")
    shop.remote("branch", "autofix", "main")


LOGGED_OUT = """[ $1 = auth ] && echo '{"loggedIn": false}' || echo '2.1.358 (Claude Code)'"""
CASES = {
    "no right to open": (no_post, "pull requests", "allowed to open pull requests"),
    "no right to push": (read_only_token, "token", "no permission to push"),
    "a branch fix": (lambda s, _: s.remote("branch", "fix", "main"), "write-back", "branch_prefix"),
    "a branch autofix": (backlog_branch_blocked, "write-back", '"autofix" exists'),
    "no identity": (lambda s, _: s.git("config", "user.name", "<>"), "signer", "user.name"),
    "no node": (lambda s, _: claude(s, "", "/usr/bin/env no-node"), "agent", 'needs "no-node"'),
    "half installed": (lambda s, _: claude(s, "echo No binary; exit 1"), "agent", "No binary"),
    "too old": (lambda s, _: claude(s, "echo '2.1.276 (Claude Code)'"), "agent", "2.1.277"),
    "logged out": (lambda s, _: claude(s, LOGGED_OUT), "agent", "claude setup-token"),
}


@slow
@pytest.mark.parametrize("name", CASES)
def test_the_run_stops_before_any_agent(make_shop, on_github, name):
    shop = make_shop(issues=[issue(f"I{n}") for n in range(12)])
    cause, step, words = CASES[name]
    cause(shop, on_github)

    ran, doctor = shop.run(), shop.autofix("doctor", "--json")

    assert (ran.code, shop.calls(), words in ran.err) == (2, [], True), ran.err
    [found] = [found for found in doctor.json["checks"] if found["name"] == step]
    assert (doctor.code, found["status"], words in found["detail"]) == (1, "failed", True)


@slow
def test_a_branch_in_the_way_counts_only_while_it_exists(make_shop):
    shop = make_shop(issues=[issue("A", "a.py"), issue("B", "b.py")])
    shop.remote("branch", "fix", "main")
    assert shop.run().code == 2
    shop.remote("branch", "-m", "fix", "fix/A/old")

    ran = shop.run()

    assert (ran.code, shop.calls(), ran.issues["B"]["outcome"]) == (1, ["B"], "opened")
    assert '"fix/A/old" exists' in ran.issues["A"]["error"]


@pytest.mark.real
@pytest.mark.parametrize("kind", programs.AGENTS)
def test_the_real_clis_tell_their_version_and_login(shop, kind):
    def agent():
        checks = shop.autofix("doctor", "--json").json["checks"]
        return next(found for found in checks if found["name"] == "agent")

    shop.configure(agent=programs.agent_settings(kind))
    with ScriptedModel([]) as endpoint:
        shop.env |= programs.environment(kind, endpoint.url, shop.home)
        found = agent()
        assert found["status"] == "ok", found
        assert re.match(rf"{kind} \d+\.\d+\.\d+", found["detail"])
        if kind in ("claude", "codex"):
            shop.env = {name: text for name, text in shop.env.items() if text != programs.KEY}
            (shop.home / ".codex/config.toml").unlink(missing_ok=True)
            assert f"{kind} is not logged in" in agent()["detail"]
