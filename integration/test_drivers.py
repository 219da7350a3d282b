"""Real drivers, with their default settings, get right answers and hits."""

import asyncio
import uuid
from contextlib import closing

import asyncpg
import psycopg
import pymysql
import pytest

from drivers import DRIVERS, mysql_login

PAST_PREPARE_THRESHOLDS = 8  # psycopg and JDBC change their messages on the fifth or sixth run.


def each_driver(test):
    cases = [(engine, name) for engine, names in DRIVERS.items() for name in names]
    return pytest.mark.parametrize("engine, driver_name", cases)(test)


@pytest.fixture(params=["relayed", "pooled"])
def proxy(request, table, start_cistern, start_pool):
    return start_pool(2) if request.param == "pooled" else start_cistern(flags=["--threads", "2"])


@pytest.fixture
def driver(engine, driver_name, proxy):
    with closing(DRIVERS[engine][driver_name](proxy)) as connected:
        yield connected


@pytest.fixture
def settles_on(server, table, driver):
    """Checks that reads of a key always give `row`, and that they stop reaching the database."""
    def check(key, row):
        def read():
            for _ in range(PAST_PREPARE_THRESHOLDS):
                assert driver.run(f"SELECT name, stock FROM {table} WHERE id = ?", key) == [row]

        server.until_hit(read, f"FROM {table}")

    return check


@each_driver
def test_reads_hit_and_follow_writes(driver, table, settles_on):
    settles_on(1, ("apple", "10"))
    settles_on(2, ("pear", "20"))
    driver.run(f"UPDATE {table} SET stock = ? WHERE id = ?", 11, 1)
    settles_on(1, ("apple", "11"))


@each_driver
def test_a_transaction_hits_until_it_writes(engine, proxy, driver, table, settles_on):
    read, other = f"SELECT name, stock FROM {table} WHERE id = ?", proxy.connect()
    if engine == "mysql":
        driver.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
    for ending, stock_after in (("ROLLBACK", "10"), ("COMMIT", "99")):
        driver.run("BEGIN")
        settles_on(1, ("apple", "10"))
        driver.run(f"UPDATE {table} SET stock = ? WHERE id = ?", 99, 1)
        assert driver.run(read, 1) == [("apple", "99")]
        assert other.rows(read, 1) == [("apple", "10")]
        driver.run(ending)
        assert other.rows(read, 1) == driver.run(read, 1) == [("apple", stock_after)]


@pytest.mark.parametrize("engine, driver_name", [("postgres", name) for name in DRIVERS["postgres"]])
def test_the_first_read_of_a_transaction_hits(server, driver, table):
    def transactions():
        for _ in range(PAST_PREPARE_THRESHOLDS):
            driver.run("BEGIN")
            assert driver.run(f"SELECT name FROM {table} WHERE id = ?", 2) == [("pear",)]
            driver.run("COMMIT")

    server.until_hit(transactions, f"FROM {table}")


@pytest.mark.only("postgres")
def test_an_asyncpg_pool_hits_although_it_resets_each_connection(server, proxy, table):
    async def open_pool():
        return await asyncpg.create_pool(proxy.url(), min_size=4, max_size=4)

    async def burst():
        reads = [pool.fetchval(f"SELECT name FROM {table} WHERE id = $1", 1 + n % 2) for n in range(12)]
        assert await asyncio.gather(*reads) == ["apple", "pear"] * 6

    with asyncio.Runner() as runner:
        pool = runner.run(open_pool())
        server.until_hit(lambda: runner.run(burst()), f"FROM {table}")
        runner.run(pool.close())


@pytest.mark.only("postgres")
def test_a_psycopg_pipeline_reads_its_own_writes(proxy, table):
    read = f"SELECT stock FROM {table} WHERE id = 1"
    with psycopg.connect(proxy.url(), autocommit=True) as connection:
        proxy.server.until_hit(lambda: connection.execute(read), read)
        with connection.pipeline():
            before = connection.execute(read)
            connection.execute(f"UPDATE {table} SET stock = 0")
            after = connection.execute(read)
        assert (before.fetchall(), after.fetchall()) == ([(10,)], [(0,)])


@pytest.mark.only("mysql")
def test_pymysql_keeps_its_snapshot_under_its_default_isolation(proxy, table):
    read, writer = f"SELECT stock FROM {table} WHERE id = 1", proxy.connect()
    proxy.warm(writer, read)
    with pymysql.connect(**mysql_login(proxy)) as connection, connection.cursor() as cursor:
        def stock():
            cursor.execute(read)
            return cursor.fetchone()[0]

        assert stock() == 10
        writer.run(f"UPDATE {table} SET stock = 0")
        assert proxy.warm(writer, read).rows == [("0",)]
        assert stock() == 10
        connection.commit()
        assert stock() == 0


@pytest.mark.only("postgres")
@pytest.mark.parametrize("mark", ["%t", "%b"], ids=["text", "binary"])
def test_a_uuid_parameter_names_the_same_row_of_a_text_key_as_its_text(server, table, proxy, mark):
    client, ref, read = proxy.connect(), uuid.uuid4(), f"SELECT stock FROM {table} WHERE name = "
    client.run(f"CREATE INDEX ON {table} (name)")
    assert proxy.warm(client, read + "?", str(ref)).rows == []
    with psycopg.connect(proxy.url(), autocommit=True) as typed:
        typed.execute(f"INSERT INTO {table} VALUES (4, {mark}, 1)", [ref])
        assert client.value(read + "?", str(ref)) == "1"
        server.until_hit(lambda: typed.execute(f"{read}{mark}::text", [ref]).fetchall(), read)
        client.run(f"UPDATE {table} SET stock = 2 WHERE name = ?", str(ref))
        assert typed.execute(f"{read}{mark}::text", [ref]).fetchall() == [(2,)]
