"""Loopback ports, and what the kernel holds for them."""

import socket
from contextlib import closing
from pathlib import Path

from .client import Address, Wire

ESTABLISHED = "01"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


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
