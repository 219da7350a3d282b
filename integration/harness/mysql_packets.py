"""MySQL's packets, as bytes."""

import struct
from collections.abc import Sequence
from enum import IntEnum, IntFlag
from typing import NamedTuple

from .client import DatabaseError, Parameter, Row, Typed

LARGEST_FRAME = 0xFFFFFF
UTF8MB4 = 45


class Capability(IntFlag):
    LONG_PASSWORD = 1
    CONNECT_WITH_DB = 1 << 3
    COMPRESS = 1 << 5
    LOCAL_FILES = 1 << 7
    PROTOCOL_41 = 1 << 9
    SSL = 1 << 11
    TRANSACTIONS = 1 << 13
    SECURE_CONNECTION = 1 << 15
    MULTI_STATEMENTS = 1 << 16
    MULTI_RESULTS = 1 << 17
    PS_MULTI_RESULTS = 1 << 18
    PLUGIN_AUTH = 1 << 19
    DEPRECATE_EOF = 1 << 24


class Status(IntFlag):
    IN_TRANSACTION = 1
    AUTOCOMMIT = 2
    MORE_RESULTS = 8
    CURSOR_EXISTS = 0x40
    LAST_ROW_SENT = 0x80


class Command(IntEnum):
    QUIT = 1
    INIT_DB = 2
    QUERY = 3
    PING = 14
    CHANGE_USER = 17
    STMT_PREPARE = 22
    STMT_EXECUTE = 23
    STMT_SEND_LONG_DATA = 24
    STMT_CLOSE = 25
    STMT_RESET = 26
    STMT_FETCH = 28
    RESET_CONNECTION = 31


LONGLONG, VAR_STRING = 8, 253
NUMBER_FORMATS = {1: "<b", 2: "<h", 3: "<i", 4: "<f", 5: "<d", LONGLONG: "<q", 9: "<i", 13: "<h"}


class Column(NamedTuple):
    name: str
    type: int


class Reader:
    """Takes the fields of one packet in order."""

    def __init__(self, packet: bytes, skip: int = 0) -> None:
        self._packet = packet
        self._at = skip

    def take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        return self._packet[start:self._at]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def terminated(self) -> bytes:
        return self.take(self._packet.index(0, self._at) - self._at + 1)[:-1]

    def length(self) -> int:
        """A length-encoded integer; -1 for NULL."""
        first = self.integer(1)
        if first <= 0xFB:
            return -1 if first == 0xFB else first
        return self.integer({0xFC: 2, 0xFD: 3, 0xFE: 8}[first])

    def text(self) -> str | None:
        size = self.length()
        return None if size < 0 else self.take(size).decode(errors="surrogateescape")


def frame(payload: bytes, sequence: int) -> bytes:
    return len(payload).to_bytes(3, "little") + bytes([sequence % 256]) + payload


def with_length(data: bytes) -> bytes:
    return (bytes([len(data)]) if len(data) < 0xFB else b"\xfe" + len(data).to_bytes(8, "little")) + data


def type_of(value: Parameter | bytes) -> int:
    if isinstance(value, Typed):
        return value.type
    return LONGLONG if isinstance(value, int) else VAR_STRING


def execute_body(statement: int, parameters: Sequence[Parameter | bytes] = (), send_types: bool = True,
                 cursor: bool = False) -> bytes:
    """A `bytes` parameter stands for one that was sent as long data, so it has a type here and no value."""
    body = struct.pack("<IBI", statement, cursor, 1)
    if not parameters:
        return body
    nulls = sum((value is None) << place for place, value in enumerate(parameters))
    body += nulls.to_bytes((len(parameters) + 7) // 8, "little") + bytes([send_types])
    if send_types:
        body += b"".join(type_of(value).to_bytes(2, "little") for value in parameters)
    for value in parameters:
        if isinstance(value, int):
            body += value.to_bytes(8, "little", signed=True)
        elif isinstance(value, str):
            body += with_length(value.encode())
        elif isinstance(value, Typed):
            body += value.data
    return body


def error_of(packet: bytes) -> DatabaseError:
    message = packet[9:] if packet[3:4] == b"#" else packet[3:]
    return DatabaseError(str(Reader(packet, 1).integer(2)), message.decode(errors="replace"))


def ends_rows(packet: bytes) -> bool:
    return packet[0] == 0xFE and len(packet) < LARGEST_FRAME


def column_of(packet: bytes) -> Column:
    fields = Reader(packet)
    names = [fields.text() for _ in range(6)]
    fields.take(7)
    return Column(names[4] or "", fields.integer(1))


def text_row(packet: bytes, columns: list[Column]) -> Row:
    fields = Reader(packet)
    return tuple(fields.text() for _ in columns)


def binary_row(packet: bytes, columns: list[Column]) -> Row:
    """Numbers come out as text. Dates and times keep their binary form."""
    fields = Reader(packet, 1)
    nulls = fields.integer((len(columns) + 9) // 8) >> 2

    def value(column: Column) -> str | None:
        if layout := NUMBER_FORMATS.get(column.type):
            return str(struct.unpack(layout, fields.take(struct.calcsize(layout)))[0])
        return fields.text()

    return tuple(None if nulls >> place & 1 else value(column) for place, column in enumerate(columns))
