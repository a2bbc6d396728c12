"""Only the fix's own fault counts against an issue. A standing one of another kind costs little."""

import math

import pytest

from tests.support.github import Fault
from tests.support.github_api import refusal
from tests.support.shop import FIX_THE_FILES, PYTEST, issue

slow = pytest.mark.slow
NO_NODE = "echo 'env: node: No such file or directory' >&2; exit 127"
TWELVE = "ABCDEFGHIJKL"


def issues(ids):
    return [issue(id, f"{id}.py") for id in ids]


def column(ran, key):
    return [entry[key] for entry in ran.json["issues"]]


def break_the_agent(shop, _):
    shop.agent(NO_NODE)
    return lambda: shop.agent(FIX_THE_FILES)


def break_an_agent_that_keeps_a_log(shop, _):
    shop.agent(f"date >> agent-history.md; {NO_NODE}")
    return lambda: shop.agent(FIX_THE_FILES)


def break_setup(shop, _):
    shop.configure(setup='cat "$NOTES/registry"')
    return (shop.notes / "registry").touch


def break_the_push(shop, _):
    return shop.refuse_pushes().unlink


def break_the_forge(shop, on_github):
    github = on_github(shop)
    github.fail(Fault(lambda: refusal(403, "Nein")), matching="POST /pulls", times=math.inf)
    return github.recover


@pytest.mark.parametrize(
    ("fault", "jobs", "step", "blame", "cause"),
    [
        pytest.param(break_the_agent, 4, "agent", "machine", "env: node", marks=slow),
        pytest.param(break_the_agent, 1, "agent", "machine", "env: node", marks=slow),
        pytest.param(break_an_agent_that_keeps_a_log, 4, "agent", "machine", "env", marks=slow),
        pytest.param(break_setup, 4, "setup", "machine", "registry", marks=slow),
        pytest.param(break_the_push, 4, "publish", "service", "for the night", marks=slow),
        pytest.param(break_the_forge, 4, "publish", "service", "Nein", marks=slow),
        pytest.param(break_the_forge, 1, "publish", "service", "Nein", marks=slow),
    ],
)
def test_a_standing_refusal_stops_the_run(make_shop, on_github, fault, jobs, step, blame, cause):
    shop = make_shop(issues=issues(TWELVE), jobs=jobs)
    mend = fault(shop, on_github)

    ran = shop.run()

    stop, calls = ran.json["stopped"], shop.calls()
    print(f"{len(calls)} agent calls")
    assert (ran.code, ran.json["deferred"], set(column(ran, "blame"))) == (1, 12, {blame})
    assert (stop["step"], stop["blame"], cause in stop["cause"]) == (step, blame, True)
    assert "run again" in stop["advice"]
    assert len(calls) <= (0 if step == "setup" else 6)

    mend()
    again = shop.run()

    assert (again.code, again.json["stopped"]) == (0, None)
    assert (column(again, "outcome"), column(again, "attempts")) == (["opened"] * 12, [1] * 12)
    assert sorted(shop.calls()[len(calls) if step == "agent" else 0 :]) == list(TWELVE)


@slow
@pytest.mark.parametrize("jobs", [1, 4])
def test_an_agent_error_among_successes_counts_against_its_issue(make_shop, jobs):
    after_a = 'until [ -e "$NOTES/a" ]; do sleep 0.05; done; sleep 1'
    cases = f'A) : > "$NOTES/a"; exit 3;; B) {after_a};; C) exit 3;;'
    agent = f"case $AUTOFIX_ISSUE in {cases} esac; {FIX_THE_FILES}"
    shop = make_shop(issues=issues("ABC"), agent=agent, jobs=jobs)

    ran = shop.run()

    assert (ran.code, column(ran, "outcome")) == (1, ["failed", "opened", "failed"])
    assert (column(ran, "blame"), ran.json["stopped"]) == (["fix", None, "fix"], None)
    assert column(shop.run("--dry-run"), "decision") == ["skip"] * 3


