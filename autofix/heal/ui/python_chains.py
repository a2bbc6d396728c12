"""Reads and writes a chain of Playwright calls in Python source."""

import ast

from autofix.heal.ui import python_templates, templates
from autofix.heal.ui.templates import Hole, Values


def chain_values(node: ast.expr, calls: list[str]) -> tuple[ast.Attribute, Values] | None:
    """If the expression ends in these calls, their first link and what its variables held."""
    link, held = None, dict[Hole, str]()
    for call in reversed(calls):
        link = node.func if isinstance(node, ast.Call) else node
        if not isinstance(link, ast.Attribute) or call.partition("(")[0] != link.attr:
            return None
        try:
            ours, theirs = _arguments(node), _arguments(ast.parse(call, mode="eval").body)
        except SyntaxError:  # An argument that has no literal, such as a pattern's flags.
            return None
        if ours.keys() != theirs.keys():
            return None
        for key, written in ours.items():
            if (values := _values(written, theirs[key])) is None:
                return None
            held |= values
        node = link.value
    return (link, held) if isinstance(link, ast.Attribute) else None


def write_call(call: str, held: Values) -> str | None:
    """The call with the variables in the place of their values. None unless it has them all."""
    if not held:
        return call
    parsed, used = ast.parse(call, mode="eval").body, set[Hole]()
    parts = []
    for key, node in _arguments(parsed).items():
        text = ast.unparse(node)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            new = templates.with_holes(node.value, held, all_of_them=False) or [node.value]
            text = python_templates.write(new, ast.JoinedStr([])) or ""
            used.update(part for part in new if isinstance(part, Hole))
        parts.append(text if isinstance(key, int) else f"{key}={text}")
    is_whole = used == held.keys() and all(parts)
    return f"{call.partition('(')[0]}({', '.join(parts)})" if is_whole else None


def _arguments(node: ast.expr) -> dict[int | str | None, ast.expr]:
    if not isinstance(node, ast.Call):
        return {}
    return {**dict(enumerate(node.args)), **{named.arg: named.value for named in node.keywords}}


def _values(written: ast.expr, given: ast.expr) -> Values | None:
    if ast.unparse(written) == ast.unparse(given):
        return {}
    if isinstance(written, ast.Constant) or not isinstance(given, ast.Constant):
        return None
    return templates.values(python_templates.read(written), str(given.value))
