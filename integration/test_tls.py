"""TLS on each leg, with relayed logins and with Cistern's own."""

import re
import shutil
import socket
import ssl
from contextlib import ExitStack, closing

import psycopg2
import pymysql
import pytest

from drivers import DbApi, mysql_login
from harness import PASSWORD, SERVERS, USERS, Cistern, DatabaseError, cistern_binary, eventually, run, scratch_directory
from harness import postgres_messages as pg
from harness.certificates import Authority
from harness.mysql_server import is_mariadb, makes_its_own_certificate
from harness.relay import Relay
from harness.tools import mysql_tool, shell

SSL_REQUEST = bytes.fromhex("0000000804d2162f")
READ = "SELECT name FROM fruit WHERE id = 1"


@pytest.fixture(scope="module")
def authority():
    with scratch_directory() as directory:
        yield Authority(directory)


@pytest.fixture(scope="module", params=SERVERS)
def secured(request, authority):
    pem = authority.issue(request.param)
    options = ({"ssl": "on", "ssl_cert_file": pem, "ssl_key_file": pem} if request.param == "postgres"
               else {"ssl-cert": pem, "ssl-key": pem})
    with SERVERS[request.param](options) as server:
        server.connect().script("CREATE TABLE fruit (id int PRIMARY KEY, name text)",
                                "INSERT INTO fruit VALUES (1, 'apple')")
        server.pem = pem
        yield server


class Recorder(Relay):
    sent = b""

    def forward(self, request, client, server):
        self.sent += request
        super().forward(request, client, server)


def connect(proxy, authority=None, **options):
    if proxy.engine == "postgres":
        tls = {"sslmode": "verify-full", "sslrootcert": authority.file} if authority else {"sslmode": "disable"}
        return closing(DbApi(psycopg2.connect(proxy.url(), **tls, **options)))
    tls = {"ssl": ssl.create_default_context(cafile=authority.file)} if authority else {}
    return closing(DbApi(pymysql.connect(**mysql_login(proxy) | tls | options)))


