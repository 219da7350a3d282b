"""Real drivers behind one interface: `run(sql, *integers)` returns rows of text.

BEGIN, COMMIT and ROLLBACK go through each driver's own calls, so that the wire carries what applications send.
"""

import asyncio
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol

import asyncpg
import MySQLdb
import psycopg
import psycopg2
import pymysql

from harness import PASSWORD, Endpoint
from harness.client import fill_placeholders
from harness.java import java

HERE = Path(__file__).resolve().parent

Rows = list[tuple[str, ...]]


class Driver(Protocol):
    def run(self, sql: str, *numbers: int) -> Rows: ...

    def close(self) -> None: ...


def as_text(rows: Iterable[Iterable[object]]) -> Rows:
    return [tuple(map(str, row)) for row in rows]


def mysql_login(target: Endpoint) -> dict[str, Any]:
    return {"host": "127.0.0.1", "port": target.port, "user": target.user, "password": PASSWORD, "database": "shop"}


class DbApi:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._autocommit(True)

    def _autocommit(self, on: bool) -> None:
        if callable(self._connection.autocommit):
            self._connection.autocommit(on)
        else:
            self._connection.autocommit = on

    def run(self, sql: str, *numbers: int) -> Rows:
        if sql == "BEGIN":
            self._autocommit(False)
        elif sql in ("COMMIT", "ROLLBACK"):
            getattr(self._connection, sql.lower())()
            self._autocommit(True)
        else:
            with self._connection.cursor() as cursor:
                cursor.execute(sql.replace("?", "%s"), numbers)
                return as_text(cursor.fetchall()) if cursor.description else []
        return []

    def close(self) -> None:
        self._connection.close()


class Asyncpg:
    def __init__(self, target: Endpoint) -> None:
        self._runner = asyncio.Runner()
        self._connection = self._runner.run(asyncpg.connect(target.url()))

    def run(self, sql: str, *numbers: int) -> Rows:
        if sql == "BEGIN":
            self._transaction = self._connection.transaction()
            self._runner.run(self._transaction.start())
        elif sql in ("COMMIT", "ROLLBACK"):
            self._runner.run(getattr(self._transaction, sql.lower())())
        else:
            numbered = fill_placeholders(sql, [f"${place + 1}" for place in range(len(numbers))])
            return as_text(self._runner.run(self._connection.fetch(numbered, *numbers)))
        return []

    def close(self) -> None:
        self._connection.terminate()
        self._runner.close()


class Console:
    """A driver in another language. A request is one line: SQL, then its integers, with tabs between them.
    The reply is a line for each row, then an empty line."""

    def __init__(self, *command: str | Path) -> None:
        self._process = subprocess.Popen(["timeout", "60", *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                         text=True)

    def run(self, sql: str, *numbers: int) -> Rows:
        assert self._process.stdout
        print(sql, *numbers, sep="\t", file=self._process.stdin, flush=True)
        rows: Rows = []
        for line in self._process.stdout:
            if line == "\n":
                return rows
            rows.append(tuple(line.rstrip("\n").split("\t")))
        raise RuntimeError(f"the driver ended with status {self._process.wait()} on {sql!r}")

    def close(self) -> None:
        self._process.communicate()


def node(target: Endpoint, method: str = "query") -> Driver:
    return Console("node", HERE / "node" / "console.js", target.url(), method)


def jdbc(target: Endpoint, options: str = "") -> Driver:
    scheme = "postgresql" if target.engine == "postgres" else "mariadb"
    url = f"jdbc:{scheme}://127.0.0.1:{target.port}/shop?user={target.user}&password={PASSWORD}{options}"
    return Console(*java(HERE / "java" / "Console.java", "postgresql", "mariadb-java-client"), url)


DRIVERS: dict[str, dict[str, Callable[[Endpoint], Driver]]] = {
    "postgres": {
        "psycopg2": lambda target: DbApi(psycopg2.connect(target.url())),
        "psycopg3": lambda target: DbApi(psycopg.connect(target.url())),
        "asyncpg": Asyncpg,
        "node-pg": node,
        "jdbc": jdbc,
    },
    "mysql": {
        "pymysql": lambda target: DbApi(pymysql.connect(**mysql_login(target))),
        "mysqlclient": lambda target: DbApi(MySQLdb.connect(**mysql_login(target))),
        "node-mysql2-query": node,
        "node-mysql2-execute": lambda target: node(target, "execute"),
        "jdbc": jdbc,
        "jdbc-server-prepares": lambda target: jdbc(target, "&useServerPrepStmts=true"),
    },
}
