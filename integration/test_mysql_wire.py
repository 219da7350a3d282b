"""MySQL's logins and commands work through Cistern, and a hit leaves the connection as the read would have."""

import struct

import pytest

from harness import DatabaseError
from harness.mysql_packets import LARGEST_FRAME, Capability, Command, Reader, Status, execute_body
from harness.mysql_server import is_mariadb

pytestmark = pytest.mark.only("mysql")


@pytest.fixture(params=[False, True], ids=["eof", "deprecate-eof"])
def client(request, proxy):
    connected = proxy.dial()
    connected.login(deprecate_eof=request.param)
    return connected


@pytest.mark.parametrize("login, code", [({"password": "wrong"}, "1045"), ({"database": "mysql"}, "1044")])
def test_a_refused_login_gets_the_servers_error(proxy, login, code):
    client = proxy.dial()
    with pytest.raises(DatabaseError, match=code):
        client.login(**login)
    with pytest.raises(ConnectionError):
        client.read_packet()


def test_no_hit_is_served_before_the_login_is_accepted(proxy, apple):
    proxy.warm(proxy.connect(), apple)
    with pytest.raises(DatabaseError):
        proxy.dial().run(apple)


def test_the_greeting_is_the_servers_without_what_cistern_cannot_follow(server, proxy):
    direct, through = server.connect(), proxy.connect()
    assert through.version == direct.version
    assert through.offered in direct.offered
    assert Capability.COMPRESS not in through.offered
    # Cistern makes itself a certificate only for MySQL, whose logins need one.
    assert (Capability.SSL in through.offered) == (Capability.SSL in direct.offered and not is_mariadb())
    assert through.value("SELECT CONNECTION_ID()") == str(through.connection_id)


def test_clients_that_frame_results_differently_get_their_own_bytes(proxy, table, prepared):
    clients = [proxy.dial(prepared), proxy.dial(prepared)]
    for client, deprecate_eof in zip(clients, (False, True)):
        client.login(deprecate_eof=deprecate_eof)
    for client in clients * 2:
        assert proxy.warm(client, f"SELECT stock FROM {table} WHERE id > ? ORDER BY id", 1).rows == [("20",), (None,)]
        assert client.status & (Status.AUTOCOMMIT | Status.IN_TRANSACTION) == Status.AUTOCOMMIT


def test_a_hit_carries_this_connections_status(proxy, client, apple):
    client.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
    proxy.warm(client, apple)
    client.run("BEGIN")
    assert proxy.runs(client, apple) == 0
    assert Status.IN_TRANSACTION in client.status
    client.run("COMMIT")
    assert proxy.runs(client, apple) == 0
    assert Status.IN_TRANSACTION not in client.status


def test_a_column_is_labelled_with_its_own_spelling(proxy, client, table):
    for label in ("stock+1", "stock + 1", "STOCK+1"):
        assert proxy.warm(client, f"SELECT {label} FROM {table} WHERE id = 1").columns == [label]


def test_types_sent_only_with_a_hit_reach_the_server_for_a_later_miss(server, proxy, table):
    read = f"SELECT name FROM {table} WHERE id = ?"
    proxy.warm(proxy.connect(prepared=True), read, 1)
    client, log = proxy.connect(), server.watch()
    statement = client.prepare(read)
    assert client.call(Command.STMT_EXECUTE, execute_body(statement, [1])).rows == [("apple",)]
    assert log.runs(f"FROM {table}") == 0
    for _ in range(2):
        assert client.call(Command.STMT_EXECUTE, execute_body(statement, [2], send_types=False)).rows == [("pear",)]
    assert log.runs(f"FROM {table}") == 1


def test_types_changed_by_a_hit_replace_those_that_the_server_has(proxy, table):
    read = f"SELECT name FROM {table} WHERE id = ?"
    proxy.warm(proxy.connect(prepared=True), read, 1)
    client = proxy.connect()
    statement = client.prepare(read)
    for value, send_types, name in (("3", True, "plum"), (1, True, "apple"), (2, False, "pear")):
        assert client.call(Command.STMT_EXECUTE, execute_body(statement, [value], send_types)).rows == [(name,)]


