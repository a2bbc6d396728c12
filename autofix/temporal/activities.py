"""A step as an activity: it heartbeats, can be cancelled, and finds a worker that can do it."""

import asyncio
import math
import random
import threading
from collections import defaultdict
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
from autofix.pipeline.attempts import MOST_ERRORS_IN_A_ROW
from autofix.temporal.connection import workers_of
from autofix.temporal.payloads import Order, Round, StepState, pack, unpack
from autofix.temporal.steps import StepRunner
from autofix.temporal.workflows import RunSpending
from autofix.workspace import process

_MOST_LOSSES = 10
"""A step that has lost its worker this often may be what ends them."""
_LARGEST_INPUT = (2 << 20) - 1000
"""Temporal's limit, less its own wrapping."""


class Activities:
    def __init__(
        self, client: Client, queue: str, station: StepRunner, say: Callable[[str], None]
    ) -> None:
        self._client, self._queue, self._name = client, queue, client.identity
        self._station, self._say = station, say
        self._threads = CapacityLimiter(math.inf)
        self._outages_in_a_row = defaultdict[tuple[str, str], list[str]](list)

    @activity.defn
    async def agent(self, order: bytes, parcel: bytes) -> bytes:
        return await self._beating("agent", order, parcel)

    @activity.defn
    async def validate(self, order: bytes, parcel: bytes) -> bytes:
        return await self._beating("validate", order, parcel)

    async def _beating(self, step: str, order: bytes, parcel: bytes) -> bytes:
        info, stop = activity.info(), threading.Event()
        round = unpack(Round, info.heartbeat_details[0]) if info.heartbeat_details else Round()
        if info.attempt - round.passes > _MOST_LOSSES:
            raise ApplicationError("no worker came back from this step", non_retryable=True)
        process.stop.set(stop)
        given = unpack(StepState, parcel)
        work = asyncio.ensure_future(self._take(step, unpack(Order, order), given, round))
        try:
            while not (await asyncio.wait([work], timeout=1))[0]:
                activity.heartbeat(pack(round))
        except asyncio.CancelledError:
            stop.set()
            await asyncio.wait([work])
            raise
        if done := work.result():
            if len(order) + len(packed := pack(done)) <= _LARGEST_INPUT:
                return packed
            why = "its plan and change together pass Temporal's 2 MiB. Run it without --temporal."
            return pack(replace(given.untouched(self._name, ("fault", why)), costs=done.costs))
        round.passes += 1
        activity.heartbeat(pack(round))
        # The pause grows, to spare the server while the able workers are busy. If it were fixed,
        # each of several steps could come back to the same worker for ever.
        await asyncio.sleep(random.random() * min(round.passes / 10, 2))
        raise ApplicationError("passed on to another worker")

    async def _take(
        self, step: str, order: Order, parcel: StepState, round: Round
    ) -> StepState | None:
        """None leaves the step to the others. A problem is final once every worker has had one."""
        withheld = not parcel.edits and parcel.fix.candidate.tree != order.base_tree
        if withheld and parcel.worker in await self._others(round):
            return None  # Only that worker has the earlier edits.
        if self._name in round.unable:
            done = parcel.untouched(self._name, round.unable[self._name])
        else:
            done = await self._work(step, order, parcel)
        if done.costs or not done.problem or done.problem[0] == "postponed":
            return done
        round.unable[self._name] = done.problem
        return None if await self._others(round) else done

    async def _others(self, round: Round) -> set[str]:
        """The workers that have yet to try."""
        with suppress(RPCError):
            workers = await workers_of(self._client, self._queue, activity.info().started_time)
            return workers - {self._name, *round.unable}
        return set()

    async def _work(self, step: str, order: Order, parcel: StepState) -> StepState:
        outages = self._outages_in_a_row[order.purse, step]
        if len(outages) > MOST_ERRORS_IN_A_ROW:  # As a local run stops.
            return parcel.untouched(self._name, ("outage", outages[-1]))
        self._say(f"{order.task.id} {step}")
        purse: Any = self._client.get_workflow_handle(order.purse)
        pays = step == "agent" or order.config.get("review")
        spent = await purse.query(RunSpending.balance) if pays else 0
        take = partial(self._station.take, step, order, parcel, spent)
        with suppress(Interrupted):
            parcel = await to_thread.run_sync(take, limiter=self._threads)
            if parcel.problem:
                self._say(f"{order.task.id} {step}: {parcel.problem[1]}")
                if parcel.problem[0] == "outage":
                    outages.append(parcel.problem[1])
            else:
                outages.clear()
            if usd := sum(filter(None, parcel.costs)):
                with suppress(RPCError):  # What was paid for matters more than the count.
                    await purse.signal(RunSpending.report, usd)
        return parcel
