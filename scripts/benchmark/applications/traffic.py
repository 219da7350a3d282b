"""Counts what reached the database under the application's account, from the relay's record of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .application import Application
from .commands import Command
from .delay import HEADER
from .wires import WIRES, Wire


@dataclass
class Call:
    command: Command
    previous: Command | None
    measured: bool  # False in the warm-up.
    wire: Wire
    # All that the server sent before the next command. That is the answer if the client waits for each, as the
    # applications do. Cistern does not.
    reply: bytearray = field(default_factory=bytearray)


def pieces(record: Path) -> Iterator[tuple[int, bool, bool, bytes]]:
    with record.open("rb") as file:
        while header := file.read(HEADER.size):
            connection, from_server, measured, size = HEADER.unpack(header)
            yield connection, from_server, measured, file.read(size)


class Traffic:
    def __init__(self, engine: str, record: Path) -> None:
        self.calls: list[Call] = []
        self.connections = 0
        wires: dict[int, Wire] = defaultdict(WIRES[engine])
        latest: dict[int, Call] = {}
        for connection, from_server, measured, data in pieces(record):
            wire, last = wires[connection], latest.get(connection)
            if from_server and last:
                last.reply += data
            elif not from_server and wire.user in (None, b"app"):
                anonymous = wire.user is None
                for command in wire.commands(data):
                    last = latest[connection] = Call(command, last.command if last else None, measured, wire)
                    self.calls += [last] if wire.user == b"app" else []
                self.connections += measured and anonymous and wire.user == b"app"

    def commands(self) -> Counter[str]:
        """By shape, as are the other counts."""
        return Counter(call.command.shape for call in self.calls if call.measured)

    def reads(self) -> Counter[str]:
        return Counter(call.command.shape for call in self.calls if call.measured and call.command.reads_table)

    def perfect_hits(self, application: Application) -> Counter[str]:
        """In direct traffic, the reads that take no lock and got the same rows as when they were last asked."""
        hits: Counter[str] = Counter()
        known: dict[object, list[bytes]] = {}
        for call in self.calls:
            read = call.command
            if not read.reads_table or read.locks:
                continue
            rows = sorted(call.wire.rows(bytes(call.reply)))  # Even under ORDER BY, ties come in any order.
            question = (read, application.audience(read, call.previous))
            if call.measured and known.get(question) == rows:
                hits[read.shape] += 1
            known[question] = rows
        return hits
