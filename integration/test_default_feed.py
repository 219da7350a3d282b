"""The change feed runs wherever it can, costs the server little and the cache nothing, and says when it cannot."""

import subprocess
import time

import pytest

from harness import SERVERS, USERS, Cistern, cistern_binary, eventually
from harness import postgres_messages as pg
from harness.mysql_packets import Command
from harness.mysql_server import is_mariadb

BY_FEED = "seen within 1 s, by the change feed"
BY_TTL = "seen when a rule's ttl has passed"


@pytest.fixture(scope="module")
def postgres():
    with SERVERS["postgres"](SERVERS["postgres"].CHANGE_FEED | {"max_wal_senders": 4}) as started:
        yield started


@pytest.fixture(scope="module")
def mysql():
    with SERVERS["mysql"](SERVERS["mysql"].CHANGE_FEED) as started:
        yield started


def check(server, *flags):
    done = subprocess.run([cistern_binary(), "check", "--backend", server.url("monitor"), *flags],
                          capture_output=True, text=True)
    return done.returncode, [line for line in done.stdout.splitlines() if "go around Cistern" in line]


def let_the_feed_catch_up(proxy, client, marker):
    """The feed marks commits in order, so once it has marked this one it has dealt with all before it."""
    read = f"SELECT stock FROM {marker} WHERE id = 1"
    old = proxy.warm(client, read).rows
    proxy.server.connect().run(f"UPDATE {marker} SET stock = stock + 1 WHERE id = 1")
    eventually(lambda: client.rows(read) != old, "the feed", 5)


def test_it_is_on_without_a_flag_and_one_line_says_so(server, proxy, table):
    let_the_feed_catch_up(proxy, proxy.connect(), table)
    eventually(lambda: BY_FEED in proxy.process.output(), "the log")
    assert proxy.process.output().count("go around Cistern") == 1
    assert BY_FEED in proxy.admin().value("SELECT outside_writes FROM backends")
    status, [line] = check(server)
    assert status == 0 and line.startswith("ok") and BY_FEED in line


def test_it_can_be_turned_off(server, table, apple, start_cistern):
    proxy = start_cistern(flags=["--no-follow-changes"], console=True)
    proxy.warm(proxy.connect(), apple)
    assert proxy.admin().rows("SELECT * FROM feeds") == []
    assert BY_TTL in check(server, "--no-follow-changes")[1][0]


@pytest.mark.parametrize("engine", SERVERS)
def test_where_it_cannot_run_the_ttl_is_the_bound(engine):
    with SERVERS[engine]({"skip-log-bin": "ON"} if engine == "mysql" else {}) as plain:
        plain.connect().run("CREATE TABLE nut (id int)")
        status, [line] = check(plain)
        assert status == 0 and line.startswith("warn") and BY_TTL in line
        with Cistern(plain, console=True) as proxy:
            proxy.warm(proxy.connect(), "SELECT id FROM nut")
            eventually(lambda: BY_TTL in proxy.process.output(), "the log")
            assert proxy.metrics()[f'cistern_feeds_unavailable{{backend="{engine}"}}'] == 1


@pytest.mark.only("postgres")
def test_two_wal_senders_are_left_for_standbys(server, make_database, start_cistern):
    names = [make_database() for _ in range(3)]
    for name in names:
        server.connect(database=name).run("CREATE TABLE nut (id int)")
    proxy = start_cistern(console=True)
    for name in names:
        proxy.warm(proxy.connect(database=name), "SELECT id FROM nut")
    assert server.superuser().value("SELECT count(*) FROM pg_stat_replication") == "2"
    errors = proxy.admin().rows("SELECT error FROM feeds WHERE state = 'unavailable'")
    assert len(errors) == 2 and all("max_wal_senders" in error for error, in errors)


@pytest.mark.only("postgres")
@pytest.mark.parametrize("required", [False, True])
def test_a_transaction_that_holds_up_the_start_is_named(server, table, apple, make_table, start_cistern, required):
    other, idler = make_table(), server.connect()
    idler.script("BEGIN", f"UPDATE {other} SET stock = 0")
    proxy = start_cistern(flags=["--follow-changes"] if required else [], console=True)
    client, admin = proxy.connect(), proxy.admin()
    eventually(lambda: f"process {idler.connection_id} " in str(admin.rows("SELECT error FROM feeds")), "its name")
    eventually(lambda: f"process {idler.connection_id} " in proxy.process.output(), "its name in the log")
    if required:
        assert proxy.runs(client, apple, times=3) == 3
    else:
        proxy.warm(client, apple)
    idler.run("COMMIT")
    eventually(lambda: admin.value("SELECT state FROM feeds") == "following", "the feed")


