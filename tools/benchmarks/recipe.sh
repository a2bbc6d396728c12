#!/bin/sh
# What people do without autofix: a fresh worktree and a background job for each issue.
# Usage: recipe.sh AGENT ID...    (in a checkout; the file of issue ID is src/ID.py)
agent=$1
shift
for id; do
    git worktree add --quiet --no-track -b "recipe/$id" ".worktree/recipe-$id" origin/main
    (
        cd ".worktree/recipe-$id" &&
            AUTOFIX_ISSUE=$id "$agent" </dev/null >/dev/null &&
            python3 -m py_compile "src/$id.py" &&
            git commit --quiet --all --message "fix($id)" &&
            git push --quiet origin "recipe/$id"
    ) &
done
wait
for id; do
    git worktree remove --force ".worktree/recipe-$id"
done
