"""The console: logins, the table `rules`, transactions, and its guards."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from drivers import DRIVERS
from harness import DatabaseError, eventually, run
from harness.tools import shell

RUNAWAY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def names(admin):
    return [name for (name,) in admin.rows("SELECT name FROM rules ORDER BY position")]


def test_the_engines_own_client_switches_a_rule_for_the_very_next_read(server, proxy, apple):
    clients = [proxy.connect(), proxy.connect()]  # One on each thread.
    for client in clients:
        proxy.warm(client, apple)
    for enabled, runs in (("false", 1), ("true", 0)):
        run(shell(server, proxy.consoles[server.engine]),
            f"UPDATE rules SET enabled = {enabled} WHERE name = 'everything';")
        assert [proxy.runs(client, apple) for client in clients] == [runs, runs]


@pytest.mark.parametrize("wire", ["postgres", "mysql"])
def test_either_wire_reaches_the_console_under_any_database_name(proxy, wire):
    for database in ("", "anything"):
        assert names(proxy.consoles[wire].connect(database=database)) == ["everything"]


@pytest.mark.parametrize("engine, driver_name", [(engine, name) for engine in DRIVERS for name in DRIVERS[engine]])
def test_drivers_read_and_change_rules(engine, driver_name, proxy, admin):
    with closing(DRIVERS[engine][driver_name](proxy.consoles[engine])) as driver:
        for number in range(1, 8):
            driver.run(f"INSERT INTO rules (name, rule_id, position) VALUES ('r{number}', ?, ?)", number, 1)
            assert driver.run("SELECT name, rule_id + 1 FROM rules WHERE position = ?", 1) == [
                (f"r{number}", str(number + 1))]
        for ending, left in (("ROLLBACK", "8"), ("COMMIT", "1")):
            driver.run("BEGIN")
            driver.run("DELETE FROM rules WHERE rule_id > ?", 0)
            assert admin.value("SELECT count(*) FROM rules") == "8"
            driver.run(ending)
            assert admin.value("SELECT count(*) FROM rules") == left


def test_a_thousand_changes_under_load_fail_no_query(proxy, admin, apple):
    done = threading.Event()

    def read(prepared):
        client, reads = proxy.connect(prepared=prepared), 0
        while not done.is_set():
            assert client.value(apple) == "apple"
            reads += 1
        return reads

    with ThreadPoolExecutor() as threads:
        readers = [threads.submit(read, prepared) for prepared in (False, True)]
        try:
            for _ in range(1000):
                assert admin.run("UPDATE rules SET enabled = NOT enabled").affected == 1
        finally:
            done.set()
        assert all(reader.result() > 0 for reader in readers)


@pytest.mark.parametrize("change", ["cache_empty = false", "ttl = '1ms'"])
def test_an_entry_obeys_the_new_rule(proxy, admin, table, prepared, change):
    client, nothing = proxy.connect(prepared=prepared), f"SELECT name FROM {table} WHERE id = 9"
    proxy.warm(client, nothing)
    admin.run(f"UPDATE rules SET {change}")
    eventually(lambda: proxy.runs(client, nothing), "the entry to be refused")


@pytest.mark.only("postgres")
def test_a_bad_change_says_why_and_changes_nothing(admin):
    before = admin.rows("SELECT * FROM rules")
    for statement, cause in [
        ("UPDATE rules SET ttl = 'soon'", "ttl"),
        ("UPDATE rules SET enabled = 'perhaps'", "enabled: expected true or false"),
        ("INSERT INTO rules (name, pattern) VALUES ('good', 'a'), ('bad', '(')", "pattern"),
        ("INSERT INTO rules (name) VALUES ('everything')", "rules.name"),
        ("INSERT INTO rules (ttl) VALUES ('1s')", "name"),
        ("UPDATE rules SET tll = '1s'", "tll"),
        ("DELETE FROM digests", "can only be read"),
        ("CACHE DIGEST 'abc'", "hex digits"),
        ("SET mysql-query_cache_size_MB = 1", "flags"),
    ]:
        with pytest.raises(DatabaseError, match=cause):
            admin.run(statement)
        assert admin.rows("SELECT * FROM rules") == before


def test_a_new_rule_goes_before_the_one_that_would_hide_it_and_position_moves_it(admin):
    admin.run("INSERT INTO rules (name, tables) VALUES ('a', 'x, y'), ('b', 'z')")
    assert names(admin) == ["a", "b", "everything"]
    admin.run("UPDATE rules SET position = 3 WHERE name = 'a'")
    assert names(admin) == ["b", "everything", "a"]
    admin.run("UPDATE rules SET position = 1, name = 'c' WHERE name = 'a'")
    admin.run("REPLACE INTO rules (name, user) VALUES ('b', 'web')")
    assert admin.rows("SELECT name, tables, user FROM rules") == [
        ("c", "x, y", None), ("b", None, "web"), ("everything", None, None)]


def test_transactions_merge_unless_they_change_the_same_key(proxy, admin):
    other = proxy.admin()
    admin.script("BEGIN", "UPDATE rules SET ttl = '5s'", "SAVEPOINT s", "DELETE FROM rules", "ROLLBACK TO s")
    other.run("UPDATE rules SET cache_empty = false")
    admin.run("COMMIT")
    assert other.rows("SELECT ttl, cache_empty + 0 FROM rules") == [("5s", "0")]
    admin.script("BEGIN", "UPDATE rules SET ttl = '6s'")
    other.run("UPDATE rules SET ttl = '7s'")
    with pytest.raises(DatabaseError, match="both changed ttl"):
        admin.run("COMMIT")
    assert admin.value("SELECT ttl FROM rules") == "7s"


@pytest.mark.only("postgres")
def test_an_error_spoils_a_transaction(admin):
    admin.script("BEGIN", "UPDATE rules SET ttl = '5s'")
    with pytest.raises(DatabaseError):
        admin.run("UPDATE rules SET ttl = 'soon'")
    admin.run("COMMIT")
    assert admin.value("SELECT ttl FROM rules") == "10m"


def test_a_wrong_login_is_refused(proxy, engine):
    for user, password in [("admin", "wrong"), ("admin", ""), ("nobody", "secret")]:
        with pytest.raises(DatabaseError, match="28P01|1045"):
            proxy.consoles[engine].dial().login(user, password)


def test_the_viewer_can_only_read(proxy, apple):
    viewer = proxy.admin("viewer")
    for statement in ("DELETE FROM rules", "FLUSH CACHE", "RELOAD", "SAVE RULES", "RESET STATS", "DISABLE HINTS",
                      "CACHE DIGEST 0x0123456789abcdef", "SELECT * FROM stats_mysql_query_digest_reset",
                      "INSERT INTO mysql_query_rules (rule_id) VALUES (1)", "LOAD MYSQL QUERY RULES TO RUNTIME"):
        with pytest.raises(DatabaseError, match="can only read"):
            viewer.run(statement)
    assert names(viewer) == ["everything"]
    assert viewer.rows(f"EXPLAIN CACHE {apple}")[0][1] == "everything"


@pytest.mark.only("mysql")
def test_the_console_reaches_no_file(proxy, admin):
    target = proxy.rules_file.with_name("out.db")
    for statement in (f"ATTACH '{target}' AS other", f"VACUUM INTO '{target}'", f"SELECT load_extension('{target}')",
                      f"SELECT writefile('{target}', 'x')", "PRAGMA temp_store = FILE", "CREATE TABLE t (a)",
                      "DROP TABLE rules", "SELECT zeroblob(1000000000)"):
        with pytest.raises(DatabaseError):
            admin.run(statement)
    assert not target.exists()
    assert names(admin) == ["everything"]


@pytest.mark.only("postgres")
def test_a_runaway_query_is_stopped_while_others_are_served(proxy, admin, apple):
    admin.send(RUNAWAY)
    assert proxy.warm(proxy.connect(), apple).rows == [("apple",)]
    assert proxy.admin().run("UPDATE rules SET ttl = '1h'").affected == 1
    with pytest.raises(DatabaseError, match="stopped after 5 s"):
        admin.receive()
    with pytest.raises(DatabaseError, match="64 MB"):
        admin.run(RUNAWAY.replace("count(*)", "printf('%99999d', i)"))
    assert names(admin) == ["everything"]