@pytest.mark.only("postgres")
def test_a_database_with_a_feed_can_be_dropped_through_cistern(server, start_cistern):
    server.administer("ALTER USER app CREATEDB")
    server.connect().run("CREATE DATABASE doomed")
    server.connect(database="doomed").script("CREATE TABLE nut (id int)")
    server.close_clients()
    proxy = start_cistern(console=True)
    with proxy.connect(database="doomed") as client:
        proxy.warm(client, "SELECT id FROM nut")
        assert proxy.admin().value("SELECT state FROM feeds WHERE database = 'doomed'") == "following"
    proxy.connect().run("DROP DATABASE doomed")


@pytest.mark.only("mysql")
def test_a_replica_that_does_not_log_what_it_replicates_is_not_called_current(server, table, apple):
    with SERVERS["mysql"](server.options | {"log-slave-updates": "OFF"}, source=server) as replica:
        eventually(lambda: replica.superuser().rows(f"SHOW TABLES FROM shop LIKE '{table}'"), "the table")
        with Cistern(replica, flags=["--follow-changes"], console=True) as proxy:
            admin = proxy.admin()
            eventually(lambda: "log_slave_updates" in str(admin.rows("SELECT error FROM feeds")), "the cause")
            assert proxy.runs(proxy.connect(), apple, times=3) == 3


@pytest.mark.only("mysql")
def test_a_heartbeat_that_is_logged_as_a_statement_evicts_nothing_else(server, table, apple, make_table, start_cistern):
    marker = make_table()
    server.administer("CREATE TABLE IF NOT EXISTS mysql.rds_heartbeat2 (id int PRIMARY KEY, value bigint)")
    proxy = start_cistern()
    client = proxy.connect()
    let_the_feed_catch_up(proxy, client, marker)
    proxy.warm(client, apple)
    server.administer("SET binlog_format = STATEMENT", "INSERT INTO mysql.rds_heartbeat2 (id, value) VALUES (1, 17)"
                      " ON DUPLICATE KEY UPDATE value = 17")
    let_the_feed_catch_up(proxy, client, marker)
    assert proxy.runs(client, apple) == 0


@pytest.mark.parametrize("users", [None, USERS], ids=["relayed", "pooled"])
@pytest.mark.parametrize("explicit", [False, True], ids=["autocommit", "transaction"])
def test_its_own_commits_cost_no_hits(server, table, make_table, start_cistern, users, explicit, prepared):
    marker = make_table()
    proxy = start_cistern(flags=["--pool-size", "2"] if users else [], users=users, console=True)
    client, read = proxy.connect(prepared=prepared), f"SELECT stock FROM {table} WHERE id = 1"
    let_the_feed_catch_up(proxy, client, marker)
    log = server.watch()
    for stock in range(20):
        for sql in ["BEGIN"] * explicit + [f"UPDATE {table} SET stock = {stock} WHERE id = 1"] + ["COMMIT"] * explicit:
            client.script(sql) if sql == "BEGIN" else client.run(sql)  # MySQL cannot prepare it.
        assert client.value(read) == str(stock)
        if stock % 5 == 0:
            let_the_feed_catch_up(proxy, client, marker)
        assert client.value(read) == str(stock)
    assert log.runs(read) == 20
    assert proxy.metrics()[f'cistern_unpredicted_commits_total{{backend="{server.engine}"}}'] == 0


