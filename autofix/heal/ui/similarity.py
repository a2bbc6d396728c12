"""Measures how similar two elements are, one property at a time."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any

Element = Mapping[str, Any]

HALF_SCORE_DISTANCE = 200  # pixels between two positions
MAX_CHARACTERS = 1000  # characters read of a property, since a container's text is the whole page
NAMES = ("label", "text", "alt", "placeholder", "title")
KINDS = {
    **dict.fromkeys(("a", "button", "summary", "link", "tab", "menuitem"), "control"),
    **dict.fromkeys(("submit", "reset", "image"), "control"),
    **dict.fromkeys(("input", "textarea", "textbox", "searchbox", "spinbutton"), "field"),
    **dict.fromkeys(("select", "combobox", "listbox"), "field"),
    **dict.fromkeys(("checkbox", "switch", "radio"), "toggle"),
}
# Adding one of these changes what a caption asks for: "Don't save", "Delete all".
QUALIFIERS = re.compile(
    r"no|not|non|don|never|without|un|undo|cancel|stop|remove|delete|disable|discard|hide"
    r"|all|off|out|.*\d.*"
)
# Signs and the marks inside a number carry meaning, so they are not separators.
SEPARATOR = re.compile(r"""(?!(?<=\d)\S\d)(?:[\s.,:;!?'"()\[\]/|_*…’“”·•\u200b]|\b-\b)+""")


class Wording(IntEnum):
    """How two captions relate, worst first."""

    OTHER = 0
    MISSING = 1
    EXTENDED = 2
    SAME = 3


def read(element: Element, key: str) -> str:
    """A property as text; empty if it is missing or of no use."""
    value = element.get(key)
    if isinstance(value, str):
        return value[:MAX_CHARACTERS].strip()
    if isinstance(value, list | tuple):
        return " ".join(part for part in value if isinstance(part, str))[:MAX_CHARACTERS].strip()
    return str(value) if type(value) is int else ""


def split_words(text: str) -> list[str]:
    """Splits into lower-case words: `deleteData`, `delete-data` and `Delete data` give the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def point(element: Element, first: str = "x", second: str = "y") -> tuple[float, float] | None:
    try:
        a, b = float(element[first]), float(element[second])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return (a, b) if math.isfinite(a + b) else None


def kind(element: Element) -> str:
    """Sorts it as a control, field, toggle or content. A link and a button are both controls."""
    tag = read(element, "tag").lower()
    declared = KINDS.get(read(element, "role"))
    if tag == "input":
        declared = declared or KINDS.get(read(element, "type").lower())
    return declared or ("control" if element.get("is_button") else KINDS.get(tag, "content"))


def same(a: Element, b: Element, key: str) -> bool | None:
    """Whether a property is the same; None unless both have it."""
    if not (ours := read(a, key)) or not (theirs := read(b, key)):
        return None
    if key != "href":
        return ours.casefold() == theirs.casefold()
    ours, theirs = _link(ours), _link(theirs)
    if not ours or not theirs:
        return None
    short, long = sorted((ours, theirs), key=len)
    return short == long or long.startswith((short + "?", short + "&"))


@lru_cache(maxsize=1024)
def _link(href: str) -> str:
    """The link's target without scheme, `www` and `.html`; empty if a script handles it."""
    if href.endswith("#") or href.startswith("javascript:"):
        return ""
    return re.sub(r"^(\w+:)?//(www\.)?|(/|\.html?)(?=$|[?#])", "", href) or href


def captions(a: Element, b: Element) -> list[tuple[str, str]]:
    """The words to compare: those that both have, or else whatever each one has."""
    texts, labels = (read(a, "text"), read(b, "text")), (read(a, "label"), read(b, "label"))
    if all(labels):
        # An icon's glyph and a field's content say less than the label does.
        worded = all(_split(text)[0] for text in texts) and kind(a) != "field"
        return [labels, texts] if worded and texts != labels else [labels]
    return [texts] if all(texts) else [(_caption(a), _caption(b))]


def _caption(element: Element) -> str:
    texts = (read(element, key) for key in NAMES)
    return next(filter(None, texts), "")


@lru_cache(maxsize=1024)
def _split(text: str) -> tuple[tuple[str, ...], str]:
    """The words of a caption, and the symbols that stand alone in it."""
    words, symbols = [], ""
    for part in SEPARATOR.split(unicodedata.normalize("NFKC", text).casefold()):
        if part.isalnum() or re.search(r"\w", part):
            words.append(part)
        else:
            symbols += part
    return tuple(words), symbols


@lru_cache(maxsize=1024)
def wording(a: str, b: str) -> Wording:
    """Compares two captions. Any replaced word counts as another meaning."""
    if not a or not b:
        return Wording.MISSING
    (ours, our_symbols), (theirs, their_symbols) = _split(a), _split(b)
    if not ours or not theirs:
        return Wording.SAME if a == b else Wording.OTHER
    if our_symbols and their_symbols and our_symbols != their_symbols:
        return Wording.OTHER
    if "".join(ours) == "".join(theirs):
        return Wording.SAME
    short, long = (ours, theirs) if len(ours) < len(theirs) else (theirs, ours)
    rest = iter(long)
    in_order = all(word in rest for word in short)
    if in_order and not any(map(QUALIFIERS.fullmatch, set(long) - set(short))):
        return Wording.EXTENDED
    return Wording.OTHER


@lru_cache(maxsize=1024)
def tokens(text: str) -> frozenset[str]:
    return frozenset(text.casefold().split())


def overlap(a: Iterable[str], b: Iterable[str]) -> float | None:
    ours, theirs = frozenset(a), frozenset(b)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else None


def template(element: Element) -> str:
    """The XPath without its indexes, which the rows of a list share."""
    return _unindexed(read(element, "xpath"))


@lru_cache(maxsize=1024)
def _unindexed(path: str) -> str:
    return re.sub(r"\[\d+\]", "", path)


def by_property(a: Element, b: Element) -> dict[str, float]:
    """Scores each property that can be compared, from 0 to 1."""
    found = {"words": _words(a, b), "position": _position(a, b), "size": _size(a, b)}
    found["path"] = _path(read(a, "xpath"), read(b, "xpath"))
    found["terms"] = overlap(ours, terms(b)) if (ours := terms(a)) else None
    found["kind"] = kind(a) == kind(b) if read(a, "tag") else None
    for key in ("class", "neighbour_text", "form"):
        found[key] = overlap(tokens(read(a, key)), tokens(read(b, key)))
    for key in ("test_id", "id", "name", "href", "tag", "role", "type", "placeholder", "landmark"):
        found[key] = same(a, b, key)
    return {key: value for key, value in found.items() if value is not None}


def _words(a: Element, b: Element) -> float | None:
    shares = [_spelling(x, y) for x, y in captions(a, b) if x or y]
    return sum(shares) / len(shares) if shares else None


def _spelling(a: str, b: str) -> float:
    """Scores two captions by words or by trigrams, so that "Video" is near "Videos"."""
    if wording(a, b) is Wording.SAME:
        return 1
    return max(overlap(_split(a)[0], _split(b)[0]) or 0, overlap(_trigrams(a), _trigrams(b)) or 0)


@lru_cache(maxsize=1024)
def _trigrams(text: str) -> frozenset[str]:
    spaced = f" {' '.join(_split(text)[0])} "
    return frozenset(spaced[n : n + 3] for n in range(len(spaced) - 2))


def terms(element: Element) -> frozenset[str]:
    """Word stems from any property, since a redesign moves a word from one to another."""
    named = (read(element, key)[:100] for key in ("test_id", "id", "name", *NAMES))
    return _stems(" ".join([*named, re.sub(r"^\w+://[^/]*|\?.*", "", read(element, "href"))]))


@lru_cache(maxsize=1024)
def _stems(text: str) -> frozenset[str]:
    return frozenset(word[:5] for word in re.findall(r"[^\d ]{3,}", " ".join(split_words(text))))


def _position(a: Element, b: Element) -> float | None:
    p, q = point(a), point(b)
    return 1 / (1 + math.dist(p, q) / HALF_SCORE_DISTANCE) if p and q else None


def _size(a: Element, b: Element) -> float | None:
    p, q = point(a, "width", "height"), point(b, "width", "height")
    if not p or not q or min(*p, *q) < 0:
        return None
    return math.prod((min(sides) + 1) / (max(sides) + 1) for sides in zip(p, q, strict=True))


def _path(a: str, b: str) -> float | None:
    """The share of steps kept from the root and from the leaf, so a new wrapper costs little."""
    if not a or not b:
        return None
    head = _common_prefix(a.split("/"), b.split("/"))
    ours, theirs = _unindexed(a).split("/"), _unindexed(b).split("/")
    tail = _common_prefix(ours[head:][::-1], theirs[head:][::-1])
    return (head + tail) / max(len(ours), len(theirs))


def _common_prefix(a: list[str], b: list[str]) -> int:
    steps = enumerate(zip(a, b, strict=False))
    return next((n for n, (x, y) in steps if x != y), min(len(a), len(b)))


def nested(a: Element, b: Element) -> bool:
    """Whether one lies inside the other: by path, or without paths by box."""
    p, q = read(a, "xpath"), read(b, "xpath")
    if p and q:
        return p.startswith(q + "/") or q.startswith(p + "/")
    return read(a, "tag") != read(b, "tag") and (_box_contains(a, b) or _box_contains(b, a))


def _box_contains(a: Element, b: Element) -> bool:
    spans = [(point(a, *axis), point(b, *axis)) for axis in (("x", "width"), ("y", "height"))]
    return all(p and q and p[0] <= q[0] < sum(q) <= sum(p) for p, q in spans)
