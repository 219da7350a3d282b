"""Statements that Cistern answers itself, and hits inside transactions."""

import itertools
import random
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness import USERS, DatabaseError, eventually
from harness import postgres_messages as pg
from harness.command_relay import CommandRelay
from harness.mysql_packets import Command, execute_body
from harness.mysql_server import is_mariadb

ROUNDS = 4  # Enough for Cistern to learn each step of a request.
TOKYO = {"postgres": "SET TIME ZONE 'Asia/Tokyo'", "mysql": "SET time_zone = '+09:00'"}


@pytest.fixture(params=[None, USERS], ids=["relayed", "pooled"])
def watched(request, server, table, apple, start_cistern):
    """A Cistern that has begun to cache, and what it sends to the server."""
    with CommandRelay(server) as relay:
        proxy = start_cistern(backend=relay.url("monitor") + "?sslmode=disable", users=request.param,
                              flags=["--threads", "2", *(["--pool-size", "1"] if request.param else [])])
        with proxy.connect() as client:
            proxy.warm(client, apple)
        yield proxy, relay


def test_a_miss_goes_in_one_write_with_what_was_deferred(engine, watched, table, apple):
    proxy, relay = watched
    keys = itertools.count(10)

    def takes_one_write():
        with proxy.connect() as client:
            client.script(TOKYO[engine], "BEGIN")
            relay.take_commands()
            assert client.rows(f"SELECT id FROM {table} WHERE id = {next(keys)}") == []
            writes = len(relay.writes)
            client.script("COMMIT")
            return writes == 1

    eventually(takes_one_write, "a miss to take one write")


@pytest.mark.only("postgres")
def test_the_replies_are_the_servers_own(server, watched, apple):
    proxy, relay = watched
    messages = [pg.query(TOKYO["postgres"]), pg.query("SHOW TimeZone"), pg.query("BEGIN READ ONLY"),
                pg.query("SET LOCAL DateStyle = 'SQL'"), pg.parse(apple, "s") + pg.describe_statement("s") + pg.SYNC,
                pg.bind((), "s") + pg.execute() + pg.SYNC, pg.query("COMMIT"), pg.query("DEALLOCATE s")]

    def converse(target):
        with target.connect() as client:
            return [client.exchange(message) for message in messages]

    expected = converse(server)
    for _ in range(2 * ROUNDS):
        relay.take_commands()
        assert converse(proxy) == expected
    assert relay.take_commands() == []


@pytest.mark.only("postgres")
def test_each_tenant_hits_whatever_its_request_id(server, table, watched):
    proxy, relay = watched
    read = f"SELECT name FROM {table} WHERE id = current_setting('app.tenant')::int"
    client = proxy.connect(prepared=True)
    for number in range(2 * ROUNDS):
        relay.take_commands()
        for tenant, name in (("1", "apple"), ("2", "pear")):
            client.script("BEGIN")
            given = client.rows("SELECT set_config('app.tenant', ?, true), set_config('app.request', ?, true)", tenant,
                                str(number))
            assert given == [(tenant, str(number))] and client.value(read) == name
            client.script("COMMIT")
    assert relay.take_commands() == []
    assert client.rows("SELECT current_setting('app.request'), now() IS NULL") == [("", "f")]


def both_ways(server, proxy, converse):
    """Asserts that a conversation goes as it does directly, before Cistern has learnt it and after."""
    def outcome(target):
        with target.connect() as client:
            try:
                return converse(client)
            except DatabaseError as error:
                return error.code

    expected = outcome(server)
    assert [outcome(proxy) for _ in range(ROUNDS)] == [expected] * ROUNDS


@pytest.mark.only("postgres")
@pytest.mark.parametrize("steps", [
    ["SET app.t = E'1\\0002'"], ["SET app.t = N'1'"], ["SELECT set_config('app.t', N'1  ', false)"],
    ["SELECT current_schemas(true)", "CREATE TEMPORARY TABLE own (); LISTEN news", "DROP TABLE own",
     "SELECT 1 FROM {table}", "SELECT cardinality(current_schemas(true))", "UNLISTEN news"],
], ids=["zero byte", "national SET", "national set_config", "temporary schema"])
def test_what_only_resembles_a_known_statement_is_relayed(server, table, watched, steps):
    both_ways(server, watched[0], lambda client: [
        client.rows(step) for step in ("SET app.t = '1'", "SELECT set_config('app.t', '1', false)",
                                       "SELECT cardinality(current_schemas(true))")])
    both_ways(server, watched[0], lambda client: [client.rows(step.format(table=table)) for step in steps])


