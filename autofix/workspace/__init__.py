"""Git, worktrees and the sandbox. No other package starts a process."""
