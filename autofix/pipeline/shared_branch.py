"""A branch that several issues share: its name, and the fixes that are on it already."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from autofix.errors import AutofixError, Postponed
from autofix.forges.protocol import Forge
from autofix.model import IssueStatus, PullRequest, PullState
from autofix.pipeline.issue_record import IssueRecord
from autofix.project import Project
from autofix.publishing.branch import Branch
from autofix.publishing.delivery import Delivery
from autofix.publishing.description import tasks_of
from autofix.state.journal import Journal


def choose(
    project: Project, forge: Forge, records: Sequence[IssueRecord], claims: ExitStack
) -> Branch:
    """The one that an earlier run began for any of the issues, else the first free name."""
    prefix = project.branch_name("batch-")
    digests = {record.task.digest for record in records if not record.ended_pull}
    known = {**project.remote.unmerged(), **project.git.branches("refs/heads/")}
    earlier = (project.branch(name) for name in known if name.startswith(prefix))
    begun = [b.name for b in earlier if digests & {c.task_digest for c in b.commits}]
    first = prefix + records[0].task.id
    names = itertools.chain(begun, [first], (f"{first}-{n}" for n in itertools.count(2)))
    # Where a pull request has no number, `sync` follows an issue by the name of its branch.
    followed = {i.fixed_in for i in project.issues if i.status == IssueStatus.IN_PROGRESS}
    while True:
        name = next(names)
        with suppress(Postponed):
            claims.enter_context(project.claim(f"refs/heads/{name}"))
            branch, pull = project.branch(name), forge.find(name)
            ours = all(commit.is_ours for commit in branch.commits)
            is_proposed = pull and (pull.number or pull.body)
            in_use = pull and is_proposed and (pull.state == PullState.OPEN or not ours)
            if not in_use and name not in followed:
                return branch


def other_deliveries(
    project: Project, journal: Journal, pull: PullRequest, but: str
) -> list[Delivery]:
    """The other fixes in a shared pull request, so that its description can be written again."""
    if not (ids := [id for id in tasks_of(pull) if id != but]):
        return []
    pushed_trees = {commit.tree for commit in project.branch(pull.branch).pushed_commits()}
    deliveries = []
    for issue, decision in project.assess_as_open(project.select(ids)):
        if not (fix := journal.last_fix(issue.id, pushed_trees)):
            raise AutofixError(
                f"{pull.name} also fixes {issue.id}, whose evidence is not in this journal. "
                "Go on in the checkout that opened it."
            )
        deliveries.append(Delivery(issue.task, decision, fix))
    return deliveries
