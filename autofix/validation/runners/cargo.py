"""The adapter for `cargo test`: its options for a selection, and a reader of what it prints."""

import re
from pathlib import Path

from autofix.validation.runners.report import Case, Place, Report, Selection, Status

_COLOURS = re.compile(r"\x1b(?:\[[0-9;]*m|\(B)")
_PROGRAM = re.compile(
    r"^ +(?:Running (?P<unit>unittests )?(?P<file>\S+\.rs) \(.*?(?P<crate>\w+)-[0-9a-f]+\)"
    r"|Running `.*/deps/(?P<verbose>\w+)-[0-9a-f]+(?: .*)?`|Doc-tests \w+)$",
    re.MULTILINE,
)
_TEST = re.compile(
    r"^test (.+?)(?: - (?:should panic|compile(?: fail)?))? \.\.\. (ok|FAILED|ignored)?", re.M
)
_OUTPUT = re.compile(r"^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:$)", re.M | re.S)
_OVERFLOW = re.compile(r"^thread '([\w:]+)'.* has overflowed its stack", re.MULTILINE)
_DOC_TEST = re.compile(r"(\S+) - (.*?) ?\(line \d+\)")
_NOT_BUILT = re.compile(r"^error: could not compile `([\w-]+)`", re.MULTILINE)


def variables(selection: Selection) -> dict[str, str]:
    """Names are parts of a test's line, since that of a doc test holds spaces and a line number."""
    only = [name.split(" ")[0] or file for file, name in selection.only if file.endswith(".rs")]
    skipped = [f"--skip={name}" for _, name in selection.skip if re.fullmatch(r"[\w:]+", name)]
    words = only or (["--exact", *skipped] if skipped else [])
    return {"AUTOFIX_CARGO_FLAGS": " ".join(words)}


def read(text: str, root: Path, cwd: Path) -> Report:
    report, text = Report("rust"), _COLOURS.sub("", text)
    programs = list(_PROGRAM.finditer(text))
    ends = [*(program.start() for program in programs[1:]), len(text)]
    for program, end in zip(programs, ends, strict=False):
        _add_program(report, program, text[program.end() : end], cwd.relative_to(root))
    if not programs and (crate := _NOT_BUILT.search(text)):
        errors = text[text.find("\nerror") + 1 :]
        report.cases.append(Case(crate[1], Status.UNLOADABLE, trace=errors))
    return report


def _add_program(report: Report, program: re.Match[str], text: str, cwd: Path) -> None:
    file = program["file"] or "src/lib.rs"
    group = program["verbose"] or (program["crate"] if program["unit"] else file)
    # A program with a harness of its own prints neither line.
    has_crashed = len(re.findall(r"(?m)^running \d+ test", text)) > text.count("\ntest result: ")
    report.is_complete &= not has_crashed
    traces, results = dict(_OUTPUT.findall(text)), dict(_TEST.findall(text))
    results |= dict.fromkeys(_OVERFLOW.findall(text), "FAILED")
    # Doc tests end in any order, and those of one item are told apart by number.
    for name in sorted(results, key=lambda name: (len(name), name)):
        status = Status.SKIPPED if results[name] == "ignored" else Status.PASSED
        if results[name] == "FAILED" or name in traces or (has_crashed and not results[name]):
            status = Status.FAILED
        id, place = f"{group}::{name}", Place(str(cwd / file), name)
        if doc := _DOC_TEST.fullmatch(name):
            id, place = f"{doc[1]}::{doc[2]} (doc)", Place(str(cwd / doc[1]), doc[2])
        report.cases.append(Case(id, status, place, trace=traces.get(name, "")))
    if has_crashed and not {"FAILED", ""}.intersection(results.values()):
        report.cases.append(Case(group, Status.ERRORED, trace=text[-2000:]))
