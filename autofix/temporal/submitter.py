"""The submitter's side: a workshop whose steps run on the workers."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.client import WorkflowExecutionDescription, WorkflowHandle
from temporalio.client import WorkflowExecutionStatus as Status
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from autofix import secrets
from autofix.errors import AutofixError, Outage, Postponed
from autofix.model import Fix, Task, digest
from autofix.pipeline.fixers import Witness, Workshop
from autofix.pipeline.record import Job
from autofix.pipeline.run import Session
from autofix.project import log
from autofix.temporal.connection import connect, queue_of, workers_of
from autofix.temporal.edits import edits_of, rebuild
from autofix.temporal.payloads import PROBLEMS, Order, Round, StepState, pack, unpack
from autofix.temporal.workflows import FixIssue, RunSpending
from autofix.workspace import process
from autofix.workspace.issue_files import issue_file

T = TypeVar("T")
Handle = WorkflowHandle[Any, Any]

_POLL = 0.5
_PATIENCE = 300
"""Seconds for which the server, or every worker, may be away."""
_QUIET = 15
"""Seconds after which it is worth saying that no worker has shown up."""
_MOST_TRIES = 6
"""Temporal would offer a workflow that no worker can read for ever, about every 10 s."""
_PASSING = (
    *(RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED),
    *(RPCStatusCode.UNKNOWN, RPCStatusCode.RESOURCE_EXHAUSTED, RPCStatusCode.INTERNAL),
)


@contextmanager
def handing_over(
    session: Session, address: str, queue: str | None, *, retry: bool
) -> Iterator[None]:
    with start_blocking_portal() as portal:
        session.workshop = workshop = Submitter(session, portal, address, queue, retry=retry)
        try:
            yield
        finally:
            workshop.close()


class Submitter(Workshop):
    def __init__(
        self,
        session: Session,
        portal: BlockingPortal,
        address: str,
        queue: str | None,
        *,
        retry: bool,
    ) -> None:
        super().__init__(session.project, session.pool)
        self._git, self._portal, self._retry = session.git, portal, retry
        self._said: set[object] = set()
        self._client = portal.call(connect, address)
        self._queue = queue or queue_of(session.project)
        # Forks share their first commit, but not their issues.
        self._home = f"{self._queue}/{session.site.repo}" if session.site else self._queue
        clone, remote = (os.uname().nodename, str(self._git.folder)), session.project.remote.name
        url = secrets.mask(self._git("remote", "get-url", remote)) if remote else clone
        self._memo = {"clone": digest(clone), "remote": digest(self._home if session.site else url)}
        self._settings = {
            **self._config.model_dump(
                by_alias=True, exclude={"forge", "notify"}, exclude_none=True
            ),
            "base": session.project.remote.base,
        }
        if found := secrets.find(str(self._settings)):
            raise AutofixError(
                f"{session.project.config_path} holds {next(iter(found.values()))}, which must not "
                "enter Temporal's history. Put it in a variable on each worker."
            )
        start = partial(self._start, RunSpending.run, id=f"{self._home} purse {session.id}")
        self._purse = self._call(partial(start, execution_timeout=timedelta(days=7)))
        self._last_sign = time.monotonic()

    def verify_agents(self) -> None:
        """They are the workers' to have."""

    def close(self) -> None:
        with suppress(RPCError):
            self._portal.call(
                partial(self._purse.signal, RunSpending.close, rpc_timeout=timedelta(seconds=5))
            )

    def fix(self, task: Task, fix: Fix, branch: str | None, witness: Witness) -> Fix:
        assert isinstance(witness, Job)
        id, key = f"{self._home}/{task.id}", digest(witness.key, self.rules)
        handle, ours = self._attach(id, key, fix) or (self._begin(id, key, task, fix, branch), True)
        try:
            return self._follow(handle, witness)
        except BaseException:
            if ours:
                with suppress(RPCError):
                    self._portal.call(partial(handle.cancel, rpc_timeout=timedelta(seconds=5)))
            raise

    def _begin(self, id: str, key: str, task: Task, fix: Fix, branch: str | None) -> Handle:
        git, attempts = self._git, self._config.attempts
        own_files = tuple(sorted(self.validator.rules.own_files))
        base_tree, task = git.tree_of(fix.candidate.base), self._without_secrets(task)
        order = Order(task, branch, base_tree, attempts, self._settings, own_files, self._purse.id)
        args = [pack(order), pack(StepState(fix, edits_of(git, fix.candidate) or ()))]
        memo = {**self._memo, "key": key}
        started = self._call(partial(self._start, FixIssue.run, args=args, id=id, memo=memo))
        return self._client.get_workflow_handle(id, run_id=started.result_run_id)

    def _attach(self, id: str, key: str, fix: Fix) -> tuple[Handle, bool] | None:
        """An earlier workflow for the same work, even if it has ended, and if it is ours to end."""
        earlier = self._describe(self._client.get_workflow_handle(id))
        if not earlier:
            return None
        handle = self._client.get_workflow_handle(id, run_id=earlier.run_id)
        memo = self._call(earlier.memo)
        if earlier.status == Status.RUNNING:
            if memo["key"] != key:
                raise Postponed("held by another run, with another plan or other checks")
            # We hold this clone's lock on the issue, so a run of this clone that began it is dead.
            return handle, memo["clone"] == self._memo["clone"]
        same = (memo["key"], memo["remote"]) == (key, self._memo["remote"])
        if not same or earlier.status != Status.COMPLETED:
            return None
        last = unpack(StepState, self._call(handle.result))
        final = last.fix.passed or not (last.problem or self._retry)
        current = self._git.is_ancestor(last.fix.candidate.base, fix.candidate.base)
        return (handle, False) if final and current else None

    def _without_secrets(self, task: Task) -> Task:
        if not secrets.find("\n".join([task.title, task.plan, *task.regression_cases])):
            return task
        if self._config.agent.kind == "patch":  # It would apply the mask.
            raise AutofixError("its plan holds a secret, which must not enter Temporal's history")
        title, plan, *cases = map(secrets.mask, (task.title, task.plan, *task.regression_cases))
        return replace(task, title=title, plan=plan, regression_cases=tuple(cases))

    def _follow(self, handle: Handle, job: Job) -> Fix:
        """Reads the workflow's history, so that a submitter which attaches late misses nothing."""
        assert job.fix
        known, read, length, author = job.fix.attempts, 0, 0, None
        shown: tuple[str, int, str | None] | None = None

        def show(step: str, attempt: int, worker: str | None) -> None:
            nonlocal shown
            if shown != (shown := (step, attempt, worker)):
                job.worker = worker or job.worker
                job.step(step, attempt)

        while True:
            now = self._describe(handle)
            if not now:
                raise Outage("Temporal has lost the workflow. Does the server keep its data?")
            if now.history_length != length:
                length = now.history_length
                for step, parcel in self._call(partial(_results, handle))[read:]:
                    self._receive(job, step, parcel, known)
                    read, self._last_sign = read + 1, time.monotonic()
                    author = parcel.worker if step == "agent" else author
                    if parcel.problem:
                        if not shown or shown[0] != step:  # Again would reset the run's errors.
                            show(step, parcel.fix.attempts + (step == "agent"), parcel.worker)
                        job.worker = parcel.worker
                        raise PROBLEMS[parcel.problem[0]](parcel.problem[1])
                    show(step, parcel.fix.attempts, parcel.worker)
            if now.status == Status.COMPLETED:
                job.worker = author or job.worker
                return job.fix
            if now.status == Status.CANCELED:
                raise Postponed("the run that started it was interrupted")
            if now.status != Status.RUNNING:
                raise AutofixError(f"its workflow, {handle.id}, was ended or has failed")
            if now.raw_description.pending_workflow_task.attempt > _MOST_TRIES:
                raise AutofixError("no worker can run its workflow. Is their autofix as new?")
            for pending in now.raw_description.pending_activities:
                step, worker = pending.activity_type.name, pending.last_worker_identity
                started = pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
                if worker not in self._unable(pending) and started:
                    self._last_sign = time.monotonic()
                    show(step, job.fix.attempts + (step == "agent"), worker)
            if not shown:
                show("queued", job.fix.attempts, None)
            self._require_workers()
            process.pause(_POLL)

    def _receive(self, job: Job, step: str, parcel: StepState, known: int) -> None:
        git, fix = self._git, parcel.fix
        with issue_file(git, job.task.id, ".log").open("a", errors="replace") as file:
            file.write(secrets.mask(f"[autofix] {step} on worker {parcel.worker}\n{parcel.log}"))
        if fix.attempts > known or parcel.problem or step != "agent":
            for usd in parcel.costs:
                job.paid(usd)
        # A worker's word is not enough: the tree is built here, and the guards see it here.
        candidate = rebuild(git, fix.candidate.base, parcel.edits)
        if candidate != fix.candidate and not (fix.verdict and fix.verdict.failure):
            raise AutofixError(f"the change from worker {parcel.worker} does not give its tree")
        verdict = self.validator.screen(git, job.task, candidate) if fix.passed else None
        fix = replace(fix, candidate=candidate, verdict=verdict or fix.verdict)
        if fix != job.fix:
            job.keep(fix)

    def _unable(self, pending: PendingActivityInfo) -> set[str]:
        """The workers that have passed a step on."""
        rounds = (unpack(Round, payload.data) for payload in pending.heartbeat_details.payloads)
        unable = next(rounds, Round()).unable
        for worker, (_, why) in unable.items():
            self._warn_once((worker, why), f"worker {worker} leaves a step to the others: {why}")
        return set(unable)

    def _require_workers(self) -> None:
        silence = time.monotonic() - self._last_sign
        message = f"no worker has taken a step from task queue {self._queue} for {silence:.0f} s"
        if silence > _PATIENCE:
            if not self._call(partial(workers_of, self._client, self._queue, datetime.now(UTC))):
                raise Outage(message)
            self._last_sign = time.monotonic()  # They are busy with another batch.
        elif silence > _QUIET:
            advice = "Is `autofix worker` running in a clone of this repository, with a free slot?"
            self._warn_once(self._last_sign, f"{message}. {advice}")

    def _warn_once(self, occasion: object, message: str) -> None:
        if occasion not in self._said:
            self._said.add(occasion)
            log.warning(message)

    async def _start(self, workflow: Any, **options: Any) -> Handle:
        policy = WorkflowIDConflictPolicy.USE_EXISTING
        handle: Handle = await self._client.start_workflow(
            workflow, task_queue=self._queue, id_conflict_policy=policy, **options
        )
        return handle

    def _describe(self, handle: Handle) -> WorkflowExecutionDescription | None:
        async def describe() -> WorkflowExecutionDescription | None:
            try:
                return await handle.describe(rpc_timeout=timedelta(seconds=5))
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
            return None

        return self._call(describe)

    def _call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Waits out a restart of the server."""
        began = time.monotonic()
        while True:
            try:
                return self._portal.call(function)
            except RPCError as error:
                if error.status not in _PASSING or time.monotonic() > began + _PATIENCE:
                    raise Outage(f"Temporal: {error}") from error
                self._last_sign = time.monotonic()  # The silence is not the workers'.
                if self._last_sign > began + _QUIET:
                    self._warn_once("away", "Temporal does not answer. Waiting for it.")
            process.pause(1)


async def _results(handle: Handle) -> list[tuple[str, StepState]]:
    """What each step has returned so far."""
    results, step = [], ""
    async for event in handle.fetch_history_events():
        step = event.activity_task_scheduled_event_attributes.activity_type.name or step
        for payload in event.activity_task_completed_event_attributes.result.payloads:
            results.append((step, unpack(StepState, payload.data)))
    return results
