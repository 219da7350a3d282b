"""The console's commands, statistics and advice."""

import random
import re

import pytest

from harness import ROOT, DatabaseError
from harness.client import records


@pytest.mark.parametrize("scope", ["", "RULE first", "TABLE {table}", "TABLE 'shop.{table}'", "DIGEST {digest}"])
def test_a_flush_drops_its_scope_and_no_more(make_table, start_cistern, scope):
    tables = [make_table(), make_table()]
    proxy = start_cistern(f'[[rule]]\nname = "first"\ntables = "{tables[0]}"\n[[rule]]\nname = "rest"\n', console=True)
    client, admin, reads = proxy.connect(), proxy.admin(), [f"SELECT name FROM {table}" for table in tables]
    for read in reads:
        proxy.warm(client, read)
    digest = records(admin, f"EXPLAIN CACHE {reads[0]}")[0]["digest"]
    admin.run("FLUSH CACHE " + scope.format(table=tables[0], digest=digest))
    assert [proxy.runs(client, read, times=2) for read in reads] == [1, 0 if scope else 1]


def test_a_flush_outdates_a_fill_that_is_under_way(server, proxy, admin, table, apple):
    client = proxy.connect()
    proxy.warm(client, f"SELECT stock FROM {table}")
    with server.locked(table):
        client.send(apple)
        server.wait_for_blocked()
        admin.run("FLUSH CACHE RULE everything")
    client.receive()
    assert proxy.runs(client, apple) == 1


def test_one_statement_starts_caching_a_digest(table, start_cistern, apple, prepared):
    proxy = start_cistern("", console=True)
    client, admin = proxy.connect(), proxy.admin(prepared=prepared)
    assert proxy.runs(client, apple, times=2) == 2
    admin.run("CACHE DIGEST ? TTL '1h'", admin.value("SELECT digest FROM digests WHERE digest_text LIKE ?", "%fruit%"))
    proxy.warm(client, apple)
    assert admin.value("SELECT ttl FROM rules") == "1h"
    assert proxy.runs(client, f"SELECT stock FROM {table}", times=2) == 2


def test_explain_gives_the_rule_and_row_keys_or_the_reason_and_cure(admin, table, apple):
    [cached] = records(admin, f"EXPLAIN CACHE {apple}")
    assert (cached["rule"], cached["ttl"], cached["reason"]) == ("everything", "10m", None)
    assert cached["tables"].endswith(table) and cached["row_keys"].endswith(f"{table}(id)")
    [clock] = records(admin, f"EXPLAIN CACHE SELECT now() FROM {table}")
    assert clock["reason"] == "volatile_value" and "allow_volatile" in clock["cure"]
    admin.run("INSERT INTO rules (name, user, cache) VALUES ('no', 'reader', false)")
    assert records(admin, f"EXPLAIN CACHE DATABASE shop USER reader {apple}")[0]["reason"] == "rule_says_no"
    with pytest.raises(DatabaseError, match="no backend is named"):
        admin.run(f"EXPLAIN CACHE BACKEND other {apple}")


def test_statistics_equal_the_traffic_and_hold_no_literal(proxy, admin, table):
    clients, read = [proxy.connect(), proxy.connect(prepared=True)], f"SELECT id FROM {table} WHERE name <> ?"
    for client in clients:
        proxy.warm(client, f"SELECT 1 FROM {table}")
    admin.run("RESET STATS")
    for client in clients * 3:
        client.run(read, "s3cret")
    clients[0].run(f"UPDATE {table} /* s3cret */ SET name = 's3cret' WHERE id > 1")
    clients[0].script("BEGIN", f"DELETE FROM {table}", read.replace("?", "'s3cret'"))

    assert admin.rows("SELECT calls, hits, misses, bypasses, rows, rule, bypass_reason, saved_ms > 0, database_ms > 0"
                      " FROM digests WHERE digest_text LIKE 'select%'") == [
        ("7", "4", "2", "1", "18", "everything", "transaction_wrote", "1", "1")]
    assert admin.rows("SELECT name, calls, hits FROM rules JOIN rule_stats USING (name)") == [("everything", "7", "4")]
    assert admin.value("SELECT invalidations FROM table_stats WHERE name LIKE ?", f"%.{table}") == "2"
    assert admin.value("SELECT sum(sum_rows_affected) FROM stats_mysql_query_digest") == "5"
    assert admin.rows("SELECT user, state FROM connections WHERE user IS NOT NULL ORDER BY 2") == [
        ("app", "idle"), ("app", "in transaction")]
    assert admin.rows("SELECT clients, entries FROM backends, cache") == [("2", "4")]
    for (name,) in admin.rows("SHOW TABLES"):
        assert "s3cret" not in str(admin.rows(f"SELECT * FROM {name}"))


