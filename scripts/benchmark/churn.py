"""The hits that a fleet of ten keeps while a member that is not writing is killed every 5 s."""

import time
from contextlib import ExitStack

from harness import Cistern, RedisServer, Server
from history import History

from .measure import Setup, print_table

SIZE, KEYS, KILLS, INTERVAL = 10, 100, 6, 5
READ = "SELECT stock FROM shelf WHERE id = ?"


def hit_rate(server: Server, redis: RedisServer, mode: str, kills: bool) -> tuple[float, int]:
    """Of reads at a steady pace over the survivors. Also gives how many reads of a written row broke the promise."""
    flags = ["--threads", "1", "--redis", f"{redis.url()}?prefix={mode}{kills}", "--consistency", mode]
    with ExitStack() as running:
        def start() -> Cistern:
            proxy = running.enter_context(Cistern(server, flags=flags))
            proxy.warm(proxy.connect(), READ, 0)
            return proxy

        survivors, doomed = [start() for _ in range(SIZE - 1)], start()
        clients = [proxy.connect() for proxy in survivors]
        for key in range(KEYS):
            clients[0].run(READ, key)
        log, reads = server.watch(), 0
        with History("counter", survivors[0], survivors[1:3]) as history:
            for _ in range(KILLS):
                if kills:
                    doomed.kill()
                    doomed = running.enter_context(Cistern(server, flags=flags))
                end = time.monotonic() + INTERVAL
                while time.monotonic() < end:
                    clients[reads % len(clients)].run(READ, reads % KEYS)
                    reads += 1
                    time.sleep(0.001)
    return 1 - log.runs("FROM shelf") / reads, len(history.stale_reads(0.1 if mode == "bounded" else 0))


def measure(setup: Setup) -> None:
    with setup.database(statement_log=True) as server, RedisServer() as redis:
        server.connect().script(
            *(f"CREATE TABLE {table} (id int PRIMARY KEY, stock int)" for table in ("shelf", "counter")),
            "INSERT INTO counter VALUES (1, 0)",
            "INSERT INTO shelf VALUES " + ", ".join(f"({key}, 0)" for key in range(KEYS)))
        rows = [["Mode", "Hits, undisturbed", "Hits, with kills", "Reads that broke the promise"]]
        for mode in ("bounded", "strict"):
            rates, stale = zip(*(hit_rate(server, redis, mode, kills) for kills in (False, True)))
            rows.append([mode, *(f"{rate:.1%}" for rate in rates), str(sum(stale))])
        print_table("Churn", server, rows)
