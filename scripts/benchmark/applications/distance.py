"""Puts a server a round trip away, with the relay in delay.py."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Self

from harness import Client, Endpoint, Process, Server, free_port
from harness.sockets import accepts_connections

from ..measure import Setup
from . import delay

ROUND_TRIP = 0.001


class Distant(Endpoint):
    """Runs inside a `with` block. `record` is complete once that has ended."""

    def __init__(self, server: Server, hold: float, record: Path) -> None:
        super().__init__(server.engine, free_port())
        self.record = record
        self._command = [sys.executable, "-I", delay.__file__, str(self.port), str(server.port), str(hold), str(record)]

    def __enter__(self) -> Self:
        self._process = Process(self._command, self.record.with_suffix(".log"))
        self._process.wait_until(lambda: accepts_connections(self.port), "the delaying relay to listen")
        return self

    def __exit__(self, *_: object) -> None:
        self.close_clients()
        if self._process.stop() != 0:
            raise RuntimeError(f"the delaying relay failed:\n{self._process.output()}")

    @contextmanager
    def measured(self) -> Iterator[None]:
        """Only in this block is the traffic delayed, and marked to be counted."""
        self._process.send_signal(signal.SIGUSR1)
        yield
        self._process.send_signal(signal.SIGUSR2)


def ping(client: Client) -> float:
    start = time.perf_counter()
    client.run("SELECT 1")
    return time.perf_counter() - start


def added_round_trip(setup: Setup, server: Server, hold: float) -> float:
    """How many seconds longer a trivial query takes through the relay."""
    with setup.pinned(Distant(server, hold, server.directory / "pings")) as distant, distant.measured():
        with server.connect() as near, distant.connect() as far:
            return median(ping(far) for _ in range(200)) - median(ping(near) for _ in range(200))


def calibrate(setup: Setup, server: Server) -> tuple[float, float]:
    """The hold that leaves room for the relay's own time, and the round trip that it was then seen to add."""
    overhead = added_round_trip(setup, server, ROUND_TRIP) - ROUND_TRIP
    hold = max(0, ROUND_TRIP - overhead)
    return hold, added_round_trip(setup, server, hold)
