"""The server's CPU for each point select, beside the floor, the database and other proxies.

Both engines have sysbench's table, whose selected column is 120 bytes wide. pgbench drives PostgreSQL's wire, and
sysbench MySQL's. A row's ratio is taken to the floor of the same round. The database's CPU shows which rows hit.
"""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from harness import CACHE_EVERYTHING, Cistern, Endpoint, Server, run
from harness.processes import Command
from harness.tools import postgres_tool, sysbench, transactions_done

from . import peers
from .measure import CLIENTS, Setup, alternating, cpu_seconds, print_table, spread

KEYS = 1000
RULES = "".join(f'[[rule]]\nname = "r{n}"\npattern = "from t{n} "\n' for n in range(999)) + CACHE_EVERYTHING


@dataclass
class Contender:
    name: str
    target: Server | Cistern | peers.Peer
    prepared: bool
    own_cpu: list[float] = field(default_factory=list)  # Microseconds for each query, in each round.
    database_cpu: list[float] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)


def load(server: Server, target: Endpoint, prepared: bool, seconds: int) -> Command:
    if server.engine == "postgres":
        return postgres_tool(server, "pgbench", target, "--no-vacuum", f"--client={CLIENTS}", f"--time={seconds}",
                             f"--protocol={'prepared' if prepared else 'simple'}", f"--define=keys={KEYS}",
                             "--file", Path(__file__).with_name("point_select.pgbench"))
    return sysbench(target, "oltp_point_select", f"--table-size={KEYS}", "--rand-type=uniform", f"--threads={CLIENTS}",
                    f"--time={seconds}", f"--db-ps-mode={'auto' if prepared else 'disable'}", "run")


def drive(server: Server, contender: Contender, seconds: int) -> int:
    command = load(server, contender.target, contender.prepared, seconds)
    plain = {"PGSSLMODE": "disable", "PGGSSENCMODE": "disable"}  # The floor cannot decline.
    return transactions_done(run(command, env=plain, timeout=seconds + 60))


def play_round(server: Server, contender: Contender, seconds: int) -> None:
    watched = ((contender.target.process.pid, contender.own_cpu), (server.process.pid, contender.database_cpu))
    before = [cpu_seconds(pid) for pid, _ in watched]
    queries = drive(server, contender, seconds)
    for (pid, samples), start in zip(watched, before):
        samples.append((cpu_seconds(pid) - start) / queries * 1e6)
    contender.rates.append(queries / seconds)


def start_contenders(setup: Setup, server: Server, running: ExitStack) -> tuple[Contender, list[Contender]]:
    """Returns the floor, and all contenders in their order of play, in which the floor is between the two hits."""
    def peer(prepare: peers.Recipe) -> peers.Peer:
        return running.enter_context(setup.pinned(peers.running(server, prepare)))

    floor = Contender("Floor", peer(peers.floor), prepared=False)
    caching = running.enter_context(setup.cistern(server, RULES))
    contenders = [Contender("Cistern, hit", caching, False), floor, Contender("Cistern, hit", caching, True)]
    if setup.hits_only:
        return floor, contenders
    others: dict[str, Server | Cistern | peers.Peer] = {
        "Cistern, relayed": running.enter_context(setup.cistern(server, '[[rule]]\nname = "none"\ncache = false\n')),
        "The database": server,
    }
    if server.engine == "postgres":
        others |= {"PgBouncer, relayed": peer(peers.pgbouncer), "Pgpool-II, caching": peer(peers.pgpool)}
    return floor, contenders + [Contender(*other, prepared) for other in others.items() for prepared in (False, True)]


def measure(setup: Setup) -> None:
    with setup.database(statement_log=False) as server, ExitStack() as running:
        run(sysbench(server, "oltp_point_select", f"--table-size={KEYS}", "prepare"))
        floor, contenders = start_contenders(setup, server, running)
        for contender in contenders:
            drive(server, contender, seconds=1)  # Fills the caches.
        for number in setup.each_round("Point selects"):
            for contender in alternating(contenders, number):
                play_round(server, contender, setup.seconds)

        print_table(f"Point selects: {KEYS:,} keys, {CLIENTS} clients, {setup.seconds} s a round", server, [
            ["Server", "Form", "Its CPU, µs a query", "Times the floor", "Database's CPU, µs", "Queries a second"],
            *([each.name, "prepared" if each.prepared else "text", spread(each.own_cpu),
               spread([own / least for own, least in zip(each.own_cpu, floor.own_cpu)]),
               spread(each.database_cpu, 1), spread(each.rates, 0)]
              for each in sorted(contenders, key=lambda contender: contender is not floor)),
        ])
