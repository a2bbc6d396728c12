"""The file that says who holds a worktree, and how to tell that from the rest if it is lost."""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from autofix.workspace.files import replace_file
from autofix.workspace.git import Git
from autofix.workspace.issue_files import FOLDER
from autofix.workspace.own_worktrees import LEASE_FILE
from autofix.workspace.scratch_repo import SCRATCH_FOLDER
from autofix.workspace.slots import Slot

HELD = "A person works on {} here.\n"
EDITED_BY_HAND_FILE = "autofix-edited-by-hand"
"""In the git folder of a run's worktree, once a person has been let into it."""


@dataclass(frozen=True, slots=True)
class Lease:
    id: str
    base: str
    branch: str | None
    branch_was: str | None
    """Where the branch goes back to: only a validated commit may stay on it."""
    by_person: bool = False
    version: int = 1


def read_lease(folder: Path) -> Lease | None:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return Lease(**json.loads((folder / LEASE_FILE).read_bytes()))
    return None


def write_lease(folder: Path, lease: Lease) -> None:
    replace_file(folder / LEASE_FILE, json.dumps(asdict(lease)).encode(), sync=lease.by_person)


def rebuild_lease(git: Git, folder: Path, path: Path) -> Lease | None:
    """Goes by the link to the worktree and by its HEAD. None if there is nothing to keep."""
    links = (link for link in git.root.glob(f"{FOLDER}/*") if link.is_symlink())
    id = next((link.name for link in links if link.resolve() == path), None)
    held = Slot(path).held_file
    has_scratch_repo = (folder / SCRATCH_FOLDER).is_dir()
    if not id and held.exists():
        named = re.fullmatch(HELD.format(r"(\S+)"), held.read_text(errors="replace"))
        id = named[1] if named else f"recovered-{folder.name}"
    env = {"GIT_DIR": str(folder / SCRATCH_FOLDER if has_scratch_repo else folder)}
    code, head, _ = git.attempt("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", env=env)
    if code or not id:
        return None
    tip, ref = head.split()
    if has_scratch_repo:  # Only a run's has one.
        return Lease(id, tip, None, None) if git.resolve(tip) else None
    branch = ref.removeprefix("refs/heads/") if ref != "HEAD" else None
    others = [f"--exclude={branch}"] if branch else []
    own = git(
        "rev-list", "--first-parent", tip, "--not", *others, "--branches", "--remotes"
    ).split()
    base = git.resolve(f"{own[-1]}^") if own else None
    return Lease(id, base or tip, branch, None, by_person=True)
