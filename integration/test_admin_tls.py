"""With a certificate, the console and the dashboard use TLS."""

import json
import ssl
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection

import psycopg2
import pymysql
import pytest

from harness import PASSWORD, scratch_directory
from harness.certificates import Authority

pytestmark = pytest.mark.only("postgres")


@pytest.fixture
def authority():
    with scratch_directory() as directory:
        yield Authority(directory)


@pytest.fixture
def proxy(authority, start_cistern):
    return start_cistern(flags=["--tls-cert", str(authority.issue("cistern"))], console=True)


def test_both_consoles(proxy, authority):
    login = dict(host="127.0.0.1", user="admin", password=PASSWORD)
    postgres = psycopg2.connect(**login, port=proxy.consoles["postgres"].port, sslmode="verify-full",
                                sslrootcert=authority.file, channel_binding="require")
    mysql = pymysql.connect(**login, port=proxy.consoles["mysql"].port, ssl_ca=str(authority.file),
                            ssl_verify_cert=True, ssl_verify_identity=True)
    assert isinstance(mysql._sock, ssl.SSLSocket)
    for connection in (postgres, mysql):
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(f"SELECT '{'x' * 200_000}' AS long FROM rules")
            assert cursor.fetchone() == ("x" * 200_000,)
    assert proxy.admin().value("SELECT name FROM rules") == "everything"


def test_the_page_moves_to_https_and_probes_stay_plain(proxy, authority):
    def fetch(connection, path, body=None, **headers):
        with closing(connection):
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.status, response.getheader("Location") or response.read().decode()

    def plain():
        return HTTPConnection("127.0.0.1", proxy.http_port)

    def secure():
        return HTTPSConnection("127.0.0.1", proxy.http_port, context=ssl.create_default_context(cafile=authority.file))

    assert fetch(plain(), "/") == (307, f"https://127.0.0.1:{proxy.http_port}/")
    assert fetch(plain(), "/", Host="a/b")[0] == 400
    assert fetch(plain(), "/", **{"X-Forwarded-Proto": "https"})[0] == 200
    assert fetch(plain(), "/healthz") == fetch(secure(), "/healthz") == (200, "ok\n")
    assert "<title>Cistern" in fetch(secure(), "/")[1]
    login = "Basic " + b64encode(f"admin:{PASSWORD}".encode()).decode()
    assert fetch(secure(), "/api/digests", json.dumps({"search": "x" * 10_000}), Authorization=login) == (200, "[]")
