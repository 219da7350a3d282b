"""10,000 clients on 20 server connections."""

import resource

from harness import Server

from .contest import POINT_READ, stock
from .measure import NO_CACHE, Setup, print_table

CROWD, POOL = 10_000, ["--pool-size", "20"]


def crowd_rows(setup: Setup, server: Server) -> list[list[str]]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with setup.cistern(server, NO_CACHE, [*POOL, "--max-clients", str(CROWD + 1)]) as proxy:
        proxy.connect().run(POINT_READ, 1)
        before = proxy.process.memory()
        clients = [proxy.connect() for _ in range(CROWD)]
        for client in clients:
            client.send(POINT_READ, 1)
        answered = sum(len(client.receive().rows) for client in clients)
        return [["Clients that asked at once, and were answered", f"{answered:,}"],
                ["Server connections", str(server.connections())],
                ["Resident KB for each idle client", f"{(proxy.process.memory() - before) / CROWD / 1024:.1f}"]]


def measure(setup: Setup) -> None:
    with setup.database() as server:
        stock(server)
        print_table("Pool", server, [["Measure", "Result"], *crowd_rows(setup, server)])
