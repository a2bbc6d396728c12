"""Finds an old element among those of a changed page, or refuses.

docs/heal-ui.md gives the reasoning, and docs/benchmarks.md the measured figures.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from autofix.heal.ui.likeness import (
    Element,
    Wording,
    captions,
    kind,
    likeness,
    nested,
    overlap,
    point,
    read,
    same,
    template,
    tokens,
    wording,
)
from autofix.heal.ui.opposites import opposed

WEIGHTS = {
    **{"words": 4, "test_id": 4, "id": 2, "name": 2},
    **dict.fromkeys(("href", "tag", "class", "neighbour_text", "role", "type", "placeholder"), 1),
    **dict.fromkeys(("terms", "position", "size", "path"), 1),
}
IDENTIFIERS = ("test_id", "id", "name", "href")
RENAMED = 0.25  # a kept identifier says much and a changed one little, so it has this much weight
PLACE = ("position", "size", "path")
COLUMN = 200  # pixels to either side
MOST_ALIKE = 20  # among more look-alikes than this, the best is luck
ROW = re.compile(r"/(?:li|tr|article)(?:/|$)")
NAMES = {"neighbour_text": "neighbours", "test_id": "test id", "href": "link"}


class Limits(NamedTuple):
    floor: float = 0.65  # the least score
    margin: float = 0.05  # the least lead over a rival, with place left out
    reach: float = 1000  # pixels that an element may move with nothing else to vouch for it


def rank(old: Element, candidates: Sequence[Element]) -> list[int]:
    """The indexes of all candidates, the most like `old` first."""
    old = _mapping(old)
    scores = [score(likeness(old, _mapping(candidate))) for candidate in candidates]
    return sorted(range(len(scores)), key=lambda index: -scores[index])


def match(
    old: Element, candidates: Sequence[Element], *, known: Iterable[Element] = ()
) -> int | None:
    """The index of the candidate that is `old`, or None when no candidate is safe.

    `known` holds other elements of the old page, and may hold `old` too. A candidate that one of
    them explains as well as `old` does is not taken.
    """
    return choose(old, candidates, known, Limits())


def explain(old: Element, candidate: Element) -> tuple[float, list[str]]:
    """The score that `rank` sorts by, from 0 to 1, and its reasons."""
    old, candidate = _mapping(old), _mapping(candidate)
    alike = likeness(old, candidate)
    reasons = [
        f"{'same' if alike[key] > 0.95 else 'similar' if alike[key] >= 0.5 else 'different'} "
        + NAMES.get(key, key)
        for key in WEIGHTS
        if key in alike
    ]
    return score(alike), reasons


def score(alike: Mapping[str, float], without: Sequence[str] = ()) -> float:
    """The weighted mean of the properties that could be compared."""
    kept = lost = 0.0
    for key, share in alike.items():
        if key not in without:
            kept += WEIGHTS[key] * share
            lost += WEIGHTS[key] * (1 - share) * (RENAMED if key in IDENTIFIERS else 1)
    return kept / (kept + lost) if kept else 0.0


def choose(
    old: Element, candidates: Sequence[Element], known: Iterable[Element], limits: Limits
) -> int | None:
    """`match`, with the limits open for the benchmark to cross-validate."""
    old = _mapping(old)
    fitting = {i: c for i, c in enumerate(map(_mapping, candidates)) if not objection(old, c)}
    templates = {i: template(c) for i, c in fitting.items()}
    repeated = {t for t, n in Counter(templates.values()).items() if t and n > 1}
    left = {
        i: c
        for i, c in fitting.items()
        if not (templates[i] in repeated and _other_row(old, c))
        and not _may_be_the_next_card(old, c)
        and not _misplaced(old, c, limits.reach)
    }
    if len(left) > MOST_ALIKE:
        left = {i: c for i, c in left.items() if _kept(old, c, ("test_id", "id", "href"))}
    if len(left) > MOST_ALIKE:
        return None
    left = {i: c for i, c in left.items() if not opposed(old, c)}
    others = [other for other in map(_mapping, known or ()) if not _itself(old, other)]
    alike = {i: _firm(old, c) for i, c in left.items()}
    # Place is left out between look-alikes: when one goes, the next slides into its place.
    merit = {i: score(alike[i], without=PLACE) for i in left}
    free = [i for i in left if not any(_claims(o, left[i], merit[i], limits) for o in others)]
    best = max(free, key=lambda i: score(alike[i]), default=None)
    if best is None or score(alike[best]) < limits.floor:
        return None
    close = [left[i] for i in free if merit[i] >= merit[best] - limits.margin]
    return best if all(nested(a, b) for a, b in combinations(close, 2)) else None


def objection(old: Element, candidate: Element) -> str | None:
    """Why the candidate cannot be `old`, however alike they are otherwise."""
    words = min(wording(*pair) for pair in captions(old, candidate))
    if words is Wording.OTHER:
        return "its words say something else"
    if words is not Wording.SAME and not _kept(old, candidate, IDENTIFIERS):
        return "neither its words nor an identifier is the same"
    kinds = {kind(old), kind(candidate)}
    proofs = ("test_id", "id", "class") if kinds == {"control", "content"} else ("test_id", "id")
    if len(kinds) > 1 and not _kept(old, candidate, proofs):
        return "it is another kind of element"
    return another_item(old, candidate)


def another_item(old: Element, candidate: Element) -> str | None:
    """Why it is the same control, but for another order, user or row."""
    for key in ("test_id", "name", "href"):
        if _renumbered(read(old, key), read(candidate, key)):
            return f"its {NAMES.get(key, key)} has another number"
    path = template(old)
    if ROW.search(path) and path == template(candidate) and _other_row(old, candidate):
        return "it is in another row"
    return None


def _firm(old: Element, candidate: Element) -> dict[str, float]:
    """Shared terms are enough to put a candidate first, but no reason to take it."""
    return {key: share for key, share in likeness(old, candidate).items() if key != "terms"}


def _kept(old: Element, candidate: Element, keys: Sequence[str]) -> bool:
    """Only a field's name identifies it: buttons, links and radio buttons share theirs."""
    return any(
        same(old, candidate, key) and (key != "name" or kind(old) == "field") for key in keys
    )


