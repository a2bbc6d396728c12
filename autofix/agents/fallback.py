"""The configured agent and its fallbacks, as one agent."""

from dataclasses import replace
from pathlib import Path

from autofix.agents import create
from autofix.agents.protocol import Agent, Reply, Request
from autofix.config import AgentsSettings
from autofix.errors import AutofixError
from autofix.workspace.shell import Shell


class FallbackAgent:
    """Asks the next agent of the list on each attempt, and another if that one is unavailable."""

    def __init__(self, settings: AgentsSettings, root: Path) -> None:
        self.identity: str | None = None
        self.missing: list[AutofixError] = []
        self._agents: list[Agent] = []
        for entry in (settings, *settings.fallback):
            try:
                self._agents.append(create(entry, root))
            except AutofixError as error:
                self.missing.append(error)
        if not self._agents:
            raise self.missing[0]

    def ask(self, shell: Shell, request: Request) -> Reply:
        first = min(request.attempt, len(self._agents)) - 1
        costs: list[float] = []
        errors: list[str] = []
        for agent in (*self._agents[first:], *reversed(self._agents[:first])):
            left = request.budget_usd and max(request.budget_usd - sum(costs), 0)
            reply = agent.ask(shell, replace(request, budget_usd=left))
            if reply.cost_usd is not None:
                costs.append(reply.cost_usd)
            if not reply.unavailable:
                self.identity = agent.identity
                break
            shell.note(f"agent unavailable: {reply.error}")
            errors.append(str(reply.error))
        else:
            reply = replace(reply, error="; ".join(dict.fromkeys(errors)))
        return replace(reply, cost_usd=sum(costs) if costs else None)
