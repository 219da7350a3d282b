"""What a write leaves in the cache, where that rests on the wire or on a query of Cistern's."""

import pytest

from harness import DatabaseError, Typed, eventually
from harness import postgres_messages as pg
from harness.client import records
from harness.mysql_server import is_mariadb

TOTAL = "SELECT sum(qty) FROM line WHERE cart = ?"
ADD_ONE = "UPDATE line SET qty = qty + 1 WHERE id = ?"
CARTS = range(1, 7)


def database_of(client, engine):
    return client.value("SELECT current_database()" if engine == "postgres" else "SELECT database()")


def direct(server, client):
    """A connection around Cistern, to the client's database."""
    return server.connect(database=database_of(client, server.engine))


@pytest.fixture
def lines(store):
    """Line n is in cart n, and every cart's total is in the cache."""
    proxy, connect = store
    client = connect()
    client.script("CREATE TABLE line (id int PRIMARY KEY, cart int, qty int)", "CREATE INDEX by_cart ON line (cart)",
                  "INSERT INTO line VALUES " + ", ".join(f"({n}, {n}, 10)" for n in CARTS))
    # The catalog learns of an index a moment later, and that evicts its table's entries.
    explain = f"EXPLAIN CACHE DATABASE {database_of(client, proxy.engine)} {TOTAL}".replace("?", "1")
    admin = proxy.admin()
    eventually(lambda: records(admin, explain)[0]["row_keys"], "the catalog to have the index")
    for cart in CARTS:
        proxy.warm(client, TOTAL, cart)
    return proxy, client, connect


def test_an_update_by_key_learns_which_total_it_changes(lines, prepared):
    proxy, client, connect = lines
    assert connect(prepared=prepared).run(ADD_ONE, 1).affected == 1
    assert proxy.runs(client, TOTAL, 2) == 0
    assert client.value(TOTAL, 1) == "11"


def test_it_does_not_ask_where_no_entry_would_gain(store, server):
    _, connect = store
    client = connect()
    client.script("CREATE INDEX by_qty ON item (qty)")
    log = server.watch()
    client.run("DELETE FROM item WHERE id = 1")
    assert log.runs("/* cistern */") == 0


def test_a_row_that_moves_between_the_question_and_the_write_is_followed(lines, server):
    _, client, connect = lines
    mover, writer = connect(), connect()
    mover.script("BEGIN", "UPDATE line SET cart = 2 WHERE id = 1")
    if server.engine == "postgres":
        writer.script("BEGIN")
    writer.send(ADD_ONE, 1)
    if server.engine == "postgres":
        server.wait_for_blocked()
    else:
        with server.superuser() as root:
            waiting = "SELECT id FROM information_schema.processlist WHERE state IN ('Updating', 'updating')"
            eventually(lambda: root.rows(waiting), "the update to wait for the row")
    mover.script("COMMIT")
    writer.receive()
    client.value(TOTAL, 2)
    writer.script("COMMIT")
    assert client.value(TOTAL, 2) == "21"


@pytest.mark.only("postgres")
def test_a_writer_that_may_not_read_the_other_keys_can_still_write(lines):
    proxy, client, connect = lines
    client.script("GRANT SELECT (id, qty), UPDATE ON line TO reader")
    for cart in CARTS:
        proxy.warm(client, TOTAL, cart)
    connect(user="reader").script("BEGIN", ADD_ONE.replace("?", "1"), "COMMIT")
    assert client.value(TOTAL, 1) == "11"


@pytest.mark.parametrize("begin", ["SELECT 1", "BEGIN"])
def test_a_cancel_that_meets_the_question_ends_the_write(lines, server, prepared, begin):
    _, client, connect = lines
    writer, locker = connect(prepared=prepared), direct(server, client)
    writer.run(ADD_ONE, 2)
    writer.script(begin)
    locker.script(*server.lock_statements("line"))
    writer.send(ADD_ONE, 1)
    server.wait_for_blocked()
    writer.cancel()
    with pytest.raises(DatabaseError, match="57014|1317"):
        writer.receive()
    locker.close()
    writer.script("COMMIT")
    assert writer.value("SELECT qty FROM line WHERE id = 1") == "10"


