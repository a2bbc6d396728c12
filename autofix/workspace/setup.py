"""Runs `copy` and `setup` in a worktree, and tells what their result depends on."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from autofix.config import TOKEN_FILE, Config
from autofix.errors import AutofixError
from autofix.model import digest
from autofix.workspace.git import Git, to_bytes, to_text
from autofix.workspace.process import Finished
from autofix.workspace.sandbox import package_caches
from autofix.workspace.shell import Shell, remember_secrets, without_logins
from autofix.workspace.trees import Files

_TIMEOUT = 1800
_LARGEST_SETTINGS = 1 << 16
_VARIABLE = re.compile(r"(\w+) *= *[\"']?([^\s\"']+)")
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


class Setup:
    def __init__(self, git: Git, config: Config, shell: Shell, submodules: dict[str, str]) -> None:
        self._git, self._config, self._shell, self._submodules = git, config, shell, submodules

    def inputs(self, tree: str) -> str:
        """Returns a hash of all that the result depends on."""
        setup, copies = self._config.setup or "", self._files_to_copy()
        for file in copies:
            if ".env" in file.name:
                remember_secrets(_VARIABLE.findall(to_text(file.read_bytes())))
        stamps = [(str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in copies]
        manifests = _hash_manifests(self._git, tree, setup)
        files = digest(str(self._shell.directory), setup, stamps, manifests)
        return digest(files, self._submodules)

    def copy(self) -> None:
        for source in self._files_to_copy():
            target = self._shell.directory / source.relative_to(self._git.root)
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)
                if source.stat().st_size < _LARGEST_SETTINGS:
                    text = to_text(source.read_bytes())
                    if (clean := without_logins(text, self._shell.withheld)) != text:
                        target.unlink()
                        target.write_bytes(to_bytes(clean))
                        shutil.copystat(source, target)

    def run(self, commands: Sequence[str]) -> None:
        caches = package_caches() if commands and self._shell.sandboxed else []
        for command in commands:
            finished = replace(self._shell, caches=caches).script(command, timeout=_TIMEOUT)
            if not finished.ok:
                raise SetupFailed(command, finished)

    def _files_to_copy(self) -> list[Path]:
        root, files = self._git.root, []
        for pattern in self._config.copied:
            found = [root / pattern] if (root / pattern).exists() else sorted(root.glob(pattern))
            if not found:
                raise AutofixError(f'copy names "{pattern}", which is not in {root}')
            files += [file for path in found for file in (path, *path.rglob("*")) if file.is_file()]
        private = (root / TOKEN_FILE, root / ".git", root / ".worktree")
        return [file for file in files if not any(map(file.resolve().is_relative_to, private))]


@lru_cache(maxsize=256)
def _hash_manifests(git: Git, tree: str, setup: str) -> str:
    """Hashes the manifests and lock files, and any file that `setup` names."""
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", setup)}
    blobs = Files(git, tree).blobs.items()
    return digest([(path, sha) for path, sha in blobs if path in named or _MANIFEST.search(path)])
