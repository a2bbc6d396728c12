"""Asks what is already true of an issue: does it have a pull request, and how far did it get?"""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from autofix.errors import Skipped
from autofix.model import Candidate, Fix, Issue, Proposal, PullRequest
from autofix.pipeline.run import Session
from autofix.publishing import description
from autofix.publishing.branch import Branch
from autofix.publishing.commits import read_commits
from autofix.workspace import trees
from autofix.workspace.git import Git, GitError
from autofix.workspace.remote import Remote


class AlreadyProposed(Skipped):
    def __init__(self, pull: PullRequest, *, written: bool) -> None:
        super().__init__(
            f"{pull.name} is already {pull.state}" + ", and the backlog now says so" * written
        )
        self.pull = pull


def look_up(session: Session, issue: Issue, *, retry: bool) -> PullRequest | None:
    """Raises `Skipped` unless there is work to do. Returns the ended pull request, if any."""
    task, issue = issue.task, session.write_back.current(issue)
    if (status := issue.status) != "open":
        raise Skipped(f"its status has become {status}" if status else "it has left the backlog")
    pull = _latest(session, issue)
    asked = _asked_for(session, issue, pull) if pull else None
    if pull and pull.state == "open":
        if not asked:
            raise Skipped(f"someone else has opened {pull.name} from {pull.branch}")
        _adopt(session, issue, pull)
    elif pull and not retry:
        # If the backlog knows of the merge, then a person has reopened the issue since.
        if pull.state == "merged" and asked == task.digest and issue.fixed_in != pull.name:
            _adopt(session, issue, pull)
        if pull.state == "closed" and asked in (task.digest, None):
            _reject(session, issue, pull)
    if task.closes and session.site:
        for other in session.open_pulls:
            ours = description.tasks_of(other)
            if not ours and description.closes(other, task.closes, session.site.repo):
                raise Skipped(f"{other.name}, by someone else, is open for {task.closes}")
    return pull


def furthest(
    session: Session,
    issue: Issue,
    key: str,
    ended: PullRequest | None,
    branch: Branch,
    parent: str | None,
) -> Fix:
    """What earlier runs have left: by the journal, else by the branch, else nothing.

    It lies on `parent` if there is one, and else on the base or a commit that the base holds.
    """
    git, base = session.git, parent or session.project.remote.base_commit()
    work, fix, patch = session.journal.work(issue.id), None, ""
    if work and work.key == key:
        fix, patch = work.fix, work.patch
        if fix.passed and work.rules != session.workshop.rules:
            fix = replace(fix, verdict=None)
    elif not ended or ended.head not in (branch.pushed, branch.local):
        ours = (c for c in branch.commits if c.task_digest == issue.task.digest)
        fix = next((commit.as_fix() for commit in ours), None)
    if fix:
        with suppress(GitError):
            old = fix.candidate
            stays = old.base == parent if parent else git.is_ancestor(old.base, base)
            if new := _rebuilt(git, old, patch, old.base if stays else base):
                verdict = fix.verdict if new.tree == old.tree else None
                return replace(fix, candidate=new, verdict=verdict)
    return Fix(Candidate(base, git.tree_of(base)), cost_usd=fix.cost_usd if fix else None)


def closed_reason(pull: PullRequest) -> str:
    return f"{pull.name} was closed without being merged"


def work_key(issue: Issue, ended: PullRequest | None) -> str:
    """Saved work counts for one wording of the issue, and only until a pull request of it ends."""
    return f"{issue.task.digest} after {ended.name} at {ended.head}" if ended else issue.task.digest


def _rebuilt(git: Git, old: Candidate, patch: str, base: str) -> Candidate | None:
    """The same change on `base`. Another clone may lack both the old tree and the old base."""
    if git.resolve(f"{old.tree}^{{tree}}") and git.resolve(f"{old.base}^{{commit}}"):
        if base == old.base:
            return old
        patch = trees.patch(git, old)
    return Candidate(base, trees.apply(git, base, patch)) if patch else None


