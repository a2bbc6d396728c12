"""Turns mounts into a bubblewrap command line."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from pathlib import Path

import psutil

from autofix.workspace.sandbox.mounts import Kind, Mount, Mounts

_ISOLATION = (
    *("--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--unshare-user", "--unshare-pid", "--unshare-ipc"),
)
_STAGING = Path("/dev/pts")
"""Where `unshare` mounts overlays. Every Linux has this folder, and no sandbox shows it."""
_OFTEN_WRITTEN = (".cache", ".config", ".local", ".local/share", ".local/state")
_MOST_ENTRIES = 400


class Overlays(Enum):
    """How a folder can be written without changing it, best first."""

    BUBBLEWRAP = auto()  # From version 0.10.
    UNSHARE = auto()
    NONE = auto()  # New files can be made in HOME and its usual folders, and no others.


@dataclass
class CommandLine:
    program: str
    overlays: Overlays
    empty_file: Path
    _paths: set[Path] = field(default_factory=set)
    _staged: list[str] = field(default_factory=list)

    def build(self, mounts: Mounts, options: Sequence[str]) -> tuple[list[str], list[str]]:
        """The command that mounts overlays first, if one is needed, and that of bubblewrap."""
        mounts = mounts.needed()
        self._paths = set(mounts.entries)
        argv = [self.program, *_ISOLATION, *options]
        for path, mount in mounts.entries.items():
            if path == Path("/"):
                argv += [] if mount.hides else ["--ro-bind", "/", "/"]
                argv += ["--dev", "/dev", "--proc", "/proc"]
            else:
                argv += map(str, self._mount(path, mount))
        for path, target in mounts.links.items():
            argv += ["--symlink", str(target), str(path)]
        if not self._staged:
            return [], argv
        script = " && ".join([f"mount -t tmpfs tmpfs {_STAGING}", *self._staged, 'exec "$@"'])
        argv += ["--uid", str(os.getuid()), "--gid", str(os.getgid())]
        return ["unshare", "--map-root-user", "--mount", "/bin/sh", "-c", script, "sh"], argv

    def _mount(self, path: Path, mount: Mount) -> Iterator[str | Path]:
        source = mount.source or path
        if mount.kind == Kind.HIDDEN:
            if path.is_dir():
                yield from ("--tmpfs", path)
            elif path.exists():
                yield from ("--ro-bind", self.empty_file, path)
        elif mount.kind == Kind.WRITABLE:
            yield from ("--bind-try", source, path)
        elif mount.kind == Kind.LAYERED and self._can_overlay(source):
            yield from self._overlay(path, [source], mount.layer)
        elif mount.kind == Kind.LAYERED:
            yield from ("--bind", str(mount.layer), path)
        elif mount.kind == Kind.DISCARDING and source.is_dir():
            yield from self._discarding(path, [source, *filter(None, [mount.layer])])
        else:
            yield from ("--ro-bind-try", source, path)

    def _discarding(self, path: Path, sources: Sequence[Path]) -> Iterator[str | Path]:
        if self._can_overlay(sources[0]):
            yield from self._overlay(path, sources, None)
            return
        entries = list(sources[-1].iterdir()) if os.access(sources[-1], os.R_OK) else []
        if not 0 < len(entries) <= _MOST_ENTRIES:
            yield from ("--ro-bind", sources[-1], path) if entries else ("--tmpfs", path)
            return
        yield from ("--tmpfs", path)
        for entry in entries:
            if (target := path / entry.name) in self._paths:
                continue
            is_written = any(map(target.match, _OFTEN_WRITTEN))
            if entry.is_symlink():
                yield from ("--symlink", entry.readlink(), target)
            elif entry.is_dir() and (is_written or self.overlays != Overlays.NONE):
                yield from self._discarding(target, [entry])
            else:
                yield from ("--ro-bind-try", entry, target)

    def _can_overlay(self, folder: Path) -> bool:
        """The kernel refuses to overlay a folder that has a mount inside."""
        below = f"{folder}/"
        return self.overlays != Overlays.NONE and not any(m.startswith(below) for m in _mounted())

    def _overlay(
        self, path: Path, sources: Sequence[Path], layer: Path | None
    ) -> Iterator[str | Path]:
        """`sources` come lowest first. With no `layer`, the writes are kept in memory."""
        work = layer and layer.with_name(f"{layer.name}.work")
        if work:
            work.mkdir(exist_ok=True)
        if self.overlays == Overlays.BUBBLEWRAP:
            for source in sources:
                yield from ("--overlay-src", source)
            yield from (
                ("--overlay", layer, work, path) if layer and work else ("--tmp-overlay", path)
            )
            return
        staged = _STAGING / str(len(self._staged))
        upper, work = layer or staged.with_suffix(".upper"), work or staged.with_suffix(".work")
        options = f"lowerdir={':'.join(map(_escaped, reversed(sources)))},userxattr"
        options += f",upperdir={_escaped(upper)},workdir={_escaped(work)}"
        make = shlex.join(["mkdir", "-p", str(staged), str(upper), str(work)])
        self._staged.append(
            f"{make} && mount -t overlay overlay -o {shlex.quote(options)} {staged}"
        )
        yield from ("--bind", staged, path)


def _escaped(path: Path) -> str:
    return re.sub(r"[\\:,]", r"\\\g<0>", str(path))


@cache
def _mounted() -> list[str]:
    return [partition.mountpoint for partition in psutil.disk_partitions(all=True)]
