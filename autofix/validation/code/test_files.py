"""Splits a file of tests into its parts, to tell which tests an edit of it can concern."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from autofix.validation.code.source import attributes, has_test_attribute, parse, text

_GROUP = re.compile(r"(?:describe|context|suite)\b")
_TEST_CALL = re.compile(r"(?:it|test|specify)\b")
_TEST_FUNCTION = re.compile(r"test|Test(?!Main$)|Example|Fuzz")
_IMPORT = re.compile(r"(?:import|from|use|package) |(?:const|let|var) [^=]+= ?require\(")
_DEFINES = re.compile(r"(?:(?:const|let|var|static|type) )?(\w+)(?:: ?[^=]+)? ?=[^=]")
_RUNS_FOR_OTHERS = re.compile(
    r"autouse|\b(?:(?:async)?[sS]etUp|setup_|tearDown|teardown_|pytest_|pytestmark|load_tests)"
    r"|^(?:before|after)|^func (?:init|TestMain)\(|^///|^//!"
)
_PATCHES = re.compile(r"\bsys\.modules\b|\bsetattr\((?<!\.setattr\()|\bpatch\b.*\.start\(")


@dataclass(frozen=True, slots=True)
class Part:
    group: tuple[str, ...]
    """The head of each class, `describe` or module around it."""
    name: str
    code: str
    is_test: bool = False

    @property
    def body(self) -> str:
        return self.code.replace(self.name, "", 1)


@dataclass(frozen=True, slots=True)
class Edit:
    lost: list[Part]
    """The tests that are changed or gone."""
    added: list[Part]
    concerns_the_file: bool
    """It changes something that any test of the file may use."""


def parts(path: str, content: str) -> list[Part] | None:
    source = parse(path, content)
    return list(_parts(source.root, ())) if source else None


def compare(path: str, old: str, new: str) -> Edit | None:
    before, after = parts(path, old), parts(path, new)
    if before is None or after is None:
        return None
    lost, added = (
        list((Counter(a) - Counter(b)).elements()) for a, b in ((before, after), (after, before))
    )
    names = {(part.group, part.name) for part in before if part.name}
    groups = {(), *(part.group for part in before)}
    shared = [
        part
        for part in added
        if part.group in groups and not (part.is_test or _IMPORT.match(part.code))
        if not part.name or (part.group, part.name) in names or _RUNS_FOR_OTHERS.search(part.code)
    ]
    shared += (part for part in lost if not (part.is_test or _IMPORT.match(part.code)))
    # A second test of the same name takes the place of the first.
    lost += (
        p
        for p in before
        if p not in lost and any((p.group, p.name) == (a.group, a.name) for a in added)
    )
    tests = [part for part in lost if part.is_test], [part for part in added if part.is_test]
    return Edit(*tests, bool(shared) or _replaces_an_import(before, after))


def patches_the_code(old: str, new: str) -> bool:
    """Whether it gains a line that may leave an imported module changed for later tests."""
    imports = " ".join(line for line in new.splitlines() if _IMPORT.match(line.strip()))
    names = "|".join(set(re.findall(r"\w+", imports))) or "import"
    assignment = re.compile(rf"(?<![\w.])(?:{names})(?:\.\w+|\[[^\]\n]+\])+ *=[^=>]")
    added = Counter(new.splitlines()) - Counter(old.splitlines())
    return any(assignment.search(line) or _PATCHES.search(line) for line in added)


def _replaces_an_import(before: list[Part], after: list[Part]) -> bool:
    old, new = ([p.code for p in some if _IMPORT.match(p.code)] for some in (before, after))
    old_words, new_words = (Counter(re.findall(r"\w+", " ".join(some))) for some in (old, new))
    bound = {name for line in old for name in re.findall(r"\w+", line.partition(" import ")[2])}
    return bool(old_words - new_words or bound & (new_words - old_words).keys())


def _parts(block: Node, group: tuple[str, ...]) -> Iterator[Part]:
    for node in block.named_children:
        code = " ".join("".join(map(text, (*reversed(attributes(node)), node))).split())
        if node.type == "attribute_item" or (node.type.endswith("comment") and code[:3] != "///"):
            continue
        name, is_test, body = _describe(node)
        if body:
            head = " ".join(text(node).partition(text(body))[0].split())
            yield Part(group, name, head)
            yield from _parts(body, (*group, head))
        else:
            defined = _DEFINES.match(code)
            yield Part(group, name or (defined[1] if defined else ""), code, is_test)


def _describe(node: Node) -> tuple[str, bool, Node | None]:
    """Its name, whether it is a test, and its body if it is a group of tests."""
    node = node.child_by_field_name("definition") or node
    name = text(node.child_by_field_name("name"))
    if node.type in ("class_definition", "mod_item"):
        return name, False, node.child_by_field_name("body")
    if node.type == "function_item":
        return name, has_test_attribute(node), None
    call = node.named_children[0] if node.type == "expression_statement" else node
    arguments = call.child_by_field_name("arguments") if call.type == "call_expression" else None
    if arguments and arguments.named_children:
        title, last = text(arguments.named_children[0])[1:-1], arguments.named_children[-1]
        if _GROUP.match(text(call)):
            return title, False, last.child_by_field_name("body")
        if _TEST_CALL.match(text(call)):
            return title, True, None
    return name, node.type.startswith("function") and bool(_TEST_FUNCTION.match(name)), None
