"""A write runs the triggers and defaults that a migration has just added, though it was planned without them."""

import pytest

from harness import eventually

SHORTER_THIRD = {"postgres": ("SET extra_float_digits = -13", "id / 3::float8", "0.33"),
                 "mysql": ("SET div_precision_increment = 2", "id / 3", "0.33")}
VARIABLE = {"postgres": ("SET app.seen = 1", "current_setting('app.seen', true)"), "mysql": ("SET @seen = 1", "@seen")}


def add_trigger(server, table, body):
    if server.engine == "mysql":
        return [f"CREATE TRIGGER {table}_t AFTER INSERT ON {table} FOR EACH ROW {body}"]
    return [f"CREATE OR REPLACE FUNCTION {table}_f() RETURNS trigger LANGUAGE plpgsql"
            f" AS $$BEGIN {body}; RETURN NEW; END$$",
            f"CREATE TRIGGER {table}_t AFTER INSERT ON {table} EXECUTE FUNCTION {table}_f()"]


def insert_behind(server, proxy, writer, table, steps):
    """The insert is planned and sent first, and waits on the server until the migration has made its changes."""
    with proxy.connect() as migration:
        migration.script(*server.lock_statements(table))
        writer.send(f"INSERT INTO {table} (id) VALUES (10)")
        server.wait_for_blocked()
        migration.script(*steps, "COMMIT" if server.engine == "postgres" else "UNLOCK TABLES")
        writer.receive()


def insert_before_reload(server, proxy, writer, table, other_table, body):
    """The trigger is made outside Cistern. Returns when the reload that shows it has evicted everything."""
    reader, unrelated = proxy.connect(), f"SELECT id FROM {other_table}"
    proxy.warm(writer, f"SELECT id FROM {table}")
    proxy.warm(reader, unrelated)
    insert_behind(server, server, writer, table, add_trigger(server, table, body))
    eventually(lambda: proxy.runs(reader, unrelated) == 1, "the reload")
    proxy.warm(reader, unrelated)


def read_on_both_connections(pool, table, value):
    clients, values = [pool.connect(), pool.connect()], []
    for row, client in enumerate(clients, 1):
        client.run("BEGIN")
        values.append(client.value(f"SELECT {value} FROM {table} WHERE id = {row} FOR UPDATE"))
    for client in clients:
        client.run("ROLLBACK")
    return values


@pytest.fixture
def other_table(make_table):
    return make_table()


@pytest.fixture
def pool(start_pool):
    return start_pool(2, flags=["--pool-reserve", "0"])


def test_a_setting_that_a_new_trigger_makes_is_in_the_key(server, start_cistern, table):
    setting, third, shorter = SHORTER_THIRD[server.engine]
    proxy, read = start_cistern(console=True), f"SELECT {third} FROM {table} WHERE id = 1"
    writer = proxy.connect()
    proxy.warm(writer, read)
    insert_behind(server, proxy, writer, table, add_trigger(server, table, setting))
    assert proxy.warm(proxy.connect(), read).rows != [(shorter,)]
    assert writer.value(read) == shorter


@pytest.mark.only("postgres")
def test_a_setting_from_a_trigger_of_the_same_transaction_is_in_the_key(server, start_cistern, table):
    proxy, read = start_cistern(console=True), f"SELECT id / 3::float8 FROM {table} WHERE id = 1"
    writer = proxy.connect()
    function, trigger = add_trigger(server, table, "SET extra_float_digits = -13")
    writer.run(function)
    proxy.warm(writer, read)
    writer.script("BEGIN", trigger, f"INSERT INTO {table} (id) VALUES (10)", "COMMIT")
    assert proxy.warm(proxy.connect(), read).rows != [("0.33",)]
    assert writer.value(read) == "0.33"


@pytest.mark.only("postgres")
def test_lastval_follows_a_new_serial_column(server, pool, table):
    writer = pool.connect()
    pool.warm(writer, f"SELECT id FROM {table}")
    insert_behind(server, pool, writer, table, [f"ALTER TABLE {table} ADD n serial"])
    read_on_both_connections(pool, table, f"nextval('{table}_n_seq')")
    assert writer.rows(f"SELECT lastval(), currval('{table}_n_seq')") == [("4", "4")]


@pytest.mark.only("postgres")
def test_a_lock_that_a_new_trigger_takes_pins_its_client(server, pool, table):
    writer, admin = pool.connect(), pool.admin()
    pool.warm(writer, f"SELECT id FROM {table}")
    insert_behind(server, pool, writer, table, add_trigger(server, table, "PERFORM pg_advisory_lock(7)"))
    pins = "SELECT pinned FROM connections WHERE pinned IS NOT NULL"
    eventually(lambda: admin.rows(pins) == [("named_lock",)], "the pin")
    assert writer.value("SELECT pg_advisory_unlock(7)") == "t"
    eventually(lambda: admin.rows(pins) == [], "the pin to end")


def test_a_variable_that_a_new_trigger_sets_reaches_no_other_client(server, pool, table):
    setting, value = VARIABLE[server.engine]
    writer = pool.connect()
    pool.warm(writer, f"SELECT id FROM {table}")
    insert_behind(server, pool, writer, table, add_trigger(server, table, setting))
    assert read_on_both_connections(pool, table, value) == [None, None]


def test_a_setting_from_a_trigger_made_outside_is_in_the_key(server, other_table, start_cistern, table):
    setting, third, shorter = SHORTER_THIRD[server.engine]
    proxy, read = start_cistern(console=True), f"SELECT {third} FROM {table} WHERE id = 1"
    writer = proxy.connect()
    insert_before_reload(server, proxy, writer, table, other_table, setting)
    assert proxy.warm(proxy.connect(), read).rows != [(shorter,)]
    assert writer.value(read) == shorter


def test_a_pool_drops_what_a_trigger_made_outside_has_set(server, other_table, pool, table):
    setting, value = VARIABLE[server.engine]
    insert_before_reload(server, pool, pool.connect(), table, other_table, setting)
    assert read_on_both_connections(pool, table, value) == [None, None]


@pytest.mark.only("mysql")
def test_a_setting_that_stays_on_the_closed_connection_leaves_the_key(server, pool, table):
    writer, other, setting = pool.connect(), pool.connect(), "SET div_precision_increment = 2"
    pool.warm(writer, f"SELECT id FROM {table}")
    writer.run("BEGIN")
    insert_behind(server, pool, writer, table, add_trigger(server, table, setting))
    writer.run("COMMIT")
    pool.warm(writer, f"SELECT id / 7 FROM {table} WHERE id = 1")
    read_on_both_connections(pool, table, "id")
    read = f"SELECT id / 3 FROM {table} WHERE id = 1"
    pool.warm(writer, read)
    other.run(setting)
    assert other.value(read) == "0.33"
