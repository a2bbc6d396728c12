"""Tells whether two elements do opposite things, by the English words in their properties."""

import re

from autofix.heal.ui.similarity import Element, Wording, captions, read, wording

OPPOSITES = (
    ("in inbox", "out outbox up off register"),
    ("on", "off out"),
    ("next forward continue last", "previous prev back first"),
    ("save submit confirm ok apply send", "cancel discard delete remove trash reset clear"),
    ("yes accept approve allow agree grant", "no reject decline deny block revoke"),
    ("add create edit plus", "remove delete trash minus"),
    ("enable", "disable"),
    ("open show expand more", "close hide collapse less"),
    ("start play resume", "stop pause"),
    ("up upload import", "down download export"),
    ("increase increment ascending asc", "decrease decrement descending desc"),
    ("left", "right"),
    ("buy buyer purchase", "sell seller"),
    ("undo", "redo"),
    ("join", "leave"),
    ("deposit", "withdraw"),
    ("upgrade upvote maximize", "downgrade downvote minimize"),
    ("public", "private"),
    ("send lend credit income push", "receive borrow debit expense expenses pull"),
    ("start begin from min minimum", "end finish until max maximum"),
    ("question read", "answer write"),
    ("now", "later"),
    ("success saved passed", "error failure failed"),
)
NEGATIONS = ("un", "dis", "de", "in", "non")


def opposed(old: Element, candidate: Element) -> bool:
    """Whether their captions or attributes hold opposite words. Works for icons too."""
    pairs = captions(old, candidate)
    keys = ["test_id", "id", "name", "href"]
    # Under unchanged words a class is only style: "pull-left", "fade-out".
    if any(wording(*pair) is not Wording.SAME for pair in pairs):
        keys.append("class")
    pairs += [(read(old, key), read(candidate, key)) for key in keys]
    terms = [(_terms(a), _terms(b)) for a, b in pairs if a != b]
    return any(_against(a - b, b - a) or _against(b - a, a - b) for a, b in terms)


def _terms(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return set(re.findall(r"[a-z]+", re.sub(r"(log|sign)(in|out|on|off|up)\b", r"\1 \2", spaced)))


def _against(ours: set[str], theirs: set[str]) -> bool:
    negated = any(prefix + word in theirs for word in ours for prefix in NEGATIONS)
    negated |= not ours.isdisjoint(("not", "never", "don", "without"))
    return negated or any(ours & set(a.split()) and theirs & set(b.split()) for a, b in OPPOSITES)
