"""For `status`: the issues that no run will try again, and the pull requests that conflict."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from autofix.model import Issue, IssueStatus, PullRequest
from autofix.pipeline.merge_plan import MergePlan, heads_of
from autofix.project import Project
from autofix.publishing.description import tasks_of
from autofix.state.journal import Fact, Journal
from autofix.text import listed
from autofix.workspace.merges import TrialMerges

_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class GivenUp:
    id: str
    reason: str


@dataclass(frozen=True, slots=True)
class Conflicting:
    id: str
    pr: str
    conflicts_with: Sequence[str]
    """The base's name, or a few of the other issues."""
    reason: str

    def __str__(self) -> str:
        return f"{self.id} ({self.pr}) with {', '.join(self.conflicts_with)}: {self.reason}"


def given_up(journal: Journal, issues: Iterable[Issue]) -> tuple[list[GivenUp], list[GivenUp]]:
    """The open issues that failed, and those whose pull request was closed, as they now stand."""
    refusals, failed, rejected = journal.refusals(), list[GivenUp](), list[GivenUp]()
    for issue in issues:
        if issue.status == IssueStatus.OPEN and (
            why := refusals.get((issue.id, issue.task.digest))
        ):
            was_closed = issue.fix_rejected and why.startswith(f"{issue.fix_rejected} ")
            (rejected if was_closed else failed).append(GivenUp(issue.id, why))
    return failed, rejected


def conflicting(
    project: Project, journal: Journal, open_pulls: Iterable[PullRequest], issues: Iterable[Issue]
) -> list[Conflicting]:
    """Merges the branches as they are now. What fails together is known from the last run."""
    names, tips = dict[str, str](), dict[tuple[str, ...], str]()
    for pull in open_pulls:
        if (ids := tuple(tasks_of(pull))) and (tip := project.remote.tip(pull.branch)):
            names |= dict.fromkeys(ids, pull.name)
            tips[ids] = tip
    if not tips:
        return []
    base = project.remote.base_name
    found = _reasons(project, tips, issues)
    for id, other, why in json.loads(journal.fact(Fact.BROKEN_TOGETHER) or "[]"):
        if id in names and (other in names or other == base):
            found[id].setdefault(other, why)
    return [
        Conflicting(id, names[id], list(others), listed(dict.fromkeys(others.values())))
        for id, others in sorted(found.items())
        if others
    ]


def _reasons(
    project: Project, tips: Mapping[tuple[str, ...], str], issues: Iterable[Issue]
) -> dict[str, dict[str, str]]:
    """For each issue, why its text does not merge with the base or with others."""
    base, commit = project.remote.base_name, project.remote.base_commit()
    heads, plan = heads_of(project.git, commit, tips, issues), MergePlan(base, most=_MOST_NAMED)
    trial = TrialMerges(project.git, commit, [head.commit for head in heads])
    plan.add_text_conflicts(trial, heads)
    found = {id: {base: "it does not merge with the base"} for ids in tips for id in ids}
    for id in (id for head in heads for id in head.ids):
        found[id] = {conflict.id: conflict.why for conflict in plan.conflicts[id]}
    return found
