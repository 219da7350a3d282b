"""Each fault leaves every query answered and every promise kept, and the fleet serves hits again by itself."""

from contextlib import contextmanager

import pytest

from harness import RedisServer, eventually, free_port, redis_cluster
from harness.relay import Relay
from history import History

LAG = {"bounded": 0.1, "strict": 0}

pytestmark = [pytest.mark.only("postgres"), pytest.mark.parametrize("mode", LAG)]


@pytest.fixture
def checked(server, table, mode):
    """Records a history around a fault, and on until every reader gets a hit on a read that is new."""
    @contextmanager
    def record(writer, readers):
        with History(table, writer, readers) as history:
            history.let_writes_pass()
            yield history
            history.let_writes_pass()
            for reader in readers:
                reader.warm(reader.connect(), f"SELECT 'recovered' FROM {table} WHERE id = 3")
            history.let_writes_pass()
        assert history.stale_reads(LAG[mode]) == []

    return record


@pytest.mark.parametrize("fate", ["killed", "paused"])
def test_the_lock_holder_fails(server, redis, start_fleet, make_table, mode, checked, fate):
    slow = make_table()
    holder, *others = start_fleet(consistency=mode)
    leader, waiter, read = holder.connect(), others[0].connect(), f"SELECT name FROM {slow} WHERE id = 2"
    with checked(others[0], others), server.locked(slow):
        leader.send(read)
        server.wait_for_blocked()
        waiter.send(read)
        eventually(lambda: redis.call("PUBSUB", "CHANNELS", "*:lock:*"), "the waiter")
        holder.kill() if fate == "killed" else holder.pause()
        server.wait_for_blocked(2)
    assert waiter.receive().rows == [("pear",)]
    if fate == "paused":
        waiter.run(f"UPDATE {slow} SET name = 'quince' WHERE id = 2")
        holder.resume()
        assert leader.receive().rows == [("pear",)]
        for proxy in (holder, *others):
            assert proxy.warm(proxy.connect(), read).rows == [("quince",)]


def test_a_writer_is_killed_between_commit_and_log(server, redis, start_fleet, table, mode, checked):
    with Relay(redis) as relay:
        writer, reader = start_fleet([f"redis://127.0.0.1:{relay.port}", redis.url()], mode)
        client, pear = reader.connect(), f"SELECT name FROM {table} WHERE id = 2"
        with checked(reader, [reader]) as history:
            reader.warm(client, pear)
            relay.flowing.clear()
            writer.connect().run(f"UPDATE {table} SET name = 'quince' WHERE id = 2")
            writer.kill()
            history.let_writes_pass(int(LAG[mode] / 0.02) + 1 if LAG[mode] else 0)
            assert client.value(pear) == "quince"
        assert reader.warm(client, pear).rows == [("quince",)]


def test_a_commit_that_outlives_its_killed_writer_is_seen(server, redis, start_fleet, table, mode):
    writer, reader = start_fleet([redis.url()] * 2, mode)
    client, blocker, pear = reader.connect(), server.connect(), f"SELECT name FROM {table} WHERE id = 2"
    blocker.script("BEGIN", f"{pear} FOR UPDATE")
    writer.connect().send(f"UPDATE {table} SET name = 'quince' WHERE id = 2")
    server.wait_for_blocked()
    writer.kill()
    admin = reader.admin()
    eventually(lambda: admin.value("SELECT count(*) FROM members") == "1", "the writer to be given up")
    assert reader.runs(client, pear, times=20) == 20
    blocker.run("COMMIT")
    assert reader.warm(client, pear).rows == [("quince",)]


@pytest.mark.parametrize("side", ["reader", "writer"])
def test_an_instance_is_cut_off(redis, start_fleet, mode, checked, side):
    with Relay(redis) as relay:
        cut, other = start_fleet([f"redis://127.0.0.1:{relay.port}", redis.url()], mode)
        with checked(cut if side == "writer" else other, [cut, other]) as history:
            relay.flowing.clear()
            if side == "reader":
                admin = other.admin()
                eventually(lambda: admin.value("SELECT count(*) FROM members") == "1", "it to be given up")
            history.let_writes_pass()
            relay.flowing.set()


