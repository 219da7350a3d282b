"""Instances find each other through the database, and serve no hits beside one whose writes they cannot hear of."""

import time
from contextlib import ExitStack

import pytest

from harness import SERVERS, Cistern, eventually
from harness.relay import Relay
from history import History

NO_FEED = ["--threads", "1", "--no-follow-changes"]
FEED_LAG, FLEET_LAG = 1.0, 0.1


@pytest.fixture(scope="module")
def postgres():
    with SERVERS["postgres"](SERVERS["postgres"].CHANGE_FEED) as started:
        yield started


@pytest.fixture(scope="module")
def mysql():
    with SERVERS["mysql"](SERVERS["mysql"].CHANGE_FEED) as started:
        yield started


def cause(proxy):
    with proxy.admin() as admin:
        return admin.value("SELECT cause FROM backends")


def test_two_instances_that_cannot_hear_each_other_serve_no_hits_and_say_why(table, apple, start_cistern):
    first = start_cistern(flags=NO_FEED, console=True)
    client = first.connect()
    first.warm(client, apple)
    with Cistern(first.server, flags=NO_FEED, console=True) as second:
        second.connect().run(f"UPDATE {table} SET name = 'quince' WHERE id = 1")
        eventually(lambda: cause(first) == cause(second) == "other_instance", "each to see the other")
        assert client.value(apple) == "quince"
        assert first.runs(client, apple, times=3) == 3
        eventually(lambda: "--redis" in first.process.output(), "the cure in the log")
        second.connect().run(f"UPDATE {table} SET name = 'fig' WHERE id = 1")
    assert first.warm(client, apple).rows == [("fig",)]


def test_with_consistency_ttl_they_go_on(table, apple, start_cistern):
    pair = [start_cistern(flags=[*NO_FEED, "--consistency", "ttl"]) for _ in range(2)]
    clients = [proxy.connect() for proxy in pair]
    for proxy, client in zip(pair, clients):
        proxy.warm(client, apple)
    time.sleep(1)  # Two checks of the server.
    assert [proxy.runs(client, apple) for proxy, client in zip(pair, clients)] == [0, 0]


def test_instances_of_different_databases_do_not_stop_each_other(server, table, apple, make_database, start_cistern):
    elsewhere = make_database()
    server.connect(database=elsewhere).run("CREATE TABLE nut (id int)")
    first = start_cistern(flags=NO_FEED)
    second = start_cistern(flags=NO_FEED, backend=server.url("monitor", elsewhere))
    second.warm(second.connect(database=elsewhere), "SELECT id FROM nut")
    client = first.connect()
    first.warm(client, apple)
    time.sleep(1)
    assert first.runs(client, apple) == 0


@pytest.mark.only("mysql")
def test_a_long_write_of_unknown_reach_from_another_database_is_noticed(server, table, apple, make_database,
                                                                        start_cistern):
    elsewhere = make_database()
    server.connect(database=elsewhere).run(
        "CREATE PROCEDURE run(code text) BEGIN SET @code = code; PREPARE s FROM @code; EXECUTE s; END")
    first = start_cistern(flags=NO_FEED)
    client = first.connect()
    first.warm(client, apple)
    writer = start_cistern(flags=NO_FEED, backend=server.url("monitor", elsewhere)).connect(database=elsewhere)
    writer.script("BEGIN", f"CALL run('UPDATE shop.{table} SET name = ''fig'' WHERE id = 1')")
    time.sleep(5)  # Longer than a finished write counts.
    client.run(apple)
    writer.run("COMMIT")
    assert client.value(apple) == "fig"


def test_with_a_feed_two_instances_hit_and_are_at_most_a_second_late(table, start_cistern):
    writer, reader = (start_cistern(flags=["--threads", "1"]) for _ in range(2))
    client, pear = reader.connect(), f"SELECT name FROM {table} WHERE id = 2"
    reader.warm(client, pear)
    with History(table, writer, [reader]) as history:
        history.let_writes_pass(80)
        assert reader.runs(client, pear) == 0
    assert history.stale_reads(FEED_LAG) == []


@pytest.mark.parametrize("mode, lag", [("bounded", FLEET_LAG), ("strict", 0)])
def test_a_member_that_is_cut_off_from_redis_and_keeps_writing(redis, start_fleet, table, mode, lag):
    with Relay(redis) as relay:
        cut, other = start_fleet([f"redis://127.0.0.1:{relay.port}", redis.url()], mode, flags=["--no-follow-changes"])
        with History(table, cut, [cut, other]) as history:
            history.let_writes_pass()
            relay.flowing.clear()
            eventually(lambda: cause(other) == "other_instance", "it to be given up, and then found in the database")
            history.let_writes_pass(5)
            relay.flowing.set()
            other.warm(other.connect(), f"SELECT 'recovered' FROM {table} WHERE id = 3")
            history.let_writes_pass()
        assert history.stale_reads(lag) == []


@pytest.mark.parametrize("arrangement, lag", [("redis", FLEET_LAG), ("strict", 0), ("feed", FEED_LAG), ("nothing", 0)])
def test_a_rolling_update_of_three_instances(server, redis, table, arrangement, lag):
    """At each step a new instance writes, while it and all that are still running read."""
    flags = {"redis": [*NO_FEED, "--redis", redis.url()], "feed": ["--threads", "1"], "nothing": NO_FEED,
             "strict": [*NO_FEED, "--redis", redis.url(), "--consistency", "strict"]}[arrangement]
    with ExitStack() as everything:
        def start():
            own = everything.enter_context(ExitStack())
            proxy = own.enter_context(Cistern(server, flags=flags, console=True))
            eventually(lambda: proxy.http("/readyz")[0] == 200, "readiness")
            return proxy, own

        running = [start() for _ in range(3)]
        for _ in range(3):
            running.append(start())
            with History(table, running[-1][0], [proxy for proxy, _ in running[1:]]) as history:
                history.let_writes_pass(20)
                running.pop(0)[1].close()
                history.let_writes_pass(60)
            assert history.stale_reads(lag) == []
        for proxy, _ in running if arrangement != "nothing" else ():
            proxy.warm(proxy.connect(), f"SELECT name FROM {table} WHERE id = 2")
