"""How a check ends, unless it passes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stretto_conformance.exchanges import Exchange


class Failed(Exception):
    """The agent broke the rule. The evidence is `exchange`, or else the latest one."""

    def __init__(self, finding: str, exchange: "Exchange | None" = None) -> None:
        super().__init__(finding)
        self.exchange = exchange


class Skipped(Exception):
    """The rule could not be put to the test."""


def expect(holds: object, finding: str, exchange: "Exchange | None" = None) -> None:
    if not holds:
        raise Failed(finding, exchange)


def require(holds: object, reason: str) -> None:
    if not holds:
        raise Skipped(reason)
