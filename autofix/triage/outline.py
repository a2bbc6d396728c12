"""The outline of a plan: sections, list items and paragraphs, without its code.

Markdown settles what is code and what is a heading. The rest is read line by line, because plans
also use labels, `Step 1:` and `1、`, which Markdown takes for running text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cache
from typing import TYPE_CHECKING

from autofix.triage.wording import Role, role_of

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Headings have levels 1 to 6. A block belongs to the nearest one above it with a lower level.
_STEPS_LABEL, _LABEL, _LEAD_IN, _TEXT = 7, 8, 9, 10
_MAX_INDENT = 40

_NUMBERED = re.compile(r"[*_]*(\d+[.)][*_]*\s|\d+[、．）]|[(（]\d+[)）]|[①-⑳])")
_BULLET = re.compile(r"[-*+]\s|[•・|]")
_STEP = re.compile(r"\W*((step|phase|步骤|手順)\s*\d|第.{1,3}步)", re.IGNORECASE)
_BOLD_LINE = re.compile(r"(\*\*|__)[^*]+\1[:：]?")
_NAMED = re.compile(r"(.{1,60}?)(?:[:：]|(?<=\S)\*\*|$)[*_:：\s]*(.*)")
_TABLE_RULE = re.compile(r"\s*\|[\s|:-]+")
_COMMENT = re.compile(r"^ *<!--.*?(-->|\Z)|<!--[^\n]{0,200}?-->", re.DOTALL | re.MULTILINE)


class Kind(StrEnum):
    SECTION = auto()
    NUMBERED = auto()
    BULLET = auto()
    PARAGRAPH = auto()


@dataclass(slots=True)
class Block:
    kind: Kind
    level: int
    lines: list[str]
    role: Role | None = None
    children: list["Block"] = field(default_factory=list)

    @property
    def own_text(self) -> str:
        return "\n".join(self.lines)

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()


def without_comments(plan: str) -> str:
    return _COMMENT.sub("", plan)


def name_and_rest(line: str) -> tuple[Role | None, str]:
    """Splits `**Root cause:** the cache` into its role and what follows the label."""
    match = _NAMED.match(line)
    role = role_of(match[1]) if match and not _STEP.match(line) else None
    return role, match[2] if match and role else line


def outline(plan: str) -> Block:
    stack = [Block(Kind.SECTION, 0, [])]
    in_text = False
    for line, heading in _prose_lines(without_comments(plan)):
        if not line.strip():
            in_text = False
            continue
        for block in _blocks(line, heading):
            if in_text and block.kind == Kind.PARAGRAPH and not name_and_rest(block.lines[0])[0]:
                stack[-1].lines += block.lines
                continue
            while stack[-1].level >= block.level:
                stack.pop()
            stack[-1].children.append(block)
            stack.append(block)
            in_text = block.kind != Kind.SECTION
    return stack[0]


def _blocks(line: str, heading: int) -> Iterator[Block]:
    text = line.strip()
    indent = min(len(line) - len(line.lstrip()), _MAX_INDENT)
    role, rest = name_and_rest(text)
    # "- Steps:" names a part of the plan. "- Fix: x" and "- Fix the code" are steps.
    is_only_a_name = not rest and (len(text.split()) <= 2 or text.endswith((":", "**")))
    if heading:
        yield Block(Kind.NUMBERED if _STEP.match(text) else Kind.SECTION, heading, [text], role)
        if role == Role.STEPS and rest and heading > 1:
            yield Block(Kind.PARAGRAPH, _TEXT, [rest])
    elif _BULLET.match(text):
        names_a_part = is_only_a_name or role == Role.CONTEXT
        yield Block(Kind.BULLET, _TEXT + indent, [text], role if names_a_part else None)
    elif _NUMBERED.match(text) and not (role and _BOLD_LINE.fullmatch(text)):
        names_a_part = is_only_a_name or (role == Role.CONTEXT and not rest)
        yield Block(Kind.NUMBERED, _TEXT + indent, [text], role if names_a_part else None)
    elif _STEP.match(text) and not indent:
        yield Block(Kind.NUMBERED, _LABEL, [text])
    elif not indent and ((role and not rest) or _BOLD_LINE.fullmatch(text)):
        yield Block(Kind.SECTION, _STEPS_LABEL if role == Role.STEPS else _LABEL, [text], role)
    else:
        leads_in = not indent and text.endswith((":", "："))
        level = _LEAD_IN if leads_in else _TEXT + indent
        yield Block(Kind.PARAGRAPH, level, [text], role if role == Role.CONTEXT else None)


def _prose_lines(plan: str) -> Iterator[tuple[str, int]]:
    """Each line with its heading level, or 0. Code and the heads of tables come as blank lines."""
    lines = plan.expandtabs(4).split("\n")
    headings = {}
    tokens = _markdown().parse(plan)
    for position, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        indented_list = token.type == "code_block" and _NUMBERED.match(token.content)
        if token.type in ("fence", "code_block") and not indented_list:
            lines[start:end] = [""] * (end - start)
        elif token.type == "heading_open":
            title = tokens[position + 1].content.replace("\n", " ")
            lines[start:end] = [title] + [""] * (end - start - 1)
            headings[start] = int(token.tag[1])
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        wordless = not re.search(r"\w", line) or _TABLE_RULE.fullmatch(following)
        yield "" if wordless else re.sub(r"^(> ?)+", "", line), headings.get(number, 0)


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "text_join"])
