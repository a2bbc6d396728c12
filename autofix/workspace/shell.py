"""Runs code that we do not trust (agent, setup, checks) in one worktree."""

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self

from autofix import secrets
from autofix.workspace import process
from autofix.workspace.git import Git, as_pattern, to_bytes
from autofix.workspace.git_config import as_environment, as_file_entry
from autofix.workspace.process import Finished
from autofix.workspace.sandbox import Sandbox

_OVERRIDES = Path(__file__).with_name("overrides")
_LOGINS = r"(GITHUB|GH)_\w*(TOKEN|PAT)|ACTIONS_\w*TOKEN\w*|AUTOFIX_AUDIT_KEY"
_WITHHELD = re.compile(
    rf"{_LOGINS}|GITHUB_(ENV|PATH|OUTPUT)"
    r"|SSH_(AUTH_SOCK|AGENT_PID)|\w*ASKPASS\w*|TEMPORAL_\w+|OLDPWD|PWD"
    r"|GIT_(SSH\w*|ALLOW_PROTOCOL|CONFIG_(COUNT|KEY_\d+|VALUE_\d+|PARAMETERS))"
)
_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|(API|ACCESS|SECRET|PRIVATE|AUDIT)_?KEY)$", re.I)
# Read-only caches would stop these tools, and the session bus leads out of the sandbox.
_PRIVATE_CACHES = ("UV_CACHE_DIR", "GOCACHE", "npm_config_cache")
_SESSION = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")


@dataclass(frozen=True)
class Shell:
    directory: Path
    log: IO[str] | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    sandbox: Sandbox | None = None
    caches: Sequence[Path] = ()
    """Package caches that may be written. Without them, tools get private ones."""
    withheld: Sequence[str] = ()
    read_only: bool = False
    on_run: Callable[[], None] = lambda: None

    @property
    def sandboxed(self) -> bool:
        return self.sandbox is not None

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
        env = {**self.environment, "PWD": str(self.directory), **(env or {})}
        if self.sandbox:
            env = {name: value for name, value in env.items() if name not in _SESSION}
            env["TMPDIR"] = "/tmp"
            if not self.caches:
                env |= {name: f"/tmp/.{name}" for name in _PRIVATE_CACHES}
            writable = (*self.caches, *writable, self.directory)
            read_only = (*read_only, self.directory if self.read_only else self.directory / ".git")
            argv = self.sandbox.wrap(argv, self.directory, env, writable, read_only)
        return process.run(
            argv,
            cwd=self.directory,
            env=env,
            stdin=stdin,
            log=self.log,
            timeout=timeout,
            idle_timeout=idle_timeout,
            on_line=on_line,
        )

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
        hook = str(_OVERRIDES / "python")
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
        env = {**self.environment, "PYTHONDONTWRITEBYTECODE": "1"}
        with tempfile.TemporaryDirectory(prefix="autofix-", ignore_cleanup_errors=True) as scratch:
            if not self.sandboxed:
                env |= {
                    "PATH": f"{_OVERRIDES / 'bin'}:{env.get('PATH', os.defpath)}",
                    "AUTOFIX_WORKTREE": str(self.directory.resolve()),
                    "AUTOFIX_SCRATCH": str(Path(scratch).resolve()),
                    "TMPDIR": scratch,
                    "GIT_CONFIG_GLOBAL": _global_config(Path(scratch, "gitconfig"), env),
                }
            yield replace(self, environment=env, read_only=read_only)


def _global_config(path: Path, env: Mapping[str, str]) -> str:
    """Writes a git config that includes the user's own, so that writes do not reach theirs."""
    usual = (f"{env.get('XDG_CONFIG_HOME') or '~/.config'}/git/config", "~/.gitconfig")
    chosen = [env["GIT_CONFIG_GLOBAL"]] if "GIT_CONFIG_GLOBAL" in env else usual
    files = (file for file in chosen if file and ("HOME" in env or file[0] != "~"))
    entries = (as_file_entry("include.path", file) for file in files)
    path.write_bytes(to_bytes("".join(f"{entry}\n" for entry in entries)))
    return str(path)


def without_logins(text: str, withheld: Iterable[str]) -> str:
    """Drops each line that sets a login or holds one of `withheld`."""
    sets = re.compile(rf"[ \t]*(?:export +)?(?:{_LOGINS}) *=")
    values = [value for value in withheld if len(value) >= 8]
    lines = text.splitlines(keepends=True)
    return "".join(s for s in lines if not (sets.match(s) or any(value in s for value in values)))


def untrusted_environment(git: Git, withheld: Iterable[str]) -> dict[str, str]:
    """Returns our environment, less the logins and each variable that holds one of `withheld`."""
    remember_secrets(os.environ.items())
    exact = set(withheld) - {""}
    values = [value for value in exact if len(value) >= 8]
    kept = {}
    for name, value in os.environ.items():
        if not (_WITHHELD.fullmatch(name) or value in exact or any(v in value for v in values)):
            kept[name] = value
    folder = as_pattern(str(git.folder))
    patterns, config = (folder, f"{folder}/worktrees/**"), str(_OVERRIDES / "gitconfig")
    includes = [(f"includeIf.gitdir:{pattern}.path", config) for pattern in patterns]
    restrictions = {
        "GIT_TERMINAL_PROMPT": "0",
        # husky's install script writes git's config, which a sandbox refuses.
        "HUSKY": "0",
    }
    return kept | as_environment(includes) | restrictions


def remember_secrets(variables: Iterable[tuple[str, str]]) -> None:
    for name, value in variables:
        if _SECRET_NAME.search(name) and len(value) >= 12 and not value.startswith(("/", "~")):
            secrets.remember(value)
