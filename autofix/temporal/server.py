"""The submitter's calls to Temporal. They block, and wait for a server or workers that are away."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from anyio.from_thread import BlockingPortal
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from autofix.errors import Outage
from autofix.temporal.connection import workers_of
from autofix.text import log
from autofix.workspace import process

T = TypeVar("T")
Handle = WorkflowHandle[Any, Any]

_RPC_TIMEOUT = timedelta(seconds=5)
_LONGEST_WAIT = 300
"""Seconds for which the server, or every worker, may be away."""
_QUIET = 15
"""Seconds after which it is worth saying that no worker has shown up."""
_TRANSIENT = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.UNKNOWN,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.INTERNAL,
)


class Server:
    def __init__(self, portal: BlockingPortal, client: Client, queue: str) -> None:
        self._portal, self.client, self.queue = portal, client, queue
        self._said: set[object] = set()
        self._silent_since = time.monotonic()

    def call(self, function: Callable[..., Awaitable[T]], *args: Any, **options: Any) -> T:
        """Waits out a restart of the server."""
        began = time.monotonic()
        while True:
            try:
                return self._portal.call(partial(function, *args, **options))
            except RPCError as error:
                if error.status not in _TRANSIENT or time.monotonic() > began + _LONGEST_WAIT:
                    raise Outage(f"Temporal: {error}") from error
                self.reset_silence()  # It is not the workers'.
                if time.monotonic() > began + _QUIET:
                    self.warn_once("away", "Temporal does not answer. Waiting for it.")
            process.pause(1)

    def try_once(self, function: Callable[..., Awaitable[object]], *args: Any) -> None:
        """For cleaning up, which must neither wait long nor fail."""
        with suppress(RPCError):
            self._portal.call(partial(function, *args, rpc_timeout=_RPC_TIMEOUT))

    def start(self, workflow: Any, **options: Any) -> Handle:
        options["id_conflict_policy"] = WorkflowIDConflictPolicy.USE_EXISTING
        return self.call(self.client.start_workflow, workflow, task_queue=self.queue, **options)

    def describe(self, handle: Handle) -> WorkflowExecutionDescription | None:
        async def describe() -> WorkflowExecutionDescription | None:
            try:
                return await handle.describe(rpc_timeout=_RPC_TIMEOUT)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
            return None

        return self.call(describe)

    def reset_silence(self) -> None:
        self._silent_since = time.monotonic()

    def require_workers(self) -> None:
        silence = time.monotonic() - self._silent_since
        message = f"no worker has taken a step from task queue {self.queue} for {silence:.0f} s"
        if silence > _LONGEST_WAIT:
            if not self.call(workers_of, self.client, self.queue, datetime.now(UTC)):
                raise Outage(message)
            self.reset_silence()  # They are busy with another batch.
        elif silence > _QUIET:
            advice = "Is `autofix worker` running in a clone of this repository, with a free slot?"
            self.warn_once(self._silent_since, f"{message}. {advice}")

    def warn_once(self, occasion: object, message: str) -> None:
        if occasion not in self._said:
            self._said.add(occasion)
            log.warning(message)
