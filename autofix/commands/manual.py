"""The pipeline's steps one at a time, for a person or their own agent: start, check, publish."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from autofix.errors import AutofixError, Skipped
from autofix.model import Candidate, Decision, Fix, Issue, PullRequest
from autofix.pipeline import deliver as pipeline
from autofix.pipeline import existing_pulls as standing
from autofix.pipeline import preflight
from autofix.pipeline.record import Job, Progress, Tally
from autofix.pipeline.run import Session, open_session
from autofix.project import Project
from autofix.publishing import description
from autofix.publishing.branch import Branch
from autofix.publishing.description import Delivery
from autofix.state.journal import Work
from autofix.workspace.issue_files import issue_file

_SHARED = "shared branch"


class Handwork:
    """Until it is published, the work is saved under a key that `run` never resumes."""

    def __init__(self, session: Session, job: Job) -> None:
        self.session, self.job, self._id = session, job, job.task.id

    @property
    def is_held(self) -> bool:
        return self.session.leases.is_held(self._id)

    @property
    def dialogue_key(self) -> str:
        return f"in a dialogue: {self.job.task.digest}"

    def begin(self, *, retry: bool, shared: bool = False) -> Fix:
        """Claims the issue. Returns the work so far: the person's, or an earlier run's."""
        session, job = self.session, self.job
        if self.is_held:
            job.claim()
            return self._as_left()
        if job.decision.kind == "skip":
            raise Skipped("; ".join(job.decision.reasons))
        pipeline.admit(session, job, retry=retry)
        name = self._shared_branch() if shared else session.project.branch_name(self._id)
        session.journal.set_fact(f"branch of {self._id}", name)
        branch = self._branch()
        branch.require_ours()
        pull = self._open_batch(branch.name)
        if (work := session.journal.work(self._id)) and work.key == self.dialogue_key:
            return replace(work.fix, verdict=None)
        return pipeline.resume(session, job, branch, branch.pushed if pull else None)

    def hold(self, fix: Fix) -> Path:
        """Leaves `fix` in a worktree that is the person's until `publish` or `clean`."""
        pool, name = self.session.pool, self.branch_name
        if not self.is_held:
            free = all(lease.branch != name for lease in self.session.leases.held())
            base = fix.candidate.base
            with pool.lease(self._id, base, name if free else None, by_person=True) as worktree:
                worktree.prepare(worktree.base_tree)
                self.session.workshop.lay_out(worktree, fix)
            self.save(fix, fix.candidate)
        return issue_file(self.session.git, self._id).resolve()

    def check(self) -> Fix:
        self.job.claim()
        left = self._as_left()
        self.job.key = self._key(left.candidate)
        return self._validate(left)

    def publish_held(self, *, draft: bool) -> None:
        """With no worktree, publishes what an earlier `publish` or `run --no-publish` validated."""
        self.job.claim()
        fix = self._as_left() if self.is_held else None
        if fix and not fix.passed:
            why = fix.verdict.failure if fix.verdict else f"run `autofix check {self._id}` first"
            self.job.end("failed", f"the worktree has not passed as it is now: {why}")
        else:
            self.publish(fix, draft=draft)

    def publish(self, fix: Fix | None, *, draft: bool) -> None:
        session, job = self.session, self.job
        preflight.verify(session, agents=False)
        job.ended = standing.look_up(session, job.issue, retry=True)
        job.key = standing.work_key(job.issue, job.ended)
        if fix:
            job.keep(fix)
        branch = self._branch()
        pull = self._open_batch(branch.name)
        others = earlier_deliveries(session, pull, self._id) if pull else []
        fix = pipeline.resume(session, job, branch, branch.pushed if pull else None)
        if fix.candidate.tree == session.git.tree_of(fix.candidate.base):
            where = f"fits on {branch.name}" if self.is_held else "has been made"
            raise AutofixError(
                f"no fix of {self._id} {where}. Begin with `autofix start {self._id}`."
            )
        if not fix.passed and not (fix := self._validate(fix)).passed:
            job.end("failed", fix.verdict.failure if fix.verdict else None)
            return
        # In the saved verdict, so that it is still a draft if a later run has to finish this.
        asked = ("it was published as a draft on request",) if draft else ()
        if doubts := asked + (job.decision.reasons if job.decision.kind == "skip" else ()):
            assert fix.verdict
            reasons = tuple(dict.fromkeys(fix.verdict.draft_reasons + doubts))
            job.keep(fix := replace(fix, verdict=replace(fix.verdict, draft_reasons=reasons)))
        session.leases.recover(giving_up=self._id)
        session.journal.forgive(self._id)
        branch = self._branch()
        branch.require_ours()
        job.fix, job.branch, job.commit = fix, branch.name, branch.commit(job.task, fix)
        pipeline.publish(session, [job], branch, pull, others)

    def save(self, fix: Fix, seen: Candidate) -> None:
        """`seen` is what the worktree holds: `format` may have made another tree of it."""
        work = Work(self._key(seen), self.session.workshop.rules, fix, "")
        self.session.journal.save_work(self._id, work)

    @property
    def branch_name(self) -> str:
        own = self.session.project.branch_name(self._id)
        return self.session.journal.fact(f"branch of {self._id}") or own

    def _as_left(self) -> Fix:
        """The held worktree. It has a verdict only if nothing has changed since it got one."""
        with self.session.pool.visit(self._id) as (worktree, lease):
            seen = Candidate(lease.base, worktree.snapshot(self.job.task.files))
        work = self.session.journal.work(self._id)
        if not work:
            return Fix(seen)
        if (work.key, work.rules) == (self._key(seen), self.session.workshop.rules):
            return work.fix
        return replace(work.fix, candidate=seen, verdict=None)

    def _validate(self, fix: Fix) -> Fix:
        # In a worktree of its own: validation swaps trees and removes ignored files.
        session, job = self.session, self.job
        fix = replace(fix, attempts=fix.attempts or 1)
        with session.pool.lease(f".{self._id}.check", fix.candidate.base) as worktree:
            worktree.prepare(worktree.base_tree)
            fix = session.workshop.validate(worktree, job.task, fix, job)
        job.keep(fix)
        return fix

    def _key(self, seen: Candidate) -> str:
        return f"by hand: {self.job.task.digest} as {seen.tree} on {seen.base}"

    def _branch(self) -> Branch:
        return self.session.branch(self.branch_name)

    def _shared_branch(self) -> str:
        """The last one, for as long as it has an open pull request or a worktree."""
        session = self.session
        last = session.journal.fact(_SHARED)
        in_hand = {session.journal.fact(f"branch of {lease.id}") for lease in session.leases.held()}
        if not last or not (last in in_hand or self._open_batch(last)):
            last = session.project.branch_name(f"batch-{self._id}")
            session.journal.set_fact(_SHARED, last)
        return last

    def _open_batch(self, name: str) -> PullRequest | None:
        if name == self.session.project.branch_name(self._id):
            return None
        pull = self.session.forge.find(name)
        return pull if pull and pull.state == "open" and pull.body else None


