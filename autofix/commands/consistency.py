"""Compares the backlog, the journal and the forge, and moves no ref to do so."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any

from autofix.commands import sync
from autofix.errors import AutofixError, Outage
from autofix.forges.github import site as connect
from autofix.forges.protocol import Forge
from autofix.model import Issue
from autofix.project import Project
from autofix.publishing import description
from autofix.publishing.commits import Committer
from autofix.sources import write_back
from autofix.workspace.remote import Remote

Breach = tuple[str | None, str, str]
"""The issue, what is wrong, and what to do."""


class _Glimpse(Remote):
    """The remote as it is now. Its objects are fetched, and no tracking branch moves."""

    @cached_property
    def _tips(self) -> dict[str, str]:
        if not self.name:
            return self._git.branches("refs/heads/")
        wanted = (self.base, f"{self._config.branch_prefix}*", write_back.BRANCH)
        listing = self._git("ls-remote", self.name, *(f"refs/heads/{name}" for name in wanted))
        tips = {ref: sha for sha, ref in (line.split("\t") for line in listing.splitlines())}
        if "missing" in self._git("cat-file", "--batch-check", stdin="\n".join(tips.values())):
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            with self._git.exclusively():
                self._git("fetch", *options, "--no-prune", "--refmap=", self.name, *tips)
        return {ref.removeprefix("refs/heads/"): sha for ref, sha in tips.items()}

    def tip(self, branch: str) -> str | None:
        # While the base is being chosen, the tracking branches have to do.
        return self._tips.get(branch) if hasattr(self, "base") else super().tip(branch)

    def unmerged(self) -> dict[str, str]:
        base = self.base_commit()
        return {
            name: tip for name, tip in self._tips.items() if not self._git.is_ancestor(tip, base)
        }


class _Glimpsed(Project):
    @cached_property
    def remote(self) -> Remote:
        return _Glimpse(self.git, self.config)


class Agreement:
    def __init__(self, project: Project, query: Callable[..., list[Any]]) -> None:
        self._project = _Glimpsed(project.git, project.config, project.config_path)
        self._query = query
        self.issues = {issue.id: issue for issue in project.issues}
        """The checkout's, until `breaches` has read what was written elsewhere."""

    def breaches(self, ignoring: Collection[str]) -> Iterator[Breach]:
        """Raises if the forge or the remote cannot be asked."""
        project = self._project
        site = connect.find_site(project.config, project.remote)
        forge, _ = connect.connect(project.config, project.git, project.remote, site)
        if project.config.write_back != "file":
            yield from self._read_written(forge)
        pulls = forge.open_pulls()
        states: dict[str, str | None] = {pull.name: "open" for pull in pulls}
        claims = {
            *((id, pull.name) for pull in pulls for id in description.tasks_of(pull)),
            *((i.id, name) for i in self.issues.values() if (name := sync.followed_pull(i))),
            *self._query("SELECT issue, name FROM pulls WHERE state = 'open'"),
        }
        for id, name in sorted(claims):
            issue = self.issues.get(id)
            if not issue or issue.broken or id in ignoring:
                continue
            try:
                if name not in states:
                    pull = forge.named(name)
                    states[name] = pull.state if pull else None
            except Outage:
                raise
            except AutofixError as error:
                yield id, f"{name} cannot be read: {error}", "Check its fixed_in, and the token."
                continue
            if breach := self._judge(issue, name, states[name]):
                yield id, *breach

    def _read_written(self, forge: Forge) -> Iterator[Breach]:
        written = write_back.ToCommit(self._project, forge, Committer(self._project.git))
        self.issues |= {issue.id: issue for issue in written.issues()}
        if written.waiting():
            pull = forge.find(write_back.BRANCH)
            if not pull or pull.state != "open":
                problem = f"statuses wait on {write_back.BRANCH}, which has no open pull request"
                yield None, problem, "Reopen its pull request, or merge the branch."

    def _judge(self, issue: Issue, name: str, state: str | None) -> tuple[str, str] | None:
        said = f"the backlog says {issue.status or 'nothing'}"
        if sync.followed_pull(issue) != name:
            unnoticed = state == "merged" and issue.fixed_in != name
            if issue.status == "open" and (state == "open" or unnoticed):
                return f"{name} is {state}, but {said}", f"`autofix run {issue.id}` records it."
            if state == "open" and (issue.status, issue.fixed_in) != ("in_progress", name):
                return f"{name} is still open, but {said}", "Close it, or correct the entry."
        elif state is None:
            return f"{name} is not to be found", "Correct fixed_in, or set the status yourself."
        elif state == "merged" and self._regressed(issue):
            advice = f"Read .worktree/{issue.id}.log, and mend or revert the fix."
            return f"{name} is merged, but its regression fails", advice
        elif state == "closed" or (state == "merged" and not issue.fix_merged):
            return f"{name} is {state}, but {said}", "`autofix sync` records it."
        return None

    def _regressed(self, issue: Issue) -> bool:
        key = sync.regression_key(issue.id, self._project.remote.base_commit())
        return bool(self._query("SELECT 1 FROM facts WHERE key = ?", key))
