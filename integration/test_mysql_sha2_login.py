"""MySQL's SHA-256 logins. conftest.py does not collect this file on MariaDB."""

import pymysql
import pytest

from drivers import mysql_login
from harness import PASSWORD, run
from harness.tools import mysql_tool

pytestmark = pytest.mark.only("mysql")


@pytest.fixture(autouse=True)
def account(server):
    """It is new, so its first login takes the full RSA exchange, and later ones the fast path."""
    server.administer(f"CREATE USER by_sha2 IDENTIFIED WITH caching_sha2_password BY '{PASSWORD}'",
                      "GRANT SELECT ON shop.* TO by_sha2")
    yield
    server.administer("DROP USER by_sha2")


def test_the_full_and_the_fast_login_work_and_hit(server, proxy, table):
    def visit():
        with pymysql.connect(**mysql_login(proxy) | {"user": "by_sha2"}, autocommit=True) as connection:
            cursor = connection.cursor()
            cursor.execute(f"SELECT name FROM {table} WHERE id = 1")
            return cursor.fetchall()

    assert visit() == (("apple",),)
    assert server.until_hit(visit, f"FROM {table}") == (("apple",),)


def test_the_mysql_client_fetches_the_servers_key(server, proxy):
    client = mysql_tool(server, "mysql", proxy, "--get-server-public-key", "--skip-column-names", user="by_sha2")
    assert [run(client, "SELECT CURRENT_USER()") for _ in range(2)] == ["by_sha2@%\n"] * 2


def test_the_stock_client_logs_in_with_no_option_while_the_server_has_no_cached_password(server, proxy):
    assert run(mysql_tool(server, "mysql", proxy, "--skip-column-names", user="by_sha2"), "SELECT 42") == "42\n"


def test_a_wrong_password_gets_the_servers_error(proxy):
    with pytest.raises(pymysql.OperationalError, match="1045"):
        pymysql.connect(**mysql_login(proxy) | {"user": "by_sha2", "password": "wrong"})


@pytest.mark.parametrize("plugin", ["caching_sha2_password", "sha256_password"])
@pytest.mark.parametrize("source", ["relayed", "password", "verifier", "database"])
@pytest.mark.parametrize("server_tls", ["DISABLED", "REQUIRED"])
def test_each_plugin_works_with_each_source_of_passwords(server, start_pool, apple, plugin, source, server_tls):
    server.administer(f"ALTER USER by_sha2 IDENTIFIED WITH {plugin} BY '{PASSWORD}'")
    stored = server.superuser().value("SELECT HEX(authentication_string) FROM mysql.user WHERE user = 'by_sha2'")
    secret = {"password": PASSWORD, "verifier": f"0x{stored}"}.get(source)
    proxy = start_pool(0 if source == "relayed" else 1, backend=f"{server.url('monitor')}?ssl-mode={server_tls}",
                       users=secret and f'[[user]]\nname = "by_sha2"\n{source} = "{secret}"\n')
    login = mysql_login(proxy) | {"user": "by_sha2"}
    for _ in range(2):
        with pytest.raises(pymysql.OperationalError, match="1045"):
            pymysql.connect(**login | {"password": "wrong"})
        with pymysql.connect(**login) as connection:
            assert connection.cursor().execute(apple + " AND RAND() < 1") == 1
    client = mysql_tool(server, "mysql", proxy, "--get-server-public-key", "--skip-column-names", user="by_sha2")
    assert run(client, "SELECT CURRENT_USER()") == "by_sha2@%\n"
