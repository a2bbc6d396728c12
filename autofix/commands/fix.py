"""`autofix fix`: the agent works, and a person decides what becomes of each result."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, Protocol

from autofix.commands.manual import Handwork
from autofix.model import Fix
from autofix.pipeline import preflight
from autofix.workspace import trees
from autofix.workspace.worktree import Worktree

Choice = Literal["publish", "draft", "tell", "edit", "quit"]


class Person(Protocol):
    def overhear(self, line: str) -> None: ...

    def decide(self, fix: Fix, diff: str) -> Choice: ...

    def tell(self) -> str: ...

    def edit(self, worktree: Path, files: list[str]) -> None: ...

    def kept(self, worktree: Path) -> None: ...


def converse(work: Handwork, person: Person, *, retry: bool) -> None:
    """However it ends, short of a pull request, the edits stay in a worktree of the person's."""
    session, job = work.session, work.job
    preflight.verify(session)
    session.workshop.on_progress = person.overhear
    with job.guarded():
        job.fix = work.begin(retry=retry)
        session.leases.recover(giving_up=job.task.id)
        job.key, base = work.dialogue_key, job.fix.candidate.base
        try:
            with session.pool.lease(job.task.id, base, work.branch_name) as worktree:
                choice = _talk(work, worktree, person)
            if choice != "quit":
                work.publish(job.fix, draft=choice == "draft")
        finally:
            if not job.commit and job.fix.candidate.tree != session.git.tree_of(base):
                person.kept(work.hold(job.fix))
        if not job.outcome and job.fix.verdict:
            job.end("validated" if job.fix.passed else "failed", job.fix.verdict.failure)


def _talk(work: Handwork, worktree: Worktree, person: Person) -> Choice:
    workshop, job, attempts = work.session.workshop, work.job, work.session.config.attempts
    assert job.fix
    crew = workshop.crew()
    worktree.prepare(worktree.base_tree)
    # Edits that are there already are shown before any agent is paid.
    most = attempts if job.fix.candidate.tree == worktree.base_tree else job.fix.attempts
    job.fix = workshop.iterate(worktree, job.task, job.fix, crew, job, most)
    while True:
        fix = job.fix
        changes = trees.changes(worktree.git, fix.candidate)
        choice = person.decide(fix, trees.redacted(trees.patch(worktree.git, fix.candidate)))
        if choice == "tell":
            most, message = fix.attempts + attempts, person.tell()
            told = workshop.iterate(worktree, job.task, fix, crew, job, most, message)
            job.fix = (
                replace(told, verdict=fix.verdict) if told.candidate == fix.candidate else told
            )
        elif choice == "edit":
            workshop.lay_out(worktree, fix)
            try:
                person.edit(
                    worktree.path, [c.path for c in changes if not c.deleted] or [*job.task.files]
                )
            finally:
                edited = replace(fix.candidate, tree=worktree.snapshot(job.task.files))
                if edited != fix.candidate:
                    job.fix = replace(fix, candidate=edited, verdict=None)
            if not job.fix.verdict:
                job.keep(workshop.validate(worktree, job.task, job.fix, job))
        else:
            return choice
