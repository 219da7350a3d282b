"""Draws schemas, reads and writes, and checks that each write evicts every read whose answer it changes."""

from .trial import Options, Stale, Tally, run_trial

__all__ = ["Options", "Stale", "Tally", "run_trial"]
