"""A model endpoint on loopback that answers from a script, in the dialect of whichever CLI calls.

    with ScriptedModel([Write("src/cart.py", "fixed\\n"), Say("Fixed the total.")]) as model:
        ...  # point a CLI at model.url: see programs.py

Paths are relative to the agent's working directory. `Say` ends a turn; the next turn goes on with
the next step. Every answer reports the same usage, so cost grows with the number of steps.
"""

import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import model_dialects as dialects
from tests.support.model_dialects import Read, Run, Say, Write

__all__ = ["HttpError", "Read", "Run", "Say", "ScriptedModel", "Write"]


@dataclass(frozen=True)
class HttpError:
    """Answers this request and every later one, since the CLIs retry."""

    status: int
    message: str = "scripted failure"


@dataclass(frozen=True)
class ModelRequest:
    path: str
    headers: dict
    text: str

    @property
    def tools(self):
        """The names of the tools that the CLI offered."""
        tools = json.loads(self.text).get("tools") or []
        tools = [each for tool in tools for each in tool.get("functionDeclarations", [tool])]
        return {tool.get("function", tool).get("name") for tool in tools} - {None}


class ScriptedModel:
    def __init__(self, steps):
        self.steps = deque(steps)
        self.requests = []

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        self.requests.append(request)
        if self.steps and isinstance(self.steps[0], HttpError):
            return self.steps[0]
        return self.steps.popleft() if self.steps else Say("The script has no more steps.")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path = self.path.partition("?")[0]
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        dialect = next((d for end, d in dialects.BY_PATH.items() if path.endswith(end)), None)
        if not dialect:
            return self._send(404, "application/json", "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        step = self.server.model.answer(ModelRequest(path, headers, text))
        if isinstance(step, HttpError):
            error = {"type": "error", "code": step.status, "message": step.message}
            body = json.dumps({"type": "error", "error": error})
            return self._send(step.status, "application/json", body)
        return self._send(200, "text/event-stream", "".join(map(_frame, dialect(step))))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
