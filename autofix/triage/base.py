"""What triage needs to know of the base commit."""

from typing import Protocol


class BaseFiles(Protocol):
    """Paths are normalised, inside the repo and from its root."""

    @property
    def name(self) -> str:
        """For messages, as `origin/main`."""

    def has(self, path: str) -> bool:
        """Whether it is a file or a folder."""

    def is_folder(self, path: str) -> bool: ...

    def read(self, path: str) -> str:
        """Asked only of a file that `has` found. Bytes that are not text are replaced."""
