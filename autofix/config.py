"""`autofix.toml`: its keys, their defaults, and its errors."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from autofix.errors import AutofixError
from autofix.model import TYPES
from autofix.patterns import compile_patterns

FILE_NAME = "autofix.toml"
AgentKind = Literal["claude", "codex", "gemini", "opencode", "command", "patch"]


def _inside_the_repo(path: str) -> str:
    if path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValueError("must be a path inside the repo, relative to its root")
    return path


def _valid_patterns(patterns: list[str]) -> list[str]:
    compile_patterns(tuple(patterns))
    return patterns


def _known_type(name: str) -> str:
    if name.strip().upper() not in TYPES:
        raise ValueError(f"must be one of {', '.join(TYPES)}")
    return name.strip().upper()


Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Seconds = Annotated[float, Field(gt=0)]
RepoPath = Annotated[Text, AfterValidator(_inside_the_repo)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Patterns = Annotated[list[Text], OneOrMore, AfterValidator(_valid_patterns)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class AgentSettings(Table):
    kind: AgentKind = "claude"
    command: list[Text] = []
    model: Text | None = None
    args: list[str] = []
    allow: list[Text] = []
    timeout: Seconds = 1800
    idle_timeout: Seconds = 600

    @model_validator(mode="after")
    def _has_a_program(self) -> Self:
        if self.kind == "command" and not self.command:
            raise ValueError('kind = "command" needs its program, as in command = ["./my-agent"]')
        return self


class AgentsSettings(AgentSettings):
    fallback: list[AgentSettings] = []


class ForgeSettings(Table):
    kind: Literal["github", "local"] | None = None
    repo: Annotated[str, Field(pattern=r"^[\w.-]+/[\w.-]+$")] | None = None
    api_url: Annotated[str, Field(pattern=r"^https?://[^/\s]+")] | None = None
    labels: Annotated[list[Text], OneOrMore] = []
    reviewers: Annotated[list[Text], OneOrMore] = []
    write_interval: Annotated[float, Field(ge=0)] = 1


class TriageSettings(Table):
    types: Annotated[list[Annotated[str, AfterValidator(_known_type)]], OneOrMore] = [
        name for name in TYPES if name != "REASONING"
    ]
    high_risk: Patterns = ["acp.py"]
    protected: Patterns = []
    tests: Patterns = [
        *("test/", "tests/", "__tests__/"),
        *("test_*.py", "conftest.py", "*_test.*", "*.test.*", "*.spec.*"),
    ]
    max_lines: Annotated[int, Field(ge=0)] = 400


class Budget(Table):
    issue_usd: Annotated[float, Field(ge=0)] = 5
    run_usd: Annotated[float, Field(ge=0)] = 50
    open_prs: Annotated[int, Field(ge=0)] = 50


class NotifySettings(Table):
    urls: Annotated[list[Text], OneOrMore] = []


class Check(Table):
    run: Text
    name: Text | None = None
    paths: Patterns = ["*"]
    cwd: RepoPath = "."
    timeout: Seconds = 900


class Config(Table):
    backlog: Text | None = None
    write_back: Literal["file", "push", "pr"] = "file"
    remote: Text = "origin"
    base: Text | None = None
    branch_prefix: Text = "fix/"
    jobs: Annotated[int, Field(ge=1)] = 4
    attempts: Annotated[int, Field(ge=1)] = 3
    setup: Text | None = None
    copied: Annotated[list[RepoPath], OneOrMore] = Field(default=[], alias="copy")
    format: Text | None = None
    require_proof: bool = False
    sandbox: Literal["auto", "on", "off"] = "auto"
    sandbox_writable: Annotated[list[Text], OneOrMore] = []
    regression: Text | None = None
    agent: AgentsSettings = Field(default_factory=AgentsSettings)
    review: AgentSettings | None = None
    forge: ForgeSettings = Field(default_factory=ForgeSettings)
    triage: TriageSettings = Field(default_factory=TriageSettings)
    budget: Budget = Field(default_factory=Budget)
    notify: NotifySettings = Field(default_factory=NotifySettings)
    checks: list[Check] = []

    def overridden(self, jobs: int | None = None, agent: str | None = None) -> "Config":
        """With `--jobs` and `--agent`. Another agent inherits no program or model."""
        config = self.model_copy(update={"jobs": jobs} if jobs else {})
        if agent in (None, self.agent.kind):
            return config
        entry = next((other for other in self.agent.fallback if other.kind == agent), None)
        kept = {"timeout", "idle_timeout", "allow", *(["command"] if agent == "command" else [])}
        settings = entry.model_dump() if entry else self.agent.model_dump(include=kept)
        try:
            chosen = AgentsSettings.model_validate({**settings, "kind": agent})
        except ValidationError as error:
            raise AutofixError(f"--agent {agent}: {_explain(error.errors()[0])}") from error
        return config.model_copy(update={"agent": chosen})


def load_config(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise AutofixError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise AutofixError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AutofixError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        problems = (f"{path}: {_explain(problem)}" for problem in error.errors())
        raise AutofixError("\n".join(problems)) from error


def _explain(problem: Any) -> str:
    location = problem["loc"]
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")
    if problem["type"] == "extra_forbidden":
        table = tuple(part for part in location[:-1] if isinstance(part, str))
        return f'unknown key "{key}".{_suggestion(table, location[-1])}'
    if problem["type"] == "missing":
        return f"{key} is missing"
    if location == ("checks",):
        return "checks is a list of tables: start each one with [[checks]]"
    if problem["type"] == "model_type":
        return f"{key} must be a table, as in [{location[0]}]"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    got = "" if isinstance(problem["input"], dict) else f" (it is {problem['input']!r})"
    return f"{key}: {message}{got}"


def _suggestion(table: tuple[str, ...], name: str) -> str:
    keys = list(_keys(Config))
    neighbours = [key[-1] for key in keys if key[:-1] == table]
    # A key typed below a table's header lands in that table: the commonest slip in TOML.
    for *home, known in keys:
        if known == name:
            return f" It belongs {f'in [{home[-1]}]' if home else 'above the first table'}."
    return f' Did you mean "{difflib.get_close_matches(name.lower(), neighbours, 1, 0)[0]}"?'


def _keys(table: type[Table], path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, field in table.model_fields.items():
        yield (*path, field.alias or name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Table):
                yield from _keys(kind, (*path, name))
