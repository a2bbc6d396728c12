"""What a scripted model can do, and the events that say so in each vendor's streaming API."""

import json
import uuid
from dataclasses import dataclass

TOKENS_IN, TOKENS_OUT = 1000, 100


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Write:
    path: str
    content: str


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Run:
    command: str


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _call(step, write, read, run, path_key="file_path"):
    match step:
        case Write(path, content):
            return write, {path_key: path, "content": content}
        case Read(path):
            return read, {path_key: path}
        case Run(command):
            return run, {"command": command, "description": "A scripted command"}


def anthropic(step):
    if isinstance(step, Say):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    else:
        name, arguments = _call(step, "Write", "Read", "Bash")
        block = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "content": []}
    stop = {"stop_reason": "end_turn" if isinstance(step, Say) else "tool_use"}
    return [
        {"type": "message_start", "message": {**message, "model": "scripted", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_responses(step):
    match step:
        case Say(text):
            content = [{"type": "output_text", "text": text}]
            item = {"type": "message", "role": "assistant", "id": _id("msg"), "content": content}
        case Write(path, content):
            lines = "".join(f"+{line}\n" for line in content.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
            item = {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
        case Read() | Run():
            command = step.command if isinstance(step, Run) else f"cat {step.path}"
            arguments = json.dumps({"cmd": command})
            item = {"type": "function_call", "name": "exec_command", "arguments": arguments}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    response = {"id": _id("resp"), "usage": {**usage, "total_tokens": TOKENS_IN + TOKENS_OUT}}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": {**item, "call_id": _id("call")}},
        {"type": "response.completed", "response": response},
    ]


def openai_chat(step):
    if isinstance(step, Say):
        delta, reason = {"content": step.text}, "stop"
    else:
        name, arguments = _call(step, "write", "read", "bash", "filePath")
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}
    return [
        {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
        "[DONE]",
    ]


def gemini(step):
    if isinstance(step, Say):
        part = {"text": step.text}
    else:
        name, arguments = _call(step, "write_file", "read_file", "run_shell_command")
        part = {"functionCall": {"name": name, "args": arguments}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
    return [{"candidates": [candidate], "usageMetadata": usage}]


BY_PATH = {
    "/v1/messages": anthropic,
    "/v1/responses": openai_responses,
    "/v1/chat/completions": openai_chat,
    ":streamGenerateContent": gemini,
}
