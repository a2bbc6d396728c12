"""The one comment that tells a pull request of its heals."""

from collections.abc import Iterator, Sequence

from autofix.heal.ci.memory import BRANCH
from autofix.heal.ci.outcome import Heal
from autofix.publishing import inert
from autofix.validation.excerpt import excerpt

_ROOM = 48_000


def render(heals: Sequence[Heal]) -> str:
    title = f"## autofix: the failed checks of {heals[0].failure.commit[:12]}"
    return "\n\n".join([title, *(part for h in heals for part in _parts(h, _ROOM // len(heals)))])


def _parts(heal: Heal, room: int) -> Iterator[str]:
    yield f"### {inert.code(heal.failure.check)}: {heal.status}"
    yield f"**Diagnosis.** {inert.prose(heal.diagnosis, 1000)}"
    if log := excerpt(heal.failure.log, min(room // 6, 3000)):
        yield f"<details><summary>From the log</summary>\n\n{inert.fenced(log)}\n\n</details>"
    if heal.summary:
        yield f"**Fix.** {inert.prose(heal.summary)}"
    if heal.patch and len(heal.patch) <= room // 2:
        # A fence pings nobody, and a decorator has to survive being copied.
        yield inert.fenced(heal.patch, "diff").replace("@\u200b", "@")
    if heal.diff_path:
        yield f"The whole patch is `{heal.diff_path}` on the branch `{BRANCH}`."
    if heal.evidence:
        yield f"**Evidence.** {inert.prose(heal.evidence, 1500)}"
    if heal.exit_code is not None:
        output = excerpt(heal.output, room // 6).rstrip()
        yield inert.fenced(f"$ {(heal.command or '')[:1000]}\n{output}\nexit {heal.exit_code}")
    if heal.delivery:
        yield inert.prose(heal.delivery)