@pytest.mark.only("postgres")
def test_the_question_does_not_commit_a_batch_that_is_still_open(lines):
    _, client, connect = lines
    writer = connect()

    def step(sql):
        return pg.parse(sql) + pg.bind() + pg.execute()

    writer.exchange(step("UPDATE item SET qty = 0 WHERE id = 1"), pg.frame("H"), until="C")
    writer.wire.write(step("UPDATE line SET qty = 1 / (qty - 10) WHERE id = 1") + pg.SYNC)
    with pytest.raises(DatabaseError, match="22012"):
        writer.receive()
    assert client.value("SELECT qty FROM item WHERE id = 1") == "10"


@pytest.mark.only("mysql")
def test_the_question_leaves_found_rows_alone(lines, server):
    def counts(connection):
        connection.script("SELECT SQL_CALC_FOUND_ROWS id, now() FROM line LIMIT 2", ADD_ONE.replace("?", "1"))
        return connection.rows("SELECT FOUND_ROWS(), ROW_COUNT()")

    proxy, client, _ = lines
    assert counts(client) == counts(direct(server, client))
    assert proxy.runs(client, TOTAL, 2) == 0


def test_a_write_that_matches_no_row_evicts_nothing(lines, prepared):
    proxy, client, connect = lines
    connect(prepared=prepared).run("UPDATE line SET qty = 0 WHERE qty > ?", 99)
    assert proxy.runs(client, TOTAL, 1) == 0


@pytest.mark.only("postgres")
def test_unless_a_statement_trigger_writes(lines):
    proxy, client, _ = lines
    client.script("CREATE FUNCTION empty() RETURNS trigger LANGUAGE plpgsql AS"
                  " 'BEGIN UPDATE line SET qty = 0; RETURN NULL; END'",
                  "CREATE TRIGGER empties AFTER DELETE ON item EXECUTE FUNCTION empty()")
    proxy.warm(client, TOTAL, 1)
    client.run("DELETE FROM item WHERE id = 99")
    assert client.value(TOTAL, 1) == "0"


def test_a_list_is_evicted_only_by_a_change_to_its_own_rows(lines, prepared):
    proxy, writer, connect = lines
    client, page = connect(prepared=prepared), "SELECT qty, id FROM line ORDER BY id LIMIT 2"
    proxy.warm(client, page)
    writer.run(ADD_ONE, 3)
    assert proxy.runs(client, page) == 0
    writer.run(ADD_ONE, 2)
    assert client.rows(page) == [("10", "1"), ("11", "2")]


def test_a_join_that_has_dropped_no_row_outlives_inserts_and_one_that_has_does_not(lines, prepared):
    proxy, writer, connect = lines
    client, read = connect(prepared=prepared), "SELECT i.qty FROM line l JOIN item i ON i.id = l.id WHERE l.cart = ?"
    proxy.warm(client, read, 1)
    writer.run("INSERT INTO item VALUES (10 + 0, 0)")
    proxy.warm(client, read, 1)
    assert proxy.warm(client, read, 3).rows == []
    writer.run("INSERT INTO item VALUES (3 + 0, 30)")
    assert proxy.runs(client, read, 1) == 0
    assert client.rows(read, 3) == [("30",)]


def test_a_count_takes_a_value_that_is_out_of_its_columns_range(lines):
    proxy, client, _ = lines
    read = "SELECT i.qty FROM line l JOIN item i ON i.id = l.id WHERE l.cart = ?"
    proxy.warm(client, read, 1)
    client.run("INSERT INTO item VALUES (10 + 0, 0)")
    client.run(read, 1)
    client.script("BEGIN")
    assert client.rows(read, 99_999_999_999) == []


