"""Plays the same requests in every mode. Each mode has its own server and its own copy of the application."""

import difflib
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from harness import USERS, Cistern, Endpoint, Server

from ..measure import Setup, alternating, cpu_seconds
from .application import Application, Request
from .dice import Dice
from .distance import Distant
from .seeds import copy_of
from .traffic import Traffic

MODES = DIRECT, RELAYED, POOLED = "direct", "relayed", "pooled"
POOL = ["--pool-size", "10"]


@dataclass
class Outcome:
    """Of one mode. The times are milliseconds for each request, in each round."""

    responses: list[str] = field(default_factory=list)  # Those of the warm-up too.
    elapsed: list[float] = field(default_factory=list)
    database_cpu: list[float] = field(default_factory=list)
    cistern_cpu: list[float] = field(default_factory=list)


class Player:
    def __init__(self, running: ExitStack, application: Application, mode: str, server: Server, road: Endpoint) -> None:
        """`road` is the server, or the relay in front of it."""
        self.outcome = Outcome()
        self._watched = [(server.process.pid, self.outcome.database_cpu)]
        if mode != DIRECT:
            pooled = mode == POOLED
            # Not pinned to the server's core: it stays beside the application.
            proxy = running.enter_context(Cistern(server, flags=POOL if pooled else [], backend=road.url("monitor"),
                                                  users=USERS if pooled else None))
            self._watched.append((proxy.process.pid, self.outcome.cistern_cpu))
            road = proxy
        self._dice = Dice(1)
        self._mix: Sequence[Request] = running.enter_context(application.serve(road, self._dice))

    def play(self, requests: int) -> float:
        """Returns the seconds that they took."""
        elapsed = 0.0
        for _ in range(requests):
            [request] = self._dice.choices(self._mix, [each.weight for each in self._mix])
            request.wait()
            start = time.perf_counter()
            self.outcome.responses.append(request.make())
            elapsed += time.perf_counter() - start
        return elapsed

    def take_turn(self, requests: int) -> None:
        before = [cpu_seconds(pid) for pid, _ in self._watched]
        self.outcome.elapsed.append(self.play(requests) / requests * 1000)
        for (pid, samples), start in zip(self._watched, before):
            samples.append((cpu_seconds(pid) - start) / requests * 1000)


@dataclass
class Match:
    """The modes take turns, and in a round each makes the same `turn` requests."""

    setup: Setup
    application: Application
    seed: Server
    turn: int

    @property
    def requests(self) -> int:
        return self.turn * self.setup.rounds

    def nearby(self) -> dict[str, Outcome]:
        with ExitStack() as running:
            servers = self._servers(running)
            outcomes = self._play("on loopback", self._warmed_up(running, servers, roads=servers))
        return outcomes

    def at_a_distance(self, hold: float) -> tuple[dict[str, Outcome], dict[str, Traffic]]:
        records = {mode: self.application.folder / f"{mode}.record" for mode in MODES}
        with ExitStack() as running:
            servers = self._servers(running)
            relays = [running.enter_context(self.setup.pinned(Distant(server, hold, record)))
                      for server, record in zip(servers, records.values())]
            players = self._warmed_up(running, servers, relays)
            for relay in relays:
                running.enter_context(relay.measured())
            outcomes = self._play("at a distance", players)
        return outcomes, {mode: Traffic(self.seed.engine, record) for mode, record in records.items()}

    def _servers(self, running: ExitStack) -> list[Server]:
        return [running.enter_context(self.setup.pinned(copy_of(self.seed))) for _ in MODES]

    def _warmed_up(self, running: ExitStack, servers: Sequence[Server], roads: Sequence[Endpoint]) -> list[Player]:
        players = [Player(running, self.application, *parts) for parts in zip(MODES, servers, roads)]
        for player in players:
            player.play(self.requests // 2)
        return players

    def _play(self, where: str, players: Sequence[Player]) -> dict[str, Outcome]:
        for number in self.setup.each_round(f"{self.application.TITLE} {where}"):
            for player in alternating(players, number):
                player.take_turn(self.turn)
        return {mode: player.outcome for mode, player in zip(MODES, players)}


def differences(application: Application, direct: Outcome, other: Outcome) -> list[str]:
    """A diff for each response that is not the direct one."""
    found = []
    for number, pair in enumerate(zip(direct.responses, other.responses, strict=True), start=1):
        if pair[0] != pair[1]:
            expected, got = (application.steady(response).replace("><", ">\n<").split("\n") for response in pair)
            if expected != got:
                found.append("\n".join(difflib.unified_diff(expected, got, f"response {number}", n=0, lineterm="")))
    return found
