"""`autofix fix` through a real terminal, down each of its choices."""

from tests.support.shop import issue, wait_for
from tests.support.terminal import Terminal

MENU = "[q]uit and keep the work: "
GREEN = "\x1b[32m"


def test_without_a_terminal_it_names_run(shop):
    ran = shop.autofix("fix", "ISS-1")

    assert (ran.code, shop.calls()) == (2, [])
    assert "autofix run ISS-1" in ran.err


def test_it_shows_the_issue_the_work_the_diff_and_the_evidence_then_publishes(shop):
    terminal = Terminal(shop, "fix", "ISS-1")

    shown = terminal.answer(MENU, "what?\n")
    assert shop.branches() == ["main"]
    terminal.answer(MENU, "p\n")

    assert terminal.finish() == 0
    parts = ("Mend ISS-1", "Change the code", "Decision: auto", "Mend it", "+# ISS-1", "checked")
    assert sorted(parts, key=shown.index) == list(parts)
    assert f"{GREEN}+# ISS-1" in shown
    assert not shop.pr_text().startswith("# [Draft]")
    assert shop.backlog()["ISS-1"]["status"] == "in_progress"


def test_publish_as_draft_and_no_color(shop):
    shop.env["NO_COLOR"] = "1"
    terminal = Terminal(shop, "fix", "ISS-1")

    terminal.answer(MENU, "d\n")

    assert terminal.finish() == 0
    assert "\x1b" not in terminal.screen
    assert shop.pr_text().startswith("# [Draft]")
    assert "on request" in shop.pr_text()


def test_telling_the_agent_more_is_validated_again(make_shop):
    shop = make_shop(agent="""
        case $AUTOFIX_ATTEMPT in
            1) echo 'VALUE = 2' > app.py ;;
            2) echo 'VALUE = (3' > app.py ;;
            3) echo 'VALUE = 3' > app.py ;;
        esac""")  # fmt: skip
    terminal = Terminal(shop, "fix", "ISS-1")

    terminal.answer(MENU, "t\n")
    terminal.answer("Tell the agent: ", "Make it three\n")
    assert "+VALUE = 3" in terminal.answer(MENU, "p\n")

    assert terminal.finish() == 0
    assert "Make it three" in shop.prompt(attempt=2)
    assert shop.remote("show", "fix/ISS-1:app.py") == "VALUE = 3"
    assert shop.remote("rev-list", "--count", "main..fix/ISS-1") == "1"


def test_an_edit_that_fails_cannot_be_published_until_it_is_mended(shop):
    editor = shop.folder / "editor"
    editor.write_text('#!/bin/sh\ngrep -q "(" "$1" && echo "OK = 1" > "$1" || echo "(" > "$1"\n')
    editor.chmod(0o755)
    shop.env["EDITOR"] = str(editor)
    terminal = Terminal(shop, "fix", "ISS-1")

    terminal.answer(MENU, "e\n")
    shown = terminal.answer(MENU, "p\n")
    assert "Failed" in shown and "[p]ublish" not in shown
    terminal.answer(MENU, "e\n")
    terminal.answer(MENU, "p\n")

    assert terminal.finish() == 0
    assert shop.remote("show", "fix/ISS-1:app.py") == "OK = 1"


def test_quitting_keeps_the_work_from_run_and_for_later(shop):
    terminal = Terminal(shop, "fix", "ISS-1")
    terminal.answer(MENU, "q\n")
    assert terminal.finish() == 0
    assert (shop.root / ".worktree/ISS-1/app.py").read_text().endswith("# ISS-1\n")
    assert (shop.run().only["outcome"], shop.branches()) == ("deferred", ["main"])

    terminal = Terminal(shop, "fix", "ISS-1")
    terminal.answer(MENU, "e\n")
    terminal.answer("then press Enter: ", "")
    (shop.root / ".worktree/ISS-1/app.py").write_text("MINE = 1\n")
    terminal.type("\x04")
    assert terminal.finish() == 130

    assert shop.autofix("publish", "ISS-1").code == 1
    assert shop.autofix("check", "ISS-1").code == shop.autofix("publish", "ISS-1").code == 0
    assert shop.remote("show", "fix/ISS-1:app.py") == "MINE = 1"
    assert shop.calls() == ["ISS-1"]


def test_work_is_kept_when_the_forge_fails_at_the_last_moment(shop, on_github):
    github = on_github(shop)
    terminal = Terminal(shop, "fix", "ISS-1")
    terminal.answer(MENU, "")
    github.fail("expired token", matching="GET /pulls")
    terminal.type("p\n")

    assert (terminal.finish(), shop.autofix("publish", "ISS-1").code) == (1, 0)
    assert (len(github.pulls), shop.calls()) == (1, ["ISS-1"])


def test_no_run_takes_the_issue_while_the_work_is_being_kept(make_shop):
    setup = 'if rm "$NOTES/slow"; then touch "$NOTES/in"; while test -e "$NOTES/in"; do sleep .1; '
    shop = make_shop(issues=[issue("ISS-1", "requirements.txt")], setup=f"{setup}done; fi")
    terminal = Terminal(shop, "fix", "ISS-1")
    terminal.answer(MENU, "")
    (shop.notes / "slow").touch()
    terminal.type("q\n")
    wait_for((shop.notes / "in").exists)

    ran = shop.run()
    (shop.notes / "in").unlink()

    assert (ran.only["error"], terminal.finish()) == ("held by another run", 0)
    assert (shop.calls(), shop.branches()) == (["ISS-1"], ["main"])
