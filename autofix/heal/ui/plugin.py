"""The pytest plugin's options and hooks. Every pytest run loads it, so it imports none of ours."""

import os
from typing import Any

import pytest


class Hooks:
    @pytest.hookspec(firstresult=True)
    def pytest_heal_verify(self, element: Any) -> bool | None:
        """The flow check: says whether this is the right element, or None if it cannot tell."""

    @pytest.hookspec(firstresult=True)
    def pytest_heal_restart(self, driver: Any) -> None:
        """Brings the application back, in place of a reload."""


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(Hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("heal", "healing UI locators (autofix)")
    # Two flags, since an optional value would swallow the path in `pytest --heal tests`.
    for flag, mode, text in (
        ("--heal", "fail", "Record fingerprints and heal broken locators. A heal fails the run."),
        ("--heal=allow", "allow", "The same, but a heal does not fail the run."),
    ):
        group.addoption(flag, dest="heal", action="store_const", const=mode, help=text)
    group.addoption(
        "--heal-confirm",
        action="append",
        default=[],
        metavar="OPERATION",
        help="Heal this critical operation too.",
    )
    parser.addini("heal_fingerprints", "The file of fingerprints.", default=None)
    parser.addini("heal_critical", "Operations that need --heal-confirm.", "args", None)
    parser.addini("heal_model", "The embedding model, a name or a folder; or none.", default=None)


def pytest_configure(config: pytest.Config) -> None:
    # Validation sets this variable. A healed test would pass there, and is no evidence.
    if config.option.heal and "AUTOFIX_CHANGED" not in os.environ:
        from autofix.heal.ui.pytest_session import HealSession

        config.pluginmanager.register(HealSession(config), "autofix_heal_suite")