@pytest.mark.only("mysql")
def test_the_reference_lists_every_command_table_and_column(admin):
    reference = (ROOT / "docs/console.md").read_text() + (ROOT / "docs/proxysql.md").read_text()
    for statement, _ in admin.rows("HELP"):
        assert f"`{statement.removeprefix('SELECT * FROM ')}`" in reference
    for (table,) in admin.rows("SHOW TABLES"):
        if "mysql" not in table and table != "rules":
            assert {name for name, _ in admin.rows(f"DESCRIBE {table}")} <= set(re.findall(r"`(\w+)`", reference))


class Shop:
    """Traffic with a hot query, and on request an N+1 loop and a missing index."""

    def __init__(self, server, make_table):
        self.hot, self.parents, self.children, self.large = (make_table() for _ in range(4))
        with server.connect() as owner:
            for table, rows in ((self.hot, 50), (self.parents, 200), (self.children, 200), (self.large, 60_000)):
                owner.run(f"INSERT INTO {table} VALUES " + ", ".join(f"({n}, 'n{n}', {n})" for n in range(4, rows)))
            owner.run(f"ANALYZE {'TABLE ' if server.engine == 'mysql' else ''}{self.large}")

    def play(self, client, seed, faults):
        chance = random.Random(seed)
        for step in range(600):
            client.run(f"SELECT name, stock FROM {self.hot} WHERE id = ?", chance.randrange(4, 50))
            if chance.random() < 0.25:
                client.run(f"UPDATE {self.hot} SET stock = stock + 1 WHERE id = ?", chance.randrange(4, 50))
            client.run(f"SELECT name FROM {self.large} WHERE id = ?", chance.randrange(60_000))
            if step % 30 == 0:
                ids = client.rows(f"SELECT id FROM {self.parents} WHERE id > ? LIMIT 8", chance.randrange(100))
                for (each,) in ids if faults else ids[:1]:
                    client.run(f"SELECT stock FROM {self.children} WHERE id = ?", int(each))
                client.run(f"SELECT id FROM {self.large if faults else self.children} WHERE stock = ?", step)


def test_advice_names_the_planted_faults_and_predicts_the_hit_rate(server, make_table, start_cistern):
    shop = Shop(server, make_table)
    proxy = start_cistern("", console=True)
    client, admin = proxy.connect(), proxy.admin()
    shop.play(client, seed=1, faults=False)
    assert admin.rows("SELECT kind FROM advice") == [("cache",)]
    proxy.kill()

    proxy = start_cistern("", console=True)
    client, admin = proxy.connect(), proxy.admin()
    shop.play(client, seed=2, faults=True)
    hot, index, loop = records(admin, "SELECT * FROM advice ORDER BY kind")
    assert hot["kind"] == "cache" and shop.hot in hot["digest_text"]
    assert index["kind"] == "missing_index" and shop.large in index["statement"] and "stock" in index["statement"]
    assert loop["kind"] == "n_plus_one" and shop.children in loop["digest_text"] and shop.parents in loop["detail"]

    admin.script(hot["statement"], "RESET STATS")
    client.run(index["statement"])
    shop.play(client, seed=3, faults=True)
    real = admin.value("SELECT hit_rate FROM digests WHERE digest = ?", hot["digest"])
    print(f"predicted {hot['hit_rate']}%, real {real}%")
    assert abs(float(real) - float(hot["hit_rate"])) < 10
    assert admin.rows("SELECT kind FROM advice ORDER BY kind") == [("evicted",), ("n_plus_one",)]


def test_advice_names_a_rule_that_gains_nothing(proxy, admin, table):
    client = proxy.connect()
    for key in range(110):
        client.run(f"SELECT name FROM {table} WHERE id = ?", key)
    admin.run(admin.value("SELECT statement FROM advice WHERE kind = 'unused_rule'"))
    assert admin.rows("SELECT * FROM advice WHERE kind <> 'bypassed'") == []
