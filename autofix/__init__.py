"""Turns a backlog of issues into pull requests that carry their evidence.

Only the names in `__all__` are public. Every submodule is internal and may change in any release.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
