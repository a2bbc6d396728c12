"""The statements that a fix adds and removes, and which of them a test has been seen to run."""

import tempfile
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from autofix.model import Task
from autofix.validation.code import probes
from autofix.validation.code.edits import bodies, edits, outside
from autofix.validation.code.effect import has_effect
from autofix.validation.code.probes import Site
from autofix.validation.code.source import Source, parse
from autofix.validation.file_kinds import is_changelog
from autofix.validation.plan_words import asks_to_remove
from autofix.validation.trials import Trials
from autofix.workspace.trees import Change

Statement = tuple[str, Site]
"""With the path of its file."""
Changes = Sequence[Change]


@dataclass
class Probed:
    changes: list[Change]
    marks: Path
    reached: set[Statement] = field(default_factory=set)
    """Filled in when the probes are taken away."""


@dataclass
class Statements:
    lines: dict[Statement, set[int]] = field(default_factory=dict)
    sources: dict[str, tuple[Change, Source]] = field(default_factory=dict)
    executed: set[Statement] = field(default_factory=set)
    tried: dict[str, set[str]] = field(default_factory=dict)
    """By check, the tests that have run with the probes."""

    @property
    def left(self) -> list[Statement]:
        return [statement for statement in self.lines if statement not in self.executed]

    @contextmanager
    def probes(
        self, applied: Changes, disguise: Callable[[Changes], list[Change]] = list
    ) -> Iterator[Probed]:
        """Yields the `applied` changes, with a probe before each statement."""
        with tempfile.TemporaryDirectory(prefix="autofix-") as folder:
            marks = {one: Path(folder, str(number)) for number, one in enumerate(self.lines)}
            changes = {change.path: change for change in applied}
            for mark in marks.values():
                mark.touch()
            for path, (change, source) in self.sources.items():
                if own := {site: mark for (file, site), mark in marks.items() if file == path}:
                    changes[path] = change.with_text(probes.with_probes(source, own))
            yield (probed := Probed(disguise(list(changes.values())), Path(folder)))
            touched = (one for one, m in marks.items() if not (m.exists() and m.stat().st_mtime))
            probed.reached.update(touched)

    def note(self, probed: Probed, trials: Trials, tests: Set[str]) -> None:
        self.executed |= probed.reached
        self.tried.setdefault(trials.command.run, set()).update(tests)


class ProbedCode:
    """Reads the code only once a test check asks for it."""

    def __init__(self, source: Changes, task: Task) -> None:
        self._source, self._task = source, task

    @cached_property
    def effective(self) -> list[Change]:
        return [change for change in self._source if has_effect(change)]

    @property
    def added(self) -> Statements:
        return self._read[0]

    @property
    def removed(self) -> Statements:
        """Only those that the plan does not name."""
        return self._read[1]

    def is_all_probed(self, trials: Trials) -> bool:
        """Whether a test that reaches no probe of this check cannot have run any of the change."""
        languages = {source.language.name for _, source in self.added.sources.values()}
        is_known = languages <= set(trials.fixed.languages)
        return bool(self.added.lines) and is_known and not self._read[2]

    def with_old_text(self, applied: Changes) -> list[Change]:
        return self._with_a_comment(applied, {change.path: change.old for change in self._source})

    def with_new_text(self, applied: Changes) -> list[Change]:
        paths = {change.path for change in applied}
        as_it_was = [c.with_text(c.old) for c in self._edited_code if c.path not in paths]
        texts = {change.path: change.new for change in self._source}
        return self._with_a_comment([*applied, *as_it_was], texts)

    @cached_property
    def _edited_code(self) -> list[Change]:
        edited = (c for c in self._source if not (c.added or c.deleted or c.is_link))
        return [change for change in edited if parse(change.path, change.new)]

    def _with_a_comment(self, applied: Changes, texts: dict[str, str]) -> list[Change]:
        edited = {change.path for change in self._edited_code}
        return [
            c.with_text(probes.with_text_in_a_comment(c.path, c.new, texts[c.path]))
            if c.path in edited
            else c
            for c in applied
        ]

    @cached_property
    def _read(self) -> tuple[Statements, Statements, bool]:
        """The last tells whether the fix also does something that no probe can follow."""
        added, removed, has_more = Statements(), Statements(), False
        files = []
        for change in self.effective:
            old, new = parse(change.path, change.old), parse(change.path, change.new)
            if old and new and not change.is_link:
                files.append((change, old, new, edits(old, new)))
            elif not is_changelog(change.path):
                has_more = True
        before = {body for _, old, _, found in files for body in bodies(old, found.replaced)}
        after = {body for _, _, new, found in files for body in bodies(new, found.changed)}
        for change, old, new, found in files:
            come = probes.sites(new, outside(new, found.changed, before))
            gone = probes.sites(old, outside(old, found.removed, after))
            has_more = has_more or None in come or bool(found.removed) or not come
            added.lines |= {(change.path, site): lines for site, lines in come.items() if site}
            removed.lines |= {
                (change.path, site): lines
                for site, lines in gone.items()
                if site and not asks_to_remove(self._task, change, site.function, site.code)
            }
            added.sources[change.path], removed.sources[change.path] = (change, new), (change, old)
        return added, removed, has_more
