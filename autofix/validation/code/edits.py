"""Finds the tokens that a change adds to a file, and those that it takes away for good."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from itertools import groupby

from tree_sitter import Node

from autofix.validation.code.source import Source, ancestors, function_name, is_token, word

_MOST_TOKENS = 2000
"""A larger hunk counts as changed throughout, since comparing it would take long."""

Line = list[Node]
Body = tuple[str, str]


@dataclass
class Edits:
    changed: list[Node] = field(default_factory=list)
    """Of the new file."""
    removed: list[Node] = field(default_factory=list)
    """Of the old file: lines that nothing takes the place of."""
    replaced: list[Node] = field(default_factory=list)
    """Of the old file: the first token of each line that the new one lacks."""


def edits(old: Source, new: Source) -> Edits:
    found, before, after = Edits(), _lines(old), _lines(new)
    hunks = list(_hunks(before, after, list(map(_words, before)), list(map(_words, after))))
    added = [_words(line) for _, lines in hunks for line in lines]
    for gone, come in hunks:
        found.changed += _changed_tokens([t for x in gone for t in x], [t for x in come for t in x])
        found.replaced += (line[0] for line in gone)
        if len(gone) > len(come):
            kept = " ".join(map(_words, come))
            for line in gone:
                if _words(line) not in kept and not get_close_matches(_words(line), added, 1):
                    found.removed += line
    if not hunks:  # Only indentation or braces differ.
        for _, come in _hunks(before, after, _as_written(old, before), _as_written(new, after)):
            found.changed += (line[0] for line in come)
    return found


def bodies(source: Source, tokens: Iterable[Node]) -> set[Body]:
    """The name and the words of each named function, or whole file, that holds such a token."""
    return {_body(source, node) for node in {n for t in tokens for n in _holders(source, t)}}


def outside(source: Source, tokens: Iterable[Node], moved: set[Body]) -> list[Node]:
    """Leaves out the tokens of a file or a function that has only been moved."""
    is_moved = cache(lambda node: _body(source, node) in moved)
    return [token for token in tokens if not any(map(is_moved, _holders(source, token)))]


def _holders(source: Source, token: Node) -> Iterator[Node]:
    functions = (node for node in ancestors(token) if node.type in source.language.functions)
    yield from (node for node in functions if node.child_by_field_name("name"))
    yield source.root


def _body(source: Source, node: Node) -> Body:
    # A token's column within its function tells whether Python's indentation has changed.
    tokens = (token for token in source.walk(node) if token and is_token(token))
    start = node.start_point.column
    words = " ".join(f"{token.start_point.column - start}{word(token)}" for token in tokens)
    return function_name(source, node), words


def _lines(source: Source) -> list[Line]:
    return [list(line) for _, line in groupby(source.tokens, lambda t: t.start_point.row)]


def _words(line: Line) -> str:
    return " ".join(map(word, line))


def _as_written(source: Source, lines: Sequence[Line]) -> list[str]:
    texts = source.data.decode(errors="replace").split("\n")
    return [texts[line[0].start_point.row].rstrip() for line in lines]


def _hunks(
    before: list[Line], after: list[Line], old: list[str], new: list[str]
) -> Iterator[tuple[list[Line], list[Line]]]:
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield before[old_start:old_end], after[start:end]


def _changed_tokens(old: list[Node], new: list[Node]) -> Iterator[Node]:
    if not (old and new) or len(old) + len(new) > _MOST_TOKENS:
        yield from new
        return
    matcher = SequenceMatcher(None, list(map(word, old)), list(map(word, new)), autojunk=False)
    for kind, _, _, start, end in matcher.get_opcodes():
        if kind == "delete":
            yield new[max(start - 1, 0)]
        elif kind != "equal":
            yield from new[start:end]
