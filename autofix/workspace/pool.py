"""Gives an issue a worktree to run things in, with its log."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from autofix.config import Config
from autofix.workspace import build_folders, finished_edits, neighbours
from autofix.workspace.git import Git, GitError
from autofix.workspace.issue_files import issue_file
from autofix.workspace.lease_file import Lease
from autofix.workspace.leases import Leases
from autofix.workspace.remote import Remote
from autofix.workspace.scratch_repo import ScratchRepo
from autofix.workspace.shell import Shell
from autofix.workspace.worktree import INDEX_FILE, Snapshot, Worktree


class Pool:
    def __init__(self, git: Git, config: Config, shell: Shell, remote: Remote) -> None:
        self._git, self._config, self._shell, self._remote = git, config, shell, remote
        self._build_variables = build_folders.shared_variables(shell.environment)
        self._neighbours = neighbours.opened(git.root, config)
        self._leases = Leases(git, config)
        self._scratch = ScratchRepo(git, read_only=shell.sandboxed)
        self._snapshots: dict[Path, Snapshot | None] = {}
        self.sandboxed, self.environment = shell.sandboxed, shell.environment

    @contextmanager
    def lease(
        self,
        id: str,
        base: str,
        branch: str | None = None,
        *,
        by_person: bool = False,
        log: str = "",
    ) -> Iterator[Worktree]:
        """Yields a worktree to prepare. Only a person gets the real branch and repository."""
        lease = Lease(id, base, None, None, by_person)
        if by_person and branch:
            lease = Lease(id, base, branch, self._git.resolve(f"refs/heads/{branch}"), by_person)
        with (
            self._leases.take(lease) as (path, folder),
            self._logged(log or id, path) as shell,
            neighbours.linked(self._git.root, path, self._neighbours),
        ):
            scratch = None if by_person else partial(self._scratch.make, folder, base, branch)
            worktree = Worktree(self._git, self._config, folder, shell, base, self._remote, scratch)
            worktree.last_snapshot = self._snapshots.pop(path, None)
            try:
                yield worktree
            except GitError:  # The worktree may be damaged. Without its index it is made anew.
                if not finished_edits.marks(folder):
                    (folder / INDEX_FILE).unlink(missing_ok=True)
                raise
            self._snapshots[path] = None if by_person else worktree.last_snapshot

    @contextmanager
    def open_held(self, id: str) -> Iterator[tuple[Worktree, Lease]]:
        """Yields the worktree that a person holds, as they left it."""
        path, folder, lease = self._leases.of_a_person(id)
        with self._logged(id, path) as shell:
            yield Worktree(self._git, self._config, folder, shell, lease.base), lease

    @contextmanager
    def _logged(self, id: str, worktree: Path) -> Iterator[Shell]:
        with issue_file(self._git, id, ".log").open("a", encoding="utf-8", errors="replace") as log:
            added = {
                **self._shell.added,
                **build_folders.inside(worktree, self._build_variables),
                "AUTOFIX_SLOT": worktree.parent.name,
                # If a worktree loses its `.git`, git must not climb to a repository above it.
                "GIT_CEILING_DIRECTORIES": str(worktree.parent),
            }
            private = worktree.with_name(f"{worktree.name}.private")
            yield replace(self._shell, directory=worktree, log=log, added=added, private=private)