def _renumbered(a: str, b: str) -> bool:
    return bool(a) and a != b and re.sub(r"\d+", "0", a) == re.sub(r"\d+", "0", b)


def _neighbours(old: Element, candidate: Element) -> tuple[frozenset[str], frozenset[str]]:
    return tokens(read(old, "neighbour_text")), tokens(read(candidate, "neighbour_text"))


def _other_row(old: Element, candidate: Element) -> bool:
    """In a repeated structure, only the text around a button says whose button it is."""
    ours, theirs = _neighbours(old, candidate)
    return bool(theirs and ours - theirs) and not _kept(old, candidate, ("id", "name", "href"))


def _may_be_the_next_card(old: Element, candidate: Element) -> bool:
    """Rows need not be marked up as rows. Only recorded `peers` tell if there were others."""
    if "peers" in old or not template(old) or template(old) != template(candidate):
        return False
    return _other_row(old, candidate) and (overlap(*_neighbours(old, candidate)) or 0) <= 0.75


def _misplaced(old: Element, candidate: Element, reach: float) -> bool:
    """Pages repeat their links in the footer, and they grow downwards but not sideways."""
    p, q = point(old), point(candidate)
    if not p or not q or math.dist(p, q) <= reach:
        return False
    return not (
        (abs(p[0] - q[0]) <= COLUMN and min(p[1], q[1]) > reach)
        or (overlap(*_neighbours(old, candidate)) or 0) >= 0.5
        or _kept(old, candidate, ("test_id", "id", "name"))
    )


def _itself(old: Element, other: Element) -> bool:
    """One element may be recorded under several locators, and with its parent or child."""
    keys = ("xpath", "x", "y", "id", "test_id", "tag", "text", "label", "neighbour_text")
    return nested(old, other) or all(read(old, key) == read(other, key) for key in keys)


def _claims(other: Element, candidate: Element, merit: float, limits: Limits) -> bool:
    if objection(other, candidate) or _misplaced(other, candidate, limits.reach):
        return False
    return score(_firm(other, candidate), without=PLACE) >= merit


def _mapping(element: object) -> Element:
    return element if isinstance(element, dict | Mapping) else {}
