"""Tells which of the files that checks have compiled in a worktree may stay for the next run."""

import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_BYTECODE = re.compile(r"(.*/|)__pycache__/([^/.]+)\.[^/]+\.pyc")
_OF_CARGO = re.compile(
    r"(?:^|/|_)target(?:_dir)?/(?:[^/]+/){1,2}(?:deps|build|\.fingerprint|incremental)/([^/]+)"
)
_OF_JEST = "node_modules/.cache/autofix-jest/"
_CARGOS_HASH = re.compile(r"-([0-9a-f]{16})\b")

Fingerprints = Mapping[str, list[int]]


def is_compiled(path: str) -> bool:
    """Whether its compiler notices by itself when it is out of date."""
    if "__pycache__/" in path:
        return bool(_BYTECODE.fullmatch(path))
    return _OF_JEST in path or ("target" in path and bool(_OF_CARGO.search(path)))


def still_good(root: Path, noted: Fingerprints, present: Fingerprints) -> dict[str, list[int]]:
    """Those of the `noted` files that nobody has touched since."""
    # Cargo does not miss one file of a unit, so the whole unit goes.
    touched = {_unit(path) for path, found in noted.items() if present.get(path) != found}
    return {
        path: found
        for path, found in noted.items()
        if _unit(path) not in touched and not _is_old_bytecode(root, path)
    }


def with_their_folders(files: Fingerprints) -> set[str]:
    paths: set[str] = set()
    for path in files:
        while path and path not in paths:
            paths.add(path)
            path = posixpath.dirname(path)
    return paths


def _unit(path: str) -> str:
    found = _CARGOS_HASH.search(path)
    return found[1] if found else path


def _is_old_bytecode(root: Path, path: str) -> bool:
    """Python takes bytecode for current if its source has the same size and second."""
    if not (found := _BYTECODE.fullmatch(path)):
        return False
    with suppress(OSError):
        source = (root / f"{found[1]}{found[2]}.py").stat()
        changed = source.st_ctime_ns if source.st_nlink == 1 else source.st_mtime_ns
        return changed >= (root / path).stat().st_mtime_ns
    return True
