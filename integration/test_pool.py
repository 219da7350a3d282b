"""With a pool of one, everything that a client sets follows it, and nothing passes to the next."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import DatabaseError, eventually
from harness import postgres_messages as pg
from harness.mysql_packets import Command
from harness.mysql_server import is_mariadb

NO_CACHE = '[[rule]]\nname = "none"\ncache = false\n'

SETTINGS = [
    ("postgres", "SET TIME ZONE 'Asia/Tokyo'", "SHOW TimeZone"),
    ("postgres", "SET search_path = 'it''s', public", "SHOW search_path"),
    ("postgres", "SELECT set_config('app.tenant', 'naïve', false)", "SELECT current_setting('app.tenant', true)"),
    ("postgres", "BEGIN; SET LOCAL app.tenant = 1; COMMIT", "SELECT current_setting('app.tenant', true)"),
    ("postgres", "SET ROLE reader", "SELECT current_user"),
    ("postgres", "SET application_name = 'first'", "SHOW application_name"),
    ("postgres", "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "SHOW transaction_read_only"),
    ("mysql", "SET @mine = 'a', @Yours = 2", "SELECT @mine, @yours"),
    ("mysql", "SET time_zone = '+09:00', sql_select_limit = 7", "SELECT @@time_zone, @@sql_select_limit"),
    ("mysql", "SET NAMES latin1 COLLATE latin1_bin", "SELECT @@character_set_results, @@collation_connection"),
    ("mysql", "SET sql_mode = '', character_set_results = NULL", "SELECT @@sql_mode, @@character_set_results"),
    ("mysql", "SET autocommit = 0", "SELECT @@autocommit"),
    ("mysql", "USE information_schema", "SELECT DATABASE()"),
    ("mysql", "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE", "SHOW VARIABLES LIKE '%_isolation'"),
]


@pytest.fixture
def pool(start_pool):
    return start_pool()


def test_two_hundred_clients_hold_at_most_eight_connections(server, start_pool, table):
    pool = start_pool(8)
    clients = [pool.connect(prepared=number % 2 == 1) for number in range(200)]

    def work(number):
        clients[number].run(f"INSERT INTO {table} VALUES (?, 'new', ?)", 100 + number, number)
        assert clients[number].value(f"SELECT stock FROM {table} WHERE id = ?", 100 + number) == str(number)
        return server.connections() if number % 20 == 0 else 0

    with ThreadPoolExecutor(50) as threads:
        assert 1 < max(threads.map(work, range(200))) <= 8


def test_a_hit_and_a_login_need_no_connection(pool, apple, table):
    pool.warm(pool.connect(), apple)
    pool.connect().script("BEGIN", f"SELECT * FROM {table} FOR UPDATE")
    assert pool.connect().value(apple) == "apple"


@pytest.mark.parametrize("engine, change, show", SETTINGS)
def test_a_setting_follows_its_client_alone(server, pool, change, show):
    first, second, changed, fresh = pool.connect(), pool.connect(), server.connect(), server.connect()
    for client in (first, changed):
        client.script(change)
    assert changed.rows(show) != fresh.rows(show)
    for _ in range(2):
        assert second.rows(show) == fresh.rows(show)
        assert first.rows(show) == changed.rows(show)
    first.close()
    assert second.rows(show) == fresh.rows(show)


@pytest.mark.only("mysql")
def test_so_does_a_mysql_role(server, pool):
    server.administer("CREATE ROLE IF NOT EXISTS clerk", "GRANT clerk TO app")
    first, second = pool.connect(), pool.connect()
    first.run("SET ROLE clerk")
    assert "clerk" not in str(second.rows("SELECT CURRENT_ROLE()"))
    assert "clerk" in first.value("SELECT CURRENT_ROLE()")


def test_an_open_transaction_ends_with_its_client(pool, table, apple):
    first, second = pool.connect(), pool.connect()
    first.script("BEGIN", f"UPDATE {table} SET name = 'mine'")
    second.send(apple)
    first.close()
    assert second.receive().rows == [("apple",)]


def test_waiting_has_a_limit_and_can_be_cancelled(start_pool, table, apple, prepared):
    pool = start_pool(flags=["--pool-wait", "1s"])
    first, second, admin = pool.connect(), pool.connect(prepared=prepared), pool.admin()
    write = f"UPDATE {table} SET stock = 0"
    second.run(write)
    first.script("BEGIN", write)
    with pytest.raises(DatabaseError, match="53300|1040"):
        second.run(write)
    second.send(write)
    eventually(lambda: admin.value("SELECT waiting FROM pools") == "1", "the second to wait")
    second.cancel()
    with pytest.raises(DatabaseError, match="57014|1317"):
        second.receive()
    first.run("COMMIT")
    assert second.value(apple) == "apple"


def test_prepared_statements_follow_and_a_failed_one_leaves_nothing(start_pool, table):
    pool = start_pool(rules=NO_CACHE)
    first, second = pool.connect(prepared=True), pool.connect(prepared=True)
    with pytest.raises(DatabaseError):
        first.run("SELECT nothing FROM nowhere WHERE id = ?", 1)
    for _ in range(2):
        for number in range(150):  # More, together, than one connection keeps.
            assert first.value(f"SELECT id + {number} FROM {table} WHERE id = ?", 1) == str(1 + number)
            assert second.value(f"SELECT id - {number} FROM {table} WHERE name = ?", "pear") == str(2 - number)


@pytest.mark.only("mysql")
@pytest.mark.parametrize("start", ["start_cistern", "start_pool"])
def test_a_statement_that_the_server_read_anew_under_other_settings_is_not_shared(request, server, table, start):
    proxy = request.getfixturevalue(start)()
    read = f"SELECT 'red' = 'RED' FROM {table} WHERE id = ?"
    first, second = proxy.connect(prepared=True), proxy.connect(prepared=True)
    collation = first.value("SELECT @@collation_connection")
    proxy.warm(first, read, 1)
    proxy.warm(second, read, 1)
    first.script("SET collation_connection = utf8mb4_bin")
    server.administer("FLUSH TABLES")  # So that MySQL prepares it again.
    first.run(read, 1)
    first.script(f"SET collation_connection = {collation}")
    first.run(read, 2)
    assert [second.value(read, key) for key in (2, 3)] == ["1", "1"]


@pytest.mark.only("mysql")
def test_a_statement_keeps_its_database_on_a_new_connection(server, pool, table, apple, make_database):
    other = make_database()
    first, second = pool.connect(prepared=True), pool.connect()
    first.run(apple + " FOR UPDATE")
    first.script(f"USE {other}")
    second.run(apple + " FOR UPDATE")
    assert first.value(apple + " FOR UPDATE") == "apple"
    assert first.value("SELECT DATABASE()") == other


@pytest.mark.only("postgres")
def test_a_statement_whose_columns_changed_fails_as_it_would_direct(pool, table):
    first, second, read = pool.connect(prepared=True), pool.connect(prepared=True), f"SELECT * FROM {table}"
    first.run(read)
    second.script(f"ALTER TABLE {table} DROP COLUMN stock")
    assert second.run(read).columns == ["id", "name"]
    with pytest.raises(DatabaseError, match="0A000"):
        first.run(read)


@pytest.mark.only("postgres")
def test_a_name_can_be_taken_and_deallocated(pool):
    client = pool.connect()
    for wanted in ("1Z", "EZ"):
        assert "".join(reply.kind for reply in client.exchange(pg.parse("SELECT 1", "mine"), pg.SYNC)) == wanted
    client.run("DEALLOCATE mine")
    assert client.exchange(pg.parse("SELECT 2", "mine"), pg.SYNC)[0].kind == "1"


@pytest.mark.only("postgres")
def test_a_copy_that_was_cut_off_leaves_nothing(pool, table):
    first, second = pool.connect(), pool.connect()
    first.send(f"COPY {table} FROM STDIN")
    first.read_through("G")
    first.wire.write(pg.frame("d", b"7\tfig\t1\n8\thal"))
    first.close()
    assert second.value(f"SELECT count(*) FROM {table}") == "3"


def test_a_cancel_reaches_only_its_own_query(server, pool, table, apple):
    first, second = pool.connect(), pool.connect()
    first.run(f"SELECT * FROM {table}")
    with server.locked(table):
        second.send(apple)
        server.wait_for_blocked()
        first.cancel()
        first.close()
    assert second.receive().rows == [("apple",)]
    with server.locked(table):
        second.send(f"SELECT stock FROM {table}")
        server.wait_for_blocked()
        second.cancel()
        with pytest.raises(DatabaseError, match="57014|1317"):
            second.receive()
    assert second.value(f"SELECT count(*) FROM {table}") == "3"


@pytest.mark.only("mysql")
def test_kill_is_for_the_same_user(pool, apple):
    victim = pool.connect()
    with pytest.raises(DatabaseError, match="1095"):
        pool.connect("reader").run(f"KILL {victim.connection_id}")
    pool.connect().run(f"KILL {victim.connection_id}")
    with pytest.raises((DatabaseError, OSError)):
        victim.run(apple)


@pytest.mark.only("mysql")
def test_the_last_id_warnings_and_found_rows_stay_right(pool, table, prepared):
    first, second = pool.connect(prepared=prepared), pool.connect(prepared=prepared)
    first.run(f"ALTER TABLE {table} MODIFY id int AUTO_INCREMENT")
    assert second.value("SELECT LAST_INSERT_ID()") == "0"
    for client in (first, second):
        client.run(f"INSERT INTO {table} (name) VALUES ('new')")
    first.run(f"INSERT INTO {table} (id) VALUES (50)")
    assert [client.value("SELECT LAST_INSERT_ID()") for client in (second, first, pool.connect())] == ["5", "4", "0"]

    first.run(f"SELECT 'x' + 1 FROM {table} LIMIT 1")
    second.run(f"SELECT * FROM {table} LIMIT 2 FOR UPDATE")
    first.prepared = second.prepared = False
    assert [row[1] for row in first.rows("SHOW WARNINGS")] == ["1292"]
    assert first.value("SELECT FOUND_ROWS()") == "1"
    assert second.rows("SHOW WARNINGS") == [] and second.value("SELECT FOUND_ROWS()") == "2"


@pytest.mark.only("mysql")
@pytest.mark.parametrize("write, last_id", [
    ("CALL add_{table}()", "5"), ("SELECT LAST_INSERT_ID(0)", "0"),
    *([("INSERT INTO {table} (name) VALUES ('new') RETURNING id", "5")] if is_mariadb() else [])])
def test_a_last_id_that_no_reply_shows_follows_its_client(pool, table, write, last_id):
    first, second = pool.connect(), pool.connect()
    first.script(f"ALTER TABLE {table} MODIFY id int AUTO_INCREMENT", f"INSERT INTO {table} (name) VALUES ('new')",
                 f"CREATE PROCEDURE add_{table}() BEGIN INSERT INTO {table} (name) VALUES ('new'); DO 1; END")
    second.run("DO 1")
    first.run(write.format(table=table))
    assert [client.value("SELECT LAST_INSERT_ID()") for client in (second, first)] == ["0", last_id]


@pytest.mark.only("mysql")
def test_a_setting_that_a_procedure_makes_follows_its_client_alone(pool, table):
    first, second = pool.connect(), pool.connect()
    first.script(f"CREATE PROCEDURE set_{table}() SET max_sp_recursion_depth = 7", f"CALL set_{table}()")
    assert [client.value("SELECT @@max_sp_recursion_depth") for client in (second, first)] == ["0", "7"]


@pytest.mark.only("mysql")
def test_a_local_that_is_named_like_a_setting_is_none(pool, table):
    first, second = pool.connect(), pool.connect()
    first.script(f"CREATE PROCEDURE count_{table}(server_id int) BEGIN DECLARE n, error_count int; "
                 "SET error_count = 1; SET server_id = 2; SELECT error_count + server_id; END")
    for _ in range(2):
        first.send(f"CALL count_{table}(0)")
        assert first.receive_all()[0].rows == [("3",)]
        second.run("DO 1")


@pytest.mark.only("mysql")
@pytest.mark.parametrize("statements", [
    ["SET @q = '{}'", "PREPARE s FROM @q", "EXECUTE s"],
    *([["BEGIN NOT ATOMIC {}; END"], ["EXECUTE IMMEDIATE CONCAT('{}')"]] if is_mariadb() else [])])
def test_code_that_cannot_be_read_gets_its_clients_last_id(pool, table, statements):
    first, second = pool.connect(), pool.connect()
    first.script(f"ALTER TABLE {table} MODIFY id int AUTO_INCREMENT", f"INSERT INTO {table} (name) VALUES ('new')")
    second.run("DO 1")
    first.script(*(each.format(f"UPDATE {table} SET stock = LAST_INSERT_ID()") for each in statements))
    assert first.value(f"SELECT stock FROM {table} WHERE id = 1") == "4"


@pytest.mark.only("mysql")
def test_a_procedure_counts_the_rows_of_its_own_write(pool, table):
    first, second = pool.connect(), pool.connect()
    first.script(f"CREATE PROCEDURE empty_{table}() BEGIN DELETE FROM {table}; SELECT ROW_COUNT(); END")
    second.run("DO 1")
    first.send(f"CALL empty_{table}()")
    assert first.receive_all()[0].rows == [("3",)]


@pytest.mark.only("mysql")
def test_a_reset_and_a_change_of_user_start_afresh(pool):
    client = pool.connect()
    client.script("SET @mine = 1, time_zone = '+09:00'", "USE information_schema")
    client.call(Command.RESET_CONNECTION)
    assert client.rows("SELECT @mine, @@time_zone, DATABASE()") == [(None, "SYSTEM", "information_schema")]
    client.change_user("reader")
    assert client.rows("SELECT CURRENT_USER(), DATABASE()") == [("reader@%", "shop")]


@pytest.mark.parametrize("size", [0, 1])
def test_an_idle_client_outlives_its_server_connection(server, start_pool, table, size):
    pool = start_pool(size)
    client, admin = pool.connect(), pool.admin()
    client.run("SET TIME ZONE 9" if server.engine == "postgres" else "SET time_zone = '+09:00'")
    eventually(lambda: admin.value("SELECT count(server_connection) FROM connections") == "0", "the line to go back")
    with server.down():
        with pytest.raises(DatabaseError, match="cannot reach"):
            client.run(f"DELETE FROM {table}")
    assert "09" in client.value("SHOW TimeZone" if server.engine == "postgres" else "SELECT @@time_zone")


@pytest.mark.only("mysql")
def test_a_sequence_behind_a_default_keeps_its_value_for_its_client(start_pool, table):
    first, second = (pool := start_pool(2)).connect(), pool.connect()
    # MySQL has no sequences, and counts by its own means.
    counter, ask = ((f"DEFAULT NEXTVAL(n_{table})", f"SELECT LASTVAL(n_{table})") if is_mariadb()
                    else ("AUTO_INCREMENT", "SELECT LAST_INSERT_ID()"))
    first.script(*([f"CREATE SEQUENCE n_{table} START 4"] if is_mariadb() else []),
                 f"ALTER TABLE {table} MODIFY id int {counter}")
    holder = pool.connect()
    holder.script("BEGIN", "SELECT 1")
    first.run(f"INSERT INTO {table} (name) VALUES ('new')")
    second.send(f"INSERT INTO {table} (name) VALUES ('new')")
    holder.run("COMMIT")
    second.receive()
    assert [client.value(ask) for client in (first, second)] == ["4", "5"]
