"""One element of a page source. Android's and iOS's attributes are read under the same names."""

import re
from dataclasses import dataclass
from typing import Any

_ROLES = {
    r"EditText|AutoCompleteTextView|TextField|SearchField|TypeTextView|InputField": "textbox",
    r"CheckBox|CheckedTextView|Switch\w*|Toggle\w*": "checkbox",
    r"RadioButton": "radio",
    r"Spinner|Picker\w*": "combobox",
    r"Button|Link|TypeCell|MenuItem|TypeTab|TypeKey": "button",
}
_FAMILIES = {
    **{"textbox": "type", "checkbox": "check", "radio": "check", "combobox": "select"},
    **{"button": "press", "": "plain"},
}


@dataclass(frozen=True)
class Node:
    xml: Any

    def get(self, *names: str) -> str:
        return next((value for name in names if (value := self.xml.get(name, "").strip())), "")

    @property
    def tag(self) -> str:
        return str(self.xml.tag)

    @property
    def is_ios(self) -> bool:
        return self.tag.startswith("XCUIElementType")

    @property
    def role(self) -> str:
        known = (role for kinds, role in _ROLES.items() if re.search(f"(?:{kinds})$", self.tag))
        if role := next(known, ""):
            return role
        if self.get("checkable") == "true":
            return "checkbox"
        return "button" if self.get("clickable") == "true" else ""

    @property
    def family(self) -> str:
        return _FAMILIES[self.role]

    @property
    def id(self) -> str:
        """On iOS, `name` is the identifier, or else only repeats the label."""
        if self.is_ios:
            return self.get("name") if self.get("name") != self.get("label") else ""
        return self.get("resource-id", "id").rpartition(":id/")[2]

    @property
    def label(self) -> str:
        return self.get("label" if self.is_ios and self.family == "type" else "content-desc")

    @property
    def placeholder(self) -> str:
        shown = self.get("text") if self.get("showing-hint") == "true" else ""
        return self.get("hint", "placeholderValue") or shown

    @property
    def value(self) -> str:
        """What a field holds. An empty one shows its placeholder in the same attribute."""
        value = self.get("text", "value") if self.family == "type" else ""
        return "" if value == self.placeholder else value

    @property
    def own_text(self) -> str:
        if self.family == "type" or self.tag.endswith("TypeApplication"):
            return ""
        value = self.get("value") if self.tag.endswith("StaticText") else ""
        return " ".join((value or self.get("text", "label")).split())

    @property
    def box(self) -> tuple[int, ...]:
        """Left, top, width and height."""
        if len(edges := [int(n) for n in re.findall(r"-?\d+", self.get("bounds"))]) == 4:
            return (*edges[:2], edges[2] - edges[0], edges[3] - edges[1])
        sides = (self.get("x", "left"), self.get("y", "top"), self.get("width"), self.get("height"))
        return tuple(int(n[0]) if (n := re.match(r"-?\d+", side)) else 0 for side in sides)

    @property
    def is_visible(self) -> bool:
        has_no_area = bool(self.get("bounds", "width")) and min(self.box[2:]) <= 0
        return self.get("displayed", "visible") != "false" and not has_no_area

    @property
    def is_enabled(self) -> bool:
        return self.get("enabled") != "false"

    @property
    def scrolls(self) -> bool:
        is_ios_list = re.search("Type(ScrollView|Table|CollectionView|WebView)$", self.tag)
        return bool(is_ios_list or self.get("scrollable") == "true")

    @property
    def is_row(self) -> bool:
        parent = self.xml.getparent()
        in_list = parent is not None and re.search("(Recycler|List|Grid)View$", parent.tag)
        return bool(in_list or self.tag.endswith("TypeCell"))

    def ancestors(self) -> list["Node"]:
        return [Node(xml) for xml in self.xml.iterancestors()]

    def subtree(self) -> list["Node"]:
        return [Node(xml) for xml in self.xml.iter("*")]
