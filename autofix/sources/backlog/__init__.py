"""The backlog file: reading its issues and plans, and writing a status back."""

from autofix.sources.backlog.document import Document
from autofix.sources.backlog.issues import Loaded
from autofix.sources.backlog.store import Backlog, locate, places

__all__ = ["Backlog", "Document", "Loaded", "locate", "places"]
