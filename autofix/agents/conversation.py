"""What the agent CLIs share: run one headless, follow its JSON lines, resume its session."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from autofix import secrets
from autofix.agents.protocol import Reply, Request
from autofix.config import AgentSettings
from autofix.errors import AutofixError
from autofix.workspace.process import Finished
from autofix.workspace.shell import Shell

DENIED = (
    *("git commit", "git push", "git stash", "git config", "git switch", "git worktree"),
    *("git merge", "git rebase", "git tag", "git update-ref", "gh", "sudo"),
)
"""Refused even where the agent has a shell: they reach past the files of its worktree."""

_LONGEST_LINE = 300
_MOST_RETRIES = 3
_NOT_THE_ISSUES_FAULT = re.compile(
    r"rate.?limit|usage limit|hit your .{0,20}limit|limit reached ·|too many requests|quota"
    r"|overloaded|high demand|server error|credit balance|insufficient (credit|balance|funds)"
    r"|not logged in|/login|api.?key|unauthorized|authenticat|auth method|token (has )?expired"
    r"|connection (error|refused)|(unable to|cannot) connect|fetch failed|error sending request"
    r"|stream disconnected|request timed out|(api error|status):? (40[1-48]|429|5\d\d)\b"
    r"|billing|(unknown|unexpected) (option|argument)",
    re.IGNORECASE,
)
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0e-\x1f\x7f-\x9f]")


@dataclass(frozen=True, slots=True)
class Turn:
    """One run of a CLI, as it is asked for."""

    settings: AgentSettings
    shell: Shell
    request: Request
    session: str | None
    scratch: Path
    """A folder for files that the CLI reads in this turn."""

    @property
    def free_shell(self) -> bool:
        return self.shell.contained and not self.request.read_only

    @property
    def allowed(self) -> list[str]:
        """The commands that it may run when it has no free shell."""
        return [] if self.request.read_only else self.settings.allow

    def folder(self, variable: str, in_home: str) -> Path:
        """Where the agent's environment puts one of its folders."""
        environment = self.shell.environment
        return Path(
            environment.get(variable) or Path(environment.get("HOME") or Path.home(), in_home)
        )


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: list[str]
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    state: Sequence[Path] = ()
    """The folders that the CLI must be able to write."""
    guarded: Sequence[Path] = ()
    """What in them would steer the user's own later sessions."""


@dataclass(slots=True)
class Transcript:
    """What a CLI has said so far."""

    request: Request
    session: str | None = None
    text: str = ""
    cost: float | None = None
    session_cost: float | None = None
    """In place of `cost`, from a CLI that counts the earlier turns too."""
    error: str | None = None
    unavailable: bool = False
    over_budget: bool = False
    done: bool = False
    retries: list[str] = field(default_factory=list)
    """The causes of the failed requests since its last event."""

    def say(self, text: str) -> None:
        self.text = text
        show(self.request, text)

    def use(self, tool: str, arguments: Mapping[str, Any]) -> None:
        keys = ("file_path", "filePath", "command", "pattern", "path")
        subject = next((arguments[key] for key in keys if key in arguments), "")
        show(self.request, one_line(f"{tool} {subject}"))

    def fail(self, message: str, status: int | None = None) -> None:
        """`status` is the HTTP status of the model service, if that is what failed."""
        self.done, self.error = True, message
        refused = status is not None and status not in (400, 413, 422)
        self.unavailable = refused or bool(_NOT_THE_ISSUES_FAULT.search(message))


@dataclass(frozen=True, slots=True)
class Cli:
    name: str
    identity: str | None
    launch: Callable[[Turn], Launch]
    read: Callable[[dict[str, Any], Transcript], None]
    lost_session: str
    """What it prints when it cannot resume."""
    retry_line: str | None = None
    """A pattern for the plain line that it prints, with the cause, when a request has failed."""
    login_exit: int | None = None
    """Its exit status when it has no login."""
    may_go_on: bool = False
    """It has no last event: what looks like its result may be followed by more work."""


