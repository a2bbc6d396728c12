"""`autofix worker`: takes steps from Temporal until it is stopped."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack
from datetime import timedelta

from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from autofix.errors import Interrupted
from autofix.model import Step
from autofix.project import Project
from autofix.temporal.activities import Activities
from autofix.temporal.connection import connect, queue_of, step_queue
from autofix.temporal.steps import StepRunner
from autofix.temporal.workflows import FixIssue, RunSpending
from autofix.workspace import live_runs


def serve(
    project: Project, address: str, queue: str | None, name: str, say: Callable[[str], None]
) -> None:
    git = project.git
    # It would print a traceback for each step that is cancelled or passed on.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    with live_runs.alive(git):
        live_runs.clear(git, project.config)
        project.leases.idle.drop_outside_the_pool()
        asyncio.run(_serve(project, address, queue or queue_of(project), name, say))


async def _serve(
    project: Project, address: str, queue: str, name: str, say: Callable[[str], None]
) -> None:
    client, signals = await connect(address, name), asyncio.Queue[int]()
    steps = Activities(client, queue, StepRunner(project, name), say)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    workers = [
        Worker(
            client,
            task_queue=queue,
            workflows=[FixIssue, RunSpending],
            workflow_runner=UnsandboxedWorkflowRunner(),
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        ),
        *(
            Worker(
                client,
                task_queue=step_queue(queue, step),
                activities=[function],
                max_concurrent_activities=project.config.jobs,
                max_heartbeat_throttle_interval=timedelta(seconds=2),
            )
            for step, function in ((Step.AGENT, steps.agent), (Step.VALIDATE, steps.validate))
        ),
    ]
    async with AsyncExitStack() as running:
        for worker in workers:
            await running.enter_async_context(worker)
        say(f"worker {name} is ready: task queue {queue}, {project.config.jobs} agents at once")
        stopped_by = await signals.get()
    if stopped_by == signal.SIGINT:
        raise Interrupted
