"""What all output has in common."""

import logging
import re
from collections.abc import Iterable

log = logging.getLogger("autofix")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""Characters that steer a terminal, reorder text, or cannot be encoded."""


def listed(items: Iterable[str], most: int = 5) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")
