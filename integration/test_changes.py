"""With --follow-changes, a write that goes around Cistern invalidates its rows, and a feed in trouble stops hits."""

import subprocess
import time
from contextlib import contextmanager

import pytest

from harness import SERVERS, Cistern, cistern_binary, eventually
from harness.mysql_server import is_mariadb
from harness.relay import Relay
from history import History

PROMISE = 1.0
FOLLOW = ["--threads", "1", "--follow-changes"]


@pytest.fixture(scope="module")
def postgres():
    with SERVERS["postgres"](SERVERS["postgres"].CHANGE_FEED) as started:
        started.connect().script("CREATE PUBLICATION nothing")
        with started.superuser() as client:
            client.script("ALTER USER app SUPERUSER")
        started.connect().script("CREATE PUBLICATION everything FOR ALL TABLES")
        started.administer("ALTER USER app NOSUPERUSER")
        yield started


@pytest.fixture(scope="module")
def mysql():
    with SERVERS["mysql"](SERVERS["mysql"].CHANGE_FEED) as started:
        privilege = "BINLOG ADMIN" if is_mariadb() else "SESSION_VARIABLES_ADMIN"
        started.administer(f"GRANT {privilege} ON *.* TO app")
        yield started


@pytest.fixture
def proxy(table, start_cistern):
    return start_cistern(flags=FOLLOW, console=True)


def feed_connections(server):
    with server.superuser() as client:
        return [int(row[0]) for row in client.rows(
            "SELECT active_pid FROM pg_replication_slots WHERE active" if server.engine == "postgres" else
            "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")]


def leaves_nothing_behind(server):
    with server.superuser() as client:
        eventually(lambda: not feed_connections(server) and not (
            server.engine == "postgres" and client.rows("SELECT FROM pg_replication_slots")), "the feed to end")


