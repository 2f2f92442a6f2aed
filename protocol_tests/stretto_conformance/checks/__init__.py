"""Every check, in the order in which they run."""

from stretto_conformance.check import Check
from stretto_conformance.checks import (
    bindings,
    capabilities,
    cards,
    errors,
    listing,
    pauses,
    push,
    readiness,
    security,
    streams,
    tasks,
)

_AREAS = (cards, bindings, errors, capabilities, tasks, pauses, listing, streams, push, security)

CHECKS = tuple(
    value
    for area in (*_AREAS, readiness)
    for value in vars(area).values()
    if isinstance(value, Check)
)
