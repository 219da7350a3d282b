"""Cistern's CPU for statements of 1 MB and 10 MB, and for nesting 10,000 deep.

Each shape comes in two sizes, ten times apart: if the cost is linear, the CPU for each byte does not grow. A database
may refuse the deepest; Cistern must then pass on the same error.
"""

import time

from harness import Cistern, Client, DatabaseError

from .measure import Setup, cpu_seconds, print_table, spread

MB = 1_000_000


def statements() -> dict[str, str]:
    read = "SELECT count(*) FROM item WHERE "
    shapes = {}
    for size in (1, 10):
        shapes[f"A literal of {size} MB"] = read + f"name = '{'x' * size * MB}'"
    for size in (1, 10):
        names = ", ".join(f"'{n:016}'" for n in range(size * MB // 20))
        shapes[f"An IN list of {size} MB"] = read + f"name IN ({names})"
    for depth in (1000, 10_000):
        shapes[f"Parentheses {depth:,} deep"] = read + "(" * depth + "id = 1" + ")" * depth
    for depth in (1000, 10_000):
        shapes[f"Subqueries {depth:,} deep"] = read + "id = " + "(SELECT " * depth + "1" + ")" * depth
    return shapes


def timed_outcome(client: Client, sql: str) -> tuple[str, float]:
    start = time.perf_counter()
    try:
        outcome = f"count {client.value(sql)}"
    except DatabaseError as error:
        outcome = f"error {error.code}"
    return outcome, 1000 * (time.perf_counter() - start)


def measure_one(setup: Setup, proxy: Cistern, name: str, sql: str) -> list[str]:
    cpu, through_times, direct_times = [], [], []
    with proxy.server.connect() as direct, proxy.connect() as through:
        for number in setup.each_round(name):
            unseen = sql.replace("count(*)", f"count(*) AS round_{number}")  # So that no round is a hit.
            expected, direct_time = timed_outcome(direct, unseen)
            before = cpu_seconds(proxy.process.pid)
            outcome, through_time = timed_outcome(through, unseen)
            cpu.append(1000 * (cpu_seconds(proxy.process.pid) - before))
            if outcome != expected:
                raise AssertionError(f"{name}: the database gave {expected}, and Cistern {outcome}")
            direct_times.append(direct_time)
            through_times.append(through_time)
    return [name, expected, spread(cpu), spread([1e6 * each / len(sql) for each in cpu], 1), spread(through_times, 1),
            spread(direct_times, 1)]


def measure(setup: Setup) -> None:
    with setup.database(statement_log=True) as server:
        server.connect().script("CREATE TABLE item (id int PRIMARY KEY, name text)", "INSERT INTO item VALUES (1, 'a')")
        with setup.cistern(server) as proxy:
            proxy.warm(proxy.connect(), "SELECT name FROM item")
            rows = [measure_one(setup, proxy, name, sql) for name, sql in statements().items()]
        heading = ["Statement", "Outcome", "Cistern's CPU, ms", "ns a byte", "Through Cistern, ms", "Direct, ms"]
        print_table("Large statements", server, [heading, *rows])
