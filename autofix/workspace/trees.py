"""Reads, compares and builds trees in the object store, without a worktree."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

from autofix import secrets
from autofix.model import Candidate
from autofix.workspace.git import Git, GitError, to_text

_ABSENT, _FILE, _SYMLINK, _SUBMODULE = "000000", "100644", "120000", "160000"


class Files:
    """The files of one commit or tree, given by its SHA. `name` is what messages call it."""

    def __init__(self, git: Git, tree: str, name: str = "") -> None:
        self._git, self._tree, self.name = git, tree, name

    @cached_property
    def blobs(self) -> Mapping[str, str]:
        return _blobs(self._git, self._tree)

    @cached_property
    def _folders(self) -> set[str]:
        return set(re.findall(r" (?:tree|commit) \w+\t([^\0]+)", _listing(self._git, self._tree)))

    def has(self, path: str) -> bool:
        return path in self.blobs or self.is_folder(path)

    def is_folder(self, path: str) -> bool:
        return path not in self.blobs and (path in self._folders or path == ".")

    def read(self, path: str) -> str:
        return to_text(self._git.read(self.blobs[path])) if path in self.blobs else ""

    def unchanged(self, path: str) -> "Change":
        """Returns a change that leaves the file as it is, or else adds it."""
        sha = self.blobs.get(path, "")
        return Change(self._git, path, _FILE if sha else _ABSENT, _FILE, sha, sha)

    def nearest(self, path: str, *names: str) -> Iterator[PurePosixPath]:
        """Yields the files of these names beside `path` and above it, closest first."""
        for folder in PurePosixPath(path).parents:
            yield from (folder / name for name in names if str(folder / name) in self.blobs)


@lru_cache(maxsize=16)
def layout(git: Git, tree: str) -> tuple[dict[str, str], bool, dict[str, list[str]]]:
    """Returns each submodule's commit, whether attributes apply, and each folder's subfolders."""
    listing = _listing(git, tree)
    links = re.findall(r"160000 commit (\w+)\t([^\0]+)", listing)
    subfolders = defaultdict(list)
    for parent, name in re.findall(r"040000 tree \w+\t([^\0]*/)?([^\0/]+)\0", listing):
        subfolders[parent].append(name)
    has_attributes = ".gitattributes\0" in listing or _has_own_attributes(git)
    return {path: commit for commit, path in links}, has_attributes, subfolders


def _has_own_attributes(git: Git) -> bool:
    """Tells whether the clone or the user has an attributes file, which no tree shows."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/attributes").expanduser()
    files = (git.folder / "info/attributes", usual)
    return any(map(os.path.exists, files)) or bool(git.maybe("config", "core.attributesFile"))


@lru_cache(maxsize=2)
def _blobs(git: Git, tree: str) -> Mapping[str, str]:
    return {path: sha for sha, path in re.findall(r" blob (\w+)\t([^\0]+)", _listing(git, tree))}


@lru_cache(maxsize=16)
def _listing(git: Git, sha: str) -> str:
    return git("ls-tree", "-r", "-t", "-z", "--full-tree", sha)


@dataclass(frozen=True)
class Change:
    """One file of a diff. A rename is a deletion and an addition."""

    git: Git
    path: str
    old_mode: str
    new_mode: str
    old_sha: str
    new_sha: str

    @property
    def added(self) -> bool:
        return self.old_mode == _ABSENT

    @property
    def deleted(self) -> bool:
        return self.new_mode == _ABSENT

    @property
    def is_link(self) -> bool:
        return self.new_mode == _SYMLINK

    @property
    def growth(self) -> int:
        """Returns by how many bytes the file grew, without reading it."""
        return self._size(self.new_mode, self.new_sha) - self._size(self.old_mode, self.old_sha)

    @cached_property
    def old(self) -> str:
        return self._content(self.old_mode, self.old_sha)

    @cached_property
    def new(self) -> str:
        return self._content(self.new_mode, self.new_sha)

    def with_text(self, text: str) -> "Change":
        sha = self.git("hash-object", "-w", "--stdin", stdin=text)
        mode = next(mode for mode in (self.new_mode, self.old_mode, _FILE) if mode != _ABSENT)
        return replace(self, new_mode=mode, new_sha=sha)

    def undone(self) -> "Change":
        return Change(self.git, self.path, self.new_mode, self.old_mode, self.new_sha, self.old_sha)

    def _size(self, mode: str, sha: str) -> int:
        return 0 if mode in (_ABSENT, _SUBMODULE) else self.git.size(sha)

    def _content(self, mode: str, sha: str) -> str:
        return "" if mode in (_ABSENT, _SUBMODULE) else to_text(self.git.read(sha))


