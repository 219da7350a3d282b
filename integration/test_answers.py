"""Ways in which a cache goes wrong. Each read is first made a hit, and must then follow the change."""

import pytest

from harness import Cistern, DatabaseError, eventually
from harness.mysql_server import is_mariadb

CHILD = ["CREATE TABLE other (id int, qty int, FOREIGN KEY (id) REFERENCES item (id) ON DELETE CASCADE)",
         "INSERT INTO other VALUES (1, 5)"]
OTHER = ["CREATE TABLE other (qty int)", "INSERT INTO other VALUES (5)"]
GRANDCHILD = ["CREATE TABLE middle (id int PRIMARY KEY)", "INSERT INTO middle VALUES (1)",
              *(statement.replace("item", "middle") for statement in CHILD)]
LINK = "ALTER TABLE middle ADD FOREIGN KEY (id) REFERENCES item (id) ON DELETE CASCADE"
EMPTIES = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM other; RETURN NEW; END'"
HARMLESS = "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'"
CLEARS = "CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'DELETE FROM other; SELECT 1'"
CALLS_IN_DDL = "ALTER TABLE item ADD extra int DEFAULT f()"
INDIRECT = {
    "view": ("both", ["CREATE VIEW other AS SELECT qty FROM item WHERE id = 1"], "UPDATE item SET qty = 6", [("6",)]),
    "cascade": ("both", CHILD, "DELETE FROM item WHERE id = 1", []),
    "truncate": ("both", OTHER, "TRUNCATE other", []),
    "replaced view": ("both", ["CREATE VIEW other AS SELECT qty FROM item WHERE id = 1"],
                      "CREATE OR REPLACE VIEW other AS SELECT qty FROM item WHERE id = 2", [("20",)]),
    "writing CTE": ("postgres", OTHER, "WITH gone AS (DELETE FROM other RETURNING 1) SELECT * FROM gone", []),
    "partition": ("postgres", ["CREATE TABLE other (qty int) PARTITION BY RANGE (qty)",
                               "CREATE TABLE part PARTITION OF other DEFAULT"],
                  "INSERT INTO part VALUES (6)", [("6",)]),
    "dynamic SQL": ("postgres", OTHER, "DO $$BEGIN EXECUTE 'DELETE FROM ot' || 'her'; END$$", []),
    "trigger function": ("postgres", [
        *OTHER, EMPTIES, "CREATE TRIGGER t AFTER UPDATE ON item EXECUTE FUNCTION f()"], "UPDATE item SET qty = 0", []),
    "trigger": ("mysql", [*OTHER, "CREATE TRIGGER t AFTER UPDATE ON item FOR EACH ROW DELETE FROM other"],
                "UPDATE item SET qty = 0", []),
    "lying function": ("mysql", [
        *OTHER, "CREATE FUNCTION f() RETURNS int DETERMINISTIC NO SQL BEGIN DELETE FROM other; RETURN 1; END"],
        "SELECT f()", []),
    "new cascade": ("postgres", GRANDCHILD, ["BEGIN", LINK, "DELETE FROM item WHERE id = 1", "COMMIT"], []),
    "new cascade, at once": ("both", GRANDCHILD, [LINK, "DELETE FROM item WHERE id = 1"], []),
    "new trigger, and DDL beside the write": ("postgres", [*OTHER, EMPTIES], [
        "BEGIN", "CREATE TRIGGER t AFTER UPDATE ON item EXECUTE FUNCTION f()",
        "UPDATE item SET qty = 0; ALTER TABLE item ALTER qty SET NOT NULL", "COMMIT"], []),
    "replaced function": ("postgres", [HARMLESS, *OTHER], ["BEGIN", CLEARS, "SELECT f()", "COMMIT"], []),
    "new view of a function that writes": ("postgres", [*OTHER, CLEARS], [
        "BEGIN", "CREATE VIEW v AS SELECT f()", "SELECT * FROM v", "COMMIT"], []),
    "new function in DDL": ("postgres", OTHER, ["BEGIN", CLEARS, CALLS_IN_DDL, "COMMIT"], []),
    "new function in DDL, in one text": ("postgres", OTHER, f"{CLEARS}; {CALLS_IN_DDL}", []),
    "function replaced in a block": ("postgres", [HARMLESS, *OTHER], f"DO $$BEGIN {CLEARS}; PERFORM f(); END$$", []),
    "temporary view": ("postgres", [*OTHER, "CREATE TEMP VIEW mine AS TABLE other"], "DELETE FROM mine", []),
    "temporary view from dynamic SQL": ("postgres", [
        *OTHER, "DO $$BEGIN EXECUTE 'CREATE TEMP VIEW mi' || 'ne AS TABLE other'; END$$"], "DELETE FROM mine", []),
    "temporary table's default": ("postgres", [*OTHER, CLEARS, "CREATE TEMP TABLE mine (n int DEFAULT f())"],
                                  "INSERT INTO mine DEFAULT VALUES", []),
    "temporary table's trigger": ("postgres", [
        *OTHER, EMPTIES, "CREATE TEMP TABLE mine (n int)", "CREATE TRIGGER t AFTER INSERT ON mine EXECUTE FUNCTION f()",
    ], "INSERT INTO mine VALUES (1)", []),
    "domain's check": ("postgres", [*OTHER, CLEARS, 'CREATE DOMAIN "Odd" AS int CHECK (f() = 1)'],
                       'SELECT qty::"Odd" FROM item', []),
    "EXPLAIN in a loop": ("postgres", OTHER,
                          "DO $$DECLARE r text; BEGIN FOR r IN EXPLAIN ANALYZE DELETE FROM other LOOP END LOOP; END$$",
                          []),
    "update after a common table of its name": ("mysql", [
        *OTHER, "CREATE PROCEDURE p() BEGIN WITH other AS (SELECT 1) SELECT * FROM other; DELETE FROM other; END",
    ], "CALL p()", []),
    "executable comment": ("mysql", OTHER, "/*!50000 DELETE FROM other */", []),
}


