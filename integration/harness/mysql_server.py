"""A throwaway MariaDB or MySQL: the one that is installed, or the one in CISTERN_TEST_MYSQL_BIN."""

import os
import re
import signal
from functools import cache
from pathlib import Path

from .certificates import Authority
from .client import PASSWORD, Client
from .mysql_client import NATIVE_PASSWORD, MySQLClient
from .processes import Process, eventually, find_program, run, unprivileged
from .server import Server

# From version 11, MariaDB's programs lack MySQL's names, or warn when they are called by them.
MARIADB_NAMES = {"mysqld": "mariadbd", "mysql": "mariadb", "mysqldump": "mariadb-dump"}


def program(name: str) -> Path:
    chosen = os.environ.get("CISTERN_TEST_MYSQL_BIN")
    places = str(Path(chosen).resolve()) if chosen else None
    return find_program(MARIADB_NAMES.get(name, name), name, places=places)


def is_mariadb() -> bool:
    return program("mysqld").resolve().name == "mariadbd"


@cache
def makes_its_own_certificate() -> bool:
    version = re.search(r"Ver (\d+)\.(\d+).*MariaDB", run([program("mysqld"), "--no-defaults", "--version"]))
    return version is not None and (int(version[1]), int(version[2])) >= (11, 4)


class MySQLServer(Server):
    ENGINE = "mysql"
    LOG_ENTRY = re.compile(r"^(?:\d[\d :.TZ-]+|\t)\t *\d+ (?:(Query|Execute)|[A-Z][\w ]*)\t", re.MULTILINE)
    COUNT_CONNECTIONS = "SELECT count(*) FROM information_schema.processlist WHERE user = ?"
    CHANGE_FEED = {"log-bin": "binlog", "binlog-format": "ROW"}
    PAUSE_REPLAY = ["STOP REPLICA SQL_THREAD"]
    RESUME_REPLAY = ["START REPLICA SQL_THREAD"]
    PROMOTE = ["STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF"]

    @property
    def socket_path(self) -> Path:
        return self.directory / "mysql.sock"

    def program(self, name: str) -> Path:
        return program(name)

    def superuser(self) -> Client:
        client = MySQLClient(self.socket_path)
        self._clients.append(client)
        client.login("root", password="", database="mysql")
        return client

    def create_database(self, name: str) -> None:
        self.administer(f"CREATE DATABASE {name}", f"GRANT ALL ON {name}.* TO app WITH GRANT OPTION")

    def drop_database(self, name: str) -> None:
        self.administer(f"DROP DATABASE {name}")

    def terminate(self, connection_id: int) -> None:
        self.administer(f"KILL {connection_id}")

    def _storage_flags(self) -> list[str]:
        small_log = "--innodb-log-file-size=32M" if is_mariadb() else "--innodb-redo-log-capacity=32M"
        return ["--no-defaults", f"--datadir={self.directory / 'data'}", f"--tmpdir={self.directory}", small_log]

    def _initialise(self) -> None:
        if is_mariadb():
            run(unprivileged([program("mariadb-install-db"), *self._storage_flags(), "--skip-test-db",
                              "--auth-root-authentication-method=normal"]))
            return
        first_run = self.directory / "first-run.sql"
        first_run.write_text(f"ALTER USER root@localhost IDENTIFIED WITH {NATIVE_PASSWORD.decode()} BY '';\n")
        first_run.chmod(0o644)
        run(unprivileged([program("mysqld"), *self._storage_flags(), "--initialize-insecure",
                          "--loose-mysql-native-password=ON", f"--init-file={first_run}"]))

    def _certificate(self) -> dict[str, Path]:
        """MariaDB from 11.4 would spend a second of each start on an RSA key, unless it is given one."""
        if not makes_its_own_certificate() or any(name.startswith("ssl") for name in self.options):
            return {}
        pem = Authority(self.directory).issue("server")
        return {"ssl-cert": pem, "ssl-key": pem}

    def _spawn(self) -> Process:
        # Without that recovery, a replica that was killed fetches some events twice.
        mysql_only = {"loose-mysql-native-password": "ON", "mysqlx": "OFF", "sync-binlog": 0,
                      "relay-log-recovery": "ON"}
        options = {
            "port": self.port, "bind-address": "127.0.0.1", "socket": self.socket_path, "skip-name-resolve": "ON",
            "character-set-server": "utf8mb4", "max-connections": 300, "max-allowed-packet": "128M",
            "local-infile": "ON", "innodb-flush-log-at-trx-commit": 2, "log-bin-trust-function-creators": "ON",
            "general-log": int(self.statement_log), "general-log-file": self.log_path,
            "server-id": self.port, **({} if is_mariadb() else mysql_only), **self._certificate(), **self.options,
            **({"read-only": "ON"} if self.source else {}),
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        command = unprivileged([program("mysqld"), *self._storage_flags(), *flags])
        return Process(command, self.directory / "server.log", signal.SIGKILL)

    def _create_accounts(self) -> None:
        method = "" if is_mariadb() else f"WITH {NATIVE_PASSWORD.decode()}"
        self.administer(
            *(f"CREATE USER {name} IDENTIFIED {method} BY '{PASSWORD}'" for name in ("app", "reader", "monitor")),
            "GRANT CREATE TEMPORARY TABLES ON shop.* TO reader",  # Any privilege lets it log in to shop.
            "GRANT SELECT, SHOW VIEW, TRIGGER, EXECUTE, EVENT, REFERENCES, PROCESS ON *.* TO monitor",
            "GRANT REPLICATION SLAVE, REPLICATION CLIENT" + (", SLAVE MONITOR" if is_mariadb() else "")
            + " ON *.* TO monitor",
        )

    def _follow(self, source: Server) -> None:
        """The source must have had a binary log from its start."""
        change, word = ("MASTER", "MASTER") if is_mariadb() else ("REPLICATION SOURCE", "SOURCE")
        self.administer(f"CHANGE {change} TO {word}_HOST = '127.0.0.1', {word}_PORT = {source.port},"
                        f" {word}_USER = 'monitor', {word}_PASSWORD = '{PASSWORD}'", "START REPLICA")
        with self.superuser() as client:
            eventually(lambda: client.rows("SELECT 1 FROM mysql.db WHERE db = 'shop' AND user = 'app'"), "the accounts")

    def lock_statements(self, table: str) -> list[str]:
        return [f"LOCK TABLES {table} WRITE"]

    def _blocked_query(self) -> str:
        return "SELECT id FROM information_schema.processlist WHERE state LIKE 'Waiting for table%' AND user = 'app'"
