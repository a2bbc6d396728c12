"""`autofix run`: many issues through the pipeline, `jobs` at once."""

import itertools
import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import anyio
from anyio import to_thread

from autofix.errors import AutofixError, Postponed
from autofix.model import Decision, Issue, Outcome
from autofix.pipeline import conflicts as merging
from autofix.pipeline import deliver as pipeline
from autofix.pipeline import preflight
from autofix.pipeline.record import Job, Progress, Tally, together
from autofix.pipeline.result import Result
from autofix.pipeline.run import Session, open_session
from autofix.project import Project
from autofix.publishing import description
from autofix.publishing.branch import Branch
from autofix.workspace import process

_MOST_WAITING = 64
"""Fixes that wait for their turn to be published. Each holds a lock, and so a file descriptor."""


@dataclass(frozen=True, slots=True)
class Options:
    limit: int | None = None
    retry: bool = False
    publish: bool = True
    shared_branch: bool = False
    temporal: str | None = None
    task_queue: str | None = None


def choose(project: Project, ids: Sequence[str], options: Options) -> list[tuple[Issue, Decision]]:
    """With no ids, an issue whose type is not in `triage.types` is skipped."""
    chosen = project.assess(project.select(ids), retry=options.retry)
    for index, (issue, decision) in enumerate(chosen):
        if not ids and decision.kind != "skip" and issue.type not in project.config.triage.types:
            why = f"type {issue.type or '(none)'} is not in triage.types: name the issue to run it"
            chosen[index] = (
                issue,
                Decision(decision.kind, (*decision.reasons, why), left_out=True),
            )
    return chosen


def rehearse(
    project: Project, ids: Sequence[str], options: Options
) -> list[tuple[Issue, Decision]]:
    """What a run would take, going by the base as last fetched."""
    chosen = choose(project, ids, options)
    work = [issue.id for issue, decision in chosen if decision.is_work]
    beyond = set(work[options.limit :]) if options.limit is not None else set()
    return [(issue, decision) for issue, decision in chosen if issue.id not in beyond]


def run(
    project: Project,
    ids: Sequence[str],
    options: Options,
    watch: Callable[[Progress], None] = lambda _: None,
) -> Result:
    with open_session(project, "run") as session, ExitStack() as elsewhere:
        project.select(ids)
        preflight.connect(session)
        chosen = choose(project, ids, options)
        if options.temporal:
            from autofix.temporal.submitter import handing_over

            elsewhere.enter_context(
                handing_over(session, options.temporal, options.task_queue, retry=options.retry)
            )
        if any(decision.is_work for _, decision in chosen):
            preflight.verify(session, publish=options.publish)
            merging.expect_fixes(session)
        tally = Tally(watch)
        batch = Batch(session, options)
        jobs = [Job(session, tally, issue, decision) for issue, decision in chosen]
        with stopping_on_signals() as stop, batch.claims:
            anyio.run(batch.work, jobs)
            flush(session, jobs)
            order = merging.survey(session, jobs)
        result = Result([job.outcome for job in jobs if job.outcome], stop.is_set(), order)
        session.record("run ended", None, result.totals)
        session.notifier.send_digest("\n".join(result.summary()) if result.processed else "")
        return result