def _latest(session: Session, issue: Issue) -> PullRequest | None:
    """The open pull request of the issue, else the newest, from its own branch or a shared one."""
    forge, branch = session.forge, session.project.branch_name(issue.id)
    for pull in session.open_pulls:
        if issue.id in description.tasks_of(pull):
            return pull
    found = [forge.find(branch)]
    found += [pull for pull in session.ended_pulls if issue.id in description.tasks_of(pull)]
    # The journal knows what another run has opened since this one began.
    names = {issue.fix_rejected, session.journal.last_pull(issue.id)}
    names -= {None, *(pull.name for pull in found if pull)}
    found += [forge.named(name) for name in sorted(filter(None, names))]
    if not (any(found) or issue.fixed_in) and issue.task.digest in session.merged_tasks:
        return PullRequest(branch, "merged", head=session.merged_tasks[issue.task.digest])
    if not session.site and (theirs := _proposed_elsewhere(session, issue, found[0])):
        return theirs
    # With the `local` forge, a pushed branch that has no text yet is no pull request.
    pulls = (p for p in found if p and (p.number or p.body or p.state != "open"))
    return max(pulls, key=lambda pull: (pull.state == "open", pull.number or 0), default=None)


def _proposed_elsewhere(
    session: Session, issue: Issue, own: PullRequest | None
) -> PullRequest | None:
    """The `local` forge's texts stay in the clone that wrote them, so only commits can tell.

    A second commit of the task is a revision. A shared branch counts unless we were making it.
    """
    git, remote, digest = session.git, session.project.remote, issue.task.digest
    if own and own.head and own.state == "open" and _tasks(git, remote, own.head).count(digest) > 1:
        return own
    shared = _shared_branches(git, remote, session.project.branch_name("batch-"))
    names = (name for name in shared if digest in shared[name])
    pulls = (session.forge.find(name) for name in names if not session.journal.work(issue.id))
    return next((pull for pull in pulls if pull and pull.state == "open"), None)


@lru_cache(maxsize=1)
def _shared_branches(git: Git, remote: Remote, prefix: str) -> dict[str, list[str | None]]:
    tips = remote.unmerged().items()
    return {name: _tasks(git, remote, tip) for name, tip in tips if name.startswith(prefix)}


def _tasks(git: Git, remote: Remote, tip: str) -> list[str | None]:
    """The task's digest for each commit that the base lacks."""
    return [commit.task_digest for commit in read_commits(git, tip, "--not", remote.base_commit())]


def _asked_for(session: Session, issue: Issue, pull: PullRequest) -> str | None:
    """The digest of the task that it delivers. The commit tells if a person replaced the text."""
    if digest := description.tasks_of(pull).get(issue.id):
        return digest
    if pull.head and session.git.resolve(f"{pull.head}^{{commit}}"):
        for commit in reversed(read_commits(session.git, "-50", pull.head)):
            if commit.is_ours and commit.message.startswith(f"fix({issue.id}): "):
                return commit.task_digest
    return None


def _adopt(session: Session, issue: Issue, pull: PullRequest) -> None:
    asked = session.config.forge.labels or session.config.forge.reviewers
    if asked and pull.number and pull.state == "open" and session.journal.work(issue.id):
        # We died just after opening it. Opening it again only adds the labels and reviewers.
        base = pull.base or session.project.remote.base
        session.forge.open(Proposal(pull.branch, base, pull.title, pull.body, pull.draft))
    session.mark_in_progress(issue, pull)
    session.journal.drop_work(issue.id)
    raise AlreadyProposed(pull, written=session.project.has_backlog)


def _reject(session: Session, issue: Issue, pull: PullRequest) -> None:
    """Returns only if a `--retry` has begun to answer the rejection, and was cut short."""
    work = session.journal.work(issue.id)
    if not (work and work.key == work_key(issue, pull)):
        session.mark_rejected(issue, pull)
        raise Skipped(session.journal.refuse(issue.id, issue.task.digest, closed_reason(pull)))
