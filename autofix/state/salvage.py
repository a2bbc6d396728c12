"""Tells a damaged SQLite file, and saves the rows that can still be read."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

_PAGE = 4096


def is_damaged(path: Path) -> bool:
    """Raises if it cannot be opened for another reason, such as its permissions."""
    if not path.exists():
        return False
    if not (size := path.stat().st_size) or size % _PAGE:
        return True
    try:
        with closing(sqlite3.connect(path, 60)) as database:
            return bool(database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return True
        raise


def move_aside(path: Path) -> Path:
    aside = path.with_name(f"{path.name}.damaged")
    for suffix in ("-shm", "-wal", ""):
        Path(f"{aside}{suffix}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def copy_rows(damaged: Path, database: sqlite3.Connection) -> None:
    size = damaged.stat().st_size
    os.truncate(damaged, size - size % _PAGE)  # SQLite would fill up the rest with zeros.
    tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
    with suppress(sqlite3.Error), closing(sqlite3.connect(damaged)) as source:
        source.execute("PRAGMA writable_schema = ON")  # Else it refuses a file that is too short.
        database.execute("BEGIN")
        for (table,) in tables:
            with suppress(sqlite3.Error):
                for row in source.execute(f"SELECT * FROM {table}"):
                    database.execute(
                        f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row
                    )
        database.execute("COMMIT")
