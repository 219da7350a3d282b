"""Plays seeded random statements through Cistern and against a twin database, and compares every answer."""

from .player import Difference, Tally
from .rig import Rig
from .script import Options

__all__ = ["Difference", "Options", "Rig", "Tally"]
