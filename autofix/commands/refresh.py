"""Redoes a pull request that conflicts with the base: the whole of it, or nothing."""

from collections.abc import Sequence
from dataclasses import replace

from autofix.errors import Skipped
from autofix.model import Issue, PullRequest
from autofix.pipeline import batch, preflight
from autofix.pipeline import deliver as pipeline
from autofix.pipeline import existing_pulls as standing
from autofix.pipeline.record import Job, Tally
from autofix.pipeline.result import reason_of
from autofix.pipeline.run import Session
from autofix.publishing import description
from autofix.publishing.branch import Branch


def half_done(session: Session, pull: PullRequest, issues: Sequence[Issue]) -> dict[str, str]:
    """If a redo was pushed and its pull request still shows the old evidence: its work's keys."""
    works = {
        issue.id: work
        for issue in issues
        if (work := session.journal.work(issue.id)) and work.fix.passed
        if work.key.startswith(issue.task.digest)
    }
    tip = session.project.remote.tip(pull.branch) if len(works) == len(issues) else None
    if tip and session.git.tree_of(tip) in {work.fix.candidate.tree for work in works.values()}:
        return {id: work.key for id, work in works.items()}
    return {}


def redo(session: Session, tally: Tally, pull: PullRequest, issues: Sequence[Issue]) -> str | None:
    """Returns why it was not redone, if it was not. The caller holds the issues' claims."""
    branch = session.branch(pull.branch)
    digests = [issue.task.digest for issue in issues]
    base = session.project.remote.base_commit()
    key = f"refresh of {branch.pushed} on {base} for {digests}"
    if failure := session.journal.fact(key):
        return failure  # The same question is not paid for twice.
    try:
        branch.require_ours()
    except Skipped as reason:
        return str(reason)
    if others := description.tasks_of(pull).keys() - {issue.id for issue in issues}:
        return f"it would lose the fix of {min(others)}, which is no longer in_progress in it"
    if _holds_a_persons_say(session, branch, issues):
        return "it holds a revision or a person's fix, which a redo would lose: resolve it by hand"
    reopened = [replace(issue, status="open") for issue in issues]
    decisions = session.project.assess(reopened, retry=True)
    jobs = [Job(session, tally, issue, decision) for issue, decision in decisions]
    saved = half_done(session, pull, issues)
    for job in jobs:
        if job.decision.kind == "skip":
            return f"{job.task.id} cannot be redone: {job.decision.reasons[0]}"
        # What an earlier try made on another base may conflict with this one.
        on_this_base = f"{standing.work_key(job.issue, pull)} on {base}"
        job.ended, job.key = pull, saved.get(job.task.id, on_this_base)

    preflight.verify(session)
    local, pushed = branch.local, branch.pushed
    with batch.stopping_on_signals() as stop:
        pipeline.make(session, jobs, branch)
        if not any(job.outcome for job in jobs):
            pipeline.publish(session, jobs, branch, pull)
        if branch.pushed == pushed:  # With no remote, the local branch is the pull request.
            session.git.set_branch(branch.name, local)
    if stop.is_set():
        raise KeyboardInterrupt
    for job in jobs:
        if job.outcome and job.outcome.kind != "opened":
            failure = f"{job.task.id} was not redone: {reason_of(job.outcome)}"
            if job.outcome.kind == "failed":
                failure += ". Resolve the conflict by hand, or close it and change the plan"
                session.journal.set_fact(key, failure)
            return failure
    return None


def _holds_a_persons_say(session: Session, branch: Branch, issues: Sequence[Issue]) -> bool:
    """A revision is a commit more than there are issues. Only the journal knows who published."""
    tip = branch.pushed
    pushed = [c for c in branch.commits if tip and session.git.is_ancestor(c.sha, tip)]
    publisher = (
        "SELECT command FROM outcomes JOIN runs ON id = run WHERE issue = ? AND kind = 'opened' "
        "ORDER BY time DESC LIMIT 1"
    )
    commands = {row[0] for issue in issues for row in session.journal.query(publisher, issue.id)}
    return len(pushed) > len(issues) or bool(commands & {"publish", "fix"})
