"""Whether a failing test may have hidden the tests or commands after it."""

import re
from pathlib import Path

RUN_ALL_TESTS = "--maxfail=0 --continue-on-collection-errors"
"""For PYTEST_ADDOPTS, which overrides pytest's settings files but not its command line."""

_SAYS_IT_STOPPED = re.compile(r"!{3} (?:stopping after|\S*(?:Interrupt|Exit))|not run due to")
_OPTION = re.compile(
    r"\s--?(?:bail|exitfirst|maxfail|fail-?fast|stop-on-\w+)\b(?![ =](?:0|false)\b)"
    r"|\b(?:pytest\b[^;&|\n]*\s-[qvsl]*x[qvsl]*|(?:jest|mocha)\b[^;&|\n]*\s-b)\b"
)
_SETTING = re.compile(r"""--bail\b(?![ =]0)|\bbail["']?\s*:\s*(?:true|[1-9])""")
_SETTINGS_FILES = ("package.json", "jest.config.*", "vite*.config.*", ".mocharc*")
_NO_NEXT_COMMAND = re.compile(r"\\\n|\|\|\s*\{.*?;\s*\}")
_NEXT_COMMAND = re.compile(r"(?:&&|[;\n])\s*[^\s;)}]")


def what_a_failure_hides(line: str, code: int, output: str, cwd: Path) -> str | None:
    if _SAYS_IT_STOPPED.search(output) or _OPTION.search(line) or _is_set_to_bail(line, cwd):
        return (
            "the runner may have stopped at a failing test, before the others. "
            "Drop -x, --maxfail, bail or the like"
        )
    if code and _NEXT_COMMAND.search(_NO_NEXT_COMMAND.sub(" ", line.partition("{junit}")[2])):
        return (
            "a failing test hides the status of the command after the runner. "
            "Give each a check of its own"
        )
    return None


def _is_set_to_bail(line: str, cwd: Path) -> bool:
    files = (file for name in _SETTINGS_FILES for file in cwd.glob(name) if file.is_file())
    return "pytest" not in line and any(
        _SETTING.search(file.read_text(errors="replace")) for file in files
    )
