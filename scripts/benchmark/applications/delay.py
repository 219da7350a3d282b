"""A program that relays TCP on loopback, holds back the server's bytes as a network would, and records all traffic.

Arguments: the port to listen on, the server's port, the seconds to hold, and the file to record in. It holds nothing
until SIGUSR1, and nothing after SIGUSR2. A client cannot tell a delay on the way back from half of it each way.
"""

import heapq
import itertools
import select
import signal
import socket
import struct
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

# Before each piece in the record: its connection, whether the server sent it, whether the delay was on, and its size.
HEADER = struct.Struct("<I??I")


@dataclass
class Link:
    number: int
    client: socket.socket
    server: socket.socket
    last_due: float = 0.0


class Delay:
    def __init__(self, port: int, server_port: int, hold: float, record: BinaryIO) -> None:
        self.on = False
        self._server_port, self._hold, self._record = server_port, hold, record
        self._listener = socket.create_server(("127.0.0.1", port))
        self._links: dict[socket.socket, Link] = {}  # By each socket that may yet have something to read.
        self._held: list[tuple[float, int, Link, bytes]] = []
        self._serial = itertools.count()

    def step(self) -> None:
        # Unlike poll and epoll, select takes a timeout finer than a millisecond.
        timeout = max(0, self._held[0][0] - time.monotonic()) if self._held else 0.1
        for source in select.select([self._listener, *self._links], [], [], timeout)[0]:
            if source is self._listener:
                self._accept()
            else:
                self._take(source)
        while self._held and self._held[0][0] <= time.monotonic():
            self._deliver(*heapq.heappop(self._held)[2:])

    def _accept(self) -> None:
        link = Link(next(self._serial), self._listener.accept()[0], socket.socket())
        link.server.connect(("127.0.0.1", self._server_port))
        for end in (link.client, link.server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._links[end] = link

    def _take(self, source: socket.socket) -> None:
        link, data, now = self._links[source], b"", time.monotonic()
        with suppress(ConnectionError):
            data = source.recv(1 << 16)
        if source is link.server:
            trips = 1 if link.last_due else 2  # The first reply also pays for TCP's handshake.
            link.last_due = max(link.last_due, now + self.on * trips * self._hold)
            heapq.heappush(self._held, (link.last_due, next(self._serial), link, data))
        else:
            with suppress(OSError):
                link.server.sendall(data) if data else link.server.shutdown(socket.SHUT_WR)
        if data:
            self._record.write(HEADER.pack(link.number, source is link.server, self.on, len(data)) + data)
        else:
            del self._links[source]

    def _deliver(self, link: Link, data: bytes) -> None:
        if data:
            with suppress(ConnectionError):
                link.client.sendall(data)
        else:
            self._links.pop(link.client, None)
            link.client.close()
            link.server.close()


def main(port: str, server_port: str, hold: str, path: str) -> None:
    stopping: list[int] = []
    with open(path, "wb", buffering=1 << 20) as record:
        signal.signal(signal.SIGTERM, lambda number, _: stopping.append(number))
        for switch in (signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(switch, lambda number, _: setattr(delay, "on", number == signal.SIGUSR1))
        delay = Delay(int(port), int(server_port), float(hold), record)
        while not stopping:
            delay.step()


if __name__ == "__main__":
    main(*sys.argv[1:])
