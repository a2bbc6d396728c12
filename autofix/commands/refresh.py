"""`autofix sync --refresh`: redoes a pull request that conflicts with the base, whole or not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from autofix import secrets
from autofix.commands.run import agent_assignment
from autofix.errors import AutofixError, Postponed, Skipped
from autofix.model import Candidate, Fix, Issue, OutcomeKind, PullRequest, PullState
from autofix.pipeline import preflight
from autofix.pipeline.assignment import Assignment
from autofix.pipeline.attempts import has_begun
from autofix.pipeline.deliver import deliver
from autofix.pipeline.destinations import ToPullRequest
from autofix.pipeline.fixers import AgentFixer, NoFixer
from autofix.pipeline.issue_record import IssueRecord
from autofix.pipeline.result import reason_of
from autofix.pipeline.run import Run
from autofix.pipeline.saved_work import rebuilt, work_key
from autofix.pipeline.upstream import Upstream
from autofix.publishing import description
from autofix.state.history import History
from autofix.state.journal import Fact
from autofix.workspace import process, trees
from autofix.workspace.commits import Commit
from autofix.workspace.git import Git

_LONGEST_DIFF = 100_000
_KEEP_THE_REVISIONS = (
    "This issue has a fix that was revised after review, and that now conflicts with the base. "
    "Make it again on the code as it is now, and keep all that the revisions did. "
    "These are its commits, oldest first:\n\n"
)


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
    by_hand, commits = bool(publishers & {"publish", "fix"}), branch.pushed_commits()
    # Alone in its pull request, an issue owns the heals too.
    own = {i.id: [c for c in commits if c.is_of(i.id) or len(issues) == 1] for i in issues}
    if len(issues) > 1 and any(commit.is_heal for commit in commits):
        return "it holds a heal of several fixes, which a redo would lose: resolve it by hand"
    if by_hand and not _replayed(project.git, commits, base):
        return "it holds a person's fix, which a redo would lose: resolve it by hand"
    records = [IssueRecord(run, upstream.write_back, *i) for i in project.assess_as_open(issues)]
    saved = half_done(run, pull, issues)
    for record in records:
        if not record.decision.is_work:
            return f"{record.task.id} cannot be redone: {record.decision.reasons[0]}"
        record.ended_pull = pull
        record.work_key = saved.get(record.task.id) or _key(run, record.issue, pull, base)

    now = upstream.forge.named(pull.name)  # The list that it came from may be minutes old.
    if not now or now.state != PullState.OPEN:
        raise Postponed(f"{pull.name} has just been merged or closed")
    preflight.verify(run, upstream)
    destination = _AllOrNothing(branch, upstream.forge, project.remote.base, pull, records=records)
    assignments = [agent_assignment(run, record, branch) for record in records]
    deliver([_from_commits(a, own[a.record.task.id], by_hand) for a in assignments], destination)
    if branch.pushed == pushed:  # With no remote, the local branch is the pull request.
        project.git.set_branch(branch.name, local)
    outcomes = [r.outcome for r in records if r.outcome and r.outcome.kind != OutcomeKind.OPENED]
    if not outcomes:
        return None
    process.pause(0)
    cause = min(outcomes, key=lambda outcome: bool(outcome.commit))
    failure = f"{cause.id} was not redone: {reason_of(cause)}"
    if cause.fault and run.errors.stop:
        raise AutofixError(failure)
    if cause.kind == OutcomeKind.FAILED:
        failure += ". Resolve the conflict by hand, or close it and change the plan"
        run.journal.set_fact(Fact.FAILED_REFRESH, *question, value=failure)
    return failure


def _key(run: Run, issue: Issue, pull: PullRequest, base: str) -> str:
    """What an earlier try made on another base counts only if it passed and fits this one."""
    start, work = f"{work_key(issue, pull)} on ", run.journal.work(issue.id)
    if not (work and work.key.startswith(start) and work.fix.passed):
        return start + base
    return work.key if rebuilt(run.project.git, work.fix, base, work.patch) else start + base


def _from_commits(assignment: Assignment, commits: Sequence[Commit], by_hand: bool) -> Assignment:
    """Starts from the issue's pushed change. If that conflicts, the agent is shown it to redo."""
    git, fixer = assignment.record.git, assignment.fixer

    def start(parent: str | None) -> Fix:
        fix = assignment.start(parent)
        base = fix.candidate.base
        if not commits or has_begun(fix, git.tree_of(base)):
            return fix
        if tree := _replayed(git, commits, base):
            return replace(commits[0].as_fix(), candidate=Candidate(base, tree))
        if len(commits) > 1 and isinstance(fixer, AgentFixer):
            diffs = "\n".join(trees.patch(git, commit.candidate) for commit in commits)
            fixer.ask_for(_KEEP_THE_REVISIONS + secrets.mask(diffs)[-_LONGEST_DIFF:], fix)
        return fix

    return replace(assignment, start=start, fixer=NoFixer() if by_hand else fixer)


def _replayed(git: Git, commits: Sequence[Commit], base: str) -> str | None:
    """The tree of `base` with the change of each commit. None if one conflicts."""
    tree: str | None = git.tree_of(base)
    for commit in commits:
        tree = tree and trees.apply_or_merge(git, tree, trees.patch(git, commit.candidate))
    return None if tree == git.tree_of(base) else tree


@dataclass(kw_only=True)
class _AllOrNothing(ToPullRequest):
    records: Sequence[IssueRecord]

    @property
    def keeps_pushed_commits(self) -> bool:
        return False

    def push(self, start: str) -> str | None:
        if any(record.outcome for record in self.records):
            raise Postponed("another issue of its pull request was not redone")
        return super().push(start)
