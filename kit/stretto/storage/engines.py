"""How connections to SQLite and PostgreSQL are set up, and what their errors mean."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc

from stretto.storage.errors import StorageUnavailable

SQLITE_BUSY_SECONDS = 10
POSTGRES_OPTIONS: dict[str, Any] = {"connect_timeout": 5, "keepalives_idle": 10}
# Both are shorter than a lease, so a frozen replica's locks are gone before its work is taken
# over; and a waiter outlasts the frozen holder.
_POSTGRES_TIMEOUTS = "SET idle_in_transaction_session_timeout = '4s'; SET lock_timeout = '6s'"
_CONTENTION = {"40001", "40P01", "55P03"}  # serialization failure, deadlock, lock timeout
_SQLITE_MISTAKE = sqlite3.SQLITE_ERROR  # bad SQL, which sqlite3 also calls an OperationalError


def open_engine(url: URL, *, read_only: bool) -> Engine:
    """An engine whose transactions each see one snapshot if `read_only`, and else may write."""
    return _sqlite(url, read_only) if url.drivername == "sqlite" else _postgres(url, read_only)


def _sqlite(url: URL, read_only: bool) -> Engine:
    if url.database in (None, "", ":memory:"):
        raise ValueError("A SQLite database needs a file, as in sqlite:///tasks.db.")
    Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(url, connect_args={"timeout": SQLITE_BUSY_SECONDS}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}").close()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads first and writes later would fail at once when it is busy.
        connection.connection.execute("BEGIN" if read_only else "BEGIN IMMEDIATE")

    return engine


def _postgres(url: URL, read_only: bool) -> Engine:
    engine = create_engine(
        url,
        connect_args=POSTGRES_OPTIONS,
        isolation_level="REPEATABLE READ" if read_only else "READ COMMITTED",
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(_POSTGRES_TIMEOUTS)
        connection.commit()

    return engine


def is_contention(error: BaseException) -> bool:
    """Whether a transaction lost to another, and may succeed if it is run again."""
    return isinstance(error, exc.DBAPIError) and getattr(error.orig, "sqlstate", "") in _CONTENTION


def is_outage(error: BaseException) -> bool:
    """Whether the fault lies with the database rather than with what was asked of it."""
    if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
        return True
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.OperationalError):
        return cause.sqlite_errorcode != _SQLITE_MISTAKE
    return isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError)


@contextmanager
def reporting_outages(url: URL) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_outage(error):
            raise
        place = url.set(query={}).render_as_string(hide_password=True)
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise StorageUnavailable(
            f"The database {place} cannot be used: {cause}. Nothing acknowledged is lost. "
            "Check that it is running and that its disk has room."
        ) from error
