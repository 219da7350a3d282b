"""Why a read missed, what a write evicts, what the database was spared, and the advice that follows."""

import pytest

from harness import CACHE_EVERYTHING, USERS, eventually
from harness.client import records
from harness.tools import shell_output

CAUSES = "miss_first, miss_expired, miss_dropped, miss_evicted, miss_flushed, unchanged"


def causes(admin, start):
    [row] = records(admin, f"SELECT {CAUSES} FROM digests WHERE digest_text LIKE ?", start + "%")
    return {name: int(count) for name, count in row.items() if count != "0"}


def ready(proxy, table, prepared=False):
    client = proxy.connect(prepared=prepared)
    proxy.warm(client, f"SELECT 0 FROM {table}")
    return client


def test_misses_name_their_cause_and_the_write(proxy, admin, table, apple, prepared):
    client = ready(proxy, table, prepared)
    rename = f"UPDATE {table} SET name = 'fig' WHERE id = 1"
    touch = f"UPDATE {table} SET name = name, stock = stock + 1"
    for statement in (apple, rename, f"DELETE FROM {table} WHERE stock < 0", apple, touch, apple, touch, apple):
        client.run(statement)
    admin.run(f"FLUSH CACHE TABLE {table}")
    client.run(apple)
    assert causes(admin, "SELECT name") == {"miss_first": 1, "miss_evicted": 3, "miss_flushed": 1, "unchanged": 3}
    assert admin.rows("SELECT write_text, misses, unchanged FROM evictions ORDER BY misses") == [
        (f"UPDATE {table} SET name = ? WHERE id = ?", "1", "0"), (touch.replace("+ 1", "+ ?"), "2", "2")]


def test_the_statement_of_a_transaction_that_evicted_is_named(proxy, admin, make_table, table, apple):
    other = make_table()
    client = ready(proxy, other)
    client.script(apple, "BEGIN", f"DELETE FROM {other} WHERE id = 1", f"UPDATE {table} SET name = 'fig' WHERE id = 1",
                  f"DELETE FROM {table} WHERE id = 2", "COMMIT", "BEGIN", f"DELETE FROM {table}", "ROLLBACK", apple)
    assert admin.value("SELECT write_text FROM evictions").startswith(f"UPDATE {table}")


def test_entries_that_were_dropped_for_room_lead_to_advice(table, start_cistern):
    proxy = start_cistern(flags=["--memory", "1MB"], console=True)
    client, admin = ready(proxy, table), proxy.admin()
    for key in [*range(60)] * 2:
        client.run(f"SELECT repeat('x', 50000) FROM {table} WHERE id = 1 AND stock <> {key + 100}")
    found = causes(admin, "SELECT repeat")
    assert found["miss_dropped"] >= 40 and found["miss_first"] <= 62
    assert "--memory" in admin.value("SELECT cure FROM advice WHERE kind = 'memory'")


def test_unchanged_refills_after_expiry_lead_to_a_longer_ttl(table, start_cistern, apple):
    proxy = start_cistern('[[rule]]\nname = "brief"\nttl = "50ms"\n', console=True)
    client, admin = proxy.connect(), proxy.admin()
    advice = "SELECT statement FROM advice WHERE kind = 'expired'"
    [(statement,)] = eventually(lambda: client.run(apple) and admin.rows(advice), "advice on the TTL")
    found = causes(admin, "SELECT name")
    assert found["unchanged"] >= found["miss_expired"] >= 5
    admin.run(statement)
    assert admin.value("SELECT ttl FROM rules") == "500ms" and admin.rows(advice) == []


def test_advice_names_a_hot_read_and_the_write_that_evicts_it(proxy, admin, table, apple):
    client, write = ready(proxy, table), f"UPDATE {table} SET name = name, stock = stock + 1"
    for _ in range(30):
        client.script(write, *[apple] * 4)
    first = records(admin, "SELECT * FROM advice")[0]
    assert (first["kind"], first["digest_text"]) == ("evicted", apple.replace("= 1", "= ?"))
    assert first["write_digest"] == records(admin, f"EXPLAIN CACHE {write}")[0]["digest"]
    assert f"UPDATE {table}" in first["detail"] and f"{table} (id)" in first["cure"]


def test_explain_says_what_a_write_evicts_and_why_no_less(server, table, start_cistern):
    server.connect().run(f"CREATE INDEX {table}_stock ON {table} (stock)")
    admin = start_cistern(console=True).admin()

    def explain(sql):
        [row] = records(admin, f"EXPLAIN CACHE {sql}")
        return (row["evicts"] or "").partition(": ")[2] or row["evicts"], row["why_no_finer"]

    assert explain(f"INSERT INTO {table} VALUES (4, 'fig', 1)") == (
        "reads that could gain the rows with its id, stock", None)
    what, why = explain(f"UPDATE {table} SET name = 'fig' WHERE id = 1")
    assert what == "reads that use name in the rows with its id" and "no value for stock" in why
    for condition in ("name = 'fig'", f"id IN ({', '.join(map(str, range(300)))})"):
        what, why = explain(f"DELETE FROM {table} WHERE {condition}")
        assert what == "reads of any rows" and "(id, stock)" in why
    assert "empties" in explain(f"TRUNCATE {table}")[1]
    assert explain("CALL nothing()")[0] == "everything"
    assert explain(f"SELECT * FROM {table}") == (None, None)


