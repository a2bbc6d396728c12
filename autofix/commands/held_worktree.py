"""The worktree that `start` or `fix` leaves with a person."""

from dataclasses import replace
from pathlib import Path

from autofix.model import Candidate, Fix, Task
from autofix.pipeline.fixers import check_out
from autofix.pipeline.run import Run
from autofix.state.journal import Fact, Work
from autofix.workspace.issue_files import issue_file


class HeldWorktree:
    """A worktree that is a person's until `publish` or `clean`. `run` never resumes its work."""

    def __init__(self, run: Run, task: Task) -> None:
        self._run, self._project, self._task = run, run.project, task

    @property
    def exists(self) -> bool:
        return self._project.leases.is_held(self._task.id)

    @property
    def branch_name(self) -> str:
        id = self._task.id
        return self._run.journal.fact(Fact.BRANCH, id) or self._project.branch_name(id)

    def create(self, fix: Fix) -> Path:
        """Leaves `fix` in it, unless it exists already."""
        id, name = self._task.id, self.branch_name
        if not self.exists:
            is_free = all(lease.branch != name for lease in self._project.leases.held())
            branch = name if is_free else None
            with self._run.pool.lease(id, fix.candidate.base, branch, by_person=True) as worktree:
                worktree.prepare(worktree.base_tree)
                check_out(worktree, fix)
            work = Work(self._key(fix.candidate), self._run.verdict_digest, fix, "")
            self._run.journal.save_work(id, work)
        return issue_file(self._project.git, id).resolve()

    def read(self) -> tuple[Fix, str]:
        """Its edits and their work key. They have a verdict only if they have not changed since."""
        with self._run.pool.open_held(self._task.id) as (worktree, lease):
            seen = Candidate(lease.base, worktree.snapshot(self._task.files))
        work, key = self._run.journal.work(self._task.id), self._key(seen)
        if not work:
            return Fix(seen), key
        if (work.key, work.rules) == (key, self._run.verdict_digest):
            return work.fix, key  # Its tree may be another, which `format` has made.
        return replace(work.fix, candidate=seen, verdict=None), key

    def _key(self, seen: Candidate) -> str:
        return f"by hand: {self._task.digest} as {seen.tree} on {seen.base}"
