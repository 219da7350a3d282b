"""50 clients on a one-second query through many expiries, under each cure, alone and as a fleet of three.

A relay holds the query for a second on its way to the database. All variants run at once, each in its own process.
"""

import os
import random
import socket
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack

from harness import USERS, Cistern, Endpoint, RedisServer, Server
from harness.relay import Relay

from . import charts
from .contest import stock
from .measure import Setup, percentile, print_table

CROWD, SECONDS, PAUSE = 50, 60, 0.2
READ = "SELECT count(*) AS slow_report FROM sbtest1"
TTL = 'ttl = "6s"\n'
CURES = {"TTL": TTL, "Soft expiry": TTL + 'stale_while_revalidate = "1m"', "Refresh": TTL + "refresh = true"}
VARIANTS = {"No cache": ("cache = false", 1), "Never expires": ('ttl = "1h"', 1),
            **{name + suffix: (rule, size) for name, rule in CURES.items()
               for suffix, size in (("", 1), (", fleet", 3))}}


class SlowRelay(Relay):
    def __init__(self, target: Endpoint) -> None:
        super().__init__(target)
        self.queries: list[float] = []

    def forward(self, request: bytes, client: socket.socket, server: socket.socket) -> None:
        if b"slow_report" in request:
            self.queries.append(time.monotonic())
            time.sleep(1)
        super().forward(request, client, server)


def drive(engine: str, ports: list[int], start: float) -> list[tuple[float, float]]:
    """When each read began, in seconds from `start`, and its latency in milliseconds."""
    def keep_reading(number: int) -> list[tuple[float, float]]:
        reads, chance = [], random.Random(number)
        with Endpoint(engine, ports[number % len(ports)]).connect() as client:
            time.sleep(max(0, start - time.monotonic()))
            while (began := time.monotonic()) < start + SECONDS:
                client.run(READ)
                reads.append((began - start, 1000 * (time.monotonic() - began)))
                time.sleep(chance.uniform(0, 2 * PAUSE))
        return reads

    with ThreadPoolExecutor(CROWD) as threads:
        return [read for reads in threads.map(keep_reading, range(CROWD)) for read in reads]


def start_variant(server: Server, running: ExitStack, rule: str, size: int) -> tuple[SlowRelay, list[int]]:
    relay = running.enter_context(SlowRelay(server))
    flags = ["--threads", "1", "--consistency", "ttl",  # The variants run side by side, and only read.
             *(["--redis", running.enter_context(RedisServer()).url()] if size > 1 else [])]
    return relay, [running.enter_context(Cistern(server, f'[[rule]]\nname = "r"\n{rule}\n', flags, users=USERS,
                                                 backend=relay.url("monitor"))).port for _ in range(size)]


def measure(setup: Setup) -> None:
    with setup.database() as server, ExitStack() as running:
        running.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, os.sched_getaffinity(0) | {setup.server_core})
        stock(server)
        started = {name: start_variant(server, running, *variant) for name, variant in VARIANTS.items()}
        start = time.monotonic() + 5
        with ProcessPoolExecutor(len(started)) as processes:
            jobs = {name: processes.submit(drive, setup.engine, ports, start) for name, (_, ports) in started.items()}
        reads = {name: job.result() for name, job in jobs.items()}
        queries = {name: [moment - start for moment in relay.queries] for name, (relay, _) in started.items()}
        later = {name: [took for began, took in each if began > 1.5] for name, each in reads.items()}
        print_table(f"Expiry: {CROWD} clients for {SECONDS} s", server, [
            ["Rule", "Database queries", "Later reads", "Those over 100 ms", "99th percentile, ms"],
            *([name, f"{len(queries[name]):,}", f"{len(took):,}", f"{sum(each > 100 for each in took):,}",
               f"{percentile(took, 99):,.2f}"] for name, took in later.items())])
        if setup.charts and server.engine == "postgres":
            charts.draw_latencies(setup.charts / "expiry.png", reads, queries)
