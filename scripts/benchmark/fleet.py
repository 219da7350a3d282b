"""What a fleet costs: hits, strict mode, stampedes, and idle traffic and lag at 10 and 100 instances."""

import time
from contextlib import ExitStack

from harness import Cistern, RedisServer, Server

from .contest import POINT_READ, POINT_WRITE, Contender, mix, play, point_load, ratios, stock
from .lag import describe, write_lag
from .measure import Setup, cpu_seconds, print_table, spread

SETTLE, IDLE_SECONDS = 2, 5


def join(server: Server, redis: RedisServer, running: ExitStack, size: int) -> list[Cistern]:
    fleet = [running.enter_context(Cistern(server, flags=["--threads", "1", "--redis", redis.url()]))
             for _ in range(size)]
    for proxy in fleet:
        proxy.connect().run(POINT_READ, 1)
    time.sleep(SETTLE)
    return fleet


def entry_calls(redis: RedisServer) -> int:
    """Round trips other than the log's, each of which reads the time once."""
    return redis.calls("evalsha", "eval", "subscribe", "unsubscribe") - redis.calls("time")


def cost_rows(setup: Setup, server: Server) -> list[list[str]]:
    with RedisServer() as redis, ExitStack() as running:
        modes: dict[str, list[str]] = {"alone": []}
        for mode in ("bounded", "strict"):
            modes[mode] = ["--redis", f"{redis.url()}?prefix={mode}", "--consistency", mode]
        # Instances of different fleets serve no hits from one database.
        servers = {mode: server if mode == "alone" else running.enter_context(setup.database()) for mode in modes}
        for own in list(servers.values())[1:]:
            stock(own)
        proxies = {mode: running.enter_context(setup.cistern(servers[mode], flags=modes[mode])) for mode in modes}
        time.sleep(SETTLE)
        reads = [Contender(mode, proxy, point_load(server, False)) for mode, proxy in proxies.items()]
        writes = [Contender(mode, proxy, mix(write=POINT_WRITE, writes_percent=100)) for mode, proxy in proxies.items()]
        play(setup, server, "Fleet hits", reads)
        play(setup, server, "Fleet writes", writes)
    rows = []
    for what, (alone, *others) in {"hits": reads, "writes": writes}.items():
        rows += [[f"{each.name.title()} {what}: CPU and throughput, times a lone instance's",
                  f"{spread(ratios(each.own_cpu, alone.own_cpu))}, {spread(ratios(each.rates, alone.rates))}"]
                 for each in others]
    return rows


def call_rows(server: Server) -> list[list[str]]:
    with RedisServer() as redis, ExitStack() as running:
        fleet = join(server, redis, running, 6)
        counts = {}
        for what, proxy in (("miss", fleet[0]), ("hit in Redis", fleet[1]), ("local hit", fleet[1])):
            client, before = proxy.connect(), entry_calls(redis)
            for key in range(2, 1002):
                client.run(POINT_READ, key)
            counts[f"Calls to Redis for a {what}"] = f"{(entry_calls(redis) - before) / 1000:.2f}"
        for key, (instances, size) in enumerate(((3, 30), (3, 300), (6, 300))):
            crowd = [fleet[n % instances].connect() for n in range(size)]
            for client in crowd:
                client.run(POINT_READ, 1)
            before = entry_calls(redis)
            with server.locked("sbtest1"):
                for client in crowd:
                    client.send(POINT_READ, 2000 + key)
                time.sleep(0.3)
            for client in crowd:
                client.receive()
                client.close()
            counts[f"Calls for {size} cold clients on {instances} instances"] = str(entry_calls(redis) - before)
    return [list(row) for row in counts.items()]


def size_rows(setup: Setup, server: Server, size: int) -> list[list[str]]:
    with setup.pinned(RedisServer()) as redis, ExitStack() as running:
        fleet = join(server, redis, running, size)

        def counters() -> tuple[float, ...]:
            stats = redis.info("stats")
            return (redis.calls("evalsha"), (int(stats["total_net_input_bytes"]) + int(stats["total_net_output_bytes"]))
                    / 1024, 100 * cpu_seconds(redis.process.pid))

        before = counters()
        time.sleep(IDLE_SECONDS)
        idle = ", ".join(f"{(after - start) / IDLE_SECONDS:,.0f}" for start, after in zip(before, counters()))
        writer, reader = fleet[0].connect(), fleet[-1].connect()
        lags = [write_lag(writer, reader, 5) for _ in range(200)]
    return [[f"{size} idle instances: calls and KB a second, % of Redis's core", idle],
            [f"{size} instances: median and 99th percentile of a write's lag, ms", describe(lags)]]


def measure(setup: Setup) -> None:
    with setup.database() as server:
        stock(server)
        print_table("Fleet", server, [["Measure", "Result"], *cost_rows(setup, server), *call_rows(server),
                                      *size_rows(setup, server, 10), *size_rows(setup, server, 100)])
