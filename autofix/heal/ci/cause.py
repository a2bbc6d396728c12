"""What a log says without a model: the kind of failure, its key, and the files that it names."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from autofix.heal.ci.step import EARLIER_FAILED
from autofix.model import digest


@dataclass(frozen=True, slots=True)
class Cause:
    key: str
    words: str = "The check failed"
    rule: str = ""
    """What prevents every failure of this key, if anything does."""
    line: str = ""

    @property
    def area(self) -> str:
        return self.key.partition(".")[0]

    @property
    def is_known(self) -> bool:
        return self.area != "ci"

    @property
    def kind(self) -> str:
        """What two failures have in common if they are alike."""
        return self.area if self.is_known else self.key

    @property
    def diagnosis(self) -> str:
        return f'{self.words}. The log says: "{self.line}"' if self.line else f"{self.words}."


_BEFORE = " Check with {command} before you finish."
# The first that matches decides. Its groups make the key finer, and fill `{0}`.
_KINDS = {
    r"can only install with an existing package-lock|EUNSUPPORTEDPROTOCOL|ERR_PNPM_NO_LOCKFILE"
    r"|This project is configured to use|Use \"\w+(?: install)?\" for installation": Cause(
        "env.lockfile_mismatch",
        "The package manager is not the one that the lock file belongs to",
        "Use the package manager that the lock file belongs to, in scripts and in CI.",
    ),
    r"ERR_PNPM_OUTDATED_LOCKFILE|package-lock\.json.* are in sync"
    r"|(?i:lock ?file).* needs to be updated|since poetry\.lock was last generated": Cause(
        "deps.lockfile_outdated",
        "The lock file is behind its manifest",
        "Update the lock file whenever you change a dependency.",
    ),
    r"error (TS\d+):": Cause("types", "TypeScript reports {0}", "Avoid {0}." + _BEFORE),
    r"^\S+:\d+: error: .*  \[([a-z-]+)\]$": Cause(
        "types.mypy", "mypy reports {0}", "Avoid mypy's {0} errors." + _BEFORE
    ),
    r"^(?:\S+:\d+:\d+: )?([A-Z]{1,5}\d{3,4}):? \S": Cause(
        "lint", "The linter reports {0}", "Keep to lint rule {0}." + _BEFORE
    ),
    r"^ +\d+:\d+ +error .*  ([@\w/-]+)$": Cause(
        "lint.eslint", "ESLint reports {0}", "Keep to lint rule {0}." + _BEFORE
    ),
    r"[Ww]ould reformat|would be reformatted|Code style issues found": Cause(
        "lint.format", "Files are not formatted", "Format each file that you change." + _BEFORE
    ),
    r"(?:No module named|Cannot find (?:module|package)) '([^']+)'": Cause(
        "deps.missing_module", "The module {0} is missing", "Declare each module that you import."
    ),
    r"^FAILED \S*?([\w-]+)\.py::(?:\w+::)*(\w+)(?:\[.*\])?"
    r"(?: - (?!Assert)(\w+Error)\b)?": Cause("tests", "The test {1} fails"),
    r"^(?:FAIL|ERROR): (test\w*) \(|^ *--- FAIL: (\w+)|^test (\S+) \.\.\. FAILED"
    r"|^ *(?:●|✖|not ok \d+ -) (?!Console)([^(\n]+)|^ FAIL .* > (.+)": Cause(
        "tests", "The test {0} fails"
    ),
    r"^error\[(E\d+)\]": Cause("build", "The compiler reports {0}", "Avoid {0}." + _BEFORE),
    r"([\w.-]+): (?:command )?not found$": Cause("env.missing_program", "{0} is not installed"),
    r"(?:Missing script|file or directory not found): \"?([^\s\"]+)"
    r"|([^\s:']+)'?: (?:\[Errno 2\] )?No such file": Cause(
        "env.missing_path", "{0} does not exist"
    ),
}
_ERROR_LINE = re.compile(r"error|fail|fatal", re.IGNORECASE)
_ACTIONS_LINE = re.compile(r"Process completed|##\[|shell: ")

SECRET_NAME = r"\b[A-Z\d_]*(?:TOKEN|SECRET|PASSWORD|_KEY|CREDENTIALS)[A-Z\d_]*\b"
_UNSET = r"(?i:not set|unset|missing|required|unbound|not defined|must be set|KeyError)"
# An indented line is source code in a traceback, which says nothing of what went wrong.
_NO_SECRET = re.compile(rf"^(?! {{4}}|>)(?=.*{SECRET_NAME}).*{_UNSET}.*", re.M)
_MISSING_HERE = re.compile(
    r"[\w.-]+: (?:command )?not found$|No module named '?[\w.]+|Cannot find (?:module|package) \S+"
    r"|Connection refused|ECONNREFUSED|Could not resolve host|Read-only file system"
    rf"|401:? Unauthorized|Bad credentials|can't cd to \S+|{EARLIER_FAILED}",
    re.M,
)


def of(log: str, check: str, output: str = "") -> Cause:
    """The cause of a job's failure. Of several in the log, one that `output` repeats wins."""
    causes, again = all_of(log, check), {cause.key for cause in all_of(output, check)}
    return next((cause for cause in causes if cause.key in again), causes[0])


def all_of(log: str, check: str) -> list[Cause]:
    """The log's first cause of each kind, or else one that is named after the check."""
    log = log.replace("##[error]", "").replace("\N{NO-BREAK SPACE}", " ")
    log = "\n".join(line[:400] for line in log.splitlines())
    causes = []
    for pattern, kind in _KINDS.items():
        if found := re.search(pattern, log, re.MULTILINE):
            names = [name.strip() for name in found.groups() if name]
            line = log[log.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
            rule = kind.rule.format(*names, command="{command}")
            key = ".".join([kind.key, *map(slug, names)])
            causes.append(Cause(key, kind.words.format(*names), rule, line.strip()))
    lines = [line for line in log.splitlines() if line.strip() and not _ACTIONS_LINE.match(line)]
    line = next(filter(_ERROR_LINE.search, lines), "".join(lines[-1:])).strip()
    shape = re.sub(r"\S*[\d/]\S*", "", line)
    return causes or [Cause(f"ci.{slug(check)}.{digest(shape)[:6]}", line=line)]


def missing_here(output: str, log: str) -> str | None:
    """What a run here lacks, as far as its output tells when set against the log from CI."""
    if found := _NO_SECRET.search(output):
        return f"it needs a secret ({found[0].strip()[:200]})"
    for found in _MISSING_HERE.finditer(output):
        if found[0].replace("command ", "") not in log.replace("command ", ""):
            return f"it fails here for a reason that CI does not have ({found[0]})"
    return None


def named_files(text: str, paths: Iterable[str], cwd: str = ".") -> list[str]:
    """The paths that the text names: from the root, from `cwd`, or as a longer path's end."""
    text = text.replace("\\", "/")

    def is_named(path: str) -> bool:
        short = re.escape(path.removeprefix(f"{cwd}/"))
        return bool(re.search(rf"(?<![\w.-]){short}(?![\w-]|\.\w)", text))

    return [path for path in paths if posixpath.basename(path) in text and is_named(path)]


def slug(text: str) -> str:
    return re.sub(r"\W+", "_", text.lower()).strip("_")[:60] or digest(text)[:6]
