"""One round's steps, which follow from the seed alone and never from an answer.

One thread plays them all, so no step may wait for a lock: one transaction writes at a time, and all end before DDL.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from harness.client import literal

from .common import COLUMNS
from .grammar import Dialect, Statement, Table, Writer

USERS = ["app", "app", "app", "app", "reader", "reader"]
OWNER = len(USERS)  # A further connection as app, whose settings never change.
DIRECT = OWNER + 1  # The same, but it passes by Cistern.
WORKING_SET = 24


@dataclass(frozen=True)
class Options:
    seed: int = 1
    statements: int = 10_000  # The run ends with the round that reaches this many.
    round_size: int = 10_000  # Statements on each random schema.
    first_round: int = 0
    direct_writes: float = 0  # The share of the writes outside transactions that pass by Cistern.
    lag: float = 0            # For how many seconds after any other statement a read may be out of date.
    transactions: int = len(USERS)  # How many may be open at once, beside the connections that are pinned.


@dataclass(frozen=True)
class Connect:
    connection: int
    user: str


@dataclass(frozen=True)
class Send:
    connection: int
    statement: Statement
    prepared: bool = False
    is_read: bool = False


@dataclass(frozen=True)
class Pipeline:
    """Texts that one connection sends before it reads an answer."""

    sends: list[Send]


@dataclass(frozen=True)
class Race:
    """`read` may or may not see `write`. `late_read` starts when the write has returned, and must see it."""

    read: Send
    write: Send
    late_read: Send


@dataclass(frozen=True)
class Doomed:
    """A write behind a setting that the server would now refuse. If that was deferred, it must end the session."""

    write: Send
    codes: Sequence[str]


Step = Connect | Send | Pipeline | Race | Doomed


@dataclass
class Connection:
    """Each flag means "may be"."""

    number: int
    prepared: bool
    in_transaction: bool = False
    serializable: bool = False
    unsettled: bool = False
    lacks_snapshot: bool = False


class Script:
    def __init__(self, dialect: Dialect, options: Options, round_number: int) -> None:
        self._dialect = dialect
        self._options = options
        self._random = Random(f"{options.seed}/{round_number}")
        self._writer = Writer(dialect, self._random)
        self._connections = [Connection(n, prepared=n % 2 == 1) for n in range(len(USERS))]
        self._locker: Connection | None = None
        self._reads = [self._writer.write("{read}") for _ in range(WORKING_SET)]

    def steps(self) -> Iterator[Step]:
        """Never ends."""
        yield from self._set_up()
        moves: dict[Callable[[Connection], Iterator[Step]], float] = {
            self._read: 150, self._write: 6, self._transact: 7, self._set: 3, self._several: 0.3,
            self._pipeline: 0.5, self._race: 0.15, self._redefine: 0.2, self._reconnect: 0.6, self._ask: 3,
            self._serve: 1.5, self._doom: 0.02,
        }
        while True:
            for move in self._random.choices(list(moves), list(moves.values()), k=100):
                connection = self._random.choice(self._connections)
                yield from move(connection)
                if connection.in_transaction and self._random.random() < 0.12:
                    yield from self._end(connection)

    def _texts(self, connection: int, template: str, table: Table | None = None) -> Iterator[Send]:
        sql, parameters = self._writer.write(template, table)
        for line in sql.split("\n"):
            count = line.count("?")
            yield Send(connection, Statement(line, parameters[:count]))
            parameters = parameters[count:]

    def _set_up(self) -> Iterator[Step]:
        tables = self._writer.tables
        yield Connect(OWNER, "app")
        yield from (Send(OWNER, Statement(sql)) for sql in self._dialect.reset)
        for table in tables:
            yield from self._texts(OWNER, "{table}\n{namesake}", table)
            for schema in ("{home}", "depot"):
                rows = (f"({literal(self._writer.key(table, n))}, {literal(self._writer.key(table.parent, 5 - n))}, "
                        "{tag!}, {n!})" for n in range(1, 5))
                yield from self._texts(OWNER, f"INSERT INTO {schema}.{{T}} ({COLUMNS}) VALUES {', '.join(rows)}", table)
        for table in tables:
            yield from self._texts(OWNER, "\n".join(self._dialect.setup), table)
        for table in tables[:-1] * 3:
            yield from self._texts(OWNER, "{feature}", table)
        yield Connect(DIRECT, "app")
        for connection in self._connections:
            yield from self._reconnect(connection)

    def _may_lock(self, connection: Connection) -> bool:
        if self._locker not in (None, connection):
            return False
        self._locker = connection if connection.in_transaction else None
        return True

    def _may_begin(self) -> bool:
        return sum(each.in_transaction for each in self._connections) < self._options.transactions

    def _form(self, connection: Connection) -> bool:
        return connection.prepared != (self._random.random() < 0.05)

    def _read(self, connection: Connection) -> Iterator[Send]:
        if connection.in_transaction and connection.serializable and not self._may_lock(connection):
            return
        place = int(WORKING_SET * self._random.random() ** 2)
        if self._random.random() < 0.02:
            self._reads[place] = self._writer.write("{read}")
        yield Send(connection.number, self._reads[place], self._form(connection), is_read=True)
        yield from self._fix_snapshot(connection)

    def _fix_snapshot(self, connection: Connection) -> Iterator[Send]:
        """MySQL takes no snapshot for a read that touches no row, while Cistern takes one at any first read."""
        if connection.in_transaction and connection.lacks_snapshot:
            connection.lacks_snapshot = False
            yield from self._texts(connection.number, "{anchor}")

    def _ask(self, connection: Connection) -> Iterator[Send]:
        if connection.in_transaction and connection.serializable and not self._may_lock(connection):
            return
        yield from self._in_any_form(connection, "{question}")
        yield from self._fix_snapshot(connection)

    def _in_any_form(self, connection: Connection, template: str) -> Iterator[Send]:
        for send in self._noting_level(connection, template):
            may_prepare = ";" not in send.statement.sql and not send.statement.sql.startswith("USE")
            yield Send(send.connection, send.statement, may_prepare and self._form(connection))

    def _serve(self, connection: Connection) -> Iterator[Step]:
        """A request as applications make them, which mostly hits."""
        yield from self._reconnect(connection) if self._random.random() < 0.3 else self._end(connection)
        if not self._may_begin():
            return
        connection.in_transaction = connection.unsettled = True
        yield from self._in_any_form(connection, "{request}")
        for _ in range(self._random.randrange(3)):
            yield from self._read(connection)
        yield from self._end(connection)

    def _doom(self, connection: Connection) -> Iterator[Step]:
        if self._options.lag:
            return
        yield from self._end_all()
        yield from self._texts(OWNER, "{make_spare}")
        for _ in range(3):
            yield from self._reconnect(connection)
            yield from self._texts(connection.number, "{use_spare}\n{anchor}")
        yield from self._reconnect(connection)
        yield from self._texts(connection.number, "{use_spare}")
        yield from self._texts(OWNER, "{drop_spare}")
        yield Doomed(Send(connection.number, self._writer.write("{quick_write}")), self._dialect.lost_spare)
        yield from self._reconnect(connection)

    def _write(self, connection: Connection) -> Iterator[Send]:
        if self._may_lock(connection):
            direct = self._random.random() < self._options.direct_writes and not connection.in_transaction
            yield Send(DIRECT if direct else connection.number, self._writer.write("{write}"), self._form(connection))
            # A deadlock, or a statement that commits, ends the transaction.
            connection.lacks_snapshot = self._dialect.readers_lock

    def _noting_level(self, connection: Connection, template: str) -> Iterator[Send]:
        for send in self._texts(connection.number, template):
            if self._dialect.readers_lock and "SERIALIZABLE" in send.statement.sql:
                connection.serializable = True
            connection.lacks_snapshot = self._dialect.readers_lock
            yield send

    def _transact(self, connection: Connection) -> Iterator[Send]:
        if connection.in_transaction:
            yield from self._noting_level(connection, "{inside}")
        elif self._random.random() < 0.5 and self._may_begin():
            connection.in_transaction = True
            yield from self._in_any_form(connection, "{begin}")

    def _end(self, connection: Connection) -> Iterator[Send]:
        if connection.in_transaction:
            yield from self._in_any_form(connection, "{leave}")
        connection.in_transaction = False
        if self._locker is connection:
            self._locker = None

    def _end_all(self) -> Iterator[Send]:
        for connection in self._connections:
            yield from self._end(connection)

    def _set(self, connection: Connection) -> Iterator[Send]:
        if connection.unsettled and self._random.random() < 0.8:
            connection.unsettled = False
            yield from self._texts(connection.number, "{unset}")
        elif self._random.random() < 0.5:
            connection.unsettled = True
            yield from self._in_any_form(connection, "{setting}")

    def _several(self, connection: Connection) -> Iterator[Send]:
        yield from self._end_all()
        yield from self._texts(connection.number, "{several}")
        connection.in_transaction = True  # An error may have cut it short.
        yield from self._end(connection)

    def _pipeline(self, connection: Connection) -> Iterator[Step]:
        if self._options.lag:  # A read that may be late has to be repeated, which a pipeline does not allow.
            return
        moves = self._random.choices([self._read, self._write, self._set, self._transact], [6, 2, 1, 1], k=5)
        yield Pipeline([Send(connection.number, send.statement, is_read=send.is_read)
                        for move in moves for send in move(connection)])

    def _race(self, connection: Connection) -> Iterator[Step]:
        yield from self._end_all()
        for number in (connection.number, OWNER):
            yield from self._texts(number, "{greeting}")
        table = self._random.choice(self._writer.tables)
        read, write = (self._writer.write(template, table) for template in ("{slow_read}", "{quick_write}"))
        late = self._random.choice([other for other in self._connections if other is not connection])
        first = Send(connection.number, read, connection.prepared, is_read=True)
        yield Race(first, Send(OWNER, write), Send(late.number, read, connection.prepared, is_read=True))
        yield first

    def _redefine(self, connection: Connection) -> Iterator[Step]:
        yield from self._end_all()
        table = self._random.choice(self._writer.tables[:-1])
        if self._random.random() < 0.6:
            yield from self._texts(OWNER, "{ddl}", table)
            return
        connection.in_transaction = True
        connection.lacks_snapshot = self._dialect.readers_lock
        yield from self._texts(connection.number, "BEGIN\n{ddl}", table)
        for move in self._random.choices([self._read, self._write], k=4):
            yield from move(connection)
        yield from self._end(connection)

    def _reconnect(self, connection: Connection) -> Iterator[Step]:
        yield from self._end(connection)
        connection.serializable = connection.unsettled = False
        yield Connect(connection.number, USERS[connection.number])
        yield from self._texts(connection.number, "{greeting}")
