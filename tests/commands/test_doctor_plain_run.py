"""`doctor` compares each check with a plain run of it."""

import pytest

from tests.support.sandboxes import greeter, write
from tests.support.shop import PYTEST

pytestmark = pytest.mark.slow
TESTS = """\
import os, pathlib, socket, pytest
def works(action):
    try:
        return bool(action())
    except (OSError, KeyError):
        return False
def test_fine(): pass
def test_broken(): assert False
"""
QUIET = f"{PYTEST} --tb=no"


def finding(shop):
    checks = shop.autofix("doctor", "--json").json["checks"]
    return next(check for check in checks if check["name"] == 'check "tests"')


def cause_of(detail, test):
    """The line that heads the group of this test."""
    lines = detail.partition(f"::{test}: ")[0].splitlines()
    assert f"::{test}: " in detail, detail
    return next(line for line in reversed(lines) if not line.startswith(" "))


def test_the_same_results_are_said_to_be_so_and_the_checkout_is_left_as_it_was(make_shop):
    shop = make_shop({"app.py": "", "test_app.py": TESTS}, checks=[{"name": "tests", "run": QUIET}])

    detail = finding(shop)["detail"]

    assert "1 of 2 tests pass on the base, as on a plain run in your checkout" in detail
    assert "block nothing: test_app.py::test_broken" in detail
    assert shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize("is_set_up", [True, False])
def test_a_test_that_needs_an_ignored_file_is_named_and_then_not_excused(make_shop, is_set_up):
    tests = TESTS + "def test_env(): assert works(lambda: open('.env'))\n"
    files = {"app.py": "", "test_app.py": tests, ".gitignore": ".env\nrun\nnotes.txt\n"}
    check = {"name": "tests", "run": f"sh run && {QUIET}"}
    shop = make_shop(files, setup="touch run", checks=[check])
    shop.write({".env": "", "notes.txt": ""} | ({"run": ""} if is_set_up else {}))

    found = finding(shop)
    [reason] = shop.run().only["draft_reasons"]

    assert found["status"] == "warning"
    assert 'ignored files (.env), which "copy"' in cause_of(found["detail"], "test_env")
    assert "test_env: passed there, failed under autofix" in found["detail"]
    assert ("test_env" in reason, "test_broken" in reason) == (True, False)


@pytest.mark.real
def test_each_difference_gets_its_own_cause(make_shop):
    with greeter() as db:
        tests = f"""{TESTS}
def test_variable(): assert works(lambda: os.environ["SHOP_MODE"])
@pytest.mark.skipif("SHOP_MODE" not in os.environ, reason="no mode")
def test_skipped(): pass
def test_network(): assert works(lambda: socket.create_connection({db}))
def test_login(): assert works((pathlib.Path.home() / ".aws" / "credentials").read_text)
"""
        checks = [{"name": "tests", "run": QUIET}]
        shop = make_shop({"app.py": "", "test_app.py": tests}, sandbox="strict", checks=checks)
        shop.env |= {"SHOP_MODE": "test", "UNRELATED_NAME": "1"}
        write(shop.home / ".aws/credentials", "secret")

        detail = finding(shop)["detail"]
        shop.configure(sandbox_env="SHOP_MODE", sandbox_readable="~/.aws")
        shop.configure(sandbox_hosts=f"localhost:{db[1]}")
        after = finding(shop)["detail"]

    for test in ("test_variable", "test_skipped"):
        assert '(SHOP_MODE). Name it in "sandbox_env"' in cause_of(detail, test)
    assert '"sandbox_hosts"' in cause_of(detail, "test_network")
    assert '.aws). Name it in "sandbox_readable"' in cause_of(detail, "test_login")
    assert "5 of 6 tests pass on the base, as on a plain run" in after


def test_an_agents_commit_in_the_checkout_is_not_run_plainly(make_shop):
    checks = [{"name": "tests", "run": QUIET}]
    shop = make_shop({"app.py": "", "test_app.py": f"import app\n{TESTS}"}, checks=checks)
    shop.agent("""echo "open('$NOTES/ran', 'w')" > app.py""")
    shop.run()
    shop.git("checkout", "-q", "fix/ISS-1", "--merge")
    (shop.notes / "ran").unlink()

    assert "in a worktree with your ignored files" in finding(shop)["detail"]
    assert not (shop.notes / "ran").exists()


def test_a_runner_that_follows_links_finds_no_worktree_in_the_checkout(make_shop):
    line = f"find -L . -name test_app.py | tee -a $NOTES/found; {QUIET}"
    shop = make_shop({"app.py": "", "test_app.py": TESTS}, checks=[{"name": "tests", "run": line}])

    assert "in your checkout" in finding(shop)["detail"]
    shop.autofix("start", "ISS-1")
    assert "in a worktree with your ignored files" in finding(shop)["detail"]
    assert set((shop.notes / "found").read_text().split()) == {"./test_app.py"}


@pytest.mark.parametrize("level", ["off", pytest.param("strict", marks=pytest.mark.real)])
def test_a_folder_beside_the_checkout_is_named_and_can_be_opened(make_shop, level):
    tests = TESTS + "def test_prices(): open('../fixtures/prices.csv')\n"
    files = {"app.py": "", "test_app.py": tests, ".gitignore": "run\n"}
    check = {"name": "tests", "run": f"sh run && {PYTEST}"}
    shop = make_shop(files, sandbox=level, sandbox_env="NOTES", setup="touch run", checks=[check])
    write(shop.folder / "fixtures/prices.csv", "")

    [reason] = shop.run("--no-publish").only["draft_reasons"]
    cause = cause_of(finding(shop)["detail"], "test_prices")
    shop.configure(sandbox_readable="../fixtures", format="true")
    opened = shop.run().only
    shop.autofix("clean")

    assert '../fixtures is beside the checkout alone: name it in "sandbox_readable"' in reason
    assert '../fixtures beside it, which "sandbox_readable" opens' in cause
    assert opened["tests"]["already_failing"] == ["test_app.py::test_broken"]
    assert (opened["draft_reasons"], list(shop.folder.glob("*-worktrees"))) == ([], [])
