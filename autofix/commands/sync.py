"""`autofix sync`: follows each pull request to its end."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from autofix.commands.refresh import half_done, redo
from autofix.errors import AutofixError, Postponed, Skipped
from autofix.model import Candidate, Issue, PullRequest
from autofix.pipeline import existing_pulls as standing
from autofix.pipeline import preflight
from autofix.pipeline.record import Progress, Tally
from autofix.pipeline.result import JSON_VERSION
from autofix.pipeline.run import Session, open_session
from autofix.project import Project, log
from autofix.publishing import description
from autofix.sources.write_back import Update
from autofix.workspace import trees

_REGRESSION_TIMEOUT = 3600
_WRITTEN = ("fixed", "merged", "rejected")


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
    with open_session(project, "sync") as session:
        _ = project.issues
        preflight.connect(session)
        by_pull = defaultdict(list)
        for issue in session.write_back.issues():
            if name := followed_pull(issue):
                by_pull[name].append(issue)
        follower = Follower(session, Tally(watch) if refresh else None)
        followed = [
            entry for name, issues in by_pull.items() for entry in follower.follow(name, issues)
        ]
        try:
            session.write_back.flush(renew=True)
        except AutofixError as error:
            session.record("write-back failed", None, str(error), "P1")
            log.warning(str(error))
            undone = partial(replace, outcome="error", detail=str(error))
            followed = [undone(entry) if entry.outcome in _WRITTEN else entry for entry in followed]
        return Synced(followed)


def followed_pull(issue: Issue) -> str | None:
    """The name of the pull request that the issue waits for, if it is one of ours."""
    return (
        issue.fixed_in if (issue.status, issue.fix_source) == ("in_progress", "autofix") else None
    )


def regression_key(id: str, base: str) -> str:
    """The journal's fact that the regression of an issue failed on this commit."""
    return f"regression of {id} on {base}"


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
                        f"{name} is not to be found, merged or not: correct fixed_in, or set the "
                        "status yourself"
                    )
                if pull.state == "merged" and pull.base not in (None, self._remote.base):
                    raise Skipped(
                        f"{name} was merged into {pull.base}, not {self._remote.base}: "
                        "set the status yourself"
                    )
                for issue in issues:
                    self._session.journal.note_pull(issue, name, pull.state)
                    if pull.state != "open":
                        end = self._merged if pull.state == "merged" else self._closed
                        done.append(end(pull, issue))
                done = done or [self._still_open(pull, issues)] * len(issues)
        except (AutofixError, OSError) as error:
            outcome = "held" if isinstance(error, Postponed | Skipped) else "error"
            if outcome == "error":
                self._session.record("not followed", None, f"{name}: {error}", "P1")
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
                if not session.journal.fact(key := regression_key(issue.id, base)):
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
        self._require_free(issue)
        self._session.journal.add_step(self._session.id, issue.id, "regression", 0)
        with self._session.pool.lease(issue.id, base) as worktree:
            worktree.prepare(worktree.base_tree)
            env = {"AUTOFIX_ISSUE": issue.id}
            finished = worktree.shell.test(
                command, worktree.git.root, timeout=_REGRESSION_TIMEOUT, env=env
            )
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
        related = tip and session.git.maybe("merge-base", base, tip)
        conflicts = tip and related and not trees.merge(session.git, base, tip)
        if not (conflicts or (self._refreshing and half_done(session, pull, issues))):
            hint = "" if session.site else f": merge or delete {pull.branch}, and push that"
            return "open", f"it waits for review{hint if self._remote.name else ''}"
        if not self._refreshing:
            return "conflicting", "it conflicts with the base: try `autofix sync --refresh`"
        for issue in issues:
            self._require_free(issue)
        if failure := redo(session, self._refreshing, pull, issues):
            return "conflicting", failure
        return "refreshed", "redone on the new base, validated and pushed"

    def _require_free(self, issue: Issue) -> None:
        if self._session.leases.is_held(issue.id):
            raise Postponed(f"a person holds its worktree, until `autofix clean {issue.id}`")

    def _write(self, issue: Issue, event: str, priority: str = "", **fields: str | None) -> None:
        self._session.write_back.write(Update(issue.id, fields, ["in_progress"]))
        self._session.record(event, issue.id, issue.fixed_in or "", priority)
