"""Outages, idle timeouts, the limit on clients, and Unix sockets."""

import time
from urllib.parse import quote

import pytest

from harness import PASSWORD, DatabaseError, eventually, scratch_directory


def test_an_outage_gives_errors_in_the_clients_protocol_and_then_passes(server, proxy, table, apple):
    idle, busy, waiting = proxy.connect(), proxy.connect(), proxy.connect()
    proxy.warm(idle, apple)
    server.connect().script(*server.lock_statements(table))
    for client in (busy, waiting):
        client.send(f"SELECT stock FROM {table}")
    server.wait_for_blocked()
    proxy.wait_until_read()
    with server.down():
        for client in (busy, waiting):
            with pytest.raises(DatabaseError):
                client.receive()
        with pytest.raises(DatabaseError):
            idle.run("SELECT 1")
        with pytest.raises(DatabaseError):
            proxy.connect()

    client = proxy.connect()
    assert proxy.warm(client, apple).rows == [("apple",)]
    client.run(f"UPDATE {table} SET name = 'fig'")
    assert client.value(apple) == "fig"


def test_cistern_may_start_before_its_database(server, start_cistern, apple):
    with server.down():
        proxy = start_cistern()
        with pytest.raises(DatabaseError):
            proxy.connect()
    assert proxy.warm(proxy.connect(), apple).rows == [("apple",)]


def test_a_monitor_that_cannot_log_in_fails_no_query(server, start_cistern, apple):
    proxy = start_cistern(backend=server.url("monitor").replace(PASSWORD, "wrong"))
    client, log = proxy.connect(), server.watch()
    assert [client.value(apple) for _ in range(3)] == ["apple"] * 3
    assert log.runs(apple) == 3


IDLE_SECONDS = 2
IDLE_TIMEOUT = {
    "postgres": {"session": f"SET idle_session_timeout = '{IDLE_SECONDS}s'",
                 "default": f"ALTER ROLE reader SET idle_session_timeout = '{IDLE_SECONDS}s'",
                 "undo": "ALTER ROLE reader RESET idle_session_timeout"},
    "mysql": {"session": f"SET wait_timeout = {IDLE_SECONDS}",
              "default": f"SET GLOBAL wait_timeout = {IDLE_SECONDS}",
              "undo": "SET GLOBAL wait_timeout = DEFAULT"},
}


def test_a_connection_that_only_gets_hits_outlives_the_idle_timeout(server, start_cistern, apple):
    statements = IDLE_TIMEOUT[server.engine]
    server.administer(statements["default"])
    try:
        proxy = start_cistern()
        by_default, truly_idle = proxy.connect("reader"), proxy.connect("reader")
    finally:
        server.administer(statements["undo"])
    by_session = proxy.connect()
    by_session.run(statements["session"])
    for client in (by_default, by_session):
        proxy.warm(client, apple)

    log, reads, end = server.watch(), 0, time.monotonic() + 1.75 * IDLE_SECONDS
    while time.monotonic() < end:
        assert by_default.value(apple) == by_session.value(apple) == "apple"
        reads += 2
        time.sleep(0.02)
    assert log.runs(apple) < reads / 4
    assert by_default.value("SELECT 1") == by_session.value("SELECT 1") == "1"
    with pytest.raises((DatabaseError, ConnectionError)):
        truly_idle.run(apple)


def test_a_client_over_the_limit_is_refused_until_another_leaves(start_cistern):
    proxy = start_cistern(flags=["--max-clients", "3"])

    def admitted():
        try:
            return proxy.connect()
        except DatabaseError:
            return None

    clients = [eventually(admitted, "a free place") for _ in range(3)]
    with pytest.raises(DatabaseError, match="53300|1040"):
        proxy.connect()
    clients[0].close()
    assert eventually(admitted, "a free place").value("SELECT 1") == "1"


def test_a_client_that_leaves_gives_up_its_transaction(server, proxy, table, apple):
    leaver, stayer = proxy.connect(), proxy.connect()
    leaver.script("BEGIN", f"UPDATE {table} SET name = 'fig' WHERE id = 1")
    leaver.close()
    assert stayer.run(f"UPDATE {table} SET stock = 0 WHERE id = 1").affected == 1
    assert proxy.warm(stayer, apple).rows == [("apple",)]


def test_clients_may_come_by_a_unix_socket(start_cistern, apple):
    with scratch_directory() as directory:
        proxy = start_cistern(listen=directory / "cistern.sock")
        assert proxy.warm(proxy.connect(), apple).rows == [("apple",)]


def test_the_database_may_be_behind_a_unix_socket(server, start_cistern, apple):
    socket = quote(str(server.socket_path), safe="")
    proxy = start_cistern(backend=f"{server.engine}://monitor:{PASSWORD}@{socket}/shop")
    assert proxy.warm(proxy.connect(), apple).rows == [("apple",)]


@pytest.mark.only("postgres")
def test_an_idle_monitor_lets_its_database_be_copied(server, start_cistern, make_database):
    name = make_database()
    start_cistern(backend=server.url("monitor", name))
    watcher = server.connect()
    visits = set()
    logins = f"SELECT pid FROM pg_stat_activity WHERE datname = '{name}' AND usename = 'monitor'"

    def has_come_back():
        visits.update(watcher.rows(logins))
        return len(visits) > 1

    eventually(has_come_back, "the monitor's second visit")
    server.administer(f"CREATE DATABASE copy_of_{name} TEMPLATE {name}")
    assert watcher.value(f"SELECT count(*) FROM pg_database WHERE datname = 'copy_of_{name}'") == "1"
    server.drop_database(f"copy_of_{name}")
