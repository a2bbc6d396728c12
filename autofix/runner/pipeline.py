"""The life of an issue: claim, look up, fix, commit, push, propose, write back.

Each step first asks what is already true, so any of them can be repeated after a crash.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from autofix.errors import Interrupted, Postponed, Skipped
from autofix.model import Candidate, Fix, PullRequest
from autofix.publishing import description
from autofix.publishing.branch import Branch
from autofix.runner import standing
from autofix.runner.job import Job
from autofix.runner.session import Session
from autofix.workspace import process, trees
from autofix.workspace.git import GitError


def admit(session: Session, job: Job, *, retry: bool) -> None:
    """Claims the issue, and raises unless it still needs work."""
    process.pause(0)
    job.claim()
    id = job.task.id
    if any(lease.id == id for lease in session.pool.held()):
        raise Postponed(
            f"a person holds its worktree, until `autofix publish` or `autofix clean {id}`"
        )
    if not retry and (reason := session.journal.refusal(id, job.task.digest)):
        raise Skipped(reason)  # Another run may have failed it since ours began.
    job.ended = standing.look_up(session, job.issue, retry=retry)
    job.key = standing.work_key(job.issue, job.ended)
    if retry and (work := session.journal.work(id)) and not work.fix.passed:
        session.journal.drop_work(id)


def make(session: Session, jobs: Sequence[Job], branch: Branch) -> None:
    """Fixes the issues in turn, a commit each. One that fails leaves nothing on the branch."""
    parent = None
    for job in jobs:
        with job.guarded():
            job.fix = resume(session, job, branch, parent)
            session.journal.forgive(job.task.id)
            if not job.fix.passed:
                job.fix = session.workshop.fix(job.task, job.fix, branch.name, job)
            if job.fix.passed:
                job.branch, job.commit = branch.name, branch.commit(job.task, job.fix)
                parent = job.commit
            else:
                job.fail()


def publish(
    session: Session,
    jobs: Sequence[Job],
    branch: Branch,
    pull: PullRequest | None = None,
    others: Sequence[description.Delivery] = (),
) -> None:
    """One pull request for the jobs that passed; or `pull`, which delivers `others` too."""
    ready = [job for job in jobs if not job.outcome]
    if not ready:
        return
    with together(ready):
        process.pause(0)
        for job in ready:
            job.step("publish", job.delivery.fix.attempts)
        branch.push()
        ready[-1].commit = branch.local
        deliveries = [*others, *(job.delivery for job in ready)]
        proposal = description.propose(deliveries, branch.name, session.project.remote.base)
        pull = session.forge.update(pull, proposal) if pull else session.forge.open(proposal)
        if proposal.draft and not pull.draft:  # An adopted one must not say more than we know.
            pull = session.forge.update(pull, proposal)
        for job in ready:
            job.pull = pull
            with job.guarded():
                session.mark_in_progress(job.issue, pull)
                session.journal.drop_work(job.task.id)
                job.end("opened")


def resume(session: Session, job: Job, branch: Branch, parent: str | None) -> Fix:
    """The furthest that earlier runs got: by the journal, else by the branch, else nowhere."""
    git, base = session.git, parent or session.project.remote.base_commit()
    work, fix, patch = session.journal.work(job.task.id), None, ""
    if work and work.key == job.key:
        fix, patch = work.fix, work.patch
        if fix.passed and work.rules != session.workshop.rules:
            fix = replace(fix, verdict=None)
    elif not job.ended or job.ended.head not in (branch.pushed, branch.local):
        ours = (c for c in branch.commits if c.task_digest == job.task.digest)
        fix = next((commit.as_fix() for commit in ours), None)
    if fix:
        with suppress(GitError):
            old = fix.candidate
            if not git.resolve(f"{old.tree}^{{tree}}"):
                trees.apply(git, old.base, patch)
            if git.resolve(f"{old.tree}^{{tree}}"):
                if old.base == parent if parent else git.is_ancestor(old.base, base):
                    return fix
                moved = Candidate(base, trees.apply(git, base, trees.patch(git, old)))
                return replace(fix, candidate=moved, verdict=None)
    return Fix(Candidate(base, git.tree_of(base)), cost_usd=fix.cost_usd if fix else None)


@contextmanager
def together(jobs: Sequence[Job]) -> Iterator[None]:
    """What goes wrong inside ends each of the jobs that is still going."""
    try:
        yield
    except (Exception, Interrupted) as error:
        for job in jobs:
            if not job.outcome:
                with job.guarded():
                    raise error from error.__cause__
