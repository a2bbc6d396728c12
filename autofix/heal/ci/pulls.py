"""Heals on GitHub: which pull requests are worked on, and what they are told."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from autofix.errors import AutofixError, Skipped
from autofix.forges.github import site as connect
from autofix.forges.github.actions import Actions, Job, Run, Subject
from autofix.forges.github.comments import Comments
from autofix.forges.github.pulls import GitHub
from autofix.heal.ci import cause, comment, delivery, settings, sources, workflow
from autofix.heal.ci.healer import Healer, Say
from autofix.heal.ci.outcome import FILED, Failure, Heal
from autofix.heal.ci.sources import Request
from autofix.heal.ci.store import BRANCH, OnBranch
from autofix.pipeline.run import open_session
from autofix.project import Project, log
from autofix.publishing import commits, description
from autofix.publishing.commits import Commit
from autofix.validation.excerpt import excerpt
from autofix.workspace.trees import Files

_KEY = "heal ci"
_FORK = (
    "The code is a fork's, and that never runs where a write token is. To heal it on a machine "
    "with no token, use `autofix heal ci --log FILE --check COMMAND`."
)


class OnGitHub:
    def __init__(self, project: Project, agent: str | None, say: Say) -> None:
        self._project, self._agent, self._say = project, agent, say
        near = settings.to_connect(project)
        self._git, self._remote, self._prefix = near.git, near.remote, near.config.branch_prefix
        site = connect.find_site(near.config, near.remote)
        if not site:
            raise AutofixError(
                "the remote is not on GitHub. Set forge.kind, or use --log FILE --check COMMAND."
            )
        self._github = cast(GitHub, connect.connect(near.config, near.git, near.remote, site)[0])
        self._actions = Actions(self._github)
        self._costs: list[float] = []
        self.heals: list[Heal] = []
        self.faults = 0

    def serve(self, request: Request) -> None:
        run = self._actions.run(request.run) if request.run else None
        if run:
            subjects = [self._actions.subject_of(run)]
        elif request.pr:
            subjects = [self._actions.pull(request.pr)]
        else:
            subjects = [
                self._actions.pull(pull.number)
                for pull in self._github.open_pulls()
                if pull.number and not pull.from_fork
                if pull.branch.startswith(self._prefix) or description.tasks_of(pull)
            ]
        self._remote.fetch_base()
        self._memory = OnBranch(self._git, self._remote, self._github)
        for subject in subjects:
            with self._going_on():
                self._heal(subject, run, sweep=request.own)
        if request.nightly:
            with self._going_on():
                self.heals += sources.flaky(self._actions)

    def _heal(self, subject: Subject, run: Run | None, *, sweep: bool) -> None:
        jobs = sources.red_jobs(self._actions, subject, run)
        if not jobs:
            return
        branch = subject.base or self._remote.base
        self._remote.fetch(branch, *([] if subject.from_fork else [subject.branch]))
        base = self._remote.tip(branch) or self._remote.base_commit()
        try:
            history = self._admit(subject, base, sweep=sweep)
        except Skipped as skip:
            self.heals += [Heal(_bare(subject, *job), "skipped", str(skip)) for job in jobs]
            return
        if history is None:
            return
        found = (self._failure(subject, base, *job) for job in jobs)
        failures = [f for f in found if not (f.step and "heal ci" in f.step.run)]  # Our own job.
        first = len(self.heals)
        if subject.from_fork:
            for failure in failures:
                why = cause.of(failure.log, failure.check)
                self.heals.append(Heal(failure, "skipped", why.diagnosis, why, evidence=_FORK))
        elif failures:
            self._work(subject, base, history, failures)
        if subject.pull and self.heals[first:]:
            comments = Comments(self._github)
            text = comment.render(self.heals[first:], comments.said(subject.pull, _KEY))
            comments.comment(subject.pull, _KEY, text)

    def _admit(self, subject: Subject, base: str, *, sweep: bool) -> list[Commit] | None:
        """The commits of the change. None if a sweep finds that it is not one of ours."""
        pull = subject.pull
        if pull and pull.state != "open":
            raise Skipped(f"{pull.name} is {pull.state}.")
        if pull and pull.head != subject.commit:
            raise Skipped(f"{pull.name} has moved on since this run.")
        if subject.from_fork:
            return []
        if subject.branch == BRANCH:
            raise Skipped("These are autofix's own records.")
        if not self._git.resolve(f"{subject.commit}^{{commit}}"):
            raise Skipped(f"The commit is no longer on {subject.branch}.")
        if self._git("rev-parse", "--is-shallow-repository") == "true":
            with self._git.exclusively():  # Without history, nothing tells where a change began.
                self._git("fetch", "--quiet", "--no-tags", "--unshallow", str(self._remote.name))
        history = commits.read_commits(self._git, f"{base}..{subject.commit}")
        [head] = commits.read_commits(self._git, "-1", subject.commit)
        is_ours = bool(history) and history[0].is_ours
        if sweep and not is_ours:
            return None
        if head.is_ours and (delivery.is_heal(head) or (history and not is_ours)):
            raise Skipped("The commit is autofix's own, and it never reacts to that.")
        place = Failure("", subject.commit, pr=subject.number).place
        if sweep and place in self._memory.ledger().text:
            raise Skipped("This commit was worked on before. --pr tries it again.")
        return history

    def _failure(self, subject: Subject, base: str, run: Run | None, job: Job) -> Failure:
        name, nth = sources.failed_step(job)
        path = run.path.partition("@")[0] if run else ""
        step = workflow.find_step(Files(self._git, base).read, path, job.name, name, nth)
        text = excerpt(self._actions.log(job) if run else job.report)
        return replace(_bare(subject, run, job), log=text, step_name=name, step=step)

    def _work(
        self, subject: Subject, base: str, history: list[Commit], failures: list[Failure]
    ) -> None:
        project = settings.of_base(self._project, base)
        config = project.config.overridden(agent=self._agent)
        project = replace(project, config=config, has_backlog=False)
        git, head = self._git, subject.commit
        since = git.maybe("merge-base", base, head) if history else git.resolve(f"{head}^")
        with open_session(project, "heal ci") as session:
            healer = Healer(session, self._memory, head, since, self._costs, self._say)
            for failure in failures:
                try:
                    heal = healer.heal(failure)
                except AutofixError as error:
                    heal = Heal(failure, "deferred", str(error))
                self.heals.append(heal)
                if heal.status in FILED:
                    with self._going_on():
                        self._memory.file(heal)
                if heal.status == "verified" and subject.pull:
                    with self._going_on():
                        delivery.commit(self._actions, subject, history, healer, heal)
                session.record(f"heal {heal.status}", heal.id, f"{failure.place} {heal.delivery}")

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        """A fault is told and counted, and the rest of the work is still done."""
        try:
            yield
        except AutofixError as error:
            self.faults += 1
            log.warning(str(error))


def _bare(subject: Subject, run: Run | None, job: Job) -> Failure:
    return Failure(job.name, subject.commit, pr=subject.number, run_id=run.id if run else None)
