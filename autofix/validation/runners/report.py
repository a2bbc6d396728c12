"""What an adapter is told, and what it reports."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple


class Status(StrEnum):
    """A test's result, worst first. The values are stored in baselines."""

    UNLOADABLE = auto()  # It was not collected, or an import of its own failed.
    FAILED = auto()
    ERRORED = auto()  # In setup or teardown.
    FLAKY = auto()  # The runner itself repeated it until it passed.
    PASSED = auto()
    SKIPPED = auto()


FAILING = (Status.FAILED, Status.ERRORED, Status.UNLOADABLE)


class Place(NamedTuple):
    """How a runner finds a test."""

    file: str
    """From the repo's root."""
    name: str
    """Empty for the whole file."""


@dataclass(frozen=True, slots=True)
class Selection:
    """With nothing in it, all tests are run."""

    files: tuple[str, ...] = ()
    only: tuple[Place, ...] = ()
    skip: tuple[Place, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.files or self.skip)


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    status: Status
    place: Place | None = None
    """None if the test cannot be selected."""
    message: str = ""
    trace: str = ""


@dataclass(slots=True)
class Report:
    language: str = ""
    cases: list[Case] = field(default_factory=list)
    is_complete: bool = True
    """False if the runner ended before it had come to every test."""
