"""Reads the forges' tokens, and remembers them so that none reaches an agent or a log."""

import os
from collections.abc import Iterable
from pathlib import Path

from autofix import secrets
from autofix.config import TOKEN_FILE

seen: set[str] = set()


def read(root: Path, variables: Iterable[str]) -> dict[str, str]:
    """The tokens in these variables and in the token file, by source."""
    found = {name: os.environ.get(name, "") for name in variables}
    if (root / TOKEN_FILE).is_file():
        found[TOKEN_FILE] = (root / TOKEN_FILE).read_text("utf-8-sig", "replace")
    return {source: remember(token.strip()) for source, token in found.items() if token.strip()}


def remember(token: str) -> str:
    seen.add(token)
    secrets.remember(token)
    return token
