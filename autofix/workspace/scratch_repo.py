"""A throwaway repository that agents, setup and checks see in place of the user's.

Real worktrees share their refs, stash and config. The twin borrows only the objects.
"""

import re
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from autofix.workspace.git import Git, fields, quoted, to_bytes
from autofix.workspace.setup_outputs import remove

_CARRIED = re.compile(
    r"core\.(repositoryformatversion|autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode"
    r"|excludesfile|attributesfile)|extensions\.objectformat|filter\..+|remote\..+\.url"
)
_COPIED = ("shallow", "info/exclude", "info/attributes")


class Twin:
    def __init__(self, git: Git, *, read_only: bool) -> None:
        self._git, self._read_only = git, read_only

    def make(self, folder: Path, base: str, branch: str | None) -> Path:
        """A fresh git directory at `folder`, on `base`. Plain files cost less than git calls."""
        files = {
            "HEAD": f"ref: refs/heads/{branch}" if branch else base,
            f"refs/heads/{branch or 'autofix'}": base,
            "objects/info/alternates": str(self._git.folder / "objects"),
            **self._shared,
        }
        remove(folder)
        (folder / "info").mkdir(parents=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(to_bytes(text and f"{text}\n"))
        for name in _COPIED:
            with suppress(FileNotFoundError):
                shutil.copyfile(self._git.folder / name, folder / name)
        return folder

    @cached_property
    def _shared(self) -> dict[str, str]:
        # Builds read tags for their version, and linters compare with the remote's branches.
        namespaces = ("refs/heads", "refs/remotes", "refs/tags")
        refs = self._git("for-each-ref", "--format=%(objectname) %(refname)", *namespaces)
        settings = fields(self._git("config", "--local", "--includes", "--list", "-z"))
        pairs = (setting.partition("\n") for setting in settings)
        config = [
            _entry(key, re.sub(r"(https?://)[^/\s]+@", r"\1", value) if valued else "true")
            for key, valued, value in pairs
            if _CARRIED.fullmatch(key)
        ]
        if self._read_only:  # Even for `git status`, LFS writes. The sandbox has its own /tmp.
            config.append(_entry("lfs.storage", "/tmp/.lfs"))
        return {"packed-refs": refs, "config": "\n".join(config)}


def _entry(key: str, value: str) -> str:
    section, *middle, name = key.split(".")
    header = f"{section} {quoted('.'.join(middle))}" if middle else section
    return f"[{header}]\n{name} = {quoted(value)}"
