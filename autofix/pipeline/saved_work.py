"""Finds how far earlier runs got with an issue, so that nothing is paid for twice."""

from dataclasses import replace

from autofix.model import Candidate, Fix, Issue, PullRequest
from autofix.pipeline.issue_record import IssueRecord
from autofix.pipeline.run import Run
from autofix.publishing.branch import Branch
from autofix.workspace import finished_edits, trees
from autofix.workspace.git import Git


def resume(run: Run, record: IssueRecord, branch: Branch, parent: str | None) -> Fix:
    """What earlier runs have left: by the journal, else by the branch, else nothing.

    It lies on `parent` if there is one, and else on the base or a commit that the base holds.
    """
    git, base, ended = (
        run.project.git,
        parent or run.project.remote.base_commit(),
        record.ended_pull,
    )
    work, fix, patch = run.journal.work(record.task.id), None, ""
    if work and work.key == record.work_key:
        fix, patch = work.fix, work.patch
        if fix.passed and work.rules != run.verdict_digest:
            fix = replace(fix, verdict=None)
    elif not ended or ended.head not in (branch.pushed, branch.local):
        ours = (c for c in branch.commits if c.task_digest == record.task.digest)
        fix = next((commit.as_fix() for commit in ours), None)
    if edit := finished_edits.take(git, record.task.id, record.work_key):
        fix = fix or Fix(edit)
        record.keep(fix := replace(fix, candidate=edit, verdict=None, attempts=fix.attempts + 1))
    if fix:
        old = fix.candidate.base
        stays = old == parent if parent else git.is_ancestor(old, base)
        if moved := rebuilt(git, fix, old if stays else base, patch):
            return moved
    return Fix(Candidate(base, git.tree_of(base)), cost_usd=fix.cost_usd if fix else None)


def work_key(issue: Issue, ended: PullRequest | None) -> str:
    """Saved work counts for one wording of the issue, and only until a pull request of it ends."""
    return f"{issue.task.digest} after {ended.name} at {ended.head}" if ended else issue.task.digest


def rebuilt(git: Git, fix: Fix, base: str, patch: str = "") -> Fix | None:
    """The fix's own change on `base`, or None if they conflict.

    `patch` is for another clone, which may lack both the old tree and the old base.
    """
    old = fix.candidate
    if git.resolve(f"{old.tree}^{{tree}}") and git.resolve(f"{old.base}^{{commit}}"):
        if base == old.base:
            return fix
        patch = trees.patch(git, old)
    if not (tree := patch and trees.apply_or_merge(git, base, patch)):
        return None
    verdict = fix.verdict if tree == old.tree else None
    return replace(fix, candidate=Candidate(base, tree), verdict=verdict)
