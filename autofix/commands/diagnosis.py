"""The findings of `doctor`. A step raises to fail, logs to warn, and returns what it saw."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from autofix import secrets
from autofix.errors import AutofixError
from autofix.pipeline.result import JSON_VERSION

Status = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    status: Status
    detail: str


class Diagnosis:
    def __init__(self, announce: Callable[[str], None]) -> None:
        self.announce = announce
        self._findings: list[Finding] = []

    @property
    def ok(self) -> bool:
        return not self._having("failed")

    def attempt(self, name: str, step: Callable[[], str], *needs: str) -> bool:
        """Takes the step, if those that it needs went well. True if it did too."""
        status: Status = "ok"
        if unmet := [need for need in needs if need not in self._having("ok", "warning")]:
            self._findings.append(Finding(name, "skipped", f"needs {', '.join(unmet)}"))
            return False
        warnings: list[str] = []

        def keep(record: logging.LogRecord) -> bool:
            warnings.append(record.getMessage())
            return False

        log = logging.getLogger("autofix")
        log.addFilter(keep)
        try:
            detail = step()
            status = "warning" if warnings else "ok"
        except (AutofixError, OSError) as error:
            status, detail = "failed", str(error)
        finally:
            log.removeFilter(keep)
        said = "\n".join(filter(None, [detail, *warnings]))
        self._findings.append(Finding(name, status, secrets.mask(said)))
        return status != "failed"

    def document(self) -> dict[str, Any]:
        return {"version": JSON_VERSION, "ok": self.ok, "checks": list(map(asdict, self._findings))}

    def summary(self) -> Iterator[str]:
        for found in self._findings:
            yield f"{found.status:<8} {found.name}: {found.detail}".replace("\n", "\n" + " " * 11)
        failed = ", ".join(self._having("failed"))
        yield f"\nTo mend: {failed}." if failed else "\nReady. Next: autofix run --all"

    def _having(self, *statuses: Status) -> list[str]:
        return [found.name for found in self._findings if found.status in statuses]
