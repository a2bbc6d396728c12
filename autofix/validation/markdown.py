"""What the checks need to know of a Markdown file."""

import re
from collections import Counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*\r?$", re.S | re.M)


def opens_front_matter(text: str) -> bool:
    return bool(re.match(r"\ufeff?---[ \t]*\r?\n", text))


def front_matter(text: str) -> str | None:
    found = _FRONT_MATTER.match(text)
    return found[1] if found else None


def unclosed_fence(text: str) -> int | None:
    """The line of the first code fence that is never closed."""
    for token in _tokens(text):
        # A closed fence spans two lines more than it holds.
        if token.type == "fence" and token.map:
            first, end = token.map
            if end - first < token.content.count("\n") + 2:
                return first + 1
    return None


def new_sections(old: str, new: str) -> list[str]:
    """The added headings of the two highest levels, if their number has grown."""
    before, after = _sections(old), _sections(new)
    return list(after - before) if after.total() > before.total() else []


def _sections(text: str) -> Counter[str]:
    tokens = _tokens(text)
    return Counter(
        tokens[index + 1].content
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.tag in ("h1", "h2") and token.level == 0
    )


def _tokens(text: str) -> list["Token"]:
    from markdown_it import MarkdownIt

    if found := _FRONT_MATTER.match(text):
        text = "\n" * found[0].count("\n") + text[found.end() :]
    return MarkdownIt().disable("inline").parse(text.removeprefix("\ufeff") + "\n")
