"""The findings of `doctor`. A step raises to fail, logs to warn, and returns what it saw."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum, auto
from typing import Any

from autofix import secrets
from autofix.errors import AutofixError
from autofix.pipeline.result import JSON_VERSION
from autofix.text import log


class Status(StrEnum):
    OK = auto()
    WARNING = auto()
    FAILED = auto()
    SKIPPED = auto()


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    status: Status
    detail: str


class Diagnosis:
    def __init__(self) -> None:
        self._findings: list[Finding] = []

    @property
    def ok(self) -> bool:
        return not self._having(Status.FAILED)

    @property
    def exit_code(self) -> int:
        return int(not self.ok)

    def attempt(self, name: str, step: Callable[[], str], *needs: str) -> bool:
        """Takes the step, if those that it needs went well. True if it did too."""
        went_well = self._having(Status.OK, Status.WARNING)
        if unmet := [need for need in needs if need not in went_well]:
            self._findings.append(Finding(name, Status.SKIPPED, f"needs {', '.join(unmet)}"))
            return False
        warnings: list[str] = []

        def keep(record: logging.LogRecord) -> bool:
            warnings.append(record.getMessage())
            return False

        log.addFilter(keep)
        try:
            detail = step()
            status = Status.WARNING if warnings else Status.OK
        except (AutofixError, OSError) as error:
            status, detail = Status.FAILED, str(error)
        finally:
            log.removeFilter(keep)
        said = "\n".join(filter(None, [detail, *warnings]))
        self._findings.append(Finding(name, status, secrets.mask(said)))
        return status != Status.FAILED

    def document(self) -> dict[str, Any]:
        return {"version": JSON_VERSION, "ok": self.ok, "checks": list(map(asdict, self._findings))}

    def summary(self) -> Iterator[str]:
        for found in self._findings:
            yield f"{found.status:<8} {found.name}: {found.detail}".replace("\n", "\n" + " " * 11)
        failed = ", ".join(self._having(Status.FAILED))
        yield f"\nTo mend: {failed}." if failed else "\nReady. Next: autofix run --all"

    def _having(self, *statuses: Status) -> list[str]:
        return [found.name for found in self._findings if found.status in statuses]
