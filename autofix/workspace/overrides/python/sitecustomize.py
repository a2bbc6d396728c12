"""Loaded by every Python that a check starts, whatever its version, to make it test the worktree.

An import that leads to the user's checkout, as with an editable install, is redirected. An
installed copy of a changed module cannot be, so it is reported, as is what was imported from the
worktree. pytest and unittest get their adapters as they are imported.
"""

from __future__ import annotations

import atexit
import filecmp
import json
import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from itertools import takewhile
from pathlib import Path
from typing import Any

CHECKOUT, WORKTREE = (os.environ.get(f"AUTOFIX_{name}", "") for name in ("CHECKOUT", "WORKTREE"))
REPORTS, *CHANGED = json.loads(os.environ.get("AUTOFIX_CHANGED", '[""]'))
INSTALLED = re.compile(r"/(site|dist)-packages(/|$)|/lib/python[\d.]+(/|\.zip|$)")
POOL, NAME = re.escape(str(Path(WORKTREE).parent.parent)), re.escape(Path(WORKTREE).name)
# A worktree of this pool, one of the first release's, or the checkout.
ROOTS = rf"{POOL}/\d+/{NAME}|{re.escape(CHECKOUT)}(?:/\.worktree/\.pool/\d+)?"
INSIDE = re.compile(rf"(?:{ROOTS})(/.*)?")


def redirect(path: str) -> str:
    """Returns the worktree's counterpart of a path in the checkout, or in another worktree."""
    real = os.path.realpath(path)
    inside = INSIDE.fullmatch(real)
    ours = (real + "/").startswith(WORKTREE + "/")
    venv = INSIDE.fullmatch(sys.prefix)
    in_venv = venv and venv.group(1) and real.startswith(sys.prefix + "/")
    if not inside or ours or in_venv or INSTALLED.search(real) or not Path(path).is_absolute():
        return path
    return str(WORKTREE + (inside.group(1) or ""))


class Redirector:
    """Finds a module in the worktree when any later finder finds it in the checkout."""

    def find_spec(self, name: str, *args: Any, **options: Any) -> ModuleSpec | None:
        behind = takewhile(lambda finder: finder is not self, reversed(sys.meta_path))
        finders = [finder for finder in behind if hasattr(finder, "find_spec")][::-1]
        spec = next(filter(None, (f.find_spec(name, *args, **options) for f in finders)), None)
        if not spec or not spec.origin or redirect(spec.origin) == spec.origin:
            return spec
        file = Path(redirect(spec.origin))
        folder = file.parent.parent if file.stem == "__init__" else file.parent
        spec = PathFinder.find_spec(name, [str(folder)])
        if not spec:
            raise ModuleNotFoundError(f"{name} is in the checkout, not in the worktree", name=name)
        return spec


class AdapterLoader:
    """Finds no module of its own. It only watches for those of the test runners."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if "AUTOFIX_REPORTS" not in os.environ:
            return None
        if name == "_pytest.config":
            theirs = os.environ.get("PYTEST_PLUGINS")
            os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [theirs, "autofix_pytest"]))
        elif name == "unittest.main":  # The package imports it after all that the adapter needs.
            import_module("autofix_unittest")
        return None


def report_imports() -> None:
    plain = (module for module in list(sys.modules.values()) if type(module) is type(sys))
    files = [str(vars(module).get("__file__")) for module in plain]
    installed = [Path(file) for file in files if "-packages/" in file]
    ours = [file for file in files if file.startswith(WORKTREE + "/") and "-packages/" not in file]
    for name, paths in (
        ("copies", [p for p in CHANGED for f in installed if is_other_copy(f, Path(WORKTREE, p))]),
        ("imported", [file[len(WORKTREE) + 1 :] for file in ours]),
    ):
        if paths and CHANGED:
            with suppress(OSError), Path(REPORTS, name).open("ab") as report:
                report.write(os.fsencode("\n".join(paths) + "\n"))


def is_other_copy(installed: Path, ours: Path) -> bool:
    root, _, rest = str(ours).rpartition("/" + str(installed).rpartition("-packages/")[2])
    same_module = root and not rest and not Path(root, "__init__.py").exists()
    return bool(same_module) and not (ours.is_file() and filecmp.cmp(ours, installed, False))


def keep_the_path_for_other_folders() -> None:
    """With `PYTHONPATH=src`, a Python that a test starts elsewhere would take an installed copy."""
    entries = os.environ.get("PYTHONPATH", "").split(":")
    full = (os.path.realpath(entry) for entry in entries if entry and not entry.startswith("/"))
    more = [p for p in full if (p + "/").startswith(WORKTREE + "/") and p not in entries]
    if more:
        os.environ["PYTHONPATH"] = ":".join(entries + more)


def run_the_hidden_sitecustomize() -> None:
    here = str(Path(__file__).parent)
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if CHECKOUT:
    sys.path[:] = [redirect(p) if Path(redirect(p)).exists() else p for p in sys.path]
    sys.meta_path.insert(0, Redirector())
    sys.meta_path.insert(0, AdapterLoader())
    keep_the_path_for_other_folders()
    atexit.register(report_imports)
run_the_hidden_sitecustomize()
