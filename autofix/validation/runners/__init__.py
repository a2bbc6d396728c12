"""Makes the test runners that a check starts report each test, and run only some.

The check's line is never rewritten. The adapters in `workspace/overrides` get into a runner
through the environment, wherever it is started from, and write their reports into one folder.
"""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from autofix.validation.runners import cargo, events, go
from autofix.validation.runners.report import Report, Selection
from autofix.workspace.shell import OVERRIDES

_READERS = {".events": events.read, ".go": go.read, ".cargo": cargo.read}


def environment(
    folder: Path, selection: Selection, root: Path, cwd: Path, users: Mapping[str, str]
) -> dict[str, str]:
    """The variables that turn the adapters on. `root` is the worktree."""
    real = root.resolve()
    chosen = {
        "files": [str(real / file) for file in selection.files],
        "only": [(str(real / file), name) for file, name in selection.only],
        "skip": [(str(real / file), name) for file, name in selection.skip],
    }
    (folder / "selection.json").write_text(json.dumps(chosen))
    path, preload = users.get("PATH", os.defpath), f'--require "{OVERRIDES}/node/preload.cjs"'
    wrappers = [
        f"{w}:" for w in (OVERRIDES / "programs").iterdir() if shutil.which(w.name, path=path)
    ]
    env = {
        "AUTOFIX_REPORTS": str(folder),
        "PATH": "".join(wrappers) + path,
        "AUTOFIX_NODE_OPTIONS": preload,
        "NODE_OPTIONS": f"{preload} {users.get('NODE_OPTIONS', '')}".strip(),
    }
    return env | go.variables(selection, root, cwd) | cargo.variables(selection)


def read(folder: Path, root: Path, cwd: Path) -> list[Report]:
    """One report for each time that a runner was started."""
    files = (file for file in sorted(folder.iterdir()) if file.suffix in _READERS)
    texts = ((file.suffix, file.read_text(errors="replace")) for file in files if file.is_file())
    return [_READERS[suffix](text, root.resolve(), cwd.resolve()) for suffix, text in texts]
