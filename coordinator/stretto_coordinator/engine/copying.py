"""Copies files from other agents into the store, since their URLs will not last."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass

import httpx

from stretto.contract import FailureClass
from stretto.network import AddressRefused, Network
from stretto.network.replies import ReplyTooLarge
from stretto.reports import FilePart
from stretto.storage.errors import StorageUnavailable, TooLarge
from stretto_coordinator.ledger.artifacts import Artifacts
from stretto_coordinator.workflow.files import File, stored

FETCH_TRIES = 4
FETCHES_AT_ONCE = 8
STORAGE_RETRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class CopyFailed(Exception):
    def __init__(self, failure: FailureClass, file: FilePart, why: str) -> None:
        super().__init__(f"The file {file.name!r} {why}")
        self.failure = failure


@dataclass(frozen=True, slots=True)
class Copier:
    network: Network
    artifacts: Artifacts

    async def copy(self, tenant: str, parts: Sequence[FilePart]) -> tuple[File, ...]:
        files: list[File] = []
        for at in range(0, len(parts), FETCHES_AT_ONCE):
            some = parts[at : at + FETCHES_AT_ONCE]
            files += await asyncio.gather(*(self._copy(tenant, part) for part in some))
        return tuple(files)

    async def _copy(self, tenant: str, part: FilePart) -> File:
        tries = 0
        while True:
            try:
                digest = await self._store(tenant, part)
                break
            except StorageUnavailable as error:
                # Our own fault, so it costs the agent no attempt.
                logger.warning("A file is waiting to be stored. %s", error)
                await asyncio.sleep(STORAGE_RETRY_SECONDS)
            except (TooLarge, ReplyTooLarge):
                why = f"is over the limit of {self.artifacts.limit:,} bytes"
                raise CopyFailed(FailureClass.CONTRACT, part, why) from None
            except AddressRefused as error:
                raise CopyFailed(FailureClass.REFUSED, part, f"was not fetched. {error}") from None
            except httpx.HTTPError as error:
                if (tries := tries + 1) == FETCH_TRIES:
                    why = f"could not be fetched: {str(error) or type(error).__name__}"
                    raise CopyFailed(FailureClass.TRANSIENT, part, why) from None
                await asyncio.sleep(tries / 2)
        if part.sha256 not in (None, digest):
            raise CopyFailed(FailureClass.TRANSIENT, part, "does not match its digest")
        return stored(part.name, digest, part.media_type, part.label)

    async def _store(self, tenant: str, part: FilePart) -> str:
        if part.url is None:
            return (await self.artifacts.put_many(tenant, [part.content or b""]))[0].digest
        async with aclosing(self.network.download(part.url, limit=self.artifacts.limit)) as body:
            return (await self.artifacts.put(tenant, body)).digest
