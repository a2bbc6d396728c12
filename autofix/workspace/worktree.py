"""One worktree: put a tree into it, and read back what was changed there."""

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import digest
from autofix.workspace.git import Git, fields, to_text
from autofix.workspace.process import Finished
from autofix.workspace.provisions import Provisions, remove
from autofix.workspace.sandbox import PACKAGE_CACHES, expand
from autofix.workspace.shell import RAILS, Shell, remember_secrets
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

    def __init__(self, git: Git, config: Config, folder: Path, shell: Shell, base: str) -> None:
        self.git, self.shell, self.path = git, shell, shell.directory
        self._config, self._folder, self.base_tree = config, folder, git.tree_of(base)
        self._provisions = Provisions(self.path, folder / "autofix-provisions.json")
        self._index = folder / "autofix-index"
        self._place = {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(self.path)}

    def prepare(self, tree: str, install: str | None = None) -> None:
        """Leaves exactly `tree`, and what `copy`, `setup` and `install` make for it."""
        provisions = self._provisions
        commands = [command for command in (self._config.setup, install) if command]
        untracked = self._check_out(tree)
        inputs = self._inputs(tree) if commands or provisions.inputs or self._config.copied else ""
        if inputs != provisions.inputs or not provisions.sweep(untracked):
            provisions.forget()
            provisions.sweep(untracked)
        pending = [command for command in commands if command not in provisions.commands]
        if pending or inputs != provisions.inputs:
            # Made on the base if that is the same to them: then it may serve the next issue.
            if inputs == self._inputs(self.base_tree):
                self._check_out(self.base_tree)
            try:
                self._provide(pending)
            except SetupFailed:
                provisions.forget()
                provisions.sweep(self._check_out(tree))
                raise
            provisions.keep(inputs, provisions.commands + pending, self._check_out(tree))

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
        listing = self._git("ls-files", "-zmo", "--exclude-standard", "--exclude=__pycache__/")
        paths = [
            path
            for path in dict.fromkeys(fields(listing))
            if path not in self._provisions.made and not path.endswith("/")  # A nested repository.
        ]
        if paths:
            options = ("--add", "--remove", "--replace", "-z", "--stdin")
            self._git("update-index", *options, stdin="\0".join(paths) + "\0")
        return self._git("write-tree")

    def modified(self) -> tuple[str, ...]:
        """The files of the last prepared tree that are no longer as it has them."""
        return tuple(fields(self._git("ls-files", "-zm")))

    def _check_out(self, tree: str) -> list[str]:
        """Returns what is untracked afterwards, ignored or not."""
        self._git("read-tree", "--reset", "-u", tree)
        remove(self._folder / "index")
        shutil.copy2(self._index, self._folder / "index")
        if (self.path / ".gitmodules").exists():
            # Marking them active takes the place of `--init`, which would write the shared config.
            there = ("-C", str(self.path), "-c", "submodule.active=.", "submodule", "--quiet")
            self.git(*there, "update", "--checkout", "--recursive", "--force")
            self.git(*there, "foreach", "--recursive", "git clean -qffdx")
        return fields(self._git("ls-files", "-zo", "--directory"))

    def _provide(self, commands: Sequence[str]) -> None:
        for source in self._copies():
            target = self.path / source.relative_to(self.git.root)
            target.parent.mkdir(parents=True, exist_ok=True)
            if not target.exists():
                shutil.copy2(source, target)
        caches = expand(PACKAGE_CACHES)
        if commands and self.shell.contained:
            for cache in caches:
                if cache.name in (".cache", ".npm") and cache.parent.is_dir():
                    cache.mkdir(exist_ok=True)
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
        return digest(setup, stamps, _manifests(self.git, tree, setup))

    def _git(self, *args: str, stdin: str = "") -> str:
        env = {**self._place, "GIT_INDEX_FILE": str(self._index)}
        return self.git("-C", str(self.path), *args, stdin=stdin, env=env)


@lru_cache(maxsize=256)
def _manifests(git: Git, tree: str, setup: str) -> str:
    """A hash of the manifests and lock files, and of any file that `setup` names."""
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", setup)}
    blobs = Files(git, tree).blobs.items()
    return digest([(path, sha) for path, sha in blobs if path in named or _MANIFEST.search(path)])
