"""Soft expiry, refresh, pins, and answers through an outage. `invalidate` sees no write that is sent direct."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SERVERS, USERS, Cistern, DatabaseError, eventually

TTL = 0.4
SOFT = f'[[rule]]\nname = "soft"\nttl = "{TTL * 1000:.0f}ms"\nstale_while_revalidate = "10m"\n'
REFRESH = '[[rule]]\nname = "refresh"\nttl = "1s"\nrefresh = true\n'
OUTAGE = '[[rule]]\nname = "outage"\nttl = "200ms"\nstale_if_error = "10m"\n'


@pytest.fixture(autouse=True)
def without_the_default_feed(monkeypatch):
    """MySQL has a binary log by default, and a feed would see the direct writes."""
    monkeypatch.setenv("CISTERN_FOLLOW_CHANGES", "false")


def rename(server, table, name):
    server.connect().run(f"UPDATE {table} SET name = ? WHERE id = 1", name)


def settle(proxies):
    for admin in (proxy.admin() for proxy in proxies):
        eventually(lambda: admin.value("SELECT queued + running FROM jobs") == "0", "the jobs to end")


@pytest.mark.parametrize("instances", [1, 3])
def test_a_hundred_clients_get_the_old_value_while_one_query_runs(
        server, table, redis, start_fleet, start_pool, prepared, instances):
    proxies = start_fleet(rules=SOFT, users=USERS) if instances > 1 else [start_pool(4, SOFT)]
    read = f"SELECT name FROM {table} WHERE id = ?"
    clients = [proxies[number % instances].connect(prepared=prepared) for number in range(100)]
    for client in clients:
        proxies[0].warm(client, read, 1)
    settle(proxies)
    rename(server, table, "quince")
    time.sleep(TTL)
    log = server.watch()
    with server.locked(table):
        for client in clients:
            client.send(read, 1)
        assert [client.receive().rows for client in clients] == [[("apple",)]] * 100
        server.wait_for_blocked(1)
    settle(proxies)
    assert log.runs(read[:-1]) == 1
    for client in clients[:instances]:
        eventually(lambda: client.value(read, 1) == "quince", "the new value")
    assert sum(int(proxy.admin().value("SELECT stale FROM cache")) for proxy in proxies) >= 100


def test_with_relayed_logins_one_client_does_the_refresh(server, table, apple, start_cistern):
    proxy = start_cistern(SOFT)
    leader, other = proxy.connect(), proxy.connect()
    for client in (leader, other):
        proxy.warm(client, apple)
    rename(server, table, "quince")
    time.sleep(TTL)
    with server.locked(table):
        leader.send(apple)
        server.wait_for_blocked()
        assert other.value(apple) == "apple"
    assert leader.receive().rows == [("quince",)]
    assert other.value(apple) == "quince"


@pytest.mark.parametrize("invalidate, seen", [("true", "quince"), ("false", "apple")])
def test_a_write_ends_soft_expiry_unless_the_rule_says_otherwise(table, apple, start_pool, invalidate, seen):
    proxy = start_pool(2, SOFT + f"invalidate = {invalidate}\n")
    client = proxy.connect()
    proxy.warm(client, apple)
    time.sleep(TTL)
    client.run(f"UPDATE {table} SET name = 'quince' WHERE id = 1")
    assert client.value(apple) == seen


def test_a_revoked_privilege_always_ends_it(table, apple, start_pool):
    proxy = start_pool(2, SOFT + 'invalidate = false\nstale_if_error = "10m"\n')
    reader = proxy.connect("reader")
    proxy.warm(reader, apple)
    time.sleep(TTL)
    proxy.connect().run(f"REVOKE SELECT ON {table} FROM reader")
    with pytest.raises(DatabaseError, match="42501|1142"):
        reader.run(apple)


def test_a_refresh_keeps_tenants_roles_and_time_zones_apart(server, table, start_pool, prepared):
    if server.engine == "postgres":
        server.connect().script(
            f"ALTER TABLE {table} ADD at timestamptz DEFAULT '2020-01-01 00:00Z', ENABLE ROW LEVEL SECURITY",
            f"CREATE POLICY tenant ON {table} USING (id = current_setting('app.tenant')::int)")
        kinds = [("app", "SET TIME ZONE 'UTC'"), ("app", "SET TIME ZONE 'Asia/Tokyo'"),
                 ("app", "SET ROLE reader; SET app.tenant = 1"), ("app", "SET ROLE reader; SET app.tenant = 2"),
                 ("reader", "SET app.tenant = 3")]
    else:
        server.connect().script(f"ALTER TABLE {table} ADD at timestamp DEFAULT '2020-01-01 00:00:00'")
        kinds = [("app", "SET time_zone = '+00:00'"), ("app", "SET time_zone = '+09:00'"),
                 ("app", "SET sql_select_limit = 1"), ("reader", "SET time_zone = '+03:00'")]
    proxy, read = start_pool(2, REFRESH), f"SELECT id, name, concat(at) FROM {table} WHERE id > ? ORDER BY id"
    pairs = [(proxy.connect(user, prepared=prepared), server.connect(user)) for user, _ in kinds]
    for (through, direct), (_, setting) in zip(pairs, kinds):
        through.script(setting)
        direct.script(setting)
        proxy.warm(through, read, 0)
    admin = proxy.admin()
    eventually(lambda: [through.run(read, 0) for through, _ in pairs] and
               int(admin.value("SELECT done FROM jobs")) >= len(kinds), "a refresh of each")
    server.connect().run(f"UPDATE {table} SET name = 'quince'")
    wanted = [direct.rows(read, 0) for _, direct in pairs]
    assert len(set(map(str, wanted))) == len(kinds)
    eventually(lambda: [through.rows(read, 0) for through, _ in pairs] == wanted, "each one's own new rows")


def test_a_key_in_use_is_renewed_and_an_idle_one_is_let_go(server, apple, start_pool):
    proxy = start_pool(2, REFRESH)
    client, admin = proxy.connect(), proxy.admin()
    proxy.warm(client, apple)
    eventually(lambda: client.value(apple) and int(admin.value("SELECT done FROM jobs")) >= 3, "three renewals")
    settle([proxy])
    log = server.watch()
    time.sleep(1.2)
    assert log.runs(apple) == 0


def test_a_burst_of_writes_costs_one_refresh(server, table, apple, start_pool):
    proxy = start_pool(2, REFRESH.replace("1s", "10m"))
    client, admin = proxy.connect(), proxy.admin()
    proxy.warm(client, apple)
    log = server.watch()
    client.script("BEGIN", *(f"UPDATE {table} SET name = 'v{number}' WHERE id = 1" for number in range(20)), "COMMIT")
    eventually(lambda: admin.value("SELECT done FROM jobs") == "1", "the refresh")
    assert client.value(apple) == "v19"
    assert log.runs(apple) == 1


def test_a_refresh_that_overlaps_a_write_is_not_stored(server, table, make_table, start_pool):
    # The read takes its snapshot, and then waits inside the function for the other table.
    gate, owner = make_table(), server.connect()
    owner.run(f"CREATE FUNCTION f_{gate}(n int) RETURNS int " + (
        f"STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM {gate}); END'" if server.engine == "postgres"
        else f"READS SQL DATA RETURN (SELECT count(*) FROM {gate})"))
    proxy, read = start_pool(3, SOFT), f"SELECT name, f_{gate}(id) FROM {table} WHERE id = 1"
    client = proxy.connect()
    proxy.warm(client, read)
    settle([proxy])
    time.sleep(TTL)
    with server.locked(gate):
        assert client.rows(read) == [("apple", "3")]
        server.wait_for_blocked()
        client.run(f"UPDATE {table} SET name = 'quince' WHERE id = 1")
    settle([proxy])
    assert client.rows(read) == [("quince", "3")]


@pytest.mark.only("postgres")
def test_a_killed_workers_job_is_taken_over(server, table, apple, redis, start_fleet):
    rules = REFRESH.replace("1s", "3s")
    [doomed] = start_fleet([redis.url()], rules=rules, users=USERS)
    settle([doomed])
    doomed.warm(doomed.connect(), apple)
    with server.locked(table):
        server.wait_for_blocked()
        doomed.kill()
        heir = Cistern(server, rules, ["--redis", redis.url()], console=True, users=USERS)
        log = server.watch()
    with heir:
        eventually(lambda: log.runs(apple), "the heir to run the query, with no client")


@pytest.mark.parametrize("in_redis", [False, True])
def test_a_query_that_always_fails_backs_off_and_becomes_a_dead_letter(
        server, table, redis, start_pool, in_redis):
    proxy = start_pool(2, REFRESH, ["--redis", redis.url()] if in_redis else [])
    client, admin = proxy.connect(), proxy.admin()
    read = f"SELECT (SELECT name FROM {table} WHERE stock = 10)"
    proxy.warm(client, read)
    server.connect().run(f"UPDATE {table} SET stock = 10")
    log, start = server.watch(), time.monotonic()
    [(text, error)] = eventually(lambda: admin.rows("SELECT digest_text, error FROM dead_letters"), "a dead letter")
    assert table in text and "10" not in text.replace(table, "") and error
    assert log.runs(read) == 6
    assert time.monotonic() - start > 0.1 + 0.2 + 0.4 + 0.8 + 1.6
    admin.run("CLEAR DEAD LETTERS" if in_redis and server.engine == "mysql" else "RETRY DEAD LETTERS")
    assert admin.rows("SELECT * FROM dead_letters") == []
    server.connect().run(f"UPDATE {table} SET stock = id")
    settle([proxy])
    assert (log.runs(read) == 6) == (in_redis and server.engine == "mysql")


def test_listed_queries_are_loaded_at_start_up(server, apple, start_pool):
    log = server.watch()
    proxy = start_pool(2, f'[[rule]]\nname = "warm"\nttl = "10m"\nuser = "app"\nwarm = ["{apple}"]\n')
    eventually(lambda: log.runs(apple), "the query to run with no client")
    client = proxy.connect()
    admin = proxy.admin()
    eventually(lambda: int(admin.value("SELECT done FROM jobs")) > (server.engine == "mysql"), "this driver's form")
    settle([proxy])
    assert proxy.runs(client, apple) == 0


def test_a_pinned_entry_outlives_a_scan_of_ten_times_the_cache(table, apple, start_cistern):
    rules = '[[rule]]\nname = "pin"\npattern = "^select name"\nttl = "10m"\npin = true\n[[rule]]\nname = "rest"\n'
    proxy = start_cistern(rules, ["--memory", "256KB", "--pin-memory", "4KB"], console=True)
    client, admin, loose = proxy.connect(), proxy.admin(), f"SELECT stock FROM {table} WHERE id = 1"
    proxy.warm(client, apple)
    client.run(loose)
    for number in range(640):
        proxy.runs(client, f"SELECT repeat('x', 4096), {number} FROM {table} WHERE id = 2", times=3)
    assert (proxy.runs(client, apple), proxy.runs(client, loose)) == (0, 1)

    for number in range(50):
        client.run(f"SELECT name FROM {table} WHERE id = {number}")
    assert admin.rows("SELECT memory_pinned <= 4096, pins_refused > 0 FROM cache") == [("1", "1")]
    eventually(lambda: "--pin-memory" in proxy.process.output(), "the warning")
    client.run(f"UPDATE {table} SET name = 'quince' WHERE id = 1")
    assert client.value(apple) == "quince"


@pytest.mark.parametrize("follows", [False, True], ids=["alone", "following"])
@pytest.mark.parametrize("engine", SERVERS)
def test_no_covered_read_fails_while_the_database_is_killed_and_restarted(engine, follows):
    read, done = "SELECT name FROM fruit WHERE id = ?", threading.Event()

    def keep_reading(client):
        while not done.wait(0.002):
            assert client.value(read, 1) in ("apple", "quince")

    flags = ["--pool-size", "4", *(["--follow-changes"] if follows else [])]
    with SERVERS[engine](SERVERS[engine].CHANGE_FEED) as server, ThreadPoolExecutor(6) as threads:
        server.connect().script("CREATE TABLE fruit (id int PRIMARY KEY, name text)",
                                "INSERT INTO fruit VALUES (1, 'apple')")
        with Cistern(server, OUTAGE, flags, console=True, users=USERS) as proxy:
            client, admin = proxy.connect(), proxy.admin()
            readers = [proxy.connect(prepared=number % 2 == 1) for number in range(6)]
            for reader in (client, *readers):
                proxy.warm(reader, read, 1)
            jobs = [threads.submit(keep_reading, reader) for reader in readers]
            try:
                with server.down():
                    eventually(lambda: int(admin.value("SELECT stale FROM cache")) > 1000 or jobs[0].done(), "answers")
                    for other in ("SELECT id FROM fruit", "UPDATE fruit SET name = 'lost'"):
                        with pytest.raises(DatabaseError, match="cannot|connect"):
                            client.run(other)
                assert server.connect().value(read, 1) == "apple"
                rename(server, "fruit", "quince")
                eventually(lambda: client.value(read, 1) == "quince", "service to resume")
            finally:
                done.set()
            for job in jobs:
                job.result()


def test_an_sql_error_is_not_an_outage(server, table, start_pool):
    proxy, read = start_pool(2, OUTAGE), f"SELECT (SELECT name FROM {table} WHERE stock = 10)"
    client = proxy.connect()
    proxy.warm(client, read)
    server.connect().run(f"UPDATE {table} SET stock = 10")
    time.sleep(0.2)
    with pytest.raises(DatabaseError, match="21000|1242"):
        client.run(read)


def test_a_full_pool_is_not_an_outage(table, apple, start_pool):
    proxy = start_pool(1, OUTAGE, ["--pool-wait", "200ms"])
    client = proxy.connect()
    proxy.warm(client, apple)
    proxy.connect().script("BEGIN", f"{apple} FOR UPDATE")
    time.sleep(0.2)
    with pytest.raises(DatabaseError, match="--pool-wait"):
        client.run(apple)
