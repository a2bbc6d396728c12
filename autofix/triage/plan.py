"""What a plan's steps are, and whether they say what to change."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from autofix.triage.outline import Block, name_and_rest, outline, without_comments
from autofix.triage.wording import (
    holds_a_place,
    may_ask_for_research,
    may_hold_a_place,
    orders_research,
    research_word,
)

_ITEMS = ("numbered", "bullet")
_MARKED = re.compile(r"^\s*#|\*\*|[:：]")
_TITLE = re.compile(r"\A\s*#+ .*")


@dataclass(frozen=True, slots=True)
class Research:
    word: str
    everywhere: bool


def is_placeholder(plan: str, inline: bool) -> bool:
    """Whether the plan, or every step, holds only titles, labels and words such as TODO."""
    lines = _TITLE.sub("", without_comments(plan)).splitlines()
    if all(_says_nothing(line) for line in lines):
        return True
    if inline or not may_hold_a_place(plan) or "```" in plan:
        return False
    found = steps(plan)
    return bool(found) and all(_says_nothing(line) for step in found for line in step.splitlines())


def research_in(plan: str, inline: bool) -> Research | None:
    if not may_ask_for_research(plan):
        return None
    parts = [_without_code(plan)] if inline else steps(plan)
    words = [word for part in parts if (word := research_word(part))]
    return Research(words[0], len(words) == len(parts)) if words else None


def steps(plan: str) -> list[str]:
    """The text of each step, with its sub-items."""
    whole = outline(plan)
    body = _without_context(_under_the_title(whole))
    found = [step for section in _named_sections(body) for step in _steps_in(section)]
    return [_text(step) for step in found or _likeliest_steps(body) or _labelled_steps(whole)]


def _without_code(plan: str) -> str:
    # One line has no fence to find, and most inline plans are one line.
    return _text(outline(plan)) if "\n" in plan.strip() else plan


def _says_nothing(line: str) -> bool:
    # "## Fix" is a label, but "Fix the bug" is a plan.
    label = _MARKED.search(line)
    return holds_a_place(line) or bool(label and holds_a_place(name_and_rest(line.strip())[1]))


def _text(block: Block) -> str:
    return "\n".join(part.own_text for part in block.walk())


def _under_the_title(root: Block) -> Block:
    """A lone top heading names the whole plan, whatever its words."""
    sections = [child for child in root.children if child.kind == "section"]
    if len(sections) != 1 or not (title := sections[0]).children:
        return root
    parts = [child for child in title.children if child.kind == "section"]
    if title.level > 1 and (title.role or root.children != sections or not parts):
        return root
    if title.role == "steps" and not any(part.role for part in parts):
        return root
    kept = parts if title.role == "context" else title.children
    return replace(root, children=root.children[:-1] + kept)


def _without_context(block: Block) -> Block:
    # In a list of steps, "- Root cause: investigate it" is a step.
    children = [
        _without_context(child)
        for child in block.children
        if child.role != "context" or (child.kind in _ITEMS and block.role == "steps")
    ]
    return replace(block, children=children)


def _named_sections(block: Block) -> Iterator[Block]:
    for child in block.children:
        if child.role == "steps":
            yield child
        elif child.kind in ("section", "paragraph"):
            yield from _named_sections(child)


def _steps_in(section: Block) -> Iterator[Block]:
    has_list = any(block.kind != "paragraph" for c in section.children for block in c.walk())
    for child in section.children:
        if child.role == "steps" and child.children:
            yield from _steps_in(child)
        elif child.kind == "paragraph" and not orders_research(child.own_text):
            # Beside a list, running text is a remark, unless it too speaks of research.
            if not has_list or research_word(child.own_text):
                yield replace(child, children=[])
            yield from _steps_in(child)
        elif child.kind == "section" and _is_a_group(child):
            yield from _steps_in(child)
        else:
            yield child


def _is_a_group(section: Block) -> bool:
    """Whether a sub-heading stands over steps of its own, and is not itself one step."""
    numbered = any(block.kind == "numbered" for block in section.walk())
    return numbered and not research_word(section.own_text)


def _likeliest_steps(body: Block) -> list[Block]:
    """With no section named for them: the numbered items, else the bullets, else all the text."""
    blocks = list(_loose_blocks(body))
    kinds = {block.kind for block in blocks if not orders_research(block.own_text)}
    if any(block.kind == "numbered" for block in blocks):
        kinds = {"numbered"}
    elif "bullet" in kinds:
        kinds = {"bullet"}
    return [block for block in blocks if block.kind in kinds or orders_research(block.own_text)]


def _labelled_steps(whole: Block) -> list[Block]:
    """A line such as "Fix: return 0", in a plan that has only sections of background."""
    paragraphs = (block for block in whole.walk() if block.kind == "paragraph")
    return [block for block in paragraphs if name_and_rest(block.lines[0])[0] == "steps"]


def _loose_blocks(block: Block) -> Iterator[Block]:
    for child in block.children:
        if child.kind in _ITEMS or not child.children or orders_research(child.own_text):
            yield child
        else:
            yield from _loose_blocks(child)
