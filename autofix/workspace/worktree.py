"""One worktree: put a tree into it, and read back what was changed there."""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import digest
from autofix.workspace.git import Git, fields, to_bytes, to_text
from autofix.workspace.oddities import undo_oddities
from autofix.workspace.process import Finished
from autofix.workspace.provisions import Mark, Provisions, mark_of, remove
from autofix.workspace.sandbox import package_caches
from autofix.workspace.shell import RAILS, Shell, remember_secrets, without_logins
from autofix.workspace.trees import Files

TOKEN_FILE = ".github_token"
SETUP_TIMEOUT = 1800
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
        self.git, self.shell, self.path = git, shell, shell.directory
        self._config, self._folder, self.base_tree = config, folder, git.tree_of(base)
        self._twin = twin
        self._provisions = Provisions(self.path, folder / "autofix-provisions.json")
        self._index, self._unsettled = folder / "autofix-index", folder / "autofix-unsettled.json"
        self._submodules, self._has_attributes = _layout(git, self.base_tree)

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

    def snapshot(self) -> str:
        """The tree of all that is there now, less ignored files and what was provided."""
        gone: list[str] = []
        there: list[str] = []
        for path in self._changed("--others", "--exclude-standard", "--exclude=__pycache__/"):
            if not path.endswith("/"):  # Else it is a nested repository.
                (gone if self._is_displaced(path) else there).append(f"{path}\0")
        for paths, options in ((gone, ["--force-remove"]), (there, ["--add", "--remove"])):
            if paths:
                self._git(
                    "update-index", *options, "--replace", "-z", "--stdin", stdin="".join(paths)
                )
        return self._git("write-tree")

    def modified(self) -> tuple[str, ...]:
        """The files of the last prepared tree that are no longer as it has them."""
        return tuple(self._changed())

    def _is_displaced(self, path: str) -> bool:
        """A folder has taken the file's place, or a link that of its folder."""
        file = self.path / path
        behind_a_link = any((self.path / up).is_symlink() for up in Path(path).parents[:-1])
        return behind_a_link or (file.is_dir() and not file.is_symlink())

    def _changed(self, *options: str) -> list[str]:
        unsettled = json.loads(self._unsettled.read_text()) if self._unsettled.exists() else {}
        return [
            path
            for path in dict.fromkeys(fields(self._git("ls-files", "-zm", *options)))
            if path not in self._provisions.made
            and (path not in unsettled or unsettled[path] != self._mark(path))
        ]

    def _check_out(self, tree: str) -> list[str]:
        """Returns what is untracked afterwards, ignored or not."""
        undo_oddities(self.path, self._folder / "autofix-stamp", self._provisions.made)
        self._read_tree(tree)
        return self._survey()

    def _read_tree(self, tree: str) -> None:
        self._git("read-tree", "--reset", "-u", tree)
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
        self._unsettled.unlink(missing_ok=True)
        if marks:
            self._unsettled.write_text(json.dumps(marks))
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
                if ".env" in source.name:
                    target.write_bytes(to_bytes(without_logins(to_text(source.read_bytes()))))
                    shutil.copystat(source, target)
                else:
                    shutil.copy2(source, target)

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
    remove(worktree / ".git")
    (worktree / ".git").write_bytes(to_bytes(f"gitdir: {folder}\n"))


@lru_cache(maxsize=16)
def _layout(git: Git, tree: str) -> tuple[dict[str, str], bool]:
    """The commit of each submodule, and whether any folder has attributes."""
    listing = git("ls-tree", "-r", "-z", "--full-tree", tree)
    links = re.findall(r"160000 commit (\w+)\t([^\0]+)", listing)
    return {path: commit for commit, path in links}, ".gitattributes\0" in listing


@lru_cache(maxsize=256)
def _manifests(git: Git, tree: str, setup: str) -> str:
    """A hash of the manifests and lock files, and of any file that `setup` names."""
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", setup)}
    blobs = Files(git, tree).blobs.items()
    return digest([(path, sha) for path, sha in blobs if path in named or _MANIFEST.search(path)])