@pytest.mark.parametrize("engine, setup, write, rows", [
    pytest.param(engine, *case, id=f"{engine}-{name}") for name, (engines, *case) in INDIRECT.items()
    for engine in ("postgres", "mysql") if engines in (engine, "both")])
def test_a_write_evicts_what_it_reaches(store, setup, write, rows):
    proxy, connect = store
    reader, writer = connect(), connect()
    writer.script(*setup)
    assert proxy.warm(reader, "SELECT qty FROM other").rows != rows
    writer.script(*([write] if isinstance(write, str) else write))
    assert reader.rows("SELECT qty FROM other") == rows


@pytest.mark.only("postgres")
def test_a_read_that_waited_for_a_migration_evicts_what_the_new_view_writes(server, store):
    proxy, connect = store
    reader, caller, migration = connect(), connect(), connect()
    migration.script(*OTHER, CLEARS, "CREATE VIEW v AS SELECT qty AS f FROM item")
    proxy.warm(caller, "SELECT f FROM v")
    proxy.warm(reader, "SELECT qty FROM other")
    migration.script("BEGIN", "CREATE OR REPLACE VIEW v AS SELECT f()")
    caller.send("SELECT * FROM v")
    server.wait_for_blocked()
    migration.script("COMMIT")
    caller.receive()
    assert reader.rows("SELECT qty FROM other") == []


@pytest.mark.only("postgres")
def test_a_setting_that_a_function_replaced_in_the_transaction_makes_is_in_the_key(store):
    proxy, connect = store
    client, read = connect(), "SELECT qty / 3::float8 FROM item WHERE id = 1"
    setting = "SET extra_float_digits = -13"
    client.script(HARMLESS)
    proxy.warm(client, "SELECT f() FROM item")
    proxy.warm(client, read)
    client.script("BEGIN", HARMLESS.replace("CREATE", "CREATE OR REPLACE").replace("SELECT", f"{setting}; SELECT"),
                  "SELECT f()", "COMMIT")
    proxy.warm(connect(), read)
    assert client.value(read) == "3.3"


