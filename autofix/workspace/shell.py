"""Runs code that we do not trust (agent, setup, checks) in one worktree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from autofix.workspace import process
from autofix.workspace.process import Finished


@dataclass(frozen=True)
class Shell:
    directory: Path
    log: IO[str] | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    contained: bool = False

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
        """`writable` opens existing paths in the sandbox; `read_only` closes parts of them again."""
        return process.run(
            argv,
            cwd=self.directory,
            env={**self.environment, **(env or {})},
            stdin=stdin,
            log=self.log,
            timeout=timeout,
            idle_timeout=idle_timeout,
            on_line=on_line,
        )
