"""Whether a change matters: it has an effect, in an affected file, and a passing test runs it."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from autofix.model import Task
from autofix.text import listed
from autofix.validation import guards
from autofix.validation.check_runner import CheckRunner
from autofix.validation.code import test_files
from autofix.validation.code.effect import is_code
from autofix.validation.edited_tests import tests_named
from autofix.validation.file_kinds import is_changelog, is_prose
from autofix.validation.plan_words import asks_for_no_effect
from autofix.validation.probed_code import ProbedCode, Statement, Statements
from autofix.validation.trials import Trials
from autofix.workspace.trees import Change

_MOST_FILES_READ = 30


@dataclass
class Relevance:
    draft_reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unexecuted: list[str] = field(default_factory=list)
    has_no_effect: bool = False


def misses_the_issue(runner: CheckRunner, task: Task) -> str | None:
    """Tests and prose do not fix an issue that names code too."""
    files = _affected_code(runner, task) or task.files
    if files and not any(
        guards.in_scope(c.path, replace(task, files=files)) for c in runner.changes
    ):
        return f"changes none of the affected files: {listed(files)}"
    return None


def _affected_code(runner: CheckRunner, task: Task) -> tuple[str, ...]:
    return tuple(path for path in task.files if not (runner.is_test(path) or is_prose(path)))


def judge(runner: CheckRunner, checks: Sequence[Trials], code: ProbedCode, task: Task) -> Relevance:
    """`checks` are those that may run the code, and have passed."""
    found, is_about_code = Relevance(), bool(_affected_code(runner, task))
    is_beside_the_point = is_prose if is_about_code else is_changelog
    source = [change for change in runner.source if not is_beside_the_point(change.path)]
    effective = [change for change in code.effective if change in source]
    is_about_tests = bool(runner.tests and task.files) and not is_about_code
    if source and not (effective or is_about_tests or asks_for_no_effect(task, source)):
        found.has_no_effect = True
        found.draft_reasons.append(
            f"has no effect: in {listed(c.path for c in source)} it changes only comments, "
            "layout, local names or code that does nothing"
        )
    measured = _measure(code.added, runner.changes, checks, must_pass=True)
    if unexecuted := [one for one in code.added.left if one[0] in measured]:
        found.unexecuted = _ranges(code.added, unexecuted)
        found.draft_reasons.append(f"no passing test executes {listed(found.unexecuted, 20)}")
    unknown = {path for path, _ in code.added.left} - measured
    unknown |= {c.path for c in effective if is_code(c.path) and c.path not in code.added.sources}
    if unknown:
        found.notes.append(f"Executed lines could not be measured in {listed(sorted(unknown))}")
    measured = _measure(code.removed, runner.tests, checks, must_pass=False)
    if untested := [one for one in code.removed.left if one[0] in measured]:
        lines = listed(_ranges(code.removed, untested), 20)
        found.draft_reasons.append(
            f"removes code that no test executes and the plan does not name: {lines} on the base"
        )
    return found


def _measure(
    statements: Statements, applied: Sequence[Change], checks: Sequence[Trials], *, must_pass: bool
) -> set[str]:
    """Runs more and more tests with the probes, until each is reached or no test is left.

    Returns the files in which a statement that is left is known not to be executed.
    """
    failed: list[Trials] = []
    measurable = {c.path for trials in checks if trials.has_tests for c in trials.command.covers}
    for stage in (_proving, _naming_the_function, _naming_the_module, _all):
        for trials in checks:
            paths = {change.path for change in trials.command.covers}
            left = [one for one in statements.left if one[0] in paths and one[0] in measurable]
            if left and trials not in failed:
                tests = stage(trials, left) if trials.has_tests else {trials.command.name}
                is_due = trials.has_tests or stage is _all
                if is_due and not _run_with_probes(statements, applied, trials, tests, must_pass):
                    failed.append(trials)
    return {
        change.path
        for trials in checks
        for change in trials.command.covers
        if change.path in statements.sources and not any(change in t.command.covers for t in failed)
        if trials.has_tests
        if statements.sources[change.path][1].language.name in trials.fixed.languages
        or any(path == change.path for path, _ in statements.executed)
    }


def _run_with_probes(
    statements: Statements,
    applied: Sequence[Change],
    trials: Trials,
    tests: set[str],
    must_pass: bool,
) -> bool:
    """False if the check does not work with probes in the code."""
    fixed, tried = trials.fixed, statements.tried.get(trials.command.run, set())
    if not (tests := tests - tried):
        return True
    with statements.probes(applied) as probed:
        run = trials.some(probed.changes, tests, fixed, marks=probed.marks)
        if not run:
            run = trials.whole(probed.changes, may_fail=True, marks=probed.marks)
            tests |= fixed.passed
    if not trials.has_tests:
        works = not (must_pass and run.code)
    else:
        good = tests & (run.passed if must_pass else run.ran)
        works = run.code >= 0 and not run.crashed and 2 * len(good) >= len(tests)
    if works:
        statements.note(probed, trials, tests)
    return works or not trials.has_tests


def _proving(trials: Trials, _: Sequence[Statement]) -> set[str]:
    return trials.proving


def _naming_the_function(trials: Trials, left: Sequence[Statement]) -> set[str]:
    runner, fixed = trials.runner, trials.fixed
    if not fixed.places:
        return set()
    functions = {site.function for _, site in left if site.function}
    tests = fixed.passed - trials.base.passed
    for path in runner.tests_that_mention(functions)[:_MOST_FILES_READ]:
        for part in test_files.parts(path, runner.files.read(path)) or ():
            if part.is_test and any(function in part.code for function in functions):
                tests |= tests_named(fixed, part.name)
    return tests & fixed.passed


def _naming_the_module(trials: Trials, left: Sequence[Statement]) -> set[str]:
    fixed, modules = trials.fixed, {posixpath.basename(path).partition(".")[0] for path, _ in left}
    files = trials.runner.tests_that_mention(modules) if fixed.places else []
    return set[str]().union(*map(fixed.tests_in, files)) & fixed.passed


def _all(trials: Trials, _: Sequence[Statement]) -> set[str]:
    return trials.fixed.passed


def _ranges(statements: Statements, chosen: Sequence[Statement]) -> list[str]:
    """As `cart.py:4-7`."""
    lines = sorted({(one[0], line) for one in chosen for line in statements.lines[one]})
    return list(_joined(lines))


def _joined(lines: Sequence[tuple[str, int]]) -> Iterator[str]:
    for (path, _), run in groupby(enumerate(lines), lambda one: (one[1][0], one[1][1] - one[0])):
        first, *rest = (line for _, (_, line) in run)
        yield f"{path}:{first}-{rest[-1]}" if rest else f"{path}:{first}"