def test_a_cure_fits_its_table(server, table, start_cistern):
    change, cure = {"mysql": ("ENGINE = MyISAM", "ENGINE = InnoDB"),
                    "postgres": ("SET UNLOGGED", "SET LOGGED")}[server.engine]
    server.connect().run(f"ALTER TABLE {table} {change}")
    proxy = start_cistern(console=True)
    client, admin = proxy.connect(), proxy.admin()
    advice = "SELECT cure FROM advice WHERE kind = 'bypassed' AND detail LIKE '%fruit%'"
    [(advised,)] = eventually(lambda: client.run(f"SELECT name FROM {table}") and admin.rows(advice), "advice")
    assert f"{table} {cure}" in advised and "grants" not in advised
    client.run(f"ALTER TABLE {table} {cure}")
    proxy.warm(client, f"SELECT name FROM {table}")
    assert admin.rows(advice) == []


@pytest.mark.only("mysql")
def test_a_read_of_a_setting_is_not_told_to_pass_a_parameter(admin, table):
    assert records(admin, "EXPLAIN CACHE SELECT @@sql_mode")[0]["cure"].startswith("None is needed")
    assert "parameter" in records(admin, f"EXPLAIN CACHE SELECT name FROM {table} WHERE id = @id")[0]["cure"]


def test_names_that_match_nothing_are_pointed_out(server, proxy, admin, table):
    def console(sql):
        return shell_output(server, proxy.consoles[server.engine], sql)

    ready(proxy, table)
    assert '"ordres"' in console("FLUSH CACHE TABLE ordres")
    assert '"ordres"' in console("INSERT INTO rules (name, tables, cache) VALUES ('typo', 'ordres', false)")
    assert table not in console(f"FLUSH CACHE TABLE {table}")
    assert table not in console(f"INSERT INTO rules (name, tables, user) VALUES ('idle', '{table}', 'nobody')")
    # Reads are bypassed while Cistern starts.
    assert admin.rows("SELECT kind, substr(detail, 1, 11) FROM advice WHERE kind <> 'bypassed' ORDER BY kind") == [
        ("unknown_table", 'Rule "typo"'), ("unmatched_rule", 'Rule "idle"')]


@pytest.mark.parametrize("pool", [[], ["--pool-size", "1"]], ids=["relayed", "pooled"])
def test_the_savings_equal_the_databases_log(server, table, start_cistern, pool):
    proxy = start_cistern(CACHE_EVERYTHING, pool, console=True, users=USERS if pool else None)
    admin = proxy.admin()
    ready(proxy, table)
    setting = "SET time_zone = '+0{}:00'" if server.engine == "mysql" else "SET TIME ZONE {}"
    [before], log = records(admin, "SELECT * FROM savings"), server.watch()
    for turn in range(30):
        # The monitor's transactions are in the log too, without the word WORK.
        statements = [setting.format(turn % 2), "BEGIN WORK",
                      *[f"SELECT name FROM {table} WHERE id = {turn % 3}"] * 3,
                      *([] if turn % 5 else [f"UPDATE {table} SET name = 'n{turn}' WHERE id = 1"]), "COMMIT WORK"]
        with proxy.connect() as client:  # One that stayed would have its deferred statements sent at any time.
            client.script(*statements)
    eventually(lambda: admin.value("SELECT clients FROM backends") == "1", "the clients to be gone")
    [after] = records(admin, "SELECT * FROM savings")
    gain = {name: int(after[name]) - int(before[name]) for name in after}
    assert gain["reads_spared"] == 90 - log.runs(f"SELECT name FROM {table}") > 0
    assert gain["own_statements"] > 0 and gain["local_answers"] >= gain["sent_later"] > 0
    if server.engine == "postgres":  # On MySQL, Cistern begins some transactions with a statement of its own.
        ran = sum(log.runs(start) for start in ("SET TIME ZONE", "BEGIN WORK", "COMMIT WORK"))
        assert gain["local_answers"] - gain["sent_later"] == 90 - ran


def test_advice_says_when_cistern_adds_more_than_it_spares(table, start_cistern):
    proxy = start_cistern(CACHE_EVERYTHING, ["--pool-size", "1"], console=True, users=USERS)
    clients = [proxy.connect(), proxy.connect()]
    clients[0].run("SET time_zone = '+01:00'" if proxy.engine == "mysql" else "SET TIME ZONE 1")
    for client in clients * 120:
        client.run(f"SELECT name FROM {table} FOR UPDATE")
    assert proxy.admin().rows("SELECT 1 FROM advice WHERE kind = 'net_loss'")
