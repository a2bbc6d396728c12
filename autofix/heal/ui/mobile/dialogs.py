"""Knows the dialogs that the system puts over an app, and which button gets one out of the way."""

import re
from typing import NamedTuple

from autofix.heal.ui.mobile.node import Node

_ASKS_PERMISSION = re.compile(r"permissioncontroller|packageinstaller")
_SYSTEM = ("android", "com.android.systemui", "com.google.android.gms", "com.android.vending")
_DENIES = re.compile(r"(?i)don.t allow|deny|ask app not to track")
# The first that a dialog has is pressed. Android's ids hold in any language.
_ALLOWS = (
    r"permission_allow_foreground_only_button|(?:allow )?while using (?:the )?app",
    r"permission_allow_button|allow|ok",
    r"permission_allow_\w+|allow .+|only this time",
)
_POSTPONES = r"not now|later|remind me later|no,? thanks"
_DISMISSES = (r"aerr_wait|wait", _POSTPONES, r"aerr_close|close|dismiss|cancel")


class Found(NamedTuple):
    node: Node
    kind: str
    """`permission`, `system`, or `dialog` for one of the app's own."""


def around(node: Node) -> Found | None:
    """The dialog that holds the node."""
    line = [node, *node.ancestors()]
    for outer in reversed(line):
        if _ASKS_PERMISSION.search(package := outer.get("package")):
            return Found(outer, "permission")
        if package in _SYSTEM:
            return Found(outer, "system")
    for outer in line:
        if outer.tag.endswith("TypeAlert"):
            return Found(outer, _kind_of_alert(outer, line))
        if outer.tag.endswith("TypeSheet") or outer.id == "parentPanel":
            return Found(outer, "dialog")
    return None


def in_the_way(nodes: list[Node]) -> tuple[Found, Node] | None:
    """A system dialog and its button. The app's own are left alone: a test may be checking them."""
    buttons = [(around(node), node) for node in nodes if node.family == "press"]
    for kind, patterns in (("permission", _ALLOWS), ("system", _DISMISSES)):
        for pattern in patterns:
            for dialog, button in buttons:
                if dialog and dialog.kind == kind and _is_called(button, pattern):
                    return dialog, button
    return None


def _kind_of_alert(alert: Node, line: list[Node]) -> str:
    """iOS does not say whose alert it is, unless the home screen's app shows it."""
    buttons = [node for node in alert.subtree() if node.family == "press"]
    if any(_DENIES.fullmatch(button.own_text) for button in buttons):
        return "permission"
    apps = [node.get("bundleId", "name") for node in line if node.tag.endswith("Application")]
    is_system = any("springboard" in app.lower() for app in apps)
    return "system" if is_system or any(_is_called(b, _POSTPONES) for b in buttons) else "dialog"


def _is_called(button: Node, pattern: str) -> bool:
    return any(re.fullmatch(pattern, name, re.IGNORECASE) for name in (button.id, button.own_text))
