"""Hits need a recent check of the catalog and of the server. When they stop, Cistern says why."""

import signal
import time
from contextlib import contextmanager, suppress

import pytest

from harness import PASSWORD, SERVERS, USERS, Cistern, DatabaseError, eventually
from harness.mysql_server import is_mariadb
from harness.relay import Relay

NO_FEED = ["--threads", "1", "--no-follow-changes"]
CATALOG_BOUND = 1 + 3  # One poll, and its grace.


def set_monitors_password(server, password):
    postgres = server.engine == "postgres"
    with server.superuser() as root:
        root.script(f"ALTER USER monitor {'PASSWORD' if postgres else 'IDENTIFIED BY'} '{password}'")
        for (connection,) in root.rows("SELECT pid FROM pg_stat_activity WHERE usename = 'monitor'" if postgres else
                                       "SELECT id FROM information_schema.processlist WHERE user = 'monitor'"):
            with suppress(DatabaseError):  # It may have ended by itself.
                server.terminate(int(connection))


@contextmanager
def monitor_locked_out(server):
    set_monitors_password(server, "rotated")
    try:
        yield
    finally:
        set_monitors_password(server, PASSWORD)


def stops(proxy):
    """The causes that the metrics give."""
    return [name.split('cause="')[1][:-2] for name in proxy.metrics() if name.startswith("cistern_caching_stopped")]


def test_a_revoked_user_gets_no_rows_while_the_monitor_is_locked_out(server, table, apple, start_cistern):
    proxy = start_cistern(flags=NO_FEED, console=True)
    reader = proxy.connect("reader")
    proxy.warm(reader, apple)
    with monitor_locked_out(server):
        server.connect().run(f"REVOKE SELECT ON {table} FROM reader")
        time.sleep(CATALOG_BOUND + 0.2)
        with pytest.raises(DatabaseError, match="denied"):
            reader.run(apple)
        assert proxy.admin().rows("SELECT cause FROM backends WHERE up AND NOT caching") == [("catalog_unconfirmed",)]
        assert stops(proxy) == ["catalog_unconfirmed"]
        assert proxy.metrics()[f'cistern_caching{{backend="{server.engine}"}}'] == 0
        eventually(lambda: "hits have stopped (catalog_unconfirmed)" in proxy.process.output(), "the log")
    proxy.warm(proxy.connect(), apple)
    eventually(lambda: "hits have resumed" in proxy.process.output(), "the log")
    assert proxy.process.output().count("(catalog_unconfirmed)") == 1
    assert stops(proxy) == []


def test_a_trigger_that_was_made_while_the_monitor_was_locked_out_is_followed(server, table, make_table, start_cistern):
    other = make_table()
    proxy = start_cistern(flags=NO_FEED)
    client, read = proxy.connect(), f"SELECT stock FROM {other} WHERE id = 1"
    proxy.warm(client, read)
    body = f"UPDATE {other} SET stock = 0"
    with monitor_locked_out(server):
        server.connect().script(*(
            [f"CREATE OR REPLACE FUNCTION empty() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {body}; RETURN NEW; END'",
             f"CREATE TRIGGER empties AFTER UPDATE ON {table} EXECUTE FUNCTION empty()"] if server.engine == "postgres"
            else [f"CREATE TRIGGER empties AFTER UPDATE ON {table} FOR EACH ROW {body}"]))
        time.sleep(CATALOG_BOUND + 0.2)
        client.run(f"UPDATE {table} SET stock = 1 WHERE id = 1")
        assert client.value(read) == "0"
    assert proxy.warm(client, read).rows == [("0",)]


