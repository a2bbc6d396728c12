"""The validator of a heal: the guards and checks of `run`, and then the failed check itself."""

import copy
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from autofix.heal.ci import gutting, workflow
from autofix.heal.ci.cause import Cause, lacking
from autofix.heal.ci.workflow import Step
from autofix.model import Candidate, Task, Verdict
from autofix.text import listed
from autofix.validation import guards
from autofix.validation.baselines import Baselines
from autofix.validation.bench import Bench
from autofix.validation.plan import Command
from autofix.validation.run import Run
from autofix.validation.validator import Validator
from autofix.workspace import trees
from autofix.workspace.sandbox import package_caches
from autofix.workspace.trees import Change, Files
from autofix.workspace.worktree import Worktree

TIMES = 2
"""How often a check has to fail before a patch, and pass after it."""
_REPORT = 'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml="{junit}\n'
_INSTALLS = re.compile(r"\b(?:(?:npm|pnpm|yarn|bun) (?:ci|i|install)|uv (?:sync|run))\b|^yarn$")
_turns = itertools.count()  # No run is answered from an earlier one.


@dataclass(frozen=True)
class Rerun:
    """A failed check, as it is run here."""

    shown: str
    line: str
    cwd: str = "."
    timeout: float = 900
    install: str | None = None
    step: Step | None = None

    @classmethod
    def of(cls, step: Step, *, has_setup: bool) -> "Rerun":
        install = None if has_setup else step.install
        return cls(step.script, step.line, step.cwd, install=install, step=step)

    def on(self, worktree: Worktree, candidate: Candidate, shared: Baselines) -> Run:
        """pytest is asked for a report wherever it runs, which shows a test that has gone."""
        line = self.line if "{junit}" in self.line else _REPORT + self.line
        command = Command("failed check", line, (), self.cwd, self.timeout, self.install, False)
        changes = trees.changes(worktree.git, candidate)
        if worktree.shell.contained and _INSTALLS.search(self.shown):
            worktree = copy.copy(worktree)  # It needs the package caches, as `setup` does.
            worktree.shell = replace(worktree.shell, caches=package_caches())
        bench = Bench(worktree, candidate, changes, shared, has_setup=bool(self.install))
        return bench.run(command, changes, next(_turns))


@dataclass(frozen=True, kw_only=True)
class Gate(Validator):
    """A verdict is `proven` if the check passed, and its draft reasons say why that is in doubt."""

    rerun: Rerun | None
    """None if the check cannot be run here."""
    before: Run
    cause: Cause
    runs: dict[str, tuple[Rerun, Run]] = field(default_factory=dict)
    """The last run on each tree."""

    def validate(self, worktree: Worktree, task: Task, candidate: Candidate) -> Verdict:
        verdict = super().validate(worktree, task, candidate)
        if verdict.failure:
            return verdict
        git, rerun = worktree.git, self.rerun
        changes = trees.changes(git, candidate)
        doubts = [f"bends tests: {listed(verdict.bent)}"] if verdict.bent else []
        step = rerun.step if rerun else None
        if step and (edit := next((c for c in changes if c.path == step.path), None)):
            changes = [change for change in changes if change is not edit]
            script = workflow.patched_run(step, edit.old, edit.new)
            if script is None:
                return Verdict(f"in {step.path}, only the failed step's `run` may change")
            patched = replace(step, run=script)
            if patched.obstacle or gutting.drops_its_job(step.script, patched.script):
                return Verdict(f"the changed step no longer does the job of `{step.script}`")
            missing = self.cause.line if self.cause.key.startswith("env.missing") else ""
            if not gutting.does_the_same(step.script, patched.script, missing):
                doubts.append("changes the arguments of the step, which may now check less")
            rerun = Rerun.of(patched, has_setup=bool(self.config.setup))
        doubts += self._doubts(worktree, task, candidate, changes)
        if not rerun:
            return replace(verdict, evidence="unchecked", draft_reasons=tuple(doubts))
        for _ in range(TIMES):
            run = rerun.on(worktree, candidate, self.baselines)
            self.runs[candidate.tree] = rerun, run
            if (
                run.code
                and rerun != self.rerun
                and (why := lacking(run.output, self.before.output))
            ):
                doubts.append(f"makes a step that cannot be run here: {why}")
                return replace(verdict, evidence="unchecked", draft_reasons=tuple(doubts))
            if run.code or run.failing:
                return Verdict(f"`{rerun.shown}` still fails: it {run.ending}", run.output)
        doubts += self._distrust(run)
        return replace(verdict, evidence="proven", draft_reasons=tuple(doubts))

    def _doubts(
        self, worktree: Worktree, task: Task, candidate: Candidate, changes: Sequence[Change]
    ) -> list[str]:
        files = Files(worktree.git, candidate.base)
        scripts = [self.rerun.shown] if self.rerun else []
        if self.rerun and re.search(r"\b(?:make|npm|pnpm|yarn|bun)\b", self.rerun.shown):
            nearby = files.nearest(f"{self.rerun.cwd}/_", "Makefile", "package.json")
            # Of a manifest, the paths after "main" or "bin" are no scripts.
            texts = (files.read(str(path)) for path in nearby)
            scripts += [re.sub(r'"[\w./-]+\.[cm]?[jt]s"', "", text) for text in texts]
        patch = trees.patch(worktree.git, candidate)
        found = [
            *guards.doubts(changes, patch, task, self.rules),
            *gutting.doubts(changes, "\n".join(scripts), self.rules),
        ]
        return [doubt.replace("outside affects", "outside the heal's scope") for doubt in found]

    def _distrust(self, run: Run) -> list[str]:
        found = {
            "skips or drops tests": sorted(run.dropped_since(self.before)),
            "passes only as the check changes files": run.rewrote,
            "was checked against an installed copy of": run.installed_copies,
            "may have been checked on other code": [run.wrong_code] if run.wrong_code else [],
        }
        return [f"{what}: {listed(names)}" for what, names in found.items() if names]
