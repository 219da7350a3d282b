"""Throwaway Redis servers: lone ones, sentinels and clusters. CISTERN_TEST_REDIS can name another program."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import redis

from .endpoint import Endpoint
from .processes import Process, eventually, scratch_directory
from .sockets import accepts_connections, free_port


class RedisServer(Endpoint):
    """Runs inside a `with` block. `settings` are lines of redis.conf."""

    process: Process

    def __init__(self, *settings: str, sentinel: bool = False) -> None:
        super().__init__("redis", free_port())
        self._settings = [f"port {self.port}", "bind 127.0.0.1", *([] if sentinel else ['save ""']), *settings]
        self._mode = ["--sentinel"] if sentinel else []
        self._client = redis.Redis("127.0.0.1", self.port, socket_timeout=30)
        self._client.response_callbacks.clear()

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        self._directory = self._cleanup.enter_context(scratch_directory())
        (self._directory / "redis.conf").write_text("\n".join(self._settings) + "\n")
        self.start()
        self._cleanup.callback(self.stop)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        program = os.environ.get("CISTERN_TEST_REDIS", "redis-server")
        self.process = Process([program, self._directory / "redis.conf", *self._mode], self._directory / "log")
        self.process.wait_until(lambda: accepts_connections(self.port), "Redis to listen")

    def disconnect(self) -> None:
        self._client.connection_pool.disconnect()

    def stop(self) -> None:
        self.disconnect()
        self.process.stop()

    def url(self, user: str = "", database: str = "0") -> str:
        return f"redis://127.0.0.1:{self.port}/{database}"

    def call(self, *words: str | bytes | int) -> Any:
        return self._client.execute_command(*words)

    def info(self, section: str) -> dict[str, str]:
        return dict(line.split(":", 1) for line in self.call("INFO", section).decode().splitlines() if ":" in line)

    def calls(self, *commands: str) -> int:
        """How often it has run these, inside scripts too."""
        stats = self.info("commandstats")
        return sum(int(stats.get(f"cmdstat_{name}", "calls=0").split(",")[0].split("=")[1]) for name in commands)


@contextmanager
def redis_cluster() -> Iterator[list[RedisServer]]:
    """Two masters, with half of the slots each."""
    buses = [free_port(), free_port()]
    with ExitStack() as running:
        nodes = [running.enter_context(RedisServer("cluster-enabled yes", f"cluster-port {bus}")) for bus in buses]
        for number, node in enumerate(nodes):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            node.call("CLUSTER", "ADDSLOTSRANGE", number * 8192, number * 8192 + 8191)
        nodes[0].call("CLUSTER", "MEET", "127.0.0.1", nodes[1].port, buses[1])
        eventually(lambda: all(b"cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes), "the cluster")
        yield nodes