@pytest.mark.only("postgres")
def test_a_setting_keeps_the_encoding_that_it_was_given_in(server, watched):
    latin, utf8, given = "SET client_encoding = 'LATIN1'", "SET client_encoding = 'UTF8'", "SET app.t = 'é'"
    for steps in ([latin, given, utf8], [latin, utf8, given]):
        both_ways(server, watched[0], lambda client: [
            client.rows(step) for step in (*steps, "SELECT current_setting('app.t')")])


@pytest.mark.only("postgres")
def test_describing_an_answered_portal_does_not_run_it_again(server, watched):
    def converse(client):
        client.script("BEGIN")
        client.exchange(pg.parse("SELECT set_config('app.t', '1', true)") + pg.bind() + pg.execute() + pg.SYNC)
        client.exchange(pg.parse("SELECT set_config('app.t', '2', true)", "s") + pg.bind((), "s", "p")
                        + pg.execute("p") + pg.SYNC)
        described = client.exchange(pg.describe_portal() + pg.SYNC)
        return described, client.rows("SELECT current_setting('app.t'), now() IS NULL")

    both_ways(server, watched[0], converse)


@pytest.mark.only("postgres")
@pytest.mark.parametrize("setting", ["SELECT set_config(?, '1', true)", "SELECT set_config(?, '1', true), 1",
                                     "SELECT set_config(lower(?), '1', true)"])
def test_a_setting_that_a_parameter_named_stays_unknown_to_the_next_client(start_pool, setting):
    proxy = start_pool()
    for _ in range(ROUNDS):
        with proxy.connect(prepared=True) as client:
            client.run(setting, "app.left")
        with proxy.connect() as client:
            assert client.rows("SELECT current_setting('app.left', true), now() IS NULL") == [(None, "f")]