def test_a_write_leaves_other_rows_cached(store, prepared):
    proxy, connect = store
    client, read = connect(prepared=prepared), "SELECT qty FROM item WHERE id = ?"
    proxy.warm(client, read, 1)
    proxy.warm(client, read, 2)
    client.run("UPDATE item SET qty = ? WHERE id = ?", 21, 2)
    assert proxy.runs(client, read, 1) == 0
    assert client.value(read, 2) == "21"


@pytest.mark.parametrize("engine, clause", [("postgres", "ON CONFLICT (id) DO UPDATE SET qty = excluded.qty"),
                                            ("mysql", "ON DUPLICATE KEY UPDATE qty = qty + 1")])
def test_an_upsert_leaves_other_rows_cached(store, prepared, clause):
    proxy, connect = store
    client, read = connect(prepared=prepared), "SELECT qty FROM item WHERE id = ?"
    proxy.warm(client, read, 1)
    proxy.warm(client, read, 2)
    client.run(f"INSERT INTO item VALUES (?, ?) {clause}", 2, 21)
    assert proxy.runs(client, read, 1) == 0
    assert client.value(read, 2) == "21"


@pytest.mark.only("mysql")
@pytest.mark.parametrize("key", ["qty", "qty, tag", "tag(1)"])
def test_an_upsert_that_meets_another_unique_key_evicts_that_row(store, key):
    proxy, connect = store
    client, read = connect(), "SELECT qty FROM item WHERE id = 1"
    client.script("ALTER TABLE item ADD tag varchar(9)", "UPDATE item SET tag = id",
                  f"ALTER TABLE item ADD UNIQUE ({key})")
    proxy.warm(client, read)
    client.run("INSERT INTO item VALUES (3, 10, '1') ON DUPLICATE KEY UPDATE qty = 11")
    assert client.value(read) == "11"


@pytest.mark.only("mysql")
def test_an_upsert_that_meets_a_new_unique_index_evicts_that_row(store):
    proxy, connect = store
    client, read = connect(), "SELECT qty FROM item WHERE id = 1"
    proxy.warm(client, read)
    client.script("CREATE UNIQUE INDEX by_qty ON item (qty)",
                  "INSERT INTO item VALUES (3, 10) ON DUPLICATE KEY UPDATE qty = 11")
    assert client.value(read) == "11"


TODAY = ["CAST(opens AS DATETIME)", "TIMESTAMP(opens)", "COALESCE(opens, since)", "opens > since",
         "UNIX_TIMESTAMP(opens)", "since BETWEEN '2001-01-01' AND opens", "opens FROM item UNION SELECT since",
         "(SELECT TIMESTAMP(o) FROM (SELECT opens AS o FROM item LIMIT 1) d)"]
VIRTUAL = [(f"date AS ({value}) VIRTUAL", "extra") for value in ("CURDATE()", "DATE(opens)")] if is_mariadb() else []


@pytest.mark.only("mysql")
@pytest.mark.parametrize("column, value", [*(("int", value) for value in TODAY), *VIRTUAL])
def test_a_hidden_reading_of_the_date_is_not_cached(store, column, value):
    proxy, connect = store
    client = connect()
    client.script(f"ALTER TABLE item ADD opens time DEFAULT '09:00', ADD since datetime DEFAULT '2001-09-10', "
                  f"ADD extra {column}", "CREATE TABLE other (id int, opens time, since datetime)")
    proxy.warm(client, "SELECT opens, since FROM other WHERE opens > '08:00' AND since < '2020-01-01'")
    assert proxy.runs(client, f"SELECT {value} FROM item", times=3) == 3


@pytest.mark.parametrize("end, seen", [("COMMIT", "11"), ("ROLLBACK", "10")])
def test_a_transaction_sees_its_own_write_and_nobody_else_does(store, end, seen):
    proxy, connect = store
    reader, writer, read = connect(), connect(), "SELECT qty FROM item WHERE id = 1"
    proxy.warm(reader, read)
    writer.script("BEGIN", "UPDATE item SET qty = 11 WHERE id = 1")
    assert (writer.value(read), reader.value(read)) == ("11", "10")
    writer.script(end)
    assert (writer.value(read), reader.value(read)) == (seen, seen)


