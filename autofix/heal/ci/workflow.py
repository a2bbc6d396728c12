"""Finds a failed step in the workflow files, by the names that GitHub shows."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from autofix.heal.ci.expressions import EXPRESSION, Values, fill, holds
from autofix.heal.ci.step import RUNNER, Step

Read = Callable[[str], str]
_MOST_JOBS = 256  # GitHub's limit for a matrix.
_UNKNOWN = "${{ unknown }}"


@dataclass(frozen=True)
class _Job:
    path: str
    id: str
    workflow: dict[str, Any]
    values: Values

    @property
    def table(self) -> dict[str, Any]:
        return _table(self.workflow, "jobs", self.id)


def find_step(read: Read, path: str, job_name: str, step_name: str, nth: int = 0) -> Step | None:
    """The job's `nth` step of that name. With no name, the job's only `run` step."""
    for job in _jobs(read, path, job_name, RUNNER):
        if uses := job.table.get("uses"):
            return Step(job.path, job.id, 0, uses=str(uses))
        tables = [_table(step) for step in job.table.get("steps") or ()]
        steps = [_step(job, index, table) for index, table in enumerate(tables)]
        named = [step for step in steps if _is_called(step, step_name)]
        if len(named) > nth and (step_name or len(named) == 1):
            step = named[nth]
            before = zip(steps[: step.index], tables, strict=False)
            ran = (s for s, table in before if holds(str(table.get("if", "true")), s.values))
            return replace(step, earlier=tuple(ran))
    return None


def patched_run(step: Step, old: str, new: str) -> str | None:
    """The step's new `run`, if that is all that differs between two versions of its file."""
    versions = _load(old), _load(new)
    try:
        before, after = (v["jobs"][step.job]["steps"][step.index].pop("run") for v in versions)
    except (LookupError, TypeError, AttributeError):
        return None
    return str(after) if before == step.run and versions[0] == versions[1] else None


def _jobs(read: Read, path: str, shown: str, values: Values) -> Iterator[_Job]:
    """The jobs whose name on GitHub may be `shown`. A reused workflow's is `caller / job`."""
    workflow = _load(read(path))
    known = [
        (name, _Job(path, id, workflow, {**values, **matrix}))
        for id, job in _table(workflow, "jobs").items()
        for matrix, suffix in _matrix_jobs(_table(job, "strategy").get("matrix"))
        for title in [fill(str(_table(job).get("name") or id), {**values, **matrix})]
        for name in (title, f"{title} ({suffix})")
    ]
    for name, job in sorted(known, key=lambda entry: "${{" in entry[0]):
        uses = str(job.table.get("uses", ""))
        found = re.fullmatch(_pattern(name) + (" / (.+)" if uses else ""), shown)
        if found and uses.startswith("./"):
            callee = posixpath.normpath(uses)
            declared = _table(_load(read(callee)), "on", "workflow_call", "inputs")
            inputs = {key: _table(input).get("default", "") for key, input in declared.items()}
            given = _flat("inputs", inputs | _table(job.table, "with"))
            given = {key: fill(value, job.values) for key, value in given.items()}
            yield from _jobs(read, callee, found[1], RUNNER | given)
        elif found:
            yield job


def _matrix_jobs(matrix: Any) -> Iterator[tuple[Values, str]]:
    """The values of each job of a matrix, and what GitHub adds to the job's name for them."""
    if isinstance(matrix, dict) and all(isinstance(axis, list) for axis in matrix.values()):
        axes = {name: axis for name, axis in matrix.items() if name not in ("include", "exclude")}
        product = itertools.islice(itertools.product(*axes.values()), _MOST_JOBS)
        rows, added = [dict(zip(axes, row, strict=True)) for row in product if row], []
        for extra in map(_table, matrix.get("include", ())):
            fitting = [row for row in rows if all(row[n] == extra[n] for n in extra if n in axes)]
            for row in fitting:
                row |= extra
            if not fitting:
                added.append(extra)
        for row in rows + added:
            for part in ({name: row[name] for name in row if name in axes}, row):
                yield _flat("matrix", row), ", ".join(filter(None, _flat("", part).values()))
    yield {}, _UNKNOWN  # It may be made at run time.


def _step(job: _Job, index: int, step: dict[str, Any]) -> Step:
    table, values = job.table, dict(job.values)
    env: dict[str, str] = {}
    for level in (job.workflow, table, step):
        env |= {name: fill(str(value), values) for name, value in _table(level, "env").items()}
        values |= {f"env.{name.lower()}": value for name, value in env.items()}
    step = _table(job.workflow, "defaults", "run") | _table(table, "defaults", "run") | step

    def text(key: str) -> str:
        return fill(str(step.get(key, "")), values)

    needs = {
        "services": table.get("services"),
        "a container": table.get("container"),
        "a deployment environment": table.get("environment"),
        "Windows": "windows" in fill(str(table.get("runs-on")), values).lower(),
        "the results of other jobs": re.search(r"\bneeds\.", str(step.get("if"))),
    }
    cwd = posixpath.normpath(text("working-directory").replace(RUNNER["github.workspace"], "."))
    return Step(
        job.path,
        job.id,
        index,
        name=text("name"),
        run=str(step.get("run", "")),
        uses=text("uses"),
        cwd=cwd,
        shell=text("shell"),
        env=env,
        values=values,
        needs=next((what for what, given in needs.items() if given), None),
    )


def _is_called(step: Step, shown: str) -> bool:
    if not shown:
        return bool(step.run)
    if step.name:
        return bool(re.fullmatch(_pattern(step.name), shown))
    first = _pattern((step.run or step.uses).strip().partition("\n")[0].strip())
    return bool(re.fullmatch(f"(?:Run )?{first}", shown.strip()))


def _pattern(name: str) -> str:
    """A pattern for the name, in which an unknown expression matches anything."""
    parts = re.split(rf"{EXPRESSION.pattern}|\$\{{\w+\}}", name)[::2]
    return ".*?".join(map(re.escape, parts))


def _flat(name: str, value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        return {name.lower(): str(value)}
    return {name.lower(): ""} | {
        path: text for key in value for path, text in _flat(f"{name}.{key}", value[key]).items()
    }


def _load(text: str) -> Any:
    """Parses a workflow with every value as text, as Actions passes it on."""
    try:
        return YAML(typ="base").load(text)
    except (YAMLError, RecursionError):
        return None


def _table(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = _table(value).get(key)
    return value if isinstance(value, dict) else {}
