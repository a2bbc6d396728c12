"""The life of an issue, from the backlog to a pull request."""

import pytest

from tests.support.shop import issue

BREAKS = "echo 'def broken(' >> app.py"


def test_an_issue_becomes_one_commit_a_pull_request_and_a_status(make_shop, on_github):
    url = "https://github.com/acme/shop/issues/12"
    shop = make_shop(issues=[issue(github_issue=url)], forge={"labels": ["bot"]})
    github = on_github(shop)
    before = (shop.root / "issues.yaml").read_text()

    ran = shop.run("ISS-1")

    [pull] = github.pulls
    commit, tree = shop.remote("rev-parse", "fix/ISS-1", "fix/ISS-1^{tree}").split()
    assert ran.code == 0
    assert (ran.json["version"], ran.json["processed"], ran.json["failed"]) == (1, 1, 0)
    expected = {
        "decision": "auto",
        "reasons": ["one affected file"],
        "outcome": "opened",
        "error": None,
        "evidence": "checked",
        "draft_reasons": [],
        "attempts": 1,
        "cost_usd": None,
        "branch": "fix/ISS-1",
        "commit": commit,
    }
    assert {key: ran.only[key] for key in expected} == expected
    assert (ran.only["pr"]["number"], ran.only["pr"]["draft"]) == (pull.number, False)
    assert (pull.title, pull.draft, pull.labels) == ("fix(ISS-1): Mend ISS-1", False, ["bot"])
    assert "no test ran" in pull.body.splitlines()[0]
    for part in ("## Summary", "## Fix Plan", "## Validation", f"Closes {url}", tree):
        assert part in pull.body
    message = shop.remote("log", "--format=%an%n%B", "main..fix/ISS-1")
    assert message.startswith(f"Tester\nfix(ISS-1): Mend ISS-1\n\nMend it\n\nCloses {url}\n\n")
    assert message.endswith(f"\nAutofix-Tree: {tree}")
    written = f"status: in_progress\n  fixed_in: PR#{pull.number}\n  fix_source: autofix"
    assert (shop.root / "issues.yaml").read_text() == before.replace("status: open", written)


def test_the_local_forge_pushes_the_branch_and_writes_the_text(shop):
    ran = shop.run()

    assert ran.only["pr"] == {"number": None, "url": None, "draft": False}
    assert shop.changed() == ["app.py"]
    assert shop.pr_text().startswith("# fix(ISS-1): Mend ISS-1\n")
    assert shop.backlog()["ISS-1"]["fixed_in"] == "fix/ISS-1"
    assert shop.git("status", "--porcelain") == "M issues.yaml"


def test_two_failures_and_a_success_give_one_commit(make_shop):
    shop = make_shop(
        agent="""
        case $AUTOFIX_ATTEMPT in
            1) echo 'def broken(' >> app.py ;;
            2) grep -q broken app.py && echo 'VALUE = = 2' > app.py ;;
            3) echo 'VALUE = 2' > app.py ;;
        esac"""
    )

    ran = shop.run()

    assert (ran.only["outcome"], ran.only["attempts"]) == ("opened", 3)
    assert shop.remote("rev-list", "--count", "main..fix/ISS-1") == "1"
    assert shop.remote("show", "fix/ISS-1:app.py") == "VALUE = 2"
    assert "never closed" in shop.prompt(attempt=2)
    assert "invalid syntax" in shop.prompt(attempt=3)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (BREAKS, "Python compiles"),
        ("echo 'All fixed!'", "no change"),
        ("echo '# ok' >> app.py; exit 3", "exited with 3"),
        ("echo '# ok' >> app.py; sleep 600", "timed out"),
    ],
)
def test_a_fix_that_never_passes_leaves_no_trace(make_shop, script, cause):
    shop = make_shop(agent=script)
    shop.configure(agent={"timeout": 1 if "sleep" in script else 60})
    before = (shop.root / "issues.yaml").read_bytes()

    ran = shop.run()

    assert (ran.code, ran.only["outcome"], ran.only["attempts"]) == (1, "failed", 3)
    assert cause in ran.only["error"]
    assert (ran.only["pr"], ran.only["commit"], ran.only["evidence"]) == (None, None, None)
    assert shop.branches() == shop.git("branch", "--format=%(refname:short)").split() == ["main"]
    assert (shop.root / "issues.yaml").read_bytes() == before
    assert (shop.root / ".worktree/ISS-1.patch").exists() == (cause != "no change")


def test_one_failure_stops_no_other_issue_and_the_summary_groups_the_rest(make_shop):
    shop = make_shop(
        issues=[
            issue("A", "a.py"),
            issue("B", "b.py"),
            issue("C", "c.py", status="fixed"),
            issue("D", "d.py", status="fixed"),
        ],
        agent='[ "$AUTOFIX_ISSUE" = A ] || echo "# ok" >> b.py',
    )

    ran = shop.autofix("run", "--all")

    lines = ran.out.splitlines()
    assert ran.code == 1
    assert lines[:2] == ["Pull requests:", "  B  fix/B  (checked)"]
    assert any(line.startswith("  C, D: ") for line in lines)
    assert lines[-1] == "2 issues processed, 1 failed"
    assert "\x1b" not in ran.err
    assert "B agent (attempt 1)" in ran.err
