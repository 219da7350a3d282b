"""The server's CPU for each point select, beside the floor, the database and other proxies.

pgbench drives PostgreSQL's wire, and sysbench MySQL's. A row's ratio is taken to the floor of the same round. The
database's CPU shows which rows hit.
"""

from contextlib import ExitStack

from . import charts, peers
from .contest import KEYS, Contender, Target, play, point_load, ratios, start_peer, stock
from .measure import CLIENTS, NO_CACHE, Setup, many_rules, print_table, spread

ALWAYS_EXPIRED = '[[rule]]\nname = "miss"\nttl = "1ms"\n'


def measure(setup: Setup) -> None:
    with setup.database() as server, ExitStack() as running:
        stock(server)

        def cistern(rules: str, *flags: str, console: bool = True) -> Target:
            return running.enter_context(setup.cistern(server, rules, flags, console))

        def text(name: str, target: Target) -> Contender:
            return Contender(f"{name}, text", target, point_load(server, False))

        def both(name: str, target: Target) -> list[Contender]:
            return [text(name, target), Contender(f"{name}, prepared", target, point_load(server, True))]

        floor = text("Floor", start_peer(setup, server, running, peers.floor))
        hit, prepared_hit = both("Cistern, hit", cistern(many_rules(1000)))
        contenders = [text("Cistern, hit, one rule and no console", cistern(many_rules(1), console=False)), hit, floor,
                      prepared_hit, *both("Cistern, hit, --epoll", cistern(many_rules(1000), "--epoll"))]
        if not setup.hits_only:
            contenders += [text("Cistern, miss", cistern(ALWAYS_EXPIRED)), *both("Cistern, relayed", cistern(NO_CACHE)),
                           text("Cistern, pooled", cistern(NO_CACHE, "--pool-size", "20"))]
            if server.engine == "postgres":
                contenders += [text("PgBouncer, pooled", start_peer(setup, server, running, peers.pgbouncer)),
                               *both("Pgpool-II, caching", start_peer(setup, server, running, peers.pgpool))]
            contenders += both("The database", server)
        for port, pid in setup.others:
            contenders += both(f"Port {port}", peers.already_running(server, port, pid))
        play(setup, server, "Point selects", contenders)

        contenders.sort(key=lambda each: each is not floor)
        to_floor = {each.name: ratios(each.own_cpu, floor.own_cpu) for each in contenders}
        print_table(f"Point selects: {KEYS:,} keys, {CLIENTS} clients, {setup.seconds} s a round", server, [
            ["Server", "Its CPU, µs a query", "Times the floor", "Database's CPU, µs", "Queries a second"],
            *([each.name, spread(each.own_cpu, 1), spread(to_floor[each.name]), spread(each.database_cpu, 1),
               spread(each.rates, 0)] for each in contenders),
        ])
        if setup.charts and server.engine == "postgres":
            charts.draw_ratios(setup.charts / "point-selects.png", "Point selects on PostgreSQL's wire", to_floor)
