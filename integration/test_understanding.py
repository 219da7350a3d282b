"""What Cistern must see in a statement, and what it must not take for a change."""

import uuid
from contextlib import suppress

import pytest

from harness import CACHE_EVERYTHING, DatabaseError, Typed
from harness import postgres_messages as pg
from harness.mysql_server import is_mariadb

READ = "SELECT qty FROM item WHERE id = 1"


def by_engine(cases):
    return [pytest.param(engine, *case, id=f"{engine}-{name}") for name, (engines, *case) in cases.items()
            for engine in ("postgres", "mysql") if engines in (engine, "both")]


@pytest.mark.only("postgres")
@pytest.mark.parametrize("setup, read", [
    ("CREATE FUNCTION f() RETURNS SETOF text LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SHOW app.tenant; END'",
     "SELECT t FROM item, f() t WHERE id = 1"),
    ("CREATE FUNCTION tenant(item) RETURNS text LANGUAGE sql AS $$SELECT current_setting('app.tenant')$$",
     "SELECT item.tenant FROM item WHERE id = 1"),
    ("CREATE FUNCTION f(int, int) RETURNS text LANGUAGE sql AS $$SELECT current_setting('app.tenant')$$;"
     "CREATE OPERATOR @@@ (LEFTARG = int, RIGHTARG = int, FUNCTION = f)", "SELECT id @@@ 1 FROM item WHERE id = 1"),
], ids=["command", "column-style call", "operator"])
def test_a_hidden_reading_of_a_setting_tells_tenants_apart(store, setup, read):
    _, connect = store
    connect().script(setup)
    for tenant in "abab":
        client = connect()
        client.script(f"SET app.tenant = '{tenant}'")
        assert [client.value(read) for _ in range(3)] == [tenant] * 3


@pytest.mark.only("postgres")
def test_a_domain_is_checked_for_each_tenant(store):
    proxy, connect = store
    first, second, read = connect(), connect(), "SELECT id::own FROM item WHERE id = 1"
    first.script("CREATE DOMAIN own AS int CHECK (VALUE::text = current_setting('app.tenant'))", "SET app.tenant = 1")
    second.script("SET app.tenant = 2")
    proxy.warm(first, read)
    with pytest.raises(DatabaseError, match="23514"):
        second.run(read)


@pytest.mark.only("postgres")
def test_any_changed_setting_is_in_the_key(store):
    proxy, connect = store
    lax, strict, read = connect(), connect(), "SELECT f() FROM item"
    lax.script("CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS 'BEGIN ASSERT false; RETURN 1; END'",
               "SET plpgsql.check_asserts = off")
    proxy.warm(lax, read)
    with pytest.raises(DatabaseError, match="P0004"):
        strict.run(read)


@pytest.mark.only("postgres")
@pytest.mark.parametrize("pooled", [False, True], ids=["relayed", "pooled"])
def test_a_plan_made_in_another_zone_answers_nobody_else(server, table, start_pool, start_cistern, pooled):
    server.connect().run(f"CREATE FUNCTION f_{table}() RETURNS numeric LANGUAGE plpgsql "
                         "AS $$BEGIN RETURN extract(epoch FROM timestamptz '1970-01-02 00:00')::int; END$$")
    proxy, read = start_pool() if pooled else start_cistern(), f"SELECT f_{table}() FROM {table} WHERE id = 1"
    moved, other = proxy.connect(), proxy.connect()
    moved.script("SET TIME ZONE 'Asia/Tokyo'")
    assert moved.value(read) == "54000"
    for client in (moved, other):
        client.script("SET TIME ZONE 'UTC'")
    moved.run(read)
    assert other.value(read) == "86400"


@pytest.mark.only("postgres")
def test_a_routine_is_cached_again_after_opaque_code(store):
    proxy, connect = store
    client = connect()
    client.script("CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'", "DO $$BEGIN EXECUTE '' || ''; END$$")
    assert proxy.warm(client, "SELECT f() FROM item WHERE id = 1").rows == [("1",)]


@pytest.mark.only("postgres")
def test_a_uuid_parameter_evicts_a_text_key(store):
    proxy, connect = store
    key, client, read = uuid.UUID(int=0xABC), connect(prepared=True), "SELECT qty FROM thing WHERE id = ?"
    client.script("CREATE TABLE thing (id text PRIMARY KEY, qty int)")
    assert proxy.warm(client, read, str(key)).rows == []
    client.run("INSERT INTO thing VALUES (?, 1)", Typed(str(key), 2950, key.bytes))
    assert client.value(read, str(key)) == "1"


