"""A step as an activity: it heartbeats, can be cancelled, and finds a worker that can do it."""

import asyncio
import math
import random
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from anyio import CapacityLimiter, to_thread
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from autofix.errors import Interrupted
from autofix.model import Step
from autofix.temporal.connection import workers_of
from autofix.temporal.payloads import FixRequest, Handovers, ProblemKind, StepState, pack, unpack
from autofix.temporal.steps import StepRunner
from autofix.temporal.workflows import RunSpending
from autofix.workspace import process

_MOST_LOSSES = 10
"""A step that has lost its worker this often may be what ends them."""
_LARGEST_INPUT = (2 << 20) - 1000
"""Temporal's limit, less its own wrapping."""
_THE_SAME_ANYWHERE = (ProblemKind.POSTPONED, ProblemKind.DECLINED)


class Activities:
    def __init__(
        self, client: Client, queue: str, runner: StepRunner, say: Callable[[str], None]
    ) -> None:
        self._client, self._queue, self._name = client, queue, client.identity
        self._runner, self._say = runner, say
        self._threads = CapacityLimiter(math.inf)

    @activity.defn
    async def agent(self, request: bytes, state: bytes) -> bytes:
        return await self._with_heartbeats(Step.AGENT, request, state)

    @activity.defn
    async def validate(self, request: bytes, state: bytes) -> bytes:
        return await self._with_heartbeats(Step.VALIDATE, request, state)

    async def _with_heartbeats(self, step: Step, request: bytes, state: bytes) -> bytes:
        info, stop = activity.info(), threading.Event()
        handovers = (
            unpack(Handovers, info.heartbeat_details[0]) if info.heartbeat_details else Handovers()
        )
        if info.attempt - handovers.passes > _MOST_LOSSES:
            raise ApplicationError("no worker came back from this step", non_retryable=True)
        process.stop.set(stop)
        given = unpack(StepState, state)
        work = asyncio.ensure_future(
            self._take(step, unpack(FixRequest, request), given, handovers)
        )
        try:
            while not (await asyncio.wait([work], timeout=1))[0]:
                activity.heartbeat(pack(handovers))
        except asyncio.CancelledError:
            stop.set()
            await asyncio.wait([work])
            raise
        if done := work.result():
            if len(request) + len(packed := pack(done)) <= _LARGEST_INPUT:
                return packed
            why = "its plan and change together pass Temporal's 2 MiB. Run it without --temporal."
            refused = given.untouched(self._name, (ProblemKind.FAULT, why))
            return pack(replace(refused, costs=done.costs))
        handovers.passes += 1
        activity.heartbeat(pack(handovers))
        # The pause grows, to spare the server while the able workers are busy. If it were fixed,
        # each of several steps could come back to the same worker for ever.
        await asyncio.sleep(random.random() * min(handovers.passes / 10, 2))
        raise ApplicationError("passed on to another worker")

    async def _take(
        self, step: Step, request: FixRequest, state: StepState, handovers: Handovers
    ) -> StepState | None:
        """None leaves the step to the others. A problem is final once every worker has had one."""
        withheld = not state.edits and state.fix.candidate.tree != request.base_tree
        if withheld and state.worker in await self._others(handovers):
            return None  # Only that worker has the earlier edits.
        if self._name in handovers.unable:
            done = state.untouched(self._name, handovers.unable[self._name])
        else:
            done = await self._work(step, request, state)
        if done.costs or not done.problem or done.problem[0] in _THE_SAME_ANYWHERE:
            return done
        handovers.unable[self._name] = done.problem
        return None if await self._others(handovers) else done

    async def _others(self, handovers: Handovers) -> set[str]:
        """The workers that have yet to try."""
        with suppress(RPCError):
            workers = await workers_of(self._client, self._queue, activity.info().started_time)
            return workers - {self._name, *handovers.unable}
        return set()

    async def _work(self, step: Step, request: FixRequest, state: StepState) -> StepState:
        self._say(f"{request.task.id} {step}")
        spending: Any = self._client.get_workflow_handle(request.purse)
        spent = await spending.query(RunSpending.balance)
        take = partial(self._runner.take, step, request, state, spent)
        with suppress(Interrupted):
            state = await to_thread.run_sync(take, limiter=self._threads)
            if state.problem:
                self._say(f"{request.task.id} {step}: {state.problem[1]}")
            if usd := sum(filter(None, state.costs)):
                with suppress(RPCError):  # What was paid for matters more than the count.
                    await spending.signal(RunSpending.report, usd)
        return state