@pytest.mark.only("mysql")
def test_a_count_that_meets_a_deadlock_tells_the_client_of_the_rollback(lines, server):
    proxy, client, _ = lines
    read = "SELECT i.qty FROM line l JOIN item i ON i.id = l.id WHERE l.cart = ?"
    client.script("CREATE TABLE other (id int)", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
    proxy.warm(client, read, 1)
    client.run("INSERT INTO item VALUES (10 + 0, 0)")
    client.script("BEGIN", "SELECT now() FROM other")
    locker = direct(server, client)
    locker.send("LOCK TABLES line WRITE, other WRITE")
    server.wait_for_blocked()
    log = server.watch()
    with pytest.raises(DatabaseError, match="1213"):
        client.run(read, 1)
    assert (log.runs("/* cistern */"), log.runs("JOIN item")) == (1, 0)


def test_a_waiter_does_not_take_a_list_from_before_a_write_to_one_of_its_rows(lines, server):
    proxy, writer, connect = lines
    page = "SELECT l.qty, l.id FROM line l, item i WHERE i.id = 1 AND l.id < 3 ORDER BY l.id"
    proxy.warm(writer, "SELECT 1 FROM item")
    leader, waiter, locker = connect(), connect(), direct(server, writer)
    locker.script(*server.lock_statements("item"))
    leader.send(page)
    server.wait_for_blocked()
    writer.run(ADD_ONE, 1)
    waiter.send(page)
    server.wait_for_blocked(2)
    locker.close()
    assert waiter.receive().rows[0] == ("11", "1")


@pytest.mark.only("mysql")
def test_a_binary_key_has_one_form_as_a_literal_and_as_a_parameter(store):
    proxy, connect = store
    client, blob = connect(), 252
    read = "SELECT n FROM token WHERE id = x'ff00'"
    client.script("CREATE TABLE token (id binary(2) PRIMARY KEY, n int)", "INSERT INTO token VALUES (0xff00, 0)")
    proxy.warm(client, read)
    writer = connect(prepared=True)
    writer.run("INSERT INTO token VALUES (?, 0)", Typed("", blob, b"\2\xff\1"))
    assert proxy.runs(client, read) == 0
    writer.run("UPDATE token SET n = 1 WHERE id = ?", Typed("", blob, b"\2\xff\0"))
    assert client.value(read) == "1"


ROWS = ["CREATE TABLE t (id int PRIMARY KEY, s varchar(9), _v int)", "CREATE INDEX by_s ON t (s)",
        "INSERT INTO t VALUES (1, 'a', 0)"]
TRIGGER = "CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {} END'"
HIDDEN_CHANGES = {
    "a row lost between partitions": ("postgres", [
        "CREATE TABLE p (k int) PARTITION BY LIST (k)", "CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1)",
        "CREATE TABLE p2 PARTITION OF p DEFAULT", "INSERT INTO p VALUES (1)", TRIGGER.format("RETURN NULL;"),
        "CREATE TRIGGER refuses BEFORE INSERT ON p2 FOR EACH ROW EXECUTE FUNCTION fire()"],
        "SELECT k FROM p", "UPDATE p SET k = 2", []),
    "a key that the server replaces": ("postgres", [
        "CREATE TABLE g (id int GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY)"],
        "SELECT id FROM g WHERE id = 1", "INSERT INTO g OVERRIDING USER VALUE VALUES (99)", [("1",)]),
    "an array inside an array": ("postgres", [], "SELECT _v FROM t WHERE s = 'a'",
                                 "UPDATE t SET _v = 5 WHERE s = ANY (ARRAY['{a,b}'::text[]])", [("5",)]),
    "an output argument behind a cast": ("postgres", [
        "CREATE PROCEDURE five(INOUT x int) LANGUAGE plpgsql AS 'BEGIN x := 5; END'",
        TRIGGER.format("CALL five(NEW._v::int); RETURN NEW;"),
        "CREATE TRIGGER sets BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION fire()"],
        "SELECT _v FROM t", "UPDATE t SET s = 'b'", [("5",)]),
    "a column that looks like a character set": ("mysql", [], "SELECT _v 'x' FROM t", "UPDATE t SET _v = 5", [("5",)]),
    "a column that looks like a keyword": ("mysql", ["ALTER TABLE t RENAME COLUMN _v TO placing"],
                                           "SELECT trim(placing) FROM t", "UPDATE t SET placing = 5", [("5",)]),
}
if is_mariadb():
    HIDDEN_CHANGES["an output argument of a function"] = ("mysql", [
        "CREATE FUNCTION five(INOUT x int) RETURNS int NO SQL BEGIN SET x = 5; RETURN 1; END",
        "CREATE TRIGGER sets BEFORE UPDATE ON t FOR EACH ROW BEGIN DECLARE n int; SET n = five(NEW._v); END"],
        "SELECT _v FROM t", "UPDATE t SET s = 'b'", [("5",)])


@pytest.mark.parametrize("engine, setup, read, write, rows", HIDDEN_CHANGES.values(), ids=HIDDEN_CHANGES)
def test_a_change_that_the_text_hides_is_seen(store, setup, read, write, rows):
    proxy, connect = store
    client = connect()
    client.script(*ROWS, *setup)
    assert proxy.warm(client, read).rows != rows
    client.run(write)
    assert client.rows(read) == rows
