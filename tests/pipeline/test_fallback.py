"""`[[agent.fallback]]`: later attempts and outages move down the list."""

from tests.support.shop import issue

UNAVAILABLE = "exit 75"


def script(name, cases):
    body = f'echo {name} >> "$NOTES/$AUTOFIX_ISSUE"; case $AUTOFIX_ISSUE in {cases} esac'
    return {"kind": "command", "command": ["sh", "-c", body]}


def test_each_issue_gets_the_cheapest_agent_that_can_do_it(make_shop):
    works, breaks = "echo 'VALUE = 2' > app.py", "echo 'def (' >> app.py"
    cheap = script(
        "cheap",
        f"easy) {works};; hard|hopeless) {breaks};; down|dark) echo Asleep; {UNAVAILABLE};;"
        f"back) [ $AUTOFIX_ATTEMPT = 1 ] || {works};;",
    )
    strong = script("strong", f"hard|down) {works};; dark|back) echo Away; {UNAVAILABLE};;")
    expected = {
        "easy": ("opened", 1, "cheap"),
        "hard": ("opened", 2, "cheap strong"),
        "hopeless": ("failed", 3, "cheap strong strong"),
        "down": ("opened", 1, "cheap strong"),
        "back": ("opened", 2, "cheap strong cheap"),
        "dark": ("deferred", 0, "cheap strong"),
    }
    shop = make_shop(issues=[issue(id) for id in expected])
    shop.configure(agent={**cheap, "fallback": [strong]})

    ran = shop.run()

    assert expected == {
        id: (entry["outcome"], entry["attempts"], " ".join((shop.notes / id).read_text().split()))
        for id, entry in ran.issues.items()
    }
    assert all(cause in ran.issues["dark"]["error"] for cause in ("Asleep", "Away"))


def test_a_missing_agent_stops_the_run_only_if_no_other_can_take_over(shop):
    working = shop.config["agent"]
    shop.configure(agent={"command": ["./gone"], "fallback": [{**working, "command": ["./too"]}]})
    ran = shop.run()
    assert (ran.code, "gone was not found" in ran.err) == (2, True)

    shop.configure(agent={"fallback": [working]})
    ran = shop.run()
    assert (ran.code, ran.only["outcome"], "gone was not found" in ran.err) == (0, "opened", True)
