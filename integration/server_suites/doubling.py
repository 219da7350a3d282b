"""The suites seldom repeat a read, so this relay does: the client gets the second answer, which may be a hit."""

import re
import socket

from harness.relay import Relay

READ = re.compile(rb"(?:\s|\(|--[^\n]*\n|/\*[^!].*?\*/)*+(?:select|with|table|values)\b[^;]*+;?\s*\0?", re.I | re.S)
# A routine with side effects that this misses runs twice on both sides, so the comparison holds.
SIDE_EFFECT = re.compile(
    rb"\b(?:into|insert|update|delete|nextval|setval|next\s+value|lo_\w+|lo(?:read|write)|pg_\w*(?:lock|sleep|reset)\w*"
    rb"|\w+_lock|sleep|benchmark|found_rows|row_count|(?:warning|error)_count)\b|:=", re.I)


def receive(server: socket.socket, size: int) -> bytes:
    data = server.recv(size, socket.MSG_WAITALL) if size else b""
    if len(data) < size:
        raise ConnectionResetError
    return data


def postgres_failure(server: socket.socket) -> bytes | None:
    """Reads one reply, and returns it if it is an error."""
    messages: list[bytes] = []
    while not messages or messages[-1][:1] != b"Z":
        header = receive(server, 5)
        messages.append(header + receive(server, int.from_bytes(header[1:]) - 4))
    return b"".join(messages) if any(message[:1] == b"E" for message in messages) else None


def mysql_failure(server: socket.socket) -> bytes | None:
    """The same, for a client that takes an EOF packet after the columns and another after the rows."""
    packets: list[bytes] = []
    ends = 0
    while ends < 2:
        header = receive(server, 4)
        payload = receive(server, int.from_bytes(header[:3], "little"))
        packets.append(header + payload)
        if payload[:1] == b"\xff" or (payload[:1] == b"\0" and len(packets) == 1):
            return b"".join(packets)
        ends += payload[:1] == b"\xfe" and len(payload) < 9
    return None


class DoublingRelay(Relay):
    def forward(self, request: bytes, client: socket.socket, server: socket.socket) -> None:
        server.sendall(request)
        if not (self._is_one_query(request) and READ.fullmatch(request, 5)) or SIDE_EFFECT.search(request, 5):
            return
        if failure := (postgres_failure if self.engine == "postgres" else mysql_failure)(server):
            client.sendall(failure)
        else:
            server.sendall(request)

    def _is_one_query(self, request: bytes) -> bool:
        if self.engine == "postgres":
            return request[:1] == b"Q" and int.from_bytes(request[1:5]) == len(request) - 1
        return request[3:5] == b"\0\3" and int.from_bytes(request[:3], "little") == len(request) - 4
