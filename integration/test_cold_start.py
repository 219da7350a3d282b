"""Clients that come before the catalog has been read."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import USERS, Cistern
from harness.relay import Relay


class MonitorStaller(Relay):
    def __init__(self, target):
        super().__init__(target)
        self.released = threading.Event()

    def forward(self, request, client, server):
        if b"SET search_path = pg_catalog" in request or b"SHOW GRANTS" in request:
            self.released.wait()
        server.sendall(request)


@pytest.mark.parametrize("users", [None, USERS], ids=["relayed", "pooled"])
def test_early_clients_share_entries_and_are_not_pinned(server, table, prepared, users):
    server.connect().run(f"CREATE FUNCTION f_{table}(n int) RETURNS int " + (
        "IMMUTABLE LANGUAGE sql AS 'SELECT n'" if server.engine == "postgres" else "DETERMINISTIC NO SQL RETURN n"))
    read = f"SELECT name, f_{table}(id) FROM {table} WHERE id = ?"

    def arrive():
        client = proxy.connect(prepared=prepared)
        assert client.rows(read, 1) == [("apple", "1")]
        return client

    with MonitorStaller(server) as relay, ThreadPoolExecutor(2) as threads:
        with Cistern(server, backend=relay.url("monitor"), console=True, users=users) as proxy:
            arrivals = [threads.submit(arrive) for _ in range(2)]
            time.sleep(0.5)  # Longer than a statement waits for a reload.
            relay.released.set()
            first, second = (arrival.result() for arrival in arrivals)
            proxy.warm(first, read, 1)
            assert proxy.runs(second, read, 1) == 0
            assert proxy.admin().rows("SELECT pinned FROM connections WHERE pinned <> ''") == []


@pytest.mark.only("postgres")
def test_clients_are_served_while_the_monitor_hangs(server, apple):
    with MonitorStaller(server) as relay, Cistern(server, backend=relay.url("monitor")) as proxy:
        assert proxy.connect(prepared=True).value(apple) == "apple"
        relay.released.set()
