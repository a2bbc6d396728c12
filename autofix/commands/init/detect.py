"""Finds the projects in a repo, and the commands that each of them uses."""

import re
import shutil
from collections.abc import Callable, Iterator

from autofix.commands.init import node, python
from autofix.commands.init.recipe import DATA_FILES, MAKEFILES, VALUE, Check, Folder, Recipe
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
    flags = folder.ci_flags(r"\b(?:go test|gotestsum)", rf"--?tags{VALUE}|-short")
    return Recipe("go mod download", [*checks, Check("tests", f"go test{flags} ./...", paths)])


def _cargo(folder: Folder) -> Recipe:
    paths, checks = ["*.rs", "Cargo.lock", *DATA_FILES], []
    flags = " --workspace" if "workspace" in folder.table("Cargo.toml") else ""
    flags += _cargo_features(folder)
    if folder.has("clippy.toml", ".clippy.toml") or "clippy" in folder.ci_files():
        checks.append(Check("clippy", f"cargo clippy{flags}", paths))
    return Recipe("cargo fetch", [*checks, Check("tests", f"cargo test{flags}", paths)])


def _cargo_features(folder: Folder) -> str:
    """Code behind a feature is not even compiled without it."""
    command = r"\b(?:cargo(?: \+\S+)?(?: hack)? (?:test|nextest run)|command: test\s+args:)"
    in_a_matrix = any("$" in arguments for arguments in folder.ci_arguments(command))
    everything = r"--(?:all-features|feature-powerset|each-feature)"
    if folder.ci_flags(command, everything) or (
        in_a_matrix and "--all-features" in folder.ci_files()
    ):
        return " --all-features"
    return folder.ci_flags(command, rf"(?:--features|-F){VALUE}")


def _make(folder: Folder) -> Recipe:
    rules = re.findall(r"(?m)^([\w -]+):(?![:=]*=)", folder.read(*MAKEFILES))
    targets = " ".join(rules).split()
    comment = "If its runner has no adapter, have it write JUnit XML to {junit} to prove fixes."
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
