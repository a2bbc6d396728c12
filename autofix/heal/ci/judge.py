"""The validator of a heal: the guards and checks of `run`, and then the failed check itself."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from autofix.heal.ci import step_edits, workflow
from autofix.heal.ci.cause import Cause, missing_here, named_files
from autofix.heal.ci.rerun import Match, Reproduction, Rerun
from autofix.model import Candidate, CheckState, Evidence, Task, Verdict
from autofix.text import listed
from autofix.validation import embedded_tests, guards, weakened_checks
from autofix.validation.run import Run
from autofix.validation.validator import Validator
from autofix.workspace import trees
from autofix.workspace.trees import Change, Files
from autofix.workspace.worktree import Worktree


@dataclass(frozen=True, kw_only=True)
class HealValidator(Validator):
    """Validates a heal. It is `proven` if the failed check passes, with any draft reasons."""

    doubts_relevance = False
    found: Reproduction
    cause: Cause
    has_pr: bool
    runs: dict[str, tuple[Rerun, Run]] = field(default_factory=dict)
    """The last run on each tree."""

    @property
    def rerun(self) -> Rerun | None:
        """None if the check cannot be run here."""
        return None if self.found.obstacle else self.found.rerun

    def validate(self, worktree: Worktree, task: Task, candidate: Candidate) -> Verdict:
        verdict = super().validate(worktree, task, candidate)
        if verdict.failure:
            return verdict
        git, rerun, before = worktree.git, self.rerun, self.found.run
        changes = trees.changes(git, candidate)
        reasons = [f"bends tests: {listed(verdict.bent)}"] if verdict.bent else []
        if verdict.flaky and any(check.result == CheckState.UNJUDGED for check in verdict.checks):
            reasons.append(f"was checked by flaky tests: {listed(verdict.flaky)}")
        step = rerun.step if rerun else None
        if rerun and step and (edit := next((c for c in changes if c.path == step.path), None)):
            changes = [change for change in changes if change is not edit]
            script = workflow.patched_run(step, edit.old, edit.new)
            if script is None:
                return Verdict(f"in {step.path}, only the failed step's `run` may change")
            patched = replace(step, run=script)
            if patched.obstacle or step_edits.drops_its_job(step.script, patched.script):
                return Verdict(f"the changed step no longer does the job of `{step.script}`")
            missing = self.cause.line if self.cause.key.startswith("env.missing") else ""
            if not step_edits.does_the_same(step.script, patched.script, missing):
                reasons.append("changes the arguments of the step, which may now check less")
            rerun = replace(rerun, shown=patched.script, step=patched)
        edits = [c for c in changes if not weakened_checks.keeps_its_meaning(c, before.output)]
        tests = [c for c in edits if weakened_checks.is_test(c.path, self.rules)]
        outside = [c for c in changes if c.path not in task.files and c not in tests]
        reasons += guards.draft_reasons(changes, trees.patch(git, candidate), Task(""), self.rules)
        scripts = self._scripts(Files(git, candidate.base))
        reasons += weakened_checks.draft_reasons(edits, scripts, self.rules)
        if not rerun:
            reasons += self._out_of_scope(outside, lambda _: False)
            return replace(verdict, evidence=Evidence.UNCHECKED, draft_reasons=tuple(reasons))
        for _ in range(self.found.times):
            run = rerun.on(worktree, candidate, self)
            self.runs[candidate.tree] = rerun, run
            why = missing_here(run.output, "" if rerun == self.rerun else before.output)
            if run.code and why and (rerun != self.rerun or why == self.found.may_lack):
                reasons.append(f"leaves a check that cannot be run here: {why}")
                return replace(verdict, evidence=Evidence.UNCHECKED, draft_reasons=tuple(reasons))
            if run.code or run.failing:
                return Verdict(f"`{rerun.shown}` still fails: it {run.ending}", run.output)

        def run_without(dropped: Sequence[Change], added: Iterable[Change] = ()) -> Run:
            rest = [change for change in trees.changes(git, candidate) if change not in dropped]
            tree = trees.with_changes(git, candidate.base, [*rest, *added])
            return rerun.on(worktree, replace(candidate, tree=tree), self)

        reasons += self._why_unreliable(rerun, run)
        reasons += self._out_of_scope(outside, lambda c: not run_without([c, *tests]).code)
        # What a test file gains can stand in for the code under test, or patch it.
        if tests and not reasons and run_without(tests).code:
            reasons.append(f"passes only with what it adds to {listed(c.path for c in tests)}")
        restored = embedded_tests.restored([c for c in edits if c not in tests], add_removed=True)
        if restored and not reasons and run_without((), restored.values()).failed_a_test:
            reasons.append(f"bends tests: {listed(restored)}")
        return replace(verdict, evidence=Evidence.PROVEN, draft_reasons=tuple(reasons))

    def _out_of_scope(
        self, outside: Sequence[Change], is_unneeded: Callable[[Change], bool]
    ) -> Iterator[str]:
        """Reports each change, unless no pull request sets the scope and the check needs it."""
        for change in outside:
            missed = change.added and named_files(self.cause.line, [change.path])
            if (self.has_pr and not missed) or is_unneeded(change):
                yield f"changes a file outside the heal's scope: {change.path}"

    def _scripts(self, files: Files) -> str:
        """The failed check's command, and the Makefiles and manifests that it may run."""
        scripts = [self.rerun.shown] if self.rerun else []
        if self.rerun and re.search(r"\b(?:make|npm|pnpm|yarn|bun)\b", self.rerun.shown):
            nearby = files.nearest(f"{self.rerun.cwd}/_", "Makefile", "package.json")
            # Of a manifest, the paths after "main" or "bin" are no scripts.
            texts = (files.read(str(path)) for path in nearby)
            scripts += [re.sub(r'"[\w./-]+\.[cm]?[jt]s"', "", text) for text in texts]
        return "\n".join(scripts)

    def _why_unreliable(self, rerun: Rerun, run: Run) -> list[str]:
        # Each pytest of a script overwrites the report of the one before it.
        calls = re.findall(r"(?:^|[&;]|-m|run) *pytest\b", rerun.shown, re.MULTILINE)
        dropped = run.dropped_since(self.found.run) if len(calls) < 2 else set()
        other_failure = [self.cause.line] if self.found.match == Match.OTHER else []
        found = {
            "skips or drops tests": sorted(dropped),
            "passes only as the check changes files": run.rewrote,
            "was checked against an installed copy of": run.installed_copies,
            "may have been checked on other code": [run.wrong_code] if run.wrong_code else [],
            "cures another kind of failure than that in CI's log": other_failure,
        }
        return [f"{what}: {listed(names)}" for what, names in found.items() if names]
