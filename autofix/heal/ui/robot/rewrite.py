"""Finds where a healed locator is written in Robot Framework's files, and writes the new one."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from robot.api import Token, get_tokens
from robot.utils import escape, normalize, unescape

from autofix.heal.ui import rewrite as python
from autofix.heal.ui import templates
from autofix.heal.ui.edits import CannotRewrite, Edit, Source
from autofix.heal.ui.store import Rewrite
from autofix.heal.ui.templates import Hole, Template
from autofix.model import digest
from autofix.workspace.git import to_bytes

SUFFIXES = (".robot", ".resource")
_NAMED = re.compile(r"([\w ]+|\$\{[\w ]+\})=")


@dataclass(frozen=True)
class _Place:
    source: Source
    token: Any
    start: int
    """Where the value starts in the token, after any `name=`."""
    template: Template
    is_used: bool
    relevance: tuple[bool, ...]

    def edit(self, text: str) -> Edit:
        mark = "\ufeff" if self.source.text.startswith("\ufeff") else ""
        lines = self.source.text.removeprefix(mark).splitlines(keepends=True)
        row, column = self.token.lineno - 1, self.token.col_offset + self.start
        start = len(to_bytes(mark + "".join(lines[:row]) + lines[row][:column]))
        end = start + len(to_bytes(self.token.value[self.start :]))
        return Edit(self.source.path, start, end, text)


def edits(rewrite: Rewrite, sources: list[Source]) -> list[Edit]:
    places = [p for s in sources if s.path.endswith(SUFFIXES) for p in _places(s, rewrite)]
    written = [place for place in places if place.template == [rewrite["text"]]]
    built = [place for place in places if place.is_used and templates.has_words(place.template)]
    if not (places := [p for p in written if p.is_used] or built or written):
        return python.edits(rewrite, [s for s in sources if s.path.endswith(".py")])  # Variables.
    strongest = max(place.relevance for place in places)
    best = [place for place in places if place.relevance == strongest]
    if len(best) > 1 and not strongest[0]:
        where = ", ".join(f"{place.source.path}:{place.token.lineno}" for place in best[:4])
        raise CannotRewrite(
            f"it is written in several places ({where}), and nothing tells which ran"
        )
    return [place.edit(_new_text(place.template, rewrite)) for place in best]


def _new_text(template: Template, rewrite: Rewrite) -> str:
    values = templates.values(template, rewrite["text"]) or {}
    for option in templates.options(rewrite, values):
        if (new := templates.with_holes(option["selector"], values)) is not None:
            return "".join(p.written if isinstance(p, Hole) else _escape(p) for p in new)
    raise templates.cannot_keep(values)


def _escape(text: str) -> str:
    """An `=` needs no escape, since no argument's name holds the colon that comes before it."""
    return re.sub(r"(?<= )([ |])", r"\\\1", escape(text).replace("\\=", "="))


def _places(source: Source, rewrite: Rewrite) -> Iterator[_Place]:
    used = {normalize(name, ignore="_") for name in rewrite["names"]}
    ran = [statement[1:] for statement in rewrite["statements"] if statement[0] == source.path]
    for owner, tokens in _statements(source):
        arguments = [token for token in tokens if token.type == Token.ARGUMENT]
        key = digest([token.value for token in arguments])
        # A suite's setup or a template's row is written outside the test that runs it.
        has_run = any(key == other and owner in (name, "") for name, other in ran)
        defined = [t.value for t in tokens if t.type in (Token.VARIABLE, Token.ASSIGN)]
        for token in arguments:
            named = _NAMED.match(token.value)
            names = re.findall(r"\w[\w ]*", " ".join([*defined, named[1] if named else ""]))
            is_named = any(normalize(name, ignore="_") in used for name in names)
            for start in (0, named.end()) if named else (0,):
                template = _template(token.value[start:])
                is_a_locator = has_run or is_named or re.search("[:=/]", rewrite["text"])
                if is_a_locator and templates.values(template, rewrite["text"]) is not None:
                    relevance = (has_run, is_named, bool(defined), bool(ran))
                    yield _Place(source, token, start, template, has_run or is_named, relevance)
                    if has_run and template == [rewrite["text"]]:
                        break
            else:
                continue
            break  # A later argument that says the same is the text to type.


def _statements(source: Source) -> Iterator[tuple[str, list[Any]]]:
    """Yields each statement's tokens, with the name of its test or keyword."""
    owner, tokens = "", list[Any]()
    for token in get_tokens(io.StringIO(source.text.removeprefix("\ufeff"), newline="")):
        if token.type in (Token.TESTCASE_NAME, Token.KEYWORD_NAME):
            owner = token.value
        elif token.type in Token.HEADER_TOKENS:
            owner = ""
        elif token.type == Token.EOS:
            yield owner, tokens
            tokens = []
        else:
            tokens.append(token)


def _template(cell: str) -> Template:
    parts = Token(Token.ARGUMENT, cell, 1, 0).tokenize_variables()
    return [Hole(p.value) if p.type == Token.VARIABLE else unescape(p.value) for p in parts]
