"""One invocation that may change things: its record, its forge, and its worktrees."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING, cast

from autofix.config import TOKEN_FILE
from autofix.errors import AutofixError, Postponed
from autofix.forges.github import site as connect
from autofix.forges.protocol import Forge
from autofix.model import Issue, PullRequest, digest
from autofix.pipeline.fixers import Workshop
from autofix.pipeline.notify import Notifier
from autofix.project import Project, log
from autofix.publishing.branch import Branch
from autofix.publishing.commits import Committer, read_commits
from autofix.sources import write_back
from autofix.sources.write_back import Nowhere, ToCommit, ToFile, Update
from autofix.state.audit import AuditLog
from autofix.state.journal import Journal
from autofix.workspace import live_runs, process
from autofix.workspace.leases import Leases
from autofix.workspace.locks import try_lock
from autofix.workspace.pool import Pool
from autofix.workspace.sandbox import open_sandbox
from autofix.workspace.shell import Shell, untrusted_environment

if TYPE_CHECKING:
    from autofix.forges.github.pulls import GitHub


class Session:
    def __init__(self, project: Project, journal: Journal, command: str) -> None:
        self.unattended = command in ("run", "sync", "revise") or command.startswith("heal")
        self.project, self.config, self.git = project, project.config, project.git
        self.id, self.journal = uuid.uuid4().hex, journal
        self.audit = AuditLog(project.state)
        self.notifier = Notifier(self.config.notify.urls, self.git.root.name)
        self.committer = Committer(self.git)
        self.leases = Leases(self.git, self.config)
        self._tokens = list(connect.stored_tokens(self.git.root).values())

    @cached_property
    def site(self) -> connect.Site | None:
        return connect.find_site(self.config, self.project.remote)

    @cached_property
    def forge(self) -> Forge:
        """First use checks the token and fetches."""
        remote = self.project.remote
        forge, token = connect.connect(self.config, self.git, remote, self.site)
        self._tokens += filter(None, [token])
        forge.verify()
        remote.fetch_base(self.config.branch_prefix, write_back.BRANCH)
        remote.base_commit()
        return forge

    @cached_property
    def pool(self) -> Pool:
        notify = (os.environ.get(name, "") for name in self.notifier.variables)
        return open_pool(self.project, *self._tokens, *notify)

    @cached_property
    def workshop(self) -> Workshop:
        return Workshop(self.project, self.pool)

    @cached_property
    def write_back(self) -> ToFile | ToCommit | Nowhere:
        if not self.project.has_backlog:
            return Nowhere()
        if self.config.write_back == "file":
            return ToFile(self.project)
        return ToCommit(self.project, self.forge, self.committer)

    @cached_property
    def open_pulls(self) -> list[PullRequest]:
        """As they were when the run began."""
        return self.forge.open_pulls()

    @cached_property
    def ended_pulls(self) -> list[PullRequest]:
        """Where to find that of a shared branch, whose name no issue can tell."""
        return cast("GitHub", self.forge).ended_pulls() if self.site else []

    @cached_property
    def merged_tasks(self) -> dict[str, str]:
        """The base's commit for each task digest: all that the `local` forge keeps of a merge."""
        if self.site:
            return {}
        base = self.project.remote.base_commit()
        commits = read_commits(self.git, "--grep=Autofix-Task: ", base)
        return {d: c.sha for c in commits for d in re.findall(r"Autofix-Task: (\w+)", c.message)}

    def branch(self, name: str) -> Branch:
        return Branch(self.git, self.project.remote, self.committer, name)

    def claim(self, id: str) -> IO[bytes]:
        """The right to work on an issue, until the file is closed."""
        if lock := try_lock(self.git.folder / "autofix" / "locks" / "issues" / digest(id)):
            return lock
        raise Postponed("held by another run")

    def mark_in_progress(self, issue: Issue, pull: PullRequest) -> None:
        fields = {"status": "in_progress", "fixed_in": pull.name, "fix_source": "autofix"}
        stale = dict.fromkeys(("fix_rejected", "fix_merged"))
        self.write_back.write(Update(issue.id, {**fields, **stale}, ("open", "in_progress")))
        self.journal.note_pull(issue, pull.name, pull.state)

    def mark_rejected(self, issue: Issue, pull: PullRequest) -> None:
        if issue.fix_rejected != pull.name:
            fields = {"fixed_in": None, "fix_rejected": pull.name}
            self.write_back.write(Update(issue.id, fields, ("open",)))

    def record(
        self, event: str, issue: str | None = None, detail: str = "", priority: str = ""
    ) -> None:
        """Adds to the audit log. With a priority, a person is told too."""
        try:
            self.audit.append(
                event, run=self.id, issue=issue, detail=detail, priority=priority or None
            )
        except OSError as error:
            log.warning(f"the audit log could not be written: {error}")
        if priority:
            self.notifier.alert(priority, ": ".join(filter(None, [issue, event, detail])))


def open_pool(project: Project, *withheld: str) -> Pool:
    """Worktrees whose commands get neither a stored token nor a variable that holds `withheld`."""
    git, config = project.git, project.config
    withheld += tuple(connect.stored_tokens(git.root).values())
    environment = untrusted_environment(git, withheld)
    sandbox = open_sandbox(config, git, (git.root / TOKEN_FILE, AuditLog(project.state).key_file))
    return Pool(git, config, Shell(git.root, None, environment, sandbox, withheld=withheld))


@contextmanager
def open_session(project: Project, command: str) -> Iterator[Session]:
    """Clears up after killed runs first."""
    with closing(Journal(project.state)) as journal, live_runs.alive(project.git):
        session = Session(project, journal, command)
        try:
            session.audit.start()
            live_runs.clear(project.git, project.config)
            journal.begin_run(session.id, process.OWNER, command)
            session.record(f"{command} started")
            yield session
        except AutofixError as error:
            session.record(
                f"{command} stopped", None, str(error), "P0" * (command in ("run", "sync"))
            )
            raise
        finally:
            session.notifier.send_digest()
            with suppress(AutofixError):
                journal.end_run(session.id)
