"""Detects the setup and checks of JavaScript and TypeScript. `build` is a built-in check."""

import fnmatch
import re
from collections.abc import Mapping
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
_RUNNER = re.compile(
    r"(?<![\w:.=-])(vitest|jest|_?mocha|--test|react-scripts test)(?:\.js)?(?=\s|$)"
)
_CALL = re.compile(r"(?:npm|pnpm|yarn|bun)(?: run(?:-script)?)? ([\w:.-]+)")
_CALLS = re.compile(r"\b(?:npm-run-all|run-[sp]) ([^&]*)")
_NEEDED_FIRST = re.compile(r"^(cd|export) |\b(build|compile|generate|tsc(?! .*--noEmit))\b")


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
    checks += _tests(scripts, needs, manager, run)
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
) -> list[Check]:
    """A check for each runner that the test script starts, without the linters beside it."""
    script = next((name for name in ("test", "test:unit") if name in scripts), None)
    if script and "no test specified" not in scripts[script]:
        lines = _runner_lines(scripts, script, manager, run) or [f"{manager} run {script}"]
    else:
        lines = [f"{run} {name}" for name in ("vitest", "jest", "mocha") if name in needs][:1]
    names = ["tests", *(f"tests {number}" for number in range(2, len(lines) + 1))]
    return [
        # Without CI, a runner may watch, or write the snapshots that it misses.
        Check(name, f"export CI=true; {line}", [*_SOURCE, *DATA_FILES])
        for name, line in zip(names, lines, strict=False)
    ]


def _runner_lines(
    scripts: Mapping[str, str], name: str, manager: str, run: str, outer: tuple[str, ...] = ()
) -> list[str]:
    """Each line is the script itself if that does nothing else, and else the steps that matter."""

    def one_by_one(found: re.Match[str]) -> str:
        words = (word.strip("'\"") for word in found[1].split())
        names = (name for word in words for name in fnmatch.filter(scripts, word))
        return "&&".join(f"{manager} run {name}" for name in names)

    written = "&&".join(scripts.get(f"{when}{name}", "") for when in ("pre", "", "post"))
    steps = list(filter(None, map(str.strip, _CALLS.sub(one_by_one, written).split("&&"))))
    first, lines, is_whole = list[str](), list[str](), True
    for step in steps:
        call = _CALL.fullmatch(step)
        if call and call[1] in scripts and call[1] not in (*outer, name):
            found = _runner_lines(scripts, call[1], manager, run, (*outer, name))
            is_whole &= found in ([], [f"{manager} run {call[1]}"])
        else:
            found = [_outside_a_script(step, run)] if _RUNNER.search(step) else []
        if not found and not lines and _NEEDED_FIRST.search(step):
            first.append(_outside_a_script(step, run))
        else:
            is_whole &= bool(found)
        lines += (" && ".join([*first, line]) for line in found)
    return [f"{manager} run {name}"] if is_whole and len(lines) == 1 else lines


def _outside_a_script(step: str, run: str) -> str:
    """Prefixes the command with `run`, since only in a script are packages' programs on PATH."""
    rest = re.sub(r"""^(\w+=("[^"]*"|'[^']*'|\S*) +)*""", "", step)
    direct = re.match(r"(node|np[mx]|pnpm|yarn|bun|cd|export|\S*/\S*)( |$)", rest)
    return step if direct else f"{step.removesuffix(rest)}{run} {rest}"
