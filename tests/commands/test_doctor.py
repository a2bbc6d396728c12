from tests.support.shop import PYTEST, issue

FILES = {
    "app.py": "VALUE = 1\n",
    "test_app.py": "def test_good():\n    pass\ndef test_bad():\n    assert 0\n",
}


def doctor(shop, **options):
    ran = shop.autofix("doctor", "--json", **options)
    assert ran.json["version"] == 1
    assert ran.code == int(not ran.json["ok"])
    return {found["name"]: (found["status"], found["detail"]) for found in ran.json["checks"]}


def having(findings, status):
    return {name for name, found in findings.items() if found[0] == status}


def test_a_sound_repo_passes_and_nothing_is_changed_or_paid(make_shop, on_github):
    checks = [{"name": "tests", "run": PYTEST}, {"name": "lint", "run": "ls {files}"}]
    shop = make_shop(FILES, checks=checks, setup='touch "$NOTES/set-up"')
    on_github(shop)
    before = shop.git("status", "--short"), shop.git("branch"), shop.branches()
    found = doctor(shop)
    assert set(found) - having(found, "ok") == {'check "tests"'}
    status, detail = found['check "tests"']
    assert status == "warning"
    assert "1 of 2 tests pass" in detail
    assert "test_app.py::test_bad" in detail
    assert (shop.notes / "set-up").exists()
    assert (shop.git("status", "--short"), shop.git("branch"), shop.branches()) == before
    assert not shop.calls()


def test_it_goes_on_after_each_failure(make_shop, on_github):
    checks = [
        {"name": "absent", "run": "no-such-linter {files}"},
        {"name": "red", "run": "echo it is broken; false"},
        {"name": "silent", "run": "true {junit}"},
        {"name": "unused", "run": "false", "paths": ["*.rs"]},
        {"name": "unit tests", "run": "true"},
    ]
    shop = make_shop(checks=checks)
    on_github(shop)
    shop.configure(agent={"command": ["no-such-agent"]})
    shop.env["GITHUB_TOKEN"] = "a-wrong-token"
    shop.write({"issues.yaml": "- id: [", ".github_token": "another-token"})
    shop.git("config", "commit.gpgSign", "true")
    shop.git("config", "gpg.program", "false")
    found = doctor(shop)
    assert having(found, "failed") >= {
        *("backlog", "agent", "token", "signer"),
        *('check "absent"', 'check "red"', 'check "silent"'),
    }
    assert having(found, "warning") == {"token file", 'check "unused"', "evidence"}
    assert "Install the program" in found['check "absent"'][1]
    assert "it is broken" in found['check "red"'][1]
    assert ".gitignore" in found["token file"][1]
    assert "unit tests reports no tests" in found["evidence"][1]
    assert "a-wrong-token" not in str(found)


def test_it_warns_of_what_will_hurt_later(make_shop, on_github):
    shop = make_shop({**FILES, ".github_token": "a-committed-token"}, [issue(), issue("a b")])
    on_github(shop)
    shop.env["GITHUB_ACTIONS"] = "true"
    ran = shop.autofix("doctor")
    assert ran.code == 0
    for said in ("start no workflow", "is committed", "No check reports its", "issues.yaml:"):
        assert said in ran.out


def test_a_failed_setup_and_a_lost_remote_are_both_named(make_shop):
    shop = make_shop(setup="echo no network; exit 3", checks=[{"run": "true"}])
    shop.git("remote", "set-url", "origin", str(shop.folder / "gone.git"))
    found = doctor(shop)
    assert having(found, "failed") == {"remote", "setup"}
    assert found["push"] == ("skipped", "needs remote")
    assert "no network" in found["setup"][1]


def test_without_a_config_or_a_repo_the_rest_is_skipped(shop):
    shop.write({"autofix.toml": "job = 1"})
    found = doctor(shop)
    assert having(found, "failed") == {"config"}
    assert having(found, "ok") == {"git", "token file"}
    found = doctor(shop, cwd=shop.notes)
    assert set(found) - having(found, "skipped") == having(found, "failed") == {"git"}
