"""PostgreSQL's startup and logins are relayed."""

import psycopg
import pytest

from harness import PASSWORD, DatabaseError
from harness import postgres_messages as pg
from harness.postgres_client import CLEARTEXT, MD5, SASL

pytestmark = pytest.mark.only("postgres")

METHODS = {"by_scram": SASL, "by_md5": MD5, "by_password": CLEARTEXT}


@pytest.fixture(scope="module", autouse=True)
def accounts(postgres):
    postgres.administer(
        f"CREATE USER by_scram PASSWORD '{PASSWORD}' IN ROLE reader",
        f"CREATE USER by_password PASSWORD '{PASSWORD}' IN ROLE reader, password_logins",
        "SET password_encryption = md5",
        f"CREATE USER by_md5 PASSWORD '{PASSWORD}' IN ROLE reader, md5_logins",
    )


@pytest.mark.parametrize("user", METHODS)
def test_each_method_logs_in_and_hits(proxy, table, user):
    client = proxy.connect(user)
    assert client.login_method == METHODS[user]
    assert client.value("SELECT current_user") == user
    assert proxy.warm(client, f"SELECT name FROM {table} WHERE id = 1").rows == [("apple",)]


@pytest.mark.parametrize("user", METHODS)
def test_a_wrong_password_gets_the_servers_error(proxy, user):
    client = proxy.dial()
    with pytest.raises(DatabaseError, match="28P01"):
        client.login(user, "wrong")
    with pytest.raises(ConnectionError):
        client.read_message()


def test_an_unknown_database_gets_the_servers_error(proxy):
    with pytest.raises(DatabaseError, match="3D000"):
        proxy.connect(database="nowhere")


def test_no_hit_is_served_before_the_login_is_accepted(proxy, table):
    read = f"SELECT name FROM {table} WHERE id = 1"
    proxy.warm(proxy.connect(), read)
    client = proxy.dial()
    replies = client.exchange(pg.startup({"user": "app", "database": "shop"}), pg.query(read), until="E")
    assert {reply.kind for reply in replies} <= {"R", "E"}


@pytest.mark.parametrize("requests", [[pg.SSL_REQUEST], [pg.GSS_REQUEST], [pg.GSS_REQUEST, pg.SSL_REQUEST]],
                         ids=["tls", "gss", "both"])
def test_encryption_is_declined_and_the_login_goes_on(proxy, requests):
    client = proxy.dial()
    for code in requests:
        client.wire.write(pg.opening(code))
        assert client.wire.read(1) == b"N"
    client.login()
    assert client.value("SELECT 1") == "1"


def test_a_client_that_requires_tls_is_told(proxy):
    with pytest.raises(psycopg.OperationalError, match="does not support SSL"):
        psycopg.connect(proxy.url(), sslmode="require")


@pytest.mark.parametrize("minor", [2, 99])
def test_a_newer_protocol_is_negotiated_and_can_cancel(server, proxy, table, minor):
    client = proxy.dial()
    client.login(version=pg.PROTOCOL_3_0 + minor)
    offer = dict(client.greeting).get("v")
    agreed = int.from_bytes(offer[2:4]) if offer else minor
    assert agreed in (0, 2)
    assert agreed == 2 or len(dict(client.greeting)["K"]) == 8  # Only 3.2 has longer keys.
    assert proxy.warm(client, f"SELECT name FROM {table} WHERE id = 1").rows == [("apple",)]
    with server.locked(table):
        client.send(f"SELECT name FROM {table} WHERE id = 2")
        server.wait_for_blocked()
        client.cancel()
        with pytest.raises(DatabaseError, match="57014"):
            client.receive()


def test_an_unknown_protocol_option_is_named_in_the_negotiation(proxy):
    client = proxy.dial()
    client.login(options={"_pq_.colour": "blue"})
    assert dict(client.greeting)["v"][4:] == (1).to_bytes(4) + b"_pq_.colour\0"
    assert client.value("SELECT 1") == "1"


def test_the_servers_parameters_and_process_id_reach_the_client(server, proxy):
    direct, through = server.connect(), proxy.connect()
    assert [m for m in through.greeting if m.kind == "S"] == [m for m in direct.greeting if m.kind == "S"]
    assert through.value("SELECT pg_backend_pid()") == str(through.connection_id)


def test_startup_options_separate_results_and_application_name_does_not(proxy, table):
    def connect(**options):
        client = proxy.dial()
        client.login(options=options)
        return client

    read = f"SELECT name::bytea FROM {table} WHERE id = 2"
    assert proxy.warm(connect(application_name="one"), read).rows == [(r"\x70656172",)]
    assert proxy.runs(connect(application_name="two"), read) == 0
    assert connect(options="-c bytea_output=escape").value(read) == "pear"
