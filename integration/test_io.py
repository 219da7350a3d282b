"""Both ways of moving bytes, under pressure. The other tests use io_uring wherever the kernel allows it."""

import pytest

from harness import eventually


@pytest.fixture(params=[[], ["--epoll"]], ids=["default", "epoll"])
def pool(request, start_pool):
    proxy = start_pool(2, flags=[*request.param, "--log-level", "debug"])
    assert not request.param or eventually(lambda: "by epoll" in proxy.process.output(), "the driver's name")
    return proxy


def test_replies_stay_whole_and_in_order_for_a_client_that_reads_late(pool, table):
    client, other = pool.connect(), pool.connect()
    reads = [f"SELECT repeat('{letter}', {size}) FROM {table} WHERE id = 1"
             for letter, size in (("a", 3000), ("b", 3001), ("c", 70_000))]
    answers = [pool.warm(client, read).rows for read in reads]
    order = [0, 1] * 1500 + [2, 0] * 100
    for index in order:
        client.send(reads[index])
        assert other.rows(reads[0]) == answers[0]  # So that each request has a turn of its own.
    assert all(client.receive().rows == answers[index] for index in order)


def test_more_clients_ask_at_once_than_there_are_buffers(pool, table):
    clients = [pool.connect() for _ in range(600)]
    pool.pause()
    for number, client in enumerate(clients):
        client.send(f"SELECT {number} FROM {table} WHERE id = 1")
    pool.resume()
    assert [client.receive().rows for client in clients] == [[(str(number),)] for number in range(600)]