def test_preparing_and_closing_each_time_hits(server, client, table):
    def once():
        statement = client.prepare(f"SELECT name FROM {table} WHERE id = ?")
        result = client.call(Command.STMT_EXECUTE, execute_body(statement, [2]))
        client.command(Command.STMT_CLOSE, struct.pack("<I", statement))
        return statement, result.rows

    closed, rows = server.until_hit(once, f"FROM {table}")
    assert rows == [("pear",)]
    with pytest.raises(DatabaseError, match="1243"):
        client.call(Command.STMT_EXECUTE, execute_body(closed, [2]))


def test_long_data_decides_the_answer(client, table):
    statement = client.prepare(f"SELECT id FROM {table} WHERE name = ?")

    def send(*pieces):
        for piece in pieces:
            client.command(Command.STMT_SEND_LONG_DATA, struct.pack("<IH", statement, 0) + piece)

    for pieces, key in [((b"ap", b"ple"), "1"), ((b"pe", b"ar"), "2")] * 3:
        send(*pieces)
        assert client.call(Command.STMT_EXECUTE, execute_body(statement, [b""])).rows == [(key,)]
    send(b"forgotten")
    client.call(Command.STMT_RESET, struct.pack("<I", statement))
    assert client.call(Command.STMT_EXECUTE, execute_body(statement, ["plum"])).rows == [("3",)]


def test_a_cursor_is_fetched_although_its_read_is_cached(proxy, table):
    client, read = proxy.connect(prepared=True), f"SELECT id FROM {table} ORDER BY id"
    proxy.warm(client, read)
    statement = client.prepare(read)
    for _ in range(2):
        client.command(Command.STMT_EXECUTE, execute_body(statement, cursor=True))
        columns = client.read_columns(Reader(client.read_packet()).length())
        assert Status.CURSOR_EXISTS in client.status
        for page in ([("1",), ("2",)], [("3",)]):
            client.command(Command.STMT_FETCH, struct.pack("<II", statement, 2))
            assert client.read_rows(columns, binary=True) == page
        assert Status.LAST_ROW_SENT in client.status
    assert proxy.runs(client, read) == 0


def test_several_statements_give_several_results_and_invalidate(proxy, client, table, apple):
    proxy.warm(client, apple)
    client.send(f"{apple}; UPDATE {table} SET name = 'fig'; {apple}")
    assert [(result.rows, result.affected) for result in client.receive_all()] == [
        ([("apple",)], 0), ([], 3), ([("fig",)], 0)]
    assert proxy.warm(client, apple).rows == [("fig",)]
    with pytest.raises(DatabaseError, match="1146"):
        client.run(f"UPDATE {table} SET name = 'lime'; SELECT * FROM missing")
    assert client.value(apple) == "lime"


def test_a_procedure_gives_several_results_and_invalidates(proxy, table, apple, prepared):
    client = proxy.connect(prepared=prepared)
    client.script(f"CREATE PROCEDURE rename_{table}() BEGIN {apple}; UPDATE {table} SET name = 'fig'; {apple}; END")
    proxy.warm(client, apple)
    client.send(f"CALL rename_{table}()")
    assert [result.rows for result in client.receive_all()] == [[("apple",)], [("fig",)], []]
    assert client.value(apple) == "fig"


def test_pipelined_commands_keep_their_order(proxy, client, table, apple):
    proxy.warm(client, apple)
    for sql in (apple, "SELECT 'between'", apple, f"UPDATE {table} SET name = 'fig'", apple):
        client.send(sql)
    assert [client.receive().rows for _ in range(5)] == [[("apple",)], [("between",)], [("apple",)], [], [("fig",)]]


