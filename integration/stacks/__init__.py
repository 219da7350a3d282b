"""Programs that serve requests as applications do, each with one driver or framework on its default settings.

Each takes a URL, a table of fruits and the stack's name. For each line of input it reads the first fruit's name, and
prints it.
"""

import fcntl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from harness import PASSWORD, ROOT, Endpoint, run
from harness.java import java

HERE = Path(__file__).resolve().parent
JARS = ["postgresql", "mariadb-java-client", "HikariCP", "slf4j-api", "slf4j-nop"]

COMMON = ["python sqlalchemy", "python django", "node knex", "node sequelize", "php pdo", "ruby activerecord",
          "java autocommit", "java transaction"]
STACKS = {
    "postgres": [*COMMON, "python psycopg2", "python psycopg", "python asyncpg", "node pg", "node postgres",
                 "go postgres", "go pgx"],
    "mysql": [*COMMON, "python pymysql", "python MySQLdb", "node mysql2-query", "node mysql2-execute",
              "node mariadb-query", "node mariadb-execute", "php pdo-prepares", "go mysql"],
}
# Debian installs Go's libraries as sources under one GOPATH.
GO = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOCACHE": str(ROOT / "build" / "go-cache"),
      "CGO_ENABLED": "0"}


@cache
def go_program() -> Path:
    """The first build compiles Go's own library too, so it is not optimised, and workers wait for each other's."""
    program = ROOT / "build" / "go-request"
    program.parent.mkdir(exist_ok=True)
    with program.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run(["go", "build", "-gcflags=all=-N -l -dwarf=false", "-o", program, HERE / "request.go"], env=GO)
    return program


def command(language: str, target: Endpoint) -> list[str | Path]:
    if language == "java":
        scheme = "postgresql" if target.engine == "postgres" else "mariadb"
        return [*java(HERE / "Request.java", *JARS),
                f"jdbc:{scheme}://127.0.0.1:{target.port}/shop?user={target.user}&password={PASSWORD}"]
    if language == "go":
        return [go_program(), target.url()]
    programs: dict[str, list[str | Path]] = {
        "python": ["/usr/bin/python3", HERE / "request.py"], "node": ["node", HERE.parent / "node" / "request.js"],
        "php": ["php", HERE / "request.php"], "ruby": ["/usr/bin/ruby", HERE / "request.rb"]}
    return [*programs[language], target.url()]


class Application:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def request(self) -> str:
        assert self._process.stdout
        print(file=self._process.stdin, flush=True)
        return self._process.stdout.readline().strip()


@contextmanager
def application(stack: str, target: Endpoint, table: str) -> Iterator[Application]:
    language, name = stack.split()
    with subprocess.Popen(["timeout", "180", *command(language, target), table, name], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        yield Application(process)
