"""Loaded by every Python that a check starts, whatever its version, to make it test the worktree.

An editable install leads to the user's checkout: it is redirected. An installed copy of a changed
module cannot be, so it is reported.
"""

from __future__ import annotations

import atexit
import json
import os
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path

CHECKOUT, WORKTREE = (os.environ.get(f"AUTOFIX_{name}", "") for name in ("CHECKOUT", "WORKTREE"))
REPORT, *CHANGED = json.loads(os.environ.get("AUTOFIX_CHANGED", '[""]'))
INSTALLED = re.compile(r"/(site|dist)-packages(/|$)|/lib/python[\d.]+(/|\.zip|$)")


def redirect(path: str) -> str:
    real = os.path.realpath(path)
    inside = re.fullmatch(re.escape(CHECKOUT) + r"(?:/\.worktree/\.pool/\d+)?(/.*)?", real)
    if not inside or INSTALLED.search(real) or not Path(path).is_absolute():
        return path
    return str(WORKTREE + (inside.group(1) or ""))


class Redirected:
    """Wraps the import hook of an editable install, which maps names to files by itself."""

    def __init__(self, finder: object) -> None:
        self.finder = finder

    def __getattr__(self, name: str) -> object:
        return getattr(self.finder, name)

    def find_spec(self, name: str, *args: object) -> ModuleSpec | None:
        spec: ModuleSpec | None = self.finder.find_spec(name, *args)  # type: ignore[attr-defined]
        if not spec or not spec.origin or redirect(spec.origin) == spec.origin:
            return spec
        file = Path(redirect(spec.origin))
        return PathFinder.find_spec(name, [str(file.parents[file.stem == "__init__"])])


def report_copies() -> None:
    plain = (module for module in list(sys.modules.values()) if type(module) is type(sys))
    for file in (str(vars(module).get("__file__")) for module in plain):
        if "-packages/" in file:
            for path in CHANGED:
                if is_other_copy(Path(file), Path(WORKTREE, path)):
                    with Path(REPORT).open("a") as report:
                        print(path, file=report)


def is_other_copy(installed: Path, ours: Path) -> bool:
    root, _, rest = str(ours).rpartition("/" + str(installed).rpartition("-packages/")[2])
    same_module = root and not rest and not Path(root, "__init__.py").exists()
    return bool(same_module) and ours.is_file() and ours.read_bytes() != installed.read_bytes()


def run_the_hidden_sitecustomize() -> None:
    here = str(Path(__file__).parent)
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if CHECKOUT:
    sys.path[:] = map(redirect, sys.path)
    sys.meta_path[:] = [
        Redirected(f) if "editable" in repr(f).lower() else f for f in sys.meta_path
    ]
    atexit.register(report_copies)
run_the_hidden_sitecustomize()
