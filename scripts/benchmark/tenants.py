"""500 PostgreSQL databases that are each read once a second, and what an idle instance costs a server."""

import time

from harness import Server

from .measure import Setup, cpu_seconds, print_table

DATABASES, TABLES, SECONDS, WRITTEN = 500, 500, 10, 10
READ = "SELECT qty FROM item WHERE id = 1"


def idle_row(setup: Setup, server: Server) -> list[str]:
    def load() -> float:
        time.sleep(5)
        before = cpu_seconds(server.process.pid)
        time.sleep(2 * SECONDS)
        return (cpu_seconds(server.process.pid) - before) / (2 * SECONDS)

    with server.connect() as owner:
        owner.script(*(f"CREATE TABLE t{number} (id int PRIMARY KEY, qty int)" for number in range(TABLES)))
    alone = load()
    with setup.cistern(server):
        return [f"An idle instance with {TABLES} tables: share of the database's core", f"{load() - alone:.3%}"]


def tenant_rows(setup: Setup, server: Server) -> list[list[str]]:
    server.administer("CREATE DATABASE model OWNER app")
    with server.connect(database="model") as owner:
        owner.script(*(f"CREATE TABLE {name} AS SELECT 1 AS id, 1 AS qty" for name in ("item", "visit")))
        owner.script("VACUUM ANALYZE")
    names = [f"tenant{number}" for number in range(DATABASES)]
    server.administer(*(f"CREATE DATABASE {name} TEMPLATE model STRATEGY file_copy" for name in names))
    rows = []
    with setup.cistern(server) as proxy:
        clients = [proxy.connect(database=name) for name in names]

        def play(seconds: int, written: int) -> int:
            most = 0
            for _ in range(seconds):
                end = time.monotonic() + 1
                for client in clients[:written]:
                    client.run("UPDATE visit SET qty = qty + 1")
                for client in clients:
                    client.run(READ)
                most = max(most, server.connections("monitor"))
                time.sleep(max(0.0, end - time.monotonic()))
            return most

        for written in (0, WRITTEN):
            play(SECONDS, written)
            processes = (server.process.pid, proxy.process.pid)
            log, before = server.watch(), [cpu_seconds(pid) for pid in processes]
            most = play(SECONDS, written)
            shares = [(cpu_seconds(pid) - start) / SECONDS for pid, start in zip(processes, before)]
            rows.append([f"{DATABASES} databases, {written} of them written: hits, monitor's connections, and the "
                         "database's and Cistern's share of a core",
                         f"{1 - log.runs(READ) / (SECONDS * DATABASES):.1%}, {most}, {shares[0]:.1%}, {shares[1]:.1%}"])
        return [*rows, ["Cistern's memory with them, MB", f"{proxy.process.memory() >> 20}"]]


def measure(setup: Setup) -> None:
    with setup.database() as server:
        rows = [["Measure", "Result"], idle_row(setup, server)]
    with setup.database(statement_log=True) as server:
        print_table("Tenants", server, rows + (tenant_rows(setup, server) if setup.engine == "postgres" else []))
