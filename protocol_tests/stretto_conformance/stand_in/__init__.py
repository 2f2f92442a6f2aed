"""An A2A agent for testing callers. It is correct, but for the faults that it is given."""

from stretto_conformance.stand_in.app import StandIn
from stretto_conformance.stand_in.faults import FAULTS, PROBES

__all__ = ["FAULTS", "PROBES", "StandIn"]
