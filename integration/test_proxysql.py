"""ProxySQL's tables, commands and hints, and the examples in the console's documents."""

import re

import pytest

from harness import ROOT, DatabaseError, eventually, run
from harness.tools import mysql_tool, shell

LOAD = "LOAD MYSQL QUERY RULES TO RUNTIME"


@pytest.fixture
def proxy(table, start_cistern):
    return start_cistern("", console=True)


def add(admin, **columns):
    admin.run(f"INSERT INTO mysql_query_rules (active, {', '.join(columns)}) VALUES (1{', ?' * len(columns)})",
              *columns.values())


def is_cached(proxy, client, sql):
    return proxy.runs(client, sql, times=4) < 4


@pytest.mark.parametrize("page", ["README.md", "docs/console.md", "docs/diagnosis.md", "docs/proxysql.md"])
def test_the_documented_examples_run_and_end_with_the_top_query_cached(server, proxy, admin, page):
    client, top = proxy.connect(), "SELECT name FROM products WHERE id = 1"
    client.script("CREATE TABLE products (id int PRIMARY KEY, name text)", "INSERT INTO products VALUES (1, 'tea')")
    try:
        for _ in range(200):
            client.run(top)
        digest = admin.value("SELECT digest FROM digests ORDER BY calls DESC LIMIT 1")
        examples = "".join(re.findall(r"```sql\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
        run(shell(server, proxy.consoles[server.engine]), examples.replace("0x3f2a9c0e5b7d1a46", digest))
        assert proxy.warm(client, top).rows == [("tea",)]
    finally:
        client.run("DROP TABLE products")


def test_a_rule_waits_for_load_and_survives_a_save(proxy, admin, apple):
    client = proxy.connect()
    add(admin, rule_id=10, match_digest=r"^SELECT name FROM \w+ WHERE id=\?$", cache_ttl=60000, apply=1)
    staged = admin.rows("SELECT * FROM mysql_query_rules")
    assert not is_cached(proxy, client, apple) and admin.rows("SELECT * FROM runtime_mysql_query_rules") == []
    admin.script(LOAD, "SAVE MYSQL QUERY RULES TO DISK", "DELETE FROM rules", "RELOAD FORCE")
    assert admin.rows("SELECT * FROM runtime_mysql_query_rules") == staged
    proxy.warm(client, apple)
    assert admin.rows("SELECT rule_id, hits > 0 FROM stats_mysql_query_rules") == [("10", "1")]
    assert int(admin.value("SELECT count_star FROM stats_mysql_query_digest_reset WHERE hostgroup = -1")) > 0
    assert admin.rows("SELECT * FROM stats_mysql_query_digest") == []
    admin.run("PROXYSQL FLUSH QUERY CACHE")
    assert admin.value("SELECT Variable_Value FROM stats_mysql_global WHERE Variable_Name LIKE '%Entries'") == "0"


@pytest.mark.only("mysql")
@pytest.mark.parametrize("chain, cached", [
    ([dict(match_digest="name", apply=1), dict(cache_ttl=60000)], False),
    ([dict(match_digest="name"), dict(cache_ttl=60000)], True),
    ([dict(cache_ttl=60000), dict(username="app", cache_ttl=0)], False),
    ([dict(cache_ttl=60000), dict(schemaname="other", cache_ttl=0)], True),
    ([dict(cache_ttl=60000, apply=1), dict(cache_ttl=0)], True),
    ([dict(match_pattern="id = 1$", cache_ttl=60000)], True),
    ([dict(match_pattern="id = 2$", cache_ttl=60000)], False),
    ([dict(match_pattern="id = 2$", negate_match_pattern=1, cache_ttl=60000)], True),
    ([dict(match_pattern="^select", re_modifiers="", cache_ttl=60000)], False),
])
def test_chains_and_matchers(proxy, admin, apple, chain, cached):
    for rule in chain:
        add(admin, **rule)
    admin.run(LOAD)
    client = proxy.connect()
    eventually(lambda: admin.value("SELECT cause FROM backends") is None, "the monitor's first checks")
    client.run(apple.replace("= 1", "= 2"))  # The same shape, which must not decide for it.
    assert is_cached(proxy, client, apple) == cached


@pytest.mark.only("mysql")
def test_a_column_that_cannot_be_honoured_is_refused_by_name(admin):
    with pytest.raises(DatabaseError, match="mirror_hostgroup"):
        add(admin, mirror_hostgroup=2)
    assert admin.rows("SELECT * FROM mysql_query_rules") == []


@pytest.mark.only("mysql")
def test_a_rule_may_name_the_one_hostgroup(proxy, admin, apple):
    add(admin, cache_ttl=60000, destination_hostgroup=10, multiplex=2, log=1, apply=1)
    with pytest.raises(DatabaseError, match="destination_hostgroup"):
        add(admin, destination_hostgroup=20)
    admin.script(LOAD, "SAVE MYSQL QUERY RULES TO DISK", "RELOAD FORCE")
    assert admin.rows("SELECT destination_hostgroup, multiplex, log FROM runtime_mysql_query_rules") == [
        ("10", "2", "1")]
    proxy.warm(proxy.connect(), apple)


def test_an_exclusion_matches_proxysqls_spelling(proxy, admin, table, prepared):
    spelled = f"SELECT name,stock FROM {table} WHERE id IN (?,?,?,...) AND stock = ? AND id>?"
    add(admin, match_digest=f"^{re.escape(spelled)}$", apply=1)
    add(admin, cache_ttl=60000, apply=1)
    admin.run(LOAD)
    client = proxy.connect(prepared=prepared)
    barred = f"SELECT name, stock FROM {table} WHERE id IN (1, 2, 3, 4) AND stock = 10 AND id>0"
    assert not is_cached(proxy, client, barred)
    assert admin.value("SELECT digest_text FROM stats_mysql_query_digest") == spelled
    # These have its digest, and must neither follow its rule nor decide it.
    for other in (barred.replace("id>0", "id > 0"), barred.replace(", 4", "")):
        proxy.warm(client, other)
    assert not is_cached(proxy, client, barred.replace("4)", "4, 5)")) and not is_cached(proxy, client, barred)


@pytest.mark.only("mysql")
def test_the_rest_of_a_runbook(proxy, admin, apple):
    def ids(table="mysql_query_rules"):
        return [int(each) for (each,) in admin.rows(f"SELECT rule_id FROM {table}")]

    add(admin, rule_id=1)
    admin.run("SAVE MYSQL QUERY RULES TO DISK")
    add(admin, rule_id=2)
    admin.script(LOAD, "LOAD MYSQL QUERY RULES FROM DISK")
    assert (ids(), ids("runtime_mysql_query_rules")) == ([1], [1, 2])
    admin.run("SAVE MYSQL QUERY RULES TO MEMORY")
    assert ids() == [1, 2]

    for statement in ("TRUNCATE TABLE stats.stats_mysql_query_digest", "TRUNCATE stats_mysql_query_digest"):
        proxy.connect().run(apple)
        admin.run(statement)
        assert admin.rows("SELECT * FROM stats_mysql_query_digest") == []
    assert "cache_ttl" in admin.rows("SHOW CREATE TABLE mysql_query_rules")[0][1]
    assert ("app", "shop", "0", "Sleep") in [row[1:5] for row in admin.rows("SHOW FULL PROCESSLIST")]
    assert admin.rows("SHOW VARIABLES LIKE 'mysql-query_cache_size%'") == [("mysql-query_cache_size_MB", "256")]
    for statement in ("LOAD MYSQL SERVERS TO RUNTIME", "PROXYSQL RESTART", "SHOW MYSQL STATUS",
                      "SET mysql-threads = 2"):
        with pytest.raises(DatabaseError, match=statement.partition(" =")[0]):
            admin.run(statement)
    with pytest.raises(DatabaseError, match='"rules"'):
        admin.run("TRUNCATE rules")


@pytest.mark.only("mysql")
def test_a_dump_of_the_rules_loads_again(server, proxy, admin):
    console = proxy.consoles["mysql"]
    admin.run("INSERT INTO mysql_query_rules (rule_id, active, match_digest, cache_ttl, comment)"
              " VALUES (3, 1, '^SELECT \\* FROM', 5000, 'it''s mine')")
    before = admin.rows("SELECT * FROM mysql_query_rules")
    dump = run([*mysql_tool(server, "mysqldump", console, "--no-create-info", "--no-tablespaces", "--skip-triggers",
                            database="main"), "mysql_query_rules"])
    admin.run("DELETE FROM mysql_query_rules")
    run(shell(server, console), dump)
    assert admin.rows("SELECT * FROM mysql_query_rules") == before


@pytest.mark.only("postgres")
def test_psql_lists_and_describes_the_tables(server, proxy, admin):
    def psql(command):
        return [line.split("\t") for line in run(shell(server, proxy.consoles["postgres"]), command).splitlines()]

    tables = sorted(name for (name,) in admin.rows("SHOW TABLES"))
    for command in (r"\dt", r"\d", r"\dt+"):
        assert [row[1] for row in psql(command)] == tables
    assert [row[1] for row in psql(r"\dt rule*")] == ["rule_stats", "rules"]
    for command in (r"\d cache", r"\d+ cache"):
        assert [row[0] for row in psql(command)] == [name for name, _ in admin.rows("DESCRIBE cache")]


def test_hints_cache_and_bypass_but_never_overrule_the_dba(proxy, admin, apple, prepared):
    client, hinted = proxy.connect(prepared=prepared), f"/* cache_ttl=60000 */ {apple}"
    proxy.warm(client, hinted)
    assert not is_cached(proxy, client, apple)
    assert not is_cached(proxy, client, f"{apple} AND name <> '/* cache_ttl=60000 */'")
    admin.run("DISABLE HINTS")
    assert not is_cached(proxy, client, hinted)
    admin.script("ENABLE HINTS", "INSERT INTO rules (name, cache) VALUES ('all', false)")
    assert not is_cached(proxy, client, hinted)
    admin.run("UPDATE rules SET cache = true")
    assert is_cached(proxy, client, apple) and not is_cached(proxy, client, f"/* cache_ttl=0 */ {apple}")