def flush(redis, history):
    redis.call("FLUSHALL")


def restart_from_an_old_snapshot(redis, history):
    redis.call("SAVE")
    history.let_writes_pass()
    redis.stop()
    history.let_writes_pass()
    redis.start()


def evict_everything(redis, history):
    redis.call("CONFIG", "SET", "maxmemory-policy", "allkeys-random", "maxmemory", 1)
    history.let_writes_pass()
    assert int(redis.info("stats")["evicted_keys"]) > 0
    redis.call("CONFIG", "SET", "maxmemory", 0)


def fill_up(redis, history):
    redis.call("CONFIG", "SET", "maxmemory", 1)


def trim_the_log(redis, history):
    [log] = redis.call("KEYS", "*:log")
    for _ in range(10):
        redis.call("XTRIM", log, "MAXLEN", 0)
        history.let_writes_pass(1)


def stall(redis, history):
    redis.call("CLIENT", "PAUSE", 1500)


@pytest.mark.parametrize("fault", [flush, restart_from_an_old_snapshot, evict_everything, fill_up, trim_the_log, stall])
def test_redis_is_in_trouble(redis, start_fleet, mode, checked, fault):
    fleet = start_fleet([redis.url()] * 2, mode)
    with checked(fleet[0], fleet) as history:
        fault(redis, history)


def test_a_sentinel_failover(redis, start_fleet, mode, checked):
    redis.call("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    with RedisServer(f"replicaof 127.0.0.1 {redis.port}") as replica:
        eventually(lambda: replica.info("replication")["master_link_status"] == "up", "the replica")
        with RedisServer(f"sentinel monitor main 127.0.0.1 {redis.port} 1", sentinel=True) as sentinel:
            fleet = start_fleet([f"redis://127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}?sentinel=main"] * 2,
                                mode)
            with checked(fleet[0], fleet):
                sentinel.call("SENTINEL", "FAILOVER", "main")
                eventually(lambda: int(sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1]) == replica.port,
                           "the promotion")
                replica.disconnect()  # The promotion has ended its connections.
                eventually(lambda: replica.calls("evalsha") > 20, "the fleet to move")


def test_a_writer_hears_of_a_new_master_before_a_reader_does(redis, start_fleet, mode, checked):
    with RedisServer() as successor, Relay(redis) as early, Relay(redis) as late:
        fleet = start_fleet([f"redis://127.0.0.1:{relay.port}" for relay in (early, late)], mode)
        with checked(fleet[0], fleet[1:]) as history:
            for relay in (early, late):
                relay.target_port = successor.port
                relay.cut()
                history.let_writes_pass()


def test_a_cluster_slot_is_moved(start_fleet, table, mode, checked):
    with redis_cluster() as nodes:
        fleet = start_fleet([node.url() for node in nodes], mode)
        source, target = sorted(nodes, key=lambda node: not node.call("KEYS", "*:log"))
        slot = source.call("CLUSTER", "KEYSLOT", *source.call("KEYS", "*:log"))
        with checked(fleet[0], fleet) as history:
            target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
            source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.call("CLUSTER", "MYID"))
            for key in source.call("CLUSTER", "GETKEYSINSLOT", slot, 100):
                source.call("MIGRATE", "127.0.0.1", target.port, key, 0, 5000)
                history.let_writes_pass(3)
            for node in (target, source):
                node.call("CLUSTER", "SETSLOT", slot, "NODE", target.call("CLUSTER", "MYID"))
        first, second = (proxy.connect() for proxy in fleet)
        for key in range(20):
            fleet[0].warm(first, f"SELECT {key} FROM {table} WHERE id = 2")
            assert fleet[1].runs(second, f"SELECT {key} FROM {table} WHERE id = 2") == 0
        assert all(node.call("KEYS", "*:entry:*") for node in nodes)
