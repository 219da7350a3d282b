"""Runs a mixed load through faults for a long time, and checks every answer, the descriptors and the memory."""

import argparse
import itertools
import os
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness import (CACHE_EVERYTHING, PASSWORD, SERVERS, USERS, Cistern, Client, DatabaseError, RedisServer, Server,
                     exit_on_signals)

KEYS, WORKERS, MB = 200, 8, 2 ** 20
MEMORY, BASE = 32 * MB, 40 * MB
FLAGS = ["--threads", "2", "--memory", str(MEMORY), "--pool-size", "4", "--follow-changes"]


class Load:
    """Each key has one writer, whose values only grow."""

    def __init__(self, proxy: Cistern) -> None:
        self.proxy = proxy
        self.seen = [0] * KEYS  # The newest value that was acknowledged.
        self.sent = [0] * KEYS
        self.counts: Counter[str] = Counter()
        self.done = threading.Event()

    def work(self, number: int) -> None:
        chance = random.Random(number)
        while not self.done.wait(0.01):
            try:
                with self.proxy.dial(prepared=chance.random() < 0.5) as client:
                    client.login("app", PASSWORD, "shop")
                    self.counts["connections"] += 1
                    for _ in range(chance.randrange(200)):
                        self.step(client, chance, number)
                        time.sleep(0.01)
            except (DatabaseError, OSError):
                self.counts["errors"] += 1
                self.done.wait(0.2)

    def step(self, client: Client, chance: random.Random, number: int) -> None:
        key, kind = chance.randrange(KEYS), chance.random()
        if kind < 0.1:
            key += number - key % WORKERS
            self.sent[key] += 1
            client.script("BEGIN", f"UPDATE counter SET n = {self.sent[key]} WHERE id = {key}", "COMMIT")
            self.seen[key] = self.sent[key]
            self.counts["writes"] += 1
            return
        least, padding = self.seen[key], chance.randrange(20_000) if kind < 0.3 else 0
        [(value, pad)] = client.rows("SELECT n, repeat('x', ?) FROM counter WHERE id = ?", padding, key)
        right = least <= int(str(value)) <= self.sent[key] and pad == "x" * padding
        self.counts["reads" if right else "wrong"] += 1


def soak(engine: str, minutes: int) -> bool:
    with ExitStack() as running:
        server = running.enter_context(SERVERS[engine](SERVERS[engine].CHANGE_FEED, statement_log=False))
        server.connect().script("CREATE TABLE counter (id int PRIMARY KEY, n int)",
                                "INSERT INTO counter VALUES " + ", ".join(f"({key}, 0)" for key in range(KEYS)))
        redis = running.enter_context(RedisServer("maxmemory 64mb", "maxmemory-policy volatile-lru"))
        proxy = running.enter_context(Cistern(server, CACHE_EVERYTHING + "refresh = true\n",
                                              [*FLAGS, "--redis", redis.url()], console=True, users=USERS))
        load, admin, threads = Load(proxy), proxy.admin(), running.enter_context(ThreadPoolExecutor(WORKERS))
        running.callback(load.done.set)
        jobs = [threads.submit(load.work, number) for number in range(WORKERS)]

        faults: Iterator[RedisServer | Server | None] = itertools.cycle([redis, None, server, None])
        samples = []
        for minute in range(1, minutes + 1):
            if service := next(faults):
                service.stop()
                time.sleep(2)
                service.start()
            for second in range(0, 60, 10):
                admin.run("UPDATE rules SET ttl = ?", f"{20 + second}s")
                time.sleep(10)
            samples.append((proxy.process.memory(), len(os.listdir(f"/proc/{proxy.process.pid}/fd"))))
            print(f"{engine}, minute {minute}: {samples[-1][0] / MB:.1f} MB, {samples[-1][1]} descriptors, "
                  f"{admin.value('SELECT hits FROM cache')} hits, {dict(load.counts)}")
        peak, still_running = proxy.process.peak_memory(), not any(job.done() for job in jobs)
    print(f"{engine}: a peak of {peak / MB:.1f} MB")
    return (still_running and load.counts["reads"] > 0 == load.counts["wrong"] and peak <= 1.2 * MEMORY + BASE
            and samples[-1][1] <= samples[0][1] + WORKERS)


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument("--engine", choices=SERVERS, help="default: both")
    parser.add_argument("--minutes", type=int, default=30, help="for each engine (default: %(default)s)")
    options = parser.parse_args()
    exit_on_signals()
    passed = [soak(engine, options.minutes) for engine in ([options.engine] if options.engine else SERVERS)]
    return 0 if all(passed) else 1


sys.exit(main())
