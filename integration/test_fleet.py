"""Instances on one Redis share results, locks, invalidations and rules."""

import re

import pytest

from harness import (CACHE_EVERYTHING, ROOT, SERVERS, Cistern, DatabaseError, RedisServer, eventually, free_port,
                     scratch_directory)
from harness.certificates import Authority
from harness.relay import Relay
from history import History

one_engine = pytest.mark.only("postgres")


def shares(first, second, sql):
    first.warm(first.connect(), sql)
    return second.runs(second.connect(), sql) == 0


def entry_key(redis, fragment):
    keys = eventually(lambda: [key for key in redis.call("KEYS", "*:entry:*") if fragment in redis.call("GET", key)],
                      "the entry in Redis")
    return keys[0]


def test_a_stampede_over_three_instances_costs_one_query(server, redis, start_fleet, table, prepared):
    fleet, read = start_fleet(), f"SELECT name FROM {table} WHERE id = ?"
    clients = [fleet[number % 3].connect(prepared=prepared) for number in range(30)]
    for client in clients:
        client.run(read, 0)
    log, locks = server.watch(), redis.calls("set")
    with server.locked(table):
        for client in clients:
            client.send(read, 2)
        eventually(lambda: redis.calls("set") - locks >= 5, "one attempt by the holder, and two by each other")
    assert [client.receive().rows for client in clients] == [[("pear",)]] * 30
    assert log.runs("WHERE id = ") == 1


def test_a_new_instance_is_warm_but_takes_nothing_that_a_write_has_outdated(redis, start_fleet, table, apple):
    [first], pear = start_fleet([redis.url()]), apple.replace("= 1", "= 2")
    client = first.connect()
    for read in (apple, pear):
        first.warm(client, read)
    client.run(f"UPDATE {table} SET name = 'quince' WHERE id = 2")
    [second] = start_fleet([redis.url()])
    client = second.connect()
    assert second.runs(client, apple) == 0
    assert client.value(pear) == "quince"


def test_users_and_servers_share_no_entry(engine, redis, start_fleet, table, apple):
    first, second = start_fleet([redis.url()] * 2)
    assert shares(first, second, apple)
    assert second.runs(second.connect("reader"), apple) == 1
    with SERVERS[engine]() as other:
        other.connect().script(f"CREATE TABLE {table} (id int PRIMARY KEY, name varchar(40), stock int)",
                               f"INSERT INTO {table} VALUES (1, 'other', 0)")
        with Cistern(other, flags=["--redis", redis.url()]) as proxy:
            client = proxy.connect()
            proxy.warm(client, f"SELECT 0 FROM {table}")
            assert client.value(apple) == "other"


def test_a_revoke_outside_reaches_entries_in_redis(server, redis, start_fleet, table, apple):
    [first] = start_fleet([redis.url()])
    first.warm(first.connect("reader"), apple)
    first.expect_death()
    first.process.stop()
    server.connect().run(f"REVOKE SELECT ON {table} FROM reader")
    [second] = start_fleet([redis.url()])
    with pytest.raises(DatabaseError):
        second.connect("reader").run(apple)


@one_engine
@pytest.mark.parametrize("damage", [lambda value: value.replace(b"apple", b"apply"), lambda value: value[:-1],
                                    lambda value: b"\x7f" + value[1:], lambda value: b"x"])
def test_a_damaged_or_foreign_entry_is_a_miss(redis, start_fleet, apple, damage):
    first, second, third = start_fleet()
    first.warm(first.connect(), apple)
    key = entry_key(redis, b"apple")
    assert 0 < redis.call("PTTL", key) <= 600_000
    redis.call("SET", key, damage(redis.call("GET", key)))
    client = second.connect()
    assert second.runs(client, apple) == 1 and client.value(apple) == "apple"
    assert third.runs(third.connect(), apple) == 0


@one_engine
@pytest.mark.parametrize("events", ["Egx", "Kgx"])
def test_a_keyspace_notification_drops_the_local_copy(redis, start_fleet, apple, events):
    redis.call("CONFIG", "SET", "notify-keyspace-events", events)
    [proxy] = start_fleet([redis.url()])
    client = proxy.connect()
    proxy.warm(client, apple)
    redis.call("DEL", entry_key(redis, b"apple"))
    eventually(lambda: proxy.runs(client, apple), "a miss")


