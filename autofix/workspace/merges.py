"""Trial merges, made in the object store. No worktree or branch is touched."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from autofix.workspace import trees
from autofix.workspace.commits import OUR_IDENTITY
from autofix.workspace.git import Git, fields
from autofix.workspace.trees import Change

_SAME_DATE = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z")
"""So that the same trial, made again, adds no object to the repository."""


class TrialMerges:
    """Merges `heads`, which are children of `base` and are named by their index.

    Most have no path in common with any other, and need no merge: that keeps the time linear.
    """

    def __init__(self, git: Git, base: str, heads: Sequence[str]) -> None:
        self._git, self._base, self._heads = git, base, heads
        self._changes = _changes_of_each(git, base, heads)
        self._sharing = _sharing_a_path(self._changes)

    def overlapping(self, index: int) -> set[int]:
        """Returns the heads that this one can conflict with."""
        return set().union(*self._sharing[index]) - {index}

    def conflicts(self, index: int, others: Sequence[int]) -> dict[int, list[str]]:
        """Returns those of the others that conflict with this head, and in which files."""
        if not others:
            return {}
        pairs = [(self._heads[other], self._heads[index]) for other in others]
        # Each merge writes objects. They are of no use, so they go to a folder of their own.
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "info").mkdir()
            Path(folder, "info", "alternates").write_bytes(bytes(self._git.folder / "objects"))
            merged = _merge_each(self._git, pairs, {"GIT_OBJECT_DIRECTORY": folder})
            results = zip(others, merged, strict=True)
            return {other: files for other, (_, files) in results if files is not None}

    def merge(self, group: Sequence[int]) -> str | None:
        """Returns the tree of the group merged in turn, or None at a conflict."""
        merged, independent = self._base, []
        for index in group:
            if not self.overlapping(index):
                independent += self._changes[index]
            elif commit := on_base(self._git, self._base, merged, self._heads[index]):
                merged = commit
            else:
                return None
        return trees.with_changes(self._git, merged, independent)


def on_base(git: Git, base: str, ours: str, theirs: str) -> str | None:
    """Returns the merge of two commits as a child of `base`, or None if they conflict."""
    if ours == base and git.is_child(theirs, base):
        return theirs
    [(tree, conflicts)] = _merge_each(git, [(ours, theirs)])
    return unsigned_commit(git, base, tree, _SAME_DATE) if conflicts is None else None


def unsigned_commit(git: Git, base: str, tree: str, env: Mapping[str, str] | None = None) -> str:
    """A commit that is only judged, and never pushed."""
    options = ("--no-gpg-sign", "-m", "Trial merge", "-p", base)
    return git("commit-tree", *options, tree, env={**OUR_IDENTITY, **(env or {})})


def _changes_of_each(git: Git, base: str, heads: Sequence[str]) -> list[list[Change]]:
    requests = "".join(f"{head} {base}\n" for head in heads)
    words = iter(fields(git("diff-tree", "--stdin", "--always", "-r", "-z", stdin=requests)))
    changes: list[list[Change]] = []
    for word in words:
        if word.startswith(":"):
            changes[-1].append(Change(git, next(words), *word[1:].split()[:4]))
        else:  # The name of the next head.
            changes.append([])
    return changes


def _sharing_a_path(heads: Sequence[Sequence[Change]]) -> list[list[set[int]]]:
    """For each head, the sets of heads that it has a path in common with."""
    changed, deleted_from, added_to = (defaultdict[str, set[int]](set) for _ in range(3))
    for index, changes in enumerate(heads):
        for change in changes:
            changed[change.path].add(index)
            for folder in PurePosixPath(change.path).parents[:-1]:
                if change.added:
                    added_to[str(folder)].add(index)
                elif change.deleted:
                    deleted_from[str(folder)].add(index)
    groups = [(some, some) for some in changed.values()]
    # A folder that one renames, or replaces with a file, clashes with a file added to it.
    groups += [(some, deleted_from[path] | changed[path]) for path, some in added_to.items()]
    sharing: list[list[set[int]]] = [[] for _ in heads]
    for some, others in groups:
        for index in some:
            sharing[index].append(others)
        for index in others if others is not some else ():
            sharing[index].append(some)
    return sharing


def _merge_each(
    git: Git, pairs: list[tuple[str, str]], env: Mapping[str, str] | None = None
) -> Iterator[tuple[str, list[str] | None]]:
    """Yields the merged tree of each pair, and its conflicting files or None."""
    if pairs:
        requests = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs)
        options = ("--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")
        words = iter(fields(git("merge-tree", *options, stdin=requests, env=env)))
        for pair, clean in zip(pairs, words, strict=True):
            tree, *files = itertools.takewhile(bool, words)  # An empty field ends each result.
            # Git moves a file out of a folder's way, to a name that nobody would recognise.
            paths = (file.removesuffix(f"~{pair[0]}").removesuffix(f"~{pair[1]}") for file in files)
            yield tree, None if clean == "1" else list(dict.fromkeys(paths))
