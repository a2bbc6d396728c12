"""The files of an issue that people look at: its log, its patch, the link to its worktree."""

import json
import re
from contextlib import suppress
from itertools import accumulate, groupby
from pathlib import Path

from autofix import secrets
from autofix.model import Candidate
from autofix.workspace import trees
from autofix.workspace.files import replace_file
from autofix.workspace.git import Git, to_bytes, to_text

FOLDER = ".worktree"
_LONGEST_PATCH = 1 << 20
_LONGEST_NOTE = 1 << 16
# Prettier and markdownlint-cli2 walk into dot folders, and do not read a nested `.gitignore`.
_KEEP_OUT = {
    ".gitignore": "*\n",
    ".prettierrc": '{ "requirePragma": true }\n',
    ".markdownlint-cli2.jsonc": '{ "ignores": ["**"] }\n',
}


def issue_file(git: Git, id: str, suffix: str = "") -> Path:
    """Returns `.worktree/ID` plus `suffix`. Makes that folder, which git and linters ignore."""
    folder = git.root / FOLDER
    for name, text in _KEEP_OUT.items():
        file = folder / name
        with suppress(FileNotFoundError):
            if file.stat().st_size >= len(text):
                continue
        folder.mkdir(exist_ok=True)
        with suppress(OSError):  # `clean` has to work on a full disk.
            file.write_text(text)
    return folder / f"{id}{suffix}"


def save_patch(git: Git, id: str, candidate: Candidate, *, whole: bool = False) -> None:
    """Writes work that was not pushed to `.worktree/ID.patch`. A person's must be `whole`."""
    if diff := trees.patch(git, candidate) if whole else _shortened(git, candidate):
        replace_file(issue_file(git, id, ".patch"), to_bytes(trees.redacted(diff)))


def _shortened(git: Git, candidate: Candidate) -> str:
    """The patch without its largest files, which it names, if it would be over the limit."""
    changes = trees.changes(git, candidate)
    sizes = {c.path: abs(c.growth) for c in changes}
    kept = sorted(changes, key=lambda change: sizes[change.path])
    # Unread: these could not fit, and an agent may have written gigabytes.
    totals = accumulate(max(change.growth, 0) for change in kept)
    kept = kept[: sum(total <= _LONGEST_PATCH for total in totals)]
    if len(kept) < len(changes):
        candidate = Candidate(candidate.base, trees.with_changes(git, candidate.base, kept))
    elif len(to_bytes(diff := trees.patch(git, candidate))) <= _LONGEST_PATCH:
        return diff
    # With no renames, it has a part for each file, in the order of the changes.
    diff = git.diff(candidate.base, candidate.tree, "--patch", "--binary", "--no-renames")
    parts = groupby(re.split(r"(?m)^(?=diff --git )", diff)[1:], lambda p: p.partition("\n")[0])
    paths = [change.path for change in trees.changes(git, candidate)]
    texts = {path: "".join(part) for path, (_, part) in zip(paths, parts, strict=True)}
    room, fitting = _LONGEST_PATCH - _LONGEST_NOTE, {}
    for path in sorted(texts, key=lambda path: len(texts[path])):
        if (room := room - len(to_bytes(texts[path]))) >= 0:
            fitting[path] = texts[path]
    left_out = sorted(sizes.keys() - fitting.keys(), key=lambda path: (-sizes[path], path))
    names = "".join(f"#   {json.dumps(path, ensure_ascii=False)[1:-1]}\n" for path in left_out)
    if len(to_bytes(names)) > _LONGEST_NOTE - 200:
        names = to_text(to_bytes(names)[: _LONGEST_NOTE - 200].rpartition(b"\n")[0]) + "\n#   ...\n"
    note = f"# To stay under 1 MiB, this patch leaves out {len(left_out)} files:\n{names}"
    return secrets.mask(note) + "".join(fitting[path] for path in paths if path in fitting)
