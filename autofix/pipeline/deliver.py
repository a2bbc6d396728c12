"""The life of an issue: claim, look up, fix, commit, push, propose, write back.

Each step first asks what is already true, so any of them can be repeated after a crash.
"""

from collections.abc import Sequence
from contextlib import suppress

from autofix.errors import Postponed, Skipped
from autofix.model import Fix, PullRequest
from autofix.pipeline import existing_pulls as standing
from autofix.pipeline.record import Job, together
from autofix.pipeline.run import Session
from autofix.publishing import description
from autofix.publishing.branch import Branch
from autofix.workspace import process
from autofix.workspace.issue_files import issue_file


def admit(session: Session, job: Job, *, retry: bool) -> None:
    """Claims the issue, and raises unless it still needs work."""
    job.claim()
    id = job.task.id
    if session.leases.is_held(id):
        raise Postponed(
            f"a person holds its worktree, until `autofix publish` or `autofix clean {id}`"
        )
    if not retry and (reason := session.journal.refusal(id, job.task.digest)):
        raise Skipped(reason)  # Another run may have failed it since ours began.
    job.ended = standing.look_up(session, job.issue, retry=retry)
    job.key = standing.work_key(job.issue, job.ended)
    if retry and (work := session.journal.work(id)) and not work.fix.passed:
        session.journal.drop_work(id)
    if session.journal.fact(f"patch of {id}") == "a person's":
        with suppress(FileNotFoundError):
            patch = issue_file(session.git, id, ".patch")
            patch.replace(issue_file(session.git, id, ".by-hand.patch"))
        session.journal.set_fact(f"patch of {id}", "ours")


def make(session: Session, jobs: Sequence[Job], branch: Branch) -> None:
    """Fixes the issues in turn, a commit each. One that fails leaves nothing on the branch."""
    parent = None
    for job in jobs:
        with job.guarded():
            job.fix = resume(session, job, branch, parent)
            session.journal.forgive(job.task.id)
            if not job.fix.passed:
                if job.fix.candidate.tree == session.git.tree_of(job.fix.candidate.base):
                    job.allowance(job.fix)  # No setup for an agent that cannot be paid.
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
    return standing.furthest(session, job.issue, job.key, job.ended, branch, parent)
