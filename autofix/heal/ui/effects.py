"""What an action changed on the page, and whether another action changes the same."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from autofix import secrets
from autofix.heal.ui.store import Fingerprints
from autofix.heal.ui.typed_text import HIDDEN

MOST_WORDS = 12
# Longer numbers, and words with digits, are ids, times and codes: each run has others.
_WORD = re.compile(rf"{HIDDEN}|\b[^\W\d_]{{2,20}}\b|(?<![\w:./-])\d{{1,3}}(?![\w:/-]|\.\d)")

Step = Mapping[str, Any]
"""As it is stored: an `action`, and its effect, which is an `address` and words that `came`, or
else words that `went`. `later` says that only a later step had one. A list has `members`."""


class Snapshot(NamedTuple):
    address: str
    text: str


def has_effect(step: Step) -> bool:
    return any(key in step for key in ("address", "came", "went"))


def between(before: Snapshot, after: Snapshot, names: Fingerprints) -> dict[str, str]:
    address, came, went = _changes(before, after, names)
    effect = {"address": address, "came": " ".join(came[:MOST_WORDS])}
    if not (address or came):
        effect["went"] = " ".join(went[:MOST_WORDS])
    return {key: value for key, value in effect.items() if value}


def shows(step: Step, before: Snapshot, after: Snapshot, names: Fingerprints) -> bool:
    """Whether the page changed as it did then: to the same address, or by most of the words."""
    address, came, went = _changes(before, after, names)
    now = {"address": address, "came": " ".join(came), "went": " ".join(went)}
    return is_like(step, now)


def is_like(step: Step, other: Step) -> bool:
    if "address" in step and step["address"] == other.get("address"):
        return True
    side = "came" if "came" in step else "went"
    words = set(step.get(side, "").split())
    return 2 * len(words.intersection(other.get(side, "").split())) > len(words)


def describe(step: Step) -> str:
    if "address" in step:
        return f"lead to {step['address']}"
    return f'show "{step["came"]}"' if "came" in step else f'take away "{step["went"]}"'


def _changes(
    before: Snapshot, after: Snapshot, names: Fingerprints
) -> tuple[str, list[str], list[str]]:
    was, now = (Counter(snapshot.text.splitlines()) for snapshot in (before, after))
    gone, new = (_words(lines, names) for lines in (was - now, now - was))
    page = names.page(after.address)
    return page if page != names.page(before.address) else "", [*new - gone], [*gone - new]


def _words(lines: Counter[str], names: Fingerprints) -> Counter[str]:
    text = names.typed.hide("\n".join(lines.elements()))
    return Counter(_WORD.findall(secrets.mask(text).casefold()))
