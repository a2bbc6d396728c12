"""Parses YAML to plain values, in one pass over ruamel's events, with limits on size and depth.

Every scalar stays text as it was written (or None), so `0039` and `1234e56` are not numbers.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

MAX_BYTES = 32 * 2**20
MAX_ISSUES = 50_000
MAX_DEPTH = 50

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_COMMENT_START = re.compile(r"(?<![ \t])[ \t]+#\S")
_NO_KEY = object()
# Valid YAML that only the slower parser reads: a bare URL in flow style, and `%YAML 1.2`.
_NEEDS_PURE_PARSER = ("found unexpected ':'", "found incompatible YAML document")

T = TypeVar("T")


class ParseError(Exception):
    """A problem at one character of the text."""

    def __init__(self, index: int, cause: str) -> None:
        self.index, self.cause = index, cause


class Anchor(NamedTuple):
    value: Any
    size: int
    height: int


@dataclass(slots=True)
class Item:
    """A member of the list of issues, and the characters that it spans."""

    value: Any
    start: int
    end: int
    flow: bool
    repeated_key: str | None


@dataclass(slots=True)
class Tree:
    value: Any = None
    items: list[Item] | None = None
    """None if there is no list of issues."""
    anchors: dict[str, Anchor] = field(default_factory=dict)
    aliased: set[str] = field(default_factory=set)
    warnings: list[tuple[int, str]] = field(default_factory=list)


@dataclass(slots=True)
class _Collection:
    """A mapping or list whose end has not come yet."""

    value: Any
    event: Any
    expansion: int
    key: Any = _NO_KEY
    height: int = 0


def read_events(text: str, reader: Callable[[Iterator[Any]], T]) -> T:
    try:
        return reader(iter(CParser(text).get_event, None))
    except MarkedYAMLError as error:
        if error.problem not in _NEEDS_PURE_PARSER:
            raise
        try:
            return reader(YAML(typ="safe", pure=True).parse(text))
        except (AssertionError, OverflowError, ValueError):
            # It raises these for an unknown version of YAML, or an escape that is no character.
            raise error from None


def build(text: str, anchors: dict[str, Anchor] | None = None) -> Tree:
    """Parses the text. If it is only part of a file, `anchors` are those defined outside it."""
    return read_events(text, lambda events: _build(events, text, Tree(anchors=dict(anchors or {}))))


def _build(events: Iterator[Any], text: str, tree: Tree) -> Tree:
    comments = {match.start() for match in _COMMENT_START.finditer(text)}
    stack: list[_Collection] = []
    issues: _Collection | None = None
    items: list[Item] = []
    expansion = 0  # the characters that aliases have stood for so far
    repeated: str | None = None
    for previous, event in pairwise(events):
        kind, first, height, before = type(event), event, 0, expansion
        if kind is ScalarEvent:
            value = event.value
            if event.tag and event.tag.startswith("!"):
                warning = 'YAML drops a first word that starts with "!". Put the value in quotes.'
                tree.warnings.append((event.start_mark.index, warning))
            if not event.style:
                if value in _NULLS and not event.tag:
                    value = None
                # The parsers mark an empty value in different places: it is after the colon.
                end = event.end_mark.index if event.value else previous.end_mark.index + 1
                if end in comments:
                    warning = 'YAML drops the "#" and all after it. Put the value in quotes.'
                    tree.warnings.append((end, warning))
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            _check_depth(len(stack) + 1, event)
            stack.append(_Collection({} if kind is MappingStartEvent else [], event, expansion))
            holds_issues = len(stack) == 1 or (len(stack) == 2 and stack[0].key == "issues")
            if holds_issues and kind is SequenceStartEvent:
                issues, tree.items = stack[-1], items
            continue
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            done = stack.pop()
            value, first, height, before = done.value, done.event, done.height + 1, done.expansion
            if kind is MappingEndEvent and "<<" in value:
                value = _merged(value, first)
        elif kind is AliasEvent:
            if event.anchor not in tree.anchors:
                cause = f"no anchor &{event.anchor} ends above this alias. Quote it if it is text."
                raise ParseError(event.start_mark.index, cause)
            value, size, height = tree.anchors[event.anchor]
            tree.aliased.add(event.anchor)
            expansion += size
            _check_depth(len(stack) + height, event)
            if len(text) + expansion > MAX_BYTES:
                raise ParseError(event.start_mark.index, "aliases expand past the limit of 32 MiB")
        else:
            continue

        if first.anchor and kind is not AliasEvent:
            size = event.end_mark.index - first.start_mark.index + expansion - before
            tree.anchors[first.anchor] = Anchor(value, size, height)
        if not stack:
            if value is not None and tree.value is not None:
                cause = 'a second YAML document starts here. Remove the "---" above it.'
                raise ParseError(first.start_mark.index, cause)
            tree.value = tree.value if value is None else value
            continue

        parent = stack[-1]
        if height > parent.height:
            parent.height = height
        if parent is issues:
            flow = kind is AliasEvent or bool(getattr(first, "flow_style", False))
            items.append(Item(value, first.start_mark.index, event.end_mark.index, flow, repeated))
            repeated = None
            if len(items) > MAX_ISSUES:
                raise ParseError(first.start_mark.index, f"over the limit of {MAX_ISSUES:,} issues")
        elif type(parent.value) is list:
            parent.value.append(value)
        elif parent.key is not _NO_KEY:
            parent.value[parent.key], parent.key = value, _NO_KEY
        else:
            parent.key = value if type(value) is str else f"?{len(parent.value)}"
            if parent.key in parent.value:
                repeated = parent.key
                if not any(outer is issues for outer in stack):
                    cause = f"the key {repeated!r} is there twice. Keep one."
                    raise ParseError(first.start_mark.index, cause)
    return tree


def _check_depth(depth: int, event: Any) -> None:
    if depth > MAX_DEPTH:
        raise ParseError(event.start_mark.index, f"nested deeper than the limit of {MAX_DEPTH}")


def _merged(mapping: dict[str, Any], event: Any) -> dict[str, Any]:
    sources = mapping.pop("<<")
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise ParseError(event.start_mark.index, '"<<" takes a mapping, or a list of mappings')
        for key, value in source.items():
            mapping.setdefault(key, value)
    return mapping
