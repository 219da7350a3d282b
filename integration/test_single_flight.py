"""Concurrent misses of one key cost one query. A table lock holds the first query while the others arrive."""

import pytest

from harness import DatabaseError, eventually

CANCELLED = "57014|1317"


class Crowd:
    """Clients that have each prepared one read, and ask for a key that is not cached."""

    def __init__(self, proxy, table, prepared, size, columns="name"):
        self.proxy = proxy
        self.sql = f"SELECT {columns} FROM {table} WHERE id = ?"
        # A statement that is prepared before the catalog has loaded shares no entry.
        proxy.warm(proxy.connect(), self.sql, 0)
        self.leader, *self.waiters = clients = [proxy.connect(prepared=prepared) for _ in range(size)]
        for client in clients:
            proxy.warm(client, self.sql, 0)
        self._log = proxy.server.watch()

    def ask(self):
        self.leader.send(self.sql, 2)
        assert self.proxy.server.wait_for_blocked() == [self.leader.connection_id]
        for waiter in self.waiters:
            waiter.send(self.sql, 2)
        self.proxy.wait_until_read()

    def runs(self):
        return self._log.runs(self.sql.partition("?")[0])


def all_get_pear(clients):
    return [client.receive().rows for client in clients] == [[("pear",)]] * len(clients)


@pytest.fixture
def crowd(proxy, table, prepared):
    return Crowd(proxy, table, prepared, 6)


def test_a_stampede_costs_one_query(server, proxy, table, prepared):
    crowd = Crowd(proxy, table, prepared, 100)
    with server.locked(table):
        crowd.ask()
    assert all_get_pear([crowd.leader, *crowd.waiters])
    assert crowd.runs() == 1


@pytest.mark.parametrize("fate", ["cancelled", "terminated"])
def test_one_waiter_takes_over_from_a_leader_that_fails(server, table, crowd, fate):
    with server.locked(table):
        crowd.ask()
        if fate == "cancelled":
            crowd.leader.cancel()
        else:
            server.terminate(crowd.leader.connection_id)
        with pytest.raises(DatabaseError, match=CANCELLED if fate == "cancelled" else None):
            crowd.leader.receive()
        eventually(lambda: server.wait_for_blocked() != [crowd.leader.connection_id], "a waiter to take over")
    assert all_get_pear(crowd.waiters)
    assert crowd.runs() <= 2


def test_a_leader_that_disconnects_strands_no_waiter(server, table, crowd):
    with server.locked(table):
        crowd.ask()
        crowd.leader.close()
    assert all_get_pear(crowd.waiters)
    assert crowd.runs() <= 2


def test_a_leader_that_stops_reading_holds_up_no_waiter(server, start_cistern, table, prepared):
    size = 12_000_000  # More than the kernel buffers, and less than the largest entry.
    proxy = start_cistern(flags=["--fill-wait", "10m"])
    crowd = Crowd(proxy, table, prepared, 3, f"repeat('x', {size})")
    with server.locked(table):
        crowd.ask()
    assert [len(client.receive().rows[0][0]) for client in [*crowd.waiters, crowd.leader]] == [size] * 3
    assert crowd.runs() == 1


def test_waiters_ask_the_database_when_the_leader_takes_too_long(server, start_cistern, table, prepared):
    crowd = Crowd(start_cistern(flags=["--fill-wait", "200ms"]), table, prepared, 4)
    with server.locked(table):
        crowd.ask()
        server.wait_for_blocked(4)
    assert all_get_pear([crowd.leader, *crowd.waiters])


def test_a_waiter_can_be_cancelled_alone(server, table, crowd):
    impatient, *others = crowd.waiters
    with server.locked(table):
        crowd.ask()
        impatient.cancel()
        with pytest.raises(DatabaseError, match=CANCELLED):
            impatient.receive()
    assert all_get_pear([crowd.leader, *others])
    assert crowd.runs() == 1
    assert impatient.rows(crowd.sql, 3) == [("plum",)]


def test_a_waiter_that_disconnects_disturbs_no_other(server, table, crowd):
    with server.locked(table):
        crowd.ask()
        crowd.waiters.pop(0).close()
    assert all_get_pear([crowd.leader, *crowd.waiters])
    assert crowd.runs() == 1


def test_the_holder_of_a_lock_does_not_wait_for_the_fill_that_it_blocks(server, start_cistern, table, prepared):
    crowd = Crowd(start_cistern(flags=["--fill-wait", "10m"]), table, prepared, 3)
    holder = crowd.waiters.pop()
    holder.script(*server.lock_statements(table))
    crowd.ask()
    assert holder.rows(crowd.sql, 2) == [("pear",)]
    holder.close()
    assert all_get_pear([crowd.leader, *crowd.waiters])


def test_a_running_query_can_be_cancelled(server, proxy, table, prepared):
    client, write = proxy.connect(prepared=prepared), f"UPDATE {table} SET stock = ?"
    client.run(write, 1)
    with server.locked(table):
        client.send(write, 2)
        server.wait_for_blocked()
        client.cancel()
        with pytest.raises(DatabaseError, match=CANCELLED):
            client.receive()
    assert proxy.warm(client, f"SELECT max(stock) FROM {table}").rows == [("1",)]
