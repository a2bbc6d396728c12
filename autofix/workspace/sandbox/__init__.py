"""Contains an agent, setup, a check or a git filter with bubblewrap."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from autofix.config import Config
from autofix.errors import AutofixError
from autofix.model import digest
from autofix.text import log
from autofix.workspace import process
from autofix.workspace.access import Access, CacheWrites
from autofix.workspace.files import replace_file
from autofix.workspace.git import Git, to_bytes
from autofix.workspace.ignored import ignored_paths
from autofix.workspace.reset import remove
from autofix.workspace.sandbox import network
from autofix.workspace.sandbox.bubblewrap import CommandLine, Overlays
from autofix.workspace.sandbox.mounts import Kind, Mount, Mounts
from autofix.workspace.sandbox.tools import real
from autofix.workspace.sandbox.view import View

_NOTHING = ("--", "/bin/sh", "-c", ":")
# With no overlay these caches are read-only, which stops their tools.
_PRIVATE_CACHES = ("UV_CACHE_DIR", "GOCACHE", "npm_config_cache")


class Sandbox:
    def __init__(self, program: str, config: Config, git: Git, never: Sequence[Path]) -> None:
        """No setting opens the files of `never`."""
        self._program, self._git, self._hosts = program, git, config.sandbox_hosts
        self.strict = config.sandbox == "strict"
        ignored_paths.cache_clear()  # A worker opens one for each run.
        self._view = View(config, git, ignored_paths(git), never, self.as_file)
        self._overlays, self._empty_file = Overlays.NONE, self.as_file("")

    def start(self) -> str | None:
        """Finds the best way to mount that works here. If none does, returns why."""
        mounts = self._for_a_check.copy()
        mounts.add(Kind.DISCARDING, self._empty_file.parent)  # So that there is an overlay to try.
        for self._overlays in Overlays:
            if self._overlays == Overlays.UNSHARE and not shutil.which("unshare"):
                continue
            if (tried := self._try(mounts)).ok:
                return None
        return tried.last_line

    def variables(self, access: Access) -> dict[str, str]:
        is_read_only = self._overlays == Overlays.NONE and access.cache_writes != CacheWrites.USER
        caches = _PRIVATE_CACHES if is_read_only else ()
        return {"TMPDIR": "/tmp", **{name: f"/tmp/.{name}" for name in caches}}

    def wrap(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        access: Access,
        *,
        private: Path | None = None,
        writable: Sequence[Path] = (),
        read_only: Sequence[Path] = (),
    ) -> list[str]:
        """`private` is a folder for what the worktree's setup leaves outside the worktree."""
        mounts = self._view.of_a_command(argv, env, access, private)
        mounts.add(Kind.WRITABLE, *writable)
        for path in read_only:
            _create_if_missing(path)
        # A link that an agent has left in its state folder must not open what is hidden.
        mounts.add(Kind.READ_ONLY, *(path for path in read_only if not mounts.at(real(path)).hides))
        layered = {path: m for path, m in mounts.entries.items() if m.kind == Kind.LAYERED}
        if layered and private and not self._can_keep_layers(private):
            mounts.entries |= {path: Mount(Kind.WRITABLE, m.layer) for path, m in layered.items()}
        return [*self._command(mounts, access), "--chdir", str(cwd), "--", *argv]

    def hides(self, path: Path) -> bool:
        """Whether the path is there for the user, and out of a check's reach."""
        with suppress(OSError, ValueError, RuntimeError):
            mount = self._for_a_check.at(path.resolve(strict=True))
            if path.is_socket():
                return mount.hides or mount.kind == Kind.DISCARDING
            # A test's temporary file may have the same name outside.
            is_temporary = self._for_a_check.above(path.resolve()) in self._view.private
            return mount.hides and not is_temporary and path != self._view.home
        return False

    @cached_property
    def _for_a_check(self) -> Mounts:
        return self._view.of_a_command([], os.environ, Access(), None).needed()

    def _command(self, mounts: Mounts, access: Access) -> list[str]:
        options, relay = [], list[str]()
        if self.strict and not access.any_host:
            closed = network.closed_except([*self._hosts, *access.hosts])
            mounts.add(Kind.READ_ONLY, Path("/etc/hosts"), source=self.as_file(closed.hosts_file))
            options, relay = ["--unshare-net"], closed.relay
        line = CommandLine(self._program, self._overlays, self._empty_file)
        first, bubblewrap = line.build(mounts, options)
        return [*first, *relay, *bubblewrap]

    def _try(self, mounts: Mounts) -> process.Finished:
        argv = [*self._command(mounts.copy(), Access()), *_NOTHING]
        return process.run(argv, cwd=Path("/"), timeout=20)

    def _can_keep_layers(self, private: Path) -> bool:
        """A container's own file system cannot hold one, and the caches then start empty."""
        folder = Path(tempfile.mkdtemp(dir=private))
        try:
            lower, upper = folder / "lower", folder / "upper"
            lower.mkdir()
            upper.mkdir()
            root = {Path("/"): Mount(Kind.READ_ONLY)}
            return self._try(Mounts({**root, lower: Mount(Kind.LAYERED, layer=upper)})).ok
        finally:
            remove(folder)

    def as_file(self, text: str) -> Path:
        path = self._git.folder / "autofix" / "sandbox" / digest(text)
        if not path.exists():
            with self._git.exclusively():
                if not path.exists():
                    replace_file(path, to_bytes(text))
        return path


def open_sandbox(config: Config, git: Git, never: Sequence[Path]) -> Sandbox | None:
    if config.sandbox == "off":
        return None
    problem = "bubblewrap (bwrap) is not installed"
    if program := shutil.which("bwrap"):
        sandbox = Sandbox(program, config, git, never)
        if (failure := sandbox.start()) is None:
            return sandbox
        problem = f"bubblewrap cannot start ({failure})"
    if config.sandbox != "auto":
        raise AutofixError(
            f'sandbox = "{config.sandbox}", but {problem}. Install it, or set sandbox = "auto".'
        )
    log.warning(
        f'{problem}, so agents and checks run with no sandbox. sandbox = "off" silences this.'
    )
    return None


def can_start(git: Git) -> bool:
    """Whether the strict sandbox works on this machine."""
    with suppress(AutofixError):
        return open_sandbox(Config(sandbox="strict"), git, ()) is not None
    return False


def _create_if_missing(path: Path) -> None:
    """Makes an empty file or folder, since only what exists can be mounted read-only."""
    with suppress(OSError):  # It exists, or cannot be made inside the sandbox either.
        path.parent.mkdir(parents=True, exist_ok=True)
        if "." not in path.name:
            path.mkdir()
            return
        with path.open("x") as file:
            file.write("{}\n" if path.suffix == ".json" else "")
