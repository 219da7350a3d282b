"""After each write, sends every read through Cistern and direct, and compares."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from differential.rig import SERVER_OPTIONS
from harness import SERVERS, Cistern, Client, DatabaseError, eventually
from harness.client import Row, fill_placeholders, literal

from .draw import Draw, Statement
from .reads import draw_reads
from .schemas import draw_schema
from .writes import draw_rows, draw_write

READS, WRITES = 60, 100  # In each round.
BARRIER = "SELECT n FROM barrier"

Answer = list[Row] | str  # Or an error's code.


@dataclass(frozen=True)
class Options:
    seed: int = 1
    pairs: int = 12_000
    first_round: int = 0
    feed: bool = False


@dataclass
class Tally:
    pairs: int = 0
    changed: int = 0
    evicted: int = 0

    def __str__(self) -> str:
        needless = self.evicted - self.changed
        return (f"{self.pairs:,} pairs; {self.changed:,} answers changed, and {needless:,} more were evicted"
                f" ({needless / max(self.pairs - self.changed, 1):.1%} of those that did not change)")


class Stale(AssertionError):
    """Cistern's answer was not the database's."""


def text_of(statement: Statement) -> str:
    return fill_placeholders(statement[0], [literal(value) for value in statement[1]])


def ask(clients: Sequence[Client], read: Statement, prepared: bool) -> list[Answer]:
    for client in clients:
        client.prepared = prepared
        client.send(read[0], *read[1])
    answers: list[Answer] = []
    for client in clients:
        try:
            rows = client.receive().rows
            is_ordered = " ORDER BY " in read[0].rpartition(")")[2]
            answers.append(rows if is_ordered else sorted(rows, key=repr))
        except DatabaseError as error:
            answers.append(error.code)
    return answers


class Round:
    """One schema, in a database of its own."""

    def __init__(self, proxy: Cistern, options: Options, number: int, database: str) -> None:
        self._proxy = proxy
        self._options = options
        self._number = number
        self._draw = Draw(proxy.engine, f"{options.seed} {number}")
        self._direct = proxy.server.connect(database=database)
        self._log = [*draw_schema(self._draw), "CREATE TABLE barrier (n int PRIMARY KEY)",
                     "INSERT INTO barrier VALUES (0)"]
        self._direct.script(*self._log)
        self._write(self._direct, draw_rows(self._draw))
        self._answers: dict[tuple[Statement, bool], Answer] = {}
        self._reader = proxy.connect(database=database)
        self._writer = self._direct if options.feed else proxy.connect(database=database)

    def play(self, tally: Tally) -> None:
        eventually(lambda: self._count_misses([((BARRIER, ()), False)]) == 0, "the first hit")
        drawn = dict.fromkeys((read, self._draw.chance(0.5)) for read in draw_reads(self._draw, READS))
        # A server refuses to compare some collations, or warns of it, and such a reply is not cached.
        reads = [each for each in drawn if self._is_valid(*each) and self._count_misses([each, each]) < 2]
        assert len(reads) > READS / 2, "too few reads were cached"
        for _ in range(WRITES):
            self._write(self._writer, draw_write(self._draw))
            if self._options.feed:
                self._wait_for_feed()
            before = dict(self._answers)
            tally.evicted += self._count_misses(reads)
            tally.changed += sum(self._answers[each] != before[each] for each in reads)
            tally.pairs += len(reads)

    def _is_valid(self, read: Statement, prepared: bool) -> bool:
        self._direct.prepared = prepared
        try:
            self._direct.run(read[0], *read[1])
        except DatabaseError:
            return False
        return True

    def _count_misses(self, reads: Sequence[tuple[Statement, bool]]) -> int:
        before = self._proxy.metrics()["cistern_hits_total"]
        for each in reads:
            self._answers[each] = self._check(*each)
        return len(reads) - round(self._proxy.metrics()["cistern_hits_total"] - before)

    def _write(self, client: Client, statements: list[Statement]) -> None:
        for statement in statements:
            client.prepared = ";" not in statement[0] and self._draw.chance(0.5)
            self._log.append(text_of(statement) + " /* prepared */" * client.prepared)
            with suppress(DatabaseError):
                client.run(statement[0], *statement[1])

    def _wait_for_feed(self) -> None:
        """The feed shows commits in their order. A miss would give the new number without it."""
        eventually(lambda: self._count_misses([((BARRIER, ()), False)]) == 0, "a hit")
        self._direct.script("UPDATE barrier SET n = n + 1")
        wanted = self._direct.value(BARRIER)
        eventually(lambda: self._reader.value(BARRIER) == wanted, "the feed to show a write")

    def _check(self, read: Statement, prepared: bool) -> Answer:
        given, right = ask([self._reader, self._direct], read, prepared)
        if given == right:
            return right
        with tempfile.NamedTemporaryFile("w", prefix="cistern-evictions-", suffix=".sql", delete=False) as file:
            file.write("".join(f"{line};\n" for line in self._log))
        raise Stale("\n".join([
            f"A stale answer in round {self._number}, to {text_of(read)}" + " (prepared)" * prepared,
            f"  through Cistern: {given}", f"  direct: {right}", "The last statements:", *self._log[-4:],
            f"The whole round is in {file.name}. To play it again:",
            f"  scripts/evictions --engine {self._proxy.engine} --seed {self._options.seed}"
            f" --first-round {self._number} --pairs 1" + " --feed" * self._options.feed]))


def run_trial(engine: str, options: Options, progress: Callable[[int, Tally], None] = lambda *_: None) -> Tally:
    """Raises `Stale` at the first wrong answer."""
    settings = SERVER_OPTIONS[engine] | (SERVERS[engine].CHANGE_FEED if options.feed else {})
    tally, number = Tally(), options.first_round
    with SERVERS[engine](settings, statement_log=False) as server:
        while tally.pairs < options.pairs:
            server.create_database(database := f"round{number}")
            flags = ["--threads", "1", "--follow-changes" if options.feed else "--no-follow-changes"]
            with Cistern(server, flags=flags, console=True) as proxy:
                Round(proxy, options, number, database).play(tally)
            server.close_clients()
            server.drop_database(database)
            progress(number, tally)
            number += 1
    return tally
