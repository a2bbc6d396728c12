"""The agent that needs no model: it applies the diff blocks of the plan."""

from autofix.agents import diffs
from autofix.agents.conversation import one_line
from autofix.agents.protocol import Reply, Request
from autofix.config import AgentSettings
from autofix.workspace.shell import Shell

# --unidiff-zero: a hunk without context at one end need not lie at that end of the file.
_APPLY = ("git", "apply", "-p1", "--unidiff-zero", "--whitespace=nowarn")


class PatchAgent:
    identity = None

    def __init__(self, settings: AgentSettings) -> None:
        self._settings = settings
        self._applied = False

    def ask(self, shell: Shell, request: Request) -> Reply:
        if request.read_only:
            return Reply(error="the patch agent cannot review: it has no model")
        blocks = list(diffs.fenced(request.task.plan))
        if not blocks:
            return Reply(error="the plan has no ```diff block for the patch agent to apply")
        if not all(map(diffs.names_a_file, blocks)):
            return Reply(
                error='a diff block names no file: start it with "--- a/PATH", "+++ b/PATH"'
            )
        patch = "\n".join(diffs.repair(block, shell.directory) for block in blocks)
        argv, timeout = [*_APPLY, *self._settings.args], self._settings.timeout
        if self._applied or (
            request.attempt > 1
            and shell.run([*argv, "--reverse", "--check"], stdin=patch, timeout=timeout).ok
            and not shell.run(["git", "diff", "--quiet", "HEAD"], timeout=timeout).ok
        ):
            return Reply(error="the plan's diff is already applied, and there is no other to try")
        finished = shell.run(argv, stdin=patch, timeout=timeout)
        if not finished.ok:
            cause = finished.timed_out or finished.output.replace("error: ", "")
            return Reply(error=one_line(f"the plan's diff does not apply: {cause}"))
        self._applied = True
        text = "Applied the diff in the plan."
        if request.on_progress:
            request.on_progress(text)
        return Reply(text)
