"""Runs `copy` and `setup` in a worktree, and tells what their result depends on."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from autofix.config import TOKEN_FILE, Config
from autofix.errors import AutofixError
from autofix.model import digest
from autofix.workspace import logins, registries
from autofix.workspace.access import Access, CacheWrites
from autofix.workspace.advice import general_advice, likely_causes
from autofix.workspace.commits import read_commits
from autofix.workspace.git import Git, to_bytes
from autofix.workspace.process import Finished
from autofix.workspace.remote import Remote
from autofix.workspace.reset import remove
from autofix.workspace.shell import Shell
from autofix.workspace.trees import Files

_TIMEOUT = 1800
_MANIFEST = re.compile(
    r"(?:^|/)(?:package(?:-lock)?\.json|npm-shrinkwrap\.json|pnpm-(?:lock|workspace)\.yaml|\.npmrc"
    r"|\.yarnrc(?:\.yml)?|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|\.python-version|pylock[^/]*"
    r"|[^/]*(?:requirements|constraints)[^/]*(?:/[^/]+)?\.(?:txt|in)|environment\.ya?ml"
    r"|Cargo\.toml|go\.(?:mod|sum|work)|Gemfile|composer\.json|pom\.xml|mix\.exs"
    r"|[^/]+\.(?:lockb?|gradle(?:\.kts)?|csproj|gemspec))$"
)


class SetupFailed(AutofixError):
    def __init__(self, command: str, finished: Finished, advice: str) -> None:
        said = finished.last_line[:300]
        super().__init__(f"setup `{command}` {finished.ending}: {said} ({advice})")
        self.finished = finished


class Setup:
    def __init__(
        self,
        git: Git,
        config: Config,
        shell: Shell,
        submodules: dict[str, str],
        base: str,
        remote: Remote | None,
    ) -> None:
        self._git, self._config, self._shell, self._submodules = git, config, shell, submodules
        self._base, self._remote = base, remote

    def inputs(self, tree: str) -> str:
        """Returns a hash of all that the result depends on."""
        setup, copies = self._config.setup or "", self._files_to_copy()
        for file in copies:
            if ".env" in file.name:
                logins.remember_variables(file)
        stamps = [(str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in copies]
        manifests = _hash_manifests(self._git, tree, setup)
        files = digest(str(self._shell.directory), setup, stamps, manifests)
        # What a stranger's code has made is never reused for another commit.
        return digest(files, self._submodules, None if self._accepted_tree else self._base)

    def tree_for(self, tree: str) -> str:
        """The unedited tree if its inputs are the same, so that the next issue can reuse it."""
        unedited = self._accepted_tree or self._git.tree_of(self._base)
        return unedited if self.inputs(tree) == self.inputs(unedited) else tree

    @property
    def is_accepted(self) -> bool:
        """Whether the base holds only what is on the base branch, and fixes of ours."""
        return bool(self._accepted_tree)

    def clear(self) -> None:
        if self._shell.private:
            remove(self._shell.private)

    def copy(self) -> None:
        for source in self._files_to_copy():
            target = self._shell.directory / source.relative_to(self._git.root)
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)
                text = logins.read(source)
                if (clean := logins.without_forge_tokens(text, self._shell.withheld)) != text:
                    target.unlink()
                    target.write_bytes(to_bytes(clean))
                    shutil.copystat(source, target)

    def run(self, commands: Sequence[str], tree: str) -> None:
        """Only on a tree that people have accepted does it get logins and the user's caches."""
        for command in commands:
            if tree == self._accepted_tree:
                access = registries.with_logins()
            else:
                base = Files(self._git, self._accepted_tree or self._git.tree_of(self._base))
                hosts = registries.hosts(self._shell.environment, command, base)
                access = Access(hosts=hosts, cache_writes=CacheWrites.WORKTREE)
            shell = replace(self._shell, access=access)
            finished = shell.script(command, timeout=_TIMEOUT)
            if not finished.ok:
                causes = likely_causes(self._git, shell, f"{command}\n{finished.output}")
                raise SetupFailed(command, finished, "; ".join(causes) or general_advice(shell))

    @cached_property
    def _accepted_tree(self) -> str | None:
        """That of the base branch below our own commits. None if anyone else's lie between."""
        if not self._remote:
            return None
        commits = []
        if self._base != (tip := self._remote.base_commit()):
            commits = read_commits(self._git, self._base, "--not", tip)
        if not all(commit.is_ours for commit in commits):
            return None
        return self._git.tree_of(commits[0].parents if commits else self._base)

    def _files_to_copy(self) -> list[Path]:
        root, files = self._git.root, []
        for pattern in self._config.copied:
            found = [root / pattern] if (root / pattern).exists() else sorted(root.glob(pattern))
            if not found:
                raise AutofixError(f'copy names "{pattern}", which is not in {root}')
            files += [file for path in found for file in (path, *path.rglob("*")) if file.is_file()]
        private = [root / TOKEN_FILE, root / ".git", root / ".worktree"]
        pool = self._shell.directory.parent.parent  # It may be inside the checkout.
        private += [pool] if pool.is_relative_to(root) else []
        return [file for file in files if not any(map(file.resolve().is_relative_to, private))]


@lru_cache(maxsize=256)
def _hash_manifests(git: Git, tree: str, setup: str) -> str:
    """Hashes the manifests and lock files, and any file that `setup` names."""
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", setup)}
    blobs = Files(git, tree).blobs.items()
    return digest([(path, sha) for path, sha in blobs if path in named or _MANIFEST.search(path)])
