"""Web servers for the applications, and a visitor for them."""

import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from urllib.parse import urlencode

from harness import PASSWORD, Endpoint, Process, free_port
from harness.processes import Command
from harness.sockets import accepts_connections

# Every copy of a site goes by this name, whatever its port, so that their pages compare equal.
HOST = "site.test"
ORIGIN = f"http://{HOST}"

# The code cache is on, as in production. The applications can send no mail and fetch nothing.
PHP = ["php", "-d", "opcache.enable_cli=1", "-d", "opcache.validate_timestamps=0", "-d", "memory_limit=1G",
       "-d", "max_execution_time=0", "-d", "sendmail_path=true", "-d", "allow_url_fopen=0",
       "-d", "disable_functions=fsockopen,pfsockopen,stream_socket_client,curl_exec,curl_multi_exec"]


class Visitor:
    """Keeps cookies and follows redirects. Any other status but 200 is an error."""

    def __init__(self, port: int) -> None:
        self.port = port
        self._cookies: dict[str, str] = {}

    def get(self, path: str) -> str:
        return self._fetch("GET", path, "")

    def post(self, path: str, form: Mapping[str, object]) -> str:
        return self._fetch("POST", path, urlencode(form))

    def _fetch(self, method: str, path: str, form: str) -> str:
        lines = [f"{method} {path} HTTP/1.0", f"Host: {HOST}", "User-Agent: bench"]
        if self._cookies:
            lines.append("Cookie: " + "; ".join(f"{name}={value}" for name, value in self._cookies.items()))
        if form:
            lines += ["Content-Type: application/x-www-form-urlencoded", f"Content-Length: {len(form)}"]
        with socket.create_connection(("127.0.0.1", self.port), timeout=120) as link, link.makefile("rb") as reply:
            link.sendall("\r\n".join([*lines, "", form]).encode())
            # Reading until the server hangs up takes in the work that a script does after its response.
            head, _, body = reply.read().decode().partition("\r\n\r\n")
        self._cookies.update(re.findall(r"(?im)^set-cookie: ([^=]+)=([^;\r]*)", head))
        if moved := re.search(r"(?im)^location: ([^#\r]*)", head):
            return self.get(moved[1].removeprefix(ORIGIN))
        if head.split()[1:2] != ["200"]:
            raise RuntimeError(f"{method} {path} failed:\n{head}\n\n{body[:3000]}")
        return body


@contextmanager
def web_server(command: Command, folder: Path, env: Mapping[str, str]) -> Iterator[int]:
    """Runs in `folder`, and gives the port that it put in place of {port}."""
    port = free_port()
    process = Process([str(word).replace("{port}", str(port)) for word in command], folder / f"web-{port}.log", env=env)
    try:
        process.wait_until(lambda: accepts_connections(port), "the web server to listen")
        yield port
    except RuntimeError as error:
        error.add_note(f"The web server's log ends:\n{process.output()[-2000:]}")
        raise
    finally:
        process.stop()


def php_server(root: Path, folder: Path, env: Mapping[str, str]) -> AbstractContextManager[int]:
    return web_server([*PHP, "-S", "127.0.0.1:{port}", "-t", root], folder, env)


def php_variables(database: Endpoint) -> dict[str, str]:
    return {"BENCH_DATABASE": f"127.0.0.1:{database.port}", "BENCH_PASSWORD": PASSWORD, "BENCH_ORIGIN": ORIGIN}


def find(pattern: str, page: str) -> str:
    """The pattern's first group, which must be there."""
    if found := re.search(pattern, page):
        return found[1]
    raise RuntimeError(f"expected {pattern} in:\n{page[:3000]}")
