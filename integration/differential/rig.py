"""Two servers that are given the same statements, one of them through Cistern."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import product
from typing import Self

from harness import SERVERS, USERS, Cistern, Endpoint, RedisServer, Server

from . import mysql, postgres
from .player import READ_MARK, Difference, Player, Side, Tally, describe
from .script import Options, Script, Step

DIALECTS = {"postgres": postgres.DIALECT, "mysql": mysql.DIALECT}

# Nothing in the background may change one server's plans or take its locks.
SERVER_OPTIONS: dict[str, dict[str, object]] = {
    "postgres": {"autovacuum": "off", "lock_timeout": "10s", "jit": "off", "synchronous_commit": "off"},
    "mysql": {"innodb-stats-auto-recalc": "OFF", "innodb-stats-persistent": "OFF", "innodb-lock-wait-timeout": 10,
              "lock-wait-timeout": 10, "innodb-file-per-table": "OFF", "innodb-flush-method": "nosync"},
}


class Rig:
    """Runs inside a `with` block:

        with Rig("postgres") as rig:
            fleet = rig.start_fleet(3, ["--threads", "2"])
            print(rig.play(fleet, Options(seed=7, statements=50_000)))

    `server` is the database behind Cistern.
    """

    server: Server

    def __init__(self, engine: str, change_feed: bool = False) -> None:
        self._engine = engine
        self._server_options = SERVERS[engine].CHANGE_FEED if change_feed else {}

    def __enter__(self) -> Self:
        options = SERVER_OPTIONS[self._engine]
        with ExitStack() as cleanup:
            self.server = cleanup.enter_context(SERVERS[self._engine](options | self._server_options))
            self._twin = cleanup.enter_context(SERVERS[self._engine](options))
            if self._engine == "mysql":
                for server, name in product((self.server, self._twin), ("depot", "spare")):
                    server.create_database(name)
            self._cleanup = cleanup.pop_all()
        self._instances = self._cleanup.enter_context(ExitStack())
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start_cistern(self, flags: Sequence[str] = ()) -> Cistern:
        """An instance that caches everything, and ends with the rig or at `stop_instances`."""
        users = USERS if "--pool-size" in flags else None
        return self._instances.enter_context(Cistern(self.server, flags=flags, users=users))

    def start_fleet(self, size: int, flags: Sequence[str] = ()) -> list[Cistern]:
        """Strict instances on a Redis of their own."""
        url = self._instances.enter_context(RedisServer()).url()
        return [self.start_cistern(["--redis", url, "--consistency", "strict", *flags]) for _ in range(size)]

    def stop_instances(self) -> None:
        self._instances.close()

    def play(self, proxies: Sequence[Endpoint], options: Options,
             progress: Callable[[int, Tally], None] = lambda *_: None) -> Tally:
        """Spreads the connections over `proxies`. Raises `Difference` at the first wrong answer."""
        tally, number = Tally(), options.first_round
        while tally.statements < options.statements:
            self._play_round(proxies, options, number, tally)
            progress(number, tally)
            number += 1
        return tally

    def _play_round(self, proxies: Sequence[Endpoint], options: Options, number: int, tally: Tally) -> None:
        subject, reference = Side(proxies, self.server), Side([self._twin], self._twin)
        player = Player(subject, reference, tally, options.lag)
        subject_log, reference_log = self.server.watch(), self._twin.watch()
        played: list[Step] = []
        end = tally.statements + options.round_size
        try:
            for step in Script(DIALECTS[self._engine], options, number).steps():
                played.append(step)
                player.play(step)
                if tally.statements >= end:
                    break
        except Difference as difference:
            raise Difference(self._report(difference, played, options, number)) from None
        finally:
            subject.close()
            reference.close()
        tally.hits += reference_log.runs(READ_MARK) - player.extra_reference_reads - subject_log.runs(READ_MARK)

    def _report(self, difference: Difference, played: list[Step], options: Options, number: int) -> str:
        lines = "\n".join(map(describe, played)).split("\n")
        with tempfile.NamedTemporaryFile("w", prefix="cistern-differential-", suffix=".log", delete=False) as file:
            file.write("\n".join(lines) + "\n")
        changes = [line for line in lines[-400:] if not line.partition(" ")[2].startswith("SELECT")]
        return "\n".join([
            f"A difference at step {len(played)} of round {number}, on connection {difference}",
            "The last statements other than SELECT:", *(f"  {line}" for line in changes[-12:]),
            f"The whole round is in {file.name}. To play it again:",
            f"  scripts/differential --engine {self._engine} --seed {options.seed} --first-round {number} "
            f"--round-size {options.round_size} --transactions {options.transactions} --statements 1",
        ])
