"""Finds the pull request that an issue has already."""

import re
from functools import lru_cache

from autofix.model import Issue, PullRequest, PullState
from autofix.pipeline.known_pulls import latest
from autofix.pipeline.upstream import Upstream
from autofix.project import Project
from autofix.publishing.description import tasks_of
from autofix.state.journal import Journal
from autofix.workspace.commits import read_commits
from autofix.workspace.git import Git
from autofix.workspace.remote import Remote


def latest_pull(
    project: Project, journal: Journal, upstream: Upstream, issue: Issue
) -> PullRequest | None:
    """The open pull request of the issue, else the newest, from its own branch or a shared one."""
    forge, known, branch = upstream.forge, upstream.pulls, project.branch_name(issue.id)
    for pull in known.of_task(issue.id):
        if pull.state == PullState.OPEN:
            return pull
    found = [known.find(branch), *known.of_task(issue.id)]
    # The journal knows what another run has opened since this one began.
    names = {issue.fix_rejected, journal.last_pull(issue.id)}
    names -= {None, *(pull.name for pull in found if pull)}
    found += [known.named(name) for name in sorted(filter(None, names))]
    if not forge.has_server:  # The texts stay in the clone that wrote them, so commits must tell.
        git, remote, digest = project.git, project.remote, issue.task.digest
        merged = _merged_tasks(git, remote)
        if not (any(found) or issue.fixed_in) and digest in merged:
            return PullRequest(branch, PullState.MERGED, head=merged[digest])
        # A second commit of the task is a revision, so its pull request was opened.
        own = found[0] if found[0] and found[0].state == PullState.OPEN else None
        if own and own.head and _task_digests(git, remote, own.head).count(digest) > 1:
            return own
        for name, digests in _shared_branches(git, remote, project.branch_name("batch-")).items():
            # With saved work, it is a shared branch that we have not finished.
            shared = digest in digests and not journal.work(issue.id) and forge.find(name)
            if shared and shared.state == PullState.OPEN:
                return shared
    # A pushed branch that has neither a number nor a text is no pull request yet.
    return latest(p for p in found if p and (p.number or p.body or p.state != PullState.OPEN))


def delivered_digest(git: Git, issue: Issue, pull: PullRequest) -> str | None:
    """The digest of the task that it delivers. The commit tells if a person replaced the text."""
    if digest := tasks_of(pull).get(issue.id):
        return digest
    if pull.head and git.resolve(f"{pull.head}^{{commit}}"):
        for commit in reversed(read_commits(git, "-50", pull.head)):
            if commit.is_ours and commit.is_of(issue.id):
                return commit.task_digest
    return None


@lru_cache(maxsize=1)
def _merged_tasks(git: Git, remote: Remote) -> dict[str, str]:
    """The base's commit for each task digest."""
    commits = read_commits(git, "--grep=Autofix-Task: ", remote.base_commit())
    return {d: c.sha for c in commits for d in re.findall(r"Autofix-Task: (\w+)", c.message)}


@lru_cache(maxsize=1)
def _shared_branches(git: Git, remote: Remote, prefix: str) -> dict[str, list[str | None]]:
    tips = remote.unmerged().items()
    return {name: _task_digests(git, remote, tip) for name, tip in tips if name.startswith(prefix)}


def _task_digests(git: Git, remote: Remote, tip: str) -> list[str | None]:
    """That of each commit that the base lacks."""
    return [commit.task_digest for commit in read_commits(git, tip, "--not", remote.base_commit())]
