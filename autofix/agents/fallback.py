"""The configured agent and its fallbacks, as one agent."""

from dataclasses import replace
from pathlib import Path

from autofix.agents import create
from autofix.agents.protocol import Agent, Reply, Request
from autofix.config import AgentsSettings
from autofix.errors import AutofixError
from autofix.workspace.shell import Shell


class FallbackAgent:
    """Asks the next agent of the list on each attempt, and another if that one does no work."""

    def __init__(self, settings: AgentsSettings, root: Path) -> None:
        self.identity: str | None = None
        missing: list[AutofixError] = []
        self._agents: list[Agent] = []
        for entry in (settings, *settings.fallback):
            try:
                self._agents.append(create(entry, root))
            except AutofixError as error:
                missing.append(error)
        if not self._agents:
            raise missing[0]

    def ask(self, shell: Shell, request: Request) -> Reply:
        first = min(request.attempt, len(self._agents)) - 1
        costs: list[float] = []
        errors: list[str] = []
        any_unavailable = False
        for agent in (*self._agents[first:], *reversed(self._agents[:first])):
            left = request.budget_usd and max(request.budget_usd - sum(costs), 0)
            reply = agent.ask(shell, replace(request, budget_usd=left))
            if reply.cost_usd is not None:
                costs.append(reply.cost_usd)
            is_explained = reply.unavailable or reply.over_budget or reply.about_the_task
            unexplained = bool(reply.error) and not is_explained and not request.has_edited()
            if not (reply.unavailable or unexplained):
                self.identity = agent.identity
                break
            any_unavailable |= reply.unavailable
            shell.note(f"agent unavailable: {reply.error}")
            errors.append(str(reply.error))
        else:
            reply = replace(reply, unavailable=any_unavailable, unexplained=not any_unavailable)
            reply = replace(reply, error="; ".join(dict.fromkeys(errors)))
        return replace(reply, cost_usd=sum(costs) if costs else None)
