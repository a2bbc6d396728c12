import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import pytest

from autofix.agents import create
from autofix.agents.protocol import Request
from autofix.config import AgentSettings, Config
from autofix.model import Task
from autofix.workspace.git import Git
from autofix.workspace.sandbox import Sandbox
from autofix.workspace.shell import Shell
from tests.support import programs


@dataclass
class Desk:
    """A checkout with a linked worktree inside it, and a throwaway home."""

    root: Path
    worktree: Path
    home: Path
    environment: dict
    sandbox: Sandbox | None = None
    progress: list = field(default_factory=list)

    def agent(self, **settings):
        return create(AgentSettings(**{"timeout": 120, **settings}), self.root)

    def scripted(self, kind, source, **settings):
        """An agent whose program is this Python source."""
        self.write(
            {"agent.py": f"import json, os, sys, time\n{textwrap.dedent(source)}"}, self.root
        )
        return self.agent(kind=kind, command=[sys.executable, "agent.py"], **settings)

    def real(self, kind, model, **settings):
        self.environment = programs.environment(kind, model.url, self.home)
        return self.agent(**programs.agent_settings(kind), **settings)

    def contain(self):
        config = Config(sandbox="on", sandbox_readable=[str(programs.MODULES)])
        with patch.dict(os.environ, self.environment, clear=True):
            self.sandbox = Sandbox("bwrap", config, Git.discover(self.root), [])
            assert self.sandbox.start() is None

    def ask(self, agent, prompt="Fix it.", plan="", **request):
        shell = Shell(self.worktree, environment=self.environment, sandbox=self.sandbox)
        task = Task("ISS-1", plan=plan)
        return agent.ask(shell, Request(task, prompt, on_progress=self.progress.append, **request))

    def write(self, files, folder=None):
        for name, text in files.items():
            path = (folder or self.worktree) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())

    def read(self, name):
        return (self.worktree / name).read_bytes().decode()

    def git(self, *arguments, folder=None):
        return subprocess.check_output(
            ["git", *arguments], cwd=folder or self.worktree, env=self.environment, text=True
        )


@pytest.fixture
def desk(tmp_path):
    root, home = tmp_path / "shop", tmp_path / "home"
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    desk = Desk(root, root / ".worktree" / "1", home, environment)
    desk.write({".gitconfig": "[user]\nname = Test\nemail = test@example.com\n"}, home)
    desk.write({"cart.py": "one\n"}, root)
    for command in ("init -q", "add .", "commit -qm Start", "worktree add -q --detach .worktree/1"):
        desk.git(*command.split(), folder=root)
    return desk
