"""Works out how a healed chain of Playwright calls is to be written in the source."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from autofix.heal.ui.broken_locator import BrokenLocator
from autofix.heal.ui.locators import Call, Locator, of_calls, suggestions
from autofix.heal.ui.similarity import split_words

_IDENTIFIERS = ("test_id", "id", "role", "class")


def rewrite(broken: BrokenLocator) -> dict[str, Any]:
    """Replaces only the broken link if that is enough, since the others may stand elsewhere."""
    assert broken.proposal and broken.proposal.element
    old = broken.locator.chain
    new = next(broken.locators(broken.proposal.element, playwright=True), broken.proposal.locator)
    filters = {key: value for key, value in old[0].keywords.items() if key.startswith("has")}
    for link in _links(broken, new, is_row=bool(filters)) if old[1:] or filters else ():
        if filters:
            link = Locator(link.selector, (Call("locator", (link.for_playwright,), filters),))
        state = broken.inspect(Locator("", (*link.chain, *old[1:])))
        if (state["count"], state.get("index")) == (1, 0):
            return _as_rewrite(old[:1], link)
    return _as_rewrite(old, new)


def _links(broken: BrokenLocator, new: Locator, *, is_row: bool) -> Iterator[Locator]:
    """Yields locators for the element and its ancestors, likeliest first. They may match many."""
    first, *rest = broken.locator.chain
    ancestors = [broken.typed.scrub(e) for e in broken.browser.run("ancestors", new)["elements"]]
    asked = set(of_calls((replace(first, keywords={}),)).hint.split())
    # A link before a filter finds rows. Any other finds a container, which other tests share.
    is_row = is_row or rest[0].method in ("filter", "nth", "first", "last")
    ancestors.sort(
        key=lambda element: (
            asked.isdisjoint(split_words(" ".join(element[key] for key in _IDENTIFIERS))),
            not is_row and [not element[key] for key in _IDENTIFIERS],
        )
    )
    for element in ancestors:
        # A container's words are its contents, and the id of a row is that row's alone.
        own = {} if element["family"] != "plain" else {"accessible_name": element["label"]}
        *links, _ = suggestions(element | own | ({"id": ""} if is_row else {}), playwright=True)
        yield from links
        if is_row and element["tag"] not in ("div", "span"):
            yield Locator(element["tag"])


def _as_rewrite(old: tuple[Call, ...], new: Locator) -> dict[str, Any]:
    is_text = len(old) == 1 and old[0].method == "locator"
    is_text &= not old[0].keywords or old[0].keywords == new.chain[0].keywords
    return {
        "calls": [str(call) for call in old],
        "text": old[0].args[0] if is_text and old[0].args else None,
        "shown": str(new.chain[0]),
        "selector": new.for_playwright,
    }
