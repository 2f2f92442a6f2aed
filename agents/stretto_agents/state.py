"""SQLite files in which a team keeps what outlives its tasks."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic_settings import BaseSettings, SettingsConfigDict

LOCK_SECONDS = 30


class _Home(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STRETTO_", env_ignore_empty=True)

    home: Path = Path(".stretto")


def in_home(name: str) -> Path:
    folder = _Home().home / "teams"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / name


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Holds the write lock from the start, so that what it read is still true when it commits."""
    with closing(sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        yield db
