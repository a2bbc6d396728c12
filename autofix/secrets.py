"""Finds and masks secrets: known key formats, and the values that this process holds."""

import re

MASK = "[secret]"

# Each starts with a literal, so that the search runs at the speed of `str.find`.
_SHAPES = {
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{36,}",
    "a fine-grained GitHub token": r"github_pat_\w{40,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "a model API key": r"sk-(?<![\w-]sk-)(?:(?:ant|proj|svcacct|or)-[\w-]{20,}|[A-Za-z0-9]{40,})",
    "an AWS access key": r"A[KS]IA(?<![A-Za-z0-9]{5})[A-Z0-9]{16}(?![A-Za-z0-9])",
    "a Google API key": r"AIza(?<![A-Za-z0-9]{5})[\w-]{35}(?![\w-])",
    "a Slack token": r"xox[abeprs]-\d[A-Za-z0-9-]{18,}",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    "a Stripe key": r"k_live_(?<=[rs]k_live_)[A-Za-z0-9]{20,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}\b",
    "a PyPI token": r"pypi-AgE[\w-]{50,}",
    "a Hugging Face token": r"hf_(?<!\whf_)[A-Za-z]{34}\b",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "a private key": (
        r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
        r"(?:\s|\\[rn]|[\"',+]|[\w-]+: .*)*+[A-Za-z0-9/](?:[A-Za-z0-9+/=\r\n]|\\n)*"
    ),
}
_PATTERNS = {name: re.compile(shape, re.ASCII) for name, shape in _SHAPES.items()}
_URL_LOGIN = re.compile(r"://(?:(?<=http://)|(?<=https://))[^/\s]+@")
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
    for value in sorted(find(text), key=len, reverse=True):
        text = text.replace(value, MASK)
    return _URL_LOGIN.sub(f"://{MASK}@", text)
