"""All that a mode tells the pipeline about one task."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from autofix.model import Fix
from autofix.pipeline.early_base import EarlyBase
from autofix.pipeline.fixers import Fixer
from autofix.pipeline.record import Record
from autofix.validation.validator import Validator
from autofix.workspace.pool import Pool
from autofix.workspace.setup import SetupFailed
from autofix.workspace.worktree import Worktree


@dataclass(frozen=True)
class Assignment:
    record: Record
    """Holds the task, and takes all that happens to it."""
    start: Callable[[str | None], Fix]
    """The work so far. It is given the commit of the task before it in the same delivery."""
    fixer: Fixer
    validator: Validator
    pool: Pool
    worktree_name: str | None = None
    """Of the worktree's link and log, if that is not the task's id."""
    setup_may_fail: bool = False
    """The task may be to mend that very failure."""
    draft_reasons: tuple[str, ...] = ()
    """Added to whatever verdict passes."""
    early_base: EarlyBase | None = None
    on_workers: Callable[["Assignment", Fix, str | None], Fix] | None = None
    """Has other machines take the steps of `fix_and_judge`."""

    @contextmanager
    def prepared_worktree(self, fix: Fix, branch: str | None) -> Iterator[Worktree]:
        """A worktree at the fix's base, after `setup`."""
        name = self.worktree_name or self.record.task.id
        with self.pool.lease(name, fix.candidate.base, branch) as worktree:
            try:
                worktree.prepare(worktree.base_tree)
            except SetupFailed:
                if not self.setup_may_fail:
                    raise
            yield worktree
