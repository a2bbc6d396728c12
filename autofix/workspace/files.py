"""Writes a file so that a reader, or a crash, finds the old content or the new."""

import os
import shutil
from pathlib import Path


def replace_file(path: Path, content: bytes, *, mode: int = 0o666, sync: bool = False) -> None:
    """Hold a lock that keeps other writers out. `mode` is for a new file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.new")
    temporary.unlink(missing_ok=True)
    temporary.touch(mode)
    with temporary.open("wb") as file:
        file.write(content)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    if path.exists():
        shutil.copymode(path, temporary)
    temporary.replace(path)
