"""With 5,000 tables: the time from start to first hit, and what one ALTER TABLE costs."""

import sys
import time
from collections import defaultdict

from harness import Cistern, Client, Server, eventually

from .measure import Setup, print_table, spread

TABLES, BYSTANDERS = 5000, 200


def create_tables(server: Server) -> None:
    print(f"==> Creating {TABLES:,} tables", file=sys.stderr)
    with server.connect() as owner:
        owner.script(*(f"CREATE TABLE t{n} (id int PRIMARY KEY, name varchar(40), stock int)" for n in range(TABLES)))


def read_of(number: int) -> str:
    return f"SELECT name FROM t{number} WHERE id = 1"


def wait_for_hit(proxy: Cistern, client: Client, number: int) -> None:
    eventually(lambda: proxy.runs(client, read_of(number)) == 0, f"a hit on t{number}", timeout=120)


def play_round(setup: Setup, server: Server, number: int) -> dict[str, float]:
    others = range(1, TABLES, TABLES // BYSTANDERS)
    launched = time.perf_counter()
    with setup.cistern(server) as proxy:
        client = proxy.connect()
        wait_for_hit(proxy, client, 0)
        first_hit = time.perf_counter()
        for other in others:
            wait_for_hit(proxy, client, other)

        def others_kept() -> float:
            return 100 * sum(proxy.runs(client, read_of(other)) == 0 for other in others) / len(others)

        altering = time.perf_counter()
        client.run(f"ALTER TABLE t0 ADD extra{number} int")
        altered = time.perf_counter()
        kept_at_once = others_kept()
        wait_for_hit(proxy, client, 0)
        hit_again = time.perf_counter()
        return {
            "From launch to the first hit, ms": 1000 * (first_hit - launched),
            "ALTER TABLE through Cistern, ms": 1000 * (altered - altering),
            f"Hits on {len(others)} other tables straight after it, %": kept_at_once,
            "From the ALTER, through those reads, to a hit on its table, ms": 1000 * (hit_again - altered),
            "Hits on the other tables after that, %": others_kept(),
            "Cistern's peak memory, MB": proxy.process.peak_memory() / 2 ** 20,
        }


def measure(setup: Setup) -> None:
    with setup.database(statement_log=True) as server:
        create_tables(server)
        samples = defaultdict(list)
        for number in setup.each_round("Many tables"):
            for name, value in play_round(setup, server, number).items():
                samples[name].append(value)
        rows = [[name, spread(values, 0)] for name, values in samples.items()]
        print_table(f"{TABLES:,} tables", server, [["Measure", "Result"], *rows])
