"""Reads Appium's locators, and suggests new ones for an element of an app."""

import json
import re
from collections.abc import Iterator

from autofix.errors import AutofixError
from autofix.heal.ui.locators import APPIUM_BYS, Element, Locator, exactly, quote_xpath

_BYS = {
    **{name.lower(): by for by, name in APPIUM_BYS.items()},
    **{kind: kind.replace("_", " ") for kind in ("id", "name", "class_name", "xpath")},
}


def parse(text: object) -> Locator:
    """Reads XPath, `kind:value`, or a pair of an `AppiumBy` and a value."""
    if isinstance(text, tuple | list) and len(text) == 2:
        text = f"{text[0]}:{text[1]}"
    if isinstance(text, str) and text.lstrip().startswith(("/", "./", "(")):
        return of("xpath", text.strip())
    kind, _, value = str(text).partition(":")
    kind = re.sub("[ -]", "_", kind.strip().lower()).strip("_").removesuffix("_string")
    if kind == "text" and value:
        return of("xpath", "//*[@text={0} or @label={0}]".format(quote_xpath(value)))
    if not value or (kind not in _BYS and kind not in ("css_selector", "tag_name")):
        kinds = ", ".join([*_BYS, "text"])
        raise AutofixError(f'"{text}" is not kind:value. In an app, the kinds are {kinds}.')
    return of(_BYS.get(kind, kind.replace("_", " ")), value)


def of(by: str, value: str) -> Locator:
    kind = APPIUM_BYS.get(by, by).lower().replace(" ", "_")
    return Locator(value if by == "xpath" else f"{kind}:{value}", by=(by, value))


def suggestions(element: Element, *, of_a_kind: bool) -> Iterator[Locator]:
    """Yields locators, the most stable first. XPath, the slowest on a phone, is last."""
    native, is_ios = element["native"], element["platform"] == "ios"
    if of_a_kind or (element["family"] == "plain" and not element["cursor"]):
        # Its words say which one it is, or are what the test checks.
        worded = {"text", "label", "inner", *["name"] * (not element["id"])}
        native = {key: value for key, value in native.items() if key not in worded}
    tag = native["class"]
    if name := native.get("name" if is_ios else "content-desc"):
        yield of("accessibility id", name)
    if id := element["id"] if is_ios else native.get("resource-id") or native.get("id"):
        yield of("id", id)
    for key in ("label", "placeholderValue") if is_ios else ("text",):
        if value := native.get(key):
            quoted = json.dumps(value, ensure_ascii=False)
            if is_ios:
                yield of("-ios predicate string", f'type == "{tag}" AND {key} == {quoted}')
            else:
                yield of("-android uiautomator", f"new UiSelector().text({quoted})")
    for key, value in native.items():
        if key not in ("class", "inner"):
            yield of("xpath", f"//{tag}[@{key}={quote_xpath(value)}]")
    if inner := native.get("inner"):
        own = "" if is_ios else '[@clickable="true"]'
        says = f"@{'label' if is_ios else 'text'}={quote_xpath(inner)}"
        yield of("xpath", f"//{tag}{own}[.//*[{says}]]")
    yield of("class name", tag) if of_a_kind else exactly(element)
