import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from autofix.errors import AutofixError
from autofix.sources.backlog import Backlog, document, files

STARTED = {"status": "in_progress", "fixed_in": "PR#12", "fix_source": "autofix"}


@pytest.fixture
def backlog(tmp_path):
    path = tmp_path / "issues.yaml"
    path.write_text("".join(f"- id: I{number}\n  status: open\n" for number in range(60)))
    return Backlog(path, tmp_path)


def start(backlog, id="I0"):
    return backlog.update(id, STARTED, if_status={"open"})


def python(code, *args):
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_the_file_as_it_is_now_decides(backlog):
    backlog.load()
    saved = "- id: I0\n  status: WontFix\n- id: I1 # mine\n  status: open\n"
    backlog.path.write_text(saved)
    assert [backlog.status(id) for id in ("I0", "I2")] == ["wontfix", None]
    assert not start(backlog, "I0") and not start(backlog, "I2")
    assert backlog.path.read_text() == saved
    assert start(backlog, "I1")
    assert backlog.status("I1") == "in_progress"
    assert "# mine" in backlog.path.read_text()


@pytest.mark.parametrize(
    ("saved", "message"),
    [("- id: [", "not valid YAML"), ("", "is empty"), ("- id: I0\n- id: I0", "several entries")],
)
def test_a_file_that_cannot_be_updated_is_left_alone(backlog, saved, message):
    backlog.path.write_text(saved)
    with pytest.raises(AutofixError, match=message):
        start(backlog)
    assert backlog.path.read_text() == saved


def test_a_link_and_the_mode_are_kept(backlog, tmp_path):
    link = tmp_path / "link.yaml"
    link.symlink_to("issues.yaml")
    backlog.path.chmod(0o664)
    assert start(Backlog(link, tmp_path))
    assert link.is_symlink() and backlog.path.stat().st_mode & 0o777 == 0o664
    assert backlog.status("I0") == "in_progress"
    assert [path.name for path in tmp_path.glob("*.lock*")] == ["issues.yaml.lock"]


def test_a_write_that_finds_no_room_loses_nothing_and_can_be_repeated(backlog):
    before = backlog.path.read_bytes()
    code = """
import resource, sys, pathlib
from autofix.sources.backlog import Backlog
from autofix.errors import AutofixError
path = pathlib.Path(sys.argv[1])
backlog, before = Backlog(path, path.parent), path.read_bytes()
_, most = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, most))
try:
    backlog.update("I0", {"status": "fixed"}, if_status={"open"})
except AutofixError as error:
    print(error, path.read_bytes() == before, len(list(path.parent.iterdir())), file=sys.stderr)
resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
backlog.update("I0", {"status": "fixed"}, if_status={"open"})
"""
    _, said = python(code, backlog.path).communicate()
    assert said == "Cannot write issues.yaml: File too large. True 2\n"
    assert backlog.path.read_bytes() == before.replace(b"open", b"fixed", 1)


def test_updates_parse_the_whole_file_once(backlog, monkeypatch):
    parses, build = [], document.build
    monkeypatch.setattr(document, "build", lambda text: parses.append(text) or build(text))
    backlog.load()
    for number in (7, 3, 59, 8):
        assert start(backlog, f"I{number}")
        assert backlog.status(f"I{number}") == "in_progress"
    assert len(parses) == 1


@pytest.mark.parametrize("moment", ["_write", "_wait_for_writers"])
@pytest.mark.parametrize("manner", ["append", "rewrite", "rename"])
def test_a_save_without_the_lock_is_kept(backlog, monkeypatch, moment, manner):
    """The other writer opens the file first, and writes just before or just after our rename."""
    theirs, original, step = (
        backlog.path.open("r+"),
        backlog.path.read_text(),
        getattr(files, moment),
    )
    new = "- id: NEW\n  status: open\n"

    def save_then(*args):
        monkeypatch.setattr(files, moment, step)
        with theirs:
            if manner == "rename":
                backlog.path.with_name("tmp").write_text(new + backlog.path.read_text())
                backlog.path.with_name("tmp").replace(backlog.path)
            else:
                theirs.write(original + new if manner == "append" else new + original)
        step(*args)

    monkeypatch.setattr(files, moment, save_then)
    assert start(backlog)
    assert (backlog.status("I0"), backlog.status("NEW")) == ("in_progress", "open")
    assert len(backlog.load().issues) == 61


RUN = """
import sys, pathlib
from autofix.sources.backlog import Backlog
path = pathlib.Path(sys.argv[1])
backlog = Backlog(path, path.parent)
won = [backlog.update(f"I{n}", {"status": "in_progress"}, if_status={"open"}) for n in range(60)]
print(sum(won), file=sys.stderr)
"""
APPEND = """
import fcntl, select, sys
path, name, count = sys.argv[1], sys.argv[2], 0
while not select.select([sys.stdin], [], [], 0.02)[0]:
    with open(path + ".lock", "a") as lock:
        if name == "locking":
            fcntl.flock(lock, fcntl.LOCK_EX)
        with open(path, "a") as file:
            file.write(f"- id: {name}{count}\\n")
    count += 1
print(count, file=sys.stderr)
"""


def test_processes_threads_and_appenders_lose_nothing(backlog):
    appenders = [python(APPEND, backlog.path, name) for name in ("locking", "careless")]
    try:
        runs = [python(RUN, backlog.path) for _ in range(3)]
        with ThreadPoolExecutor(8) as pool:
            won = sum(pool.map(lambda number: start(backlog, f"I{number}"), range(30, 60)))
        won += sum(int(run.communicate()[1]) for run in runs)
    finally:
        appended = sum(int(appender.communicate()[1]) for appender in appenders)
    issues = backlog.load().issues
    assert won == sum(issue.status == "in_progress" for issue in issues) == 60
    assert len(issues) == 60 + appended
    assert not any(issue.broken for issue in issues)
