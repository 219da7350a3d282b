"""What the throwaway servers of both engines share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import ClassVar, Self, TypeVar

from .client import Client, DatabaseError
from .endpoint import Endpoint
from .processes import Process, eventually, scratch_directory
from .sockets import free_port

T = TypeVar("T")


class StatementLog:
    """The database's own record of what it ran since this object was made, so that no proxy has to be believed."""

    def __init__(self, path: Path, entry: re.Pattern[str]) -> None:
        self._path = path
        self._entry = entry
        self._start = path.stat().st_size

    def statements(self) -> list[str]:
        with self._path.open("rb") as file:
            file.seek(self._start)
            _, *parts = self._entry.split(file.read().decode(errors="replace"))
        return [text.strip() for executed, text in zip(parts[::2], parts[1::2]) if executed]

    def runs(self, fragment: str) -> int:
        """How many executions had `fragment` in their text. Preparing is not executing."""
        return sum(fragment in statement for statement in self.statements())


class Server(Endpoint, ABC):
    """Runs inside a `with` block. It has the database `shop` and the accounts app (its owner), reader and monitor."""

    ENGINE: ClassVar[str]
    LOG_ENTRY: ClassVar[re.Pattern[str]]  # The start of a log entry. Its one group matches if that is an execution.

    COUNT_CONNECTIONS: ClassVar[str]
    CHANGE_FEED: ClassVar[dict[str, object]]  # The options that --follow-changes needs.
    # What a replica's superuser says for each.
    PAUSE_REPLAY: ClassVar[list[str]]
    RESUME_REPLAY: ClassVar[list[str]]
    PROMOTE: ClassVar[list[str]]

    directory: Path
    process: Process

    def __init__(self, options: Mapping[str, object] | None = None, statement_log: bool = True,
                 source: "Server | None" = None) -> None:
        super().__init__(self.ENGINE, free_port())
        self.options = dict(options or {})
        self.statement_log = statement_log
        self.source = source

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self.directory = cleanup.enter_context(scratch_directory())
            self._initialise()
            self.start()
            cleanup.callback(self.stop)
            if self.source:
                self._follow(self.source)
            else:
                self._create_accounts()
                self.create_database("shop")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        self.process = self._spawn()
        self.process.wait_until(self._accepts_logins, f"{self.engine} to start")

    def stop(self) -> None:
        """Stops abruptly. `start` brings the server back on the same port, with its data."""
        self.process.stop()
        self.close_clients()

    @contextmanager
    def down(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _accepts_logins(self) -> bool:
        try:
            self.administer()
        except (OSError, DatabaseError):
            return False
        return True

    def administer(self, *statements: str) -> None:
        with self.superuser() as client:
            client.script(*statements)

    def watch(self) -> StatementLog:
        assert self.statement_log, "this server was started without a statement log"
        return StatementLog(self.log_path, self.LOG_ENTRY)

    def until_hit(self, read: Callable[[], T], fragment: str) -> T:
        """Repeats `read` until the database runs no statement with `fragment` for it, and returns that answer."""
        def attempt() -> list[T]:
            log = self.watch()
            answer = read()
            return [] if log.runs(fragment) else [answer]

        return eventually(attempt, f"a hit on {fragment!r}", timeout=10)[0]

    @contextmanager
    def locked(self, table: str) -> Iterator[None]:
        """Keeps every read of `table` waiting."""
        with self.connect() as holder:
            holder.script(*self.lock_statements(table))
            yield

    def wait_for_blocked(self, count: int = 1) -> list[int]:
        """Waits until exactly `count` of app's connections wait for a table lock, and returns their ids."""
        with self.superuser() as client:
            def probe() -> list[list[int]]:
                ids = [int(str(row[0])) for row in client.rows(self._blocked_query())]
                return [ids] if len(ids) == count else []

            return eventually(probe, f"{count} blocked connections")[0]

    def connections(self, user: str = "app") -> int:
        with self.superuser() as client:
            return int(str(client.value(self.COUNT_CONNECTIONS, user)))

    @contextmanager
    def replica(self) -> Iterator[Self]:
        """A server that follows this one."""
        with type(self)(self.options, source=self) as started:
            yield started

    @property
    def log_path(self) -> Path:
        return self.directory / "statements.log"

    @property
    @abstractmethod
    def socket_path(self) -> Path: ...

    @abstractmethod
    def program(self, name: str) -> Path:
        """One of the programs that came with this server."""

    @abstractmethod
    def superuser(self) -> Client: ...

    @abstractmethod
    def create_database(self, name: str) -> None:
        """Makes a database that app owns."""

    @abstractmethod
    def drop_database(self, name: str) -> None: ...

    @abstractmethod
    def terminate(self, connection_id: int) -> None: ...

    @abstractmethod
    def _initialise(self) -> None: ...

    @abstractmethod
    def _spawn(self) -> Process: ...

    @abstractmethod
    def _create_accounts(self) -> None: ...

    @abstractmethod
    def _follow(self, source: "Server") -> None: ...

    @abstractmethod
    def lock_statements(self, table: str) -> list[str]: ...

    @abstractmethod
    def _blocked_query(self) -> str: ...
