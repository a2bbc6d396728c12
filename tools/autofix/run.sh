#!/bin/sh
# Usage: tools/autofix/run.sh ID...
# Runs `autofix run` on the repository that you are in, with the same arguments and exit status.
set -eu
installed="$(dirname "$0")/../../.venv/bin/autofix"
if ! command -v autofix >/dev/null 2>&1 && [ -x "$installed" ]; then
    exec "$installed" run "$@"
fi
exec autofix run "$@"