@pytest.mark.parametrize("signalled", [False, True], ids=["by itself", "SIGHUP"])
def test_a_rotated_secret_needs_no_restart(server, table, apple, tmp_path, signalled):
    secret = tmp_path / "backend"
    secret.write_text(server.url("monitor") + "\r\n")
    with Cistern(server, flags=NO_FEED, backend_file=secret) as proxy:
        client = proxy.connect()
        proxy.warm(client, apple)
        with monitor_locked_out(server):
            secret.write_text(server.url("monitor").replace(PASSWORD, "rotated"))
            if signalled:
                proxy.process.send_signal(signal.SIGHUP)
            eventually(lambda: "the monitor has a new login" in proxy.process.output(), "the new login")
            server.connect().run(f"ALTER TABLE {table} ADD colour int")
            eventually(lambda: len(proxy.warm(client, f"SELECT * FROM {table}").columns) == 4, "the new column")
            assert "rotated" not in proxy.process.output()


@pytest.fixture
def many_tables(server, make_database):
    name = make_database()
    server.connect(database=name).script(*(f"CREATE TABLE t{number} (id int) ENGINE = MEMORY" for number in range(800)))


@pytest.mark.only("mysql")
def test_outside_ddl_is_seen_at_the_next_poll_among_many_tables(server, many_tables, make_table, start_cistern):
    first, second, third, owner = make_table(), make_table(), make_table(), server.connect()
    owner.script(f"CREATE VIEW zz_view AS SELECT stock FROM {first} WHERE id = 1", f"UPDATE {second} SET stock = 7")
    proxy = start_cistern(flags=NO_FEED)
    client = proxy.connect()
    for read, change in [
        ("SELECT stock FROM zz_view", f"ALTER VIEW zz_view AS SELECT stock FROM {first} WHERE id = 2"),
        (f"SELECT count(*) FROM {third}", f"TRUNCATE {third}"),
        (f"SELECT sum(stock) FROM {first}", f"RENAME TABLE {first} TO spare, {second} TO {first}, spare TO {second}"),
    ]:
        old = proxy.warm(client, read).rows
        owner.run(change)
        new = owner.rows(read)
        assert new != old
        eventually(lambda: client.rows(read) == new, change, CATALOG_BOUND + 0.5)
    owner.run("DROP VIEW zz_view")


@pytest.mark.only("mysql")
def test_flush_privileges_ends_hits_long_after_the_grant_tables_changed(server, table, apple, start_cistern):
    proxy = start_cistern(flags=[*NO_FEED, "--catalog-poll", "100ms"])
    reader = proxy.connect("reader")
    proxy.warm(reader, apple)
    server.administer(f"DELETE FROM mysql.tables_priv WHERE user = 'reader' AND table_name = '{table}'")
    time.sleep(0.5)  # So that a poll sees the tables, while the old grant is still in force.
    proxy.warm(reader, apple)
    server.administer("FLUSH PRIVILEGES")

    def is_refused():
        with suppress(DatabaseError):
            return not reader.run(apple)
        return True

    eventually(is_refused, "the refusal", CATALOG_BOUND)


@pytest.mark.only("mysql")
def test_a_table_that_an_event_writes_is_not_cached_without_a_feed(server, table, apple, make_table, start_cistern):
    other = make_table()
    server.administer("SET GLOBAL event_scheduler = ON")
    server.connect().run(f"CREATE EVENT restock ON SCHEDULE EVERY 1 DAY STARTS NOW() + INTERVAL 1 DAY"
                         f" DO UPDATE {table} SET stock = 99")
    try:
        proxy = start_cistern(flags=NO_FEED, console=True)
        client = proxy.connect()
        proxy.warm(client, f"SELECT name FROM {other} WHERE id = 1")
        assert proxy.runs(client, apple, times=3) == 3
        assert proxy.metrics()['cistern_bypasses_total{reason="written_by_server"}'] == 3
    finally:
        server.connect().run("DROP EVENT restock")
        server.administer("SET GLOBAL event_scheduler = OFF")


FRUIT = ["CREATE TABLE fruit (id int PRIMARY KEY, stock int)", "INSERT INTO fruit VALUES (1, 1), (2, 2)"]
STOCK = "SELECT stock FROM fruit WHERE id = 1"