# The schema, the write, the reads that it changes, and one that must go on hitting.
KEYED = ["CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"]
BY_ID = [f"SELECT * FROM t WHERE id = {key}" for key in range(6)]
CHILD = "CREATE TABLE u (id int PRIMARY KEY, t int, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)"
COMMON = {
    "update": (KEYED, "UPDATE t SET v = 9 WHERE v = 1", [BY_ID[1], "SELECT sum(v) FROM t"], BY_ID[2]),
    "insert": (KEYED, "INSERT INTO t SELECT 5, 5", [BY_ID[5]], BY_ID[4]),
    "delete": (KEYED, "DELETE FROM t WHERE v = 1", [BY_ID[1]], BY_ID[2]),
    "changed key": (KEYED, "UPDATE t SET id = 5 WHERE id = 1", [BY_ID[1], BY_ID[5]], BY_ID[2]),
    "truncate": (KEYED, "TRUNCATE t", [BY_ID[1]], None),
    "secondary key": ([*KEYED, "CREATE INDEX t_v ON t (v)"], "UPDATE t SET v = 9 WHERE id = 1",
                      ["SELECT id FROM t WHERE v = 1", "SELECT id FROM t WHERE v = 9"], BY_ID[2]),
    "cascade": ([*KEYED, CHILD, "INSERT INTO u VALUES (7, 1)"], "DELETE FROM t WHERE id = 1",
                ["SELECT * FROM u WHERE id = 7"], BY_ID[2]),
    "no key": (["CREATE TABLE t (id int, v int)", "CREATE INDEX t_id ON t (id)", KEYED[1]],
               "INSERT INTO t VALUES (1, 9)", [BY_ID[1]], BY_ID[2]),
    "negative key": ([KEYED[0], "INSERT INTO t VALUES (-1, 1), (2, 2)"], "UPDATE t SET v = 9 WHERE v = 1",
                     ["SELECT v FROM t WHERE id = -1"], BY_ID[2]),
    "wide key": (["CREATE TABLE t (id varchar(9) PRIMARY KEY, v int)", "INSERT INTO t VALUES ('é', 1)"],
                 "UPDATE t SET v = 9", ["SELECT v FROM t WHERE id = 'é'"], None),
    "new column": (KEYED, "ALTER TABLE t ADD w int", [BY_ID[1]], None),
}
QUOTED = ["INSERT INTO t VALUES ('it''s: [a] null', 1), ('null', 1), ('b', 2)"], "UPDATE t SET v = 9 WHERE v = 1", [
    "SELECT v FROM t WHERE id = 'it''s: [a] null'", "SELECT v FROM t WHERE id = 'null'"
], "SELECT v FROM t WHERE id = 'b'"
ODD = '"t: ""a"".b"'
CASES = {
    "postgres": COMMON | {
        "quoted key": (["CREATE TABLE t (id text PRIMARY KEY, v int)", *QUOTED[0]], *QUOTED[1:]),
        "odd names": ([f'CREATE TABLE {ODD} ("i[d]: " int PRIMARY KEY, v int)', f"INSERT INTO {ODD} VALUES (1, 1)"],
                      f"UPDATE {ODD} SET v = 9", [f'SELECT v FROM {ODD} WHERE "i[d]: " = 1'],
                      f'SELECT v FROM {ODD} WHERE "i[d]: " = 2'),
        "partitions": ([KEYED[0] + " PARTITION BY RANGE (id)",
                        "CREATE TABLE u PARTITION OF t FOR VALUES FROM (0) TO (4)",
                        "CREATE TABLE w PARTITION OF t DEFAULT", KEYED[1]], "UPDATE t SET id = 5 WHERE id = 1",
                       [BY_ID[1], BY_ID[5], "SELECT count(*) FROM u", "SELECT * FROM w WHERE id = 5"], None),
        "unchanged toast": ([*KEYED, "ALTER TABLE t ADD big text", "ALTER TABLE t ALTER big SET STORAGE EXTERNAL",
                             "CREATE INDEX ON t USING hash (big)", "UPDATE t SET big = repeat('x', 9000) WHERE id = 1"],
                            "UPDATE t SET v = 9 WHERE id = 1",
                            [BY_ID[1], f"SELECT v FROM t WHERE big = '{'x' * 9000}'"], BY_ID[2]),
        "briefly unlogged": (KEYED, "ALTER TABLE t SET UNLOGGED; INSERT INTO t VALUES (5, 5); ALTER TABLE t SET LOGGED",
                             [BY_ID[5]], None),
        "renamed for a while": (KEYED, "ALTER TABLE t RENAME TO u; UPDATE u SET v = 9; ALTER TABLE u RENAME TO t",
                                [BY_ID[1]], None),
        "full identity": (["CREATE TABLE t (id int, v int)", "ALTER TABLE t REPLICA IDENTITY FULL", KEYED[1]],
                          "DELETE FROM t WHERE v = 1", [BY_ID[1]], None),
    },
    "mysql": COMMON | {
        "quoted key": (["CREATE TABLE t (id varchar(40) COLLATE utf8mb4_bin PRIMARY KEY, v int)", *QUOTED[0]],
                       *QUOTED[1:]),
        "odd names": (["CREATE TABLE `t: ``a``.b` (`i d` int PRIMARY KEY, v int)",
                       "INSERT INTO `t: ``a``.b` VALUES (1, 1)"],
                      "UPDATE `t: ``a``.b` SET v = 9", ["SELECT v FROM `t: ``a``.b` WHERE `i d` = 1"],
                      "SELECT v FROM `t: ``a``.b` WHERE `i d` = 2"),
        "partitions": ([KEYED[0] + " PARTITION BY HASH (id) PARTITIONS 3", KEYED[1]],
                       "UPDATE t SET id = 5 WHERE id = 1", [BY_ID[1], BY_ID[5]], BY_ID[2]),
        "unsigned key": (["CREATE TABLE t (id int unsigned PRIMARY KEY, v int)",
                          "INSERT INTO t VALUES (4294967295, 1), (2, 2)"], "UPDATE t SET v = 9 WHERE v = 1",
                         ["SELECT v FROM t WHERE id = 4294967295"], BY_ID[2]),
        "many types": (["CREATE TABLE t (a decimal(20, 7), b datetime(3), c json, d bit(11), e enum('x'), f char(99),"
                        " g time(6), h double, i set('y'), j timestamp(2) NULL, k year, id int PRIMARY KEY, v int)",
                        "INSERT INTO t VALUES (1.5, now(), '[1]', 5, 'x', 'f', now(), 1, 'y', now(), 2001, 1, 1)"],
                       "UPDATE t SET v = 9", [BY_ID[1]], BY_ID[2]),
        "minimal image": ([*KEYED, "CREATE INDEX t_v ON t (v)", "SET binlog_row_image = MINIMAL"],
                          "UPDATE t SET v = 9 WHERE id = 1", [BY_ID[1], "SELECT id FROM t WHERE v = 1"], BY_ID[2]),
        "a column that a minimal image leaves out": ([*KEYED, "SET binlog_row_image = MINIMAL"],
                                                     "REPLACE INTO t (id) VALUES (1)", [BY_ID[1]], BY_ID[2]),
        "statement format": ([*KEYED, "SET binlog_format = STATEMENT"], "UPDATE t SET v = 9 WHERE id = 1",
                             [BY_ID[1]], None),
    },
}
if is_mariadb():
    CASES["mysql"]["versioned parent"] = (
        [KEYED[0] + " WITH SYSTEM VERSIONING", KEYED[1], CHILD, "INSERT INTO u VALUES (7, 1)"],
        "DELETE FROM t WHERE id = 1", ["SELECT * FROM u WHERE id = 7"], None)


