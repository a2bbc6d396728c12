"""Puts another version of doctests and in-source tests into a file, for a check to run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import dedent

from autofix.patterns import matches
from autofix.workspace.trees import Change

_DOCTEST = r"[ \t]*>>> .*(?:\n[ \t]*\S.*)*"
_BRACES = r"(?:.*\}\s*?$|.*\{.*\n(?s:.*?)^(?P=indent)\})"


@dataclass(frozen=True, slots=True)
class _Kind:
    paths: tuple[str, ...]
    place: str
    """Matches where a test may be. It ends with the group `block`, and may have a group `name`."""
    test: str = r"(?s).+"
    """Matches the parts of a block that are run."""
    holder: str = ""
    """For documentation: code that can hold a block which was removed from its function."""

    def identify(self, place: re.Match[str]) -> tuple[str, list[str]]:
        tests = [dedent(test).strip() for test in re.findall(self.test, place["block"])]
        return place.groupdict().get("name") or "", tests


_KINDS = (
    _Kind(
        ("*.md", "*.rst", "*.txt", "*.doctest"),
        rf"^(?P<block>(?=[ \t]*>>> )(?s:.*\n)?{_DOCTEST})",
        _DOCTEST,
    ),
    _Kind(
        ("*.py",),
        r"(?:\A\ufeff?|\b(?:def|class) (?P<name>\w+)(?s:(?!\b(?:def|class) ).)*?:)(?:\s|#.*\n)*"
        r"""(?P<block>[rRuU]?(?P<quote>"{3}|'{3})(?s:.*?)(?P=quote))""",
        _DOCTEST,
        "def {name}_docstring():\n    {block}",
    ),
    _Kind(
        ("*.py",),
        r"^(?P<block>(?:@.*\n(?:[ \t)].*\n)*)*(?:(?:async )?def (?=test)|class (?=.*Test))"
        r"""(?P<name>\w+).*(?:\n(?:[ \t\r)#](?:(?P<q>"{3}|'{3})(?s:.*?)(?P=q)|.)*|$))*)""",
        # One that asserts nothing or returns a value is production code with a test's name.
        r"(?s)\A(?!.*\n {4}return \S)(?=.*\bdef test.*\b(?:assert|raises)).+",
    ),
    _Kind(
        ("*.rs",),
        r"^(?P<block>(?:[ \t]*//[/!].*\n)+)(?=(?:\s*#\[.*\n)*.*?\bfn (?P<name>\w+)|)",
        r"(?s)```.*?```",
        "{block}pub fn {name}_documentation() {{}}",
    ),
    _Kind(
        ("*.rs",),
        r"^(?P<block>(?P<indent>[ \t]*)(?:#\[.*\]\s*)*?#\[(?:cfg\(test\)|[\w:]*test\b.*)\]\s*"
        rf"(?:#\[.*\]\s*)*(?:pub |async )*(?:mod|fn) (?P<name>\w+){_BRACES})",
    ),
    _Kind(
        ("*.[jt]s", "*.[jt]sx", "*.[mc][jt]s"),
        rf"^(?P<block>(?P<indent>[ \t]*)if ?\(import\.meta\.vitest\){_BRACES})",
    ),
)


def restored(changes: Sequence[Change], *, add_removed: bool) -> dict[str, Change]:
    """Each change that edits such a test, with that edit undone and the rest kept, by path."""
    result = {}
    for change in changes:
        if kinds := [kind for kind in _KINDS if matches(change.path, kind.paths)]:
            text = change.new
            for kind in kinds:
                text, removed = _undo_edits(kind, change.old, text)
                if add_removed:
                    text += "".join(_to_append(kind, old, text, changes) for old in removed)
            if text != change.new:
                result[change.path] = change.with_text(text)
    return result


def on_old_code(changes: Sequence[Change]) -> list[Change]:
    """Each change that adds or edits such a test, with only that edit kept."""
    edited = {c.path: c for c in changes if not (c.added or c.deleted or c.is_link)}
    only_tests = restored([change.undone() for change in edited.values()], add_removed=True)
    return [edited[path].with_text(change.new) for path, change in only_tests.items()]


def _undo_edits(kind: _Kind, old: str, new: str) -> tuple[str, list[re.Match[str]]]:
    """The new text with the old form of each edited test, and the old tests that it lacks."""
    olds, news = (list(re.finditer(kind.place, text, re.MULTILINE)) for text in (old, new))
    before, after = list(map(kind.identify, olds)), list(map(kind.identify, news))
    lost = [p for p, found in zip(olds, before, strict=True) if found[1] and found not in after]
    for place, found in reversed(list(zip(news, after, strict=True))):
        same_name = [p for p in lost if kind.identify(p)[0] == found[0]]
        if same_name and found not in before:
            new = new[: place.start("block")] + same_name[-1]["block"] + new[place.end() :]
            lost.remove(same_name[-1])
    return new, lost


def _to_append(kind: _Kind, old: re.Match[str], text: str, changes: Sequence[Change]) -> str:
    """A removed test, unless it was only moved, or documented a function that is gone too."""
    name, block = kind.identify(old)[0], old["block"]
    moved = any("".join(block.split()) in "".join(change.new.split()) for change in changes)
    if moved or (kind.holder and not re.search(rf"\b{name}\b", text)):
        return ""
    return "\n\n" + (kind.holder or "{block}").format(name=name, block=block) + "\n"
