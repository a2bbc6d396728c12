"""`autofix clean`: gives back the disk of worktrees and merged work. Nothing unpushed is lost."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from autofix.commands import retention
from autofix.errors import AutofixError
from autofix.pipeline.result import JSON_VERSION
from autofix.pipeline.run import open_run
from autofix.project import Project
from autofix.state.journal import Fact, PatchOwner
from autofix.text import log
from autofix.workspace import disk, live_runs
from autofix.workspace.issue_files import issue_file


@dataclass(frozen=True)
class Cleaned:
    removed: int
    held: list[str]
    patches: list[str]
    pruned: retention.Removed = field(default_factory=retention.Removed)

    def document(self) -> dict[str, Any]:
        return {"version": JSON_VERSION, **asdict(self)}

    def summary(self) -> Iterator[str]:
        yield from (
            f"Kept the worktree of {id}: `autofix clean {id}` gives it up." for id in self.held
        )
        yield from (f"Unpushed work is kept in {patch}" for patch in self.patches)
        yield from self.pruned.summary()
        yield f"{self.removed} worktrees removed"


def clean(project: Project, ids: Sequence[str]) -> Cleaned:
    git, leases = project.git, project.leases
    if unheld := sorted(set(ids) - {lease.id for lease in leases.held()}):
        project.select(unheld)
    freed = live_runs.make_room(git, project.config, project.state)  # A run needs some.
    try:
        cleaned = _clean(project, ids)
    except (AutofixError, OSError) as error:
        if ids or min(disk.usage(project.state)[0], disk.usage(git.folder)[0]) >= disk.FULL:
            raise
        log.warning(f"the disk is still full: {error}")
        cleaned = Cleaned(0, [lease.id for lease in leases.held()], [])
    return replace(cleaned, removed=cleaned.removed + freed)


def _clean(project: Project, ids: Sequence[str]) -> Cleaned:
    git, leases = project.git, project.leases
    with open_run(project, "clean") as run:
        for id in ids:
            with project.claim(id):
                if leases.is_held(id):
                    run.journal.set_fact(Fact.PATCH_OWNER, id, value=PatchOwner.PERSON)
                leases.recover(giving_up=id)
        patches = sorted(issue_file(git, "").glob("*.patch"))
        names = [str(path.relative_to(git.root)) for path in patches if not ids or path.stem in ids]
        held = [lease.id for lease in leases.held()]
        return Cleaned(leases.idle.drop(), held, names, retention.clean(run, ids))
