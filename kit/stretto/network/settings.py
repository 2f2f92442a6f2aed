"""The variables that govern outbound connections."""

from pathlib import Path

from pydantic import PositiveInt

from stretto.settings import Settings


class NetworkSettings(Settings):
    allow_addresses: str = ""
    """Private places that may be called, between commas: networks, host names, `*.suffix`."""

    ca_file: Path | None = None
    """Certificate authorities to trust besides the public ones, in PEM."""

    max_reply_bytes: PositiveInt = 32 << 20
    """The most that one reply or stream may hold, after decompression."""
