"""The stored formats: the fingerprints, which are committed, and the heals, which are not."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from autofix import secrets
from autofix.errors import AutofixError
from autofix.heal.ui.locators import Element
from autofix.model import digest
from autofix.workspace.locks import locked

VERSION = 1
FINGERPRINTS, HEALS = "ui-fingerprints.json", ".autofix/ui-heals.json"
HIDDEN = "…"
_SPOKEN = ("text", "label", "alt", "placeholder", "href", "neighbour_text", "signature", "peers")
_RESTLESS = ("x", "y", "width", "height", "picture")
"""They differ from machine to machine, so they alone never cause a diff."""

Pages = dict[str, dict[str, Any]]


class Typed:
    """What the tests have typed. A page may show it again, and no file or prompt may hold it."""

    def __init__(self) -> None:
        self._values: set[str] = set()

    def add(self, value: object) -> None:
        # Selenium's special keys are private-use characters.
        for part in re.split(r"[\ue000-\uf8ff\n]", str(value)):
            if len(part := " ".join(part.split())) >= 3:
                self._values |= {part, quote(part)}

    def hide(self, text: str) -> str:
        for value in sorted((v for v in self._values if v in text), key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", HIDDEN, text)
        return text

    def scrub(self, element: Element) -> dict[str, Any]:
        clean = dict(element)
        for key in clean.keys() & {*_SPOKEN, "accessible_name"}:
            value = clean[key]
            clean[key] = self.hide(value) if key != "peers" else [*map(self.hide, value)]
        return clean


class Fingerprints:
    """By page, then by locator."""

    def __init__(self, path: Path, typed: Typed | None = None) -> None:
        self.path, self.typed = path, typed or Typed()
        self.pages: Pages = read(path, "pages")

    def page(self, address: str, blank: str = "") -> str:
        """Leaves out the host and the ids in a path. A page with no address is called `blank`."""
        url = urlsplit(address.removeprefix("null"))
        if url.scheme not in ("http", "https", "file"):
            return blank or "about:blank"
        path = url.path.rpartition("/")[2] if url.scheme == "file" else url.path
        name = self.typed.hide(path + f"#{url.fragment}" * bool(url.fragment))
        return re.sub(rf"(?<=/)(?:\d+|(?=[a-z-]*\d)[\w-]{{16,}}|{HIDDEN})(?=/|$)", "*", name)

    def look_up(self, page: str, key: str) -> tuple[Element | None, list[Element]]:
        """The locator's fingerprint, and those of the page's other elements."""
        entries = self.pages.get(page, {})
        old = entries.get(key) or entries.get(digest(key))
        if not old:
            return None, []
        return old, [
            other
            for other in entries.values()
            if other["family"] == old["family"] and other["signature"] != old["signature"]
            if other.get("xpath") != old.get("xpath")
        ]

    def entry(self, page: str, key: str, seen: Element, picture: Callable[[], str]) -> Pages:
        """What to save of an element that was just seen: nothing, if it is as it was."""
        new = {k: v for k, v in self.typed.scrub(seen).items() if v != "" and k != "address"}
        new = json.loads(secrets.mask(json.dumps(new)))
        old = self.look_up(page, key)[0] or {}
        if all(old.get(name) == new.get(name) for name in {*old, *new}.difference(_RESTLESS)):
            return {}
        # Words identify the others. A picture of a field would show what was typed.
        if new["family"] in ("press", "plain") and not seen["text"] and (shown := picture()):
            new["picture"] = shown
        is_private = secrets.mask(self.typed.hide(key)) != key
        return {page: {digest(key) if is_private else key: new}}

    def save(self, updates: Iterable[Pages], folder: Path) -> None:
        def merge(pages: Pages) -> None:
            for update in updates:
                for page, entries in update.items():
                    pages.setdefault(page, {}).update(entries)
            self.pages = pages

        change(self.path, "pages", merge, folder)


def read(path: Path, part: str) -> Any:
    advice = "Mend it, or delete it and run pytest --heal again."
    try:
        document = json.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise AutofixError(f"{path} cannot be read: {error}. {advice}") from error
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise AutofixError(f"{path} is of version {version}. Upgrade autofix to read it.")
    if version != VERSION or not _is_table(document.get(part), _NEEDED[part]):
        raise AutofixError(f"{path} is not as autofix writes it. {advice}")
    return document[part]


_NEEDED = {"pages": {"family", "signature"}, "tests": {"locator", "strategy", "rewrite"}}


def _is_table(table: object, needed: set[str]) -> bool:
    """Both formats are a table of tables of records."""
    return isinstance(table, dict) and all(
        isinstance(inner, dict)
        and all(
            isinstance(record, Mapping) and needed <= record.keys() for record in inner.values()
        )
        for inner in table.values()
    )


def change(path: Path, part: str, edit: Callable[[Any], None], folder: Path) -> None:
    """Onto the file as it is now, since another run may have saved meanwhile."""
    private = (folder / HEALS).parent
    with locked(private / "lock"):
        (private / ".gitignore").write_text("*\n")
        content = read(path, part)
        edit(content)
        document = {"version": VERSION, part: content}
        text = json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.new")
        draft.write_text(text + "\n", "utf-8", "backslashreplace")
        draft.replace(path)
