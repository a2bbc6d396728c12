"""OpenAI's Codex CLI, run with `exec`. It reads files through its shell, so it always has one."""

import json
import re
from pathlib import Path
from typing import Any

from autofix.agents.conversation import Cli, Conversation, Launch, Transcript, Turn, guarded, option
from autofix.errors import AutofixError
from autofix.workspace import logins
from autofix.workspace.shell import Shell

_RESERVED = ("config.toml", "AGENTS.md")
_GUARDED = ("*.toml", "AGENTS*.md", "hooks*", "memories", "plugins", "prompts", "rules", "skills")


def launch(turn: Turn) -> Launch:
    state = turn.folder("CODEX_HOME", ".codex")
    # Its own sandbox cannot always start inside ours, and it then exits 0 with no edit.
    sandbox = "danger-full-access" if turn.shell.sandboxed else "workspace-write"
    # If the user trusts the checkout, the repo's servers would start in its worktrees too.
    worktree = json.dumps(str(turn.shell.directory.resolve()), ensure_ascii=False)
    return Launch(
        [
            *("exec", "--json", "--ignore-rules"),
            *("-c", "features.hooks=false", "-c", "features.unbounded_connection_retries=false"),
            *("--sandbox", "read-only" if turn.request.read_only else sandbox),
            *("-c", 'approval_policy="never"'),
            *("-c", f'projects={{{worktree}={{trust_level="untrusted"}}}}'),
            *option("--model", turn.settings.model),
            *turn.settings.args,
            *option("resume", turn.session),
            "-",
        ],
        stdin=turn.request.prompt,
        state=[state],
        guarded=guarded(state, _GUARDED, _RESERVED),
    )


def read(event: dict[str, Any], transcript: Transcript) -> None:
    match event:
        case {"type": "thread.started", "thread_id": session}:
            transcript.session = session
        case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
            transcript.add_tool_call("Run", {"command": command})
        case {"type": "item.completed", "item": {"type": "file_change", "changes": changes}}:
            for change in changes:
                transcript.add_tool_call("Edit", change)
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            transcript.add_text(text)
        case {"type": "turn.completed"}:
            transcript.done = True
        case {"type": "turn.failed", "error": {"message": str(message)}}:
            transcript.fail(message)


def verify_login(agent: Conversation, shell: Shell) -> None:
    """`login status` knows neither a key in a variable nor another provider."""
    env = shell.environment
    config = Path(env.get("CODEX_HOME") or Path(env.get("HOME", "/"), ".codex"), "config.toml")
    has_another = agent.settings.args or "provider" in logins.read(config)
    if has_another or any(re.match("(CODEX|OPENAI)_.*(KEY|TOKEN)", name) for name in env):
        return
    if "Not logged in" in agent.inquire(shell, "login", "status").output:
        raise AutofixError("codex is not logged in. Run `codex login`, or set CODEX_API_KEY.")


CLI = Cli(
    launch,
    read,
    "no rollout found",
    tested="0.177.3",
    verify_login=verify_login,
    identity="Codex <noreply@openai.com>",
)
