"""A throwaway repository that agents, setup and checks see in place of the user's.

Real worktrees share their refs, stash and config. This one borrows only the objects.
"""

import re
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from autofix.workspace import build_folders
from autofix.workspace.git import Git, fields, to_bytes
from autofix.workspace.git_config import as_file_entry
from autofix.workspace.reset import remove

SCRATCH_FOLDER = "twin"  # Stored: the `.git` of existing worktrees names it.
_COPIED_SETTINGS = re.compile(
    r"core\.(repositoryformatversion|autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode"
    r"|excludesfile|attributesfile)|extensions\.objectformat|filter\..+\.(clean|smudge|process)|remote\..+\.url"
)
_COPIED_FILES = ("shallow", "info/exclude", "info/attributes")


class ScratchRepo:
    def __init__(self, git: Git, *, read_only: bool) -> None:
        self._git, self._read_only = git, read_only

    def make(self, git_folder: Path, base: str, branch: str | None) -> Path:
        """Writes a fresh git directory on `base`, as plain files, which cost less than calls."""
        folder = git_folder / SCRATCH_FOLDER
        files = {
            "HEAD": f"ref: refs/heads/{branch}" if branch else base,
            f"refs/heads/{branch or 'autofix'}": base,
            "objects/info/alternates": str(self._git.folder / "objects"),
            **self._refs_and_config,
        }
        remove(folder)
        (folder / "info").mkdir(parents=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(to_bytes(f"{text}\n" if text else ""))
        for name in _COPIED_FILES:
            with suppress(FileNotFoundError):
                shutil.copyfile(self._git.folder / name, folder / name)
        with (folder / "info/exclude").open("a") as exclude:
            exclude.write(f"\n/{build_folders.FOLDER}/\n")
        return folder

    @cached_property
    def _refs_and_config(self) -> dict[str, str]:
        # Builds read tags for their version, and linters compare with the remote's branches.
        namespaces = ("refs/heads", "refs/remotes", "refs/tags")
        refs = self._git("for-each-ref", "--format=%(objectname) %(refname)", *namespaces)
        config = []
        for setting in fields(self._git("config", "--local", "--includes", "--list", "-z")):
            key, has_value, value = setting.partition("\n")
            if _COPIED_SETTINGS.fullmatch(key):
                without_login = re.sub(r"(https?://)[^/\s]+@", r"\1", value)
                config.append(as_file_entry(key, without_login if has_value else "true"))
        if self._read_only:  # Even for `git status`, LFS writes. The sandbox has its own /tmp.
            config.append(as_file_entry("lfs.storage", "/tmp/.lfs"))
        return {"packed-refs": refs, "config": "\n".join(config)}