class Conversation:
    def __init__(self, cli: Cli, argv: list[str], settings: AgentSettings) -> None:
        self.identity = cli.identity
        self._cli, self._argv, self._settings = cli, argv, settings
        self._session: str | None = None
        self._paid = 0.0

    def ask(self, shell: Shell, request: Request) -> Reply:
        heard, finished = self._run(shell, request)
        if self._session and not finished.ok and self._cli.lost_session in finished.output:
            self._session, self._paid = None, 0.0
            heard, finished = self._run(shell, request)
        if heard.retries and not heard.done:
            heard.error = f"{self._cli.name}: the model service keeps failing: {heard.retries[-1]}"
            heard.unavailable = True
        elif not heard.done:
            # A usage error or a crash spreads its cause over several lines.
            words = [line for line in finished.output.splitlines() if line[:1] not in " {"]
            ending = finished.timed_out or f"{finished.ending} and gave no result"
            heard.fail(f"{self._cli.name} {ending}: {' '.join(words[-3:])}".removesuffix(": "))
            heard.unavailable |= finished.code == self._cli.login_exit
            heard.unavailable &= not finished.timed_out
        elif heard.error is not None:
            heard.error = f"{self._cli.name}: {heard.error}"
        cost = self._new_cost(heard)
        self._session = heard.session or self._session
        return Reply(
            secrets.mask(heard.text).strip(),
            cost,
            heard.error and one_line(heard.error),
            heard.unavailable,
            heard.over_budget,
        )

    def _new_cost(self, heard: Transcript) -> float | None:
        total = heard.session_cost
        if not total:
            return heard.cost if total is None else 0.0
        continued = self._session and total >= self._paid
        cost, self._paid = total - self._paid if continued else total, total
        return round(cost, 9)

    def _run(self, shell: Shell, request: Request) -> tuple[Transcript, Finished]:
        cli, heard = self._cli, Transcript(request)

        def on_line(line: str) -> bool:
            if line.startswith("{"):
                # Standard error comes here too, and a new version may add events of other shapes.
                with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    cli.read(json.loads(line), heard)
                    heard.retries.clear()
            elif cli.retry_line and (retry := re.match(cli.retry_line, line)):
                heard.retries.append(retry[1])
            return (heard.done and not cli.may_go_on) or len(heard.retries) >= _MOST_RETRIES

        with TemporaryDirectory(prefix="autofix-agent-") as scratch:
            turn = Turn(self._settings, shell, request, self._session, Path(scratch))
            launch = cli.launch(turn)
            _make(launch.state if shell.contained else ())
            finished = shell.run(
                [*self._argv, *launch.arguments],
                stdin=launch.stdin,
                env=launch.env,
                writable=launch.state,
                read_only=launch.guarded,
                timeout=self._settings.timeout,
                idle_timeout=self._settings.idle_timeout,
                on_line=on_line,
            )
        return heard, finished


def option(flag: str, value: object) -> list[str]:
    return [] if value is None else [flag, str(value)]


def one_line(text: str) -> str:
    line = " ".join(secrets.mask(_CONTROLS.sub("", text)).split())
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"


def show(request: Request, text: str) -> None:
    if request.on_progress:
        for line in filter(None, map(one_line, secrets.mask(text).splitlines())):
            request.on_progress(line)


def _make(folders: Iterable[Path]) -> None:
    for folder in folders:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise AutofixError(
                f"The agent keeps its state in {folder}, which cannot be made: {error.strerror}"
            ) from error


def guarded(state: Path, patterns: Iterable[str], reserved: Iterable[str]) -> list[Path]:
    """What could steer the user's later sessions. `reserved` names are closed even if missing."""
    found = (path for pattern in patterns for path in state.glob(pattern))
    return sorted({*found, *(state / name for name in reserved)})