@pytest.mark.parametrize("beyond", [-1, 0, 1, LARGEST_FRAME], ids=["under", "exact", "over", "two-frames"])
def test_a_query_around_the_frame_size_passes(proxy, apple, beyond):
    client, size = proxy.connect(), LARGEST_FRAME + beyond - len("\3SELECT LENGTH('')")
    assert client.value(f"SELECT LENGTH('{'x' * size}')") == str(size)
    assert client.value(apple) == "apple"
    client.call(Command.RESET_CONNECTION)  # Cistern has not read the statement, which may have made a temporary table.
    assert proxy.warm(client, apple).rows == [("apple",)]


@pytest.mark.parametrize("size", [LARGEST_FRAME - 5, LARGEST_FRAME - 4, LARGEST_FRAME + 1000],
                         ids=["under", "exact", "over"])
def test_a_row_around_the_frame_size_passes(proxy, client, table, apple, size):
    """The longest row starts with 0xFE, as the packet that ends a result does."""
    for _ in range(2):
        value = client.value(f"SELECT REPEAT('x', {size}) FROM {table} WHERE id = 1")
        assert len(value) == value.count("x") == size
    assert proxy.warm(client, apple).rows == [("apple",)]


def test_a_write_of_several_frames_invalidates(proxy, table, apple, prepared):
    client = proxy.connect(prepared=prepared)
    proxy.warm(client, apple)
    client.run(f"UPDATE {table} SET name = RIGHT(?, 3) WHERE id = ?", "x" * LARGEST_FRAME + "fig", 1)
    assert client.value(apple) == "fig"


def test_load_data_local_invalidates(proxy, client, table):
    count = f"SELECT count(*) FROM {table}"
    proxy.warm(client, count)
    client.command(Command.QUERY, f"LOAD DATA LOCAL INFILE 'figs.tsv' INTO TABLE {table}".encode())
    assert client.read_packet() == b"\xfbfigs.tsv"
    for key in range(4, 604):  # Packet numbers wrap, so some of these look like the start of a command.
        client.write_packet(f"{key}\tfig\t1\n".encode())
    client.write_packet(b"")
    assert client.read_result().affected == 600
    assert client.value(count) == "603"


def test_init_db_changes_what_a_name_means(server, proxy, client, table, apple, make_database):
    other = make_database()
    proxy.connect(database=other).script(f"CREATE TABLE {table} (id int PRIMARY KEY, name text)",
                                         f"INSERT INTO {table} VALUES (1, 'elsewhere')")
    for database, name in (("shop", "apple"), (other, "elsewhere"), ("shop", "apple")):
        client.call(Command.INIT_DB, database.encode())
        assert client.value(apple) == name
        assert proxy.warm(client, apple).rows == [(name,)]
    with pytest.raises(DatabaseError, match="1044"):
        client.call(Command.INIT_DB, b"mysql")
    assert client.value(apple) == "apple"


def test_change_user_leaves_the_old_users_results_behind(server, proxy, client, table, apple):
    server.administer(f"REVOKE SELECT ON shop.{table} FROM reader")
    proxy.warm(client, apple)
    client.change_user("reader")
    with pytest.raises(DatabaseError, match="1142"):
        client.run(apple)
    client.change_user("app")
    assert proxy.warm(client, apple).rows == [("apple",)]


def test_a_refused_change_user_gets_none_of_that_users_results(server, proxy, table, apple):
    server.administer(f"REVOKE SELECT ON shop.{table} FROM reader")
    proxy.warm(proxy.connect(), apple)
    client = proxy.connect("reader")
    with pytest.raises(DatabaseError, match="1045"):
        client.change_user("app", "wrong")
    with pytest.raises((DatabaseError, ConnectionError)):  # MariaDB keeps the old user; MySQL hangs up.
        client.run(apple)


def test_reset_connection_forgets_settings_statements_and_the_transaction(proxy, client, table):
    read = f"SELECT name FROM {table} ORDER BY id"
    client.run("SET sql_select_limit = 1")
    assert proxy.warm(client, read).rows == [("apple",)]
    statement = client.prepare(read)
    client.call(Command.STMT_EXECUTE, execute_body(statement))
    client.script("BEGIN", f"DELETE FROM {table}")
    client.call(Command.RESET_CONNECTION)
    assert len(client.rows(read)) == len(proxy.warm(client, read).rows) == 3
    with pytest.raises(DatabaseError, match="1243"):
        client.call(Command.STMT_EXECUTE, execute_body(statement))


