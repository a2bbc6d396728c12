"""The files of an issue that people look at: its log, its patch, the link to its worktree."""

from pathlib import Path

from autofix.model import Candidate
from autofix.workspace import trees
from autofix.workspace.git import Git, to_bytes


def issue_file(git: Git, id: str, suffix: str = "") -> Path:
    """Returns `.worktree/ID` plus `suffix`. Makes that folder, and has git ignore it."""
    folder = git.root / ".worktree"
    ignore = folder / ".gitignore"
    if not ignore.exists() or not ignore.stat().st_size:
        folder.mkdir(exist_ok=True)
        ignore.write_text("*\n")
    return folder / f"{id}{suffix}"


def save_patch(git: Git, id: str, candidate: Candidate) -> None:
    """Writes work that was not pushed to `.worktree/ID.patch`."""
    if diff := trees.patch(git, candidate):
        issue_file(git, id, ".patch").write_bytes(to_bytes(trees.redacted(diff)))
