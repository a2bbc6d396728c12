"""One worktree: put a tree into it, and read back what was changed there."""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import Candidate, digest
from autofix.workspace.git import Git, fields, to_bytes
from autofix.workspace.reset import undo_oddities
from autofix.workspace.setup import Setup
from autofix.workspace.setup_outputs import Mark, Provisions, mark_of, remove
from autofix.workspace.shell import Shell
from autofix.workspace.trees import changes

_MOST_NAMED = 100


class Settled(NamedTuple):
    """What the last snapshot saw. It holds for as long as nothing runs in the worktree."""

    tree: str
    untracked: tuple[str, ...]


class Worktree:
    """Uses an index of its own, so that nothing an agent does with git can hide a change."""

    def __init__(
        self,
        git: Git,
        config: Config,
        folder: Path,
        shell: Shell,
        base: str,
        twin: Callable[[], Path] | None = None,
    ) -> None:
        """`twin` makes the git directory that commands in the worktree see, if not `folder`."""
        self.git, self.path = git, shell.directory
        self._config, self._folder, self.base_tree = config, folder, git.tree_of(base)
        self._base, self._twin = base, twin
        self._provisions = Provisions(self.path, folder / "autofix-provisions.json")
        self._index, self._noisy = folder / "autofix-index", folder / "autofix-noisy.json"
        self._submodules, self._has_attributes, self._subfolders = _layout(git, self.base_tree)
        self.settled: Settled | None = None
        self.shell = replace(shell, on_run=self._unsettle)
        self._setup = Setup(git, config, self.shell)

    def prepare(self, tree: str, install: str | None = None) -> None:
        """Leaves exactly `tree`, its submodules, and what `copy`, `setup` and `install` make."""
        provisions = self._provisions
        commands = [command for command in (self._config.setup, install) if command]
        untracked = self._check_out(tree)
        needs = commands or provisions.inputs or self._config.copied or self._submodules
        inputs = self._inputs(tree) if needs else ""
        if inputs != provisions.inputs or not provisions.sweep(untracked):
            provisions.forget()
            provisions.sweep(untracked)
        pending = [command for command in commands if command not in provisions.commands]
        if not pending and inputs == provisions.inputs:
            return
        try:
            self._read_tree(self.base_tree)
            if not provisions.inputs:
                self._fill_submodules()
                self._setup.copy()
            # Made on the base if that is the same to them: then it may serve the next issue.
            if inputs != self._inputs(self.base_tree):
                self._read_tree(tree)
            self._setup.run(pending)
        except AutofixError:
            provisions.forget()
            provisions.sweep(self._check_out(tree))
            raise
        self._read_tree(tree)
        provisions.keep(inputs, provisions.commands + pending, self._survey())

    def snapshot(self, expected: Iterable[str] = ()) -> str:
        """The tree of all that is there now, less ignored files and what was provided.

        `expected` files belong to the change even so, if they were written here.
        """
        made = self._provisions.made
        touched = self._touched()
        untracked = fields(self._git("ls-files", "-zo", "--directory"))
        only_provided = all(path.rstrip("/") in made for path in untracked)
        paths = self._edited(touched)
        if untracked:
            new = self._git("ls-files", "-zo", "--exclude-standard", "--exclude=__pycache__/")
            # One that ends in a slash is a nested repository.
            paths += (path for path in fields(new) if path not in made and not path.endswith("/"))
            paths += (
                path
                for path in expected
                if (self.path / path).is_file() and made.get(path) != self._mark(path)
            )
        gone = [path for path in paths if self._is_displaced(path)]
        there = [path for path in paths if path not in gone]
        shutil.copy2(self._index, draft := self._index.with_suffix(".draft"))
        for some, options in ((gone, ["--force-remove"]), (there, ["--add", "--remove"])):
            if some:
                update = ("update-index", *options, "--replace", "-z", "--stdin")
                self._git(*update, stdin="".join(f"{path}\0" for path in some), index=draft)
        tree = self._git("write-tree", index=draft)
        differing = {change.path for change in changes(self.git, Candidate(self._base, tree))}
        plain = only_provided and touched == paths and not gone and not self._has_attributes
        # A file that git takes for unchanged may have other bytes, such as its line endings.
        # With the old index, the next checkout writes all that was touched again.
        if plain := plain and differing.issuperset(touched):
            draft.replace(self._index)
        self.settled = Settled(tree, (*untracked, *self._submodules)) if plain else None
        return tree

    def modified(self) -> tuple[str, ...]:
        """The files of the last prepared tree that are no longer as it has them."""
        if not (touched := self._touched()):
            return ()
        paths = touched if len(touched) < _MOST_NAMED else []
        listing = self._git("--literal-pathspecs", "ls-files", "-zm", "--", *paths)
        return tuple(self._edited(fields(listing)))

    def _is_displaced(self, path: str) -> bool:
        """A folder has taken the file's place, or a link that of its folder."""
        file = self.path / path
        behind_a_link = any((self.path / up).is_symlink() for up in Path(path).parents[:-1])
        return behind_a_link or (file.is_dir() and not file.is_symlink())

    def _touched(self) -> list[str]:
        """The files with new time stamps."""
        return fields(self._git("diff-files", "-z", "--name-only", "--ignore-submodules"))

    def _edited(self, paths: Iterable[str]) -> list[str]:
        """Leaves out what was provided, and what git calls modified though nobody changed it."""
        noisy = json.loads(self._noisy.read_text()) if self._noisy.exists() else {}
        return [
            path
            for path in dict.fromkeys(paths)
            if path not in self._provisions.made
            and (path not in noisy or noisy[path] != self._mark(path))
        ]

    def _unsettle(self) -> None:
        self.settled = None

    def _check_out(self, tree: str) -> list[str]:
        """Returns what is untracked afterwards, ignored or not."""
        is_new = not self._index.exists() and [*self.path.iterdir()] == [self.path / ".git"]
        if is_new and not self._has_attributes:
            self._read_tree(tree)
            return list(self._submodules)
        stamp = self._folder / "autofix-stamp"
        if undo_oddities(self.path, stamp, self._provisions.made, self._subfolders):
            self.settled = None
        settled = self.settled
        if not (settled and self._restore_few(settled.tree, tree)):
            self._read_tree(tree)
            return self._survey()
        self._show_index()
        return list(settled.untracked)

    def _restore_few(self, present: str, tree: str) -> bool:
        """Spares git a look at every file, where the snapshot has just taken one."""
        differing = changes(
            self.git, Candidate(self._base if tree == self.base_tree else tree, present)
        )
        if len(differing) >= _MOST_NAMED or any(c.added or c.deleted for c in differing):
            return False
        if differing:
            restore = ("--literal-pathspecs", "restore", "--staged", "--worktree", "--source", tree)
            self._git(*restore, "--", *(change.path for change in differing))
        return True

    def _read_tree(self, tree: str) -> None:
        self._git("read-tree", "--reset", "-u", tree)
        self._show_index()

    def _show_index(self) -> None:
        self.settled = None
        seen = self._twin() if self._twin else self._folder
        link(self.path, seen)
        remove(seen / "index")
        shutil.copy2(self._index, seen / "index")

    def _survey(self) -> list[str]:
        """Lists what is untracked, and notes the files that git calls modified though they are not.

        Those were committed before `.gitattributes` gave them other line endings or a filter.
        """
        options = ["--modified"] if self._has_attributes else []
        listing = fields(self._git("ls-files", "-zto", "--directory", *options))
        marks = {entry[2:]: self._mark(entry[2:]) for entry in listing if entry[0] == "C"}
        self._noisy.unlink(missing_ok=True)
        if marks:
            self._noisy.write_text(json.dumps(marks))
        return [*(entry[2:] for entry in listing if entry[0] == "?"), *self._submodules]

    def _mark(self, path: str) -> Mark | None:
        with suppress(OSError):
            return mark_of((self.path / path).lstat())
        return None

    def _fill_submodules(self) -> None:
        """As the base has them, so no agent chooses a URL. That makes local paths safe to allow."""
        if self._submodules and (self.path / ".gitmodules").exists():
            for index in self._folder.glob("modules/**/index"):
                if index.is_file():  # An agent may have set flags in it.
                    index.unlink()
            # Marking them active takes the place of `--init`, which would write the shared config.
            settings = ("-c", "submodule.active=.", "-c", "protocol.file.allow=always")
            update = ("submodule", "--quiet", "update", "--recursive", "--force")
            self.git("-C", str(self.path), *settings, *update, env=self._place)

    def _inputs(self, tree: str) -> str:
        return digest(self._setup.inputs(tree), self._submodules)

    @property
    def _place(self) -> dict[str, str]:
        files = {"DIR": self._folder, "WORK_TREE": self.path, "INDEX_FILE": self._index}
        return {f"GIT_{name}": str(path) for name, path in files.items()}

    def _git(self, *args: str, stdin: str = "", index: Path | None = None) -> str:
        env = self._place | {"GIT_INDEX_FILE": str(index or self._index)}
        return self.git("-C", str(self.path), *args, stdin=stdin, env=env)


