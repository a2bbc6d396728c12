"""The workflows. Running batches replay this code: keep the order of what it asks of Temporal."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from autofix.pipeline.attempts import next_step
from autofix.temporal.connection import step_queue
from autofix.temporal.payloads import FixRequest, StepState, unpack

HEARTBEAT_TIMEOUT = timedelta(seconds=15)


@workflow.defn(name="autofix.fix")
class FixIssue:
    @workflow.run
    async def run(self, packed_request: bytes, packed_state: bytes) -> bytes:
        request, state = unpack(FixRequest, packed_request), unpack(StepState, packed_state)
        while not state.problem and (
            step := next_step(state.fix, request.base_tree, request.attempts)
        ):
            # A step returns its errors. It is repeated if its worker vanishes or passes it on.
            packed_state = await workflow.execute_activity(
                step.value,
                args=[packed_request, packed_state],
                result_type=bytes,
                task_queue=step_queue(workflow.info().task_queue, step),
                start_to_close_timeout=timedelta(days=1),
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                retry_policy=RetryPolicy(backoff_coefficient=1),
            )
            state = unpack(StepState, packed_state)
        return packed_state


@workflow.defn(name="autofix.purse")
class RunSpending:
    """What one run has spent, where every worker can ask."""

    def __init__(self) -> None:
        self._spent, self._closed = 0.0, False

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: self._closed)

    @workflow.signal
    def report(self, usd: float) -> None:
        self._spent += usd

    @workflow.signal
    def close(self) -> None:
        self._closed = True

    @workflow.query
    def balance(self) -> float:
        return self._spent
