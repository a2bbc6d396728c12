"""The `${{ }}` of GitHub Actions, as far as they can be worked out elsewhere."""

import ast
import re
from collections.abc import Callable, Mapping

EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
Values = Mapping[str, str]
"""By dotted name, in lower case. If `matrix` is a name, a missing `matrix.x` is empty."""

_TOKEN = re.compile(r"'((?:[^']|'')*)'|([\w.-]+)(\()?|&&|\|\||!(?!=)")
_OPERATORS = {"&&": " and ", "||": " or ", "!": "~"}
_FALSE = ("", "false", "0")
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "format": str.format,
    "contains": lambda text, part: part.lower() in text.lower(),
    "startswith": lambda text, start: text.lower().startswith(start.lower()),
    "endswith": lambda text, end: text.lower().endswith(end.lower()),
    **dict.fromkeys(("success", "always"), lambda: True),
    **dict.fromkeys(("failure", "cancelled"), lambda: False),
}


def fill(text: str, values: Values) -> str:
    """Replaces each expression by its value. One that only Actions knows stays as written."""

    def filled(found: re.Match[str]) -> str:
        try:
            source = _TOKEN.sub(_as_python, found[1])
            return _value(ast.parse(f"({source})", mode="eval").body, values)
        except (SyntaxError, LookupError, TypeError, ValueError, AttributeError, RecursionError):
            return found[0]

    return EXPRESSION.sub(filled, text)


def holds(condition: str, values: Values) -> bool:
    """Whether an `if:` is known to be true."""
    value = fill(condition if "${{" in condition else f"${{{{ {condition} }}}}", values).strip()
    return value not in _FALSE and "${{" not in value


def _as_python(token: re.Match[str]) -> str:
    text, word, call = token.groups()
    if word:
        return f"{word.lower()}(" if call else f"[{word.lower()!r}]"
    return _OPERATORS.get(token[0]) or repr(text.replace("''", "'"))


def _value(node: ast.expr, values: Values) -> str:
    result: object
    match node:
        case ast.Constant(str(text)):
            result = text
        case ast.List([ast.Constant(str(word))]):
            result = _look_up(word, values)
        case ast.BoolOp(operator, operands):
            for operand in operands:
                result = _value(operand, values)
                if (result in _FALSE) == isinstance(operator, ast.And):
                    break
        case ast.UnaryOp(ast.Invert(), operand):
            result = _value(operand, values) in _FALSE
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as comparison], [right]):
            same = _value(left, values).lower() == _value(right, values).lower()
            result = same == isinstance(comparison, ast.Eq)
        case ast.Call(ast.Name(name), arguments):
            result = _FUNCTIONS[name](*(_value(argument, values) for argument in arguments))
        case _:
            raise ValueError
    return result if isinstance(result, str) else str(result).lower()


def _look_up(word: str, values: Values) -> str:
    if word in ("true", "false") or word[0].isdigit():
        return word
    if word == "null" or (word not in values and word.partition(".")[0] in values):
        return ""
    if "${{" in values[word]:
        raise KeyError(word)
    return values[word]
