"""Trial merges, made in the object store. No worktree or branch is touched."""

import itertools
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence

from autofix.workspace import trees
from autofix.workspace.git import Git, fields

_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "autofix"), ("EMAIL", "autofix@autofix.invalid"))
}


class Trial:
    """Merges of `heads`, which are children of `base` and are named by their index.

    Most have no path in common with any other, and need no merge: that keeps the time linear.
    """

    def __init__(self, git: Git, base: str, heads: Sequence[str]) -> None:
        self._git, self._base, self._heads = git, base, heads
        self._entries = _entries(git, base, heads)
        self._overlaps = sorted(_overlaps(self._entries))
        self._entangled = set(itertools.chain(*self._overlaps))

    def conflicts(self) -> dict[tuple[int, int], list[str]]:
        """The pairs that conflict, and in which files."""
        pairs = [(self._heads[i], self._heads[j]) for i, j in self._overlaps]
        results = zip(self._overlaps, _merge_each(self._git, pairs), strict=True)
        return {pair: files for pair, (_, files) in results if files is not None}

    def merge(self, group: Sequence[int]) -> str | None:
        """The tree of them all, merged in turn; None if one conflicts with those before it."""
        merged: str | None = self._base
        for index in group:
            if merged and index in self._entangled:
                merged = on_base(self._git, self._base, merged, self._heads[index])
        apart = (self._entries[index] for index in group if index not in self._entangled)
        entries = [(mode, sha, path) for entry in apart for _, mode, sha, path in entry]
        return merged and trees.with_entries(self._git, merged, entries)


def on_base(git: Git, base: str, ours: str, theirs: str) -> str | None:
    """The merge of two commits, as a child of `base`; None if they conflict."""
    if ours == base and git.is_child(theirs, base):
        return theirs
    [(tree, conflicts)] = _merge_each(git, [(ours, theirs)])
    if conflicts is not None:
        return None
    return unsigned_commit(git, base, tree)


def unsigned_commit(git: Git, base: str, tree: str) -> str:
    """A commit that is only judged, and never pushed."""
    return git("commit-tree", "--no-gpg-sign", "-m", "Trial merge", "-p", base, tree, env=_NOBODY)


Entry = tuple[str, str, str, str]
"""Status, mode, object and path."""


def _entries(git: Git, base: str, heads: Sequence[str]) -> list[list[Entry]]:
    requests = "".join(f"{head} {base}\n" for head in heads)
    words = iter(fields(git("diff-tree", "--stdin", "--always", "-r", "-z", stdin=requests)))
    entries: list[list[Entry]] = []
    for word in words:
        if word.startswith(":"):
            _, mode, _, sha, status = word.split()
            entries[-1].append((status, mode, sha, next(words)))
        else:
            entries.append([])
    return entries


def _overlaps(entries: Sequence[Sequence[Entry]]) -> set[tuple[int, int]]:
    changed, emptied, filled = (defaultdict[str, set[int]](set) for _ in range(3))
    for index, head in enumerate(entries):
        for status, _, _, path in head:
            changed[path].add(index)
            while status in "AD" and (path := posixpath.dirname(path)):
                (filled if status == "A" else emptied)[path].add(index)
    groups = [(heads, heads) for heads in changed.values()]
    # A folder that one renames, or replaces with a file, clashes with a file added to it.
    groups += [(heads, emptied[folder] | changed[folder]) for folder, heads in filled.items()]
    pairs = (pair for some, others in groups for pair in itertools.product(some, others))
    return {(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}


def _merge_each(
    git: Git, pairs: Sequence[tuple[str, str]]
) -> Iterator[tuple[str, list[str] | None]]:
    """The tree of each pair, and its conflicting files if it has a conflict."""
    if pairs:
        requests = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs)
        options = ("--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")
        words = iter(fields(git("merge-tree", *options, stdin=requests)))
        for pair, clean in zip(pairs, words, strict=True):
            tree, *files = iter(words.__next__, "")
            # Git moves a file out of a folder's way, to a name that nobody would recognise.
            paths = (file.removesuffix(f"~{pair[0]}").removesuffix(f"~{pair[1]}") for file in files)
            yield tree, None if clean == "1" else list(dict.fromkeys(paths))
