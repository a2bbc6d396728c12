"""One step of one issue on a worker: the same calls that a local run makes."""

import json
import threading
from collections import defaultdict
from dataclasses import replace
from typing import Any, get_args

from autofix.config import Budget, Config, SandboxLevel
from autofix.errors import AutofixError, Interrupted
from autofix.model import Candidate, Decision, DecisionKind, Fix, Step
from autofix.pipeline.assignment import Assignment
from autofix.pipeline.blame import ErrorCounter
from autofix.pipeline.budget import RunBudget
from autofix.pipeline.failures import ending_on_error
from autofix.pipeline.fixers import AgentFixer
from autofix.pipeline.judging import judge
from autofix.pipeline.preflight import verify_agents_once
from autofix.pipeline.record import Record
from autofix.pipeline.run import open_pool, open_validator
from autofix.project import Project
from autofix.temporal.edits import edits_of, rebuild
from autofix.temporal.payloads import ERRORS, FixRequest, ProblemKind, StepState
from autofix.validation.validator import Validator
from autofix.workspace.issue_files import save_patch
from autofix.workspace.pool import Pool

_LOG_TAIL = 16_000


class StepRunner:
    def __init__(self, project: Project, name: str) -> None:
        self._project, self._git, self._name = project, project.git, name
        self._setups: dict[str, tuple[Project, Validator, Pool]] = {}
        self._lock = threading.Lock()
        self._errors = defaultdict[tuple[str, Step], ErrorCounter](ErrorCounter)
        """For each run and step, so that a worker stops as a local run does."""

    def take(self, step: Step, request: FixRequest, state: StepState, spent: float) -> StepState:
        """Returns any error with the result. If it were raised, Temporal would pay again."""
        budget = RunBudget(Budget(**request.config.get("budget", {})), [spent])
        # Triage's decision stays with the submitter, which publishes.
        decision, errors = Decision(DecisionKind.AUTO, ()), self._errors[request.purse, step]
        record = Record(request.task, decision, budget, self._git, errors)
        record.failed_trees.update(state.failed)
        log, sent = record.log, state.untouched(self._name)
        start = log.stat().st_size if log.exists() else 0
        with ending_on_error(record):
            errors.require_going()
            project, validator, pool = self._set_up(request)
            fixer = AgentFixer(project, record, request.attempts)
            if step == Step.AGENT:  # No setup for an agent that is missing, or cannot be paid.
                budget.allowance(state.fix)
                verify_agents_once(project)
            fix = self._rebuild_fix(request, state)
            assignment = Assignment(record, lambda _: fix, fixer, validator, pool)
            with ending_on_error(record), assignment.prepared_worktree(fix, request.branch) as tree:
                if step == Step.AGENT:
                    fixer.edit(tree, fix)
                else:
                    judge(assignment, tree, fix)
                record.pass_step()
            if record.fix:
                sent = self._with_fix(validator, request, record.fix, sent)
        if isinstance(record.error, Interrupted):
            raise record.error
        if record.outcome:
            kinds = (kind for kind, error in ERRORS.items() if isinstance(record.error, error))
            problem = next(kinds, ProblemKind.FAULT), record.outcome.error or str(record.error)
            sent = replace(sent, problem=problem)
        if log.exists():
            with log.open("rb") as file:
                file.seek(max(start, log.stat().st_size - _LOG_TAIL))
                sent = replace(sent, log=file.read().decode(errors="replace"))
        return replace(sent, costs=tuple(budget.costs[1:]), failed=record.failed_trees)

    def _rebuild_fix(self, request: FixRequest, state: StepState) -> Fix:
        git, fix = self._git, state.fix
        base, tree = fix.candidate.base, fix.candidate.tree
        if not git.resolve(f"{base}^{{commit}}"):
            self._project.remote.fetch(request.config["base"])
            if not git.resolve(f"{base}^{{commit}}"):
                raise AutofixError(f"the remote of worker {self._name} lacks the base, {base}")
        if git.resolve(f"{tree}^{{tree}}") or rebuild(git, base, state.edits).tree == tree:
            return fix
        if not fix.verdict:
            raise AutofixError(f"the patch does not give the tree {tree} on worker {self._name}")
        return replace(fix, candidate=Candidate(base, request.base_tree))  # It was withheld.

    def _with_fix(
        self, validator: Validator, request: FixRequest, fix: Fix, sent: StepState
    ) -> StepState:
        edits = edits_of(self._git, fix.candidate)
        if edits is None:  # It stays here, so it is judged here.
            save_patch(self._git, request.task.id, fix.candidate)
            refusal = validator.apply_guards(self._git, request.task, fix.candidate)
            fix = replace(fix, verdict=fix.verdict or refusal)
        return replace(sent, fix=fix, edits=edits or ())

    def _set_up(self, request: FixRequest) -> tuple[Project, Validator, Pool]:
        """Once for each run, so that its issues share their results on the base."""
        key = json.dumps([request.config, request.own_files, request.purse])
        with self._lock:
            if key not in self._setups:
                settings = request.config | self._own_settings(request)
                project = replace(self._project, config=Config(**settings))
                validator = open_validator(project, frozenset(request.own_files))
                pool = open_pool(project)
                latest = dict(list(self._setups.items())[-3:])
                self._setups = {**latest, key: (project, validator, pool)}
            return self._setups[key]

    def _own_settings(self, request: FixRequest) -> dict[str, Any]:
        """A worker that insists on a sandbox lets no submitter weaken it or open its secrets."""
        own = self._project.config
        settings: dict[str, Any] = {"remote": own.remote, "worktrees": own.worktrees}
        if own.sandbox in ("on", "strict"):
            levels = own.sandbox, request.config.get("sandbox", "auto")
            settings["sandbox"] = max(levels, key=get_args(SandboxLevel).index)
            settings |= own.model_dump(include={"sandbox_readable", "sandbox_env", "sandbox_hosts"})
        return settings
