"""A step of a workflow, and the shell line that does here what Actions does with it."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from autofix.heal.ci.expressions import EXPRESSION, Values, fill

EARLIER_FAILED = "an earlier step of the job fails"
RUNNER = {
    "github.workspace": "${GITHUB_WORKSPACE}",
    "runner.temp": "${RUNNER_TEMP}",
    "runner.os": "${RUNNER_OS}",
    "github.sha": "${GITHUB_SHA}",
}
"""The expressions that stand for a variable which `line` sets."""

_START = """\
export CI=true GITHUB_WORKSPACE="$PWD" RUNNER_TEMP="$(mktemp -d)" GITHUB_SHA="$(git rev-parse HEAD)"
export RUNNER_OS="$(uname | sed s/Darwin/macOS/)"
trap 'rm -rf "$RUNNER_TEMP"' EXIT
for name in GITHUB_ENV GITHUB_PATH GITHUB_OUTPUT GITHUB_STEP_SUMMARY; do
  export "$name=$RUNNER_TEMP/$name"; : > "$RUNNER_TEMP/$name"
done
after_step() {
  [ $? = 0 ] || { cat "$RUNNER_TEMP/said"; echo "%s"; exit 1; }
  while IFS= read -r entry; do command export "$entry" 2> /dev/null; done < "$GITHUB_ENV"
  while IFS= read -r entry; do PATH="$entry:$PATH"; done < "$GITHUB_PATH"
}"""
_VENV = 'python3 -m venv "$RUNNER_TEMP/venv" && echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"'
_SHELLS = {
    "": "bash -e {0}",
    "bash": "bash -eo pipefail {0}",
    "sh": "sh -e {0}",
    "python": "python3 {0}",
}
_SECRET = re.compile(r"secrets\b|github\.token", re.IGNORECASE)
_DEPLOY = re.compile(
    r"(?<![\w-])(?:deploy|publish|(?:git|docker) push|twine upload|gh release|semantic-release"
    r"|(?:terraform|kubectl) apply|helm (?:install|upgrade)|sudo)\b",
    re.IGNORECASE,
)
_SETS_UP_THE_MACHINE = re.compile(
    r"\b(?:apt|brew|pipx|gem|conda|rustup|corepack|docker|curl|wget|ssh|scp|aws|gcloud|gh|kubectl)\b"
    r"|\b(?:cargo|go|tool|make) install| -(?:g|-global|-system|-user)\b|[\s\"'=](?:~|\$\{?HOME\b)"
    r"|[\s\"'=>]/(?:etc|usr|opt|var|home)\b"
)


@dataclass(frozen=True)
class Step:
    path: str
    job: str
    index: int
    name: str = ""
    run: str = ""
    """As the file has it, expressions and all."""
    uses: str = ""
    cwd: str = "."
    shell: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    values: Values = field(default_factory=dict)
    needs: str | None = None
    """What the job has that this machine has not."""
    earlier: tuple["Step", ...] = ()
    """The steps that ran before it."""

    @property
    def script(self) -> str:
        return fill(self.run, self.values).strip()

    @property
    def secret(self) -> str | None:
        used = EXPRESSION.findall("\n".join([self.script, *self.env.values()]))
        return next(filter(_SECRET.search, used), None)

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be run here."""
        code = re.sub(r"(?m)^\s*#.*", "", self.script)
        named = [value for name, value in self.env.items() if name in code]
        if self.uses:
            return f"it is the action {self.uses}"
        if self.secret:
            return f"it needs a secret ({self.secret})"
        if unknown := EXPRESSION.search("\n".join([code, self.cwd, *named])):
            return f"only Actions knows the value of {unknown[1]}"
        if found := _DEPLOY.search(code) or _DEPLOY.match(self.name):
            return f"it may change something outside the worktree ({found[0]})"
        if self.cwd.startswith(("/", "..", "$")):
            return f"it works outside the repository, in {self.cwd}"
        if "{0}" not in _SHELLS.get(self.shell, self.shell):
            return f"it needs the shell {self.shell}"
        return self.needs and f"its job needs {self.needs}"

    @property
    def unknown_env(self) -> list[str]:
        """The variables that it goes without, since only Actions knows their values."""
        return [name for name, value in self.env.items() if "${{" in value]

    @property
    def preparations(self) -> tuple["Step", ...]:
        """The earlier steps that can be run on a machine which is not thrown away afterwards."""
        possible = (step for step in self.earlier if not step.obstacle)
        return tuple(step for step in possible if not _SETS_UP_THE_MACHINE.search(step.script))

    def line(self, *, prepared: bool) -> str:
        first = [step._command() for step in self.preparations] if prepared else []
        if any(re.search(r"\bpip3? install", command) for command in first):
            first.insert(0, _VENV)
        quietly = (f'({command}) > "$RUNNER_TEMP/said" 2>&1; after_step' for command in first)
        return "\n".join([_START % EARLIER_FAILED, *quietly, self._command()])

    def _command(self) -> str:
        file, known = '"$RUNNER_TEMP/step"', self.env.keys() - self.unknown_env
        env = " ".join(_word(f"{name}={self.env[name]}") for name in sorted(known))
        shell = _SHELLS.get(self.shell, self.shell).replace("{0}", file)
        write = f"printf '%s\\n' {_word(self.script)} > {file}"
        return f"{write} && cd {_word(f'./{self.cwd}')} && env {env} {shell}"


def quoted(script: str) -> str:
    """Quotes a script so that its own `${files}` is not taken for a check's placeholder."""
    return re.sub(r"(?<=\{)(?=(?:files|junit)\})", "''", shlex.quote(script))


def _word(text: str) -> str:
    """One word of the shell, in which only the runner's variables are filled in."""
    word = quoted(text)
    for variable in RUNNER.values():
        word = word.replace(variable, f"'\"{variable}\"'")
    return word
