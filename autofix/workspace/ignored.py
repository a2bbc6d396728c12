"""Lists the ignored files of the user's checkout, which no worktree has."""

from functools import lru_cache
from pathlib import Path

from autofix.workspace.git import Git, fields

_MOST_MOUNTS = 300


@lru_cache(maxsize=4)
def ignored_paths(git: Git) -> list[Path]:
    """Each ignored file or whole folder. With a linked checkout, those of the main one too."""
    roots = {git.root, *([git.folder.parent] if git.folder.name == ".git" else [])}
    paths: list[Path] = []
    for root in sorted(roots):
        command = ("-C", str(root), "ls-files", "-zoi", "--exclude-standard", "--directory")
        paths += (root / name for name in fields(git.attempt(*command)[1]))
    # Bytecode tells nothing new, unless it is that of an ignored module.
    with_modules = {path.parent for path in paths if path.suffix == ".py"}
    kept = {path for path in paths if path.name != "__pycache__" or path.parent in with_modules}
    return sorted(path for path in kept if path.parent not in kept)


def few_enough(paths: list[Path]) -> list[Path]:
    """Puts folders in place of their files until all can be hidden quickly, deepest first."""
    while len(paths) > _MOST_MOUNTS:
        deepest = max(len(path.parts) for path in paths)
        paths = list(dict.fromkeys(p.parent if len(p.parts) == deepest else p for p in paths))
    return paths
