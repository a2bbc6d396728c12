"""What one kind of command may reach, beyond what every check may."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from urllib.parse import urlsplit


class CacheWrites(Enum):
    """Where a command's writes to the package caches go."""

    DISCARDED = auto()
    WORKTREE = auto()  # Only later commands in the same worktree see them.
    USER = auto()


@dataclass(frozen=True, slots=True)
class Access:
    logins: Sequence[Path] = ()
    """Hidden files and folders that it may read."""
    variables: str = ""
    """A pattern for the names of withheld variables that it gets."""
    programs: Sequence[str] = ()
    """Files that it runs. Their folders are readable too."""
    hosts: Sequence[str] = ()
    """Each `host:port` that it reaches from the strict sandbox."""
    any_host: bool = False
    cache_writes: CacheWrites = CacheWrites.DISCARDED
    keeps_compiled: bool = False
    """Later commands in the same worktree see what it writes to the caches of compilers."""


def hosts_in(texts: Iterable[str]) -> list[str]:
    """The `host:port` of each web address in the texts."""
    hosts = []
    for url in re.findall(r"https?://[^\s\"'<>,;|&()`\\]+", "\n".join(texts)):
        with suppress(ValueError):
            parts = urlsplit(url)
            if name := parts.hostname:
                port = parts.port or (443 if parts.scheme == "https" else 80)
                hosts.append(f"[{name}]:{port}" if ":" in name else f"{name}:{port}")
    return list(dict.fromkeys(hosts))
