"""Finds the projects in a repo, and the commands that each of them uses."""

import re
import shutil
from collections.abc import Callable, Iterator

from autofix.commands.init import node, python
from autofix.commands.init.recipe import DATA, MAKEFILES, Folder, Recipe, Step
from autofix.workspace.git import Git, fields


def detect(git: Git) -> list[tuple[Folder, Recipe]]:
    """A worktree holds only what is committed, so other files count only if that shows nothing."""
    for more in ((), ("--others", "--exclude-standard")):
        top = Folder(git.root, frozenset(fields(git("ls-files", "-z", "--cached", *more))))
        if found := list(_recipes(top)):
            break
    return found


def _recipes(top: Folder) -> Iterator[tuple[Folder, Recipe]]:
    tested: list[Folder] = []
    for manifests, recipe_of in _KINDS:
        outer: list[Folder] = []
        # Python needs no manifest.
        for folder in top.holding(*manifests) or [top] * (recipe_of is python.recipe):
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
    paths = ["*.go", "go.mod", "go.sum", *DATA]
    checks = [Step("build", "go build ./...", paths)]
    if folder.find("/.golangci.*") and shutil.which("golangci-lint"):
        line = 'GOLANGCI_LINT_CACHE="$PWD/.golangci-cache" golangci-lint run'
        checks.append(Step("lint", line, paths))
    if "go vet" in folder.automation():
        checks.append(Step("vet", "go vet ./...", paths))
    junit = "gotestsum --junitfile {junit} ./..."
    if shutil.which("gotestsum"):
        checks.append(Step("tests", junit, paths))
    else:
        comment = f"Only pass or fail. With `{junit}`, tests can prove a fix."
        checks.append(Step("tests", "go test ./...", paths, comment))
    return Recipe("go mod download", checks)


def _cargo(folder: Folder) -> Recipe:
    paths = ["*.rs", "Cargo.lock", *DATA]
    workspace = " --workspace" if "workspace" in folder.table("Cargo.toml") else ""
    checks = []
    if folder.has("clippy.toml", ".clippy.toml") or "clippy" in folder.automation():
        checks.append(Step("clippy", f"cargo clippy{workspace}", paths))
    comment = "Only pass or fail: cargo writes no JUnit XML. cargo-nextest can, for {junit}."
    return Recipe("cargo fetch", [*checks, Step("tests", f"cargo test{workspace}", paths, comment)])


def _make(folder: Folder) -> Recipe:
    rules = re.findall(r"(?m)^([\w -]+):(?![:=]*=)", folder.read(*MAKEFILES))
    targets = " ".join(rules).split()
    comment = "Only pass or fail. Have it write JUnit XML to {junit}: then tests can prove a fix."
    checks = []
    for name, *choices in (("build", "build", "all"), ("lint", "lint"), ("tests", "test", "check")):
        if target := next((choice for choice in choices if choice in targets), None):
            checks.append(Step(name, f"make {target}", ["*"], comment * (name == "tests")))
    return Recipe("", checks)


def _automation(folder: Folder) -> str:
    """The files that tell which linters the project runs."""
    top = Folder(folder.root, folder.files)
    return top.read(*top.find("/.github/workflows/", "/.gitlab-ci.yml", *MAKEFILES))


_KINDS: tuple[tuple[tuple[str, ...], Callable[[Folder], Recipe]], ...] = (
    (python.MANIFESTS, python.recipe),
    (node.MANIFESTS, node.recipe),
    (("go.mod",), _go),
    (("Cargo.toml",), _cargo),
)
