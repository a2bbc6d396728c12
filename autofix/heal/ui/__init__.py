"""Heals a broken locator of a Playwright, Selenium, Appium or Robot Framework test, or refuses to.

Only the names in `__all__` are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autofix.heal.ui.executor import SelfHealingExecutor
    from autofix.heal.ui.matcher import match, rank
    from autofix.heal.ui.results import (
        ErrorType,
        HealingResult,
        Strategy,
        VerificationResult,
        VerificationStatus,
    )
    from autofix.heal.ui.robot.listener import RobotListener

__all__ = [
    "ErrorType",
    "HealingResult",
    "RobotListener",
    "SelfHealingExecutor",
    "Strategy",
    "VerificationResult",
    "VerificationStatus",
    "match",
    "rank",
]
_MODULES = {
    "RobotListener": "robot.listener",
    "SelfHealingExecutor": "executor",
    "match": "matcher",
    "rank": "matcher",
}


def __getattr__(name: str) -> object:
    # Every pytest run imports this package for the plugin, and must not pay for the rest.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'results')}"), name)
