"""Runs the tests on the base in a worktree of their own, while the agents work."""

import threading
from contextlib import suppress

from autofix.errors import AutofixError, Interrupted
from autofix.model import Candidate, Task
from autofix.validation import plan
from autofix.validation.check_runner import base_key
from autofix.validation.validator import Validator
from autofix.workspace import process
from autofix.workspace.pool import Pool
from autofix.workspace.trees import Files
from autofix.workspace.worktree import Worktree

ID = "autofix-base"


class EarlyBase:
    """Whatever it leaves undone is done by the first issue that needs it."""

    def __init__(self) -> None:
        self._stop, self._one_at_a_time = threading.Event(), threading.Lock()
        self._threads: list[threading.Thread] = []
        self._begun: set[str] = set()

    def start(self, validator: Validator, pool: Pool, theirs: Worktree, task: Task) -> None:
        """For the checks that will probably judge the task, whose worktree is `theirs`."""
        base, files = Candidate(theirs.base, theirs.base_tree), Files(theirs.git, theirs.base_tree)
        affected = [files.unchanged(path) for path in task.files]
        for command in plan.configured(validator.config.checks, affected):
            if not (command.covers and command.runs_tests) or "{files}" in command.run:
                continue
            key = base_key(base.base, command)
            if key not in self._begun and not validator.baselines.is_known(command, key):
                self._begun.add(key)
                thread = threading.Thread(target=self._run, args=(validator, pool, base, command))
                self._threads.append(thread)
                thread.start()

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _run(self, validator: Validator, pool: Pool, base: Candidate, check: plan.Command) -> None:
        process.stop.set(self._stop)
        with suppress(AutofixError, Interrupted, OSError), self._one_at_a_time:
            process.pause(0)
            if not validator.baselines.is_known(check, base_key(base.base, check)):
                with pool.lease(f"{ID}-{process.OWNER[:8]}", base.base, log=ID) as worktree:
                    worktree.prepare(base.tree)
                    validator.runner(worktree, base).run_the_base_early(check)
