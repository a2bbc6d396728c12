"""The commit of a fix. Every mode commits through `commit_fix`."""

import re

from autofix import escaping
from autofix.model import Fix, Task
from autofix.publishing.description import subject
from autofix.text import listed
from autofix.workspace.commits import Committer


def commit_fix(committer: Committer, task: Task, fix: Fix) -> str:
    """Commits exactly the tree that has passed."""
    assert fix.verdict and fix.passed
    summary = escaping.text(fix.summary or f"Change {listed(fix.verdict.files)}").strip()
    # A summary such as "Signed-off-by: me" must not read as a trailer.
    paragraphs = [subject(task), re.sub(r"(?m)^(\s*\w+(?:-\w+)+) *:", r"\1", summary)]
    if task.closes:
        paragraphs.append(f"Closes {task.closes}")
    co_author = f"Co-Authored-By: {fix.co_author}\n" if fix.co_author else ""
    paragraphs.append(f"{co_author}Autofix-Task: {task.digest}")
    return committer.commit(fix.candidate, "\n\n".join(paragraphs))
