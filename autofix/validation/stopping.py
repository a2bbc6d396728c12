"""Whether a failure may have hidden the tests or commands after it."""

import json
import re
from contextlib import suppress
from pathlib import Path

from autofix.validation.plan import RUNNER, Command

RUN_ALL_TESTS = "--maxfail=0 --continue-on-collection-errors"
"""For PYTEST_ADDOPTS, which overrides pytest's settings files but not its command line."""

_SAYS_IT_STOPPED = re.compile(r"!{3} (?:stopping after|\S*(?:Interrupt|Exit))|not run due to")
_OPTION = re.compile(
    r"\s--?(?:bail|exitfirst|maxfail|fail-?fast|stop-on-\w+)\b(?![ =](?:0|false)\b)"
    r"|\b(?:pytest\b[^;&|\n]*\s-[qvsl]*x[qvsl]*|(?:jest|mocha)\b[^;&|\n]*\s-b)\b"
)
_NO_NEXT_COMMAND = re.compile(r"\\\n|\|\|\s*\{.*?;\s*\}")
_NEXT_COMMAND = re.compile(r"(?:&&|[;\n])\s*[^\s;)}]")
_PREPARATION = re.compile(r"(?:^|(?<=&&)|(?<=;))\s*(?:\.|source|cd|export) [^;&\n]*(?:&&|;)")
_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn|bun)(?: run(?:-script)?)?(?: -s| --silent)? ([\w:.-]+)")
_SEVERAL = re.compile(r"\b(?:make|just|tox|nox|npm-run-all|run-s|build|compile)\b")


def what_a_failure_hides(
    command: Command, code: int, output: str, cwd: Path, is_adapted: bool
) -> str | None:
    """An adapter keeps its runner from stopping at a failure."""
    if not is_adapted and (_SAYS_IT_STOPPED.search(output) or _OPTION.search(command.run)):
        return (
            "the runner may have stopped at a failing test, before the others. "
            "Drop -x, --maxfail, bail or the like"
        )
    if "ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL" in output:
        return "pnpm stopped at the first package that failed. Give it --no-bail"
    line = _with_scripts(command.run, cwd)
    runner = re.search(r"\{junit\}", line) or RUNNER.search(line)
    if code and runner and _has_next_command(line[runner.end() :]):
        return (
            "a failing test hides the status of the command after the runner. "
            "Give each a check of its own"
        )
    return None


def is_linter(command: Command, cwd: Path) -> bool:
    """Whether it may be one program that reports all that it finds, and then fails."""
    line = _PREPARATION.sub("", _with_scripts(command.run, cwd))
    is_other = command.built_in or command.runs_tests or _SEVERAL.search(line)
    return not (is_other or _has_next_command(line))


def _has_next_command(line: str) -> bool:
    return bool(_NEXT_COMMAND.search(_NO_NEXT_COMMAND.sub(" ", line)))


def _with_scripts(line: str, cwd: Path) -> str:
    """The line with each script of package.json that it calls written out."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        scripts = dict(json.loads((cwd / "package.json").read_bytes())["scripts"])

        def written_out(call: re.Match[str]) -> str:
            names = (f"pre{call[1]}", call[1], f"post{call[1]}") if call[1] in scripts else ()
            steps = [str(scripts.pop(name)) for name in names if name in scripts]
            return _SCRIPT.sub(written_out, " && ".join(steps)) or call[0]

        return _SCRIPT.sub(written_out, line)
    return line
