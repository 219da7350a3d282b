"""Shows Cistern in front of throwaway PostgreSQL and MariaDB servers."""

import argparse
import signal
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from statistics import median
from threading import Barrier
from typing import Any

from harness import SERVERS, Cistern, Endpoint, RedisServer, Server, exit_on_signals, run
from harness.tools import shell

from .shop import ORDERS, PRODUCT, PRODUCTS, Application, best_sellers, stock_shop

NAMES = {"postgres": ("PostgreSQL", "psql", "psycopg2"), "mysql": ("MariaDB", "mariadb", "PyMySQL")}
CROWD = 100


def require(promise_kept: bool, failure: str) -> None:
    if not promise_kept:
        sys.exit(f"The demo failed: {failure}.")


def show_reads_and_a_write(proxy: Cistern) -> None:
    server = proxy.server
    print(f"\n  {NAMES[server.engine][1]}, through Cistern:")

    def send(sql: str) -> str:
        log = server.watch()
        answer = run(shell(server, proxy), sql).strip().replace("\t", ", ")
        print(f"    {sql:<52}{answer:<20}{'ran on the database' if log.runs(sql) else 'from the cache'}")
        return answer

    send(PRODUCT)
    send(PRODUCT)
    send("UPDATE products SET price = 9.99 WHERE id = 7")
    require(send(PRODUCT).endswith("9.99"), "a read missed the write before it")
    send(PRODUCT)


def median_milliseconds(target: Endpoint, sql: str, repeats: int) -> float:
    with closing(Application(target)) as application:
        def timed() -> float:
            start = time.perf_counter()
            application.read(sql)
            return (time.perf_counter() - start) * 1000

        return median(timed() for _ in range(repeats))


def show_timings(proxy: Cistern) -> None:
    print(f"\n  {NAMES[proxy.engine][2] + ', median time of a read:':<42}{'direct':>10}{'cached':>13}")
    for label, sql, repeats in (("one product", PRODUCT, 1001), ("best sellers", best_sellers(5), 21)):
        direct, cached = (median_milliseconds(target, sql, repeats) for target in (proxy.server, proxy))
        print(f"    {label:<40}{direct:7.3f} ms{cached:10.3f} ms{direct / cached:9.1f} times as fast")


def stampede(label: str, targets: Sequence[Endpoint], server: Server, sql: str) -> tuple[int, list[Any]]:
    """Returns how often the database ran `sql`, and what each client got."""
    with ExitStack() as connections, ThreadPoolExecutor(CROWD) as threads:
        crowd = [connections.enter_context(closing(Application(targets[n % len(targets)]))) for n in range(CROWD)]
        together = Barrier(CROWD, timeout=60)

        def ask(application: Application) -> list[Any]:
            together.wait()
            return application.read(sql)

        log, start = server.watch(), time.perf_counter()
        answers = list(threads.map(ask, crowd))
        seconds, runs = time.perf_counter() - start, log.runs(sql)
    print(f"    {label:<20}all answered in {seconds:5.2f} s; queries run by the database: {runs}")
    return runs, answers


def show_stampede(proxies: list[Cistern]) -> None:
    server = proxies[0].server
    print(f"\n  {CROWD} clients ask at once for a report that is not cached:")
    _, expected = stampede("direct", [server], server, best_sellers(10))
    runs, answers = stampede(f"through {len(proxies)} Cisterns" if proxies[1:] else "through Cistern", proxies, server,
                             best_sellers(10))
    require(answers == expected, "Cistern's answers differ from the database's")
    require(runs == 1, "the stampede should have cost one query")


def show(engine: str, running: ExitStack, redis: RedisServer | None) -> list[Cistern]:
    print(f"\n==> Starting {NAMES[engine][0]} with {PRODUCTS} products and {ORDERS:,} orders, and Cistern before it")
    server = running.enter_context(SERVERS[engine]())
    stock_shop(server)
    flags = ["--redis", redis.url()] if redis else []
    proxies = [running.enter_context(Cistern(server, flags=flags, console=True)) for _ in range(3 if redis else 1)]
    for proxy in proxies:
        with proxy.connect() as client:
            proxy.warm(client, "SELECT count(*) FROM products")  # Hits begin once the catalog is loaded.
    print("    One rule caches every read. What ran on the database is counted from its own statement log.")
    print(f"    The dashboard is at http://127.0.0.1:{proxy.http_port} (admin, secret); --stay keeps it up.")
    show_reads_and_a_write(proxy)
    show_timings(proxy)
    show_stampede(proxies)
    return proxies


def stay(proxies: list[Cistern]) -> None:
    print("\n==> Everything stays up until you press Ctrl-C")
    for proxy in proxies:
        client = (f"psql {proxy.url()}" if proxy.engine == "postgres"
                  else f"mariadb --skip-ssl -h 127.0.0.1 -P {proxy.port} -u app -psecret shop")
        print(f"\n  {NAMES[proxy.engine][0]}\n    through Cistern  {proxy.url()}\n"
              f"    direct           {proxy.server.url()}\n    statement log    {proxy.server.log_path}\n"
              f"    console          {proxy.consoles[proxy.engine].url()}\n"
              f"    dashboard        http://127.0.0.1:{proxy.http_port}  (admin, secret)\n"
              f"    try              {client}")
    with suppress(KeyboardInterrupt):
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--stay", action="store_true", help="keep everything up, and print the connection strings")
    parser.add_argument("--fleet", action="store_true", help="three instances for each database, on one Redis")
    options = parser.parse_args()
    exit_on_signals()
    with ExitStack() as running:
        redis = running.enter_context(RedisServer()) if options.fleet else None
        proxies = [proxy for engine in SERVERS for proxy in show(engine, running, redis)]
        if options.stay:
            stay(proxies)
    print("\n==> Stopped the servers and removed their files")


try:
    main()
except KeyboardInterrupt:
    sys.exit(130)
