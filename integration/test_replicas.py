"""A real replica: routing, lag, its death, and its promotion. Each step needs the last, so they are one test."""

import pytest

from harness import CACHE_EVERYTHING, SERVERS, USERS, Cistern, eventually

RULES = '[[rule]]\nname = "routed"\npattern = "routed"\ncache = false\nroute = "replica"\n' + CACHE_EVERYTHING
ROUTED, CACHED = "SELECT name AS routed FROM fruit WHERE id = 1", "SELECT name FROM fruit WHERE id = 1"


@pytest.mark.parametrize("engine, users", [("postgres", USERS), ("mysql", USERS), ("postgres", None), ("mysql", None)],
                         ids=["postgres", "mysql", "postgres without a file", "mysql without a file"])
def test_routing_lag_death_and_promotion(engine, users):
    with SERVERS[engine](SERVERS[engine].CHANGE_FEED) as primary, primary.replica() as replica:
        primary.connect().script("CREATE TABLE fruit (id int PRIMARY KEY, name text)",
                                 "INSERT INTO fruit VALUES (1, 'apple')")
        if engine == "postgres":
            primary.administer("GRANT pg_read_all_data TO monitor")
        backend = replica.url("monitor").replace("/shop", f",127.0.0.1:{primary.port}/shop")
        with Cistern(primary, RULES + 'route = "replica"\n', ["--pool-size", "2", "--replica-lag", "2s"],
                     backend=backend, console=True, users=users) as proxy:
            writer, other, admin = proxy.connect(), proxy.connect(prepared=True), proxy.admin()

            def ask(client, sql=ROUTED):
                log = primary.watch()
                return client.value(sql), "primary" if log.runs(sql) else "replica"

            eventually(lambda: ask(writer) == ask(other) == ("apple", "replica"), "reads to be routed")
            assert admin.rows("SELECT role FROM hosts") == [("replica",), ("primary",)]
            assert ask(other, ROUTED + " FOR UPDATE") == ("apple", "primary")
            # Until the change feed has started, a read is bypassed, and so routed.
            eventually(lambda: ask(other, CACHED) == ("apple", "primary"), "a fill")

            replica.administer(*replica.PAUSE_REPLAY)
            writer.run("UPDATE fruit SET name = 'pear'")
            assert ask(writer) == ("pear", "primary")
            eventually(lambda: ask(other) == ("pear", "primary"), "the lag to pass its limit")
            assert ask(writer) == ("pear", "primary")
            replica.administer(*replica.RESUME_REPLAY)
            eventually(lambda: ask(writer) == ask(other) == ("pear", "replica"), "the replica to catch up")

            with replica.down():
                assert ask(writer) == ask(other) == ("pear", "primary")
            eventually(lambda: ask(other) == ("pear", "replica"), "the replica to come back")

            with replica.down():
                writer.run("UPDATE fruit SET name = 'lost'")
                assert proxy.warm(other, CACHED).rows == [("lost",)]
                writer = proxy.connect()
                primary.stop()
            replica.administer(*replica.PROMOTE)
            eventually(lambda: admin.rows("SELECT role FROM hosts") == [("primary",), ("replica",)], "the switch")
            assert replica.until_hit(lambda: other.value(CACHED), CACHED) == "pear"
            writer.run("UPDATE fruit SET name = 'plum'")
            assert other.value(CACHED) == "plum"
