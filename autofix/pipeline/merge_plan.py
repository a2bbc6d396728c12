"""Which of our branches conflict in their text, and an order in which the others merge."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from autofix.model import Conflict, Issue
from autofix.triage import in_working_order
from autofix.workspace.git import Git
from autofix.workspace.merges import TrialMerges, on_base

Group = tuple[int, ...]
"""Heads, by their index, most severe first."""
MOST_CONFLICTS = 50
"""For each fix. That is all of them under the default `budget.open_prs`."""


@dataclass(frozen=True)
class Head:
    """A branch of ours, with the base merged in."""

    commit: str
    ids: tuple[str, ...]


@dataclass
class MergePlan:
    base: str
    most: int = MOST_CONFLICTS
    tried: set[str] = field(default_factory=set)
    order: list[str] = field(default_factory=list)
    conflicts: defaultdict[str, list[Conflict]] = field(default_factory=lambda: defaultdict(list))

    def add(
        self,
        heads: Sequence[Head],
        files: tuple[str, ...] = (),
        failure: str | None = None,
        tests: tuple[str, ...] = (),
    ) -> None:
        for head in heads:
            # One that fails by itself conflicts with what the base has gained since.
            others = [id for other in heads if other != head for id in other.ids] or [self.base]
            for id in head.ids:
                room = self.most if failure else max(self.most - len(self.conflicts[id]), 0)
                self.conflicts[id] += (Conflict(o, files, failure, tests) for o in others[:room])

    def add_text_conflicts(self, trial: TrialMerges, heads: Sequence[Head]) -> Group:
        """Returns the heads that conflict with no more severe one among those returned."""
        compatible: dict[int, None] = {}
        for index, head in enumerate(heads):
            earlier = sorted(other for other in trial.overlapping(index) if other < index)
            # The first kind decides the order. Trying all of the second would take square time.
            deciding = [other for other in earlier if other in compatible]
            left_out = [other for other in earlier if other not in compatible]
            found = trial.conflicts(index, deciding + left_out[: self.most])
            for other, files in found.items():
                self.add([heads[other], head], tuple(files))
            if compatible.keys().isdisjoint(found):
                compatible[index] = None
        return tuple(compatible)


def heads_of(
    git: Git, base: str, tips: Mapping[tuple[str, ...], str], issues: Iterable[Issue]
) -> list[Head]:
    """The branches that merge with the base, most severe first. `tips` go by their issues' ids."""
    rank = {issue.id: place for place, issue in enumerate(in_working_order(issues))}
    return [
        Head(commit, ids)
        for ids in sorted(tips, key=lambda ids: min(rank.get(id, len(rank)) for id in ids))
        if (commit := on_base(git, base, base, tips[ids]))
    ]
