"""Turns a failed check into a verified patch. `excerpt` is the one public name."""

from autofix.validation.excerpt import excerpt

__all__ = ["excerpt"]
