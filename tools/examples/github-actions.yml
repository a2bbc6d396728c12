# Copy to .github/workflows/autofix.yml. In autofix.toml, set write_back to "push" or "pr".
# The repository variable AUTOFIX_PACKAGE is what pip installs: a wheel's URL, or git+https://...
name: autofix

on:
  schedule:
    - cron: "30 2 * * *"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: autofix

jobs:
  fix:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    env:
      AUTOFIX_STATE_DIR: ~/autofix-state
    steps:
      # Worktrees go beside $GITHUB_WORKSPACE, where a self-hosted runner keeps them between jobs.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false # Else the agent could read the token from git's config.

      - name: Install autofix and the agent
        env:
          PACKAGE: ${{ vars.AUTOFIX_PACKAGE }}
        run: |
          pipx install "$PACKAGE"
          npm install --global @anthropic-ai/claude-code

      # A cache cannot be overwritten, so each run saves a new one and restores the newest.
      - uses: actions/cache/restore@v4
        with:
          path: ~/autofix-state
          key: autofix-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: autofix-

      - name: Follow pull requests, then fix issues
        timeout-minutes: 300
        env:
          # Pushes made with github.token start no workflow. A token of your own has no such limit.
          GITHUB_TOKEN: ${{ secrets.AUTOFIX_TOKEN || github.token }}
          AUTOFIX_AUDIT_KEY: ${{ secrets.AUTOFIX_AUDIT_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          status=0
          autofix sync || status=$?
          autofix run --all || status=$?
          exit "$status"

      - uses: actions/cache/save@v4
        if: always()
        with:
          path: ~/autofix-state
          key: autofix-${{ github.run_id }}-${{ github.run_attempt }}