def test_a_transaction_does_not_wait_for_a_leader_that_needs_its_connection(start_pool, table, apple):
    proxy = start_pool()
    holder, leader, read = proxy.connect(), proxy.connect(), f"SELECT id FROM {table} WHERE id = 2"
    for client in (holder, leader):
        client.script("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        proxy.warm(client, apple)
    with proxy.admin() as admin:
        holder.script("BEGIN")
        held = "SELECT server_connection FROM connections WHERE state = 'in transaction'"
        eventually(lambda: admin.value(held) not in (None, "", "0"), "BEGIN to be sent")
        leader.send(read)
        eventually(lambda: admin.value("SELECT waiting FROM pools") == "1", "the leader to wait")
    assert holder.rows(read) == [("2",)]
    holder.script("COMMIT")
    assert leader.receive().rows == [("2",)]


@pytest.mark.only("mysql")
def test_a_transaction_that_a_hit_began_outlasts_an_error(server, watched, apple):
    def converse(client):
        client.script("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "SET autocommit = 0", apple)
        with pytest.raises(DatabaseError):
            client.run("SELECT * FROM missing")
        return client.rows("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")

    both_ways(server, watched[0], converse)


@pytest.mark.only("mysql")
def test_a_chained_commit_is_relayed(server, table, start_cistern):
    server.administer("SET GLOBAL completion_type = 'CHAIN'")
    try:
        proxy = start_cistern()
        proxy.connect().rows(f"SELECT id FROM {table}")
        both_ways(server, proxy, lambda client: [client.rows(step) for step in (
            "BEGIN", "COMMIT", f"INSERT INTO {table} (id) VALUES (9)", "ROLLBACK", f"SELECT count(*) FROM {table}")])
    finally:
        server.administer("SET GLOBAL completion_type = DEFAULT")


@pytest.mark.only("mysql")
@pytest.mark.parametrize("setting, question", [
    ("sql_select_limit = 0", "SELECT FOUND_ROWS()"), ("character_set_results = utf16", "SELECT FOUND_ROWS()"),
    ("max_join_size = 3", "SELECT FOUND_ROWS(), 1")])
def test_found_rows_are_right_under_a_setting(server, table, watched, setting, question):
    both_ways(server, watched[0], lambda client: [client.rows(step) for step in (
        f"SET {setting}", f"SELECT SQL_CALC_FOUND_ROWS id FROM {table} WHERE id IN (1, 2) LIMIT 1", question)])


@pytest.mark.only("mysql")
@pytest.mark.parametrize("between", ["SAVEPOINT a", "SET time_zone = concat('+0', floor(rand()), ':00')"])
def test_found_rows_outlive_preparing_the_question_late(server, table, watched, between):
    def converse(client):
        client.script("BEGIN")
        question = client.prepare("SELECT FOUND_ROWS()")
        client.script(f"SELECT SQL_CALC_FOUND_ROWS id FROM {table} LIMIT 1 FOR UPDATE", between)
        return client.call(Command.STMT_EXECUTE, execute_body(question, ())).rows

    both_ways(server, watched[0], converse)


@pytest.mark.only("mysql")
def test_the_error_of_a_preparation_after_a_hit_is_kept(server, watched, apple):
    def fail_to_prepare(client):
        client.run(apple)
        with pytest.raises(DatabaseError):
            client.prepare("SELECT * FROM missing")
        return client.rows("SHOW WARNINGS")

    both_ways(server, watched[0], fail_to_prepare)


@pytest.mark.only("mysql")
@pytest.mark.parametrize("setting", ["SET NAMES utf8mb3", "SET SESSION sql_mode = 'NO_ZERO_DATE'"])
def test_a_setting_that_mysql_warns_of_is_answered_and_keeps_its_warning(server, watched, apple, setting):
    proxy, relay = watched

    def sends_nothing():
        with proxy.connect() as client:
            relay.take_commands()
            client.script(setting, apple)
            return not relay.take_commands()

    eventually(sends_nothing, "a request that sends nothing")
    for between in ([], [apple], ["SET autocommit = 0", "SET autocommit = 1"], [setting]):
        for question in ("SHOW WARNINGS", "SELECT @@warning_count, ROW_COUNT()", "SHOW COUNT(*) WARNINGS"):
            both_ways(server, proxy, lambda client: [
                (client.rows(step), client.warnings) for step in (apple, setting, *between, question, "SHOW WARNINGS")])


@pytest.mark.only("mysql")
def test_row_count_follows_a_command_after_a_hit(server, proxy, apple):
    proxy.warm(proxy.connect(), apple)
    both_ways(server, proxy, lambda client: [
        client.rows(step) for step in (apple, "SAVEPOINT a", "SELECT FOUND_ROWS(), ROW_COUNT()")])


@pytest.mark.only("mysql")
def test_an_error_in_preparing_late_waits_for_its_own_statement(store):
    proxy, connect = store
    read = "SELECT qty FROM item WHERE qty = ?"
    for _ in range(ROUNDS):
        client = connect(prepared=True)
        proxy.warm(client, read, 10)
    statement = client.prepare(read)
    connect().run("DROP TABLE item")
    client.command(Command.STMT_SEND_LONG_DATA, struct.pack("<IH", statement, 0) + b"10")
    assert client.value("SELECT 1") == "1"
    with pytest.raises(DatabaseError, match="doesn't exist"):
        client.call(Command.STMT_EXECUTE, execute_body(statement, (10,)))


@pytest.mark.only("mysql")
def test_a_statement_that_was_never_sent_keeps_its_database(server, table, make_database, watched):
    proxy, _ = watched
    read, other = f"SELECT name FROM {table} WHERE id = ?", make_database()
    proxy.connect(database=other).script(f"CREATE TABLE {table} (id int, name text)")
    for _ in range(ROUNDS):
        client = proxy.connect(prepared=True)
        proxy.warm(client, read, 1)
    client.call(Command.INIT_DB, other.encode())
    assert client.value(read, 2) == "pear"
    assert client.value("SELECT DATABASE()") == other


@pytest.mark.only("mysql")
def test_found_rows_come_with_the_entry(table, watched, prepared):
    proxy, relay = watched
    client, page = proxy.connect(prepared=prepared), f"SELECT SQL_CALC_FOUND_ROWS id FROM {table} ORDER BY id LIMIT 1"
    for count in ("3", "4"):
        for _ in range(ROUNDS):
            relay.take_commands()
            assert client.rows(page) == [("1",)] and client.value("SELECT FOUND_ROWS()") == count
        # MySQL warns that both are deprecated when it parses them, and a reply with a warning is not kept.
        assert (relay.take_commands() == []) == (is_mariadb() or prepared)
        client.run(f"INSERT INTO {table} (id) VALUES (1{count})")


@pytest.mark.only("mysql")
def test_row_count_follows_a_local_answer(table, watched):
    client = watched[0].connect()
    for stock in range(ROUNDS):
        client.script(f"UPDATE {table} SET stock = {stock}", "BEGIN", "COMMIT")
        assert client.value("SELECT ROW_COUNT()") == "0"


OTHER_CLIENT = "SELECT now() UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5"
MISS = "SELECT id, now() FROM {0}"
BEFORE_FOUND_ROWS = [
    ["SET @n = (SELECT count(*) FROM {0})"], ["SET @n = 1"], ["DO EXISTS (SELECT id FROM {0})"], ["DO 1"],
    ["SELECT 1 INTO @n"], ["CALL counts_{0}()"], ["CALL idles_{0}()"], ["EXPLAIN SELECT * FROM {0}"],
    ["SHOW COLUMNS FROM {0}"], ["SHOW COLUMNS FROM missing"], ["SHOW COLUMNS FROM {0}", OTHER_CLIENT],
    ["SHOW COLUMNS FROM {0}", "SET time_zone = concat('+0', floor(rand()), ':00')", "UPDATE {0} SET stock = 1"],
    ["UPDATE {0} a JOIN {0} b USING (id) SET a.stock = 1", OTHER_CLIENT], ["DROP TABLE IF EXISTS missing"],
    ["SELECT (SELECT id FROM {0}) FROM {0}"], ["SELECT SQL_CALC_FOUND_ROWS id, now() FROM {0} LIMIT 1", OTHER_CLIENT],
    [MISS, "SET sql_mode = 'ANSI'", "UPDATE {0} SET stock = 1"], [MISS, OTHER_CLIENT, "UPDATE {0} SET stock = 1"],
    [MISS, OTHER_CLIENT, "CALL idles_{0}()"], ["UPDATE {0} SET stock = 1", OTHER_CLIENT]]


@pytest.mark.only("mysql")
def test_found_rows_are_the_servers_whatever_follows_a_hit(server, table, watched):
    proxy, read = watched[0], f"SELECT id FROM {table} WHERE id IN (1, 2)"
    proxy.connect().script(f"CREATE PROCEDURE counts_{table}() BEGIN DECLARE n int; SELECT 1 INTO n; END",
                           f"CREATE PROCEDURE idles_{table}() BEGIN END")

    def count(target, steps):
        with target.connect() as client, target.connect() as other:
            proxy.warm(client, read) if target is proxy else client.run(read)
            for step in steps:
                with suppress(DatabaseError):
                    (other if step is OTHER_CLIENT else client).run(step.format(table))
            return client.value("SELECT FOUND_ROWS()")

    for steps in BEFORE_FOUND_ROWS:
        assert [count(proxy, steps) for _ in range(2)] == [count(server, steps)] * 2, steps


@pytest.mark.only("mysql")
def test_found_rows_outlive_a_write(table, watched):
    client = watched[0].connect()
    watched[0].warm(client, f"SELECT id FROM {table}")
    client.run(f"UPDATE {table} SET stock = 0 WHERE id < 3")
    assert client.rows("SELECT FOUND_ROWS(), ROW_COUNT()") == [("3" if is_mariadb() else "2", "2")]


@pytest.mark.only("mysql")
def test_a_row_that_was_inserted_after_the_snapshot_stays_unseen(store):
    proxy, connect = store
    reader, writer, read = connect(), connect(), "SELECT qty FROM thing WHERE id = 1"
    writer.script("CREATE TABLE thing (id int AUTO_INCREMENT PRIMARY KEY, qty int)")
    proxy.warm(writer, "SELECT qty FROM thing WHERE id = 2")
    reader.script("BEGIN", "SELECT qty FROM item")
    writer.run("INSERT INTO thing (qty) VALUES (5)")
    assert proxy.warm(writer, read).rows == [("5",)]
    assert reader.rows(read) == []


@pytest.mark.only("mysql")
@pytest.mark.parametrize("members", [1, 2], ids=["alone", "strict fleet"])
def test_a_snapshot_always_sums_to_the_same_total(server, table, start_cistern, start_fleet, redis, members):
    accounts, sums = 20, 150
    server.connect().script(f"DELETE FROM {table}", f"INSERT INTO {table} (id, stock) VALUES "
                            + ", ".join(f"({key}, 100)" for key in range(accounts)))
    proxies = start_fleet([redis.url()] * members, "strict") if members > 1 else [start_cistern()]
    read, turns = f"SELECT stock FROM {table} WHERE id = ?", threading.Semaphore(0)
    proxies[0].warm(proxies[0].connect(), read, 0)

    def transfer():
        client, chance = proxies[-1].connect(), random.Random(1)
        for _ in range(2 * sums):
            assert turns.acquire(timeout=30)
            first, second = sorted(chance.sample(range(accounts), 2))
            client.script("BEGIN", f"UPDATE {table} SET stock = stock - 7 WHERE id = {first}",
                          f"UPDATE {table} SET stock = stock + 7 WHERE id = {second}", "COMMIT")

    def add_up(proxy):
        client, totals = proxy.connect(), set()
        client.script("SET autocommit = 0")
        for _ in range(sums):
            turns.release()  # One transfer runs beside each sum.
            totals.add(sum(int(client.value(read, key)) for key in range(accounts)))
            client.script("ROLLBACK")
        return totals

    log = server.watch()
    with ThreadPoolExecutor(3) as threads:
        moving = threads.submit(transfer)
        assert list(threads.map(add_up, (proxies[0], proxies[-1]))) == [{100 * accounts}] * 2
        moving.result()
    hits = 1 - log.runs("SELECT stock") / (2 * sums * accounts)
    print(f"{hits:.0%} of the reads hit")
    assert hits >= 0.5
