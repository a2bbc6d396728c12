"""Finds a plan's steps, and tells whether they say what to change."""

import re
from collections.abc import Iterator
from dataclasses import replace

from autofix.triage import wording
from autofix.triage.outline import Block, Kind, name_and_rest, outline, without_comments
from autofix.triage.wording import Role, is_placeholder_text, orders_research, research_word

_ITEMS = (Kind.NUMBERED, Kind.BULLET)
_MARKED = re.compile(r"^\s*#|\*\*|[:：]")
_TITLE = re.compile(r"\A\s*#+ .*")


def is_placeholder(plan: str, inline: bool) -> bool:
    """Whether the plan, or every step, holds only titles, labels and words such as TODO."""
    lines = _TITLE.sub("", without_comments(plan)).splitlines()
    if all(_says_nothing(line) for line in lines):
        return True
    if inline or not wording.may_have_placeholder(plan) or "```" in plan:
        return False
    found = steps(plan)
    return bool(found) and all(_says_nothing(line) for step in found for line in step.splitlines())


def research_words(plan: str, inline: bool) -> list[str | None]:
    """For each step, the word by which it asks for research, if any. An inline plan is one step."""
    if not wording.may_ask_for_research(plan):
        return []
    if inline and "\n" in plan.strip():  # Only several lines can hold a code block to drop.
        plan = _text(outline(plan))
    return [research_word(step) for step in ([plan] if inline else steps(plan))]


def steps(plan: str) -> list[str]:
    """The text of each step, with its sub-items."""
    whole = outline(plan)
    body = _without_context(_under_the_title(whole))
    found = [step for section in _named_sections(body) for step in _steps_in(section)]
    return [_text(step) for step in found or _likeliest_steps(body) or _labelled_steps(whole)]


def _says_nothing(line: str) -> bool:
    # "## Fix" is a label, but "Fix the bug" is a plan.
    after_label = name_and_rest(line.strip())[1] if _MARKED.search(line) else line
    return is_placeholder_text(line) or is_placeholder_text(after_label)


def _text(block: Block) -> str:
    return "\n".join(part.own_text for part in block.walk())


def _under_the_title(root: Block) -> Block:
    """Drops a lone top heading, which names the whole plan whatever its words."""
    sections = [child for child in root.children if child.kind == Kind.SECTION]
    if len(sections) != 1 or not (title := sections[0]).children:
        return root
    parts = [child for child in title.children if child.kind == Kind.SECTION]
    if title.level > 1 and (title.role or root.children != sections or not parts):
        return root
    if title.role == Role.STEPS and not any(part.role for part in parts):
        return root
    kept = parts if title.role == Role.CONTEXT else title.children
    return replace(root, children=root.children[:-1] + kept)


def _without_context(block: Block) -> Block:
    # In a list of steps, "- Root cause: investigate it" is a step.
    children = [
        _without_context(child)
        for child in block.children
        if child.role != Role.CONTEXT or (child.kind in _ITEMS and block.role == Role.STEPS)
    ]
    return replace(block, children=children)


def _named_sections(block: Block) -> Iterator[Block]:
    for child in block.children:
        if child.role == Role.STEPS:
            yield child
        elif child.kind in (Kind.SECTION, Kind.PARAGRAPH):
            yield from _named_sections(child)


def _steps_in(section: Block) -> Iterator[Block]:
    has_list = any(block.kind != Kind.PARAGRAPH for c in section.children for block in c.walk())
    for child in section.children:
        if child.role == Role.STEPS and child.children:
            yield from _steps_in(child)
        elif child.kind == Kind.PARAGRAPH and not orders_research(child.own_text):
            # Beside a list, running text is a remark, unless it too speaks of research.
            if not has_list or research_word(child.own_text):
                yield replace(child, children=[])
            yield from _steps_in(child)
        elif child.kind == Kind.SECTION and _is_a_group(child):
            yield from _steps_in(child)
        else:
            yield child


def _is_a_group(section: Block) -> bool:
    """Whether a sub-heading stands over steps of its own, and is not itself one step."""
    numbered = any(block.kind == Kind.NUMBERED for block in section.walk())
    return numbered and not research_word(section.own_text)


def _likeliest_steps(body: Block) -> list[Block]:
    """Guesses the steps if no section names them: numbered items, else bullets, else all text."""
    blocks = list(_loose_blocks(body))
    kinds = {block.kind for block in blocks if not orders_research(block.own_text)}
    if any(block.kind == Kind.NUMBERED for block in blocks):
        kinds = {Kind.NUMBERED}
    elif Kind.BULLET in kinds:
        kinds = {Kind.BULLET}
    return [block for block in blocks if block.kind in kinds or orders_research(block.own_text)]


def _labelled_steps(whole: Block) -> list[Block]:
    """Finds lines such as "Fix: return 0", in a plan that has only sections of background."""
    paragraphs = (block for block in whole.walk() if block.kind == Kind.PARAGRAPH)
    return [block for block in paragraphs if name_and_rest(block.lines[0])[0] == Role.STEPS]


def _loose_blocks(block: Block) -> Iterator[Block]:
    for child in block.children:
        if child.kind in _ITEMS or not child.children or orders_research(child.own_text):
            yield child
        else:
            yield from _loose_blocks(child)
