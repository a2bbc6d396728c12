"""A page source, with its elements described as page.js describes those of a web page."""

import re
from functools import cached_property
from itertools import groupby
from typing import Any

from lxml import etree

from autofix.errors import AutofixError
from autofix.heal.ui.mobile import dialogs
from autofix.heal.ui.mobile.node import Node

_WIDTH = 400
"""Positions are scaled to a screen this wide, so that phones agree with one another."""
_MOST_TEXTS, _MOST_PEERS, _LARGEST_ICON = 12, 48, 120
_BARS = re.compile("(NavigationBar|TabBar|Toolbar|NavigationView)$")


class Screen:
    def __init__(self, source: str) -> None:
        parser = etree.XMLParser(resolve_entities=False, encoding="utf-8", recover=True)
        root = etree.fromstring(source.encode(errors="replace") or b" ", parser)
        if root is None:
            raise AutofixError("the page source is not XML")
        self.source, self.root = source, Node(root)
        self.nodes = self.root.subtree()

    @cached_property
    def visible(self) -> list[Node]:
        return [node for node in self.nodes[1:] if node.is_visible]

    @property
    def typed(self) -> list[str]:
        return [node.value for node in self.nodes if node.value]

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (node.own_text or node.label for node in self.visible)))

    def find(self, by: str, value: str) -> list[Node] | None:
        """What the server would find. None for the query languages that only a phone runs."""
        if by == "xpath":
            found = self.root.xml.getroottree().xpath(value)
            return [Node(xml) for xml in found if etree.iselement(xml)]
        keys = {
            "id": ("resource-id", "name", "id"),
            "name": ("name",),
            "accessibility id": ("content-desc", "name", "id"),
            "class name": ("class", "type"),
        }.get(by)
        return keys and [  # type: ignore[return-value]
            node
            for node in self.nodes
            if value in (*map(node.get, keys), node.id if by == "id" else node.tag)
        ]

    def name(self, node: Node) -> str:
        return self._label(node) or self.words(node) or node.placeholder

    def signature(self, node: Node) -> str:
        """What a person would know it by or, for an icon, what else tells it from the others."""
        return self.name(node) or node.id or f"<{_short(node.tag).lower()}>"

    def words(self, node: Node) -> str:
        return " ".join(_texts(node)[:_MOST_TEXTS])

    def describe(self, node: Node) -> dict[str, Any]:
        x, y, width, height = (round(side * self._scale) for side in node.box)
        line = [node, *node.ancestors()]
        dialog = dialogs.around(node)
        is_in_bar = any(_BARS.search(one.tag) for one in line)
        is_pressed = node.family == "plain" and any(one.family == "press" for one in line)
        return {
            **dict.fromkeys(("name", "class", "href", "alt", "test_id", "title", "form"), ""),
            **{"tag": _short(node.tag), "role": node.role, "family": node.family, "id": node.id},
            "type": "password" if node.get("password") == "true" or "Secure" in node.tag else "",
            **{"label": self._label(node), "placeholder": node.placeholder},
            **{"text": self.words(node), "signature": self.signature(node)},
            **{"neighbour_text": _neighbour_text(node), "xpath": xpath(node)},
            "landmark": dialog.kind if dialog else "navigation" * is_in_bar,
            "heading": self.words(dialog.node) if dialog else "",
            "cursor": "pointer" * is_pressed,
            **{"x": x, "y": y, "width": width, "height": height},
            "is_button": node.role == "button",
        }

    def listed(self, node: Node, index: int) -> dict[str, Any]:
        """A candidate: its description, and what a locator for it could be made of."""
        place = [one for one in self.nodes if one.tag == node.tag].index(node) + 1
        keys = ("resource-id", "content-desc", "name", "label", "hint", "placeholderValue", "id")
        native = {key: node.xml.get(key) for key in keys if node.get(key)}
        if node.family != "type" and node.get("text"):
            native["text"] = node.xml.get("text")
        inner = (
            one.xml.get("text") or one.xml.get("label")
            for one in node.subtree()[1:]
            if one.own_text
        )
        return self.describe(node) | {
            **{"index": index, "accessible_name": self.name(node)},
            "platform": "ios" if node.is_ios else "android",
            "path": f"(//{node.tag})[{place}]",
            "native": {**native, "class": node.tag, "inner": next(filter(None, inner), "")},
        }

    def fingerprint(self, node: Node) -> dict[str, Any]:
        own, line = self.describe(node), {*node.ancestors(), *node.subtree()}
        at = self.visible.index(node)
        nearest = sorted(enumerate(self.visible), key=lambda pair: abs(pair[0] - at))
        kin = [
            other
            for _, other in nearest
            if other.family == node.family and other not in line
            if other.family != "plain" or other.own_text or other.label
        ][:_MOST_PEERS]
        names = [self.signature(other) for other in kin]
        twins = [name for name in names if name == own["signature"]]
        marks = {f"#{other.id}" for other in kin if other.id and other.id != node.id}
        is_small = max(own["width"], own["height"]) <= _LARGEST_ICON
        has_field = any(one.family == "type" for one in node.subtree())
        return {
            "element": own | {"peers": sorted([*{*names, *marks}, *twins[1:]])},
            "typed": self.typed,
            "icon": is_small and not (self.name(node) or has_field),
        }

    @cached_property
    def _scale(self) -> float:
        widths = (node.box[2] for node in self.nodes)
        return _WIDTH / (next(filter(None, widths), 0) or _WIDTH)

    def _label(self, node: Node) -> str:
        """Phones do not tie a caption to its field, so it is the text just before."""
        is_unnamed = not (node.label or node.placeholder or node.own_text)
        if is_unnamed and node.family in ("type", "check", "select"):
            before = node.xml.getprevious()
            if etree.iselement(before) and Node(before).family == "plain":
                return Node(before).own_text
        return node.label


def xpath(node: Node) -> str:
    """Its path, in which a row of any list is called `li`, as the matcher knows rows."""
    steps = []
    for one in reversed([node, *node.ancestors()]):
        place = len(one.xml.xpath("preceding-sibling::*")) + 1
        steps.append(f"/{'li' if one.is_row else _short(one.tag)}[{place}]")
    return "".join(steps)


def _short(tag: str) -> str:
    return tag.rpartition(".")[2].removeprefix("XCUIElementType")


def _texts(node: Node) -> list[str]:
    """iOS repeats a button's words in a text inside it."""
    said = (one.own_text for one in node.subtree() if one.is_visible and one.own_text)
    return [text for text, _ in groupby(said)]


def _neighbour_text(node: Node) -> str:
    """What the nearest box with other words says around it: a row's name, for its buttons."""
    own = set(node.subtree())
    for box in node.ancestors():
        inside = box.subtree()
        at, reach = inside.index(node), _MOST_TEXTS // 2
        before, after = (
            [n.own_text for n in side if n.own_text and n.family == "plain" and n not in own]
            for side in (inside[1:at], inside[at:])
        )
        if before or after:
            return " ".join([*before[-reach:], *after[:reach]])
    return ""