def test_a_repeatable_read_keeps_its_snapshot(server, store):
    proxy, connect = store
    reader, writer, read = connect(), connect(), "SELECT qty FROM item WHERE id = 1"
    proxy.warm(reader, read)
    reader.script("BEGIN ISOLATION LEVEL REPEATABLE READ" if server.engine == "postgres" else "BEGIN", read)
    writer.script("UPDATE item SET qty = 11")
    assert proxy.warm(writer, read).rows == [("11",)]
    assert reader.value(read) == "10"


@pytest.mark.only("postgres")
@pytest.mark.parametrize("turn", ["COMMIT AND CHAIN", "ROLLBACK; BEGIN"])
def test_a_hit_fixes_the_isolation_level_of_its_own_transaction_alone(store, turn):
    proxy, connect = store
    client, read, raise_level = connect(), "SELECT qty FROM item", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"
    proxy.warm(client, read)
    client.script("BEGIN", read, turn, raise_level, "COMMIT")
    client.script("BEGIN", "SELECT now()", turn)
    assert proxy.runs(client, read) == 0
    with pytest.raises(DatabaseError, match="before any query"):
        client.run(raise_level)


@pytest.mark.only("postgres")
def test_tenants_of_a_policy_share_nothing(store):
    proxy, connect = store
    connect().script("ALTER TABLE item ENABLE ROW LEVEL SECURITY", "GRANT SELECT ON item TO reader",
                     "CREATE POLICY p ON item USING (id = current_setting('app.tenant')::int)")
    client = connect(user="reader")
    for tenant, qty in [(1, "10"), (2, "20"), (1, "10")]:
        client.script(f"SET app.tenant = {tenant}")
        assert client.value("SELECT qty FROM item") == qty
        proxy.warm(client, "SELECT qty FROM item")


def test_a_temporary_table_hides_a_cached_one(store):
    proxy, connect = store
    client, read = connect(), "SELECT qty FROM item WHERE id = 1"
    proxy.warm(client, read)
    client.script("CREATE TEMPORARY TABLE item (id int, qty int)")
    assert client.rows(read) == []
    assert connect().value(read) == "10"


def test_a_revoke_ends_hits(proxy, table, apple):
    reader = proxy.connect("reader")
    proxy.warm(reader, apple)
    proxy.connect().script(f"REVOKE SELECT ON {table} FROM reader")
    with pytest.raises(DatabaseError, match="denied"):
        reader.run(apple)


@pytest.mark.parametrize("instance", ["same", "restarted"])
def test_a_write_that_commits_after_its_client_has_gone_is_seen(server, proxy, start_cistern, table, instance):
    read = f"SELECT stock FROM {table} WHERE id = 1"
    holder, inspector = server.connect(), server.superuser()
    holder.script("BEGIN", f"{read} FOR UPDATE")
    running = ("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'UPDATE%' AND state = 'active'"
               if server.engine == "postgres" else
               "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'UPDATE%'")
    with Cistern(server) as first:
        writer = (proxy if instance == "same" else first).connect()
        writer.send(f"UPDATE {table} SET stock = 11 WHERE id = 1")
        eventually(lambda: inspector.rows(running), "the write to wait")
        writer.close()
    reader = (proxy if instance == "same" else start_cistern()).connect()
    assert [reader.value(read) for _ in range(3)] == ["10"] * 3
    holder.script("COMMIT")
    eventually(lambda: not inspector.rows(running), "the write to end")
    assert reader.value(read) == holder.value(read)


@pytest.mark.parametrize("first", ["read", "write"])
def test_a_first_statement_that_is_not_ascii_evicts_nothing_and_is_cached(proxy, table, apple, prepared, first):
    other, client = proxy.connect(), proxy.connect(prepared=prepared)
    proxy.warm(other, apple)
    if first == "write":
        client.run(f"UPDATE {table} SET name = 'pêche' WHERE id = 2")
    assert proxy.warm(client, f"SELECT 'é' FROM {table} WHERE id = 2").rows == [("é",)]
    assert proxy.runs(other, apple) == 0
