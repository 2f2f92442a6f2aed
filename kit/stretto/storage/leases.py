"""Tells live processes from dead ones, so that a survivor can take over their work."""

import asyncio
import logging
import threading
import uuid
from pathlib import Path

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Float,
    MetaData,
    Select,
    String,
    Table,
    delete,
    literal_column,
    select,
)
from sqlalchemy.exc import SQLAlchemyError

from stretto.storage.database import Database
from stretto.storage.errors import AlreadyRunning

__all__ = ["LEASE_SECONDS", "AlreadyRunning", "Lease", "lease_table"]

LEASE_SECONDS = 8.0
RENEWALS_PER_LEASE = 4
_NOW = literal_column("CAST(extract(epoch FROM clock_timestamp()) AS float8)", Float)

logger = logging.getLogger(__name__)


def lease_table(name: str, metadata: MetaData) -> Table:
    return Table(
        name,
        metadata,
        Column("id", String, primary_key=True),
        Column("expires_at", Float, nullable=False),
    )


class Lease:
    """This process's claim to be alive.

    On PostgreSQL it is a row that is renewed by the database's clock. SQLite has one process, which
    holds `lock_file`; every other id is then dead at once.
    """

    def __init__(
        self, db: Database, table: Table, *, lock_file: Path, seconds: float = LEASE_SECONDS
    ) -> None:
        self.id = uuid.uuid4().hex
        self._db = db
        self._table = table
        self._lock_file = lock_file
        self._seconds = seconds
        self._reap = delete(table).where(~self._is_alive()).returning(table.c.id)
        self._released = threading.Event()
        self._holder: threading.Thread | None = None

    async def acquire(self) -> None:
        """Raises `AlreadyRunning` if another process has this SQLite database."""
        if not self._db.is_postgres:
            self._lock()
        await self._db.write(self._renew)
        if self._db.is_postgres:
            # A thread and a connection of its own: a busy loop or writer is not a dead process.
            self._holder = threading.Thread(target=self._hold, name="stretto-lease", daemon=True)
            self._holder.start()

    async def release(self) -> None:
        self._released.set()
        if self._holder:
            await asyncio.to_thread(self._holder.join)
        mine = delete(self._table).where(self._table.c.id == self.id)
        try:
            await self._db.write(lambda connection: connection.execute(mine).close())
        finally:
            if not self._db.is_postgres:
                self._file_lock.release()

    def alive(self) -> Select[str]:
        """The ids of live processes, for use in `owner.not_in(...)`."""
        return select(self._table.c.id).where(self._is_alive())

    async def reap(self) -> list[str]:
        """Forget the dead, and return their ids. Each goes to one caller only."""
        return await self._db.write(lambda connection: list(connection.scalars(self._reap)))

    def _is_alive(self) -> ColumnElement[bool]:
        if self._db.is_postgres:
            return self._table.c.expires_at > _NOW
        return self._table.c.id == self.id

    def _lock(self) -> None:
        from filelock import FileLock, Timeout

        self._file_lock = FileLock(self._lock_file, thread_local=False)
        try:
            self._file_lock.acquire(blocking=False)
        except Timeout:
            raise AlreadyRunning(
                f"Another process is already running on this database: it holds {self._lock_file}. "
                "Stop it, choose another STRETTO_HOME, or set STRETTO_DATABASE_URL to run "
                "several replicas on PostgreSQL."
            ) from None

    def _renew(self, connection: Connection) -> None:
        expiry = {"expires_at": _NOW + self._seconds if self._db.is_postgres else 0.0}
        # An upsert, because a process that was frozen for long has been reaped meanwhile.
        row = self._db.insert(self._table).values(id=self.id, **expiry)
        connection.execute(row.on_conflict_do_update(index_elements=["id"], set_=expiry))

    def _hold(self) -> None:
        while not self._released.wait(self._seconds / RENEWALS_PER_LEASE):
            try:
                with self._db.engine.begin() as connection:
                    self._renew(connection)
            except SQLAlchemyError as error:
                logger.warning("The lease could not be renewed: %s", type(error).__name__)
