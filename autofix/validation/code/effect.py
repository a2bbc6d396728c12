"""Tells a change that can alter what a program does from one that cannot."""

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from autofix.validation.code.source import Source, is_token, parse, text, word
from autofix.workspace.trees import Change

_PROSE_AND_DATA = re.compile(r"markup|data|configs|text|special|html|css|templates|make|diff")
_IMPORTS = ("import_statement", "import_from_statement")
_ASSIGNMENTS = ("expression_statement", "lexical_declaration", "variable_declaration")
_FUNCTIONS = ("function_definition", "function_declaration", "function_item")
_STUB = re.compile(r"(?:[\s{}]|(?:#|//|raise NotImplementedError).*+|pass|\.\.\.|todo!\(\);?)*+")
_PLAIN_ASSIGNMENT = re.compile(r"(?:(?:let|const|var) )?(\w+) = ([\w.]+|(['\"]).*\3|\[\]|\{\});?")


def has_effect(change: Change) -> bool:
    """False only if comments, layout, local names or statements that do nothing are all it is."""
    if not (change.added or change.deleted) and change.old_mode != change.new_mode:
        return True
    old, new = parse(change.path, change.old), parse(change.path, change.new)
    if change.path.endswith("__init__.py") and (change.added or change.deleted):
        return True
    if old and new:
        is_package = change.path.endswith("__init__.py")
        return list(_meaning(old, is_package)) != list(_meaning(new, is_package))
    words = _words(change.path, change.old)
    return words is None or words != _words(change.path, change.new)


def is_code(path: str) -> bool:
    return _words(path, "") is not None


def _meaning(source: Source, is_package: bool) -> Iterator[str]:
    """The tree as a flat list. A function's own variables are numbered."""
    uses = Counter(text(token) for token in source.tokens)
    open_nodes: list[tuple[Node, dict[str, str]]] = []
    skip_to = 0
    for node in source.walk(source.root):
        if node is None:
            closed, _ = open_nodes.pop()
            if closed.end_byte > skip_to and closed.type != "parenthesized_expression":
                yield "\0"
            continue
        outer, names = open_nodes[-1] if open_nodes else (node, {})
        if _does_nothing(node, uses, is_package):
            skip_to = max(skip_to, node.end_byte)
        is_shown = node.start_byte >= skip_to
        if not is_token(node):
            if node.type in source.language.functions:
                names = _with_variables(source, node, names)
            open_nodes.append((node, names))
            if is_shown and node.type != "parenthesized_expression":
                yield node.type
        elif is_shown and (node.is_named or outer.type != "parenthesized_expression"):
            yield names.get(text(node), text(node)) if node.type == "identifier" else word(node)


def _does_nothing(node: Node, uses: Counter[str], is_package: bool) -> bool:
    if node.type in _ASSIGNMENTS and (plain := _PLAIN_ASSIGNMENT.fullmatch(text(node))):
        is_inner = node.parent and node.parent.parent and "class" not in node.parent.parent.type
        is_unused = uses[plain[1]] == 1 and (is_inner or re.match(r"_[a-z]|_$", plain[1]))
        return bool(is_unused) or plain[1] == plain[2]
    if node.type in _FUNCTIONS and node.parent and not node.parent.parent:
        is_stub = _STUB.fullmatch(text(node.child_by_field_name("body")))
        return bool(is_stub) and uses[text(node.child_by_field_name("name"))] == 1
    # Importing a module of the project may register something, or offer a name to others.
    if node.type in _IMPORTS and not is_package:
        plain = re.fullmatch(r"import (os|sys|re|math|json|time|logging|typing)", text(node))
        return bool(plain) and uses[text(node).split()[1]] == 1
    return False


def _with_variables(source: Source, function: Node, outer: dict[str, str]) -> dict[str, str]:
    names, fields = dict(outer), source.language.declarations
    parameters = re.findall(r"\w+", text(function.child_by_field_name("parameters")))
    if not re.search(r"\b(?:global|nonlocal|locals)\b", text(function)):
        for node in source.walk(function):
            if node and node.type in fields:
                name = text(node.child_by_field_name(fields[node.type]))
                if name.isidentifier() and name not in parameters:
                    names.setdefault(name, f"\0{len(names)}")
    return names


def _words(path: str, content: str) -> list[str] | None:
    """The code of any other programming language, less its comments. None for other files."""
    from pygments.lexers import find_lexer_class_for_filename
    from pygments.token import Comment

    lexer = find_lexer_class_for_filename(path.rpartition("/")[2])
    if not lexer or _PROSE_AND_DATA.fullmatch(lexer.__module__.rpartition(".")[2]):
        return None
    kept = (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)
    tokens = lexer().get_tokens(content)
    code = "".join(part for kind, part in tokens if kind[:1] != Comment or kind in kept)
    return [line.rstrip() for line in code.splitlines() if line.strip()]
