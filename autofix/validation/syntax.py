"""The built-in checks that only read a file: does it parse?"""

import json
import re
import tomllib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from autofix.patterns import matches
from autofix.validation import markdown
from autofix.validation.finding import Finding
from autofix.validation.run import Run
from autofix.workspace.git import to_bytes
from autofix.workspace.trees import Change

_JSON_STRING = r'("(?:[^"\\]|\\.)*")'


@dataclass(frozen=True, slots=True)
class Syntax:
    key: str
    """As `disable_checks` gives it."""
    name: str
    paths: tuple[str, ...]
    parse: Callable[[str, str], object]
    """Gets the text and the base's text. Raises if the text is not valid."""

    def problem(self, text: str, before: str) -> str | None:
        try:
            self.parse(text, before)
        except (ValueError, SyntaxError, YAMLError, RecursionError, MemoryError) as error:
            return " ".join(str(error).split()) or "it is nested too deep"
        return None


def _python(text: str, _: str) -> None:
    compile(to_bytes(text), "the file", "exec", dont_inherit=True)


def _fences(text: str, _: str) -> None:
    if line := markdown.unclosed_fence(text):
        raise ValueError(f"the code fence on line {line} is never closed")


def _skill(text: str, before: str) -> None:
    if markdown.opens_front_matter(text) or markdown.opens_front_matter(before):
        matter = markdown.front_matter(text)
        if matter is None:
            raise ValueError("the front matter is missing, or its `---` is never closed")
        _yaml(f"\n{matter}", "")
        if not isinstance(YAML(typ="safe").load(matter), dict):
            raise ValueError("the front matter is not a mapping of keys to values")
    _fences(text, before)


@dataclass(slots=True)
class _Mapping:
    keys: set[str | None] = field(default_factory=set)
    at_a_key: bool = True


def _yaml(text: str, _: str) -> None:
    """Checks parser events, so a project's own tags stay legal and no alias is expanded."""
    anchors, open_nodes = set(), list[_Mapping | None]()
    for event in YAML(typ="safe").parse(text.encode()):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, events.AliasEvent) and event.anchor not in anchors:
            raise ValueError(f"line {line}: *{event.anchor} names no anchor")
        if isinstance(event, events.NodeEvent):
            anchors.add(event.anchor)
            if open_nodes and (mapping := open_nodes[-1]):
                key = getattr(event, "value", None) if mapping.at_a_key else None
                if key not in (None, "<<") and key in mapping.keys:
                    raise ValueError(f"line {line}: the key {key!r} is there twice")
                mapping.keys.add(key)
                mapping.at_a_key = not mapping.at_a_key
        if isinstance(event, events.CollectionStartEvent):
            open_nodes.append(_Mapping() if isinstance(event, events.MappingStartEvent) else None)
            if len(open_nodes) > 200:
                raise ValueError(f"line {line}: nested too deep")
        elif isinstance(event, events.CollectionEndEvent):
            open_nodes.pop()


def _json(text: str, _: str) -> None:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    json.loads(to_bytes(text), parse_constant=refuse)


def _json_with_comments(text: str, _: str) -> None:
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[}\]])"):
        text = re.sub(f"{_JSON_STRING}|{extra}", r"\1", text, flags=re.DOTALL)
    _json(text, "")


def _template(text: str, before: str) -> None:
    for start, end in _TEMPLATE_MARKS:
        if text.count(start) - text.count(end) > max(before.count(start) - before.count(end), 0):
            raise ValueError(f"a {start} is never closed")


_TEMPLATE_MARKS = (("{{", "}}"), ("{%", "%}"), ("<%", "%>"))
_TEMPLATE = Syntax("template", "Template tags are closed", (), _template)
_JSONC = ("*.jsonc", "[tj]sconfig*.json", "**/.vscode/*.json", "devcontainer.json")
PYTHON = Syntax("python", "Python compiles", ("*.py", "*.pyi"), _python)
_SYNTAXES = (
    PYTHON,
    Syntax("skill", "SKILL.md front matter and fences", ("SKILL.md",), _skill),
    Syntax("markdown", "Markdown fences", ("*.md", "*.markdown", "*.mdx"), _fences),
    Syntax("yaml", "YAML parses", ("*.yaml", "*.yml"), _yaml),
    Syntax("json", "JSON with comments parses", (*_JSONC, ".eslintrc.json"), _json_with_comments),
    Syntax("json", "JSON parses", ("*.json",), _json),
    Syntax(
        "toml",
        "TOML parses",
        ("*.toml",),
        lambda text, _: tomllib.loads(text.encode().decode("utf-8-sig")),
    ),
)

# `compile` warns of the checked file's style on our standard error.
warnings.filterwarnings("ignore", module="the file")


def syntax_of(path: str) -> Syntax | None:
    name = path if "/.vscode/" in f"/{path}" else path.rpartition("/")[2]
    return next((syntax for syntax in _SYNTAXES if matches(name, syntax.paths)), None)


def is_turned_off(path: str, keys: Sequence[str]) -> bool:
    syntax = syntax_of(path)
    return bool(syntax and syntax.key in keys)


def is_template(change: Change) -> bool:
    """Whether a program fills it in before anything can parse it."""
    syntax = syntax_of(change.path)
    if not syntax or not any(start in f"{change.old} {change.new}" for start, _ in _TEMPLATE_MARKS):
        return False
    if not change.added and syntax.problem(change.old, change.old):
        return True
    is_among_templates = matches(change.path, ("templates/", "template/")) or "{{" in change.path
    return is_among_templates and syntax != PYTHON and bool(syntax.problem(change.new, change.old))


def is_broken_by(formatting: Change) -> bool:
    """Whether formatting made the file invalid, as a formatter for another language may."""
    syntax, old = syntax_of(formatting.path), formatting.old
    return bool(syntax and syntax.problem(formatting.new, old) and not syntax.problem(old, old))


def check(changes: Sequence[Change]) -> Iterator[Finding]:
    by_syntax: dict[Syntax, Finding] = {}
    for change in changes:
        if not change.deleted and not change.is_link and (syntax := syntax_of(change.path)):
            syntax = _TEMPLATE if is_template(change) else syntax
            found = by_syntax.setdefault(syntax, Finding(syntax.name, ()))
            found.covers = [*found.covers, change]
            if problem := syntax.problem(change.new, change.old):
                if not change.added and syntax.problem(change.old, change.old):
                    found.unjudged = f"{change.path} fails it on the base too"
                else:
                    found.failure = found.failure or f"{change.path}: {problem}"
                    found.run = Run(output=f"{found.run.output}{change.path}: {problem}\n")
    yield from by_syntax.values()
