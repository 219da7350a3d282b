"""Reads one connection's commands and rows from its bytes, in either protocol."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO

from .commands import Command, message, statements


class Wire(ABC):
    def __init__(self) -> None:
        self.user: bytes | None = None  # Known once the client has asked to log in.
        self._unread = b""

    def commands(self, sent: bytes) -> Iterator[Command]:
        """Takes the client's next bytes, which may end in the middle of a message."""
        self._unread += sent
        while len(self._unread) >= 5 and len(self._unread) >= (size := self._size(self._unread)):
            whole, self._unread = self._unread[:size], self._unread[size:]
            yield from self._interpret(whole)

    def rows(self, reply: bytes) -> list[bytes]:
        """Takes a whole reply, and leaves out what tells of the session."""
        messages, start = [], 0
        while start < len(reply):
            size = self._size(reply[start:start + 5])
            messages.append(reply[start:start + size])
            start += size
        return self._rows_among(messages)

    @abstractmethod
    def _size(self, start: bytes) -> int: ...

    @abstractmethod
    def _interpret(self, whole: bytes) -> list[Command]: ...

    @abstractmethod
    def _rows_among(self, messages: list[bytes]) -> list[bytes]: ...


class MySQLWire(Wire):
    QUIT, QUERY, EXECUTE = 0x01, 0x03, 0x17
    NAMES = {0x02: "(change of database)", 0x0E: "(ping)", 0x11: "(change of user)", 0x1B: "(option)", 0x1F: "(reset)"}

    def _size(self, start: bytes) -> int:
        return 4 + int.from_bytes(start[:3], "little")

    def _interpret(self, whole: bytes) -> list[Command]:
        sequence, code = whole[3:5]
        if self.user is None:
            self.user = whole[36:].partition(b"\0")[0]
        if sequence != 0 or code == self.QUIT:
            return []
        if code == self.EXECUTE:
            raise NotImplementedError("reads by MySQL's prepared statements would go uncounted")
        if code == self.QUERY:
            return statements("mysql", whole[5:])
        return [message(self.NAMES.get(code, f"(command {code})"))]

    def _rows_among(self, messages: list[bytes]) -> list[bytes]:
        return [packet[4:] for packet in messages if packet[4:5] != b"\xfe"]


class PostgresWire(Wire):
    """A Parse is a command of its own only if no Execute follows it before the Sync."""

    def __init__(self) -> None:
        super().__init__()
        self._prepared: dict[bytes, Command] = {}
        self._portals: dict[bytes, Command] = {}
        self._only_parsed: set[Command] = set()

    def _size(self, start: bytes) -> int:
        # Messages have no letter until the login.
        return int.from_bytes(start[:4]) if self.user is None else 1 + int.from_bytes(start[1:5])

    def _interpret(self, whole: bytes) -> list[Command]:
        if self.user is None:
            login = re.search(rb"\0user\0([^\0]*)", whole)
            self.user = login[1] if login else None
            return []
        name, _, rest = whole[5:].partition(b"\0")
        match whole[:1]:
            case b"Q":
                return statements("postgres", name)
            case b"P":
                [self._prepared[name]] = statements("postgres", rest.partition(b"\0")[0])
                self._only_parsed.add(self._prepared[name])
            case b"B":
                statement, _, values = rest.partition(b"\0")
                self._portals[name] = replace(self._prepared[statement], parameters=tuple(bound_values(values)))
            case b"E":
                self._only_parsed.discard(replace(self._portals[name], parameters=()))
                return [self._portals[name]]
            case b"S":
                parsed, self._only_parsed = self._only_parsed, set()
                return [message("(parse)")] * len(parsed)
        return []

    def _rows_among(self, messages: list[bytes]) -> list[bytes]:
        return [each for each in messages if each.startswith(b"D")]


def bound_values(data: bytes) -> Iterator[bytes | None]:
    """From the part of a Bind after its two names."""
    fields = BytesIO(data)
    fields.read(2 * int.from_bytes(fields.read(2)))  # The values' formats.
    for _ in range(int.from_bytes(fields.read(2))):
        size = int.from_bytes(fields.read(4), signed=True)
        yield None if size < 0 else fields.read(size)


WIRES: dict[str, type[MySQLWire | PostgresWire]] = {"mysql": MySQLWire, "postgres": PostgresWire}
