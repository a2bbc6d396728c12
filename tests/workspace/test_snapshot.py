import pytest

from tests.support.shop import issue


def test_what_belongs_to_a_fix_and_what_must_not_reach_an_agent(make_shop):
    token = "t0ken-of-the-forge"
    ignored = issue("ignored", affects=[{"file": "build/gen.py", "new": True}])
    shop = make_shop(
        {"app.py": "", ".gitignore": "build/\n.env\n"},
        [ignored, issue("word"), issue("limited"), issue("thinks", type="REASONING")],
        """
        case $AUTOFIX_ISSUE in
            ignored) mkdir build; echo 'A = 1' | tee build/gen.py > build/other.py ;;
            word) cp .env "$NOTES/env"; echo 'KEY = "user_profile"' > app.py ;;
            limited) echo 'HALF = 1' > app.py; exit 75 ;;
        esac""",
        copy=[".env"],
        jobs=1,
    )
    shop.write({".env": f"CACHE_KEY=user_profile\nOTHER_NAME={token}\n"})
    shop.env["GITHUB_TOKEN"] = token

    issues = shop.run().issues

    assert (shop.changed("ignored"), shop.changed("word")) == (["build/gen.py"], ["app.py"])
    assert (shop.notes / "env").read_text() == "CACHE_KEY=user_profile\n"
    assert issues["limited"]["outcome"] == "deferred"
    assert "+HALF = 1" in (shop.root / ".worktree/limited.patch").read_text()
    assert (issues["thinks"]["decision"], issues["thinks"]["outcome"]) == ("draft", "skipped")


@pytest.mark.parametrize(
    ("edit", "in_the_patch"),
    [
        ("echo '# ok' >> app.py", "+# ok\n"),
        ("mv app.py moved.py", "rename to moved.py\n"),
        (r"printf 'a\0b' > logo.bin", "GIT binary patch\n"),
        ("seq 130000 > large.txt", "+130000\n"),
    ],
)
def test_the_saved_patch_is_whole_for_each_kind_of_edit(make_shop, edit, in_the_patch):
    shop = make_shop(agent=f"{edit}; exit 75")

    assert shop.run().only["outcome"] == "deferred"
    assert in_the_patch in (shop.root / ".worktree/ISS-1.patch").read_text()
    shop.git("apply", ".worktree/ISS-1.patch")
