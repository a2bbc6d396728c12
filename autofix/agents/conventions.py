"""Reads a repo's instructions for agents: its conventions, and rules learned from failed checks."""

import re
from functools import lru_cache

from autofix.workspace.git import Git

_FILES = ("AGENTS.md", "CLAUDE.md")
_LONGEST = 64_000
_HEALS = ".learnings/HEALS.md"
_DISTILLED = re.compile(r"^ {0,3}(?:[-*+]\s+)?\**Distilled Rule\**:\**[ \t]*(\S.*)", re.I | re.M)
_MOST_RULES = 50


@lru_cache(maxsize=8)
def conventions(git: Git, base: str) -> str:
    """Reads them from the base commit, which no agent has edited."""
    blobs = dict.fromkeys(filter(None, (git.resolve(f"{base}:{name}") for name in _FILES)))
    text = "\n\n".join(git.read(blob).decode(errors="replace") for blob in blobs)
    return f"{text[:_LONGEST]}\n\n{_distilled_rules(git, base)}".strip()


def _distilled_rules(git: Git, base: str) -> str:
    """Lists the rules in HEALS.md, from the base and from the user's checkout."""
    blob, file = git.resolve(f"{base}:{_HEALS}"), git.root / _HEALS
    records = (git.read(blob) if blob else b"", file.read_bytes() if file.is_file() else b"")
    found = _DISTILLED.findall(b"\n".join(records).decode(errors="replace"))
    rules = list(dict.fromkeys(f"\n- {rule.strip()[:500]}" for rule in found))[-_MOST_RULES:]
    return "Learned from failed checks:" + "".join(rules) if rules else ""
