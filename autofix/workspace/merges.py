"""Trial merges, made in the object store. No worktree or branch is touched."""

import itertools
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from autofix.workspace.git import Git, fields

_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "autofix"), ("EMAIL", "autofix@autofix.invalid"))
}


class Trial:
    """Every commit that it takes or gives descends from `base`."""

    def __init__(self, git: Git, base: str) -> None:
        self._git, self.base = git, base

    def update(self, head: str) -> str | None:
        """`head` with the base merged in; None if they conflict."""
        parent = self._git.read(head).split(b"\n")[1].decode()
        return head if parent == f"parent {self.base}" else self.merge(self.base, head)

    def merge(self, ours: str, theirs: str) -> str | None:
        [(tree, conflicts)] = self._merge_each([(ours, theirs)])
        if conflicts is not None:
            return None
        options = ("--no-gpg-sign", "-m", "Trial merge", "-p", self.base)
        return self._git("commit-tree", *options, tree, env=_NOBODY)

    def merge_all(self, heads: Iterable[str]) -> str | None:
        merged: str | None = self.base
        for head in heads:
            merged = head if merged == self.base else merged and self.merge(merged, head)
        return merged

    def conflicts(self, heads: Sequence[str]) -> dict[tuple[int, int], list[str]]:
        """The pairs of heads, by index, that conflict, and in which files."""
        pairs = sorted(self._overlapping(heads))
        results = self._merge_each([(heads[i], heads[j]) for i, j in pairs])
        found = zip(pairs, results, strict=True)
        return {pair: files for pair, (_, files) in found if files is not None}

    def _overlapping(self, heads: Sequence[str]) -> set[tuple[int, int]]:
        """Trying every pair would take quadratic time, and most have no path in common."""
        requests = "".join(f"{head} {self.base}\n" for head in heads)
        words = iter(
            fields(self._git("diff-tree", "--stdin", "--always", "-r", "-z", stdin=requests))
        )
        changed, emptied, added = (defaultdict[str, set[int]](set) for _ in range(3))
        index = -1
        for word in words:
            if not word.startswith(":"):
                index += 1
                continue
            path = next(words)
            changed[path].add(index)
            # A folder that one renames, or replaces with a file, clashes with a file added to it.
            if word[-1] in "AD":
                for folder in _folders(path):
                    (added if word[-1] == "A" else emptied)[folder].add(index)
        pairs = {p for group in changed.values() for p in itertools.combinations(sorted(group), 2)}
        for folder, adders in added.items():
            for i, j in itertools.product(adders, emptied[folder] | changed.get(folder, set())):
                if i != j:
                    pairs.add((min(i, j), max(i, j)))
        return pairs

    def _merge_each(
        self, pairs: Sequence[tuple[str, str]]
    ) -> Iterator[tuple[str, list[str] | None]]:
        if pairs:
            requests = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs)
            options = ("--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")
            words = iter(fields(self._git("merge-tree", *options, stdin=requests)))
            for clean in words:
                tree, *files = iter(words.__next__, "")
                yield tree, None if clean == "1" else files


def _folders(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path
