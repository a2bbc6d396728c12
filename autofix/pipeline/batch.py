"""Delivers many tasks side by side, with `jobs` agents at once."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import anyio
from anyio import from_thread, to_thread

from autofix.pipeline.assignment import Assignment
from autofix.pipeline.blame import ErrorCounter
from autofix.pipeline.deliver import deliver
from autofix.pipeline.destinations import Destination

T = TypeVar("T")
Admitted = tuple[Sequence[Assignment], Destination]

_POLL_SECONDS = 0.02
_MOST_WAITING = 64
"""Fixes that wait for their turn to be published. Each holds a lock, and so a file descriptor."""


def deliver_all(
    groups: Iterable[T], admit: Callable[[T], Admitted | None], jobs: int, errors: ErrorCounter
) -> None:
    """Admits the groups in order as agents come free. Publishing that works holds up no agent."""
    anyio.run(_deliver_all, groups, admit, jobs, errors)


async def _deliver_all(
    groups: Iterable[T], admit: Callable[[T], Admitted | None], jobs: int, errors: ErrorCounter
) -> None:
    agents, threads, under_way = anyio.Semaphore(jobs), anyio.CapacityLimiter(math.inf), 0

    async def deliver_in_a_thread(admitted: Admitted) -> None:
        nonlocal under_way
        free_the_agent = partial(from_thread.run_sync, agents.release)
        await to_thread.run_sync(deliver, *admitted, free_the_agent, limiter=threads)
        under_way -= 1

    async with anyio.create_task_group() as tasks:
        for group in groups:
            await agents.acquire()
            while under_way >= jobs + _MOST_WAITING or not errors.has_room(under_way, jobs):
                await anyio.sleep(_POLL_SECONDS)
            if admitted := await to_thread.run_sync(admit, group, limiter=threads):
                under_way += 1
                tasks.start_soon(deliver_in_a_thread, admitted)
            else:
                agents.release()
