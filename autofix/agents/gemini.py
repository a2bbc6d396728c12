"""Google's Gemini CLI, with its tools limited by a policy file."""

import json
import re
from typing import Any

from autofix.agents.conversation import DENIED, Cli, Launch, Transcript, Turn, guarded, option, show

_RESERVED = ("settings.json", "GEMINI.md")
_GUARDED = (
    *("settings.json", "trusted*.json", "GEMINI.md", ".env"),
    *("agents", "commands", "extensions", "hooks", "policies", "skills"),
)
_READING = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]


def launch(turn: Turn) -> Launch:
    state = turn.folder("GEMINI_CLI_HOME", "") / ".gemini"
    policy = turn.scratch / "policy.toml"
    policy.write_text(_policy(turn), "utf-8")
    # It attaches the file that follows any "@" without a backslash, and has no switch for that.
    prompt = re.sub(r"(?<!\\)@(?=\S)", r"\\@", turn.request.prompt)
    return Launch(
        [
            *("--output-format", "stream-json", "--skip-trust", "--approval-mode", "default"),
            *("--policy", str(policy)),
            *option("--model", turn.settings.model),
            *option("--resume", turn.session),
            *turn.settings.args,
        ],
        stdin=f"Task: {prompt}" if prompt.lstrip().startswith("/") else prompt,
        # Settings are read before --skip-trust applies, so the repo's are left out.
        env={"GEMINI_CLI_TRUST_WORKSPACE": "false", "NO_BROWSER": "true"},
        state=[state, turn.scratch],
        guarded=[policy, *guarded(state, _GUARDED, _RESERVED)],
    )


def _policy(turn: Turn) -> str:
    shell = {"toolName": "run_shell_command"}
    tools = _READING if turn.request.read_only else [*_READING, "replace", "write_file"]
    rules: list[dict[str, object]] = [
        {"toolName": "*", "decision": "deny"},
        {"toolName": tools, "decision": "allow"},
    ]
    if turn.has_full_shell:
        anything = {"allowRedirection": True, "allowCommandSubstitution": True}
        rules += [{**shell, **anything, "decision": "allow"}]
    elif turn.allowed:
        rules += [{**shell, "commandPrefix": turn.allowed, "decision": "allow"}]
    rules += [{**shell, "commandPrefix": DENIED, "decision": "deny"}]
    return "".join(
        f"[[rule]]\npriority = {priority}\n"
        + "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in rule.items())
        for priority, rule in enumerate(rules, 990)
    )


def read(event: dict[str, Any], transcript: Transcript) -> None:
    match event:
        case {"type": "init", "session_id": session}:
            transcript.session = session
        case {"type": "message", "role": "assistant", "content": str(chunk)}:
            transcript.text += chunk
        case {"type": "tool_use", "tool_name": tool, "parameters": parameters}:
            show(transcript.request, transcript.text)
            transcript.text = ""
            transcript.add_tool_call(tool, parameters)
        case {"type": "result", "status": "success"}:
            transcript.add_text(transcript.text)
            transcript.done = True
        case {"type": "result"}:
            message = event.get("error", {}).get("message") or "failed"
            transcript.fail(message)
            # It gives no HTTP status. Only a request's size is the fault.
            if message.startswith("[API Error") and "token count" not in message:
                transcript.unavailable = True


CLI = Cli(
    launch,
    read,
    "Error resuming session",
    tested="0.72.0",
    retry_line=r"Attempt \d+ failed:? (.*)",
    login_exit=41,
)
