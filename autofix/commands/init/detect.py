"""Finds the projects in a repo, and the commands that each of them uses."""

import re
import shutil
from collections.abc import Callable, Iterator

from autofix.commands.init import node, python
from autofix.commands.init.recipe import DATA_FILES, MAKEFILES, Check, Folder, Recipe
from autofix.workspace.git import Git, fields


def detect(git: Git) -> list[tuple[Folder, Recipe]]:
    """Finds the projects among tracked files, which a worktree has, or else among the others."""
    for more in ((), ("--others", "--exclude-standard")):
        top = Folder(git.root, frozenset(fields(git("ls-files", "-z", "--cached", *more))))
        if found := list(_recipes(top)):
            break
    return found


def _recipes(top: Folder) -> Iterator[tuple[Folder, Recipe]]:
    tested: list[Folder] = []
    for manifests, recipe_of in _KINDS:
        outer: list[Folder] = []
        folders = top.holding(*manifests)
        if not folders and recipe_of is python.recipe:  # Python needs no manifest.
            folders = [top]
        for folder in folders:
            # The members of a workspace are tested from its root. Go's modules never are.
            if any(map(folder.within, outer)) and not folder.has("go.mod", *node.LOCKS):
                continue
            recipe = recipe_of(folder)
            if any(check.name == "tests" for check in recipe.checks):
                outer.append(folder)
            if recipe.setup or recipe.checks:
                yield folder, recipe
        tested += outer
    # Beside a known runner, a Makefile mostly wraps it, and expects the user's own environment.
    if not tested and (recipe := _make(top)).checks:
        yield top, recipe


def _go(folder: Folder) -> Recipe:
    paths = ["*.go", "go.mod", "go.sum", *DATA_FILES]
    checks = [Check("build", "go build ./...", paths)]
    if folder.find("/.golangci.*") and shutil.which("golangci-lint"):
        line = 'GOLANGCI_LINT_CACHE="$PWD/.golangci-cache" golangci-lint run'
        checks.append(Check("lint", line, paths))
    if "go vet" in folder.ci_files():
        checks.append(Check("vet", "go vet ./...", paths))
    junit = "gotestsum --junitfile {junit} ./..."
    if shutil.which("gotestsum"):
        checks.append(Check("tests", junit, paths))
    else:
        comment = f"Only pass or fail. With `{junit}`, tests can prove a fix."
        checks.append(Check("tests", "go test ./...", paths, comment))
    return Recipe("go mod download", checks)


def _cargo(folder: Folder) -> Recipe:
    paths = ["*.rs", "Cargo.lock", *DATA_FILES]
    workspace = " --workspace" if "workspace" in folder.table("Cargo.toml") else ""
    checks = []
    if folder.has("clippy.toml", ".clippy.toml") or "clippy" in folder.ci_files():
        checks.append(Check("clippy", f"cargo clippy{workspace}", paths))
    comment = "Only pass or fail: cargo writes no JUnit XML. cargo-nextest can, for {junit}."
    checks.append(Check("tests", f"cargo test{workspace}", paths, comment))
    return Recipe("cargo fetch", checks)


def _make(folder: Folder) -> Recipe:
    rules = re.findall(r"(?m)^([\w -]+):(?![:=]*=)", folder.read(*MAKEFILES))
    targets = " ".join(rules).split()
    comment = "Only pass or fail. Have it write JUnit XML to {junit}: then tests can prove a fix."
    checks = []
    for name, *choices in (("build", "build", "all"), ("lint", "lint"), ("tests", "test", "check")):
        if target := next((choice for choice in choices if choice in targets), None):
            checks.append(Check(name, f"make {target}", ["*"], comment if name == "tests" else ""))
    return Recipe("", checks)


_KINDS: tuple[tuple[tuple[str, ...], Callable[[Folder], Recipe]], ...] = (
    (python.MANIFESTS, python.recipe),
    (node.MANIFESTS, node.recipe),
    (("go.mod",), _go),
    (("Cargo.toml",), _cargo),
)
