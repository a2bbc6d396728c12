"""Runs any program as the agent: the prompt on standard input, exit 0 when it has finished."""

import os
from dataclasses import dataclass, replace

from autofix.agents import services
from autofix.agents.conversation import one_line, show
from autofix.agents.protocol import Reply, Request
from autofix.config import AgentSettings
from autofix.workspace.shell import Shell

_KEPT_TEXT = 64 << 10


@dataclass(frozen=True)
class CommandAgent:
    argv: list[str]
    settings: AgentSettings
    identity = None

    def ask(self, shell: Shell, request: Request) -> Reply:
        def on_line(line: str) -> bool:
            show(request, line)
            return False

        access = services.access(self.settings, self.argv, shell.environment)
        finished = replace(shell, access=access).run(
            [*self.argv, *self.settings.args],
            stdin=request.prompt,
            env=request.variables,
            timeout=self.settings.timeout,
            idle_timeout=self.settings.idle_timeout,
            on_line=on_line if request.on_progress else None,
        )
        error = one_line(f"the agent {finished.ending}: {finished.last_line}").removesuffix(":")
        return Reply(
            finished.output[-_KEPT_TEXT:].strip(),
            error=None if finished.ok else error,
            unavailable=finished.code == os.EX_TEMPFAIL and not finished.timed_out,
        )
