"""Large results, slow readers and many entries pass in bounded memory."""

import resource
import socket
import time

import pytest

from harness import DatabaseError, eventually
from harness import mysql_packets as my
from harness.sockets import unread_bytes

pytestmark = pytest.mark.memory

MB = 1 << 20
ALLOWED_GROWTH = 128 * MB
ROWS, ROW_SIZE = 3 ** 7, MB // 2  # Just over 1 GB.


def gigabyte(table):
    return f"SELECT repeat('x', {ROW_SIZE}) FROM " + ", ".join(f"{table} t{n}" for n in range(7))


def count_rows(engine, client):
    """Reads a result of one column without keeping it."""
    count = 0
    if engine == "postgres":
        while (message := client.read_message()).kind != "Z":
            count += message.kind == "D"
        return count
    client.read_columns(my.Reader(client.read_packet()).length())
    while not my.ends_rows(client.read_packet()):
        count += 1
    return count


def wait_until_stalled(**port):
    """Waits until bytes lie unread on a connection, and no more arrive."""
    def stalled():
        before = unread_bytes(**port)
        time.sleep(0.3)
        return before > 0 and unread_bytes(**port) == before

    eventually(stalled, "the flow to stop")


@pytest.fixture
def client(proxy, table):
    connected = proxy.connect()
    proxy.warm(connected, f"SELECT name FROM {table}")
    return connected


@pytest.fixture
def growth(proxy, client):
    before = proxy.process.peak_memory()
    return lambda: proxy.process.peak_memory() - before


def test_a_gigabyte_passes_to_a_client_that_pauses(engine, server, proxy, client, table, growth):
    client.send(gigabyte(table))
    wait_until_stalled(remote_port=server.port)
    assert proxy.runs(proxy.connect(), f"SELECT name FROM {table}") == 0
    assert count_rows(engine, client) == ROWS
    assert growth() < ALLOWED_GROWTH


@pytest.mark.only("postgres")
def test_one_huge_row_is_streamed(client, table, growth):
    assert len(client.value(f"SELECT repeat('0123456789abcdef', {12 * MB}) FROM {table} WHERE id = 1")) == 192 * MB
    assert growth() < ALLOWED_GROWTH


def test_hits_that_a_client_does_not_read_do_not_pile_up(proxy, client, table, growth):
    read, count = f"SELECT repeat('x', {MB}) FROM {table} WHERE id = 1", 400
    proxy.warm(client, read)
    for _ in range(count):
        client.send(read)
    wait_until_stalled(remote_port=proxy.port)
    assert all(len(client.receive().rows[0][0]) == MB for _ in range(count))
    assert growth() < ALLOWED_GROWTH


def test_a_result_over_the_largest_entry_is_not_stored(start_cistern, table, prepared):
    proxy = start_cistern(flags=["--max-entry", "64KB"])
    client, read = proxy.connect(prepared=prepared), f"SELECT repeat(name, ?) FROM {table} WHERE id = 2"
    proxy.warm(client, read, 10_000)
    assert proxy.runs(client, read, 20_000, times=3) == 3


def test_a_scan_stays_within_the_budget_and_spares_a_hot_entry(start_cistern, table):
    proxy = start_cistern(flags=["--memory", "16MB"])
    client, hot = proxy.connect(), f"SELECT name FROM {table} WHERE id = 1"
    proxy.warm(client, hot)
    assert proxy.runs(client, hot, times=5) == 0
    before = proxy.process.peak_memory()
    for number in range(3000):  # 200 MB, each entry read once.
        client.run(f"SELECT repeat('x', 70000), {number} FROM {table} WHERE id = 1")
    assert proxy.process.peak_memory() - before < ALLOWED_GROWTH
    assert proxy.runs(client, hot) == 0


def test_stalled_readers_of_evicted_results_count_against_the_memory(start_cistern, table, apple):
    proxy = start_cistern(flags=["--memory", "64MB"])
    prompt = proxy.connect()
    proxy.warm(prompt, apple)
    before = proxy.process.peak_memory()
    for number in range(30):
        read = f"SELECT repeat('x', 2000000) FROM {table} WHERE id <> {number + 10}"
        prompt.run(read)
        stalled = proxy.connect()
        stalled.wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        stalled.send(read)
    assert proxy.process.peak_memory() - before < 1.5 * 64 * MB
    proxy.warm(prompt, f"SELECT stock FROM {table}")


def test_a_failed_allocation_ends_one_connection(start_cistern, table, apple):
    proxy = start_cistern(flags=["--threads", "1"])
    bystander, greedy = proxy.connect(), proxy.connect()
    proxy.warm(bystander, apple)
    status = dict(line.split(":") for line in open(f"/proc/{proxy.process.pid}/status"))
    limit = int(status["VmData"].split()[0]) * 1024 + 8 * MB
    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (limit, limit))
    with pytest.raises((DatabaseError, OSError)):
        greedy.run(f"SELECT length('{'x' * 15_000_000}') FROM {table}")
    assert bystander.value(apple) == "apple"
    assert "out of memory" in proxy.process.output()
