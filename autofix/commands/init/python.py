"""Detects the setup and checks of Python with uv, Poetry or pip. Each worktree gets a `.venv`."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from autofix.commands.init.recipe import DATA_FILES, VALUE, Check, Folder, Recipe, table_at
from autofix.workspace import process

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "requirements-dev.txt")
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
_FOR_CHECKS = re.compile(r"(^|[-_./])(test(s|ing)?|dev(elop(ment)?)?|lint(ing)?)($|[-_./])")
_FOR_TESTS = re.compile(r"(^|[-_./])test(s|ing)?($|[-_./])")
# Left alone, Poetry installs into the environment that is active, or into a shared one.
_POETRY = (
    "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true "
    "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"
)
# One module that cannot be imported would otherwise hide the results of all the others.
_PYTEST = "-m pytest --junitxml={junit} --continue-on-collection-errors"
_MOST_FILES_READ = 200
_PIP = ".venv/bin/python -m pip install"
_UV_PIP = "uv pip install -p .venv"
_ACTIVATE = ". .venv/bin/activate && "


def recipe(folder: Folder) -> Recipe:
    checks = dict(_checks(folder))
    if not checks:
        return Recipe()
    project = folder.table("pyproject.toml")
    tools = [tool for tool in checks if tool != "unittest"]
    if "pytest" in tools and "--cov" in folder.read(*_SETTINGS):
        tools.append("pytest-cov")
    uses_uv = bool(table_at(project, "tool", "uv") and shutil.which("uv"))
    if folder.has("uv.lock") or (uses_uv and "project" in project):
        setup, prefix = _with_uv(folder, project, tools), "uv run --no-sync "
    elif folder.has("poetry.lock") or table_at(project, "tool", "poetry"):
        setup, prefix = _with_poetry(folder, project, tools), _ACTIVATE
    else:
        setup, prefix = _with_pip(folder, project, tools), _ACTIVATE
    start = f"{prefix}python" if setup else "python3"
    return Recipe(setup, [replace(check, run=f"{start} {check.run}") for check in checks.values()])


def _checks(folder: Folder) -> Iterator[tuple[str, Check]]:
    """Each tool that the project uses, and its arguments to `python`."""
    settings, source = folder.read(*_SETTINGS), ["*.py"]
    if folder.has("ruff.toml", ".ruff.toml") or "[tool.ruff" in settings:
        yield "ruff", Check("ruff", "-m ruff check --no-fix --force-exclude {files}", source)
    elif folder.has(".flake8") or "[flake8]" in settings:
        yield "flake8", Check("flake8", "-m flake8 {files}", source)
    # Only `files` tells which code is meant to pass, and only CI that it does.
    tool = table_at(folder.table("pyproject.toml"), "tool")
    if "files" in table_at(tool, "mypy") and "mypy" in f"{folder.ci_files()} {tool.get('tox')}":
        yield "mypy", Check("mypy", "-m mypy", source)
    paths = [*source, *DATA_FILES, "setup.cfg", "requirements*.txt"]
    if tests := _tests(folder):
        yield tests[0], Check("tests", tests[1], paths)


def _tests(folder: Folder) -> tuple[str, str] | None:
    """The project's own runner, and its arguments to `python`."""
    declared = folder.read(
        *MANIFESTS, *_SETTINGS, *folder.find("/*requirements*.txt", "/requirements/*.txt")
    )
    if folder.has("manage.py") and not _lists(declared, "pytest-django"):
        return "unittest", "manage.py test --noinput"
    named, others = folder.find("test_*.py", "*_test.py"), folder.find("tests.py", "test.py")
    sources = [folder.read(file) for file in (named or others)[:_MOST_FILES_READ]]
    mentions = "\n".join([declared, folder.ci_files(), *sources])
    is_pytest = re.search(r"(?m)\bpy\.?test\b|^def test", mentions) or folder.find("conftest.py")
    if own := sources and not is_pytest and _with_unittest(folder, named or others, mentions):
        return "unittest", own
    flags = folder.ci_flags(r"\bpytest", rf"--doctest-modules|--ignore{VALUE}|-m [\"']not [\w ]+.")
    if named or re.search(r"\[(tool[.:])?pytest", declared):
        return "pytest", _PYTEST + flags
    # pytest would not find these by itself.
    return ("pytest", f"{_PYTEST} {shlex.join(others)}") if others else None


def _with_unittest(folder: Folder, files: list[str], texts: str) -> str | None:
    """As CI runs it, or else so that it finds the files."""
    if script := folder.find("/runtests.py", "/tests/runtests.py"):
        return script[0]
    for start, command in (
        ("django test", r"\bdjango(?:-admin)? test"),
        ("unittest", "-m unittest"),
    ):
        for arguments in folder.ci_arguments(command):
            if not re.search(r"[${}]", arguments):
                return f"-m {start} {arguments}".strip()
    if "TestCase" not in texts:
        return None
    top = posixpath.commonpath([posixpath.dirname(file) for file in files])
    names = [posixpath.basename(file) for file in files]
    pattern = [] if all(name.startswith("test") for name in names) else ["-p", "*test*.py"]
    folders = (posixpath.dirname(file) for file in files)
    if not all(folder.has(f"{path}/__init__.py") for path in folders if path != top):
        return None  # Discovery enters only packages.
    is_package = not top or folder.has(f"{top.partition('/')[0]}/__init__.py")
    options = [*([] if is_package else ["-s", top]), *pattern]
    return shlex.join(["-m", "unittest", *(["discover", *options] if options else [])])


