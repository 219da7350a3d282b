"""Sends each step to both sides, and compares what they answer."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness import Client, DatabaseError, Endpoint, Server
from harness.client import fill_placeholders, literal
from harness.mysql_server import is_mariadb

from .script import DIRECT, Connect, Doomed, Pipeline, Race, Send, Step

# A server reads these anew, under the settings of that moment, whenever it prepares a statement again.
UNSETTLED = ["at > '2020-", *([] if is_mariadb() else ["'red' = 'RED'"])]
READ_MARK = " /* read */"  # By this the servers' logs show how many reads each of them ran.

Answer = str | list[tuple[list[str], Counter[tuple[str | None, ...]], int]]  # An error's code, or the results.


@dataclass
class Tally:
    statements: int = 0
    reads: int = 0
    hits: int = 0
    deferred_failures: int = 0
    errors: Counter[str] = field(default_factory=Counter)  # That both sides gave, by code.

    def __str__(self) -> str:
        return (f"{self.statements:,} statements, {self.errors.total():,} of them errors on both sides; "
                f"{self.reads:,} reads, {self.hits:,} hits ({self.hits / max(self.reads, 1):.1%}); "
                f"{self.deferred_failures:,} deferred statements failed")


class Difference(AssertionError):
    """Cistern's answer was not the database's."""


def describe(step: Step) -> str:
    match step:
        case Connect():
            return f"{step.connection}: connects as {step.user}"
        case Pipeline():
            return "\n".join(f"{describe(send)}  -- pipelined" for send in step.sends)
        case Doomed():
            return f"{describe(step.write)}  -- behind a setting that can no longer be made"
        case Race():
            return "\n".join(f"{describe(send)}  -- racing" for send in (step.read, step.write, step.late_read))
    sql, parameters = step.statement
    if step.prepared:
        return f"{step.connection}: {sql}  -- prepared, with {list(parameters)}"
    return f"{step.connection}: {fill_placeholders(sql, [literal(value) for value in parameters])}"


def show(answer: Answer) -> str:
    if isinstance(answer, str):
        return f"error {answer}"
    return "; ".join(f"{columns} {list(rows.elements())}" if columns else f"{affected} rows affected"
                     for columns, rows, affected in answer)


def code_of(error: DatabaseError) -> str:
    """A pooled client whose temporary objects are all gone may have no temporary schema either."""
    return "42883" if error.code == "3F000" and '"pg_temp"' in str(error) else error.code


class Side:
    """The connections to one database."""

    def __init__(self, endpoints: Sequence[Endpoint], database: Server) -> None:
        self._endpoints = endpoints
        self.database = database
        self._clients: dict[int, Client] = {}
        self._refused: dict[int, str] = {}

    def connect(self, step: Connect) -> None:
        if step.connection in self._clients:
            self._clients[step.connection].close()
        endpoint = self._endpoints[step.connection % len(self._endpoints)]
        self._clients[step.connection] = (self.database if step.connection == DIRECT else endpoint).connect(step.user)

    def send(self, send: Send) -> None:
        client = self._clients[send.connection]
        client.prepared = send.prepared
        try:
            client.send(send.statement.sql + (READ_MARK if send.is_read else ""), *send.statement.parameters)
        except DatabaseError as error:  # From preparing it.
            self._refused[send.connection] = code_of(error)

    def receive(self, send: Send) -> Answer:
        if send.connection in self._refused:
            return self._refused.pop(send.connection)
        try:
            return [(result.columns, Counter(result.rows), result.affected)
                    for result in self._clients[send.connection].receive_all()]
        except DatabaseError as error:
            return code_of(error)
        except OSError as error:
            raise Difference(f"{describe(send)}\n  got no answer: {error!r}") from error

    def told(self, send: Send) -> object:
        return self._clients[send.connection].told()

    def run(self, send: Send) -> Answer:
        self.send(send)
        return self.receive(send)

    def close(self) -> None:
        for endpoint in (*self._endpoints, self.database):
            endpoint.close_clients()


class Player:
    def __init__(self, subject: Side, reference: Side, tally: Tally, lag: float) -> None:
        self._subject = subject
        self._reference = reference
        self._tally = tally
        self._lag = lag
        self._last_change = 0.0
        self.extra_reference_reads = 0

    def play(self, step: Step) -> None:
        match step:
            case Send():
                self._together([step])
            case Pipeline():
                self._together(step.sends)
            case Race():
                self._race(step)
            case Doomed():
                self._doomed(step)
            case Connect():
                self._subject.connect(step)
                self._reference.connect(step)

    def _together(self, sends: Sequence[Send]) -> None:
        log = self._subject.database.watch()
        for send in sends:
            self._subject.send(send)
            self._reference.send(send)
        for send in sends:
            answer, expected = self._subject.receive(send), self._reference.receive(send)
            # Twins prepare again at different times, so here it is enough that the answer is the server's own.
            unsettled = send.prepared and answer != expected and any(
                text in send.statement.sql and log.runs(text) for text in UNSETTLED)
            self._compare(send, answer, answer if unsettled else expected)
        if sends and (told := self._subject.told(sends[-1])) != (true := self._reference.told(sends[-1])):
            raise Difference(f"{describe(sends[-1])}\n  Cistern reports: {told}\n  direct:          {true}")

    def _doomed(self, step: Doomed) -> None:
        answer = self._subject.run(step.write)
        if answer in step.codes:
            # The twin is not sent the write, so later reads show whether it ran.
            self._tally.deferred_failures += 1
        else:
            self._compare(step.write, answer, self._reference.run(step.write))

    def _race(self, race: Race) -> None:
        before, written, late, after = map(self._reference.run, (race.read, race.write, race.late_read, race.read))
        self.extra_reference_reads += 1
        self._subject.send(race.read)
        self._compare(race.write, self._subject.run(race.write), written)
        self._compare(race.late_read, self._subject.run(race.late_read), late)
        answer = self._subject.receive(race.read)
        self._compare(race.read, answer, before if answer == before else after)

    def _compare(self, send: Send, answer: Answer, expected: Answer) -> None:
        self._tally.statements += 1
        self._tally.reads += send.is_read
        if isinstance(expected, str):
            self._tally.errors[expected] += 1
        if not send.is_read:
            self._last_change = time.monotonic()
        elif answer != expected and self._lag:
            answer = self._await(send, expected)
        if answer != expected:
            raise Difference(f"{describe(send)}\n  through Cistern: {show(answer)}\n"
                             f"  direct:          {show(expected)}")

    def _await(self, send: Send, expected: Answer) -> Answer:
        while True:
            overdue = time.monotonic() > self._last_change + self._lag
            if (answer := self._subject.run(send)) == expected or overdue:
                return answer
            time.sleep(0.002)
