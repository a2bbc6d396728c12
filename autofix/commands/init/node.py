"""Detects the setup and checks of JavaScript and TypeScript. `build` is a built-in check."""

import fnmatch
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from autofix.commands.init.recipe import DATA_FILES, Check, Folder, Recipe, table_at

MANIFESTS = ("package.json",)
_SOURCE = ("*.[jt]s", "*.[jt]sx", "*.[mc][jt]s", "*.vue", "*.svelte")
_NPM = ("npm", "npm ci --no-audit --no-fund", "npx --no --")
LOCKS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile", "pnpm exec"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile", "yarn run"),
    "bun.lock": ("bun", "bun install --frozen-lockfile", "bun run"),
    "bun.lockb": ("bun", "bun install --frozen-lockfile", "bun run"),
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
}
_UNLOCKED = ("npm", "npm install --no-package-lock --no-audit --no-fund", "npx --no --")
_LINTS = ("lint", "typecheck", "type-check", "check-types", "test:types")
_RUNNER = re.compile(r"(?<![\w:.=-])(vitest|jest|mocha|--test)(?:\.js)?(?=\s|$)")
_CALL = re.compile(r"(?:npm|pnpm|yarn|bun)(?: run(?:-script)?)? ([\w:.-]+)")
_CALLS = re.compile(r"\b(?:npm-run-all|run-[sp]) ([^&]*)")
_NEEDED_FIRST = re.compile(r"^(cd|export) |\b(build|compile|generate|tsc(?! .*--noEmit))\b")
_NODE_REPORTERS = (
    "--test --test-reporter=spec --test-reporter-destination=stdout "
    "--test-reporter=junit --test-reporter-destination={junit}"
)


def recipe(folder: Folder) -> Recipe:
    package = folder.table("package.json")
    scripts = {name: str(line) for name, line in table_at(package, "scripts").items()}
    needs = table_at(package, "dependencies") | table_at(package, "devDependencies")
    owner = _workspace(folder)
    manager, install, run = next((how for lock, how in LOCKS.items() if owner.has(lock)), _UNLOCKED)
    if install == _UNLOCKED[1] and owner.has("pnpm-workspace.yaml"):
        manager, install, run = "pnpm", "pnpm install --no-lockfile", "pnpm exec"
    checks = [
        Check(name, f"{manager} run {name}", _SOURCE)
        for name in _LINTS
        if name in scripts and not re.search(r"--(fix|write|watch)\b", scripts[name])
    ]
    if tests := _tests(scripts, needs, manager, run):
        checks.append(tests)
    installs = owner == folder and (checks or "build" in scripts or _has_members(folder))
    return Recipe(install if installs else "", checks)


def _has_members(folder: Folder) -> bool:
    return folder.has("pnpm-workspace.yaml") or "workspaces" in folder.table("package.json")


def _workspace(folder: Folder) -> Folder:
    """The folder whose install serves this one."""
    above = (replace(folder, path=str(path)) for path in PurePosixPath(folder.path).parents)
    return folder if folder.has(*LOCKS) else next(filter(_has_members, above), folder)


def _tests(
    scripts: Mapping[str, str], needs: Mapping[str, object], manager: str, run: str
) -> Check | None:
    paths = [*_SOURCE, *DATA_FILES]
    script = next((name for name in ("test", "test:unit") if name in scripts), None)
    if not script or "no test specified" in scripts[script]:
        script, steps = None, [name for name in ("vitest", "jest", "mocha") if name in needs]
    else:
        steps = list(_steps(scripts, script))
    for place, step in enumerate(steps):
        if not re.search("[|;&]", step) and (line := _with_junit(step, needs)):
            lines = [*filter(_NEEDED_FIRST.search, steps[:place]), line]
            return Check("tests", " && ".join(_outside_a_script(s, run) for s in lines), paths)
    if not steps:
        return None
    how = "Add jest-junit" if "jest" in needs else "Have the runner write JUnit XML"
    comment = f"Only pass or fail. {how} and give it {{junit}}: then tests can prove a fix."
    line = f"CI=true {manager} run {script}" if script else f"{run} jest"
    return Check("tests", line, paths, comment)


def _steps(scripts: Mapping[str, str], name: str, outer: tuple[str, ...] = ()) -> Iterator[str]:
    """Yields a script's commands, with those of a script that it calls if that runs the tests."""

    def one_by_one(found: re.Match[str]) -> str:
        words = (word.strip("'\"") for word in found[1].split())
        return "&&".join(f"npm run {n}" for word in words for n in fnmatch.filter(scripts, word))

    line = _CALLS.sub(one_by_one, f"{scripts.get(f'pre{name}', '')}&&{scripts[name]}")
    for step in map(str.strip, line.split("&&")):
        call = _CALL.fullmatch(step)
        known = call and call[1] in scripts and call[1] not in outer
        inner = list(_steps(scripts, call[1], (*outer, name))) if call and known else []
        yield from inner if any(map(_RUNNER.search, inner)) else filter(None, [step])


def _with_junit(step: str, needs: Mapping[str, object]) -> str | None:
    found = _RUNNER.search(step)
    line = re.sub(r" --(watch(All)?|bail|ui)(=\S+| \d+)?(?= |$)", "", step)
    match found and found[1]:
        case "vitest":
            line = re.sub(r"\bvitest( (run|dev|watch))?(?= |$)", "vitest run", line, count=1)
            return f"{line} --reporter=default --reporter=junit --outputFile.junit={{junit}}"
        case "jest" if "jest-junit" in needs:
            reporters = "--reporters=default --reporters=jest-junit"
            return f"JEST_JUNIT_OUTPUT_FILE={{junit}} {line} --ci {reporters}"
        case "mocha":  # It takes one reporter, so the agent reads the failures from the report.
            line = re.sub(r" (--reporter|-R)[ =]\S+", "", line)
            return f"{line} -R xunit -O output={{junit}} || {{ cat {{junit}}; false; }}"
        case "--test":
            line = re.sub(r" --test-reporter(-destination)?[ =]\S+", "", line)
            return re.sub(r"--test(?= |$)", _NODE_REPORTERS, line, count=1)
    return None


def _outside_a_script(step: str, run: str) -> str:
    """Prefixes the command with `run`, since only in a script are packages' programs on PATH."""
    rest = re.sub(r"""^(\w+=("[^"]*"|'[^']*'|\S*) +)*""", "", step)
    direct = re.match(r"(node|np[mx]|pnpm|yarn|bun|cd|export|\S*/\S*)( |$)", rest)
    return step if direct else f"{step.removesuffix(rest)}{run} {rest}"
