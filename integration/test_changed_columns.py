"""A PostgreSQL statement never returns other columns than it was prepared with, wherever and whenever it is sent."""

import itertools

import pytest

from harness import DatabaseError
from harness import postgres_messages as pg

pytestmark = pytest.mark.only("postgres")
CHANGED = "0A000"
keys = itertools.count(100)


@pytest.fixture(params=["relayed", "pooled"])
def proxy(request, table, start_cistern, start_pool):
    return start_cistern(console=True) if request.param == "relayed" else start_pool(3)


def with_unsent(proxy, read):
    """A client whose Parse Cistern has answered."""
    for _ in range(4):
        client = proxy.connect(prepared=True)
        proxy.warm(client, read, 1)
    return client


def begin_migration(target, table):
    migration = target.connect()
    migration.script("BEGIN", f"ALTER TABLE {table} ADD extra int")
    return migration


def outcome(replies):
    errors = [pg.error_of(body).code for kind, body in replies if kind == "E"]
    return errors or [pg.row_of(body) for kind, body in replies if kind == "D"]


@pytest.mark.parametrize("hold_up_reload", [[], ["BEGIN", "LOCK TABLE pg_policy"]], ids=["reloaded", "not yet"])
def test_a_statement_that_was_never_sent_notices_new_columns(server, table, proxy, hold_up_reload):
    read, narrow = f"SELECT * FROM {table} WHERE id = ?", f"SELECT stock FROM {table} WHERE id = ?"
    client = with_unsent(proxy, read)
    proxy.warm(client, narrow, 1)
    with server.superuser("shop") as root:
        root.script(*hold_up_reload)
        proxy.connect().run(f"ALTER TABLE {table} ADD extra int")
        assert client.run(narrow, 1).columns == ["stock"]
        with pytest.raises(DatabaseError, match="cached plan must not change result type"):
            client.run(read, 1)


@pytest.mark.parametrize("where", ["through Cistern", "outside"])
def test_a_first_miss_that_waits_for_a_migration_fails_every_time(server, table, proxy, where):
    read = f"SELECT * FROM {table} WHERE id = ?"
    client = with_unsent(proxy, read)
    migration = begin_migration(server if where == "outside" else proxy, table)
    client.send(read, 2)
    server.wait_for_blocked()
    migration.run("COMMIT")
    with pytest.raises(DatabaseError, match=CHANGED):
        client.receive()
    for _ in range(2):
        with pytest.raises(DatabaseError, match=CHANGED):
            client.run(read, next(keys))
    # What a driver does next.
    again = [pg.close_statement("statement_0"), pg.parse(f"SELECT * FROM {table} WHERE id = 2", "statement_0"),
             pg.bind((), "statement_0"), pg.execute(), pg.SYNC]
    assert [len(row) for row in outcome(client.exchange(*again))] == [4]


def test_a_write_whose_columns_changed_is_not_made(server, table, proxy):
    write = f"UPDATE {table} SET stock = 77 WHERE id = $1 RETURNING *"
    for _ in range(4):
        client = proxy.connect()
        client.exchange(pg.parse(write, "s"), pg.describe_statement("s"), pg.SYNC)
    migration = begin_migration(proxy, table)
    client.wire.write(pg.bind([1], "s") + pg.execute() + pg.SYNC + pg.query("SELECT 5"))
    server.wait_for_blocked()
    migration.run("COMMIT")
    assert [outcome(client.read_through()), outcome(client.read_through())] == [[CHANGED], [("5",)]]
    assert server.connect().value(f"SELECT count(*) FROM {table} WHERE stock = 77") == "0"


def test_the_failure_ends_the_transaction(table, proxy):
    read = f"SELECT * FROM {table} WHERE id = ?"
    client = with_unsent(proxy, read)
    begin_migration(proxy, table).run("COMMIT")
    client.exchange(pg.query("BEGIN"))
    with pytest.raises(DatabaseError, match=CHANGED):
        client.run(read, 2)
    assert outcome(client.exchange(pg.bind([2], "statement_0"), pg.execute(), pg.SYNC)) == ["25P02"]
    assert outcome(client.exchange(pg.query("ROLLBACK; DEALLOCATE statement_0"))) == []


def test_a_statement_works_again_when_the_migration_is_reverted(table, proxy):
    read = f"SELECT * FROM {table} WHERE id = ?"
    client = with_unsent(proxy, read)
    begin_migration(proxy, table).run("COMMIT")
    with pytest.raises(DatabaseError, match=CHANGED):
        client.run(read, 2)
    proxy.connect().run(f"ALTER TABLE {table} DROP extra")
    assert [client.rows(read, key) for key in (2, 1)] == [[("2", "pear", "20")], [("1", "apple", "10")]]


def test_a_pool_cancels_the_late_parse_of_a_client_that_has_left(server, table, start_pool):
    pool, read = start_pool(1), f"SELECT * FROM {table} WHERE id = ?"
    client = with_unsent(pool, read)
    pool.connect().run("DEALLOCATE ALL; SELECT random()")
    begin_migration(server, table)
    client.send(read, 2)
    server.wait_for_blocked()
    client.wire.close()
    assert pool.connect().value("SELECT count(random())") == "1"


