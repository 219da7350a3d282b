"""PostgreSQL as providers run it: behind a pooler or a proxy, with functions withheld, or in an old encoding."""

import signal
import struct
import subprocess

import pytest

from harness import PASSWORD, Cistern, Endpoint, PostgresServer, Process, cistern_binary, eventually, free_port
from harness.processes import find_program, scratch_directory, unprivileged
from harness.relay import Relay
from harness.sockets import accepts_connections

pytestmark = pytest.mark.only("postgres")


def check(url):
    done = subprocess.run([cistern_binary(), "check", "--backend", url], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_a_url_with_libpqs_options_works(server, start_cistern, apple):
    options = "connect_timeout=5&application_name=web&options=-c%20work_mem%3D5MB&target_session_attrs=read-write"
    proxy = start_cistern(backend=f"{server.url('monitor')}?{options}&channel_binding=prefer&pgbouncer=true")
    proxy.warm(proxy.connect(), apple)
    status, said = check(f"{server.url('monitor')}?options=-c%20no_such_setting%3D1")
    assert status != 0 and "no_such_setting" in said


@pytest.mark.parametrize("ignored", ["", "options"], ids=["strict", "lenient"])
def test_a_pooler_behind_cistern_is_refused_with_the_cure(server, start_cistern, apple, ignored):
    pooler = Endpoint("postgres", free_port())
    with scratch_directory() as directory:
        (directory / "users").write_text(f'"app" "{PASSWORD}"\n"monitor" "{PASSWORD}"\n')
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {pooler.port}\nunix_socket_dir =\npool_mode = transaction\nauth_type = scram-sha-256\n"
            f"auth_file = {directory}/users\nignore_startup_parameters = {ignored}\n")
        command = unprivileged([find_program("pgbouncer"), directory / "pgbouncer.ini"])
        process = Process(command, directory / "log", signal.SIGKILL)  # From 1.23, SIGTERM waits for its clients.
        try:
            process.wait_until(lambda: accepts_connections(pooler.port), "PgBouncer to listen")
            log = server.watch()
            status, said = check(pooler.url("monitor"))
            assert status != 0 and "connection pooler" in said and "--pool-size" in said
            proxy = start_cistern(backend=pooler.url("monitor"))
            eventually(lambda: "connection pooler" in proxy.process.output(), "the cause in the log")
            assert proxy.runs(proxy.connect(), apple, times=3) == 3
            assert log.runs("SET search_path") + log.runs("advisory") == 0
        finally:
            process.stop()


class RenumberingRelay(Relay):
    """Gives each client a process id of its own making, as a provider's proxy does."""

    def reply(self, data, client):
        before, key, after = data.partition(b"K\0\0\0\x0c")
        super().reply(before + key + struct.pack(">I", 7) + after[4:] if key else data, client)


def test_a_broken_commit_is_held_though_its_process_id_is_made_up(server, start_cistern, table, apple):
    with RenumberingRelay(server) as relay:
        proxy = start_cistern(backend=relay.url("monitor"))
        reader, writer, blocker = proxy.connect(), proxy.connect(), server.connect()
        proxy.warm(reader, apple)
        blocker.script("BEGIN", f"{apple} FOR UPDATE")
        writer.send(f"UPDATE {table} SET name = 'quince' WHERE id = 1")
        server.wait_for_blocked()
        relay.cut()
        reader, log = eventually(proxy.try_connect, "a new connection"), server.watch()
        eventually(lambda: reader.value(apple) and log.runs("RowExclusiveLock") >= 7, "several lists of processes")
        assert proxy.runs(reader, apple, times=3) == 3
        blocker.run("COMMIT")
        assert proxy.warm(reader, apple).rows == [("quince",)]


def test_the_writable_host_is_found_without_wal_positions():
    with PostgresServer() as server:
        with server.superuser() as root:
            root.run("REVOKE EXECUTE ON FUNCTION pg_current_wal_insert_lsn() FROM PUBLIC")
        backend = server.url("monitor", "postgres").replace("@", f"@127.0.0.1:{free_port()},")
        with Cistern(server, backend=backend, console=True) as proxy:
            assert proxy.connect().value("SELECT 1") == "1"
            assert proxy.admin().rows("SELECT role FROM hosts WHERE up") == [("primary",)]


def test_a_byte_that_is_no_utf8_does_not_fail_the_catalog(server, start_cistern):
    server.administer("CREATE DATABASE legacy OWNER app TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'")
    try:
        server.connect(database="legacy").script(
            "CREATE TABLE item (id int)", "INSERT INTO item VALUES (1)",
            r"DO $$ BEGIN EXECUTE E'CREATE FUNCTION f() RETURNS int LANGUAGE sql AS \'SELECT 1 -- caf\xe9\''; END $$")
        proxy = start_cistern()
        assert proxy.warm(proxy.connect(database="legacy"), "SELECT id FROM item").rows == [("1",)]
    finally:
        server.drop_database("legacy")
