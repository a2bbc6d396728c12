"""Runs code that we do not trust (agent, setup, checks) in one worktree."""

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self

from autofix import secrets
from autofix.workspace import disk, process
from autofix.workspace.access import Access
from autofix.workspace.git import Git, as_pattern, to_bytes
from autofix.workspace.git_config import as_environment, as_file_entry
from autofix.workspace.process import Finished
from autofix.workspace.sandbox import Sandbox
from autofix.workspace.variables import Policy

OVERRIDES = Path(__file__).with_name("overrides")


@dataclass(frozen=True)
class Shell:
    directory: Path
    log: IO[str] | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    """The user's variables. `policy` and `access` decide which of them a command gets."""
    sandbox: Sandbox | None = None
    policy: Policy = field(default_factory=Policy)
    access: Access = field(default_factory=Access)
    added: Mapping[str, str] = field(default_factory=dict)
    """Our own variables."""
    withheld: Sequence[str] = ()
    """The run's own tokens."""
    private: Path | None = None
    """Where the worktree's setup leaves what it writes to HOME and the caches."""
    read_only: bool = False
    on_run: Callable[[], None] = lambda: None

    @property
    def sandboxed(self) -> bool:
        return self.sandbox is not None

    def command(
        self,
        argv: Sequence[str],
        env: Mapping[str, str] | None = None,
        writable: Sequence[Path] = (),
        read_only: Sequence[Path] = (),
    ) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment that run a program."""
        users = self.policy.apply(self.environment, self.access.variables)
        env = {**users, **self.added, "PWD": str(self.directory), **(env or {})}
        if not self.sandbox:
            return list(argv), env
        env |= self.sandbox.variables(self.access)
        fixed = self.directory if self.read_only else self.directory / ".git"
        wrapped = self.sandbox.wrap(
            argv,
            self.directory,
            env,
            self.access,
            private=self.private,
            writable=(*writable, self.directory),
            read_only=(*read_only, fixed),
        )
        return wrapped, env

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        writable: Sequence[Path] = (),
        read_only: Sequence[Path] = (),
        idle_timeout: float | None = None,
        on_line: Callable[[str], bool] | None = None,
    ) -> Finished:
        """Runs a program, which may also write to `writable`, except for the `read_only` parts.

        A `read_only` path that does not exist is made, empty, so that it can be mounted.
        """
        self.on_run()
        argv, env = self.command(argv, env, writable, read_only)
        finished = process.run(
            argv,
            cwd=self.directory,
            env=env,
            stdin=stdin,
            log=self.log,
            timeout=timeout,
            idle_timeout=idle_timeout,
            on_line=on_line,
        )
        if not finished.ok:
            disk.require_not_full(self.directory)
        return finished

    def script(
        self,
        line: str,
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        writable: Sequence[Path] = (),
    ) -> Finished:
        self.note(f"$ {line}")
        finished = self.run(["/bin/sh", "-c", line], timeout=timeout, env=env, writable=writable)
        self.note(f"{finished.ending} ({finished.seconds:.1f} s)")
        return finished

    def test(
        self,
        line: str,
        checkout: Path,
        *,
        timeout: float,
        env: Mapping[str, str],
        writable: Sequence[Path] = (),
    ) -> Finished:
        """Runs a shell line whose Pythons import this worktree's code, not the checkout's."""
        hook = str(OVERRIDES / "python")
        # The hook has to stay on the path even if the line sets its own.
        line = re.sub(r"(?<![\w$])PYTHONPATH=", lambda _: f"PYTHONPATH={shlex.quote(hook)}:", line)
        inherited = self.environment.get("PYTHONPATH")
        redirect = {
            "PYTHONPATH": f"{hook}:{inherited}" if inherited else hook,
            "AUTOFIX_CHECKOUT": str(checkout.resolve()),
            "AUTOFIX_WORKTREE": str(self.directory.resolve()),
        }
        return self.script(line, timeout=timeout, env={**redirect, **env}, writable=writable)

    def note(self, text: str) -> None:
        if self.log:
            print(f"[autofix] {secrets.mask(text)}", file=self.log, flush=True)

    @contextmanager
    def for_agent(self, *, read_only: bool = False) -> Iterator[Self]:
        """Yields a shell for an agent. With no sandbox, it guards `rm` and the global config."""
        env, added = self.environment, {**self.added, "PYTHONDONTWRITEBYTECODE": "1"}
        with tempfile.TemporaryDirectory(prefix="autofix-", ignore_cleanup_errors=True) as scratch:
            if not self.sandboxed:
                added |= {
                    "PATH": f"{OVERRIDES / 'bin'}:{env.get('PATH', os.defpath)}",
                    "AUTOFIX_WORKTREE": str(self.directory.resolve()),
                    "AUTOFIX_SCRATCH": str(Path(scratch).resolve()),
                    "TMPDIR": scratch,
                    "GIT_CONFIG_GLOBAL": _global_config(Path(scratch, "gitconfig"), env),
                }
            yield replace(self, added=added, read_only=read_only)


def _global_config(path: Path, env: Mapping[str, str]) -> str:
    """Writes a git config that includes the user's own, so that writes do not reach theirs."""
    usual = (f"{env.get('XDG_CONFIG_HOME') or '~/.config'}/git/config", "~/.gitconfig")
    chosen = [env["GIT_CONFIG_GLOBAL"]] if "GIT_CONFIG_GLOBAL" in env else usual
    files = (file for file in chosen if file and ("HOME" in env or file[0] != "~"))
    entries = (as_file_entry("include.path", file) for file in files)
    path.write_bytes(to_bytes("".join(f"{entry}\n" for entry in entries)))
    return str(path)


def git_restrictions(git: Git) -> dict[str, str]:
    """Variables that keep git from prompting, and from pushing out of this repository."""
    folder = as_pattern(str(git.folder))
    patterns, config = (folder, f"{folder}/worktrees/**"), str(OVERRIDES / "gitconfig")
    includes = [(f"includeIf.gitdir:{pattern}.path", config) for pattern in patterns]
    # husky's install script writes git's config, which a sandbox refuses.
    return as_environment(includes) | {"GIT_TERMINAL_PROMPT": "0", "HUSKY": "0"}
