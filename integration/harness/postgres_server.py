"""A throwaway PostgreSQL: the newest that is installed, or the one in CISTERN_TEST_POSTGRES_BIN."""

import os
import re
import signal
from pathlib import Path

from .client import PASSWORD, Client
from .postgres_client import PostgresClient
from .processes import Process, eventually, find_program, run, unprivileged
from .server import Server

# The members of md5_logins and password_logins log in by those methods.
HOST_RULES = """
local all postgres trust
local replication postgres trust
local all all scram-sha-256
host all +md5_logins 127.0.0.1/32 md5
host all +password_logins 127.0.0.1/32 password
host all all 127.0.0.1/32 scram-sha-256
"""


def bin_directory() -> Path:
    if chosen := os.environ.get("CISTERN_TEST_POSTGRES_BIN"):
        return Path(chosen).resolve()
    installed = list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    installed += Path("/usr").glob("pgsql-*/bin/initdb")
    if not installed:
        return find_program("initdb").resolve().parent
    return max(installed, key=lambda path: float(path.parts[-3].removeprefix("pgsql-"))).parent


class PostgresServer(Server):
    ENGINE = "postgres"
    LOG_ENTRY = re.compile(r"^> (?:(LOG:  (?:statement|execute (?!fetch from)[^:\n]*): ))?", re.MULTILINE)
    COUNT_CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE usename = ?"
    CHANGE_FEED = {"wal_level": "logical"}
    PAUSE_REPLAY = ["SELECT pg_wal_replay_pause()"]
    RESUME_REPLAY = ["SELECT pg_wal_replay_resume()"]
    PROMOTE = ["SELECT pg_promote()"]

    @property
    def socket_path(self) -> Path:
        return self.directory / f".s.PGSQL.{self.port}"

    def program(self, name: str) -> Path:
        return bin_directory() / name

    def superuser(self, database: str = "postgres") -> Client:
        client = PostgresClient(self.socket_path)
        self._clients.append(client)
        client.login("postgres", database=database)
        return client

    def create_database(self, name: str) -> None:
        self.administer(f"CREATE DATABASE {name} OWNER app")

    def drop_database(self, name: str) -> None:
        self.administer(f"DROP DATABASE {name} WITH (FORCE)")

    def terminate(self, connection_id: int) -> None:
        self.administer(f"SELECT pg_terminate_backend({connection_id})")

    def _initialise(self) -> None:
        data = self.directory / "data"
        if self.source:
            run(unprivileged([self.program("pg_basebackup"), "--no-sync", "--checkpoint=fast", "--write-recovery-conf",
                              "-h", self.source.directory, "-p", self.source.port, "-U", "postgres", "-D", data]))
            return
        run(unprivileged([self.program("initdb"), "--no-sync", "--username=postgres", "--encoding=UTF8",
                          "--locale=C.UTF-8", data]))
        (data / "pg_hba.conf").write_text(HOST_RULES)

    def _spawn(self) -> Process:
        options = {
            "port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": self.directory,
            "fsync": "off", "max_connections": 300, "max_prepared_transactions": 10, "log_line_prefix": "> ",
            "log_statement": "all" if self.statement_log else "none", **self.options,
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        command = unprivileged([self.program("postgres"), "-D", self.directory / "data", *flags])
        return Process(command, self.log_path, signal.SIGQUIT)

    def _create_accounts(self) -> None:
        self.administer(
            "CREATE ROLE md5_logins",
            "CREATE ROLE password_logins",
            *(f"CREATE USER {name} PASSWORD '{PASSWORD}'" for name in ("app", "reader", "monitor")),
            "GRANT pg_monitor TO monitor",
            "ALTER USER monitor REPLICATION",
            "GRANT reader TO app",
        )

    def _follow(self, source: Server) -> None:
        with self.superuser() as client:
            eventually(lambda: client.rows("SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming'"), "streaming")

    def lock_statements(self, table: str) -> list[str]:
        return ["BEGIN", f"LOCK TABLE {table} IN ACCESS EXCLUSIVE MODE"]

    def _blocked_query(self) -> str:
        return "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND usename = 'app'"
