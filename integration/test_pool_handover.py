"""What a client leaves behind on a pooled connection, and what the next one must find there."""

from contextlib import suppress

import pymysql
import pytest

from drivers import mysql_login
from harness import SERVERS, USERS, Cistern, eventually
from harness.mysql_packets import Command
from harness.mysql_server import is_mariadb


def test_the_write_of_a_client_that_died_while_it_waited_never_runs(server, start_pool, table):
    pool = start_pool()
    holder, doomed, admin = pool.connect(), pool.connect(), pool.admin()
    holder.script("BEGIN", f"UPDATE {table} SET stock = 1 WHERE id = 1")
    log = server.watch()
    doomed.send(f"UPDATE {table} SET stock = 666 WHERE id = 1")
    eventually(lambda: pool.metrics()[f'cistern_pool_waiting_clients{{backend="{server.engine}"}}'] == 1, "the wait")
    doomed.close()
    eventually(lambda: admin.value("SELECT clients FROM backends") == "1", "it to be gone")
    holder.run("COMMIT")
    assert pool.connect().value(f"SELECT stock FROM {table} WHERE id = 1") == "1"
    assert log.runs("666") == 0


def test_a_write_that_is_sent_just_before_a_clean_close_runs(server, start_pool, table):
    # Cistern allows 250 ms for opening the connection, which a busy machine may exceed.
    def runs_through_a_new_pool():
        with start_pool().connect() as client:
            client.send(f"UPDATE {table} SET stock = 5 WHERE id = 1")
        with suppress(TimeoutError), server.connect() as direct:
            return eventually(lambda: direct.value(f"SELECT stock FROM {table} WHERE id = 1") == "5", "it", timeout=5)

    eventually(runs_through_a_new_pool, "the write")


@pytest.fixture
def zone_by_login_code(server):
    """Every login of app is put in Tokyo's zone. Returns the question for the zone, and its answer."""
    if server.engine == "mysql":
        server.administer("SET GLOBAL init_connect = 'SET time_zone = ''+09:00'''")
        yield "SELECT @@time_zone", "+09:00"
        server.administer("SET GLOBAL init_connect = ''")
        return
    root = server.dial()
    server.administer("ALTER USER reader SUPERUSER")
    root.login("reader")
    has_login_triggers = int(root.value("SHOW server_version_num")) >= 170000
    root.script(*(["CREATE FUNCTION greet() RETURNS event_trigger LANGUAGE plpgsql AS"
                   " $$BEGIN PERFORM set_config('TimeZone', 'Asia/Tokyo', false); END$$",
                   "CREATE EVENT TRIGGER greet ON login EXECUTE FUNCTION greet()"] if has_login_triggers else
                  ["ALTER USER app SET TimeZone = 'Asia/Tokyo'"]))
    yield "SHOW TimeZone", "Asia/Tokyo"
    server.close_clients()
    server.connect("reader").script("DROP FUNCTION IF EXISTS greet CASCADE", "ALTER USER app RESET TimeZone",
                                    "ALTER USER reader NOSUPERUSER")


def test_the_next_client_gets_what_a_login_sets(server, zone_by_login_code, start_pool):
    question, zone = zone_by_login_code
    pool = start_pool()
    postgres = server.engine == "postgres"
    for change in (["SET work_mem = '5MB'", "SET TimeZone = 'UTC'", "RESET ALL", "DISCARD ALL"] if postgres else
                   ["SET sql_mode = ''", "SET time_zone = '+01:00'", "USE information_schema"]):
        first, direct = pool.connect(), server.connect()
        for client in (first, direct):
            client.run(change)
        assert pool.connect().value(question) == zone, change
        assert first.value(question) == direct.value(question), change


@pytest.mark.only("mysql")
def test_a_clients_own_reset_ends_as_on_the_server(server, zone_by_login_code, start_pool):
    question, zone = zone_by_login_code
    pool = start_pool()
    for reset in (lambda client: client.call(Command.RESET_CONNECTION), lambda client: client.change_user("app")):
        pooled, direct = pool.connect(), server.connect()
        reset(pooled)
        reset(direct)
        assert pooled.value(question) == direct.value(question)
        assert pool.connect().value(question) == zone


@pytest.mark.only("mysql")
@pytest.mark.parametrize("statements", [
    ["FLUSH TABLES WITH READ LOCK"],
    ["FLUSH TABLES WITH READ LOCK", "BEGIN", "COMMIT"],
    ["FLUSH TABLES {} WITH READ LOCK"],
    ["FLUSH TABLES {} FOR EXPORT"],
    ["BACKUP STAGE START", "BACKUP STAGE BLOCK_COMMIT", "UNLOCK TABLES"] if is_mariadb() else
    ["LOCK INSTANCE FOR BACKUP", "UNLOCK TABLES"],
], ids=lambda statements: "; ".join(statements))
def test_a_departed_client_leaves_no_lock(server, start_pool, table, statements):
    server.administer(f"GRANT RELOAD{'' if is_mariadb() else ', BACKUP_ADMIN'} ON *.* TO app")
    try:
        with start_pool().connect() as client:
            for sql in statements:
                client.script(sql.format(table))
        server.connect().script("SET lock_wait_timeout = 10", f"ALTER TABLE {table} ADD colour int")
    finally:
        server.administer(f"REVOKE RELOAD{'' if is_mariadb() else ', BACKUP_ADMIN'} ON *.* FROM app")


def test_the_greeting_names_the_servers_collation():
    with SERVERS["mysql"]({"character-set-server": "latin1"}) as server, Cistern(server, users=USERS) as proxy:
        def collation(endpoint):
            with pymysql.connect(**mysql_login(endpoint)) as connection:
                return connection.server_language

        assert collation(proxy) == collation(server) == 8


@pytest.mark.only("postgres")
def test_every_timeout_follows_its_client(server, start_pool):
    """PostgreSQL 17 adds transaction_timeout, whose name is like those of a transaction's modes."""
    names = [row[0] for row in server.connect().rows(
        "SELECT name FROM pg_settings WHERE name LIKE '%timeout' AND context = 'user' AND name NOT LIKE 'tcp%'")]
    proxy = start_pool()
    owner, other = proxy.connect(), proxy.connect()
    assert names
    for name in names:
        owner.script(f"SET {name} = '77s'")
        read = f"SELECT current_setting('{name}')"
        assert other.value(read) != "77s" and owner.value(read) == "77s"
