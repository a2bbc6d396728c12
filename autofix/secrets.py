"""Finds and masks secrets: known key formats, and the values that this process holds."""

import re

MASK = "[secret]"

# Four characters back a word began, perhaps after an escaped newline or a colour code.
_BEGAN_A_WORD = r"(?:(?<![A-Za-z0-9]....)|(?<=\\[nrt]....)|(?<=[\d\[]m....))"
_BASE64 = r"[A-Za-z0-9+/=]"
# No search runs past the next marker, which keeps the time linear.
_IN_BLOCK = r"(?:(?!-----)[\s\S])"
# A header counts only if key data follows. Its lines may be quoted, indented or prefixed.
_PRIVATE_KEY = (
    rf"-----BEGIN [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----{_IN_BLOCK}{{0,300}}?"
    rf"(?:(?<![\w./-])|(?<=\\n))(?:MI{_BASE64}{{14,}}|(?=[a-z0-9+/]{{0,39}}[A-Z]){_BASE64}{{40,}})"
    rf"(?:{_IN_BLOCK}{{0,16000}}?-----END [A-Z0-9 ]{{0,40}}-----"
    rf"|(?:{_IN_BLOCK}{{1,80}}?{_BASE64}{{40,}})*(?:\s+{_BASE64}+(?=\r?\n|\Z))?)"
)

# Each starts with a literal, so that the search runs at the speed of `str.find`.
_SHAPES = {
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{36,}",
    "a fine-grained GitHub token": r"github_pat_[A-Za-z0-9]{20}\w{20,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    # A vowel before it makes a word: task-, disk-.
    "a model API key": (
        r"sk-(?<![aeiou]sk-)(?:(?:ant|proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{40,})"
    ),
    "an AWS access key": rf"A[KS]IA{_BEGAN_A_WORD}[A-Z0-9]{{16}}(?![A-Za-z0-9])",
    "a Google API key": rf"AIza{_BEGAN_A_WORD}[\w-]{{35}}(?![\w-])",
    "a Slack token": r"xox[abeprs]-\d[A-Za-z0-9-]{18,}",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    "a Stripe key": r"k_live_(?<=[rs]k_live_)[A-Za-z0-9]{20,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}\b",
    "a PyPI token": r"pypi-AgE[\w-]{50,}",
    "a Hugging Face token": r"hf_(?<!\whf_)[A-Za-z]{34}\b",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "a private key": _PRIVATE_KEY,
}
_PATTERNS = {name: re.compile(shape, re.ASCII) for name, shape in _SHAPES.items()}
_URL_LOGIN = re.compile(r'://(?:(?<=http://)|(?<=https://)|(?=[^/\s"@]*:))[^/\s"]+@')
_SHORTEST = 8

_own: frozenset[str] = frozenset()


def remember(*values: str) -> None:
    """Marks values as this run's own secrets. Very short ones would match ordinary text."""
    global _own
    _own |= {value for value in values if len(value) >= _SHORTEST}


def find(text: str) -> dict[str, str]:
    """Each secret in the text, with words that can be printed in its place."""
    found = {m[0]: name for name, pattern in _PATTERNS.items() for m in pattern.finditer(text)}
    return found | {value: "one of this run's own secrets" for value in _own if value in text}


def mask(text: str) -> str:
    """Replaces each secret, and the login in each URL. Secrets that overlap go as one."""
    patterns = [*_PATTERNS.values(), *(re.compile(re.escape(value)) for value in _own)]
    parts, done = [], 0
    for start, end in sorted(m.span() for pattern in patterns for m in pattern.finditer(text)):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return _URL_LOGIN.sub(f"://{MASK}@", "".join([*parts, text[done:]]))
