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

      # Add here the programs that your checks need.
      - name: Install autofix, the agent and the sandbox
        env:
          PACKAGE: ${{ vars.AUTOFIX_PACKAGE }}
        run: |
          pipx install "$PACKAGE"
          # From npm 12 on, an install script runs only if it is named.
          npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code
          sudo apt-get update && sudo apt-get install --yes bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          git config --global user.name "github-actions[bot]"
          git config --global user.email "41898282+github-actions[bot]@users.noreply.github.com"

      # A cache cannot be overwritten, so each run saves a new one and restores the newest.
      - uses: actions/cache/restore@v4
        with:
          path: ~/autofix-state
          key: autofix-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: autofix-

      - name: Follow pull requests, then fix issues
        timeout-minutes: 300
        env:
          # Pushes made with github.token start no workflow. Yours, or an app's, have no such limit.
          GITHUB_TOKEN: ${{ secrets.AUTOFIX_TOKEN || github.token }}
          # Give an app's key and not its token, which lasts one hour.
          AUTOFIX_APP_ID: ${{ vars.AUTOFIX_APP_ID }}
          AUTOFIX_APP_KEY: ${{ secrets.AUTOFIX_APP_KEY }}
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
