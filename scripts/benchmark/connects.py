"""A connection for each request, as PHP makes: connect, two SETs, a read that hits, and quit."""

from contextlib import ExitStack

from . import peers
from .contest import Contender, mix, play, ratios, start_peer, stock
from .measure import Setup, print_table, spread

SETTINGS = {"postgres": "SET client_encoding = 'UTF8';SET TIME ZONE 'UTC'",
            "mysql": "SET NAMES utf8mb4;SET SESSION sql_mode = 'NO_ENGINE_SUBSTITUTION'"}
KEYS = 20  # Few enough for the slowest logins to fill the cache in the warm-up.


def measure(setup: Setup) -> None:
    with setup.database() as server, ExitStack() as running:
        stock(server)
        load = mix(keys=KEYS, prepared="off", reconnect="on", settings=SETTINGS[server.engine], clients=4)
        direct = Contender("The database", server, load)
        pooled = running.enter_context(setup.cistern(server, flags=["--pool-size", "20"]))
        contenders = [direct, Contender("Cistern, pooled", pooled, load)]
        if server.engine == "postgres":
            contenders.append(Contender("PgBouncer", start_peer(setup, server, running, peers.pgbouncer), load))
        play(setup, server, "Connections", contenders)
        rows = [["Server", "Requests a second", "Times the database's", "CPU with the database's, µs",
                 "Times the database's"]]
        for each in contenders:
            cpu = each.own_cpu if each is direct else [sum(pair) for pair in zip(each.own_cpu, each.database_cpu)]
            rows.append([each.name, spread(each.rates, 0), spread(ratios(each.rates, direct.rates)), spread(cpu, 0),
                         spread(ratios(cpu, direct.own_cpu))])
        print_table("A connection for each request", server, rows)
