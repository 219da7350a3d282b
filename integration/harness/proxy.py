"""A Cistern process in front of one server."""

import os
import signal
from base64 import b64encode
from collections.abc import Sequence
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

from .client import PASSWORD, Address, Client, Parameter, Result
from .endpoint import Endpoint
from .processes import PATIENCE, ROOT, Process, eventually, scratch_directory
from .server import Server
from .sockets import accepts_connections, free_port, unread_bytes

CACHE_EVERYTHING = '[[rule]]\nname = "everything"\nttl = "10m"\n'
USERS = "".join(f'[[user]]\nname = "{name}"\npassword = "{PASSWORD}"\n' for name in ("app", "reader"))


def cistern_binary() -> Path:
    binary = Path(os.environ.get("CISTERN_TEST_BINARY", ROOT / "build" / "cistern")).resolve()
    if not binary.is_file():
        raise FileNotFoundError(f"{binary} is missing: run scripts/build")
    return binary


class Cistern(Endpoint):
    """Runs inside a `with` block, which fails if the process crashed or did not end cleanly."""

    process: Process
    rules_file: Path
    users_file: Path

    def __init__(self, server: Server, rules: str = CACHE_EVERYTHING, flags: Sequence[str] = (),
                 listen: Address | None = None, backend: str | None = None, console: bool = False,
                 users: str | None = None, wrapper: Sequence[str] = (), backend_file: Path | None = None) -> None:
        super().__init__(server.engine, listen or free_port())
        self.server = server
        self._rules = rules
        self._users = users
        self._wrapper = wrapper
        self._flags = [*([] if backend_file else ["--backend", backend or server.url("monitor")]), *flags]
        self._variables = {"CISTERN_BACKEND_FILE": str(backend_file)} if backend_file else {}
        self._doomed = False
        self.consoles = {wire: Endpoint(wire, free_port(), "admin") for wire in ("postgres", "mysql") if console}
        for wire, endpoint in self.consoles.items():
            self._flags += [f"--admin-{wire}", f"127.0.0.1:{endpoint.port}"]
        self.http_port = free_port() if console else None
        self._flags += ["--http", f"127.0.0.1:{self.http_port}"] if console else []

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            directory = cleanup.enter_context(scratch_directory())
            self.rules_file = directory / "rules.toml"
            self.rules_file.write_text(self._rules)
            self.users_file = directory / "users.toml"
            if self._users is not None:
                self.users_file.write_text(self._users)
                self._flags += ["--users", str(self.users_file)]
            self._start()
            self._cleanup = cleanup.pop_all()
        return self

    def _start(self) -> None:
        listen = str(self.address) if isinstance(self.address, Path) else f"127.0.0.1:{self.address}"
        self.process = Process([*self._wrapper, cistern_binary(), "--listen", listen, "--rules", self.rules_file,
                                *self._flags], self.rules_file.parent / "cistern.log",
                               env={"CISTERN_ADMIN_PASSWORD": PASSWORD, "CISTERN_VIEWER_PASSWORD": PASSWORD,
                                    "CISTERN_DRAIN_TIMEOUT": "200ms", "CISTERN_SHUTDOWN_DELAY": "0", **self._variables})
        addresses = [self.address, *(console.address for console in self.consoles.values()),
                     *([self.http_port] if self.http_port else [])]
        self.process.wait_until(lambda: all(map(accepts_connections, addresses)), "Cistern to listen")

    def restart(self) -> None:
        """With the same ports and files."""
        self.close_clients()
        assert self.process.stop() == 0, self.process.output()[-8000:]
        self._start()

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            for endpoint in (self, *self.consoles.values()):
                endpoint.close_clients()
            self.resume()
            survived = self.process.running
            status = self.process.stop()
            if not self._doomed and (not survived or status != 0):
                when = "when told to stop" if survived else "by itself"
                raise AssertionError(f"Cistern ended {when} with status {status}:\n{self.process.output()[-8000:]}")

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def expect_death(self) -> None:
        self._doomed = True

    def kill(self) -> None:
        self.expect_death()
        self.process.send_signal(signal.SIGKILL)
        self.process.stop()

    def admin(self, user: str = "admin", prepared: bool = False) -> Client:
        """A client of the console, in the server's own protocol."""
        return self.consoles[self.engine].connect(user, prepared=prepared)

    def http(self, path: str, method: str = "GET", body: str | None = None, login: str = "") -> tuple[int, str]:
        """The status and the body. `login` is USER:PASSWORD."""
        with closing(HTTPConnection("127.0.0.1", self.http_port, timeout=PATIENCE)) as connection:
            headers = {"Authorization": "Basic " + b64encode(login.encode()).decode()} if login else {}
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metrics(self) -> dict[str, float]:
        """By name and labels."""
        lines = (line.rpartition(" ") for line in self.http("/metrics")[1].splitlines() if not line.startswith("#"))
        return {name: float(value) for name, _, value in lines}

    def wait_until_read(self) -> None:
        """Waits until Cistern has taken all that its clients sent out of the kernel."""
        eventually(lambda: unread_bytes(local_port=self.port) == 0, "Cistern to read its clients' queries")

    def warm(self, client: Client, sql: str, *parameters: Parameter) -> Result:
        """Repeats a read until it is a hit, and returns that answer."""
        return self.server.until_hit(lambda: client.run(sql, *parameters), sql.partition("?")[0])

    def runs(self, client: Client, sql: str, *parameters: Parameter, times: int = 1) -> int:
        """Sends a read `times` times, and returns how many of those reached the database."""
        log = self.server.watch()
        for _ in range(times):
            client.run(sql, *parameters)
        return log.runs(sql.partition("?")[0])
