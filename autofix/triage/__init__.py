"""Decides which issues get a regular pull request, a draft, or none. No model is asked."""

from autofix.triage.rules import decide, in_working_order

__all__ = ["decide", "in_working_order"]
