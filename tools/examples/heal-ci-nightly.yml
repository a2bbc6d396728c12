# Copy to .github/workflows/heal-ci-nightly.yml. Each night it heals the red pull requests of
# autofix and lists flaky checks. By hand, it takes any pull request or run.
# The repository variable AUTOFIX_PACKAGE is what pip installs: a wheel's URL, or git+https://...
name: heal ci nightly

on:
  schedule:
    - cron: "30 4 * * *"
  workflow_dispatch:
    inputs:
      pr:
        description: The number of a pull request
      run:
        description: The id of a workflow run

permissions:
  actions: read
  checks: read
  contents: write
  pull-requests: write

concurrency: heal-ci-nightly

jobs:
  heal:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # The default branch. autofix checks the pull request out in a worktree of its own.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false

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

      - name: Heal
        env:
          # Pushes made with github.token start no workflow. Yours, or an app's, have no such limit.
          GITHUB_TOKEN: ${{ secrets.AUTOFIX_TOKEN || github.token }}
          # Give an app's key and not its token, which lasts one hour.
          AUTOFIX_APP_ID: ${{ vars.AUTOFIX_APP_ID }}
          AUTOFIX_APP_KEY: ${{ secrets.AUTOFIX_APP_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: autofix heal ci
