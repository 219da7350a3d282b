"""What a client asks about its own earlier statements is right, though its connection was lent in between."""

import pytest

from harness import DatabaseError


@pytest.fixture
def compare(server, start_pool, table, prepared):
    """Plays statements direct and pooled, where `interloper` runs on the only connection after each."""
    def outcome(client, sql):
        try:
            result = client.run(sql.format(table=table))
        except DatabaseError as error:
            return error.code
        return result.columns, result.rows

    def play(statements, interloper):
        pool = start_pool(flags=["--pool-reserve", "0", "--pool-wait", "3s"])
        direct, pooled, other = server.connect(prepared=prepared), pool.connect(prepared=prepared), pool.connect()
        for sql in statements:
            assert outcome(pooled, sql) == outcome(direct, sql), sql
            outcome(other, interloper)
            assert other.value(f"SELECT 1 FROM {table} WHERE id = 1 FOR UPDATE") == "1"

    return play


@pytest.mark.only("mysql")
@pytest.mark.parametrize("value", [
    "-7", "18446744073709551615", "1.50", "1e-7", "0.1e0 + 0.2e0", "NULL", "''", "'it''s \\\\ naïve 🍎'", "X'00ff27'",
    "_latin1 X'e9' COLLATE latin1_bin", "DATE '2020-02-29'", "b'101'"])
def test_a_user_variable_keeps_its_value_and_type(compare, value):
    compare([f"SET @v = {value}", "SELECT HEX(@V), COLLATION(@v), CONCAT(@v / 3), @v = 'É', CONCAT(@v)", "SELECT @w"],
            "SET @v = 'theirs', @w = 1")


@pytest.mark.only("mysql")
@pytest.mark.parametrize("assign", [
    "SELECT name INTO @v FROM {table} WHERE id = 2", "SELECT @v := 'x' FROM {table}", "CALL out_{table}(@v)",
    "CALL inner_{table}()", "DO @v := 3, (SELECT 1 UNION SELECT 2)"])
def test_a_user_variable_follows_however_it_was_set(server, compare, table, assign):
    server.connect().script(f"CREATE PROCEDURE out_{table}(OUT n int) SET n = 5",
                            f"CREATE PROCEDURE inner_{table}() SET @v = 6")
    compare([assign, "SELECT CONCAT(@v)"], "SELECT @v")


@pytest.mark.only("mysql")
@pytest.mark.parametrize("statement", ["SELECT 'x' + 1 FROM {table}", "SELECT nothing FROM {table}",
                                       "SET time_zone = '+09:00'", "UPDATE IGNORE {table} SET id = 1"])
@pytest.mark.parametrize("ask", ["SELECT ROW_COUNT()", "SELECT @@warning_count, @@error_count", "SHOW ERRORS",
                                 "SHOW WARNINGS LIMIT 1, 1", "SHOW COUNT(*) WARNINGS"])
@pytest.mark.parametrize("prepared", [False])
def test_so_do_the_counts_and_warnings_of_the_last_statement(compare, statement, ask):
    compare([statement, ask], "SELECT 'y' + 2, 1 / 0 FROM {table} FOR UPDATE")


@pytest.mark.only("mysql")
@pytest.mark.parametrize("steps", [
    ["SHOW TABLES", "SHOW WARNINGS"], ["SELECT * FROM (SELECT 1) t", "SHOW WARNINGS"],
    ["SELECT TRIM('a' FROM 'ab')", "SHOW WARNINGS"], ["SELECT @@warning_count FROM {table}"],
    ["SELECT @@`warning_count`"], ["UPDATE {table} SET stock = stock; SHOW WARNINGS"], ["SELECT `ROW_COUNT`()"]])
@pytest.mark.parametrize("prepared", [False])
def test_warnings_last_as_long_as_on_the_server(compare, steps):
    compare(["SELECT 'x' + 1 FROM {table}", *steps], "UPDATE {table} SET name = CONCAT(name, 's') WHERE id = 3")


@pytest.mark.only("mysql")
def test_a_null_variable_stays_null_in_oracle_mode(compare):
    compare(["SET sql_mode = 'ORACLE'", "SET @a = NULL, @b = CAST(NULL AS SIGNED)", "SELECT @a IS NULL, @b IS NULL"],
            "SET @a = 1")


@pytest.mark.only("mysql")
def test_row_count_is_that_of_the_clients_own_write(start_pool, table, prepared):
    pool = start_pool()
    first, second = pool.connect(prepared=prepared), pool.connect()
    first.run("SELECT ROW_COUNT()")
    for rows in (1, 2):
        first.run(f"UPDATE {table} SET stock = stock + 1 WHERE id <= {rows}")
        second.run(f"UPDATE {table} SET name = CONCAT(name, 's')")
        assert first.value("SELECT ROW_COUNT()") == str(rows)