@pytest.mark.parametrize("engine, publication", [("postgres", ""), ("postgres", "everything"), ("mysql", "")])
def test_a_write_invalidates_its_rows_and_no_others(server, start_cistern, publication):
    proxy = start_cistern(flags=FOLLOW + (["--publication", publication] if publication else []))
    for name, (schema, write, changed, other) in CASES[server.engine].items():
        print("Case:", name)
        owner, client = server.connect(), proxy.connect()
        client.script(*(sql for sql in schema if not sql.startswith("SET")))
        owner.script(*(sql for sql in schema if sql.startswith("SET")))
        try:
            reads = changed + ([other] if other else [])
            time.sleep(0.3)  # The set-up comes through the feed too.
            before = [proxy.warm(client, sql).rows for sql in reads]
            owner.run(write)
            for sql, old in zip(changed, before):
                new = owner.rows(sql)
                assert new != old
                eventually(lambda: client.rows(sql) == new, f"{name}: {sql[:60]}", PROMISE + 5 * ("ALTER" in write))
            assert not other or proxy.runs(client, other) == 0
        finally:
            odd = ODD if server.engine == "postgres" else "`t: ``a``.b`"
            client.run(f"DROP TABLE IF EXISTS u, t, {odd} CASCADE")


@pytest.mark.only("mysql")
def test_a_table_is_not_cached_if_a_hidden_one_cascades_to_it(server, table, apple, make_database, start_cistern):
    hidden, read = make_database(), "SELECT * FROM grandchild"
    server.administer("CREATE USER narrow IDENTIFIED BY 'secret'", "GRANT SELECT ON mysql.* TO narrow",
                      "GRANT SELECT, SHOW VIEW, TRIGGER ON shop.* TO narrow", "GRANT PROCESS ON *.* TO narrow")
    child = "CREATE TABLE {} (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES {} (id) ON DELETE CASCADE)".format
    owner = server.connect()
    owner.script(f"CREATE TABLE {hidden}.t (id int PRIMARY KEY)", child("child", f"{hidden}.t"),
                 child("grandchild", "child"))
    try:
        proxy = start_cistern(backend=server.url("narrow"))
        client = proxy.connect()
        proxy.warm(client, apple)
        assert proxy.runs(client, read, times=3) == 3
    finally:
        owner.run("DROP TABLE grandchild, child")


def test_a_changed_view_does_not_wait_for_the_regular_poll(server, table, start_cistern):
    owner, read = server.connect(), f"SELECT n FROM view_{table}"
    owner.run(f"CREATE VIEW view_{table} AS SELECT stock AS n FROM {table} WHERE id = 1")
    proxy = start_cistern(flags=[*FOLLOW, "--catalog-poll", "1m"])
    client = proxy.connect()
    proxy.warm(client, read)
    owner.run(f"CREATE OR REPLACE VIEW view_{table} AS SELECT stock AS n FROM {table} WHERE id = 2")
    eventually(lambda: client.value(read) == "20", "the new view", 10)
    owner.run(f"DROP VIEW view_{table}")


