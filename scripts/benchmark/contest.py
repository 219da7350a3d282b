"""Puts a load on several servers in turn, and counts their CPU and its throughput."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from harness import Cistern, Endpoint, Server, run
from harness.tools import postgres_tool, sysbench, transactions_done

from . import peers
from .measure import CLIENTS, Setup, alternating, cpu_seconds

KEYS = 1000
POINT_READ, POINT_WRITE = "SELECT c FROM sbtest1 WHERE id = ?", "UPDATE sbtest1 SET k = k + 1 WHERE id = ?"

Load = Callable[[Endpoint, int], int]  # Runs for so many seconds, and returns how many requests it made.
Target = Server | Cistern | peers.Peer


def stock(server: Server, keys: int = KEYS) -> None:
    """Makes sysbench's table, whose column `c` is 120 bytes wide."""
    run(sysbench(server, "oltp_point_select", f"--table-size={keys}", "prepare"))


def sysbench_load(script: str | Path, *options: str, clients: int = CLIENTS,
                  env: Mapping[str, str] | None = None) -> Load:
    return lambda target, seconds: transactions_done(run(
        sysbench(target, script, *options, f"--threads={clients}", f"--time={seconds}", "run"), "", env, seconds + 60))


def mix(read: str = POINT_READ, clients: int = CLIENTS, env: Mapping[str, str] | None = None,
        **options: object) -> Load:
    """Takes the options of mix.lua, and sysbench's own."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in {"keys": KEYS, "read": read, **options}.items()]
    return sysbench_load(Path(__file__).with_name("mix.lua"), *flags, clients=clients, env=env)


def pgbench(server: Server, script: str, protocol: str, keys: int = KEYS, clients: int = CLIENTS,
            sslmode: str = "disable") -> Load:
    return lambda target, seconds: transactions_done(run(
        postgres_tool(server, "pgbench", target, "--no-vacuum", f"--client={clients}", f"--time={seconds}",
                      f"--protocol={protocol}", "--file=-"),
        f"\\set id random(1, {keys})\n{script}\n", {"PGSSLMODE": sslmode, "PGGSSENCMODE": "disable"}, seconds + 60))


def point_load(server: Server, prepared: bool, keys: int = KEYS, clients: int = CLIENTS) -> Load:
    if server.engine == "postgres":
        return pgbench(server, POINT_READ.replace("?", ":id"), "prepared" if prepared else "simple", keys, clients)
    return sysbench_load("oltp_point_select", f"--table-size={keys}", "--rand-type=uniform",
                         f"--db-ps-mode={'auto' if prepared else 'disable'}", clients=clients)


@dataclass
class Contender:
    name: str
    target: Target
    load: Load
    own_cpu: list[float] = field(default_factory=list)  # Microseconds for each request, in each round.
    database_cpu: list[float] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)


def ratios(samples: Sequence[float], to: Sequence[float]) -> list[float]:
    return [sample / other for sample, other in zip(samples, to, strict=True)]


def start_peer(setup: Setup, server: Server, running: ExitStack, recipe: peers.Recipe) -> peers.Peer:
    return running.enter_context(setup.pinned(peers.running(server, recipe)))


def play(setup: Setup, server: Server, what: str, contenders: Sequence[Contender]) -> None:
    for each in contenders:
        if each.target is not server:
            each.load(each.target, 2)  # Fills the caches.
    for number in setup.each_round(what):
        for each in alternating(contenders, number):
            watched = ((each.target.process.pid, each.own_cpu), (server.process.pid, each.database_cpu))
            before = [cpu_seconds(pid) for pid, _ in watched]
            requests = each.load(each.target, setup.seconds)
            for (pid, samples), start in zip(watched, before):
                samples.append((cpu_seconds(pid) - start) / requests * 1e6)
            each.rates.append(requests / setup.seconds)
