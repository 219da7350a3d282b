"""A bad message gets an error in the client's protocol, and harms no other connection."""

import socket
import struct
from contextlib import suppress

import pytest

from harness import DatabaseError
from harness import mysql_packets as my
from harness import postgres_messages as pg

HTTP = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"


def cases(engine, **inputs):
    return [pytest.param(engine, data, id=f"{engine}-{name}") for name, data in inputs.items()]


@pytest.fixture(autouse=True)
def bystander(proxy, table):
    """Its connection and its cached read must come through whatever the test sends."""
    client, read = proxy.connect(), f"SELECT name FROM {table} WHERE id = 1"
    proxy.warm(client, read)
    yield
    assert proxy.runs(client, read) == 0
    assert proxy.connect().value(read) == "apple"


def next_error(client):
    """The next message, which must be an error."""
    with pytest.raises(DatabaseError) as caught:
        if hasattr(client, "read_packet"):
            client.read_packet()
        else:
            client.receive()
    return caught.value


def assert_ended_with_error(client):
    assert next_error(client).message
    with pytest.raises(ConnectionError):
        client.wire.read(1)


@pytest.mark.parametrize("engine, data", [
    *cases("postgres", http=HTTP, shorter_than_its_header=(3).to_bytes(4) + bytes(4),
           oversized=(1 << 30).to_bytes(4) + pg.PROTOCOL_3_0.to_bytes(4),
           unknown_version=pg.startup({"user": "app"}, version=9 << 16),
           unterminated=pg.opening(pg.PROTOCOL_3_0, b"user\0app"), no_user=pg.startup({})),
    *cases("mysql", http=HTTP, empty=my.frame(b"", 1), too_short=my.frame(b"\0\2\0\0", 1),
           oversized=b"\xff\xff\xff\1" + bytes(64), out_of_order=my.frame(bytes(40), 7),
           unterminated=my.frame(struct.pack("<IIB23x", my.Capability.PROTOCOL_41, 0, my.UTF8MB4) + b"app", 1)),
])
def test_a_bad_opening_ends_the_connection(proxy, data):
    client = proxy.dial()
    client.wire.write(data)
    assert_ended_with_error(client)


@pytest.mark.parametrize("engine, data", [
    *cases("postgres", unknown_kind=pg.frame("!", b"what"), shorter_than_its_header=b"Q" + (2).to_bytes(4),
           negative_length=b"Q\xff\xff\xff\xff", oversized=b"Q\x7f\xff\xff\xffSELECT",
           oversized_sync=b"S" + (1 << 24).to_bytes(4)),
    *cases("mysql", out_of_order=my.frame(b"\3SELECT 1", 5)),
])
def test_bad_framing_ends_the_connection(proxy, data):
    client = proxy.connect()
    client.wire.write(data)
    assert_ended_with_error(client)


@pytest.mark.parametrize("engine, data", [
    *cases("postgres", in_the_header=b"Q\0\0", in_the_body=pg.query("SELECT 1")[:-3]),
    *cases("mysql", in_the_header=b"\x09\0", in_the_body=my.frame(b"\3SELECT 1", 0)[:-3]),
])
def test_a_message_cut_short_ends_the_connection(proxy, data):
    client = proxy.connect()
    client.wire.write(data)
    client.wire.socket.shutdown(socket.SHUT_WR)
    assert_ended_with_error(client)


@pytest.mark.only("postgres")
@pytest.mark.parametrize("data", [
    pytest.param(pg.frame("Q", b"SELECT 1"), id="unterminated-query"),
    pytest.param(pg.frame("P", b"name") + pg.SYNC, id="unterminated-parse"),
    pytest.param(pg.frame("P", pg.strings("", "SELECT 1") + b"\x7f\xff") + pg.SYNC, id="missing-types"),
    pytest.param(pg.frame("B", b"\0\0\0\0\0\1\x7f\xff\xff\xf0") + pg.execute() + pg.SYNC, id="missing-value"),
    pytest.param(pg.frame("D", b"?\0") + pg.SYNC, id="unknown-describe"),
    pytest.param(pg.frame("E") + pg.SYNC, id="empty-execute"),
])
def test_senseless_postgres_fields_are_a_protocol_violation(proxy, table, data):
    client = proxy.connect()
    client.exchange(pg.parse(f"SELECT name FROM {table} WHERE id = $1"), pg.SYNC)
    client.wire.write(data)
    assert next_error(client).code == "08P01"


@pytest.mark.only("mysql")
@pytest.mark.parametrize("spoil", [
    pytest.param(lambda execute: b"", id="empty"),
    pytest.param(lambda execute: b"\xee", id="unknown-command"),
    pytest.param(lambda execute: execute[:3], id="no-statement-id"),
    pytest.param(lambda execute: execute[:13], id="half-a-type"),
    pytest.param(lambda execute: execute[:1] + b"\x99" * 4 + execute[5:], id="unknown-statement"),
])
def test_senseless_mysql_fields_get_an_error(proxy, table, spoil):
    client = proxy.connect()
    statement = client.prepare(f"SELECT name FROM {table} WHERE id = ?")
    client.wire.write(my.frame(spoil(bytes([my.Command.STMT_EXECUTE]) + my.execute_body(statement, [1])), 0))
    assert next_error(client).message


@pytest.mark.only("mysql")
def test_a_packet_over_the_servers_limit_gets_the_servers_error(server, proxy):
    usual = server.connect().value("SELECT @@max_allowed_packet")
    server.administer("SET GLOBAL max_allowed_packet = 65536")
    try:
        client = proxy.connect()
    finally:
        server.administer(f"SET GLOBAL max_allowed_packet = {usual}")
    with suppress(ConnectionError):  # The server may hang up before it has read all.
        client.send(f"SELECT '{'x' * 100_000}'")
    assert next_error(client).code == "1153"
