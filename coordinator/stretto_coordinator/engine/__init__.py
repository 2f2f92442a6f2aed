"""Drives runs: commits what `decide` returns, then performs its effects."""
