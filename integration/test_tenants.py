"""Many PostgreSQL databases share a few of the monitor's connections."""

import pytest

from harness import eventually

pytestmark = pytest.mark.only("postgres")

READ = "SELECT * FROM item"
CONNECTED = "SELECT datname FROM pg_stat_activity WHERE usename = 'monitor' AND datname LIKE 'store%'"


@pytest.fixture
def tenants(server, make_database, start_cistern):
    names = [make_database() for _ in range(5)]
    for name in names:
        with server.connect(database=name) as owner:
            owner.script("CREATE TABLE item (id int)", "INSERT INTO item VALUES (1)", "GRANT SELECT ON item TO reader")
    proxy = start_cistern(flags=["--catalog-connections", "1", "--catalog-poll", "100ms"])
    clients = {name: proxy.connect(database=name) for name in names}
    for client in clients.values():
        proxy.warm(client, READ)
    return proxy, clients


def without_connection(server, clients):
    connected = server.superuser().rows(CONNECTED)
    return next(name for name in clients if (name,) not in connected)


def test_quiet_databases_go_on_hitting_beside_a_busy_one_and_are_not_visited(server, tenants, table):
    proxy, clients = tenants
    writer, root = server.connect(), server.superuser()

    def sessions_after_polls(count):
        log = server.watch()
        eventually(lambda: writer.run(f"UPDATE {table} SET stock = 1") and log.runs("is_at_work") >= count, "polls")
        return root.value("SELECT sum(sessions) FROM pg_stat_database WHERE datname LIKE 'store%'")

    eventually(lambda: sessions_after_polls(2) == sessions_after_polls(14), "the visits to end")
    assert [proxy.runs(client, READ) for client in clients.values()] == [0] * 5
    eventually(lambda: len(root.rows(CONNECTED)) <= 1, "one connection")


@pytest.mark.parametrize("stays", [True, False], ids=["it stays", "it leaves"])
def test_an_outside_sessions_schema_change_is_seen_without_a_connection(server, tenants, stays):
    proxy, clients = tenants
    name = without_connection(server, clients)
    owner = server.connect(database=name)
    owner.run("ALTER TABLE item ADD qty int")
    if not stays:
        owner.close()
    eventually(lambda: clients[name].run(READ).columns == ["id", "qty"], "the new column", timeout=3)


def test_so_is_a_change_of_roles_from_another_database(server, tenants):
    proxy, clients = tenants
    name = without_connection(server, clients)
    reader = proxy.connect("reader", name)
    proxy.warm(reader, READ)
    server.administer("CREATE ROLE auditors", "GRANT auditors TO reader", "ALTER ROLE reader BYPASSRLS")
    try:
        eventually(lambda: proxy.runs(reader, READ) == 1, "its entries to go", timeout=3)
    finally:
        server.administer("DROP ROLE auditors", "ALTER ROLE reader NOBYPASSRLS")
