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
from autofix.validation.evidence import Finding, Trial
from autofix.validation.excerpt import excerpt
from autofix.validation.guards import Rules
from autofix.validation.run import NOT_FOUND, Run
from autofix.validation.syntax import Syntax, syntax_of
from autofix.workspace import trees
from autofix.workspace.git import Git
from autofix.workspace.setup import SetupFailed
from autofix.workspace.trees import Change, Files
from autofix.workspace.worktree import Worktree

log = logging.getLogger(__name__)
_FORMAT_TIMEOUT = 900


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
        kept = [change for change in formatted if change.path in paths and not _spoils(change)]
        return (
            replace(candidate, tree=trees.graft(git, candidate.tree, kept)) if kept else candidate
        )

    def screen(self, git: Git, task: Task, candidate: Candidate) -> Verdict | None:
        """The guards that fail an attempt. They need no worktree."""
        return self._screen(git, task, candidate, trees.changes(git, candidate))[0]

    def validate(self, worktree: Worktree, task: Task, candidate: Candidate) -> Verdict:
        changes = trees.changes(worktree.git, candidate)
        refusal, patch = self._screen(worktree.git, task, candidate, changes)
        if refusal:
            return refusal
        findings = []
        for found in self._findings(worktree, task, candidate, changes):
            findings.append(found)
            if found.failure:
                command = f"$ {found.command}\n" if found.command else ""
                return Verdict(
                    _failure(found),
                    feedback=secrets.mask(command + found.run.output),
                    checks=tuple(found.result for found in findings),
                )
        doubts = list(guards.doubts(changes, patch, task, self.rules))
        return self._passed(changes, findings, doubts)

    def breakage(self, worktree: Worktree, candidate: Candidate) -> Breakage | None:
        """For a merge of fixes that each passed: only whether a check now fails."""
        changes = trees.changes(worktree.git, candidate)
        findings = self._findings(worktree, Task(""), candidate, changes, only_breakage=True)
        if not (found := next((found for found in findings if found.failure), None)):
            return None
        # With no per-test results, only the output can name what broke.
        output = found.run.output.replace(f"{worktree.path}/", "")
        said = "" if found.broken or not found.command else excerpt(output, 400)
        failure = ": ".join(filter(None, [_failure(found), " ".join(said.split())]))
        return Breakage(failure, _names([found.broken]))

    def _screen(
        self, git: Git, task: Task, candidate: Candidate, changes: Sequence[Change]
    ) -> tuple[Verdict | None, str]:
        if not changes:
            return Verdict("no change: the files are as they were on the base"), ""
        if verdict := guards.oversized(changes):
            return verdict, ""
        patch = trees.patch(git, candidate)
        return guards.oversized(changes, patch) or guards.refusal(changes, task, self.rules), patch

    def _findings(
        self,
        worktree: Worktree,
        task: Task,
        candidate: Candidate,
        changes: Sequence[Change],
        *,
        only_breakage: bool = False,
    ) -> Iterator[Finding]:
        git, config = worktree.git, self.config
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
        bench = CheckRunner(
            worktree,
            candidate,
            changes,
            self.baselines,
            has_setup=bool(config.setup),
            is_test=self.rules.is_test,
        )
        for command in sorted(commands, key=lambda c: (c.per_test, "{files}" not in c.run)):
            if command.shown:
                yield Trial(bench, command, task, self.rules).finding(only_breakage=only_breakage)

    def _passed(
        self, changes: Sequence[Change], findings: Sequence[Finding], doubts: list[str]
    ) -> Verdict:
        gaps = [f'check "{f.name}" could not judge: {f.unjudged}' for f in findings if f.unjudged]
        covered = {change.path for found in findings for change in found.covers}
        tested = {c.path for found in findings for c in found.covers if found.speaks_for(c)}
        tested |= {test.partition("::")[0] for found in findings for test in found.bent}
        bare = [c.path for c in changes if not c.deleted and c.path not in covered]
        if bare:
            gaps.append(f"no check covers {listed(bare)}")
        bent = _names(found.bent for found in findings)
        if bent:
            doubts.append(f"bends tests of the base (skipped, gone or rewritten): {listed(bent)}")
        rewritten = [
            change.path
            for change in changes
            if self.rules.is_test(change.path) and change.path not in tested
            if guards.rewrites_tests(change)
        ]
        if rewritten:
            doubts.append(
                f"may bend tests: it removes, changes or skips lines of {listed(rewritten)}"
            )
        proving = _names(found.proving for found in findings)
        evidence: Evidence = "unchecked" if gaps else "proven" if proving else "checked"
        if evidence == "checked" and self.config.require_proof:
            doubts.append(
                "require_proof is set, and no test fails on the base and passes with the fix"
            )
        return Verdict(
            evidence=evidence,
            draft_reasons=tuple(map(secrets.mask, [*gaps, *doubts])),
            checks=tuple(found.result for found in findings),
            proving=proving,
            already_failing=_names(found.already_failing for found in findings),
            flaky=_names(found.flaky for found in findings),
            bent=bent,
            files=tuple(change.path for change in changes),
        )


@cache
def _warn_of_missing_formatter(line: str) -> None:
    log.warning(f"format `{line}` names a program that is missing, so fixes stay unformatted.")


def _spoils(formatting: Change) -> bool:
    """As when a formatter for one language is given a file of another."""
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
