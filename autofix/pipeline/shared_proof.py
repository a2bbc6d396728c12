"""Judges the revision of one issue in a pull request that fixes several."""

from collections.abc import Sequence
from dataclasses import dataclass

from autofix.model import Candidate, Task, Verdict
from autofix.publishing.delivery import Delivery
from autofix.validation.validator import Validator
from autofix.workspace import trees
from autofix.workspace.commits import Commit
from autofix.workspace.git import Git, GitError
from autofix.workspace.merges import unsigned_commit
from autofix.workspace.worktree import Worktree


@dataclass(frozen=True, kw_only=True)
class SharedValidator(Validator):
    """Checks the whole pull request, but counts as proof only tests that need this issue's fix."""

    others: Sequence[Delivery]
    commits: Sequence[Commit]
    earlier_proof: Sequence[str]
    """The tests that proved the issue before this revision."""

    def validate(self, worktree: Worktree, task: Task, candidate: Candidate) -> Verdict:
        verdict = super().validate(worktree, task, candidate)
        if verdict.failure or not self.others:
            return verdict
        proving = set(verdict.proving).difference(*(o.verdict.proving for o in self.others))
        if proving and (base := self._only_the_others(worktree.git, task, candidate.base)):
            alone = super().validate(worktree, task, Candidate(base, candidate.tree))
            proving &= set(alone.proving)
        else:
            proving &= set(self.earlier_proof)
        return self.with_proof(verdict, proving)

    def _only_the_others(self, git: Git, task: Task, base: str) -> str | None:
        """A commit with all of the branch but this issue. None if the others build on it."""
        tree = git.tree_of(base)
        try:
            for commit in self.commits:
                if not commit.is_of(task.id):
                    tree = trees.apply(git, tree, trees.patch(git, commit.candidate))
        except GitError:
            return None
        return unsigned_commit(git, base, tree)
