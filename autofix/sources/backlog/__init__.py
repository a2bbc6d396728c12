"""The backlog file: reading its issues and plans, and writing a status back."""

from autofix.sources.backlog.issues import Loaded
from autofix.sources.backlog.store import Backlog, edit, locate, places

__all__ = ["Backlog", "Loaded", "edit", "locate", "places"]
