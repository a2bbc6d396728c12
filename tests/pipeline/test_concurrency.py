"""Many issues at once, and many runs at once."""

import pytest

from tests.support.shop import FIX_THE_FILES, finish, issue, wait_for
from tools import stress

sizes = pytest.mark.parametrize("count", [6, 34])
WAITS_ON_A = f"""
    while [ $AUTOFIX_ISSUE = A ] && [ ! -e "$NOTES/go" ]; do sleep 0.05; done
    {FIX_THE_FILES}"""


@sizes
@pytest.mark.slow
def test_four_runs_at_once_while_another_program_appends(tmp_path, count):
    stress.rivals(tmp_path, count)


@sizes
@pytest.mark.slow
def test_two_runs_in_two_clones(tmp_path, count):
    stress.two_clones(tmp_path, count)


@sizes
@pytest.mark.slow
def test_every_issue_at_once_and_then_again(tmp_path, count):
    stress.crowd(tmp_path, count)


def test_a_run_leaves_alone_what_another_holds_or_has_proposed_since(make_shop, on_github):
    issues = [issue(id, f"{id}.py") for id in "ABC"]
    shop = make_shop(issues=issues, agent=WAITS_ON_A, jobs=1, write_back="push")
    github = on_github(shop)
    slow = shop.start(*stress.RUN)
    wait_for(shop.calls)

    quick = shop.run("--shared-branch")
    (shop.notes / "go").touch()
    slow = finish(slow)

    assert (quick.code, quick.issues["A"]["error"]) == (0, "held by another run")
    assert [entry["outcome"] for entry in slow.json["issues"]] == ["opened", "skipped", "skipped"]
    assert shop.calls() == ["A", "B", "C"]
    assert [pull.head for pull in github.pulls] == ["fix/batch-B", "fix/A"]
    assert shop.remote("show", "main:issues.yaml").count("status: in_progress") == 3
