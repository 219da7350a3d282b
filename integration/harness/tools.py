"""Command lines of the engines' own programs, aimed at a server or at a proxy in front of it."""

import re
import subprocess
from pathlib import Path

from .client import PASSWORD
from .endpoint import Endpoint
from .mysql_server import is_mariadb
from .processes import PATIENCE, Command
from .server import Server


def postgres_tool(server: Server, name: str, target: Endpoint, *arguments: str | int | Path,
                  database: str = "shop") -> Command:
    return [server.program(name), *arguments, target.url(database=database)]


def mysql_defaults() -> list[str]:
    """From 11.4, MariaDB's programs insist on TLS with a certificate that they can check, unless told not to."""
    return ["--no-defaults", *(["--skip-ssl-verify-server-cert"] if is_mariadb() else [])]


def mysql_tool(server: Server, name: str, target: Endpoint, *arguments: str, database: str = "shop",
               user: str = "") -> Command:
    return [server.program(name), *mysql_defaults(), "--host=127.0.0.1", f"--port={target.port}",
            f"--user={user or target.user}", f"--password={PASSWORD}", *arguments, database]


def shell(server: Server, target: Endpoint, database: str = "shop") -> Command:
    """psql or the mysql client. It reads statements from its input, and prints bare rows with tabs between values."""
    if server.engine == "postgres":
        return postgres_tool(server, "psql", target, "--no-psqlrc", "--quiet", "--no-align", "--tuples-only",
                             "--field-separator=\t", "--set=ON_ERROR_STOP=1", database=database)
    return mysql_tool(server, "mysql", target, "--batch", "--skip-column-names", "--default-character-set=utf8mb4",
                      database=database)


def shell_output(server: Server, target: Endpoint, statement: str) -> str:
    """All that the engine's client prints for a statement, warnings too."""
    command = [*shell(server, target), *(["--show-warnings"] if server.engine == "mysql" else [])]
    return subprocess.run([str(word) for word in command], input=statement, text=True, check=True, timeout=PATIENCE,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def sysbench(target: Endpoint, script: str | Path, *arguments: str, database: str = "shop") -> Command:
    driver, prefix = ("pgsql", "--pgsql") if target.engine == "postgres" else ("mysql", "--mysql")
    return ["sysbench", script, f"--db-driver={driver}", f"{prefix}-host=127.0.0.1", f"{prefix}-port={target.port}",
            f"{prefix}-user=app", f"{prefix}-password={PASSWORD}", f"{prefix}-db={database}", *arguments]


def transactions_done(report: str) -> int:
    """From what pgbench or sysbench printed."""
    found = re.search(r"(?:transactions actually processed|total number of events): +(\d+)", report)
    if not found:
        raise ValueError(f"no count of transactions in:\n{report}")
    return int(found[1])