@pytest.mark.only("postgres")
def test_a_write_whose_id_is_asked_for_gets_the_servers_own_replies(server, table, start_cistern):
    server.connect().run(f"ALTER TABLE {table} ADD UNIQUE (name) DEFERRABLE INITIALLY DEFERRED")
    proxy = start_cistern()
    through, direct = proxy.connect(), server.connect()
    let_the_feed_catch_up(proxy, through, table)
    touch, twin = f"UPDATE {table} SET stock = 1 WHERE id = 1", f"UPDATE {table} SET name = 'pear' WHERE id = 1"
    unnamed = [pg.bind(), pg.execute(), pg.SYNC]
    log = server.watch()
    script = [
        *([pg.query(sql)] for sql in [
            touch, touch + " RETURNING *; -- A comment.", touch + "0", twin, twin + " RETURNING id", touch + " / 0",
            touch + " + $1", touch + " AND", f"{touch} AND '' <> ({'x' * 70}).x", "BEGIN", touch, "COMMIT", "BEGIN",
            twin, "COMMIT", "BEGIN", touch, "SELECT 1 / 0", "COMMIT", "SET standard_conforming_strings = off",
            touch + r" AND name <> 'a\\b'"]),
        [pg.parse("SELECT 1"), pg.SYNC], [pg.query(touch)], unnamed,
        [pg.parse(touch), *unnamed], unnamed, [pg.parse(twin), *unnamed],
        [pg.query("BEGIN")], [pg.query(touch)], [pg.query("SELECT 1 / 0")], [pg.parse("COMMIT"), *unnamed],
    ]
    ours, theirs = ([client.exchange(*messages) for messages in script] for client in (through, direct))
    for messages, got, wanted in zip(script, ours, theirs):
        assert got == wanted, messages
    assert log.runs("txid_current_if_assigned") >= 8


@pytest.mark.only("mysql")
@pytest.mark.parametrize("deprecate_eof", [False, True])
@pytest.mark.parametrize("users", [None, USERS], ids=["relayed", "pooled"])
def test_a_write_whose_gtid_is_reported_gets_the_same_replies(server, table, start_cistern, users, deprecate_eof):
    proxy = start_cistern(users=users)
    let_the_feed_catch_up(proxy, proxy.connect(), table)

    def replies(endpoint):
        client = endpoint.dial()
        client.login(deprecate_eof=deprecate_eof)
        seen = []
        for sql in [f"UPDATE {table} SET stock = stock + 1 WHERE id = 1", "BEGIN", f"DELETE FROM {table} WHERE id = 9",
                    f"INSERT INTO {table} VALUES (9, 'fig', ROW_COUNT())", "COMMIT", "SET NAMES latin1", "USE shop"]:
            client.command(Command.QUERY, sql.encode())
            seen.append(client.read_packet())
        returning = " RETURNING stock" if is_mariadb() else ""
        return [*seen, client.run(f"DELETE FROM {table} WHERE id = 9{returning}"), client.status]

    assert replies(proxy) == replies(server)


@pytest.mark.only("postgres")
def test_a_write_gets_the_rows_that_a_rule_adds(server, table, start_cistern):
    direct = server.connect()
    direct.script(f"CREATE VIEW ruled AS SELECT * FROM {table}",
                  f"CREATE RULE answer AS ON UPDATE TO ruled DO INSTEAD (UPDATE {table} SET stock = 1; SELECT 42)")
    try:
        proxy = start_cistern()
        through, write = proxy.connect(), pg.query("UPDATE ruled SET stock = 1 WHERE id = 1")
        let_the_feed_catch_up(proxy, through, table)
        assert through.exchange(write) == direct.exchange(write)
    finally:
        direct.run("DROP VIEW ruled")


@pytest.mark.only("postgres")
def test_it_stays_current_behind_an_open_write_on_a_quiet_server(server, proxy, table, apple, make_table):
    other, client, writer = make_table(), proxy.connect(), server.connect()
    let_the_feed_catch_up(proxy, client, table)
    proxy.warm(client, apple)
    # Several pages of WAL, of which the server flushes only the whole ones.
    writer.script("BEGIN", f"INSERT INTO {other} SELECT n, 'fig', 1 FROM generate_series(10, 300) n")
    time.sleep(3)
    assert proxy.runs(client, apple) == 0
    writer.run("ROLLBACK")


@pytest.mark.only("mysql")
def test_an_outside_commit_that_reuses_the_gtid_of_its_own_is_followed(server, proxy, table, apple, make_table):
    has_old_name = is_mariadb() or server.superuser().value("SELECT version()").startswith("8.0")
    reset = "RESET MASTER" if has_old_name else "RESET BINARY LOGS AND GTIDS"
    client, marker = proxy.connect(), make_table()
    for own_writes in (20, 0):
        server.administer(reset)
        let_the_feed_catch_up(proxy, client, marker)
        for stock in range(own_writes):
            client.run(f"UPDATE {table} SET stock = {stock} WHERE id = 2")
    proxy.warm(client, apple)
    server.connect().run(f"UPDATE {table} SET name = 'new' WHERE id = 1")
    eventually(lambda: client.value(apple) == "new", "the feed", 5)
