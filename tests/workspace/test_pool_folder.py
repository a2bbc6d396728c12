"""Worktrees are outside the checkout, where neither side's tools find the other."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support.shop import FIX_THE_FILES, PYTEST, finish, issue

pytestmark = pytest.mark.slow
NOTE_THE_PLACE = f'pwd -P > "$NOTES/place"; {FIX_THE_FILES}'


def place(shop):
    assert shop.run().only["outcome"] == "opened"
    return (shop.notes / "place").read_text().strip()


@pytest.mark.parametrize(("folder", "name"), [(".dots", "dots"), ("my shop.js", "my shop.js")])
def test_a_worktree_is_beside_the_checkout_and_has_its_name(make_shop, folder, name):
    shop = make_shop(agent=NOTE_THE_PLACE)
    shop.root = shop.root.rename(shop.folder / folder)
    before = set(shop.folder.iterdir())

    assert place(shop) == f"{shop.folder}/{name}-autofix-worktrees/1/{name}"
    assert shop.autofix("clean", "--json").json["removed"] == 1
    assert set(shop.folder.iterdir()) == before


def test_a_fix_that_breaks_a_test_which_fails_under_a_dot_folder_is_stopped(make_shop):
    test = (
        "from pathlib import Path\n"
        "def test_page():\n"
        "    page = Path(__file__).with_name('index.html')\n"
        "    assert '/.' not in str(page) and page.read_text() == 'Hello'\n"
    )
    files = {"app.py": "", "index.html": "Hello", "test_page.py": test}
    backlog, checks = [issue("A", "index.html")], [{"run": PYTEST}]
    shop = make_shop(files, backlog, "echo Bye > index.html", attempts=1, checks=checks)

    assert shop.run().only["outcome"] == "failed"
    assert shop.branches() == ["main"]


def test_walking_up_finds_nothing_of_the_checkouts(make_shop):
    walk = 'while [ "$PWD" != / ]; do ls -d "$PWD/.env" "$PWD/node_modules"; cd ..; done'
    files = {"app.py": "", ".gitignore": ".env\nnode_modules\n"}
    shop = make_shop(files, checks=[{"run": f'({walk}) >> "$NOTES/found"; true'}])
    shop.write({".env": "PORT=1\n", "node_modules/left/index.js": ""})

    assert shop.run().only["outcome"] == "opened"
    assert str(shop.folder) not in (shop.notes / "found").read_text()


def test_an_import_that_leads_to_another_worktree_is_redirected(make_shop):
    check = {"run": f"{sys.executable} -c 'import cart; assert cart.VALUE == 2'"}
    backlog = [issue("A", "src/cart.py"), issue("B", "src/cart.py")]
    shop = make_shop(None, backlog, "echo 'VALUE = 2' > src/cart.py", checks=[check])
    shop.env["PYTHONPATH"] = shop.autofix("start", "A", "--json").json["worktree"] + "/src"

    assert shop.run("B").only["outcome"] == "opened"
    assert "AssertionError" not in shop.log("B").rpartition("[autofix] $")[2]


@pytest.mark.parametrize(
    ("setting", "pool"),
    [
        ("../a/b", "a/b"),
        ("~/trees", "home/trees"),
        ("${NOTES}/trees", "notes/trees"),
        ("build/[trees]", "shop/build/[trees]"),
    ],
)
def test_the_key_moves_the_pool(make_shop, setting, pool):
    shop = make_shop(agent=NOTE_THE_PLACE, worktrees=setting)

    assert place(shop) == f"{shop.folder}/{pool}/1/shop"
    assert shop.git("status", "--porcelain") == "M issues.yaml"


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ("$UNSET/trees", "$UNSET is not set"),
        ("~nobody-at-all/trees", "no such user"),
        ("app.py/trees", "app.py is not a folder"),
        (".", "files of the project"),
        ("lib", "files of the project"),
        (".git/worktrees", "git's own folder"),
    ],
)
def test_an_unusable_place_is_an_error_that_names_the_key(make_shop, setting, problem):
    shop = make_shop({"app.py": "", "lib/a.py": ""}, worktrees=setting)

    ran = shop.run()

    assert (ran.code, shop.calls()) == (2, [])
    assert problem in ran.err and '"worktrees"' in ran.err
    assert shop.autofix("clean").code == 0


@pytest.mark.parametrize("obstacle", ["a file", "a project around it"])
def test_the_pool_is_in_home_if_it_cannot_be_beside_the_checkout(make_shop, obstacle):
    shop = make_shop(agent=NOTE_THE_PLACE)
    (outer := shop.folder / "outer").mkdir()
    shop.root = shop.root.rename(outer / "shop")
    if obstacle == "a file":
        (outer / "shop-autofix-worktrees").touch()
    else:
        shop.git("init", "-q", cwd=outer)

    assert re.fullmatch(rf"{shop.home}/shop-\w+-autofix-worktrees/1/shop", place(shop))


@pytest.mark.real
def test_the_pool_is_in_home_if_the_checkouts_parent_is_read_only(make_shop, monkeypatch):
    shop = make_shop(agent=NOTE_THE_PLACE)
    (outer := shop.folder / "srv").mkdir()
    shop.root = shop.root.rename(outer / "shop")
    outer.chmod(0o555)
    if os.getuid() == 0:
        ordinary = ["unshare", "--map-user=1000", "--map-group=1000", sys.executable]
        monkeypatch.setattr("tests.support.shop.AUTOFIX", [*ordinary, "-m", "autofix"])

    assert place(shop).startswith(f"{shop.home}/shop-")


def test_private_files_go_with_their_worktree(make_shop):
    agent = f'ls .. > "$NOTES/$AUTOFIX_ISSUE"; mkdir -p ../shop.private/home; {FIX_THE_FILES}'
    shop = make_shop(issues=[issue("A"), issue("B"), issue("C")], agent=agent)
    shop.run("A")
    shop.run("B")
    next(shop.root.glob(".git/worktrees/*/autofix-index")).unlink()
    shop.run("C")
    shop.autofix("clean")

    assert ["shop.private" in (shop.notes / id).read_text() for id in "ABC"] == [False, True, False]
    assert not (shop.folder / "shop-autofix-worktrees").exists()


def test_clean_does_not_disturb_a_run(make_shop):
    shop = make_shop(issues=[issue(f"I{n}", f"{n}.py") for n in range(12)], jobs=3)
    running = shop.start("run", "--all", "--json")
    while running.poll() is None:
        assert shop.autofix("clean").code == 0

    assert [one["outcome"] for one in finish(running).issues.values()] == ["opened"] * 12


@pytest.mark.real
def test_the_users_own_tools_say_the_same_after_a_run(make_shop, tmp_path_factory):
    tools = tmp_path_factory.mktemp("tools")
    packages = ("jest@30", "prettier@3", "markdownlint-cli2@0.22")
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", tools, *packages]
    subprocess.run(install, check=True, capture_output=True)
    files = {
        "app.py": "",
        "package.json": json.dumps({"name": "shop"}) + "\n",
        "app.test.js": 'test("it", () => {});\n',
        "README.md": "# Shop\n",
    }
    shop = make_shop(files, [issue("A"), issue("B")])

    def results():
        lines = ("jest --listTests", "prettier -l . '!issues.yaml'", "markdownlint-cli2 '**/*.md'")
        options = {"shell": True, "cwd": shop.root, "capture_output": True, "text": True}
        done = [subprocess.run(f"{tools}/node_modules/.bin/{line}", **options) for line in lines]
        # markdownlint-cli2 counts the files that it found, before it leaves any out.
        return [(d.returncode, re.sub("Linting: .*", "", d.stdout), d.stderr) for d in done]

    before = results()
    assert before[0] == (0, f"{shop.root}/app.test.js\n", "")
    assert shop.autofix("start", "A").code == 0
    shop.write({".worktree/A/README.md": "#Half  written\n* by hand\n"})
    assert shop.run("B").only["outcome"] == "opened"
    assert shop.autofix("report").code == 0

    assert results() == before
