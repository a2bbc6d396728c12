"""Says for each path what the sandbox shows there. The deepest entry above a path decides."""

import os
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path


class Kind(Enum):
    HIDDEN = auto()  # An empty folder whose writes are discarded, or an empty file.
    SHOWN = auto()  # Read-only, unless the folder above it is there already.
    READ_ONLY = auto()
    WRITABLE = auto()
    DISCARDING = auto()  # It can be written, and the writes are discarded.
    LAYERED = auto()  # Writes go to `layer`.


@dataclass(frozen=True, slots=True)
class Mount:
    kind: Kind
    source: Path | None = None
    """What is shown in place of the path itself."""
    layer: Path | None = None
    """A folder whose files lie over those of the path."""

    @property
    def hides(self) -> bool:
        return self.kind == Kind.HIDDEN or self.source is not None


@dataclass
class Mounts:
    entries: dict[Path, Mount] = field(default_factory=dict)
    """By real path."""
    links: dict[Path, Path] = field(default_factory=dict)
    """The symlinks that lead to them."""

    def copy(self) -> "Mounts":
        return Mounts(dict(self.entries), dict(self.links))

    def add(self, kind: Kind, *paths: Path, source: Path | None = None) -> None:
        """Replaces what was said of these paths. Those that do not exist are left out."""
        for path in paths:
            if os.path.exists(path):
                self.entries[self.follow(path)] = Mount(kind, source)

    def show(self, *paths: Path) -> None:
        """Makes these readable, unless something else was said of them."""
        for path in paths:
            if os.path.exists(path):
                self.entries.setdefault(self.follow(path), Mount(Kind.SHOWN))

    def follow(self, path: Path) -> Path:
        """The real path of one that exists. Notes each symlink on the way."""
        real = Path("/")
        for part in path.parts[1:]:
            step = real.parent if part == ".." else real / part
            if step.is_symlink():
                self.links[step] = step.readlink()
                step = self.follow(real / self.links[step])
            real = step
        return real

    def above(self, path: Path) -> Path:
        """The path of the entry that decides."""
        return next(up for up in (path, *path.parents) if up in self.entries)

    def at(self, path: Path) -> Mount:
        return self.entries[self.above(path)]

    def needed(self) -> "Mounts":
        """Without what changes nothing, and with each folder before what is in it."""
        kept = Mounts()
        for path in sorted(self.entries, key=lambda path: len(path.parts)):
            mount = self.entries[path]
            if not (kept.entries and _adds_nothing(mount, kept.at(path.parent))):
                kept.entries[path] = mount
        kept.links = {path: to for path, to in self.links.items() if not kept.has(path)}
        return kept

    def has(self, path: Path) -> bool:
        """Whether the mount above the path shows something of that name."""
        above = self.above(path.parent)
        if source := self.entries[above].source:
            return os.path.lexists(source / path.relative_to(above))
        return not self.entries[above].hides


def _adds_nothing(mount: Mount, above: Mount) -> bool:
    if mount.kind == Kind.SHOWN:
        return not above.hides
    can_be_written = above in (Mount(Kind.DISCARDING), Mount(Kind.WRITABLE))
    return can_be_written and mount == Mount(Kind.DISCARDING)
