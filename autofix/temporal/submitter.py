"""The submitter's side: has the workers fix and judge an issue, and follows what they do."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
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
from autofix.model import Fix, Step, Task, digest
from autofix.pipeline.assignment import Assignment
from autofix.pipeline.attempts import needs_verdict
from autofix.pipeline.issue_record import IssueRecord
from autofix.pipeline.record import Record
from autofix.pipeline.run import Run
from autofix.temporal.connection import connect, queue_of, workers_of
from autofix.temporal.edits import edits_of, rebuild
from autofix.temporal.payloads import ERRORS, FixRequest, Handovers, StepState, pack, unpack
from autofix.temporal.workflows import FixIssue, RunSpending
from autofix.text import log
from autofix.workspace import process

T = TypeVar("T")
Handle = WorkflowHandle[Any, Any]

_POLL = 0.5
_LONGEST_WAIT = 300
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
def open_submitter(
    run: Run, repo: str | None, address: str, queue: str | None, *, retry: bool
) -> Iterator["Submitter"]:
    with (
        start_blocking_portal() as portal,
        closing(Submitter(run, repo, portal, address, queue, retry=retry)) as submitter,
    ):
        yield submitter


class Submitter:
    def __init__(
        self,
        run: Run,
        repo: str | None,
        portal: BlockingPortal,
        address: str,
        queue: str | None,
        *,
        retry: bool,
    ) -> None:
        project, self._validator = run.project, run.validator
        self._git, self._config, self._portal = project.git, project.config, portal
        self._retry = retry
        self._said: set[object] = set()
        self._client = portal.call(connect, address)
        self._queue = queue or queue_of(project)
        # Forks share their first commit, but not their issues.
        self._home = f"{self._queue}/{repo}" if repo else self._queue
        clone, remote = (os.uname().nodename, str(self._git.folder)), project.remote.name
        url = secrets.mask(self._git("remote", "get-url", remote)) if remote else clone
        self._memo = {"clone": digest(clone), "remote": digest(self._home if repo else url)}
        self._settings = {
            **self._config.model_dump(
                by_alias=True, exclude={"forge", "notify"}, exclude_none=True
            ),
            "base": project.remote.base,
        }
        if found := secrets.find(str(self._settings)):
            raise AutofixError(
                f"{project.config_path} holds {next(iter(found.values()))}, which must not "
                "enter Temporal's history. Put it in a variable on each worker."
            )
        start = partial(self._start, RunSpending.run, id=f"{self._home} purse {run.id}")
        self._spending = self._call(partial(start, execution_timeout=timedelta(days=7)))
        self._last_sign = time.monotonic()

    def close(self) -> None:
        with suppress(RPCError):
            self._portal.call(
                partial(self._spending.signal, RunSpending.close, rpc_timeout=timedelta(seconds=5))
            )

    def fix_and_judge(self, assignment: Assignment, fix: Fix, branch: str | None) -> Fix:
        """As `deliver.fix_and_judge`, with each step taken by a worker."""
        record, base_tree = assignment.record, self._git.tree_of(fix.candidate.base)
        assert isinstance(record, IssueRecord)
        if not (assignment.fixer.wants_turn(fix, base_tree) or needs_verdict(fix, base_tree)):
            return fix
        id = f"{self._home}/{record.task.id}"
        key = digest(record.work_key, self._config.verdict_digest)
        attached = self._attach(id, key, fix)
        handle, ours = attached or (self._begin(id, key, record, fix, branch), True)
        try:
            return self._follow(handle, record)
        except BaseException:
            if ours:
                with suppress(RPCError):
                    self._portal.call(partial(handle.cancel, rpc_timeout=timedelta(seconds=5)))
            raise

    def _begin(self, id: str, key: str, record: Record, fix: Fix, branch: str | None) -> Handle:
        git, attempts = self._git, self._config.attempts
        own_files = tuple(sorted(self._validator.rules.own_files))
        base_tree, task = git.tree_of(fix.candidate.base), self._without_secrets(record.task)
        request = FixRequest(
            task, branch, base_tree, attempts, self._settings, own_files, self._spending.id
        )
        args = [
            pack(request),
            pack(StepState(fix, edits_of(git, fix.candidate) or (), record.failed_trees)),
        ]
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

    def _follow(self, handle: Handle, record: Record) -> Fix:
        """Reads the workflow's history, so that a submitter which attaches late misses nothing."""
        assert record.fix
        known, read, length, author = record.fix.attempts, 0, 0, None
        shown: tuple[Step, int, str | None] | None = None

        def show(step: Step, attempt: int, worker: str | None) -> None:
            nonlocal shown
            if shown != (shown := (step, attempt, worker)):
                record.worker = worker or record.worker
                record.begin(step, attempt)

        while True:
            now = self._describe(handle)
            if not now:
                raise Outage("Temporal has lost the workflow. Does the server keep its data?")
            if now.history_length != length:
                length = now.history_length
                for step, state in self._call(partial(_results, handle))[read:]:
                    self._receive(record, step, state, known)
                    read, self._last_sign = read + 1, time.monotonic()
                    author = state.worker if step == Step.AGENT else author
                    if state.problem:
                        if not shown or shown[0] != step:  # Again would reset the run's errors.
                            show(step, state.fix.attempts + (step == Step.AGENT), state.worker)
                        record.worker = state.worker
                        raise ERRORS[state.problem[0]](state.problem[1])
                    show(step, state.fix.attempts, state.worker)
            if now.status == Status.COMPLETED:
                record.worker = author or record.worker
                return record.fix
            if now.status == Status.CANCELED:
                raise Postponed("the run that started it was interrupted")
            if now.status != Status.RUNNING:
                raise AutofixError(f"its workflow, {handle.id}, was ended or has failed")
            if now.raw_description.pending_workflow_task.attempt > _MOST_TRIES:
                raise AutofixError("no worker can run its workflow. Is their autofix as new?")
            for pending in now.raw_description.pending_activities:
                step, worker = Step(pending.activity_type.name), pending.last_worker_identity
                started = pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
                if worker not in self._unable(pending) and started:
                    self._last_sign = time.monotonic()
                    show(step, record.fix.attempts + (step == Step.AGENT), worker)
            if not shown:
                show(Step.QUEUED, record.fix.attempts, None)
            self._require_workers()
            process.pause(_POLL)

    def _receive(self, record: Record, step: Step, state: StepState, known: int) -> None:
        git, fix = self._git, state.fix
        with record.log.open("a", errors="replace") as file:
            file.write(secrets.mask(f"[autofix] {step} on worker {state.worker}\n{state.log}"))
        if fix.attempts > known or state.problem or step != Step.AGENT:
            for usd in state.costs:
                record.add_cost(usd)
        for tree in state.failed.keys() - record.failed_trees:
            record.note_failed_tree(tree, state.failed[tree])
        # A worker's word is not enough: the tree is built here, and the guards see it here.
        candidate = rebuild(git, fix.candidate.base, state.edits)
        if candidate != fix.candidate and not (fix.verdict and fix.verdict.failure):
            raise AutofixError(f"the change from worker {state.worker} does not give its tree")
        verdict = self._validator.apply_guards(git, record.task, candidate) if fix.passed else None
        fix = replace(fix, candidate=candidate, verdict=verdict or fix.verdict)
        if fix != record.fix:
            record.keep(fix)

    def _unable(self, pending: PendingActivityInfo) -> set[str]:
        """The workers that have passed a step on."""
        rounds = (unpack(Handovers, payload.data) for payload in pending.heartbeat_details.payloads)
        unable = next(rounds, Handovers()).unable
        for worker, (_, why) in unable.items():
            self._warn_once((worker, why), f"worker {worker} leaves a step to the others: {why}")
        return set(unable)

    def _require_workers(self) -> None:
        silence = time.monotonic() - self._last_sign
        message = f"no worker has taken a step from task queue {self._queue} for {silence:.0f} s"
        if silence > _LONGEST_WAIT:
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
                if error.status not in _PASSING or time.monotonic() > began + _LONGEST_WAIT:
                    raise Outage(f"Temporal: {error}") from error
                self._last_sign = time.monotonic()  # The silence is not the workers'.
                if self._last_sign > began + _QUIET:
                    self._warn_once("away", "Temporal does not answer. Waiting for it.")
            process.pause(1)


async def _results(handle: Handle) -> list[tuple[Step, StepState]]:
    """What each step has returned so far."""
    results, step = [], ""
    async for event in handle.fetch_history_events():
        step = event.activity_task_scheduled_event_attributes.activity_type.name or step
        for payload in event.activity_task_completed_event_attributes.result.payloads:
            results.append((Step(step), unpack(StepState, payload.data)))
    return results
