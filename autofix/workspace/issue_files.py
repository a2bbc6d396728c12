"""The files of an issue that people look at: its log, its patch, the link to its worktree."""

from contextlib import suppress
from pathlib import Path

from autofix.model import Candidate
from autofix.workspace import trees
from autofix.workspace.git import Git, to_bytes

FOLDER = ".worktree"
# Prettier and markdownlint-cli2 walk into dot folders, and do not read a nested `.gitignore`.
_KEEP_OUT = {
    ".gitignore": "*\n",
    ".prettierrc": '{ "requirePragma": true }\n',
    ".markdownlint-cli2.jsonc": '{ "ignores": ["**"] }\n',
}


def issue_file(git: Git, id: str, suffix: str = "") -> Path:
    """Returns `.worktree/ID` plus `suffix`. Makes that folder, which git and linters ignore."""
    folder = git.root / FOLDER
    for name, text in _KEEP_OUT.items():
        file = folder / name
        with suppress(FileNotFoundError):
            if file.stat().st_size:
                continue
        folder.mkdir(exist_ok=True)
        file.write_text(text)
    return folder / f"{id}{suffix}"


def save_patch(git: Git, id: str, candidate: Candidate) -> None:
    """Writes work that was not pushed to `.worktree/ID.patch`."""
    if diff := trees.patch(git, candidate):
        issue_file(git, id, ".patch").write_bytes(to_bytes(trees.redacted(diff)))
