"""A change as a value. Unlike a patch it quotes no line of the base, which may hold a secret."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from autofix.model import Candidate
from autofix.validation import guards
from autofix.workspace import trees
from autofix.workspace.git import Git, to_text

Piece = str | tuple[int, int]
"""New text, or a range of the lines that the changed files had on the base."""


@dataclass(frozen=True, slots=True)
class Edit:
    path: str
    mode: str
    """All zeros for a deletion."""
    old: str | None
    """The blob that it replaces."""
    pieces: tuple[Piece, ...]


def edits_of(git: Git, candidate: Candidate) -> tuple[Edit, ...] | None:
    """None for a change that must not travel: it is too large, or it adds a secret."""
    changes = trees.changes(git, candidate)
    if guards.oversized(changes) or guards.oversized(changes, trees.patch(git, candidate)):
        return None
    if guards.added_secrets(changes):
        return None
    lines = _lines(change.old for change in changes)
    places = {line: place for place, line in reversed(list(enumerate(lines)))}
    return tuple(
        Edit(c.path, c.new_mode, None if c.added else c.old_sha, _pieces(c.new, lines, places))
        for c in changes
    )


def rebuild(git: Git, base: str, edits: Sequence[Edit]) -> Candidate:
    lines = _lines(to_text(git.read(edit.old)) for edit in edits if edit.old)
    entries = []
    for edit in edits:
        text = "".join(
            p if isinstance(p, str) else "".join(lines[p[0] : p[1]]) for p in edit.pieces
        )
        entries.append((edit.mode, git("hash-object", "-w", "--stdin", stdin=text), edit.path))
    return Candidate(base, trees.with_entries(git, base, entries))


def _lines(texts: Iterable[str]) -> list[str]:
    return [line for text in texts for line in text.splitlines(keepends=True)]


def _pieces(new: str, lines: Sequence[str], places: dict[str, int]) -> tuple[Piece, ...]:
    pieces: list[Piece] = []
    for line in new.splitlines(keepends=True):
        last = pieces[-1] if pieces else ""
        if isinstance(last, tuple) and last[1] < len(lines) and lines[last[1]] == line:
            pieces[-1] = (last[0], last[1] + 1)
        else:
            pieces.append((places[line], places[line] + 1) if line in places else line)
    return tuple(pieces)
