"""Sets one mode's traffic against the direct traffic and a perfect cache."""

from collections import Counter
from dataclasses import dataclass

from .application import Application
from .rounds import DIRECT
from .traffic import Traffic


@dataclass(frozen=True)
class Counts:
    commands: float  # For each request, as are the next three.
    connections: float
    hits: float  # The application's reads of tables that did not reach the database.
    perfect_hits: float
    surplus: Counter[str]  # By shape, what a perfect cache that passed on all other commands would not have sent.

    @property
    def share_of_perfect(self) -> float:
        return self.hits / self.perfect_hits if self.perfect_hits else float("nan")


def count(application: Application, traffic: dict[str, Traffic], requests: int) -> dict[str, Counts]:
    direct = traffic[DIRECT]
    perfect, asked = direct.perfect_hits(application), direct.reads().total()
    needed = direct.commands() - perfect
    own_shapes = {call.command.shape for call in direct.calls}

    def counts(seen: Traffic) -> Counts:
        missed = sum(times for shape, times in seen.reads().items() if shape in own_shapes)
        return Counts(seen.commands().total() / requests, seen.connections / requests, (asked - missed) / requests,
                      perfect.total() / requests, seen.commands() - needed)

    return {mode: counts(seen) for mode, seen in traffic.items()}
