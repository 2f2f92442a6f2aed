"""How a run moves. Everything here is pure: no I/O, no clock and no randomness."""
