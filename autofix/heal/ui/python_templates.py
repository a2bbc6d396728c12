"""Reads and writes the ways in which Python builds a string: f-strings, `+`, `format` and `%`."""

import ast
import re
from itertools import count

from autofix.heal.ui.locators import literal
from autofix.heal.ui.templates import Hole, Template

_FIELDS = {"{": r"(\{\{|\}\}|\{[\w.]*\})", "%": r"(%%|%(?:\(\w+\))?[sd])"}


def read(node: ast.AST) -> Template:
    match node:
        case ast.Constant(value=str(text)):
            return _of_format_string(text)
        case ast.JoinedStr():
            return [part for value in node.values for part in _of_part(value)]
        case ast.BinOp(op=ast.Add()):
            return [*_of_part(node.left), *_of_part(node.right)]
    return [Hole(ast.unparse(node), node)]


def write(template: Template, like: ast.AST) -> str | None:
    """Source for the template, in the manner of the old one. None if its values would swap."""
    holes = [part for part in template if isinstance(part, Hole)]
    if not holes:
        return literal("".join(map(str, template)))
    if isinstance(like, ast.Constant):
        numbers = [hole.number for hole in holes if hole.number]
        signs = "[{}]" if holes[0].written.startswith("{") else "%"
        parts = (
            p.written if isinstance(p, Hole) else re.sub(signs, r"\g<0>" * 2, p) for p in template
        )
        return literal("".join(parts)) if numbers == sorted(numbers) else None
    if len(template) == 1 and not isinstance(holes[0].node, ast.FormattedValue):
        return holes[0].written
    try:
        text = ast.unparse(ast.JoinedStr([_as_node(part) for part in template]))
    except ValueError:  # Python 3.11 allows no backslash in an f-string's expression.
        return None
    return f'f"{text[2:-1]}"' if '"' not in text and "'" not in text[2:-1] else text


def _of_part(node: ast.expr) -> Template:
    if isinstance(node, ast.Constant):
        return [str(node.value)]
    if isinstance(node, ast.FormattedValue):
        return [Hole(ast.unparse(node.value), node)]
    return read(node)


def _of_format_string(text: str) -> Template:
    numbers = count(1)
    for sign, pattern in _FIELDS.items():
        template: Template = []
        for place, part in enumerate(re.split(pattern, text)):
            if place % 2 == 0 or part in ("{{", "}}", "%%"):
                template.append(part[0] if place % 2 else part)
            else:
                is_positional = part in ("{}", f"{sign}s", f"{sign}d")
                template.append(Hole(part, number=next(numbers) if is_positional else 0))
        if any(isinstance(part, Hole) for part in template):
            return template
    return [text]


def _as_node(part: str | Hole) -> ast.expr:
    if isinstance(part, str):
        return ast.Constant(part)
    is_formatted = isinstance(part.node, ast.FormattedValue)
    return part.node if is_formatted else ast.FormattedValue(part.node, -1)
