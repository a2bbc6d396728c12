"""The part of an issue's life that needs a worktree: edit, validate, try again."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Protocol

from autofix import agents, secrets
from autofix.agents import prompt
from autofix.agents.conventions import conventions
from autofix.agents.fallback import FallbackAgent
from autofix.agents.protocol import Reply, Request
from autofix.errors import Interrupted, Outage, Postponed
from autofix.model import Fix, Task, Verdict, digest
from autofix.pipeline import attempts as steps
from autofix.project import Project, log
from autofix.validation.baselines import Baselines
from autofix.validation.excerpt import excerpt
from autofix.validation.guards import Rules
from autofix.validation.validator import Validator
from autofix.workspace import trees
from autofix.workspace.issue_files import save_patch
from autofix.workspace.pool import Pool
from autofix.workspace.setup import SetupFailed
from autofix.workspace.worktree import Worktree


class Witness(Protocol):
    """Whoever keeps the record and the purse for one issue."""

    def step(self, name: str, attempt: int) -> None: ...

    def allowance(self, fix: Fix) -> float:
        """The dollars that may still be spent. Raises `Postponed` if there are none."""

    def paid(self, usd: float | None) -> None: ...

    def keep(self, fix: Fix) -> None: ...


class Workshop:
    def __init__(
        self, project: Project, pool: Pool, own_files: frozenset[str] = frozenset()
    ) -> None:
        """`own_files` stands in for the backlog on a worker, which has none."""
        self._project, self._config, self.pool = project, project.config, pool
        rules = Rules(self._config.triage, own_files or project.own_files)
        conditions = digest(self.rules, os.environ.get("PATH"), self._config.sandbox)
        baselines = Baselines(project.state / "baselines", conditions)
        self.validator = Validator(self._config, rules, baselines)
        self.on_progress: Callable[[str], None] | None = None

    @cached_property
    def rules(self) -> str:
        """A hash of the settings on which a verdict depends."""
        names = {"setup", "copied", "format", "require_proof", "review", "triage", "checks"}
        return digest(self._config.model_dump(include=names))

    def crew(self) -> FallbackAgent:
        return FallbackAgent(self._config.agent, self._project.git.root)

    def verify_agents(self) -> None:
        for error in self.crew().missing:
            log.warning(f"{error} The other agents take over.")
        if self._config.review:
            agents.create(self._config.review, self._project.git.root)

    def fix(self, task: Task, fix: Fix, branch: str | None, witness: Witness) -> Fix:
        """Goes on from `fix` until it passes or the attempts are used up."""
        witness.step("setup", fix.attempts)
        with self.pool.lease(task.id, fix.candidate.base, branch) as worktree:
            worktree.prepare(worktree.base_tree)
            return self.iterate(worktree, task, fix, self.crew(), witness, self._config.attempts)

    def iterate(
        self,
        worktree: Worktree,
        task: Task,
        fix: Fix,
        crew: FallbackAgent,
        witness: Witness,
        attempts: int,
        message: str = "",
    ) -> Fix:
        """With a `message`, the agent is asked at least once, even if `fix` has passed."""
        failed: dict[str, str] = {}
        start = fix.candidate
        if message:
            fix = self.edit(worktree, task, fix, crew, witness, message)
        while step := steps.next_step(fix, worktree.base_tree, attempts):
            if step == "agent":
                fix = self.edit(worktree, task, fix, crew, witness, message)
            elif message and fix.candidate == start:
                fix = replace(fix, verdict=Verdict("no change: the request was not acted on"))
            else:
                fix = steps.unless_flaky(self.validate(worktree, task, fix, witness), failed)
                witness.keep(fix)
        return fix

    def lay_out(self, worktree: Worktree, fix: Fix) -> None:
        """Puts the edits so far into the worktree, for whoever goes on with them."""
        with suppress(SetupFailed):  # Mending that may be the work that is left.
            worktree.prepare(fix.candidate.tree)

    def validate(self, worktree: Worktree, task: Task, fix: Fix, witness: Witness) -> Fix:
        witness.step("validate", fix.attempts)
        candidate = self.validator.format(worktree, fix.candidate)
        verdict = self.validator.validate(worktree, task, candidate)
        fix = replace(fix, candidate=candidate, verdict=verdict)
        if fix.passed and self._config.review:
            from autofix.agents import review

            witness.step("review", fix.attempts)
            worktree.prepare(candidate.tree)
            text = prompt.review_prompt(task, trees.patch(worktree.git, candidate), review.SCHEMA)
            request = Request(task, text, fix.attempts, witness.allowance(fix), read_only=True)
            with worktree.shell.for_agent(read_only=True) as shell:
                reply = agents.create(self._config.review, worktree.git.root).ask(shell, request)
            fix = replace(_pay(fix, reply, witness), verdict=review.weigh(verdict, reply))
        assert fix.verdict
        worktree.shell.note(fix.verdict.failure or f"passed: {fix.verdict.evidence}")
        return fix

    def edit(
        self,
        worktree: Worktree,
        task: Task,
        fix: Fix,
        crew: FallbackAgent,
        witness: Witness,
        message: str = "",
    ) -> Fix:
        attempt, allowance = fix.attempts + 1, witness.allowance(fix)
        witness.step("agent", attempt)
        worktree.shell.note(f"attempt {attempt}")
        if steps.has_begun(fix, worktree.base_tree):
            self.lay_out(worktree, fix)
        listed = self._project.has_backlog  # A heal's base is the very change under test.
        text = prompt.fix_prompt(
            task,
            proof=self._config.require_proof,
            conventions=conventions(worktree.git, worktree.base_tree) if listed else "",
            failed=fix.verdict,
            message=message,
        )
        request = Request(task, text, attempt, allowance, on_progress=self.on_progress)
        try:
            with worktree.shell.for_agent() as shell:
                reply = crew.ask(shell, request)
            before, fix = fix, _pay(fix, reply, witness)
        except (Outage, Interrupted):  # Half an edit is nothing to build on, but it was paid for.
            half = replace(fix.candidate, tree=worktree.snapshot(task.files))
            save_patch(worktree.git, task.id, half)
            raise
        candidate = replace(fix.candidate, tree=worktree.snapshot(task.files))
        changed = candidate != before.candidate
        fix = replace(fix, candidate=candidate, co_author=crew.identity or fix.co_author)
        if reply.over_budget:
            witness.keep(replace(fix, verdict=Verdict("the agent was stopped by the budget")))
            raise Postponed("the agent reached budget.issue_usd or budget.run_usd")
        if reply.error:
            worktree.shell.note(reply.error)
            # An error that changed nothing should not hide why the attempt before it failed.
            standing = before.verdict if not (changed or before.passed) else None
            verdict = standing or Verdict(secrets.mask(reply.error), excerpt(reply.text, 2000))
            fix = replace(fix, attempts=attempt, verdict=verdict)
        else:
            said = secrets.mask(reply.text).strip().rpartition("\n")[2]
            summary = said if changed or not fix.summary else fix.summary
            fix = replace(fix, attempts=attempt, summary=summary, verdict=None)
        witness.keep(fix)
        return fix


def _pay(fix: Fix, reply: Reply, witness: Witness) -> Fix:
    """Records the cost, and gives up for now if the agent was not there to do the work."""
    if reply.cost_usd is not None:
        fix = replace(fix, cost_usd=(fix.cost_usd or 0) + reply.cost_usd)
    if reply.cost_usd or not reply.unavailable:
        witness.paid(reply.cost_usd)
    if reply.unavailable:
        if reply.cost_usd:
            witness.keep(fix)
        raise Outage(f"the agent is unavailable: {reply.error}")
    return fix