def test_a_strict_fleet_shows_every_acknowledged_write_and_schema_change(server, start_fleet, table, apple):
    fleet = start_fleet(consistency="strict")
    log = server.watch()
    with History(table, fleet[0], fleet) as history:
        history.let_writes_pass(50)
    assert history.stale_reads() == [] and log.runs(history.read) < 50 * 6
    reader, everything = fleet[1].connect(), apple.replace("name", "*")
    fleet[1].warm(reader, everything)
    fleet[0].connect().run(f"ALTER TABLE {table} DROP COLUMN stock")
    assert reader.rows(everything) == [("1", "apple")]


@pytest.mark.parametrize("slow, delay", [(0, 0.03), (0, 0.15), (1, 0.15)])
def test_no_read_of_a_bounded_fleet_is_staler_than_max_lag(redis, start_fleet, table, slow, delay):
    with Relay(redis) as relay:
        urls = [redis.url()] * 2
        urls[slow] = f"redis://127.0.0.1:{relay.port}"
        writer, reader = start_fleet(urls)
        with History(table, writer, [reader], write_pause=0.05) as history:
            history.let_writes_pass()
            setattr(relay, "reply_delay" if slow else "request_delay", delay)
            history.let_writes_pass(25)
            relay.request_delay = relay.reply_delay = 0
    assert history.stale_reads(lag=0.1) == []
    assert history.stale_reads(lag=0) != []  # Or it has served no hits, and the check says nothing.


def test_a_flush_and_a_rule_change_reach_every_instance(redis, start_fleet, apple):
    first, second = start_fleet([redis.url()] * 2, "strict")
    client = second.connect()
    second.warm(client, apple)
    first.admin().run("FLUSH CACHE RULE everything")
    assert second.runs(client, apple) == 1

    first.admin().run("UPDATE rules SET ttl = '1h'")
    second.admin().run("INSERT INTO rules (name, user) VALUES ('web', 'web')")
    [late] = start_fleet([redis.url()], "strict", CACHE_EVERYTHING + "cache_empty = false\n")
    for proxy in (first, second, late):
        admin = proxy.admin()
        eventually(lambda: admin.rows("SELECT name, ttl FROM rules") == [("web", "1m"), ("everything", "1h")], "both")
    assert admin.value("SELECT count(*) FROM rules WHERE NOT cache_empty") == "1"
    assert admin.rows("SELECT count(*), sum(self), count(lag_ms) FROM members") == [("3", "1", "3")]

    redis.call("FLUSHALL")
    eventually(lambda: redis.call("KEYS", "*:rules"), "the rules to be put back")
    first.admin().run("RELOAD FORCE")
    eventually(lambda: admin.rows("SELECT ttl FROM rules") == [("10m",)], "the file's rules")


@one_engine
def test_an_instance_that_is_stopped_leaves_the_others_entries_alone(redis, start_fleet, apple):
    first, second = start_fleet([redis.url()] * 2)
    client = first.connect()
    first.warm(client, apple)
    second.expect_death()
    assert second.process.stop() == 0
    assert first.admin().value("SELECT count(*) FROM members") == "1" and first.runs(client, apple) == 0


@one_engine
def test_tls_the_documented_acl_a_database_and_a_prefix(start_fleet, start_cistern, apple):
    acl = re.search(r"ACL SETUSER (.*)", (ROOT / "docs/fleet.md").read_text())[1].replace("~cistern", "~shop")
    with scratch_directory() as directory:
        authority, port = Authority(directory), free_port()
        pem = authority.issue("redis")
        with RedisServer(f"tls-port {port}", f"tls-cert-file {pem}", f"tls-key-file {pem}", "tls-auth-clients no",
                         f"user {acl}") as redis:
            url = f"rediss://cistern:secret@localhost:{port}/3?prefix=shop&cacert={authority.file}"
            assert shares(*start_fleet([url] * 2), apple)
            assert list(redis.info("keyspace")) == ["db3"] and redis.call("ACL", "LOG") == []
            for bad, cause in ((url.replace("secret", "wrong"), "WRONGPASS"), (url.partition("&")[0], "certificate")):
                proxy = start_cistern(flags=["--redis", bad], console=True)
                assert cause in proxy.admin().value("SELECT error FROM members")
                assert proxy.connect().value(apple) == "apple" and "wrong" not in proxy.process.output()