def changes(git: Git, candidate: Candidate) -> Sequence[Change]:
    return _compare(git, candidate)[0]


@lru_cache(maxsize=32)
def patch(git: Git, candidate: Candidate) -> str:
    changed, diff = _compare(git, candidate)
    # A deleted file may turn out to be renamed.
    if "\nBinary files " in diff or any(change.deleted for change in changed):
        return git.diff(candidate.base, candidate.tree, "-M", "--patch", "--binary")
    return diff


@lru_cache(maxsize=64)
def _compare(git: Git, candidate: Candidate) -> tuple[list[Change], str]:
    """Returns the changes, and a patch without renames or binary or large files, in one call."""
    command = ("-c", "core.bigFileThreshold=1m", "diff-tree", "-r", "-z", "--raw", "--patch")
    listing, _, diff = git(*command, candidate.base, candidate.tree, "--").partition("\0\0")
    entries = re.findall(r":(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)", listing)
    return [Change(git, path, *sides) for *sides, path in entries], f"{diff}\n" if diff else ""


def redacted(diff: str) -> str:
    """Masks the secrets that a patch adds. A patch that adds none still applies."""

    def hide(added: re.Match[str]) -> str:
        return secrets.mask(added[0]) if secrets.find(added[0]) else added[0]

    return re.sub(r"(?m)(?:^(?:\+|diff --git |rename to ).*\n)+", hide, diff)


def with_changes(git: Git, base: str, applied: Sequence[Change]) -> str:
    """Returns the tree of `base` with only these changes."""
    return with_entries(git, base, [(c.new_mode, c.new_sha, c.path) for c in applied])


def with_entries(git: Git, base: str, entries: Sequence[tuple[str, str, str]]) -> str:
    """Returns the tree of `base` with each (mode, object, path) put in."""
    lines = "".join(f"{mode} {sha}\t{path}\0" for mode, sha, path in entries)
    return _edit_tree(git, base, "update-index", "-z", "--index-info", stdin=lines)


def apply(git: Git, base: str, diff: str) -> str:
    """Returns the tree of `base` with a patch applied."""
    options = ("--cached", "--allow-empty", "--whitespace=nowarn")
    return _edit_tree(git, base, "apply", *options, stdin=diff)


def apply_or_merge(git: Git, base: str, diff: str) -> str | None:
    """As `apply`, though the lines around it have changed. None if it conflicts, or is no patch."""
    try:
        return _edit_tree(
            git, base, "apply", "--cached", "--3way", "--whitespace=nowarn", stdin=diff
        )
    except GitError as error:
        is_patch = git.attempt("apply", "--numstat", stdin=diff)[0] == 0
        if error.code != 1 and is_patch:  # Git itself has failed, which must not cost the fix.
            raise
        return None


def merge(git: Git, ours: str, theirs: str) -> str | None:
    """Returns the tree that merging two commits gives, or None if they conflict."""
    return git.maybe("merge-tree", "--write-tree", "--no-messages", ours, theirs)


def _edit_tree(git: Git, tree: str, *command: str, stdin: str) -> str:
    """Runs a git command on a temporary index of `tree`, and returns the tree that results."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git("read-tree", tree, env=env)
        git(*command, stdin=stdin, env=env)
        return git("write-tree", env=env)