@contextmanager
def by_hand(
    project: Project,
    id: str,
    command: str,
    watch: Callable[[Progress], None],
    *,
    retry: bool = True,
    online: bool = True,
) -> Iterator[Handwork]:
    issues = project.select([id])
    with open_session(project, command) as session:
        if online:
            preflight.connect(session)
        [(issue, decision), *_] = project.assess(issues, retry=retry)
        yield Handwork(session, Job(session, Tally(watch), issue, decision))


def earlier_deliveries(session: Session, pull: PullRequest, but: str) -> list[Delivery]:
    """The other fixes in a shared pull request, so that its description can be written again."""
    ids = [id for id in description.tasks_of(pull) if id != but]
    deliveries = []
    for issue, decision in as_if_open(session.project, session.project.select(ids) if ids else []):
        fix = session.journal.last_fix(issue.id)
        if not fix or not fix.verdict:
            raise AutofixError(
                f"{pull.name} also fixes {issue.id}, whose evidence is not in this journal. "
                "Go on in the checkout that opened it."
            )
        triage = () if decision.kind == "auto" else decision.reasons
        deliveries.append(
            Delivery(issue.task, fix, fix.verdict, triage + fix.verdict.draft_reasons)
        )
    return deliveries


def as_if_open(project: Project, issues: Sequence[Issue]) -> list[tuple[Issue, Decision]]:
    """The triage of issues that have a pull request already."""
    return project.assess([replace(issue, status="open") for issue in issues], retry=True)
