"""Writers and readers of one counter, on threads, with a record that can be checked against a promise."""

import bisect
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from harness import Client, Endpoint, eventually


class History:
    """Runs inside a `with` block, which fails if any statement did."""

    def __init__(self, table: str, writer: Endpoint, readers: Sequence[Endpoint], write_pause: float = 0.02) -> None:
        self.read = f"SELECT stock FROM {table} WHERE id = 1"
        self._write = f"UPDATE {table} SET stock = ? WHERE id = 1"
        self._write_pause = write_pause
        self._writer = writer.connect()
        self._readers = [reader.connect() for reader in readers]
        self._first = int(str(self._writer.value(self.read)))
        self._acknowledged: list[float] = []  # When each value after the first was.
        self._reads: list[tuple[float, int]] = []  # When each began, and what it gave.
        self._done = threading.Event()

    def __enter__(self) -> Self:
        self._threads = ThreadPoolExecutor(1 + len(self._readers))
        self._jobs = [self._threads.submit(self._repeat, self._write_once, self._writer, self._write_pause),
                      *(self._threads.submit(self._repeat, self._read_once, each, 0.001) for each in self._readers)]
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._threads.shutdown()
        for job in self._jobs:
            job.result()

    def let_writes_pass(self, count: int = 10) -> None:
        wanted = len(self._acknowledged) + count
        eventually(lambda: len(self._acknowledged) >= wanted or self._jobs[0].done(), f"{count} more writes")

    def stale_reads(self, lag: float = 0) -> list[tuple[float, int]]:
        """Those that missed a write acknowledged more than `lag` seconds before they began."""
        assert self._reads and self._acknowledged
        return [(began, value) for began, value in self._reads
                if value - self._first < bisect.bisect_left(self._acknowledged, began - lag)]

    def _repeat(self, step: Callable[[Client], None], client: Client, pause: float) -> None:
        while not self._done.wait(pause):
            step(client)

    def _write_once(self, client: Client) -> None:
        client.run(self._write, self._first + len(self._acknowledged) + 1)
        self._acknowledged.append(time.monotonic())

    def _read_once(self, client: Client) -> None:
        self._reads.append((time.monotonic(), int(str(client.value(self.read)))))
