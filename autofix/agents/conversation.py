"""Runs an agent's CLI headless, follows its JSON lines, and resumes its session."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from autofix import secrets
from autofix.agents import services
from autofix.agents.protocol import Reply, Request
from autofix.config import AgentSettings
from autofix.errors import AutofixError
from autofix.model import Task
from autofix.workspace.process import Finished
from autofix.workspace.shell import Shell

DENIED = (
    *("git commit", "git push", "git stash", "git config", "git switch", "git worktree"),
    *("git merge", "git rebase", "git tag", "git update-ref", "gh", "sudo"),
)
"""Refused even where the agent has a shell: they reach past the files of its worktree."""

_LONGEST_LINE = 300
_MOST_RETRIES = 3
_INQUIRY_SECONDS = 20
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
    """The inputs of one run of a CLI."""

    settings: AgentSettings
    shell: Shell
    request: Request
    session: str | None
    scratch: Path
    """A folder for files that the CLI reads in this turn."""

    @property
    def has_full_shell(self) -> bool:
        return self.shell.sandboxed and not self.request.read_only

    @property
    def allowed(self) -> list[str]:
        """The commands that it may run when it has no full shell."""
        return [] if self.request.read_only else self.settings.allow

    def folder(self, variable: str, in_home: str) -> Path:
        """The folder that the variable names, or else `in_home` in the agent's home."""
        env = self.shell.environment
        return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), in_home))


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: list[str]
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    state: Sequence[Path] = ()
    """The folders that the CLI must be able to write."""
    guarded: Sequence[Path] = ()
    """The files in them that stay read-only, since the user's later sessions read them."""


@dataclass(slots=True)
class Transcript:
    """What a CLI has reported so far in one turn."""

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

    def add_text(self, text: str) -> None:
        self.text = text
        show(self.request, text)

    def add_tool_call(self, tool: str, arguments: Mapping[str, Any]) -> None:
        keys = ("file_path", "filePath", "command", "pattern", "path")
        subject = next((arguments[key] for key in keys if key in arguments), "")
        show(self.request, one_line(f"{tool} {subject}"))

    def fail(self, message: str, status: int | None = None) -> None:
        """Records an error. `status` is the model service's HTTP status, if it gave one."""
        self.done, self.error = True, message
        refused = status is not None and status not in (400, 413, 422)
        self.unavailable = refused or bool(_NOT_THE_ISSUES_FAULT.search(message))


@dataclass(frozen=True, slots=True)
class Cli:
    launch: Callable[[Turn], Launch]
    read: Callable[[dict[str, Any], Transcript], None]
    lost_session: str
    """What it prints when it cannot resume."""
    tested: str
    oldest: str = "0"
    """The versions that autofix is tested with, and below which it goes wrong."""
    verify_login: "Callable[[Conversation, Shell], None] | None" = None
    identity: str | None = None
    retry_line: str | None = None
    """A pattern for the plain line that it prints, with the cause, when a request has failed."""
    login_exit: int | None = None
    """Its exit status when it has no login."""
    has_end_event: bool = True
    """If not, what looks like its result may be followed by more work."""


class Conversation:
    def __init__(self, cli: Cli, argv: list[str], settings: AgentSettings) -> None:
        self.identity = cli.identity
        self.cli, self._argv, self.settings = cli, argv, settings
        self._session: str | None = None
        self._paid = 0.0

    def ask(self, shell: Shell, request: Request) -> Reply:
        name = self.settings.kind
        transcript, finished = self._run(shell, request)
        if self._session and not finished.ok and self.cli.lost_session in finished.output:
            self._session, self._paid = None, 0.0
            transcript, finished = self._run(shell, request)
        if transcript.retries and not transcript.done:
            transcript.error = f"{name}: the model service keeps failing: {transcript.retries[-1]}"
            transcript.unavailable = True
        elif not transcript.done:
            # A usage error or a crash spreads its cause over several lines.
            words = [line for line in finished.output.splitlines() if line[:1] not in " {"]
            ending = finished.timed_out or f"{finished.ending} and gave no result"
            transcript.fail(f"{name} {ending}: {' '.join(words[-3:])}".removesuffix(": "))
            transcript.unavailable |= finished.code == self.cli.login_exit
            transcript.unavailable &= not finished.timed_out
        elif transcript.error is not None:
            transcript.error = f"{name}: {transcript.error}"
        cost = self._new_cost(transcript)
        self._session = transcript.session or self._session
        return Reply(
            secrets.mask(transcript.text).strip(),
            cost,
            transcript.error and one_line(transcript.error),
            transcript.unavailable,
            transcript.over_budget,
        )

    def _new_cost(self, transcript: Transcript) -> float | None:
        total = transcript.session_cost
        if not total:
            return transcript.cost if total is None else 0.0
        continued = self._session and total >= self._paid
        cost, self._paid = total - self._paid if continued else total, total
        return round(cost, 9)

    def _run(self, shell: Shell, request: Request) -> tuple[Transcript, Finished]:
        cli, transcript = self.cli, Transcript(request)

        def on_line(line: str) -> bool:
            if line.startswith("{"):
                # Standard error comes here too, and a new version may add events of other shapes.
                with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    cli.read(json.loads(line), transcript)
                    transcript.retries.clear()
            elif cli.retry_line and (retry := re.match(cli.retry_line, line)):
                transcript.retries.append(retry[1])
            ended = transcript.done and cli.has_end_event
            return ended or len(transcript.retries) >= _MOST_RETRIES

        return transcript, self._start(shell, request, on_line)

    def inquire(self, shell: Shell, *arguments: str) -> Finished:
        """Runs the CLI with other arguments, and with all that it gets for a request."""
        return self._start(shell, Request(Task(""), "", read_only=True), None, arguments)

    def _start(
        self,
        shell: Shell,
        request: Request,
        on_line: Callable[[str], bool] | None,
        inquiry: Sequence[str] = (),
    ) -> Finished:
        timeout = min(self.settings.timeout, _INQUIRY_SECONDS) if inquiry else self.settings.timeout
        with TemporaryDirectory(prefix="autofix-agent-") as scratch:
            turn = Turn(self.settings, shell, request, self._session, Path(scratch))
            launch = self.cli.launch(turn)
            if shell.sandboxed:
                _make_folders(launch.state)
            environment = {**shell.environment, **launch.env}
            access = services.access(self.settings, self._argv, environment)
            return replace(shell, access=access).run(
                [*self._argv, *(inquiry or launch.arguments)],
                stdin=launch.stdin,
                env={**request.variables, **launch.env},
                writable=launch.state,
                read_only=launch.guarded,
                timeout=timeout,
                idle_timeout=self.settings.idle_timeout,
                on_line=on_line,
            )


def option(flag: str, value: object) -> list[str]:
    return [] if value is None else [flag, str(value)]


def one_line(text: str) -> str:
    line = " ".join(secrets.mask(_CONTROLS.sub("", text)).split())
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"


def show(request: Request, text: str) -> None:
    if request.on_progress:
        for line in filter(None, map(one_line, secrets.mask(text).splitlines())):
            request.on_progress(line)


def _make_folders(folders: Iterable[Path]) -> None:
    for folder in folders:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise AutofixError(
                f"The agent keeps its state in {folder}, which cannot be made: {error.strerror}"
            ) from error


def guarded(state: Path, patterns: Iterable[str], reserved: Iterable[str]) -> list[Path]:
    """Lists the files that match, and the `reserved` ones even if they do not exist yet."""
    found = (path for pattern in patterns for path in state.glob(pattern))
    return sorted({*found, *(state / name for name in reserved)})
