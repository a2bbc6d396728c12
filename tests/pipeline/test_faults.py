"""Runs through faults of GitHub, git and the disk."""

import math
import random
import resource

import pytest

from tests.support.github import FAULTS, Fault, primary_rate_limit
from tests.support.github_api import refusal
from tests.support.shop import finish, issue
from tools import stress


@pytest.fixture(scope="module")
def requests_of_a_run(tmp_path_factory):
    return stress.requests_of_a_run(tmp_path_factory.mktemp("whole"))


@pytest.mark.parametrize(
    "fault", [f if f == "reply lost" else pytest.param(f, marks=pytest.mark.slow) for f in FAULTS]
)
def test_a_fault_at_a_random_request(tmp_path, requests_of_a_run, fault):
    stress.faulted(tmp_path, fault, random.Random(fault).randint(1, requests_of_a_run))


def test_lost_replies_and_githubs_limits_cost_no_second_run(make_shop, on_github):
    plan = "Change the code. " * 10_000
    shop = make_shop(issues=[issue(type="REASONING", fix_plan=plan)])
    github = on_github(shop)
    github.offers_drafts, github.longest_body = False, 20_000
    github.fail("reply lost", matching="POST /git-receive-pack")
    github.fail("reply lost", matching="POST /pulls", at=4)

    ran = shop.run("ISS-1")

    [pull] = github.pulls
    assert (ran.code, ran.only["pr"]["draft"]) == (0, True)
    assert pull.title == "[Draft] fix(ISS-1): Mend ISS-1"
    assert pull.body.rstrip().endswith("-->")


@pytest.mark.parametrize(("at", "code"), [(1, 2), (2, 1)])
def test_a_failed_look_up_is_never_taken_for_no_pull_request(shop, on_github, at, code):
    github = on_github(shop)
    github.fail(Fault(lambda: refusal(404, "Not Found")), matching="GET /pulls", at=at)

    ran = shop.run()

    assert (ran.code, shop.calls(), shop.branches()) == (code, [], ["main"])
    assert "404" in ran.out + ran.err


def test_a_long_rate_limit_defers_and_says_until_when(shop, on_github):
    github = on_github(shop)
    github.fail(Fault(lambda: primary_rate_limit(3600)), matching="POST /pulls")

    ran = shop.run()

    assert (ran.code, ran.only["outcome"]) == (1, "deferred")
    assert "rate limit lasts until" in ran.only["error"]
    assert shop.backlog()["ISS-1"]["status"] == "open"


def test_a_rejected_push_loses_no_work(tmp_path):
    with stress.serving(tmp_path, 2) as (shop, github):
        github.protect("fix/I1")

        ran = shop.run()

        assert (ran.code, [i["outcome"] for i in ran.json["issues"]]) == (1, ["deferred", "opened"])
        assert "GH006" in ran.issues["I1"]["error"]
        assert "+# I1" in (shop.root / ".worktree/I1.patch").read_text()
        github.recover()
        stress.assert_next_run_settles(shop, github)


def test_a_forge_that_keeps_failing_stops_the_run_though_the_agent_works(tmp_path):
    with stress.serving(tmp_path, 12, jobs=1) as (shop, github):
        github.fail("expired token", matching="POST /pulls", times=math.inf)

        ran = shop.run()

        assert (ran.code, ran.json["deferred"]) == (1, 12)
        assert "4 errors in a row" in ran.issues["I12"]["error"]
        assert "I12" not in shop.calls()


@pytest.mark.slow
def test_a_full_disk_at_write_back_leaves_the_backlog_whole(shop, on_github):
    github, limit = on_github(shop), 1 << 20
    backlog = shop.root / "issues.yaml"
    before = backlog.read_text() + f"# {'x' * limit}\n"
    backlog.write_text(before)

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    ran = finish(shop.start(*stress.RUN, preexec_fn=fill))

    assert (ran.code, ran.only["outcome"], ran.only["pr"]["number"]) == (1, "deferred", 1)
    assert "Cannot write issues.yaml" in ran.only["error"]
    assert backlog.read_text() == before
    assert shop.run().code == 0
    assert (len(github.pulls), shop.calls()) == (1, ["ISS-1"])
    assert shop.backlog()["ISS-1"]["fixed_in"] == "PR#1"


@pytest.mark.slow
def test_a_full_disk_from_each_request_on(tmp_path, requests_of_a_run):
    for at in range(1, requests_of_a_run + 1):
        stress.disk_full(tmp_path / str(at), at)
