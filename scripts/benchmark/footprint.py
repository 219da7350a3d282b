"""An idle instance, memory for each entry and for a million digests, and two threads on one hot key."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness import Cistern, Server, eventually

from . import peers
from .contest import mix, point_load, ratios, stock
from .measure import CLIENTS, Setup, cpu_seconds, print_table, spread

SETTLING_SECONDS, IDLE_SECONDS, DIGESTS, MB = 2, 10, 1_000_000, 2 ** 20


def idle_rows(setup: Setup, server: Server) -> list[list[str]]:
    launched = time.perf_counter()
    with setup.cistern(server) as proxy:
        eventually(lambda: proxy.http("/readyz")[0] == 200, "readiness")
        ready = time.perf_counter() - launched
        time.sleep(SETTLING_SECONDS)  # The monitor's logins go on after that, and are not idling.
        before = cpu_seconds(proxy.process.pid)
        time.sleep(IDLE_SECONDS)
        busy = (cpu_seconds(proxy.process.pid) - before) / IDLE_SECONDS
        return [["From launch to ready, ms", f"{1000 * ready:.0f}"], ["Idle, % of a core", f"{100 * busy:.2f}"],
                ["Idle, resident MB", f"{proxy.process.memory() / MB:.1f}"]]


def entry_row(setup: Setup, server: Server) -> list[str]:
    read = "SELECT left(c, 40) AS c FROM sbtest1 WHERE id = 1 AND k <> -?"
    with setup.cistern(server) as proxy:
        admin, load = proxy.admin(), mix(read, keys=1_000_000, prepared="off")

        def measure_after(seconds: int) -> tuple[float, ...]:
            load(proxy, seconds)
            [row] = admin.rows("SELECT entries, 1.0 * bytes / calls FROM cache")
            return proxy.process.memory(), *map(float, map(str, row))

        (low, few, _), (high, many, reply) = measure_after(2), measure_after(10)
        return [f"Resident bytes for an entry of {reply:.0f}, beyond its reply and its statement",
                f"{(high - low) / (many - few) - reply - len(read) - 5:.0f}"]


def digests_row(setup: Setup, server: Server) -> list[str]:
    with setup.cistern(server) as proxy:
        client = proxy.connect()
        before = proxy.process.memory()
        for batch in range(0, DIGESTS, 100):
            for number in range(batch, batch + 100):
                client.send(f"SELECT 1 AS a{number}")
            for _ in range(100):
                client.receive()
        return [f"Peak growth in {DIGESTS:,} distinct digests, MB",
                f"{(proxy.process.peak_memory() - before) / MB:.0f}"]


def hot_key_row(setup: Setup, server: Server) -> list[str]:
    """Nothing is pinned, since two cores must serve both the loads and the servers."""
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, own | {setup.server_core})
    with ExitStack() as running, ThreadPoolExecutor(2) as threads:
        running.callback(os.sched_setaffinity, 0, own)
        floors = [running.enter_context(peers.running(server, peers.floor)) for _ in range(2)]
        proxy = running.enter_context(Cistern(server, flags=["--threads", "2"], console=True))
        load = point_load(server, False, keys=1, clients=CLIENTS // 2)

        def cost(targets: list[peers.Peer] | list[Cistern]) -> float:
            pids = {target.process.pid for target in targets}
            before = sum(map(cpu_seconds, pids))
            queries = sum(threads.map(lambda target: load(target, setup.seconds), targets))
            return (sum(map(cpu_seconds, pids)) - before) / queries

        ours, least = zip(*((cost([proxy, proxy]), cost(floors)) for _ in setup.each_round("One hot key")))
    return ["CPU of two threads on one key, times two floors'", spread(ratios(ours, least))]


def measure(setup: Setup) -> None:
    with setup.database() as server:
        stock(server)
        print_table("Footprint", server, [["Measure", "Result"], *idle_rows(setup, server), entry_row(setup, server),
                                          hot_key_row(setup, server), digests_row(setup, server)])
