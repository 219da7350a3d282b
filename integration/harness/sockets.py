"""Loopback ports, and what the kernel holds for them."""

import itertools
import os
import random
import socket
from contextlib import closing, suppress
from pathlib import Path

from .client import Address, Wire

ESTABLISHED = "01"
# The kernel may offer one port twice before it is used, and gives those from 32768 up to outgoing connections.
# Tests that run side by side each draw from their own share.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
PORTS = range(10_000 + _worker, 32_768, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_unused_ports = itertools.cycle(random.SystemRandom().sample(PORTS, len(PORTS)))


def free_port() -> int:
    for port in itertools.islice(_unused_ports, len(PORTS)):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError(f"no port from {PORTS.start} to {PORTS.stop - 1} is free")


def accepts_connections(address: Address) -> bool:
    try:
        with closing(Wire(address)):
            return True
    except OSError:
        return False


def unread_bytes(local_port: int | None = None, remote_port: int | None = None) -> int:
    """What has arrived on the TCP connections with this local or remote port, and waits for their owner to read it."""
    def last_number(field: str) -> int:
        return int(field.partition(":")[2], 16)

    connections = (line.split()[1:5] for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return sum(last_number(queues) for local, remote, state, queues in connections
               if state == ESTABLISHED and (last_number(local) == local_port or last_number(remote) == remote_port))
