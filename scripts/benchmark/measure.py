"""Cores, CPU time, rounds and tables: what the scenarios share."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypeVar

from harness import CACHE_EVERYTHING, SERVERS, USERS, Cistern, Server

T = TypeVar("T")

CLIENTS = 16
NO_CACHE = '[[rule]]\nname = "none"\ncache = false\n'
ROOMY: dict[str, dict[str, object]] = {"postgres": {"max_connections": 600}, "mysql": {"max-connections": 600}}


@dataclass(frozen=True)
class Setup:
    """This process and its loads run on one core. What starts through `pinned` runs on another."""

    engine: str
    rounds: int
    seconds: int
    server_core: int
    hits_only: bool
    charts: Path | None
    others: Sequence[Sequence[int]]  # The port and the process id of each further proxy.
    database_port: int | None

    @contextmanager
    def pinned(self, service: AbstractContextManager[T]) -> Iterator[T]:
        with ExitStack() as running:
            load_cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, {self.server_core})
            try:
                started = running.enter_context(service)
            finally:
                os.sched_setaffinity(0, load_cores)
            yield started

    def database(self, statement_log: bool = False, change_feed: bool = False) -> AbstractContextManager[Server]:
        kind = SERVERS[self.engine]
        server = kind({**ROOMY[self.engine], **(kind.CHANGE_FEED if change_feed else {})}, statement_log)
        server.address = self.database_port or server.address
        return self.pinned(server)

    def cistern(self, server: Server, rules: str = CACHE_EVERYTHING, flags: Sequence[str] = (), console: bool = True,
                wrapper: Sequence[str] = ()) -> AbstractContextManager[Cistern]:
        # Contenders run side by side on one database, and take turns with the load.
        flags = flags if "--consistency" in flags else ["--consistency", "ttl", *flags]
        return self.pinned(Cistern(server, rules, flags if "--threads" in flags else ["--threads", "1", *flags],
                                   console=console, users=USERS if "--pool-size" in flags else None, wrapper=wrapper))

    def each_round(self, what: str) -> Iterator[int]:
        for number in range(self.rounds):
            print(f"==> {what}, {self.engine}: round {number + 1} of {self.rounds}", file=sys.stderr)
            yield number


def alternating(items: Sequence[T], round_number: int) -> Sequence[T]:
    """Every other round runs backwards, so that a drift in the machine's speed favours no one."""
    return items[::-1] if round_number % 2 else items


def cpu_seconds(pid: int) -> float:
    """User and system time of a process and all its threads and descendants, those that have ended included."""
    children_before = children(pid)
    total = time.clock_gettime(~pid << 3 | 2)  # The id that clock_getcpuclockid() gives.
    reaped_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    total += sum(map(int, reaped_ticks)) / os.sysconf("SC_CLK_TCK")
    for child in children_before:
        with suppress(OSError):
            total += cpu_seconds(child)
    # A child that was reaped meanwhile may have been counted twice, or not at all.
    return total if children(pid) == children_before else cpu_seconds(pid)


def children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def spread(samples: Sequence[float], digits: int = 2) -> str:
    middle, low, high = (f"{value:,.{digits}f}" for value in (median(samples), min(samples), max(samples)))
    return middle if low == high else f"{middle} ({low} to {high})"


def percentile(samples: Sequence[float], share: int) -> float:
    return sorted(samples)[len(samples) * share // 100]


def many_rules(count: int) -> str:
    """Only the last matches."""
    return "".join(f'[[rule]]\nname = "r{n}"\npattern = "from r{n} "\n' for n in range(count - 1)) + CACHE_EVERYTHING


def print_table(title: str, server: Server, rows: Sequence[Sequence[str]]) -> None:
    """The first row is the heading."""
    with server.connect() as client:
        version = client.value("SHOW server_version" if server.engine == "postgres" else "SELECT version()")
    widths = [max(map(len, column)) for column in zip(*rows)]
    print(f"\n## {title} ({server.engine} {str(version).split()[0]})\n")
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
