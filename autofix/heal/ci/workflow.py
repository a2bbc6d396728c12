"""Finds a failed step in a workflow file, and what it takes to run that step here."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from autofix.validation.plan import fill

_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_SHELLS = {"": "bash -e", "bash": "bash -eo pipefail", "sh": "sh -e"}
_DEPLOY = re.compile(
    r"(?<![\w-])(?:deploy|publish|(?:git|docker) push|twine upload|gh release|semantic-release"
    r"|(?:terraform|kubectl) apply|helm (?:install|upgrade)|sudo)\b",
    re.IGNORECASE,
)
# These write inside the worktree only, unlike pip or apt.
_INSTALL = re.compile(
    r"^(?:(?:npm|pnpm|yarn|bun) (?:ci|i|install)|yarn|uv sync)(?: +--(?!global)[\w=-]+)* *$", re.M
)
_MOST_JOBS = 256  # GitHub's limit for a matrix.


@dataclass(frozen=True)
class Step:
    path: str
    job: str
    index: int
    run: str = ""
    """As the file has it, expressions and all."""
    uses: str = ""
    cwd: str = "."
    shell: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    """The expressions that are known outside Actions."""
    install: str | None = None
    needs: str | None = None
    """What the job has that this machine has not."""

    @property
    def script(self) -> str:
        return _filled(self.run, self.values).strip()

    @property
    def line(self) -> str:
        env = (shlex.quote(f"{name}={value}") for name, value in self.env.items())
        return f"env CI=true {' '.join(env)} {in_a_shell(_SHELLS[self.shell], self.script)}"

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be run here."""
        unknown = _EXPRESSION.findall("\n".join([self.script, self.cwd, *self.env.values()]))
        if self.uses:
            return f"it is the action {self.uses}"
        if secret := next((e for e in unknown if re.search(r"secrets\b|github\.token", e)), None):
            return f"it needs a secret ({secret})"
        if unknown:
            return f"only Actions knows the value of {unknown[0]}"
        if found := _DEPLOY.search(self.script):
            return f"it may change something outside the worktree ({found[0]})"
        if self.shell not in _SHELLS:
            return f"it needs the shell {self.shell}"
        return self.needs and f"its job needs {self.needs}"


def in_a_shell(shell: str, script: str) -> str:
    """Split by quotes, a script's own `${files}` is not taken for a check's placeholder."""
    return f"{shell} -c " + re.sub(r"(?<=\{)(?=(?:files|junit)\})", "''", shlex.quote(script))


def find_step(path: str, text: str, job_name: str, step_name: str, nth: int = 0) -> Step | None:
    """By the names that GitHub shows. `nth` tells steps of the same name apart."""
    workflow = _load(text)
    for id, job in _table(workflow, "jobs").items():
        for matrix in _combinations(_table(job, "strategy", "matrix")):
            values = {f"matrix.{name}": str(value) for name, value in matrix.items()}
            name = _filled(str(_table(job).get("name") or id), values)
            if job_name in (name, f"{name} ({', '.join(values.values())})"):
                steps = dict(enumerate(map(_table, _items(_table(job).get("steps")))))
                named = [n for n, step in steps.items() if step_name in _names(step, values)]
                if not step_name:
                    named = [n for n, step in steps.items() if "run" in step]
                if len(named) > nth and (step_name or len(named) == 1):
                    return _step(path, workflow, id, named[nth], values)
    return None


def patched_run(step: Step, old: str, new: str) -> str | None:
    """The step's new `run`, if that is all that differs between two versions of its file."""
    versions = _load(old), _load(new)
    try:
        before, after = (v["jobs"][step.job]["steps"][step.index].pop("run") for v in versions)
    except (LookupError, TypeError, AttributeError):
        return None
    return str(after) if before == step.run and versions[0] == versions[1] else None


def _step(path: str, workflow: Any, id: str, index: int, values: dict[str, str]) -> Step:
    job = workflow["jobs"][id]
    *earlier, step = map(_table, job["steps"][: index + 1])
    defaults = _table(workflow, "defaults", "run") | _table(job, "defaults", "run")
    env = _table(workflow, "env") | _table(job, "env") | _table(step, "env")
    env = {name: _filled(str(value), values) for name, value in env.items()}
    values = values | {f"env.{name}": value for name, value in env.items()}

    def folder(step: dict[str, Any]) -> str:
        given = str((defaults | step).get("working-directory", "."))
        return posixpath.normpath(_filled(given, values))

    installs = [
        f"({fill('cd {cwd}', 'cwd', [folder(other)])} && CI=true {line})"
        for other in earlier
        for line in _INSTALL.findall(str(other.get("run", "")))
    ]
    needs = {
        "services": job.get("services"),
        "a container": job.get("container"),
        "a deployment environment": job.get("environment"),
        "Windows": "windows" in _filled(str(job.get("runs-on")), values).lower(),
    }
    return Step(
        *(path, id, index, str(step.get("run", "")), str(step.get("uses", ""))),
        *(folder(step), str((defaults | step).get("shell", "")), env, values),
        install=" && ".join(installs) or None,
        needs=next((what for what, given in needs.items() if given), None),
    )


def _names(step: dict[str, Any], values: Mapping[str, str]) -> tuple[str, ...]:
    if step.get("name"):
        return (_filled(str(step["name"]), values),)
    first = _filled(str(step.get("run") or step.get("uses")), values).strip().partition("\n")[0]
    return first, f"Run {first}"


def _combinations(matrix: dict[str, Any]) -> Iterator[dict[str, Any]]:
    axes = {name: _items(matrix[name]) for name in matrix if name not in ("include", "exclude")}
    extras = [_table(extra) for extra in _items(matrix.get("include"))]
    for row in itertools.islice(itertools.product(*axes.values()), _MOST_JOBS):
        yield dict(zip(axes, row, strict=True))
    yield from extras


def _filled(text: str, values: Mapping[str, str]) -> str:
    return _EXPRESSION.sub(lambda found: values.get(found[1], found[0]), text)


def _load(text: str) -> Any:
    """Every value stays text, as Actions passes it on."""
    try:
        return YAML(typ="base").load(text)
    except (YAMLError, RecursionError):
        return None


def _table(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = _table(value).get(key)
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
