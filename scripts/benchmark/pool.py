"""10,000 clients on 20 server connections, and a connection for each request."""

import resource
from contextlib import ExitStack

from harness import Server

from . import peers
from .contest import POINT_READ, Contender, mix, play, start_peer, stock
from .measure import NO_CACHE, Setup, print_table, spread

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
    with setup.database() as server, ExitStack() as running:
        stock(server)
        rows = crowd_rows(setup, server)
        load = mix(prepared="off", reconnect="on", clients=4)
        contenders = [Contender("the database", server, load),
                      Contender("Cistern", running.enter_context(setup.cistern(server, NO_CACHE, POOL)), load)]
        if server.engine == "postgres":
            contenders.append(Contender("PgBouncer", start_peer(setup, server, running, peers.pgbouncer), load))
        play(setup, server, "Connections", contenders)
        rows += [[f"Connections a second, each with one read: {each.name}", spread(each.rates, 0)]
                 for each in contenders]
        print_table("Pool", server, [["Measure", "Result"], *rows])
