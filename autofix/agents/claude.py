"""Claude Code, run with `--print`."""

import json
import re
from pathlib import Path
from typing import Any

from autofix.agents.conversation import (
    DENIED,
    Cli,
    Conversation,
    Launch,
    Transcript,
    Turn,
    guarded,
    option,
)
from autofix.errors import AutofixError
from autofix.workspace.shell import Shell
from autofix.workspace.variables import remember_secrets

_LOGIN_SETTINGS = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    *("forceLoginMethod", "forceLoginOrgUUID", "model", "modelOverrides"),
)
_RESERVED = ("settings.json", "CLAUDE.md", "agents", "commands", "rules", "skills")
_GUARDED = (
    *("settings*.json", ".claude.json", "CLAUDE.md", "*.sh", "agents", "commands", "hooks"),
    *("local", "output-styles", "plugins", "rules", "skills", "projects/*/memory"),
)
_ERROR_AS_ANSWER = re.compile(
    r"API Error: |Claude AI usage limit reached|You've hit your \w* ?limit"
)


def launch(turn: Turn) -> Launch:
    state = turn.folder("CLAUDE_CONFIG_DIR", ".claude")
    login, login_env = _login(state / "settings.json")
    remember_secrets(login_env.items())
    tools, allowed = ["Read", "Glob", "Grep"], [f"Bash({command} *)" for command in turn.allowed]
    if turn.has_full_shell:
        allowed = ["Bash"]
    if allowed:
        tools += ["Bash"]
    if not turn.request.read_only:
        tools += ["Edit", "Write"]
        allowed += ["Edit(./**)"]
    # The second form is a command with options before its verb, as in `git -C . push`.
    denied = [*DENIED, *(command.replace(" ", " -* ") for command in DENIED if " " in command)]
    rules = [f"Bash({command}{rest})" for command in denied for rest in ("", " *")]
    permissions = {"allow": allowed, "deny": rules}
    budget, prompt = turn.request.budget_usd, turn.request.prompt
    return Launch(
        [
            *("-p", "--output-format", "stream-json", "--verbose"),
            *("--restricted", "--strict-mcp-config", "--disable-slash-commands"),
            *("--permission-mode", "dontAsk", "--tools", ",".join(tools)),
            *("--settings", json.dumps({**login, "permissions": permissions})),
            *option("--model", turn.settings.model),
            # The CLI refuses a budget of zero.
            *option("--max-budget-usd", None if budget is None else max(round(budget, 4), 0.0001)),
            *option("--resume", turn.session),
            *turn.settings.args,
        ],
        stdin=f"Task: {prompt}" if prompt.lstrip().startswith("/") else prompt,
        env={
            # Its own ten retries take three minutes.
            "CLAUDE_CODE_MAX_RETRIES": turn.shell.environment.get("CLAUDE_CODE_MAX_RETRIES", "2"),
            **login_env,
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "DISABLE_AUTOUPDATER": "1",
        },
        state=[state],
        guarded=guarded(state, _GUARDED, _RESERVED),
    )


def _login(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Reads the login part of the user's settings, which `--restricted` would ignore."""
    try:
        settings = json.loads(path.read_bytes())
        variables = settings.get("env", {}).items()
    except (OSError, ValueError, AttributeError):
        return {}, {}
    return (
        {key: settings[key] for key in _LOGIN_SETTINGS if key in settings},
        {k: str(v) for k, v in variables if not k.startswith(("GH_", "GITHUB_", "GIT_", "SSH_"))},
    )


def read(event: dict[str, Any], transcript: Transcript) -> None:
    transcript.session = event.get("session_id") or transcript.session
    if event["type"] == "assistant":
        for block in event["message"]["content"]:
            if block["type"] == "text":
                transcript.add_text(block["text"])
            elif block["type"] == "tool_use":
                transcript.add_tool_call(block["name"], block["input"])
    elif event["type"] == "result":
        _read_result(event, transcript)


def _read_result(result: dict[str, Any], transcript: Transcript) -> None:
    subtype, text = result.get("subtype", "success"), str(result.get("result") or "")
    if isinstance(cost := result.get("total_cost_usd"), int | float):
        transcript.session_cost = cost
    # A failed request has the subtype "success", and may exit with 0.
    if result.get("is_error") or subtype != "success" or _ERROR_AS_ANSWER.match(text):
        message = "; ".join(result.get("errors") or ()) or text or f"failed ({subtype})"
        transcript.fail(message, result.get("api_error_status"))
        transcript.over_budget = subtype == "error_max_budget_usd"
    else:
        transcript.text, transcript.done = text, True


def verify_login(agent: Conversation, shell: Shell) -> None:
    if "--settings" in agent.settings.args:  # They may hold a login that `auth` does not see.
        return
    if re.search(r'"loggedIn":\s*false', agent.inquire(shell, "auth", "status").output):
        raise AutofixError(
            "claude is not logged in. Run `claude auth login`, or set ANTHROPIC_API_KEY. Under "
            "cron on macOS the keychain is locked: set CLAUDE_CODE_OAUTH_TOKEN to what "
            "`claude setup-token` prints."
        )


CLI = Cli(
    launch,
    read,
    "No conversation found",
    tested="2.1.358",
    oldest="2.1.277",  # Before it, a resumed session's cost began at zero.
    verify_login=verify_login,
    identity="Claude <noreply@anthropic.com>",
)
