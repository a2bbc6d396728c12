"""From a candidate to its verdict: guards first, then the checks, cheapest first."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

from autofix import secrets
from autofix.config import Config
from autofix.model import Candidate, Evidence, Task, TestFile, Verdict
from autofix.text import listed
from autofix.validation import challenge, guards, plan, relevance, syntax
from autofix.validation.baselines import Baselines
from autofix.validation.check_runner import CheckRunner
from autofix.validation.code.effect import is_code
from autofix.validation.evidence import Evaluation
from autofix.validation.excerpt import excerpt
from autofix.validation.file_kinds import is_changelog, is_fixture, is_prose
from autofix.validation.finding import Finding
from autofix.validation.guards import Rules
from autofix.validation.probed_code import ProbedCode
from autofix.validation.run import NOT_FOUND, Run
from autofix.validation.trials import Trials
from autofix.validation.weakened_checks import may_weaken_tests
from autofix.workspace import trees
from autofix.workspace.git import Git
from autofix.workspace.setup import SetupFailed
from autofix.workspace.trees import Change
from autofix.workspace.worktree import Worktree

log = logging.getLogger(__name__)
_FORMAT_TIMEOUT = 900
_NO_PROOF = "require_proof is set, and no test fails on the base and passes with the fix"


@dataclass(frozen=True, slots=True)
class Breakage:
    failure: str
    tests: tuple[str, ...]


@dataclass(frozen=True)
class Validator:
    config: Config
    rules: Rules
    baselines: Baselines
    doubts_relevance: ClassVar[bool] = True
    """False where the task comes with its own test of whether a change matters."""

    def format(self, worktree: Worktree, candidate: Candidate) -> Candidate:
        """Runs `format`, and keeps what it does to the changed files only. It judges nothing."""
        if not self.config.format:
            return candidate
        git = worktree.git
        changes = trees.changes(git, candidate)
        paths = [change.path for change in changes if not change.deleted and not change.is_link]
        if not paths or guards.oversized(changes):
            return candidate
        try:
            worktree.prepare(candidate.tree)
        except SetupFailed:
            return candidate
        finished = worktree.shell.script(
            plan.fill(self.config.format, "files", paths), timeout=_FORMAT_TIMEOUT
        )
        if finished.code == NOT_FOUND:
            _warn_of_missing_formatter(self.config.format)
        formatted = trees.changes(git, Candidate(candidate.tree, worktree.snapshot()))
        kept = [c for c in formatted if c.path in paths and not syntax.is_broken_by(c)]
        if not kept:
            return candidate
        return replace(candidate, tree=trees.with_changes(git, candidate.tree, kept))

    def apply_guards(self, git: Git, task: Task, candidate: Candidate) -> Verdict | None:
        """Applies the guards that fail an attempt. They need no worktree."""
        if not (changes := trees.changes(git, candidate)):
            return Verdict("no change: the files are as they were on the base")
        return (
            guards.oversized(changes)
            or guards.oversized(changes, trees.patch(git, candidate))
            or guards.refusal(changes, task, self.rules)
        )

    def validate(self, worktree: Worktree, task: Task, candidate: Candidate) -> Verdict:
        if refusal := self.apply_guards(worktree.git, task, candidate):
            return refusal
        runner = self.runner(worktree, candidate)
        code, findings, ran = ProbedCode(runner.source, task), list[Finding](), list[Trials]()
        for found, trials in self._findings(runner, task, code):
            findings.append(found)
            if found.failure:
                return Verdict(
                    _failure(found),
                    feedback=secrets.mask(found.feedback),
                    checks=tuple(found.result for found in findings),
                    broken=_names([found.broken]),
                )
            if trials and not found.unjudged and (found.run.tests or trials.command.may_run_code):
                trials.proving = found.proving
                ran.append(trials)
        tests = [trials for trials in ran if trials.fixed.tests or trials.command.runs_tests]
        patch = trees.patch(worktree.git, candidate)
        reasons = list(guards.draft_reasons(runner.changes, patch, task, self.rules))
        checks = plan.configured(self.config.checks, list(map(runner.files.unchanged, task.files)))
        if self.doubts_relevance and (tests or any(c.covers and c.runs_tests for c in checks)):
            reasons += filter(None, [relevance.misses_the_issue(runner, task)])
        verdict = self._passed(runner.changes, findings, reasons, has_tests=bool(ran))
        if not (self.doubts_relevance and any(not t.command.issue for t in tests)):
            return verdict
        doubts = relevance.judge(runner, ran, code, task)
        verdict = replace(
            verdict,
            draft_reasons=(*verdict.draft_reasons, *map(secrets.mask, doubts.draft_reasons)),
            notes=tuple(map(secrets.mask, doubts.notes)),
            unexecuted=tuple(map(secrets.mask, doubts.unexecuted)),
        )
        verdict = self.with_proof(verdict, () if doubts.has_no_effect else verdict.proving)
        can_prove = any(trials.fixed.has_results for trials in tests)
        has_code = doubts.has_no_effect or any(is_code(change.path) for change in code.effective)
        lacks_proof = doubts.unexecuted or (verdict.evidence == Evidence.CHECKED and has_code)
        return replace(verdict, lacks_proof=bool(can_prove and lacks_proof))

    def with_proof(self, verdict: Verdict, proving: Iterable[str]) -> Verdict:
        """A passed verdict with these tests as its proof, and the evidence that follows."""
        if verdict.failure:
            return verdict
        tests, evidence = tuple(proving), verdict.evidence
        if evidence != Evidence.UNCHECKED:
            evidence = Evidence.PROVEN if tests else Evidence.CHECKED
        reasons = [reason for reason in verdict.draft_reasons if reason != _NO_PROOF]
        if evidence == Evidence.CHECKED and self.config.require_proof:
            reasons.append(_NO_PROOF)
        return replace(verdict, evidence=evidence, proving=tests, draft_reasons=tuple(reasons))

    def can_be_challenged(self, verdict: Verdict) -> bool:
        """Whether any check could run a challenger's test."""
        commands = plan.configured(self.config.checks, ())
        return any(c.runs_tests for c in commands) or any(check.tests for check in verdict.checks)

    def challenged(
        self, worktree: Worktree, candidate: Candidate, verdict: Verdict, tests: Sequence[TestFile]
    ) -> Verdict:
        """What becomes of a passed verdict once a challenger's tests have run."""
        runner = self.runner(worktree, candidate)
        files = [runner.files.unchanged(test.path).with_text(test.text) for test in tests]
        with_results = {check.name for check in verdict.checks if check.tests}
        commands = plan.configured(self.config.checks, [*runner.changes, *files])
        checks = [c for c in commands if c.covers and (c.runs_tests or c.name in with_results)]
        return challenge.apply(runner, checks, files, verdict)

    def breakage(self, worktree: Worktree, candidate: Candidate) -> Breakage | None:
        """The first check that fails on a merge of fixes which each passed, if one does."""
        runner, task = self.runner(worktree, candidate), Task("")
        findings = self._findings(runner, task, ProbedCode((), task), only_breakage=True)
        if not (found := next((found for found, _ in findings if found.failure), None)):
            return None
        # With no per-test results, only the output can name what broke.
        output = found.run.output.replace(f"{worktree.path}/", "")
        said = "" if found.broken or not found.command else excerpt(output, 400)
        failure = ": ".join(filter(None, [_failure(found), " ".join(said.split())]))
        return Breakage(failure, _names([found.broken]))

    def runner(self, worktree: Worktree, candidate: Candidate) -> CheckRunner:
        has_setup, is_test = bool(self.config.setup), self.rules.is_test
        return CheckRunner(
            worktree, candidate, self.baselines, has_setup=has_setup, is_test=is_test
        )

    def _findings(
        self, runner: CheckRunner, task: Task, code: ProbedCode, *, only_breakage: bool = False
    ) -> Iterator[tuple[Finding, Trials | None]]:
        config, worktree, changes = self.config, runner.worktree, runner.changes
        if config.setup:
            try:
                worktree.prepare(runner.candidate.tree)
            except SetupFailed as failure:
                worktree.prepare(worktree.base_tree)  # If setup fails here too, no fix is to blame.
                run = Run(output=excerpt(failure.finished.output))
                yield (
                    Finding("setup", (), config.setup, run=run, failure=failure.finished.ending),
                    None,
                )
        parsed = [c for c in changes if not (c in runner.tests and is_fixture(c.path))]
        parsed = [c for c in parsed if not syntax.is_turned_off(c.path, config.disable_checks)]
        compilation = plan.compilation(parsed, worktree.path, worktree.git.root)
        compiled = compilation.covers if compilation else ()
        yield from (
            (found, None) for found in syntax.check([c for c in parsed if c not in compiled])
        )
        commands = [
            *filter(None, [compilation]),
            *plan.for_changes(config, changes, runner.files, task.id),
        ]
        commands.sort(key=lambda command: (command.runs_tests, "{files}" not in command.run))
        checks = [Trials(runner, command) for command in commands if command.shown]
        for trials in checks:
            if again := Evaluation(trials, task, code).last_failure_again():
                yield again, trials
        for trials in checks:
            found = Evaluation(trials, task, code).finding(only_breakage=only_breakage)
            if trials.command is compilation:  # Its line is of no use on another machine.
                found.command = None
            yield found, trials

    def _passed(
        self,
        changes: Sequence[Change],
        findings: Sequence[Finding],
        reasons: list[str],
        *,
        has_tests: bool,
    ) -> Verdict:
        gaps = [f'check "{f.name}" could not judge: {f.unjudged}' for f in findings if f.unjudged]
        covered = {change.path for found in findings for change in found.covers}
        kept = [change.path for change in changes if not change.deleted]
        covered.update(path for path in kept if covered and is_changelog(path))
        if has_tests:
            data = (p for p in kept if self.rules.is_test(p) and is_fixture(p) and not is_code(p))
            covered.update(data, filter(is_prose, kept))
        tested = {path for found in findings for path in found.compared}
        tested |= {test.partition("::")[0] for found in findings for test in found.bent}
        if uncovered := [path for path in kept if path not in covered]:
            gaps.append(f"no check covers {listed(uncovered)}")
        if bent := _names(found.bent for found in findings):
            reasons.append(f"bends tests of the base (skipped, gone or rewritten): {listed(bent)}")
        untested = [change for change in changes if change.path not in tested]
        if edited := listed(c.path for c in untested if may_weaken_tests(c, self.rules)):
            reasons.append(f"may bend tests: it removes, changes or skips lines of {edited}")
        verdict = Verdict(
            evidence=Evidence.UNCHECKED if gaps else Evidence.CHECKED,
            draft_reasons=tuple(map(secrets.mask, [*gaps, *reasons])),
            checks=tuple(found.result for found in findings),
            already_failing=_names(found.already_failing for found in findings),
            flaky=_names(found.flaky for found in findings),
            bent=bent,
            files=tuple(change.path for change in changes),
        )
        return self.with_proof(verdict, _names(found.proving for found in findings))


@cache
def _warn_of_missing_formatter(line: str) -> None:
    log.warning(f"format `{line}` names a program that is missing, so fixes stay unformatted.")


def _failure(found: Finding) -> str:
    return secrets.mask(f'check "{found.name}" failed: {found.failure}')


def _names(sets: Iterable[set[str]]) -> tuple[str, ...]:
    return tuple(sorted(map(secrets.mask, set[str]().union(*sets))))
