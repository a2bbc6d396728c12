"""The note in a pull request on the fixes that it conflicts with."""

import re
from collections.abc import Mapping, Sequence

from autofix import escaping
from autofix.model import Conflict

_START, _END = "<!-- autofix v1 conflicts -->", "<!-- autofix v1 end of conflicts -->"
_NOTE = re.compile(rf"\s*{_START}.*?{_END}\s*", re.DOTALL)
_LONGEST = 4000


def with_note(
    body: str,
    id: str,
    conflicts: Sequence[Conflict],
    names: Mapping[str, str],
    order: Sequence[str],
) -> str:
    """The body with its note renewed. `names` gives the pull request of each issue that has one."""
    body = _NOTE.sub("\n", body)
    if not conflicts:
        return body

    def name(id: str) -> str:
        pull = names.get(id, "not published")
        link = pull.removeprefix("PR") if pull.startswith("PR#") else escaping.prose(pull)
        return f"{escaping.code(id)} ({link})"

    # Only the fixes that conflict are placed, so that other pull requests do not outdate the note.
    concerned = {id, *(conflict.id for conflict in conflicts)}
    first = ", ".join(name(other) for other in order if other in concerned)
    lines = [f"Of these, merge {first}. The others then need another look.\n"] if first else []
    lines += [f"- {name(conflict.id)}: {escaping.prose(conflict.why)}" for conflict in conflicts]
    text = "\n".join(lines)
    if len(text) > _LONGEST:
        text = text[:_LONGEST].rpartition("\n")[0] + "\n- … and more"
    return f"{body.rstrip()}\n\n{_START}\n## Conflicts\n\n{text}\n{_END}\n"