def link(worktree: Path, folder: Path) -> None:
    """Names the git directory that commands in the worktree find."""
    # Never absent, or a `git gc` of the user's would prune the worktree while it is in use.
    pointer, draft = worktree / ".git", worktree.with_suffix(".git")
    if pointer.is_dir():
        remove(pointer)
    draft.write_bytes(to_bytes(f"gitdir: {folder}\n"))
    draft.replace(pointer)


@lru_cache(maxsize=16)
def _layout(git: Git, tree: str) -> tuple[dict[str, str], bool, dict[str, list[str]]]:
    """The commit of each submodule, whether any folder has attributes, and each one's folders."""
    listing = git("ls-tree", "-r", "-t", "-z", "--full-tree", tree)
    links = re.findall(r"160000 commit (\w+)\t([^\0]+)", listing)
    subfolders = defaultdict(list)
    for parent, name in re.findall(r"040000 tree \w+\t([^\0]*/)?([^\0/]+)\0", listing):
        subfolders[parent].append(name)
    has_attributes = ".gitattributes\0" in listing or _has_own_attributes(git)
    return {path: commit for commit, path in links}, has_attributes, subfolders


def _has_own_attributes(git: Git) -> bool:
    """The clone's or the user's, which no tree shows."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/attributes").expanduser()
    files = (git.folder / "info/attributes", usual)
    return any(map(os.path.exists, files)) or bool(git.maybe("config", "core.attributesFile"))