def _with_uv(folder: Folder, project: dict[str, Any], tools: list[str]) -> str:
    extras = _wanted(table_at(project, "project", "optional-dependencies"), tools)
    groups = _wanted(table_at(project, "dependency-groups"), tools)
    words = ["uv", "sync", *(["--frozen"] if folder.has("uv.lock") else [])]
    words += ["--all-packages"] if table_at(project, "tool", "uv", "workspace") else []
    words += [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
    declared = _locked(folder, "uv.lock") or str([extras, groups, table_at(project, "tool", "uv")])
    return _and_install(shlex.join(words), _UV_PIP, _missing(folder, tools, declared))


def _with_poetry(folder: Folder, project: dict[str, Any], tools: list[str]) -> str:
    poetry = table_at(project, "tool", "poetry")
    extras = table_at(poetry, "extras") | table_at(project, "project", "optional-dependencies")
    groups = _wanted(table_at(poetry, "group"), tools)
    words = [f"--extras={name}" for name in _wanted(extras, tools)]
    words += [f"--with={name}" for name in groups if table_at(groups, name).get("optional")]
    name = table_at(project, "project").get("name") or poetry.get("name") or ""
    module = re.sub(r"[-.]", "_", str(name).lower())
    if "packages" not in poetry and not folder.find(f"{module}/", f"{module}.py"):
        words.append("--no-root")  # An application, which Poetry would refuse to install.
    unlocked = str([poetry, extras, project.get("dependency-groups")])
    declared = _locked(folder, "poetry.lock") or unlocked
    install = f"{_POETRY} {shlex.join(words)}".strip()
    return _and_install(install, _PIP, _missing(folder, tools, declared))


def _with_pip(folder: Folder, project: dict[str, Any], tools: list[str]) -> str:
    metadata = table_at(project, "project")
    legacy = folder.read("setup.py", "setup.cfg")
    extras = _wanted(table_at(metadata, "optional-dependencies"), tools)
    groups = _wanted(table_at(project, "dependency-groups"), tools)
    files = [
        file
        for file in folder.find("/*requirements*.txt", "/requirements/*.txt", "/test*/req*.txt")
        if file == "requirements.txt" or _wanted({file: folder.read(file)}, tools)
    ]
    declared = f"{extras} {groups} {metadata.get('dependencies')} {folder.read(*files)}"
    packaged = folder.has("setup.py") or "[options]" in legacy or "build-system" in project
    if packaged or (metadata and folder.find("/src/**/*.py")):
        older = re.findall(r"""(?m)(?:^|["'])(test(?:s|ing)?|dev)(?:["']\s*:| *=\s*$)""", legacy)
        names = ",".join(dict.fromkeys([*extras, *older]))
        words = ["-e", f".[{names}]" if names else "."]
    else:  # An application: setuptools would refuse to guess its packages.
        needs = (metadata.get("dependencies"), *extras.values())
        words = [str(need) for some in needs if isinstance(some, list) for need in some]
    words += [word for file in files for word in ("-r", file)]
    words += [f"--group={name}" for name in groups]
    if not words and _system_python_has(folder, tools):
        return ""
    start = _and_install("python3 -m venv .venv", _PIP, ["pip>=25.1"] if groups else [])
    return _and_install(start, _PIP, words + _missing(folder, tools, declared))


def _system_python_has(folder: Folder, tools: list[str]) -> bool:
    """Whether the machine's Python has the tools, for a project that declares nothing."""
    imports = ";".join(f"import {tool.replace('-', '_')}" for tool in tools)
    argv = ["python3", "-P", "-c", imports]
    return bool(shutil.which("python3")) and process.run(argv, cwd=folder.root, timeout=60).ok


def _wanted(sets: dict[str, Any], tools: list[str]) -> dict[str, Any]:
    """Picks the groups named like test, or else dev, and the first with each other tool."""
    wanted = {name: needs for name, needs in sets.items() if _FOR_CHECKS.search(name)}
    # Beside a group for tests, one for development brings editors' and publishers' tools.
    if any(_FOR_TESTS.search(name) for name in wanted):
        wanted = {name: needs for name, needs in wanted.items() if _FOR_TESTS.search(name)}
    for tool in tools:
        for name, needs in sets.items():
            if _lists(str(needs), tool) and not _lists(str(wanted), tool):
                wanted[name] = needs
    return wanted


def _missing(folder: Folder, tools: list[str], declared: str) -> list[str]:
    """The undeclared tools, at pre-commit's version if it pins one: a newer linter may differ."""
    hooks = folder.read(".pre-commit-config.yaml")
    missing = []
    for tool in tools:
        if not _lists(declared, tool):
            pin = re.search(rf"[/-]{tool}\S*\s+rev:.*?[\s'\"]v?(\d+\.\d+\.\d+)\b", hooks)
            missing.append(f"{tool}=={pin[1]}" if pin else tool)
    return missing


def _locked(folder: Folder, lock: str) -> str:
    return "\n".join(re.findall(r'(?m)^name = "(.*)"', folder.read(lock)))


def _lists(text: str, tool: str) -> bool:
    return bool(re.search(rf"""(?mi)(^|["']){tool}(?![\w.-])""", text))


def _and_install(line: str, install: str, words: list[str]) -> str:
    return f"{line} && {install} {shlex.join(words)}" if words else line
