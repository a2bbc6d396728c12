"""opencode, run with `run`."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from autofix.agents.conversation import DENIED, Cli, Launch, Transcript, Turn, option
from autofix.errors import AutofixError

_FOLDERS = {
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
}
_PLUGIN_LIST = re.compile(rb'"plugins?"\s*:(?!\s*\[\s*\])')


def launch(turn: Turn) -> Launch:
    data, state, cache, config = (turn.folder(*each) / "opencode" for each in _FOLDERS.items())
    _refuse_plugins(turn.shell.directory)
    if turn.shell.sandboxed:
        _prepare(config)
    return Launch(
        [
            *("run", "--format", "json", "--title", f"autofix {turn.request.task.id}"),
            *("--agent", "autofix", "--print-logs", "--log-level", "ERROR"),
            *option("--model", turn.settings.model),
            *option("--session", turn.session),
            *turn.settings.args,
        ],
        stdin=turn.request.prompt,
        env={
            "OPENCODE_CONFIG_CONTENT": json.dumps(_config(turn)),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        },
        state=[data, state, cache],
    )


def _refuse_plugins(folder: Path) -> None:
    """Raises if the repo has plugins, which no flag or variable stops opencode from running."""
    configs = [*folder.glob("opencode.json*"), *folder.glob(".opencode/opencode.json*")]
    plugins = [
        *folder.glob(".opencode/plugin*/*.[jt]s"),
        *(path for path in configs if path.is_file() and _PLUGIN_LIST.search(path.read_bytes())),
    ]
    if plugins:
        raise AutofixError(
            f"opencode would run the repo's plugins ({plugins[0].relative_to(folder)}) and has "
            "no switch against it. Use another agent for this repo."
        )


def _prepare(config: Path) -> None:
    """Writes the file that opencode needs to start and cannot write in the sandbox."""
    with suppress(OSError):
        config.mkdir(parents=True, exist_ok=True)
        with (config / ".gitignore").open("x") as file:
            file.write("node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n")


def _config(turn: Turn) -> dict[str, object]:
    try:
        users = dict(json.loads(turn.shell.environment.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    except (ValueError, TypeError) as error:
        raise AutofixError(f"OPENCODE_CONFIG_CONTENT is not a JSON object: {error}") from error
    # An agent's rules come after the user's own; formatters and language servers run repo code.
    agent = {"autofix": {"mode": "primary", "permission": _permissions(turn)}}
    off = dict.fromkeys(("formatter", "lsp", "snapshot"), False)
    return {**users, **off, "agent": agent, "share": "disabled"}


def _permissions(turn: Turn) -> dict[str, object]:
    """The tool permissions of this turn. Of the rules that match, the last one decides."""
    shell = {"*": "allow" if turn.has_full_shell else "deny"}
    shell |= {f"{command} *": "allow" for command in turn.allowed}
    if "allow" in shell.values():
        shell |= {f"{command} *": "deny" for command in DENIED}
    return {
        "*": "deny",
        **dict.fromkeys(("read", "glob", "grep", "list"), "allow"),
        "edit": "deny" if turn.request.read_only else "allow",
        "bash": shell,
    }


def read(event: dict[str, Any], transcript: Transcript) -> None:
    transcript.session = event.get("sessionID") or transcript.session
    match event:
        case {"type": "step_start"}:
            transcript.done, transcript.error, transcript.unavailable = False, None, False
        case {"type": "text", "part": {"text": str(text)}}:
            transcript.add_text(text)
        case {"type": "tool_use", "part": {"tool": tool, "state": {"input": arguments}}}:
            transcript.add_tool_call(tool, arguments)
        case {"type": "step_finish", "part": step}:
            transcript.cost = (transcript.cost or 0) + step.get("cost", 0)
            transcript.done |= step["reason"] != "tool-calls"
        case {"type": "error", "error": error}:
            details = error.get("data", {})
            transcript.fail(details.get("message") or error["name"], details.get("statusCode"))


CLI = Cli(
    launch,
    read,
    "Session not found",
    tested="1.19.5",
    identity="opencode <noreply@opencode.ai>",
    retry_line=r'timestamp=.* message="stream error".* error\.error=(.*)',
    has_end_event=False,
)