@pytest.mark.parametrize("users", [None, USERS], ids=["relayed", "pooled"])
@pytest.mark.parametrize("engine, fence", [("postgres", "setting"), ("mysql", "read_only"), ("mysql", "storage")])
def test_a_failover_behind_one_name(engine, fence, users):
    kind = SERVERS[engine]
    with kind(kind.CHANGE_FEED) as old, kind(kind.CHANGE_FEED) as new, Relay(old) as name:
        for each in (old, new):
            each.connect().script(*FRUIT)
        flags = ["--pool-size", "2"] if users else []
        with Cistern(old, backend=name.url("monitor"), users=users, flags=flags) as proxy:
            old.until_hit(lambda: proxy.connect().value(STOCK), STOCK)
            if fence == "storage":  # As on Aurora, where the old primary restarts as a reader.
                old.administer("SHUTDOWN")
                eventually(lambda: not old.process.running, "the shutdown")
                old.options |= {"innodb-read-only": "ON"}
                old.start()
                eventually(proxy.try_connect, "a login on the reader")
            elif fence == "read_only":
                old.administer("SET GLOBAL read_only = ON")
            else:
                old.administer("ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
            new.connect().run("UPDATE fruit SET stock = 7 WHERE id = 1")
            name.target_port = new.port

            def has_moved():
                with suppress(DatabaseError, OSError), proxy.connect() as client:
                    is_new = client.value(STOCK) == "7" and client.run("UPDATE fruit SET stock = 8 WHERE id = 2")
                    log = new.watch()
                    return is_new and client.value(STOCK) == "7" and log.runs(STOCK) == 0

            eventually(has_moved, "hits from the new primary", 10)
            client = proxy.connect()
            assert new.until_hit(lambda: client.value(STOCK), STOCK) == "7"
            new.connect().run("UPDATE fruit SET stock = 9 WHERE id = 1")
            eventually(lambda: client.value(STOCK) == "9", "the feed to have moved too", 1.5)


def test_a_feed_that_the_old_server_could_not_run_is_tried_at_once_on_the_new(engine):
    kind = SERVERS[engine]
    no_feed = {} if engine == "postgres" or is_mariadb() else {"binlog-ignore-db": "other"}
    with kind(no_feed) as old, kind(kind.CHANGE_FEED) as new, Relay(old) as name:
        for each in (old, new):
            each.connect().script(*FRUIT)
        with Cistern(old, backend=name.url("monitor"), console=True) as proxy:
            old.until_hit(lambda: proxy.connect().value(STOCK), STOCK)
            assert proxy.admin().rows("SELECT state FROM feeds") == [("unavailable",)]
            time.sleep(4)  # The pauses between its attempts grow.
            new.connect().run("UPDATE fruit SET stock = 7 WHERE id = 1")
            name.target_port = new.port
            old.stop()

            def hits_on_the_new():
                with suppress(DatabaseError, OSError), proxy.connect() as client:
                    is_new, log = client.value(STOCK) == "7", new.watch()
                    return is_new and client.value(STOCK) == "7" and log.runs(STOCK) == 0

            eventually(hits_on_the_new, "hits from the new primary", 10)
            client = proxy.connect()
            new.connect().run("UPDATE fruit SET stock = 9 WHERE id = 1")
            eventually(lambda: client.value(STOCK) == "9", "the feed", 1.5)


def test_a_database_that_is_down_is_reported(server, proxy, apple):
    proxy.warm(proxy.connect(), apple)
    up = f'cistern_database_up{{backend="{server.engine}"}}'
    assert proxy.metrics()[up] == 1
    with server.down():
        eventually(lambda: proxy.metrics()[up] == 0 and stops(proxy) == ["database_down"], "the metrics")
        assert proxy.admin().rows("SELECT cause FROM backends WHERE NOT up") == [("database_down",)]
    eventually(lambda: proxy.metrics()[up] == 1 and not stops(proxy), "the recovery")
