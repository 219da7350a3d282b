"""A login that the server accepts for who Cistern is reaches only clients on Cistern's own host."""

import os
import subprocess

import pytest

from harness import PASSWORD, Process, cistern_binary, eventually
from harness.tools import mysql_defaults

# Addresses in a local route belong to no interface, so a connection to this one seems to come from another host.
AFAR = "192.0.2.1"
NETWORK = ("ip link set lo up && ip route add local 192.0.2.0/24 dev lo"
           f" && ip route add local {AFAR} dev lo src 192.0.2.9 table local")
AS_ROOT = os.geteuid() == 0


@pytest.fixture
def login(server, tmp_path):
    """Starts Cistern in a network namespace, from which it reaches the server by its Unix socket."""
    postgres = server.engine == "postgres"
    socket = f"host={server.directory}&port={server.port}" if postgres else f"socket={server.socket_path}"
    cistern = Process(["unshare", "--net", *([] if AS_ROOT else ["--map-root-user"]),
                       "sh", "-c", NETWORK + ' && exec "$@"', "-", cistern_binary(), "--listen", "0.0.0.0:6432",
                       "--backend", f"{server.engine}://monitor:{PASSWORD}@localhost/shop?{socket}"], tmp_path / "log")
    inside = ["nsenter", "--target", cistern.pid, "--net", *([] if AS_ROOT else ["--user", "--preserve-credentials"])]

    def attempt(host, user, password=""):
        client = ([server.program("psql"), "-XAtw", f"postgres://{user}:{password}@{host}:6432/shop", "-c"] if postgres
                  else [server.program("mysql"), *mysql_defaults(), "-Nsh", host, "-P6432", f"--user={user}",
                        f"--password={password}", "-e"])
        done = subprocess.run(map(str, [*inside, *client, "SELECT 42"]), capture_output=True, text=True, timeout=30)
        return done.stdout.strip() or done.stderr

    try:
        eventually(lambda: "6432" in cistern.output(), "Cistern to listen in its namespace")
        eventually(lambda: attempt("127.0.0.1", "app", PASSWORD) == "42", "Cistern")
        yield attempt
    finally:
        assert cistern.stop() == 0


def test_a_login_without_a_password_is_passed_on_only_to_the_own_host(server, login):
    superuser = "postgres" if server.engine == "postgres" else "root"
    assert login("127.0.0.1", superuser) == "42"
    assert "only to clients on Cistern's host" in login(AFAR, superuser)
    assert login(AFAR, "app", PASSWORD) == "42"
    assert login(AFAR, "app", "wrong") != "42"