@pytest.mark.only("postgres")
def test_lastval_and_currval_are_the_clients_own(start_pool, table, prepared):
    pool = start_pool(flags=["--pool-reserve", "0"])
    first, second, third = pool.connect(prepared=prepared), pool.connect(), pool.connect(prepared=prepared)
    first.script(f"ALTER TABLE {table} ADD n serial", f"CREATE SEQUENCE {table}_m START 100 OWNED BY {table}.id")
    ask = f"SELECT lastval(), currval('{table}_n_seq'), currval(pg_get_serial_sequence('{table}', 'n'))"
    first.run(f"INSERT INTO {table} (id) VALUES (10)")
    second.run(f"INSERT INTO {table} (id) VALUES (11)")
    result = first.run(ask)
    assert (result.columns, result.rows) == (["lastval", "currval", "currval"], [("4", "4", "4")])
    first.run(f"SELECT nextval('{table}_m')")
    assert second.rows(ask) == [("5", "5", "5")]
    assert first.rows(ask) == [("100", "4", "4")]
    with pytest.raises(DatabaseError, match="55000"):
        third.run("SELECT lastval()")


@pytest.mark.only("postgres")
@pytest.mark.parametrize("steps, last", [
    (["BEGIN", "DECLARE c CURSOR FOR SELECT nextval('{n}') FROM generate_series(1, 5)", "FETCH c", "SELECT lastval()",
      "FETCH c"], "3"),
    (["BEGIN", "CREATE TABLE {n}_new (id serial)", "INSERT INTO {n}_new VALUES (DEFAULT), (DEFAULT)"], "2"),
    (["SELECT setval('{n}', 40)"], "40")], ids=["cursor", "new table", "setval"])
def test_lastval_follows_a_sequence_however_it_moves(start_pool, table, steps, last):
    pool, n = start_pool(), f"{table}_n"
    first, second = pool.connect(), pool.connect()
    first.script(*(f"CREATE SEQUENCE {n}{suffix} OWNED BY {table}.id" for suffix in ("", "2")))
    first.run(f"SELECT nextval('{n}')")
    second.run(f"SELECT nextval('{n}2')")
    first.script(*(step.format(n=n) for step in steps))
    assert first.value("SELECT lastval()") == last


@pytest.mark.only("postgres")
def test_an_application_name_that_was_emptied_stays_empty(start_pool, table):
    pool = start_pool()
    for _ in range(3):
        client = pool.dial()
        client.login(options={"application_name": "billing"})
        for sql in ("SET application_name = ''", f"SELECT set_config('work_mem', '6MB', false) FROM {table}"):
            client.run(sql)
            pool.connect().run(f"UPDATE {table} SET stock = 0")
        assert client.value(f"SELECT current_setting('application_name') FROM {table} LIMIT 1 FOR UPDATE") == ""


@pytest.mark.only("postgres")
@pytest.mark.parametrize("reset", ["RESET ALL", "DISCARD ALL", "RESET application_name",
                                   "SELECT set_config('application_name', NULL, false)",
                                   "SELECT pg_advisory_unlock_all();\nCLOSE ALL;\nUNLISTEN *;\nRESET ALL;"])
def test_a_reset_returns_to_the_settings_of_the_login(start_pool, table, reset):
    pool = start_pool()
    client, other = pool.dial(), pool.connect()
    client.login(options={"application_name": "billing", "TimeZone": "Asia/Tokyo"})
    ask = f"SELECT current_setting('application_name'), current_setting('TimeZone') FROM {table} LIMIT 1 FOR UPDATE"
    for _ in range(3):  # Later ones may be answered without the server.
        client.script("SET application_name = 'report'", reset)
        assert client.rows(ask) == [("billing", "Asia/Tokyo")]
        other.run(f"UPDATE {table} SET stock = 0")
        assert client.value("SHOW application_name") == "billing"


@pytest.mark.only("mysql")
def test_settings_for_the_next_transaction_reach_no_other_client(start_pool, table):
    pool = start_pool()
    first, second = pool.connect(), pool.connect()
    first.run("SET TRANSACTION READ ONLY")
    assert second.run(f"UPDATE {table} SET stock = 0").affected == 3
    with pytest.raises(DatabaseError, match="1792"):
        first.script("BEGIN", f"UPDATE {table} SET stock = 1")
