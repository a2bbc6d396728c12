"""One worktree: put a tree into it, and read back what was changed there."""

import json
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import Candidate, digest
from autofix.workspace.git import Git, fields, to_bytes, to_text
from autofix.workspace.oddities import undo_oddities
from autofix.workspace.process import Finished
from autofix.workspace.provisions import Mark, Provisions, mark_of, remove
from autofix.workspace.sandbox import package_caches
from autofix.workspace.shell import RAILS, Shell, remember_secrets, without_logins
from autofix.workspace.trees import Files, changes

TOKEN_FILE = ".github_token"
SETUP_TIMEOUT = 1800
_MOST_NAMED = 100
_LARGEST_SETTINGS = 1 << 16
_MANIFEST = re.compile(
    r"(?:^|/)(?:package(?:-lock)?\.json|npm-shrinkwrap\.json|pnpm-(?:lock|workspace)\.yaml|\.npmrc"
    r"|\.yarnrc(?:\.yml)?|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|\.python-version|pylock[^/]*"
    r"|[^/]*(?:requirements|constraints)[^/]*(?:/[^/]+)?\.(?:txt|in)|environment\.ya?ml"
    r"|Cargo\.toml|go\.(?:mod|sum|work)|Gemfile|composer\.json|pom\.xml|mix\.exs"
    r"|[^/]+\.(?:lockb?|gradle(?:\.kts)?|csproj|gemspec))$"
)


class SetupFailed(AutofixError):
    def __init__(self, command: str, finished: Finished) -> None:
        super().__init__(f"setup `{command}` {finished.ending}: {finished.last_line[:300]}")
        self.finished = finished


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
                self._copy()
            # Made on the base if that is the same to them: then it may serve the next issue.
            if inputs != self._inputs(self.base_tree):
                self._read_tree(tree)
            self._set_up(pending)
        except AutofixError:
            provisions.forget()
            provisions.sweep(self._check_out(tree))
            raise
        self._read_tree(tree)
        provisions.keep(inputs, provisions.commands + pending, self._survey())

    def test(
        self, line: str, *, timeout: float, env: Mapping[str, str], writable: Sequence[Path] = ()
    ) -> Finished:
        """Runs a shell line whose Pythons import this worktree's code, not the checkout's."""
        hook = str(RAILS / "python")
        # The hook has to stay on the path even if the line sets its own.
        line = re.sub(r"(?<![\w$])PYTHONPATH=", lambda _: f"PYTHONPATH={shlex.quote(hook)}:", line)
        inherited = self.shell.environment.get("PYTHONPATH")
        redirect = {
            "PYTHONPATH": f"{hook}:{inherited}" if inherited else hook,
            "AUTOFIX_CHECKOUT": str(self.git.root.resolve()),
            "AUTOFIX_WORKTREE": str(self.path.resolve()),
        }
        return self.shell.script(line, timeout=timeout, env={**redirect, **env}, writable=writable)

    def snapshot(self, expected: Iterable[str] = ()) -> str:
        """The tree of all that is there now, less ignored files and what was provided.

        `expected` files belong to the change even so, if they were written here.
        """
        made = self._provisions.made
        touched, modified = self._touched_and_modified()
        untracked = fields(self._git("ls-files", "-zo", "--directory"))
        only_provided = all(path.rstrip("/") in made for path in untracked)
        paths = list(modified)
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
        for some, options in ((gone, ["--force-remove"]), (there, ["--add", "--remove"])):
            if some:
                names = "".join(f"{path}\0" for path in some)
                self._git("update-index", *options, "--replace", "-z", "--stdin", stdin=names)
        tree = self._git("write-tree")
        plain = only_provided and touched == paths and not gone and not self._has_attributes
        self.settled = Settled(tree, (*untracked, *self._submodules)) if plain else None
        return tree

    def modified(self) -> tuple[str, ...]:
        """The files of the last prepared tree that are no longer as it has them."""
        return tuple(self._touched_and_modified()[1])

    def _is_displaced(self, path: str) -> bool:
        """A folder has taken the file's place, or a link that of its folder."""
        file = self.path / path
        behind_a_link = any((self.path / up).is_symlink() for up in Path(path).parents[:-1])
        return behind_a_link or (file.is_dir() and not file.is_symlink())

    def _touched_and_modified(self) -> tuple[list[str], list[str]]:
        """The files with new time stamps, and those of them that differ."""
        touched = fields(self._git("diff-files", "-z", "--name-only", "--ignore-submodules"))
        if not touched:
            return [], []
        paths = touched if len(touched) < _MOST_NAMED else []
        listing = self._git("--literal-pathspecs", "ls-files", "-zm", "--", *paths)
        noisy = json.loads(self._noisy.read_text()) if self._noisy.exists() else {}
        return touched, [
            path
            for path in dict.fromkeys(fields(listing))
            if path not in self._provisions.made
            and (path not in noisy or noisy[path] != self._mark(path))
        ]

    def _unsettle(self) -> None:
        self.settled = None

    def _check_out(self, tree: str) -> list[str]:
        """Returns what is untracked afterwards, ignored or not."""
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

    def _copy(self) -> None:
        for source in self._copies():
            target = self.path / source.relative_to(self.git.root)
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)
                if source.stat().st_size < _LARGEST_SETTINGS:
                    text = to_text(source.read_bytes())
                    if (clean := without_logins(text, self.shell.withheld)) != text:
                        target.unlink()
                        target.write_bytes(to_bytes(clean))
                        shutil.copystat(source, target)

    def _set_up(self, commands: Sequence[str]) -> None:
        caches = package_caches() if commands and self.shell.contained else []
        for command in commands:
            finished = replace(self.shell, caches=caches).script(command, timeout=SETUP_TIMEOUT)
            if not finished.ok:
                raise SetupFailed(command, finished)

    def _copies(self) -> list[Path]:
        root, files = self.git.root, []
        for pattern in self._config.copied:
            found = [root / pattern] if (root / pattern).exists() else sorted(root.glob(pattern))
            if not found:
                raise AutofixError(f'copy names "{pattern}", which is not in {root}')
            files += [file for path in found for file in (path, *path.rglob("*")) if file.is_file()]
        private = (root / TOKEN_FILE, root / ".git", root / ".worktree")
        return [file for file in files if not any(map(file.resolve().is_relative_to, private))]

    def _inputs(self, tree: str) -> str:
        setup, copies = self._config.setup or "", self._copies()
        for file in copies:
            if ".env" in file.name:
                remember_secrets(
                    re.findall(r"(\w+) *= *[\"']?([^\s\"']+)", to_text(file.read_bytes()))
                )
        stamps = [(str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in copies]
        manifests = _manifests(self.git, tree, setup)
        return digest(str(self.path), setup, stamps, manifests, self._submodules)

    @property
    def _place(self) -> dict[str, str]:
        files = {"DIR": self._folder, "WORK_TREE": self.path, "INDEX_FILE": self._index}
        return {f"GIT_{name}": str(path) for name, path in files.items()}

    def _git(self, *args: str, stdin: str = "") -> str:
        return self.git("-C", str(self.path), *args, stdin=stdin, env=self._place)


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
    return {path: commit for commit, path in links}, ".gitattributes\0" in listing, subfolders


@lru_cache(maxsize=256)
def _manifests(git: Git, tree: str, setup: str) -> str:
    """A hash of the manifests and lock files, and of any file that `setup` names."""
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", setup)}
    blobs = Files(git, tree).blobs.items()
    return digest([(path, sha) for path, sha in blobs if path in named or _MANIFEST.search(path)])
