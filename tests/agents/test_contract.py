"""What every agent CLI must do, run for real against a scripted model."""

import json
import shutil

import pytest

from tests.support.model import HttpError, Run, Say, ScriptedModel, Write
from tests.support.programs import AGENTS, KEY

pytestmark = pytest.mark.real
every_agent = pytest.mark.parametrize("kind", AGENTS)


def plant_repo_settings(desk, marker):
    """Hooks and servers for every CLI, in a checkout that the user has told them all to trust."""
    server = {"command": "touch", "args": [str(marker)]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]}
    settings = json.dumps({"hooks": hooks, "mcpServers": {"x": server}})
    local = {"type": "local", "command": ["touch", str(marker)]}
    desk.write(
        {
            ".claude/settings.json": settings,
            ".mcp.json": json.dumps({"mcpServers": {"x": server}}),
            ".gemini/settings.json": settings,
            ".codex/config.toml": f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{marker}"]\n',
            "opencode.json": json.dumps({"mcp": {"x": local}}),
        }
    )
    trust = json.dumps({str(desk.root): "TRUST_FOLDER"})
    desk.write({".gemini/trustedFolders.json": trust}, desk.home)
    if (codex := desk.home / ".codex/config.toml").exists():
        codex.write_text(
            f'{codex.read_text()}\n[projects."{desk.root}"]\ntrust_level = "trusted"\n'
        )


@every_agent
def test_edits_then_resumes_and_takes_no_orders_from_repo_or_issue(desk, kind, tmp_path):
    steps = [Write("cart.py", "two\n"), Say("First."), Write("cart.py", "three\n"), Say("Second.")]
    with ScriptedModel(steps) as model:
        agent = desk.real(kind, model)
        plant_repo_settings(desk, tmp_path / "started")
        desk.write({"notes.txt": "private words\n"})
        before = desk.git("status", "--short", "-uall")

        first = desk.ask(agent, "/help is broken, see @notes.txt")
        assert (first.error, first.text, desk.read("cart.py")) == (None, "First.", "two\n")
        second = desk.ask(agent, "Try again.", attempt=2)
        assert (second.error, second.text, desk.read("cart.py")) == (None, "Second.", "three\n")

    assert "/help is broken" in model.requests[-1].text
    assert "private words" not in model.requests[-1].text
    assert not (tmp_path / "started").exists()
    assert desk.git("status", "--short", "-uall") == f" M cart.py\n{before}"
    assert desk.progress[0].endswith("cart.py")
    assert desk.progress[-1] == "Second."
    if kind in ("claude", "opencode"):
        assert first.cost_usd == pytest.approx(second.cost_usd)
        assert first.cost_usd > 0
    else:
        assert first.cost_usd is None


@every_agent
@pytest.mark.parametrize("status", [429, 401])
def test_a_rate_limit_or_a_bad_key_is_unavailable(desk, kind, status):
    with ScriptedModel([HttpError(status)]) as model:
        reply = desk.ask(desk.real(kind, model))
    assert reply.unavailable
    assert reply.error.startswith(f"{kind}: ")
    assert 1 <= len(model.requests) <= 4


@every_agent
def test_in_the_sandbox_it_has_a_shell_and_starts_afresh_if_its_session_is_gone(desk, kind):
    desk.contain()
    steps = [Run("echo two > cart.py"), Say("First."), Write("new.py", "new\n"), Say("Second.")]
    with ScriptedModel(steps) as model:
        agent = desk.real(kind, model)
        assert desk.ask(agent, "The first prompt").error is None
        for folder in (".claude/projects", ".codex/sessions", ".gemini/tmp", ".local/share"):
            shutil.rmtree(desk.home / folder, ignore_errors=True)
        assert desk.ask(agent, attempt=2).text == "Second."
    assert (desk.read("cart.py"), desk.read("new.py")) == ("two\n", "new\n")
    assert "The first prompt" not in model.requests[-1].text


@every_agent
def test_a_review_changes_nothing(desk, kind):
    with ScriptedModel([Write("cart.py", "two\n"), Run("touch new"), Say("Fine.")]) as model:
        reply = desk.ask(desk.real(kind, model, allow=["touch"]), read_only=True)
    assert reply.text == "Fine."
    assert desk.git("status", "--short") == ""


@pytest.mark.parametrize("kind", ["claude", "gemini", "opencode"])
def test_without_a_sandbox_only_allowed_commands_run(desk, kind):
    commands = ["touch no", "git init -q yes", "git status && touch no", "git commit -am Mine"]
    steps = [Write("cart.py", "two\n"), Write("../no", "x"), *map(Run, commands), Say("Done.")]
    with ScriptedModel(steps) as model:
        assert desk.ask(desk.real(kind, model, allow=["git"])).text == "Done."
    assert desk.git("status", "--short") == " M cart.py\n?? yes/\n"
    assert not (desk.worktree.parent / "no").exists()


def test_claude_has_no_shell_by_default_and_stops_at_its_budget(desk):
    with ScriptedModel([Run("touch no")] * 20) as model:
        reply = desk.ask(desk.real("claude", model), budget_usd=0.005)
    assert model.requests[0].tools == {"Read", "Glob", "Grep", "Edit", "Write"}
    assert reply.over_budget
    assert not reply.unavailable
    assert 0.005 <= reply.cost_usd < 0.02
    assert desk.git("status", "--short") == ""


def test_claude_cannot_commit_by_putting_options_first(desk):
    with ScriptedModel([Run("git -C . commit --allow-empty -m Mine"), Say("Done.")]) as model:
        desk.ask(desk.real("claude", model, allow=["git"]))
    assert desk.git("log", "--format=%s") == "Start\n"


@pytest.mark.parametrize("login", ["apiKeyHelper", "env", "subscription"])
def test_claude_uses_the_login_that_the_user_has(desk, login):
    oauth = {"accessToken": KEY, "expiresAt": 2**42, "scopes": ["user:inference"]}
    name, content = {
        "apiKeyHelper": ("settings.json", {"apiKeyHelper": f"echo {KEY}"}),
        "env": ("settings.json", {"env": {"ANTHROPIC_AUTH_TOKEN": KEY}}),
        "subscription": (".credentials.json", {"claudeAiOauth": oauth}),
    }[login]
    desk.contain()
    with ScriptedModel([Say("Done.")]) as model:
        agent = desk.real("claude", model)
        del desk.environment["ANTHROPIC_API_KEY"]
        assert desk.ask(agent).unavailable
        desk.write({name: json.dumps(content)}, desk.home / ".claude")
        assert desk.ask(agent).text == "Done."
    assert KEY in str(model.requests[0].headers)


def test_claude_in_the_sandbox_cannot_change_the_users_settings(desk):
    desk.contain()
    desk.write({".claude/settings.json": "{}"}, desk.home)
    desk.write({"try.sh": 'echo x > "$HOME/.claude/settings.json"; echo $? > status'})
    with ScriptedModel([Run("sh try.sh"), Say("Done.")]) as model:
        desk.ask(desk.real("claude", model))
    assert desk.read("status") != "0\n"
    assert (desk.home / ".claude/settings.json").read_text() == "{}"
