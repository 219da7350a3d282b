"""PostgreSQL's messages, as bytes."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from .client import DatabaseError, Row

PROTOCOL_3_0 = 3 << 16
CANCEL_REQUEST, SSL_REQUEST, GSS_REQUEST = (1234 << 16 | code for code in (5678, 5679, 5680))


class Message(NamedTuple):
    kind: str
    body: bytes


def frame(kind: str, body: bytes = b"") -> bytes:
    return kind.encode() + (len(body) + 4).to_bytes(4) + body


def strings(*texts: str) -> bytes:
    return "".join(text + "\0" for text in texts).encode()


def opening(code: int, body: bytes = b"") -> bytes:
    """A connection's first message, which has a code in place of a kind."""
    return frame("", code.to_bytes(4) + body)


def startup(parameters: dict[str, str], version: int = PROTOCOL_3_0) -> bytes:
    return opening(version, b"".join(strings(*pair) for pair in parameters.items()) + b"\0")


def query(sql: str) -> bytes:
    return frame("Q", strings(sql))


def parse(sql: str, statement: str = "", types: Sequence[int] = ()) -> bytes:
    return frame("P", strings(statement, sql) + struct.pack(f"!H{len(types)}I", len(types), *types))


def bind(values: Sequence[int | str | bytes | None] = (), statement: str = "", portal: str = "",
         binary_results: bool = False) -> bytes:
    """A `bytes` value goes in binary format, any other as text."""
    body = strings(portal, statement) + len(values).to_bytes(2)
    body += b"".join(isinstance(value, bytes).to_bytes(2) for value in values) + len(values).to_bytes(2)
    for value in values:
        data = value if isinstance(value, bytes) else str(value).encode()
        body += b"\xff" * 4 if value is None else len(data).to_bytes(4) + data
    return frame("B", body + (b"\0\1\0\1" if binary_results else b"\0\0"))


def describe_portal(portal: str = "") -> bytes:
    return frame("D", b"P" + strings(portal))


def describe_statement(statement: str = "") -> bytes:
    return frame("D", b"S" + strings(statement))


def execute(portal: str = "", limit: int = 0) -> bytes:
    return frame("E", strings(portal) + limit.to_bytes(4))


def close_statement(statement: str) -> bytes:
    return frame("C", b"S" + strings(statement))


SYNC, FLUSH, COPY_DONE = frame("S"), frame("H"), frame("c")


def error_of(body: bytes) -> DatabaseError:
    fields = {text[:1]: text[1:] for text in body.decode(errors="replace").split("\0")}
    return DatabaseError(fields["C"], fields["M"])


def columns_of(body: bytes) -> list[str]:
    names, at = [], 2
    while at < len(body):
        end = body.index(0, at)
        names.append(body[at:end].decode())
        at = end + 19  # The terminator, then 18 bytes of type and origin.
    return names


def row_of(body: bytes) -> Row:
    values: list[str | None] = []
    at = 2
    while at < len(body):
        (size,) = struct.unpack_from("!i", body, at)
        start, at = at + 4, at + 4 + max(size, 0)
        values.append(None if size < 0 else body[start:at].decode(errors="surrogateescape"))
    return tuple(values)
