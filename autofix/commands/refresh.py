"""`autofix sync --refresh`: redoes a pull request that conflicts with the base, whole or not."""

from collections.abc import Sequence
from dataclasses import dataclass

from autofix.commands.run import agent_assignment
from autofix.errors import Postponed, Skipped
from autofix.model import Issue, OutcomeKind, PullRequest, PullState
from autofix.pipeline import preflight
from autofix.pipeline.deliver import deliver
from autofix.pipeline.destinations import ToPullRequest
from autofix.pipeline.issue_record import IssueRecord
from autofix.pipeline.result import reason_of
from autofix.pipeline.run import Run
from autofix.pipeline.saved_work import work_key
from autofix.pipeline.upstream import Upstream
from autofix.publishing import description
from autofix.state.history import History
from autofix.state.journal import Fact
from autofix.workspace import process


def half_done(run: Run, pull: PullRequest, issues: Sequence[Issue]) -> dict[str, str]:
    """If a redo was pushed and its pull request still shows the old evidence: its work's keys."""
    works = {
        issue.id: work
        for issue in issues
        if (work := run.journal.work(issue.id)) and work.fix.passed
        if work.key.startswith(issue.task.digest)
    }
    tip = run.project.remote.tip(pull.branch) if len(works) == len(issues) else None
    if tip and run.project.git.tree_of(tip) in {work.fix.candidate.tree for work in works.values()}:
        return {id: work.key for id, work in works.items()}
    return {}


def redo(run: Run, upstream: Upstream, pull: PullRequest, issues: Sequence[Issue]) -> str | None:
    """Returns why it was not redone, if it was not. The caller holds the issues' claims."""
    project, branch = run.project, run.project.branch(pull.branch)
    base, local, pushed = project.remote.base_commit(), branch.local, branch.pushed
    question = pushed, base, [issue.task.digest for issue in issues]
    if failure := run.journal.fact(Fact.FAILED_REFRESH, *question):
        return failure  # The same question is not paid for twice.
    try:
        branch.require_ours()
    except Skipped as reason:
        return str(reason)
    if others := description.tasks_of(pull).keys() - {issue.id for issue in issues}:
        return f"it would lose the fix of {min(others)}, which is no longer in_progress in it"
    publishers = {History(run.journal).command_that_published(issue.id) for issue in issues}
    if len(branch.pushed_commits()) > len(issues) or publishers & {"publish", "fix"}:
        return "it holds a revision or a person's fix, which a redo would lose: resolve it by hand"
    records = [IssueRecord(run, upstream.write_back, *i) for i in project.assess_as_open(issues)]
    saved = half_done(run, pull, issues)
    for record in records:
        if not record.decision.is_work:
            return f"{record.task.id} cannot be redone: {record.decision.reasons[0]}"
        # What an earlier try made on another base may conflict with this one.
        on_this_base = f"{work_key(record.issue, pull)} on {base}"
        record.ended_pull, record.work_key = pull, saved.get(record.task.id, on_this_base)

    now = upstream.forge.named(pull.name)  # The list that it came from may be minutes old.
    if not now or now.state != PullState.OPEN:
        raise Postponed(f"{pull.name} has just been merged or closed")
    preflight.verify(run, upstream)
    destination = _AllOrNothing(branch, upstream.forge, project.remote.base, pull, records=records)
    deliver([agent_assignment(run, record, branch) for record in records], destination)
    if branch.pushed == pushed:  # With no remote, the local branch is the pull request.
        project.git.set_branch(branch.name, local)
    outcomes = [r.outcome for r in records if r.outcome and r.outcome.kind != OutcomeKind.OPENED]
    if not outcomes:
        return None
    process.pause(0)
    cause = min(outcomes, key=lambda outcome: bool(outcome.commit))
    failure = f"{cause.id} was not redone: {reason_of(cause)}"
    if cause.kind == OutcomeKind.FAILED:
        failure += ". Resolve the conflict by hand, or close it and change the plan"
        run.journal.set_fact(Fact.FAILED_REFRESH, *question, value=failure)
    return failure


@dataclass(kw_only=True)
class _AllOrNothing(ToPullRequest):
    records: Sequence[IssueRecord]

    def push(self) -> str | None:
        if any(record.outcome for record in self.records):
            raise Postponed("another issue of its pull request was not redone")
        return super().push()