def test_a_late_parse_that_fails_holds_nothing_up(table, proxy):
    read = f"SELECT stock FROM {table} WHERE id = ?"
    client = with_unsent(proxy, read)
    proxy.connect().run(f"ALTER TABLE {table} RENAME stock TO amount")
    with pytest.raises(DatabaseError, match="42703"):
        client.run(read, 2)
    proxy.connect().run(f"ALTER TABLE {table} RENAME amount TO stock")
    assert client.run(read, 2).columns == ["stock"]


def test_a_bind_too_large_to_read_follows_the_check(table, proxy):
    read = f"SELECT id FROM {table} WHERE id = 2 AND name <> ?"
    assert with_unsent(proxy, read).rows(read, "x" * 20_000_000) == [("2",)]


def test_a_parse_in_the_batch_of_its_miss_takes_the_new_columns(server, table, proxy):
    read = f"SELECT * FROM {table} WHERE id = ?"
    with_unsent(proxy, read)
    # In a pool these take the connections that have the statement, which the server would refuse to run.
    for _ in range(2):
        migration = proxy.connect()
        migration.script("BEGIN", "SELECT pg_backend_pid()")
    migration.run(f"ALTER TABLE {table} ADD extra int")
    client = proxy.connect()
    client.wire.write(pg.parse(read.replace("?", "$1"), "s") + pg.bind([2], "s") + pg.execute() + pg.SYNC)
    server.wait_for_blocked()
    migration.run("COMMIT")
    assert [len(row) for row in outcome(client.read_through())] == [4]


def test_a_described_unnamed_statement_keeps_its_columns_on_another_connection(table, start_pool):
    pool = start_pool(1)
    client = pool.connect()
    client.exchange(pg.parse(f"SELECT * FROM {table} WHERE id = $1"), pg.describe_statement(), pg.SYNC)
    begin_migration(pool, table).run("COMMIT")
    assert outcome(client.exchange(pg.bind([1]), pg.execute(), pg.SYNC)) == [CHANGED]


def test_a_parse_that_waited_for_a_migration_shares_no_entry_with_earlier_ones(server, table, proxy):
    read = f"SELECT * FROM {table} WHERE id = $1"
    early, late = proxy.connect(), proxy.connect()
    for client in (early, late):
        proxy.warm(client, f"SELECT id FROM {table}")
    run = [pg.bind([1], "s"), pg.execute(), pg.SYNC]
    early.exchange(pg.parse(read, "s"), pg.SYNC)
    migration = begin_migration(proxy, table)
    # Behind another statement of its batch, a Parse goes to the server.
    late.wire.write(pg.parse("SELECT random()") + pg.bind() + pg.execute() + pg.parse(read, "s") + pg.SYNC)
    server.wait_for_blocked()
    migration.run("COMMIT")
    late.read_through()
    assert [len(row) for row in server.until_hit(lambda: outcome(late.exchange(*run)), read.partition("$")[0])] == [4]
    assert outcome(early.exchange(*run)) == [CHANGED]


@pytest.mark.parametrize("before, after", [
    ("CREATE FUNCTION {t}_f(OUT a int, OUT b int) STABLE LANGUAGE sql AS 'SELECT 1, 2 FROM {t}'",
     "DROP FUNCTION {t}_f; CREATE FUNCTION {t}_f(OUT a int, OUT b int, OUT c int) STABLE LANGUAGE sql"
     " AS 'SELECT 1, 2, 3 FROM {t}'"),
    ("CREATE FUNCTION {t}_f() RETURNS SETOF {t} STABLE LANGUAGE plpgsql"
     " AS 'BEGIN RETURN QUERY SELECT * FROM {t}; END'", "ALTER TABLE {t} ADD extra int"),
], ids=["signature", "row type"])
def test_a_functions_new_columns_do_not_reach_an_earlier_statement(table, proxy, before, after):
    read = f"SELECT * FROM {table}_f() WHERE 1 = ?"
    proxy.connect().run(before.format(t=table))
    early = proxy.connect(prepared=True)
    known = proxy.warm(early, read, 1).rows
    proxy.connect().run(after.format(t=table))
    assert proxy.warm(proxy.connect(prepared=True), read, 1).rows != known
    # The server does not notice a changed row type in a statement that it has kept.
    assert outcome(early.exchange(pg.bind([1], "statement_0"), pg.execute(), pg.SYNC)) in ([CHANGED], known)


def test_a_miss_long_after_its_parse_in_one_batch_shares_no_entry_with_earlier_ones(table, start_cistern):
    proxy, read = start_cistern(console=True), f"SELECT * FROM {table} WHERE id = ?"
    early, late = with_unsent(proxy, read), proxy.connect()
    late.exchange(pg.parse(read.replace("?", "$1"), "s"), pg.FLUSH, until="1")
    begin_migration(proxy, table).run("COMMIT")
    proxy.warm(proxy.connect(), f"SELECT id FROM {table}")
    assert len(outcome(late.exchange(pg.bind([2], "s"), pg.describe_portal(), pg.execute(), pg.SYNC))[0]) == 4
    with pytest.raises(DatabaseError, match=CHANGED):
        early.run(read, 2)
