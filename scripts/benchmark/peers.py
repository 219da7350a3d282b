"""What Cistern is measured beside: the floor, PgBouncer and Pgpool-II."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness import PASSWORD, Endpoint, Process, Server, free_port, run, scratch_directory
from harness import mysql_packets as my
from harness import postgres_messages as pg
from harness.mysql_client import NATIVE_PASSWORD, USUAL_CAPABILITIES
from harness.processes import Command, unprivileged
from harness.sockets import accepts_connections

from .measure import CLIENTS

ROW = b"x" * 120

# Given a server, a directory and a port, it writes a program's files there and returns its command.
Recipe = Callable[[Server, Path, int], Command]


class Foreign(NamedTuple):
    """A process that somebody else started."""

    pid: int


class Peer(Endpoint):
    process: Process | Foreign


def already_running(server: Server, port: int, pid: int) -> Peer:
    peer = Peer(server.engine, port)
    peer.process = Foreign(pid)
    return peer


@contextmanager
def running(server: Server, prepare: Recipe) -> Iterator[Peer]:
    peer = Peer(server.engine, free_port())
    with scratch_directory() as directory:
        peer.process = Process(prepare(server, directory, peer.port), directory / "log")
        try:
            peer.process.wait_until(lambda: accepts_connections(peer.port), "a peer to listen")
            yield peer
        finally:
            peer.process.stop()


def postgres_replies() -> tuple[bytes, bytes, bytes]:
    ready = pg.frame("Z", b"I")
    login = pg.frame("R", bytes(4)) + pg.frame("S", pg.strings("server_version", "15.0")) + ready
    column = pg.frame("T", b"\0\1c\0" + struct.pack("!IHIhiH", 0, 0, 25, -1, -1, 0))
    row = pg.frame("D", b"\0\1" + len(ROW).to_bytes(4) + ROW)
    return b"", login, column + row + pg.frame("C", pg.strings("SELECT 1")) + ready


def mysql_replies() -> tuple[bytes, bytes, bytes]:
    status, (high, low) = my.Status.AUTOCOMMIT, divmod(int(USUAL_CAPABILITIES), 1 << 16)
    offer = struct.pack("<I8sxHBHHB10x12sx", 1, b"n" * 8, low, my.UTF8MB4, status, high, 21, b"n" * 12)
    greeting = b"\x0a8.0.0\0" + offer + NATIVE_PASSWORD + b"\0"
    names = b"".join(map(my.with_length, [b"def", b"shop", b"sbtest1", b"sbtest1", b"c", b"c"]))
    column = names + struct.pack("<BHIBHB2x", 12, my.UTF8MB4, 480, my.VAR_STRING, 0, 0)
    end = struct.pack("<BHH", 0xFE, 0, status)
    packets = [b"\1", column, end, my.with_length(ROW), end]
    result = b"".join(my.frame(packet, number) for number, packet in enumerate(packets, 1))
    return my.frame(greeting, 0), my.frame(struct.pack("<3xHH", status, 0), 2), result


def floor(server: Server, directory: Path, port: int) -> Command:
    run(["g++", "-std=c++20", "-O2", Path(__file__).with_name("floor.cpp"), "-o", directory / "floor"])
    files = [directory / name for name in ("greeting", "login", "query")]
    for file, reply in zip(files, postgres_replies() if server.engine == "postgres" else mysql_replies()):
        file.write_bytes(reply)
    return [directory / "floor", port, *files]


def write_settings(file: Path, text: str) -> Path:
    file.write_text("\n".join(line.strip() for line in text.splitlines()))
    file.chmod(0o644)
    return file


def pgbouncer(server: Server, directory: Path, port: int) -> Command:
    users = write_settings(directory / "users", f'"app" "{PASSWORD}"\n\n')
    settings = write_settings(directory / "pgbouncer.ini", f"""
        [databases]
        shop = host=127.0.0.1 port={server.port}
        [pgbouncer]
        listen_addr = 127.0.0.1
        listen_port = {port}
        unix_socket_dir =
        pool_mode = transaction
        auth_type = scram-sha-256
        auth_file = {users}
    """)
    return unprivileged(["/usr/sbin/pgbouncer", settings])


def pgpool(server: Server, directory: Path, port: int) -> Command:
    settings = write_settings(directory / "pgpool.conf", f"""
        backend_clustering_mode = 'raw'
        backend_hostname0 = '127.0.0.1'
        backend_port0 = {server.port}
        listen_addresses = '127.0.0.1'
        port = {port}
        pcp_listen_addresses = ''
        socket_dir = '{directory}'
        pcp_socket_dir = '{directory}'
        logdir = '{directory}'
        pid_file_name = '{directory}/pid'
        pool_passwd = ''
        allow_clear_text_frontend_auth = on
        num_init_children = {2 * CLIENTS}
        memory_cache_enabled = on
        memqcache_oiddir = '{directory}/oids'
    """)
    return unprivileged(["/usr/sbin/pgpool", "-n", "-f", settings, "-F", write_settings(directory / "pcp.conf", "")])
