"""A rule's `verify`, and the same comparison at expiry."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CACHE_EVERYTHING, SERVERS, USERS, Cistern, DatabaseError, eventually
from harness.client import records

TRIAL = CACHE_EVERYTHING + "verify = 1\n"
NO_FEED = ["--no-follow-changes"]  # MySQL 8 has a binary log by default.
METRIC = "cistern_verify_mismatches_total"


def until_verified(proxy, client, sql):
    admin = proxy.admin()
    before = admin.value("SELECT verified FROM rule_stats")
    eventually(lambda: client.run(sql) and admin.value("SELECT verified FROM rule_stats") != before, "a verified read")


def test_a_mismatch_gives_the_true_answer_and_names_the_table(server, make_table, table, start_cistern, prepared):
    other = make_table()
    proxy = start_cistern(TRIAL, NO_FEED, console=True)
    client, admin = proxy.connect(prepared=prepared), proxy.admin()
    apple, stock, apart = (f"SELECT name FROM {table} WHERE id = 1 AND name <> 's3cret'",
                           f"SELECT stock FROM {table} WHERE id = 2", f"SELECT id FROM {other}")
    for read in (apple, stock, apart):
        until_verified(proxy, client, read)
    assert proxy.runs(client, apple, times=5) == 5 and proxy.metrics()[METRIC] == 0

    server.connect().run(f"UPDATE {table} SET name = 'hunter2', stock = 0")
    assert client.value(apple) == "hunter2"
    [found] = records(admin, "SELECT * FROM mismatches")
    assert found["tables"].endswith(table) and (found["found_by"], found["difference"]) == ("verify", "rows")
    assert proxy.metrics()[METRIC] == 1 and table in admin.value("SELECT detail FROM advice LIMIT 1")
    told = str(found) + proxy.process.output()
    assert table in proxy.process.output() and "s3cret" not in told and "hunter2" not in told

    admin.run("UPDATE rules SET verify = 0")
    assert client.value(stock) == "0" and proxy.runs(client, apart) == 0


@pytest.mark.only("postgres")
def test_order_counts_only_under_order_by_and_not_among_known_ties(server, table, start_cistern, prepared):
    proxy = start_cistern(TRIAL, console=True)
    client = proxy.connect(prepared=prepared)
    client.run("SET enable_indexscan = off")
    ties = [f"SELECT id FROM {table}", f"SELECT id, id < 0 AS low FROM {table} ORDER BY low",
            f"SELECT b.id, a.id FROM {table} a, {table} b WHERE b.id = 2 ORDER BY b.name"]
    for read in ties:
        until_verified(proxy, client, read)
    before = [client.rows(read) for read in ties]
    server.connect().run(f"UPDATE {table} SET stock = 1 WHERE id = 1")  # It moves the row to the end.
    for read, rows in zip(ties, before):
        assert client.rows(read) != rows
    assert proxy.metrics()[METRIC] == 0

    for number, read in enumerate([f"SELECT id FROM {table} ORDER BY stock",
                                   f"SELECT b.id, a.id FROM {table} a, {table} b ORDER BY b.stock"]):
        until_verified(proxy, client, read)
        server.connect().run(f"UPDATE {table} SET stock = -stock")
        client.run(read)
        assert proxy.admin().rows("SELECT difference FROM mismatches") == [("order",)] * (number + 1)


def test_what_a_rule_allows_is_no_mismatch(table, start_cistern, apple):
    proxy = start_cistern(TRIAL + "invalidate = false\nallow_volatile = true\n", console=True)
    client, chance = proxy.connect(), f"SELECT {'rand' if proxy.engine == 'mysql' else 'random'}() FROM {table}"
    for read in (apple, chance):
        until_verified(proxy, client, read)
    client.run(f"UPDATE {table} SET name = 'fig'")
    assert client.value(apple) == "fig" and proxy.metrics()[METRIC] == 0


@pytest.mark.parametrize("flags", [[], ["--pool-size", "2"]], ids=["relayed", "pooled"])
def test_racing_writes_through_cistern_are_no_mismatch(table, start_cistern, flags):
    proxy = start_cistern(TRIAL + "allow_repeatable_read = true\n", ["--threads", "2", *flags], console=True,
                          users=USERS if flags else None)

    def work(seed):
        chance, client = random.Random(seed), proxy.connect(prepared=seed % 2 == 0)
        begin = "BEGIN" + (" ISOLATION LEVEL REPEATABLE READ" if proxy.engine == "postgres" else "")
        for _ in range(300):
            reads = [f"SELECT stock FROM {table} WHERE id = {chance.randrange(1, 3)}" for _ in range(3)]
            if chance.random() < 0.15:
                client.run(f"UPDATE {table} SET stock = stock + 1 WHERE id = {chance.randrange(1, 3)}")
            client.script(*([begin, *reads, "COMMIT"] if chance.random() < 0.3 else reads))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert int(proxy.admin().value("SELECT verified FROM rule_stats")) > 100 and proxy.metrics()[METRIC] == 0


@pytest.mark.parametrize("engine", SERVERS)
def test_a_write_that_the_feed_reports_is_no_mismatch(engine):
    with SERVERS[engine](SERVERS[engine].CHANGE_FEED) as server:
        outside, read = server.connect(), "SELECT qty FROM item"
        outside.script("CREATE TABLE item (id int PRIMARY KEY, qty int)", "INSERT INTO item VALUES (1, 0)")
        with Cistern(server, TRIAL, ["--follow-changes"], console=True) as proxy:
            client = proxy.connect()
            for qty in range(1, 6):
                until_verified(proxy, client, read)
                outside.run(f"UPDATE item SET qty = {qty}")
                assert client.value(read) == str(qty)
            until_verified(proxy, client, "SELECT 0, qty FROM item")
            outside.run("UPDATE item SET qty = 0")
            eventually(lambda: client.run("SELECT 0, qty FROM item") and client.run(read) and proxy.admin().rows(
                "SELECT 1 FROM evictions WHERE write_text LIKE '%around Cistern%'"), "the feed to be named")
            assert proxy.metrics()[METRIC] == 0


def test_expiry_finds_a_table_that_is_written_around_cistern(server, table, start_cistern, apple):
    proxy = start_cistern('[[rule]]\nname = "brief"\nttl = "300ms"\n', NO_FEED, console=True)
    client, admin = proxy.connect(), proxy.admin()
    proxy.warm(client, apple)
    server.connect().run(f"UPDATE {table} SET name = 'fig'")
    eventually(lambda: client.value(apple) == "fig", "the entry to expire")
    assert admin.rows("SELECT found_by, tables LIKE ? FROM mismatches", f"%.{table}") == [("expiry", "1")]
    assert admin.value("SELECT kind FROM advice LIMIT 1") == "outside_write"
    assert [proxy.metrics()[name] for name in (METRIC, "cistern_expiry_mismatches_total")] == [0, 1]


@pytest.mark.only("mysql")
def test_a_share_is_checked_and_saved_as_it_was_written(proxy, admin):
    for wrong in ("2", "-0.1", "'often'"):
        with pytest.raises(DatabaseError, match="verify"):
            admin.run(f"UPDATE rules SET verify = {wrong}")
    admin.script("UPDATE rules SET verify = 0.1", "SAVE RULES", "RELOAD FORCE")
    assert "verify = 0.1\n" in proxy.rules_file.read_text() and admin.value("SELECT verify FROM rules") == "0.1"


def test_a_mismatch_also_drops_the_entries_that_ignore_writes(server, table, start_cistern, apple):
    proxy = start_cistern(TRIAL + "invalidate = false\n", NO_FEED, console=True)
    client, other = proxy.connect(), f"SELECT name, id FROM {table} WHERE id = 1"
    for read in (apple, other):
        until_verified(proxy, client, read)
    server.connect().run(f"UPDATE {table} SET name = 'fig'")
    client.run(apple)
    proxy.admin().run("UPDATE rules SET verify = 0")
    assert client.rows(other) == [("fig", "1")]


def test_an_entry_does_not_outlast_a_warning_or_an_error(server, table, start_cistern):
    proxy = start_cistern(TRIAL, NO_FEED, console=True)
    client, read = proxy.connect(), f"SELECT 10 / stock FROM {table} WHERE id = 1"
    until_verified(proxy, client, read)
    server.connect().run(f"UPDATE {table} SET stock = 0")
    for _ in ("verified", "not verified"):
        if server.engine == "mysql":
            assert client.value(read) is None and proxy.metrics()[METRIC] == 1
        else:
            with pytest.raises(DatabaseError, match="22012"):
                client.run(read)
        proxy.admin().run("UPDATE rules SET verify = 0")
