"""What travels between the submitter and the workers. They share no disk, so all is values."""

import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, TypeVar

from autofix.errors import AgentError, AutofixError, Declined, Outage, Postponed
from autofix.model import Fix, Task
from autofix.state.journal import load
from autofix.temporal.edits import Edit
from autofix.workspace.git import to_bytes, to_text

T = TypeVar("T")
_VERSION = b"\x01"


class ProblemKind(StrEnum):
    OUTAGE = auto()
    POSTPONED = auto()
    DECLINED = auto()
    FAULT = auto()
    AGENT = auto()


ERRORS = {
    ProblemKind.AGENT: AgentError,
    ProblemKind.OUTAGE: Outage,
    ProblemKind.POSTPONED: Postponed,
    ProblemKind.DECLINED: Declined,
    ProblemKind.FAULT: AutofixError,
}
Problem = tuple[ProblemKind, str]


@dataclass(frozen=True, slots=True)
class FixRequest:
    """One issue, and the submitter's rules for it."""

    task: Task
    branch: str | None
    base_tree: str
    attempts: int
    config: dict[str, Any]
    own_files: tuple[str, ...]
    purse: str
    """The id of the run's `RunSpending` workflow."""


@dataclass(frozen=True, slots=True)
class StepState:
    """A fix on its way to a step, or back from one."""

    fix: Fix
    edits: tuple[Edit, ...] = ()
    failed: dict[str, str] = field(default_factory=dict)
    """Why each earlier tree failed."""
    worker: str = ""
    log: str = ""
    costs: tuple[float | None, ...] = ()
    problem: Problem | None = None

    def untouched(self, worker: str, problem: Problem | None = None) -> "StepState":
        """As it comes back from a worker that has done nothing to it."""
        return replace(self, worker=worker, log="", costs=(), problem=problem)


@dataclass(slots=True)
class Handovers:
    """Which workers have tried a step. Its heartbeats carry this from each to the next."""

    unable: dict[str, Problem] = field(default_factory=dict)
    """The problem of each worker that could not do it."""
    passes: int = 0


def pack(value: FixRequest | StepState | Handovers) -> bytes:
    """Compressed: the largest plan and the largest patch together fill Temporal's 2 MiB."""
    return _VERSION + zlib.compress(to_bytes(json.dumps(asdict(value), ensure_ascii=False)))


def unpack(kind: type[T], data: bytes) -> T:
    if not data.startswith(_VERSION):
        raise AutofixError("this batch comes from a newer autofix. Upgrade.")
    return load(kind, to_text(zlib.decompress(data[1:])))
