"""What a heal needs of the repo that it runs in: the audit log, the alerts and the agent."""

import logging
import os
import tempfile
import uuid
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from autofix import agents
from autofix.agents.protocol import Request
from autofix.config import TOKEN_FILE
from autofix.errors import AutofixError, Outage
from autofix.forges.github import site as connect
from autofix.model import Alert, Task
from autofix.pipeline.notify import Notifier
from autofix.project import Project
from autofix.state.audit import AuditLog
from autofix.workspace.git import Git
from autofix.workspace.sandbox import open_sandbox
from autofix.workspace.shell import Shell, untrusted_environment

log = logging.getLogger("autofix")


class RepoServices:
    """The repo's audit log, alerts and agent. Outside a git repo it has none of them."""

    def __init__(self, directory: Path, config: Path | None = None) -> None:
        self._id, self._spent = uuid.uuid4().hex, 0.0
        self._project: Project | None = None
        try:
            Git.discover(directory)
        except AutofixError:
            if config:
                raise
            return
        self._project = project = Project.open(directory, config)
        self._audit = AuditLog(project.state)
        self._audit.start()
        self._notifier = Notifier(project.config.notify.urls, project.git.root.name)

    def record(self, event: str, detail: str, alert: Alert | None = None) -> None:
        if not self._project:
            return
        try:
            self._audit.append(f"ui {event}", run=self._id, detail=detail, priority=alert)
        except OSError as error:
            log.warning(f"the audit log could not be written: {error}")
        if alert:
            self._notifier.alert(alert, f"ui {event}: {detail}")

    def flush(self) -> None:
        if self._project:
            self._notifier.send_digest()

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
        git, variables = self._project.git, self._notifier.variables
        withheld = [*connect.stored_tokens(git.root).values()]
        withheld += [os.environ.get(name, "") for name in variables]
        environment = untrusted_environment(git, withheld)
        hidden = (git.root / TOKEN_FILE, self._audit.key_file)
        sandbox = open_sandbox(self._project.config, git, hidden)
        kept = {name: value for name, value in environment.items() if name not in variables}
        return Shell(git.root, None, kept, sandbox)