HARMLESS = {
    "misspelt statement": ("both", "SELEC 1"),
    "misspelt function": ("both", "SELECT lenght('a')"),
    "missing table": ("both", "DELETE FROM nowhere"),
    "duplicate key": ("both", "INSERT INTO item VALUES (1, 0)"),
    "table that exists": ("both", "CREATE TABLE IF NOT EXISTS item (id int)"),
    "new table": ("both", "CREATE TABLE fresh (id int)"),
    "new schema": ("postgres", "CREATE SCHEMA other; CREATE TABLE other.item (id int)"),
    "temporary function": ("postgres", "CREATE FUNCTION pg_temp.f() RETURNS int LANGUAGE sql AS 'SELECT 1'"),
    "extension that exists": ("postgres", "CREATE EXTENSION IF NOT EXISTS plpgsql"),
}


@pytest.mark.parametrize("engine, statement", by_engine(HARMLESS))
def test_a_harmless_statement_evicts_nothing(store, statement):
    proxy, connect = store
    reader, other = connect(), connect()
    proxy.warm(reader, READ)
    with suppress(DatabaseError):
        other.run(statement)
    # Its hit shows that the catalog has been read again.
    other.script("CREATE TABLE later (id int)")
    proxy.warm(reader, "SELECT id FROM later")
    assert proxy.runs(reader, READ) == 0


@pytest.mark.only("postgres")
def test_a_statement_that_evicts_everything_is_recorded(store):
    proxy, connect = store
    connect().script("DO $$BEGIN EXECUTE 'SELECT ' || 1; END$$")
    assert ("DO ?", "1") in proxy.admin().rows("SELECT digest_text, calls FROM full_evictions")


ORDINARY = {
    "the word today": ("both", "CREATE TABLE note (body varchar(9))", "SELECT body FROM note WHERE body = 'today'"),
    "a table named user": ("mysql", "CREATE TABLE user (id int)", "SELECT user.id FROM user"),
    "SET STATEMENT": ("mysql" if is_mariadb() else "", "DO 1", f"SET STATEMENT max_statement_time = 9 FOR {READ}"),
    "modulo beside pg_trgm": ("postgres", "CREATE EXTENSION pg_trgm", "SELECT id % 2 FROM item"),
}


@pytest.mark.parametrize("engine, setup, read", by_engine(ORDINARY))
def test_an_ordinary_read_is_cached(store, setup, read):
    proxy, connect = store
    client = connect()
    client.script(setup)
    proxy.warm(client, read)
    assert proxy.runs(connect(), read) == 0


@pytest.mark.only("postgres")
@pytest.mark.parametrize("fetch_size, runs", [(10, 0), (1, 1)])
def test_a_portal_hits_if_its_first_fetch_has_all_the_rows(server, store, fetch_size, runs):
    _, connect = store
    client, read = connect(), "SELECT qty FROM item ORDER BY id"

    def fetch_all():
        log = server.watch()
        client.script("BEGIN")
        replies = client.exchange(pg.parse(read), pg.bind(portal="C_1"), pg.execute("C_1", fetch_size), pg.SYNC)
        ran = log.runs(read)
        if any(reply.kind == "s" for reply in replies):
            replies += client.exchange(pg.execute("C_1"), pg.SYNC)
        client.script("COMMIT")
        assert [pg.row_of(reply.body) for reply in replies if reply.kind == "D"] == [("10",), ("20",)]
        return ran

    store[0].warm(client, read)
    assert [fetch_all() for _ in range(3)][-1] == runs


@pytest.mark.only("postgres")
def test_a_declared_routine_evicts_only_its_tables(server, make_table, table, apple, start_cistern):
    log = make_table()
    server.connect().run(f"CREATE FUNCTION f_{table}() RETURNS void LANGUAGE plpgsql "
                         f"AS $$BEGIN EXECUTE 'DELETE FROM ' || '{log}'; END$$")
    proxy = start_cistern(f"{CACHE_EVERYTHING}\n[[routine]]\nname = 'f_{table}'\nwrites = '{log}'\n")
    client, count = proxy.connect(), f"SELECT count(*) FROM {log}"
    proxy.warm(client, apple)
    assert proxy.warm(client, count).rows == [("3",)]
    client.run(f"SELECT f_{table}()")
    assert client.value(count) == "0"
    assert proxy.runs(client, apple) == 0


@pytest.mark.only("mysql")
def test_what_a_failed_create_table_leaves_written_is_seen(server, store):
    proxy, connect = store
    client, read = connect(), "SELECT count(*) FROM item"
    client.script("CREATE TABLE source (id int) ENGINE = MEMORY", "INSERT INTO source VALUES (1)",
                  "CREATE FUNCTION twice() RETURNS int DETERMINISTIC BEGIN INSERT INTO item VALUES (3, 0); "
                  "INSERT INTO item VALUES (3, 0); RETURN 1; END")
    proxy.warm(client, read)
    client.script("SET autocommit = 0")
    with pytest.raises(DatabaseError, match="1062|1746"):
        client.run("CREATE TABLE copy AS SELECT twice() FROM source")
    assert client.value(read) == client.value(read + " FOR UPDATE") == ("3" if is_mariadb() else "2")
