"""What frees a pool's places, what caps them, and the console's PAUSE, RESUME and KILL."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import DatabaseError, eventually
from harness.relay import Relay

CONNECTION = {"postgres": "SELECT pid FROM pg_stat_activity WHERE usename = 'app'",
              "mysql": "SELECT id FROM information_schema.processlist WHERE user = 'app'"}


def waiting(admin):
    return int(admin.value("SELECT coalesce(sum(waiting), 0) FROM pools"))


@pytest.mark.parametrize("suffix", ["", " FOR UPDATE"], ids=["fill", "uncached"])
def test_a_departed_clients_read_is_cancelled(server, start_pool, make_table, table, apple, suffix):
    other, pool = make_table(), start_pool()
    leaving = pool.connect()
    pool.warm(leaving, f"SELECT count(*) FROM {table}")
    with server.locked(table):
        leaving.send(apple + suffix)
        server.wait_for_blocked()
        leaving.close()
        assert pool.connect().run(f"DELETE FROM {other}").affected == 3
        server.wait_for_blocked(0)


@pytest.mark.only("postgres")  # MariaDB itself gives up a wait whose client has gone.
def test_a_departed_clients_write_runs_to_its_end(server, start_pool, table, apple):
    pool = start_pool(flags=["--pool-wait", "1s"])
    leaving = pool.connect()
    pool.warm(leaving, apple)
    with server.locked(table):
        leaving.send(f"UPDATE {table} SET name = 'fig'")
        server.wait_for_blocked()
        leaving.close()
        with pytest.raises(DatabaseError, match="53300|1040"):
            pool.connect().run(f"DELETE FROM {table}")
    eventually(lambda: pool.connect().value(apple) == "fig", "the write")


class SilencingRelay(Relay):
    """The connections that are open at `silence` stay open, and carry no request any more."""

    silent = frozenset()

    def silence(self):
        self.silent = frozenset(self._sockets)

    def forward(self, request, client, server):
        if client not in self.silent:
            super().forward(request, client, server)


def test_connections_that_went_silent_are_replaced(server, start_pool, table):
    with SilencingRelay(server) as relay:
        pool = start_pool(backend=relay.url("monitor"))
        stuck, write = pool.connect(), f"UPDATE {table} SET stock = stock + 1 WHERE id = 1"
        stuck.run(write)
        relay.silence()
        stuck.send(write)
        pool.wait_until_read()
        stuck.close()
        assert pool.connect().run(write).affected == 1


def test_an_unused_connection_is_closed(server, start_pool, table):
    pool = start_pool(flags=["--pool-idle-timeout", "200ms"])
    client = pool.connect()
    client.run(f"UPDATE {table} SET stock = 0")
    eventually(lambda: server.connections() == 0, "the connection to close", timeout=10)
    assert client.run(f"DELETE FROM {table}").affected == 3


def test_an_old_connection_is_replaced_between_transactions(server, start_pool, table):
    pool = start_pool(flags=["--pool-lifetime", "200ms"])
    client, root, seen = pool.connect(), server.superuser(), set()

    def transact():
        client.script("BEGIN", f"UPDATE {table} SET stock = 0")
        seen.update(root.rows(CONNECTION[server.engine]))
        client.run("COMMIT")
        return len(seen) > 2

    eventually(transact, "a third connection", timeout=10)


def test_so_is_that_of_a_client_that_never_stops_writing(server, start_pool, table):
    client, root, seen = start_pool(flags=["--pool-lifetime", "200ms"]).connect(), server.superuser(), set()

    def write():
        client.run(f"UPDATE {table} SET stock = 0")
        seen.update(root.rows(CONNECTION[server.engine]))
        return len(seen) > 2

    eventually(write, "a third connection", timeout=10)


@pytest.mark.parametrize("flag, other_is_held_up", [("--max-database-connections", False),
                                                    ("--max-server-connections", True)])
def test_a_cap_counts_the_connections_of_all_users(make_database, start_pool, table, flag, other_is_held_up):
    database, pool = make_database(), start_pool(4, flags=[flag, "1"])
    holder, reader, other, admin = pool.connect(), pool.connect("reader"), pool.connect("app", database), pool.admin()
    holder.script("BEGIN", f"UPDATE {table} SET stock = 0")
    reader.send(f"SELECT stock FROM {table} WHERE id = 1")
    eventually(lambda: waiting(admin) == 1, "the reader to wait")
    other.send("CREATE TABLE item (id int)")
    eventually(lambda: waiting(admin) == 2, "the other to wait") if other_is_held_up else other.receive()
    holder.run("COMMIT")
    assert reader.receive().rows == [("0",)]
    if other_is_held_up:
        other.receive()


def test_no_statement_fails_across_a_pause_and_a_restart(server, start_pool, make_table, table, apple):
    pool = start_pool(3, flags=["--pool-wait", "2s"])
    admin, stop, done = pool.admin(), threading.Event(), [0] * 8

    def work(number):
        client = pool.connect(prepared=number % 2 == 1)
        client.script("SET TIME ZONE 9" if server.engine == "postgres" else "SET time_zone = '+09:00'")
        while not stop.is_set():
            client.script("BEGIN")
            client.run(f"UPDATE {table} SET stock = stock + ? WHERE id = 1", 1)
            client.script("COMMIT")
            assert pool.connect().value(apple) == "apple" if done[number] % 20 == 0 else client.value(apple) == "apple"
            done[number] += 1
        assert "09" in client.value("SHOW TimeZone" if server.engine == "postgres" else "SELECT @@time_zone")

    def all_go_on():
        before = list(done)
        eventually(lambda: any(worker.done() for worker in workers) or all(map(int.__gt__, done, before)), "progress")

    with ThreadPoolExecutor(len(done)) as threads:
        workers = [threads.submit(work, number) for number in range(len(done))]
        try:
            all_go_on()
            admin.run("PAUSE")
            eventually(lambda: server.connections() == 0, "the server to see them closed")
            with server.down():
                eventually(lambda: int(admin.value("SELECT coalesce(max(waiting_ms), 0) FROM connections")) > 2500,
                           "a wait that is longer than --pool-wait")
            admin.run("RESUME")
            all_go_on()
        finally:
            stop.set()
    for worker in workers:
        worker.result()
    assert pool.connect().value(f"SELECT stock FROM {table} WHERE id = 1") == str(10 + sum(done))


def test_a_pause_of_one_database_waits_for_its_transactions_alone(make_database, start_pool, table, apple):
    database, pool = make_database(), start_pool(2, flags=["--pool-wait", "500ms"])
    holder, held, other, admin = pool.connect(), pool.connect(), pool.connect(database=database), pool.admin()
    holder.script("BEGIN", f"UPDATE {table} SET name = 'fig'")
    with pytest.raises(DatabaseError, match="no client uses a database named"):
        admin.run("PAUSE shpo")
    with pytest.raises(DatabaseError, match="still hold 1"):
        admin.run("PAUSE shop")
    held.send(apple)
    holder.run("COMMIT")
    admin.run("PAUSE shop")
    other.run("CREATE TABLE item (id int)")
    eventually(lambda: waiting(admin) == 1, "the read to wait")
    (digest, waited), = admin.rows("SELECT digest, waiting_ms FROM connections WHERE state = 'waiting'")
    assert digest and int(waited) >= 0
    admin.run("RESUME shop")
    assert held.receive().rows == [("fig",)]
    assert "name" in admin.value(f"SELECT digest_text FROM digests WHERE digest = '{digest}'")


def test_kill_disconnects_a_client_or_a_databases_clients(server, make_database, start_pool, table, apple):
    database, pool = make_database(), start_pool(2)
    holder, reader, other, admin = pool.connect(), pool.connect("reader"), pool.connect("app", database), pool.admin()
    holder.script("BEGIN", f"UPDATE {table} SET name = 'fig'")
    victim = admin.value("SELECT id FROM connections WHERE user = 'app' AND \"database\" = 'shop'")
    for viewers_try in (f"KILL CLIENT {victim}", "PAUSE"):
        with pytest.raises(DatabaseError):
            pool.admin("viewer").run(viewers_try)
    admin.run(f"KILL CLIENT {victim}")
    with pytest.raises((DatabaseError, OSError)):
        holder.run("COMMIT")
    assert reader.value(apple) == "apple"
    admin.run("KILL shop")
    with pytest.raises((DatabaseError, OSError)):
        reader.run(apple)
    eventually(lambda: server.connections("reader") == 0, "its server connection to close")
    other.run("CREATE TABLE item (id int)")


def test_relayed_clients_cannot_be_paused(admin):
    with pytest.raises(DatabaseError, match="--pool-size"):
        admin.run("PAUSE")
