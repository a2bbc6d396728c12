"""Notifications, with the real Apprise and a server on loopback."""

import socket

import pytest

from autofix.pipeline import notify
from tests.support.inbox import Inbox
from tests.support.shop import finish, issue, wait_for

SECRET = "hook-" + "s3cret-" * 3


@pytest.fixture
def inbox():
    with Inbox() as served:
        yield served


def test_a_refusal_goes_out_at_once_and_the_rest_as_one_digest(make_shop, inbox):
    token = "ghp_" + "a1" * 18
    shop = make_shop(
        issues=[issue(id, f"{id}.py") for id in ("CI", "KEY", "BAD", "GOOD")],
        agent=f"""
        case $AUTOFIX_ISSUE in
            CI) echo "# mine" >> autofix.toml ;;
            KEY) echo "TOKEN = '{token}'" >> KEY.py ;;
            BAD) echo "def broken(" >> BAD.py ;;
            GOOD) until [ -f $NOTES/go ]; do sleep 0.1; done; echo "# ok" >> GOOD.py ;;
        esac""",
        attempts=1,
        notify={"urls": [inbox.url]},
    )

    running = shop.start("run", "--all")
    try:
        wait_for(lambda: len(inbox.urgent) == 2, 200)
        assert inbox.digests == []
    finally:
        (shop.notes / "go").touch()
        finish(running)

    assert sorted(alert.partition(":")[0] for alert in inbox.urgent) == ["CI", "KEY"]
    [digest] = inbox.digests
    assert "[P1] BAD: failed" in digest
    assert "GOOD  fix/GOOD" in digest
    assert digest.endswith("4 issues processed, 3 failed")
    assert token not in str(inbox.messages)
    shop.run()
    assert len(inbox.messages) == 3  # A night with nothing to do is silent.


@pytest.mark.parametrize(
    ("command", "cause"), [("run --all", "token"), ("run --all", "backlog"), ("sync", "backlog")]
)
def test_a_stopped_run_is_urgent(make_shop, on_github, inbox, command, cause):
    shop = make_shop(notify={"urls": [inbox.url]})
    if cause == "token":
        on_github(shop).fail("expired token")
    else:
        shop.write({"issues.yaml": "- id: [\n"})

    assert shop.autofix(*command.split()).code == 2

    [alert] = inbox.urgent
    assert alert.startswith(f"{command.split()[0]} stopped: ")


def test_a_failed_notification_fails_nothing_and_no_secret_gets_out(make_shop, inbox):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))  # Ours, and not listening.
        urls = [
            f"json://127.0.0.1:{dead.getsockname()[1]}/${{HOOK}}",
            f"{inbox.url}/${{HOOK}}/refuse",
            "nonsense://${HOOK}",
            f"{inbox.url}/${{UNSET}}",
            f"{inbox.url}/${{HOOK}}/${{PIN}}",
        ]
        shop = make_shop(agent='env > $NOTES/env; echo "# ok" >> app.py', notify={"urls": urls})
        shop.env |= {"HOOK": SECRET, "PIN": "x4711"}

        ran = shop.run()

    assert (ran.code, ran.only["outcome"]) == (0, "opened")
    assert inbox.paths == [f"/{SECRET}/x4711"]
    assert [f"notification {n} of" in ran.err for n in range(1, 6)] == [True] * 4 + [False]
    assert "UNSET is not set" in ran.err
    records = [*shop.root.glob(".git/autofix/audit/*"), *shop.notes.iterdir()]
    seen = ran.out + ran.err + shop.log() + "".join(path.read_text() for path in records)
    assert SECRET not in seen
    assert "x4711" not in seen


def test_an_endpoint_that_never_finishes_is_given_up(inbox, monkeypatch):
    warnings = []
    monkeypatch.setattr(notify, "_PATIENCE", 1)
    monkeypatch.setattr(notify.log, "warning", warnings.append)

    notify.Notifier([f"{inbox.url}/drip", inbox.url], "shop").alert("P0", "Ask @everyone")

    assert warnings[0] == "notification 1 of notify.urls was not sent: no answer in 1 s"
    assert wait_for(lambda: inbox.urgent) == ["Ask @\u200beveryone"]


@pytest.mark.slow
def test_a_hanging_endpoint_does_not_keep_the_process_from_ending(make_shop, inbox):
    ran = make_shop(notify={"urls": [f"{inbox.url}/drip"]}).run()

    assert (ran.code, "no answer in" in ran.err) == (0, True)


def test_apprise_is_not_imported_with_nothing_to_send(make_shop, inbox):
    shop = make_shop(notify={"urls": [inbox.url]})
    shop.env["PYTHONPROFILEIMPORTTIME"] = "1"

    imports = shop.autofix("sync").err

    assert "autofix.pipeline.notify" in imports
    assert "apprise" not in imports