@pytest.mark.only("postgres")
@pytest.mark.parametrize("separately", [False, True], ids=["in one transaction", "separately"])
def test_a_key_that_moves_while_the_table_has_no_identity_is_evicted(server, table, apple, proxy, separately):
    owner, client = server.connect(), proxy.connect()
    owner.run("ALTER PUBLICATION everything SET (publish = 'insert')")  # Or the server refuses the update.
    try:
        proxy.warm(client, apple)
        owner.run(f"UPDATE {table} SET name = 'quince' WHERE id = 1")
        eventually(lambda: client.value(apple) == "quince", "the feed to learn the table's identity")
        proxy.warm(client, apple)
        steps = [f"ALTER TABLE {table} REPLICA IDENTITY NOTHING", f"UPDATE {table} SET id = 9 WHERE id = 1",
                 f"ALTER TABLE {table} REPLICA IDENTITY DEFAULT"]
        owner.script(*(steps if separately else ["; ".join(steps)]))
        eventually(lambda: client.rows(apple) == [], "the old key to go", PROMISE + 5)
    finally:
        owner.run("ALTER PUBLICATION everything SET (publish = 'insert, update, delete, truncate')")


@pytest.mark.only("postgres")
def test_the_console_names_the_tables_outside_the_publication(table, apple, start_cistern):
    proxy = start_cistern(flags=[*FOLLOW, "--publication", "nothing"], console=True)
    proxy.warm(proxy.connect(), apple)
    assert proxy.admin().rows("SELECT database, state, lag_ms < 1000, unfollowed FROM feeds") == [
        ("shop", "following", "1", f"public.{table}")]


@pytest.mark.memory
def test_a_transaction_of_a_million_rows_passes_in_bounded_memory(server, proxy, table):
    client, count = proxy.connect(), f"SELECT count(*) FROM {table}"
    proxy.warm(client, count)
    before = proxy.process.peak_memory()
    thousand = "(WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 1000) SELECT n FROM s)"
    server.connect().run(f"INSERT INTO {table} (id) SELECT a.n * 1000 + b.n FROM {thousand} a, {thousand} b")
    time.sleep(PROMISE)
    assert client.value(count) == "1000003"
    eventually(lambda: proxy.runs(client, count) == 0, "hits")
    assert proxy.process.peak_memory() - before < 20 << 20


@contextmanager
def checked(server, table, readers):
    """Writes direct and reads through Cistern around a fault, and on until every reader gets hits again."""
    for reader in readers:
        reader.warm(reader.connect(), f"SELECT stock FROM {table} WHERE id = 1")
    with History(table, server, readers) as history:
        history.let_writes_pass()
        yield history
        history.let_writes_pass(int(PROMISE / 0.02) + 10)
        for reader in readers:
            reader.warm(reader.connect(), f"SELECT 'recovered' FROM {table} WHERE id = 3")
    assert history.stale_reads(PROMISE) == []


def test_the_feeds_connection_is_killed(server, table):
    with Cistern(server, flags=FOLLOW) as proxy, checked(server, table, [proxy]):
        [feed] = eventually(lambda: len(ids := feed_connections(server)) == 1 and ids, "one feed")
        server.terminate(feed)
    leaves_nothing_behind(server)


class FeedStaller(Relay):
    """Holds back all that the server sends on connections that have asked for its log."""

    def __init__(self, target):
        super().__init__(target)
        self.stalled, self.feeds = False, set()

    def forward(self, request, client, server):
        if b"START_REPLICATION" in request or request[3:5] == b"\0\x12":
            self.feeds.add(client)
        super().forward(request, client, server)

    def reply(self, data, client):
        if client in self.feeds:
            eventually(lambda: not self.stalled, "the stall to end")
        super().reply(data, client)


def test_the_feed_stalls_with_its_socket_open(server, table, apple):
    # The relay can recognise the feed only in plain text.
    with FeedStaller(server) as relay, Cistern(server, flags=FOLLOW, console=True,
                                               backend=relay.url("monitor") + "?sslmode=disable") as proxy:
        with checked(server, table, [proxy]) as history:
            relay.stalled = True
            history.let_writes_pass(100)
            assert proxy.runs(proxy.connect(), apple, times=3) == 3
            assert proxy.admin().rows("SELECT lag_ms > 1000 FROM feeds") == [("1",)]
            relay.stalled = False
    leaves_nothing_behind(server)