@slow
def test_an_agent_that_breaks_on_the_way_fails_nothing(make_shop):
    edits_badly = "echo 'def (' >> $FILES"
    agent = f"case $AUTOFIX_ISSUE$AUTOFIX_ATTEMPT in A1) {FIX_THE_FILES};; B1) {edits_badly};;"
    shop = make_shop(issues=issues("ABC"), agent=f"{agent} *) {NO_NODE};; esac", jobs=1)

    assert column(shop.run(), "outcome") == ["opened", "deferred", "deferred"]

    shop.agent("echo 'VALUE = 2' > $FILES")
    assert column(shop.run("B", "C"), "attempts") == [2, 1]


@slow
def test_a_quota_that_ends_after_a_later_issue_fails_none_of_those_under_way(make_shop):
    after_c = 'until [ -e "$NOTES/checked" ]; do sleep 0.05; done'
    agent = f"[ $AUTOFIX_ISSUE = C ] || {{ {after_c}; exit 1; }}; {FIX_THE_FILES}"
    check = {"run": 'if grep -q "# C" C.py; then : > "$NOTES/checked"; fi'}
    shop = make_shop(issues=issues("ABC"), agent=agent, checks=[check])

    assert column(shop.run(), "outcome") == ["deferred", "deferred", "opened"]


@slow
def test_a_service_of_the_tests_that_goes_down_during_a_run_fails_nothing(make_shop):
    test = (
        "import os\nimport A, B\n\n"
        "def test_database():\n    assert not os.path.exists(os.environ['NOTES'] + '/down')\n"
    )
    agent = f'[ $AUTOFIX_ISSUE = A ] || : > "$NOTES/down"; {FIX_THE_FILES}'
    files = {"A.py": "", "B.py": "", "test_service.py": test}
    shop = make_shop(files, issues("AB"), agent, checks=[{"run": PYTEST}])
    # With one job, the next agent begins only once this fix has its verdict.
    shop.configure(jobs=1, attempts=1)

    ran = shop.run()

    assert column(ran, "outcome") == ["opened", "deferred"]
    assert (ran.issues["B"]["blame"], "test_database" in ran.issues["B"]["error"]) == (
        "machine",
        True,
    )

    (shop.notes / "down").unlink()
    assert (shop.run("B").only["outcome"], shop.calls()) == ("opened", ["A", "B"])


@slow
def test_a_registry_that_goes_down_fails_no_fix_of_a_manifest(make_shop):
    agent = ': > "$NOTES/down"; echo six >> requirements.txt'
    entries = [issue("A", "requirements.txt")]
    shop = make_shop({"requirements.txt": ""}, entries, agent, setup='[ ! -e "$NOTES/down" ]')

    assert shop.run().only["blame"] == "machine"

    (shop.notes / "down").unlink()
    assert (shop.run().only["outcome"], shop.calls()) == ("opened", ["A"])


@slow
def test_an_agent_that_stumbles_at_each_first_attempt_stops_nothing(make_shop):
    agent = f"[ $AUTOFIX_ATTEMPT = 2 ] || exit 1; {FIX_THE_FILES}"

    ran = make_shop(issues=issues("ABCDEF"), agent=agent).run()

    assert (ran.code, column(ran, "attempts")) == (0, [2] * 6)


@slow
def test_a_fallback_takes_over_in_the_same_attempt(make_shop):
    shop = make_shop(issues=issues("ABCDE"), attempts=1)
    shop.configure(agent={"command": ["sh", "-c", NO_NODE], "fallback": [shop.config["agent"]]})

    assert column(shop.run(), "outcome") == ["opened"] * 5


@slow
def test_verdicts_never_stop_a_run(make_shop):
    shop = make_shop(issues=issues("ABCDEF"), agent="echo 'def (' >> $FILES", attempts=1)

    ran = shop.run()

    assert (ran.json["failed"], ran.json["stopped"]) == (6, None)


@slow
def test_issues_that_stop_a_run_do_not_hold_up_the_others_the_next_night(make_shop):
    agent = f"[ $AUTOFIX_ISSUE = E ] || exit 3; {FIX_THE_FILES}"
    shop = make_shop(issues=issues("ABCDE"), agent=agent, jobs=1)

    assert column(shop.run(), "outcome") == ["deferred"] * 5
    assert shop.run().issues["E"]["outcome"] == "opened"
