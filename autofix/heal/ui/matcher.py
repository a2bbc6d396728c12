"""Finds an old element among those of a changed page, or refuses."""

import re
from collections.abc import Iterable, Mapping, Sequence

Element = Mapping[str, object]

WEIGHTS = {"text": 6, "label": 3, "test_id": 6, "id": 1, "name": 2, "href": 2, "alt": 2, "tag": 1}
WEIGHTS |= {"class": 1, "neighbour_text": 1, "xpath": 0.5, "role": 1, "placeholder": 2}


def rank(old: Element, candidates: Sequence[Element]) -> list[int]:
    """Indexes of all candidates, the most like `old` first."""
    return sorted(range(len(candidates)), key=lambda i: -explain(old, candidates[i])[0])


def match(
    old: Element, candidates: Sequence[Element], *, known: Iterable[Element] = ()
) -> int | None:
    """The index of the candidate that is `old`, or None when no candidate is safe."""
    order = rank(old, candidates)
    if not order:
        return None
    best = candidates[order[0]]
    score = explain(old, best)[0]
    if score < 0.6 or _words(old, "text") != _words(best, "text"):
        return None
    rivals = [explain(old, candidates[i])[0] for i in order[1:] if not _nested(best, candidates[i])]
    if rivals and score - rivals[0] < 0.1:
        return None
    return None if any(explain(other, best)[0] > score for other in known) else order[0]


def explain(old: Element, candidate: Element) -> tuple[float, list[str]]:
    """How alike two elements are, from 0 to 1, and why."""
    total = most = 0.0
    reasons = []
    for key, weight in WEIGHTS.items():
        a, b = _words(old, key), _words(candidate, key)
        if a and b:
            share = len(a & b) / len(a | b)
            total, most = total + weight * share, most + weight
            reasons.append(f"{'same' if share == 1 else 'other'} {key}")
    return total / max(most, 6), reasons


def _words(element: Element, key: str) -> set[str]:
    return set(re.findall(r"\w+", str(element.get(key) or "").casefold()))


def _nested(a: Element, b: Element) -> bool:
    p, q = f"{a.get('xpath')}/", f"{b.get('xpath')}/"
    return p != q and (p.startswith(q) or q.startswith(p))
