"""From a validated tree to a commit, a branch and a pull request."""
