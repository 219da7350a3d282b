"""A member that is idle, slow or dead costs the others only the tables that it was writing."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import RedisServer, eventually
from harness import postgres_messages as pg
from harness.relay import Relay
from history import History

MODES = pytest.mark.parametrize("mode", ["bounded", "strict"])


def await_members(proxy, count):
    admin = proxy.admin()
    eventually(lambda: admin.value("SELECT count(*) FROM members") == str(count), f"{count} members")


def sleeping_write(server, table):
    sleep = "pg_sleep(60) IS NOT NULL" if server.engine == "postgres" else "sleep(60) = 0"
    return f"UPDATE {table} SET stock = 1 WHERE id = 1 AND {sleep}"


@pytest.fixture
def long_write(server, make_table):
    """Starts a write straight on the server, which runs until the test ends. Gives its table."""
    clients = []

    def start():
        table, log = make_table(), server.watch()
        clients.append(server.connect())
        clients[-1].send(sleeping_write(server, table))
        eventually(lambda: log.runs("(60)"), "the write to begin")
        return table

    yield start
    for client in clients:
        client.cancel()


@MODES
def test_the_death_of_an_idle_member_drops_no_entry(redis, start_fleet, apple, long_write, mode):
    survivor, doomed = start_fleet([redis.url()] * 2, mode)
    client = survivor.connect()
    survivor.warm(client, apple)
    long_write()
    doomed.kill()
    await_members(survivor, 1)
    assert survivor.runs(client, apple, times=5) == 0


@MODES
def test_the_death_of_a_writer_costs_the_tables_that_it_wrote(server, redis, start_fleet, make_table, apple, mode):
    written = make_table()
    survivor, doomed = start_fleet([redis.url()] * 2, mode)
    client, blocker, pear = survivor.connect(), server.connect(), f"SELECT name FROM {written} WHERE id = 2"
    for read in (apple, pear):
        survivor.warm(client, read)
    blocker.script("BEGIN", f"{pear} FOR UPDATE")
    log = server.watch()
    doomed.connect().send(f"UPDATE {written} SET name = 'quince' WHERE id = 2")
    eventually(lambda: log.runs("quince"), "the write to begin")
    doomed.kill()
    await_members(survivor, 1)
    assert survivor.runs(client, apple, times=5) == 0
    blocker.run("COMMIT")
    if server.engine == "postgres":  # MariaDB may have given the write up.
        eventually(lambda: blocker.value(pear) == "quince", "the commit")
    right = blocker.value(f"{pear} FOR UPDATE")
    assert client.value(pear) == right
    assert survivor.warm(client, pear).rows == [(right,)]


@pytest.mark.only("postgres")
@pytest.mark.parametrize("in_fleet", [True, False], ids=["a survivor", "a successor"])
def test_a_batch_that_outlives_its_instance_is_seen(server, redis, start_fleet, start_cistern, make_table, apple, table,
                                                    in_fleet):
    gates = [make_table(), make_table()]
    doomed, *others = start_fleet([redis.url()] * 2) if in_fleet else [start_cistern()]
    blockers = [server.connect(), server.connect()]
    for blocker, gate in zip(blockers, gates):
        blocker.script("BEGIN", f"SELECT FROM {gate} FOR UPDATE")
    batch = [f"UPDATE {table} SET name = 'quince'", *(f"SELECT FROM {gate} FOR UPDATE" for gate in gates)]
    doomed.connect().wire.write(b"".join(pg.parse(sql) + pg.bind() + pg.execute() for sql in batch) + pg.SYNC)
    server.wait_for_blocked()
    doomed.kill()
    proxy = others[0] if in_fleet else start_cistern()
    client = proxy.connect()
    for blocker in blockers:
        log = server.watch()
        eventually(lambda: client.value(apple) and log.runs("RowExclusiveLock") >= 2, "two lists of processes")
        blocker.run("COMMIT")
    eventually(lambda: server.connect().value(apple) == "quince", "the commit")
    assert client.value(apple) == "quince"


def test_a_write_that_runs_at_start_up_stops_only_its_own_tables(server, start_cistern, apple, long_write):
    written = long_write()
    proxy = start_cistern()
    client = proxy.connect()
    proxy.warm(client, apple)
    assert proxy.runs(client, f"SELECT stock FROM {written} WHERE id = 1", times=3) == 3


@pytest.mark.only("postgres")
def test_a_slow_writer_keeps_the_promise_and_costs_no_other_table(redis, start_fleet, make_table, apple):
    written = make_table()
    with Relay(redis) as path:
        slow, healthy = start_fleet([f"redis://127.0.0.1:{path.port}", redis.url()])
        client = healthy.connect()
        healthy.warm(client, apple)
        path.request_delay = path.reply_delay = 0.1
        with History(written, slow, [healthy]) as history:
            for _ in range(10):
                history.let_writes_pass(3)
                assert healthy.runs(client, apple) == 0
    assert history.stale_reads(0.1) == []


@pytest.mark.only("postgres")
def test_an_idle_member_that_is_cut_off_and_then_writes_is_not_missed(redis, start_fleet, table, apple):
    with Relay(redis) as path:
        cut, reader = start_fleet([f"redis://127.0.0.1:{path.port}", redis.url()])
        with History(table, reader, [reader]) as clock:
            client, pear = reader.connect(), f"SELECT name FROM {table} WHERE id = 2"
            reader.warm(client, pear)
            path.flowing.clear()
            cut.connect().run(f"UPDATE {table} SET name = 'quince' WHERE id = 2")
            clock.let_writes_pass(6)  # --max-lag.
            assert client.value(pear) == "quince"


@pytest.mark.only("postgres")
def test_a_member_of_the_first_release_counts_as_writing_everything(redis, start_fleet, apple):
    [proxy] = start_fleet([redis.url()])
    client, [members] = proxy.connect(), redis.call("KEYS", "*:members")
    proxy.warm(client, apple)
    # What that release leaves when it gives up a member of this one.
    redis.call("HSET", members.replace(b":members", b":leases"), "leftover", "")
    state, log = (members.replace(b":members", name) for name in (b":state", b":log"))
    script = "redis.call('XADD', KEYS[2], redis.call('HINCRBY', KEYS[1], 'tail', 1) .. '-1', 'gone', 'leftover')"
    redis.call("EVAL", script, 2, state, log)
    eventually(lambda: redis.call("HGET", state, "departures") == b"1", "its departure to be counted")
    proxy.warm(client, apple)
    seconds, microseconds = map(int, redis.call("TIME"))
    redis.call("ZADD", members, seconds * 1000 + microseconds // 1000 - 400, "older")
    eventually(lambda: proxy.runs(client, apple) == 1, "its late heartbeat to stop hits", timeout=2)
    await_members(proxy, 1)
    assert redis.call("HGET", state, "departures") == b"2"
    proxy.warm(client, apple)


@pytest.mark.only("postgres")
def test_a_link_to_a_master_that_has_become_a_replica_is_opened_anew(redis, start_fleet, table):
    with RedisServer() as successor, Relay(redis) as endpoint:
        [proxy] = start_fleet([f"redis://127.0.0.1:{endpoint.port}"])
        endpoint.target_port = successor.port
        redis.call("REPLICAOF", "127.0.0.1", successor.port)
        eventually(lambda: successor.call("KEYS", "*:log"), "the member to move")
        client, numbers = proxy.connect(), itertools.count()
        eventually(lambda: client.run(f"SELECT {next(numbers)} FROM {table}") and successor.call("KEYS", "*:entry:*"),
                   "its results to follow")


@pytest.mark.only("postgres")
def test_a_backlog_takes_no_more_arguments_than_one_write(redis, start_fleet, table):
    with Relay(redis) as path:
        [proxy] = start_fleet([f"redis://127.0.0.1:{path.port}"])
        path.refusing = True
        path.cut()
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda key, client: [client.run(f"UPDATE {table} SET stock = {n} WHERE id = {key}")
                                                  for n in range(100)], (1, 2, 3), [proxy.connect() for _ in range(3)]))
        redis.call("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 100_000)
        path.refusing = False
        [log] = redis.call("KEYS", "*:log")
        eventually(lambda: redis.call("XLEN", log) > 300, "the backlog")
    assert max(len(entry[3]) for entry in redis.call("SLOWLOG", "GET", -1)) <= 20