def test_a_write_is_seen_that_was_made_while_the_feed_was_down_after_a_restart(server, table, apple):
    with Relay(server) as relay, Cistern(server, flags=FOLLOW, backend=relay.url("monitor")) as proxy:
        proxy.warm(proxy.connect(), apple)
        relay.refusing = True
        with server.down():
            pass
        server.connect().run(f"UPDATE {table} SET name = 'quince' WHERE id = 1")
        relay.refusing = False
        time.sleep(PROMISE)
        client = eventually(proxy.try_connect, "a login")
        assert client.value(apple) == "quince"
        assert proxy.warm(client, apple).rows == [("quince",)]
    leaves_nothing_behind(server)


def test_the_log_rotates(server, proxy, table):
    client, pear = proxy.connect(), f"SELECT name FROM {table} WHERE id = 2"
    with checked(server, table, [proxy]) as history:
        proxy.warm(client, pear)
        for _ in range(3):
            server.administer("SELECT pg_switch_wal()" if server.engine == "postgres" else "FLUSH BINARY LOGS")
            history.let_writes_pass()
        assert proxy.runs(client, pear) == 0


def test_a_commit_that_waits_for_a_synchronous_standby(server, proxy, table, apple):
    if server.engine == "postgres":
        reload = "SELECT pg_reload_conf()"
        wait = ["ALTER SYSTEM SET synchronous_standby_names = 'absent'", reload]
        release = ["ALTER SYSTEM RESET synchronous_standby_names", reload]
        waiting = "SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    else:
        name = "master" if is_mariadb() else "source"
        if name == "source":
            server.administer("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
        wait = [f"SET GLOBAL rpl_semi_sync_{name}_{setting}"
                for setting in ("wait_point = AFTER_SYNC", "timeout = 60000", "enabled = ON")]
        release = [f"SET GLOBAL rpl_semi_sync_{name}_timeout = 0", f"SET GLOBAL rpl_semi_sync_{name}_enabled = OFF"]
        waiting = "SELECT 1 FROM information_schema.processlist WHERE state LIKE '%semi-sync%'"
    client, root = proxy.connect(), server.superuser()
    proxy.warm(client, apple)
    root.script(*wait)
    try:
        time.sleep(0.2)  # PostgreSQL's checkpointer must take up the setting.
        writer = server.connect()
        writer.send(f"UPDATE {table} SET name = 'quince' WHERE id = 1")
        eventually(lambda: root.rows(waiting), "the commit to wait")
        deadline = time.monotonic() + PROMISE
        while time.monotonic() < deadline:
            assert client.value(apple) == "apple"
    finally:
        root.script(*release)
    writer.receive()
    time.sleep(PROMISE)
    assert client.value(apple) == "quince"


def test_one_instance_follows_for_the_fleet_and_another_takes_over(server, table, start_fleet):
    fleet = start_fleet(flags=["--follow-changes"])
    admins = {proxy: proxy.admin() for proxy in fleet}

    def followers():
        return [proxy for proxy in fleet if admins[proxy].rows("SELECT 1 FROM feeds WHERE state = 'following'")]

    [elected] = followers()
    eventually(lambda: len(feed_connections(server)) == 1, "one feed")
    fleet.remove(elected)
    with checked(server, table, fleet):
        elected.kill()
        eventually(followers, "a new follower")
    eventually(lambda: len(feed_connections(server)) == 1, "one feed")


@pytest.mark.parametrize("engine", SERVERS)
def test_check_names_what_is_missing(engine):
    with SERVERS[engine]({"skip-log-bin": "ON"} if engine == "mysql" else {}) as plain:
        plain.administer("ALTER USER monitor NOREPLICATION" if engine == "postgres"
                         else "REVOKE REPLICATION SLAVE ON *.* FROM monitor")
        done = subprocess.run([cistern_binary(), "check", "--follow-changes", "--backend", plain.url("monitor")],
                              capture_output=True, text=True)
    cures = {"postgres": ("wal_level = logical", '" REPLICATION'), "mysql": ("log_bin", "GRANT REPLICATION")}[engine]
    assert done.returncode == 1 and all(cure in done.stdout for cure in cures), done.stdout
