"""What the clients of both engines share."""

import socket
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from .processes import PATIENCE

PASSWORD = "secret"

Address = int | Path  # A port on 127.0.0.1, or a Unix socket.
Row = tuple[str | None, ...]


@dataclass(frozen=True)
class Typed:
    """A parameter that is bound with a type of its own, by the protocol's number for it, and in that type's bytes."""

    text: str  # What a text statement has in its place.
    type: int
    data: bytes


Parameter = int | str | Typed | None


@dataclass
class Result:
    """Values are text in both forms, so that the two compare equal."""

    columns: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    affected: int = 0


class DatabaseError(Exception):
    """An error message in the engine's protocol. `code` is PostgreSQL's SQLSTATE, or MySQL's error number."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message


class Wire:
    """A blocking socket that reads exact amounts."""

    def __init__(self, address: Address) -> None:
        self.socket = socket.socket(socket.AF_UNIX if isinstance(address, Path) else socket.AF_INET)
        self.socket.settimeout(PATIENCE)
        self._input = self.socket.makefile("rb")
        try:
            if isinstance(address, Path):
                self.socket.connect(str(address))
            else:
                self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.socket.connect(("127.0.0.1", address))
        except OSError:
            self.close()
            raise

    def write(self, data: bytes) -> None:
        self.socket.sendall(data)

    def read(self, size: int) -> bytes:
        data = self._input.read(size)
        if len(data) < size:
            raise ConnectionResetError("the other side closed the connection")
        return data

    def close(self) -> None:
        """Hangs up without a goodbye, and wakes a thread that is blocked in `read`."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self._input.close()
        self.socket.close()


def literal(value: Parameter) -> str:
    if isinstance(value, Typed):
        return literal(value.text)
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value)


def fill_placeholders(sql: str, values: list[str]) -> str:
    first, *rest = sql.split("?", len(values))
    return first + "".join(value + text for value, text in zip(values, rest, strict=True))


class Client(ABC):
    """One connection. `?` marks a parameter: it is inlined in text form, and bound in prepared form."""

    wire: Wire
    connection_id: int  # What the handshake gave for cancelling a query.

    def __init__(self, prepared: bool) -> None:
        self.prepared = prepared

    def send(self, sql: str, *parameters: Parameter) -> None:
        """Starts a statement without waiting for its result."""
        if self.prepared:
            self.send_prepared(sql, parameters)
        else:
            self.send_text(fill_placeholders(sql, [literal(value) for value in parameters]))

    def run(self, sql: str, *parameters: Parameter) -> Result:
        self.send(sql, *parameters)
        return self.receive()

    def rows(self, sql: str, *parameters: Parameter) -> list[Row]:
        return self.run(sql, *parameters).rows

    def value(self, sql: str, *parameters: Parameter) -> str | None:
        [(only,)] = self.rows(sql, *parameters)
        return only

    def script(self, *statements: str) -> None:
        """Runs statements as text, whatever the client's form."""
        for sql in statements:
            self.send_text(sql)
            self.receive()

    def receive(self) -> Result:
        """The last result of the oldest statement not yet received."""
        return self.receive_all()[-1]

    def close(self) -> None:
        self.wire.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def told(self) -> object:
        """What the server has said of the session, beside its results."""

    @abstractmethod
    def send_text(self, sql: str) -> None: ...

    @abstractmethod
    def send_prepared(self, sql: str, parameters: tuple[Parameter, ...]) -> None:
        """Prepares `sql` on its first use, which waits for the server."""

    @abstractmethod
    def receive_all(self) -> list[Result]: ...

    @abstractmethod
    def cancel(self) -> None:
        """Interrupts the running statement from a second connection to the same address."""


def records(client: Client, sql: str, *parameters: Parameter) -> list[dict[str, str | None]]:
    """The rows, with their values by column name."""
    result = client.run(sql, *parameters)
    return [dict(zip(result.columns, row)) for row in result.rows]
