"""The harness judges hits, so it is checked against the databases alone."""

import pytest

from harness import DatabaseError, Result


def test_both_forms_give_the_same_result(server, table, prepared):
    client = server.connect(prepared=prepared)
    result = client.run(f"SELECT name, stock FROM {table} WHERE id > ? AND name <> ? ORDER BY id", 1, "it's")
    assert result == Result(["name", "stock"], [("pear", "20"), ("plum", None)])
    assert client.run(f"UPDATE {table} SET stock = ? WHERE id < ?", None, 3).affected == 2


def test_an_error_leaves_the_client_usable(server, prepared):
    client = server.connect(prepared=prepared)
    with pytest.raises(DatabaseError, match="missing"):
        client.run("SELECT * FROM missing")
    assert client.value("SELECT 1") == "1"


def test_the_log_counts_each_execution_once(server, table, prepared):
    client, log = server.connect(prepared=prepared), server.watch()
    for key in (1, 2, 2):
        client.run(f"SELECT name\nFROM {table} WHERE id = ?", key)
    assert log.runs(f"FROM {table}") == 3


def test_a_lock_blocks_a_read_until_it_is_cancelled(server, table):
    client = server.connect()
    with server.locked(table):
        client.send(f"SELECT * FROM {table}")
        assert server.wait_for_blocked() == [client.connection_id]
        client.cancel()
        with pytest.raises(DatabaseError, match="57014|1317"):
            client.receive()
