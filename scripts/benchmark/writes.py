"""Point reads with 5% single-row writes to the same table: hits against a perfect row cache.

Hits are counted from the statement log, over a seeded trace that starts cold.
"""

import random
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from harness import Client, Server

from .contest import stock
from .measure import CLIENTS, Setup, print_table, spread

KEYS, WRITES_PERCENT, ZIPF_EXPONENT = 10_000, 5, 0.99
STEPS_A_SECOND = 15_000
READ, WRITE = "SELECT k, c FROM sbtest1 WHERE id = ?", "UPDATE sbtest1 SET k = k + 1 WHERE id = ?"


class Step(NamedTuple):
    sql: str
    key: int


def make_trace(seed: int, length: int) -> list[Step]:
    chance, keys = random.Random(seed), range(1, KEYS + 1)
    return [Step(WRITE if chance.randrange(100) < WRITES_PERCENT else READ, key)
            for key in chance.choices(keys, [key ** -ZIPF_EXPONENT for key in keys], k=length)]


def perfect_hits(trace: list[Step]) -> int:
    """The hits of an unbounded cache that drops a row only when that row is written."""
    cached: set[int] = set()
    hits = 0
    for sql, key in trace:
        if sql == WRITE:
            cached.discard(key)
        else:
            hits += key in cached
            cached.add(key)
    return hits


def reads_that_reach(setup: Setup, server: Server, trace: list[Step]) -> int:
    with setup.cistern(server) as proxy, ThreadPoolExecutor(CLIENTS) as threads:
        clients = [proxy.connect(prepared=True) for _ in range(CLIENTS)]
        proxy.warm(clients[0], READ, 0)
        log, steps = server.watch(), iter(trace)

        def play(client: Client) -> None:
            for sql, key in steps:
                client.run(sql, key)

        list(threads.map(play, clients))
        return log.runs(READ.partition("?")[0])


def hit_rows(setup: Setup, server: Server) -> list[list[str]]:
    perfect, actual = [], []
    for number in setup.each_round("Hits among writes"):
        trace = make_trace(number, STEPS_A_SECOND * setup.seconds)
        reads = sum(step.sql == READ for step in trace)
        perfect.append(100 * perfect_hits(trace) / reads)
        actual.append(100 - 100 * reads_that_reach(setup, server, trace) / reads)
    return [
        [f"A perfect cache's hits in {STEPS_A_SECOND * setup.seconds:,} statements, % of reads", spread(perfect, 1)],
        ["Cistern's hits, % of reads", spread(actual, 1)],
        ["Cistern's hits, % of the perfect cache's", spread([100 * a / p for a, p in zip(actual, perfect)], 1)],
    ]


def measure(setup: Setup) -> None:
    with setup.database(statement_log=True) as server:
        stock(server, KEYS)
        title = f"{WRITES_PERCENT}% writes: {KEYS:,} keys, Zipf {ZIPF_EXPONENT}, {CLIENTS} clients, prepared"
        print_table(title, server, [["Measure", "Result"], *hit_rows(setup, server)])
