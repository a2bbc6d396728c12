"""One file as a syntax tree, and as the tokens that can change what it does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import import_module

import tree_sitter
from tree_sitter import Node

from autofix.validation.code.languages import PYTHON, Language, language_of
from autofix.workspace.git import to_bytes, to_text

_LAYOUT = ("{", "}", ";", ",", "\n", "\0", "line_continuation", "empty_statement", "pass_statement")
_LITERALS = ("string", "concatenated_string", "integer", "number", "none", "true", "ellipsis")
_DIRECTIVE = re.compile(r"#!/|//go:|// \+build|//export |(?s:/[/*].*#include)")
_TEST_ATTRIBUTE = re.compile(r"#\[(?:cfg\((?:all\()?test\b|[\w:]*test\b)")


@dataclass(frozen=True, eq=False)
class Source:
    language: Language
    data: bytes
    root: Node

    @cached_property
    def tokens(self) -> list[Node]:
        return [node for node in self.walk(self.root) if node and is_token(node)]

    def walk(self, top: Node) -> Iterator[Node | None]:
        """Each node, then its children, then None. Leaves out comments, layout and tests."""
        pending: list[Node | None] = [top]
        while pending:
            node = pending.pop()
            if node and self._is_left_out(node):
                continue
            yield node
            if node and not is_token(node):
                pending += [None, *reversed(node.children)]

    def _is_left_out(self, node: Node) -> bool:
        kind = node.type
        if kind.endswith("comment"):
            return not _DIRECTIVE.match(text(node))
        if kind == "expression_statement" and self.language is PYTHON:  # As a docstring is.
            return all(child.type in _LITERALS for child in node.children)
        if kind in ("function_item", "mod_item", "attribute_item"):
            return has_test_attribute(node)
        return kind in _LAYOUT or node.start_byte == node.end_byte


@lru_cache(maxsize=32)
def parse(path: str, content: str) -> Source | None:
    """None if the language is not known, or its grammar cannot read the file."""
    if not (language := language_of(path)):
        return None
    data = to_bytes(content)
    root = tree_sitter.Parser(_grammar(language.grammar)).parse(data).root_node
    return None if root.has_error else Source(language, data, root)


@cache
def _grammar(name: str) -> tree_sitter.Language:
    module, _, function = name.partition(".")
    return tree_sitter.Language(getattr(import_module(module), function)())


def text(node: Node | None) -> str:
    return to_text(node.text or b"") if node else ""


def is_token(node: Node) -> bool:
    kind = node.type
    return not node.child_count or kind == "string" or kind.endswith(("string_literal", "comment"))


def word(token: Node) -> str:
    """Its text, with the quotes and line endings that a formatter may choose."""
    written = text(token).replace("\r\n", "\n")
    if token.type == "string":
        return re.sub(r"^([a-zA-Z]*)'(?!')(.*)'$", r'\1"\2"', written)
    return written


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)


def attributes(node: Node) -> list[Node]:
    """Those of a Rust item or statement, which stand beside it in the tree. Nearest first."""
    found = []
    while (before := node.prev_named_sibling) and before.type.endswith(
        ("attribute_item", "comment")
    ):
        found += [before] if before.type == "attribute_item" else []
        node = before
    return found


def has_test_attribute(node: Node) -> bool:
    return any(_TEST_ATTRIBUTE.match(text(one)) for one in (node, *attributes(node)))


def function_name(source: Source, node: Node) -> str:
    """Of the nearest named function that holds the node."""
    for outer in (node, *ancestors(node)):
        if outer.type in source.language.functions:
            holder = outer.parent or outer
            for named, field in ((outer, "name"), *((holder, f) for f in ("name", "key", "left"))):
                if name := text(named.child_by_field_name(field)):
                    return name.rpartition(".")[2]
    return ""
