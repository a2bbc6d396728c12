"""Puts a probe before statements: a call that marks a file when the statement is reached.

The project needs no coverage tool for that, and a probe works through any build or subprocess.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from tree_sitter import Node

from autofix.validation.code.languages import GO, PYTHON
from autofix.validation.code.source import Source, ancestors, attributes, function_name, parse, text
from autofix.workspace.git import to_bytes, to_text

_ONLY_FOR_TYPES = re.compile(r"if (?:\w+\.)?TYPE_CHECKING:|(?:pub\S* )?const (?:unsafe )?fn ")
_DECLARES_NO_VALUE = re.compile(
    r"export (?:default )?(?:type|interface|declare|(?:const )?enum|[*{])"
)
_MISSING_MODULE = re.compile(r"except (?:ImportError|ModuleNotFoundError):")
_ABSTRACT = re.compile(r"raise NotImplementedError")


@dataclass(frozen=True, slots=True)
class Site:
    """A place for a probe."""

    start: int
    end: int
    form: str
    """What takes the place of the bytes between those two, which are CODE."""
    line: int
    function: str
    code: str


def sites(source: Source, tokens: Iterable[Node]) -> dict[Site | None, set[int]]:
    """The lines of these tokens, by the probe that tells whether they run. None has no probe."""
    found: dict[Site | None, set[int]] = {}
    for token in tokens:
        found.setdefault(_site(source, token), set()).add(token.start_point.row + 1)
    return found


def with_probes(source: Source, marks: Mapping[Site, Path]) -> str:
    insertions: list[tuple[int, int, str]] = []
    for site, mark in marks.items():
        probe = source.language.probe.replace("FLAG", _flag(mark))
        probe = probe.replace("PATH", json.dumps(str(mark), ensure_ascii=False))
        before, _, after = site.form.partition("CODE")
        # Where two meet, one ends before the next begins, and the outer one is outermost.
        insertions += [(site.start, len(source.data) - site.end, before.replace("PROBE", probe))]
        insertions += [(site.end, -site.start - 1, after)]
    if marks and source.language is GO:
        package = next(node for node in source.root.children if node.type == "package_clause")
        imports = '; import autofixSyscall "syscall"; import autofixSync "sync"'
        flags = "".join(f"\nvar {_flag(mark)} autofixSync.Once\n" for mark in marks.values())
        insertions += [(package.end_byte, 0, imports), (len(source.data), 0, flags)]
    data = source.data
    for offset, _, inserted in sorted(insertions, reverse=True):
        data = data[:offset] + to_bytes(inserted) + data[offset:]
    return to_text(data)


def _flag(mark: Path) -> str:
    return f"autofixProbe{mark.name}"


def _site(source: Source, token: Node) -> Site | None:
    language, chain = source.language, [token, *ancestors(token)]
    for node in chain[:-1]:
        start = to_text(source.data[node.start_byte : node.start_byte + 40])
        if node.type in language.never_run or _ONLY_FOR_TYPES.match(start):
            return None
        if _DECLARES_NO_VALUE.match(start) or _is_a_fallback_import(node):
            return None
    for node, parent in pairwise(chain):
        field = parent.field_name_for_child(parent.children.index(node)) or ""
        if node.is_named and (form := language.wrappers.get(f"{parent.type}.{field}")):
            return _at(source, node, node.start_byte, form)
        if node.is_named and parent.type in language.blocks and field != "value":
            return _before(source, node)
        if parent.type in (*language.functions, *language.branches):
            body = parent.child_by_field_name("body") or parent.named_children[-1]
            first = next((n for n in source.walk(body) if n and not n.child_count), None)
            if node != body and first:
                return _site(source, first)
            if parent.type in language.functions:
                return None
    return None


def _is_a_fallback_import(node: Node) -> bool:
    """It is for other versions than the installed ones, so no test here could reach it."""
    if node.type in ("import_statement", "import_from_statement") and node.parent:
        node = node.parent.parent or node
    elif not all(part.type.startswith(("import", "comment")) for part in _handler(node)):
        return False
    return node.type == "except_clause" and bool(_MISSING_MODULE.match(text(node)))


def _handler(node: Node) -> list[Node]:
    return node.named_children[-1].named_children if node.type == "except_clause" else []


def _before(source: Source, statement: Node) -> Site | None:
    if source.language is PYTHON:
        if _ABSTRACT.match(text(statement)) and not statement.prev_named_sibling:
            return None
        line = source.data[
            statement.start_byte - statement.start_point.column : statement.start_byte
        ]
        is_compound = statement.type.endswith("definition") or any(
            child.type == "block" for child in statement.children
        )
        gap = "\n" + to_text(line).lstrip("\ufeff") if is_compound else "; "
        return _at(source, statement, statement.start_byte, f"PROBE{gap}CODE")
    # In Rust, the probe must not take a statement's attributes, and is compiled only if it is.
    own = attributes(statement)
    conditions = "".join(text(one) for one in own if text(one).startswith("#[cfg("))
    start = own[-1].start_byte if own else statement.start_byte
    end = "" if source.language.probe.endswith("}") else ";"
    return _at(source, statement, start, f"{conditions}PROBE{end} CODE")


def _at(source: Source, node: Node, start: int, form: str) -> Site:
    line, code = node.start_point.row + 1, text(node).partition("\n")[0].strip()
    return Site(start, node.end_byte, form, line, function_name(source, node), code)


def with_text_in_a_comment(path: str, content: str, other: str) -> str:
    """The content, in which a search also finds all of the other text.

    So does one in the source of a single function, which Python and JavaScript can ask for.
    """
    if not (source := parse(path, content)):
        return content
    start, end = source.language.block_comment

    def comment(text: str) -> str:
        harmless = text.replace(end, " ").replace("/*", " ").replace("\ufeff", "")
        return f"{start}\n{harmless}\n{end}"

    data, others = source.data, parse(path, other)
    theirs = {name: text(node) for name, node, _ in _functions(others)} if others else {}
    for name, node, body in sorted(_functions(source), key=lambda one: -one[2].end_byte):
        if theirs.get(name, text(node)) != text(node):
            place, inserted = body.end_byte - 1, comment(theirs[name])
            if source.language is PYTHON:
                indent = data[body.start_byte - body.start_point.column : body.start_byte]
                gap = "; " if indent.strip() else f"\n{to_text(indent)}"
                place, inserted = body.end_byte, gap + inserted
            data = data[:place] + to_bytes(inserted) + data[place:]
    return f"{to_text(data)}\n{comment(other)}\n"


def _functions(source: Source) -> Iterator[tuple[tuple[str, ...], Node, Node]]:
    """The outermost ones with a block: the names that lead to each, itself, and its block."""
    pending: list[tuple[tuple[str, ...], Node]] = [((), source.root)]
    while pending:
        names, node = pending.pop()
        body = node.child_by_field_name("body")
        if node.type not in source.language.functions:
            own = text(node.child_by_field_name("name"))
            pending += (((*names, own) if own else names, child) for child in node.named_children)
        elif body and body.type in ("block", "statement_block"):
            yield (*names, function_name(source, node)), node, body
