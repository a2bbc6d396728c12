"""Decides what a command sees of the machine's files."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from autofix import secrets
from autofix.config import Config
from autofix.model import digest
from autofix.workspace import logins, neighbours, places, variables
from autofix.workspace.access import Access, CacheWrites
from autofix.workspace.git import Git
from autofix.workspace.ignored import few_enough
from autofix.workspace.sandbox.mounts import Kind, Mount, Mounts
from autofix.workspace.sandbox.tools import Tools, is_system, real

_QUOTED_PATH = re.compile(r"""(?:^|["':])(/[^/"':\n\0][^"':\n\0]{0,500})(?=$|["':])""")
_BARE_PATH = re.compile(r"(?:(?<![\w.$}/])|(?<=://))(?:/[^/\0\s:;'\"=,&|()<>`]+)+")
_PRIVATE = ("/tmp", "/var/tmp", "/run", "$XDG_RUNTIME_DIR")


class View:
    """Of two entries for one path the later wins, and of two paths the deeper."""

    def __init__(
        self,
        config: Config,
        git: Git,
        ignored: list[Path],
        never: Sequence[Path],
        as_file: Callable[[str], Path],
    ) -> None:
        """Nothing opens the paths of `never`. `as_file` stores a text and returns its path."""
        self._git, self._strict = git, config.sandbox == "strict"
        self._never = [real(path) for path in never]
        self.home = next(iter(places.find("~")), Path("/")).resolve()
        self.private = [real(path) for path in places.find(*_PRIVATE)]
        self._tools = Tools([self.home, git.root])
        stores = [path for path in places.find(*places.LOGINS) if os.path.lexists(path)]
        settings = git("config", "--list", "-z", "--show-origin")
        stores += [*filter_keys(git), *_credential_files(git, settings)]
        stores = self._tools.narrow(stores)
        self._logins = [real(path) for path in stores if not path.is_relative_to("/dev")]
        self._linked = {real(link): real(link.parent) for link in _linked_files(stores)}
        """Files elsewhere that belong to a store."""
        self._ignored = {real(path) for path in few_enough(ignored) if self._can_hide(path)}
        self._opened = {
            Kind.READ_ONLY: [git.root / path for path in places.expand(config.sandbox_readable)],
            Kind.WRITABLE: [git.root / path for path in places.expand(config.sandbox_writable)],
        }
        self._neighbours = neighbours.opened(git.root, config)
        self._settings: dict[Path, Path | None] = {}
        """Each settings file, with its copy if it holds a login."""
        for path in (*places.find(*places.REGISTRY_SETTINGS), *_git_configs(git, settings)):
            if text := logins.read(path):
                clean = secrets.mask(logins.split(text)[0])
                self._settings[path] = as_file(clean) if clean != text else None
        self._machine = self._of_the_machine()

    def _of_the_machine(self) -> Mounts:
        mounts = Mounts({Path("/"): Mount(Kind.HIDDEN if self._strict else Kind.READ_ONLY)})
        mounts.show(*places.find(*places.SYSTEM))
        if self._strict:
            values = (v for k, v in os.environ.items() if variables.TOOLCHAIN.fullmatch(k))
            mounts.show(*self._tools.narrow(map(Path, paths_in(values))))
            if str(self._git.root.parent) not in ("/", "/usr", "/etc"):
                mounts.add(Kind.HIDDEN, self._git.root.parent)  # It may be /opt or /usr/src.
        else:
            mounts.show(*places.find(*places.SERVICE_SOCKETS))
        mounts.add(Kind.HIDDEN, *self.private)
        if self.home != Path("/"):
            mounts.add(Kind.HIDDEN if self._strict else Kind.DISCARDING, *places.find("~"))
        mounts.add(Kind.READ_ONLY, self._git.root, self._git.folder)
        mounts.add(Kind.HIDDEN, *self._ignored)
        mounts.show(Path(__file__).parents[1] / "overrides")
        self._show_tools(mounts, self._tools.on_path(os.environ.get("PATH", "")))
        mounts.add(Kind.DISCARDING, *self._tools.narrow(places.find(*places.TOOLCHAINS)))
        return mounts

    def of_a_command(
        self, argv: Sequence[str], env: Mapping[str, str], access: Access, private: Path | None
    ) -> Mounts:
        """`private` is a folder for what the worktree's setup leaves outside the worktree."""
        mounts = self._machine.copy()
        self._show_what_is_named(mounts, argv, env)
        for program in map(Path, access.programs):
            self._show_tools(mounts, self._tools.of_program(program, with_its_folder=True))
        self._add_caches(mounts, access.cache_writes, private)
        if private and access.cache_writes == CacheWrites.DISCARDED:
            _add_compiler_caches(mounts, private, is_kept=access.keeps_compiled)
        for link in (private.parent / name for name in self._neighbours) if private else ():
            if link.is_symlink():
                mounts.follow(link)
        for path, copy in self._settings.items():
            if copy:
                mounts.add(Kind.READ_ONLY, path, source=copy)
            else:
                mounts.show(path)
        opened = {Kind.DISCARDING: self._tools.narrow(access.logins), **self._opened}
        for kind, paths in opened.items():
            mounts.add(kind, *paths)
        open_paths = {real(path) for paths in opened.values() for path in paths}
        closed = [*(path for path in self._logins if path not in open_paths), *self._never]
        closed += (file for file, store in self._linked.items() if not {file, store} & open_paths)
        mounts.add(Kind.HIDDEN, *(path for path in closed if not mounts.at(path).hides))
        return mounts

    def _can_hide(self, ignored: Path) -> bool:
        """A mount follows a link, which may lead to a program or to what is not private."""
        if not ignored.is_symlink():
            return True
        target = real(ignored)
        is_own_folder = os.path.isdir(target) and not target.is_relative_to(self._git.root)
        is_private = _is_data(target) or (is_own_folder and self._tools.narrow([target]))
        return bool(is_private) and not is_system(target)

    def _show_tools(self, mounts: Mounts, paths: Iterable[Path]) -> None:
        for path in paths:
            if real(path) in self._ignored:
                mounts.add(Kind.SHOWN, path)
            else:
                mounts.show(path)

    def _show_what_is_named(
        self, mounts: Mounts, argv: Sequence[str], env: Mapping[str, str]
    ) -> None:
        for path in map(Path, paths_in(argv)):
            if os.path.isfile(path) and os.access(path, os.X_OK):
                self._show_tools(mounts, self._tools.of_program(path))
        if self._strict:
            return
        read = (re.sub(r"(?:>|\btee(?: -a)?|--basetemp=?) *\S+", "", word) for word in argv)
        for name in paths_in([*read, *env.values(), str(self._git.root)]):
            if name.startswith(("/tmp/", "/var/tmp/")):
                mounts.show(Path(*re.findall(r"^(?:/var)?/tmp/[^/]+", name)))
            if _is_for_sockets(Path(name)):
                path = real(Path(name))
                if path not in mounts.entries and not any(map(path.is_relative_to, self._logins)):
                    mounts.add(Kind.READ_ONLY, Path(name))  # No socket works through an overlay.

    def _add_caches(self, mounts: Mounts, writes: CacheWrites, private: Path | None) -> None:
        if writes != CacheWrites.DISCARDED:
            _make_caches()
        names = [name for names in places.CACHES.values() for name in names]
        found = places.find(*names, *([] if self._strict else [places.ALL_CACHES]))
        holders = {*self.home.parents, self.home, *self._git.root.parents, self._git.root}
        caches = [path for path in found if os.path.isdir(path) and path not in holders]
        for path in (cache for cache in caches if not set(cache.parents).intersection(caches)):
            layer = private / digest(str(path)) if private else None
            if writes == CacheWrites.USER:
                mount = Mount(Kind.WRITABLE)
            elif layer and writes == CacheWrites.WORKTREE:
                layer.mkdir(parents=True, exist_ok=True)
                mount = Mount(Kind.LAYERED, layer=layer)
            else:
                mount = Mount(Kind.DISCARDING, layer=layer if layer and layer.exists() else None)
            mounts.entries[mounts.follow(path)] = mount
        if self._strict and private and self.home != Path("/"):
            if writes != CacheWrites.DISCARDED:
                (private / "home").mkdir(parents=True, exist_ok=True)
            if (private / "home").exists():
                kind = Kind.DISCARDING if writes == CacheWrites.DISCARDED else Kind.WRITABLE
                mounts.add(kind, self.home, source=private / "home")


def _add_compiler_caches(mounts: Mounts, private: Path, *, is_kept: bool) -> None:
    for path in filter(os.path.isdir, places.find(*places.COMPILER_CACHES)):
        layer = private / digest("compiled", str(path))
        if is_kept:
            layer.mkdir(parents=True, exist_ok=True)
        if layer.exists():
            kind = Kind.LAYERED if is_kept else Kind.DISCARDING
            mounts.entries[mounts.follow(path)] = Mount(kind, layer=layer)


def paths_in(texts: Iterable[str]) -> list[str]:
    """The absolute paths in commands, values or output. One with a space is found if quoted."""
    patterns = _BARE_PATH, _QUOTED_PATH
    return list(dict.fromkeys(p for text in texts for one in patterns for p in one.findall(text)))


def filter_keys(git: Git) -> list[Path]:
    return [*git.folder.glob("git-crypt"), *git.folder.glob("worktrees/*/git-crypt")]


def _is_for_sockets(path: Path) -> bool:
    """A socket, or the folder of one, which is how PostgreSQL's is named."""
    with suppress(OSError):
        return path.is_socket() or (path / ".s.PGSQL.5432").is_socket()
    return False


def _linked_files(stores: Iterable[Path]) -> list[Path]:
    """The links in these folders, such as a dotfile manager makes."""
    entries = (entry for store in stores if os.path.isdir(store) for entry in store.glob("*"))
    return [entry for entry in entries if os.path.islink(entry) and _is_data(entry)]


def _is_data(path: Path) -> bool:
    return os.path.isfile(path) and not os.access(path, os.X_OK)


def _credential_files(git: Git, settings: str) -> list[Path]:
    names = re.findall(r"\0credential\.[^\0]*\bstore --file[= ]+[\"']?([^\0\"']+)", settings)
    return [git.root / path for path in places.expand(names)]


def _make_caches() -> None:
    """Makes those of the installed programs, since only what exists can be mounted."""
    for program, names in {"sh": (places.ALL_CACHES,), **places.CACHES}.items():
        for path in places.find(*names) if shutil.which(program) else ():
            with suppress(OSError):
                path.mkdir(parents=True, exist_ok=True)


def _git_configs(git: Git, settings: str) -> list[Path]:
    origins = re.findall(r"(?:^|\0)file:([^\0]+)", settings)
    of_submodules = (*git.folder.glob("modules/*/config"), *git.folder.glob("modules/*/*/config"))
    return [*(git.root / origin for origin in dict.fromkeys(origins)), *of_submodules]
