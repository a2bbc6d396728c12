"""What a heal uses of the repo that it runs in: the audit log, the alerts and the agent."""

import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from autofix import agents
from autofix.agents.protocol import Request
from autofix.errors import AutofixError, Outage
from autofix.model import Alert, Task
from autofix.pipeline.events import EventLog
from autofix.pipeline.run import untrusted_shell
from autofix.project import Project
from autofix.workspace.git import Git
from autofix.workspace.shell import Shell


class RepoServices:
    """The repo's audit log, alerts and agent. Outside a git repo it has none of them."""

    def __init__(self, directory: Path, config: Path | None = None) -> None:
        self._spent = 0.0
        self._project: Project | None = None
        try:
            Git.discover(directory)
        except AutofixError:
            if config:
                raise
            return
        self._project = Project.open(directory, config)
        self._events = EventLog(self._project)
        self._events.audit.start()

    def record(self, event: str, detail: str, alert: Alert | None = None) -> None:
        if self._project:
            self._events.record(f"ui {event}", None, detail, alert)

    def flush(self) -> None:
        if self._project:
            self._events.notifier.send_digest()

    @property
    def has_agent(self) -> bool:
        """Only one that autofix.toml names: no test run may spend money by default."""
        config = self._project and self._project.config
        return bool(config and "agent" in config.model_fields_set and config.agent.kind != "patch")

    def ask(self, prompt: str, attempt: int, seconds: float) -> str:
        """In an empty folder, with no tool that edits. Raises `AutofixError` without an answer."""
        assert self._project
        config = self._project.config
        left = min(config.budget.issue_usd, config.budget.run_usd - self._spent)
        if left <= 0:
            raise Outage("the budget in autofix.toml is spent")
        settings = config.agent.model_copy(update={"timeout": min(seconds, config.agent.timeout)})
        agent = agents.create(settings, self._project.git.root)
        request = Request(Task("ui"), prompt, attempt, left, read_only=True)
        with (
            tempfile.TemporaryDirectory(prefix="autofix-") as empty,
            replace(self._shell, directory=Path(empty)).for_agent(read_only=True) as shell,
        ):
            reply = agent.ask(shell, request)
        self._spent += reply.cost_usd or 0
        if reply.error:
            raise Outage(reply.error)
        return reply.text

    @cached_property
    def _shell(self) -> Shell:
        assert self._project
        return untrusted_shell(self._project)
