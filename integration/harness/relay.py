"""A plain TCP relay on loopback, which a test can delay, stall or cut."""

import select
import socket
import threading
import time
from contextlib import suppress
from typing import Self

from .endpoint import Endpoint
from .sockets import free_port


class Relay(Endpoint):
    """Runs inside a `with` block."""

    def __init__(self, target: Endpoint) -> None:
        super().__init__(target.engine, free_port())
        self.target_port = target.port
        self.reply_delay = 0.0  # Seconds for each piece that the target sends.
        self.request_delay = 0.0
        self.flowing = threading.Event()  # While it is clear nothing passes, and every socket stays open.
        self.flowing.set()
        self.refusing = False
        self._sockets: set[socket.socket] = set()

    def __enter__(self) -> Self:
        self._listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.close_clients()
        self.cut()
        self.flowing.set()

    def cut(self) -> None:
        """Breaks the connections that are open now."""
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def forward(self, request: bytes, client: socket.socket, server: socket.socket) -> None:
        time.sleep(self.request_delay)
        server.sendall(request)

    def reply(self, data: bytes, client: socket.socket) -> None:
        if self.reply_delay:
            time.sleep(self.reply_delay)
        client.sendall(data)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            if self.refusing:
                return
            with socket.create_connection(("127.0.0.1", self.target_port)) as server:
                self._sockets |= {client, server}
                try:
                    self._pump(client, server)
                finally:
                    self._sockets -= {client, server}

    def _pump(self, client: socket.socket, server: socket.socket) -> None:
        poller = select.poll()
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            poller.register(each, select.POLLIN)
        while True:
            # Replies go first, so that `forward` never finds an earlier one waiting.
            source = server if server.fileno() in dict(poller.poll()) else client
            data = source.recv(1 << 20)
            self.flowing.wait()
            if source is client and data:
                self.forward(data, client, server)
            elif source is client:
                poller.unregister(client)
                server.shutdown(socket.SHUT_WR)
            elif data:
                self.reply(data, client)
            else:
                return
