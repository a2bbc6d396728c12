"""Calls the agent for one edit. An error with no edit is no verdict on the task."""

from collections.abc import Callable
from dataclasses import replace

from autofix.agents.protocol import Agent, Reply, Request
from autofix.errors import AgentError
from autofix.model import Candidate, Fix, Step
from autofix.pipeline.record import Record
from autofix.workspace import finished_edits, trees
from autofix.workspace.turns import turn
from autofix.workspace.worktree import Worktree


def ask(
    agent: Agent,
    worktree: Worktree,
    request: Request,
    fix: Fix,
    record: Record,
    last_attempt: int,
    pay: Callable[[Fix, Reply, Record], Fix],
) -> tuple[Reply, Fix, int]:
    """Returns the reply, the fix with its cost, and the attempt that gave the reply.

    The attempts that such errors use are not saved, so a later run has them again.
    """

    def has_edited() -> bool:
        """A new file that the issue does not name may be only the agent's own log."""
        files = record.task.files
        since = Candidate(fix.candidate.tree, worktree.snapshot(files))
        return any(not c.added or c.path in files for c in trees.changes(worktree.git, since))

    request = replace(request, has_edited=has_edited)
    while True:
        with turn(worktree.git, "agents", alone=False), worktree.shell.for_agent() as shell:
            reply = agent.ask(shell, request)
        if record.work_key and not reply.error:
            finished_edits.mark(worktree.git_folder, record.task.id, record.work_key)
        fix, attempt = pay(fix, reply, record), request.attempt
        if not reply.unexplained:
            record.pass_step()
            return reply, fix, attempt
        if reply.cost_usd:
            record.keep(fix)
        if attempt >= last_attempt or not record.errors.may_retry(record):
            earlier = f" (before that: {fix.failure})" if fix.failure else ""
            raise AgentError(f"{reply.error}{earlier}")
        request = replace(request, attempt=attempt + 1, budget_usd=record.budget.allowance(fix))
        record.begin(Step.AGENT, request.attempt)
        worktree.shell.note(f"attempt {request.attempt}")
