"""From a candidate to its verdict: guards first, then the checks, cheapest first."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from autofix import secrets
from autofix.config import Config
from autofix.model import Candidate, Evidence, Task, Verdict
from autofix.text import listed
from autofix.validation import guards, plan
from autofix.validation.baselines import Baselines
from autofix.validation.check_runner import CheckRunner
from autofix.validation.evidence import Evaluation, Finding
from autofix.validation.excerpt import excerpt
from autofix.validation.guards import Rules
from autofix.validation.run import NOT_FOUND, Run
from autofix.validation.syntax import Syntax, syntax_of
from autofix.validation.weakened_checks import may_weaken_tests
from autofix.workspace import trees
from autofix.workspace.git import Git
from autofix.workspace.setup import SetupFailed
from autofix.workspace.trees import Change, Files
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
        kept = [
            change for change in formatted if change.path in paths and not _breaks_syntax(change)
        ]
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
        findings = []
        for found in self._findings(worktree, task, candidate):
            findings.append(found)
            if found.failure:
                command = f"$ {found.command}\n" if found.command else ""
                return Verdict(
                    _failure(found),
                    feedback=secrets.mask(command + found.run.output),
                    checks=tuple(found.result for found in findings),
                )
        changes = trees.changes(worktree.git, candidate)
        patch = trees.patch(worktree.git, candidate)
        reasons = list(guards.draft_reasons(changes, patch, task, self.rules))
        return self._passed(changes, findings, reasons)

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

    def breakage(self, worktree: Worktree, candidate: Candidate) -> Breakage | None:
        """The first check that fails on a merge of fixes which each passed, if one does."""
        findings = self._findings(worktree, Task(""), candidate, only_breakage=True)
        if not (found := next((found for found in findings if found.failure), None)):
            return None
        # With no per-test results, only the output can name what broke.
        output = found.run.output.replace(f"{worktree.path}/", "")
        said = "" if found.broken or not found.command else excerpt(output, 400)
        failure = ": ".join(filter(None, [_failure(found), " ".join(said.split())]))
        return Breakage(failure, _names([found.broken]))

    def _findings(
        self, worktree: Worktree, task: Task, candidate: Candidate, *, only_breakage: bool = False
    ) -> Iterator[Finding]:
        git, config, changes = worktree.git, self.config, trees.changes(worktree.git, candidate)
        if config.setup:
            try:
                worktree.prepare(candidate.tree)
            except SetupFailed as failure:
                run = Run(output=excerpt(failure.finished.output))
                yield Finding("setup", (), config.setup, run=run, failure=failure.finished.ending)
        compilation = plan.compilation(changes, worktree.path, git.root)
        yield from _parse([c for c in changes if not compilation or c not in compilation.covers])
        commands = [
            *filter(None, [compilation]),
            *plan.builds(changes, Files(git, candidate.tree), install=not config.setup),
            *plan.configured(config.checks, changes),
        ]
        has_setup, is_test = bool(config.setup), self.rules.is_test
        runner = CheckRunner(
            worktree, candidate, changes, self.baselines, has_setup=has_setup, is_test=is_test
        )
        for command in sorted(commands, key=lambda c: (c.per_test, "{files}" not in c.run)):
            if command.shown:
                evaluation = Evaluation(runner, command, task, self.rules)
                yield evaluation.finding(only_breakage=only_breakage)

    def _passed(
        self, changes: Sequence[Change], findings: Sequence[Finding], reasons: list[str]
    ) -> Verdict:
        gaps = [f'check "{f.name}" could not judge: {f.unjudged}' for f in findings if f.unjudged]
        covered = {change.path for found in findings for change in found.covers}
        tested = {c.path for found in findings for c in found.covers if found.ran_both_versions(c)}
        tested |= {test.partition("::")[0] for found in findings for test in found.bent}
        if uncovered := [c.path for c in changes if not c.deleted and c.path not in covered]:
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


def _breaks_syntax(formatting: Change) -> bool:
    """Whether formatting made the file invalid, as a formatter for another language may."""
    syntax, old = syntax_of(formatting.path), formatting.old
    return bool(syntax and syntax.problem(formatting.new, old) and not syntax.problem(old, old))


def _parse(changes: Sequence[Change]) -> Iterator[Finding]:
    by_syntax: dict[Syntax, Finding] = {}
    for change in changes:
        if not change.deleted and not change.is_link and (syntax := syntax_of(change.path)):
            found = by_syntax.setdefault(syntax, Finding(syntax.name, ()))
            found.covers = [*found.covers, change]
            if problem := syntax.problem(change.new, change.old):
                if not change.added and syntax.problem(change.old, change.old):
                    found.unjudged = f"{change.path} fails it on the base too"
                else:
                    found.failure = found.failure or f"{change.path}: {problem}"
                    found.run = Run(output=f"{found.run.output}{change.path}: {problem}\n")
    yield from by_syntax.values()


def _failure(found: Finding) -> str:
    return secrets.mask(f'check "{found.name}" failed: {found.failure}')


def _names(sets: Iterable[set[str]]) -> tuple[str, ...]:
    return tuple(sorted(map(secrets.mask, set[str]().union(*sets))))
