"""One step of one issue on a worker: the same `Workshop` calls that a local run makes."""

import json
import threading
import traceback
from dataclasses import replace

from autofix import secrets
from autofix.config import Budget, Config
from autofix.errors import AutofixError
from autofix.model import Candidate, Fix
from autofix.pipeline import attempts as steps
from autofix.pipeline.fixers import Workshop
from autofix.pipeline.run import open_pool
from autofix.project import Project
from autofix.temporal.edits import edits_of, rebuild
from autofix.temporal.payloads import PROBLEMS, Order, StepState
from autofix.workspace.issue_files import issue_file, save_patch

_LOG_TAIL = 16_000


class Receipt:
    """Stands in for the submitter's journal and purse until the step returns."""

    def __init__(self, fix: Fix, budget: Budget, spent: float) -> None:
        self.fix, self._budget, self._spent = fix, budget, spent
        self.costs: list[float | None] = []

    def step(self, name: str, attempt: int) -> None:
        pass

    def allowance(self, fix: Fix) -> float:
        return steps.allowance(self._budget, fix, self._spent)

    def paid(self, usd: float | None) -> None:
        self.costs.append(usd)

    def keep(self, fix: Fix) -> None:
        self.fix = fix


class StepRunner:
    def __init__(self, project: Project, name: str) -> None:
        self._project, self._git, self._name = project, project.git, name
        self._workshops: dict[str, Workshop] = {}
        self._lock = threading.Lock()

    def take(self, step: str, order: Order, parcel: StepState, spent: float) -> StepState:
        log = issue_file(self._git, order.task.id, ".log")
        start = log.stat().st_size if log.exists() else 0
        receipt = Receipt(parcel.fix, Budget(**order.config.get("budget", {})), spent)
        sent = parcel.untouched(self._name)
        try:
            workshop = self._workshop(order)
            try:
                self._work(workshop, step, order, parcel, receipt)
            finally:
                if receipt.fix is not parcel.fix:
                    sent = self._wrap(workshop, order, receipt.fix, sent)
        except (AutofixError, OSError) as error:
            kind = next((name for name, of in PROBLEMS.items() if isinstance(error, of)), "fault")
            sent = replace(sent, problem=(kind, secrets.mask(str(error))))
        except Exception as error:  # If it were raised, Temporal would pay for the step again.
            with log.open("a", errors="replace") as trace:
                trace.write(secrets.mask(traceback.format_exc()))
            sent = replace(sent, problem=("fault", secrets.mask(f"a bug in autofix ({error!r})")))
        if log.exists():
            with log.open("rb") as file:
                file.seek(max(start, log.stat().st_size - _LOG_TAIL))
                sent = replace(sent, log=file.read().decode(errors="replace"))
        return replace(sent, costs=tuple(receipt.costs))

    def _work(
        self, workshop: Workshop, step: str, order: Order, parcel: StepState, receipt: Receipt
    ) -> None:
        crew = workshop.crew() if step == "agent" else None
        if crew:  # No setup for an agent that is missing, or cannot be paid.
            receipt.allowance(parcel.fix)
        task, fix = order.task, self._unwrap(order, parcel)
        with workshop.pool.lease(task.id, fix.candidate.base, order.branch) as worktree:
            worktree.prepare(worktree.base_tree)
            if crew:
                workshop.edit(worktree, task, fix, crew, receipt)
            else:
                judged = workshop.validate(worktree, task, fix, receipt)
                receipt.keep(steps.unless_flaky(judged, parcel.failed))

    def _unwrap(self, order: Order, parcel: StepState) -> Fix:
        git, fix = self._git, parcel.fix
        base, tree = fix.candidate.base, fix.candidate.tree
        if not git.resolve(f"{base}^{{commit}}"):
            self._project.remote.fetch(order.config["base"])
            if not git.resolve(f"{base}^{{commit}}"):
                raise AutofixError(f"the remote of worker {self._name} lacks the base, {base}")
        if git.resolve(f"{tree}^{{tree}}") or rebuild(git, base, parcel.edits).tree == tree:
            return fix
        if not fix.verdict:
            raise AutofixError(f"the patch does not give the tree {tree} on worker {self._name}")
        return replace(fix, candidate=Candidate(base, order.base_tree))  # It was withheld below.

    def _wrap(self, workshop: Workshop, order: Order, fix: Fix, sent: StepState) -> StepState:
        edits = edits_of(self._git, fix.candidate)
        if edits is None:  # It stays here, so it is judged here.
            save_patch(self._git, order.task.id, fix.candidate)
            refusal = workshop.validator.screen(self._git, order.task, fix.candidate)
            fix = replace(fix, verdict=fix.verdict or refusal)
        return replace(sent, fix=fix, edits=edits or ())

    def _workshop(self, order: Order) -> Workshop:
        """One for each set of rules, so that its issues share their results on the base."""
        key = json.dumps([order.config, order.own_files, order.purse])
        with self._lock:
            if key not in self._workshops:
                own = self._project.config
                local = {"remote": own.remote, **({"sandbox": "on"} if own.sandbox == "on" else {})}
                project = replace(self._project, config=Config(**{**order.config, **local}))
                workshop = Workshop(project, open_pool(project), frozenset(order.own_files))
                self._workshops = {**dict(list(self._workshops.items())[-3:]), key: workshop}
            return self._workshops[key]