def test_ping_passes_between_hits(proxy, client, apple):
    proxy.warm(client, apple)
    client.call(Command.PING)
    assert proxy.runs(client, apple) == 0


def test_kill_ends_a_connection_that_only_gets_hits(proxy, client, apple):
    proxy.warm(client, apple)
    proxy.connect().run(f"KILL {client.connection_id}")
    with pytest.raises((DatabaseError, ConnectionError)):
        client.read_packet()


@pytest.mark.parametrize("question", ["SELECT FOUND_ROWS()", "SELECT ROW_COUNT()", "SHOW WARNINGS",
                                      "SHOW COUNT(*) WARNINGS", "SELECT @@warning_count"])
def test_a_question_about_the_last_statement_speaks_of_the_hit(server, proxy, table, question, prepared):
    read = f"SELECT name FROM {table} WHERE id < ?"

    def ask(client):
        client.script("SELECT 1", "DO CAST('no number' AS SIGNED)")
        assert client.warnings == 1
        log = server.watch()
        client.run(read, 3)
        runs = log.runs(f"FROM {table}")
        client.send_text(question)
        return runs, client.receive()

    through = proxy.connect(prepared=prepared)
    proxy.warm(through, read, 3)
    _, expected = ask(server.connect(prepared=prepared))
    assert ask(through) == (0, expected)


@pytest.mark.parametrize("start", ["start_cistern", "start_pool"])
def test_found_rows_counts_skipped_rows_and_those_that_a_write_selected(request, server, table, prepared, start):
    proxy = request.getfixturevalue(start)()
    read = f"SELECT name FROM {table} ORDER BY id"
    through, direct = proxy.connect(prepared=prepared), server.connect(prepared=prepared)
    proxy.warm(through, read + " LIMIT ?, 1", 1)
    for steps in ([(read + " LIMIT ?, 1", 1)], [(read + " LIMIT 1 OFFSET ?", 2)], [(f"({read} LIMIT 1, 5)",)],
                  [(read + " LIMIT ?, 1", 9)], [(read,), (f"INSERT INTO {table} SELECT 9, 'x', 1 FROM dual WHERE 0",)]):
        found = []
        for client in (direct, through, through):
            for step in steps:
                client.run(*step)
            found.append(client.value("SELECT FOUND_ROWS()"))
        assert found == found[:1] * 3, steps


def test_a_read_with_a_warning_warns_every_time(proxy, client, table, apple):
    proxy.warm(client, apple)
    for _ in range(3):
        client.run(f"SELECT CAST(name AS SIGNED) FROM {table} WHERE id = 1")
        assert client.warnings == 1
        assert [code for _, code, _ in client.rows("SHOW WARNINGS")] == ["1292"]


@pytest.mark.parametrize("order", [("SAVEPOINT a", "{read}"), ("{read}", "SAVEPOINT a")])
def test_a_savepoint_survives_a_hit_in_a_transaction_that_the_server_has_not_begun(proxy, apple, order):
    client = proxy.connect()
    client.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
    proxy.warm(client, apple)
    client.script("SET autocommit = 0", "COMMIT", *(step.format(read=apple) for step in order))
    with pytest.raises(DatabaseError, match="1568"):
        client.run("SET TRANSACTION READ ONLY")
    client.run("ROLLBACK TO SAVEPOINT a")


def test_a_procedure_sends_results_while_its_own_cursor_is_open(proxy, table):
    client = proxy.connect()
    client.run(f"CREATE PROCEDURE p_{table}() BEGIN DECLARE n int; DECLARE c CURSOR FOR SELECT id FROM {table};"
               " OPEN c; FETCH c INTO n; SELECT n; SELECT n + 1; CLOSE c; END")
    client.send(f"CALL p_{table}()")
    assert [result.rows for result in client.receive_all()] == [[("1",)], [("2",)], []]
