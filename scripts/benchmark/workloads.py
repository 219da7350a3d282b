"""Throughput and CPU beside the database's own: large queries and results, pipelines, TLS, writes and joins.

Cistern shares the database's core, so a ratio under 1 is what it costs where caching cannot help.
"""

from contextlib import ExitStack

from harness import Server, scratch_directory
from harness.certificates import Authority

from . import peers
from .contest import (POINT_READ, POINT_WRITE, Contender, Load, mix, pgbench, play, ratios, start_peer, stock,
                      sysbench_load)
from .measure import Setup, print_table, spread

ZIPF = 0.99
ORM_READ = "SELECT " + ", ".join(f"sbtest1.k AS shop_product_attribute_{n:02}" for n in range(50)) + \
    " FROM sbtest1 WHERE sbtest1.id = ? LIMIT 21"
LARGE_READ = "SELECT repeat(c, 9) FROM sbtest1 WHERE id > ?"
# Otherwise glibc gives each large result's memory back, and the client spends most of its time on page faults.
KEEP_HEAP = {"MALLOC_TOP_PAD_": str(64 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}
SYSBENCH_MIXES = {f"sysbench {name}": sysbench_load(name, "--table-size=10000", "--rand-type=uniform")
                  for name in ("oltp_read_only", "oltp_read_write")}
# Seconds. Those mixes read every row alike, and take this long to have read most of them once.
LONG_WARM_UP = 10
ORDER_TOTAL = "SELECT sum(l.qty * p.price) FROM line l JOIN products p ON p.id = l.product_id WHERE l.order_id = ?"


def stock_orders(server: Server) -> None:
    key = "serial" if server.engine == "postgres" else "int AUTO_INCREMENT"
    server.connect().script(
        "CREATE TABLE products (id int PRIMARY KEY, price int)",
        f"CREATE TABLE line (id {key} PRIMARY KEY, order_id int, product_id int, qty int)",
        "CREATE INDEX line_order ON line (order_id)",
        "INSERT INTO products SELECT id, k FROM sbtest1 WHERE id <= 1000",
        "INSERT INTO line (order_id, product_id, qty) SELECT a.id, (a.id * b.id) % 1000 + 1, 1"
        " FROM products a, products b WHERE b.id <= 50",
        "ANALYZE line, products" if server.engine == "postgres" else "ANALYZE TABLE line, products")


def loads(server: Server) -> dict[str, Load]:
    def points(percent: int) -> Load:
        return mix(keys=10_000, exponent=ZIPF, write=POINT_WRITE, writes_percent=percent)

    def orders(write: str) -> Load:
        return mix(ORDER_TOTAL, exponent=ZIPF, write=write, writes_percent=5)

    point = POINT_READ.replace("?", ":id")
    return {
        "A 2 KB ORM query, as text": mix(ORM_READ, prepared="off"),
        "100 KB results": mix("SELECT c FROM sbtest1 WHERE id <= 780 + ?", keys=10, prepared="off"),
        "10 MB results": mix(LARGE_READ, 2, keys=2, prepared="off"),
        "The same, to a client that keeps its heap": mix(LARGE_READ, 2, KEEP_HEAP, keys=2, prepared="off"),
        **({"Pipelines of 10": pgbench(server, "\\startpipeline\n" + f"{point};\n" * 10 + "\\endpipeline", "prepared"),
            "TLS to Cistern alone": pgbench(server, point, "simple", sslmode="prefer")}
           if server.engine == "postgres" else {}),
        **{f"Point reads, {percent}% writes": points(percent) for percent in (0, 1, 5, 20)},
        "Point reads, 20% writes to their column": mix(POINT_READ.replace(" c ", " k, c "), keys=10_000, exponent=ZIPF,
                                                       write=POINT_WRITE, writes_percent=20),
        "Order totals, 5% updates by key": orders("UPDATE line SET qty = qty + 1 WHERE id = ?"),
        "Order totals, 5% inserts": orders("INSERT INTO line (order_id, product_id, qty) VALUES (?, 7, 1)"),
        **SYSBENCH_MIXES,
    }


def measure(setup: Setup) -> None:
    with setup.database() as server, scratch_directory() as directory, ExitStack() as running:
        stock(server, 10_000)
        stock_orders(server)
        certificate = ["--tls-cert", str(Authority(directory).issue("cistern"))]
        plain = running.enter_context(setup.cistern(server))
        secure = running.enter_context(setup.cistern(server, flags=certificate))
        pgpool = start_peer(setup, server, running, peers.pgpool) if server.engine == "postgres" else None
        rows = [["Load", "The database, a second", "Through Cistern, times that", "Cistern's CPU, µs", "Hits, %",
                 "Through Pgpool-II"]]
        for name, load in loads(server).items():
            proxy = secure if "TLS" in name else plain
            direct, cached = contenders = [Contender(name, server, load), Contender(name, proxy, load)]
            if pgpool and "TLS" not in name:
                contenders.append(Contender(name, pgpool, load))
            admin = proxy.admin()
            admin.run("FLUSH CACHE")
            if name in SYSBENCH_MIXES:
                load(proxy, LONG_WARM_UP)
            admin.run("RESET STATS")
            play(setup, server, name, contenders)
            hits = admin.value("SELECT coalesce(hit_rate, 0) FROM rule_stats")
            admin.close()
            rows.append([name, spread(direct.rates, 0), spread(ratios(cached.rates, direct.rates)),
                         spread(cached.own_cpu, 1), str(hits),
                         "".join(spread(ratios(each.rates, direct.rates)) for each in contenders[2:])])
        print_table("Workloads", server, rows if pgpool else [row[:-1] for row in rows])