class Batch:
    def __init__(self, session: Session, options: Options) -> None:
        self._session, self._options = session, options
        self.claims = ExitStack()
        self._admitted: list[Job] = []

    async def work(self, jobs: Sequence[Job]) -> None:
        """Admits the issues in order as agents come free. Publishing holds up no agent."""
        config, shared = self._session.config, self._options.shared_branch
        agents, going = anyio.Semaphore(config.jobs), anyio.Semaphore(config.jobs + _MOST_WAITING)
        threads = anyio.CapacityLimiter(math.inf)

        async def deliver(group: Sequence[Job], branch: Branch) -> None:
            await to_thread.run_sync(pipeline.make, self._session, group, branch, limiter=threads)
            agents.release()
            await to_thread.run_sync(self._finish, group, branch, limiter=threads)
            going.release()

        async with anyio.create_task_group() as tasks:
            for group in [jobs] if shared else ([job] for job in jobs):
                await going.acquire()
                await agents.acquire()
                if branch := await to_thread.run_sync(partial(self._admit, group), limiter=threads):
                    tasks.start_soon(deliver, [j for j in group if j in self._admitted], branch)
                else:
                    agents.release()
                    going.release()

    def _admit(self, group: Sequence[Job]) -> Branch | None:
        session = self._session
        admitted: list[Job] = []
        for job in group:
            if not job.decision.is_work:
                job.end("skipped")
            elif len(self._admitted) + len(admitted) != self._options.limit:
                with job.guarded():
                    pipeline.admit(session, job, retry=self._options.retry)
                    self._require_room()
                    admitted.append(job)
        if not admitted:
            return None
        with together(admitted):
            if self._options.shared_branch:
                branch = self._shared_branch(admitted)
            else:
                branch = session.branch(session.project.branch_name(admitted[0].task.id))
            branch.require_ours()
            self._admitted += admitted
            return branch
        return None

    def _shared_branch(self, jobs: Sequence[Job]) -> Branch:
        """The one that an earlier run began for any of the jobs, else the first free name."""
        session, project = self._session, self._session.project
        prefix = project.branch_name("batch-")
        digests = {job.task.digest for job in jobs if not job.ended}
        known = {**project.remote.unmerged(), **session.git.branches("refs/heads/")}
        earlier = (session.branch(name) for name in known if name.startswith(prefix))
        begun = [b.name for b in earlier if digests & {c.task_digest for c in b.commits}]
        first = prefix + jobs[0].task.id
        names = itertools.chain(begun, [first], (f"{first}-{n}" for n in itertools.count(2)))
        # With the `local` forge, `sync` follows an issue by the name of its branch.
        followed = {issue.fixed_in for issue in project.issues if issue.status == "in_progress"}
        while True:
            name = next(names)
            with suppress(Postponed):
                self.claims.enter_context(session.claim(f"refs/heads/{name}"))
                branch, pull = session.branch(name), session.forge.find(name)
                ours = all(commit.is_ours for commit in branch.commits)
                in_use = pull and (pull.number or pull.body) and (pull.state == "open" or not ours)
                if not in_use and name not in followed:
                    return branch

    def _require_room(self) -> None:
        session = self._session
        if session.site and self._options.publish:
            going = sum(1 for job in self._admitted if job.pull or not job.outcome)
            ours = sum(1 for pull in session.open_pulls if description.tasks_of(pull))
            if going + ours >= (most := session.config.budget.open_prs):
                raise Postponed(f"budget.open_prs ({most}) is reached")

    def _finish(self, group: Sequence[Job], branch: Branch) -> None:
        if self._options.publish:
            pipeline.publish(self._session, group, branch)
        for job in group:
            if not job.outcome:
                job.end("validated")


def flush(session: Session, jobs: Sequence[Job]) -> list[Outcome]:
    """Completes the write-back. If that fails, the issues with a pull request are not done."""
    try:
        session.write_back.flush()
    except AutofixError as error:
        session.record("write-back failed", None, str(error), "P1")
        for job in jobs:
            if job.outcome and job.outcome.pull:
                job.amend(kind="deferred", error=str(error), fault=True)
    return [job.outcome for job in jobs if job.outcome]


@contextmanager
def stopping_on_signals() -> Iterator[threading.Event]:
    """Turns Ctrl-C and its kin into a request to stop, which every thread sees."""
    stop = threading.Event()
    token, before = process.stop.set(stop), {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                before[number] = signal.signal(number, lambda *_: stop.set())
    try:
        yield stop
    finally:
        process.stop.reset(token)
        for number, handler in before.items():
            signal.signal(number, handler)
