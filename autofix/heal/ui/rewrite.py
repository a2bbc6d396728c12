"""Finds where a healed locator is written in Python source, and writes the new one there."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from autofix.heal.ui.call_stack import referenced_name, statement_key
from autofix.heal.ui.locators import SELENIUM_BYS, literal
from autofix.heal.ui.store import Rewrite
from autofix.workspace.git import to_bytes, to_text


class CannotRewrite(Exception):
    """The locator cannot be rewritten in the source. The text says why."""


@dataclass(frozen=True, order=True)
class Edit:
    path: str
    start: int
    end: int
    """In bytes."""
    text: str


@dataclass(frozen=True)
class Source:
    path: str
    text: str

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        with suppress(SyntaxError, ValueError, RecursionError):
            tree = ast.parse(self.text.removeprefix("\ufeff"))
            return {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        return {}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def offset(self, line: int, column: int) -> int:
        bom = 3 if line == 1 and self.text.startswith("\ufeff") else 0
        return sum(map(len, to_bytes(self.text).splitlines(True)[: line - 1])) + bom + column

    def end(self, node: Any) -> int:
        return self.offset(node.end_lineno, node.end_col_offset)

    def replace(self, node: ast.expr, text: str) -> Edit:
        return Edit(self.path, self.offset(node.lineno, node.col_offset), self.end(node), text)


class _Relevance(NamedTuple):
    """Signs that a place holds the locator of the call that failed, the strongest first."""

    is_used: bool
    class_is_used: bool
    has_edits: bool
    statement_ran: bool
    function_ran: bool
    file_ran: bool


@dataclass(frozen=True)
class _Place:
    source: Source
    node: ast.expr
    edits: list[Edit]
    """Empty for a bare string, whose edit depends on how it is used."""

    @cached_property
    def names(self) -> set[str]:
        """The names that refer to it: its variable, its key, or the function that returns it."""
        names, inner = set(), self.node
        for node in self.source.ancestors(self.node):
            match node:
                case ast.Dict() if inner in node.values:
                    names.add(getattr(node.keys[node.values.index(inner)], "value", None))
                case ast.Assign():
                    names |= set(map(referenced_name, node.targets))
                case ast.AnnAssign():
                    names.add(referenced_name(node.target))
                case ast.FunctionDef() if isinstance(inner, ast.Return):
                    names.add(node.name)
            inner = node  # type: ignore[assignment]
        return {name for name in names if isinstance(name, str)}

    def relevance(self, rewrite: Rewrite) -> _Relevance:
        ancestors = list(self.source.ancestors(self.node))
        path, names = self.source.path, rewrite["names"]
        function = next((n.name for n in ancestors if isinstance(n, ast.FunctionDef)), "<module>")
        owner = next((n.name for n in ancestors if isinstance(n, ast.ClassDef)), "")
        key = statement_key(next(node for node in ancestors if isinstance(node, ast.stmt)))
        ran = [path, function, key] in rewrite["statements"]
        return _Relevance(
            is_used=ran or not self.names.isdisjoint(names),
            class_is_used=ran or owner in names or f"class {owner}" in names,
            has_edits=bool(self.edits),
            statement_ran=ran,
            function_ran=any([path, function] == each[:2] for each in rewrite["statements"]),
            file_ran=any(path == each[0] for each in rewrite["statements"]),
        )


def edits(rewrite: Rewrite, sources: list[Source]) -> list[Edit]:
    sought = rewrite["text"] or rewrite["calls"][0]
    word = max(re.findall(r"[A-Za-z0-9_]+", sought), key=len, default="")
    places = [p for s in sources if word in s.text for p in _places(s, rewrite)]
    # A plain word, such as an id, may be there for any reason.
    is_selector = bool(re.search(r"[#.\[/=]", rewrite["text"] or ""))
    places = [
        p for p in places if p.relevance(rewrite).is_used or p.edits or (is_selector and p.names)
    ]
    if not places:
        raise CannotRewrite("it is not written out in a Python file, but put together at run time")
    strongest = max(place.relevance(rewrite) for place in places)
    best = [place for place in places if place.relevance(rewrite) == strongest]
    if len(best) > 1 and not strongest.statement_ran:
        where = ", ".join(f"{place.source.path}:{place.node.lineno}" for place in best[:4])
        raise CannotRewrite(
            f"it is written in several places ({where}), and nothing tells which ran"
        )
    return [edit for place in best for edit in place.edits or _edit_string(place, rewrite, sources)]


def apply(source: Source, changes: Iterable[Edit]) -> str:
    data = to_bytes(source.text)
    for edit in sorted({edit for edit in changes if edit.path == source.path}, reverse=True):
        data = data[: edit.start] + to_bytes(edit.text) + data[edit.end :]
    return to_text(data)


def _places(source: Source, rewrite: Rewrite) -> Iterator[_Place]:
    for node, parent in source.parents.items():
        if isinstance(node, ast.Constant) and rewrite["text"] and node.value == rewrite["text"]:
            if by := _by_of(node, source):
                if "by" in rewrite and _is_by(by, rewrite["by"]):
                    value = source.replace(node, literal(rewrite["pair"][1]))
                    yield _Place(source, node, [_new_by(source, by, rewrite), value])
            elif _may_be_a_locator(node, parent):
                yield _Place(source, node, [])
        elif isinstance(node, ast.expr) and (first := _chain(node, rewrite.get("calls", []))):
            start = source.end(first) - len(first.attr)
            yield _Place(
                source, node, [Edit(source.path, start, source.end(node), rewrite["shown"])]
            )


def _chain(node: ast.expr, calls: list[str]) -> ast.Attribute | None:
    """Returns the first link, if the expression ends in exactly these calls."""
    link = None
    for call in reversed(calls):
        link = node.func if isinstance(node, ast.Call) else node
        if not isinstance(link, ast.Attribute) or not call.startswith(link.attr):
            return None
        name = ast.Name(link.attr)
        written = ast.Call(name, node.args, node.keywords) if isinstance(node, ast.Call) else name
        try:
            if ast.unparse(written) != ast.unparse(ast.parse(call)):
                return None
        except SyntaxError:  # An argument that has no literal, such as another locator.
            return None
        node = link.value
    return link if isinstance(link, ast.Attribute) else None


def _may_be_a_locator(node: ast.Constant, parent: ast.AST) -> bool:
    match parent:
        case ast.Call(func=function, args=[first, *_]):
            return first is node and referenced_name(function) != "send_keys"
        case ast.keyword(arg=name):
            return name in ("selector", "locator")
        case ast.Dict():
            return node in parent.values
    return isinstance(parent, ast.Assign | ast.AnnAssign | ast.Return | ast.Tuple | ast.List)


def _edit_string(place: _Place, rewrite: Rewrite, sources: list[Source]) -> list[Edit]:
    """Rewrites a bare string, and Selenium's `By` wherever it stands beside the string's name."""
    source, ran = place.source, {statement[0] for statement in rewrite["statements"]}
    bys = [
        _new_by(other, by, rewrite)
        for other in sources
        if "by" in rewrite and (other.path in ran or other is source)
        for node in other.parents
        if referenced_name(node) in place.names
        if (by := _by_of(node, other)) and _is_by(by, rewrite["by"])
    ]
    if bys:
        return [*bys, source.replace(place.node, literal(rewrite["pair"][1]))]
    if not rewrite["selector"]:
        raise CannotRewrite(f"it is looked up by {rewrite['by']} elsewhere, and no longer has one")
    return [source.replace(place.node, literal(rewrite["selector"]))]


def _by_of(node: ast.AST, source: Source) -> ast.expr | None:
    """The `By` that stands before it, in a call or a pair."""
    parent = source.parents[node]
    if isinstance(parent, ast.keyword):
        parent = source.parents[parent]
    row = list(getattr(parent, "elts", []))
    if isinstance(parent, ast.Call):
        row = [*parent.args, *(keyword.value for keyword in parent.keywords)]
    before: ast.expr | None = row[row.index(node) - 1] if node in row[1:] else None
    return before if before and any(_is_by(before, kind) for kind in SELENIUM_BYS) else None


def _is_by(node: ast.expr, kind: str) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr == kind.upper().replace(" ", "_")
    return isinstance(node, ast.Constant) and node.value == kind


def _new_by(source: Source, node: ast.expr, rewrite: Rewrite) -> Edit:
    kind = rewrite["pair"][0]
    if isinstance(node, ast.Attribute):
        return source.replace(node, f"{ast.unparse(node.value)}.{kind.upper().replace(' ', '_')}")
    return source.replace(node, literal(kind))