def server_leg_is_secure(driver, engine):
    if engine == "postgres":
        return driver.run("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == [("True",)]
    return driver.run("SHOW STATUS LIKE 'Ssl_cipher'")[0][1] != ""


def verified(server, authority):
    options = ("sslmode=verify-full&sslrootcert" if server.engine == "postgres" else "ssl-mode=VERIFY_IDENTITY&ssl-ca")
    return f"{server.url('monitor')}?{options}={authority.file}"


@pytest.mark.parametrize("users", [None, USERS], ids=["relayed", "own"])
@pytest.mark.parametrize("back", [False, True], ids=["plain server", "secure server"])
def test_each_combination_logs_in_and_hits(secured, authority, users, back):
    backend = verified(secured, authority) if back else secured.url("monitor") + "?sslmode=disable"
    accounts = ["app"]
    if secured.engine == "mysql" and not is_mariadb():
        secured.administer(f"CREATE USER IF NOT EXISTS by_sha2 IDENTIFIED WITH caching_sha2_password BY '{PASSWORD}'",
                           "GRANT SELECT ON shop.* TO by_sha2")
        accounts.append("by_sha2")
    with Cistern(secured, flags=["--tls-cert", str(authority.issue("cistern"))], backend=backend, console=True,
                 users=users and users.replace("reader", "by_sha2")) as proxy:
        for account, front in ((account, front) for account in accounts for front in (authority, None)):
            options = {"user": account}
            if account == "by_sha2":
                secured.administer("FLUSH PRIVILEGES")  # So that the server asks for the full exchange.
            with connect(proxy, front, **options) as driver:
                assert secured.until_hit(lambda: driver.run(READ), READ) == [("apple",)]
                assert driver.run("SELECT repeat('x', 3000000)") == [("x" * 3_000_000,)]
                assert server_leg_is_secure(driver, secured.engine) == back


@pytest.mark.parametrize("fault, cause", [("host", "mismatch"), ("expired", "expired"), ("authority", "issuer")])
def test_a_bad_certificate_is_refused_with_the_cause(secured, authority, fault, cause):
    trusted = Authority(authority.file.parent, "stranger") if fault == "authority" else authority
    reload = "SELECT pg_reload_conf()" if secured.engine == "postgres" else (
        "FLUSH SSL" if is_mariadb() else "ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR")
    authority.issue(secured.engine, "elsewhere" if fault == "host" else None, -1 if fault == "expired" else 1)
    secured.administer(reload)
    try:
        with pytest.raises(RuntimeError, match="(?i)FAIL.*(certificate|SSL)"):
            eventually(lambda: not run([cistern_binary(), "check", "--backend", verified(secured, trusted)]), "a fault")
        for users in (None, USERS):
            with Cistern(secured, backend=verified(secured, trusted), users=users) as proxy:
                with pytest.raises(DatabaseError, match=cause):
                    proxy.connect()
    finally:
        authority.issue(secured.engine)
        secured.administer(reload)


def test_tls_can_be_required_and_its_certificate_reloads(secured, authority):
    pem, other = authority.issue("cistern"), Authority(authority.file.parent, "other")
    with Cistern(secured, flags=["--tls-cert", str(pem), "--require-tls"], users=USERS) as proxy:
        with pytest.raises(DatabaseError, match="TLS is required"):
            proxy.connect()
        with connect(proxy, authority) as old:
            shutil.copy(other.issue("renewed"), pem)
            eventually(lambda: "reloaded the certificates" in proxy.process.output(), "the reload")
            with connect(proxy, other) as new:
                assert old.run(READ) == new.run(READ) == [("apple",)]
        if secured.engine == "mysql":
            client = mysql_tool(secured, "mysql", proxy, f"--ssl-ca={other.file}", "--skip-column-names")
            assert run(client, READ) == "apple\n"


def test_a_default_client_keeps_tls_on_both_legs(secured, authority):
    with Cistern(secured, flags=["--tls-cert", str(authority.issue("cistern"))]) as proxy, Recorder(proxy) as path:
        question = ("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()" if secured.engine == "postgres"
                    else "SHOW STATUS LIKE 'Ssl_version'")
        client = [*shell(secured, path), *(["--ssl"] if secured.engine == "mysql" and is_mariadb() else [])]
        assert run(client, question).startswith("t" if secured.engine == "postgres" else "Ssl_version\tTLS")
        assert question.encode() not in path.sent and PASSWORD.encode() not in path.sent


def test_bytes_ahead_of_the_handshake_are_refused(secured, authority):
    with Cistern(secured, flags=["--tls-cert", str(authority.issue("cistern"))]) as proxy:
        client = proxy.dial()
        if secured.engine == "postgres":
            client.wire.write(SSL_REQUEST + b"Q\0\0\0\5\0")
            assert b"ahead of the TLS handshake" in client.read_message().body
        else:
            client.wire.write(b"\x20\0\0\1" + (0x8A00).to_bytes(4, "little") + bytes(28) + b"\x09\0\0\2app\0\0shop")
            with pytest.raises(ConnectionError):
                client.wire.read(100)


@pytest.mark.parametrize("users", [None, USERS], ids=["relayed", "own"])
def test_a_server_without_tls_is_told_nothing_where_it_is_required(server, users):
    with ExitStack() as running:
        if server.engine == "mysql":  # MySQL, and MariaDB from 11.4, make a certificate for themselves.
            server = running.enter_context(SERVERS["mysql"]({"ssl": "OFF"} if is_mariadb() else {"tls-version": ""}))
        path = running.enter_context(Recorder(server))
        proxy = running.enter_context(Cistern(server, backend=path.url("monitor") + "?sslmode=require", users=users))
        with pytest.raises(DatabaseError, match="does not offer TLS"):
            proxy.connect()
        eventually(lambda: re.search("cannot check the server.*(TLS|SSL)", proxy.process.output()), "the monitor")
        assert b"monitor" not in path.sent and b"app" not in path.sent


@pytest.mark.only("postgres")
def test_a_client_may_begin_with_tls_at_once(authority, start_cistern, apple):
    proxy = start_cistern(flags=["--tls-cert", str(authority.issue("cistern"))], users=USERS)
    context = ssl.create_default_context(cafile=authority.file)

    def shake_hands(protocol):
        context.set_alpn_protocols([protocol])
        return context.wrap_socket(socket.create_connection(("127.0.0.1", proxy.port)), server_hostname="127.0.0.1")

    with shake_hands("postgresql") as link:
        assert link.selected_alpn_protocol() == "postgresql"
        link.sendall(pg.startup({"user": "app", "database": "shop"}, pg.PROTOCOL_3_0))
        assert b"SCRAM-SHA-256-PLUS" in link.recv(1000)
    with pytest.raises(ssl.SSLError):
        shake_hands("http/1.1")


class BreakingRelay(Relay):
    """Spoils every TLS handshake."""

    def reply(self, data, client):
        super().reply(b"\x15\3\3\0\2\2\x28" if data.startswith(b"\x16\3") else data, client)


@pytest.mark.parametrize("users", [None, USERS], ids=["relayed", "own"])
@pytest.mark.parametrize("obstacle", ["pg_hba.conf", "handshake"])
def test_prefer_falls_back_as_libpq_does(authority, users, obstacle):
    pem = authority.issue("postgres")
    with SERVERS["postgres"]({"ssl": "on", "ssl_cert_file": pem, "ssl_key_file": pem}) as server:
        server.connect().run("CREATE TABLE fruit AS SELECT 1 AS id, 'apple' AS name")
        if obstacle == "pg_hba.conf":
            rules = server.directory / "data" / "pg_hba.conf"
            rules.write_text(rules.read_text().replace("host all", "hostnossl all"))
            server.stop()
            server.start()
        with (Relay if obstacle == "pg_hba.conf" else BreakingRelay)(server) as path:
            with Cistern(server, backend=path.url("monitor"), users=users) as proxy:
                assert proxy.warm(proxy.connect(), READ).rows == [("apple",)]
            with Cistern(server, backend=path.url("monitor") + "?sslmode=require", users=users) as proxy:
                with pytest.raises(DatabaseError):
                    proxy.connect()


@pytest.mark.parametrize("users", [None, USERS], ids=["relayed", "own"])
def test_a_mysql_server_with_the_tls_that_it_comes_with_is_served(users):
    """From 11.4, MariaDB has a self-signed certificate. Other tests give it one, to start it sooner."""
    options = {"ssl": "ON"} if makes_its_own_certificate() else {}
    with SERVERS["mysql"](options) as server, Cistern(server, users=users) as proxy:
        server.connect().run("CREATE TABLE fruit AS SELECT 1 AS id, 'apple' AS name")
        assert proxy.warm(proxy.connect(), READ).rows == [("apple",)]
