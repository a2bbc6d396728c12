"""`autofix sync`: follows each pull request to its end."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any

from autofix.errors import AutofixError, Postponed, Skipped
from autofix.model import Candidate, Issue, PullRequest
from autofix.publishing import description
from autofix.runner import batch, pipeline, preflight, standing
from autofix.runner.job import Job, Progress, Tally
from autofix.runner.project import Project
from autofix.runner.result import JSON_VERSION, reason_of
from autofix.runner.session import Session, open_session
from autofix.runner.write_back import Update
from autofix.workspace import trees

_REGRESSION_TIMEOUT = 3600


@dataclass(frozen=True, slots=True)
class Followed:
    id: str
    fixed_in: str
    outcome: str
    """fixed, merged, regressed, rejected, open, conflicting, refreshed, held or error."""
    detail: str


@dataclass(frozen=True)
class Synced:
    issues: Sequence[Followed]

    @property
    def exit_code(self) -> int:
        return int(any(issue.outcome == "error" for issue in self.issues))

    def document(self) -> dict[str, Any]:
        return {"version": JSON_VERSION, "issues": [asdict(issue) for issue in self.issues]}

    def summary(self) -> Iterator[str]:
        yield from (f"{i.id}  {i.fixed_in}  {i.outcome}: {i.detail}" for i in self.issues)
        yield f"{len(self.issues)} issues followed"


def sync(project: Project, *, refresh: bool, watch: Callable[[Progress], None]) -> Synced:
    _ = project.issues
    with open_session(project, "sync") as session:
        preflight.connect(session)
        by_pull = defaultdict(list)
        for issue in session.write_back.issues():
            if issue.status == "in_progress" and issue.fixed_in and issue.fix_source == "autofix":
                by_pull[issue.fixed_in].append(issue)
        follower = Follower(session, Tally(watch) if refresh else None)
        followed = [
            entry for name, issues in by_pull.items() for entry in follower.follow(name, issues)
        ]
        try:
            session.write_back.flush()
        except AutofixError as error:
            session.record("write-back failed", None, str(error), "P1")
            followed = [replace(entry, outcome="error", detail=str(error)) for entry in followed]
        return Synced(followed)


class Follower:
    def __init__(self, session: Session, refreshing: Tally | None) -> None:
        self._session, self._remote, self._refreshing = session, session.project.remote, refreshing

    def follow(self, name: str, issues: Sequence[Issue]) -> list[Followed]:
        """The issues of one pull request."""
        done: list[tuple[str, str]] = []
        try:
            with ExitStack() as claims:
                for issue in issues:
                    claims.enter_context(self._session.claim(issue.id))
                pull = self._session.forge.named(name)
                if pull is None:
                    raise Skipped(
                        f"the forge knows no {name}: correct fixed_in, or reopen the issue"
                    )
                if pull.state == "open":
                    done = [self._still_open(pull, issues)] * len(issues)
                for issue in issues[len(done) :]:
                    self._session.journal.note_pull(issue, name, pull.state)
                    done.append(
                        (self._merged if pull.state == "merged" else self._closed)(pull, issue)
                    )
        except (AutofixError, OSError) as error:
            outcome = "held" if isinstance(error, Postponed | Skipped) else "error"
            done += [(outcome, str(error))] * (len(issues) - len(done))
        return [Followed(issue.id, name, *end) for issue, end in zip(issues, done, strict=True)]

    def _closed(self, pull: PullRequest, issue: Issue) -> tuple[str, str]:
        digest = description.tasks_of(pull).get(issue.id, issue.task.digest)
        self._session.journal.refuse(issue.id, digest, standing.closed_reason(pull))
        self._write(issue, "rejected", "P1", status="open", fixed_in=None, fix_rejected=pull.name)
        return "rejected", "closed without being merged, so the issue is open again"

    def _merged(self, pull: PullRequest, issue: Issue) -> tuple[str, str]:
        session = self._session
        if pull.merge_commit and not session.git.is_ancestor(
            pull.merge_commit, self._remote.base_commit()
        ):
            self._remote.fetch(self._remote.base)  # It was merged after we fetched.
        base = self._remote.base_commit()
        if session.config.regression:
            if failure := self._regression(session.config.regression, issue, base):
                if not session.journal.fact(key := f"regression of {issue.id} on {base}"):
                    session.record("regression failed", issue.id, failure, "P0")
                    session.journal.set_fact(key)
                return "regressed", failure
        elif issue.has_expected or self._changed_a_skill(pull, issue):
            if not issue.fix_merged:
                self._write(issue, "merged", fix_merged=pull.merge_commit or base)
            return "merged", "it waits for its regression cases to be replayed"
        self._write(issue, "fixed", status="fixed")
        return (
            "fixed",
            "merged, and the regression passes" if session.config.regression else "merged",
        )

    def _regression(self, command: str, issue: Issue, base: str) -> str | None:
        with self._session.pool.lease(issue.id, base) as worktree:
            worktree.prepare(worktree.base_tree)
            env = {"AUTOFIX_ISSUE": issue.id}
            finished = worktree.test(command, timeout=_REGRESSION_TIMEOUT, env=env)
        if finished.ok:
            return None
        return f"`{command}` {finished.ending} on {base[:10]}; see .worktree/{issue.id}.log"

    def _changed_a_skill(self, pull: PullRequest, issue: Issue) -> bool:
        git, paths = self._session.git, list(issue.task.files)
        if (fix := self._session.journal.last_fix(issue.id)) and fix.verdict:
            paths = list(fix.verdict.files)
        elif pull.merge_commit and (parent := git.resolve(f"{pull.merge_commit}^")):
            paths += (c.path for c in trees.changes(git, Candidate(parent, pull.merge_commit)))
        return any(posixpath.basename(path) == "SKILL.md" for path in paths)

    def _still_open(self, pull: PullRequest, issues: Sequence[Issue]) -> tuple[str, str]:
        session, base = self._session, self._remote.base_commit()
        tip = self._remote.tip(pull.branch)
        if (
            not tip
            or not session.git.maybe("merge-base", base, tip)
            or trees.merge(session.git, base, tip)
        ):
            return "open", "it waits for review"
        if not self._refreshing:
            return "conflicting", "it conflicts with the base: `autofix sync --refresh` redoes it"
        if failure := session.journal.fact(key := f"refresh of {tip} on {base}"):
            return "conflicting", failure
        branch = session.branch(pull.branch)
        try:
            branch.require_ours()
        except Skipped as reason:
            return "conflicting", str(reason)
        preflight.verify(session)
        # The whole of it is redone or none: a pull request must not lose an issue that it closes.
        reopened = [replace(issue, status="open") for issue in issues]
        decisions = session.project.assess(reopened, retry=True)
        jobs = [Job(session, self._refreshing, issue, decision) for issue, decision in decisions]
        for job in jobs:
            job.ended, job.key = pull, standing.work_key(job.issue, pull)
            if job.decision.kind == "skip":
                return "conflicting", f"{job.task.id} cannot be redone: {job.decision.reasons[0]}"
        with batch.stopping_on_signals() as stop:
            pipeline.make(session, jobs, branch)
            if not any(job.outcome for job in jobs):
                pipeline.publish(session, jobs, branch, pull)
        if stop.is_set():
            raise KeyboardInterrupt
        for job in jobs:
            if job.outcome and job.outcome.kind != "opened":
                failure = f"{job.task.id} was not redone: {reason_of(job.outcome)}"
                if job.outcome.kind == "failed":
                    session.journal.set_fact(key, failure)
                return "conflicting", failure
        return "refreshed", "redone on the new base, validated and pushed"

    def _write(self, issue: Issue, event: str, priority: str = "", **fields: str | None) -> None:
        self._session.write_back.write(Update(issue.id, fields, ["in_progress"]))
        self._session.record(event, issue.id, issue.fixed_in or "", priority)
